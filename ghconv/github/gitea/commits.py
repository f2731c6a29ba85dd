"""Reads branches and pushes commits.

A Gitea with a signing key signs only what its API commits. That API writes whole files, and knows no modes.
"""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

from ghconv.domain.errors import Code, GitHubError, if_found
from ghconv.domain.files import PLAIN, Commit, LocalCommit
from ghconv.domain.names import folders_of
from ghconv.git.packs import Author
from ghconv.git.program import Git
from ghconv.git.trees import Change
from ghconv.github.addresses import address_on_gitea
from ghconv.github.gitea.client import GiteaEndpoints
from ghconv.github.gitea.payloads import account
from ghconv.github.payloads import Payload
from ghconv.github.pushing.pushes import Push, harmless_on_gitea, push_unsigned
from ghconv.github.pushing.refusals import branch_has_moved
from ghconv.github.pushing.steps import Step, steps_of
from ghconv.github.rest.branches import BranchEndpoints, BranchJson, ShaJson, VerificationJson, listed_commits
from ghconv.github.rest.client import Params, parse, parse_rows, repo_path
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
    parents: tuple[ShaJson, ...] = ()


class _WrittenJson(Payload):
    commit: _MadeJson
    verification: VerificationJson | None = None


class _SettingsJson(Payload):
    hide_email: bool = True


class _AddressJson(Payload):
    email: str


class TreeEntryJson(Payload):
    path: str
    mode: str
    sha: str = ""


class _TreeJson(Payload):
    truncated: bool = False


class GiteaCommits(GiteaEndpoints, BranchEndpoints[_BranchJson]):
    branch_shape = _BranchJson

    async def stops_a_push(self, repo: str, protected: _BranchJson) -> bool:
        return not protected.user_can_push  # A rule may only ask for signed commits.

    async def commits(self, repo: str, branch: str) -> list[Commit]:
        """Lists commits. Only the head and our own latest get their tree, since each takes a request."""
        commits, me = await self.latest_commits(repo, branch, 50), await self.me()
        ours = next((commit for commit in commits if commit.author and commit.author.is_same(me)), None)
        return [
            replace(commit, tree=await self._tree_of(repo, commit.sha))
            if commit in (commits[0], ours)
            else commit
            for commit in commits
        ]

    async def latest_commits(self, repo: str, branch: str, limit: int) -> list[Commit]:
        """Lists commits without their trees, since Gitea gives the commit's own id as that of its tree."""
        params: Params = {"sha": branch, "limit": limit, "stat": "false", "files": "false"}
        listed = await listed_commits(self._client, repo, params)
        return [replace(c, tree="", author=account(c.author) if c.author else None) for c in listed]

    async def leaves_unsigned(
        self, repo: str, parent: str, commits: Sequence[LocalCommit], source: Git
    ) -> bool:
        steps = await steps_of(source, parent, commits)
        return not all(map(_suits_the_api, steps)) and await self._has_a_signing_key(repo)

    async def push(self, push: Push) -> Commit:
        push = harmless_on_gitea(push)
        steps = await steps_of(push.source, push.parent, push.commits)
        if all(map(_suits_the_api, steps)) and await self._has_a_signing_key(push.repo):
            return await self._commit_signed(push, steps)
        return await push_unsigned(self, push, await self._author())

    async def _author(self) -> Author:
        """Names the bot as Gitea's API would, so by its no-reply address only if it hides its own.

        Gitea does not tell its domain for such addresses, and with another it links a commit to no account.
        """
        me = await self.me()
        if (await self._client.get(_SettingsJson, "/user/settings")).hide_email:
            return Author(me.login, address_on_gitea(me, self.http.api_url))
        return Author(me.login, (await self._client.get(_AddressJson, "/user")).email)

    async def _has_a_signing_key(self, repo: str) -> bool:
        """Asks for a key of either kind. Without one, Gitea answers 404, and older versions send nothing."""
        for name in ("signing-key.gpg", "signing-key.pub"):
            with if_found():
                if (await self._client.request("GET", repo_path(repo, name))).strip():
                    return True
        return False

    async def _commit_signed(self, push: Push, steps: Sequence[Step]) -> Commit:
        """Has the API make each commit. It takes no expected head, so it builds on a last-moment push."""
        if await self.branch_head(push.repo, push.branch) != push.expected_head:
            raise branch_has_moved(push.branch)
        head, was_overtaken = Commit(push.parent, "", ""), False
        try:
            if not push.exists:
                new = {"new_branch_name": push.branch, "old_ref_name": push.parent}
                await self._client.request("POST", repo_path(push.repo, "branches"), new)
            for step in steps:
                written = await self._write_files(push, step)
                made, signed = written.commit, bool(written.verification and written.verification.verified)
                was_overtaken |= [parent.sha for parent in made.parents] != [head.sha]
                head = Commit(made.sha, step.commit.message, made.html_url, made.tree.sha, signed)
                if not was_overtaken:
                    step.check(head)
        except GitHubError as error:
            if error.code is Code.VALIDATION and await self.branch_head(push.repo, push.branch) not in (
                None,
                head.sha,
            ):
                raise branch_has_moved(push.branch) from error
            raise
        return head

    async def _write_files(self, push: Push, step: Step) -> _WrittenJson:
        contents = await step.contents(push.source)
        files = [_operation(change, contents) for change in (*step.deleted, *step.written)]
        given = {"branch": push.branch, "message": step.commit.message, "files": files}
        return await self._client.send(_WrittenJson, "POST", repo_path(push.repo, "contents"), given)

    async def _tree_of(self, repo: str, commit: str) -> str:
        """Returns the id of a commit's tree, or nothing if a name is not UTF-8, which JSON cannot hold."""
        endpoint, entries = repo_path(repo, "git", "trees", commit), Rows[TreeEntryJson]()
        for number in count(1):
            answer = await self._client.read(self._client.url(endpoint, {"page": number}), remember=False)
            page = parse_rows(TreeEntryJson, answer.content, endpoint, "tree")
            entries.add_page(page)
            if not (parse(_TreeJson, answer.content).truncated and (page or page.odd)):
                break
        if entries.odd or any("\ufffd" in entry.path for entry in entries):
            return ""
        return tree_id(entries)


def tree_id(entries: Sequence[TreeEntryJson]) -> str:
    """Works out a tree's id as git does, from its entries in git's order."""
    content = b"".join(f"{e.mode.lstrip('0')} {e.path}\0".encode() + bytes.fromhex(e.sha) for e in entries)
    return hashlib.sha1(b"tree %d\0%b" % (len(content), content)).hexdigest()


def _suits_the_api(step: Step) -> bool:
    """Says whether the API can make a commit. A new file is plain there, and another keeps its mode."""
    deleted = {change.path for change in step.deleted}
    for change in step.changes:
        if deleted.intersection(folders_of(change.path)):  # It puts no folder in a file's place.
            return False
        if change.new and not (
            change.new.is_file and change.new.mode == (change.old.mode if change.old else PLAIN)
        ):
            return False
    return step.is_a_list_of_files and bool(step.changes)


def _operation(change: Change, contents: Mapping[str, str]) -> dict[str, str]:
    """Describes a change with the file's old id, so that Gitea never writes over an unseen version."""
    was = {"path": change.path, **({"sha": change.old.id} if change.old else {})}
    if change.new is None:
        return {"operation": "delete", **was}
    return {"operation": "update" if change.old else "create", "content": contents[change.path], **was}
