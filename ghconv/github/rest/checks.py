import re

import msgspec

from ghconv.domain.checks import Annotation, Check, Checks, JobLog
from ghconv.domain.errors import GitHubError
from ghconv.github.payloads import Id, Payload
from ghconv.github.rest.client import Client, repo_path
from ghconv.github.rest.endpoints import Endpoints
from ghconv.github.rest.parsing import many, one

_MOST_ANNOTATED = 10  # Each costs a request, and a matrix can fail a hundred jobs in the same way.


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
        is_job = (
            self.app is None
            or self.app.slug == "github-actions"
            or re.search(r"/job/\d+", self.html_url or "")
        )
        return Check(
            name=self.name,
            state=self.conclusion or self.status,
            summary="\n".join(filter(None, [self.output.title, self.output.summary])),
            url=self.html_url or "",
            job_id=self.id if is_job else None,  # A job has the id of its check run.
            annotations=annotations,
        )


class _RunsJson(Payload):
    check_runs: list[_RunJson]


class _StatusJson(Payload):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None


class _StatusesJson(Payload):
    statuses: list[_StatusJson] | None = None


class _AnnotationJson(Payload):
    path: str | None = None
    start_line: int = 0
    annotation_level: str | None = None
    message: str | None = None


class CheckEndpoints(Endpoints):
    async def checks(self, repo: str, sha: str) -> Checks:
        client = await self.client(repo)
        # The combined state is not used: it says `pending` when there are no statuses.
        statuses = [
            Check(
                name=status.context,
                state=status.state,
                summary=status.description or "",
                url=status.target_url or "",
            )
            async for page in client.pages(
                client.url(repo_path(repo, "commits", sha, "status"), {"per_page": 100})
            )
            for status in one(_StatusesJson, page).statuses or ()
        ]
        try:
            runs, truncated = await _runs(client, repo, sha)
        except GitHubError as error:
            if error.passing or not statuses:
                raise
            runs, truncated = [], True  # A fine-grained token can read statuses, but no check runs.
        return Checks(sha, (*runs, *statuses), truncated)

    async def job_log(self, repo: str, job_id: int, max_chars: int) -> JobLog:
        client, size = await self.client(repo), 4 * max_chars + 4
        end = await client.download_end(repo_path(repo, "actions", "jobs", job_id, "logs"), size)
        return JobLog(end.decode("utf-8-sig", errors="replace"), truncated=len(end) == size)


async def _runs(client: Client, repo: str, sha: str) -> tuple[list[Check], bool]:
    checks, annotated, truncated = [], 0, False
    async for page in client.pages(
        client.url(repo_path(repo, "commits", sha, "check-runs"), {"per_page": 100})
    ):
        for run in one(_RunsJson, page).check_runs:
            notes: tuple[Annotation, ...] = ()
            if run.value().failed and run.output.annotations_count:
                if (annotated := annotated + 1) <= _MOST_ANNOTATED:
                    notes = await _annotations(client, repo, run.id)
                truncated |= len(notes) < run.output.annotations_count
            checks.append(run.value(notes))
    return checks, truncated


async def _annotations(client: Client, repo: str, run_id: int) -> tuple[Annotation, ...]:
    url = client.url(repo_path(repo, "check-runs", run_id, "annotations"), {"per_page": 100})
    rows = many(_AnnotationJson, (await client.read(url, remember=False)).content)
    return tuple(
        Annotation(row.path or "", row.start_line, row.annotation_level or "", row.message or "")
        for row in rows
    )
