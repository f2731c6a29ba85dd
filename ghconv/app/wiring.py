"""Builds the objects from the settings."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import structlog

from ghconv.access.bot import Bot
from ghconv.access.roles import Roles
from ghconv.app.state import is_shared, open_store
from ghconv.cache import Cache
from ghconv.domain.errors import GitHubError, UsageError
from ghconv.github import GitHub, connect
from ghconv.intake.sweep import Sweeper
from ghconv.outbox.once import Once
from ghconv.outbox.outbox import Outbox
from ghconv.settings import LiveSettings, Settings
from ghconv.store import Store
from ghconv.worker.crew import Crew
from ghconv.worker.pipeline import Pipeline
from ghconv.worker.scheduler import LocalScheduler, Scheduler

if TYPE_CHECKING:
    from ghconv.worker.answering import Answerer

log = structlog.get_logger()


@dataclass(frozen=True)
class App:
    crew: Crew
    answerer: "Answerer | None"
    sweeper: Sweeper
    scheduler: Scheduler

    @property
    def settings(self) -> Settings:
        return self.crew.live.current

    @property
    def store(self) -> Store:
        return self.crew.store

    def check(self, settings: Settings) -> None:
        """Whether these settings would do, in place of the ones in force."""
        require_repos(settings)
        if self.answerer:
            self.answerer.agent.check(settings)

    async def login(self) -> str:
        """A bad token stops the start. An outage does not, since requests can be stored meanwhile."""
        try:
            async with asyncio.timeout(5):
                await self.crew.bot.name()
                return (await self.crew.github.me()).login
        except (GitHubError, TimeoutError) as error:
            if isinstance(error, GitHubError) and error.unauthenticated:
                raise
            log.warning("the bot's login is not known yet", error=str(error) or "GitHub is slow to answer")
            return "unknown"

    async def tidy(self) -> None:
        """Drop old deliveries, and free the logins that the settings no longer list."""
        await self.store.deliveries.prune()
        await self.store.effects.expire()
        await self.store.revisions.scrub()
        await self.store.spend.follow_limits(self.settings.budget.limits)
        policies = (self.settings, *self.settings.repo.values())
        await self.store.identities.untie_all_but({login for p in policies for login in p.listed_logins})


@asynccontextmanager
async def open_app(
    settings: Settings, *, with_model: bool = True, hearing: bool = True
) -> AsyncIterator[App]:
    """A missing setting is reported now, not at the first request. Only `hearing` needs a handle."""
    require_repos(settings)
    async with AsyncExitStack() as stack:
        cache = stack.enter_context(closing(Cache(settings.state_dir / "cache")))
        github = await stack.enter_async_context(connect(settings, etags=cache))
        github.registry.select()
        if hearing:
            await require_handle(github, settings)
        store = stack.enter_context(open_store(settings))
        await check_host(store, settings)
        yield assemble(settings, github, store, cache, with_model=with_model)


def assemble(settings: Settings, github: GitHub, store: Store, cache: Cache, *, with_model: bool) -> App:
    live = LiveSettings(settings)
    store.keep_out(lambda: live.current.secrets())
    once = Once(timedelta(seconds=settings.resend_after), store.pace if settings.pace_writes else None)
    crew = Crew(
        live,
        github,
        store,
        Bot(settings.handle, github),
        Roles(github, store, cache),
        Outbox(github, store, once, live),
    )
    answerer = _answerer(crew) if with_model else None
    advance, sweeper = Pipeline(crew, answerer).advance, Sweeper(live, github, store, cache, crew.bot)
    if is_shared(settings):
        from ghconv.worker.temporal.scheduler import TemporalScheduler

        return App(crew, answerer, sweeper, TemporalScheduler(settings, store, advance, sweeper.sweep))
    return App(
        crew, answerer, sweeper, LocalScheduler(store, advance, settings.state_dir, settings.concurrency)
    )


def require_repos(settings: Settings) -> None:
    if not settings.allowed_repos:
        raise UsageError(
            'allowed_repos is not set. Name where the bot may answer: allowed_repos = ["owner/name"] '
            "in the settings file, or GHCONV_ALLOWED_REPOS=owner/name. `ghconv init` sets it all up."
        )


def _answerer(crew: Crew) -> "Answerer":
    # These take seconds to import.
    from ghconv.agent.agent import Agent
    from ghconv.worker.answering import Answerer

    agent = Agent()
    agent.check(crew.live.current)
    return Answerer(crew, agent)


async def require_handle(github: GitHub, settings: Settings) -> None:
    """Taking the token's login unasked could make the bot answer a person's mentions as them."""
    if settings.handle or github.registry.select().id == "app":
        return
    try:
        if (me := await github.me()).is_bot:
            return
        login = me.login
    except GitHubError as error:
        if error.unauthenticated:
            raise
        login = "the token's login"
    raise UsageError(
        f"handle is not set. It is the name that the bot answers to. The token belongs to {login}.\n"
        f'  If that account is the bot\'s own: handle = "{login}". All that it writes is then ignored.\n'
        f'  If it is a person\'s: another name, such as handle = "ghconv-helper". Replies go out as {login}.'
    )


async def check_host(store: Store, settings: Settings) -> None:
    """Ids are unique only within one GitHub. Mixing two would hand one's sessions to the other."""
    host = urlsplit(settings.api_url).hostname or ""
    if (first := await store.facts.first("host", host)) != host:
        raise UsageError(
            f"The state in {settings.state_dir} belongs to {first}, but api_url names {host}. "
            "Set another state_dir for this host."
        )
