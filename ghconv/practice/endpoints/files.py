"""Serves files, commits and branches."""

import base64
import posixpath

from ghconv.domain.files import FOLDER, LINK, SUBMODULE, as_text
from ghconv.practice.git import GitCommit, TreeEntry, decoded
from ghconv.practice.loopback import Response
from ghconv.practice.routes import REPO, ApiCall, Routes, or_404
from ghconv.practice.rules import rules_for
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
    content = call.repo.git.bare.read(sha := named_object(call, "blob"))
    return object_json(call, sha) | _encoded(content) | {"size": len(content)}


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


def branch_in_path(call: ApiCall) -> str:
    return or_404(call.names["rest"] if call.names["rest"] in call.repo.git.branches else None)


def named_object(call: ApiCall, kind: str) -> str:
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


def object_json(call: ApiCall, sha: str) -> Json:
    url = f"{call.origin}/{call.repo.name}/commit/{sha}"
    return {"sha": sha, "node_id": sha, "html_url": url, "url": url}


def commit_json(call: ApiCall, commit: GitCommit) -> Json:
    signed = commit.sha in call.repo.git.signed
    verdict = {"verified": signed, "reason": "valid" if signed else "unsigned"}
    return object_json(call, commit.sha) | {
        **each("author committer", {"name": call.user.login, "email": "git@example.test", "date": LONG_AGO}),
        "message": commit.message,
        "tree": object_json(call, commit.tree),
        "parents": [object_json(call, parent) for parent in commit.parents],
        "verification": verdict | each("payload signature verified_at", None),
    }


def _listed_commit(call: ApiCall, commit: GitCommit) -> Json:
    inner = commit_json(call, commit)
    people = each("author committer", call.shapes.user(call.repo.authors.get(commit.sha, call.repo.owner)))
    return inner | people | {"commit": inner | {"comment_count": 0}, "comments_url": call.origin}
