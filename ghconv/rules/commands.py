"""Tells a comment's slash commands from its questions. Only a line that is wholly a command is obeyed."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

from ghconv.domain.commands import COMMANDS, Command
from ghconv.rules.mention import may_mention, mention_of, own_words

MOST_COMMANDS = 20

_APPROVAL_ID = r"[0-9a-f]{8}(?![\w-])"
_FINDING_ID = r"[0-9]{1,9}(?![\w-]|\.[0-9])"
_IDS = {"approve": _APPROVAL_ID, "deny": _APPROVAL_ID, "publish": _FINDING_ID}
_POLITE_END = r"[\s,]*+(?:please|thanks)?[\s.!]*+"
_ALWAYS_SAFE = ("stop", "deny")
_LONGEST_WORDS = 1000


@dataclass(frozen=True)
class Reading:
    """What a comment asks of the bot."""

    commands: tuple[Command, ...] = ()
    """They include the near misses, so that those can be corrected."""
    asks: bool = False
    """It addresses the bot in a line that is no command."""
    says_more: bool = False
    """It has lines of its author's that do not address the bot."""

    @property
    def addressed(self) -> bool:
        return self.asks or bool(self.commands)


def read_comment(text: str, name: str) -> Reading:
    if not may_mention(text, name):
        return Reading(says_more=bool(text.strip()))
    mention = mention_of(name)
    start = re.compile(
        rf"[ \t]*{mention.pattern}(?:\[bot\])?[:,]?[ \t]*/([a-z]{{2,12}})(?![\w/-]|\.\w)(.*)", mention.flags
    )
    commands: list[Command] = []
    asks = says_more = False
    for line in own_words(text).split("\n"):
        found = start.match(line)
        command = found and Command(found[1].lower(), " ".join(found[2].split())[:_LONGEST_WORDS])
        if command and (len(commands) > MOST_COMMANDS or _is_meant_as_command(command)):
            commands.append(command)
            asks |= command.name in _ALWAYS_SAFE and _is_a_question(command)
        elif mention.search(line):
            asks = True
        else:
            says_more |= bool(re.search(r"\w", line))
    return Reading(tuple(commands[: MOST_COMMANDS + 1]), asks, says_more)


def ids_of(command: Command) -> list[str]:
    """The ids that stand right after its name, before any other word."""
    return list(dict.fromkeys(re.findall(_IDS[command.name], _split(command)[0])))


def extra_words(command: Command) -> str:
    """What follows the command and its ids, if that is more than politeness."""
    rest = _split(command)[1]
    return "" if re.fullmatch(_POLITE_END, rest) and len(command.words) < _LONGEST_WORDS else rest or "…"


def hint(command: Command) -> str | None:
    """How to write it, if it is a near miss and must not run."""
    if command.name not in COMMANDS:
        return f"I do not know `/{command.name}`. Did you mean `/{_nearest(command.name)}`?"
    if command.name in _ALWAYS_SAFE or not extra_words(command):
        return None
    form = {"approve": "with only the ids to approve", "publish": "alone, or with only the ids to publish"}
    return (
        f"I did not run `/{command.name}`, since its line says more. Write it in a line of its own, "
        f"{form.get(command.name, 'with nothing after it')}."
    )


def _is_meant_as_command(command: Command) -> bool:
    """Otherwise it is a sentence that happens to begin with a path, such as `/status returns 500`."""
    name = _nearest(command.name)
    if name is None:
        return False
    meant = Command(name, command.words)
    if command.name in _ALWAYS_SAFE or not extra_words(meant):
        return True
    if _IDS.get(name) == _APPROVAL_ID and re.search(rf"\b{_APPROVAL_ID}", command.words.lower()):
        return True
    names_another = re.search(rf"(?<!\S)/(?:{'|'.join(COMMANDS)})\b", command.words.lower())
    is_near = names_another or _split(meant)[0] or " " not in command.words
    return bool(is_near) and not _is_a_question(command)


def _is_a_question(command: Command) -> bool:
    return "?" in command.words or "？" in command.words


def _split(command: Command) -> tuple[str, str]:
    """Its ids, and the rest."""
    words = command.words.lower()
    if command.name not in _IDS:
        return "", words
    listed = rf"(?:(?:[\s,`]|and\b)*+{_IDS[command.name]}`?)*+"
    found = re.match(rf"all\b|{listed}" if command.name == "publish" else listed, words)
    end = found.end() if found else 0
    return words[:end], words[end:]


def _nearest(word: str) -> str | None:
    return next(iter(get_close_matches(word, COMMANDS, n=1, cutoff=0.8)), None)
