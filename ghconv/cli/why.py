from typing import TYPE_CHECKING, Annotated

from ghconv.cli.options import Config, Json, load, run, thread_argument, thread_ref
from ghconv.cli.output import print_heading, print_json, print_table, progress
from ghconv.cli.views import entry_json, exchange_json
from ghconv.domain.events import Action
from ghconv.domain.people import GHOST
from ghconv.domain.sessions import Entry, Exchange

if TYPE_CHECKING:
    from ghconv.ops.why import Explanation


def why(
    url: Annotated[str, thread_argument("URL", "Of a comment, review, issue or pull request.")],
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
    others = [entry_json(other.entry) | {"silence": other.silence} for other in found.others]
    facts |= {"heard": not found.unheard_because, "unheard_because": found.unheard_because}
    return print_json(facts | {"advice": found.advice, "others": others})


def _print(found: "Explanation") -> None:
    entry = found.exchange.entry
    kind = entry.kind.replace("opened", "opening").replace("_", " ")
    print_heading(f"{entry.author.login}'s {kind}", f"in {entry.thread.session_name}")
    if found.unheard_because:
        print_heading("Not heard:", found.unheard_because)
        print_heading("Had it been:", _verdict(entry))
    else:
        print_table(("time", "step", "detail"), ((s.at, s.state, s.detail) for s in found.exchange.steps))
        for effect in found.exchange.writes:
            outcome = effect.outcome or effect.waits_because
            print_heading(f"{effect.tool} {effect.id}:", f"{effect.state}, {outcome}")
    print_heading("What to do:", found.advice)
    if found.others:
        print()
        print_table(("also in this thread", "author", "state", "reason"), map(_row, found.others[-20:]))


def _row(exchange: Exchange) -> tuple[object, ...]:
    entry = exchange.entry
    author = "unknown" if entry.author == GHOST else entry.author.login  # A list does not say who pushed.
    reason = entry.error or "; ".join(filter(None, [_verdict(entry), exchange.silence]))
    return entry.created_at, author, entry.state, reason


def _verdict(entry: Entry) -> str:
    verdict = entry.verdict
    return f"{verdict.action}: {verdict.reason}" if verdict else f"{Action.WAIT}: not decided yet"
