from typing import TYPE_CHECKING, Any

from ghconv.cli.options import Config, Json, load, read, run
from ghconv.cli.output import print_json, print_table, when
from ghconv.cli.views import dollars, effect_json, entry_json
from ghconv.domain.status import Status, Workers
from ghconv.domain.tasks import TaskState

if TYPE_CHECKING:
    from ghconv.settings import Settings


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
    services = (
        {"database": "PostgreSQL answers", "temporal": workers.outage or f"answers; {workers.count} polling"}
        if settings.temporal_address
        else {}
    )
    if as_json:
        return print_json(_json(found, workers, settings) | services)
    return print_table(("what", "status"), [*services.items(), *_rows(found, workers, settings)], if_empty="")


def _rows(found: Status, workers: Workers, settings: "Settings") -> list[tuple[str, str]]:
    worker = "running" if workers.count else "not running. Start `ghconv serve` or `ghconv sweep --loop`"
    rows = [("worker", "unknown until Temporal answers" if workers.outage else worker)]
    rows += (
        [("paused", f"since {when(found.paused_since)}. Go on with `ghconv resume`")]
        if found.paused_since
        else []
    )
    queued = ", ".join(
        f"{count} {state}" for state, count in found.queue.items() if state != TaskState.FAILED
    )
    rows.append(
        (
            "queue",
            f"{queued}; the first is due {when(found.oldest_due)}" if found.oldest_due else queued or "empty",
        )
    )
    failed = found.queue.get(TaskState.FAILED)
    rows.append(
        ("failed", f"{failed}. Once the cause is mended: `ghconv sessions retry`" if failed else "none")
    )
    rows += [("", f"{entry.thread.ref} ({entry.state}): {entry.error}") for entry in found.troubled]
    if sweep := found.last_sweep:
        short = f", {sweep.put_off} put off for quota" if sweep.put_off else ""
        rows.append(
            ("last sweep", f"{when(sweep.at)}: {sweep.swept} read, {len(sweep.failures)} failed{short}")
        )
        rows += [("", f"{name}: {error}") for name, error in sweep.failures.items()]
        if quota := sweep.quota:
            rows.append(
                ("quota", f"{quota.remaining} of {quota.limit} left then, until {when(quota.reset_at)}")
            )
    else:
        rows.append(("last sweep", "never"))
    budget, today = settings.budget, found.today
    return [
        *rows,
        ("last webhook", when(found.last_delivery) if found.last_delivery else "never"),
        (
            "spent today",
            f"{today.tokens:,} of {budget.daily_tokens:,} tokens; {dollars(today)} (limit "
            f"${budget.daily_usd:g})",
        ),
        (
            "approvals",
            f"{len(found.approvals)} waiting: `ghconv approvals`" if found.approvals else "none waiting",
        ),
        ("findings", f"{found.held_findings} held: `ghconv reviews`" if found.held_findings else "none held"),
    ]


def _json(found: Status, workers: Workers, settings: "Settings") -> dict[str, Any]:
    sweep = found.last_sweep
    return vars(found) | {
        "running": bool(workers.count),
        "workers": workers.count,
        "paused": bool(found.paused_since),
        "troubled": [*map(entry_json, found.troubled)],
        "last_sweep": sweep and {key: value for key, value in vars(sweep).items() if key != "quota"},
        "quota": vars(sweep.quota) if sweep and sweep.quota else None,
        "today": {key: value for key, value in vars(found.today).items() if key != "name"},
        "budget": dict(settings.budget),
        "approvals": [*map(effect_json, found.approvals)],
    }
