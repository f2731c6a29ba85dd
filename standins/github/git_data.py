"""Serves the git data API: commits and refs for an App, and the trees and blobs of earlier releases."""

import base64

from ghconv.practice.endpoints.files import commit_json, named_object, object_json
from ghconv.practice.git import TreeEntry
from ghconv.practice.loopback import Response
from ghconv.practice.routes import REPO, ApiCall, RefusedError, Routes
from ghconv.practice.rules import objection_to
from ghconv.practice.shapes import Json

route = Routes[ApiCall]()


@route("POST", REPO + "/git/blobs")
def create_blob(call: ApiCall) -> Response:
    given = call.request.json
    content = base64.b64decode(given["content"]) if given.get("encoding") == "base64" else given["content"]
    return Response(201, object_json(call, call.repo.git.blob(content).sha))


@route("GET", REPO + "/git/trees/{sha}")
def get_tree(call: ApiCall) -> Json:
    return _tree(call, named_object(call, "tree"))


@route("POST", REPO + "/git/trees")
def create_tree(call: ApiCall) -> Response:
    git, base = call.repo.git, call.request.json.get("base_tree")
    changes: dict[str, TreeEntry | None] = {}
    for row in call.request.json["tree"]:
        path = row["path"]
        if "content" in row:
            changes[path] = git.blob(row["content"], row["mode"])
        elif row["sha"] is None and base and git.trees.find(base, path):
            changes[path] = None
        elif row["sha"] and git.bare.has(row["type"], row["sha"]):
            changes[path] = TreeEntry(row["mode"], row["sha"])
        else:
            raise RefusedError(422, "GitRPC::BadObjectState")
    return Response(201, _tree(call, git.trees.edited(base, changes)))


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
    git, branch = call.repo.git, call.request.json["ref"].removeprefix("refs/heads/")
    if not git.bare.has("commit", call.request.json["sha"]):
        raise RefusedError(422, "Object does not exist")
    if branch in git.branches:
        raise RefusedError(422, "Reference already exists")
    _check_rules(call, branch)
    git.branches[branch] = call.request.json["sha"]
    return Response(201, ref_json(call, f"refs/heads/{branch}"))


@route("PATCH", REPO + "/git/refs/heads/{rest}")
def update_ref(call: ApiCall) -> Json:
    git, branch, given = call.repo.git, call.names["rest"], call.request.json
    if branch not in git.branches:
        raise RefusedError(422, "Reference does not exist")
    if not git.bare.has("commit", given["sha"]):
        raise RefusedError(422, "Object does not exist")
    if not given.get("force") and git.branches[branch] not in (c.sha for c in git.history(given["sha"])):
        raise RefusedError(422, "Update is not a fast forward")
    _check_rules(call, branch)
    git.branches[branch] = given["sha"]
    call.world.branch_moved(call.repo, branch, call.user.login)
    return ref_json(call, f"refs/heads/{branch}")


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


def _check_rules(call: ApiCall, branch: str) -> None:
    objection = objection_to(call.repo, call.grant, f"refs/heads/{branch}", call.request.json["sha"])
    if objection and objection.lacks_permission:
        raise RefusedError(403, call.grant.refusal)
    if objection:
        raise RefusedError(422, objection.details)


def _tree(call: ApiCall, sha: str) -> Json:
    entries = call.repo.git.trees.entries(sha).items()
    rows = [{"path": name, "mode": e.mode, "type": e.kind, "sha": e.sha} for name, e in entries]
    return {"sha": sha, "tree": rows, "truncated": False}


def ref_json(call: ApiCall, ref: str) -> Json:
    target = object_json(call, call.repo.git.bare.ref(ref))
    return target | {"ref": ref, "object": target | {"type": "commit"}}
