from ghconv.practice.loopback import Response
from ghconv.practice.records import Repo
from ghconv.practice.routing import Call, RefusedError, Routes, the

route = Routes()


@route("GET", "/user")
def me(call: Call) -> Response:
    if call.grant.installation:
        raise RefusedError(403, "Resource not accessible by integration")
    return Response(200, call.world.shapes.profile(call.user))


@route("GET", "/repos/{owner}/{repo}")
def repo(call: Call) -> Response:
    role = call.permission(call.repo)
    rights = {"admin": role == "admin", "push": role in ("admin", "maintain", "write"), "pull": True}
    return Response(200, call.world.shapes.repo(call.repo) | {"permissions": rights})


@route("GET", "/orgs/{owner}/repos")
def org_repos(call: Call) -> Response:
    the(org for org in call.world.orgs if org == call.names["owner"].lower())
    return call.page(_owned(call), call.world.shapes.repo)


@route("GET", "/users/{owner}/repos")
def user_repos(call: Call) -> Response:
    the(login for login in call.world.users if login == call.names["owner"].lower())
    return call.page([repo for repo in _owned(call) if not repo.private], call.world.shapes.repo)


@route("GET", "/user/repos")
def my_repos(call: Call) -> Response:
    mine = [repo for repo in call.visible() if call.user.login in repo.permissions or repo.owner is call.user]
    return call.page(mine, call.world.shapes.repo)


@route("GET", "/orgs/{org}/members/{login}")
def is_member(call: Call) -> Response:
    org, login = call.names["org"].lower(), call.names["login"]
    members = the(members for name, members in call.world.orgs.items() if name == org)
    if not call.grant.allows("members", "read"):
        members = set()  # It is told only of public members, and here every membership is private.
    elif call.user.login not in members and not call.grant.installation:
        return Response(302, headers={"Location": f"{call.origin}/orgs/{org}/public_members/{login}"})
    if login not in members:
        raise RefusedError(404, "User does not exist or is not a member of the organization")
    return Response(204)


@route("GET", "/repos/{owner}/{repo}/collaborators/{login}/permission")
def permission(call: Call) -> Response:
    user = the(user for login, user in call.world.users.items() if login == call.names["login"].lower())
    role = call.repo.permissions.get(user.login, "none" if call.repo.private else "read")
    coarse = {"maintain": "write", "triage": "read"}.get(role, role)
    collaborator = {**(call.world.shapes.user(user) or {}), "role_name": role}
    return Response(200, {"permission": coarse, "role_name": role, "user": collaborator})


def _owned(call: Call) -> list[Repo]:
    return [repo for repo in call.visible() if repo.owner.login.lower() == call.names["owner"].lower()]
