from ghconv.practice.loopback import Request, Response
from ghconv.practice.records import CheckRun
from ghconv.practice.routing import REPO, Call, RefusedError, Routes, the
from ghconv.practice.shapes import LONG_AGO, Json, each
from ghconv.practice.world import World

route = Routes()


@route("GET", REPO + "/commits/{sha}/check-runs")
def list_runs(call: Call) -> Response:
    def shape(run: CheckRun) -> Json:
        page = f"{call.origin}/{call.repo.name}/actions/runs/1/job/{run.id}"
        output = {
            "annotations_count": len(run.annotations),
            "annotations_url": page,
            **each("summary text title", None),
        }
        return {
            **each("details_url html_url url", page),
            **each("app check_suite completed_at external_id started_at", None),
            "id": run.id,
            "node_id": f"CR_{run.id}",
            "head_sha": run.sha,
            "name": run.name,
            "status": "completed",
            "conclusion": run.conclusion,
            "output": output,
            "pull_requests": [],
        }

    return call.page(
        [run for run in call.repo.check_runs if run.sha == call.names["sha"]], shape, "check_runs"
    )


@route("GET", REPO + "/commits/{sha}/status")
def combined_status(call: Call) -> Response:
    def shape(status: tuple[str, str, str]) -> Json:
        fixed = each("avatar_url description target_url", None) | each("created_at updated_at", LONG_AGO)
        return fixed | {
            "id": 1,
            "node_id": "S_1",
            "url": call.origin,
            "context": status[1],
            "state": status[2],
        }

    rows = [status for status in call.repo.statuses if status[0] == call.names["sha"]]
    beside = {
        "sha": call.names["sha"],
        "repository": call.world.shapes.repo(call.repo),
        **each("commit_url url", call.origin),
    }
    return call.page(rows, shape, "statuses", state=rows[-1][2] if rows else "pending", **beside)


@route("GET", REPO + "/check-runs/{id}/annotations")
def list_annotations(call: Call) -> Response:
    def shape(note: tuple[str, int, str]) -> Json:
        place = each("start_line end_line", note[1]) | each("start_column end_column title raw_details", None)
        return place | {
            "path": note[0],
            "message": note[2],
            "annotation_level": "failure",
            "blob_href": call.origin,
        }

    return call.page(list(_run(call).annotations), shape)


@route("GET", REPO + "/actions/jobs/{id}/logs")
def job_log(call: Call) -> Response:
    return Response(302, headers={"Location": f"{call.origin}/downloads/{_run(call).id}"})


def download(world: World, request: Request) -> Response:
    """Stands for the storage host that logs are fetched from, which refuses GitHub's tokens."""
    if "authorization" in request.headers:
        raise RefusedError(400, "A credential was sent to the storage host")
    runs = (run for repo in world.repos.values() for run in repo.check_runs)
    return Response(200, content=the(run for run in runs if request.path.endswith(f"/{run.id}")).log.encode())


def _run(call: Call) -> CheckRun:
    return the(run for run in call.repo.check_runs if run.id == call.number("id"))
