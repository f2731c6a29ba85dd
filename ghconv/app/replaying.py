"""Runs a saved delivery through the production pipeline: for real, or as a rehearsal."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from ghconv.app.once import work_off
from ghconv.app.state import has_store, open_store
from ghconv.app.wiring import App, assemble, open_app
from ghconv.cache import Cache
from ghconv.domain.deliveries import Event
from ghconv.domain.jobs import Scope, Stage
from ghconv.domain.messages import Action, Message, State
from ghconv.domain.sessions import Exchange
from ghconv.github.connecting import connect
from ghconv.github.events import read_event
from ghconv.github.rehearsal import Rehearsal
from ghconv.intake.receiving import reason_to_drop
from ghconv.intake.saved import SavedDelivery
from ghconv.settings import Settings
from ghconv.store import Store


@dataclass(frozen=True)
class Replay:
    event: Event
    dropped: str | None = None
    exchange: Exchange | None = None
    answered_before: bool = False
    posted: bool = False


async def replay(settings: Settings, saved: SavedDelivery, *, post: bool, with_model: bool) -> Replay:
    event = read_event(saved.event, saved.payload, settings.handle)
    dropped, message = reason_to_drop(event, settings), event.message
    if dropped or message is None:
        return Replay(event, dropped)
    return await replay_message(settings, event, message, post=post, with_model=with_model)


async def replay_message(
    settings: Settings, event: Event, message: Message, *, post: bool, with_model: bool
) -> Replay:
    opening = open_app(settings, with_model=with_model) if post else _rehearse(settings, message, with_model)
    async with opening as app:
        if post:
            await app.login()
        is_new = await app.store.inbox.admit(message, "replay")
        (before,) = await app.store.sessions.exchanges_of(message.key)
        stored = before.stored
        settled = not is_new and stored.due_at is None
        answered = settled and stored.verdict is not None and stored.verdict.action is Action.ANSWER
        if (
            settled and not answered and stored.state is not State.STOPPED
        ):  # The settings may have changed since it was turned away.
            await app.store.verdicts.reconsider(stored, message)
        had = {post.key for post in before.posts if post.url}
        await work_off(app, Scope(stored.thread_id, stages=tuple(Stage) if with_model else (Stage.DECIDE,)))
        (exchange,) = await app.store.sessions.exchanges_of(message.key)
        if exchange.stored.error:
            await app.login()  # If the credential is the cause, that is the error to end with.
        return Replay(
            event, None, exchange, answered, post and any(p.url and p.key not in had for p in exchange.posts)
        )


@asynccontextmanager
async def _rehearse(settings: Settings, message: Message, with_model: bool) -> AsyncIterator[App]:
    """The same objects, on a copy of the session and on a GitHub that is only read."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory(prefix="ghconv-replay-")))
        store = stack.enter_context(closing(Store.open(folder)))
        if has_store(settings):
            with open_store(settings) as real:
                await real.copy_session(store, before=message)
        cache = stack.enter_context(closing(Cache(folder / "cache")))
        github = Rehearsal(await stack.enter_async_context(connect(settings)), message)
        scratch = settings.model_copy(
            update={"state_dir": folder, "pace_writes": False, "database_url": None, "temporal_address": None}
        )
        yield assemble(scratch, github, store, cache, with_model=with_model)
