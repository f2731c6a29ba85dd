"""Reads CI's results from commit statuses, which Gitea Actions writes just as any other CI does."""

import re
from dataclasses import replace
from datetime import datetime

from ghconv.domain.checks import Check, Checks, FailedRun, JobLog, WorkflowRun
from ghconv.domain.errors import if_allowed, if_found
from ghconv.domain.feeds import Changes
from ghconv.domain.people import GHOST, Person
from ghconv.github.gitea.commits import GiteaCommits
from ghconv.github.gitea.payloads import RepoJson
from ghconv.github.gitea.pulls import GiteaPulls
from ghconv.github.payloads import Id, Payload, Time
from ghconv.github.rest.checks import ODD_CHECKS, job_log
from ghconv.github.rest.client import repo_path
from ghconv.github.rest.feeds import LONGEST_RUN
from ghconv.github.rest.rows import Rows

_FAILED = ("failure", "error")
_NO_LOGS = "The jobs' logs could not be read: Gitea lists jobs only to a token of the repository's owner."


class _StatusJson(Payload, kw_only=True):
    context: str
    status: str
    description: str | None = None
    target_url: str | None = None
    updated_at: Time

    def value(self) -> Check:
        summary = self.description or ""
        # Actions reports a job that was cancelled as one that failed.
        state = "cancelled" if summary == "Has been cancelled" else self.status
        state = "neutral" if state == "warning" else state
        return Check(name=self.context, state=state, summary=summary, url=self.target_url or "")


class _RunJson(Payload):
    id: Id
    event: str = ""
    html_url: str = ""
    head_sha: str = ""
    path: str = ""
    """The workflow's file and the ref, as in `ci.yml@refs/pull/7/head`."""
    # Forgejo has these fields in their place.
    commit_sha: str = ""
    trigger_event: str = ""
    prettyref: str = ""
    is_fork_pull_request: bool = False

    def value(self) -> WorkflowRun:
        pull = re.search(r"@refs/pull/(\d+)/head$", self.path) or re.fullmatch(r"#(\d+)", self.prettyref)
        event = self.trigger_event or self.event
        return WorkflowRun(
            id=self.id,
            event="pull_request" if event == "pull_request_sync" else event,  # That is a push to it.
            from_fork=self.is_fork_pull_request,
            pull_number=int(pull[1]) if pull else None,
        )


class _JobJson(Payload):
    id: Id
    name: str
    status: str = ""
    conclusion: str = ""


class GiteaChecks(GiteaPulls, GiteaCommits):
    async def checks(self, repo: str, sha: str) -> Checks:
        statuses = await self._statuses(repo, sha)
        checks, unread = [status.value() for status in statuses], [ODD_CHECKS] if statuses.odd else []
        if any(check.failed and "/actions/runs/" in check.url for check in checks):
            jobs = await if_allowed(self._failed_jobs(repo, sha))
            if jobs is None:
                unread.append(_NO_LOGS)
            else:
                checks = [_with_job(check, jobs) for check in checks]
        return Checks(sha, tuple(checks), unread=tuple(unread), may_hide_failures=bool(statuses.odd))

    async def job_log(self, repo: str, job_id: int, max_chars: int) -> JobLog:
        return await job_log(self._client, repo, job_id, max_chars)

    async def failed_runs(self, repo: str, conclusion: str, since: datetime, version: str | None) -> Changes:
        """Lists each failed status as a run. On Gitea, one that timed out has simply failed."""
        failures = await self.failures(repo, since - LONGEST_RUN) if conclusion == "failure" else []
        return Changes(runs=tuple(run for run in failures if run.ended_at >= since))

    async def failures(self, repo: str, changed_since: datetime | None, sha: str = "") -> list[FailedRun]:
        """Lists what fails at the heads of the default branch and of open pull requests, or at one."""
        record = await self._client.get(RepoJson, repo_path(repo))
        heads: dict[tuple[str, str], Person] = {}
        if record.default_branch and await self.branch_head(repo, record.default_branch):
            (latest,) = await self.latest_commits(repo, record.default_branch, 1)
            heads[latest.sha, record.default_branch] = latest.author or GHOST
        with if_found():  # Pull requests can be switched off.
            async for row in self.open_rows(repo):
                if changed_since and row.changed_at < changed_since:
                    break
                heads.setdefault((row.head.sha, row.full_head), GHOST)  # A status does not say who pushed.
        return [
            FailedRun(sha=commit, head=head, actor=actor, ended_at=status.updated_at, url=check.url)
            for (commit, head), actor in heads.items()
            if commit and sha in ("", commit)
            for status in await self._statuses(repo, commit)
            if (check := status.value()).state in _FAILED
        ]

    async def _statuses(self, repo: str, sha: str) -> Rows[_StatusJson]:
        return await self._client.all(_StatusJson, repo_path(repo, "commits", sha, "status"), key="statuses")

    async def _runs(self, repo: str, sha: str) -> Rows[_RunJson]:
        endpoint, params = repo_path(repo, "actions", "runs"), {"head_sha": sha, "limit": "50"}
        runs = await self._client.first_rows(_RunJson, endpoint, params, key="workflow_runs")
        return Rows((run for run in runs if sha in (run.head_sha, run.commit_sha)), runs.odd)

    async def _failed_jobs(self, repo: str, sha: str) -> list[tuple[_JobJson, _RunJson]]:
        found = []
        for run in await self._runs(repo, sha):
            endpoint = repo_path(repo, "actions", "runs", run.id, "jobs")
            jobs = await self._client.all(_JobJson, endpoint, key="jobs")  # Forgejo sends a bare list.
            found += [(job, run) for job in jobs if "failure" in (job.conclusion, job.status)]
        return found


def _with_job(check: Check, jobs: list[tuple[_JobJson, _RunJson]]) -> Check:
    """Gives a failed check its job and its run. Actions names a job's status as in `CI / test (push)`."""
    named = [(job, run) for job, run in jobs if check.failed and f" / {job.name} (" in check.name]
    # Two workflows can have jobs of one name.
    in_its_run = [(job, run) for job, run in named if _run_in(run.html_url) in (None, _run_in(check.url))]
    if not in_its_run:
        return check
    job, listed = max(in_its_run, key=lambda each: each[0].id)
    run = listed.value()
    if check.name.endswith("(pull_request_target)"):  # Gitea's list of runs calls it a plain pull request.
        run = replace(run, event="pull_request_target")
    return replace(check, job_id=job.id, run=run)


def _run_in(url: str) -> str | None:
    found = re.search(r"/actions/runs/(\d+)", url)
    return found[1] if found else None
