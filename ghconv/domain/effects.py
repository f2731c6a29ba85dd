from dataclasses import dataclass
from enum import StrEnum

from ghconv.domain.messages import Message, State


class Purpose(StrEnum):
    REPLY = "reply"
    REFUSAL = "refusal"
    NOTICE = "notice"


@dataclass(frozen=True)
class Effect:
    """One write to GitHub. There is never a second with the same key."""

    key: str
    purpose: Purpose
    body: str
    state: State = State.READY
    url: str | None = None


def effect_key(purpose: Purpose, message: Message) -> str:
    if purpose is Purpose.REFUSAL:
        # Once per person and thread, however often they ask.
        return f"{purpose}:{message.thread.key}:{message.author.id}"
    return f"{purpose}:{message.key}"
