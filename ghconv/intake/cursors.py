"""Keeps how far the sweep has read each repository."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection, bindparam, select, update

from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import Condition, update_rows
from ghconv.db.tables import cursors, events, repos, threads
from ghconv.db.threads import name_repos
from ghconv.db.upsert import upsert
from ghconv.domain.threads import Repo


@dataclass(frozen=True, kw_only=True)
class Cursor:
    """How far the sweep has read one repository. Its times are by GitHub's clock."""

    repo: Repo
    started_at: datetime
    """All that is older is backlog, and is never answered by a sweep."""
    checked_at: datetime
    """When it was last asked whether anything had changed."""
    rechecked_at: datetime
    read_at: datetime | None = None
    """When all its lists were last read."""
    positions: Mapping[str, datetime] = field(default_factory=dict)
    """For each list, the newest time seen in it."""
    knows_heads: bool = False
    """The heads of all its open pull requests are stored, as a rule for pushes needs them to be."""

    @property
    def active_at(self) -> datetime | None:
        return max(self.positions.values(), default=None)


class Cursors(Queries):
    @reads
    def get(self, db: Connection, repo: Repo) -> Cursor | None:
        return next(iter(_find(db, cursors.c.repo_id == repo.id)), None)

    @reads
    def all(self, db: Connection) -> list[Cursor]:
        """Returns every cursor. Of two repositories that have borne one name, the later comes last."""
        return _find(db)

    @reads
    def in_conversation(self, db: Connection, since: datetime) -> set[int]:
        """Returns the repositories where the bot has been asked."""
        return set(db.scalars(select(threads.c.repo_id).where(threads.c.asked_at > since)))

    @writes
    def start(self, db: Connection, new: Collection[Repo], at: datetime) -> None:
        """Stores only a time and no event, so that it cannot swallow a webhook that is on its way."""
        name_repos(db, new)
        times = {"started_at": at, "checked_at": at, "rechecked_at": at, "positions": {}}
        db.execute(upsert(db, cursors), [{"repo_id": repo.id, **times} for repo in new])

    @writes
    def advance(self, db: Connection, cursor: Cursor) -> None:
        """Moves a cursor, which must wait until all that was found up to it is stored."""
        name_repos(db, [cursor.repo])
        positions = {name: at.isoformat() for name, at in cursor.positions.items()}
        moved = {"rechecked_at": cursor.rechecked_at, "read_at": cursor.read_at, "positions": positions}
        update_rows(db, cursors, cursors.c.repo_id == cursor.repo.id, knows_heads=cursor.knows_heads, **moved)

    @writes
    def mark_checked(self, db: Connection, repo_ids: Collection[int], at: datetime) -> None:
        change = update(cursors).where(cursors.c.repo_id == bindparam("repo"))
        db.execute(change, [{"repo": repo_id, "checked_at": at} for repo_id in repo_ids])

    @reads
    def watermark(self, db: Connection) -> str | None:
        """Names the newest event. An earlier copy of the store, or another store, lacks it."""
        newest = select(events.c.id, events.c.stored_at).order_by(events.c.id.desc()).limit(1)
        row = db.execute(newest).first()
        return f"{row.id} {row.stored_at.isoformat()}" if row else None

    @reads
    def has_reached(self, db: Connection, watermark: str) -> bool:
        event_id, _, stored_at = watermark.partition(" ")
        found = db.scalar(select(events.c.stored_at).where(events.c.id == int(event_id)))
        return found is not None and found.isoformat() == stored_at


def _find(db: Connection, *where: Condition) -> list[Cursor]:
    query = select(cursors, repos.c.name, repos.c.private).join_from(cursors, repos).where(*where)
    return [
        Cursor(
            repo=Repo(row.repo_id, row.name, row.private),
            started_at=row.started_at,
            checked_at=row.checked_at,
            rechecked_at=row.rechecked_at,
            read_at=row.read_at,
            knows_heads=bool(row.knows_heads),
            positions={name: datetime.fromisoformat(at) for name, at in row.positions.items()},
        )
        for row in db.execute(query.order_by(repos.c.named_at))
    ]
