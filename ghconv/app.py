"""Builds the objects from the settings. This is the one place where the features meet the engine."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import replace
from functools import partial

from ghconv.access.access import Access
from ghconv.access.provenance import OwnWork
from ghconv.access.roles import Bot, Identities, Roles
from ghconv.access.trust import Editors
from ghconv.db.cache import Cache
from ghconv.db.database import Database
from ghconv.db.facts import Facts
from ghconv.db.stores import is_shared, open_database
from ghconv.domain.clock import now
from ghconv.domain.tasks import Scope
from ghconv.engine.claim import Handler, ProgressComments
from ghconv.engine.effects import ENGINE_KINDS, Effects
from ghconv.engine.events import Events
from ghconv.engine.kinds import Sendable
from ghconv.engine.queue import Queue
from ghconv.engine.replies import Composer
from ghconv.engine.runner import Runner
from ghconv.engine.scheduler import LocalScheduler, Scheduler
from ghconv.engine.tasks import Tasks
from ghconv.engine.waking import News
from ghconv.event_loop import off_loop
from ghconv.features.approvals.feature import APPROVALS
from ghconv.features.coding.feature import CODING
from ghconv.features.commands.feature import COMMANDS
from ghconv.features.conversation.feature import CONVERSATION
from ghconv.features.feature import Services
from ghconv.features.forgetting.feature import FORGETTING
from ghconv.features.issues.feature import ISSUES
from ghconv.features.jobs.feature import JOBS
from ghconv.features.lookups.feature import LOOKUPS
from ghconv.features.mcp.feature import MCP
from ghconv.features.notes.feature import NOTES
from ghconv.features.reviews.feature import REVIEWS
from ghconv.features.rules.feature import RULES
from ghconv.github import GitHub, connect
from ghconv.github.forges import Forge, forge_at
from ghconv.intake.deliveries import Deliveries
from ghconv.intake.sweep import Sweeper
from ghconv.intake.verdicts import refusals
from ghconv.intake.verdicts.decider import Decider
from ghconv.intake.webhook import Webhook
from ghconv.preflight import check_agent_settings, check_host, require_handle, require_repos
from ghconv.settings import LiveSettings, Settings
from ghconv.workspace.disk import Disk

FEATURES = [
    CONVERSATION,
    ISSUES,
    LOOKUPS,
    CODING,
    JOBS,
    REVIEWS,
    APPROVALS,
    NOTES,
    RULES,
    COMMANDS,
    FORGETTING,
    MCP,  # It is the last, so that no server's tool can pose as one of ours.
]
"""The model is offered their tools in this order, and `/help` lists their commands in it."""


class App:
    """Holds the wired objects, for the operator's commands. Nothing below `ops` is ever given it."""

    def __init__(
        self, settings: Settings, github: GitHub, database: Database, cache: Cache, *, with_model: bool
    ) -> None:
        self.live = live = LiveSettings(settings)
        self.github, self.database = github, database
        database.secrets = lambda: live.current.secrets()
        events, effects = Events(database), Effects(database)
        queue = Queue(database, places_for_others=max(settings.concurrency // 2, 1))
        bot, roles = Bot(settings.handle, github), Roles(github, Identities(database), cache)
        self.access = Access(live, github, bot, roles, Editors(database, github), OwnWork(database))
        self.services = services = Services(FEATURES, live, github, database, self.access)
        self.agent = services.agent if with_model else None
        if self.agent:
            check_agent_settings(FEATURES, settings, self.agent.models)
        hooks = [each.verdict_hooks(services) for each in FEATURES if each.verdict_hooks]
        self.decider = Decider(database, self.access, services.repo_names, services.moves, hooks)
        (show_waiting,) = (each.turn_hooks.show_waiting for each in FEATURES if each.turn_hooks.show_waiting)
        self.handlers = self._handlers()
        runner = Runner(
            live=live,
            queue=queue,
            events=events,
            tasks=Tasks(database),
            effects=effects,
            composer=Composer(live, bot, effects, show_waiting),
            progress=ProgressComments(database, bot),
            outbox=services.outbox,
            decide=self.decider.decide,
            follow_renames=services.repo_names.follow,
            handlers=self.handlers,
        )
        self.sweeper = Sweeper(live, github, database, cache, bot, services.repo_names, services.edited_among)
        self.scheduler: Scheduler
        if is_shared(settings):
            from ghconv.engine.temporal.scheduler import TemporalScheduler

            facts = Facts(database)
            self.scheduler = TemporalScheduler(settings, queue, facts, runner.advance, self.sweeper.sweep)
        else:
            self.scheduler = LocalScheduler(queue, runner.advance, settings.state_dir, settings.concurrency)
        # A provider that could not look a hint up is better served by reading each webhook as GitHub's.
        forge = (forge_at if github.can_follow_hints() else Forge)(live.current.api_url)
        self.webhook = Webhook(
            live, forge, events, Deliveries(database), News(database), bot, self.scheduler.wake
        )

    def _handlers(self) -> dict[str, Handler]:
        handlers: dict[str, Handler] = {refusals.KIND: refusals.refuse}
        for each in FEATURES:
            handlers |= {kind: partial(handler, self.services) for kind, handler in each.tasks.items()}
        return handlers

    @property
    def settings(self) -> Settings:
        return self.live.current

    async def drain(self, scope: Scope) -> None:
        """Does what is stored and due now, or waits while another process does it."""
        await Queue(self.database).follow_clock()
        try:
            await self.scheduler.drain(replace(scope, up_to=now(), timers_up_to=now()))
        finally:
            await self.scheduler.stop()


@asynccontextmanager
async def open_app(
    settings: Settings, *, with_model: bool = True, needs_handle: bool = True
) -> AsyncIterator[App]:
    """Opens GitHub and the store. A missing setting is reported now, and not at the first request."""
    require_repos(settings)
    await off_loop(Disk(settings.state_dir).free_the_reserve)  # On a full disk the store could not be opened.
    async with AsyncExitStack() as stack:
        cache = stack.enter_context(closing(Cache(settings.state_dir / "cache")))
        github = await stack.enter_async_context(connect(settings, etags=cache))
        github.registry.select()
        if needs_handle:
            await require_handle(github, settings)
        database = stack.enter_context(open_database(settings, effect_kinds))
        await check_host(database, settings)
        app = App(settings, github, database, cache, with_model=with_model)
        stack.push_async_callback(app.services.aclose)
        await app.services.repo_names.load()
        yield app


def effect_kinds() -> list[type[Sendable]]:
    return [*ENGINE_KINDS, *(kind for each in FEATURES for kind in each.effects)]
