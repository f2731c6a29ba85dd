"""Shows the characters that a reader cannot see, or cannot tell from a space."""

import re
import unicodedata
from collections.abc import Callable

_NOT_PLAIN = re.compile(r"[^\t\n -~]")
_UNSEEN_CATEGORIES = ("Cc", "Cf", "Cn", "Co", "Cs", "Zl", "Zp", "Zs")
# Unicode's other default-ignorable characters, which are classed as letters or marks, and two blank symbols.
_IGNORABLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef"
    "\u2800\ufffc\U0001d159]"
)


def escape_unseen(text: str, escape: Callable[[str], str] = ascii) -> str:
    """Escapes each unseen character. `escape` gives a character's literal, in quotation marks."""
    return _NOT_PLAIN.sub(lambda found: escape(found[0])[1:-1] if _is_unseen(found[0]) else found[0], text)


def without_unseen(text: str) -> str:
    return _NOT_PLAIN.sub(lambda found: "" if _is_unseen(found[0]) else found[0], text)


def _is_unseen(character: str) -> bool:
    return unicodedata.category(character) in _UNSEEN_CATEGORIES or bool(_IGNORABLE.match(character))
