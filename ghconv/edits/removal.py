"""Works out what an edit or a deletion has removed, and takes it out of what repeats it."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from ghconv.redaction import REDACTED, redact

# Chinese and Japanese have no spaces, so a word also ends where the script changes.
_LETTERS = r"a-z0-9\u00c0-\u052f"
_WORD = re.compile(rf"[{_LETTERS}]+|[^\W_{_LETTERS}]+")
_PAIR = re.compile(rf"(?<![{_LETTERS}])([{_LETTERS}]++)(?=[!-/:-@\[-_{{-~]{{1,9}}+([{_LETTERS}]+))")
_RUN = re.compile(r"[^\s`]+")
_SHORTEST_QUOTE = 4  # Words.
_LIKE_A_PASSWORD = re.compile(r"(?=.*[0-9])(?=.*[a-z]).{8,}")
_EVERYDAY = """
    actually already always another answer anything around because before better branch change changed changes
    comment commit couldn create default delete enough everything example export failed failing finally
    function import instead issues little looking method nothing number object please private probably problem
    public question really remove request return review second should something static string thanks things
    through tomorrow update without working wouldn
"""


@dataclass(frozen=True, slots=True)
class Copy:
    """Holds one copy in the store of something that was written on GitHub."""

    key: str
    text: str
    follows_edits: bool
    """It should equal the text as it stands. Any other copy must change only if words were removed."""


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(_plain(text)))


def pieces_of(text: str) -> set[str]:
    """Returns its words and each pair that no space parts, since a password like `Xk9#mQ2` is no one word."""
    plain = _plain(text)
    return {*_WORD.findall(plain), *map(" ".join, set(_PAIR.findall(plain)))}


def removed_pieces(old: str, new: str) -> set[str]:
    return pieces_of(old) - pieces_of(new) if old != new else set()


def _plain(text: str) -> str:
    return text.replace(REDACTED, " ").casefold()


def outdated(copies: Iterable[Copy], standing: Mapping[str, str], secrets: Collection[str]) -> set[str]:
    """Returns the keys of the copies that must change, given the texts that stand on GitHub now."""
    keys = set()
    for copy in copies:
        if (text := standing.get(copy.key, copy.text)) != copy.text:
            # A copy has no secrets in it, unless it is older than the secret's place in the settings.
            old, new = redact(copy.text, secrets), redact(text, secrets)
            if old.split() != new.split() if copy.follows_edits else removed_pieces(old, new):
                keys.add(copy.key)
    return keys


def distinctive(pieces: Iterable[str]) -> set[str]:
    """Keeps the pieces that could be a name, a password or a number. Everyday words are in every text."""
    long = {piece for piece in pieces if len(piece) >= (4 if re.search("[0-9]", piece) else 6)}
    return long - words_of(_EVERYDAY)


def quoted_pieces(source: str, pieces: set[str], text: str) -> set[str]:
    """Returns those of these pieces of a short source that a text has surely taken from it.

    That is so for a run of several words, and for what looks like a password. One shared word shows nothing.
    """
    plain = _plain(text)
    if not any(piece.partition(" ")[0] in plain for piece in pieces):
        return set()
    words, said = _WORD.findall(_plain(source)), f" {' '.join(_WORD.findall(plain))} "
    runs = (
        " ".join(words[at : at + _SHORTEST_QUOTE]) for at in range(max(len(words) - _SHORTEST_QUOTE, 0) + 1)
    )
    quoted = [
        f" {run} " for run in (*runs, *filter(_LIKE_A_PASSWORD.fullmatch, pieces)) if f" {run} " in said
    ]
    return {piece for piece in pieces if any(f" {piece} " in run for run in quoted)}


def masked(text: str, pieces: Collection[str]) -> str:
    """Puts a mask in place of each run of characters that holds one of the pieces."""
    if not pieces or pieces_of(text).isdisjoint(pieces):
        return text
    return _RUN.sub(lambda run: run[0] if pieces_of(run[0]).isdisjoint(pieces) else REDACTED, text)
