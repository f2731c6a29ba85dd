"""Finds the base of a branch: the branch from which its work began, and into which it is to be merged."""

from collections.abc import Sequence

from ghconv.agent.turn import Turn
from ghconv.domain.errors import DeniedError
from ghconv.domain.names import shown_name
from ghconv.domain.threads import Repo
from ghconv.features.coding.committable import check_changes, why_refused
from ghconv.features.coding.files import OpenTree
from ghconv.features.coding.series import StoredSeries
from ghconv.features.lookups.pulls import own_pull
from ghconv.git.merges import Merged
from ghconv.git.trees import Change
from ghconv.workspace.origins import Origin

_MOST_CANDIDATES = 50


async def began_on(here: OpenTree) -> str:
    """Returns the base for a new branch that is made from the work tree."""
    origin, origins, default = here.work.origin, here.work.origins, here.repo.default_branch
    pull, _ = await own_pull(here.turn, here.repo) or (None, None)
    if pull and not here.work.saved.ref and (pull.from_fork or pull.state != "open"):
        return pull.base
    if origin.branch:
        return origin.branch
    await origins.mirror.fetch_branches()
    if await origins.mirror.is_in(origin.commit, f"refs/heads/{default}"):
        return default
    return await _nearest_lasting_branch(here) or default


async def _nearest_lasting_branch(here: OpenTree) -> str | None:
    """Returns the branch that is least ahead of the work tree's commit, of those that are no proposal."""
    mirror, commit = here.work.origins.mirror, here.work.origin.commit
    holders = await mirror.branches_holding(commit, _MOST_CANDIDATES)
    ahead = {name: await mirror.count_since(commit, f"refs/heads/{name}") for name in holders}
    for name in sorted(holders, key=lambda name: ahead[name]):
        if name.startswith(here.settings.branch_prefix):
            continue
        pull = await here.turn.github.pull_from(here.repo.name, name)
        if pull is None or pull.head_sha != await mirror.commit_id(f"refs/heads/{name}"):
            return name
    return None


async def recorded_base(turn: Turn, repo: Repo, branch: str) -> str:
    """Returns the branch from which ghconv has made a branch, or else the default branch."""
    base = await StoredSeries(turn.database).base_of(repo.name, branch)
    if base and base != repo.default_branch and await turn.github.branch_head(repo.name, base):
        return base
    return repo.default_branch


async def base_holding(here: OpenTree, commit: str, branch: str | None = None) -> Origin | None:
    """Returns the head of the base, if that has a commit in its history.

    `branch` is where the work is to be committed, if that is known.
    """
    origins = here.work.origins
    if branch and await origins.branch(branch):
        base = await origins.branch(await _base_of(here, branch))
    else:
        base = await origins.branch(await _base_of_the_work(here))
    if base is None or base.commit == commit:
        return base
    await origins.mirror.require(base.commit)
    return base if await origins.mirror.is_in(commit, base.commit) else None


async def _base_of(here: OpenTree, branch: str) -> str:
    """Returns the branch into which one that exists is to be merged."""
    pull, _ = await own_pull(here.turn, here.repo) or (None, None)
    if pull is None or pull.from_fork or pull.head != branch:
        pull = await here.turn.github.pull_from(here.repo.name, branch)
    return pull.base if pull else await recorded_base(here.turn, here.repo, branch)


async def _base_of_the_work(here: OpenTree) -> str:
    branch = await began_on(here)
    pull, _ = await own_pull(here.turn, here.repo) or (None, None)
    if pull and (branch == pull.head or not here.work.saved.ref):
        return pull.base
    return await _base_of(here, branch) if branch.startswith(here.settings.branch_prefix) else branch


async def check_brought(here: OpenTree, parent: str, other: str, by_git: Merged, base: Origin | None) -> None:
    """Raises if git's own merge does what the agent may not, unless it only takes a file from the base."""
    trees = await here.trees()
    changes = await trees.changes(parent, by_git.tree)
    if base:
        differing = {change.path for change in await trees.changes(base.commit, by_git.tree)}
        changes = [change for change in changes if change.path in differing]
    try:
        await check_changes(trees, by_git.tree, changes, here.settings)
        await _check_resolvable(here, parent, by_git.conflicts)
    except DeniedError as error:
        if base and base.commit != other:
            raise DeniedError(
                f"{error}, and {base.branch} has moved on from what you merge. Drop any merge that you have "
                f"begun with checkout and `discard`, and merge the head of {base.branch}"
            ) from None
        raise DeniedError(f"this merge needs a person's own git, since {error}") from None


async def _check_resolvable(here: OpenTree, parent: str, conflicts: Sequence[str]) -> None:
    """Raises for a conflict that the agent could not resolve. Git would leave our side there, unseen."""
    entries = await (await here.trees()).entries(parent, *conflicts) if conflicts else {}
    for path in conflicts:
        if why := why_refused(Change(path, entries.get(path), None, path), here.settings):
            raise DeniedError(f"both sides have changed {shown_name(path)}, and {why}")
