"""Names what a task can wait for. News of a topic only says that it is worth looking again."""

SWEPT = "swept"
"""A sweep has ended."""


def of_task(task_id: int) -> str:
    """The task has ended, or one of its writes has."""
    return f"task:{task_id}"


def of_text(key: str) -> str:
    """The text with this key was deleted or, if it opens a thread, that thread was closed or reopened."""
    return f"text:{key}"


def of_commit(repo_id: int, sha: str) -> str:
    """A check of the commit has ended."""
    return f"commit:{repo_id}:{sha}"


def of_branch(repo_id: int, branch: str) -> str:
    """The branch was pushed to, or its pull request was closed or made ready."""
    return f"branch:{repo_id}:{branch}"
