"""Keeps where the head of each open pull request was last seen. By that the sweep tells a push."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from sqlalchemy import Connection, delete, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.tables import heads
from ghconv.db.upsert import upsert
from ghconv.domain.issues import Issue
from ghconv.domain.messages import Message, Pushed
from ghconv.domain.people import GHOST
from ghconv.domain.threads import Repo, Thread


def pushes(repo: Repo, pulls: Iterable[Issue], known: Mapping[int, str], known_at: datetime) -> list[Message]:
    """A list does not say who pushed. A head that is seen for the first time is not known to have moved.

    A head can move before its pull request's time does, so no push counts as older than `known_at`.
    """
    return [
        Pushed(pull.head_sha).message(pull.thread(repo), GHOST, max(pull.updated_at, known_at), pull.url)
        for pull in pulls
        if pull.state == "open" and pull.head_sha and known.get(pull.number, pull.head_sha) != pull.head_sha
    ]


class Heads(Queries):
    @reads
    def of(self, db: Connection, repo: Repo) -> dict[int, str]:
        return dict(db.execute(select(heads.c.number, heads.c.sha).where(heads.c.repo_id == repo.id)).all())

    @writes
    def move(self, db: Connection, repo: Repo, seen: Mapping[int, str | None]) -> None:
        """Records heads, once their pushes are stored. `None` is for a closed pull request."""
        closed = [number for number, sha in seen.items() if sha is None]
        db.execute(delete(heads).where(heads.c.repo_id == repo.id, heads.c.number.in_(closed)))
        if rows := [{"repo_id": repo.id, "number": n, "sha": sha} for n, sha in seen.items() if sha]:
            db.execute(upsert(db, heads, "sha"), rows)

    @writes
    def note_first(self, db: Connection, thread: Thread, sha: str) -> None:
        """Records the head of a pull request that no sweep has seen yet."""
        db.execute(upsert(db, heads), {"repo_id": thread.repo.id, "number": thread.number, "sha": sha})

    @writes
    def drop(self, db: Connection, repo: Repo) -> None:
        db.execute(delete(heads).where(heads.c.repo_id == repo.id))
