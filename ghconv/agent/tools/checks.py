"""These tools read a commit's checks, and a job's log."""

import math
from collections.abc import Collection, Iterator
from contextlib import suppress

from ghconv.agent.tags import cut, tag
from ghconv.agent.tools.code import Page, Ref
from ghconv.agent.tools.tool import Classified, Number, RepoName, tool
from ghconv.agent.turn import Turn
from ghconv.domain.checks import Check, Checks
from ghconv.domain.errors import GitHubError
from ghconv.domain.threads import Repo
from ghconv.offloading import off_loop
from ghconv.redaction import redact_lines
from ghconv.workspace.excerpts import clean_lines, excerpt, matching

_MOST_ANNOTATIONS = 20
# Any other event, such as a comment, lets a stranger start a workflow on a branch, and so write in its log.
_BY_MEMBERS = {"push", "pull_request", "merge_group", "schedule", "workflow_dispatch", "release", "create"}


@tool(visitors_too=True)
async def github_get_checks(
    turn: Turn, repo: RepoName = None, number: Number = None, ref: Ref = None
) -> Classified:
    """Read the checks of a pull request or a ref, with the annotations and job ids of those that failed."""
    checks, outside = await classified_checks(turn, await turn.readable(repo), number, ref)
    return Classified(checks_tag(checks, await turn.mark_outside(outside), turn.room))


@tool(visitors_too=True)
async def github_get_job_log(
    turn: Turn, job_id: int, pattern: str = "", page: Page | None = None, repo: RepoName = None
) -> Classified:
    """Read a job's log: its failures, the lines near `pattern` (plain texts between |), or all by `page`."""
    return Classified(
        await log_tag(turn, await turn.readable(repo), job_id, turn.room * 3 // 4, pattern, page)
    )


async def log_tag(
    turn: Turn, place: Repo, job_id: int, room: int, pattern: str = "", page: int | None = None
) -> str:
    log = await turn.github.job_log(place.name, job_id)
    if job_id not in turn.trusted_jobs:
        with suppress(GitHubError):
            await classified_checks(turn, place, None, None)
    outside = None if job_id in turn.trusted_jobs else "the log of a job that may have run a fork's code"
    text = await off_loop(_part_of, log.text, pattern, page, room, turn.settings.secrets())
    text = "[Cut: the log begins earlier.]\n" * log.truncated + text
    return tag("log", text, job_id=job_id, outside=await turn.mark_outside(outside))


def _part_of(log: str, pattern: str, page: int | None, room: int, secrets: Collection[str]) -> str:
    lines = clean_lines(redact_lines(log, secrets))
    whole = matching(lines, pattern) if pattern else "\n".join(lines)
    if len(whole) <= room:
        return whole or ("Nothing matches." if pattern else "The log is empty.")
    pages = math.ceil(len(whole) / room)
    if not (pattern or page):
        return f"{excerpt(lines, room)}\n[Cut: search the rest with `pattern`, or read its {pages} pages.]"
    number = page or 1
    return f"{whole[(number - 1) * room : number * room]}\n[Cut: this is page {number} of {pages}.]"


def checks_tag(checks: Checks, outside: str | None, room: int) -> str:
    # What could not be read comes first, so that no cut can hide it.
    lines = [f"[{sentence}]" for sentence in checks.unread]
    lines += [line for check in checks.items for line in _lines(check)]
    lines = lines or ["There are no checks."]
    lines += ["[Cut: some checks or annotations are not shown.]"] * checks.truncated
    return tag("checks", cut("\n".join(lines), room), commit=checks.sha, state=checks.state, outside=outside)


async def classified_checks(
    turn: Turn, repo: Repo, number: int | None, ref: str | None
) -> tuple[Checks, str | None]:
    """With no number or ref, they are those of the thread's pull request, or else of the default branch."""
    if ref or not (number or turn.is_in_a_pull_of(repo)):
        origin = await turn.workspace.origins(repo).find(ref or repo.default_branch, may_fetch=False)
        checks = await turn.github.checks(repo.name, origin.commit)
        outside = origin.outside or await _started_by_others(turn, repo, checks)
    else:
        _, pull = await turn.pull(repo, number)
        checks = await turn.github.checks(repo.name, pull.head_sha)
        outside = await turn.code_is_outside(repo, pull)
    if not outside:
        turn.trusted_jobs |= {check.job_id for check in checks.items if check.job_id}
    return checks, outside


async def _started_by_others(turn: Turn, repo: Repo, checks: Checks) -> str | None:
    with suppress(GitHubError):
        if not any(check.job_id for check in checks.items):
            return None
        if await turn.github.workflow_events(repo.name, checks.sha) <= _BY_MEMBERS:
            return None
    return "the results of a workflow that anyone may have started"


def _lines(check: Check) -> Iterator[str]:
    yield f"{check.name}: {check.state}"
    if check.failed:
        notes = sorted(check.annotations, key=lambda note: note.level != "failure")
        for note in notes[:_MOST_ANNOTATIONS]:
            yield f"  {note.level} at {note.path}:{note.line}: {cut(note.message, 600)}"
        if len(notes) > _MOST_ANNOTATIONS:
            yield f"  [Cut: {len(notes) - _MOST_ANNOTATIONS} more annotations.]"
        if check.summary:
            yield f"  {cut(check.summary, 600)}"
        log = f"  Log: github_get_job_log with job_id {check.job_id}"
        yield log if check.job_id else f"  Details: {check.url}"
