"""Finds the notes in a comment as they were typed, since its own words lack links and other Markdown.

Each line of a note gets a flag, which changes nothing in the comment's structure. So a note counts only if
its flag is still among the author's own words after the parse, and not in a quotation or a block of code.
"""

import re
from collections.abc import Callable
from itertools import takewhile

from ghconv.text.code import HTML_COMMENT, mask_code, sub_prose
from ghconv.text.own_words import without_email_tail

FLAG = "\ue001"
"""It is a character for private use, and not the one with which `quotes.py` numbers lines."""
_MOST_NOTES, _MOST_LINES, _LONGEST = 100, 50, 1000
_ITEMS = r"(?:\s*+(?:[-*+]|[0-9]{1,9}[.)])\s)*+\s*+"
_ANOTHER_BLOCK = re.compile(rf"{_ITEMS}(?:>|```|~~~|#{{1,6}}\s|<(?!br\b)[a-z/!?])", re.IGNORECASE)
_QUOTATION = re.compile(r"<(?:q|blockquote)\b.*", re.IGNORECASE)


def flag_notes(
    text: str, mention: re.Pattern[str], note_starts_at: Callable[[str], int | None]
) -> tuple[str, dict[str, str]]:
    """Returns the text with its flags, and by each flag the words of the command that it follows.

    `note_starts_at` returns where those words begin in a line, if the line is a command that takes a note.
    """
    lines, typed = re.split(r"\r\n?|\n", without_email_tail(text).replace(FLAG, "")), dict[str, str]()

    def goes_on(line: str) -> bool:
        """A note goes on to the end of its paragraph."""
        return bool(re.search(r"\w", line)) and not (_ANOTHER_BLOCK.match(line) or mention.search(line))

    for index, line in enumerate(lines):
        if len(typed) < _MOST_NOTES and (start := note_starts_at(line)):
            later = list(takewhile(goes_on, lines[index + 1 : index + _MOST_LINES]))
            typed[flag := f"{FLAG}{index}"] = _said_openly(" ".join([line[start:], *later]))
            lines[index] = f"{line[:start]} {flag} {line[start:]}"
            lines[index + 1 : index + 1 + len(later)] = (f"{each} {FLAG}" for each in later)
    return "\n".join(lines) if typed else text, typed


def _said_openly(words: str) -> str:
    """Leaves out what a reader does not see, and ends where somebody is quoted."""
    words = " ".join(words.split())[:_LONGEST]
    masked = mask_code(words)
    for pattern in (HTML_COMMENT, _QUOTATION):
        words, masked = sub_prose(pattern, lambda _: " ", words, masked)
    return " ".join(words.split())
