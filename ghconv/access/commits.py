"""Says what a commit or pull request by the agent may be."""

import re
from collections.abc import Collection, Mapping, Sequence

from ghconv.access.masks import is_numbered, mark_added, version_of, why_not_rewritable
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
    """Breaks up closing keywords, since merging `We won't resolve #7` would close issue 7.

    Only a line such as `Fixes #12`, in thread 12, stays.
    """
    meant = rf"(?:closes|fixes|resolves) #{own_number}\.?"
    pieces = re.split(rf"(^{meant}$)", text, flags=re.IGNORECASE | re.MULTILINE)
    pieces[::2] = [_CLOSING.sub(lambda word: f"{word[1].rstrip()} issue ", piece) for piece in pieces[::2]]
    return "".join(pieces)


def without_trailers(message: str) -> str:
    """Removes trailers such as `Co-authored-by`, since only code may say who had a part in a commit."""
    return _TRAILER.sub("", message).strip()


def check_edits(
    edits: Sequence[Edit],
    before: Mapping[str, File | None],
    seen: Mapping[str, Collection[str]],
    room: int,
    secrets: Collection[str],
) -> None:
    """Raises if the edits cannot be made, or would change what the model does not mean to change.

    `seen` has each file that the model has read, with the versions that it was shown whole.
    """
    first_edits = {edit.path: edit for edit in reversed(edits)}
    for path, file in before.items():
        if file and file.kind in ("folder", "link"):
            raise DeniedError(f"{path} is a {file.kind}, and only files can be changed")
        if file and first_edits[path].old is None and first_edits[path].content is not None:
            if why := why_not_rewritable(file, room, secrets):
                remedy = "Change it with `old` and `content`"
                raise DeniedError(f"{path} cannot be written whole, since {why}. {remedy}")
            if path in seen and version_of(file.text) not in seen[path]:
                remedy = "Read it there, or change it with `old` and `content`"
                raise DeniedError(f"you have not read all of {path} as it is on that branch. {remedy}")
    changes = changes_from(edits, before)
    for change in changes:
        old = file.text if (file := before[change.path]) else ""
        if (old or seen) and is_numbered(change.content or "") and not is_numbered(old):
            raise DeniedError(f"{change.path} would gain the line numbers that reading adds. Leave them out")
        if mark := mark_added(old, change.content or "", secrets):
            raise DeniedError(
                f"{change.path} would gain {mark}. That is no part of any file, so leave it out"
            )
    if all(change.content == ((file := before[change.path]) and file.text) for change in changes):
        raise DeniedError("this commit would change nothing")


def changes_from(edits: Sequence[Edit], before: Mapping[str, File | None]) -> list[FileChange]:
    """Returns the files as they are after the edits. Several edits of one file add up."""
    files, changes = dict(before), {}
    for edit in edits:
        changes[edit.path] = change = _applied(edit, files[edit.path])
        files[edit.path] = None if change.content is None else File(edit.path, "text", change.content)
    return list(changes.values())


def _applied(edit: Edit, file: File | None) -> FileChange:
    if edit.content is None and file is None:
        raise DeniedError(f"there is no {edit.path} to delete")
    if edit.old is None:
        return FileChange(edit.path, edit.content)
    if file is None or file.kind != "text" or file.truncated:
        raise DeniedError(f"{edit.path} is not a text file that can be edited")
    old, new = edit.old, edit.content or ""
    if "\r\n" in file.text and old not in file.text:
        old, new = (re.sub(r"\r?\n", "\r\n", text) for text in (old, new))
    if (count := file.text.count(old)) != 1 or not old:
        found = f"{count} times" if old else "everywhere"
        mark = "" if count else mark_added("", old, ())
        advice = f". It has {mark}, so choose text beside that" if mark else ""
        raise DeniedError(f"`old` must occur once in {edit.path}, but occurs {found}{advice}")
    return FileChange(edit.path, file.text.replace(old, new))
