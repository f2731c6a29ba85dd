"""What a commit or pull request by the agent may be."""

import re

from ghconv.domain.errors import DeniedError
from ghconv.domain.files import File, FileChange
from ghconv.domain.operations import Edit

BRANCH_PREFIX = "ghconv/"

# https://docs.github.com/issues/tracking-your-work-with-issues/linking-a-pull-request-to-an-issue
_CLOSING = re.compile(
    r"(?<![a-z])((?:clos(?:e|es|ed)|fix(?:es|ed)?|resolv(?:e|es|ed))[\s:*_]{0,20}+)"
    r"(?=[\[<]?(?:(?:[\w.-]{1,100}/[\w.-]{1,100})?\\?#\d|GH-\d|https?://\S{1,300}/(?:issues|pull)/\d))",
    re.IGNORECASE,
)
_TRAILER = re.compile(
    r"^[ \t]*(?:[\w-]+-by|on-behalf-of|ghconv-\w+)[ \t]*:.*\n?", re.IGNORECASE | re.MULTILINE
)


def check_branch(branch: str, default_branch: str) -> None:
    if not branch.startswith(BRANCH_PREFIX) or branch == default_branch:
        raise DeniedError(
            f"commits go only to a branch named {BRANCH_PREFIX}…, and never to the default branch"
        )


def check_path(path: str) -> None:
    # Some file systems ignore case, trailing dots and invisible characters, and know short names.
    names = [re.sub(r"[^!-~]|[. ]+$", "", name).lower() for name in path.split("/")]
    if names[0] in (".github", "github~1") or {".git", "git~1"} & set(names):
        raise DeniedError("files under .github/ and .git/ are never written")


def without_closing(text: str, own_number: int | None) -> str:
    """Merging `We won't resolve #7` would close issue 7.

    Only a line such as `Fixes #12`, in thread 12, stays.
    """
    meant = rf"(?:closes|fixes|resolves) #{own_number}\.?"
    pieces = re.split(rf"(^{meant}$)", text, flags=re.IGNORECASE | re.MULTILINE)
    pieces[::2] = [_CLOSING.sub(lambda word: f"{word[1].rstrip()} issue ", piece) for piece in pieces[::2]]
    return "".join(pieces)


def without_trailers(message: str) -> str:
    """Only code says who had a part in a commit."""
    return _TRAILER.sub("", message).strip()


def applied(edit: Edit, file: File | None) -> FileChange:
    if edit.content is None and file is None:
        raise DeniedError(f"there is no {edit.path} to delete")
    if edit.old is None:
        return FileChange(edit.path, edit.content)
    if file is None or file.kind != "text" or file.truncated:
        raise DeniedError(f"{edit.path} is not a text file that can be edited")
    old, new = edit.old, edit.content or ""
    if "\r\n" in file.text and old not in file.text:
        old, new = (re.sub(r"\r?\n", "\r\n", text) for text in (old, new))
    if not old or (count := file.text.count(old)) != 1:
        found = f"{count} times" if old else "everywhere"
        raise DeniedError(f"`old` must occur once in {edit.path}, but occurs {found}")
    return FileChange(edit.path, file.text.replace(old, new))
