"""Defines `status` and `usage`, which report on the whole bot, and `pause` and `resume`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ghconv.cli.options import Config, Json, choice, load, read, run
from ghconv.cli.output import notice, on_terminal, print_json, print_table, when
from ghconv.cli.views import dollars, effect_json, entry_json
from ghconv.domain.spend import Usage
from ghconv.domain.tasks import TaskState
from ghconv.ops.reports import Status, Workers

if TYPE_CHECKING:
    from ghconv.db.database import Database
    from ghconv.settings import Settings

_MOST_PROBLEMS = 20
_GROUPS = ("day", "repo", "person", "thread", "model")


def status(as_json: Json = False, config: Config = None) -> None:
    """Show whether a worker runs, what is queued or has failed, today's spend, and what waits for a person.

    \b
    Examples:
      ghconv status
    """
    settings = load(config)
    from ghconv.ops import status

    found = read(settings, lambda store: status.Overview(store).status())
    workers = run(status.workers(settings))
    services = {}
    if settings.temporal_address:
        temporal = workers.outage or f"answers; {workers.count} polling"
        services = {"database": "PostgreSQL answers", "temporal": temporal}
    if as_json:
        print_json(_json(found, workers, settings) | services)
    else:
        print_table(("what", "status"), [*services.items(), *_rows(found, workers, settings)])


def _rows(found: Status, workers: Workers, settings: "Settings") -> Iterator[tuple[str, str]]:
    worker = "running" if workers.count else "not running. Start `ghconv serve` or `ghconv sweep --loop`"
    yield "worker", "unknown until Temporal answers" if workers.outage else worker
    if found.paused_since:
        yield "paused", f"since {when(found.paused_since)}. Go on with `ghconv resume`"
    queued = ", ".join(f"{n} {state}" for state, n in found.queue.items() if state != TaskState.FAILED)
    due = f"; the first is due {when(found.oldest_due)}" if found.oldest_due else ""
    yield "queue", f"{queued}{due}" or "empty"
    if found.queue.get(TaskState.DEFERRED):
        yield "", "What is deferred is over the budget. It goes on at 00:00 UTC, or once [budget] is raised"
    yield from _failures(found)
    if sweep := found.last_sweep:
        short = f", {sweep.put_off} put off for quota" if sweep.put_off else ""
        yield "last sweep", f"{when(sweep.at)}: {sweep.swept} read, {len(sweep.failures)} failed{short}"
        yield from (("", f"{name}: {error}") for name, error in sweep.failures.items())
        if quota := sweep.quota:
            yield "quota", f"{quota.remaining} of {quota.limit} left then, until {when(quota.reset_at)}"
    else:
        yield "last sweep", "never"
    yield "last webhook", when(found.last_delivery) if found.last_delivery else "never"
    tokens = f"{found.today.tokens:,} of {settings.budget.daily_tokens:,} tokens"
    yield "spent today", f"{tokens}; {dollars(found.today)} (limit ${settings.budget.daily_usd:g})"
    counts = ", ".join(f"{n} {state}" for state, n in found.jobs.items() if n)
    yield "jobs", f"{counts}: `ghconv jobs`" if counts else "none"
    for fault in found.faulty_jobs:
        yield "", f"{fault.thread.ref} has stopped, since {fault.reason}"
    waiting, held = len(found.approvals), found.held_findings
    yield "approvals", f"{waiting} waiting: `ghconv approvals`" if waiting else "none waiting"
    yield "findings", f"{held} held: `ghconv reviews`" if held else "none held"


def _failures(found: Status) -> Iterator[tuple[str, str]]:
    if failed := found.queue.get(TaskState.FAILED):
        yield "failed", f"{failed}. Once the cause is mended: `ghconv sessions retry`"
    else:
        yield "failed", "no request" if found.problems else "none"
    for entry in found.troubled:
        state = entry.state if entry.state == TaskState.FAILED else "will be tried again"
        yield "", f"{entry.thread.ref} ({state}): {entry.error}"
    if len(found.problems) > _MOST_PROBLEMS:
        yield "problems", f"{len(found.problems)}. These are the first {_MOST_PROBLEMS}, and --json has all"
    elif found.problems:
        yield "problems", str(len(found.problems))
    for problem in found.problems[:_MOST_PROBLEMS]:
        yield "", f"{problem.subject} ({when(problem.at)}): {problem.detail}"


def _json(found: Status, workers: Workers, settings: "Settings") -> dict[str, Any]:
    sweep = found.last_sweep
    return vars(found) | {
        "running": bool(workers.count),
        "workers": workers.count,
        "paused": bool(found.paused_since),
        "troubled": [*map(entry_json, found.troubled)],
        "problems": [*map(vars, found.problems)],
        "last_sweep": _fields_but("quota", sweep) if sweep else None,
        "quota": vars(sweep.quota) if sweep and sweep.quota else None,
        "today": _fields_but("name", found.today),
        "budget": dict(settings.budget),
        "faulty_jobs": [{"thread": str(job.thread.ref), "reason": job.reason} for job in found.faulty_jobs],
        "approvals": [*map(effect_json, found.approvals)],
    }


def _fields_but(left_out: str, value: object) -> dict[str, Any]:
    return {name: field for name, field in vars(value).items() if name != left_out}


def pause(config: Config = None) -> None:
    """Start no more work. Requests are still heard and stored, and turns that are running finish.

    \b
    Examples:
      ghconv pause
    """
    notice(f"Paused {_set_paused(config, paused=True)}. Requests are stored until `ghconv resume`.")


def resume(config: Config = None) -> None:
    """Go on after `pause`, with all that was stored meanwhile.

    \b
    Examples:
      ghconv resume
    """
    _set_paused(config, paused=False)
    notice("Resumed. A running serve or loop, or else the next sweep, answers what was stored.")


def _set_paused(config: Path | None, *, paused: bool) -> str:
    """Pauses or resumes, and returns in which store, since a service may use another than this shell."""
    from ghconv.ops.status import set_paused

    settings = load(config)
    run(set_paused(settings, paused))
    return "the shared store" if settings.database_url else str(settings.state_dir)


def usage(
    by: Annotated[str | None, Option(metavar="|".join(_GROUPS), help="Only this table.")] = None,
    days: Annotated[int, Option(min=1, max=36500, metavar="N", help="How far back, today included.")] = 30,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Report what the model has cost, by day, repository, person, thread and model. Days are UTC.

    \b
    Examples:
      ghconv usage
      ghconv usage --by person --days 1
    """
    if by:
        by = choice("--by", by.lower().replace("repository", "repo"), *_GROUPS)
    groups: tuple[Any, ...] = (by,) if by else _GROUPS
    from ghconv.agent.spend import Spend

    async def query(store: "Database") -> dict[str, list[Usage]]:
        return {group: await Spend(store).usage(group, days) for group in groups}

    tables = read(load(config), query)
    if as_json:
        rows = {
            group: [{group: row.name} | _fields_but("name", row) for row in table]
            for group, table in tables.items()
        }
        print_json(rows[groups[0]] if by else rows)
        return
    if not any(tables.values()):
        notice("The model has not been called in that time.")
        return
    for group, table in tables.items():
        shown = table if by or group == "day" else table[:10]
        cells = ((row.name or "(chat)", row.calls, row.tokens, dollars(row)) for row in shown)
        print_table((group, "calls", "tokens", "cost"), cells)
        if on_terminal() or not by:
            print()
