"""Describes a push, and makes it in the plain way, in which nothing is signed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

from ghconv.domain.errors import Code, GitHubError, WorkspaceError
from ghconv.domain.files import Commit, GitRemote, LocalCommit
from ghconv.git.packets import PushReport
from ghconv.git.packs import EMPTY_PACK, Author, pack_of
from ghconv.git.program import Git
from ghconv.github.keywords import harmless_change
from ghconv.github.pushing.receive_pack import send_pack
from ghconv.github.pushing.refusals import branch_has_moved, refusal_of_ref
from ghconv.github.pushing.workflows import why_workflows_differ


@dataclass(frozen=True)
class Push:
    """Holds commits that are to be made one on another on `parent`, and the branch that is to get them."""

    repo: str
    branch: str
    parent: str
    exists: bool
    """Whether the branch is at `parent`. If not, there must be no such branch."""
    commits: Sequence[LocalCommit]
    source: Git
    """Reads `parent`, each tree and each merged commit, and can write new objects."""

    @property
    def expected_head(self) -> str | None:
        return self.parent if self.exists else None


class Destination(Protocol):
    """Declares what a push needs of a provider."""

    async def git_remote(self, repo: str) -> GitRemote: ...
    async def branch_head(self, repo: str, branch: str) -> str | None: ...


def harmless_on_gitea(push: Push) -> Push:
    """Breaks up those keywords in the messages on which only Gitea acts."""
    return replace(push, commits=[replace(c, message=harmless_change(c.message)) for c in push.commits])


async def push_unsigned(forge: Destination, push: Push, author: Author) -> Commit:
    pack = await pack_of(push.source, push.parent, push.commits, author)
    remote = await move_branch(forge, push, pack.head, pack.content)
    last = push.commits[-1]
    return Commit(pack.head, last.message, f"{remote.url.removesuffix('.git')}/commit/{pack.head}", last.tree)


async def move_branch(forge: Destination, push: Push, new: str, pack: bytes = EMPTY_PACK) -> GitRemote:
    """Moves the branch from exactly where it is expected to a commit that descends from `parent`."""
    remote = await forge.git_remote(push.repo)
    report = await send_pack(remote, f"refs/heads/{push.branch}", push.expected_head, new, pack)
    if report.refusal is None:
        return remote
    # Each forge has words of its own for a ref that stood elsewhere, so the branch is looked at.
    if await forge.branch_head(push.repo, push.branch) != push.expected_head:
        raise branch_has_moved(push.branch)
    raise await refusal_of(push, report)


async def refusal_of(push: Push, report: PushReport) -> GitHubError:
    about_workflows = await why_workflows_differ(push.source, push.parent, push.commits)
    return refusal_of_ref(push.branch, report, about_workflows=about_workflows)


@contextmanager
def retrying_local_failures() -> Iterator[None]:
    """Converts a failure of git or of the disk into an outage, since another try may get past it."""
    try:
        yield
    except (WorkspaceError, OSError) as error:
        raise GitHubError(Code.UNAVAILABLE, f"The commit cannot be made ready: {error}.") from error
