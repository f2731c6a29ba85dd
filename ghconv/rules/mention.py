"""Whether a comment addresses a name: only in what its author says, in words that readers see."""

import re
from difflib import get_close_matches

from ghconv.domain.commands import COMMANDS, Command
from ghconv.rules.emails import without_email_tail
from ghconv.rules.gfm import to_html
from ghconv.rules.rendered import CODE_TAGS, runs

_NOT_SAID = CODE_TAGS | {"a", "blockquote", "q"}
_BLOCKS = {"p", "li", "br", "div"}
_GAP = "\ufffc"  # Stands before code, a link or a quotation.
_MOST_COMMANDS = 20
_BARE_URL = re.compile(r"(?:https?://|www\.)[!-~]+")
# A mention that is copied from a page is pasted as a link to the profile.
_PROFILE_LINK = re.compile(r'<a href="https?://[^/"]+/([\w-]+)">(@\1)</a>', re.IGNORECASE)


def mentions(text: str, name: str) -> bool:
    return name.lower() in text.lower() and bool(_mention(name).search(_said(text)))


def commands_in(text: str, name: str) -> tuple[Command, ...]:
    """Each line that begins `@name /command`. A near miss counts too, so that it can be corrected."""
    if "/" not in text or name.lower() not in text.lower():
        return ()
    line = rf"^[ \t]*{_mention(name).pattern}(?:\[bot\])?[:,]?[ \t]*/([a-z]{{2,12}})(?![\w/-]|\.\w)(.*)"
    found = re.findall(line, _said(text), re.ASCII | re.IGNORECASE | re.MULTILINE)[:_MOST_COMMANDS]
    commands = (Command(word.lower(), rest.replace(_GAP, " ").strip()[:1000]) for word, rest in found)
    return tuple(command for command in commands if nearest_command(command.name))


def nearest_command(word: str) -> str | None:
    return next(iter(get_close_matches(word, COMMANDS, n=1, cutoff=0.8)), None)


def _mention(name: str) -> re.Pattern[str]:
    # ASCII boundaries: `\b` would accept @name-two, and reject a name followed directly by Chinese.
    return re.compile(rf"(?<!\w)[@＠]{re.escape(name)}(?!\w|[-./][a-z0-9])", re.ASCII | re.IGNORECASE)


def _said(text: str) -> str:
    """The author's own visible words, line by line."""
    page = _PROFILE_LINK.sub(r"\2", to_html(without_email_tail(text)))
    # What is not said can address nobody and begin no line, but it can be an argument: /approve `id`.
    pieces = (
        (_GAP + re.sub(r"[@＠\n]", " ", words) if inside else words, tag)
        for words, inside, tag in runs(page, _NOT_SAID)
    )
    return _BARE_URL.sub(" ", "".join(words + ("\n" if tag in _BLOCKS else " ") for words, tag in pieces))
