import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ghconv.cli import output
from ghconv.cli.deliveries import find_delivery
from ghconv.cli.options import Config, Json, Yes, load, read_text, run
from ghconv.cli.views import body_of, exchange_json, final_reply, raise_if_unfinished
from ghconv.domain.errors import UsageError
from ghconv.domain.events import Action, EventState

if TYPE_CHECKING:
    from ghconv.intake.saved import SavedDelivery
    from ghconv.ops.replay import Replay
    from ghconv.settings import Settings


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
    from ghconv.ops import replay as replaying

    saved = _find(source, event, settings)
    if post:
        output.confirm("Post the reply on GitHub?", yes=yes)
    with output.progress("Replaying"):
        result = run(replaying.replay(settings, saved, post=post, with_model=not no_model), log_level="error")
    if as_json:
        output.print_json(_json(result))
    else:
        _print(result, post)
    if result.exchange:
        raise_if_unfinished([result.exchange.entry], kept=post)


def _find(source: str, event: str | None, settings: "Settings") -> "SavedDelivery":
    from ghconv.intake.saved import SavedDelivery, read_saved

    if source == "-" or os.path.lexists(source) or Path(source).suffix or os.sep in source:
        return read_saved(read_text(source), event)
    delivery, _ = find_delivery(settings, source, missing=f"There is no file or saved delivery {source}.")
    if delivery.payload is None:
        why = delivery.dropped or "it did not address the bot, or is over 7 days old"
        remedy = "Redeliver it from the hook's page on GitHub."
        raise UsageError(f"Its payload was not kept, since {why}. {remedy}")
    return SavedDelivery(event or delivery.event, delivery.payload)


def _json(result: "Replay") -> dict[str, Any]:
    facts: dict[str, Any]
    if result.exchange is None:
        message = result.payload.message
        thread = message and str(message.thread.ref)
        facts = {"verdict": Action.IGNORE, "reason": result.dropped, "thread": thread}
        facts |= {"reply": None, "steps": []}
    else:
        facts = exchange_json(result.exchange)
    outcome = {"posted": result.posted, "answered_before": result.answered_before}
    return {"event": str(result.payload), **facts, **outcome}


def _print(result: "Replay", post: bool) -> None:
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
    if result.answered_before:
        output.notice("This was taken up before, so nothing was done now.")
