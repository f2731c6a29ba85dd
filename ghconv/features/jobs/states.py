"""Names the states of a job. It is quick to import, as `ghconv status` needs."""

from enum import StrEnum

from ghconv.domain.tasks import TaskState


class JobState(StrEnum):
    WORKING = "working"
    WAITING = "waiting"
    READY = "ready"  # It still answers a review, a conflict or a check that fails later.
    STOPPED = "stopped"


def state_of(state: JobState, reason: str, of_its_task: TaskState, error: str | None) -> tuple[JobState, str]:
    """Returns a job's state and reason. The engine can end its task without it, as when a look fails."""
    if state is JobState.STOPPED or not of_its_task.ended:
        return state, reason
    return JobState.STOPPED, "it could not look at its pull request" if error else "its request was stopped"
