"""The commands that keep going: `serve` and `sweep --loop`."""

import asyncio
import gc
import signal
import socket
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import structlog
import uvicorn
from filelock import FileLock, Timeout

from ghconv.app.wiring import App, open_app
from ghconv.domain.errors import StoreError, UsageError
from ghconv.intake.webhook import Webhook
from ghconv.settings import Settings
from ghconv.store.store import make_private

log = structlog.get_logger()

GRACE_SECONDS = 25  # Service managers commonly wait 30 before they kill.
_SETTINGS_SECONDS = 1
_SIGNALS = (signal.SIGTERM, signal.SIGINT)


async def serve(settings: Settings, host: str, port: int) -> None:
    async with open_app(settings) as app:
        login = await app.login()
        with _bind(host, port) as listener:
            address = f"[{host}]" if ":" in host else host
            url = f"http://{address}:{listener.getsockname()[1]}{settings.webhook_path}"
            if settings.webhook_secret is None:
                log.warning("webhook_secret is not set, so every delivery is refused with 403")
            await _run(app, _listen(app, listener), login=login, webhook=url)


async def sweep_forever(settings: Settings) -> None:
    """A second loop on the same state ends at once, so that cron can start one every minute."""
    if not settings.sweep_interval:
        raise UsageError("sweep_interval is 0, so there is no loop to run. Set it, or pass --interval.")
    make_private(settings.state_dir)
    with suppress(Timeout), FileLock(settings.state_dir / "loop.lock", blocking=False):
        async with open_app(settings) as app:
            await _run(app, login=await app.login())


async def _run(app: App, *listening: Coroutine[Any, Any, None], **facts: str) -> None:
    """Until a signal. Running turns then get a bounded time to finish; a second signal ends that."""
    settings = app.settings
    gc.freeze()  # What the libraries have loaded stays for good, and need not be walked again and again.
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
    while app.settings.sweep_interval:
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


def _bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise UsageError(
            f"Cannot listen on {host}:{port}: {cause}. Choose another --host or --port."
        ) from None


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # `_run` handles them, for the worker too.


async def _listen(app: App, listener: socket.socket) -> None:
    webhook = Webhook(app.crew.live, app.store, app.crew.bot, app.scheduler.wake)
    server = _Server(
        uvicorn.Config(
            webhook,
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            limit_concurrency=1000,
            timeout_graceful_shutdown=5,
        )
    )
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True  # Requests that are under way still get their answer.
        await serving
