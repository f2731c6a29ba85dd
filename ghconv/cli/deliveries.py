"""Defines `deliveries` and `replay`, which show a webhook's delivery and run it again."""

import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option, Typer

from ghconv.cli import output
from ghconv.cli.options import Config, Json, Limit, Yes, has_no_subcommand, load, read, read_text, run
from ghconv.cli.views import WOULD_START_A_JOB, body_of, exchange_json, final_reply, raise_if_unfinished
from ghconv.domain.errors import UsageError
from ghconv.domain.events import Action, Delivery, EventState
from ghconv.ops.reports import Entry

if TYPE_CHECKING:
    from ghconv.intake.deliveries import DeliveryWithKey, SavedDelivery
    from ghconv.ops.replay import Replay
    from ghconv.settings import Settings

app = Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def deliveries(context: Context, limit: Limit = 30, as_json: Json = False, config: Config = None) -> None:
    """Webhook deliveries, and what became of each."""
    if has_no_subcommand(context, as_json, config):
        list_deliveries(limit, as_json, config)


@app.command("list")
def list_deliveries(limit: Limit = 30, as_json: Json = False, config: Config = None) -> None:
    """List deliveries, newest first.

    \b
    Examples:
      ghconv deliveries list --limit 5
    """
    from ghconv.intake.deliveries import Deliveries

    settings = load(config)
    recent = read(settings, lambda store: Deliveries(store).recent(limit))
    rows = [_delivery_json(delivery, entry) for delivery, entry in _with_entries(settings, recent)]
    if as_json:
        output.print_json(rows)
        return
    cells = (
        (
            row["id"],
            row["received_at"],
            row["event"],
            row["thread"] or row["repo"],
            row["verdict"],
            row["reason"],
        )
        for row in rows
    )
    nothing = "No signed delivery has arrived yet. What a sweep finds is under `ghconv sessions`."
    output.print_table(("id", "received", "event", "where", "verdict", "reason"), cells, if_empty=nothing)


@app.command()
def show(
    delivery_id: Annotated[str, Argument(metavar="ID", help="The header X-GitHub-Delivery.")],
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show one delivery. With --json, a file that `replay` takes.

    \b
    Examples:
      ghconv deliveries show 72d3162e-cc78-11e3-81ab-4c9367dc0958 --json > saved.json
    """
    missing = f"There is no saved delivery {delivery_id}."
    delivery, entry = _find_delivery(load(config), delivery_id, missing=missing)
    facts = _delivery_json(delivery, entry)
    if as_json:
        output.print_json(facts | {"payload": json.loads(delivery.payload) if delivery.payload else None})
        return
    facts["payload"] = f"{len(delivery.payload)} bytes; see --json" if delivery.payload else "not kept"
    output.print_facts(facts)


def _find_delivery(settings: "Settings", delivery_id: str, *, missing: str) -> tuple[Delivery, Entry | None]:
    from ghconv.intake.deliveries import Deliveries

    found = read(settings, lambda store: Deliveries(store).get(delivery_id.strip()))
    if found is None:
        raise UsageError(f"{missing} See `ghconv deliveries list`.")
    return _with_entries(settings, [found])[0]


def _with_entries(
    settings: "Settings", found: list["DeliveryWithKey"]
) -> list[tuple[Delivery, Entry | None]]:
    from ghconv.ops.sessions import Sessions

    keys = [key for _, key in found if key]
    entries = {entry.key: entry for entry in read(settings, lambda store: Sessions(store).entries(keys))}
    return [(delivery, entries.get(key or "")) for delivery, key in found]


def _delivery_json(delivery: Delivery, entry: Entry | None) -> dict[str, Any]:
    verdict = entry.verdict if entry else None
    action = verdict.action if verdict else None
    reasons = [delivery.dropped, verdict.reason if verdict else None]
    return {
        "id": delivery.id,
        "received_at": delivery.received_at,
        "event": delivery.event,
        "action": delivery.action,
        "repo": delivery.repo,
        "thread": str(entry.thread.ref) if entry else None,
        "verdict": action if entry else Action.IGNORE,
        "reason": "; ".join(filter(None, reasons)) or None,
        "state": entry.state if entry else None,
        "error": entry.error if entry else None,
    }


def replay(
    source: Annotated[str, Argument(metavar="FILE|-|DELIVERY_ID", help="A payload or a delivery.")],
    event: Annotated[str | None, Option(metavar="NAME", help="The event of a bare payload.")] = None,
    no_model: Annotated[bool, Option("--no-model", help="Stop at the verdict.")] = False,
    post: Annotated[bool, Option("--post", help="Post the reply and keep it in the session.")] = False,
    yes: Yes = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Run a saved delivery through the pipeline.

    Prints each decision and the reply. Takes a bare payload, an object from GitHub's deliveries API, or what
    `deliveries show --json` prints. Without --post it changes nothing on GitHub or in sessions. With it,
    what was answered is not answered again.

    \b
    Examples:
      ghconv replay payload.json --no-model
      ghconv replay 72d3162e-cc78-11e3-81ab-4c9367dc0958 --post
    """
    settings = load(config)
    from ghconv.ops.replay import replay_delivery

    saved = _saved_delivery(source, event, settings)
    if post:
        output.confirm("Do what it asks for, and post the reply on GitHub?", yes=yes)
    with output.progress("Replaying"):
        result = run(replay_delivery(settings, saved, post=post, with_model=not no_model), log_level="error")
    if as_json:
        output.print_json(_replay_json(result))
    else:
        _print_replay(result, post)
    if result.exchange:
        raise_if_unfinished([result.exchange.entry], kept=post)


def _saved_delivery(source: str, event: str | None, settings: "Settings") -> "SavedDelivery":
    from ghconv.intake.deliveries import SavedDelivery, read_saved

    if source == "-" or os.path.lexists(source) or Path(source).suffix or os.sep in source:
        return read_saved(read_text(source), event)
    delivery, _ = _find_delivery(settings, source, missing=f"There is no file or saved delivery {source}.")
    if delivery.payload is None:
        why = delivery.dropped or "it did not address the bot, or is over 7 days old"
        remedy = "Redeliver it from the hook's page on GitHub."
        raise UsageError(f"Its payload was not kept, since {why}. {remedy}")
    return SavedDelivery(event or delivery.event, delivery.payload)


def _replay_json(result: "Replay") -> dict[str, Any]:
    facts: dict[str, Any]
    if result.exchange is None:
        message = result.payload.message
        thread = str(message.thread.ref) if message else None
        facts = {"verdict": Action.IGNORE, "reason": result.dropped, "thread": thread}
        facts |= {"reply": None, "steps": []}
    else:
        facts = exchange_json(result.exchange)
    outcome = {"posted": result.posted, "answered_before": result.answered_before}
    return {"event": str(result.payload), **facts, **outcome}


def _print_replay(result: "Replay", post: bool) -> None:
    message, exchange = result.payload.message, result.exchange
    origin = f" by {message.author.login} in {message.thread.session_name}" if message else ""
    rows = [("event", f"{result.payload}{origin}")]
    if exchange is None:
        rows.append((EventState.IGNORED, f"{Action.IGNORE}: {result.dropped}"))
    else:
        # A rehearsal goes through the outbox too, but its last steps reach no GitHub.
        rehearsed = () if post else ("sending", "done")
        rows += [(step.state, step.detail) for step in exchange.steps if step.state not in rehearsed]
        rows += [(e.tool, f"{e.state}: {e.outcome or e.waits_because}") for e in exchange.writes]
    output.print_table(("step", "decision"), rows)
    if exchange and (final := final_reply(exchange)):
        print()
        output.print_heading(final.tool.capitalize(), final.url or "not posted")
        output.print_markdown(body_of(final))
        if not post:
            output.notice("Nothing was posted or kept. To do so, add --post.")
    if exchange and exchange.has_started_a_job and not result.answered_before:
        output.notice("It has started a job. See `ghconv jobs`." if post else WOULD_START_A_JOB)
    if result.leaves_out_a_job:
        output.notice(
            "The rehearsal leaves out this thread's job, which takes what members write to the bot."
        )
    if result.answered_before:
        output.notice("This was taken up before, so nothing was done now.")
