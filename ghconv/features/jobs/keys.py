"""Makes the keys of a job's tasks. They are stored, so they never change."""

from ghconv.features.jobs import KIND, ROUND_KIND


def job_key(asking_key: str) -> str:
    """Returns the key of the job's own task, from that of the task which has asked for the job."""
    return f"{KIND}:{asking_key}"


def start_of_round_keys(key_of_the_job: str) -> str:
    """Returns how the keys of a job's rounds begin."""
    return f"{ROUND_KIND}:{key_of_the_job}"
