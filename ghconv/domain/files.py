"""Describes a repository's files and commits, and reads their bytes as git does."""

import re
from dataclasses import dataclass, field
from typing import Literal

from ghconv.domain.people import Person

MEGABYTE = 1024 * 1024
PLAIN, EXECUTABLE, LINK = "100644", "100755", "120000"
FOLDER, SUBMODULE = "040000", "160000"
LFS_POINTER = "version https://git-lfs.github.com/spec/"
"""For a file that is stored in Git LFS, git holds only a pointer, which begins with this."""
_STRAY_BYTE = re.compile(r"[\udc80-\udcff]")
_LOCK_FILE = re.compile(
    r"(?:\.lockb?|\.lockfile|[.-]lock\.(?:json|ya?ml|hcl)|(?:^|/)(?:go\.sum|npm-shrinkwrap\.json|Package\.resolved))$"
)


@dataclass(frozen=True)
class File:
    path: str
    kind: Literal["text", "binary", "folder", "link"]
    text: str = ""
    """The content, or where a symbolic link or submodule points."""
    entries: tuple[str, ...] = ()
    """The names in a folder. Those of folders end in a slash."""
    truncated: bool = False
    is_submodule: bool = field(default=False, compare=False)
    """Whether it is a submodule and not a symbolic link. Both are of the kind "link"."""


@dataclass(frozen=True)
class FileChange:
    path: str
    content: str | bytes | None
    """The new content, or `None` to delete the file. A link's content is its target."""
    mode: str | None = None
    """One of PLAIN, EXECUTABLE and LINK. `None` keeps a file's mode, and never writes over a link."""


@dataclass(frozen=True)
class Commit:
    sha: str
    message: str
    url: str
    tree: str = ""
    """The id of its tree, or empty if the provider does not say."""
    signed: bool = False
    """Whether GitHub reports a signature that it has verified."""
    author: Person | None = field(default=None, compare=False)
    """The account that GitHub takes for its author, which anyone can forge. Only a list gives it."""


@dataclass(frozen=True)
class LocalCommit:
    """Describes a commit that is to be pushed. Its first parent is the commit before it."""

    message: str
    tree: str
    merged: str | None = None
    """The second parent of a merge, which is a commit that the forge has."""


@dataclass(frozen=True)
class GitRemote:
    """Holds what git needs to fetch a repository. The token is the password of the user x-access-token."""

    url: str
    token: str | None = field(repr=False)


def is_lock_file(path: str) -> bool:
    return bool(_LOCK_FILE.search(path))


def as_text(content: bytes) -> str:
    """Decodes UTF-8, with one U+FFFD for each stray byte. Python's own "replace" can give one for several."""
    return _STRAY_BYTE.sub("\ufffd", content.decode(errors="surrogateescape"))


def lines_of(text: str) -> list[str]:
    """Splits lines as git counts them. `str.splitlines` also breaks at form feeds and other separators."""
    return text.removesuffix("\n").split("\n") if text else []
