"""These tools read a commit's checks, and a job's log."""

import math
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from ghconv.access.provenance import Provenance
from ghconv.agent.pages import page_of
from ghconv.agent.tags import cut, tag
from ghconv.agent.tool import Classified, Number, Page, Ref, RepoName, Skip, tool
from ghconv.agent.turn import Turn, TurnState
from ghconv.domain.checks import Check, Checks
from ghconv.domain.errors import GitHubError
from ghconv.domain.threads import Repo
from ghconv.event_loop import off_loop
from ghconv.features.lookups.check_trust import anyone_may_have_started, classify_check, classify_failures
from ghconv.features.lookups.pulls import pull_of
from ghconv.features.lookups.workspace import workspace_of
from ghconv.github.arguments import invalid
from ghconv.text.redaction import redact, redact_lines
from ghconv.workspace.excerpts import clean_lines, excerpt, matching

_MOST_ANNOTATIONS, _LONGEST_MESSAGE = 20, 600
_LOG_AT_ONCE, _MOST_SKIPPED = 2_000_000, 50_000_000  # In characters.


@dataclass(frozen=True)
class _JobsOnMembersCode(TurnState):
    """Remembers, by id, the jobs that have run only members' code. Their logs can be members' text."""

    checks: dict[int, Check] = field(default_factory=dict)


@tool(visitors_too=True)
async def github_get_checks(
    turn: Turn, repo: RepoName = None, number: Number = None, ref: Ref = None, whole: bool = False
) -> Classified:
    """Read the checks of a pull request or a ref, with the annotations and job ids of those that failed."""
    checks, outside = await classified_checks(turn, await turn.readable(repo), number, ref)
    if whole:
        shown = _tag_of(checks, turn.fit(_described(checks, outside, whole=True), turn.room), outside)
    else:
        shown = checks_tag(checks, outside, turn.room)
    return Classified(shown, Provenance(outside))


@tool(visitors_too=True)
async def github_get_job_log(
    turn: Turn,
    job_id: int,
    pattern: str = "",
    page: Page | None = None,
    skip: Skip = 0,
    repo: RepoName = None,
) -> Classified:
    """Read a job's log: its failures, the lines near `pattern` (plain texts between |), or all by `page`."""
    if skip > _MOST_SKIPPED:
        raise invalid(f"At most {_MOST_SKIPPED} characters can be skipped. A person can download the log.")
    place, room = await turn.readable(repo), turn.room * 3 // 4
    return await log_tag(turn, place, job_id, room, pattern, page, skip)


async def log_tag(
    turn: Turn, place: Repo, job_id: int, room: int, pattern: str = "", page: int | None = None, skip: int = 0
) -> Classified:
    """Shows a stretch of a log that ends `skip` characters before the log does."""
    log = await turn.github.job_log(place.name, job_id, max_chars=skip + _LOG_AT_ONCE)
    stretch = log.text[: max(len(log.text) - skip, 0)]
    if log.truncated:  # A broken line could hold half of a secret. The stretch before has all of that line.
        stretch = stretch.partition("\n")[2] or stretch
    outside = await _classify_log(turn, place, job_id)
    text = await off_loop(_part_of, stretch, pattern, page, room, turn.settings.secrets())
    if log.truncated:
        earlier = f"Read or search what comes before with skip={skip + len(stretch)}"
        text = f"[Cut: the log begins earlier. {earlier}.]\n{text}"
    return Classified(tag("log", text, job_id=job_id, outside=outside), Provenance(outside))


async def _classify_log(turn: Turn, place: Repo, job_id: int) -> str | None:
    known = turn.state(_JobsOnMembersCode).checks
    if job_id not in known:
        with suppress(GitHubError):
            await classified_checks(turn, place, None, None)
    if job_id not in known:
        return "the log of a job that may have run a fork's code"
    return await classify_check(turn, place, known[job_id])


def _part_of(log: str, pattern: str, page: int | None, room: int, secrets: Collection[str]) -> str:
    lines = clean_lines(redact_lines(log, secrets))
    whole = matching(lines, pattern) if pattern else "\n".join(lines)
    if len(whole) <= room:
        return whole or (_no_match(pattern) if pattern else "The log is empty.")
    pages = math.ceil(len(whole) / room)
    if not (pattern or page):
        return f"{excerpt(lines, room)}\n[Cut: search the rest with `pattern`, or read its {pages} pages.]"
    number = page or 1
    return f"{page_of(whole, number, room).rstrip()}\n[Cut: this is page {number} of {pages}.]"


def _no_match(pattern: str) -> str:
    if re.search(r"\.[*+]|[\\^$\[]", pattern):
        return "No line has that very text. A log's `pattern` is no regular expression."
    return "Nothing matches."


def checks_tag(checks: Checks, outside: str | None, room: int) -> str:
    """Shows the checks in brief, and says how to read what that leaves out."""
    text = _described(checks, outside, whole=False)
    if len(text) > room or text != _described(checks, outside, whole=True):
        text = f"{cut(text, room)}\n[Cut: github_get_checks with whole=true gives it all.]"
    return _tag_of(checks, text, outside)


def _tag_of(checks: Checks, text: str, outside: str | None) -> str:
    return tag("checks", text, commit=checks.sha, state=checks.state, outside=outside)


def _described(checks: Checks, outside: str | None, *, whole: bool) -> str:
    # What could not be read comes first, so that no cut can hide it.
    lines = [f"[{sentence}]" for sentence in checks.unread]
    if checks.truncated:
        lines.append("[Some checks or annotations were not read. A failed job's log has all its errors.]")
    lines += [line for check in checks.items for line in _lines(check, whole=whole, is_outside=bool(outside))]
    return "\n".join(lines) or "There are no checks."


async def classified_checks(
    turn: Turn, repo: Repo, number: int | None, ref: str | None
) -> tuple[Checks, str | None]:
    """Reads checks, and says why they are outside text, if they are.

    With no number or ref, they are those of the thread's pull request, or else of the default branch.
    """
    if ref or not (number or turn.repos.is_in_a_pull_of(repo)):
        origin = await workspace_of(turn).origins(repo).find(ref or repo.default_branch, may_fetch=False)
        checks = await turn.github.checks(repo.name, origin.commit)
        outside = origin.outside
    else:
        _, pull = await pull_of(turn, repo, number)
        checks = await turn.github.checks(repo.name, pull.head_sha)
        outside = await turn.trust(repo).classify_code(pull)
    if outside:
        return checks, outside
    turn.state(_JobsOnMembersCode).checks.update({each.job_id: each for each in checks.items if each.job_id})
    return checks, await classify_failures(turn, repo, checks.items)


def _lines(check: Check, *, whole: bool, is_outside: bool) -> Iterator[str]:
    most_notes, longest = (sys.maxsize, sys.maxsize) if whole else (_MOST_ANNOTATIONS, _LONGEST_MESSAGE)
    if check.run and anyone_may_have_started(check.run) and not (check.failed or is_outside):
        # A workflow can put any text of its event into a job's name.
        yield f"[A check that anyone may have started]: {check.state}"
    else:
        yield f"{check.name}: {check.state}"
    if check.failed:
        notes = sorted(check.annotations, key=lambda note: note.level != "failure")
        for note in notes[:most_notes]:
            yield f"  {note.level} at {note.path}:{note.line}: {cut(redact(note.message), longest)}"
        if len(notes) > most_notes:
            yield f"  [Cut: {len(notes) - most_notes} more annotations.]"
        if check.summary:
            yield f"  {cut(redact(check.summary), longest)}"
        if check.job_id:
            yield f"  Log: github_get_job_log with job_id {check.job_id}"
        elif check.url:
            yield f"  Details: {check.url}"
