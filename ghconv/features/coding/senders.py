"""Writes a pull request to GitHub, with the evidence for its head, and what follows in its review."""

from dataclasses import dataclass

from ghconv.access.commits import without_closing
from ghconv.domain.effects import Effect
from ghconv.domain.errors import DeniedError, GitHubError
from ghconv.domain.files import Commit
from ghconv.domain.messages import text_digest
from ghconv.domain.operations import NewPull, PullUpdate, ReviewReply, TreeCommit
from ghconv.domain.threads import ThreadRef
from ghconv.engine.effects import Effects
from ghconv.engine.posts import find_ours
from ghconv.features.coding.committing import trailer_of
from ghconv.github import GitHub
from ghconv.text.evidence import check_text, within
from ghconv.text.marker import marked, marker_for, marker_in

EVIDENCE_ROOM = 12_000
"""The characters of a pull request's text that are kept free for the evidence."""


@dataclass(frozen=True)
class _PullSender:
    github: GitHub
    effects: Effects

    async def _head_of(self, repo: str, branch: str) -> tuple[Commit, Effect | None]:
        """Returns a branch's head, and the effect that made it if ghconv did."""
        head, asked = (
            (await self.github.commits(repo, branch))[0],
            await self.effects.commits_to(repo, branch),
        )
        return head, next((effect for effect in asked if trailer_of(effect) in head.message), None)

    async def _require_commit(self, key: str | None) -> None:
        """What says that something is mended must not go out if the commit that mends it did not."""
        if key and not await self.effects.is_made(key):
            raise DeniedError("the commit that it was to follow was not made")


class PullSender(_PullSender):
    async def look(self, effect: Effect, asked: NewPull) -> str | None:
        pull = await self.github.pull_from(asked.repo, asked.head)
        return pull.url if pull and marker_in(pull.body) == marker_for(effect.key) else None

    async def write(self, effect: Effect, asked: NewPull) -> str:
        if not await self.github.branch_head(asked.repo, asked.head):
            raise DeniedError(f"there is no branch {asked.head}, since its commit was not made")
        await self._require_commit(asked.after_commit)
        head, made = await self._head_of(asked.repo, asked.head)
        is_as_shown = head.sha == asked.head_at or (made and made.thread_id == effect.thread_id)
        # An approval that an earlier release stored names no head.
        if (asked.head_at or asked.after_commit) and not is_as_shown:
            raise DeniedError(f"{asked.head} was pushed to since this was asked for. Ask for it again")
        body = marked(_with_evidence(head, made, asked.body), effect.key)
        opened = await self.github.create_pull(
            asked.repo, head=asked.head, base=asked.base, title=asked.title, body=body, draft=True
        )
        ours = marker_in(opened.pull.body) == marker_for(effect.key)
        return opened.pull.url + ("" if opened.created or ours else " (it was open already)")


class PullUpdateSender(_PullSender):
    async def look(self, effect: Effect, asked: PullUpdate) -> None:
        """An update is safe to repeat, so it is never looked for."""

    async def write(self, effect: Effect, asked: PullUpdate) -> str:
        await self._require_commit(asked.after_commit)
        pull = await self.github.pull(ref := ThreadRef(asked.repo, asked.number))
        title, body = asked.title, None
        if asked.body:
            head, made = await self._head_of(asked.repo, pull.head)
            marker = marker_in(pull.body) or marker_for(effect.key)
            body = f"{_with_evidence(head, made, asked.body)}\n\n{marker}"
        is_unchanged = asked.text_was in (None, text_digest(f"{pull.title}\n{pull.body}"))
        is_written = title in (None, pull.title) and body in (None, pull.body)
        if not (is_unchanged or is_written):
            raise DeniedError("its text was changed since this was asked for. Ask for it again")
        return (await self.github.update_pull(ref, title=title, body=body, ready=asked.ready)).url


class ReviewReplySender(_PullSender):
    async def look(self, effect: Effect, asked: ReviewReply) -> str | None:
        return None if asked.resolve else await self._find(effect, asked)

    async def write(self, effect: Effect, asked: ReviewReply) -> str:
        """Resolving is safe to repeat, so after a crash between the two steps only that is done."""
        ref = ThreadRef(asked.repo, asked.number)
        if not (url := asked.resolve and await self._find(effect, asked)):
            await self._require_commit(asked.after_commit)
            url = (await self.github.add_comment(ref, marked(asked.body, effect.key), asked.lane)).url
        if asked.resolve:
            try:
                await self.github.resolve_lane(ref, asked.lane)
            except GitHubError as error:  # It needs GraphQL, whose failure must not hold up the thread.
                return f"{url} (it is not resolved: {error})"
        return url

    async def _find(self, effect: Effect, asked: ReviewReply) -> str | None:
        comments = await self.github.comments(ThreadRef(asked.repo, asked.number), asked.lane)
        return await find_ours(self.github, effect.key, comments)


def _with_evidence(head: Commit, made: Effect | None, body: str) -> str:
    """The evidence comes first, where nothing that the model writes can hide it or come before it."""
    asked = made.operation if made else None
    # A commit that went on top of a later push has other files than its check saw.
    checked = asked if isinstance(asked, TreeCommit) and asked.tree == head.tree else None
    evidence = without_closing(check_text(checked, f"commit {head.sha[:7]}"), None)
    if checked and checked.check:
        evidence += "\n\nThis says nothing of later commits."
    return "\n\n---\n\n".join(filter(None, [within(evidence, EVIDENCE_ROOM - 10), body]))
