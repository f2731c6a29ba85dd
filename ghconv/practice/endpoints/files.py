import base64

from ghconv.practice.git import Files, GitCommit, below, sha_of
from ghconv.practice.loopback import Response
from ghconv.practice.routing import REPO, Call, RefusedError, Routes, first_or_404, or_404
from ghconv.practice.shapes import LONG_AGO, Json, each, links

route = Routes()

_INLINE_BYTES = 1024 * 1024


@route("GET", REPO + "/contents/{rest}")
def contents(call: Call) -> Json | list[Json]:
    git, path, ref = call.repo.git, call.names["rest"], call.request.query.get("ref", "main")
    files = git.files(first_or_404(name for name in [ref] if name in git.branches or name in git.commits))

    def shape(path: str) -> Json:
        text = files.get(path, ("", ""))[1]
        return {
            **links(call.origin, "download git html"),
            "_links": each("git html self", call.origin),
            "url": call.origin,
            "type": "file" if path in files else "dir",
            "name": path.rpartition("/")[2],
            "path": path,
            "sha": sha_of(text),
            "size": len(text.encode()),
        }

    if path in files:
        inline = shape(path)["size"] <= _INLINE_BYTES
        return shape(path) | (_encoded(files[path][1]) if inline else {"content": "", "encoding": "none"})
    return [shape(f"{path}/{name}".lstrip("/")) for name in or_404(_names(below(files, path)) or None)]


@route("GET", REPO + "/git/blobs/{sha}")
def get_blob(call: Call) -> Json:
    texts = (text for files in call.repo.git.trees.values() for _, text in files.values())
    text = first_or_404(text for text in texts if sha_of(text) == call.names["sha"])
    return _object(call, call.names["sha"]) | _encoded(text) | {"size": len(text.encode())}


@route("GET", REPO + "/git/trees/{sha}")
def get_tree(call: Call) -> Json:
    return _tree(call, first_or_404(sha for sha in call.repo.git.trees if sha == call.names["sha"]))


@route("POST", REPO + "/git/trees")
def create_tree(call: Call) -> Response:
    git, given = call.repo.git, call.request.json
    files = dict(git.trees.get(given.get("base_tree"), {}))
    for entry in given["tree"]:
        if "content" in entry:
            files[entry["path"]] = entry["mode"], entry["content"]
        elif files.pop(entry["path"], None) is None:
            raise RefusedError(422, "GitRPC::BadObjectState")
    return Response(201, _tree(call, git.tree(files)))


@route("GET", REPO + "/git/commits/{sha}")
def get_commit(call: Call) -> Json:
    return _commit(call, or_404(call.repo.git.commits.get(call.names["sha"])))


@route("POST", REPO + "/git/commits")
def create_commit(call: Call) -> Response:
    given = call.request.json
    commit = call.repo.git.commit(given["message"], given["tree"], *given["parents"])
    return Response(201, _commit(call, commit))


@route("GET", REPO + "/commits")
def list_commits(call: Call) -> Response:
    def shape(commit: GitCommit) -> Json:
        inner = _commit(call, commit)
        people = each("author committer", call.shapes.user(call.user))
        return inner | people | {"commit": inner | {"comment_count": 0}, "comments_url": call.origin}

    return call.page(list(call.repo.git.history(_branch(call, call.request.query["sha"]))), shape)


@route("GET", REPO + "/git/ref/heads/{rest}")
def get_ref(call: Call) -> Json:
    return _ref(call, _branch(call, call.names["rest"]))


@route("POST", REPO + "/git/refs")
def create_ref(call: Call) -> Response:
    branch = call.request.json["ref"].removeprefix("refs/heads/")
    if call.request.json["sha"] not in call.repo.git.commits:
        raise RefusedError(422, "Object does not exist")
    if branch in call.repo.git.branches:
        raise RefusedError(422, "Reference already exists")
    call.repo.git.branches[branch] = call.request.json["sha"]
    return Response(201, _ref(call, branch))


@route("PATCH", REPO + "/git/refs/heads/{rest}")
def update_ref(call: Call) -> Json:
    git, branch, given = call.repo.git, _branch(call, call.names["rest"]), call.request.json
    if not given.get("force") and git.branches[branch] not in (c.sha for c in git.history(given["sha"])):
        raise RefusedError(422, "Update is not a fast forward")
    git.branches[branch] = given["sha"]
    return _ref(call, branch)


def _branch(call: Call, name: str) -> str:
    return first_or_404(branch for branch in call.repo.git.branches if branch == name)


def _names(files: Files) -> list[str]:
    return sorted({path.partition("/")[0] for path in files})


def _encoded(text: str) -> Json:
    return {"content": base64.encodebytes(text.encode()).decode(), "encoding": "base64"}


def _object(call: Call, sha: str) -> Json:
    url = f"{call.origin}/{call.repo.name}/commit/{sha}"
    return {"sha": sha, "node_id": sha, "html_url": url, "url": url}


def _tree(call: Call, sha: str) -> Json:
    git, files = call.repo.git, call.repo.git.trees[sha]
    entries = [
        {"path": name, "mode": files[name][0], "type": "blob", "sha": sha_of(files[name][1])}
        if name in files
        else {"path": name, "mode": "040000", "type": "tree", "sha": git.tree(below(files, name))}
        for name in _names(files)
    ]
    return {"sha": sha, "tree": entries, "truncated": False}


def _commit(call: Call, commit: GitCommit) -> Json:
    unsigned = {"verified": False, "reason": "unsigned", **each("payload signature verified_at", None)}
    return _object(call, commit.sha) | {
        **each("author committer", {"name": call.user.login, "email": "git@example.test", "date": LONG_AGO}),
        "message": commit.message,
        "tree": _object(call, commit.tree),
        "parents": [_object(call, commit.parent)] if commit.parent else [],
        "verification": unsigned,
    }


def _ref(call: Call, branch: str) -> Json:
    target = _object(call, call.repo.git.branches[branch])
    return target | {"ref": f"refs/heads/{branch}", "object": target | {"type": "commit"}}
