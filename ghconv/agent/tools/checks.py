"""These tools read a pull request's checks, and the part of a job's log that explains a failure."""

import re
from collections.abc import Iterator

from ghconv.agent.tags import cut, tag
from ghconv.agent.tools.tool import Classified, Number, RepoName, tool
from ghconv.agent.turn import Turn
from ghconv.domain.checks import Check, Checks
from ghconv.domain.files import lines_of
from ghconv.domain.threads import Repo
from ghconv.offloading import off_loop
from ghconv.redaction import redact

_MOST_ANNOTATIONS = 20
_NOISE = re.compile(r"^\d{4}-\d\d-\d\dT[\d:.]+Z ?|\x1b\[[0-9;?]{0,30}[A-Za-z]|\r$")
_MARKED = re.compile(r"##\[error\]|^::error")
_LIKELY = re.compile(
    r"Error\b|\berror[:\[]|\b(?:ERROR|FAIL|FAILED|FATAL)\b|Traceback \(|\bpanic(?:ked|:)|Exception\b"
)
_LONGEST_LINE = 400


@tool(visitors_too=True)
async def github_get_checks(turn: Turn, repo: RepoName = None, number: Number = None) -> Classified:
    """Read a pull request's checks. Those that failed come first, with their annotations and job ids."""
    checks, outside = await _checks(turn, await turn.readable(repo), number)
    return Classified(checks_tag(checks, await turn.mark_outside(outside), turn.room))


@tool(visitors_too=True)
async def github_get_job_log(turn: Turn, job_id: int, repo: RepoName = None) -> Classified:
    """Read a GitHub Actions job's log around its errors. github_get_checks gives the job ids."""
    place, thread = await turn.readable(repo), turn.thread
    log = await turn.github.job_log(place.name, job_id)
    if job_id not in turn.trusted_jobs and thread and thread.is_pull and thread.repo.id == place.id:
        await _checks(turn, place, None)
    outside = None if job_id in turn.trusted_jobs else "the log of a job that may have run a fork's code"
    secrets, room = turn.settings.secrets(), turn.room * 3 // 4
    text = await off_loop(lambda: excerpt(redact(log.text, secrets), room)) or "The log is empty."
    text = "[Cut: the log begins earlier.]\n" * log.truncated + text
    return Classified(tag("log", text, job_id=job_id, outside=await turn.mark_outside(outside)))


def checks_tag(checks: Checks, outside: str | None, room: int) -> str:
    # What could not be read comes first, so that no cut can hide it.
    lines = [f"[{sentence}]" for sentence in checks.unread]
    lines += [line for check in checks.items for line in _lines(check)]
    lines = lines or ["There are no checks."]
    lines += ["[Cut: some checks or annotations are not shown.]"] * checks.truncated
    return tag("checks", cut("\n".join(lines), room), commit=checks.sha, state=checks.state, outside=outside)


async def _checks(turn: Turn, repo: Repo, number: int | None) -> tuple[Checks, str | None]:
    _, pull = await turn.pull(repo, number)
    checks = await turn.github.checks(repo.name, pull.head_sha)
    outside = await turn.code_is_outside(repo, pull)
    if not outside:
        turn.trusted_jobs |= {check.job_id for check in checks.items if check.job_id}
    return checks, outside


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


def excerpt(log: str, room: int) -> str:
    """Keeps the lines around marked errors, then around likely ones, then the end, and names the gaps."""
    lines = [_shortened(_NOISE.sub("", line)) for line in lines_of(log)]
    marked = [number for number, line in enumerate(lines) if _MARKED.search(line)]
    # What follows the runner's last mark is its cleaning up.
    last_mark = max(marked, default=None)
    likely = [number for number, line in enumerate(lines[:last_mark]) if _LIKELY.search(line)]
    windows = [
        *((number, 30, 3) for number in marked[:1]),
        *((number, 8, 12) for number in (*likely[:2], *likely[-3:])),
        *((number, 40, 3) for number in marked[:5]),
        (len(lines) - 1, 20 if marked else 100, 0),
    ]
    kept: set[int] = set()
    for centre, before, after in windows:
        nearby = range(max(centre - before, 0), min(centre + after + 1, len(lines)))
        for number in sorted(set(nearby) - kept, key=lambda number: abs(number - centre)):
            if len(lines[number]) < room:
                kept.add(number)
                room -= len(lines[number]) + 1
    shown, previous = [], -1
    for number in (*sorted(kept), len(lines)):
        if skipped := number - previous - 1:
            shown.append(f"[{skipped} lines left out]")
        shown += lines[number : number + 1]
        previous = number
    return "\n".join(shown)


def _shortened(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else f"{line[:_LONGEST_LINE]}[…]"
