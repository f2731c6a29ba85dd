"""The webhook, as an ASGI application. It checks and stores; it never waits for GitHub or the model."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, MutableMapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple, TypeAlias

import structlog

from ghconv import metrics
from ghconv.access.bot import Bot
from ghconv.domain.clock import now
from ghconv.domain.errors import StoreError, UsageError
from ghconv.domain.events import Delivery
from ghconv.engine.events import SEEN_BEFORE, Events
from ghconv.github.forge import Forge
from ghconv.intake.deliveries import Deliveries
from ghconv.intake.receiving import may_address, sort_payload
from ghconv.intake.signature import is_signed
from ghconv.intake.watchdog import Watchdog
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


class Response(NamedTuple):
    status: int
    text: str


_STORED = Response(202, "Stored.")
_TOO_LARGE = Response(413, "The body is over 25 MiB.")
_TOO_SLOW = Response(408, f"The body took over {_READ_SECONDS} s to arrive.")


@dataclass
class Webhook:
    live: LiveSettings
    forge: Forge
    events: Events
    deliveries: Deliveries
    bot: Bot
    on_stored: Callable[[int], None]
    """Is told how many deliveries are waiting for the store."""
    _watchdog: Watchdog = field(default_factory=Watchdog)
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

    def _misdirected(self, scope: Packet) -> Response | None:
        """Answers whatever is not a POST to the webhook's path."""
        path = "/" + scope["path"].strip("/")
        if path == "/healthz" and scope["method"] in ("GET", "HEAD"):
            return Response(200, "ok")
        if path != self.live.current.webhook_path:
            return Response(404, "Not found. The hook's URL must end in webhook_path.")
        return None if scope["method"] == "POST" else Response(405, "The webhook takes only POST.")

    async def _respond(self, headers: Headers, receive: Receive) -> Response:
        delivery_id = _header(headers, b"x-github-delivery") or str(uuid.uuid4())
        request = asyncio.current_task()
        assert request
        body: bytes | Response | None = None
        try:
            self._watchdog.allow(request, _READ_SECONDS)
            body = await self._read_body(headers, receive)
            self._watchdog.allow(request, _STORE_SECONDS)
            response = body if isinstance(body, Response) else await self._receive(delivery_id, headers, body)
        except asyncio.CancelledError:
            if self._watchdog.release(request):  # Someone else has cancelled it.
                raise
            request.uncancel()
            response = (
                _TOO_SLOW
                if body is None
                else _could_not_store(delivery_id, "The store did not answer in time.")
            )
        finally:
            self._watchdog.release(request)
        _counter(response.status).inc()
        if response is not _STORED:  # What is stored is logged with its verdict.
            report = log.warning if response.status >= 400 else log.debug
            report("delivery", delivery=delivery_id, status=response.status, reason=response.text)
        return response

    async def _receive(self, delivery_id: str, headers: Headers, body: bytes) -> Response:
        if _header(headers, b"content-type").partition(";")[0].strip().lower() != "application/json":
            return Response(415, "In the hook's settings, set Content type to application/json.")
        name = _header(headers, b"x-github-event")
        unsigned = self._signature_problem(_header(headers, b"x-hub-signature-256"), body)
        if name == "ping":
            if unsigned:
                log.warning("ping received, but real deliveries would be refused", reason=unsigned)
            else:
                log.info("ping received, and its signature is right")
            return Response(204, "ping")
        if unsigned:
            return Response(403, unsigned)
        if not name:
            return Response(400, "The header X-GitHub-Event is missing.")
        try:
            payload = self.forge.read_event(name, body, self.bot.known_name)
        except UsageError as error:
            return Response(400, str(error))

        if payload.message:
            self.live.learn(payload.message.thread.repo)
        message, dropped = sort_payload(payload, self.live.current)
        keeps_payload = (
            message and not dropped and may_address(message, self.bot.known_name, self.live.current)
        )
        delivery = Delivery(
            delivery_id, name, payload.action, payload.repo, now(), body if keeps_payload else None, dropped
        )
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
        return Response(204, dropped or SEEN_BEFORE)

    def _signature_problem(self, signature: str, body: bytes) -> str | None:
        if (secret := self.live.current.webhook_secret) is None:
            return "No webhook_secret is set. Set one, and enter the same in the hook's settings."
        if not signature:
            return "The header X-Hub-Signature-256 is missing. Enter the secret in the hook's settings."
        if not is_signed(secret.reveal(), body, signature):
            return "The signature does not match. `ghconv verify-signature` names the likely cause."
        return None

    async def _read_body(self, headers: Headers, receive: Receive) -> bytes | Response:
        """Anyone can send a body, since its signature is known only at the end, so their total is limited."""
        if int(headers.get(b"content-length", 0)) > MAX_BODY:
            return _TOO_LARGE
        chunks, size = [], 0
        try:
            while (packet := await receive())["type"] == "http.request":
                chunks.append(packet.get("body", b""))
                size, self._buffered = size + len(chunks[-1]), self._buffered + len(chunks[-1])
                if size > MAX_BODY:
                    return _TOO_LARGE
                if not packet.get("more_body"):
                    return b"".join(chunks)
                if self._buffered > _MAX_BUFFERED and size > _USUAL_BODY:
                    return Response(503, "Too many large bodies at once.")
        finally:
            self._buffered -= size
        return Response(400, "The sender hung up.")


def _header(headers: Headers, name: bytes) -> str:
    return headers.get(name, b"").strip()[:100].decode("latin-1")


def _could_not_store(delivery_id: str, cause: str) -> Response:
    log.error("a delivery could not be stored", delivery=delivery_id, error=cause)
    return Response(503, "Could not be stored. Redeliver it later.")


_counter = cache(metrics.DELIVERIES.labels)  # Finding a label's counter costs more than counting.
