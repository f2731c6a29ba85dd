"""Writes comments and issues to GitHub, and finds them there if they were written already."""

from collections.abc import Iterable
from dataclasses import dataclass

import structlog

from ghconv.domain.effects import Effect
from ghconv.domain.errors import DeniedError, GitHubError
from ghconv.domain.issues import Issue, IssueEdit, IssueFilter
from ghconv.domain.messages import Comment, text_digest
from ghconv.domain.operations import IssueUpdate, NewComment, NewIssue, Reply
from ghconv.domain.threads import ThreadRef
from ghconv.engine.outbox import Sender
from ghconv.github import GitHub
from ghconv.markdown.marker import marked, marker_for, marker_in
from ghconv.settings import LiveSettings

log = structlog.get_logger()


def github_senders(github: GitHub, live: LiveSettings) -> dict[str, Sender]:
    return {
        Reply.KIND: ReplySender(github, live),
        NewComment.KIND: CommentSender(github, live),
        NewIssue.KIND: IssueSender(github, live),
        IssueUpdate.KIND: UpdateSender(github, live),
    }


async def find_ours(github: GitHub, key: str, candidates: Iterable[Comment | Issue]) -> str | None:
    """Returns the address of what carries an effect's marker. Anyone can copy one, so its author counts."""
    marker = marker_for(key)
    for candidate in candidates:
        if marker_in(candidate.body) == marker and candidate.author.is_same(await github.me()):
            return candidate.url or "(no address)"
    return None


@dataclass(frozen=True)
class _GitHubSender:
    github: GitHub
    live: LiveSettings


class ReplySender(_GitHubSender):
    async def look(self, effect: Effect, asked: Reply) -> str | None:
        ref = ThreadRef(asked.repo, asked.number)
        in_lane = await self.github.comments(ref, asked.lane) if asked.lane else ()
        return await find_ours(self.github, effect.key, (*in_lane, *await self.github.comments(ref)))

    async def write(self, effect: Effect, asked: Reply) -> str:
        ref, body = ThreadRef(asked.repo, asked.number), marked(asked.body, effect.key)
        try:
            return (await self.github.add_comment(ref, body, asked.lane)).url
        except GitHubError as error:
            if asked.lane is None or error.retryable:
                raise
            # A review thread can be deleted, and takes no reply while our account has a pending review.
            log.warning("the review thread takes no reply, so it goes to the main comments", error=str(error))
        placed = f"In reply to {asked.asked_at_url}\n\n{body}"
        fits = len(placed) <= self.live.for_repo(asked.repo).max_comment_length
        return (await self.github.add_comment(ref, placed if fits else body)).url


class CommentSender(_GitHubSender):
    async def look(self, effect: Effect, asked: NewComment) -> str | None:
        comments = await self.github.comments(ThreadRef(asked.repo, asked.number))
        return await find_ours(self.github, effect.key, comments)

    async def write(self, effect: Effect, asked: NewComment) -> str:
        body = marked(asked.body, effect.key)
        return (await self.github.add_comment(ThreadRef(asked.repo, asked.number), body)).url


class IssueSender(_GitHubSender):
    async def look(self, effect: Effect, asked: NewIssue) -> str | None:
        ours = IssueFilter(state="all", author=(await self.github.me()).login)
        latest = await self.github.issues(asked.repo, ours, max_results=99)
        return await find_ours(self.github, effect.key, latest.items)

    async def write(self, effect: Effect, asked: NewIssue) -> str:
        body = marked(asked.body, effect.key).lstrip("\n")
        issue = await self.github.create_issue(asked.repo, title=asked.title, body=body, labels=asked.labels)
        has_all_labels = len(issue.labels) >= len(set(asked.labels))
        return issue.url + ("" if has_all_labels else " (GitHub left out labels)")


class UpdateSender(_GitHubSender):
    async def look(self, effect: Effect, asked: IssueUpdate) -> None:
        """An update is safe to repeat, so it is never looked for."""

    async def write(self, effect: Effect, asked: IssueUpdate) -> str:
        ref = ThreadRef(asked.repo, asked.number)
        if asked.title_was:
            title = (await self.github.issue(ref)).title
            if title != asked.title and text_digest(title) != asked.title_was:
                raise DeniedError("the title was changed since this was asked for. Ask for it again")
        added, removed = asked.add_labels, asked.remove_labels
        edit = IssueEdit(state=asked.state, title=asked.title, add_labels=added, remove_labels=removed)
        return (await self.github.update_issue(ref, edit)).url
