"""Gathers what a turn is told besides its thread: guidance, images, and the thread that led to it.

The session of a pull request that ghconv opened begins with a handover from the thread that asked for it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, literal, select

from ghconv.access.provenance import Provenance
from ghconv.agent.guidance import Guidance
from ghconv.agent.history import add_readings
from ghconv.agent.tags import tag
from ghconv.agent.turn import Turn
from ghconv.db.rows import find_thread, upsert
from ghconv.db.tables import effects, note_readings, readings, threads, turns
from ghconv.domain.attachments import Attachment
from ghconv.domain.errors import GitHubError
from ghconv.domain.messages import Message
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Thread
from ghconv.engine.transitions import check_version
from ghconv.event_loop import off_loop
from ghconv.features.coding.pulls import NewPull
from ghconv.features.conversation.briefing import Briefer, Briefing
from ghconv.features.conversation.images import images_of
from ghconv.features.feature import Services
from ghconv.features.forgetting.reviser import Reviser, read_thread
from ghconv.text.marker import marker_for, marker_in

_LONGEST_HANDOVER = 30_000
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
    """ghconv's own comments in that thread."""

    async def tell(self, turn: Turn, room: int) -> dict[str, str]:
        """Returns the text by its key. The turn takes over that session's provenance and readings."""
        from ghconv.agent.summary import in_short  # It needs the model's library, which is slow to import.

        memory, thread = self.origin.memory, self.origin.thread.ref
        is_kept_back = memory.provenance.is_from_elsewhere and turn.principal.serves_an_outsider
        if is_kept_back or not memory.transcripts:
            return {}
        await turn.record(memory.provenance)
        if task := turn.task:
            await turn.database.write(lambda db: self._inherit_readings(db, task, turn))
        earlier = await off_loop(in_short, memory.transcripts, room, outside=memory.provenance.outside)
        begins, ends = (tag("event", text.format(thread=thread)) for text in (_BEGINS, _ENDS))
        return {_KEY: "\n\n".join([begins, earlier, ends])}

    def _inherit_readings(self, db: Connection, task: Task, turn: Turn) -> None:
        """Copies the record of what was read, so that what is later removed there leaves this session too."""
        check_version(db, task)
        theirs = select(turns.c.task_id).where(turns.c.thread_id == self.origin.thread_id)
        copied = [column for column in readings.c if column.name not in ("id", "task_id")]
        texts = select(literal(task.id), *copied).where(readings.c.task_id.in_(theirs)).distinct()
        db.execute(readings.insert().from_select([readings.c.task_id, *copied], texts))
        add_readings(db, task, self.replies, turn.settings.secrets())
        notes = select(literal(task.id), note_readings.c.note_id).where(note_readings.c.task_id.in_(theirs))
        db.execute(upsert(db, note_readings).from_select(["task_id", "note_id"], notes.distinct()))


async def find_handover(briefer: Briefer, reviser: Reviser, running: int | None) -> Handover | None:
    """Returns the session that asked for this pull request, unless it was told already or is forgotten."""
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
    """Finds the thread that asked for a pull request, in its repository only: others have other readers."""
    asked = select(effects.c.key, effects.c.thread_id).join_from(effects, threads)
    here = (effects.c.kind == NewPull.KIND, threads.c.repo_id == pull.repo.id, ~threads.c.blank)
    for key, thread_id in db.execute(asked.where(*here)).all():
        if marker_for(key) == marker:
            return thread_id, find_thread(db, thread_id)
    return None


@dataclass(frozen=True)
class Background:
    """Holds what a turn is told besides its briefing."""

    attachments: Sequence[Attachment]
    texts: dict[str, str]
    """Each of these is told once in a session, by its key."""
    guided: Collection[str]
    """The paths of the folders' guidance among those texts."""


async def gather_background(
    services: Services, turn: Turn, briefing: Briefing, handover: Handover | None
) -> Background:
    """Gathers what goes with a briefing, and records in the turn whose text both of them hold."""
    await turn.record(Provenance(briefing.outside))
    room = services.agent.room(turn.settings)  # In tokens. As many characters fill about a third of it.
    asked, guidance, beside_the_hunk = briefing.request.comment, [], {}
    try:
        guidance = await turn.state(Guidance).at_the_top(room // 2)
        if asked and asked.hunk:
            beside_the_hunk = await turn.state(Guidance).beside([asked.hunk.path], room // 4)
    except GitHubError as error:  # A credential that may not read the code can still answer.
        if error.retryable:
            raise
    images = await images_of(turn, briefing.with_images, room, can_see=services.agent.can_see(turn.settings))
    texts = await handover.tell(turn, min(room, _LONGEST_HANDOVER)) if handover else {}
    texts |= {f"guidance:{each.name}": each.text for each in beside_the_hunk.values()}
    return Background([*guidance, *images], texts, beside_the_hunk.keys())
