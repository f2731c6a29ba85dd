"""Says whose text a session has read, and what follows from that for its writes, links and branches.

A session's provenance only grows, until the session is forgotten. It is stored before the model sees the text
that adds to it, so a crash cannot lose it.
"""

from collections.abc import Collection
from dataclasses import dataclass
from enum import IntEnum
from urllib.parse import urlsplit

from sqlalchemy import Connection, select

from ghconv.db.database import Database, Queries, reads, writes
from ghconv.db.rows import THREAD, update_row, update_rows, upsert
from ghconv.db.tables import effects, note_readings, notes, own_work, threads, turns
from ghconv.domain.threads import Repo, Thread
from ghconv.text.marker import marker_for


class Private(IntEnum):
    """Says what private text was read. Each level brings the limits of those below it."""

    NOTHING = 0
    AT_HOME = 1
    """Text that must not come out even if the thread's repository is made public, such as a private note."""
    FROM_ELSEWHERE = 2
    """Text from another private repository, or from a server that is not public."""


@dataclass(frozen=True)
class Provenance:
    """Describes a text, or all that a session has read. By default that is what members wrote in public."""

    outside: str | None = None
    """Names the first text that no member wrote."""
    private: Private = Private.NOTHING
    untrusted_tools: bool = False
    """Says that an untrusted server has described tools. That ends with the turn, as the descriptions do."""

    def __or__(self, later: "Provenance") -> "Provenance":
        return Provenance(
            outside=self.outside or later.outside,
            private=max(self.private, later.private),
            untrusted_tools=self.untrusted_tools or later.untrusted_tools,
        )

    @property
    def is_from_elsewhere(self) -> bool:
        return self.private is Private.FROM_ELSEWHERE


FROM_MEMBERS = Provenance()
PRIVATE_AT_HOME = Provenance(private=Private.AT_HOME)
PRIVATE_FROM_ELSEWHERE = Provenance(private=Private.FROM_ELSEWHERE)


def why_write_waits(read: Provenance, target: Repo, home: Repo | None) -> str | None:
    """Says why a write to `target` must wait for a person, from a thread in `home`, if it must."""
    if (read.private and not target.private) or (home and target.is_more_open_than(home)):
        return "it could carry private text to a public repository"
    if read.outside:
        return f"this session has read outside text ({read.outside})"
    return None


def why_note_waits(read: Provenance) -> str | None:
    """Says why a note waits when another write would not. Every later turn follows it, an outsider's too."""
    if read.is_from_elsewhere:
        return "this session has read private text from beyond this repository"
    if read.untrusted_tools:
        return "an MCP server that is not trusted has described its tools"
    return None


def link_host(read: Provenance, thread: Thread | None, site: str) -> str | None:
    """Returns the one host that may be linked to, if outside text could make a link leak private text."""
    if read.outside and thread and (thread.repo.private or read.is_from_elsewhere):
        return urlsplit(site).netloc
    return None


_MARKS = select(threads.c.outside, threads.c.confidential).where(threads.c.id == THREAD)
_A_PRIVATE_NOTE = (
    select(notes.c.id)
    .select_from(turns.join(note_readings, note_readings.c.task_id == turns.c.task_id))
    .join(notes, notes.c.id == note_readings.c.note_id)
    .where(turns.c.thread_id == THREAD, notes.c.private)
    .limit(1)
)


def stored_provenance(db: Connection, thread_id: int) -> Provenance:
    """Returns a session's provenance. Private notes are found by the record of which turn was told which."""
    marks = db.execute(_MARKS, {"thread": thread_id}).one()
    if marks.confidential:
        return Provenance(marks.outside, Private.FROM_ELSEWHERE)
    if db.scalar(_A_PRIVATE_NOTE, {"thread": thread_id}) is not None:
        return Provenance(marks.outside, Private.AT_HOME)
    return Provenance(marks.outside)


def add_provenance(db: Connection, thread_id: int, read: Provenance) -> None:
    if read.outside:
        update_rows(db, threads, threads.c.id == thread_id, threads.c.outside.is_(None), outside=read.outside)
    if read.is_from_elsewhere:
        update_row(db, threads, thread_id, confidential=True)


def clear_provenance(db: Connection, thread_id: int) -> None:
    """Lets a session start over. Its posts stay on the forge, so `OwnWork` remembers if they are outside."""
    posted = select(threads.c.repo_id, effects.c.key).join_from(effects, threads)
    for repo_id, key in db.execute(posted.where(threads.c.id == thread_id, threads.c.outside != "")).all():
        _note(db, repo_id, marker_for(key), outside=True)
    update_row(db, threads, thread_id, outside=None, confidential=False)


_WRITTEN_AFTER_OUTSIDE_TEXT = "what ghconv wrote after it had read outside text"
_PUSHED_UNSEEN = "unseen:"  # No branch has a colon in its name.
_NOT_SHOWN = "unshown:"
_IS_STILL_INSIDE = ~own_work.c.outside


def _note(db: Connection, repo_id: int, name: str, *, outside: bool) -> None:
    row = {"repo_id": repo_id, "name": name, "outside": outside}
    db.execute(upsert(db, own_work, "outside", where=_IS_STILL_INSIDE), row)


class OwnWork(Queries):
    """Remembers whether ghconv had read outside text when it made a branch or a text.

    What it wrote after that may repeat anyone's words. This outlasts forgetting, as the branch itself does. A
    branch is known by its name, and a pull request's text, a finding or a comment by its marker.
    """

    def __init__(self, database: Database, seen: Collection[tuple[int, str]] = ()) -> None:
        """`seen` has those that count as members' text all the same, each after its repository's id."""
        super().__init__(database)
        self._seen = seen

    @writes
    def note(self, db: Connection, repo: Repo, name: str, *, outside: bool) -> None:
        _note(db, repo.id, name, outside=outside)

    @reads
    def is_inside(self, db: Connection, repo: Repo, name: str) -> bool:
        """Says whether ghconv is known to have made it, and from members' text alone."""
        return self._was_outside(db, repo, name) is False

    @reads
    def why_outside(self, db: Connection, repo: Repo, branch: str) -> str | None:
        """Says why a branch's code is outside text, if ghconv wrote to it after it had read some."""
        return _WRITTEN_AFTER_OUTSIDE_TEXT if self._was_outside(db, repo, branch) else None

    @reads
    def without_outside(self, db: Connection, repo: Repo, markers: frozenset[str]) -> frozenset[str]:
        """Leaves out the markers of those texts that are known to have followed outside text."""
        noted = (own_work.c.repo_id == repo.id, own_work.c.outside)
        return markers - set(db.scalars(select(own_work.c.name).where(*noted))) if markers else markers

    async def note_unshown(self, repo: Repo, name: str) -> None:
        """Records that a branch or a text gets something after outside text that no approval shows whole."""
        await self.note(repo, _NOT_SHOWN + name, outside=True)

    @reads
    def has_unshown(self, db: Connection, repo: Repo, name: str) -> bool:
        return bool(self._was_outside(db, repo, _NOT_SHOWN + name))

    async def note_unseen_push(self, repo: Repo, branch: str) -> None:
        """Records that a commit which nobody has approved goes to a person's branch."""
        await self.note(repo, _PUSHED_UNSEEN + branch, outside=False)

    @reads
    def pushed_to_unseen(self, db: Connection, repo: Repo) -> list[str]:
        """Returns those of people's branches that have got such a commit."""
        noted = (own_work.c.repo_id == repo.id, own_work.c.name.startswith(_PUSHED_UNSEEN))
        names = db.scalars(select(own_work.c.name).where(*noted))
        return [name.removeprefix(_PUSHED_UNSEEN) for name in names]

    def _was_outside(self, db: Connection, repo: Repo, name: str) -> bool | None:
        if (repo.id, name) in self._seen:
            return False
        query = select(own_work.c.outside).where(own_work.c.repo_id == repo.id, own_work.c.name == name)
        outside: bool | None = db.scalar(query)
        return outside
