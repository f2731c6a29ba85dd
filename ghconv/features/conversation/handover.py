"""Begins the session of a pull request that ghconv opened with the thread that asked for it."""

from dataclasses import dataclass

from sqlalchemy import Connection, literal, select

from ghconv.agent.history import add_readings
from ghconv.agent.summary import in_short
from ghconv.agent.tags import tag
from ghconv.agent.turn import Turn
from ghconv.db.rows import find_thread, upsert
from ghconv.db.tables import effects, note_readings, readings, threads, turns
from ghconv.domain.errors import GitHubError
from ghconv.domain.messages import Message
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Thread
from ghconv.engine.transitions import check_version
from ghconv.features.coding.senders import NewPull
from ghconv.features.conversation.briefing import Briefer
from ghconv.features.forgetting.reviser import Reviser, read_thread
from ghconv.offloading import off_loop
from ghconv.text.marker import marker_for, marker_in

_KEY = "handover"
_BEGINS = (
    "You opened this pull request because of {thread}. What was said, found and decided there follows. Its "
    "requests are answered, and your tools now default to the pull request."
)
_ENDS = "That is all from {thread}."


@dataclass(frozen=True)
class Handover:
    """Holds the session that asked for a pull request."""

    origin: Briefer
    replies: list[Message]
    """They are ghconv's own comments in that thread."""

    async def tell(self, turn: Turn, room: int) -> dict[str, str]:
        """Returns the text by its key. The turn takes over that session's provenance and readings."""
        memory, thread = self.origin.memory, self.origin.thread.ref
        if not memory.transcripts or (
            memory.provenance.is_from_elsewhere and turn.principal.serves_an_outsider
        ):
            return {}
        await turn.record(memory.provenance)
        if task := turn.task:
            await turn.database.write(lambda db: self._inherit_readings(db, task, turn))
        earlier = await off_loop(in_short, memory.transcripts, room, outside=memory.provenance.outside)
        begins, ends = (tag("event", text.format(thread=thread)) for text in (_BEGINS, _ENDS))
        return {_KEY: "\n\n".join([begins, earlier, ends])}

    def _inherit_readings(self, db: Connection, task: Task, turn: Turn) -> None:
        """What is later removed from that thread, or forgotten there, must leave this session too."""
        check_version(db, task)
        theirs = select(turns.c.task_id).where(turns.c.thread_id == self.origin.thread_id)
        copied = [column for column in readings.c if column.name not in ("id", "task_id")]
        texts = select(literal(task.id), *copied).where(readings.c.task_id.in_(theirs)).distinct()
        db.execute(readings.insert().from_select([readings.c.task_id, *copied], texts))
        add_readings(db, task, self.replies, turn.settings.secrets())
        notes = select(literal(task.id), note_readings.c.note_id).where(note_readings.c.task_id.in_(theirs))
        db.execute(upsert(db, note_readings).from_select(["task_id", "note_id"], notes.distinct()))


async def find_handover(briefer: Briefer, reviser: Reviser, running: int | None) -> Handover | None:
    """Returns the session that asked for this pull request, unless it has been told or is not to be."""
    pull, memory, access = briefer.thread, briefer.memory, briefer.access
    marker = marker_in(pull.body) if pull.is_pull else None
    if not marker or _KEY in memory.heard or memory.forgotten_at:
        return None
    found = await briefer.database.read(lambda db: _asked_for_in(db, pull, marker))
    if found is None or not pull.author.is_same(await access.github.me()):  # Anyone can copy a marker.
        return None
    thread_id, thread = found
    try:
        live = await read_thread(access.github, thread)
    except GitHubError as error:
        if error.retryable and not thread.kind.has_its_own_outages:
            raise
        return None  # Nobody can tell what has been removed from it. A later turn tries again.
    await reviser.catch_up(thread_id, live, running)
    origin = await Briefer.of(briefer.database, access, thread_id, live.opening.thread)
    return Handover(origin, [each for each in live.comments if marker_in(each.body) in origin.own_markers])


def _asked_for_in(db: Connection, pull: Thread, marker: str) -> tuple[int, Thread] | None:
    """Only a thread of the same repository counts, since another one can have other readers."""
    asked = select(effects.c.key, effects.c.thread_id).join_from(effects, threads)
    here = (effects.c.kind == NewPull.KIND, threads.c.repo_id == pull.repo.id, ~threads.c.blank)
    for key, thread_id in db.execute(asked.where(*here)).all():
        if marker_for(key) == marker:
            return thread_id, find_thread(db, thread_id)
    return None
