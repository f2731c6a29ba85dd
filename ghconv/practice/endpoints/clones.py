"""Serves clones, fetches and pushes over git's smart HTTP: https://git-scm.com/docs/http-protocol."""

import base64
import re
from contextlib import suppress
from subprocess import CalledProcessError

from ghconv.practice.bare import run_git
from ghconv.practice.endpoints.pushes import advertised_refs, receive
from ghconv.practice.loopback import Request, Response
from ghconv.practice.records import Grant, Repo
from ghconv.practice.routes import RefusedError
from ghconv.practice.world import World

GIT_PATH = re.compile(r"/(?!api/)([^/]+/[^/]+)\.git/(info/refs|git-upload-pack|git-receive-pack)")
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="GitHub"'}


def serve_git(world: World, request: Request) -> Response:
    """Answers one of git's requests. A fetch holds the world's lock only until git starts."""
    name, action = GIT_PATH.findall(request.path)[0]
    listing = action == "info/refs"
    if "git-receive-pack" in (action, request.query.get("service")):
        return _serve_push(world, request, name, listing=listing)
    with world.lock:
        repo = _readable(world, name, _grant(world, request))
        if listing and request.query.get("service") != "git-upload-pack":
            raise RefusedError(403, "The practice GitHub speaks only git's smart protocol.")
        for pull in (thread for thread in repo.threads if thread.is_pull):
            repo.git.bare.set_ref(f"refs/pull/{pull.number}/head", pull.head_sha)
    if listing:
        options, kind, preface = ["--advertise-refs"], "advertisement", b"001e# service=git-upload-pack\n0000"
    else:
        options, kind, preface = [], "result", b""
    command = ["upload-pack", "--stateless-rpc", *options, "."]
    protocol = request.headers.get("git-protocol", "")
    try:
        output = run_git(repo.git.path, *command, given=request.content, GIT_PROTOCOL=protocol)
    except CalledProcessError as error:
        output = error.stdout  # It tells the client why, as for a commit that is not there.
    headers = {"Content-Type": f"application/x-git-upload-pack-{kind}"}
    return Response(200, headers=headers, content=preface + output)


def _serve_push(world: World, request: Request, name: str, *, listing: bool) -> Response:
    with world.lock:
        if (grant := _grant(world, request)) is None:
            raise RefusedError(401, "No anonymous write access.", **_CHALLENGE)
        repo = _readable(world, name, grant)
        if repo.archived:
            return _forbidden("This repository was archived so it is read-only.")
        if grant.role_in(repo) not in ("write", "maintain", "admin") or not grant.allows("contents", "write"):
            return _forbidden(f"Permission to {repo.name}.git denied to {grant.user.login}.")
        content = advertised_refs(repo) if listing else receive(world, repo, grant, request.content)
    kind = "advertisement" if listing else "result"
    return Response(200, headers={"Content-Type": f"application/x-git-receive-pack-{kind}"}, content=content)


def _forbidden(reason: str) -> Response:
    """Refuses in plain text, which git shows to its user."""
    return Response(403, headers={"Content-Type": "text/plain"}, content=f"{reason}\n".encode())


def _grant(world: World, request: Request) -> Grant | None:
    if "authorization" not in request.headers:
        return None
    scheme, _, credential = request.headers["authorization"].partition(" ")
    with suppress(ValueError):
        token = base64.b64decode(credential).decode().partition(":")[2]
        if scheme.lower() == "basic" and (grant := world.grant_of(token)):
            return grant
    raise RefusedError(401, "Invalid username or token.", **_CHALLENGE)


def _readable(world: World, name: str, grant: Grant | None) -> Repo:
    """Returns the repository. GitHub answers alike for one that is private and one that is not there."""
    repo = world.repos.get(name.lower())
    if repo and (not repo.private or (grant and grant.role_in(repo) and grant.allows("contents", "read"))):
        return repo
    if grant is None:
        raise RefusedError(401, "Repository not found.", **_CHALLENGE)
    raise RefusedError(404, "Repository not found.")
