"""Gives a turn its workspace, which all the tools that read or change code share."""

from dataclasses import dataclass
from functools import partial
from typing import Self

from ghconv.agent.turn import Turn, TurnState
from ghconv.engine.transitions import check_version
from ghconv.features.lookups.pulls import own_pull
from ghconv.git.program import GitError
from ghconv.workspace.store import Owner
from ghconv.workspace.workspace import Workspace

_FETCHED_ANEW = " The local copy of the repository was damaged, and is fetched anew. Make the call again."
_WITHOUT_GIT = " If git cannot be had, github_get_file and github_search still read the code."


def workspace_of(turn: Turn) -> Workspace:
    return turn.state(_TurnWorkspace).workspace


def use_work_trees_of(turn: Turn, thread_id: int) -> None:
    """Lets a new turn begin with its session's work trees in a thread. Otherwise its changes end with it."""
    workspace = workspace_of(turn)
    workspace.owner = Owner(thread_id, turn.session.name)
    if turn.task and turn.session.thread_id:  # Only a turn that joins a session stores its changes.
        workspace.fence = partial(check_version, held=turn.task)


@dataclass(frozen=True)
class _TurnWorkspace(TurnState):
    workspace: Workspace

    @classmethod
    def begin(cls, turn: Turn) -> Self:
        workspace = Workspace(
            live=turn.access.live,
            github=turn.github,
            database=turn.database,
            own_work=turn.access.own_work,
            read_pull=partial(own_pull, turn),
            judge_branch=lambda repo, pull: turn.trust(repo).classify_branch(pull),
        )
        return cls(workspace)

    async def after_failure(self, error: Exception) -> str:
        if not isinstance(error, GitError):
            return ""
        return _FETCHED_ANEW if await self.workspace.recover_from(error) else _WITHOUT_GIT

    async def close(self) -> None:
        await self.workspace.aclose()
