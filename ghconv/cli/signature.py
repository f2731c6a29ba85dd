"""Defines `verify-signature`. It has a module of its own, so that it starts without pydantic."""

from typing import Annotated

from typer import Argument, Exit, Option

from ghconv.cli.options import Config, Json, read_bytes
from ghconv.cli.output import notice, print_json
from ghconv.domain.errors import UsageError
from ghconv.intake.signature import is_signed, likely_cause
from ghconv.settings.credentials import read_secret


def verify_signature(
    file: Annotated[str, Argument(metavar="FILE|-", help="The body, byte for byte as it was sent.")],
    signature: Annotated[str, Option(metavar="sha256=…", help="The header X-Hub-Signature-256.")],
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Check a delivery's signature.

    It is checked against webhook_secret. For a mismatch, the likely cause is named.

    \b
    Examples:
      ghconv verify-signature body.json --signature sha256=757107ea0eb2…
    """
    secret = read_secret("webhook_secret", config)
    if secret is None:
        remedy = "Set it in the settings file, or as GHCONV_WEBHOOK_SECRET."
        raise UsageError(f"webhook_secret is not set. {remedy}")
    check = (secret.reveal(), read_bytes(file), signature.strip())
    cause = None if is_signed(*check) else likely_cause(*check)
    if as_json:
        print_json({"valid": cause is None, "cause": cause})
    elif cause is None:
        print("The signature matches.")
    if cause:
        notice(f"The signature does not match. {cause}")
        raise Exit(1)
