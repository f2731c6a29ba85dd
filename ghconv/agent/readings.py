"""Which texts from GitHub each turn was given."""

from collections.abc import Collection, Iterable

from sqlalchemy import ColumnElement, Connection, bindparam, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.tables import readings, repos, tasks
from ghconv.db.threads import name_repos
from ghconv.domain.messages import Kind, Message
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Repo, Thread
from ghconv.engine.transitions import check_version
from ghconv.redaction import redact

_ADD = readings.insert()
_OF_TURN = select(readings.c.key, readings.c.text).where(readings.c.task_id == bindparam("turn"))
_ELSEWHERE = (
    select(readings.c.repo_id, repos.c.name, repos.c.private, readings.c.number)
    .join_from(readings, tasks)
    .join(repos, repos.c.id == readings.c.repo_id)
    .where(tasks.c.thread_id == bindparam("thread"), ~readings.c.title_only)
    .distinct()
)


class Readings(Queries):
    @writes
    def add(self, db: Connection, turn: Task, texts: Collection[Message]) -> None:
        """Records texts before the model sees them."""
        check_version(db, turn)
        name_repos(db, {text.thread.repo for text in texts} - {turn.thread.repo})
        add_readings(db, turn, texts, self.database.secrets())

    @writes
    def add_titles(self, db: Connection, turn: Task, listed: Iterable[Thread]) -> None:
        check_version(db, turn)
        titles = ((thread, f"{Kind.OPENED}:{thread.key}", thread.title) for thread in listed)
        _add(db, turn, titles, self.database.secrets(), title_only=True)

    @reads
    def threads_read(self, db: Connection, thread_id: int) -> list[tuple[Repo, int]]:
        """Returns the repository and number of each thread of which a session read more than the title."""
        return [(Repo(*row[:3]), row.number) for row in db.execute(_ELSEWHERE, {"thread": thread_id})]


def add_readings(db: Connection, turn: Task, texts: Iterable[Message], secrets: Collection[str]) -> None:
    written = ((text.thread, text.key, text.text) for text in texts if text.kind.is_text)
    _add(db, turn, written, secrets, title_only=False)


def _add(
    db: Connection,
    turn: Task,
    texts: Iterable[tuple[Thread, str, str]],
    secrets: Collection[str],
    *,
    title_only: bool,
) -> None:
    known = {(row.key, row.text) for row in db.execute(_OF_TURN, {"turn": turn.id})}
    rows = [
        {"task_id": turn.id, "repo_id": thread.repo.id, "number": thread.number}
        | {"key": key, "text": clean, "title_only": title_only}
        for thread, key, text in texts
        if (key, clean := redact(text, secrets)) not in known
    ]
    if rows:
        db.execute(_ADD, rows)


def readings_of(thread: Thread) -> ColumnElement[bool]:
    """Whichever session it was that read them."""
    return (readings.c.repo_id == thread.repo.id) & (readings.c.number == thread.number)
