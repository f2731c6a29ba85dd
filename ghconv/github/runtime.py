"""Holds the runtime, through which all calls to the forge pass.

It inherits the plain calls from provider.py. A method here adds something to what a provider does: a limit,
a default, a thread that is given as text, or the choice between an issue and a discussion.
"""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar

from ghconv.domain.checks import Checks, JobLog
from ghconv.domain.clock import now
from ghconv.domain.discussions import ONLY_LABELS
from ghconv.domain.errors import GONE, Code, GitHubError, NoSuchThreadError, if_found
from ghconv.domain.feeds import RUN_FEEDS, Changes, Feed
from ghconv.domain.files import Commit, File, FileChange, LocalCommit
from ghconv.domain.issues import Issue, IssueEdit, IssueFilter
from ghconv.domain.listings import Hit, Listing, SearchKind
from ghconv.domain.messages import Comment, Kind, Lane, Message
from ghconv.domain.people import Person
from ghconv.domain.pulls import FileDiff, InlineComment, OpenedPull, PullRequest, within_characters
from ghconv.domain.threads import ThreadRef, owner_of
from ghconv.git.packs import Author
from ghconv.git.program import Git
from ghconv.github import arguments as check
from ghconv.github import queries
from ghconv.github.addresses import address_on_github
from ghconv.github.fence import begin_write
from ghconv.github.provider import (
    BasicCalls,
    DiscussionCalls,
    FollowsHints,
    JoinsDiscussions,
    KnowsEdits,
    KnowsRulesets,
    Provider,
    RerunsJobs,
    SelectedProvider,
    ShowsImages,
    SignsPushes,
    TendsThreads,
    WorksOnCode,
)
from ghconv.github.pushing.pushes import Push, harmless_on_gitea, push_unsigned, retrying_local_failures
from ghconv.github.registry import Registry

T = TypeVar("T")


class GitHub(
    BasicCalls,
    KnowsEdits,
    WorksOnCode,
    KnowsRulesets,
    RerunsJobs,
    TendsThreads,
    ShowsImages,
    FollowsHints,
    DiscussionCalls,
):
    """Takes a repository as `owner/name`, and a thread as a `ThreadRef`, `owner/name#N` or its URL."""

    def __init__(
        self, registry: Registry | None = None, address_of: Callable[[Person], str] = address_on_github
    ) -> None:
        """`address_of` gives the bot's address in what is pushed for another package's provider."""
        self.registry = registry or Registry()
        self._address_of = address_of

    def register_provider(self, provider: Provider) -> Callable[[], None]:
        """Adds a provider, and returns a function that takes it out again."""
        return self.registry.register(provider)

    # What is known without a request

    def now(self) -> datetime:
        """Returns the time by GitHub's clock, as far as its answers have shown it."""
        return now() + self.clock_skew()

    def clock_skew(self) -> timedelta:
        return self._reader().clock_skew()

    def installation_of(self, repo: str) -> str:
        """Names what GitHub counts this repository's requests against.

        An App has one installation for each owner. A token is counted as one, wherever it is used.
        """
        return owner_of(repo) if self._reader().id == "app" else ""

    def has_discussions(self) -> bool:
        return self._reader().offers(JoinsDiscussions.discussion)

    def can_delete_comments(self) -> bool:
        return self._reader().offers(TendsThreads.delete_comment)

    def can_follow_hints(self) -> bool:
        """Says whether every provider that has a credential can look up what a webhook only hints at."""
        return self.registry.all_offer(FollowsHints.follow_hint)

    # Reads

    async def search(self, kind: str, query: str, *, max_results: int = 30) -> Listing[Hit]:
        """Searches issues, pull-requests, discussions, repositories or code. Several places mean any."""
        provider = self._reader()
        known, most = check.search_kind(kind), check.positive("max_results", max_results)
        parts = queries.by_place(known, check.filled("query", query))
        if known not in (SearchKind.ISSUES, SearchKind.PULL_REQUESTS):  # Only those have advanced search.
            parts = [alternative for part in parts for alternative in queries.alternatives(part)]
        if known is SearchKind.DISCUSSIONS:
            found = [await provider.search_discussions(part, most) for part in parts]
        else:
            found = [await provider.search(known, part, most) for part in parts]
        return queries.joined(found).first(most)

    async def changes(self, repo: str, feed: Feed, since: datetime, version: str | None = None) -> Changes:
        """Reads what is new in one of a repository's lists. `version` is from the last read of that list."""
        if feed in RUN_FEEDS:
            return await self.failed_runs(repo, RUN_FEEDS[feed], since, version)
        return await self._reader().changes(check.repo(repo), feed, since, version)

    async def issue(self, thread: ThreadRef | str) -> Issue:
        """Returns an issue, a pull request or a discussion."""
        provider, ref = self._reader(), check.thread(thread)
        return await _issue_or_discussion(
            provider, ref, lambda: provider.issue(ref), lambda: provider.discussion(ref)
        )

    async def issues(
        self, repo: str, wanted: IssueFilter | None = None, *, max_results: int = 30
    ) -> Listing[Issue]:
        """Lists issues, newest first, without pull requests."""
        provider, most = self._reader(), check.positive("max_results", max_results)
        return (await provider.issues(check.repo(repo), wanted or IssueFilter(), most)).first(most)

    async def comments(self, thread: ThreadRef | str, lane: Lane = None) -> tuple[Comment, ...]:
        """Returns every comment in one lane, oldest first. Of a discussion, no lane means all of them."""
        provider, ref = self._reader(), check.thread(thread)
        listed: Sequence[Comment] = await _issue_or_discussion(
            provider,
            ref,
            lambda: provider.comments(ref) if lane is None else provider.review_comments(ref, None),
            lambda: provider.discussion_comments(ref),
        )
        return tuple(comment for comment in listed if lane in (None, comment.lane))

    async def comment(self, thread: ThreadRef | str, kind: Kind, comment_id: int) -> Comment | None:
        """Returns one comment, review or review comment as it stands now, or `None` if it was deleted."""
        provider, ref = self._reader(), check.thread(thread)
        listed: Sequence[Comment] = ()
        if kind is Kind.DISCUSSION_COMMENT:  # GraphQL cannot look one up by its id.
            with if_found():
                listed = await provider.discussion_comments(ref)
        elif provider.offers(KnowsEdits.comment, KnowsEdits.editors):
            with if_found():
                return await provider.comment(ref, kind, comment_id)
        elif kind is Kind.REVIEW:
            listed = await self.reviews(ref)
        elif kind is Kind.REVIEW_COMMENT:
            listed = await self.review_comments(ref)
        else:
            listed = await self.comments(ref)
        return next((comment for comment in listed if comment.id == comment_id), None)

    async def rendered(self, thread: ThreadRef | str, kind: Kind, comment_id: int) -> str:
        """Returns an opening or a comment as HTML. The addresses of its images last only for minutes."""
        provider, ref = self._reader(), check.thread(thread)
        return await _issue_or_discussion(
            provider,
            ref,
            lambda: provider.rendered(ref, kind, comment_id),
            lambda: provider.discussion_html(ref, None if kind is Kind.OPENED else comment_id),
        )

    async def review_comments(
        self, thread: ThreadRef | str, review_id: int | None = None
    ) -> tuple[Comment, ...]:
        """Lists the review comments of a pull request, or of one of its reviews."""
        return tuple(await self._reader().review_comments(check.thread(thread), review_id))

    async def reviews(self, thread: ThreadRef | str) -> tuple[Comment, ...]:
        return tuple(await self._reader().reviews(check.thread(thread)))

    async def resolved_lanes(self, thread: ThreadRef | str) -> frozenset[int]:
        """Returns the ids of the resolved review threads' first comments, or none if they cannot be told."""
        provider, ref = self._reader(), check.thread(thread)
        if not provider.offers(WorksOnCode.resolved_lanes):
            return frozenset()
        return await provider.resolved_lanes(ref)

    async def pull(self, thread: ThreadRef | str) -> PullRequest:
        return await self._reader().pull(check.thread(thread))

    async def open_pulls(self, repo: str, head: str | None = None) -> tuple[PullRequest, ...]:
        """Lists the open pull requests, or those from one branch. A fork's is `owner:branch`."""
        return tuple(await self._reader().open_pulls(check.repo(repo), head))

    async def diff(
        self,
        thread: ThreadRef | str,
        *,
        path: str = "",
        max_files: int = 300,
        max_patch_chars: int = 1_000_000,
    ) -> Listing[FileDiff]:
        """Lists a pull request's files, or those at or below a path. `max_patch_chars` is for them all."""
        check.positive("max_patch_chars", max_patch_chars)
        files = await self._reader().diff(
            check.thread(thread), check.file_path(path), check.positive("max_files", max_files)
        )
        return within_characters(files.first(max_files), max_patch_chars)

    async def checks(self, repo: str, sha: str, *, max_results: int = 300) -> Checks:
        """Lists a commit's check runs and statuses. Those that failed come first, with their annotations."""
        check.positive("max_results", max_results)
        checks = await self._reader().checks(check.repo(repo), check.git_ref(sha))
        ordered = tuple(sorted(checks.items, key=lambda item: not item.failed))
        kept = Listing(ordered, checks.truncated).first(max_results)
        may_hide = checks.may_hide_failures or len(kept.items) < len(ordered)
        return replace(checks, items=kept.items, truncated=kept.truncated, may_hide_failures=may_hide)

    async def job_log(self, repo: str, job_id: int, *, max_chars: int = 2_000_000) -> JobLog:
        """Returns the end of a GitHub Actions job's log."""
        log = await self._reader().job_log(
            check.repo(repo), check.positive("job_id", job_id), check.positive("max_chars", max_chars)
        )
        return JobLog(log.text[-max_chars:], log.truncated or len(log.text) > max_chars)

    async def file(self, repo: str, path: str, ref: str | None = None, *, max_chars: int = 5_000_000) -> File:
        """Returns a file or a folder, by default on the default branch."""
        check.positive("max_chars", max_chars)
        at = None if ref is None else check.git_ref(ref)
        file = await self._reader().file(check.repo(repo), check.file_path(path), at)
        truncated = file.truncated or len(file.text) > max_chars
        return replace(file, text=file.text[:max_chars], truncated=truncated)

    # Writes

    async def create_issue(
        self,
        repo: str,
        *,
        title: str,
        body: str = "",
        labels: Sequence[str] = (),
        assignees: Sequence[str] = (),
    ) -> Issue:
        return await self._writer().create_issue(
            check.repo(repo), check.filled("title", title), body, labels, assignees
        )

    async def update_issue(self, thread: ThreadRef | str, edit: IssueEdit) -> Issue:
        """Changes an issue or a pull request. Of a discussion, only the labels can be changed."""
        provider, ref = self._writer(), check.thread(thread)

        async def relabel() -> Issue:
            if not edit.is_only_labels:
                raise check.invalid(ONLY_LABELS)
            return await provider.label_discussion(ref, edit.add_labels, edit.remove_labels)

        return await _issue_or_discussion(provider, ref, lambda: provider.update_issue(ref, edit), relabel)

    async def add_comment(self, thread: ThreadRef | str, body: str, lane: Lane = None) -> Comment:
        provider, ref = self._writer(), check.thread(thread)
        check.filled("body", body)
        return await _issue_or_discussion(
            provider,
            ref,
            lambda: provider.add_comment(ref, body, lane),
            lambda: provider.add_discussion_comment(ref, body, lane),
        )

    async def add_eyes(self, message: Message) -> None:
        if message.thread.is_discussion:
            await self._writer().add_discussion_eyes(message)
        else:
            await self._writer().add_eyes(message)

    async def commit(
        self, repo: str, *, branch: str, parent: str, message: str, changes: Sequence[FileChange]
    ) -> Commit:
        """Makes one commit on `parent`, with no clone. The branch is made if need be, and never forced.

        If the branch is no longer at `parent`, the error is UNAVAILABLE, so that the caller looks again.
        After a failure, a new branch can be left at `parent`.
        """
        provider, checked = self._writer(), check.changes(changes)
        place = check.repo(repo), check.git_ref(branch), check.git_ref(parent)
        return await provider.commit(*place, check.filled("message", message), checked)

    async def push(
        self,
        repo: str,
        *,
        branch: str,
        parent: str,
        exists: bool,
        commits: Sequence[LocalCommit],
        source: Git,
    ) -> Commit:
        """Makes commits one on another on `parent`, moves the branch from there, and returns its new head.

        `source` reads `parent`, each tree and each merged commit, and can write new objects. If the branch is
        not at `parent`, or is there although not `exists`, the error is UNAVAILABLE, and nothing is forced.
        After a failure the branch can be at `parent`, or at one of the commits.
        """
        provider = self._writer()
        place = check.repo(repo), check.git_ref(branch), check.object_id(parent)
        push = Push(*place, exists, check.commits(commits), source)
        with retrying_local_failures():
            if provider.offers(SignsPushes.push):
                return await provider.push(push)
            me = await provider.me()
            push = harmless_on_gitea(push)  # Which forge it reaches is not known.
            return await push_unsigned(provider, push, Author(me.login, self._address_of(me)))

    async def leaves_unsigned(
        self, repo: str, *, parent: str, commits: Sequence[LocalCommit], source: Git
    ) -> bool:
        """Says whether `push` would leave these commits unsigned, although the forge signs others of ours."""
        provider = self._reader()
        if not provider.offers(SignsPushes.leaves_unsigned):
            return False
        return await provider.leaves_unsigned(check.repo(repo), check.object_id(parent), commits, source)

    async def remove_uploads(self, repo: str, branch: str) -> None:
        """Removes the temporary refs that a push to this branch has left, if it was killed.

        Only an App's pushes use any, so with a token this makes no request. It harms no push that is running.
        """
        if self._reader().offers(SignsPushes.remove_uploads):
            await self._writer().remove_uploads(check.repo(repo), check.git_ref(branch))

    async def create_pull(
        self,
        repo: str,
        *,
        head: str,
        base: str,
        title: str,
        body: str = "",
        draft: bool = False,
        is_absent: bool = False,
    ) -> OpenedPull:
        """Opens a pull request, unless these branches have an open one. A fork's head is `owner:branch`.

        `is_absent` says that `pull_from` has just found none.
        """
        provider = self._writer()
        check.git_ref(head.split(":", 1)[-1])
        branches = check.repo(repo), head, check.git_ref(base)
        check.filled("title", title)
        is_known_absent = is_absent and provider.offers(WorksOnCode.pull_from)
        if not is_known_absent and (existing := await provider.open_pull(*branches)):
            return OpenedPull(existing, created=False)
        try:
            return OpenedPull(await provider.create_pull(*branches, title, body, draft), created=True)
        except GitHubError as error:
            # Someone else got there between our look and our write.
            if error.code is Code.VALIDATION and (existing := await provider.open_pull(*branches)):
                return OpenedPull(existing, created=False)
            raise

    async def update_pull(  # type: ignore[override]  # A caller names these options, and a provider need not.
        self,
        thread: ThreadRef | str,
        *,
        title: str | None = None,
        body: str | None = None,
        ready: bool = False,
        base: str | None = None,
    ) -> PullRequest:
        """Sets what is given. With `ready`, a draft is also marked as ready for review."""
        provider, ref = self._writer(), check.thread(thread)
        if title is not None:
            check.filled("title", title)
        if base is not None:
            moved = await provider.change_base(ref, check.git_ref(base))
            if title is None and body is None and not ready:
                return moved
        return await provider.update_pull(ref, title, body, ready)

    async def resolve_lane(self, thread: ThreadRef | str, lane: int) -> None:
        """Resolves the review thread that begins with this comment, unless it is resolved already."""
        await self._writer().resolve_lane(check.thread(thread), check.positive("lane", lane))

    async def create_review(
        self, thread: ThreadRef | str, *, sha: str, body: str, comments: Sequence[InlineComment] = ()
    ) -> Comment:
        """Posts a COMMENT review, which neither approves nor asks for changes."""
        return await self._writer().create_review(
            check.thread(thread), check.git_ref(sha), check.filled("body", body), comments
        )

    def _reader(self) -> SelectedProvider:
        return self.registry.select()

    def _writer(self) -> SelectedProvider:
        begin_write()
        return self.registry.select()


async def _issue_or_discussion(
    provider: SelectedProvider,
    ref: ThreadRef,
    as_issue: Callable[[], Awaitable[T]],
    as_discussion: Callable[[], Awaitable[T]],
) -> T:
    """Makes the call that fits the thread. A bare number means a discussion only if no issue has it."""
    if not ref.is_discussion:
        try:
            return await as_issue()
        except GitHubError as error:
            may_be_one = ref.is_discussion is None and error.status in (404, GONE)
            if not (may_be_one and provider.offers(JoinsDiscussions.discussion)):
                raise
            await _require_discussion(provider, ref, error)
    return await as_discussion()


async def _require_discussion(provider: SelectedProvider, ref: ThreadRef, no_issue: GitHubError) -> None:
    """Raises unless a discussion has the number. The error is never an outage, since REST has answered."""
    was_deleted = no_issue.status == GONE
    try:
        repo = await provider.repo(ref.repo)
        if not repo.has_issues:  # With issues switched off, every number gets that status.
            was_deleted = False
        if repo.has_discussions:
            await provider.discussion(ref)
            return
    except GitHubError as error:
        if error.status == GONE and not was_deleted:
            raise NoSuchThreadError(f"{ref} is no issue, pull request or discussion.") from None
        if error.code is not Code.NOT_FOUND:
            why = f"{ref} is no issue or pull request, and could not be looked up as a discussion. {error}"
            raise GitHubError(Code.NOT_FOUND, why, status=GONE if was_deleted else None) from None
    raise no_issue
