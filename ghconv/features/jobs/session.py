"""Gives a round a session of the job's own, which is told only what members wrote or were shown.

The one exception is the issue that the job is to work on. Whatever else is outside text comes in only if the
model fetches it, and its commits then wait.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from sqlalchemy import Connection

from ghconv.access.provenance import OwnWork, Provenance, add_provenance, stored_provenance
from ghconv.agent.history import History
from ghconv.agent.turn import Turn, TurnSession
from ghconv.db.database import Database
from ghconv.db.rows import update_rows
from ghconv.db.tables import jobs
from ghconv.domain.effects import Effect
from ghconv.domain.errors import DeniedError
from ghconv.domain.messages import Message
from ghconv.domain.people import Principal
from ghconv.domain.sessions import ClassifiedText, LiveThread
from ghconv.domain.tasks import Task
from ghconv.engine.effects import Effects
from ghconv.features.conversation.briefing import Briefer, Briefing, TurnRequest
from ghconv.features.jobs.job import Job, Round
from ghconv.features.jobs.mandate import Seen
from ghconv.features.jobs.store import Jobs
from ghconv.features.lookups.workspace import use_work_trees_of
from ghconv.github import GitHub
from ghconv.text.marker import marker_in

MADE_PUBLIC = "it has read private text, and this repository is public now"


async def holds_private_text_in_public(github: GitHub, job: Job) -> bool:
    return bool(job.provenance.private) and not (await github.repo(job.thread.repo.name)).private


@dataclass(kw_only=True)
class JobSession(TurnSession):
    job: Job

    def store(self, db: Connection, read: Provenance) -> None:
        """Marks the job's threads too, since their own sessions take what it posts there for their words."""
        job, is_it = self.job, jobs.c.id == self.job.id
        for thread_id in {job.thread_id, job.task.thread_id, self.thread_id or job.thread_id}:
            add_provenance(db, thread_id, read)
        if read.outside:
            update_rows(db, jobs, is_it, jobs.c.outside.is_(None), outside=read.outside)
        update_rows(db, jobs, is_it, jobs.c.private < read.private, private=read.private)


@dataclass(frozen=True, kw_only=True)
class JobBriefer(Briefer):
    job: Job
    turn: Round
    seen: Seen
    told_apart: frozenset[str]
    """The keys of the comments that the round is told as requests, and so not among the others."""

    @classmethod
    async def in_place_of(cls, threads_own: Briefer, job: Job, turn: Round, seen: Seen) -> Self:
        database, access, thread = threads_own.database, threads_own.access, threads_own.thread
        if await holds_private_text_in_public(access.github, job):
            raise DeniedError(MADE_PUBLIC)
        memory = await History(database).memory_of(threads_own.thread_id, turn.session)
        comments = await Jobs(database).comments_for(job)
        told_apart = {comment.event.key for comment in comments if comment.event}
        if turn.cause.is_the_order:
            told_apart.add(job.ordered_by.key)
        return cls(
            database=database,
            access=replace(
                access, own_work=OwnWork(database, {(thread.repo.id, name) for name in seen.names})
            ),
            thread_id=threads_own.thread_id,
            thread=thread,
            memory=replace(memory, provenance=job.provenance),
            own_markers=await _markers_from_members_text(database, job),
            job=job,
            turn=turn,
            seen=seen,
            told_apart=frozenset(told_apart),
        )

    def new_turn(self, principal: Principal, key: str, task: Task | None) -> Turn:
        session = JobSession(
            self.thread_id, self.memory.provenance, self.own_markers, self.turn.session, job=self.job
        )
        repos = self.access.repos_for(principal, self.thread)
        turn = Turn(repos=repos, database=self.database, task=task, key=key, session=session)
        use_work_trees_of(turn, self.thread_id)
        return turn

    async def brief(self, request: TurnRequest, live: LiveThread, *, tokens: int) -> Briefing:
        whole = await super().brief(request, live, tokens=tokens)
        opening = whole.opening
        # The job needs the text that it was started on, until an approval has shown what it made of that.
        is_needed = self.thread_id == self.job.thread_id and not self.seen.names
        if opening and opening.outside and not is_needed:
            opening = None
        kept_current = await Effects(self.database).kept_current(self.thread)
        is_outside_anyway = bool(self.memory.provenance.outside or (opening and opening.outside))

        def is_told(said: ClassifiedText) -> bool:
            if said.comment.key in self.told_apart:
                return False
            is_ours = said.role is None
            if is_ours and (self.memory.transcripts or marker_in(said.comment.body) in kept_current):
                return False
            return is_outside_anyway or not said.outside

        return replace(
            whole,
            opening=opening,
            earlier=list(filter(is_told, whole.earlier)),
            with_images=[said for said in whole.with_images if is_outside_anyway or not said.outside],
        )

    async def _replies_to_tell(self, news: Sequence[Message]) -> dict[str, str]:
        """Offers all of them, since this session has not written them."""
        return {marker: each.body for each in news if (marker := marker_in(each.body))}

    async def _untold_outcomes(self) -> list[Effect]:
        return self.job.untold_decisions(
            [each for each in self.job.rounds if each.session == self.turn.session]
        )


async def _markers_from_members_text(database: Database, job: Job) -> frozenset[str]:
    """Returns the markers of our posts in those of the job's threads where no outside text was read.

    What ghconv has posted in a thread may repeat any outside text that any session has read there.
    """
    markers = frozenset[str]()
    for thread_id in {job.thread_id, job.pull_id or job.thread_id}:
        # A turn stores what it has read before it posts, so in this order no post is missed.
        posted = await Effects(database).markers(thread_id)
        if not (await database.read(partial(stored_provenance, thread_id=thread_id))).outside:
            markers |= posted
    return await OwnWork(database).without_outside(job.thread.repo, markers)
