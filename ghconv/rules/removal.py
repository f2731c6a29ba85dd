"""Works out what an edit or a deletion has removed, and takes it out of what repeats it."""

import re
from collections.abc import Collection, Iterable, Mapping

from ghconv.domain.revisions import Copy
from ghconv.rules.secrets import REDACTED, redact

_WORD = re.compile(r"[^\W_]+")


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(text.replace(REDACTED, " ").casefold()))


def removed_words(old: str, new: str) -> set[str]:
    return words_of(old) - words_of(new) if old != new else set()


def outdated(copies: Iterable[Copy], standing: Mapping[str, str], secrets: Collection[str]) -> set[str]:
    """The keys of the copies that must change, given the texts that stand on GitHub now."""
    keys = set()
    for copy in copies:
        if (text := standing.get(copy.key, copy.text)) != copy.text:
            # A copy has no secrets in it, unless it is older than the secret's place in the settings.
            old, new = redact(copy.text, secrets), redact(text, secrets)
            if old.split() != new.split() if copy.follows_edits else removed_words(old, new):
                keys.add(copy.key)
    return keys


def telling(words: Iterable[str]) -> set[str]:
    """Those that could be a name, a password or a number. Short words are in every text."""
    return {word for word in words if len(word) >= (6 if word.isalpha() else 4)}


def masked(text: str, words: Collection[str]) -> str:
    """With a mask in place of each run of characters that holds one of the words."""
    if words_of(text).isdisjoint(words):
        return text
    return re.sub(r"[^\s`]+", lambda run: run[0] if words_of(run[0]).isdisjoint(words) else REDACTED, text)
