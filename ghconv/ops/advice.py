"""Says what a person can do about a message, or about one that never came."""

from dataclasses import dataclass

from ghconv.domain.clock import stamp
from ghconv.domain.events import Action
from ghconv.domain.messages import Kind, Message
from ghconv.domain.people import Role
from ghconv.domain.sessions import Entry
from ghconv.domain.status import Status, Workers
from ghconv.domain.tasks import TaskState
from ghconv.intake.cursors import Cursor

_START = "Start `ghconv serve` or `ghconv sweep --loop`, or run `ghconv sweep` once."


@dataclass(frozen=True)
class SystemState:
    status: Status | None
    """It is None if there is no store yet."""
    workers: Workers
    name: str


def advice(entry: Entry, around: SystemState) -> str:
    """Returns the advice for a message that has been heard."""
    if entry.state == TaskState.FAILED:
        return f"Mend the cause, then run `ghconv sessions retry {entry.thread.ref}`."
    if entry.state == TaskState.STOPPED:
        return "It was stopped, deleted or forgotten on purpose. Ask again in a new comment."
    if entry.state == TaskState.DEFERRED:
        return "It is answered after 00:00 UTC, or as soon as you raise [budget]. See `ghconv usage`."
    if entry.due_at is None:
        return verdict_advice(entry, around.name) or "Nothing: it was answered."
    if around.status and around.status.paused_since:
        return "ghconv is paused. Run `ghconv resume`."
    if around.workers.outage:
        return f"It is stored, and waits for Temporal. {around.workers.outage}"
    if not around.workers.count:
        return f"It is stored, but no worker is running. {_START}"
    if entry.error:
        return f"It is tried again at {stamp(entry.due_at)}. If the error stays, run `ghconv doctor`."
    return "Wait: it is under way, or behind an earlier request in its thread."


def verdict_advice(entry: Entry, name: str) -> str | None:
    """Returns the advice for a verdict that leads to no answer."""
    verdict = entry.verdict
    if verdict is None or verdict.action is Action.ANSWER:
        return None
    if verdict.action is Action.WAIT:
        return "Its author's role cannot be looked up. Run `ghconv doctor`."
    if entry.role in (Role.STRANGER, Role.VIEWER):
        return f"To let {entry.author.login} ask, add them to members. Then ask again."
    if verdict.action is Action.NOTE and entry.kind not in (Kind.CLOSED, Kind.REOPENED):
        return f"Write @{name} outside code and quotations: in a new comment, or in this one if it is yours."
    if "allowed_repos" in verdict.reason:
        return f"Add {entry.thread.repo.name} to allowed_repos."
    if "ghconv itself" in verdict.reason:
        return f"If {entry.author.login} is a person, set handle to another name."
    return "Nothing: such a message starts no turn."


def why_unheard(message: Message, cursor: Cursor | None, around: SystemState) -> tuple[str, str]:
    """Returns the cause and the remedy, for an allowed repository."""
    status, again = around.status, "Ask again in a new comment."
    sweep = status.last_sweep if status else None
    if cursor and message.created_at < cursor.started_at:
        first = stamp(cursor.started_at)
        return f"it is older than the repository's first sweep ({first}), and no webhook brought it", again
    names = (message.thread.repo.name.lower(), f"{message.thread.repo.owner}/*")
    failures = sweep.failures if sweep else {}
    if error := next((error for name, error in failures.items() if name.lower() in names), None):
        return f"no webhook brought it, and the repository cannot be swept: {error}", "Run `ghconv doctor`."
    if cursor is None:
        remedy = f"Check the hook with `ghconv doctor`, or poll. {_START} Then {again.lower()}"
        return "no webhook brought it, and the repository has never been swept", remedy
    if message.created_at >= cursor.checked_at:
        cause = f"no webhook brought it, and it is newer than the last sweep ({stamp(cursor.checked_at)})"
        wait, start = "Wait for the next sweep, or run `ghconv sweep`.", f"No worker is running. {_START}"
        return cause, around.workers.outage or (wait if around.workers.count else start)
    cause = "no webhook brought it, and GitHub's lists did not show it yet"
    return cause, f"They are read again within the hour. Or: {again}"
