"""Changes a file as the model asks, and keeps each byte that the model was not shown.

The model sees no carriage return, no byte-order mark and no final line break, and it sees each byte that is
not UTF-8 as U+FFFD. Here such a byte is a lone surrogate, which turns back into the same byte.
"""

import re
from collections import Counter
from difflib import SequenceMatcher

from ghconv.domain.errors import DeniedError

_BOM = "\ufeff"
_LINE_END = re.compile(r"(?<!\r)\r*\n")
_STRAY = "[\udc80-\udcff\ufffd]"
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_BEYOND_ASCII = re.compile("[^\x00-\x7f\udc80-\udcff]")
_LINES = re.compile(r"[^\n]*\n|[^\n]+")
_MOST_PLACES = 5


def as_shown(text: str) -> str:
    return re.sub(_STRAY, "\ufffd", _LINE_END.sub("\n", text))


def replaced(content: bytes, old: str, new: str) -> tuple[bytes, int]:
    """Replaces the one place where `old` stands. Also returns the number of the line in which it begins."""
    text = content.decode(errors="surrogateescape")
    shown, old = as_shown(text), as_shown(old)
    start = shown.find(old)
    if not old or start < 0 or shown.find(old, start + 1) >= 0:
        raise DeniedError(f"`old` must occur once, but {_why_not_once(shown, old)}")
    first, last = (_position_in(text, shown, at) for at in (start, start + len(old)))
    line_end = _LINE_END.search(text, first) or _LINE_END.search(text)
    piece = _merged(text[first:last], as_shown(new), line_end[0] if line_end else "\n")
    return _in_its_encoding(text, text[:first] + piece + text[last:]), shown.count("\n", 0, start) + 1


def rewritten(content: bytes, new: str) -> bytes:
    """Replaces a whole file. Its byte-order mark, its line ends and its final line break stay as they are."""
    text = content.decode(errors="surrogateescape")
    if not text or not new:
        return _encoded(new)
    bom = _BOM if text.startswith(_BOM) else ""
    new = as_shown(new).removeprefix(bom).removesuffix("\n")
    if text.endswith("\n"):
        new += "\n"
    line_end = _LINE_END.search(text)
    return _in_its_encoding(
        text, bom + _merged(text.removeprefix(bom), new, line_end[0] if line_end else "\n")
    )


def _position_in(text: str, shown: str, at: int) -> int:
    """Finds a position of the shown text in the real one, whose lines differ only in how they end."""
    line, column = shown.count("\n", 0, at), at - shown.rfind("\n", 0, at) - 1
    return len(text) - len(text.split("\n", line)[-1]) + column


def _merged(real: str, new: str, line_end: str) -> str:
    """Returns `new`, with the real bytes of each line that it has left as it was."""
    before, after = _LINES.findall(real), _LINES.findall(new)
    pieces = []
    for kind, i, j, k, m in SequenceMatcher(None, [*map(as_shown, before)], after).get_opcodes():
        was, wanted = "".join(before[i:j]), "".join(after[k:m])
        own_end = _LINE_END.search(was)
        changed = wanted.replace("\n", own_end[0] if own_end else line_end)
        pieces.append(was if kind == "equal" else _with_strays(changed, was))
    return "".join(pieces)


def _with_strays(new: str, was: str) -> str:
    """Puts back the bytes that U+FFFD stands for."""
    strays, parts = re.findall(_STRAY, was), new.split("\ufffd")
    if len(parts) == 1 or set(strays) <= {"\ufffd"}:
        return new
    if len(strays) != len(parts) - 1:
        raise DeniedError(
            "each \ufffd there stands for a byte that is not UTF-8, so keep all of them or none"
        )
    return "".join(part + stray for part, stray in zip(parts, [*strays, ""], strict=True))


def _why_not_once(shown: str, old: str) -> str:
    if not old:
        return "it is empty"
    if starts := [found.start() for found in re.finditer(f"(?={re.escape(old)})", shown)]:
        lines = ", ".join(str(shown.count("\n", 0, start) + 1) for start in starts[:_MOST_PLACES])
        return f"it occurs {len(starts)} times, first in lines {lines}. Add some of the text around it"
    if "".join(old.split()) in "".join(shown.split()):
        return "it occurs only with other spacing. Copy it exactly, without the line numbers"
    return "it does not occur"


def _in_its_encoding(old: str, new: str) -> bytes:
    """Returns a file's new bytes. Raises if UTF-8 would stand among the bytes of another encoding.

    Some of those bytes can pass for UTF-8 by chance, so a file is in another encoding if most of them do not.
    """
    had, has = Counter(_BEYOND_ASCII.findall(old)), Counter(_BEYOND_ASCII.findall(new))
    is_in_another = len(_NOT_UTF8.findall(old)) >= had.total()
    if is_in_another and _NOT_UTF8.search(new) and (added := has - had):
        raise DeniedError(
            f"this file is not UTF-8, so {next(iter(added))} would be garbled in it. Keep to ASCII, or write "
            "it in the file's own encoding with run"
        )
    return _encoded(new)


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
