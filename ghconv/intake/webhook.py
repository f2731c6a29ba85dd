"""The webhook, as an ASGI application. It checks and stores; it never waits for GitHub or the model."""

import asyncio
import uuid
from collections.abc import Awaitable, Callable, MutableMapping
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeAlias

import structlog

from ghconv import metrics
from ghconv.access.bot import Bot
from ghconv.domain.clock import now
from ghconv.domain.errors import StoreError, UsageError
from ghconv.domain.events import Delivery
from ghconv.engine.events import Events
from ghconv.github.events import read_event
from ghconv.intake.deliveries import Deliveries
from ghconv.intake.receiving import may_address, reason_to_drop
from ghconv.intake.signature import is_signed
from ghconv.settings import LiveSettings

log = structlog.get_logger()

Packet: TypeAlias = MutableMapping[str, Any]
Receive: TypeAlias = Callable[[], Awaitable[Packet]]

MAX_BODY = 25 * 1024 * 1024
_MAX_BUFFERED = 4 * MAX_BODY
_USUAL_BODY = 512 * 1024  # Up to this size a body is always read, so large ones cannot crowd out real ones.
_READ_SECONDS = 30
_STORE_SECONDS = 9  # GitHub waits 10.
_HEADERS = {
    b"content-type",
    b"content-length",
    b"x-github-event",
    b"x-github-delivery",
    b"x-hub-signature-256",
}


@dataclass(frozen=True)
class Answer:
    status: HTTPStatus
    text: str


_STORED = Answer(HTTPStatus.ACCEPTED, "Stored.")
_TOO_LARGE = Answer(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "The body is over 25 MiB.")


@dataclass
class Webhook:
    live: LiveSettings
    events: Events
    deliveries: Deliveries
    bot: Bot
    on_stored: Callable[[int], None]
    """Is told how many deliveries are waiting for the store."""
    _storing: int = 0
    _buffered: int = 0

    async def __call__(
        self, scope: Packet, receive: Receive, send: Callable[[Packet], Awaitable[None]]
    ) -> None:
        answer = await self._route(scope, receive)
        status = answer.status.value
        body = b"" if status in (202, 204) else f"{answer.text}\n".encode()
        headers = [(b"content-type", b"text/plain; charset=utf-8"), (b"content-length", b"%d" % len(body))]
        await send(
            {"type": "http.response.start", "status": status, "headers": [] if status == 204 else headers}
        )
        await send({"type": "http.response.body", "body": body})

    async def _route(self, scope: Packet, receive: Receive) -> Answer:
        path = "/" + scope["path"].strip("/")
        if path == "/healthz" and scope["method"] in ("GET", "HEAD"):
            return Answer(HTTPStatus.OK, "ok")
        if path != self.live.current.webhook_path:
            return Answer(HTTPStatus.NOT_FOUND, "Not found. The hook's URL must end in webhook_path.")
        if scope["method"] != "POST":
            return Answer(HTTPStatus.METHOD_NOT_ALLOWED, "The webhook takes only POST.")
        headers = {
            name.decode(): value.decode("latin-1").strip()
            for name, value in scope["headers"]
            if name in _HEADERS
        }
        delivery_id = headers.get("x-github-delivery", "")[:100] or str(uuid.uuid4())
        body = await self._read_body(headers, receive)
        answer = body if isinstance(body, Answer) else await self._receive(delivery_id, headers, body)
        metrics.DELIVERIES.labels(answer.status.value).inc()
        if answer is not _STORED:  # What is stored is logged with its verdict.
            report = log.warning if answer.status >= HTTPStatus.BAD_REQUEST else log.debug
            report("delivery", delivery=delivery_id, status=answer.status.value, reason=answer.text)
        return answer

    async def _receive(self, delivery_id: str, headers: dict[str, str], body: bytes) -> Answer:
        if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            remedy = "In the hook's settings, set Content type to application/json."
            return Answer(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, remedy)
        name = headers.get("x-github-event", "")[:100]
        unsigned = self._signature_problem(headers.get("x-hub-signature-256"), body)
        if name == "ping":
            if unsigned:
                log.warning("ping received, but real deliveries would be refused", reason=unsigned)
            else:
                log.info("ping received, and its signature is right")
            return Answer(HTTPStatus.NO_CONTENT, "ping")
        if unsigned:
            return Answer(HTTPStatus.FORBIDDEN, unsigned)
        if not name:
            return Answer(HTTPStatus.BAD_REQUEST, "The header X-GitHub-Event is missing.")
        try:
            event = read_event(name, body, self.bot.known_name)
        except UsageError as error:
            return Answer(HTTPStatus.BAD_REQUEST, str(error))

        message, dropped = event.message, reason_to_drop(event, self.live.current)
        whole = message and not dropped and may_address(message, self.bot.known_name, self.live.current)
        delivery = Delivery(
            delivery_id, name, event.action, event.repo, now(), body if whole else None, dropped
        )
        self._storing += 1
        try:
            async with asyncio.timeout(_STORE_SECONDS):
                if dropped or message is None:
                    await self.deliveries.save_dropped(delivery)
                elif await self.events.append(message, "webhook", delivery):
                    self.on_stored(self._storing)
                    return _STORED
        except (StoreError, TimeoutError) as error:
            cause = str(error) or f"The store did not answer in {_STORE_SECONDS} s."
            log.error("a delivery could not be stored", delivery=delivery_id, error=cause)
            if not dropped:
                return Answer(HTTPStatus.SERVICE_UNAVAILABLE, "Could not be stored. Redeliver it later.")
        finally:
            self._storing -= 1
        return Answer(HTTPStatus.NO_CONTENT, dropped or "seen before")

    def _signature_problem(self, signature: str | None, body: bytes) -> str | None:
        if self.live.current.webhook_secret is None:
            return "No webhook_secret is set. Set one, and enter the same in the hook's settings."
        if not signature:
            return "The header X-Hub-Signature-256 is missing. Enter the secret in the hook's settings."
        if not is_signed(self.live.current.webhook_secret.reveal(), body, signature):
            return "The signature does not match. `ghconv verify-signature` names the likely cause."
        return None

    async def _read_body(self, headers: dict[str, str], receive: Receive) -> bytes | Answer:
        """Anyone can send a body, since its signature is known only at the end.

        So all together are limited.
        """
        if int(headers.get("content-length", 0)) > MAX_BODY:
            return _TOO_LARGE
        chunks, size = [], 0
        try:
            async with asyncio.timeout(_READ_SECONDS):
                while (packet := await receive())["type"] == "http.request":
                    chunks.append(packet.get("body", b""))
                    size, self._buffered = size + len(chunks[-1]), self._buffered + len(chunks[-1])
                    if size > MAX_BODY:
                        return _TOO_LARGE
                    if not packet.get("more_body"):
                        return b"".join(chunks)
                    if self._buffered > _MAX_BUFFERED and size > _USUAL_BODY:
                        return Answer(HTTPStatus.SERVICE_UNAVAILABLE, "Too many large bodies at once.")
        except TimeoutError:
            return Answer(HTTPStatus.REQUEST_TIMEOUT, f"The body took over {_READ_SECONDS} s to arrive.")
        finally:
            self._buffered -= size
        return Answer(HTTPStatus.BAD_REQUEST, "The sender hung up.")
