from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from ghconv.domain.messages import Message, State


class Purpose(StrEnum):
    REPLY = "reply"
    REFUSAL = "refusal"
    NOTICE = "notice"
    DELAY = "delay"


@dataclass(frozen=True)
class Post:
    """The effect that answers a message in its lane. There is never a second with the same key."""

    key: str
    purpose: Purpose
    body: str
    state: State = State.READY
    url: str | None = None
    until: datetime | None = None
    """For a delay, when it ends."""


def post_key(purpose: Purpose, message: Message) -> str:
    if purpose is Purpose.REFUSAL:
        # Once per person and thread, however often they ask.
        return f"{purpose}:{message.thread.key}:{message.author.id}"
    return f"{purpose}:{message.key}"
