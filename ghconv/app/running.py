"""The commands that keep going: `serve` and `sweep --loop`."""

import asyncio
import gc
import math
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

import structlog
from filelock import Timeout

from ghconv import metrics
from ghconv.app.listening import bind, listen
from ghconv.app.wiring import App, open_app
from ghconv.domain.errors import StoreError, UsageError
from ghconv.domain.messages import State
from ghconv.settings import Settings
from ghconv.store.arrows import UNSETTLED
from ghconv.store.store import make_private
from ghconv.worker.lock import worker_lock

log = structlog.get_logger()

GRACE_SECONDS = 25  # Service managers commonly wait 30 before they kill.
_SETTINGS_SECONDS = 1
_SIGNALS = (signal.SIGTERM, signal.SIGINT)


async def serve(settings: Settings, host: str, port: int, metrics_port: int | None) -> None:
    async with open_app(settings) as app:
        login = await app.login()
        with bind(host, port) as listener:
            address = f"[{host}]" if ":" in host else host
            url = f"http://{address}:{listener.getsockname()[1]}{settings.webhook_path}"
            if settings.webhook_secret is None:
                log.warning("webhook_secret is not set, so every delivery is refused with 403")
            await _run(app, *_metering(app, metrics_port), listen(app, listener), login=login, webhook=url)


async def sweep_forever(settings: Settings, metrics_port: int | None) -> None:
    """A second loop on the same state ends at once, so that cron can start one every minute."""
    if not settings.sweep_interval:
        raise UsageError("sweep_interval is 0, so there is no loop to run. Set it, or pass --interval.")
    make_private(settings.state_dir)
    with suppress(Timeout), worker_lock(settings.state_dir, "loop"):
        async with open_app(settings) as app:
            login = await app.login()
            await _run(app, *_metering(app, metrics_port), login=login)


async def _run(app: App, *listening: Coroutine[Any, Any, None], **facts: str) -> None:
    """Until a signal. Running turns then get a bounded time to finish; a second signal ends that."""
    settings = app.settings
    gc.freeze()  # What the libraries have loaded stays for good, and need not be walked again and again.
    gc.set_threshold(10_000)  # Each collection stops every thread, so they are kept short.
    signalled, loop = asyncio.Event(), asyncio.get_running_loop()
    for number in _SIGNALS:
        loop.add_signal_handler(number, signalled.set)
    work = (
        *listening,
        app.scheduler.run(),
        _keep_sweeping(app),
        _keep_tidy(app),
        _follow_settings(app),
        signalled.wait(),
    )
    tasks = [asyncio.create_task(coroutine) for coroutine in work]
    log.info(
        "listening",
        handle=f"@{app.crew.bot.known_name or 'unknown'}",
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


async def _keep_tidy(app: App) -> None:
    while True:
        with suppress(StoreError):  # The scheduler reports it.
            await app.tidy()
        await asyncio.sleep(3600)


async def _follow_settings(app: App) -> None:
    while True:
        await asyncio.sleep(_SETTINGS_SECONDS)
        try:
            if app.crew.live.refresh(app.check):
                log.info("settings reloaded", repos=", ".join(app.settings.allowed_repos))
                with suppress(StoreError):
                    await app.store.spend.follow_limits(app.settings.budget.limits)
        except UsageError as error:
            log.error(
                "the changed settings are refused, and the last good ones stay in force", error=str(error)
            )


def _metering(app: App, port: int | None) -> list[Coroutine[Any, Any, None]]:
    if port is None:
        return []
    metrics.expose(port)
    return [_keep_gauges(app)]


async def _keep_gauges(app: App) -> None:
    while True:
        with suppress(StoreError):
            status = await app.store.overview.status()
            for state in (*UNSETTLED, State.FAILED):
                metrics.QUEUE.labels(state).set(status.queue.get(state, 0))
            metrics.WAITING.labels("approvals").set(len(status.approvals))
            metrics.WAITING.labels("findings").set(status.held_findings)
            metrics.SPENT_USD.set(status.today.usd or 0)
            if sweep := status.last_sweep:
                metrics.LAST_SWEEP.set(sweep.at.timestamp())
                metrics.QUOTA.set(sweep.quota.remaining if sweep.quota else math.nan)
        await asyncio.sleep(5)
