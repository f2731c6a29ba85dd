"""Turns git's diffs and our stored patches into text that a person can read."""

import os
import re

from ghconv.domain.names import shown_name

NOT_SHOWN = "Binary, and not shown"
"""In a diff, this line stands for the content of such a file."""
TOO_LARGE = "Too large, and not shown"
_DELETED = b"deleted "
_HEADING = b"diff --git "
_LONGEST_BINARY = 2000
_PRINTABLE = bytes([*range(32, 127), *b"\t\n\r"])


def readable(diff: bytes) -> str:
    """Shows a byte that is not UTF-8 as an escape, and leaves out only long files that are hardly text."""
    files = files_in(diff)
    for index, file in enumerate(files):
        if len(file) > _LONGEST_BINARY and _is_hardly_text(file):
            files[index] = without_content(file, NOT_SHOWN)
    return b"".join(files).decode(errors="backslashreplace")


def files_in(diff: bytes) -> list[bytes]:
    return [file for file in re.split(rb"^(?=diff --git )", diff, flags=re.MULTILINE) if file]


def without_content(file: bytes, why: str) -> bytes:
    """Returns the heading of one file's diff, with a line in place of its changes."""
    heading, *_ = re.split(rb"\n(?:--- |GIT binary patch\n)", file, maxsplit=1)
    return heading + f"\n{why}\n".encode()


def joined_patch(deleted: list[str], changes: bytes) -> bytes:
    """Returns a patch as it is stored: the names of the files that it deletes, and then git's own patch."""
    return b"".join(_DELETED + os.fsencode(path).hex().encode() + b"\n" for path in deleted) + changes


def split_patch(patch: bytes) -> tuple[list[str], bytes]:
    names, heading, rest = patch.partition(_HEADING)
    return [os.fsdecode(bytes.fromhex(name.decode())) for name in names.split(_DELETED)[1:]], heading + rest


def readable_patch(patch: bytes) -> list[str]:
    """Shows a stored patch, file by file. That needs no repository, so it works whatever was lost."""
    deleted, changes = split_patch(patch)
    shown = [f"Deleted: {shown_name(path)}\n" for path in deleted]
    for file in files_in(changes):
        is_binary = b"\nGIT binary patch\n" in file
        shown.append(readable(without_content(file, NOT_SHOWN) if is_binary else file))
    return shown


def _is_hardly_text(content: bytes) -> bool:
    return b"\0" in content and len(content.translate(None, _PRINTABLE)) > len(content) // 4
