"""Serves the git data API: an App's commits and temporary refs, and what earlier releases need of it."""

from ghconv.practice.endpoints.files import commit_json, named_object, object_json
from ghconv.practice.loopback import Response
from ghconv.practice.routes import REPO, ApiCall, RefusedError, Routes
from ghconv.practice.rules import objection_to
from ghconv.practice.shapes import Json

route = Routes[ApiCall]()


@route("GET", REPO + "/git/trees/{sha}")
def get_tree(call: ApiCall) -> Json:
    entries = call.repo.git.trees.entries(sha := named_object(call, "tree")).items()
    rows = [{"path": name, "mode": e.mode, "type": e.kind, "sha": e.sha} for name, e in entries]
    return {"sha": sha, "tree": rows, "truncated": False}


@route("GET", REPO + "/git/commits/{sha}")
def get_commit(call: ApiCall) -> Json:
    return commit_json(call, call.repo.git.at(named_object(call, "commit")))


@route("POST", REPO + "/git/commits")
def create_commit(call: ApiCall) -> Response:
    git, given = call.repo.git, call.request.json
    if not (git.bare.has("tree", given["tree"]) and all(git.bare.has("commit", p) for p in given["parents"])):
        raise RefusedError(422, "Tree or parent SHA does not exist")
    commit = git.commit(given["message"], given["tree"], *given["parents"])
    if call.grant.is_of_an_app and not given.keys() & {"author", "committer", "signature"}:
        git.signed.add(commit.sha)
    return Response(201, commit_json(call, commit))


@route("POST", REPO + "/git/refs")
def create_ref(call: ApiCall) -> Response:
    """Makes a branch for an earlier release. Today's only sends an invalid one, to try its permission."""
    git, branch = call.repo.git, call.request.json["ref"].removeprefix("refs/heads/")
    if not git.bare.has("commit", call.request.json["sha"]):
        raise RefusedError(422, "Object does not exist")
    if branch in git.branches:
        raise RefusedError(422, "Reference already exists")
    git.branches[branch] = call.request.json["sha"]
    return Response(201, ref_json(call, f"refs/heads/{branch}"))


@route("GET", REPO + "/git/matching-refs/{rest}")
def matching_refs(call: ApiCall) -> list[Json]:
    names = call.repo.git.bare.ref_names()
    return [ref_json(call, name) for name in names if name.startswith(f"refs/{call.names['rest']}")]


@route("DELETE", REPO + "/git/refs/{rest}")
def delete_ref(call: ApiCall) -> Response:
    ref = f"refs/{call.names['rest']}"
    if ref not in call.repo.git.bare.ref_names():
        raise RefusedError(422, "Reference does not exist")
    if objection := objection_to(call.repo, call.grant, ref, None):
        raise RefusedError(422, objection.details)
    call.repo.git.bare.set_ref(ref, None)
    return Response(204)


def ref_json(call: ApiCall, ref: str) -> Json:
    target = object_json(call, call.repo.git.bare.ref(ref))
    return target | {"ref": ref, "object": target | {"type": "commit"}}
