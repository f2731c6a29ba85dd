"""Answers the webhook, as an ASGI application. It checks and stores, and never waits for GitHub."""

import asyncio
import time
import uuid
from collections.abc import Awaitable, Callable, MutableMapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import structlog

from ghconv import metrics
from ghconv.access.roles import Bot
from ghconv.domain.clock import now
from ghconv.domain.errors import StoreError, UsageError
from ghconv.domain.events import Delivery, ParsedPayload
from ghconv.engine.events import SEEN_BEFORE, Events
from ghconv.engine.waking import News
from ghconv.github.forges import Forge
from ghconv.intake.admission import may_address, sort_payload
from ghconv.intake.deliveries import Deliveries
from ghconv.intake.signature import is_signed
from ghconv.settings import LiveSettings

log = structlog.get_logger()

Packet: TypeAlias = MutableMapping[str, Any]
Headers: TypeAlias = dict[bytes, bytes]
Receive: TypeAlias = Callable[[], Awaitable[Packet]]

MAX_BODY = 25 * 1024 * 1024
_MAX_BUFFERED = 4 * MAX_BODY
_USUAL_BODY = 512 * 1024  # Up to this size a body is always read, so large ones cannot crowd out real ones.
_READ_SECONDS = 30
_STORE_SECONDS = 9  # GitHub waits 10.
_TICK_SECONDS = 0.25


class WebhookResponse(NamedTuple):
    status: int
    text: str


_STORED = WebhookResponse(202, "Stored.")
_TOO_LARGE = WebhookResponse(413, "The body is over 25 MiB.")
_TOO_SLOW = WebhookResponse(408, f"The body took over {_READ_SECONDS} s to arrive.")


class _Watchdog:
    """Ends requests that take too long. One timer serves all, since one for each cost a tenth of intake."""

    def __init__(self) -> None:
        self._deadlines: dict[asyncio.Task[Any], float] = {}
        self._is_ticking = False

    def allow(self, request: asyncio.Task[Any], seconds: float) -> None:
        """Cancels a request unless it is released, or allowed more time, within these seconds."""
        self._deadlines[request] = time.monotonic() + seconds
        if not self._is_ticking:
            self._tick()

    def release(self, request: asyncio.Task[Any]) -> bool:
        """Stops watching a request. Returns false if it is too late, and the request has been cancelled."""
        return self._deadlines.pop(request, None) is not None

    def _tick(self) -> None:
        for request, deadline in list(self._deadlines.items()):
            if deadline < time.monotonic():
                del self._deadlines[request]
                request.cancel()
        self._is_ticking = bool(self._deadlines)
        if self._is_ticking:
            asyncio.get_running_loop().call_later(_TICK_SECONDS, self._tick)


@dataclass
class Webhook:
    live: LiveSettings
    forge: Forge
    events: Events
    deliveries: Deliveries
    news: News
    bot: Bot
    on_stored: Callable[[int], None]
    """Is called for each new event or wake, with the number of deliveries that are waiting for the store."""
    _watchdog: _Watchdog = field(default_factory=_Watchdog)
    _storing: int = 0
    _buffered: int = 0

    async def __call__(
        self, scope: Packet, receive: Receive, send: Callable[[Packet], Awaitable[None]]
    ) -> None:
        status, text = self._misdirected(scope) or await self._respond(dict(scope["headers"]), receive)
        body = b"" if status in (202, 204) else f"{text}\n".encode()
        headers = [] if status == 204 else [(b"content-length", b"%d" % len(body))]
        if body:
            headers.append((b"content-type", b"text/plain; charset=utf-8"))
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    def _misdirected(self, scope: Packet) -> WebhookResponse | None:
        """Answers whatever is not a POST to the webhook's path."""
        path = "/" + scope["path"].strip("/")
        if path == "/healthz" and scope["method"] in ("GET", "HEAD"):
            return WebhookResponse(200, "ok")
        if path != self.live.current.webhook_path:
            return WebhookResponse(404, "Not found. The hook's URL must end in webhook_path.")
        return None if scope["method"] == "POST" else WebhookResponse(405, "The webhook takes only POST.")

    async def _respond(self, headers: Headers, receive: Receive) -> WebhookResponse:
        delivery_id = _header(headers, b"x-github-delivery") or str(uuid.uuid4())
        request = asyncio.current_task()
        assert request
        body: bytes | WebhookResponse | None = None
        try:
            self._watchdog.allow(request, _READ_SECONDS)
            body = await self._read_body(headers, receive)
            self._watchdog.allow(request, _STORE_SECONDS)
            response = (
                body if isinstance(body, WebhookResponse) else await self._receive(delivery_id, headers, body)
            )
        except asyncio.CancelledError:
            if self._watchdog.release(request):  # Someone else has cancelled it.
                raise
            request.uncancel()
            if body is None:
                response = _TOO_SLOW
            else:
                response = _could_not_store(delivery_id, "The store did not answer in time.")
        finally:
            self._watchdog.release(request)
        _counter(response.status).inc()
        if response is not _STORED:  # What is stored is logged with its verdict.
            report = log.warning if response.status >= 400 else log.debug
            report("delivery", delivery=delivery_id, status=response.status, reason=response.text)
        return response

    async def _receive(self, delivery_id: str, headers: Headers, body: bytes) -> WebhookResponse:
        if _header(headers, b"content-type").partition(";")[0].strip().lower() != "application/json":
            return WebhookResponse(415, "In the hook's settings, set Content type to application/json.")
        name = _header(headers, b"x-github-event")
        unsigned = self._signature_problem(_header(headers, b"x-hub-signature-256"), body)
        if name == "ping":
            if unsigned:
                log.warning("ping received, but real deliveries would be refused", reason=unsigned)
            else:
                log.info("ping received, and its signature is right")
            return WebhookResponse(204, "ping")
        if unsigned:
            return WebhookResponse(403, unsigned)
        if not name:
            return WebhookResponse(400, "The header X-GitHub-Event is missing.")
        try:
            payload = self.forge.read_event(name, body, self.bot.known_name)
        except UsageError as error:
            return WebhookResponse(400, str(error))
        if payload.message:
            self.live.learn(payload.message.thread.repo)
        if payload.topic and payload.repo and self.live.current.allows(payload.repo):
            return await self._store_news(delivery_id, payload, payload.topic, body)
        return await self._store(delivery_id, payload, body)

    async def _store_news(
        self, delivery_id: str, payload: ParsedPayload, topic: str, body: bytes
    ) -> WebhookResponse:
        """Wakes what waits for a delivery, in the commit that stores it. Lost news costs only time."""
        try:
            is_awaited = await self.news.is_awaited(topic)
        except StoreError:
            return await self._store(delivery_id, payload, body, "; what waits could not be looked up")
        if not is_awaited:
            return await self._store(delivery_id, payload, body, "; nothing waited for it")
        storing = self._store(delivery_id, payload, body, "; it woke the work that waited for it")
        response, _ = await asyncio.gather(storing, self._wake(topic))
        return response

    async def _wake(self, topic: str) -> None:
        with suppress(StoreError):
            await self.news.wake_listeners(topic)
            self.on_stored(self._storing)

    async def _store(
        self, delivery_id: str, payload: ParsedPayload, body: bytes, as_news: str = ""
    ) -> WebhookResponse:
        """Stores an event, or else the reason why there is none, which then ends with `as_news`."""
        message, dropped = sort_payload(payload, self.live.current)
        if dropped:
            dropped += as_news
        kept = None
        if message and not dropped and may_address(message, self.bot.known_name, self.live.current):
            kept = body
        delivery = Delivery(delivery_id, payload.event, payload.action, payload.repo, now(), kept, dropped)
        self._storing += 1
        try:
            if dropped or message is None:
                await self.deliveries.save_dropped(delivery)
            elif await self.events.append(message, "webhook", delivery):
                self.on_stored(self._storing)
                return _STORED
        except StoreError as error:
            unavailable = _could_not_store(delivery_id, str(error))
            if not dropped:
                return unavailable
        finally:
            self._storing -= 1
        return WebhookResponse(204, dropped or SEEN_BEFORE)

    def _signature_problem(self, signature: str, body: bytes) -> str | None:
        if (secret := self.live.current.webhook_secret) is None:
            return "No webhook_secret is set. Set one, and enter the same in the hook's settings."
        if not signature:
            return "The header X-Hub-Signature-256 is missing. Enter the secret in the hook's settings."
        if not is_signed(secret.reveal(), body, signature):
            return "The signature does not match. `ghconv verify-signature` names the likely cause."
        return None

    async def _read_body(self, headers: Headers, receive: Receive) -> bytes | WebhookResponse:
        """Reads a body, or refuses it.

        The size of all that are being read is limited too. Anyone can send one, since its signature can be
        checked only at its end.
        """
        if int(headers.get(b"content-length", 0)) > MAX_BODY:
            return _TOO_LARGE
        chunks, size = [], 0
        try:
            while (packet := await receive())["type"] == "http.request":
                chunk = packet.get("body", b"")
                chunks.append(chunk)
                size += len(chunk)
                self._buffered += len(chunk)
                if size > MAX_BODY:
                    return _TOO_LARGE
                if not packet.get("more_body"):
                    return b"".join(chunks)
                if self._buffered > _MAX_BUFFERED and size > _USUAL_BODY:
                    return WebhookResponse(503, "Too many large bodies at once.")
        finally:
            self._buffered -= size
        return WebhookResponse(400, "The sender hung up.")


def _header(headers: Headers, name: bytes) -> str:
    return headers.get(name, b"").strip()[:100].decode("latin-1")


def _could_not_store(delivery_id: str, cause: str) -> WebhookResponse:
    log.error("a delivery could not be stored", delivery=delivery_id, error=cause)
    return WebhookResponse(503, "Could not be stored. Redeliver it later.")


_counter = cache(metrics.DELIVERIES.labels)  # Finding a label's counter costs more than counting.
