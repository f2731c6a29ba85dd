import json
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Typer

from ghconv.cli.options import Config, Json, Limit, has_no_subcommand, load, read
from ghconv.cli.output import print_facts, print_json, print_table
from ghconv.domain.errors import UsageError
from ghconv.domain.events import Action, Delivery
from ghconv.domain.sessions import Entry

if TYPE_CHECKING:
    from ghconv.intake.deliveries import Listed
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
    rows = [_json(delivery, entry) for delivery, entry in _with_entries(settings, recent)]
    if as_json:
        return print_json(rows)
    places = ((r, r["thread"] or r["repo"]) for r in rows)
    cells = ((r["id"], r["received_at"], r["event"], where, r["verdict"], r["reason"]) for r, where in places)
    nothing = "No signed delivery has arrived yet. What a sweep finds is under `ghconv sessions`."
    return print_table(("id", "received", "event", "where", "verdict", "reason"), cells, if_empty=nothing)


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
    delivery, entry = find_delivery(load(config), delivery_id, missing=missing)
    facts = _json(delivery, entry)
    if as_json:
        return print_json(facts | {"payload": delivery.payload and json.loads(delivery.payload)})
    facts["payload"] = f"{len(delivery.payload)} bytes; see --json" if delivery.payload else "not kept"
    return print_facts(facts)


def find_delivery(settings: "Settings", delivery_id: str, *, missing: str) -> tuple[Delivery, Entry | None]:
    from ghconv.intake.deliveries import Deliveries

    found = read(settings, lambda store: Deliveries(store).get(delivery_id.strip()))
    if found is None:
        raise UsageError(f"{missing} See `ghconv deliveries list`.")
    return _with_entries(settings, [found])[0]


def _with_entries(settings: "Settings", found: list["Listed"]) -> list[tuple[Delivery, Entry | None]]:
    from ghconv.ops.sessions import Sessions

    keys = [key for _, key in found if key]
    entries = {entry.key: entry for entry in read(settings, lambda store: Sessions(store).entries(keys))}
    return [(delivery, entries.get(key or "")) for delivery, key in found]


def _json(delivery: Delivery, entry: Entry | None) -> dict[str, Any]:
    verdict = entry and entry.verdict
    return {
        "id": delivery.id,
        "received_at": delivery.received_at,
        "event": delivery.event,
        "action": delivery.action,
        "repo": delivery.repo,
        "thread": entry and str(entry.thread.ref),
        "verdict": (verdict and verdict.action) if entry else Action.IGNORE,
        "reason": "; ".join(filter(None, [delivery.dropped, verdict.reason if verdict else None])) or None,
        "state": entry and entry.state,
        "error": entry and entry.error,
    }
