"""Serves the webhook with uvicorn."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from ghconv.domain.errors import UsageError
from ghconv.intake.webhook import Webhook


def bind(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        remedy = "Choose another --host or --port."
        raise UsageError(f"Cannot listen on {host}:{port}: {cause}. {remedy}") from None


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # They are handled in `ops/serve.py`, for the worker too.


async def listen(webhook: Webhook, listener: socket.socket) -> None:
    config = uvicorn.Config(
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
    server = _Server(config)
    serving = asyncio.create_task(server.serve([listener]))
    try:
        await asyncio.shield(serving)
    finally:
        server.should_exit = True  # Requests that are under way still get their answer.
        await serving
