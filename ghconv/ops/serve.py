"""Runs the commands that hear and answer: `serve`, `sweep` and `sweep --loop`."""

import asyncio
import gc
import math
import signal
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import structlog
from filelock import Timeout

from ghconv import metrics
from ghconv.access.roles import Identities
from ghconv.agent.spend import Spend
from ghconv.app import FEATURES, App, open_app
from ghconv.db.problems import Problems
from ghconv.db.stores import make_private
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError, StoreError, UsageError
from ghconv.domain.tasks import Scope
from ghconv.engine.effects import Effects
from ghconv.engine.events import Events
from ghconv.engine.queue import Queue
from ghconv.engine.scheduler import worker_lock
from ghconv.features.forgetting.revisions import Revisions
from ghconv.features.reviews.inbox.issues import catch_up
from ghconv.features.rules.problems import drop_those_of_old_rules
from ghconv.features.rules.schedule import RuleStarts, follow_schedules
from ghconv.features.rules.triggers import PUSHES_SETTLE_IN
from ghconv.intake.deliveries import Deliveries
from ghconv.intake.server import bind, listen
from ghconv.intake.sweep import SweepReport
from ghconv.ops.reports import Entry
from ghconv.ops.sessions import Sessions
from ghconv.ops.status import Overview
from ghconv.preflight import check_agent_settings, require_repos
from ghconv.settings import Settings
from ghconv.workspace.workspace import tidy_disk

log = structlog.get_logger()

GRACE_SECONDS = 25  # Service managers commonly wait 30 before they kill.
_QUEUE_STATES = ("stored", "waiting", "deferred", "decided", "running", "ready", "sending", "failed")
_REFUSED_SETTINGS = "settings"  # The key of the problem that a refused change is stored as.
_SIGNALS = (signal.SIGTERM, signal.SIGINT)


async def serve(settings: Settings, host: str, port: int, metrics_port: int | None) -> None:
    async with open_app(settings) as app:
        login = await check_login(app)
        with bind(host, port) as listener:
            address = f"[{host}]" if ":" in host else host
            url = f"http://{address}:{listener.getsockname()[1]}{settings.webhook_path}"
            if settings.webhook_secret is None:
                log.warning("webhook_secret is not set, so every delivery is refused with 403")
            listening = (*_serve_metrics(app, metrics_port), listen(app.webhook, listener))
            await _run(app, *listening, login=login, webhook=url)


async def sweep_forever(settings: Settings, metrics_port: int | None) -> None:
    """Sweeps until a signal. A second loop on the same state ends at once, so cron can keep one alive."""
    if not settings.sweep_interval:
        raise UsageError("sweep_interval is 0, so there is no loop to run. Set it, or pass --interval.")
    make_private(settings.state_dir)
    with suppress(Timeout), worker_lock(settings.state_dir, "loop"):
        async with open_app(settings) as app:
            login = await check_login(app)
            await _run(app, *_serve_metrics(app, metrics_port), login=login)


async def sweep_once(settings: Settings) -> tuple[SweepReport, list[Entry]]:
    async with open_app(settings) as app:
        await Problems(app.database).clear(_REFUSED_SETTINGS)
        report = await app.sweeper.sweep()
        await tidy(app)
        await follow_schedules(app.database, app.access)
        return report, await work_and_report(app, Scope())


async def work_and_report(app: App, scope: Scope) -> list[Entry]:
    """Does what is due. Returns what failed meanwhile, and what is left for later."""
    began = now()
    await app.drain(scope)
    if until := await Events(app.database).put_off_until():  # A push waits a few seconds for more.
        await asyncio.sleep(min(until - now(), PUSHES_SETTLE_IN).total_seconds())
        await app.drain(scope)
    return await Sessions(app.database).unfinished(replace(scope, up_to=began), began)


async def check_login(app: App) -> str:
    """Returns the bot's login. A bad token stops the start. An outage does not, as events can be stored."""
    try:
        async with asyncio.timeout(5):
            await app.access.bot.name()
            return (await app.github.me()).login
    except (GitHubError, TimeoutError) as error:
        if isinstance(error, GitHubError) and error.unauthenticated:
            raise
        log.warning("the bot's login is not known yet", error=str(error) or "GitHub is slow to answer")
        return "unknown"


async def tidy(app: App) -> None:
    """Lets go of old deliveries, approvals, erased text and files, and of logins no longer listed."""
    database, settings = app.database, app.settings
    await Deliveries(database).prune()
    await Effects(database).expire()
    await Revisions(database).scrub()
    await tidy_disk(database, app.live)
    await _follow_rules_and_limits(app)
    listed = {login for policy in settings.policies for login in policy.listed_logins}
    await Identities(database).unpin_all_but(listed)


async def _follow_rules_and_limits(app: App) -> None:
    """Brings the store in line with the settings, which may have changed."""
    await Spend(app.database).follow_limits(app.settings.budget.limits)
    await RuleStarts(app.database).follow(app.live)
    await drop_those_of_old_rules(app.database, app.settings.on)
    await _catch_up_inboxes(app)


async def _catch_up_inboxes(app: App) -> None:
    await catch_up(app.database, app.github, app.settings)


async def _run(app: App, *listening: Coroutine[Any, Any, None], **facts: str) -> None:
    """Works until a signal. Running turns then get a bounded time to finish; a second signal ends that."""
    settings = app.settings
    gc.freeze()  # What the libraries have loaded stays for good, and need not be walked again and again.
    gc.set_threshold(10_000)  # Each collection stops every thread, so they are kept short.
    await Problems(app.database).clear(_REFUSED_SETTINGS)
    signalled, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in _SIGNALS:
        loop.add_signal_handler(number, signalled.set)
    work = (
        *listening,
        app.scheduler.run(),
        _keep_sweeping(app),
        _every(3600, partial(tidy, app)),
        _every(300, partial(_catch_up_inboxes, app)),
        _every(5, Queue(app.database).follow_clock),
        _every(5, partial(follow_schedules, app.database, app.access)),
        _every(1, partial(_follow_settings, app)),
        signalled.wait(),
    )
    tasks = [asyncio.create_task(coroutine) for coroutine in work]
    log.info(
        "listening",
        handle=f"@{app.access.bot.known_name or 'unknown'}",
        repos=", ".join(settings.allowed_repos),
        sweep=f"every {settings.sweep_interval:g} s" if settings.sweep_interval else "off",
        **facts,
    )
    ended, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)

    log.info("stopping", grace=f"{GRACE_SECONDS} s")
    for task in tasks:
        task.cancel()
    stopping = asyncio.create_task(app.scheduler.stop(GRACE_SECONDS))
    for number in _SIGNALS:
        loop.add_signal_handler(number, stopping.cancel)
    await asyncio.gather(stopping, *tasks, return_exceptions=True)
    for task in ended:
        task.result()


async def _keep_sweeping(app: App) -> None:
    while app.settings.sweep_interval and not app.settings.temporal_address:  # There a Schedule sweeps.
        pause = asyncio.create_task(asyncio.sleep(app.settings.sweep_interval))  # From start to start.
        try:
            await app.sweeper.sweep()
        except StoreError as error:
            log.error("could not sweep", error=str(error))
        app.scheduler.wake()
        await pause
    await asyncio.Event().wait()


async def _every(seconds: float, step: Callable[[], Awaitable[None]]) -> None:
    while True:
        with suppress(StoreError):  # The scheduler reports it.
            await step()
        await asyncio.sleep(seconds)


async def _follow_settings(app: App) -> None:
    def check(changed: Settings) -> None:
        require_repos(changed)
        if app.agent:
            check_agent_settings(FEATURES, changed, app.agent.models)

    try:
        if app.live.refresh(check):
            log.info("settings reloaded", repos=", ".join(app.settings.allowed_repos))
            await Problems(app.database).clear(_REFUSED_SETTINGS)
            await _follow_rules_and_limits(app)
    except UsageError as error:
        log.error("the changed settings are refused, and the last good ones stay in force", error=str(error))
        detail = f"The change is refused, and the last good settings stay in force. {error}"
        await Problems(app.database).set(_REFUSED_SETTINGS, "the settings", detail)


def _serve_metrics(app: App, port: int | None) -> list[Coroutine[Any, Any, None]]:
    if port is None:
        return []
    metrics.expose(port)
    return [_every(5, partial(_update_gauges, app))]


async def _update_gauges(app: App) -> None:
    status = await Overview(app.database).status()
    for state in _QUEUE_STATES:
        metrics.QUEUE.labels(state).set(status.queue.get(state, 0))
    metrics.PROBLEMS.set(len(status.problems))
    metrics.WAITING.labels("approvals").set(len(status.approvals))
    metrics.WAITING.labels("findings").set(status.held_findings)
    for state, count in status.jobs.items():
        metrics.JOBS.labels(state).set(count)
    metrics.SPENT_USD.set(status.today.usd or 0)
    if sweep := status.last_sweep:
        metrics.LAST_SWEEP.set(sweep.at.timestamp())
        metrics.QUOTA.set(sweep.quota.remaining if sweep.quota else math.nan)
