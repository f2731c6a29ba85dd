"""Keeps secrets out of text: our own by their value, and anyone's by their shape."""

import re
from collections.abc import Callable, Iterable
from typing import Any

REDACTED = "[redacted]"

# What stands between the lines of a key: line breaks, also escaped ones, quotation marks, and a diff's signs.
_KEY_GAP = r"""(?:[\s"',>#]|\\[nr]|\+(?=\s)|(?<=\n)-(?!----END))"""
_SHAPES = re.compile(
    rf"""ghs_[0-9]+_eyJ[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+){{0,2}}  # An installation token can hold a JWT.
      | gh[pousr]_[A-Za-z0-9]{{20,}}+
      | github_pat_[A-Za-z0-9_]{{40,}}+
      | sk-(?:(?:ant|proj|svcacct|admin|or)-[A-Za-z0-9_-]{{32,}}+|[A-Za-z0-9]{{32,}}+)
      | AIza[A-Za-z0-9_-]{{35}}(?![A-Za-z0-9_+/=-])
      | AKIA[A-Z0-9]{{16}}(?<!EXAMPLE)(?![A-Za-z0-9+/=])
      | xox[abprs]-[0-9]+-[A-Za-z0-9-]{{8,}}+
      | -----BEGIN[A-Z ]{{0,20}}\ PRIVATE\ KEY-----(?:{_KEY_GAP}*+[A-Za-z0-9+/=]{{16,}}+)++
        (?:(?:{_KEY_GAP}|[A-Za-z0-9+/=]){{0,60}}-----END[A-Z ]{{0,20}}\ PRIVATE\ KEY-----)?""",
    re.VERBOSE,
)
# Each shape holds one of these marks. They begin with a fixed character, so they are far quicker to look for.
_MARKS = (
    re.compile("_(?:(?<=gh[pousr]_)|(?<=github_pat_))"),
    re.compile("-(?:(?<=sk-)|(?<=xox[abprs]-)|BEGIN)"),
    re.compile("A(?:Iza|KIA)"),
)
# The end of an escape such as \n or %3D is a boundary too, though it is a letter.
_IN_A_WORD = re.compile(r"[A-Za-z0-9](?<!\\[nrt])(?<!%[0-9A-F]{2})\Z")
_WORDS = re.compile(r"[a-z]+(?:[_-][a-z0-9]{1,15}){4,}[_-]?")


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Removes our own secrets, and whatever has the shape of anyone's."""
    return _replace(text, known, lambda _: REDACTED)


def redact_lines(text: str, known: Iterable[str] = ()) -> str:
    """Redacts a file or a patch, whose lines must keep their numbers and their signs."""
    return _replace(text, known, lambda secret: REDACTED + _later_lines(secret))


def _later_lines(secret: str) -> str:
    return "".join(f"\n{sign}{REDACTED}" for sign in re.findall(r"\n([-+ ]?)", secret))


def _replace(text: str, known: Iterable[str], mask: Callable[[str], str]) -> str:
    for secret in sorted(known, key=len, reverse=True):
        if secret in text and _distinctive(secret):
            text = text.replace(secret, mask(secret))
    if not any(mark.search(text) for mark in _MARKS):
        return text
    return _SHAPES.sub(lambda found: mask(found[0]) if _is_a_key(found) else found[0], text)


def _is_a_key(found: re.Match[str]) -> bool:
    """Tells a key from the end of a longer word, and from a name that is made of plain words."""
    in_a_word = _IN_A_WORD.search(found.string[max(found.start() - 3, 0) : found.start()])
    return found[0].startswith("-") or not (in_a_word or _WORDS.fullmatch(found[0]))


def _distinctive(secret: str) -> bool:
    """Tells a secret from a word such as `none` or `ollama`, which people give local servers as a key."""
    return len(secret) >= (8 if secret.isalpha() else 6)


def conceal(text: str, ids: Iterable[str]) -> str:
    """Removes approvals' ids, in any spelling that a reader would see as the same."""
    gap = r"(?><[^<>]{0,100}>|&#?\w{1,20};|[\W_]){0,8}?"
    for each in ids:
        letters = (
            f"(?:{c}|&#0*(?:{ord(c)}|{ord(c.upper())}|x0*(?:{ord(c):x}|{ord(c.upper()):x}));?)" for c in each
        )
        text = re.sub(gap.join(letters), REDACTED, text, flags=re.IGNORECASE)
    return text


def masked_strings(value: Any, mask: Callable[[str], str]) -> Any:
    """Masks each string in a JSON value, however deep it lies. Keys stay as they are."""
    if isinstance(value, dict):
        return {key: masked_strings(item, mask) for key, item in value.items()}
    if isinstance(value, list):
        return [masked_strings(item, mask) for item in value]
    return mask(value) if isinstance(value, str) else value
