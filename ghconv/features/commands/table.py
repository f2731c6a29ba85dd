"""Defines a slash command, and the one table of them to which the features add."""

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from ghconv.text.own_words import GAP

if TYPE_CHECKING:
    from ghconv.features.commands.invocation import Invocation
    from ghconv.settings import Settings

NAME = r"[a-z]{2,12}"
LONGEST_WORDS = 1000
NEGATION = re.compile(r"\b(?:deny|reject|skip|no|not|never|except)\b|n['’]t\b", re.IGNORECASE)
_POLITE_END = r"[\s,]*+(?:please|thanks)?[\s.!]*+"
_BECAUSE = re.compile(r"[\s,:-]*+because\b[\s,:]*+", re.IGNORECASE)
_HELP = """\
Mention me to ask a question or to have something done. I also take these commands, each in a line of its own:

| Command | Does |
|---|---|"""


class Audience(IntEnum):
    """Says who may use a command. `/help` lists the commands in this order."""

    ANYONE = 1
    MEMBERS = 2
    ADMINS = 3


@dataclass(frozen=True, kw_only=True)
class Syntax:
    """Says what may follow a command's name. By default nothing may, but for a polite word."""

    id: str = ""
    """The pattern of an id, if the command takes a list of them."""
    takes_all: bool = False
    """Whether the word `all` may stand in place of the ids."""
    admins_word: str = ""
    """A word that may follow the name, and that only an admin may use."""
    text: Literal["none", "any", "reason"] = "none"
    """The free text that it takes, to the end of the paragraph. A reason follows the ids and `because`."""
    lookalike: str = ""
    """The pattern of other words that show a line to be a try at this command, and not a sentence."""
    form: str = "with nothing after it"
    """Ends the hint "Write it in a line of its own, …", which answers a command with other words."""
    hint: str = ""
    """Replaces that whole hint."""


@dataclass(frozen=True, kw_only=True)
class SlashCommand:
    """Declares one command. It needs only `name`, `run` and `does`."""

    name: str
    """The name has 2 to 12 small letters. It is stored with the tasks that wait, so it never changes."""
    run: Callable[["Invocation"], Awaitable[None]]
    """Runs the command. It is called again after a crash, and again when its writes have ended."""
    does: str
    """What `/help` says of it. It is empty for a command that is shown in another's row."""
    usage: Sequence[str] = ()
    """The ways to write it that `/help` shows, if they are not just its name."""
    audience: Audience = Audience.MEMBERS
    syntax: Syntax = field(default_factory=Syntax)

    is_offered: Callable[["Settings"], bool] = lambda settings: True
    """Says whether `/help` lists it under a repository's settings."""
    is_a_request: bool = False
    """Whether it hands its whole comment to the model, in place of a turn. `/stop` then drops it too."""

    serial: bool = False
    """Whether it waits for the turns that were asked for before it. Other commands run at once."""
    urgent: bool = False
    """Whether it goes before its comment's other serial commands, and past a task that waits in an outage."""
    reads_thread: bool = True
    """Whether the thread is read from GitHub first. Without that, the command works while GitHub is down."""
    follows_subject: bool = False
    """Whether, in an inbox's issue or another stand-in, it acts on the thread that this stands for."""
    task_in_a_pull: str = ""
    """The kind of task that a comment with only this command becomes in a pull request."""
    why_only_alone: str = ""
    """If set, the refusal for a comment that also asks for later work, whose model would see the reply."""
    restore: Callable[["Invocation"], Awaitable[None]] | None = None
    """Redoes what it decided, if it was answered after the backup that the store was restored from."""

    is_safe: bool = False
    """Whether it only stops or drops something, and so may run whatever words follow it."""
    objects: bool = False
    """Whether it drops something that waits, and so runs before a command that would let that through."""
    find_objection: Callable[["Command", Sequence[str]], str | None] | None = None
    """Returns one of the comment's other lines that may take some of the command back, if there is one.

    Only a command that lets waiting things through has this. Without ids, it lets all of them through.
    """
    misspelling_of: str = ""
    """The name that was probably meant. Only the table sets this, on its stand-in for an unknown name."""


@dataclass(frozen=True)
class Command:
    """Holds one line of the form `@bot /name words`."""

    spec: SlashCommand = field(compare=False)
    name: str
    words: str = ""

    @property
    def ids(self) -> list[str]:
        """The ids that stand right after the name, before any other word."""
        pattern = self.spec.syntax.id
        return list(dict.fromkeys(re.findall(pattern, self.arguments))) if pattern else []

    @property
    def says_all(self) -> bool:
        return self.arguments == "all"

    @property
    def has_admins_word(self) -> bool:
        return bool(self.arguments) and self.arguments == self.spec.syntax.admins_word

    @cached_property
    def arguments(self) -> str:
        """The start of the words that the syntax provides for, in small letters: ids, or one special word."""
        syntax, patterns = self.spec.syntax, []
        if syntax.admins_word:
            patterns.append(rf"{syntax.admins_word}\b")
        if syntax.takes_all:
            patterns.append(r"all\b")
        if syntax.id:
            patterns.append(rf"(?:(?:[\s,`#]|and\b)*+{syntax.id}`?)*+")
        found = re.match("|".join(patterns), self.words.lower())
        return found[0] if found else ""

    @property
    def takes_text(self) -> bool:
        return self.spec.syntax.text == "any" or self._because is not None

    @property
    def text(self) -> str:
        """The free text or the reason, if the command has one."""
        if self.spec.syntax.text == "any":
            return self.words.lstrip(":, ").replace(GAP, "…")
        return self.words[self._because.end() :].replace(GAP, "…") if self._because else ""

    @property
    def has_extra_words(self) -> bool:
        """Whether words follow that the syntax does not provide for. Those that were cut off count."""
        if self.takes_text:
            return False
        rest = self.words.lower()[len(self.arguments) :]
        return len(self.words) >= LONGEST_WORDS or not re.fullmatch(_POLITE_END, rest)

    @property
    def is_for_everything(self) -> bool:
        """Whether it lets through all that waits, and not only what it names."""
        return self.spec.find_objection is not None and not self.ids

    @property
    def hint(self) -> str | None:
        """How to write the command, if it is a near miss and must not run."""
        spec = self.spec
        if spec.misspelling_of:
            return f"I do not know `/{self.name}`. Did you mean `/{spec.misspelling_of}`?"
        if spec.is_safe or not self.has_extra_words:
            return None
        place = "comment" if self.is_for_everything else "line"
        return spec.syntax.hint or (
            f"I did not run `/{self.name}`, since more was said with it. "
            f"Write it in a {place} of its own, {spec.syntax.form}."
        )

    @property
    def _because(self) -> re.Match[str] | None:
        if self.spec.syntax.text == "reason" and self.arguments:
            return _BECAUSE.match(self.words, len(self.arguments))
        return None


class CommandTable:
    """Holds the commands of all features."""

    def __init__(self, specs: Iterable[SlashCommand]) -> None:
        self.by_name: dict[str, SlashCommand] = {}
        for spec in specs:
            if not re.fullmatch(NAME, spec.name):
                raise ValueError(f"The name of /{spec.name} must have 2 to 12 small letters.")
            if spec.name in self.by_name:
                raise ValueError(f"Two features declare /{spec.name}.")
            self.by_name[spec.name] = spec

    def command(self, name: str, words: str = "") -> Command:
        """Returns the command that a line holds. A misspelt one never runs, and is answered with a hint."""
        if spec := self.by_name.get(name):
            return Command(spec, name, words)
        meant = self.nearest(name, likeness=0)
        assert meant
        stand_in = SlashCommand(
            name=name,
            run=_do_nothing,
            does="",
            audience=Audience.ANYONE,
            objects=meant.objects,
            misspelling_of=meant.name,
        )
        return Command(stand_in, name, words)

    def nearest(self, name: str, likeness: float) -> SlashCommand | None:
        """Returns the command whose name is most like this one. `likeness` is the least, from 0 to 1."""
        matches = get_close_matches(name, self.by_name, n=1, cutoff=likeness)
        return self.by_name[matches[0]] if matches else None

    def help(self, bot_name: str, settings: "Settings") -> str:
        rows = [_HELP]
        for spec in sorted(self.by_name.values(), key=lambda spec: spec.audience):
            if spec.does and spec.is_offered(settings):
                usage = "`, `".join(spec.usage or [f"/{spec.name}"])
                only_for = " (admins)" if spec.audience is Audience.ADMINS else ""
                rows.append(f"| `@{bot_name} {usage}` | {spec.does}{only_for} |")
        return "\n".join(rows)


async def _do_nothing(call: "Invocation") -> None:
    pass
