from collections.abc import Iterator

from ghconv.agent.tags import cut, tag
from ghconv.agent.tools.logs import excerpt
from ghconv.agent.tools.tool import Classified, Number, RepoName, tool
from ghconv.agent.turn import Turn
from ghconv.domain.checks import Check, Checks
from ghconv.domain.threads import Repo
from ghconv.offloading import off_loop
from ghconv.redaction import redact

_MOST_ANNOTATIONS = 20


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
    return Classified(
        tag(
            "log",
            "[Cut: the log begins earlier.]\n" * log.truncated + text,
            job_id=job_id,
            outside=await turn.mark_outside(outside),
        )
    )


def checks_tag(checks: Checks, outside: str | None, room: int) -> str:
    # What could not be read comes first, so that no cut can hide it.
    lines = [f"[{sentence}]" for sentence in checks.unread]
    lines += [line for check in checks.items for line in _lines(check)]
    lines = lines or ["There are no checks."]
    lines += ["[Cut: some checks or annotations are not shown.]"] * checks.truncated
    return tag("checks", cut("\n".join(lines), room), commit=checks.sha, state=checks.state, outside=outside)


async def _checks(turn: Turn, repo: Repo, number: int | None) -> tuple[Checks, str | None]:
    _, pull = await turn.pull(repo, number)
    checks, outside = (
        await turn.github.checks(repo.name, pull.head_sha),
        await turn.code_is_outside(repo, pull),
    )
    if not outside:
        turn.trusted_jobs |= {check.job_id for check in checks.items if check.job_id}
    return checks, outside


def _lines(check: Check) -> Iterator[str]:
    yield f"{check.name}: {check.state}"
    if check.failed:
        notes = sorted(check.annotations, key=lambda note: note.level != "failure")
        yield from (
            f"  {n.level} at {n.path}:{n.line}: {cut(n.message, 600)}" for n in notes[:_MOST_ANNOTATIONS]
        )
        if len(notes) > _MOST_ANNOTATIONS:
            yield f"  [Cut: {len(notes) - _MOST_ANNOTATIONS} more annotations.]"
        if check.summary:
            yield f"  {cut(check.summary, 600)}"
        yield (
            f"  Log: github_get_job_log with job_id {check.job_id}"
            if check.job_id
            else f"  Details: {check.url}"
        )
