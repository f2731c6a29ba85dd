import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ghconv.cli.options import Config, Json, Limit, load, only_with_no_command, open_store, run
from ghconv.cli.output import print_facts, print_json, print_table
from ghconv.domain.deliveries import Delivery
from ghconv.domain.errors import UsageError
from ghconv.domain.messages import Action, StoredMessage

if TYPE_CHECKING:
    from ghconv.settings import Settings

app = typer.Typer(rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def deliveries(
    context: typer.Context, limit: Limit = 30, as_json: Json = False, config: Config = None
) -> None:
    """Webhook deliveries, and what became of each."""
    if only_with_no_command(context, as_json, config):
        list_deliveries(limit, as_json, config)


@app.command("list")
def list_deliveries(limit: Limit = 30, as_json: Json = False, config: Config = None) -> None:
    """List deliveries, newest first.

    \b
    Examples:
      ghconv deliveries list --limit 5
    """
    with open_store(load(config)) as store:
        rows = [_json(*found) for found in run(store.deliveries.recent(limit))]
    if as_json:
        return print_json(rows)
    return print_table(
        ("id", "received", "event", "where", "verdict", "reason"),
        (
            (r["id"], r["received_at"], r["event"], r["thread"] or r["repo"], r["verdict"], r["reason"])
            for r in rows
        ),
        if_empty="No signed delivery has arrived yet. What a sweep finds is under `ghconv sessions`.",
    )


@app.command()
def show(
    delivery_id: Annotated[str, typer.Argument(metavar="ID", help="The header X-GitHub-Delivery.")],
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show one delivery. With --json, a file that `replay` takes.

    \b
    Examples:
      ghconv deliveries show 72d3162e-cc78-11e3-81ab-4c9367dc0958 --json > saved.json
    """
    missing = f"There is no saved delivery {delivery_id}."
    delivery, stored = find_delivery(load(config), delivery_id, missing=missing)
    facts = _json(delivery, stored)
    if as_json:
        return print_json(facts | {"payload": delivery.payload and json.loads(delivery.payload)})
    facts["payload"] = f"{len(delivery.payload)} bytes; see --json" if delivery.payload else "not kept"
    return print_facts(facts)


def find_delivery(
    settings: "Settings", delivery_id: str, *, missing: str
) -> tuple[Delivery, StoredMessage | None]:
    with open_store(settings) as store:
        found = run(store.deliveries.get(delivery_id.strip()))
    if found is None:
        raise UsageError(f"{missing} See `ghconv deliveries list`.")
    return found


def _json(delivery: Delivery, stored: StoredMessage | None) -> dict[str, Any]:
    verdict = stored and stored.verdict
    return {
        "id": delivery.id,
        "received_at": delivery.received_at,
        "event": delivery.event,
        "action": delivery.action,
        "repo": delivery.repo,
        "thread": stored and str(stored.message.thread.ref),
        "verdict": (verdict and verdict.action) if stored else Action.IGNORE,
        "reason": "; ".join(filter(None, [delivery.dropped, verdict.reason if verdict else None])) or None,
        "state": stored and stored.state,
        "error": stored and stored.error,
    }
