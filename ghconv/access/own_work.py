"""Remembers whether ghconv had read outside text when it made a branch or a pull request.

What it wrote after that may repeat anyone's words. This outlasts forgetting, as the branch itself does.
"""

from sqlalchemy import Connection, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import upsert
from ghconv.db.tables import own_work
from ghconv.domain.threads import Repo

_REASON = "what ghconv wrote after it had read outside text"
_IS_STILL_INSIDE = ~own_work.c.outside


class OwnWork(Queries):
    """A branch is known by its name, and a pull request's text or a finding by its marker."""

    @writes
    def note(self, db: Connection, repo: Repo, name: str, *, outside: bool) -> None:
        row = {"repo_id": repo.id, "name": name, "outside": outside}
        db.execute(upsert(db, own_work, "outside", where=_IS_STILL_INSIDE), row)

    @reads
    def is_inside(self, db: Connection, repo: Repo, name: str) -> bool:
        """Says whether ghconv is known to have made it, and from members' text alone."""
        return _was_outside(db, repo, name) is False

    @reads
    def why_outside(self, db: Connection, repo: Repo, branch: str) -> str | None:
        """Says why a branch's code is outside text, if ghconv wrote to it after it had read some."""
        return _REASON if _was_outside(db, repo, branch) else None


def _was_outside(db: Connection, repo: Repo, name: str) -> bool | None:
    query = select(own_work.c.outside).where(own_work.c.repo_id == repo.id, own_work.c.name == name)
    outside: bool | None = db.scalar(query)
    return outside
