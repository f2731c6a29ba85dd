"""Finds the latest commit of a branch that holds no work of the agent's which nobody has approved."""

from sqlalchemy import Connection, select

from ghconv.db.database import Queries, reads
from ghconv.db.tables import effects
from ghconv.domain.effects import EffectState
from ghconv.domain.threads import Repo
from ghconv.text.marker import digest
from ghconv.workspace.origins import Origin
from ghconv.workspace.workspace import Workspace

_LONGEST_SERIES = 50


class _ApprovedCommits(Queries):
    @reads
    def keys(self, db: Connection) -> list[str]:
        is_approved = effects.c.decided_by.is_not(None) & (effects.c.state == EffectState.DONE)
        return list(db.scalars(select(effects.c.key).where(is_approved, effects.c.tool == "github_commit")))


async def last_approved_commit(workspace: Workspace, repo: Repo, origin: Origin) -> str | None:
    """Returns the origin's commit, or the one before the first that a guardrail has let through unseen.

    A commit on a person's branch was approved, or was merged there by a member.
    """
    prefix, mirror = workspace.live.for_repo(repo.name).branch_prefix, workspace.origins(repo).mirror
    if origin.branch and not origin.branch.startswith(prefix):
        return origin.commit
    layout = "--format=%(trailers:key=Ghconv-Effect,valueonly,separator=%x2C) %P"
    of_people = ("--not", f"--exclude={prefix}*", "--branches", "--tags")
    listed = await mirror.git.run("log", "--topo-order", "--reverse", layout, origin.commit, *of_people)
    rows = [row.split(" ") for row in listed.decode(errors="replace").splitlines() if not row.startswith(" ")]
    if not rows:
        return origin.commit
    keys = await _ApprovedCommits(workspace.database).keys()
    # The last commit of a series is marked with its effect's key, and each before it with a number too.
    endings = ["", *(f":{number}" for number in range(1, min(len(rows), _LONGEST_SERIES)))]
    approved = {digest(key + ending) for key in keys for ending in endings}
    for mark, parent, *_ in rows:
        if mark not in approved:
            return await mirror.commit_id(parent) if parent else None
    return origin.commit
