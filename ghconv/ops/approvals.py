"""Carries out the operator's decision on an approval."""

from ghconv.app import App, open_app
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.tasks import NO_THREAD, Scope, Stage
from ghconv.engine.effects import Effects
from ghconv.features.approvals.commands import honour_denials
from ghconv.features.approvals.decisions import Approvals
from ghconv.features.forgetting.reviser import read_thread
from ghconv.ops.sessions import Sessions
from ghconv.settings import Settings
from ghconv.store import open_store


async def approve(settings: Settings, effect_id: str, *, was_shown: bool = False) -> Effect:
    async with open_app(settings, needs_handle=False, with_model=False) as app:
        return await decide_in(app, effect_id, approve=True, was_shown=was_shown)


async def deny(settings: Settings, effect_id: str) -> Effect:
    with open_store(settings) as database:
        return await Approvals(database).decide(settings, effect_id, approve=False)


async def decide_in(app: App, effect_id: str, *, approve: bool, was_shown: bool = False) -> Effect:
    """Approves or denies a write, and waits until this process or the lock's holder has sent it."""
    effects = Effects(app.database)
    waiting = await effects.get(effect_id)
    if approve and waiting and waiting.thread_id and waiting.state is EffectState.WAITING:
        live = await read_thread(app.github, await Sessions(app.database).thread(waiting.thread_id))
        await app.services.reviser.catch_up(waiting.thread_id, live, None)
        await honour_denials(app.services, waiting.thread_id, live)
    effect = await Approvals(app.database).decide(
        app.settings, effect_id, approve=approve, was_shown=was_shown
    )
    stage = Stage.RUN if effect.operation.TAKES_LONG else Stage.WRITE
    await app.drain(Scope(effect.thread_id or NO_THREAD, stages=(stage,)))
    return await effects.get(effect.id) or effect
