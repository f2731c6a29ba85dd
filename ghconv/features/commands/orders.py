"""Turns what a comment asks for into work. A comment gets one reply, however many commands it holds."""

from dataclasses import dataclass
from typing import Self

from ghconv.domain.people import Role
from ghconv.domain.tasks import Work
from ghconv.domain.threads import Thread
from ghconv.features.commands import KIND
from ghconv.features.commands.parser import MOST_COMMANDS, ParsedComment
from ghconv.features.commands.table import Audience, Command, CommandTable


@dataclass(frozen=True)
class Orders:
    """Holds what is left to do of one comment."""

    commands: tuple[Command, ...]
    question: bool
    """Whether the comment's text goes to the model, once the commands have run."""

    @classmethod
    def in_work(cls, work: Work, table: CommandTable) -> Self:
        commands = (table.command(name, words) for name, words in work.arguments["commands"])
        return cls(tuple(commands), has_question(work))

    @property
    def due(self) -> list[Command]:
        """The commands to run now: those that run at once, or the serial ones if no other is left.

        An objection goes first so that it outranks its opposite, and an urgent command so that it spares the
        work that the others start.
        """
        at_once = [command for command in self.commands if not command.spec.serial]
        # A command that is repeated runs once, at its last place.
        last_of_each = reversed(dict.fromkeys(reversed(at_once or self.commands)))
        return sorted(last_of_each, key=lambda each: not (each.spec.objects or each.spec.urgent))

    @property
    def rest(self) -> "Orders | None":
        """What is left once the due commands have run, if anything is."""
        due = self.due
        later = tuple(command for command in self.commands if command not in due)
        return Orders(later, self.question) if later or self.question else None

    def as_work(self, report: str, role: Role | None, thread: Thread, question_kind: str) -> Work:
        """Makes a task of these orders: a plain question, one command's own task, or a run of commands."""
        if self.question and not self.commands:
            return Work(kind=question_kind, report=report)
        if thread.is_pull and (kind := self._own_task(role)):
            return Work(kind=kind, report=report)
        specs = [command.spec for command in self.commands]
        commands = [[command.name, command.words] for command in self.commands]
        arguments = {"commands": commands, "question": self.question}
        if any(spec.is_a_request for spec in specs):
            arguments["leads_to_work"] = True
        return Work(
            kind=KIND,
            serial=bool(specs) and all(spec.serial for spec in specs),
            urgent=any(spec.urgent and may_use(spec.audience, role) for spec in specs),
            arguments=arguments,
            report=report,
        )

    def _own_task(self, role: Role | None) -> str | None:
        """Returns the kind of task of the one command that is asked for, if it has one and may run."""
        if self.question or len({command.name for command in self.commands}) != 1:
            return None
        if any(reason_not_to_run(command, role) for command in self.commands):
            return None
        return self.commands[0].spec.task_in_a_pull


def has_question(work: Work) -> bool:
    """Says whether a task will hand its comment to the model after its commands."""
    return bool(work.arguments.get("question"))


def is_a_request(work: Work) -> bool:
    """Says whether a task will lead to work for the model."""
    return has_question(work) or "leads_to_work" in work.arguments


def plan_work(
    parsed: ParsedComment, thread: Thread, question_kind: str, *, role: Role, question: bool, edited: bool
) -> Work:
    """Returns the work for a new comment. With `question`, its text goes to the model."""
    commands = () if edited else parsed.commands[:MOST_COMMANDS]
    takes_it_all = any(each.spec.is_a_request and not reason_not_to_run(each, role) for each in commands)
    undone = _left_undone(parsed, question=question or takes_it_all, edited=edited)
    return Orders(commands, question and not takes_it_all).as_work(undone, role, thread, question_kind)


def _left_undone(parsed: ParsedComment, *, question: bool, edited: bool) -> str:
    """Returns what the reply must say, so that no part of a comment is dropped without a word."""
    if edited and parsed.commands:
        return "This comment was edited, and an edit runs no command. Write the command in a new comment."
    if len(parsed.commands) > MOST_COMMANDS:
        return f"I ran only the first {MOST_COMMANDS} commands. Write the others in a new comment."
    # A command's own task is told the whole comment, which may say what to look at.
    is_read_whole = question or any(command.spec.task_in_a_pull for command in parsed.commands)
    if parsed.says_more and not is_read_whole:
        return "The other lines of your comment do not mention me, so I did not act on them."
    return ""


def may_use(audience: Audience, role: Role | None) -> bool:
    if audience is Audience.ADMINS:
        return role is Role.ADMIN
    return audience is Audience.ANYONE or (role is not None and role.trusted)


def reason_not_to_run(command: Command, role: Role | None) -> str | None:
    """Returns why a command must not run, if it must not."""
    name, audience = command.name, command.spec.audience
    if command.has_admins_word:
        name, audience = f"{name} {command.arguments}", Audience.ADMINS
    if may_use(audience, role):
        return command.hint
    if audience is Audience.ADMINS:
        return f"`/{name}` is for admins. The setting `admins` can name more of them."
    return f"`/{name}` is for members."
