import re
from dataclasses import dataclass
from typing import Literal

_STRAY_BYTE = re.compile(r"[\udc80-\udcff]")


@dataclass(frozen=True)
class File:
    path: str
    kind: Literal["text", "binary", "folder", "link"]
    text: str = ""
    """It is the content, or where a symbolic link or submodule points."""
    entries: tuple[str, ...] = ()
    """It holds a folder's names. Those of folders end in a slash."""
    truncated: bool = False


@dataclass(frozen=True)
class FileChange:
    path: str
    content: str | None
    """`None` deletes the file."""


@dataclass(frozen=True)
class Commit:
    sha: str
    message: str
    url: str


def as_text(content: bytes) -> str:
    """Decodes UTF-8, with one U+FFFD for each stray byte. Python's own "replace" can give one for several."""
    return _STRAY_BYTE.sub("\ufffd", content.decode(errors="surrogateescape"))


def lines_of(text: str) -> list[str]:
    """Splits lines as git counts them. `str.splitlines` also breaks at form feeds and other separators."""
    return text.removesuffix("\n").split("\n") if text else []
