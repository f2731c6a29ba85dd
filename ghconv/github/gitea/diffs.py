"""Splits a whole diff into its files, since Gitea's list of a pull request's files has no patches."""

import codecs
import re

from ghconv.domain.files import as_text
from ghconv.domain.pulls import FileDiff

_FILE = re.compile(rb"^diff --git ", re.MULTILINE)
_STATUSES = {b"new file mode": "added", b"deleted file mode": "removed", b"rename from": "renamed"}


def files_in(diff: bytes) -> list[FileDiff]:
    return [_file(section) for section in _FILE.split(diff)[1:]]


def _file(section: bytes) -> FileDiff:
    header, first_hunk, rest = section.partition(b"\n@@ ")
    names, *lines = header.split(b"\n")
    patch = (first_hunk + rest).removesuffix(b"\n")

    def stated(key: bytes) -> bytes | None:
        return next((line[len(key) + 1 :] for line in lines if line.startswith(key + b" ")), None)

    old, new = stated(b"rename from"), stated(b"rename to") or stated(b"copy to")
    return FileDiff(
        # Unless the file was moved, its first line has the same name twice, as in `a/x y b/x y`.
        path=_unquoted(new) if new else _unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/"),
        previous_path=_unquoted(old) if old else None,
        status=next((status for key, status in _STATUSES.items() if stated(key)), "modified"),
        additions=patch.count(b"\n+"),
        deletions=patch.count(b"\n-"),
        patch=as_text(patch[1:]).replace("\0", "\ufffd"),
    )


def _unquoted(name: bytes) -> str:
    """Git writes a name with unusual characters as C writes a string."""
    return as_text(codecs.escape_decode(name[1:-1])[0] if name.startswith(b'"') else name)
