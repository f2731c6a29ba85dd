"""Finds the commit that a ref names, and whose code it is."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

from ghconv.access.provenance import OwnWork
from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.pulls import PullRequest
from ghconv.domain.threads import Repo
from ghconv.github import GitHub
from ghconv.github.arguments import git_ref
from ghconv.workspace.mirror import Mirror

COMMIT_ID = re.compile(r"[0-9a-f]{40}")
_NAME_AND_STEPS = re.compile(r"([^~^]*)((?:[~^]\d{0,6})*)")
_MOST_BRANCHES = 5  # Each costs two requests.
_THE_PULL = "the pull request"  # No branch can have this name.
_MAY_BE_A_FORKS = "code from a commit that may be a fork's"


@dataclass(frozen=True)
class Origin:
    """Holds a commit, and whose code it is."""

    commit: str
    branch: str | None = None
    """The branch of this repository by whose name the commit was found, if it was."""
    outside: str | None = None
    """The reason why its code is outside text, if it is."""
    may_be_a_forks: bool = False
    is_finished: bool = field(default=False, compare=False)
    """Says that the commit is the head of a pull request that was merged or closed."""


@dataclass(frozen=True)
class Origins:
    """Resolves one repository's refs in one turn. A branch is asked for once, so all tools see one commit."""

    github: GitHub
    own_work: OwnWork
    repo: Repo
    mirror: Mirror
    read_pull: Callable[[], Awaitable[tuple[PullRequest, str | None] | None]]
    """Gives the thread's pull request if it is in this repository, and why its code is outside text."""
    judge_branch: Callable[[PullRequest], Awaitable[str | None]]
    """Says why the branch of a pull request is outside text, if it is."""
    read_head: Callable[[], Awaitable[Origin]]
    """Gives the commit on which the work tree stands."""
    _known: dict[str, Origin] = field(default_factory=dict)

    def forget(self) -> None:
        self._known.clear()
        self.mirror.has_fetched = False

    async def start(self) -> Origin:
        """Returns the pull request's head, or else the default branch."""
        return await self._pull() or await self.default_branch()

    async def default_branch(self) -> Origin:
        if origin := await self.branch(self.repo.default_branch):
            return origin
        raise GitHubError(Code.NOT_FOUND, f"{self.repo.name} has no commit yet.")

    async def pull_head(self) -> str:
        """Returns the head of the thread's pull request, or nothing in an issue."""
        return pull.commit if (pull := await self._pull()) else ""

    async def _pull(self) -> Origin | None:
        if _THE_PULL not in self._known and (found := await self.read_pull()):
            pull, outside = found
            branch = None if pull.from_fork else pull.head
            self._known[_THE_PULL] = Origin(pull.head_sha, branch, outside, pull.from_fork)
        return self._known.get(_THE_PULL)

    async def branch(self, name: str) -> Origin | None:
        if name not in self._known and (head := await self.github.branch_head(self.repo.name, name)):
            is_default = name == self.repo.default_branch
            self._known[name] = Origin(head, name) if is_default else await self._other_branch(name, head)
        return self._known.get(name)

    async def _other_branch(self, name: str, head: str) -> Origin:
        start, pull = await self.start(), await self.github.pull_from(self.repo.name, name)
        outside = await self.own_work.why_outside(self.repo, name)
        if name == start.branch:
            outside = outside or start.outside
        if pull and not outside:
            outside = await self.judge_branch(pull)
        is_finished = bool(pull and pull.state != "open" and pull.head_sha == head)
        return Origin(head, name, outside, is_finished=is_finished)

    async def find(self, ref: str, *, may_fetch: bool = True) -> Origin:
        """Resolves a branch, tag or commit, with any steps back from it such as `~2`.

        Without `may_fetch`, what the mirror does not know is left for GitHub to resolve.
        """
        parts = _NAME_AND_STEPS.fullmatch(ref.strip().removeprefix("origin/"))
        name, steps = parts.groups() if parts else (ref, "")
        origin = await self._named(git_ref(name), may_fetch)
        if not steps:
            return origin
        await self.mirror.require(origin.commit)
        if commit := await self.mirror.commit_id(origin.commit + steps):
            return replace(origin, commit=commit, branch=None)
        raise GitHubError(Code.NOT_FOUND, f"The history does not reach back to {ref}.")

    async def _named(self, name: str, may_fetch: bool) -> Origin:
        if name == "HEAD":
            return await self.read_head()
        if not COMMIT_ID.fullmatch(name) and (origin := await self.branch(name)):
            return origin
        if name == (start := await self.start()).commit:
            return start
        if may_fetch:
            await self.mirror.fetch_branches()
            if COMMIT_ID.fullmatch(name):
                await self.mirror.require(name)
        if commit := await self.mirror.commit_id(name):
            return await self._judged(commit)
        if may_fetch:
            raise GitHubError(Code.NOT_FOUND, f"{self.repo.name} has no branch, tag or commit {name}.")
        return Origin(name, None, _MAY_BE_A_FORKS, may_be_a_forks=True)

    async def _judged(self, commit: str) -> Origin:
        """Says whose a commit is. GitHub serves a fork's as this repository's, so a ref must vouch."""
        if await self.mirror.is_in(commit, f"refs/heads/{self.repo.default_branch}", "--tags"):
            return Origin(commit)
        origin = Origin(commit, None, _MAY_BE_A_FORKS, may_be_a_forks=True)
        for name in await self.mirror.branches_holding(commit, _MOST_BRANCHES):
            if origin.outside and (branch := await self.branch(name)):
                origin = Origin(commit, None, branch.outside)
        return origin
