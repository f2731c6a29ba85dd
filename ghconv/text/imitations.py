"""Takes the phrases with which ghconv's own blocks begin out of what the model has written.

A phrase counts as a reader would see it: in any case, spacing and markup, and in letters that look the same.
"""

import html
import re
import unicodedata
from functools import lru_cache

from ghconv.text.evidence import HEADING
from ghconv.text.unseen import without_unseen

IN_ITS_PLACE = "(the model's own words)"

# Each letter, with those of other scripts and the digits that can pass for it.
_LOOK_ALIKES = {
    "a": "аАαΑɑᴀ",
    "c": "сСϲϹᴄⲥ",
    "d": "ԁᴅđ",
    "e": "еЕΕҽᴇ℮",
    "f": "Ϝғꜰƒϝ",
    "g": "ɡɢԌցǥ",
    "h": "һҺНΗհʜħ",
    "i": "іІιΙıɪӏӀlL1",
    "m": "мМΜᴍ",
    "n": "ոпηΝɴ",
    "o": "оОοΟօᴏσø0",
    "p": "рРρΡᴘ",
    "r": "гʀ",
    "t": "тТΤᴛ",
    "v": "νѵѴᴠ",
    "w": "ԝԜᴡ",
}
_PLAIN_LETTERS = {other: letter for letter, others in _LOOK_ALIKES.items() for other in others}
_ENTITY = re.compile(r"&#?\w{1,30};?")
_MARKUP = re.compile(
    r"""<!--(?:(?!<!--).)*?-->
      | </?[a-z](?:"[^"<]*+"|'[^'<]*+'|[^<>"'])*+>
      | \]\([^()]*+\) | \]\[[^\[\]]*+\]   # The target of a link.
      | \\[a-z]++\{                       # A command in a formula.
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


@lru_cache(maxsize=10_000)
def _as_seen(character: str) -> str:
    """Returns the plain letter or colon that a character looks like, and a space for any other sign."""
    base = character if character in _PLAIN_LETTERS else unicodedata.normalize("NFKD", character)[0]
    if not without_unseen(character) or not (base.isalnum() or base in _PLAIN_LETTERS or base == ":"):
        return " "
    return _PLAIN_LETTERS.get(base) or base.lower()[0]


def _spelled(phrase: str) -> str:
    """Returns a pattern for a phrase as it looks, with any gaps between its letters."""
    letters = "".join(map(_as_seen, phrase)).replace(" ", "")
    return "[ :]*+".join(letters).replace("m", "(?:m|rn)")


# The model may honestly say "waiting for approval". Only before a tool and a reason is that our phrase.
_OF_AN_APPROVAL = f"{_spelled('Waiting for approval')}(?= *+:(?: *+[a-z]++){{1,6}} ++{_spelled('because')})"
_OURS = (
    HEADING,
    HEADING.replace("from", "by"),
    "on a clean copy of these files, this",
    "To run exactly this, comment",
)
_PHRASES = re.compile("|".join([*map(_spelled, _OURS), _OF_AN_APPROVAL]))


def without_imitations(text: str) -> str:
    # Markup is hidden in prose and shown in code, so the text is read in both ways.
    text = _replaced(text, text)
    rendered = _MARKUP.sub(lambda markup: " " * len(markup[0]), text)
    rendered = _ENTITY.sub(lambda entity: html.unescape(entity[0]).ljust(len(entity[0])), rendered)
    return _replaced(text, rendered)


def _replaced(text: str, shown: str) -> str:
    """Replaces each phrase that is in `shown`: the text as a reader sees it, with the same positions."""
    pieces, end = [], 0
    for found in _PHRASES.finditer("".join(map(_as_seen, shown))):
        pieces += [text[end : found.start()], IN_ITS_PLACE]
        end = found.end()
    return "".join([*pieces, text[end:]])
