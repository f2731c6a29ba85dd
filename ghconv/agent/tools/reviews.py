from typing import Annotated

from pydantic import Field

from ghconv.agent.review import ReviewTurn
from ghconv.agent.tags import tag
from ghconv.agent.tools.tool import tool
from ghconv.agent.turn import Turn
from ghconv.domain.errors import DeniedError
from ghconv.domain.messages import review_request
from ghconv.domain.reviews import Anchor, Finding, Severity
from ghconv.github.arguments import file_path, filled, invalid
from ghconv.rules import anchors, patches
from ghconv.rules.marker import digest
from ghconv.rules.secrets import redact

_MOST_LINES = 50
_MOST_FINDINGS = 50


@tool(members_only=True, only_in="a pull request")
async def start_review(turn: Turn) -> str:
    """Start a full review of this pull request, when a member asks for one. You will not see its findings."""
    assert turn.stored
    asked = turn.stored.message
    await turn.store.inbox.admit(review_request(asked.thread, asked.author, asked.key, asked.body), "tool")
    return "The review will start after your answer. Its findings will be held for a person."


@tool(only_in="a review")
async def report_finding(
    turn: ReviewTurn,
    path: str,
    line: Annotated[int, Field(description="The last line of the faulty code, in the new file.")],
    severity: Severity,
    body: Annotated[str, Field(max_length=4000, description="The evidence and the consequence.")],
    start_line: Annotated[int | None, Field(description="Its first line, if it has several.")] = None,
    suggestion: Annotated[
        str | None, Field(max_length=4000, description="What replaces those lines.")
    ] = None,
) -> str:
    """Report one fault. It is held until a person has read it."""
    assert turn.stored
    path, first, secrets = file_path(path), start_line or line, turn.settings.secrets()
    lines = await turn.head.lines(path)
    if lines is None:
        raise invalid(f"There is no text file {path} at the commit under review. Use a path from the diff.")
    if not 1 <= first <= line <= len(lines) or line - first >= _MOST_LINES:
        raise invalid(
            f"{path} has {len(lines)} lines. Point at 1 to {_MOST_LINES} of them, with start_line first."
        )
    anchor = anchors.anchor_at(lines, first, line)
    if not "".join(anchor.code).strip():
        raise invalid(f"Line {line} of {path} is blank. Point at the faulty code.")
    if earlier := await _known(turn, path, anchor, lines):
        return f"Not recorded: this code has a finding already, which is {earlier.state}."
    if await turn.store.reviews.drafts(turn.stored) >= _MOST_FINDINGS:
        raise DeniedError(f"a review holds at most {_MOST_FINDINGS} findings")
    finding = Finding(
        key=f"finding:{turn.origin}:{digest(f'{path}:{first}:{line}:{body}')}",
        sha=turn.head.sha,
        path=path,
        anchor=anchor,
        severity=severity,
        body=redact(filled("body", body).strip(), secrets),
        suggestion=redact(suggestion.removesuffix("\n"), secrets) if suggestion else None,
    )
    await turn.store.reviews.add(turn.stored, finding)
    in_diff = any(file.path == path and patches.covers(file.patch, first, line) for file in turn.head.changed)
    code = tag("code", "\n".join(anchor.code), path=path, line=line)
    return f"Recorded{'' if in_diff else ', though outside the diff'}. It points at:\n{code}"


async def _known(turn: ReviewTurn, path: str, anchor: Anchor, lines: list[str]) -> Finding | None:
    for finding in turn.known:
        now_at = anchors.follow(finding.anchor, lines, other_file=finding.path != path)
        if not (now_at and anchors.is_same_fault(finding.anchor, now_at, anchor)):
            continue
        # In another file it is the same only if it was moved there, and not copied.
        if finding.path == path or not anchors.follow(
            finding.anchor, await turn.head.lines(finding.path) or []
        ):
            return finding
    return None
