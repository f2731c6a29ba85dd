"""The tools by which a review reports, and the running of a finding's proof."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from ghconv.access.masks import is_shown_altered, mark_added
from ghconv.access.provenance import link_host
from ghconv.agent.tags import tag
from ghconv.agent.tool import Classified, Tool, tool
from ghconv.agent.turn import Turn
from ghconv.domain.errors import DeniedError, WorkspaceError
from ghconv.domain.names import meant_path
from ghconv.domain.pulls import PullRequest
from ghconv.domain.runs import Proof
from ghconv.event_loop import off_loop
from ghconv.features.coding.feature import coding_tools_for
from ghconv.features.coding.runs import run_tag, sandbox_for
from ghconv.features.issues.feature import ISSUES
from ghconv.features.lookups.feature import LOOKUPS
from ghconv.features.lookups.pulls import pull_of
from ghconv.features.lookups.workspace import workspace_of
from ghconv.features.reviews import anchors, patches
from ghconv.features.reviews.findings import MOST_FINDINGS, Finding, FindingState, Severity
from ghconv.features.reviews.prompt import NOT_RECORDED, RECORDED, ReviewInProgress
from ghconv.features.reviews.store import Findings, Reviews
from ghconv.git.trees import Trees
from ghconv.github.arguments import file_path, filled, invalid
from ghconv.text.marker import digest
from ghconv.text.redaction import REDACTED, redact
from ghconv.text.safe_markdown import clean
from ghconv.workspace.excerpts import end_of
from ghconv.workspace.sandbox.trial import has_sandbox
from ghconv.workspace.snapshot import Snapshot

_MOST_LINES = 50
_NEEDED = "every review would find nothing"

_TRY_ANOTHER = "To try another proof, report it again with the same lines and the same body."


async def in_a_review(turn: Turn) -> list[Tool]:
    """Returns a review's whole toolset, which writes nothing to GitHub."""
    review = turn.state(ReviewInProgress)
    tools = _reading(turn, can_run=review.can_run)
    tools.append(report_finding if review.can_run else report_finding.without("proof"))
    if review.pushed_to:
        tools.append(mark_mended)
    return tools


async def reading_tools(turn: Turn) -> list[Tool]:
    """Returns the tools with which findings are discussed."""
    return _reading(turn, can_run=await has_sandbox(turn.settings))


def _reading(turn: Turn, *, can_run: bool) -> list[Tool]:
    tools = [*ISSUES.tools, *LOOKUPS.tools, *coding_tools_for(turn.settings, can_run=can_run, in_a_pull=True)]
    return [each for each in tools if not (each.permit.writes or each.edits)]


@tool(records=True, needed_because=_NEEDED)
async def mark_mended(turn: Turn, id: int) -> Classified:
    """Drop a held finding, if the diff or the code shows that its fault is gone."""
    assert turn.task
    review = turn.state(ReviewInProgress)
    finding = next((each for each in review.known if each.id == id and each.state is FindingState.HELD), None)
    if finding is None:
        raise invalid(f"No finding {id} is held. Give the id of a <gh-finding>.")
    # Otherwise a stranger's words in any file could talk a finding away, with no change near it.
    if turn.provenance.outside and finding.path not in review.pushed_to:
        raise DeniedError(f"the push has not changed {finding.path}, so finding {id} stays held for a person")
    await Findings(turn.database).relocate(turn.task.thread_id, {id: None})
    return Classified(f"Finding {id} counts as mended, and is no longer held.")


@tool(records=True, needed_because=_NEEDED)
async def report_finding(
    turn: Turn,
    path: str,
    line: Annotated[int, Field(description="The last line of the faulty code, in the new file.")],
    severity: Severity,
    body: Annotated[str, Field(max_length=4000, description="The evidence and the consequence.")],
    start_line: Annotated[int | None, Field(description="Its first line, if it has several.")] = None,
    suggestion: Annotated[
        str | None, Field(max_length=4000, description="What replaces those lines.")
    ] = None,
    suggest_deletion: Annotated[bool, Field(description="Suggest that those lines simply go.")] = False,
    proof: Annotated[
        str, Field(max_length=4000, description="A command that fails at the head and passes at the base.")
    ] = "",
) -> Classified:
    """Report one fault. It is held until a person has read it."""
    assert turn.task
    review = turn.state(ReviewInProgress)
    path, first, secrets = file_path(path), start_line or line, turn.settings.secrets()
    path = meant_path(path, [file.path for file in review.head.changed])
    if (lines := await review.head.lines(path)) is None:
        raise invalid(f"There is no text file {path} at the commit under review. Use a path from the diff.")
    code = _code_at(path, lines, first, line)
    if suggestion and suggest_deletion:
        raise invalid("Give a suggestion or suggest_deletion, not both.")
    body = redact(filled("body", body).strip(), secrets)
    anchor = replace(await off_loop(anchors.anchor_at, lines, first, line), deleted=review.head.deletes(path))
    earlier = await review.head.on_same_code(review.known, path, anchor)
    if same := _first_that_is("same", earlier, body, lines):
        return Classified(
            f"{NOT_RECORDED}: this code has a finding already that says the same, which is {same.state}."
        )
    similar = _first_that_is("possibly", earlier, body, lines)
    if await Reviews(turn.database).count_drafts(turn.task) >= MOST_FINDINGS:
        raise DeniedError(f"a review holds at most {MOST_FINDINGS} findings")
    if anchor.deleted:
        replacement, remark = None, ""
    elif suggest_deletion:
        replacement, remark = "", ""
    else:
        replacement, remark = _replacement(code, suggestion, secrets)
    proved, outcome = await _prove(turn, proof) if proof.strip() else (None, "")
    if host := link_host(turn.provenance, turn.thread, turn.forge.site):
        body = await off_loop(clean, body, only_host=host)
    finding = Finding(
        key=f"finding:{turn.key}:{digest(f'{path}:{first}:{line}:{body}')}",
        sha=review.head.sha,
        path=path,
        anchor=anchor,
        severity=severity,
        body=body,
        suggestion=replacement,
        repeats=similar.id if similar else None,
        proof=proved,
        is_inside_text=not turn.provenance.outside and all(known.is_inside_text for known in review.known),
    )
    await Reviews(turn.database).add(turn.task, finding)
    in_diff = any(
        file.path == path and patches.covers(file.patch, first, line) for file in review.head.changed
    )
    how = f" as a possible repeat of finding {finding.repeats}" if finding.repeats else ""
    where = "" if in_diff else ", though outside the diff"
    shown = tag("code", code, path=path, start_line=first if first < line else None, line=line)
    return Classified(f"{RECORDED}{how}{where}.{remark} It points at:\n{shown}{outcome}")


def _code_at(path: str, lines: Sequence[str], first: int, last: int) -> str:
    """Returns the code that a finding points at, or raises what the model must do instead."""
    if not 1 <= first <= last <= len(lines) or last - first >= _MOST_LINES:
        remedy = f"Point at 1 to {_MOST_LINES} of them, with start_line first."
        raise invalid(f"{path} has {len(lines)} lines. {remedy}")
    code = "\n".join(lines[first - 1 : last])
    if not code.strip():
        raise invalid(f"Line {last} of {path} is blank. Point at the faulty code, and report it again.")
    return code


def _first_that_is(
    likeness: str, earlier: Sequence[Finding], body: str, lines: Sequence[str]
) -> Finding | None:
    return next((each for each in earlier if anchors.compare_findings(each, body, lines) == likeness), None)


def _replacement(code: str, suggestion: str | None, secrets: list[str]) -> tuple[str | None, str]:
    """Returns the suggestion that is kept, and what the model is told of it. One click commits it."""
    if suggestion is None:
        return None, ""
    if not suggestion:  # Models fill in arguments that they do not need, so it cannot mean a deletion.
        return None, " An empty suggestion is none: to delete, use suggest_deletion."
    masked = REDACTED in code or is_shown_altered(code, secrets) or redact(suggestion, secrets) != suggestion
    if masked or "\ufffd" in code or mark_added(code, suggestion, secrets):
        return None, " Its suggestion is left out, since it would replace or hold text that is masked or cut."
    return suggestion.removesuffix("\n"), ""


async def may_run_code(turn: Turn, pull: PullRequest) -> bool:
    """Says whether a review may run its pull request's code."""
    with suppress(DeniedError):
        await sandbox_for(turn, await turn.readable(None))
        return turn.settings.sandbox.forks or not pull.from_fork
    return False


async def _prove(turn: Turn, command: str) -> tuple[Proof | None, str]:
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
    """Runs a command at the pull request's head and at its base, each on a clean copy."""
    repo = await turn.readable(None)
    sandbox, origins = await sandbox_for(turn, repo), workspace_of(turn).origins(repo)
    _, pull = await pull_of(turn, repo, None)
    head, target = await origins.start(), await origins.find(pull.base)
    # What the base branch has gained since would otherwise be held against the pull request.
    base = await origins.mirror.merge_base(target.commit, head.commit)
    async with workspace_of(turn).disk.scratch() as folder:
        trees = Trees(origins.mirror.git, folder)
        code = Snapshot(trees=trees, tree=head.commit, head=head.commit, origin=head)
        at_head = await sandbox.as_evidence(code, command)
        before = replace(code, tree=base, head=base, origin=replace(target, commit=base))
        at_base = await sandbox.as_evidence(before, command)
    return Proof(head=head.commit, at_head=at_head, base=base, at_base=at_base)
