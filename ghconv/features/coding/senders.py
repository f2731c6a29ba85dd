"""The kinds of effect that open a pull request, with the evidence for its head, and see it through review."""

from dataclasses import dataclass

from ghconv.domain.effects import Effect
from ghconv.domain.errors import DeniedError, GitHubError
from ghconv.domain.files import Commit
from ghconv.domain.messages import text_digest
from ghconv.domain.operations import Operation
from ghconv.domain.threads import ThreadRef
from ghconv.engine.kinds import Sendable, SendContext
from ghconv.engine.posts import find_ours
from ghconv.features.coding.committing import BranchCommit, StoredCommits, TreeCommit, trailer_of
from ghconv.github import GitHub
from ghconv.github.closing import without_closing
from ghconv.text.evidence import check_text, within
from ghconv.text.marker import marked, marker_for, marker_in

EVIDENCE_ROOM = 12_000
"""The characters of a pull request's text that are kept free for the evidence."""


class _AfterCommit(Sendable):
    """A write that can be asked for while the commit that it speaks of still waits for approval."""

    after_commit: str | None
    """The key of a commit that was waiting. This goes out only if that is made, or one in its place."""

    @property
    def follows(self) -> str | None:
        return self.after_commit

    def needs(self, other: Operation) -> bool:
        return isinstance(other, BranchCommit) and bool(self.after_commit) and other.repo == self.repo

    async def _require_commit(self, context: SendContext) -> None:
        """Raises unless its commit was made, since it may say that something is mended."""
        if self.after_commit and not await StoredCommits(context.database).is_made(self.after_commit):
            raise DeniedError("the commit that it was to follow was not made")


@dataclass(frozen=True, kw_only=True)
class NewPull(_AfterCommit):
    KIND, KEYED = "NewPull", ("repo", "head", "base", "title", "body")
    NOT_PREVIEWED = ("after_commit",)
    NOT_MASKED = ("head", "base", "after_commit")
    head: str
    base: str
    title: str
    body: str
    head_at: str | None = None
    """Where the branch was when this was asked for, unless a commit to it was waiting."""
    after_commit: str | None = None

    def needs(self, other: Operation) -> bool:
        return isinstance(other, BranchCommit) and (other.repo, other.branch) == (self.repo, self.head)

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        pull = await context.github.pull_from(self.repo, self.head)
        return pull.url if pull and marker_in(pull.body) == marker_for(effect.key) else None

    async def send(self, effect: Effect, context: SendContext) -> str:
        if not await context.github.branch_head(self.repo, self.head):
            raise DeniedError(f"there is no branch {self.head}, since its commit was not made")
        await self._require_commit(context)
        head, made = await _head_of(self.repo, self.head, context)
        is_as_shown = head.sha == self.head_at or (made and made.thread_id == effect.thread_id)
        # An approval that an earlier release stored names no head.
        if (self.head_at or self.after_commit) and not is_as_shown:
            raise DeniedError(f"{self.head} was pushed to since this was asked for. Ask for it again")
        body = marked(_with_evidence(head, made, self.body), effect.key)
        opened = await context.github.create_pull(
            self.repo, head=self.head, base=self.base, title=self.title, body=body, draft=True
        )
        if opened.created or marker_in(opened.pull.body) == marker_for(effect.key):
            return opened.pull.url
        return f"{opened.pull.url} (it was open already)"


@dataclass(frozen=True, kw_only=True)
class PullUpdate(_AfterCommit):
    KIND, KEYED = "PullUpdate", ("repo", "number", "title", "body", "ready")
    NOT_PREVIEWED = NOT_MASKED = ("text_was", "after_commit")
    number: int
    title: str | None
    body: str | None
    ready: bool
    text_was: str | None
    """A digest of the title and the body that new ones are to replace."""
    after_commit: str | None

    async def look(self, effect: Effect, context: SendContext) -> None:
        """An update is safe to repeat, so it is never looked for."""

    async def send(self, effect: Effect, context: SendContext) -> str:
        await self._require_commit(context)
        ref = ThreadRef(self.repo, self.number)
        pull, body = await context.github.pull(ref), None
        if self.body:
            head, made = await _head_of(self.repo, pull.head, context)
            marker = marker_in(pull.body) or marker_for(effect.key)
            body = f"{_with_evidence(head, made, self.body)}\n\n{marker}"
        is_unchanged = self.text_was in (None, text_digest(f"{pull.title}\n{pull.body}"))
        is_written = self.title in (None, pull.title) and body in (None, pull.body)
        if not (is_unchanged or is_written):
            raise DeniedError("its text was changed since this was asked for. Ask for it again")
        return (await context.github.update_pull(ref, title=self.title, body=body, ready=self.ready)).url


@dataclass(frozen=True, kw_only=True)
class ReviewReply(_AfterCommit):
    KIND, KEYED = "ReviewReply", ("repo", "number", "lane", "body", "resolve")
    NOT_PREVIEWED = NOT_MASKED = ("after_commit",)
    number: int
    lane: int
    body: str
    resolve: bool
    after_commit: str | None

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        return None if self.resolve else await self._find(effect, context.github)

    async def send(self, effect: Effect, context: SendContext) -> str:
        """Replies, and then resolves. After a crash between the two steps, only the second is done."""
        github, ref = context.github, ThreadRef(self.repo, self.number)
        url = await self._find(effect, github) if self.resolve else None
        if url is None:
            await self._require_commit(context)
            url = (await github.add_comment(ref, marked(self.body, effect.key), self.lane)).url
        if self.resolve:
            try:
                await github.resolve_lane(ref, self.lane)
            except GitHubError as error:  # It needs GraphQL, whose failure must not hold up the thread.
                return f"{url} (it is not resolved: {error})"
        return url

    async def _find(self, effect: Effect, github: GitHub) -> str | None:
        comments = await github.comments(ThreadRef(self.repo, self.number), self.lane)
        return await find_ours(github, effect.key, comments)


async def _head_of(repo: str, branch: str, context: SendContext) -> tuple[Commit, Effect | None]:
    """Returns a branch's head, and the effect that made it if ghconv did."""
    head = (await context.github.commits(repo, branch))[0]
    asked = await StoredCommits(context.database).to_branch(repo, branch)
    return head, next((effect for effect in asked if trailer_of(effect) in head.message), None)


def _with_evidence(head: Commit, made: Effect | None, body: str) -> str:
    """Puts the evidence first, where nothing that the model writes can hide it or come before it."""
    asked, what = made.operation if made else None, f"commit {head.sha[:7]}"
    # A commit that went on top of a later push has other files than its check saw.
    checked = asked if isinstance(asked, TreeCommit) and asked.tree == head.tree else None
    evidence = without_closing(checked.evidence(what) if checked else check_text(None, what), None)
    if checked and checked.check:
        evidence += "\n\nThis says nothing of later commits."
    return "\n\n---\n\n".join(filter(None, [within(evidence, EVIDENCE_ROOM - 10), body]))
