"""Takes removed text out of the lines that a patch adds. The patch still applies afterwards."""

import base64
import re
import zlib
from collections.abc import Callable
from itertools import groupby
from typing import TypeAlias

from ghconv.domain.files import as_text
from ghconv.features.forgetting.removal import Removed

IsNew: TypeAlias = Callable[[str], bool]
"""Says whether a line entered its patch after the removed text was read."""

_BINARY = "\nGIT binary patch\n"
_MOST_UNPACKED = 50_000_000  # Bytes.
_NEW_NAME = re.compile(r"^(?:diff --git|\+\+\+|rename to) .*", re.MULTILINE)


def masked_patch(patch: str, removed: Removed, is_new: IsNew) -> tuple[str, list[str]]:
    """Returns the patch, and the names of the files that have lost something."""
    files, changed = _files_of(patch), []
    for index, file in enumerate(files):
        renamed = _masked_name(file, removed, f"redacted-{index}") if is_new(_first_line(file)) else file
        if _BINARY not in file:
            files[index] = _masked_lines(renamed, removed, is_new)
        elif _binary_holds_a_secret(file, removed, is_new):
            files[index] = ""
        else:
            files[index] = renamed
        if files[index] != file:
            changed.append(_name_of(renamed))
    return "".join(files), changed


def lines_in(patch: bytes) -> list[str]:
    """Returns the lines of code that a patch shows, each with its sign."""
    files = _files_of(patch.decode(errors="surrogateescape"))
    return [line for file in files for line in file.partition("\n@@ ")[2].split("\n")[1:]]


def _files_of(patch: str) -> list[str]:
    return re.split(r"^(?=diff --git )", patch, flags=re.MULTILINE)


def _first_line(file: str) -> str:
    return file.partition("\n")[0]


def _masked_lines(file: str, removed: Removed, is_new: IsNew) -> str:
    header, mark, body = file.partition("\n@@ ")
    lines: list[str] = []
    for are_new, run in groupby(body.split("\n"), lambda line: line.startswith("+") and is_new(line)):
        if are_new:
            added = removed.masked("\n".join(line[1:] for line in run))
            lines += (f"+{line}" for line in added.split("\n"))
        else:
            lines += run
    return header + mark + "\n".join(lines)


def _masked_name(file: str, removed: Removed, mask: str) -> str:
    """Masks a secret in the name of a new or renamed file. Any other name belongs to the repository."""
    header, mark, body = file.partition("\n@@ ")
    old_name = re.search(r"^rename from .*", header, re.MULTILINE)
    if not (old_name or "\nnew file mode " in header):
        return file
    made_up = removed.found_in(_first_line(header)) - removed.found_in(old_name[0] if old_name else "")
    for secret in made_up.secrets:
        for line in _NEW_NAME.findall(header):
            header = header.replace(line, line.replace(secret, mask))
    return header + mark + body


def _binary_holds_a_secret(file: str, removed: Removed, is_new: IsNew) -> bool:
    """Says whether a binary file's new content holds a secret. No mask fits in, so its change then goes."""
    header, _, blocks = file.partition(_BINARY)
    has_new_content = any(is_new(line) for line in header.split("\n") if line.startswith("index "))
    if not (removed.secrets and has_new_content):
        return False
    # The first block makes the new content. After its heading, each line has its length and then Base85.
    lines = blocks.partition("\n\n")[0].split("\n")[1:]
    packed = base64.b85decode("".join(line[1:] for line in lines))
    content = zlib.decompressobj().decompress(packed, _MOST_UNPACKED)
    return any(secret.encode() in content for secret in removed.secrets)


def _name_of(file: str) -> str:
    line = _first_line(file).encode(errors="surrogateescape")
    if line.endswith(b'"'):  # Git has quoted it, with C's escapes.
        return as_text(line.rpartition(b' "b/')[2][:-1].decode("unicode_escape").encode("latin-1"))
    return as_text(line.rpartition(b" b/")[2])
