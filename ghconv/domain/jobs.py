from dataclasses import dataclass
from enum import StrEnum


class Stage(StrEnum):
    """A thread's lines of work. Apart, so that 👀, `/stop` and an approved write wait for no turn."""

    DECIDE = "decide"
    ANSWER = "answer"
    WRITE = "write"


NO_THREAD = 0
"""Stands for the terminal, in the job that performs what was approved in `ghconv chat`."""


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
