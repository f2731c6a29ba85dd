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
    return next(iter(await origins.mirror.branches_holding(origin.commit, 1)), default)


async def recorded_base(turn: Turn, repo: Repo, branch: str) -> str:
    """Returns the branch from which ghconv has made a branch, or else the default branch."""
    base = await StoredSeries(turn.database).base_of(repo.name, branch)
    if base and base != repo.default_branch and await turn.github.branch_head(repo.name, base):
        return base
    return repo.default_branch


async def base_holding(here: OpenTree, commit: str) -> Origin | None:
    """Returns the head of the work tree's base, if that has a commit in its history."""
    origins = here.work.origins
    base = await origins.branch(await _base_of_the_work(here))
    if base is None or base.commit == commit:
        return base
    await origins.mirror.require(base.commit)
    return base if await origins.mirror.is_in(commit, base.commit) else None


async def _base_of_the_work(here: OpenTree) -> str:
    turn, branch = here.turn, await began_on(here)
    pull, _ = await own_pull(turn, here.repo) or (None, None)
    if pull and (branch == pull.head or not here.work.saved.ref):
        return pull.base
    if branch.startswith(here.settings.branch_prefix):
        opened = await turn.github.pull_from(here.repo.name, branch)
        return opened.base if opened else await recorded_base(turn, here.repo, branch)
    return branch


async def check_brought(here: OpenTree, parent: str, by_git: Merged, base: Origin | None) -> None:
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
        raise DeniedError(f"this merge needs a person's own git, since {error}") from None


async def _check_resolvable(here: OpenTree, parent: str, conflicts: Sequence[str]) -> None:
    """Raises for a conflict that the agent could not resolve. Git would leave our side there, unseen."""
    entries = await (await here.trees()).entries(parent, *conflicts) if conflicts else {}
    for path in conflicts:
        if why := why_refused(Change(path, entries.get(path), None, path), here.settings):
            raise DeniedError(f"both sides have changed {shown_name(path)}, and {why}")
