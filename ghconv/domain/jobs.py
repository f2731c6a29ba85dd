from dataclasses import dataclass
from enum import StrEnum


class Stage(StrEnum):
    """A thread's two lines of work. Apart, so that a new request gets its 👀 while a turn runs."""

    DECIDE = "decide"
    ANSWER = "answer"


@dataclass(frozen=True)
class Job:
    thread_id: int
    stage: Stage


@dataclass(frozen=True)
class Scope:
    """The part of the queue that a command waits for. By default, all of it."""

    thread_id: int | None = None
    up_to: int | None = None
    """The newest message that counts."""
    stages: tuple[Stage, ...] = tuple(Stage)
