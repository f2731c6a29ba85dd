"""Turns what a comment asks for into work. A comment gets one reply, however many commands it holds."""

from dataclasses import dataclass
from typing import Self

from ghconv.domain.people import Role
from ghconv.domain.tasks import Work
from ghconv.domain.threads import Thread
from ghconv.features import conversation, reviews
from ghconv.features.commands import KIND
from ghconv.features.commands.parsing import (
    COMMANDS,
    FOR_ADMINS,
    FOR_ANYONE,
    MOST_COMMANDS,
    Command,
    ParsedComment,
    hint,
    is_a_release,
    is_an_objection,
    parse_comment,
)
from ghconv.intake.verdicts.hooks import ReadComment, Venue

_SERIAL = ("review", "forget")  # The other commands do not wait for the turns before them.


@dataclass(frozen=True)
class Orders:
    """What is left to do of one comment."""

    commands: tuple[Command, ...]
    question: bool
    """Its text goes to the model, once the commands have run."""

    @classmethod
    def in_work(cls, work: Work) -> Self:
        commands = (Command(name, words) for name, words in work.arguments.get("commands", ()))
        return cls(tuple(commands), work.arguments.get("question", False))

    @property
    def due(self) -> list[Command]:
        """The commands to run now: those that run at once, or the serial ones if no other is left.

        A denial or a dismissal goes first so that it outranks its opposite, and `/forget` so that it spares
        the `/review`.
        """
        at_once = [command for command in self.commands if command.name not in _SERIAL]
        last_of_each = reversed(dict.fromkeys(reversed(at_once or self.commands)))
        return sorted(last_of_each, key=lambda each: not (is_an_objection(each) or each.name == "forget"))

    def as_work(self, report: str, role: Role | None, thread: Thread, venue: Venue | None) -> Work:
        """Chooses the kind of task: a turn for a plain question, a review, or else the commands."""
        names = {command.name for command in self.commands}
        if self.question and not names:
            return Work(kind=venue.question_kind if venue else conversation.KIND, report=report)
        is_permitted = not any(reason_not_to_run(command, role) for command in self.commands)
        if names == {"review"} and is_permitted and thread.is_pull and not self.question:
            return Work(kind=reviews.KIND, report=report)
        arguments = {"commands": [[c.name, c.words] for c in self.commands], "question": self.question}
        serial, urgent = bool(names) and names <= {*_SERIAL}, "forget" in names and role is Role.ADMIN
        return Work(kind=KIND, serial=serial, urgent=urgent, arguments=arguments, report=report)


def read_comment(text: str, name: str, thread: Thread, venue: Venue | None) -> ReadComment:
    """Tells a verdict what a comment says to the bot, and how that becomes work."""
    parsed = parse_comment(text, name)

    def plan(*, role: Role, question: bool, edited: bool) -> Work:
        orders = Orders(() if edited else parsed.commands[:MOST_COMMANDS], question)
        return orders.as_work(_left_undone(parsed, question=question, edited=edited), role, thread, venue)

    return ReadComment(
        asks=parsed.asks, has_commands=bool(parsed.commands), says_more=parsed.says_more, plan=plan
    )


def _left_undone(parsed: ParsedComment, *, question: bool, edited: bool) -> str:
    """Returns what the reply must say, so that no part of a comment is dropped without a word."""
    if edited and parsed.commands:
        return "This comment was edited, and an edit runs no command. Write the command in a new comment."
    if len(parsed.commands) > MOST_COMMANDS:
        return f"I ran only the first {MOST_COMMANDS} commands. Write the others in a new comment."
    # A review is told the whole comment, which may say what to look at.
    if parsed.says_more and not question and "review" not in (c.name for c in parsed.commands):
        return "The other lines of your comment do not mention me, so I did not act on them."
    return ""


def reason_not_to_run(command: Command, role: Role | None) -> str | None:
    """Returns why a command must not run, if it must not."""
    if (command.name in FOR_ADMINS or is_a_release(command)) and role is not Role.ADMIN:
        name = f"{command.name}{' release' * is_a_release(command)}"
        return f"`/{name}` is for admins. The setting `admins` can name more of them."
    if command.name in COMMANDS and command.name not in FOR_ANYONE and not (role and role.trusted):
        return f"`/{command.name}` is for members."
    return hint(command)
