"""Declares each call to the forge, once, for the runtime that offers it and the providers that serve it.

These protocols have two uses. They declare what a provider implements, and the runtime, `GitHub`, inherits
their bodies. A body checks the arguments, and calls the method of the same name on the selected provider.
So a new call is one such method here, and one in each provider that serves it. Put it in an optional
protocol, since other packages' providers will lack it.

A method has no body where the runtime does more, such as keeping to a limit or telling an issue from a
discussion. runtime.py describes those.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, Protocol, cast, runtime_checkable

from ghconv.domain.attachments import Image
from ghconv.domain.checks import Checks, JobLog
from ghconv.domain.discussions import DiscussionChanges, Watch
from ghconv.domain.errors import if_found
from ghconv.domain.feeds import Changes, Feed, Quota
from ghconv.domain.files import Commit, File, FileChange, GitRemote, LocalCommit
from ghconv.domain.github_setup import HookSetup
from ghconv.domain.issues import Issue, IssueEdit, IssueFilter, Label
from ghconv.domain.listings import Hit, Listing, SearchKind
from ghconv.domain.messages import Comment, Kind, Lane, Message
from ghconv.domain.people import Person
from ghconv.domain.pulls import FileDiff, InlineComment, PullRequest
from ghconv.domain.threads import Repo, ThreadRef
from ghconv.git.program import Git
from ghconv.github import arguments as check
from ghconv.github.pushing.pushes import Push


class BasicCalls(Protocol):
    """Declares the calls of `Provider` that the runtime inherits."""

    async def quota(self, repo: str) -> Quota | None:
        """Returns what the latest answer said of the quota that this repository is read with."""
        return await _reader(self).quota(check.repo(repo))

    async def me(self) -> Person:
        """Returns the account that writes for us."""
        return await _reader(self).me()

    async def repo(self, name: str) -> Repo:
        return await _reader(self).repo(check.repo(name))

    async def repos_of(self, owner: str) -> Sequence[Repo]:
        """Lists the owner's repositories that the credential can see and that are not archived."""
        return tuple(await _reader(self).repos_of(owner))

    async def permission(self, repo: str, login: str) -> str:
        """Returns a person's permission: admin, maintain, write, triage, read or none."""
        return await _reader(self).permission(check.repo(repo), login)

    async def is_in_org(self, org: str, login: str) -> bool:
        return await _reader(self).is_in_org(org, login)

    async def missing_rights(self, repo: str) -> Sequence[str]:
        """Lists what the credential is known to lack there. A permission is written `name: level`.

        A fine-grained token's writes are tried with requests that cannot succeed, so nothing changes.
        """
        return tuple(await _reader(self).missing_rights(check.repo(repo)))

    async def hooks(self, repo: str) -> Sequence[HookSetup]:
        """Lists the repository's own hooks, or the App's."""
        return tuple(await _reader(self).hooks(check.repo(repo)))

    async def activity(self, owner: str, name: str, label: str, since: datetime) -> Mapping[str, datetime]:
        """Searches for an owner's repositories, in lower case, where a name or a label was lately seen."""
        return dict(await _reader(self).activity(owner, name, label, since))

    async def branch_head(self, repo: str, branch: str) -> str | None:
        """Returns the commit that a branch is at, if there is such a branch."""
        return await _reader(self).branch_head(check.repo(repo), check.git_ref(branch))

    async def commits(self, repo: str, branch: str) -> Sequence[Commit]:
        """Returns a branch's latest commits, newest first."""
        return tuple(await _reader(self).commits(check.repo(repo), check.git_ref(branch)))


class Provider(BasicCalls, Protocol):
    """Reaches the forge in one way. Reads and writes are in one interface, as they share identity and quota.

    Arguments arrive checked and by position, and the runtime cuts results to their limits. Fail with
    `GitHubError`.
    """

    id: str

    def available(self) -> bool:
        """Says whether it has a credential. It is asked on every call, so it must be cheap and local."""
        ...

    def clock_skew(self) -> timedelta: ...
    async def close(self) -> None: ...

    # Reads
    async def search(self, kind: SearchKind, query: str, max_results: int) -> Listing[Hit]: ...
    async def changes(self, repo: str, feed: Feed, since: datetime, version: str | None) -> Changes: ...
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
    """A provider may offer both of these methods. Without them, only a webhook tells who made an edit."""

    async def comment(self, ref: ThreadRef, kind: Kind, comment_id: int) -> Comment | None: ...

    async def editors(self, repo: str, node_ids: Sequence[str]) -> Mapping[str, set[str]]:
        """Returns the logins of all who edited each text, leaving out a text that GitHub cannot tell of."""
        provider = _reader(self)
        if not provider.offers(KnowsEdits.comment, KnowsEdits.editors):
            return {}
        return dict(await provider.editors(check.repo(repo), node_ids))


@runtime_checkable
class WorksOnCode(Protocol):
    """A provider may offer any of these methods. They serve work on a clone and on a pull request."""

    async def resolved_lanes(self, ref: ThreadRef) -> frozenset[int]: ...
    async def resolve_lane(self, ref: ThreadRef, lane: int) -> None: ...
    async def update_pull(
        self, ref: ThreadRef, title: str | None, body: str | None, ready: bool
    ) -> PullRequest: ...

    async def git_remote(self, repo: str) -> GitRemote:
        """Returns the URL and token to fetch with. Ask before each fetch, since an App's token expires."""
        return await _reader(self).git_remote(check.repo(repo))

    async def is_protected(self, repo: str, branch: str) -> bool:
        """Says whether a branch's protection or rules stop a push. One that does not exist has none."""
        return await _reader(self).is_protected(check.repo(repo), check.git_ref(branch))

    async def pull_from(self, repo: str, branch: str) -> PullRequest | None:
        """Returns the latest pull request from a branch of this repository, if one can be found."""
        provider = _reader(self)
        if provider.offers(WorksOnCode.pull_from):
            with if_found():
                return await provider.pull_from(check.repo(repo), check.git_ref(branch))
        return None


class SignsPushes(Protocol):
    """Our own providers offer these methods, to have the forge sign. Without them, a push is unsigned."""

    async def push(self, push: Push) -> Commit: ...
    async def leaves_unsigned(
        self, repo: str, parent: str, commits: Sequence[LocalCommit], source: Git
    ) -> bool: ...
    async def remove_uploads(self, repo: str, branch: str) -> None: ...


class KnowsRulesets(Protocol):
    """A provider may offer this method. Without it, a rule for names is learnt of when a push is refused."""

    async def rule_against_making(self, repo: str, branch: str) -> str | None:
        """Returns why a ruleset is sure to refuse this new branch, in words that follow "a ruleset"."""
        provider = _reader(self)
        if not provider.offers(KnowsRulesets.rule_against_making):
            return None
        return await provider.rule_against_making(check.repo(repo), check.git_ref(branch))


class ChangesBases(Protocol):
    """A provider may offer this method. Without it, a pull request keeps the base that it was opened with."""

    async def change_base(self, ref: ThreadRef, base: str) -> PullRequest: ...


class RerunsJobs(Protocol):
    """A provider may offer both of these methods. Without them, the agent cannot run a failed job again."""

    async def may_rerun(self, repo: str) -> bool:
        """Says whether the credential may run jobs again, as far as can be told. This changes nothing.

        Each turn in a pull request asks, so a provider remembers an answer that costs a request.
        """
        provider = _reader(self)
        if not provider.offers(RerunsJobs.may_rerun, RerunsJobs.rerun_job):
            return False
        return await provider.may_rerun(check.repo(repo))

    async def rerun_job(self, repo: str, job_id: int) -> None:
        """Runs a job of Actions again, with those that depend on it. It then has a new id."""
        await _writer(self).rerun_job(check.repo(repo), check.positive("job_id", job_id))


@runtime_checkable
class TendsThreads(Protocol):
    """A provider may offer any of these methods. They serve rules, labels and progress comments."""

    async def open_pulls(self, repo: str, head: str | None) -> Sequence[PullRequest]: ...

    async def labels(self, repo: str) -> Sequence[Label]:
        return tuple(await _reader(self).labels(check.repo(repo)))

    async def failed_runs(self, repo: str, conclusion: str, since: datetime, version: str | None) -> Changes:
        """Lists the runs of CI that have ended with this conclusion since a time."""
        return await _reader(self).failed_runs(check.repo(repo), conclusion, since, version)

    async def edit_comment(self, repo: str, comment_id: int, body: str) -> Comment:
        """Rewrites one of a thread's main comments."""
        return await _writer(self).edit_comment(
            check.repo(repo), check.positive("comment_id", comment_id), check.filled("body", body)
        )

    async def delete_comment(self, repo: str, comment_id: int) -> None:
        """Deletes one of a thread's main comments, unless it is gone already."""
        with if_found():
            await _writer(self).delete_comment(check.repo(repo), check.positive("comment_id", comment_id))


@runtime_checkable
class ShowsImages(Protocol):
    """A provider may offer these methods. Without them, the model is told that it cannot see an image."""

    async def rendered(self, ref: ThreadRef, kind: Kind, comment_id: int) -> str: ...

    async def image(self, address: str) -> Image:
        """Fetches an image that was uploaded to this GitHub. Raises `DeniedError` for anything else."""
        return await _reader(self).image(address)


class FollowsHints(Protocol):
    """A provider offers this if its forge's webhooks leave out what has happened."""

    async def follow_hint(self, hint: Message) -> Sequence[Message]:
        """Looks up the messages that a webhook only hinted at, in the order in which they are stored."""
        return tuple(await _reader(self).follow_hint(hint))


class DiscussionCalls(Protocol):
    """Declares the calls of `JoinsDiscussions` that the runtime inherits."""

    async def discussion_categories(self, repo: str) -> Sequence[str]:
        """Lists their names, and fails if the credential is known to lack the permission for discussions."""
        return tuple(await _reader(self).discussion_categories(check.repo(repo)))

    async def discussion_changes(self, watches: Sequence[Watch]) -> DiscussionChanges:
        """Says which discussions have changed, in one or more repositories of one installation."""
        checked = [replace(watch, repo=check.repo(watch.repo)) for watch in watches]
        return await _reader(self).discussion_changes(checked) if checked else DiscussionChanges()


@runtime_checkable
class JoinsDiscussions(DiscussionCalls, Protocol):
    """A provider may offer all of these methods. Without them, discussions are neither heard nor read.

    A discussion that its repository does not have fails as a deleted issue does, with the status 410.
    """

    async def discussion(self, ref: ThreadRef) -> Issue: ...
    async def discussion_comments(self, ref: ThreadRef) -> Sequence[Comment]: ...
    async def discussion_html(self, ref: ThreadRef, comment_id: int | None) -> str: ...
    async def search_discussions(self, query: str, max_results: int) -> Listing[Hit]: ...
    async def add_discussion_comment(self, ref: ThreadRef, body: str, lane: Lane) -> Comment: ...
    async def add_discussion_eyes(self, message: Message) -> None: ...
    async def label_discussion(self, ref: ThreadRef, add: Sequence[str], remove: Sequence[str]) -> Issue: ...


class SelectedProvider(
    Provider,
    KnowsEdits,
    WorksOnCode,
    TendsThreads,
    SignsPushes,
    KnowsRulesets,
    ChangesBases,
    RerunsJobs,
    ShowsImages,
    FollowsHints,
    JoinsDiscussions,
    Protocol,
):
    """The runtime sees each provider as this, with every method. One that is not offered raises."""

    def offers(self, *calls: Callable[..., object]) -> bool:
        """Says whether the provider has a method of its own for each of these declarations."""
        ...


def _reader(runtime: Any) -> SelectedProvider:
    """Returns the provider for a read. If this were a method of a protocol, providers would need it too."""
    return cast(SelectedProvider, runtime._reader())


def _writer(runtime: Any) -> SelectedProvider:
    """Returns the provider for a write, and raises where nothing may be written."""
    return cast(SelectedProvider, runtime._writer())
