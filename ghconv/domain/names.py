"""Writes a name as the model is shown it, and works out which name the model means when it gives one back.

A name is shown as it is, in any script. Only what could not be copied, or would break a list of names, is
escaped. In a name from git, each byte that is not UTF-8 is a lone surrogate.
"""

import html
import re
import unicodedata
from collections.abc import Collection

from ghconv.domain.files import as_text

_UNCOPYABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\udc80-\udcff]|\s\Z")
_ESCAPE = re.compile(rb'\\(x[0-9a-f]{2}|[nrt"\\])')
_SHORT_ESCAPES = {"\n": r"\n", "\r": r"\r", "\t": r"\t"}
_ESCAPED_BYTES = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b'"': b'"', b"\\": b"\\"}


def shown_name(name: str) -> str:
    """Returns a name on one line. No two names are shown alike, so none can pass for another."""
    if _UNCOPYABLE.search(name) or _unescaped(name) != name:
        return _UNCOPYABLE.sub(_escape, name.replace("\\", "\\\\"))
    return name


def spellings(given: str) -> list[str]:
    """Returns the names that may be meant: as a list shows one, as it is, or as a tag or git's diff does."""
    unquoted = given[1:-1] if re.fullmatch(r'".*\\.*"', given) else given
    return list(dict.fromkeys([_unescaped(given), given, html.unescape(given), _unescaped(unquoted)]))


def meant_name(given: str, names: Collection[str]) -> str | None:
    """Returns the one of these names that is meant. A name that only looks the same counts if it is alone."""
    for spelling in spellings(given):
        if spelling in names:
            return spelling
    if is_plain(given):
        return None
    looks = set(map(appearance, spellings(given)))
    alike = [name for name in names if appearance(name) in looks]
    return alike[0] if len(alike) == 1 else None


def meant_path(given: str, paths: Collection[str]) -> str:
    """Returns the path that is meant, among those of files and folders. A new one keeps its own name."""
    if meant := meant_name(given, paths):
        return meant
    folder, slash, name = given.rpartition("/")
    return meant_path(folder, paths) + slash + name if folder else given


def folders_of(path: str) -> list[str]:
    """Returns the folders that hold a path, with the outermost first."""
    return [path[: slash.start()] for slash in re.finditer("/", path)]


def is_plain(given: str) -> bool:
    """Says whether it can mean no name but itself, so that no list of names needs to be read."""
    return given.isascii() and spellings(given) == [given]


def appearance(name: str) -> str:
    """Returns what is left of a name when accents are composed, and each stray byte is shown as U+FFFD."""
    return unicodedata.normalize("NFC", as_text(_encoded(name)))


def accent_forms(text: str) -> list[str]:
    """Returns a text as it is, with its accents composed, and with them apart."""
    return list(dict.fromkeys([text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)]))


def is_utf8(name: str) -> bool:
    return not re.search(r"[\ud800-\udfff]", name)


def why_not_a_new_name(path: str) -> str | None:
    """A file that exists may have any name, but a new one must have a name that every system can take."""
    if is_utf8(path) and not re.search(r"[\x00-\x1f\x7f\\]", path):
        return None
    what = "has a backslash or control character" if is_utf8(path) else "is not UTF-8"
    return f"{shown_name(path)} cannot be a new file's name, since it {what}"


def _escape(found: re.Match[str]) -> str:
    return _SHORT_ESCAPES.get(found[0]) or "".join(f"\\x{byte:02x}" for byte in _encoded(found[0]))


def _unescaped(text: str) -> str:
    def byte_of(escape: re.Match[bytes]) -> bytes:
        return _ESCAPED_BYTES.get(escape[1]) or bytes.fromhex(escape[1][1:].decode())

    return _ESCAPE.sub(byte_of, _encoded(text)).decode(errors="surrogateescape")


def _encoded(name: str) -> bytes:
    return name.encode(errors="surrogateescape")
