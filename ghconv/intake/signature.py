"""Makes and checks the webhook's signature, which is an HMAC of the body's raw bytes."""

import codecs
import hmac
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import quote_plus


def sign(secret: str, body: bytes) -> str:
    return "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()


def is_signed(secret: str, body: bytes, signature: str) -> bool:
    return hmac.compare_digest(sign(secret, body).encode(), signature.encode(errors="replace"))


def likely_cause(secret: str, body: bytes, signature: str) -> str:
    """Finds why a signature does not match, by undoing the usual accidents one at a time."""
    if re.fullmatch(r"(sha1=)?[0-9a-fA-F]{40}", signature):
        return "This is the SHA-1 signature. Take the value of X-Hub-Signature-256, not X-Hub-Signature."
    if re.fullmatch(r"[0-9a-fA-F]{64}", signature):
        return "The signature lacks its prefix. Write sha256= before it."
    if not re.fullmatch(r"sha256=[0-9a-fA-F]{64}", signature):
        return "A signature is sha256= and 64 hexadecimal digits. Copy X-Hub-Signature-256 whole."
    if is_signed(secret, body, signature.lower()):
        return "The signature's digits are in capitals. GitHub sends lower case."
    for original, cause in _bodies_before_saving(body):
        if is_signed(secret, original, signature):
            return f"The secret is right, but {cause}. The signature covers the bytes exactly as sent."
    for other, cause in _secrets_as_pasted(secret):
        if is_signed(other, body, signature):
            return f"The body is right, but {cause}. Enter the same secret in both places."
    return (
        "Most likely the hook has a different secret: enter webhook_secret again in the hook's settings. "
        "Otherwise the body is not byte for byte what was sent."
    )


def _bodies_before_saving(body: bytes) -> Iterator[tuple[bytes, str]]:
    yield body.rstrip(b"\r\n"), "a final newline was added to the body"
    yield body + b"\n", "the body lost its final newline"
    unmarked = body.removeprefix(codecs.BOM_UTF8)
    for text in (unmarked, unmarked.rstrip(b"\r\n")):
        yield text, "a byte-order mark was added to the body"
        yield text.replace(b"\r\n", b"\n"), "the body's line endings were changed to CRLF"
    with suppress(ValueError, RecursionError):
        value = json.loads(body)
        for ascii_only in (False, True):
            compact = json.dumps(value, separators=(",", ":"), ensure_ascii=ascii_only)
            yield compact.encode(), "the JSON was reformatted"
            form = f"payload={quote_plus(compact)}"
            yield form.encode(), "the hook sends a form: set its content type to application/json"


def _secrets_as_pasted(secret: str) -> Iterator[tuple[str, str]]:
    for space in ("\n", "\r\n", " "):
        yield secret + space, "the hook's secret ends in a space or newline"
    yield f" {secret}", "the hook's secret starts with a space"
    yield f'"{secret}"', "the hook's secret has quotation marks around it"
    yield secret.strip("\"'"), "webhook_secret has quotation marks around it"
