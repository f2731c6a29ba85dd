"""Finds the latest commit of a branch that a member stands behind, and so neither a bot nor the agent."""

from dataclasses import replace
from itertools import takewhile

from sqlalchemy import Connection, select

from ghconv.access.provenance import OwnWork
from ghconv.db.database import Queries, reads
from ghconv.db.tables import effects
from ghconv.domain.effects import EffectState
from ghconv.domain.files import as_text
from ghconv.domain.series import MOST_COMMITS, OWN_PREFIX
from ghconv.domain.threads import Repo
from ghconv.text.marker import trailers_for, trailers_in
from ghconv.workspace.mirror import Mirror
from ghconv.workspace.origins import Origin
from ghconv.workspace.workspace import Workspace

_MOST_BOT_COMMITS = 20


class _Approved(Queries):
    @reads
    def commit_keys(self, db: Connection) -> list[str]:
        is_approved = effects.c.decided_by.is_not(None) & (effects.c.state == EffectState.DONE)
        return list(db.scalars(select(effects.c.key).where(is_approved, effects.c.tool == "github_commit")))

    @reads
    def shown_for_run_online(self, db: Connection) -> set[str]:
        """Returns the commits under the commands that have run. Each approval has shown its commit whole."""
        has_run = effects.c.decided_by.is_not(None) & effects.c.result.is_not(None)
        starts = select(effects.c.arguments["start"].as_string())
        return set(db.scalars(starts.where(has_run, effects.c.tool == "run_online")))


async def last_approved_commit(workspace: Workspace, repo: Repo, origin: Origin) -> str | None:
    """Returns the latest commit in the origin's history that a member has written or approved, if any."""
    commit = await _before_bots(workspace, repo, origin)
    return await _before_unseen(workspace, repo, replace(origin, commit=commit)) if commit else None


async def last_seen_commit(workspace: Workspace, repo: Repo, origin: Origin) -> str:
    """Returns the commit from which a person must be shown all changes, before the origin's code goes online.

    Of an outsider's branch, that is all since it has left the default branch.
    """
    origins = workspace.origins(repo)
    default = (await origins.default_branch()).commit
    await origins.mirror.require(default)
    if origin.commit == default:
        return default
    await origins.mirror.fetch_branches()
    is_ours = (origin.branch or "").startswith(workspace.live.for_repo(repo.name).branch_prefix)
    is_an_outsiders = origin.may_be_a_forks or (origin.outside and not is_ours)
    if not is_an_outsiders and (commit := await last_approved_commit(workspace, repo, origin)):
        return commit
    return default if origins.mirror.is_shallow else await origins.mirror.merge_base(default, origin.commit)


async def _before_bots(workspace: Workspace, repo: Repo, origin: Origin) -> str | None:
    """Steps back over the commits that other bots have pushed last. No pull request need tell of them.

    One on the default branch, under a tag or on a protected branch was merged there by a member.
    """
    git, merged = workspace.origins(repo).mirror.git, (f"refs/heads/{repo.default_branch}", "--tags")
    options = ("-z", "--first-parent", "--ignore-missing", f"-{_MOST_BOT_COMMITS}", "--format=%P%n%an%n%B")
    commits = as_text(await git.run("log", *options, origin.commit, "--not", *merged)).split("\0")[:-1]
    of_bots = list(takewhile(_is_another_bots, commits))
    if not of_bots or (origin.branch and await workspace.github.is_protected(repo.name, origin.branch)):
        return origin.commit
    return await _first_parent(workspace, repo, of_bots[-1]) if len(of_bots) < _MOST_BOT_COMMITS else None


def _is_another_bots(commit: str) -> bool:
    _, author, message = commit.split("\n", 2)
    return author.endswith("[bot]") and not trailers_in(message)


async def _before_unseen(workspace: Workspace, repo: Repo, origin: Origin) -> str | None:
    """Returns the origin's commit, or the one before the first that was let through unseen.

    A commit on a person's branch was approved or merged by a member, unless a job has pushed to that branch.
    """
    mirror = workspace.origins(repo).mirror
    # The agent's branches from before `branch_prefix` was set are still its own.
    prefixes = (workspace.live.for_repo(repo.name).branch_prefix, OWN_PREFIX)
    handed_over = set(await OwnWork(workspace.database).pushed_to_unseen(repo)) - {repo.default_branch}
    if origin.branch and not (origin.branch.startswith(prefixes) or origin.branch in handed_over):
        return origin.commit
    patterns = (*(f"{prefix}*" for prefix in prefixes), *handed_over)
    of_people = ("--not", *(f"--exclude={pattern}" for pattern in patterns), "--branches", "--tags")
    listed = await _listed(mirror, origin.commit, *of_people)
    starts = await _Approved(workspace.database).shown_for_run_online()
    shown = next((commit for commit in reversed(listed) if commit in starts), None)
    if shown:
        listed = await _listed(mirror, origin.commit, *of_people, shown)
    if listed and mirror.is_shallow:
        return None  # The commits before it are not here, and any of them may be unseen.
    # Git's own search for trailers would not do. A line of scissors in the model's message ends it early.
    ours = [commit for commit in listed.values() if trailers_in(commit)]
    if not ours:
        return origin.commit
    keys = await _Approved(workspace.database).commit_keys()
    longest = min(len(ours), MOST_COMMITS)  # A longer series has all the trailers of a shorter one.
    approved = {trailer for key in keys for trailer in trailers_for(key, longest)}
    unseen = next((commit for commit in ours if not approved.issuperset(trailers_in(commit))), None)
    if unseen is None:
        return origin.commit
    before = await _first_parent(workspace, repo, unseen)
    # A merged branch can have parted at a commit before the one that was shown, and nobody has seen that.
    return shown if shown and not (before and await mirror.is_in(shown, before)) else before


async def _listed(mirror: Mirror, *revisions: str) -> dict[str, str]:
    """Returns each commit's parents and message by its id, oldest first."""
    options = ("-z", "--topo-order", "--reverse", "--format=%H %P%n%B")
    commits = as_text(await mirror.git.run("log", *options, *revisions)).split("\0")[:-1]
    return dict(commit.split(" ", 1) for commit in commits)


async def _first_parent(workspace: Workspace, repo: Repo, commit: str) -> str | None:
    """Returns the first parent of a commit that was listed with its parents first, if the mirror has it."""
    parents = commit.partition("\n")[0].split()
    return await workspace.origins(repo).mirror.commit_id(parents[0]) if parents else None
