"""Tells a comment's slash commands from its questions. Only a line that is wholly a command is obeyed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from ghconv.features.commands.table import LONGEST_WORDS, NAME, Audience, Command, CommandTable
from ghconv.text.code import HTML_COMMENT, mask_code, sub_prose
from ghconv.text.own_words import may_mention, mention_of, own_words, without_email_tail

MOST_COMMANDS = 20

_CLOSE = 0.8
_CLOSE_IF_ALONE = 0.7  # A word with nothing after it is hardly a path, so it may be further off: `/stpo`.
_ENDS_AS_A_QUESTION = re.compile(r"[?？][\s!?？*_)]*$")

_FLAG = "\ue001"  # A character for private use, and not the one with which `own_words` numbers lines.
_MOST_TEXTS, _MOST_LINES_OF_A_TEXT = 100, 50
_LIST_MARKS = r"(?:\s*+(?:[-*+]|[0-9]{1,9}[.)])\s)*+\s*+"
_ANOTHER_BLOCK = re.compile(rf"{_LIST_MARKS}(?:>|```|~~~|#{{1,6}}\s|<(?!br\b)[a-z/!?])", re.IGNORECASE)
_QUOTATION = re.compile(r"<(?:q|blockquote)\b.*", re.IGNORECASE)


@dataclass(frozen=True)
class ParsedComment:
    """Holds what a comment asks of the bot."""

    commands: tuple[Command, ...] = ()
    """The comment's commands. Misspelt ones are among them, so that the reply can correct them."""
    asks: bool = False
    """Whether it addresses the bot in a line that is no command."""
    says_more: bool = False
    """Whether it has lines of its author's that do not address the bot."""


def parse_comment(text: str, bot_name: str, table: CommandTable) -> ParsedComment:
    if not may_mention(text, bot_name):
        return ParsedComment(says_more=bool(text.strip()))
    commands, to_the_bot, to_others = _sort_lines(text, mention_of(bot_name), table)
    asks = bool(to_the_bot) or any(each.spec.is_safe and _is_a_question(each.words) for each in commands)
    for_members = [command for command in commands if command.spec.audience is not Audience.ADMINS]
    if for_members != commands and any(map(_is_a_question, to_others)):
        # An admin's command may be a step in a bug report, or the first line of a sentence that runs on.
        commands, asks = for_members, True
    loose_objections = [
        f"/{command.name} {command.words}"
        for command in commands
        if command.spec.objects and command.spec.is_safe and command.has_extra_words
    ]
    other_lines = [*to_the_bot, *to_others, *loose_objections]
    return ParsedComment(
        commands=tuple(_with_objection(command, other_lines) for command in commands),
        asks=asks,
        says_more=any(_FLAG not in line for line in to_others),
    )


def _sort_lines(
    text: str, mention: re.Pattern[str], table: CommandTable
) -> tuple[list[Command], list[str], list[str]]:
    """Sorts the author's own lines into commands, other lines to the bot, and the rest.

    It keeps one command more than are run, so that the reply can say that there were too many.
    """
    address = rf"[ \t]*{mention.pattern}(?:\[bot\])?[:,]?[ \t]*"
    command_line = re.compile(rf"{address}/({NAME})(?![\w/-]|\.\w)(.*)", mention.flags)
    flagged, typed_texts = _flag_texts(text, mention, command_line, table)
    commands, to_the_bot, to_others = list[Command](), list[str](), list[str]()
    for line in own_words(flagged).split("\n"):
        if found := command_line.match(line):
            if len(commands) > MOST_COMMANDS:
                continue
            name, words = found[1].lower(), _one_line(found[2])
            words = typed_texts.get(words.partition(" ")[0], words)
            if _is_meant_as_command(name, words.lower(), table):
                commands.append(table.command(name, words))
                continue
        if mention.search(line):
            to_the_bot.append(line)
        elif re.search(r"\w", line):
            to_others.append(line)
    return commands, to_the_bot, to_others


def _is_meant_as_command(name: str, words: str, table: CommandTable) -> bool:
    """Tells a command from a sentence that begins with a path, such as `/status returns 500`."""
    meant = table.nearest(name, _CLOSE if words else _CLOSE_IF_ALONE)
    if meant is None:
        return False
    if meant.syntax.text == "any":  # Its words tell nothing, so /members must not pass for /remember.
        return name.startswith(meant.name[:3]) and not _ENDS_AS_A_QUESTION.search(words)
    command = table.command(meant.name, words)
    if not command.has_extra_words or (meant.is_safe and name == meant.name):
        return True
    if meant.syntax.lookalike and re.search(meant.syntax.lookalike, words):
        return True
    names_another_command = re.search(rf"(?<!\S)/(?:{'|'.join(table.by_name)})\b", words)
    has_one_word = " " not in words
    return bool(command.arguments or names_another_command or has_one_word) and not _is_a_question(words)


def _with_objection(command: Command, other_lines: Sequence[str]) -> Command:
    """Adds to a command's words a line that may take some of it back, which makes it a near miss."""
    find = command.spec.find_objection
    if find and (objection := find(command, other_lines)):
        return replace(command, words=f"{command.words} … {objection}"[:LONGEST_WORDS])
    return command


def _is_a_question(words: str) -> bool:
    return "?" in words or "？" in words


def _one_line(words: str) -> str:
    return " ".join(words.split())[:LONGEST_WORDS]


def _flag_texts(
    comment: str, mention: re.Pattern[str], command_line: re.Pattern[str], table: CommandTable
) -> tuple[str, dict[str, str]]:
    """Finds the commands' free texts as they were typed, since `own_words` drops links and other Markdown.

    Each line of such a text gets a flag, which changes nothing in the comment's structure. So a text counts
    only if its flag is still among the author's own words, and not in a quotation or a block of code.
    Returns the comment with its flags, and by each flag the words of the command that it follows.
    """
    lines = re.split(r"\r\n?|\n", without_email_tail(comment).replace(_FLAG, ""))
    typed_texts: dict[str, str] = {}

    def is_in_the_paragraph(line: str) -> bool:
        return bool(re.search(r"\w", line)) and not (_ANOTHER_BLOCK.match(line) or mention.search(line))

    for index, line in enumerate(lines):
        found = command_line.match(line)
        if not found or (name := found[1].lower()) not in table.by_name:
            continue
        if len(typed_texts) < _MOST_TEXTS and table.command(name, _one_line(found[2])).takes_text:
            flag, start = f"{_FLAG}{index}", found.end(1)
            later = list(takewhile(is_in_the_paragraph, lines[index + 1 : index + _MOST_LINES_OF_A_TEXT]))
            typed_texts[flag] = _said_openly(" ".join([line[start:], *later]))
            lines[index] = f"{line[:start]} {flag} {line[start:]}"
            lines[index + 1 : index + 1 + len(later)] = (f"{each} {_FLAG}" for each in later)
    return "\n".join(lines) if typed_texts else comment, typed_texts


def _said_openly(words: str) -> str:
    """Leaves out what a reader does not see, and ends where somebody is quoted."""
    words = _one_line(words)
    masked = mask_code(words)
    for pattern in (HTML_COMMENT, _QUOTATION):
        words, masked = sub_prose(pattern, lambda _: " ", words, masked)
    return " ".join(words.split())
