"""Defines an `[mcp.NAME]` table, which names a server and those of its tools that may be used."""

import re
import shlex
from typing import Annotated, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic_settings import NoDecode

from ghconv.domain.threads import matches
from ghconv.settings import values
from ghconv.settings.values import AnyCase, Table

_LONGEST_TOOL_NAME = 64  # Vendors take no longer one.
_SECRET_NAME = re.compile(
    r"key|token|secret|pass|pw|auth|cred|cookie|session|(^|[_-])(pin|code)", re.IGNORECASE
)
_PLAIN_NAME = re.compile(
    r"(.*[_-])?(env|environment|level|mode|dir|home|lang|tz|repo|repository|region|version|accept|type)"
    r"|(python|node_)?path",
    re.IGNORECASE,
)


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,29}", text):
        raise ValueError("name the server with a short word, as in [mcp.docs]")
    return text


def _url(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or not re.fullmatch(r"[!-~]+", text):
        raise ValueError("write a full URL, starting with https:// or http://")
    if parts.username or parts.port == 0:
        raise ValueError("write the URL without a user or password, and put those in headers")
    return text


def _header(text: str) -> str:
    if not re.fullmatch(r"[ -~]+", text):
        raise ValueError("it is empty, or holds a line break or a character outside ASCII. Copy it again")
    return text


ServerName = Annotated[str, AfterValidator(_name)]
_Header = Annotated[str, AfterValidator(_header)]
_Words = BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value)


class McpServer(Table):
    command: Annotated[tuple[values.Script, ...], NoDecode, _Words] = ()
    env: dict[values.VariableName, values.VariableValue] = Field(default_factory=dict, repr=False)
    url: Annotated[str, AfterValidator(_url)] | None = Field(None, repr=False)
    headers: dict[_Header, _Header] = Field(default_factory=dict, repr=False)
    tools: dict[Annotated[str, AnyCase], Annotated[Literal["read", "ask", "allow"], AnyCase]] = Field(
        default_factory=dict
    )
    """The use of each tool that is offered, by its name in lower case."""
    repos: values.RepoPatterns | None = None
    public: bool = False
    trusted: bool = False
    seconds: float = Field(60, gt=0, le=600)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError('give either command, as in command = ["uvx", "some-server"], or url')
        if self.env and self.url:
            raise ValueError("env is for a command. With url, use headers")
        if self.headers and self.command:
            raise ValueError("headers is for a url. With command, use env")
        return self

    def why_closed(self, repo: str, *, is_private: bool) -> str | None:
        """Says why a repository's threads may not use it, if they may not."""
        if self.repos is not None and not any(matches(pattern, repo) for pattern in self.repos):
            return f"its server is not for {repo}"
        return None if is_private or self.public else f"its server is not public, and {repo} is"

    def with_writes_held(self) -> Self:
        """Returns this server with every write waiting for approval, as a rehearsal needs it."""
        tools = {name: "ask" if use == "allow" else use for name, use in self.tools.items()}
        return self.model_copy(update={"tools": tools})

    @property
    def secrets(self) -> list[str]:
        """Returns the values to redact."""
        secrets = [value for name, value in (self.env | self.headers).items() if not _is_plain(name, value)]
        if self.headers:  # A header's last word counts by itself too, as the token after `Bearer` must.
            secrets += [word for value in secrets for word in value.split()[-1:]]
        if self.url:
            secrets += [value for _, value in parse_qsl(urlsplit(self.url).query)]
            secrets.append(self.url)
        return secrets


def _is_plain(name: str, value: str) -> bool:
    """Says whether a value is no secret. Redacting one such as `production` would spoil many texts."""
    if _SECRET_NAME.search(name) or re.search("[@?]", value):  # A URL can hold a password.
        return False
    return bool(_PLAIN_NAME.fullmatch(name) or re.fullmatch("[a-z]{1,12}", value))


def tool_name(server: str, tool: str) -> str:
    """Returns what the model and the guardrails call a server's tool."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"{server}_{tool}")[:_LONGEST_TOOL_NAME]
