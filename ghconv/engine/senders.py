"""Writes comments and issues to GitHub, and finds them there if they were written already."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

import structlog

from ghconv.domain.effects import Effect
from ghconv.domain.errors import DeniedError, GitHubError
from ghconv.domain.issues import Issue, IssueEdit, IssueFilter
from ghconv.domain.messages import text_digest
from ghconv.domain.operations import IssueUpdate, NewComment, NewIssue, Reply
from ghconv.domain.threads import ThreadRef
from ghconv.engine.outbox import Sender
from ghconv.engine.posts import find_ours
from ghconv.github import GitHub
from ghconv.settings import LiveSettings
from ghconv.text.marker import marked, marker_for, marker_in

log = structlog.get_logger()


def github_senders(
    github: GitHub, live: LiveSettings, check_thread: Callable[[int], Awaitable[None]]
) -> dict[str, Sender]:
    return {
        Reply.KIND: ReplySender(github, live, check_thread),
        NewComment.KIND: CommentSender(github, live),
        NewIssue.KIND: IssueSender(github, live),
        IssueUpdate.KIND: UpdateSender(github, live),
    }


@dataclass(frozen=True)
class _GitHubSender:
    github: GitHub
    live: LiveSettings

    async def _refuse_if_moved_away(self, ref: ThreadRef) -> None:
        """GitHub leads a write on to a transferred issue, in whichever repository that is."""
        issue = await self.github.issue(ref)
        if issue.was_transferred_from(ref) and not self.live.current.allows(issue.repo_name):
            raise DeniedError(f"{ref} has moved to a repository that is not in allowed_repos")


@dataclass(frozen=True)
class ReplySender(_GitHubSender):
    check_thread: Callable[[int], Awaitable[None]]
    """It is given a thread's id, and raises if that thread has moved."""

    async def look(self, effect: Effect, asked: Reply) -> str | None:
        if effect.thread_id:
            await self.check_thread(effect.thread_id)
        ref = _thread_of(asked)
        # A discussion's one list has all of its lanes.
        in_lane = await self.github.comments(ref, asked.lane) if asked.lane and not ref.is_discussion else ()
        return await find_ours(self.github, effect.key, (*in_lane, *await self.github.comments(ref)))

    async def write(self, effect: Effect, asked: Reply) -> str:
        ref, body = _thread_of(asked), marked(asked.body, effect.key)
        if asked.only_if_private and not (await self.github.repo(asked.repo)).private:
            raise DeniedError(f"it may hold private text, and {asked.repo} is public now")
        if asked.adds_to and (url := await self._add_to(asked.adds_to, effect, asked)):
            return url
        try:
            return (await self.github.add_comment(ref, body, asked.lane)).url
        except GitHubError as error:
            if asked.lane is None or error.retryable:
                raise
            # A lane can be deleted, and a review thread takes no reply while we have a pending review.
            log.warning("the lane takes no reply, so it goes to the main comments", error=str(error))
        placed = f"In reply to {asked.asked_at_url}\n\n{body}"
        fits = len(placed) <= self.live.for_repo(asked.repo).max_comment_length
        return (await self.github.add_comment(ref, placed if fits else body)).url

    async def _add_to(self, earlier_key: str, effect: Effect, asked: Reply) -> str | None:
        """Adds a reply to the comment that holds an earlier one, and is safe to repeat.

        Returns `None` if that comment is gone or full. Its own marker stays the last, which identifies it.
        """
        me, marker = await self.github.me(), marker_for(earlier_key)
        comments = await self.github.comments(_thread_of(asked))
        comment = next((each for each in comments if marker in each.body and each.author.is_same(me)), None)
        if comment is None or not (own_marker := marker_in(comment.body)):
            return None
        if marker_for(effect.key) not in comment.body:
            before = comment.body.rpartition(own_marker)[0].rstrip()
            body = f"{before}\n\n---\n\n{marked(asked.body, effect.key)}\n{own_marker}"
            if len(body) > self.live.for_repo(asked.repo).max_comment_length:
                return None
            await self.github.edit_comment(asked.repo, comment.id, body)
        return comment.url


class CommentSender(_GitHubSender):
    async def look(self, effect: Effect, asked: NewComment) -> str | None:
        comments = await self.github.comments(_thread_of(asked))
        return await find_ours(self.github, effect.key, comments)

    async def write(self, effect: Effect, asked: NewComment) -> str:
        if effect.decided_by:
            await self._refuse_if_moved_away(_thread_of(asked))
        body = marked(asked.body, effect.key)
        return (await self.github.add_comment(_thread_of(asked), body)).url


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
        ref = _thread_of(asked)
        if effect.decided_by:
            await self._refuse_if_moved_away(ref)
        if asked.title_was:
            title = (await self.github.issue(ref)).title
            if title != asked.title and text_digest(title) != asked.title_was:
                raise DeniedError("the title was changed since this was asked for. Ask for it again")
        edit = IssueEdit(
            state=asked.state,
            state_reason=asked.reason,
            title=asked.title,
            add_labels=asked.add_labels,
            remove_labels=asked.remove_labels,
            add_assignees=asked.add_assignees,
            remove_assignees=asked.remove_assignees,
        )
        issue = await self.github.update_issue(ref, edit)
        if dropped := _not_kept(asked, issue):
            raise DeniedError(f"GitHub took the request, but did not {' or '.join(dropped)} on {issue.url}")
        return issue.url


def _thread_of(asked: Reply | NewComment | IssueUpdate) -> ThreadRef:
    return ThreadRef(asked.repo, asked.number, asked.in_discussion)


def _not_kept(asked: IssueUpdate, issue: Issue) -> list[str]:
    """GitHub drops a label or an assignee without a word, if the credential or the assignee lacks a right."""
    labels, assignees = ({name.casefold() for name in names} for names in (issue.labels, issue.assignees))
    changes = {
        "add the label": [name for name in asked.add_labels if name.casefold() not in labels],
        "remove the label": [name for name in asked.remove_labels if name.casefold() in labels],
        "assign": [login for login in asked.add_assignees if login.casefold() not in assignees],
        "unassign": [login for login in asked.remove_assignees if login.casefold() in assignees],
        "record the reason": [asked.reason] if asked.reason and asked.reason != issue.state_reason else [],
    }
    return [f"{verb} {', '.join(names)}" for verb, names in changes.items() if names]
