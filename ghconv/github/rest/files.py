import base64
from collections.abc import Sequence
from contextlib import suppress

from ghconv.domain.errors import Code, GitHubError, if_found
from ghconv.domain.files import Commit, File, FileChange
from ghconv.github.payloads import Payload
from ghconv.github.rest.client import Client, Params, parse, parse_list, repo_path
from ghconv.github.rest.endpoints import Endpoints

_MOST_ENTRIES = 1000  # GitHub lists no more of a folder.
_LARGEST_FILE = 5_000_000
_PLAIN, _EXECUTABLE = "100644", "100755"


class _ShaJson(Payload):
    sha: str


class _BlobJson(Payload):
    content: str | None = None


class _ContentJson(_BlobJson, kw_only=True):
    type: str
    name: str = ""
    sha: str = ""
    size: int = 0
    target: str | None = None
    submodule_git_url: str | None = None


class _RefJson(Payload):
    object: _ShaJson


class _EntryJson(Payload):
    path: str
    mode: str
    sha: str = ""


class _TreeJson(_ShaJson):
    tree: list[_EntryJson]


class _GitCommitJson(_ShaJson):
    tree: _ShaJson
    html_url: str = ""


class _MessageJson(Payload):
    message: str


class _CommitJson(_ShaJson):
    commit: _MessageJson
    html_url: str = ""


class FileEndpoints(Endpoints):
    async def file(self, repo: str, path: str, ref: str | None) -> File:
        client = await self.client(repo)
        url = client.url(repo_path(repo, "contents", *path.split("/")), {"ref": ref} if ref else None)
        answer = (await client.read(url, remember=False)).content
        if answer.lstrip().startswith(b"["):
            names = tuple(row.name + "/" * (row.type == "dir") for row in parse_list(_ContentJson, answer))
            return File(path, "folder", entries=names, truncated=len(names) >= _MOST_ENTRIES)
        found = parse(_ContentJson, answer)
        if found.type != "file":
            return File(path, "link", found.target or found.submodule_git_url or "")
        if found.size > _LARGEST_FILE:
            return File(path, "text", truncated=True)
        content = found.content
        if found.size and not content:  # Over 1 MB, the content comes only as a blob.
            content = (await client.get(_BlobJson, repo_path(repo, "git", "blobs", found.sha))).content
        with suppress(ValueError):
            if "\0" not in (text := base64.b64decode(content or "").decode()):
                return File(path, "text", text)
        return File(path, "binary")

    async def branch_head(self, repo: str, branch: str) -> str | None:
        client = await self.client(repo)
        with if_found():
            ref = await client.get(_RefJson, repo_path(repo, "git", "ref", "heads", *branch.split("/")))
            return ref.object.sha
        return None

    async def commits(self, repo: str, branch: str) -> list[Commit]:
        client = await self.client(repo)
        params: Params = {"sha": branch, "per_page": 100}
        rows = await client.get(list[_CommitJson], repo_path(repo, "commits"), params)
        return [Commit(row.sha, row.commit.message, row.html_url) for row in rows]

    async def commit(
        self, repo: str, branch: str, parent: str, message: str, changes: Sequence[FileChange]
    ) -> Commit:
        """Makes a commit, of which nothing shows until the last request moves the branch."""
        client, git = await self.client(repo), repo_path(repo, "git")
        base = (await client.get(_GitCommitJson, repo_path(repo, "git", "commits", parent))).tree.sha
        trees = _Trees(client, repo, base)
        entries = [
            {"path": change.path, "type": "blob", "mode": await trees.mode_for(change.path)}
            | ({"sha": None} if change.content is None else {"content": change.content})
            for change in changes
        ]
        # Without `base_tree`, every file that is not listed would be deleted.
        tree = await client.send(_ShaJson, "POST", f"{git}/trees", {"base_tree": base, "tree": entries})
        given = {"message": message, "tree": tree.sha, "parents": [parent]}
        made = await client.send(_GitCommitJson, "POST", f"{git}/commits", given)
        if await self.branch_head(repo, branch):
            ref = repo_path(repo, "git", "refs", "heads", *branch.split("/"))
            await client.request("PATCH", ref, {"sha": made.sha, "force": False})
        else:
            await client.request("POST", f"{git}/refs", {"ref": f"refs/heads/{branch}", "sha": made.sha})
        return Commit(made.sha, message, made.html_url)


class _Trees:
    """Reads only the folders on the way to a file, since a whole tree can be too large to list."""

    def __init__(self, client: Client, repo: str, root: str) -> None:
        self._client, self._repo, self._root = client, repo, root
        self._read: dict[str, dict[str, _EntryJson]] = {}

    async def mode_for(self, path: str) -> str:
        """Returns the mode to write a file with, so that a script stays executable."""
        entry = _EntryJson(path="", mode="040000", sha=self._root)
        for name in path.split("/"):
            if int(entry.mode, 8) != 0o40000:
                raise GitHubError(Code.VALIDATION, f"Cannot write {path}: {entry.path} is not a folder.")
            if (child := (await self._entries(entry.sha)).get(name)) is None:
                return _PLAIN
            entry = child
        if entry.mode not in (_PLAIN, _EXECUTABLE):
            raise GitHubError(Code.VALIDATION, f"Cannot write {path}: it is a folder, a link or a submodule.")
        return entry.mode

    async def _entries(self, sha: str) -> dict[str, _EntryJson]:
        if sha not in self._read:
            self._read[sha] = {}
            with if_found():
                tree = await self._client.get(_TreeJson, repo_path(self._repo, "git", "trees", sha))
                self._read[sha] = {entry.path: entry for entry in tree.tree}
        return self._read[sha]
