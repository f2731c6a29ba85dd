"""Reads branches and makes commits. Gitea's API writes whole files, and knows no modes."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from ghconv.domain.errors import Code, GitHubError, if_found
from ghconv.domain.files import LINK, PLAIN, Commit, FileChange
from ghconv.domain.listings import Listing
from ghconv.github.gitea.client import GiteaEndpoints, cannot
from ghconv.github.gitea.payloads import account
from ghconv.github.gitea.references import harmless_change
from ghconv.github.payloads import Payload
from ghconv.github.rest.client import Params, repo_path
from ghconv.github.rest.files import ShaJson, VerificationJson, listed_commits
from ghconv.github.rest.rows import Rows
from ghconv.github.rest.trees import EntryJson, ParentTree, PlannedChange, branch_has_moved, parse_tree


class _HeadJson(Payload):
    id: str


class _BranchJson(Payload):
    name: str
    commit: _HeadJson
    protected: bool
    user_can_push: bool = False


class _MadeJson(ShaJson):
    html_url: str
    tree: ShaJson


class _WrittenJson(Payload):
    commit: _MadeJson
    verification: VerificationJson | None = None


class CommitEndpoints(GiteaEndpoints):
    async def branch_head(self, repo: str, branch: str) -> str | None:
        found = await self._branch(repo, branch)
        return found.commit.id if found else None

    async def is_protected(self, repo: str, branch: str) -> bool:
        if found := await self._branch(repo, branch):
            return found.protected and not found.user_can_push  # A rule may only ask for signed commits.
        await self._client.request("GET", repo_path(repo))  # The same 404 comes if we cannot see it.
        return False

    async def commits(self, repo: str, branch: str) -> list[Commit]:
        """Gives the tree of the head and of our own latest commit, since each takes a request."""
        commits, me = await self.latest_commits(repo, branch, 50), await self.me()
        ours = next((commit for commit in commits if commit.author and commit.author.is_same(me)), None)
        return [
            replace(commit, tree=tree_id((await self._entries(repo, commit.sha)).items))
            if commit in (commits[0], ours)
            else commit
            for commit in commits
        ]

    async def latest_commits(self, repo: str, branch: str, limit: int) -> list[Commit]:
        """Leaves out each tree, for whose id Gitea gives that of the commit."""
        params: Params = {"sha": branch, "limit": limit, "stat": "false", "files": "false"}
        listed = await listed_commits(self._client, repo, params)
        return [replace(each, tree="", author=each.author and account(each.author)) for each in listed]

    async def commit(
        self, repo: str, branch: str, parent: str, message: str, changes: Sequence[FileChange]
    ) -> Commit:
        """Gitea takes no expected head. It builds on a push of the last moment that left our files alone."""
        planned = await ParentTree(partial(self._entries, repo), parent).plan(changes)
        message = harmless_change(message)
        given = {"branch": branch, "message": message, "files": list(map(_operation, planned))}
        if (head := await self.branch_head(repo, branch)) not in (None, parent):
            raise branch_has_moved(branch)
        try:
            if head is None:
                new = {"new_branch_name": branch, "old_ref_name": parent}
                await self._client.request("POST", repo_path(repo, "branches"), new)
            written = await self._client.send(_WrittenJson, "POST", repo_path(repo, "contents"), given)
        except GitHubError as error:
            if error.code is Code.VALIDATION and await self.branch_head(repo, branch) not in (None, parent):
                raise branch_has_moved(branch) from error
            raise
        made, signed = written.commit, bool(written.verification and written.verification.verified)
        return Commit(made.sha, message, made.html_url, made.tree.sha, signed)

    async def _branch(self, repo: str, name: str) -> _BranchJson | None:
        with if_found():
            found = await self._client.get(_BranchJson, repo_path(repo, "branches", name))
            return found if found.name == name else None
        return None

    async def _entries(self, repo: str, tree_or_commit: str) -> Listing[EntryJson]:
        endpoint, entries = repo_path(repo, "git", "trees", tree_or_commit), Rows[EntryJson]()
        for number in count(1):
            answer = await self._client.read(self._client.url(endpoint, {"page": number}), remember=False)
            page, has_more = parse_tree(answer.content, endpoint)
            entries.add_page(page)
            if not (has_more and (page or page.odd)):
                break
        return Listing(tuple(entries), truncated=bool(entries.odd))


def tree_id(entries: Sequence[EntryJson]) -> str:
    """Works out a tree's id as git does, from its entries in git's order."""
    content = b"".join(f"{e.mode.lstrip('0')} {e.path}\0".encode() + bytes.fromhex(e.sha) for e in entries)
    return hashlib.sha1(b"tree %d\0%b" % (len(content), content)).hexdigest()


def _operation(change: PlannedChange) -> dict[str, str]:
    """Names the file as it was, so that Gitea refuses to write over a version that we have not seen."""
    was = {"path": change.path, **({"sha": change.old.sha} if change.old else {})}
    if change.content is None:
        return {"operation": "delete", **was}
    if change.mode == LINK or change.mode != (change.old.mode if change.old else PLAIN):
        raise cannot(f"make {change.path} a link, or change its mode", "Push that change with git.")
    content = change.content.encode() if isinstance(change.content, str) else change.content
    operation = "update" if change.old else "create"
    return {"operation": operation, "content": base64.b64encode(content).decode(), **was}
