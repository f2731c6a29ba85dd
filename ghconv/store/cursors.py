from collections.abc import Collection
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, bindparam, select, update

from ghconv.domain.cursors import Cursor
from ghconv.domain.threads import Repo
from ghconv.store.database import Section, reads, writes
from ghconv.store.inbox import name_repos
from ghconv.store.tables import cursors, repos, threads
from ghconv.store.upsert import upsert


class Cursors(Section):
    @reads
    def get(self, db: Connection, repo: Repo) -> Cursor | None:
        return next(iter(_find(db, cursors.c.repo_id == repo.id)), None)

    @reads
    def all(self, db: Connection) -> list[Cursor]:
        """Of two that have borne one name, the later comes last."""
        return _find(db)

    @reads
    def in_conversation(self, db: Connection, since: datetime) -> set[int]:
        """The repositories where the bot has been asked."""
        return set(db.scalars(select(threads.c.repo_id).where(threads.c.asked_at > since)))

    @writes
    def start(self, db: Connection, new: Collection[Repo], at: datetime) -> None:
        """Only a time, and no message: so it cannot swallow a webhook that is on its way."""
        name_repos(db, new)
        times = {"started_at": at, "checked_at": at, "rechecked_at": at, "positions": {}}
        db.execute(upsert(db, cursors), [{"repo_id": repo.id, **times} for repo in new])

    @writes
    def advance(self, db: Connection, cursor: Cursor) -> None:
        """Only once all that was found up to it is stored."""
        name_repos(db, [cursor.repo])
        positions = {name: at.isoformat() for name, at in cursor.positions.items()}
        moved = {"rechecked_at": cursor.rechecked_at, "read_at": cursor.read_at, "positions": positions}
        db.execute(update(cursors).where(cursors.c.repo_id == cursor.repo.id).values(moved))

    @writes
    def mark_checked(self, db: Connection, repo_ids: Collection[int], at: datetime) -> None:
        change = update(cursors).where(cursors.c.repo_id == bindparam("repo"))
        db.execute(change, [{"repo": repo_id, "checked_at": at} for repo_id in repo_ids])


def _find(db: Connection, *where: ColumnElement[bool]) -> list[Cursor]:
    query = select(cursors, repos.c.name, repos.c.private).join_from(cursors, repos).where(*where)
    return [
        Cursor(
            repo=Repo(row.repo_id, row.name, row.private),
            started_at=row.started_at,
            checked_at=row.checked_at,
            rechecked_at=row.rechecked_at,
            read_at=row.read_at,
            positions={name: datetime.fromisoformat(at) for name, at in row.positions.items()},
        )
        for row in db.execute(query.order_by(repos.c.named_at))
    ]
