"""Defines the kinds of value that a setting can have, each forgiving about how it was typed."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, PlainValidator
from pydantic_settings import NoDecode

from ghconv.domain.errors import UsageError
from ghconv.domain.threads import OWNER, REPO_NAME, matches
from ghconv.settings.credentials import Secret, private_key

_QUOTATION_MARKS = "\"'`\u2018\u2019\u201c\u201d"


class Table(BaseModel):
    """A table of the settings file. It refuses unknown keys, and cannot be changed."""

    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


def _split(value: Any) -> Any:
    return [item for item in value.split(",") if item.strip()] if isinstance(value, str) else value


def _login(text: str) -> str:
    login = text.lower().removeprefix("github:user:").removeprefix("@")
    if not re.fullmatch(rf"{OWNER}(?<!\.)(\[bot\])?", login):
        raise ValueError(f"{text!r} is not a GitHub login. Write one such as octocat")
    return login


def _repo_pattern(text: str) -> str:
    if not re.fullmatch(rf"{REPO_NAME}|{OWNER}/\*", text):
        raise ValueError(f"{text!r} is not a repository. Write owner/name or owner/*")
    return text.lower()


def overlaps(pattern: str, others: Iterable[str]) -> bool:
    """Says whether some repository matches both this pattern and one of the others."""
    return any(matches(other, pattern) or matches(pattern, other) for other in others)


def _repo_name(text: str) -> str:
    if not re.fullmatch(REPO_NAME, text):
        raise ValueError(f"{text!r} is not one repository. Write owner/name")
    return text.lower()


def _closed_path(text: str) -> str:
    path = text.replace("\\", "/").removeprefix("./").lstrip("/")
    if re.search(r"[*?\[\]{}]|^!", path) or {"", ".", ".."} & set(path.removesuffix("/").split("/")):
        raise ValueError(
            f"{text!r} is not a file or folder. Write it from the top of the repository and without "
            "wildcards, such as deploy/ or CODEOWNERS"
        )
    return path


def _branch_prefix(text: str) -> str:
    if not re.fullmatch(r"(?!refs/)\w[\w-]*(?:[./]\w[\w-]*)*[./]?", text) or ".lock/" in text:
        raise ValueError(f"{text!r} cannot begin the name of a branch. Write one such as bot/")
    return text


def _url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in text:
        raise ValueError("write a full URL, starting with https:// or http://")
    if parts.username or parts.query or parts.fragment or not text.isprintable():
        raise ValueError("write the URL without a user, password, query or fragment")
    return parts.geturl().rstrip("/")


def _api_url(text: str) -> str:
    url = _url(text if "://" in text else f"https://{text}")
    parts = urlsplit(url)
    host = parts.hostname or ""
    if parts.path:
        return url
    if host in ("github.com", "api.github.com"):
        return "https://api.github.com"
    if host.endswith(".ghe.com"):  # Enterprise Cloud with data residency is laid out like github.com.
        return f"https://api.{host.removeprefix('api.')}"
    return f"{url}/api/v3"


def _address(text: str) -> str:
    if not re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", text):
        raise ValueError("write a host and a port with no scheme, such as temporal.internal:7233")
    return text


def _host(text: str) -> str:
    if not re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?", text):
        raise ValueError("write a host with no scheme or path, such as pypi.internal or 10.0.0.7:8080")
    return text.lower()


def _mount(text: object) -> Path:
    path = Path(os.path.normpath(os.path.expanduser(str(text).strip())))  # noqa: PTH111 (Path's raises on ~nobody)
    if not path.is_absolute():
        raise ValueError("write the folder's whole path, such as /opt/node")
    if (
        path.parent == path
        or str(path) in ("/dev", "/etc", "/run", "/tmp")
        or path.parts[1] in ("proc", "sandbox")
    ):
        raise ValueError(f"{path} cannot be mounted. Name only the folder that is needed, such as /opt/node")
    return path


def _image_name(text: str) -> str:
    """Accepts a name as skopeo takes it. An error does not repeat the name, which may hold a password."""
    transport, _, rest = text.partition(":")
    transport = transport.lower()
    if transport in ("oci", "oci-archive", "docker-archive", "dir"):
        rest = os.path.expanduser(rest)  # noqa: PTH111 (Path's raises on ~nobody)
        if not rest.startswith("/"):
            raise ValueError(f"write the image's whole path, such as {transport}:/srv/images/tests")
    elif re.search(r"@(?!sha\d+:[0-9a-f]+$)", rest) and transport != "containers-storage":
        raise ValueError("only a digest can follow an @. For a registry's password, run skopeo login")
    elif text and not re.fullmatch(
        r"(docker://|docker-daemon:|containers-storage:)\S+", f"{transport}:{rest}"
    ):
        raise ValueError(
            "name the image as skopeo does, such as docker://python:3.12, oci:/srv/images/tests, "
            "docker-archive:/srv/tests.tar or containers-storage:localhost/tests"
        )
    return f"{transport}:{rest}" if text else ""


def _no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("it holds a NUL character. Take that out")
    return text


def _variable_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", text):
        raise ValueError(f"{text!r} is not the name of a variable. Write one such as JAVA_HOME")
    return text


def _secret(value: Any) -> Secret | None:
    if value is None or isinstance(value, Secret):
        return value
    if not isinstance(value, str | Path):
        raise ValueError("write it as a string, in quotation marks")
    try:
        return Secret(value) if str(value).strip() else None
    except UsageError as error:
        raise ValueError(str(error)) from None


def _header_safe(secret: Secret | None) -> Secret | None:
    if secret and (flaw := _flaw_of_a_key(secret.reveal())):
        raise ValueError(f"{secret.path or 'it'} {flaw}")
    return secret


def _flaw_of_a_key(key: str) -> str | None:
    """Names a slip in copying a key, and never repeats any of the key."""
    if re.match(r"(export\s+)?(\w+_)?(token|key|pat|secret)(_\w+)?\s*[=:]\s*[^=\s]", key, re.IGNORECASE):
        return "begins with a variable's name. Keep only the variable's value"
    if key[0] in _QUOTATION_MARKS or key[-1] in _QUOTATION_MARKS:
        return "holds quotation marks around the secret. Take them out"
    if key.startswith("<") and key.endswith(">"):
        return "holds angle brackets around the secret. Take them out"
    if not re.fullmatch(r"[!-~]+", key):
        return "holds a space, a line break or a character outside ASCII. Copy it again"
    return None


def _loadable_key(secret: Secret | None) -> Secret | None:
    if secret:
        private_key(secret.reveal())
    return secret


CommaSeparated = BeforeValidator(_split)
AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
BlankIsUnset = BeforeValidator(lambda value: value.strip() or None if isinstance(value, str) else value)

Login = Annotated[str, AfterValidator(_login)]
Logins = Annotated[tuple[Login, ...], NoDecode, CommaSeparated]
Sender = Annotated[str, AfterValidator(lambda text: text if text == "*" else _login(text))]
RepoPattern = Annotated[str, AfterValidator(_repo_pattern)]
RepoName = Annotated[str, AfterValidator(_repo_name)]
Url = Annotated[str, AfterValidator(_url)]
ApiUrl = Annotated[str, AfterValidator(_api_url)]
Address = Annotated[str, AfterValidator(_address)]
Host = Annotated[str, AfterValidator(_host)]
Mount = Annotated[Path, PlainValidator(_mount, json_schema_input_type=str)]
ClosedPath = Annotated[str, AfterValidator(_closed_path)]
BranchPrefix = Annotated[str, AfterValidator(_branch_prefix)]
Script = Annotated[str, AfterValidator(_no_nul)]
ImageName = Annotated[Script, AfterValidator(_image_name)]
VariableName = Annotated[str, AfterValidator(_variable_name)]
VariableValue = Annotated[Script, BeforeValidator(lambda value: str(value) if type(value) is int else value)]
SecretValue = Annotated[Secret | None, PlainValidator(_secret)]
Key = Annotated[SecretValue, AfterValidator(_header_safe)]
PrivateKey = Annotated[SecretValue, AfterValidator(_loadable_key)]
RepoPatterns = Annotated[tuple[RepoPattern, ...], NoDecode, CommaSeparated]
AppId = Annotated[str, BeforeValidator(str)]  # A number, or a client id.
