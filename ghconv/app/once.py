"""The commands that do what is due and end: `sweep` and `sessions retry`."""

from dataclasses import replace

from ghconv.app.wiring import App, open_app
from ghconv.domain.jobs import Scope
from ghconv.domain.messages import StoredMessage
from ghconv.intake.sweep import SweepReport
from ghconv.settings import Settings


async def sweep_once(settings: Settings) -> tuple[SweepReport, list[StoredMessage]]:
    async with open_app(settings) as app:
        report = await app.sweeper.sweep()
        await app.tidy()
        return report, await work_off(app, Scope())


async def advance_thread(settings: Settings, thread_id: int | None) -> list[StoredMessage]:
    async with open_app(settings) as app:
        await app.login()
        return await work_off(app, Scope(thread_id))


async def work_off(app: App, scope: Scope) -> list[StoredMessage]:
    """Do what is stored and due now. Returns what failed, and what is left for later."""
    await app.store.inbox.unspool_all()
    message_id, step_id = await app.store.queue.latest()
    scope = replace(scope, up_to=message_id)
    try:
        await app.scheduler.drain(scope)
    finally:
        await app.scheduler.stop()
    return await app.store.queue.unfinished(scope, step_id)
