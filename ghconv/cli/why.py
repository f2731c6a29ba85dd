from typing import TYPE_CHECKING, Annotated

import typer

from ghconv.cli.options import Config, Json, known_threads, load, run, thread_ref
from ghconv.cli.output import print_heading, print_json, print_table, progress
from ghconv.cli.views import entry_json, exchange_json
from ghconv.domain.events import Action
from ghconv.domain.sessions import Entry

if TYPE_CHECKING:
    from ghconv.ops.why import Explanation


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
    from ghconv.ops.why import explain

    with progress("Looking"):
        found = run(explain(settings, ref, url), log_level="error")
    if not as_json:
        return _print(found)
    facts = exchange_json(found.exchange)
    if found.unheard_because:
        facts |= {"state": None, "source": None, "due_at": None, "steps": [], "reply": None}
    others = [entry_json(other.entry) for other in found.others]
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
    entry = found.exchange.entry
    print_heading(
        f"{entry.author.login}'s {entry.kind.replace('opened', 'opening').replace('_', ' ')}",
        f"in {entry.thread.session_name}",
    )
    if found.unheard_because:
        print_heading("Not heard:", found.unheard_because)
        print_heading("Had it been:", _verdict(entry))
    else:
        print_table(
            ("time", "step", "detail"), ((s.at, s.state, s.detail) for s in found.exchange.steps), if_empty=""
        )
        for effect in found.exchange.writes:
            print_heading(
                f"{effect.tool} {effect.id}:", f"{effect.state}, {effect.outcome or effect.waits_because}"
            )
    print_heading("What to do:", found.advice)
    if rows := [
        (s.created_at, s.author.login, s.state, s.error or _verdict(s))
        for s in (o.entry for o in found.others)
    ]:
        print()
        print_table(("also in this thread", "author", "state", "reason"), rows[-20:], if_empty="")


def _verdict(entry: Entry) -> str:
    verdict = entry.verdict
    return f"{verdict.action}: {verdict.reason}" if verdict else f"{Action.WAIT}: not decided yet"
