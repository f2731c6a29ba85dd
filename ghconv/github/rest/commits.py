"""Reads GitHub's branch protection, and makes commits in the way that GitHub signs wherever there is one.

GitHub signs what an App makes through the git data API. For a token it signs only what GraphQL's
`createCommitOnBranch` makes, which knows no modes.
"""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import PurePosixPath

from ghconv.domain.errors import Code, GitHubError, if_allowed, if_found
from ghconv.domain.files import Commit, FileChange
from ghconv.domain.listings import Listing
from ghconv.git.packs import Author
from ghconv.github.addresses import address_on_github
from ghconv.github.payloads import Payload
from ghconv.github.pushing.pushes import Push, push_unsigned
from ghconv.github.pushing.refusals import branch_has_moved
from ghconv.github.rest.branches import (
    BranchEndpoints,
    BranchJson,
    GitCommitJson,
    ParentTree,
    PlannedChange,
    ShaJson,
    TreeEntryJson,
    in_base64,
    listed_commits,
    parse_tree,
)
from ghconv.github.rest.client import Client, convert, repo_path

_CREATE_COMMIT = """mutation($input: CreateCommitOnBranchInput!) {
  createCommitOnBranch(input: $input) { commit { oid url message tree { oid } signature { isValid } } }
}"""
_OVERTAKEN = re.compile("not a fast.forward|Reference (already exists|does not exist)", re.IGNORECASE)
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


class _ProtectionJson(Payload):
    enabled: bool | None = None


class _BranchJson(BranchJson):
    commit: ShaJson
    protection: _ProtectionJson | None = None
    """Tells only of classic branch protection, and not of rulesets."""

    @property
    def head(self) -> str:
        return self.commit.sha


class _RuleJson(Payload):
    type: str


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


class CommitEndpoints(BranchEndpoints[_BranchJson]):
    branch_shape = _BranchJson
    signs_through_rest: bool

    async def stops_a_push(self, repo: str, protected: _BranchJson) -> bool:
        is_classic = protected.protection.enabled if protected.protection else None
        if is_classic:
            return True
        endpoint = repo_path(repo, "rules", "branches", protected.name)
        rules = await if_allowed((await self.client(repo)).all(_RuleJson, endpoint))
        if rules is None or rules.odd or (is_classic is None and not rules):
            return True  # Something protects it, and nothing says that a push would pass.
        return any(rule.type in _RULES_THAT_STOP_A_PUSH for rule in rules)

    async def commits(self, repo: str, branch: str) -> list[Commit]:
        return await listed_commits(await self.client(repo), repo, {"sha": branch, "per_page": 100})

    async def push(self, push: Push) -> Commit:
        me = await self.me()
        return await push_unsigned(self, push, Author(me.login, address_on_github(me)))

    async def commit(
        self, repo: str, branch: str, parent: str, message: str, changes: Sequence[FileChange]
    ) -> Commit:
        client = await self.client(repo)
        base = await client.get(GitCommitJson, repo_path(repo, "git", "commits", parent))
        planned = await ParentTree(partial(_entries, client, repo), base.tree.sha).plan(changes)
        exists = await self.exists_at(repo, branch, base.sha)
        if not (self.signs_through_rest or any(change.needs_a_mode for change in planned)):
            if not exists:
                await _point(client, repo, branch, base.sha, exists=False)
            try:
                return await _through_graphql(client, repo, branch, base.sha, message, planned)
            except GitHubError as error:
                if error.code is Code.RATE_LIMITED:
                    raise
            # The mutation may have worked although its answer was lost. Then the branch has moved.
            exists = await self.exists_at(repo, branch, base.sha)
        tree = await _new_tree(client, repo, base.tree.sha, planned)
        # GitHub signs no commit that names an author or a committer.
        given = {"message": message, "tree": tree, "parents": [base.sha]}
        made = await client.send(GitCommitJson, "POST", repo_path(repo, "git", "commits"), given)
        await _point(client, repo, branch, made.sha, exists=exists)
        return Commit(made.sha, message, made.html_url, tree, made.signed)


async def _entries(client: Client, repo: str, tree: str) -> Listing[TreeEntryJson]:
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
    additions = [{"path": c.path, "contents": in_base64(c.content)} for c in changes if c.content is not None]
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
    """Splits the changes into requests, with deletions first where a file and a folder trade places.

    GitHub promises no order within one request.
    """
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
    given = {"content": in_base64(change.content), "encoding": "base64"}
    return {"sha": (await client.send(ShaJson, "POST", repo_path(repo, "git", "blobs"), given)).sha}
