"""All calls to GitHub pass here. Each checks its arguments, selects a provider, and keeps to its budget."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from datetime import datetime, timedelta

from ghconv.domain.attachments import Image
from ghconv.domain.checks import Checks, JobLog
from ghconv.domain.clock import now
from ghconv.domain.discussions import ONLY_LABELS, DiscussionChanges, Watch
from ghconv.domain.errors import Code, GitHubError, if_found
from ghconv.domain.feeds import RUN_FEEDS, Changes, Feed, Quota
from ghconv.domain.files import Commit, File, FileChange, GitRemote
from ghconv.domain.github_setup import HookSetup
from ghconv.domain.issues import Issue, IssueEdit, IssueFilter, Label
from ghconv.domain.listings import Hit, Listing, SearchKind
from ghconv.domain.messages import Comment, Kind, Lane, Message
from ghconv.domain.people import Person
from ghconv.domain.pulls import FileDiff, InlineComment, OpenedPull, PullRequest
from ghconv.domain.threads import Repo, ThreadRef, owner_of
from ghconv.github import arguments as check
from ghconv.github import budgets, queries
from ghconv.github.discussions import (
    JoinsDiscussions,
    has_discussions,
    issue_or_discussion,
    require_discussions,
)
from ghconv.github.fence import begin_write
from ghconv.github.provider import KnowsEdits, Provider, Registry, offering


class GitHub:
    """Takes a repository as `owner/name`, and a thread as a `ThreadRef`, `owner/name#N` or its URL."""

    def __init__(self, registry: Registry | None = None) -> None:
        self.registry = registry or Registry()

    def register_provider(self, provider: Provider) -> Callable[[], None]:
        """Returns a function that takes it out again."""
        return self.registry.register(provider)

    # Accounts

    def now(self) -> datetime:
        """Returns the time by GitHub's clock, as far as its answers have shown it."""
        return now() + self.clock_skew()

    def clock_skew(self) -> timedelta:
        return self.registry.select().clock_skew()

    async def quota(self, repo: str) -> Quota | None:
        """Returns what the latest answer said of the quota that this repository is read with."""
        with self._reader() as provider:
            return await provider.quota(check.repo(repo))

    def installation_of(self, repo: str) -> str:
        """Names what GitHub counts this repository's requests against.

        An App has one installation for each owner. A token is counted as one, wherever it is used.
        """
        return owner_of(repo) if self.registry.select().id == "app" else ""

    def signs_all_commits(self) -> bool:
        """Says whether GitHub signs our commits whatever they hold. A token's must keep to plain files."""
        return self.registry.select().id == "app"

    async def me(self) -> Person:
        """Returns the account that writes for us."""
        with self._reader() as provider:
            return await provider.me()

    async def repo(self, name: str) -> Repo:
        with self._reader() as provider:
            return await provider.repo(check.repo(name))

    async def repos_of(self, owner: str) -> tuple[Repo, ...]:
        """Lists the owner's repositories that the credential can see and that are not archived."""
        with self._reader() as provider:
            return tuple(await provider.repos_of(owner))

    async def permission(self, repo: str, login: str) -> str:
        """Returns a person's permission: admin, maintain, write, triage, read or none."""
        with self._reader() as provider:
            return await provider.permission(check.repo(repo), login)

    async def is_in_org(self, org: str, login: str) -> bool:
        with self._reader() as provider:
            return await provider.is_in_org(org, login)

    async def missing_rights(self, repo: str) -> tuple[str, ...]:
        """Lists what the credential is known to lack there. A permission is written `name: level`.

        A fine-grained token's writes are tried with requests that cannot succeed, so nothing changes.
        """
        with self._reader() as provider:
            return tuple(await provider.missing_rights(check.repo(repo)))

    async def hooks(self, repo: str) -> tuple[HookSetup, ...]:
        """Lists the repository's own hooks, or the App's."""
        with self._reader() as provider:
            return tuple(await provider.hooks(check.repo(repo)))

    # Reads

    async def search(self, kind: str, query: str, *, max_results: int = 30) -> Listing[Hit]:
        """Searches issues, pull-requests, discussions, repositories or code. Several places mean any."""
        with self._reader() as provider:
            known, most = check.search_kind(kind), check.positive("max_results", max_results)
            parts = queries.by_place(known, check.filled("query", query))
            if known not in (SearchKind.ISSUES, SearchKind.PULL_REQUESTS):  # Only those have advanced search.
                parts = [alternative for part in parts for alternative in queries.alternatives(part)]
            if known is SearchKind.DISCUSSIONS:
                found = [await require_discussions(provider).search_discussions(part, most) for part in parts]
            else:
                found = [await provider.search(known, part, most) for part in parts]
        return budgets.first(queries.joined(found), most)

    async def changes(self, repo: str, feed: Feed, since: datetime, version: str | None = None) -> Changes:
        with self._reader() as provider:
            if conclusion := RUN_FEEDS.get(feed):
                lister = offering(provider, "failed_runs")
                return await lister.failed_runs(check.repo(repo), conclusion, since, version)
            return await provider.changes(check.repo(repo), feed, since, version)

    def can_follow_hints(self) -> bool:
        """Says whether every provider that has a credential can."""
        providers = self.registry.providers.values()
        return all(hasattr(provider, "follow_hint") for provider in providers if provider.available())

    async def follow_hint(self, hint: Message) -> tuple[Message, ...]:
        """Looks up the messages that a webhook only hinted at, in the order in which they are stored."""
        with self._reader() as provider:
            return tuple(await offering(provider, "follow_hint").follow_hint(hint))

    async def activity(self, owner: str, name: str, label: str, since: datetime) -> dict[str, datetime]:
        """Searches for an owner's repositories, in lower case, where a name or a label was lately seen."""
        with self._reader() as provider:
            return dict(await provider.activity(owner, name, label, since))

    def has_discussions(self) -> bool:
        return has_discussions(self.registry.select())

    async def discussion_changes(self, watches: Sequence[Watch]) -> DiscussionChanges:
        """Says which discussions have changed, in one or more repositories of one installation."""
        with self._reader() as provider:
            checked = [replace(watch, repo=check.repo(watch.repo)) for watch in watches]
            return (
                await require_discussions(provider).discussion_changes(checked)
                if checked
                else DiscussionChanges()
            )

    async def discussion_categories(self, repo: str) -> tuple[str, ...]:
        """Lists their names, and fails if the credential is known to lack the permission for discussions."""
        with self._reader() as provider:
            return tuple(await require_discussions(provider).discussion_categories(check.repo(repo)))

    async def issue(self, thread: ThreadRef | str) -> Issue:
        """Returns an issue, a pull request or a discussion."""
        with self._reader() as provider:
            ref = check.thread(thread)
            return await issue_or_discussion(
                provider, ref, lambda: provider.issue(ref), lambda it: it.discussion(ref)
            )

    async def issues(
        self, repo: str, wanted: IssueFilter | None = None, *, max_results: int = 30
    ) -> Listing[Issue]:
        """Lists issues, newest first, without pull requests."""
        with self._reader() as provider:
            most = check.positive("max_results", max_results)
            return budgets.first(await provider.issues(check.repo(repo), wanted or IssueFilter(), most), most)

    async def labels(self, repo: str) -> tuple[Label, ...]:
        with self._reader() as provider:
            return tuple(await offering(provider, "labels").labels(check.repo(repo)))

    async def comments(self, thread: ThreadRef | str, lane: Lane = None) -> tuple[Comment, ...]:
        """Returns every comment in one lane, oldest first. Of a discussion, no lane means all of them."""
        with self._reader() as provider:
            ref = check.thread(thread)
            listed: Sequence[Comment] = await issue_or_discussion(
                provider,
                ref,
                lambda: provider.comments(ref) if lane is None else provider.review_comments(ref, None),
                lambda it: it.discussion_comments(ref),
            )
        return tuple(comment for comment in listed if lane in (None, comment.lane))

    async def comment(self, thread: ThreadRef | str, kind: Kind, comment_id: int) -> Comment | None:
        """Returns one comment, review or review comment as it stands now, or `None` if it was deleted."""
        with self._reader() as provider:
            if kind is Kind.DISCUSSION_COMMENT:  # GraphQL cannot look one up by its id.
                with if_found():
                    said = await require_discussions(provider).discussion_comments(check.thread(thread))
                    return next((comment for comment in said if comment.id == comment_id), None)
                return None
            if isinstance(provider, KnowsEdits):
                with if_found():
                    return await provider.comment(check.thread(thread), kind, comment_id)
                return None
        lists = {Kind.REVIEW: self.reviews, Kind.REVIEW_COMMENT: self.review_comments}
        listed = await lists[kind](thread) if kind in lists else await self.comments(thread)
        return next((comment for comment in listed if comment.id == comment_id), None)

    async def editors(self, repo: str, node_ids: Sequence[str]) -> dict[str, set[str]]:
        """Returns the logins of all who edited each text, leaving out a text that GitHub cannot tell of."""
        with self._reader() as provider:
            if not isinstance(provider, KnowsEdits):
                return {}
            return dict(await provider.editors(check.repo(repo), node_ids))

    async def rendered(self, thread: ThreadRef | str, kind: Kind, comment_id: int) -> str:
        """Returns an opening or a comment as HTML. The addresses of its images last only for minutes."""
        with self._reader() as provider:
            ref = check.thread(thread)
            return await issue_or_discussion(
                provider,
                ref,
                lambda: offering(provider, "rendered").rendered(ref, kind, comment_id),
                lambda it: it.discussion_html(ref, None if kind is Kind.OPENED else comment_id),
            )

    async def image(self, address: str) -> Image:
        """Fetches an image that was uploaded to this GitHub. Raises `DeniedError` for anything else."""
        with self._reader() as provider:
            return await offering(provider, "image").image(address)

    async def review_comments(
        self, thread: ThreadRef | str, review_id: int | None = None
    ) -> tuple[Comment, ...]:
        """Lists the review comments of a pull request, or of one of its reviews."""
        with self._reader() as provider:
            return tuple(await provider.review_comments(check.thread(thread), review_id))

    async def reviews(self, thread: ThreadRef | str) -> tuple[Comment, ...]:
        with self._reader() as provider:
            return tuple(await provider.reviews(check.thread(thread)))

    async def pull(self, thread: ThreadRef | str) -> PullRequest:
        with self._reader() as provider:
            return await provider.pull(check.thread(thread))

    async def open_pulls(self, repo: str, head: str | None = None) -> tuple[PullRequest, ...]:
        """Lists the open pull requests, or those from one branch. A fork's is `owner:branch`."""
        with self._reader() as provider:
            return tuple(await offering(provider, "open_pulls").open_pulls(check.repo(repo), head))

    async def diff(
        self,
        thread: ThreadRef | str,
        *,
        path: str = "",
        max_files: int = 300,
        max_patch_chars: int = 1_000_000,
    ) -> Listing[FileDiff]:
        """Lists a pull request's files, or those at or below a path. `max_patch_chars` is for them all."""
        with self._reader() as provider:
            room = check.positive("max_patch_chars", max_patch_chars)
            asked = check.thread(thread), check.file_path(path), check.positive("max_files", max_files)
            return budgets.within_characters(budgets.first(await provider.diff(*asked), max_files), room)

    async def checks(self, repo: str, sha: str, *, max_results: int = 300) -> Checks:
        """Lists a commit's check runs and statuses. Those that failed come first, with their annotations."""
        with self._reader() as provider:
            check.positive("max_results", max_results)
            checks = await provider.checks(check.repo(repo), check.git_ref(sha))
        ordered = tuple(sorted(checks.items, key=lambda item: not item.failed))
        kept = budgets.first(Listing(ordered, checks.truncated), max_results)
        return replace(checks, items=kept.items, truncated=kept.truncated)

    async def job_log(self, repo: str, job_id: int, *, max_chars: int = 2_000_000) -> JobLog:
        """Returns the end of a GitHub Actions job's log."""
        with self._reader() as provider:
            asked = check.positive("job_id", job_id), check.positive("max_chars", max_chars)
            log = await provider.job_log(check.repo(repo), *asked)
        return JobLog(log.text[-max_chars:], log.truncated or len(log.text) > max_chars)

    async def file(self, repo: str, path: str, ref: str | None = None, *, max_chars: int = 5_000_000) -> File:
        """Returns a file or a folder, by default on the default branch."""
        with self._reader() as provider:
            check.positive("max_chars", max_chars)
            at = None if ref is None else check.git_ref(ref)
            file = await provider.file(check.repo(repo), check.file_path(path), at)
        truncated = file.truncated or len(file.text) > max_chars
        return replace(file, text=file.text[:max_chars], truncated=truncated)

    async def branch_head(self, repo: str, branch: str) -> str | None:
        """Returns the commit that a branch is at, if there is such a branch."""
        with self._reader() as provider:
            return await provider.branch_head(check.repo(repo), check.git_ref(branch))

    async def commits(self, repo: str, branch: str) -> tuple[Commit, ...]:
        """Returns a branch's latest commits, newest first."""
        with self._reader() as provider:
            return tuple(await provider.commits(check.repo(repo), check.git_ref(branch)))

    async def git_remote(self, repo: str) -> GitRemote:
        """Returns the URL and token to fetch with. Ask before each fetch, since an App's token expires."""
        with self._reader() as provider:
            return await offering(provider, "git_remote").git_remote(check.repo(repo))

    async def is_protected(self, repo: str, branch: str) -> bool:
        """Says whether a branch's protection or rules stop a push. One that does not exist has none."""
        with self._reader() as provider:
            asked = check.repo(repo), check.git_ref(branch)
            return await offering(provider, "is_protected").is_protected(*asked)

    async def pull_from(self, repo: str, branch: str) -> PullRequest | None:
        """Returns the latest pull request from a branch of this repository, if one can be found."""
        with self._reader() as provider, if_found():
            if hasattr(provider, "pull_from"):
                return await offering(provider, "pull_from").pull_from(
                    check.repo(repo), check.git_ref(branch)
                )
        return None

    async def workflow_events(self, repo: str, sha: str) -> frozenset[str]:
        """Returns the events, such as `push`, that started the Actions runs at a commit."""
        with self._reader() as provider:
            asked = check.repo(repo), check.git_ref(sha)
            return await offering(provider, "workflow_events").workflow_events(*asked)

    async def resolved_lanes(self, thread: ThreadRef | str) -> frozenset[int]:
        """Returns the ids of the resolved review threads' first comments, or none if they cannot be told."""
        with self._reader() as provider:
            ref = check.thread(thread)
            if not hasattr(provider, "resolved_lanes"):
                return frozenset()
            return await offering(provider, "resolved_lanes").resolved_lanes(ref)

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
        with self._writer() as provider:
            asked = check.repo(repo), check.filled("title", title)
            return await provider.create_issue(*asked, body, labels, assignees)

    async def update_issue(self, thread: ThreadRef | str, edit: IssueEdit) -> Issue:
        """Of a discussion, only the labels can be changed."""

        async def relabel(discussions: JoinsDiscussions) -> Issue:
            if not edit.is_only_labels:
                raise check.invalid(ONLY_LABELS)
            return await discussions.label_discussion(ref, edit.add_labels, edit.remove_labels)

        with self._writer() as provider:
            ref = check.thread(thread)
            return await issue_or_discussion(provider, ref, lambda: provider.update_issue(ref, edit), relabel)

    async def add_comment(self, thread: ThreadRef | str, body: str, lane: Lane = None) -> Comment:
        with self._writer() as provider:
            asked = check.thread(thread), check.filled("body", body), lane
            return await issue_or_discussion(
                provider,
                asked[0],
                lambda: provider.add_comment(*asked),
                lambda it: it.add_discussion_comment(*asked),
            )

    def can_delete_comments(self) -> bool:
        return hasattr(self.registry.select(), "delete_comment")

    async def edit_comment(self, repo: str, comment_id: int, body: str) -> Comment:
        """Rewrites one of a thread's main comments."""
        with self._writer() as provider:
            asked = check.repo(repo), check.positive("comment_id", comment_id), check.filled("body", body)
            return await offering(provider, "edit_comment").edit_comment(*asked)

    async def delete_comment(self, repo: str, comment_id: int) -> None:
        """Deletes one of a thread's main comments, unless it is gone already."""
        with self._writer() as provider, if_found():
            asked = check.repo(repo), check.positive("comment_id", comment_id)
            await offering(provider, "delete_comment").delete_comment(*asked)

    async def add_eyes(self, message: Message) -> None:
        with self._writer() as provider:
            if message.thread.is_discussion:
                await require_discussions(provider).add_discussion_eyes(message)
            else:
                await provider.add_eyes(message)

    async def commit(
        self, repo: str, *, branch: str, parent: str, message: str, changes: Sequence[FileChange]
    ) -> Commit:
        """Makes one commit on `parent`, with no clone. The branch is made if need be, and never forced.

        If the branch is no longer at `parent`, the error is UNAVAILABLE, so that the caller looks again.
        After a failure, a new branch can be left at `parent`.
        """
        with self._writer() as provider:
            checked = check.changes(changes)
            place = check.repo(repo), check.git_ref(branch), check.git_ref(parent)
            return await provider.commit(*place, check.filled("message", message), checked)

    async def create_pull(
        self, repo: str, *, head: str, base: str, title: str, body: str = "", draft: bool = False
    ) -> OpenedPull:
        """Opens a pull request, unless these branches have an open one. A fork's head is `owner:branch`."""
        with self._writer() as provider:
            check.git_ref(head.split(":", 1)[-1])
            branches, title = (check.repo(repo), head, check.git_ref(base)), check.filled("title", title)
            if existing := await provider.open_pull(*branches):
                return OpenedPull(existing, created=False)
            try:
                return OpenedPull(await provider.create_pull(*branches, title, body, draft), created=True)
            except GitHubError as error:
                # Someone else got there between our look and our write.
                if error.code is Code.VALIDATION and (existing := await provider.open_pull(*branches)):
                    return OpenedPull(existing, created=False)
                raise

    async def update_pull(
        self,
        thread: ThreadRef | str,
        *,
        title: str | None = None,
        body: str | None = None,
        ready: bool = False,
    ) -> PullRequest:
        """Sets what is given. With `ready`, a draft is also marked as ready for review."""
        with self._writer() as provider:
            asked = check.thread(thread), None if title is None else check.filled("title", title), body
            return await offering(provider, "update_pull").update_pull(*asked, ready)

    async def resolve_lane(self, thread: ThreadRef | str, lane: int) -> None:
        """Resolves the review thread that begins with this comment, unless it is resolved already."""
        with self._writer() as provider:
            asked = check.thread(thread), check.positive("lane", lane)
            await offering(provider, "resolve_lane").resolve_lane(*asked)

    async def create_review(
        self, thread: ThreadRef | str, *, sha: str, body: str, comments: Sequence[InlineComment] = ()
    ) -> Comment:
        """Posts a COMMENT review, which neither approves nor asks for changes."""
        with self._writer() as provider:
            asked = check.thread(thread), check.git_ref(sha), check.filled("body", body)
            return await provider.create_review(*asked, comments)

    @contextmanager
    def _reader(self) -> Iterator[Provider]:
        try:
            yield self.registry.select()
        except asyncio.CancelledError as cancelled:
            # asyncio knows a cancellation only by this very class, so the error travels as its cause.
            cancelled.code = Code.ABORTED  # type: ignore[attr-defined]
            error = GitHubError(Code.ABORTED, "The call was cancelled. A write may have happened.")
            raise cancelled from error

    def _writer(self) -> AbstractContextManager[Provider]:
        begin_write()
        return self._reader()
