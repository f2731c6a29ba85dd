"""Keeps how far the sweep has read each repository's discussions, and whether it can."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Connection, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import Condition
from ghconv.db.tables import discussion_cursors, threads
from ghconv.db.upsert import upsert
from ghconv.domain.threads import Repo


class Availability(StrEnum):
    ON = "on"
    OFF = "off"
    REFUSED = "refused"  # They are switched on, but the credential lacks the permission.


@dataclass(frozen=True, kw_only=True)
class DiscussionCursor:
    """Its times are by GitHub's clock."""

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
        return (
            self.availability is Availability.ON
            and self.tried_at is not None
            and self.tried_at > self.checked_at
        )


class DiscussionCursors(Queries):
    @reads
    def get(self, db: Connection, repo: Repo) -> DiscussionCursor | None:
        return _find(db, discussion_cursors.c.repo_id == repo.id).get(repo.id)

    @reads
    def all(self, db: Connection) -> dict[int, DiscussionCursor]:
        return _find(db)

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


def _find(db: Connection, *where: Condition) -> dict[int, DiscussionCursor]:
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
