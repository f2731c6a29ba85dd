from dataclasses import dataclass
from datetime import datetime

from ghconv.domain.messages import Message


@dataclass(frozen=True)
class Event:
    """What a webhook's payload comes to: a message, or nothing that ghconv acts on."""

    name: str
    action: str | None = None
    repo: str | None = None
    message: Message | None = None

    def __str__(self) -> str:
        return f"{self.name}.{self.action}" if self.action else self.name


@dataclass(frozen=True)
class Delivery:
    """One signed webhook request. The payload is kept only if it addressed the bot."""

    id: str
    event: str
    action: str | None
    repo: str | None
    received_at: datetime
    payload: bytes | None = None
    dropped: str | None = None
    """Why it added no message."""
