"""The operator's decision on an approval."""

from ghconv.app.once import work_off
from ghconv.app.wiring import App, open_app
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.jobs import NO_THREAD, Scope, Stage
from ghconv.settings import Settings
from ghconv.store import Store
from ghconv.worker import approvals
from ghconv.worker.revising import Reviser, read_thread


async def approve(settings: Settings, effect_id: str) -> Effect:
    async with open_app(settings, hearing=False, with_model=False) as app:
        return await decide_in(app, effect_id, approve=True)


async def deny(store: Store, settings: Settings, effect_id: str) -> Effect:
    effect = await approvals.decide(store, settings, effect_id, approve=False)
    return await store.effects.get(effect.id) or effect


async def decide_in(app: App, effect_id: str, *, approve: bool) -> Effect:
    """An approved write is performed before this returns, by us or by the process that holds the lock."""
    waiting = await app.store.effects.get(effect_id)
    if approve and waiting and waiting.thread_id and waiting.state is EffectState.WAITING:
        thread = await app.store.sessions.thread(waiting.thread_id)
        live = await read_thread(app.crew.github, thread)
        await Reviser(app.crew).catch_up(waiting.thread_id, live, None)
        await approvals.honour_denials(app.crew, waiting.thread_id, live)
    effect = await approvals.decide(app.store, app.settings, effect_id, approve=approve)
    await work_off(app, Scope(effect.thread_id or NO_THREAD, stages=(Stage.WRITE,)))
    return await app.store.effects.get(effect.id) or effect
