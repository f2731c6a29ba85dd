from typing import TYPE_CHECKING, Annotated

import typer

from ghconv.cli.options import Config, Json, known_threads, load, run, thread_ref
from ghconv.cli.output import print_heading, print_json, print_table, progress
from ghconv.cli.views import exchange_json, message_json
from ghconv.domain.messages import Action, StoredMessage

if TYPE_CHECKING:
    from ghconv.app.explaining import Explanation


def why(
    url: Annotated[
        str,
        typer.Argument(
            metavar="URL", help="Of a comment, review, issue or pull request.", autocompletion=known_threads
        ),
    ],
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Say what happened to a comment, and what to do about it. Nothing is written.

    If it never arrived, it is fetched, and you are told what would have happened and why it was not heard.

    \b
    Examples:
      ghconv why 'https://github.com/acme/widgets/issues/12#issuecomment-345'
      ghconv why acme/widgets#12
    """
    ref = thread_ref(url, settings := load(config))
    from ghconv.app.explaining import explain

    with progress("Looking"):
        found = run(explain(settings, ref, url), log_level="error")
    if not as_json:
        return _print(found)
    facts = exchange_json(found.exchange)
    if found.unheard_because:
        facts |= {"state": None, "source": None, "due_at": None, "steps": [], "reply": None}
    others = [message_json(other.stored) for other in found.others]
    return print_json(
        facts
        | {
            "heard": not found.unheard_because,
            "unheard_because": found.unheard_because,
            "advice": found.advice,
            "others": others,
        }
    )


def _print(found: "Explanation") -> None:
    stored, message = found.exchange.stored, found.exchange.stored.message
    print_heading(
        f"{message.author.login}'s {message.kind.replace('opened', 'opening').replace('_', ' ')}",
        f"in {message.thread.session_name}",
    )
    if found.unheard_because:
        print_heading("Not heard:", found.unheard_because)
        print_heading("Had it been:", _verdict(stored))
    else:
        print_table(
            ("time", "step", "detail"), ((s.at, s.state, s.detail) for s in found.exchange.steps), if_empty=""
        )
        for effect in found.exchange.effects:
            print_heading(
                f"{effect.tool} {effect.id}:", f"{effect.state}, {effect.outcome or effect.waits_because}"
            )
    print_heading("What to do:", found.advice)
    if rows := [
        (s.message.created_at, s.message.author.login, s.state, s.error or _verdict(s))
        for s in (o.stored for o in found.others)
    ]:
        print()
        print_table(("also in this thread", "author", "state", "reason"), rows[-20:], if_empty="")


def _verdict(stored: StoredMessage) -> str:
    verdict = stored.verdict
    return f"{verdict.action}: {verdict.reason}" if verdict else f"{Action.WAIT}: not decided yet"
