"""Works out what an edit or a deletion has removed, and takes it out of what repeats it."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from ghconv.features.forgetting.secrets import secrets_in
from ghconv.text.redaction import REDACTED, redact

# Chinese and Japanese have no spaces, so a word also ends where the script changes.
_LETTERS = r"a-z0-9\u00c0-\u052f"
_WORD = re.compile(rf"[{_LETTERS}]+|[^\W_{_LETTERS}]+")

_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
# A number is no word of a passage, so that numbered lines read as the same code.
_QUOTED_WORD = re.compile(rf"[{_UNSPACED}]|[^\W\d{_UNSPACED}][^\W{_UNSPACED}]*+")
_ALPHANUMERIC = re.compile("[A-Za-z0-9]+")
_PASSAGE_WORDS = 8
"""So many words in a row are a quotation."""
_LONG_PASSAGE_WORDS = 16
"""It takes more of code, which is full of idioms, and of a script whose characters each count as a word."""
_CODE_MARK = re.compile(r"[{}=]|\w[(\[]|\w\.\w|[;:]\s*$")
_IMPORT = re.compile(r"\s*(?:import |from \S+ import |#include |(?:use|using|package) \S+;)")
_PHRASE_WORDS = 4
_LABEL_CHARACTERS = 20

Words: TypeAlias = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Copy:
    """Holds one copy in the store of something that was written on GitHub."""

    key: str
    text: str
    follows_edits: bool
    """It should equal the text as it stands. Any other copy must change only if words were removed."""


@dataclass(frozen=True)
class Removed:
    """Holds the parts of a removed text that nobody would write by chance: its secrets and its passages."""

    secrets: frozenset[str] = frozenset()
    passages: frozenset[Words] = frozenset()

    def __bool__(self) -> bool:
        return bool(self.secrets or self.passages)

    def __or__(self, other: "Removed") -> "Removed":
        return Removed(self.secrets | other.secrets, self.passages | other.passages)

    def __sub__(self, other: "Removed") -> "Removed":
        return Removed(self.secrets - other.secrets, self.passages - other.passages)

    def found_in(self, text: str) -> "Removed":
        passages = frozenset(passage for _, passage in self._passages_in(text))
        return Removed(frozenset(self._secrets_in(text)), passages)

    def masked(self, text: str) -> str:
        """Puts a mask where a secret or a passage stands. The text keeps its lines and their indentation."""
        parts, done = [], 0
        for start, end in _merged([*self.secret_spans(text), *self.passage_spans(text)]):
            parts += [text[done:start], re.sub(r"\S(?:.*\S)?", REDACTED, text[start:end])]
            done = end
        return "".join(parts) + text[done:]

    def secret_spans(self, text: str) -> list[tuple[int, int]]:
        return [m.span() for secret in self._secrets_in(text) for m in re.finditer(re.escape(secret), text)]

    def passage_spans(self, text: str) -> list[tuple[int, int]]:
        quoted = list(self._passages_in(text))
        words = list(_QUOTED_WORD.finditer(text)) if quoted else []
        return [(words[at].start(), words[at + len(passage) - 1].end()) for at, passage in quoted]

    def _secrets_in(self, text: str) -> list[str]:
        runs = set(_ALPHANUMERIC.findall(text)) if self.secrets else set()
        return [secret for secret, run in self._longest_runs.items() if run in runs and secret in text]

    def _passages_in(self, text: str) -> Iterator[tuple[int, Words]]:
        """Yields each with the index of its first word."""
        words = _quoted_words(text) if self.passages else ()
        for at, word in enumerate(words):
            for length in (_PASSAGE_WORDS, _LONG_PASSAGE_WORDS) if word in self._first_words else ():
                if (passage := words[at : at + length]) in self.passages:
                    yield at, passage

    @cached_property
    def _longest_runs(self) -> dict[str, str]:
        """A text can hold thousands of secrets, and these spare a search for each."""
        return {secret: max(_ALPHANUMERIC.findall(secret), key=len) for secret in self.secrets}

    @cached_property
    def _first_words(self) -> set[str]:
        return {passage[0] for passage in self.passages}


def removed_from(old: str, new: str) -> Removed:
    """A passage counts only if all of it has gone, so a corrected word removes nothing around it."""
    words, standing = _quoted_words(old), _quoted_words(new)
    phrases = {standing[at : at + _PHRASE_WORDS] for at in range(len(standing) - _PHRASE_WORDS + 1)}
    still_there = set[int]()
    for at in range(len(words)):
        if words[at : at + _PHRASE_WORDS] in phrases:
            still_there.update(range(at, at + _PHRASE_WORDS))
    passages = set()
    for at, length in enumerate(_passage_lengths(old)):
        if length and at + length <= len(words) and still_there.isdisjoint(range(at, at + length)):
            passages.add(words[at : at + length])
    lost = Removed(frozenset(secrets_in(old)), frozenset(passages))
    return lost - lost.found_in(new)


def what_remains(old: str, new: str) -> str:
    """Returns the secrets and passages of the old text that still stand, without what was added."""
    telling = removed_from(old, "")
    # What stands just beside a secret may be all that shows it to be one.
    secrets = ((max(start - _LABEL_CHARACTERS, 0), end + 1) for start, end in telling.secret_spans(new))
    return "\n".join(new[start:end] for start, end in _merged([*secrets, *telling.passage_spans(new)]))


def _quoted_words(text: str) -> Words:
    return tuple(map(str.casefold, _QUOTED_WORD.findall(text)))


def _passage_lengths(text: str) -> Iterator[int]:
    """Yields for each word how many it takes to make a quotation from there. Imports never begin one."""
    for line in text.split("\n"):
        words = _QUOTED_WORD.findall(line)
        is_code = 6 * len(_CODE_MARK.findall(line)) > len(words)
        is_an_import = _IMPORT.match(line)
        for word in words:
            if is_an_import:
                yield 0
            else:
                yield _LONG_PASSAGE_WORDS if is_code or _IS_UNSPACED.match(word) else _PASSAGE_WORDS


def _merged(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(text.replace(REDACTED, " ").casefold()))


def has_lost_text(old: str, new: str) -> bool:
    """Says whether a copy of the old text holds anything that the new one does not."""
    if all(line in new for line in old.split("\n")):
        return False
    return bool(words_of(old) - words_of(new) or removed_from(old, new))


def outdated(copies: Iterable[Copy], standing: Mapping[str, str], secrets: Collection[str]) -> set[str]:
    """Returns the keys of the copies that must change, given the texts that stand on GitHub now."""
    keys = set()
    for copy in copies:
        if (text := standing.get(copy.key, copy.text)) != copy.text:
            # A copy has no secrets in it, unless it is older than the secret's place in the settings.
            old, new = redact(copy.text, secrets), redact(text, secrets)
            if old.split() != new.split() if copy.follows_edits else has_lost_text(old, new):
                keys.add(copy.key)
    return keys
