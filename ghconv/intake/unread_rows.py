"""Has `status` show what polling could not read."""

from collections.abc import Collection
from datetime import timedelta

from ghconv.db.database import Database
from ghconv.db.problems import Problems
from ghconv.domain.threads import Repo

_ODD = "Polling could not read it, so a request in it may be unanswered. Ask again, and report the log."
_BROKEN = "The server fails when it is asked for this. Polling tries again, and hears the other threads."
_SHOWN_FOR = timedelta(days=7)


class UnreadRows:
    def __init__(self, database: Database) -> None:
        self._problems = Problems(database)

    async def report(self, repo: Repo, rows: Collection[str]) -> None:
        """Shows rows that were left out for good."""
        for row in rows:
            await self._problems.set(f"row:{repo.id}:{row}", f"{repo.name} ({row})", _ODD, _SHOWN_FOR)

    async def report_broken(self, repo: Repo, numbers: Collection[int]) -> None:
        """Shows the threads that are tried again, until a reading of the repository has none."""
        key = f"broken:{repo.id}:"
        if numbers:
            subject = ", ".join(f"{repo.name}#{number}" for number in sorted(numbers))
            await self._problems.set(key, subject, _BROKEN, _SHOWN_FOR)
        elif await self._problems.find(key):
            await self._problems.clear(key)
