"""Reads branches and makes commits. Gitea's API writes whole files, and knows no modes."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.files import LINK, PLAIN, Commit, FileChange
from ghconv.domain.listings import Listing
from ghconv.git.packs import Author
from ghconv.github.addresses import address_on_gitea
from ghconv.github.gitea.client import GiteaEndpoints, cannot
from ghconv.github.gitea.payloads import account
from ghconv.github.keywords import harmless_change
from ghconv.github.payloads import Payload
from ghconv.github.pushing.pushes import Push, push_unsigned
from ghconv.github.pushing.refusals import branch_has_moved
from ghconv.github.rest.branches import (
    BranchEndpoints,
    BranchJson,
    ParentTree,
    PlannedChange,
    ShaJson,
    TreeEntryJson,
    VerificationJson,
    in_base64,
    listed_commits,
    parse_tree,
)
from ghconv.github.rest.client import Params, repo_path
from ghconv.github.rest.rows import Rows


class _HeadJson(Payload):
    id: str


class _BranchJson(BranchJson):
    commit: _HeadJson
    user_can_push: bool = False

    @property
    def head(self) -> str:
        return self.commit.id


class _MadeJson(ShaJson):
    html_url: str
    tree: ShaJson


class _WrittenJson(Payload):
    commit: _MadeJson
    verification: VerificationJson | None = None


class GiteaCommits(GiteaEndpoints, BranchEndpoints[_BranchJson]):
    branch_shape = _BranchJson

    async def stops_a_push(self, repo: str, protected: _BranchJson) -> bool:
        return not protected.user_can_push  # A rule may only ask for signed commits.

    async def commits(self, repo: str, branch: str) -> list[Commit]:
        """Lists commits. Only the head and our own latest get their tree, since each takes a request."""
        commits, me = await self.latest_commits(repo, branch, 50), await self.me()
        ours = next((commit for commit in commits if commit.author and commit.author.is_same(me)), None)
        return [
            replace(commit, tree=tree_id((await self._entries(repo, commit.sha)).items))
            if commit in (commits[0], ours)
            else commit
            for commit in commits
        ]

    async def latest_commits(self, repo: str, branch: str, limit: int) -> list[Commit]:
        """Lists commits without their trees, since Gitea gives the commit's own id as that of its tree."""
        params: Params = {"sha": branch, "limit": limit, "stat": "false", "files": "false"}
        listed = await listed_commits(self._client, repo, params)
        return [replace(c, tree="", author=account(c.author) if c.author else None) for c in listed]

    async def push(self, push: Push) -> Commit:
        push = replace(push, commits=[replace(c, message=harmless_change(c.message)) for c in push.commits])
        me = await self.me()
        return await push_unsigned(self, push, Author(me.login, address_on_gitea(me, self.http.api_url)))

    async def commit(
        self, repo: str, branch: str, parent: str, message: str, changes: Sequence[FileChange]
    ) -> Commit:
        """Makes a commit. Gitea takes no expected head, so it builds on a last-moment push to other files."""
        planned = await ParentTree(partial(self._entries, repo), parent).plan(changes)
        message = harmless_change(message)
        given = {"branch": branch, "message": message, "files": list(map(_operation, planned))}
        exists = await self.exists_at(repo, branch, parent)
        try:
            if not exists:
                new = {"new_branch_name": branch, "old_ref_name": parent}
                await self._client.request("POST", repo_path(repo, "branches"), new)
            written = await self._client.send(_WrittenJson, "POST", repo_path(repo, "contents"), given)
        except GitHubError as error:
            if error.code is Code.VALIDATION and await self.branch_head(repo, branch) not in (None, parent):
                raise branch_has_moved(branch) from error
            raise
        made, signed = written.commit, bool(written.verification and written.verification.verified)
        return Commit(made.sha, message, made.html_url, made.tree.sha, signed)

    async def _entries(self, repo: str, tree_or_commit: str) -> Listing[TreeEntryJson]:
        endpoint, entries = repo_path(repo, "git", "trees", tree_or_commit), Rows[TreeEntryJson]()
        for number in count(1):
            answer = await self._client.read(self._client.url(endpoint, {"page": number}), remember=False)
            page, has_more = parse_tree(answer.content, endpoint)
            entries.add_page(page)
            if not (has_more and (page or page.odd)):
                break
        return Listing(tuple(entries), truncated=bool(entries.odd))


def tree_id(entries: Sequence[TreeEntryJson]) -> str:
    """Works out a tree's id as git does, from its entries in git's order."""
    content = b"".join(f"{e.mode.lstrip('0')} {e.path}\0".encode() + bytes.fromhex(e.sha) for e in entries)
    return hashlib.sha1(b"tree %d\0%b" % (len(content), content)).hexdigest()


def _operation(change: PlannedChange) -> dict[str, str]:
    """Describes a change with the file's old id, so that Gitea never writes over an unseen version."""
    was = {"path": change.path, **({"sha": change.old.sha} if change.old else {})}
    if change.content is None:
        return {"operation": "delete", **was}
    if change.mode == LINK or change.mode != (change.old.mode if change.old else PLAIN):
        raise cannot(f"make {change.path} a link, or change its mode", "Push that change with git.")
    operation = "update" if change.old else "create"
    return {"operation": operation, "content": in_base64(change.content), **was}
