"""Runs a finding's proof at the pull request's head and at its base, each on a clean copy."""

from contextlib import suppress
from dataclasses import replace

from ghconv.agent.turn import Turn
from ghconv.domain.errors import DeniedError, WorkspaceError
from ghconv.domain.pulls import PullRequest
from ghconv.domain.runs import Proof
from ghconv.features.coding.runs import run_tag, runner_for
from ghconv.features.lookups.pulls import pull_of
from ghconv.features.lookups.workspace import workspace_of
from ghconv.workspace.excerpts import end_of
from ghconv.workspace.trees import Trees

_TRY_ANOTHER = "To try another proof, report it again with the same lines and the same body."


async def can_run(turn: Turn, pull: PullRequest) -> bool:
    with suppress(DeniedError):
        await runner_for(turn, await turn.readable(None))
        return turn.settings.sandbox.forks or not pull.from_fork
    return False


async def prove(turn: Turn, command: str) -> tuple[Proof | None, str]:
    """Returns the proof, and what the model is told of it. The finding stands even if nothing can be run."""
    try:
        proof = await _run_on_both_sides(turn, command)
    except (DeniedError, WorkspaceError) as error:
        return None, f"\nIts proof was not run: {error}."
    at_head, at_base = (replace(run, output=end_of(run.output)) for run in (proof.at_head, proof.at_base))
    told = "It is reproduced." if proof.reproduced else f"It is not reproduced. {_TRY_ANOTHER}"
    runs = {"head": at_head} if proof.reproduced else {"head": proof.at_head, "base": proof.at_base}
    tags = [
        await run_tag(run, turn.room // 4, turn.provenance.outside, at=side) for side, run in runs.items()
    ]
    return replace(proof, at_head=at_head, at_base=at_base), "\n".join(["", told, *tags])


async def _run_on_both_sides(turn: Turn, command: str) -> Proof:
    repo = await turn.readable(None)
    runner, origins = await runner_for(turn, repo), workspace_of(turn).origins(repo)
    _, pull = await pull_of(turn, repo, None)
    head, target = await origins.start(), await origins.find(pull.base)
    # What the base branch has gained since would otherwise be held against the pull request.
    base = await origins.mirror.merge_base(target.commit, head.commit)
    async with workspace_of(turn).disk.scratch() as folder:
        trees = Trees(origins.mirror.git, folder)
        at_head = await runner.as_evidence(trees, head.commit, head, command)
        at_base = await runner.as_evidence(trees, base, target, command)
    return Proof(head=head.commit, at_head=at_head, base=base, at_base=at_base)
