"""Works out what an edit or a deletion has removed, and takes it out of what repeats it."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

from ghconv.text.redaction import REDACTED, redact

# Chinese and Japanese have no spaces, so a word also ends where the script changes.
_LETTERS = r"a-z0-9\u00c0-\u052f"
_WORD = re.compile(rf"[{_LETTERS}]+|[^\W_{_LETTERS}]+")

_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]")
# A number is no word of a passage, so that numbered lines read as the same code.
_QUOTED_WORD = re.compile(rf"[{_UNSPACED}]|[^\W\d{_UNSPACED}][^\W{_UNSPACED}]*+")
_PASSAGE_WORDS = 8
"""So many words in a row are a quotation."""
_LONG_PASSAGE_WORDS = 16
"""A quotation of code takes more, since code is full of idioms. So does one in a script with no spaces."""
_CODE_MARK = re.compile(r"[{}=]|\w[(\[]|\w\.\w|[;:]\s*$")
_IMPORT = re.compile(r"\s*(?:import |from \S+ import |#include |(?:use|using|package) \S+;)")
_PHRASE_WORDS = 4
_LABEL_CHARACTERS = 20
_START = 4  # Characters.
_FEW_SECRETS = 200

Words: TypeAlias = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Copy:
    """Holds one copy in the store of something that was written on GitHub."""

    key: str
    text: str
    follows_edits: bool
    """Whether it should equal the text as it stands. Any other copy changes only if words were removed."""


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
        """Returns the part of this that a text repeats."""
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
        """Finds the secrets in a text, also inside a longer word, as in `-phunter2` or after an escape."""
        likely: Iterable[str] = self.secrets
        if len(self.secrets) > _FEW_SECRETS:  # One pass over the text then spares thousands of searches.
            starts = {text[at : at + _START] for at in range(len(text))}
            likely = (secret for secret in likely if len(secret) < _START or secret[:_START] in starts)
        return [secret for secret in likely if secret in text]

    def _passages_in(self, text: str) -> Iterator[tuple[int, Words]]:
        """Yields each passage that a text repeats, after the index of its first word."""
        words = _quoted_words(text) if self.passages else ()
        for at, word in enumerate(words):
            if word not in self._first_words:
                continue
            for length in (_PASSAGE_WORDS, _LONG_PASSAGE_WORDS):
                if (passage := words[at : at + length]) in self.passages:
                    yield at, passage

    @cached_property
    def _first_words(self) -> set[str]:
        return {passage[0] for passage in self.passages}


def removed_from(old: str, new: str) -> Removed:
    """Returns the secrets and passages of the old text that the new one lacks.

    A passage counts only if all of it has gone, so a corrected word removes nothing around it.
    """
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
            elif is_code or _IS_UNSPACED.match(word):
                yield _LONG_PASSAGE_WORDS
            else:
                yield _PASSAGE_WORDS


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
        text = standing.get(copy.key, copy.text)
        if text == copy.text:
            continue
        # A copy has no secrets in it, unless it is older than the secret's place in the settings.
        old, new = redact(copy.text, secrets), redact(text, secrets)
        must_change = old.split() != new.split() if copy.follows_edits else has_lost_text(old, new)
        if must_change:
            keys.add(copy.key)
    return keys


_TOKEN = re.compile(r"[A-Za-z0-9][A-Za-z0-9#$%^!*~@&+._-]{7,}+")
_ENCODED = re.compile(r"[A-Za-z0-9+/]{24,}+")
_LABELLED = re.compile(
    r"""(?P<label>pass(?:word|wd|phrase)?|pwd|secret|token|key|\bpin)["'`*]{0,2}
        (?P<sign>\ {0,3}[:=]|\ is\b:?|\ was\b|(?<=--password)\ )[\ *]{0,4}
        (?:["'`](?P<quoted>[^\n"'`]{6,200})["'`] | (?P<plain>[^\s"'`,;()<>\[\]{}]{6,200}+)(?![(\[]))
        (?P<ends_line>[^\S\n]*$)?""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_STANDS_FOR_ONE = {"password", "secret", "string", "required", "optional", "invalid", "incorrect", "hidden"}
_IN_AN_ADDRESS = re.compile(r"://[^\s:/@]{1,100}:([^\s/@]{6,200})@")
_SHORT_COMMIT_ID = re.compile(r"[0-9a-f]{7,12}")
# A whole id has the shape of a Gitea token, so it passes for one unless the text says what it is.
_NAMED_COMMIT = re.compile(
    r"(?:@|/(?:blob|tree|compare)/|\b(?:commits?|sha|rev|revision|ref)\b.{0,20}?)[0-9a-f]{40}\b",
    re.IGNORECASE,
)
_TECHNICAL_NUMBER = re.compile(
    r"""(?:base|sha|md|crc|aes|utf|ucs|latin|iso|rfc|pep|int|float|ipv|https?|tls|oauth|html|arm|amd|win
          |windows|ubuntu|python|java|node|postgres|mysql|sqlite|urllib|psycopg|boto|resnet|issue)[0-9]{1,4}
        | i18n | l10n | k8s | log4j | e2e | ec2 | \#[0-9]+$ | ^[0-9]+[a-z]{1,3}$
        | (?-i: (?<=[A-Za-z])[0-9]{1,2}(?=[A-Z][a-z]{3}) | (?<=[a-z]{3})[0-9]d?(?![A-Za-z0-9]) )
        | ^s3(?=[a-z]{4}) | \*\* | @[\^~] | [0-9]{2}T[0-9]{2} | ^0x[0-9a-f]{1,16}$""",
    re.IGNORECASE | re.VERBOSE,
)
_USED_AS_A_NAME = re.compile(r"\b(?:import|class|def|func|fn|function) (\w++)|\b(\w++)(?=[(\[]| = )")


def secrets_in(text: str) -> set[str]:
    """Finds what looks like a password or a key in a person's text.

    The shapes in `redaction` never reach the model. These are the guesses that remain, and each costs
    somebody's work a mask if it is wrong. So a plain word, a name, a version or a commit's id is never one.
    """
    runs = _TOKEN.findall(_NAMED_COMMIT.sub(" ", text))
    # In an address, `&` ends a value.
    tokens = {token.rstrip(".!*_-") for run in runs for token in (run, run.partition("&")[0])}
    found = set(filter(_is_a_jumble, tokens))
    # It can be repeated without what it was joined to.
    found.update(filter(_is_a_jumble, re.findall("[A-Za-z0-9]{8,}", " ".join(found))))
    found.update(filter(_is_encoded, _ENCODED.findall(text)))
    found.update(filter(None, map(_value_given, _LABELLED.finditer(text))))
    found.update(value for value in _IN_AN_ADDRESS.findall(text) if value.lower() != "password")
    return {secret for secret in found if re.search("[A-Za-z0-9]", secret)}


def _is_a_jumble(token: str) -> bool:
    """Says whether a word mixes letters and digits as no name does."""
    rest = _TECHNICAL_NUMBER.sub("-", token)
    if _SHORT_COMMIT_ID.fullmatch(token) or not _has_letters_and_digits(rest):
        return False
    has_a_long_part = any(
        len(part) >= 8 and _has_letters_and_digits(part) for part in re.split(r"\W|_", rest)
    )
    digits_among_letters = len(re.findall(r"[A-Za-z][0-9]+(?=[A-Za-z])", rest))
    return has_a_long_part or digits_among_letters >= 2 or bool(re.search(r"[#$%^!*~]", rest))


def _is_encoded(run: str) -> bool:
    """Says whether it is Base64, of whose letters about half are capitals. A path has far fewer."""
    return _has_letters_and_digits(run) and 0.3 < sum(map(str.isupper, run)) / len(run) < 0.8


def _value_given(match: re.Match[str]) -> str | None:
    """Returns what follows a label such as "password", if that is the secret itself.

    That tells "the password is hunter2" from "the password is incorrect" and `password = form.password`.
    """
    value: str = match["quoted"] or match["plain"].rstrip(".?!*")
    may_be_a_name = bool(match["plain"] and re.search(r"[_.$]", value))
    if not match["label"].lower().startswith(("pass", "pwd", "secret")):
        has_a_digit = re.search("[0-9]", _TECHNICAL_NUMBER.sub("", value))
        is_long = len(value) >= 20 and value.isalnum()
        return value if (has_a_digit or is_long) and not may_be_a_name else None
    if re.search("[0-9]", value):
        return value
    # These are the forms of a shell's variable and of a line in YAML.
    is_a_variable = match["sign"] == "=" and match["label"].isupper()
    is_a_setting = match["sign"] == ":" and match["ends_line"] is not None
    is_given = match["quoted"] or is_a_variable or is_a_setting or value.count("-") >= 3
    return value if is_given and not may_be_a_name and value.lower() not in _STANDS_FOR_ONE else None


def names_in(code: str) -> set[str]:
    """Returns the words that code uses as names, as no password is: it calls, assigns or declares them."""
    return {name for match in _USED_AS_A_NAME.findall(code) for name in match if name}


def _has_letters_and_digits(text: str) -> bool:
    return bool(re.search("[A-Za-z]", text) and re.search("[0-9]", text))
