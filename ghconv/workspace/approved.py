"""Finds the latest commit of a branch that holds no work of the agent's which nobody has approved."""

import re

from sqlalchemy import Connection, select

from ghconv.db.database import Queries, reads
from ghconv.db.tables import effects
from ghconv.domain.effects import EffectState
from ghconv.domain.files import as_text
from ghconv.domain.series import MOST_COMMITS
from ghconv.domain.threads import Repo
from ghconv.text.marker import digest
from ghconv.workspace.origins import Origin
from ghconv.workspace.workspace import Workspace

_MARK = re.compile(r"^Ghconv-Effect: (\w+)", re.MULTILINE)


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
    of_people = ("--not", f"--exclude={prefix}*", "--branches", "--tags")
    options = ("-z", "--topo-order", "--reverse", "--format=%P%n%B")
    listed = as_text(await mirror.git.run("log", *options, origin.commit, *of_people))
    if listed and mirror.is_shallow:
        return None  # The commits before it are not here, and any of them may be unseen.
    # Git's own search for trailers would not do. A line of scissors in the model's message ends it early.
    ours = [commit for commit in listed.split("\0") if _MARK.search(commit)]
    if not ours:
        return origin.commit
    keys = await _ApprovedCommits(workspace.database).keys()
    # The last commit of a series is marked with its effect's key, and each before it with a number too.
    endings = ["", *(f":{number}" for number in range(1, min(len(ours), MOST_COMMITS)))]
    approved = {digest(key + ending) for key in keys for ending in endings}
    for commit in ours:
        if not approved.issuperset(_MARK.findall(commit)):
            parents = commit.partition("\n")[0].split()
            return await mirror.commit_id(parents[0]) if parents else None
    return origin.commit
