"""Marks each of our posts and commits, so that a retry finds it: GitHub has no idempotency key."""

import hashlib
import re

_MARKER = re.compile(r"^<!-- ghconv:[0-9a-f]{20} -->(?=\s*$)", re.MULTILINE)
_TRAILER = re.compile(r"^Ghconv-Effect: \w+", re.MULTILINE)


def digest(text: str, length: int = 20) -> str:
    """Returns a short name for a text. Such names are stored and posted, so they must never change."""
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:length]


def marker_for(effect_key: str) -> str:
    return f"<!-- ghconv:{digest(effect_key)} -->"


def marked(body: str, effect_key: str) -> str:
    return f"{body}\n\n{marker_for(effect_key)}"


def markers_in(body: str) -> list[str]:
    """Returns the markers that have a line to themselves, which leaves out quoted ones."""
    return _MARKER.findall(body) if "<!-- ghconv:" in body else []


def marker_in(body: str) -> str | None:
    found = markers_in(body)
    return found[-1] if found else None


def unmarked(body: str) -> str:
    return _MARKER.sub("", body).rstrip()


def trailers_for(effect_key: str, commits: int) -> list[str]:
    """Returns for each commit of a series the line in its message by which it is known as that effect's."""
    keys = [f"{effect_key}:{number}" for number in range(1, commits)]
    return [f"Ghconv-Effect: {digest(key)}" for key in (*keys, effect_key)]


def trailers_in(message: str) -> list[str]:
    return _TRAILER.findall(message)


MARKER_LENGTH = len(marked("", ""))
