"""Shows GitHub to a replay as it stood when a message arrived, and never writes to it."""

from collections.abc import Awaitable, Collection
from contextlib import suppress
from dataclasses import replace
from typing import NoReturn

import structlog

from ghconv.domain.clock import now
from ghconv.domain.effects import Purpose
from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.files import File
from ghconv.domain.issues import Issue, IssueEdit
from ghconv.domain.messages import KINDS_THAT_SET_OFF_RULES, Comment, Kind, Lane, Message
from ghconv.domain.people import GHOST
from ghconv.domain.threads import ThreadRef
from ghconv.github.runtime import GitHub
from ghconv.text.marker import marker_for, marker_in

log = structlog.get_logger()


class DryRunGitHub(GitHub):
    """Reads through another runtime's providers, and falls back on the saved message where that fails."""

    def __init__(self, real: GitHub, message: Message, answered_under: Collection[str] = ()) -> None:
        """`answered_under` has the keys of the posts, besides the reply, that can answer the message."""
        super().__init__(real.registry)
        self._answers = {marker_for(key) for key in (Purpose.REPLY.key(message.key), *answered_under)}
        self._message, self._warned = message, False

    async def issue(self, thread: ThreadRef | str) -> Issue:
        try:
            return await super().issue(thread)
        except GitHubError:
            saved = self._message.thread
            if str(thread) != str(saved.ref):
                raise
        return Issue(
            number=saved.number,
            title=saved.title,
            body=saved.body,
            author=saved.author,
            is_pull=saved.is_pull,
            category=saved.category,
            created_at=saved.updated_at,
            updated_at=saved.updated_at,
        )

    async def comment(self, thread: ThreadRef | str, kind: Kind, comment_id: int) -> Comment:
        """Reads a comment, but takes none for deleted: a saved delivery can be from another GitHub."""
        with suppress(GitHubError):
            if found := await super().comment(thread, kind, comment_id):
                return found
        raise GitHubError(Code.VALIDATION, "That comment cannot be read from GitHub.")

    async def file(self, repo: str, path: str, ref: str | None = None, *, max_chars: int = 5_000_000) -> File:
        """Makes an outage final, so that a replay goes on without its guidance and does not wait."""
        try:
            return await super().file(repo, path, ref, max_chars=max_chars)
        except GitHubError as error:
            if error.retryable:
                raise GitHubError(Code.VALIDATION, f"That file cannot be read from GitHub: {error}") from None
            raise

    async def comments(self, thread: ThreadRef | str, lane: Lane = None) -> tuple[Comment, ...]:
        return await self._before_the_reply(super().comments(thread, lane))

    async def review_comments(
        self, thread: ThreadRef | str, review_id: int | None = None
    ) -> tuple[Comment, ...]:
        return await self._before_the_reply(super().review_comments(thread, review_id))

    async def reviews(self, thread: ThreadRef | str) -> tuple[Comment, ...]:
        return await self._before_the_reply(super().reviews(thread))

    async def add_comment(self, thread: ThreadRef | str, body: str, lane: Lane = None) -> Comment:
        return Comment(kind=Kind.COMMENT, id=0, author=GHOST, body=body, created_at=now())

    async def update_issue(self, thread: ThreadRef | str, edit: IssueEdit) -> Issue:
        """Pretends to add labels, so that a rule goes on as it would."""
        if edit != IssueEdit(add_labels=edit.add_labels):
            self._writer()
        issue = await self.issue(thread)
        return replace(issue, labels=(*issue.labels, *edit.add_labels))

    async def add_eyes(self, message: Message) -> None:
        return

    async def remove_uploads(self, repo: str, branch: str) -> None:
        return

    def _writer(self) -> NoReturn:
        raise GitHubError(Code.VALIDATION, "Nothing is written in a replay without --post.")

    async def _before_the_reply(self, reading: Awaitable[tuple[Comment, ...]]) -> tuple[Comment, ...]:
        try:
            listed = [c for c in await reading if not _may_answer(c, self._message, self._answers)]
        except GitHubError as error:
            if not self._warned:
                log.warning("the thread cannot be read, so the replay goes on without it", error=str(error))
            self._warned = True
            return ()
        return tuple(replace(c, body=self._message.body) if c.key == self._message.key else c for c in listed)


def _may_answer(comment: Comment, message: Message, answers: Collection[str]) -> bool:
    """Says whether a comment may be ghconv's answer to the message, or a rule's."""
    marker = marker_in(comment.body)
    if marker and comment.created_at >= message.created_at and message.kind in KINDS_THAT_SET_OFF_RULES:
        return True
    return marker in answers
