"""Stores how far the sweep has read each repository: its lists, its discussions and its heads."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Connection, bindparam, delete, select, update

from ghconv.db.database import Database, Queries, reads, writes
from ghconv.db.rows import Condition, update_rows, upsert
from ghconv.db.tables import cursors, discussion_cursors, events, heads, repos, threads
from ghconv.db.threads import name_repos
from ghconv.domain.threads import Repo, Thread


@dataclass(frozen=True, kw_only=True)
class Cursor:
    """Says how far the sweep has read one repository's lists. Its times are by GitHub's clock."""

    repo: Repo
    started_at: datetime
    """All that is older is backlog, and is never answered by a sweep."""
    checked_at: datetime
    """When it was last asked whether anything had changed."""
    rechecked_at: datetime
    read_at: datetime | None = None
    """When all its lists were last read."""
    positions: Mapping[str, datetime] = field(default_factory=dict)
    """The newest time that was seen in each list."""
    knows_heads: bool = False
    """The heads of all its open pull requests are stored, as a rule for pushes needs them to be."""

    @property
    def active_at(self) -> datetime | None:
        return max(self.positions.values(), default=None)


class Cursors(Queries):
    @reads
    def get(self, db: Connection, repo: Repo) -> Cursor | None:
        return next(iter(_find_cursors(db, cursors.c.repo_id == repo.id)), None)

    @reads
    def all(self, db: Connection) -> list[Cursor]:
        """Returns every cursor. Of two repositories that have borne one name, the later comes last."""
        return _find_cursors(db)

    @reads
    def in_conversation(self, db: Connection, since: datetime) -> set[int]:
        """Returns the repositories where the bot has been asked."""
        return set(db.scalars(select(threads.c.repo_id).where(threads.c.asked_at > since)))

    @writes
    def start(self, db: Connection, new: Collection[Repo], at: datetime) -> None:
        """Gives repositories their cursors. It stores no event, so it cannot swallow a webhook on its way."""
        name_repos(db, new)
        times = {"started_at": at, "checked_at": at, "rechecked_at": at, "positions": {}}
        db.execute(upsert(db, cursors), [{"repo_id": repo.id, **times} for repo in new])

    @writes
    def advance(self, db: Connection, cursor: Cursor) -> None:
        """Moves a cursor. Call it only once all that was found up to there is stored."""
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
        """Says whether the store has the event that a watermark names."""
        event_id, _, stored_at = watermark.partition(" ")
        found = db.scalar(select(events.c.stored_at).where(events.c.id == int(event_id)))
        return found is not None and found.isoformat() == stored_at


def _find_cursors(db: Connection, *where: Condition) -> list[Cursor]:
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


class Availability(StrEnum):
    """Says whether a repository's discussions can be read."""

    ON = "on"
    OFF = "off"
    REFUSED = "refused"  # They are switched on, but the credential lacks the permission.


@dataclass(frozen=True, kw_only=True)
class DiscussionCursor:
    """Says how far the sweep has read one repository's discussions. Its times are by GitHub's clock."""

    repo_id: int
    availability: Availability
    started_at: datetime
    """All that is older is backlog. It moves on until the first reading, and while Discussions are off."""
    checked_at: datetime
    """All that came before this is stored, except in the discussions that are unread."""
    tried_at: datetime | None
    """When the repository last had its turn, whether or not that went well."""
    unread: Mapping[int, datetime] = field(default_factory=dict)
    """The numbers of the changed discussions, in the order to read them, and since when each has news."""

    @property
    def was_ever_read(self) -> bool:
        return self.checked_at > self.started_at

    @property
    def failed_last_time(self) -> bool:
        if self.availability is not Availability.ON or self.tried_at is None:
            return False
        return self.tried_at > self.checked_at


class DiscussionCursors(Queries):
    @reads
    def get(self, db: Connection, repo: Repo) -> DiscussionCursor | None:
        return _find_discussion_cursors(db, discussion_cursors.c.repo_id == repo.id).get(repo.id)

    @reads
    def all(self, db: Connection) -> dict[int, DiscussionCursor]:
        return _find_discussion_cursors(db)

    @reads
    def in_conversation(self, db: Connection, since: datetime) -> dict[int, set[int]]:
        """Returns, by repository, the numbers of the discussions in which the bot has been asked."""
        asked = select(threads.c.repo_id, threads.c.number).where(
            threads.c.asked_at > since, threads.c.category.is_not(None)
        )
        found = defaultdict(set)
        for repo_id, number in db.execute(asked):
            found[repo_id].add(number)
        return dict(found)

    @writes
    def save(self, db: Connection, cursors: Collection[DiscussionCursor]) -> None:
        changing = ("availability", "started_at", "checked_at", "tried_at", "unread")
        rows = [
            vars(cursor) | {"unread": [(number, at.isoformat()) for number, at in cursor.unread.items()]}
            for cursor in cursors
        ]
        db.execute(upsert(db, discussion_cursors, *changing), rows)


def _find_discussion_cursors(db: Connection, *where: Condition) -> dict[int, DiscussionCursor]:
    return {
        row.repo_id: DiscussionCursor(
            repo_id=row.repo_id,
            availability=Availability(row.availability),
            started_at=row.started_at,
            checked_at=row.checked_at,
            tried_at=row.tried_at,
            unread={number: datetime.fromisoformat(at) for number, at in row.unread or ()},
        )
        for row in db.execute(select(discussion_cursors).where(*where))
    }


async def heard_since(database: Database, thread: Thread) -> datetime | None:
    """Returns since when polling hears a thread, if it has begun to. All that is older is backlog."""
    stored = DiscussionCursors(database) if thread.is_discussion else Cursors(database)
    cursor = await stored.get(thread.repo)
    return cursor.started_at if cursor else None


class Heads(Queries):
    """Stores where the head of each open pull request was last seen. By that the sweep tells a push."""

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
