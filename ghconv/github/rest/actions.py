"""Reads GitHub Actions' results as workflow runs and jobs, for a credential that cannot read check runs."""

from collections.abc import AsyncIterator

from ghconv.domain.checks import Check
from ghconv.github.payloads import Id, Payload
from ghconv.github.rest.client import Client, repo_path
from ghconv.github.rest.parsing import one

_MOST_OPENED = 30  # The jobs of each run cost a request.


class _StateJson(Payload, kw_only=True):
    name: str | None = None
    status: str | None = None
    conclusion: str | None = None
    html_url: str | None = None

    def check(self, *, summary: str = "", job_id: int | None = None) -> Check:
        state, url = self.conclusion or self.status or "pending", self.html_url or ""
        return Check(name=self.name or "workflow", state=state, summary=summary, url=url, job_id=job_id)


class _JobJson(_StateJson, kw_only=True):
    id: Id
    steps: list[_StateJson] | None = None

    def value(self) -> Check:
        failed = ", ".join(step.name for step in self.steps or () if step.name and step.check().failed)
        return self.check(summary=failed and f"Failed steps: {failed}", job_id=self.id)


class _JobsJson(Payload):
    jobs: list[_JobJson]


class _RunJson(_StateJson, kw_only=True):
    id: Id
    workflow_id: Id | None = None
    event: str = ""


class _RunsJson(Payload):
    workflow_runs: list[_RunJson]


async def actions_jobs(client: Client, repo: str, sha: str) -> list[Check]:
    """Returns a commit's jobs. A run stands for itself where its jobs do not tell how it went."""
    checks: list[Check] = []
    runs = sorted(await _latest_runs(client, repo, sha), key=lambda run: not run.check().failed)
    for index, run in enumerate(runs):
        jobs = [job async for job in _jobs(client, repo, run.id)] if index < _MOST_OPENED else []
        # A run can fail before any job starts, and a job is not listed while it waits for another.
        told = run.conclusion and jobs and run.check().failed <= any(job.failed for job in jobs)
        checks += jobs if told else [*jobs, run.check()]
    return checks


async def _latest_runs(client: Client, repo: str, sha: str) -> list[_RunJson]:
    """A workflow can run several times at one commit, and the earlier runs are often cancelled."""
    url = client.url(repo_path(repo, "actions", "runs"), {"head_sha": sha, "per_page": 100})
    runs = [run async for page in client.pages(url) for run in one(_RunsJson, page).workflow_runs]
    oldest_first = sorted(runs, key=lambda run: run.id)
    return list({(run.workflow_id or run.id, run.event): run for run in oldest_first}.values())


async def _jobs(client: Client, repo: str, run_id: int) -> AsyncIterator[Check]:
    url = client.url(repo_path(repo, "actions", "runs", run_id, "jobs"), {"per_page": 100})
    async for page in client.pages(url):
        for job in one(_JobsJson, page).jobs:
            yield job.value()
