"""Makes commits, in the way that GitHub signs wherever there is one.

GitHub signs what an App makes through the git data API. For a token it signs only what GraphQL's
`createCommitOnBranch` makes, which knows no modes.
"""

import base64
import re
from collections.abc import Sequence
from functools import partial
from pathlib import PurePosixPath

from ghconv.domain.errors import Code, GitHubError, if_found
from ghconv.domain.files import Commit, FileChange
from ghconv.domain.listings import Listing
from ghconv.github.payloads import Payload
from ghconv.github.rest.client import Client, convert, repo_path
from ghconv.github.rest.files import BranchEndpoints, GitCommitJson, ShaJson
from ghconv.github.rest.trees import EntryJson, ParentTree, PlannedChange, branch_has_moved, parse_tree

_CREATE_COMMIT = """mutation($input: CreateCommitOnBranchInput!) {
  createCommitOnBranch(input: $input) { commit { oid url message tree { oid } signature { isValid } } }
}"""
_OVERTAKEN = re.compile("not a fast.forward|Reference (already exists|does not exist)", re.IGNORECASE)


class _OidJson(Payload):
    oid: str


class _SignatureJson(Payload, rename="camel"):
    is_valid: bool


class _CreatedJson(_OidJson):
    url: str
    message: str
    tree: _OidJson
    signature: _SignatureJson | None

    def value(self) -> Commit:
        signed = self.signature is not None and self.signature.is_valid
        return Commit(self.oid, self.message, self.url, self.tree.oid, signed)


class CommitEndpoints(BranchEndpoints):
    signs_through_rest: bool

    async def commit(
        self, repo: str, branch: str, parent: str, message: str, changes: Sequence[FileChange]
    ) -> Commit:
        client = await self.client(repo)
        base = await client.get(GitCommitJson, repo_path(repo, "git", "commits", parent))
        planned = await ParentTree(partial(_entries, client, repo), base.tree.sha).plan(changes)
        exists = await self._is_there(repo, branch, base.sha)
        if not (self.signs_through_rest or any(change.needs_a_mode for change in planned)):
            if not exists:
                await _point(client, repo, branch, base.sha, exists=False)
            try:
                return await _through_graphql(client, repo, branch, base.sha, message, planned)
            except GitHubError as error:
                if error.code is Code.RATE_LIMITED:
                    raise
            # The mutation may have worked although its answer was lost. Then the branch has moved.
            exists = await self._is_there(repo, branch, base.sha)
        tree = await _new_tree(client, repo, base.tree.sha, planned)
        # GitHub signs no commit that names an author or a committer.
        given = {"message": message, "tree": tree, "parents": [base.sha]}
        made = await client.send(GitCommitJson, "POST", repo_path(repo, "git", "commits"), given)
        await _point(client, repo, branch, made.sha, exists=exists)
        return Commit(made.sha, message, made.html_url, tree, made.signed)

    async def _is_there(self, repo: str, branch: str, parent: str) -> bool:
        """Says whether the branch exists, and raises if it is anywhere but at the parent."""
        if (head := await self.branch_head(repo, branch)) not in (None, parent):
            raise branch_has_moved(branch)
        return head is not None


async def _entries(client: Client, repo: str, tree: str) -> Listing[EntryJson]:
    endpoint = repo_path(repo, "git", "trees", tree)
    with if_found():  # The empty tree is not stored.
        entries, has_more = parse_tree(await client.request("GET", endpoint), endpoint)
        return Listing(tuple(entries), truncated=has_more or bool(entries.odd))
    return Listing(())


async def _point(client: Client, repo: str, branch: str, sha: str, *, exists: bool) -> None:
    """Moves a branch forward to a commit, or makes it there."""
    try:
        if exists:
            ref = repo_path(repo, "git", "refs", "heads", *branch.split("/"))
            await client.request("PATCH", ref, {"sha": sha, "force": False})
        else:
            given = {"ref": f"refs/heads/{branch}", "sha": sha}
            await client.request("POST", repo_path(repo, "git", "refs"), given)
    except GitHubError as error:
        if error.code is Code.VALIDATION and _OVERTAKEN.search(str(error)):
            raise branch_has_moved(branch) from error
        raise


async def _through_graphql(
    client: Client, repo: str, branch: str, parent: str, message: str, changes: Sequence[PlannedChange]
) -> Commit:
    headline, _, body = message.partition("\n")
    additions = [{"path": c.path, "contents": _base64(c.content)} for c in changes if c.content is not None]
    deletions = [{"path": change.path} for change in changes if change.content is None]
    given = {
        "branch": {"repositoryNameWithOwner": repo, "branchName": branch},
        "expectedHeadOid": parent,
        # GitHub puts the empty line between the two back.
        "message": {"headline": headline, "body": body.removeprefix("\n") or None},
        "fileChanges": {"additions": additions, "deletions": deletions},
    }
    data = await client.graphql(_CREATE_COMMIT, {"input": given})
    return convert(_CreatedJson, (data.get("createCommitOnBranch") or {}).get("commit")).value()


async def _new_tree(client: Client, repo: str, tree: str, changes: Sequence[PlannedChange]) -> str:
    for step in _steps(changes):
        entries = [
            {"path": change.path, "type": "blob", "mode": change.mode} | await _source(client, repo, change)
            for change in step
        ]
        # Without `base_tree`, every file that is not listed would be deleted.
        given = {"base_tree": tree, "tree": entries}
        tree = (await client.send(ShaJson, "POST", repo_path(repo, "git", "trees"), given)).sha
    return tree


def _steps(changes: Sequence[PlannedChange]) -> list[Sequence[PlannedChange]]:
    """Deletes first where a file and a folder trade places, as GitHub promises no order within a request."""
    folders = {str(folder) for change in changes for folder in PurePosixPath(change.path).parents}
    if not any(change.path in folders for change in changes):
        return [changes]
    return [[c for c in changes if c.content is None], [c for c in changes if c.content is not None]]


async def _source(client: Client, repo: str, change: PlannedChange) -> dict[str, str | None]:
    """Returns the field that gives a tree's entry its content. Only text can be sent within the tree."""
    if change.content is None:
        return {"sha": None}
    if isinstance(change.content, str):
        return {"content": change.content}
    given = {"content": _base64(change.content), "encoding": "base64"}
    return {"sha": (await client.send(ShaJson, "POST", repo_path(repo, "git", "blobs"), given)).sha}


def _base64(content: str | bytes) -> str:
    return base64.b64encode(content.encode() if isinstance(content, str) else content).decode()
