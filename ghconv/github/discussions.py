"""Leads a call about a thread to an issue or to a discussion, which GitHub serves through different APIs."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol, TypeVar, cast, runtime_checkable

from ghconv.domain.discussions import DiscussionChanges, Watch
from ghconv.domain.errors import Code, GitHubError, NoSuchThreadError
from ghconv.domain.issues import Issue
from ghconv.domain.listings import Hit, Listing
from ghconv.domain.messages import Comment, Lane, Message
from ghconv.domain.threads import ThreadRef
from ghconv.github.provider import Provider

T = TypeVar("T")


@runtime_checkable
class JoinsDiscussions(Protocol):
    """A provider may offer all of these methods too. Without them, discussions are neither heard nor read.

    A discussion that its repository does not have fails as a deleted issue does, with the status 410.
    """

    async def discussion(self, ref: ThreadRef) -> Issue: ...
    async def discussion_comments(self, ref: ThreadRef) -> Sequence[Comment]: ...
    async def discussion_html(self, ref: ThreadRef, comment_id: int | None) -> str: ...
    async def discussion_categories(self, repo: str) -> Sequence[str]: ...
    async def discussion_changes(self, watches: Sequence[Watch]) -> DiscussionChanges: ...
    async def search_discussions(self, query: str, max_results: int) -> Listing[Hit]: ...
    async def add_discussion_comment(self, ref: ThreadRef, body: str, lane: Lane) -> Comment: ...
    async def add_discussion_eyes(self, message: Message) -> None: ...
    async def label_discussion(self, ref: ThreadRef, add: Sequence[str], remove: Sequence[str]) -> Issue: ...


def has_discussions(provider: Provider) -> bool:
    return hasattr(provider, "discussion")


def require_discussions(provider: Provider) -> JoinsDiscussions:
    if not has_discussions(provider):
        raise GitHubError(Code.VALIDATION, f"The provider {provider.id} has no discussions.")
    return cast(JoinsDiscussions, provider)


async def issue_or_discussion(
    provider: Provider,
    ref: ThreadRef,
    as_issue: Callable[[], Awaitable[T]],
    as_discussion: Callable[[JoinsDiscussions], Awaitable[T]],
) -> T:
    """Makes the call that fits the thread. A bare number means a discussion only if no issue has it."""
    if not ref.is_discussion:
        try:
            return await as_issue()
        except GitHubError as error:
            may_be_one = ref.is_discussion is None and error.status in (404, 410)
            if not (may_be_one and has_discussions(provider)):
                raise
            await _find_discussion(provider, ref, error)
    return await as_discussion(require_discussions(provider))


async def _find_discussion(provider: Provider, ref: ThreadRef, no_issue: GitHubError) -> None:
    """Raises unless there is one. The error is never an outage, since REST has given its answer."""
    was_deleted = no_issue.status == 410
    try:
        repo = await provider.repo(ref.repo)
        was_deleted &= repo.has_issues  # With issues switched off, every number gets that status.
        if repo.has_discussions:
            await require_discussions(provider).discussion(ref)
            return
    except GitHubError as error:
        if error.status == 410 and not was_deleted:
            raise NoSuchThreadError(f"{ref} is no issue, pull request or discussion.") from None
        if error.code is not Code.NOT_FOUND:
            why = f"{ref} is no issue or pull request, and could not be looked up as a discussion. {error}"
            raise GitHubError(Code.NOT_FOUND, why, status=410 if was_deleted else None) from None
    raise no_issue
