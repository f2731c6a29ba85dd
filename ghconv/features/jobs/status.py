"""Keeps the one comment that shows a job: its state, its rounds, its spend and its plan."""

from dataclasses import dataclass

from sqlalchemy import Connection

from ghconv.domain.clock import now
from ghconv.domain.effects import Effect
from ghconv.domain.threads import ThreadRef
from ghconv.engine.kinds import SendContext
from ghconv.engine.posts import keep_comment
from ghconv.engine.upkeep import Upkeep, queue_upkeep, status_key
from ghconv.features.jobs.job import Job, Round, counted, spent_in
from ghconv.features.jobs.states import JobState
from ghconv.features.jobs.store import Jobs, change_job
from ghconv.features.jobs.wording import (
    cost_of,
    dollars,
    names,
    state_in_words,
    subjects_of,
    title_of,
    title_with_cause,
    whole_lines,
)
from ghconv.settings.schema import JobSettings
from ghconv.text.marker import MARKER_LENGTH
from ghconv.text.redaction import redact

_MOST_LISTED = 30
_MOST_SUMMARIES = 5


@dataclass(frozen=True, kw_only=True)
class JobStatus(Upkeep):
    """Makes a job's comment match the store. Each `/finish` has one, in its own thread."""

    KIND = "JobStatus"
    NOT_MASKED = ("task_key",)
    job_id: int
    task_key: str

    async def send(self, effect: Effect, context: SendContext) -> str:
        job, github = await Jobs(context.database).get(self.job_id), context.github
        if not job.task.thread.kind.has_main_comments:
            return "left as it is, since its issue has become a discussion"
        if job.task.key == self.task_key:
            ref, settings = job.task.thread.ref, context.live.for_repo(job.thread.repo.name)
            parts = [redact(facts_of(job, settings.jobs, await context.bot.name()), settings.secrets())]
            if not job.provenance.private or (await github.repo(ref.repo)).private:
                parts += _models_words(job)
            text = _as_many_as_fit(parts, settings.max_comment_length - MARKER_LENGTH)
        else:
            ref, text = ThreadRef(self.repo, self.number), "A later `/finish` has taken this job up again."
        return await keep_comment(github, ref, status_key(self.task_key), text)


def queue_status(db: Connection, job: Job) -> None:
    ref = job.task.thread.ref
    status = JobStatus(repo=ref.repo, number=ref.number, job_id=job.id, task_key=job.task.key)
    queue_upkeep(db, status_key(job.task.key), status, job.task.thread_id)


def set_state(db: Connection, job: Job, state: JobState, reason: str) -> None:
    """Stores a job's state, and has its comment follow if that is news."""
    if (state, reason) != (job.state, job.reason):
        change_job(db, job, state=state, reason=reason, since=now())
        queue_status(db, job)


def facts_of(job: Job, limits: JobSettings, bot_name: str) -> str:
    """Writes what code knows of a job. It pings nobody."""
    rounds, lines = job.rounds_since_the_order, []
    if job.pull and job.pull_id != job.task.thread_id:
        lines.append(f"- Pull request: #{job.pull.number}")
    lines += [f"- {title_with_cause(each, job)}: {_outcome_of(each)}" for each in job.rounds[-_MOST_LISTED:]]
    if (spent := spent_in(job.rounds)).tokens:
        lines.append(f"- Spent: {cost_of(spent)}")
    if job.is_over:
        return "\n".join([f"**The job** {state_in_words(job.state, job.reason)}.", "", *lines])
    left = f"{max(limits.rounds - len(counted(rounds)), 0)} of {limits.rounds} rounds"
    if not spent.unpriced_tokens:  # Otherwise the dollars would seem never to be spent.
        left += f" and {dollars(max(limits.usd - (spent_in(rounds).usd or 0), 0))} of {dollars(limits.usd)}"
    lines.append(f"- Left: {left}, until {job.ends_at(limits):%Y-%m-%d %H:%M} UTC")
    steering = f"Mention me to steer it, or stop it with `@{bot_name} /stop`."
    return "\n".join([f"**The job** {state_in_words(job.state, job.reason)}.", "", *lines, "", steering])


def _outcome_of(turn: Round) -> str:
    if subjects := subjects_of(turn):
        return f"pushed {names(subjects)}"
    if not turn.task.state.ended:
        return "under way"
    if waited := [effect for effect in turn.writes if effect.waits_because]:
        tools = names(list(dict.fromkeys(effect.tool for effect in waited)))
        return f"asked for approval of {tools}"
    return "posted" if turn.waits_for_a_word and turn.is_done else "pushed nothing"


def _models_words(job: Job) -> list[str]:
    """Returns the plan and the latest summaries. They come last, so that they can hide none of the facts.

    Several are kept, since a round's may say what it could not check, and the next can follow in seconds.
    """
    summaries = [(title_of(each, job), each.summary) for each in job.rounds if each.summary]
    titled = [("My plan", job.plan), *summaries[-_MOST_SUMMARIES:]]
    return [f"**{title}**\n\n{text}" for title, text in titled if text]


def _as_many_as_fit(parts: list[str], room: int) -> str:
    while len(parts) > 1 and len("\n\n---\n\n".join(parts)) > room:
        parts = parts[:-1]
    return whole_lines("\n\n---\n\n".join(parts), room)
