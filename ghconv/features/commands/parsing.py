"""Tells a comment's slash commands from its questions. Only a line that is wholly a command is obeyed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial

from ghconv.features.commands.typed_notes import FLAG, flag_notes
from ghconv.text.own_words import GAP, may_mention, mention_of, own_words

COMMANDS = (
    "help",
    "status",
    "review",
    "findings",
    "dismiss",
    "publish",
    "approve",
    "deny",
    "stop",
    "close",
    "reopen",
    "remember",
    "notes",
    "forget",
)
FOR_ANYONE = ("help", "status")
FOR_ADMINS = ("close", "reopen", "forget")
MOST_COMMANDS = 20

_APPROVAL_ID = r"[0-9a-f]{4,8}(?![\w-])"  # Its start is enough.
_FINDING_ID = r"[0-9]{1,9}(?![\w-]|\.[0-9])"
_IDS = {"approve": _APPROVAL_ID, "deny": _APPROVAL_ID, "publish": _FINDING_ID, "dismiss": _FINDING_ID}
_TAKE_ALL = ("publish", "dismiss")
_POLITE_END = r"[\s,]*+(?:please|thanks)?[\s.!]*+"
_NO = re.compile(r"\b(?:deny|reject|skip|no|not|never|except)\b|n['’]t\b", re.IGNORECASE)
_NARROWS = re.compile(rf"{_NO.pattern}|\b(?:dismiss|drop|only)\b", re.IGNORECASE)
_ASSENT = re.compile(
    r"(?:\W|\+1|\b(?:yes|ok|okay|lgtm|looks good|great|please|thanks|thank you|sent from my \w+)\b)*+",
    re.IGNORECASE,
)
_BECAUSE = re.compile(r"[\s,:-]*+because\b[\s,:]*+", re.IGNORECASE)
_ALWAYS_SAFE = ("stop", "deny")
_LONGEST_WORDS = 1000
_NOTES_TAKES_NO_MORE = (
    "I did nothing, since a comment can only say `/notes` or `/notes release`. To remove a note, delete its "
    "comment. `ghconv notes` in the terminal can remove or release one by its id."
)
# A word with nothing after it is hardly a path, so it may be further off, as `/stpo` is.
_CLOSE_IF_ALONE = 0.7


@dataclass(frozen=True)
class Command:
    """Holds one line of the form `@bot /name words`."""

    name: str
    words: str = ""


@dataclass(frozen=True)
class ParsedComment:
    """Holds what a comment asks of the bot."""

    commands: tuple[Command, ...] = ()
    """They include the near misses, so that those can be corrected."""
    asks: bool = False
    """It addresses the bot in a line that is no command."""
    says_more: bool = False
    """It has lines of its author's that do not address the bot."""

    @property
    def addressed(self) -> bool:
        return self.asks or bool(self.commands)


def parse_comment(text: str, name: str) -> ParsedComment:
    if not may_mention(text, name):
        return ParsedComment(says_more=bool(text.strip()))
    mention = mention_of(name)
    address = rf"[ \t]*{mention.pattern}(?:\[bot\])?[:,]?[ \t]*"
    start = re.compile(address + r"/([a-z]{2,12})(?![\w/-]|\.\w)(.*)", mention.flags)
    commands, to_the_bot, to_others = list[Command](), list[str](), list[str]()
    flagged, typed = flag_notes(text, mention, partial(_note_starts_at, start=start))
    for line in own_words(flagged).split("\n"):
        command = _command_in(line, start)
        if command and (flag := command.words.partition(" ")[0]) in typed:
            command = Command(command.name, typed[flag])
        if command and (len(commands) > MOST_COMMANDS or _is_meant_as_command(command)):
            commands.append(command)
        elif re.search(r"\w", line):
            (to_the_bot if mention.search(line) else to_others).append(line)
    commands = commands[: MOST_COMMANDS + 1]
    asks = bool(to_the_bot) or any(c.name in _ALWAYS_SAFE and _is_a_question(c.words) for c in commands)
    if any(map(_is_a_question, to_others)) and any(command.name in FOR_ADMINS for command in commands):
        # It may be a step in a bug report, or the first line of a sentence that runs on.
        commands, asks = [command for command in commands if command.name not in FOR_ADMINS], True
    denials = [f"/deny {c.words}" for c in commands if c.name == "deny" and extra_words(c)]
    rest = [*to_the_bot, *to_others, *denials]
    standing = tuple(_unless_taken_back(command, rest) for command in commands)
    return ParsedComment(standing, asks, any(FLAG not in line for line in to_others))


def _command_in(line: str, start: re.Pattern[str]) -> Command | None:
    found = start.match(line)
    return Command(found[1].lower(), " ".join(found[2].split())[:_LONGEST_WORDS]) if found else None


def _note_starts_at(line: str, start: re.Pattern[str]) -> int | None:
    found = start.match(line)
    command = found and _command_in(line, start)
    return found.end(1) if found and command and (command.name == "remember" or _because(command)) else None


def _because(command: Command) -> re.Match[str] | None:
    listed, _ = _ids_and_rest(command)
    return _BECAUSE.match(command.words, len(listed)) if command.name == "dismiss" and listed else None


def note_in(command: Command) -> str:
    """Returns the text of a `/remember`, or the reason of a `/dismiss`."""
    if command.name == "remember":
        return command.words.lstrip(":, ").replace(GAP, "…")
    return command.words[because.end() :].replace(GAP, "…") if (because := _because(command)) else ""


def is_a_release(command: Command) -> bool:
    """Says whether it is `/notes release`."""
    return command.name == "notes" and bool(_ids_and_rest(command)[0])


def _unless_taken_back(command: Command, lines: Sequence[str]) -> Command:
    """Joins to an `/approve` or `/publish` a line that may take some back, which makes it a near miss.

    No list has all the ways to say "hold on", so beside a bare `/approve` only a plain yes may stand.
    """
    if command.name == "approve" and (ids := ids_of(command)):
        naming = (line for line in lines if any(each[:4] in line.lower() for each in ids))
        objection = next(filter(_NO.search, naming), None)
    elif command.name == "approve":
        objection = next((line for line in lines if not _ASSENT.fullmatch(line)), None)
    else:
        objection = next(filter(_NARROWS.search, lines), None) if is_for_everything(command) else None
    return Command(command.name, f"{command.words} … {objection}"[:_LONGEST_WORDS]) if objection else command


def is_for_everything(command: Command) -> bool:
    """Says whether it approves or publishes all that is left, and not only what it names."""
    return command.name in ("approve", "publish") and not ids_of(command)


def is_an_objection(command: Command) -> bool:
    """Says whether it is meant to deny or to dismiss, even if it is mistyped."""
    return _nearest(command.name, _CLOSE_IF_ALONE) in ("deny", "dismiss")


def ids_of(command: Command) -> list[str]:
    """Returns the ids that stand right after the command's name, before any other word."""
    listed, _ = _ids_and_rest(command)
    return list(dict.fromkeys(re.findall(_IDS[command.name], listed)))


def says_all(command: Command) -> bool:
    return _ids_and_rest(command)[0] == "all"


def extra_words(command: Command) -> str:
    """Returns what follows the command and its ids, unless that is politeness or a dismissal's reason."""
    _, rest = _ids_and_rest(command)
    if command.name == "remember" or _because(command):
        return ""
    return "" if re.fullmatch(_POLITE_END, rest) and len(command.words) < _LONGEST_WORDS else rest or "…"


def hint(command: Command) -> str | None:
    """Says how to write the command, if it is a near miss and must not run."""
    if command.name not in COMMANDS:
        return f"I do not know `/{command.name}`. Did you mean `/{_nearest(command.name, _CLOSE_IF_ALONE)}`?"
    if command.name in _ALWAYS_SAFE or not extra_words(command):
        return None
    if command.name == "notes":
        return _NOTES_TAKES_NO_MORE
    form = {
        "approve": "alone or with only the ids to approve. Findings are posted with `/publish`",
        "publish": "alone or with only the ids to publish, as in `/publish 1 2`",
        "dismiss": "with the ids to dismiss, and any reason after the word because",
    }
    place = "comment" if is_for_everything(command) else "line"
    how = f"Write it in a {place} of its own, {form.get(command.name, 'with nothing after it')}."
    return f"I did not run `/{command.name}`, since more was said with it. {how}"


def _is_meant_as_command(command: Command) -> bool:
    """Tells a command from a sentence that begins with a path, such as `/status returns 500`."""
    name, words = _nearest(command.name), command.words.lower()
    name = name or (None if words else _nearest(command.name, _CLOSE_IF_ALONE))
    if name is None:
        return False
    if name == "remember":  # It takes any words, so a path such as /members must not pass for a slip.
        return command.name.startswith("rem") and not re.search(r"[?？][\s!?？*_)]*$", words)
    is_whole = not extra_words(Command(name, words))
    names_an_approval = name in ("approve", "deny") and re.search(r"\b[0-9a-f]{8}(?![\w-])", words)
    names_a_note = name == "notes" and re.fullmatch(r"(?:remove|delete|forget)[\s#0-9,.]+", words)
    if is_whole or names_an_approval or names_a_note or command.name in _ALWAYS_SAFE:
        return True
    begins_with_ids, _ = _ids_and_rest(Command(name, words))
    names_another_command = re.search(rf"(?<!\S)/(?:{'|'.join(COMMANDS)})\b", words)
    has_one_word = " " not in words
    return bool(begins_with_ids or names_another_command or has_one_word) and not _is_a_question(words)


def _is_a_question(words: str) -> bool:
    return "?" in words or "？" in words


def _ids_and_rest(command: Command) -> tuple[str, str]:
    words = command.words.lower()
    if command.name == "notes" and (release := re.match(r"release\b", words)):
        return release[0], words[release.end() :]
    if command.name not in _IDS:
        return "", words
    listed = rf"(?:(?:[\s,`#]|and\b)*+{_IDS[command.name]}`?)*+"
    found = re.match(rf"all\b|{listed}" if command.name in _TAKE_ALL else listed, words)
    end = found.end() if found else 0
    return words[:end], words[end:]


def _nearest(word: str, likeness: float = 0.8) -> str | None:
    return next(iter(get_close_matches(word, COMMANDS, n=1, cutoff=likeness)), None)
