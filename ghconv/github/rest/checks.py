"""Reads a commit's statuses and check runs, or its Actions jobs if the credential cannot read check runs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import msgspec

from ghconv.domain.checks import Annotation, Check, Checks, JobLog, WorkflowRun
from ghconv.domain.errors import Code, GitHubError, if_allowed
from ghconv.domain.feeds import RUN_FEEDS
from ghconv.github.payloads import Id, IdJson, Payload
from ghconv.github.rest.client import Client, repo_path
from ghconv.github.rest.endpoints import Endpoints
from ghconv.github.rest.rows import Rows

_MOST_ANNOTATED = 10  # Each costs a request, and a matrix can fail a hundred jobs in the same way.
_NO_STATUSES = "Commit statuses could not be read: the credential needs read on Commit statuses."
_NO_ACTIONS = "GitHub Actions' results could not be read: the credential needs read on Actions."
_NO_WORKFLOWS = "Workflows that have no job yet could not be read: the credential needs read on Actions."
_NO_CHECK_RUNS = (
    "Annotations, and checks by apps other than GitHub Actions, could not be read: only a classic token or "
    "an App with read on Checks can see them."
)
ODD_CHECKS = "Some checks could not be read: the server sent them in a form that ghconv does not know."
_NO_JOB = "It failed before any job started, so there is no log. Its workflow file may be invalid."
_NOT_APPROVED = "It waits for a maintainer's approval, so no job has started."
_MOST_OPENED = 30  # The jobs of each run cost a request.


class _OutputJson(Payload):
    title: str | None = None
    summary: str | None = None
    annotations_count: int = 0


class _AppJson(Payload):
    slug: str | None = None


class _RunJson(Payload):
    id: Id
    name: str
    status: str
    conclusion: str | None = None
    html_url: str | None = None
    app: _AppJson | None = None
    output: _OutputJson = msgspec.field(default_factory=_OutputJson)

    def value(self, annotations: tuple[Annotation, ...] = ()) -> Check:
        by_actions = self.app is None or self.app.slug == "github-actions"
        is_job = by_actions or re.search(r"/job/\d+", self.html_url or "")
        return Check(
            name=self.name,
            state=self.conclusion or self.status,
            summary="\n".join(filter(None, [self.output.title, self.output.summary])),
            url=self.html_url or "",
            job_id=self.id if is_job else None,  # A job has the id of its check run.
            annotations=annotations,
            is_by_another_app=not is_job,
        )


class _StatusJson(Payload):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None

    def value(self) -> Check:
        summary, url = self.description or "", self.target_url or ""
        return Check(name=self.context, state=self.state, summary=summary, url=url)


class _AnnotationJson(Payload):
    path: str | None = None
    start_line: int = 0
    annotation_level: str | None = None
    message: str | None = None


class CheckEndpoints(Endpoints):
    async def checks(self, repo: str, sha: str) -> Checks:
        """Reads statuses and check runs, or Actions' jobs for a fine-grained token, which sees no runs."""
        client = await self.client(repo)
        statuses = await if_allowed(_statuses(client, repo, sha))
        unread = [_NO_STATUSES] if statuses is None else []
        runs: Rows[Check] | None
        runs, truncated = await if_allowed(_check_runs(client, repo, sha)) or (None, False)
        if runs is None:
            runs = await if_allowed(_actions_jobs(client, repo, sha))
            if runs is None:
                unread.append(_NO_ACTIONS)
            unread.append(_NO_CHECK_RUNS)
        elif (workflows := await _workflow_runs_unless_refused(client, repo, sha)) is None:
            unread.append(_NO_WORKFLOWS)
        else:
            runs = await _with_workflow_runs(client, repo, runs, workflows)
        if statuses is None and runs is None:
            await self.require_repo(repo)
            remedy = "Check the commit, and give the token or App read on Actions and Commit statuses."
            raise GitHubError(Code.AUTH, f"No kind of check could be read. {remedy}", status=403)
        if any(rows.odd for rows in (runs, statuses) if rows is not None):
            unread.append(ODD_CHECKS)
        may_hide_failures = any(sentence != _NO_CHECK_RUNS for sentence in unread)
        return Checks(sha, (*(runs or ()), *(statuses or ())), truncated, tuple(unread), may_hide_failures)

    async def job_log(self, repo: str, job_id: int, max_chars: int) -> JobLog:
        return await job_log(await self.client(repo), repo, job_id, max_chars)

    async def rerun_job(self, repo: str, job_id: int) -> None:
        await (await self.client(repo)).request("POST", repo_path(repo, "actions", "jobs", job_id, "rerun"))


async def job_log(client: Client, repo: str, job_id: int, max_chars: int) -> JobLog:
    size = 4 * max_chars + 4  # A character has up to four bytes, and the first can be cut.
    end = await client.download_end(repo_path(repo, "actions", "jobs", job_id, "logs"), size)
    return JobLog(end.decode("utf-8-sig", errors="replace"), truncated=len(end) == size)


async def _statuses(client: Client, repo: str, sha: str) -> Rows[Check]:
    """Lists the statuses. Their combined state is not used, as it says `pending` when there are none."""
    rows = await client.all(_StatusJson, repo_path(repo, "commits", sha, "status"), key="statuses")
    return rows.converted(_StatusJson.value)


async def _check_runs(client: Client, repo: str, sha: str) -> tuple[Rows[Check], bool]:
    """Lists the check runs, and says whether any annotations were left out."""
    runs = await client.all(_RunJson, repo_path(repo, "commits", sha, "check-runs"), key="check_runs")
    checks, annotated, truncated = Rows[Check](odd=runs.odd), 0, False
    for run in runs:
        notes: tuple[Annotation, ...] = ()
        if run.value().failed and run.output.annotations_count:
            annotated += 1
            if annotated <= _MOST_ANNOTATED:
                notes = await _annotations(client, repo, run.id)
            truncated |= len(notes) < run.output.annotations_count
        checks.append(run.value(notes))
    return checks, truncated


async def _annotations(client: Client, repo: str, run_id: int) -> tuple[Annotation, ...]:
    endpoint = repo_path(repo, "check-runs", run_id, "annotations")
    rows = await client.first_rows(_AnnotationJson, endpoint, {"per_page": 100})
    return tuple(
        Annotation(row.path or "", row.start_line, row.annotation_level or "", row.message or "")
        for row in rows
    )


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
        return self.check(summary=f"Failed steps: {failed}" if failed else "", job_id=self.id)


class _WorkflowRunJson(_StateJson, kw_only=True):
    id: Id
    workflow_id: Id | None = None
    event: str = ""
    head_branch: str | None = None
    head_repository: IdJson | None = None  # It is null once a fork is deleted.
    repository: IdJson | None = None

    @property
    def series(self) -> tuple[object, ...]:
        """Is the same for the runs that take each other's place. A fork's run takes that of none of ours."""
        source = self.head_repository.id if self.head_repository else None
        return self.workflow_id or self.id, self.event, source, self.head_branch

    def value(self) -> WorkflowRun:
        source, home = self.head_repository, self.repository
        return WorkflowRun(
            id=self.id,
            event=self.event,
            from_fork=not (source and home and source.id == home.id),
            branch=self.head_branch or "",
            has_ended=self.check().has_ended,
        )

    def as_a_check(self, summary: str = "") -> Check:
        return replace(self.check(summary=summary), run=self.value())


async def _actions_jobs(client: Client, repo: str, sha: str) -> Rows[Check]:
    """Returns a commit's jobs. A run stands for itself where its jobs do not tell how it went."""
    runs = await _workflow_runs(client, repo, sha)
    checks = Rows[Check](odd=runs.odd)
    for index, run in enumerate(sorted(_latest(runs), key=lambda run: not run.check().failed)):
        jobs = await _jobs(client, repo, run.id) if index < _MOST_OPENED else Rows[Check]()
        checks.add_page(Rows((replace(job, run=run.value()) for job in jobs), jobs.odd))
        # A run can fail before any job starts, and a job is not listed while it waits for another.
        failed_by_itself = run.check().failed and not any(job.failed for job in jobs)
        if failed_by_itself or not jobs or not run.conclusion:
            checks.append(run.as_a_check())
    return checks


async def _with_workflow_runs(
    client: Client, repo: str, check_runs: Rows[Check], runs: Rows[_WorkflowRunJson]
) -> Rows[Check]:
    """Gives each job its run, and adds the runs that no check run stands for.

    Without those a commit would seem to pass while a workflow waits, or if it could not start.
    """
    by_id = {run.id: run for run in runs}
    checks = [_with_its_run(check, by_id) for check in check_runs]
    checks = _without_outdated_jobs(checks, by_id)
    under_way = {check.run.id for check in checks if check.run and not check.has_ended}
    checks += [run.as_a_check() for run in _latest(runs) if not (run.conclusion or run.id in under_way)]
    with_jobs = {check.run.id for check in checks if check.run}
    held = [run for run in _latest(runs) if run.check().needs_a_person and run.id not in with_jobs]
    checks += [run.as_a_check(_NOT_APPROVED) for run in held]
    failed = [run for run in _latest(runs) if run.conclusion in RUN_FEEDS.values()]
    for run in failed[:_MOST_OPENED]:
        jobs = await _jobs(client, repo, run.id)
        if not (jobs or jobs.odd):
            checks.append(run.as_a_check(_NO_JOB))
    return Rows(checks, [*check_runs.odd, *runs.odd])


def _with_its_run(check: Check, runs: Mapping[int, _WorkflowRunJson]) -> Check:
    """Finds a job's run by its address, which GitHub writes.

    Its check suite would mislead: a check run that a workflow makes through the API joins any suite there.
    """
    found = re.search(r"/actions/runs/(\d+)/job/\d+$", check.url)
    run = runs.get(int(found[1])) if found else None
    return replace(check, run=run.value()) if run else check


def _without_outdated_jobs(checks: Sequence[Check], runs: Mapping[int, _WorkflowRunJson]) -> list[Check]:
    """Leaves out each job that a later run of its workflow has done anew, or it would stay red for ever."""
    last_done_in: dict[tuple[object, str], int] = {}
    for check in checks:
        if check.run and check.state != "skipped":
            job = runs[check.run.id].series, check.name
            last_done_in[job] = max(check.run.id, last_done_in.get(job, 0))
    return [
        check
        for check in checks
        if not check.run or check.run.id >= last_done_in.get((runs[check.run.id].series, check.name), 0)
    ]


async def _workflow_runs(client: Client, repo: str, sha: str) -> Rows[_WorkflowRunJson]:
    endpoint = repo_path(repo, "actions", "runs")
    return await client.all(_WorkflowRunJson, endpoint, {"head_sha": sha}, key="workflow_runs")


async def _workflow_runs_unless_refused(client: Client, repo: str, sha: str) -> Rows[_WorkflowRunJson] | None:
    """Returns `None` for want of the permission, and no rows on a server that has no Actions."""
    try:
        return await _workflow_runs(client, repo, sha)
    except GitHubError as error:
        if error.retryable:
            raise
        return Rows() if error.code is Code.NOT_FOUND else None


def _latest(runs: Sequence[_WorkflowRunJson]) -> list[_WorkflowRunJson]:
    """Returns each workflow's latest run at a commit, since the earlier runs are often cancelled."""
    return list({run.series: run for run in sorted(runs, key=lambda run: run.id)}.values())


async def _jobs(client: Client, repo: str, run_id: int) -> Rows[Check]:
    jobs = await client.all(_JobJson, repo_path(repo, "actions", "runs", run_id, "jobs"), key="jobs")
    return jobs.converted(_JobJson.value)
