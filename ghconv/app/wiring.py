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
from ghconv.cache import Cache
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError, UsageError
from ghconv.github.api import GitHub
from ghconv.github.connecting import connect
from ghconv.intake.sweep import Sweeper
from ghconv.outbox.outbox import Outbox
from ghconv.outbox.pace import MEMORY, Pace
from ghconv.settings import Settings
from ghconv.store import Store
from ghconv.worker.answering import Answerer
from ghconv.worker.briefing import Briefer
from ghconv.worker.deciding import Decider
from ghconv.worker.pipeline import Pipeline
from ghconv.worker.scheduler import Scheduler

if TYPE_CHECKING:
    from ghconv.agent.agent import Agent

log = structlog.get_logger()


@dataclass(frozen=True)
class App:
    settings: Settings
    github: GitHub
    store: Store
    sweeper: Sweeper
    scheduler: Scheduler

    async def login(self) -> str:
        """A bad token stops the start. An outage does not, since requests can be stored meanwhile."""
        try:
            async with asyncio.timeout(5):
                return (await self.github.me()).login
        except (GitHubError, TimeoutError) as error:
            if isinstance(error, GitHubError) and error.unauthenticated:
                raise
            log.warning("the bot's login is not known yet", error=str(error) or "GitHub is slow to answer")
            return "unknown"

    async def tidy(self) -> None:
        """Drop old deliveries, and free the logins that the settings no longer list."""
        await self.store.deliveries.prune()
        policies = (self.settings, *self.settings.repo.values())
        await self.store.identities.untie_all_but({login for p in policies for login in p.listed_logins})


@asynccontextmanager
async def open_app(settings: Settings, *, with_model: bool = True) -> AsyncIterator[App]:
    """For the commands that answer. A missing setting is reported now, not at the first request."""
    if not settings.allowed_repos:
        raise UsageError(
            'allowed_repos is not set. Name where the bot may answer: allowed_repos = ["owner/name"] '
            "in the settings file, or GHCONV_ALLOWED_REPOS=owner/name."
        )
    async with AsyncExitStack() as stack:
        cache = stack.enter_context(closing(Cache(settings.state_dir / "cache")))
        github = await stack.enter_async_context(connect(settings, etags=cache))
        github.client.require_token()
        handle = settings.handle or await _demand_handle(github)
        agent = build_agent(settings, handle) if with_model else None
        store = stack.enter_context(closing(Store.open(settings.state_dir)))
        await _check_host(store, settings)
        yield await assemble(settings, handle, github, store, cache, agent)


async def assemble(
    settings: Settings, handle: str, github: GitHub, store: Store, cache: Cache, agent: "Agent | None"
) -> App:
    bot, roles = Bot(handle, github), Roles(github, store, cache)
    pace = Pace(await store.effects.sent_since(now() - MEMORY)) if settings.pace_writes else None
    outbox = Outbox(github, store, resend_after=timedelta(seconds=settings.resend_after), pace=pace)
    answerer = Answerer(store, github, outbox, Briefer(store, bot, roles), agent) if agent else None
    pipeline = Pipeline(settings, store, Decider(store, bot, roles), answerer, outbox)
    scheduler = Scheduler(store, pipeline.advance, settings.state_dir, settings.concurrency)
    return App(settings, github, store, Sweeper(settings, github, store, cache), scheduler)


def build_agent(settings: Settings, handle: str) -> "Agent":
    from ghconv.agent.agent import Agent  # It takes seconds to import.

    agent = Agent(handle)
    for pattern in (*settings.allowed_repos, *filter(settings.allows, settings.repo)):
        agent.model(settings.for_repo(pattern))
    return agent


async def _demand_handle(github: GitHub) -> str:
    """Taking the token's login unasked could make the bot answer a person's mentions as them."""
    try:
        login = (await github.me()).login
    except GitHubError as error:
        if error.unauthenticated:
            raise
        login = "the token's login"
    raise UsageError(
        f"handle is not set. It is the name that the bot answers to. The token belongs to {login}.\n"
        f'  If that account is the bot\'s own: handle = "{login}". All that it writes is then ignored.\n'
        f'  If it is a person\'s: another name, such as handle = "ghconv-helper". Replies go out as {login}.'
    )


async def _check_host(store: Store, settings: Settings) -> None:
    """Ids are unique only within one GitHub. Mixing two would hand one's sessions to the other."""
    host = urlsplit(settings.api_url).hostname or ""
    if (first := await store.identities.host(host)) != host:
        raise UsageError(
            f"The state in {settings.state_dir} belongs to {first}, but api_url names {host}. "
            "Set another state_dir for this host."
        )
