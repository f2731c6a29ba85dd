"""Remembers whether ghconv had read outside text when it made a branch or a pull request.

What it wrote after that may repeat anyone's words. This outlasts forgetting, as the branch itself does.
"""

from sqlalchemy import Connection, select

from ghconv.db.database import Queries, reads, writes
from ghconv.db.tables import own_work
from ghconv.db.upsert import upsert
from ghconv.domain.threads import Repo

_REASON = "what ghconv wrote after it had read outside text"
_IS_STILL_INSIDE = ~own_work.c.outside


class OwnWork(Queries):
    """A branch is known by its name, and the text of a pull request by its marker."""

    @writes
    def note(self, db: Connection, repo: Repo, name: str, *, outside: bool) -> None:
        row = {"repo_id": repo.id, "name": name, "outside": outside}
        db.execute(upsert(db, own_work, "outside", where=_IS_STILL_INSIDE), row)

    @reads
    def is_inside(self, db: Connection, repo: Repo, name: str) -> bool:
        """Says whether ghconv is known to have made it, and from members' text alone."""
        query = select(own_work.c.outside).where(own_work.c.repo_id == repo.id, own_work.c.name == name)
        return db.scalar(query) is False

    @reads
    def outside_branches(self, db: Connection, repo: Repo) -> dict[str, str]:
        """Returns why the code of each is outside text."""
        query = select(own_work.c.name).where(own_work.c.repo_id == repo.id, own_work.c.outside)
        return {name: _REASON for name in db.scalars(query) if not name.startswith("<!--")}
