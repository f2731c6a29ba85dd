import base64
from contextlib import suppress

from ghconv.domain.errors import if_found
from ghconv.domain.files import Commit, File, as_text
from ghconv.github.payloads import Id, Payload, UserJson, person
from ghconv.github.rest.client import Client, Params, parse, parse_rows, repo_path
from ghconv.github.rest.endpoints import Endpoints
from ghconv.github.rest.rows import unreadable

_MOST_ENTRIES = 1000  # GitHub lists no more of a folder.
_LARGEST_FILE = 5_000_000


class ShaJson(Payload):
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


class _BranchJson(Payload):
    name: str
    commit: ShaJson
    protected: bool


class VerificationJson(Payload):
    verified: bool = False


class _DetailsJson(Payload, kw_only=True):
    tree: ShaJson
    message: str = ""
    verification: VerificationJson | None = None

    @property
    def signed(self) -> bool:
        return self.verification is not None and self.verification.verified


class GitCommitJson(_DetailsJson, kw_only=True):
    sha: str
    html_url: str = ""


class _AccountJson(Payload):
    """It is empty if the commit's address belongs to no account."""

    login: str = ""
    id: Id = 0
    type: str | None = None


class CommitJson(ShaJson):
    commit: _DetailsJson
    html_url: str = ""
    author: _AccountJson | None = None

    def value(self) -> Commit:
        details, by = self.commit, self.author
        author = person(UserJson(by.login, by.id, by.type)) if by and by.login else None
        return Commit(self.sha, details.message, self.html_url, details.tree.sha, details.signed, author)


class ContentEndpoints(Endpoints):
    async def file(self, repo: str, path: str, ref: str | None) -> File:
        client = await self.client(repo)
        endpoint = repo_path(repo, "contents", *path.split("/"))
        url = client.url(endpoint, {"ref": ref} if ref else None)
        answer = (await client.read(url, remember=False)).content
        if answer.lstrip().startswith(b"["):
            rows = parse_rows(_ContentJson, answer, endpoint)
            names = tuple(row.name + "/" * (row.type == "dir") for row in rows)
            return File(path, "folder", entries=names, truncated=len(rows) >= _MOST_ENTRIES or bool(rows.odd))
        found = parse(_ContentJson, answer)
        if found.type != "file":
            target = found.target or found.submodule_git_url or ""
            return File(path, "link", target, is_submodule=found.type == "submodule")
        if found.size > _LARGEST_FILE:
            return File(path, "text", truncated=True)
        content = found.content
        if found.size and not content:  # Over 1 MB, the content comes only as a blob.
            content = (await client.get(_BlobJson, repo_path(repo, "git", "blobs", found.sha))).content
        with suppress(ValueError):
            if b"\0" not in (raw := base64.b64decode(content or "")):
                return File(path, "text", as_text(raw))
        return File(path, "binary")


class BranchEndpoints(Endpoints):
    async def branch_head(self, repo: str, branch: str) -> str | None:
        found = await self._branch(repo, branch)
        return found.commit.sha if found else None

    async def is_protected(self, repo: str, branch: str) -> bool:
        if found := await self._branch(repo, branch):
            return found.protected
        client = await self.client(repo)
        await client.request("GET", repo_path(repo))  # The same 404 comes when we cannot see the repository.
        return False

    async def _branch(self, repo: str, name: str) -> _BranchJson | None:
        with if_found():
            found = await (await self.client(repo)).get(_BranchJson, repo_path(repo, "branches", name))
            return found if found.name == name else None  # GitHub leads on to a branch that was renamed.
        return None

    async def commits(self, repo: str, branch: str) -> list[Commit]:
        return await listed_commits(await self.client(repo), repo, {"sha": branch, "per_page": 100})


async def listed_commits(client: Client, repo: str, params: Params) -> list[Commit]:
    """Callers take the first for the head, and look for a commit of ours before they make it again."""
    rows = await client.first_rows(CommitJson, repo_path(repo, "commits"), params)
    if rows.begins_oddly:
        raise unreadable("the latest commit")
    rows.require_readable("one of ghconv's own commits", holding="ghconv-effect:")
    return [row.value() for row in rows]
