"""Checks the runtime's arguments, so that a bad one fails before any request."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from ghconv.domain.errors import Code, GitHubError, UsageError
from ghconv.domain.files import EXECUTABLE, LINK, PLAIN, FileChange, LocalCommit
from ghconv.domain.listings import SearchKind
from ghconv.domain.names import is_utf8
from ghconv.domain.threads import ThreadRef, parse_repo

# https://git-scm.com/docs/git-check-ref-format
_NOT_IN_A_REF = re.compile(r"[\x00-\x20\x7f~^:?*\[\\]|\.\.|@\{|//|(?:^|/)\.|\.lock(?:/|$)|^[-/]|[./]$|^$")
_OBJECT_ID = re.compile("[0-9a-f]{40}")


def invalid(message: str) -> GitHubError:
    return GitHubError(Code.VALIDATION, message)


def repo(name: str) -> str:
    try:
        return parse_repo(name)
    except UsageError as error:
        raise invalid(str(error)) from None


def thread(ref: ThreadRef | str) -> ThreadRef:
    try:
        parsed = ThreadRef.parse(str(ref))
        return parsed if isinstance(ref, str) else replace(parsed, is_discussion=ref.is_discussion)
    except UsageError as error:
        raise invalid(str(error)) from None


def git_ref(name: str) -> str:
    if _NOT_IN_A_REF.search(name):
        raise invalid(f"{name!r} is not the name of a branch, tag or commit.")
    return name


def file_path(path: str) -> str:
    """Checks a path and strips the slashes at its ends. The repository's top folder is empty."""
    plain = path.removeprefix("./").strip("/")
    if plain in ("", "."):
        return ""
    if {"", ".", ".."} & set(plain.split("/")) or ".." in plain.split("\\") or "\0" in plain:
        raise invalid(f"{path!r} is not a path in a repository. Write one such as docs/index.md.")
    return plain


def changes(given: Sequence[FileChange]) -> list[FileChange]:
    checked = [_change(change) for change in given]
    if not checked:
        raise invalid("A commit needs at least one change.")
    written = {PurePosixPath(change.path) for change in checked if change.content is not None}
    if both := written & {folder for path in written for folder in path.parents}:
        raise invalid(f"A commit cannot write {min(both)} both as a file and as a folder.")
    return checked


def _change(change: FileChange) -> FileChange:
    if change.mode not in (None, PLAIN, EXECUTABLE, LINK):
        raise invalid(f"{change.mode!r} is not a file's mode. Choose from: {PLAIN}, {EXECUTABLE}, {LINK}.")
    if not is_utf8(change.path):
        raise invalid(f"The path {change.path!r} is not UTF-8, so GitHub's API cannot take it.")
    if isinstance(change.content, str) and not is_utf8(change.content):
        raise invalid(f"The text of {change.path} is not UTF-8. Give it as bytes.")
    return replace(change, path=filled("path", file_path(change.path)))


def object_id(given: str) -> str:
    if not _OBJECT_ID.fullmatch(given):
        raise invalid(f"{given!r} is not the whole id of a commit or a tree.")
    return given


def commits(given: Sequence[LocalCommit]) -> list[LocalCommit]:
    if not given:
        raise invalid("A push needs at least one commit.")
    for commit in given:
        if "\0" in filled("message", commit.message) or not is_utf8(commit.message):
            raise invalid("A commit's message must be UTF-8 text, with no NUL character.")
        object_id(commit.tree)
        if commit.merged is not None:
            object_id(commit.merged)
    return list(given)


def positive(name: str, value: int) -> int:
    if type(value) is not int or value < 1:
        raise invalid(f"{name} must be a whole number, 1 or more.")
    return value


def filled(name: str, text: str) -> str:
    if not text.strip():
        raise invalid(f"The {name} is empty. Give some text.")
    return text


def search_kind(kind: str) -> SearchKind:
    try:
        return SearchKind(kind)
    except ValueError:
        raise invalid(f"Cannot search for {kind!r}. Choose from: {', '.join(SearchKind)}.") from None
