from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ghconv.cli.options import Config, Json, load, read, run
from ghconv.cli.output import notice, print_json, print_table, when
from ghconv.cli.views import dollars, effect_json, entry_json
from ghconv.domain.status import Status, Workers
from ghconv.domain.tasks import TaskState

if TYPE_CHECKING:
    from ghconv.settings import Settings

_MOST_PROBLEMS = 20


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
    temporal = workers.outage or f"answers; {workers.count} polling"
    services = {"database": "PostgreSQL answers", "temporal": temporal} if settings.temporal_address else {}
    if as_json:
        return print_json(_json(found, workers, settings) | services)
    return print_table(("what", "status"), [*services.items(), *_rows(found, workers, settings)])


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
    if found.problems:
        cut = f". These are the first {_MOST_PROBLEMS}, and --json has all"
        yield "problems", f"{len(found.problems)}{cut if len(found.problems) > _MOST_PROBLEMS else ''}"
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
        "last_sweep": sweep and {key: value for key, value in vars(sweep).items() if key != "quota"},
        "quota": vars(sweep.quota) if sweep and sweep.quota else None,
        "today": {key: value for key, value in vars(found.today).items() if key != "name"},
        "budget": dict(settings.budget),
        "approvals": [*map(effect_json, found.approvals)],
    }


def pause(config: Config = None) -> None:
    """Start no more work. Requests are still heard and stored, and turns that are running finish.

    \b
    Examples:
      ghconv pause
    """
    notice(f"Paused {_set(config, paused=True)}. Requests are stored until `ghconv resume`.")


def resume(config: Config = None) -> None:
    """Go on after `pause`, with all that was stored meanwhile.

    \b
    Examples:
      ghconv resume
    """
    _set(config, paused=False)
    notice("Resumed. A running serve or loop, or else the next sweep, answers what was stored.")


def _set(config: Path | None, *, paused: bool) -> str:
    """Returns which store it was, since a service may have another than this shell."""
    from ghconv.ops.status import set_paused

    run(set_paused(settings := load(config), paused))
    return "the shared store" if settings.database_url else str(settings.state_dir)
