import base64
from contextlib import suppress

from ghconv.domain.errors import if_found
from ghconv.domain.files import Commit, File, as_text
from ghconv.github.payloads import Id, Payload, UserJson, person
from ghconv.github.rest.checks import if_allowed
from ghconv.github.rest.client import Client, Params, parse, parse_rows, repo_path
from ghconv.github.rest.endpoints import Endpoints
from ghconv.github.rest.rows import unreadable

_MOST_ENTRIES = 1000  # GitHub lists no more of a folder.
_LARGEST_FILE = 5_000_000
# No new commit can be pushed past these. A ruleset's other rules only say what a commit must be like.
_RULES_THAT_STOP_A_PUSH = {
    "update",
    "pull_request",
    "merge_queue",
    "required_status_checks",
    "required_deployments",
    "workflows",
    "code_scanning",
}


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


class _ProtectionJson(Payload):
    enabled: bool | None = None


class _BranchJson(Payload):
    name: str
    commit: ShaJson
    protected: bool
    """Any rule of any ruleset makes it true."""
    protection: _ProtectionJson | None = None
    """It tells only of classic branch protection."""


class _RuleJson(Payload):
    type: str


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
        client, found = await self.client(repo), await self._branch(repo, branch)
        if found is None:
            await client.request("GET", repo_path(repo))  # The same 404 comes if we cannot see it.
            return False
        is_classic = found.protection.enabled if found.protection else None
        if is_classic or not found.protected:
            return found.protected
        rules = await if_allowed(client.all(_RuleJson, repo_path(repo, "rules", "branches", branch)))
        if rules is None or rules.odd or (is_classic is None and not rules):
            return True  # Something protects it, and nothing says that a push would pass.
        return any(rule.type in _RULES_THAT_STOP_A_PUSH for rule in rules)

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
