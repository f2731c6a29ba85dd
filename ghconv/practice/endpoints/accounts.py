from ghconv.practice.loopback import Response
from ghconv.practice.records import Repo
from ghconv.practice.routing import REPO, Call, RefusedError, Routes, or_404
from ghconv.practice.shapes import Json

route = Routes()


@route("GET", "/user")
def me(call: Call) -> Json:
    if call.grant.installation:
        raise RefusedError(403, "Resource not accessible by integration")
    return call.shapes.profile(call.user)


@route("GET", REPO)
def repo(call: Call) -> Json:
    rights = {"admin": call.permission(call.repo) == "admin", "push": call.can_push(), "pull": True}
    return call.shapes.repo(call.repo) | {"permissions": rights}


@route("GET", "/orgs/{owner}/repos")
def org_repos(call: Call) -> Response:
    or_404(call.world.orgs.get(call.names["owner"].lower()))
    return call.page(_owned(call), call.shapes.repo)


@route("GET", "/users/{owner}/repos")
def user_repos(call: Call) -> Response:
    or_404(call.world.users.get(call.names["owner"].lower()))
    return call.page([repo for repo in _owned(call) if not repo.private], call.shapes.repo)


@route("GET", "/user/repos")
def my_repos(call: Call) -> Response:
    mine = [repo for repo in call.visible() if call.user.login in repo.permissions or repo.owner is call.user]
    return call.page(mine, call.shapes.repo)


@route("GET", "/orgs/{org}/members/{login}")
def is_member(call: Call) -> Response:
    org, login = call.names["org"].lower(), call.names["login"]
    members = or_404(call.world.orgs.get(org))
    if not call.grant.allows("members", "read"):
        members = {name for name in members if call.world.user(name).is_public_member}
    elif call.user.login not in members and not call.grant.installation:
        return Response(302, headers={"Location": f"{call.origin}/orgs/{org}/public_members/{login}"})
    if login not in members:
        raise RefusedError(404, "User does not exist or is not a member of the organization")
    return Response(204)


@route("GET", "/repos/{owner}/{repo}/collaborators/{login}/permission")
def permission(call: Call) -> Json:
    user = or_404(call.world.users.get(call.names["login"].lower()))
    role = call.repo.permissions.get(user.login, "none" if call.repo.private else "read")
    coarse = {"maintain": "write", "triage": "read"}.get(role, role)
    collaborator = {**(call.shapes.user(user) or {}), "role_name": role}
    return {"permission": coarse, "role_name": role, "user": collaborator}


def _owned(call: Call) -> list[Repo]:
    return [repo for repo in call.visible() if repo.owner.login.lower() == call.names["owner"].lower()]
