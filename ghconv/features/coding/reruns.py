"""Runs a failed job of CI again, for a failure that may be a fluke."""

from dataclasses import dataclass

from ghconv.domain.effects import Effect
from ghconv.domain.errors import DeniedError
from ghconv.engine.kinds import Sendable, SendContext


@dataclass(frozen=True, kw_only=True)
class Rerun(Sendable):
    KIND, KEYED = "Rerun", ("repo", "job_id")
    NOT_MASKED = ("sha", "name")
    number: int
    sha: str
    """The pull request's head, at which the job has failed."""
    job_id: int
    name: str
    """The check's name. It stays the same when the job is run again, and the id does not."""

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        checks = await context.github.checks(self.repo, self.sha)
        if any(check.job_id == self.job_id for check in checks.items):
            return None
        return next((check.url for check in checks.items if check.name == self.name), None)

    async def send(self, effect: Effect, context: SendContext) -> str:
        raise DeniedError("this forge cannot run a job again")
