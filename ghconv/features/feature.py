"""Defines what a feature declares, and the shared services that it is given."""

from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeAlias

from sqlalchemy import Connection

from ghconv.access.access import Access
from ghconv.access.permits import Permit
from ghconv.access.repo_names import RepoNames
from ghconv.agent.catalogue import preamble_of
from ghconv.agent.gate import permitted
from ghconv.agent.tool import Tool, Toolset
from ghconv.agent.turn import Turn
from ghconv.db.database import Database
from ghconv.domain.effects import Effect
from ghconv.domain.messages import Message
from ghconv.domain.people import Role
from ghconv.engine.claim import Claim
from ghconv.engine.effects import Effects
from ghconv.engine.kinds import Resource, Sendable, SendContext
from ghconv.engine.outbox import Outbox, Pace
from ghconv.engine.outcomes import Outcome
from ghconv.features.commands.invocation import CommandHooks
from ghconv.features.commands.table import CommandTable, SlashCommand
from ghconv.features.forgetting.copies import Copies
from ghconv.features.forgetting.reviser import Reviser
from ghconv.features.forgetting.sessions import Forgetting
from ghconv.github import GitHub
from ghconv.intake.moves import Moves
from ghconv.intake.verdicts.hooks import VerdictHooks
from ghconv.settings import LiveSettings, Settings
from ghconv.workspace.disk import Disk

if TYPE_CHECKING:
    from ghconv.agent.agent import Agent

TaskHandler: TypeAlias = Callable[["Services", Claim], Coroutine[Any, Any, Outcome]]
"""Does one kind of task. It can be run again after a crash, and leaves every error to the runner."""


@dataclass(frozen=True, kw_only=True)
class TurnHooks:
    """Holds a feature's part in every turn of a conversation. Each hook is optional."""

    offer: Callable[["Services", Turn], Awaitable[Sequence[Tool]]] | None = None
    """Chooses the tools that one turn is offered, if they are not all of the feature's `tools`."""
    most_offered: Callable[[Settings], Sequence[Tool]] | None = None
    """Returns the most that `offer` chooses under these settings, if that is not all of them."""
    configured_tools: Callable[[Settings], Sequence[Permit]] | None = None
    """Names the tools that the settings add, for the check of guardrails. Raises if they cannot work."""
    instructions: Callable[[Settings], str] | None = None
    """Returns the instructions that its turns send. They are only counted, against the room for history."""
    show_waiting: Callable[[Sequence[Effect], str, int], tuple[str, list[str]]] | None = None
    """Shows the writes that wait for approval below a reply. Exactly one feature has this."""


@dataclass(frozen=True, kw_only=True)
class Feature:
    """Holds everything that one folder adds to ghconv. Every field may be left out."""

    tools: Sequence[Tool] = ()
    """Its tools. Every conversation is offered them, unless `turn_hooks` chooses."""
    effects: Sequence[type[Sendable]] = ()
    """Its kinds of effect. A stored effect can be read and sent only while its kind is listed here."""
    tasks: Mapping[str, TaskHandler] = field(default_factory=dict)
    """The handler of each of its kinds of task. A kind's name is stored, so it never changes."""
    commands: Sequence[SlashCommand] = ()
    """Its slash commands."""
    erasers: Sequence[Callable[[Connection, int], None]] = ()
    """Each is given the id of a thread that is being forgotten, and erases the feature's own rows of it."""

    turn_hooks: TurnHooks = field(default_factory=TurnHooks)
    """Its part in every turn."""
    command_hooks: CommandHooks = field(default_factory=CommandHooks)
    """Its part in the running of every command."""
    verdict_hooks: Callable[["Services"], VerdictHooks] | None = None
    """Builds its part in every verdict."""


@dataclass(frozen=True)
class Services:
    """Holds the objects that all features share. Most of them are built at their first use."""

    features: Sequence[Feature]
    live: LiveSettings
    github: GitHub
    database: Database
    access: Access
    _resources: dict[type, Any] = field(default_factory=dict, init=False)

    @cached_property
    def commands(self) -> CommandTable:
        return CommandTable(command for feature in self.features for command in feature.commands)

    @cached_property
    def repo_names(self) -> RepoNames:
        return RepoNames(self.database, self.github, self.live)

    @cached_property
    def moves(self) -> Moves:
        return Moves(self.database, self.github, self.live, self.repo_names)

    @cached_property
    def forgetting(self) -> Forgetting:
        return forgetting_for(self.features, self.database, self.live.current)

    @cached_property
    def reviser(self) -> Reviser:
        return Reviser(self.database, self.access, self.moves, self.forgetting, self._texts_after_edit)

    @cached_property
    def outbox(self) -> Outbox:
        context = SendContext(
            github=self.github,
            live=self.live,
            database=self.database,
            bot=self.access.bot,
            check_thread=self.moves.check_before_replying,
            resource=self.resource,
        )
        pace = Pace(self.database) if self.live.current.pace_writes else None
        return Outbox(Effects(self.database), pace, self.repo_names, context)

    @cached_property
    def agent(self) -> "Agent":
        # The model's library takes seconds to import, and most commands do without it.
        from ghconv.agent.agent import Agent, Models

        return Agent(Models(), self.outbox, partial(usual_preamble, self.features))

    @property
    def toolsets(self) -> list[Toolset]:
        """The toolsets of a conversation, in the order of the features."""
        return [partial(self._offer, feature) for feature in self.features]

    def resource(self, kind: type[Resource]) -> Resource:
        """Returns the one instance of a class that holds connections. It is closed with the app."""
        if kind not in self._resources:
            self._resources[kind] = kind()
        resource: Resource = self._resources[kind]
        return resource

    async def aclose(self) -> None:
        for resource in self._resources.values():
            await resource.aclose()

    async def edited_among(self, listed: Sequence[Message]) -> list[Message]:
        """Returns those texts of a listing that differ from their stored copies."""
        return await Copies(self.database).differing(listed)

    async def _offer(self, feature: Feature, turn: Turn) -> Sequence[Tool]:
        offer = feature.turn_hooks.offer
        return await offer(self, turn) if offer else feature.tools

    async def _texts_after_edit(self, edited: Message) -> Mapping[str, str]:
        texts: dict[str, str] = {}
        for feature in self.features:
            if texts_after_edit := feature.command_hooks.texts_after_edit:
                texts |= await texts_after_edit(self, edited)
        return texts


def forgetting_for(features: Sequence[Feature], database: Database, settings: Settings) -> Forgetting:
    erasers = [eraser for feature in features for eraser in feature.erasers]
    return Forgetting(database, Disk(settings.state_dir), erasers)


def most_tools(features: Sequence[Feature], settings: Settings) -> list[Tool]:
    """Returns the tools of an admin's turn in a pull request, which has the most."""
    tools: list[Tool] = []
    for feature in features:
        most_offered = feature.turn_hooks.most_offered
        tools += most_offered(settings) if most_offered else feature.tools
    return permitted(tools, Role.ADMIN, settings)


def usual_preamble(features: Sequence[Feature], settings: Settings) -> str:
    """Returns the instructions and the tools of the largest conversation, as the text that is counted."""
    hooks = [feature.turn_hooks for feature in features]
    instructions = "".join(each.instructions(settings) for each in hooks if each.instructions)
    return preamble_of(instructions, most_tools(features, settings))
