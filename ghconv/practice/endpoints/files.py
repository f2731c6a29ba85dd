"""Serves files, git's objects, commits and branches."""

import base64
import posixpath

from ghconv.domain.files import FOLDER, LINK, SUBMODULE, as_text
from ghconv.practice.git import GitCommit, TreeEntry, decoded
from ghconv.practice.loopback import Response
from ghconv.practice.routes import REPO, ApiCall, RefusedError, Routes, or_404
from ghconv.practice.rules import objection_to, rules_for
from ghconv.practice.shapes import LONG_AGO, Json, each, links

route = Routes[ApiCall]()

_INLINE_BYTES = 1024 * 1024
_TYPES = {FOLDER: "dir", LINK: "symlink", SUBMODULE: "submodule"}


@route("GET", REPO + "/contents/{rest}")
def contents(call: ApiCall) -> Json | list[Json]:
    git, path = call.repo.git, call.names["rest"]
    root = or_404(git.find(call.request.query.get("ref", "main"))).tree
    entry = or_404(git.trees.find(root, path))
    if entry.mode == FOLDER:
        entries = git.trees.entries(entry.sha)
        git.bare.preload(child.sha for child in entries.values())
        return [_content(call, posixpath.join(path, name), child) for name, child in entries.items()]
    if entry.mode == SUBMODULE:
        return _content(call, path, entry) | {"submodule_git_url": call.origin}
    if entry.mode == LINK:
        # GitHub follows a link, but only to an ordinary file.
        target = decoded(git.content(entry))
        place = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
        found = None if posixpath.isabs(place) else git.trees.find(root, place)
        if found is None or found.mode in _TYPES:
            return _content(call, path, entry) | {"target": target}
        entry = found
    content = git.content(entry)
    inline = _encoded(content) if len(content) <= _INLINE_BYTES else {"content": "", "encoding": "none"}
    return _content(call, path, entry) | inline


@route("GET", REPO + "/git/blobs/{sha}")
def get_blob(call: ApiCall) -> Json:
    content = call.repo.git.bare.read(sha := _named(call, "blob"))
    return _object(call, sha) | _encoded(content) | {"size": len(content)}


@route("POST", REPO + "/git/blobs")
def create_blob(call: ApiCall) -> Response:
    given = call.request.json
    content = base64.b64decode(given["content"]) if given.get("encoding") == "base64" else given["content"]
    return Response(201, _object(call, call.repo.git.blob(content).sha))


@route("GET", REPO + "/git/trees/{sha}")
def get_tree(call: ApiCall) -> Json:
    return _tree(call, _named(call, "tree"))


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
    return _commit(call, call.repo.git.at(_named(call, "commit")))


@route("POST", REPO + "/git/commits")
def create_commit(call: ApiCall) -> Response:
    git, given = call.repo.git, call.request.json
    if not (git.bare.has("tree", given["tree"]) and all(git.bare.has("commit", p) for p in given["parents"])):
        raise RefusedError(422, "Tree or parent SHA does not exist")
    commit = git.commit(given["message"], given["tree"], *given["parents"])
    if call.grant.is_of_an_app and not given.keys() & {"author", "committer", "signature"}:
        git.signed.add(commit.sha)
    return Response(201, _commit(call, commit))


@route("GET", REPO + "/commits")
def list_commits(call: ApiCall) -> Response:
    head = or_404(call.repo.git.find(call.request.query.get("sha", "main")))
    return call.page(list(call.repo.git.history(head.sha)), lambda commit: _listed_commit(call, commit))


@route("GET", REPO + "/branches/{rest}")
def get_branch(call: ApiCall) -> Json:
    branch = branch_in_path(call)
    protected = branch in call.repo.protected
    return {
        "name": branch,
        "commit": _listed_commit(call, call.repo.git.at(branch)),
        "_links": each("html self", call.origin),
        "protected": protected or bool(_rules(call)),
        "protection": {"enabled": protected},
        "protection_url": call.origin,
    }


@route("GET", REPO + "/rules/branches/{rest}")
def list_rules(call: ApiCall) -> Response:
    source = {"ruleset_source_type": "Repository", "ruleset_source": call.repo.name, "ruleset_id": 1}
    return call.page(_rules(call), lambda rule: source | {"type": rule})


def _rules(call: ApiCall) -> list[str]:
    return rules_for(call.repo, call.names["rest"])


@route("POST", REPO + "/git/refs")
def create_ref(call: ApiCall) -> Response:
    git, branch = call.repo.git, call.request.json["ref"].removeprefix("refs/heads/")
    if not git.bare.has("commit", call.request.json["sha"]):
        raise RefusedError(422, "Object does not exist")
    if branch in git.branches:
        raise RefusedError(422, "Reference already exists")
    _check_rules(call, branch)
    git.branches[branch] = call.request.json["sha"]
    return Response(201, ref_json(call, branch))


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
    return ref_json(call, branch)


def _check_rules(call: ApiCall, branch: str) -> None:
    objection = objection_to(call.repo, call.grant, f"refs/heads/{branch}", call.request.json["sha"])
    if objection and objection.lacks_permission:
        raise RefusedError(403, call.grant.refusal)
    if objection:
        raise RefusedError(422, objection.details)


def branch_in_path(call: ApiCall) -> str:
    return or_404(call.names["rest"] if call.names["rest"] in call.repo.git.branches else None)


def _named(call: ApiCall, kind: str) -> str:
    """Returns the id in the path, if it is that of an object of this kind."""
    return or_404(call.names["sha"] if call.repo.git.bare.has(kind, call.names["sha"]) else None)


def _encoded(content: bytes) -> Json:
    return {"content": base64.encodebytes(content).decode(), "encoding": "base64"}


def _content(call: ApiCall, path: str, entry: TreeEntry) -> Json:
    path = as_text(path.encode(errors="surrogateescape"))  # JSON cannot hold a name that is not UTF-8.
    return {
        **links(call.origin, "download git html"),
        "_links": each("git html self", call.origin),
        "url": call.origin,
        "type": _TYPES.get(entry.mode, "file"),
        "name": posixpath.basename(path),
        "path": path,
        "sha": entry.sha,
        "size": len(call.repo.git.content(entry)),
    }


def _object(call: ApiCall, sha: str) -> Json:
    url = f"{call.origin}/{call.repo.name}/commit/{sha}"
    return {"sha": sha, "node_id": sha, "html_url": url, "url": url}


def _tree(call: ApiCall, sha: str) -> Json:
    entries = call.repo.git.trees.entries(sha).items()
    rows = [{"path": name, "mode": e.mode, "type": e.kind, "sha": e.sha} for name, e in entries]
    return {"sha": sha, "tree": rows, "truncated": False}


def _commit(call: ApiCall, commit: GitCommit) -> Json:
    signed = commit.sha in call.repo.git.signed
    verdict = {"verified": signed, "reason": "valid" if signed else "unsigned"}
    return _object(call, commit.sha) | {
        **each("author committer", {"name": call.user.login, "email": "git@example.test", "date": LONG_AGO}),
        "message": commit.message,
        "tree": _object(call, commit.tree),
        "parents": [_object(call, parent) for parent in commit.parents],
        "verification": verdict | each("payload signature verified_at", None),
    }


def _listed_commit(call: ApiCall, commit: GitCommit) -> Json:
    inner = _commit(call, commit)
    people = each("author committer", call.shapes.user(call.repo.authors.get(commit.sha, call.repo.owner)))
    return inner | people | {"commit": inner | {"comment_count": 0}, "comments_url": call.origin}


def ref_json(call: ApiCall, branch: str) -> Json:
    target = _object(call, call.repo.git.branches[branch])
    return target | {"ref": f"refs/heads/{branch}", "object": target | {"type": "commit"}}
