"""Serves the caller's account, a repository, people's permissions in it, and its CI."""

from ghconv.practice.loopback import Response
from ghconv.practice.routes import REPO, ApiCall, RefusedError, Routes, or_404
from ghconv.practice.shapes import LONG_AGO, Json, each

route = Routes[ApiCall]()


@route("GET", "/user")
def me(call: ApiCall) -> Json:
    if call.grant.is_of_an_app:
        raise RefusedError(403, call.grant.refusal)
    return call.shapes.profile(call.user)


@route("GET", REPO)
def repo(call: ApiCall) -> Json:
    rights = {"admin": call.permission(call.repo) == "admin", "push": call.can_push(), "pull": True}
    return call.shapes.repo(call.repo) | {"permissions": rights}


@route("GET", REPO + "/collaborators/{login}/permission")
def permission(call: ApiCall) -> Json:
    user = or_404(call.world.users.get(call.names["login"].lower()))
    role = call.repo.permissions.get(user.login, "none" if call.repo.private else "read")
    coarse = {"maintain": "write", "triage": "read"}.get(role, role)
    collaborator = {**(call.shapes.user(user) or {}), "role_name": role}
    return {"permission": coarse, "role_name": role, "user": collaborator}


# The demo's repository has no CI but commit statuses. A review and the agent's tools ask for the rest too.


@route("GET", REPO + "/commits/{rest}/check-runs")
def no_check_runs(call: ApiCall) -> Response:
    return call.page([], dict, "check_runs")


@route("GET", REPO + "/actions/runs")
def no_workflow_runs(call: ApiCall) -> Response:
    return call.page([], dict, "workflow_runs")


@route("GET", REPO + "/commits/{rest}/status")
def combined_status(call: ApiCall) -> Response:
    def shape(status: tuple[str, str, str]) -> Json:
        _, context, state = status
        fixed = each("avatar_url target_url", None) | each("created_at updated_at", LONG_AGO)
        said = {"state": state, "description": call.repo.status_descriptions.get((sha, context))}
        return fixed | said | {"id": 1, "node_id": "S_1", "url": call.origin, "context": context}

    sha = commit_in_path(call)
    rows = [status for status in call.repo.statuses if status[0] == sha]
    beside = {"sha": sha, "repository": call.shapes.repo(call.repo)} | each("commit_url url", call.origin)
    return call.page(rows, shape, "statuses", state=rows[-1][2] if rows else "pending", **beside)


def commit_in_path(call: ApiCall) -> str:
    """Returns the id of the commit that the path names, perhaps by a branch or a tag."""
    commit = call.repo.git.find(call.names["rest"])
    return commit.sha if commit else call.names["rest"]
