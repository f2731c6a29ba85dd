"""Reads branches and their commits, and commits to them. GitHub's and Gitea's providers share all of this."""

from collections.abc import Sequence
from typing import Generic, TypeVar

from ghconv.domain.errors import if_found
from ghconv.domain.files import Commit, FileChange
from ghconv.github.payloads import Id, Payload, UserJson, person
from ghconv.github.pushing.pushes import Push
from ghconv.github.pushing.without_a_clone import push_changes
from ghconv.github.rest.client import Client, Params, repo_path
from ghconv.github.rest.endpoints import Endpoints
from ghconv.github.rest.rows import unreadable


class BranchJson(Payload):
    name: str
    protected: bool
    """Whether any rule applies to the branch, even one that lets us push."""

    @property
    def head(self) -> str:
        raise NotImplementedError


Branch = TypeVar("Branch", bound=BranchJson)


class BranchEndpoints(Endpoints, Generic[Branch]):
    """Reads branches. A forge gives their shape, says which protection stops a push, and pushes."""

    branch_shape: type[Branch]

    async def stops_a_push(self, repo: str, protected: Branch) -> bool:
        raise NotImplementedError

    async def branch_head(self, repo: str, branch: str) -> str | None:
        found = await self._branch(repo, branch)
        return found.head if found else None

    async def is_protected(self, repo: str, branch: str) -> bool:
        if found := await self._branch(repo, branch):
            return found.protected and await self.stops_a_push(repo, found)
        await self.require_repo(repo)
        return False

    async def push(self, push: Push) -> Commit:
        raise NotImplementedError

    async def commit(
        self, repo: str, branch: str, parent: str, message: str, changes: Sequence[FileChange]
    ) -> Commit:
        return await push_changes(self, repo, branch, parent, message, changes)

    async def _branch(self, repo: str, name: str) -> Branch | None:
        with if_found():
            found = await (await self.client(repo)).get(self.branch_shape, repo_path(repo, "branches", name))
            return found if found.name == name else None  # A forge leads on to a branch that was renamed.
        return None


class ShaJson(Payload):
    sha: str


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
    """Holds the account behind a commit. It is empty if the commit's address belongs to no account."""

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


async def listed_commits(client: Client, repo: str, params: Params) -> list[Commit]:
    """Lists commits, and raises rather than leave out the first or one of ours.

    Callers take the first for the head, and look for a commit of ours before they make it again.
    """
    rows = await client.first_rows(CommitJson, repo_path(repo, "commits"), params)
    if rows.begins_oddly:
        raise unreadable("the latest commit")
    rows.require_readable("one of ghconv's own commits", holding="ghconv-effect:")
    return [row.value() for row in rows]
