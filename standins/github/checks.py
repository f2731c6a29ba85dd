"""Serves CI: check runs, the runs and jobs of workflows, commit statuses and logs."""

from functools import partial

from ghconv.practice.endpoints.repos import commit_in_path
from ghconv.practice.loopback import Request, Response
from ghconv.practice.routes import REPO, RefusedError, Routes, first_or_404
from ghconv.practice.shapes import LONG_AGO, Json, each
from standins.github.records import CheckRun, FullRepo, GitHubApp, conclusion_of, full, state_of
from standins.github.routes import FullCall
from standins.github.world import FullWorld

route = Routes[FullCall]()


@route("GET", REPO + "/commits/{rest}/check-runs")
def list_runs(call: FullCall) -> Response:
    def shape(run: CheckRun) -> Json:
        first = next((jobs[0] for jobs in call.repo.workflow_runs() if run in jobs), run)
        place = f"actions/runs/{first.first_id}/job/{run.id}" if run.workflow else f"runs/{run.id}"
        page = f"{call.origin}/{call.repo.name}/{place}"
        app = GitHubApp(1, "github-actions" if run.workflow else "other-app", "", run.actor, {})
        output = {"annotations_count": len(run.annotations), "annotations_url": page}
        return {
            **each("details_url html_url url", page),
            **each("check_suite completed_at external_id started_at", None),
            **state_of(run.conclusion),
            "app": call.shapes.app(app),
            "id": run.id,
            "node_id": f"CR_{run.id}",
            "head_sha": run.sha,
            "name": run.name,
            "output": output | each("summary text title", None),
            "pull_requests": [],
        }

    sha = commit_in_path(call)
    runs = [run for run in _started(call.repo.check_runs) if run.sha == sha]
    return call.page(runs, shape, "check_runs")


@route("GET", REPO + "/actions/runs")
def list_workflow_runs(call: FullCall) -> Response:
    query = call.request.query
    wanted = [
        jobs
        for jobs in reversed(call.repo.workflow_runs())
        if query.get("head_sha") in (None, jobs[0].sha)
        if query.get("status") in (None, *state_of(conclusion_of(jobs)).values())
    ]
    return call.page(wanted, partial(call.shapes.workflow_run, call.repo), "workflow_runs")


@route("GET", REPO + "/actions/runs/{id}/jobs")
def list_jobs(call: FullCall) -> Response:
    def shape(job: CheckRun) -> Json:
        state: Json = state_of(job.conclusion)
        return state | {
            **each("check_run_url run_url url", call.origin),
            **each("head_branch runner_group_id runner_group_name runner_id runner_name", None),
            **each("completed_at created_at started_at", LONG_AGO),
            "id": job.id,
            "node_id": f"CR_{job.id}",
            "run_id": call.number("id"),
            "html_url": f"{call.origin}/{call.repo.name}/actions/runs/{call.number('id')}/job/{job.id}",
            "head_sha": job.sha,
            "name": job.name,
            "workflow_name": job.workflow,
            "labels": [],
            "steps": [state | {"number": 1, "name": f"Run {job.name}"}],
        }

    jobs = first_or_404(jobs for jobs in call.repo.workflow_runs() if jobs[0].first_id == call.number("id"))
    return call.page(_started(jobs), shape, "jobs")


@route("GET", REPO + "/check-runs/{id}/annotations")
def list_annotations(call: FullCall) -> Response:
    def shape(note: tuple[str, int, str]) -> Json:
        path, line, message = note
        place = each("start_line end_line", line) | each("start_column end_column title raw_details", None)
        link = {"blob_href": call.origin}
        return place | link | {"path": path, "message": message, "annotation_level": "failure"}

    return call.page(list(_run_in_path(call).annotations), shape)


@route("GET", REPO + "/actions/jobs/{id}/logs")
def job_log(call: FullCall) -> Response:
    run = _run_in_path(call)
    return Response(302, headers={"Location": f"{call.origin}/downloads/{run.id}"})


@route("POST", REPO + "/actions/jobs/{id}/rerun")
def rerun_job(call: FullCall) -> Response:
    job, repo = _run_in_path(call), call.repo
    if not (call.grant.is_of_an_app or call.can_push()):
        raise RefusedError(403, "Must have admin rights to Repository.")
    if job in repo.jobs_run_again:
        raise RefusedError(403, "Only jobs from the current attempt can be re-run")
    if conclusion_of(first_or_404(jobs for jobs in repo.workflow_runs() if job in jobs)) == "in_progress":
        raise RefusedError(403, "The workflow run containing this job is already running")
    call.world.run_again(repo, job)
    return Response(201, {})


def download(world: FullWorld, request: Request) -> Response:
    """Stands for the storage host that logs are fetched from, which refuses GitHub's tokens."""
    if "authorization" in request.headers:
        raise RefusedError(400, "A credential was sent to the storage host")
    runs = (run for repo in world.repos.values() for run in _every_attempt(full(repo)))
    run = first_or_404(run for run in runs if request.path.endswith(f"/{run.id}"))
    return Response(200, content=run.log.encode())


def _started(jobs: list[CheckRun]) -> list[CheckRun]:
    """Leaves out the entries that stand for a run which could not start, and so has no job."""
    return [job for job in jobs if job.conclusion != "startup_failure"]


def _run_in_path(call: FullCall) -> CheckRun:
    return first_or_404(run for run in _every_attempt(call.repo) if run.id == call.number("id"))


def _every_attempt(repo: FullRepo) -> list[CheckRun]:
    return [*repo.check_runs, *repo.jobs_run_again]
