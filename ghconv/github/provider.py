"""Defines a provider, which is one way to reach GitHub, and chooses among those that are registered."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Protocol, cast, runtime_checkable

from ghconv.domain.attachments import Image
from ghconv.domain.checks import Checks, JobLog
from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.feeds import Changes, Feed, Quota
from ghconv.domain.files import Commit, File, FileChange, GitRemote
from ghconv.domain.github_setup import HookSetup
from ghconv.domain.issues import Issue, IssueEdit, IssueFilter, Label
from ghconv.domain.listings import Hit, Listing, SearchKind
from ghconv.domain.messages import Comment, Kind, Lane, Message
from ghconv.domain.people import Person
from ghconv.domain.pulls import FileDiff, InlineComment, PullRequest
from ghconv.domain.threads import Repo, ThreadRef

_CREDENTIALS = "Set GITHUB_TOKEN, or app_id and app_private_key for a GitHub App."


class Provider(Protocol):
    """Reaches GitHub in one way. The runtime's methods of the same names say what each does.

    Reads and writes are in one interface, since they share identity and quota.
    Arguments arrive checked, and the runtime cuts results to their budget. Fail with `GitHubError`.
    """

    id: str

    def available(self) -> bool:
        """Says whether it has a credential. It is asked on every call, so it must be cheap and local."""
        ...

    async def close(self) -> None: ...

    # Accounts
    def clock_skew(self) -> timedelta: ...
    async def quota(self, repo: str) -> Quota | None: ...
    async def me(self) -> Person: ...
    async def repo(self, name: str) -> Repo: ...
    async def repos_of(self, owner: str) -> Sequence[Repo]: ...
    async def permission(self, repo: str, login: str) -> str: ...
    async def is_in_org(self, org: str, login: str) -> bool: ...
    async def missing_rights(self, repo: str) -> Sequence[str]: ...
    async def hooks(self, repo: str) -> Sequence[HookSetup]: ...

    # Reads
    async def search(self, kind: SearchKind, query: str, max_results: int) -> Listing[Hit]: ...
    async def changes(self, repo: str, feed: Feed, since: datetime, version: str | None) -> Changes: ...
    async def activity(
        self, owner: str, name: str, label: str, since: datetime
    ) -> Mapping[str, datetime]: ...
    async def issue(self, ref: ThreadRef) -> Issue: ...
    async def issues(self, repo: str, wanted: IssueFilter, max_results: int) -> Listing[Issue]: ...
    async def comments(self, ref: ThreadRef) -> Sequence[Comment]: ...
    async def review_comments(self, ref: ThreadRef, review_id: int | None) -> Sequence[Comment]: ...
    async def reviews(self, ref: ThreadRef) -> Sequence[Comment]: ...
    async def pull(self, ref: ThreadRef) -> PullRequest: ...
    async def open_pull(self, repo: str, head: str, base: str) -> PullRequest | None: ...
    async def diff(self, ref: ThreadRef, path: str, max_files: int) -> Listing[FileDiff]: ...
    async def checks(self, repo: str, sha: str) -> Checks: ...
    async def job_log(self, repo: str, job_id: int, max_chars: int) -> JobLog: ...
    async def file(self, repo: str, path: str, ref: str | None) -> File: ...
    async def branch_head(self, repo: str, branch: str) -> str | None: ...
    async def commits(self, repo: str, branch: str) -> Sequence[Commit]: ...

    # Writes
    async def create_issue(
        self, repo: str, title: str, body: str, labels: Sequence[str], assignees: Sequence[str]
    ) -> Issue: ...
    async def update_issue(self, ref: ThreadRef, edit: IssueEdit) -> Issue: ...
    async def add_comment(self, ref: ThreadRef, body: str, lane: Lane) -> Comment: ...
    async def add_eyes(self, message: Message) -> None: ...
    async def commit(
        self, repo: str, branch: str, parent: str, message: str, changes: Sequence[FileChange]
    ) -> Commit: ...
    async def create_pull(
        self, repo: str, head: str, base: str, title: str, body: str, draft: bool
    ) -> PullRequest: ...
    async def create_review(
        self, ref: ThreadRef, sha: str, body: str, comments: Sequence[InlineComment]
    ) -> Comment: ...


@runtime_checkable
class KnowsEdits(Protocol):
    """A provider may offer these methods too. Without them, only a webhook tells who made an edit."""

    async def comment(self, ref: ThreadRef, kind: Kind, comment_id: int) -> Comment | None: ...
    async def editors(self, repo: str, node_ids: Sequence[str]) -> Mapping[str, set[str]]: ...


@runtime_checkable
class WorksOnCode(Protocol):
    """A provider may offer any of these methods too. They serve work on a clone and on a pull request."""

    async def git_remote(self, repo: str) -> GitRemote: ...
    async def is_protected(self, repo: str, branch: str) -> bool: ...
    async def pull_from(self, repo: str, branch: str) -> PullRequest | None: ...
    async def workflow_events(self, repo: str, sha: str) -> frozenset[str]: ...
    async def resolved_lanes(self, ref: ThreadRef) -> frozenset[int]: ...
    async def resolve_lane(self, ref: ThreadRef, lane: int) -> None: ...
    async def update_pull(
        self, ref: ThreadRef, title: str | None, body: str | None, ready: bool
    ) -> PullRequest: ...


@runtime_checkable
class TendsThreads(Protocol):
    """A provider may offer any of these methods too. They serve rules, labels and progress comments."""

    async def labels(self, repo: str) -> Sequence[Label]: ...
    async def open_pulls(self, repo: str, head: str | None) -> Sequence[PullRequest]: ...
    async def failed_runs(
        self, repo: str, conclusion: str, since: datetime, version: str | None
    ) -> Changes: ...
    async def edit_comment(self, repo: str, comment_id: int, body: str) -> Comment: ...
    async def delete_comment(self, repo: str, comment_id: int) -> None: ...


@runtime_checkable
class ShowsImages(Protocol):
    """A provider may offer these methods too. Without them, the model is told that it cannot see an image."""

    async def rendered(self, ref: ThreadRef, kind: Kind, comment_id: int) -> str: ...
    async def image(self, address: str) -> Image: ...


class FollowsHints(Protocol):
    """A provider offers this if its forge's webhooks leave out what has happened."""

    async def follow_hint(self, hint: Message) -> Sequence[Message]: ...


class _Extras(WorksOnCode, TendsThreads, ShowsImages, FollowsHints, Protocol):
    pass


def offering(provider: Provider, method: str) -> _Extras:
    """Returns the provider if it has this optional method, whether or not it has the others."""
    if not hasattr(provider, method):
        problem = f"The provider {provider.id} has no method {method}."
        raise GitHubError(Code.VALIDATION, f"{problem} Upgrade its package, or choose another provider.")
    return cast(_Extras, provider)


class Registry:
    def __init__(self, configured: str | None = None) -> None:
        self._configured = configured
        self.providers: dict[str, Provider] = {}

    def register(self, provider: Provider) -> Callable[[], None]:
        name, registered = provider.id, True
        if name in self.providers:
            raise GitHubError(Code.PROVIDER_DUPLICATE, f"There is a provider {name} already. Use another id.")
        self.providers[name] = provider

        def dispose() -> None:
            nonlocal registered
            if registered:  # A second call must not remove a successor.
                del self.providers[name]
            registered = False

        return dispose

    def select(self) -> Provider:
        """Chooses the provider anew for each call, whatever the order in which they were registered."""
        if self._configured is not None:
            return self._named(self._configured)
        available = sorted(name for name, provider in self.providers.items() if provider.available())
        if not available:
            raise GitHubError(Code.PROVIDER_UNAVAILABLE, f"There is no GitHub credential. {_CREDENTIALS}")
        if len(available) > 1:
            raise GitHubError(
                Code.PROVIDER_AMBIGUOUS,
                f"There are credentials for {' and '.join(available)}. Choose one, as in "
                f'provider = "{available[0]}" or GHCONV_PROVIDER={available[0]}.',
            )
        return self.providers[available[0]]

    def _named(self, name: str) -> Provider:
        if name not in self.providers:
            known = ", ".join(sorted(self.providers)) or "none"
            raise GitHubError(
                Code.PROVIDER_CONFIGURED_MISSING,
                f"There is no provider {name}. Install its package, or set provider to one of: {known}.",
            )
        if not self.providers[name].available():
            raise GitHubError(
                Code.PROVIDER_CONFIGURED_UNAVAILABLE, f"The provider {name} has no credential. {_CREDENTIALS}"
            )
        return self.providers[name]
