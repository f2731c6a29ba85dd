"""Compares versions with the ranges that pip, poetry and npm write."""

import operator
import re

_COMPARISON = re.compile(r"(===?|!=|>=|<=|~=|[=<>^~])?\s*v?([0-9]{1,9}(?:\.[0-9]{1,9})*)[\w.*+-]*")
_OPERATORS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt, "!=": operator.ne}


def numbers(text: str) -> tuple[int, ...]:
    """Returns the parts of the first version in a text."""
    found = re.search(r"[0-9]{1,9}(?:\.[0-9]{1,9})*", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def allows(wanted: str, version: str) -> bool:
    """Says whether a version is in a range. A bare `3.12` means any 3.12, and no number means any version."""
    have = numbers(version)
    for choice in re.split(r"\|\|?", wanted):
        if " - " in choice:
            choice = ">=" + choice.replace(" - ", " <=", 1)
        if all(_holds(sign, numbers(bound), have) for sign, bound in _COMPARISON.findall(choice)):
            return True
    return False


def _holds(sign: str, bound: tuple[int, ...], version: tuple[int, ...]) -> bool:
    have = (*version, *(0 for _ in bound))[: len(bound)]
    if sign in _OPERATORS:
        return bool(_OPERATORS[sign](have, bound))
    fixed = {"^": 1, "~": 2, "~=": len(bound) - 1}.get(sign, len(bound))
    return have >= bound and have[:fixed] == bound[:fixed]
