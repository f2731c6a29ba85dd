"""Pushes commits in the way that GitHub signs, wherever there is one.

GitHub signs no commit that is pushed. It signs what an App makes through the git data API, from any tree that
it has. For a token it signs only what GraphQL's `createCommitOnBranch` makes, which knows only plain files
and one parent.
"""

import logging
import secrets
from collections.abc import Sequence
from dataclasses import replace

from ghconv.domain.errors import Code, GitHubError, if_allowed
from ghconv.domain.files import PLAIN, Commit, LocalCommit
from ghconv.git.packs import Author, pack_of
from ghconv.git.program import Git
from ghconv.github.addresses import address_on_github
from ghconv.github.fence import past_the_fence
from ghconv.github.payloads import Payload
from ghconv.github.pushing.pushes import Push, move_branch, push_unsigned, refusal_of
from ghconv.github.pushing.receive_pack import send_pack
from ghconv.github.pushing.refusals import wants_a_signature
from ghconv.github.pushing.steps import Step, steps_of
from ghconv.github.rest.branches import GitCommitJson
from ghconv.github.rest.client import convert, repo_path
from ghconv.github.rest.commits import CommitEndpoints
from ghconv.text.marker import digest

# Other programs import the runtime, and structlog would write to their standard output.
log = logging.getLogger(__name__)

_CREATE_COMMIT = """mutation($input: CreateCommitOnBranchInput!) {
  createCommitOnBranch(input: $input) { commit { oid url message tree { oid } signature { isValid } } }
}"""


class _RefJson(Payload):
    ref: str


class AppSigning(CommitEndpoints):
    """Uploads the trees under a temporary ref, which is no branch or tag and so starts no CI."""

    async def leaves_unsigned(
        self, repo: str, parent: str, commits: Sequence[LocalCommit], source: Git
    ) -> bool:
        return False

    async def push(self, push: Push) -> Commit:
        ref = _uploads_for(push.branch) + secrets.token_hex(8)
        await self._upload(push, ref)
        try:
            head = await self._make_commits(push)
        finally:
            await self._remove(push.repo, ref)
        await move_branch(self, push, head.sha)
        return head

    async def remove_uploads(self, repo: str, branch: str) -> None:
        """A push that is running can lose its ref to this, and goes on: GitHub keeps the trees for weeks."""
        prefix, client = _uploads_for(branch), await self.client(repo)
        endpoint = repo_path(repo, "git", "matching-refs", *prefix.split("/")[1:])
        for row in await if_allowed(client.first_rows(_RefJson, endpoint)) or ():
            if row.ref.startswith(prefix):
                await self._remove(repo, row.ref)

    async def _upload(self, push: Push, ref: str) -> None:
        # These commits only carry the trees. With the real messages, they would mention the same issues.
        carriers = [replace(commit, message="Upload") for commit in push.commits]
        me = await self.me()
        pack = await pack_of(
            push.source, push.parent, carriers, Author(me.login, _carriers_address(me.login))
        )
        remote = await self.git_remote(push.repo)
        try:
            report = await send_pack(remote, ref, None, pack.head, pack.content)
        except GitHubError as error:
            if error.code is Code.UNAVAILABLE:  # It may have arrived.
                await self._remove(push.repo, ref)
            raise
        if report.refusal is not None:
            raise await refusal_of(push, report)

    async def _make_commits(self, push: Push) -> Commit:
        client, endpoint = await self.client(push.repo), repo_path(push.repo, "git", "commits")
        head = Commit(push.parent, "", "")
        for commit in push.commits:
            parents = [head.sha, commit.merged] if commit.merged else [head.sha]
            # GitHub signs no commit that names an author or a committer.
            given = {"message": commit.message, "tree": commit.tree, "parents": parents}
            made = await client.send(GitCommitJson, "POST", endpoint, given)
            head = Commit(made.sha, commit.message, made.html_url, made.tree.sha, made.signed)
        return head

    async def _remove(self, repo: str, ref: str) -> None:
        """Removes a temporary ref. An outage is raised, so that the caller comes back for it."""
        try:
            with past_the_fence():
                await (await self.client(repo)).request("DELETE", repo_path(repo, "git", *ref.split("/")))
        except GitHubError as error:
            if error.retryable:
                raise
            if "does not exist" not in str(error):
                log.warning("%s could not be removed from %s: %s", ref, repo, error)


def _uploads_for(branch: str) -> str:
    """Returns the start of the names of a branch's temporary refs."""
    return f"refs/ghconv/{digest(branch)}-"


def _carriers_address(login: str) -> str:
    """Returns the address without the id of the App's account, which would take a request to learn."""
    return f"{login}@users.noreply.github.com"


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


class TokenSigning(CommitEndpoints):
    """Has GraphQL make each commit if it can make them all, and otherwise pushes them unsigned."""

    async def leaves_unsigned(
        self, repo: str, parent: str, commits: Sequence[LocalCommit], source: Git
    ) -> bool:
        return not all(map(_is_plain, await steps_of(source, parent, commits)))

    async def push(self, push: Push) -> Commit:
        steps = await steps_of(push.source, push.parent, push.commits)
        if not all(map(_is_plain, steps)):
            return await self._push_unsigned(push)
        if not push.exists:
            await move_branch(self, push, push.parent)
        head = Commit(push.parent, "", "")
        for step in steps:
            try:
                head = await self._create_commit(push, head.sha, step)
            except GitHubError as error:
                if error.code is Code.RATE_LIMITED:
                    raise
                if head.sha != push.parent:  # `source` lacks that commit, so the caller must fetch it first.
                    raise GitHubError(Code.UNAVAILABLE, f"Only some commits were made. {error}") from None
                return await self._push_without_graphql(push, error)
            step.check(head)
        return head

    async def _push_without_graphql(self, push: Push, failure: GitHubError) -> Commit:
        """A server may have no GraphQL. If the commit was made after all, the branch has moved."""
        try:
            return await self._push_unsigned(replace(push, exists=True))
        except GitHubError as error:
            if failure.code is Code.UNAVAILABLE and wants_a_signature(error):
                raise failure from None  # A later try can be signed.
            raise

    async def _push_unsigned(self, push: Push) -> Commit:
        me = await self.me()
        return await push_unsigned(self, push, Author(me.login, address_on_github(me)))

    async def _create_commit(self, push: Push, parent: str, step: Step) -> Commit:
        headline, _, body = step.commit.message.partition("\n")
        contents = await step.contents(push.source)
        given = {
            "branch": {"repositoryNameWithOwner": push.repo, "branchName": push.branch},
            "expectedHeadOid": parent,
            # GitHub puts the empty line between the two back.
            "message": {"headline": headline, "body": body.removeprefix("\n") or None},
            "fileChanges": {
                "additions": [{"path": path, "contents": content} for path, content in contents.items()],
                "deletions": [{"path": change.path} for change in step.deleted],
            },
        }
        data = await (await self.client(push.repo)).graphql(_CREATE_COMMIT, {"input": given})
        return convert(_CreatedJson, (data.get("createCommitOnBranch") or {}).get("commit")).value()


def _is_plain(step: Step) -> bool:
    modes = {entry.mode for change in step.written for entry in (change.old, change.new) if entry}
    return step.is_a_list_of_files and modes <= {PLAIN}
