"""Declares jobs: their command, their three kinds of task, and their part in verdicts and other commands."""

from ghconv.features.commands.invocation import CommandHooks, Invocation
from ghconv.features.feature import Feature
from ghconv.features.jobs import COMMENT_KIND, KIND, ROUND_KIND
from ghconv.features.jobs.comments import take_over, take_question, wait_for_a_round
from ghconv.features.jobs.handler import look_after_job
from ghconv.features.jobs.job import counted, spent_in
from ghconv.features.jobs.orders import FINISH
from ghconv.features.jobs.ready import MarkReady
from ghconv.features.jobs.rounds import run_round
from ghconv.features.jobs.status import JobStatus
from ghconv.features.jobs.stopping import erase_jobs, stop_on_command
from ghconv.features.jobs.store import Jobs
from ghconv.features.jobs.wording import cost_of, state_in_words
from ghconv.intake.verdicts.hooks import VerdictHooks
from ghconv.text.counts import some


async def _status(call: Invocation) -> str | None:
    if (job := await Jobs(call.services.database).latest_in(call.task.thread_id)) is None:
        return None
    so_far = f"{some(len(counted(job.rounds)), 'round')}, and {cost_of(spent_in(job.rounds))}"
    return f"The job {state_in_words(job.state, job.reason)}. It has taken {so_far}"


JOBS = Feature(
    commands=[FINISH],
    tasks={KIND: look_after_job, ROUND_KIND: run_round, COMMENT_KIND: wait_for_a_round},
    effects=[JobStatus, MarkReady],
    erasers=[erase_jobs],
    command_hooks=CommandHooks(status=_status, stop=stop_on_command, take_question=take_question),
    verdict_hooks=lambda services: VerdictHooks(take_over=take_over),
)
