"""The tools by which a review is started, and by which it reports."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from ghconv.access.masks import is_shown_altered, mark_added
from ghconv.access.provenance import link_host
from ghconv.agent.tags import tag
from ghconv.agent.tool import Classified, Tool, tool
from ghconv.agent.turn import Turn
from ghconv.domain.errors import DeniedError
from ghconv.domain.names import meant_path
from ghconv.features.coding.feature import coding_tools_for
from ghconv.features.issues.feature import ISSUES
from ghconv.features.lookups.feature import LOOKUPS
from ghconv.features.reviews import anchors, patches, repeats
from ghconv.features.reviews.findings import MOST_FINDINGS, Anchor, Finding, FindingState, Severity
from ghconv.features.reviews.prompt import NOT_RECORDED, RECORDED, ReviewInProgress
from ghconv.features.reviews.proofs import prove
from ghconv.features.reviews.store import Findings, Reviews, request_review
from ghconv.github.arguments import file_path, filled, invalid
from ghconv.offloading import off_loop
from ghconv.text.cleaning import clean
from ghconv.text.marker import digest
from ghconv.text.redaction import REDACTED, redact
from ghconv.workspace.runs import has_sandbox

_MOST_LINES = 50
_NEEDED = "every review would find nothing"


@tool()
async def start_review(turn: Turn) -> Classified:
    """Start a full review of this pull request, when a member asks for one. You will not see its findings."""
    assert turn.task and turn.thread
    await request_review(turn.database, turn.task, turn.thread)
    return Classified("The review will start after your answer. Its findings will be held for a person.")


async def in_a_pull_request(turn: Turn) -> list[Tool]:
    """Returns the tools that reviews add to a conversation. A rule reviews only if its settings say so."""
    is_about_a_pull = turn.task and turn.thread and turn.thread.is_pull
    return [start_review] if is_about_a_pull and not turn.principal.rule else []


async def in_a_review(turn: Turn) -> list[Tool]:
    """Returns a review's whole toolset, which writes nothing to GitHub."""
    review = turn.state(ReviewInProgress)
    report = report_finding if review.can_run else report_finding.without("proof")
    return [*_reading(turn, can_run=review.can_run), report, *[mark_mended] * bool(review.pushed_to)]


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
    lines = await review.head.lines(path)
    if lines is None:
        raise invalid(f"There is no text file {path} at the commit under review. Use a path from the diff.")
    if not 1 <= first <= line <= len(lines) or line - first >= _MOST_LINES:
        remedy = f"Point at 1 to {_MOST_LINES} of them, with start_line first."
        raise invalid(f"{path} has {len(lines)} lines. {remedy}")
    code = "\n".join(lines[first - 1 : line])
    if not code.strip():
        raise invalid(f"Line {line} of {path} is blank. Point at the faulty code, and report it again.")
    if suggestion and suggest_deletion:
        raise invalid("Give a suggestion or suggest_deletion, not both.")
    body = redact(filled("body", body).strip(), secrets)
    anchor = replace(await off_loop(anchors.anchor_at, lines, first, line), deleted=review.head.deletes(path))
    earlier = [(f, repeats.compare(f, body, lines)) for f in await _on_same_code(review, path, anchor, lines)]
    if same := next((finding for finding, likeness in earlier if likeness == "same"), None):
        return Classified(
            f"{NOT_RECORDED}: this code has a finding already that says the same, which is {same.state}."
        )
    if await Reviews(turn.database).count_drafts(turn.task) >= MOST_FINDINGS:
        raise DeniedError(f"a review holds at most {MOST_FINDINGS} findings")
    replacement, remark = _replacement(code, suggestion, secrets) if not suggest_deletion else ("", "")
    if anchor.deleted:
        replacement, remark = None, ""
    proved, outcome = await prove(turn, proof) if proof.strip() else (None, "")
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
        repeats=next((finding.id for finding, likeness in earlier if likeness == "possibly"), None),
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


def _replacement(code: str, suggestion: str | None, secrets: list[str]) -> tuple[str | None, str]:
    """Returns the suggestion that is kept, and what the model is told of it. One click commits it."""
    if not suggestion:
        # Models fill in arguments that they do not need, so an empty one cannot mean a deletion.
        remark = " An empty suggestion is none: to delete, use suggest_deletion."
        return None, "" if suggestion is None else remark
    masked = REDACTED in code or is_shown_altered(code, secrets) or redact(suggestion, secrets) != suggestion
    if masked or "\ufffd" in code or mark_added(code, suggestion, secrets):
        return None, " Its suggestion is left out, since it would replace or hold text that is masked or cut."
    return suggestion.removesuffix("\n"), ""


async def _on_same_code(
    review: ReviewInProgress, path: str, anchor: Anchor, lines: list[str]
) -> list[Finding]:
    found = []
    for finding in review.known:
        now_at = await off_loop(anchors.follow, finding.anchor, lines, other_file=finding.path != path)
        if not (now_at and anchors.is_same_code(finding.anchor, now_at, anchor)):
            continue
        # In another file it is the same only if it was moved there, and not copied.
        at_home = [] if finding.path == path else await review.head.lines(finding.path) or []
        if not await off_loop(anchors.follow, finding.anchor, at_home):
            found.append(finding)
    return found
