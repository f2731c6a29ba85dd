"""Defines `sessions` and `why`, which tell what happened in a thread and to a comment."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Context, Option, Typer

from ghconv.agent.calls import tool_calls
from ghconv.cli import options, output
from ghconv.cli.options import Config, Json, Limit, ThreadArg, Yes
from ghconv.cli.views import body_of, dollars, entry_json, exchange_json, raise_if_unfinished
from ghconv.domain.errors import Code, GhconvError, GitHubError, UsageError
from ghconv.domain.events import Action, EventState
from ghconv.domain.people import GHOST
from ghconv.domain.tasks import TaskState
from ghconv.domain.threads import ThreadRef
from ghconv.ops.reports import Entry, Exchange, Session

if TYPE_CHECKING:
    from ghconv.ops.why import Explanation
    from ghconv.settings import Settings

app = Typer(rich_markup_mode=None)

All = Annotated[bool, Option("--all", help="Also threads where the bot was never asked.")]


@app.callback(invoke_without_command=True)
def sessions(
    context: Context,
    everything: All = False,
    limit: Limit = 100,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """The conversations that ghconv remembers."""
    if options.has_no_subcommand(context, as_json, config):
        list_sessions(everything, limit, as_json, config)


@app.command("list")
def list_sessions(
    everything: All = False, limit: Limit = 100, as_json: Json = False, config: Config = None
) -> None:
    """List sessions, the latest first.

    \b
    Examples:
      ghconv sessions
      ghconv sessions list --all --json
    """
    from ghconv.ops.sessions import Sessions

    settings = options.load(config)
    found = options.read(settings, lambda store: Sessions(store).recent(limit + 1, everything=everything))
    if len(found) > limit:
        output.notice(f"These are the latest {limit}. For more, raise --limit.")
    latest = found[:limit]
    if as_json:
        output.print_json([_session_json(session) for session in latest])
        return
    rows = ((s.thread.ref, s.thread.session_title, s.answered, _with_its_job(s), s.active_at) for s in latest)
    nothing = "No sessions yet. One begins when a member mentions the bot."
    output.print_table(("thread", "title", "answered", "status", "active"), rows, if_empty=nothing)


@app.command()
def show(thread: ThreadArg, as_json: Json = False, config: Config = None) -> None:
    """Show one session.

    It has all that ghconv heard in the thread, why it answered or did not, its tool calls, and the cost.

    \b
    Examples:
      ghconv sessions show acme/widgets#12
    """
    session, exchanges = _read(thread, config)
    if as_json:
        output.print_json(_full_json(session, exchanges))
    else:
        _print_conversation(session, exchanges)


@app.command()
def export(
    thread: ThreadArg,
    form: Annotated[str, Option("--format", metavar="markdown|json", help="What to print.")] = "markdown",
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Print one session as Markdown or JSON.

    \b
    Examples:
      ghconv sessions export acme/widgets#12 > session.md
    """
    as_json = as_json or options.choice("--format", form, "markdown", "md", "json") == "json"
    session, exchanges = _read(thread, config)
    if as_json:
        output.print_json(_full_json(session, exchanges))
    else:
        print(output.inert(_as_markdown(session, exchanges)))


@app.command()
def forget(thread: ThreadArg, yes: Yes = False, config: Config = None) -> None:
    """Erase a session's text from disk. Nothing old is answered again, and GitHub is not touched.

    \b
    Examples:
      ghconv sessions forget acme/widgets#12
    """
    settings = options.load(config)
    ref = options.thread_ref(thread, settings)
    from ghconv.ops import recovery

    session = _find(settings, ref)
    output.confirm(f"Erase {session.thread.session_name}, with its approvals and held findings?", yes=yes)
    with output.progress("Erasing"):
        options.run(recovery.forget(settings, session.thread_id))
    output.notice(f"Forgot {ref}. Backups that you made earlier still hold it.")


@app.command()
def retry(
    thread: Annotated[str | None, options.thread_argument("[THREAD]", "Without it, all threads.")] = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Try again what has failed or pauses after an error. A reply that is written is sent as it is.

    \b
    Examples:
      ghconv sessions retry acme/widgets#12
    """
    settings = options.load(config)
    ref = options.thread_ref(thread, settings) if thread else None
    from ghconv.ops import recovery
    from ghconv.ops.sessions import Sessions

    thread_id = _find(settings, ref).thread_id if ref else None
    retried = options.run(recovery.retry_failed(settings, thread_id))
    unfinished = []
    try:
        if retried.keys or retried.writes:
            unfinished = options.run(recovery.work_on(settings, thread_id), log_level="error")
    except (UsageError, GitHubError) as error:
        # The worker may have a token and a model that this shell lacks.
        if isinstance(error, GitHubError) and error.code is not Code.PROVIDER_UNAVAILABLE:
            raise
        output.notice(f"Left for the next serve or sweep, since this command cannot answer: {error}")
    outcomes = options.read(settings, lambda store: Sessions(store).entries(retried.keys))
    if retried.writes:
        output.notice(
            f"Writes that were queued again: {retried.writes}. `ghconv status` lists any that fail."
        )
    for thread_ref, standing in retried.left_alone.items():
        output.notice(f"{thread_ref} is not tried again: {standing}")
    if as_json:
        output.print_json([entry_json(entry) for entry in outcomes])
    elif outcomes or not (retried.writes or retried.left_alone):
        rows = ((s.thread.ref, s.key, s.state) for s in outcomes)
        nothing = "Nothing has failed, so there is nothing to retry."
        output.print_table(("thread", "message", "state"), rows, if_empty=nothing)
    raise_if_unfinished(unfinished)


def _read(thread: str, config: Path | None) -> tuple[Session, list[Exchange]]:
    from ghconv.ops.sessions import Sessions

    settings = options.load(config)
    session = _find(settings, options.thread_ref(thread, settings))
    exchanges = options.read(settings, lambda store: Sessions(store).exchanges(session.thread_id))
    if session.job is None:
        return session, exchanges
    from ghconv.ops.jobs import JobReports

    return session, options.read(
        settings, lambda store: JobReports(store).titled(session.thread_id, exchanges)
    )


def _full_json(session: Session, exchanges: list[Exchange]) -> dict[str, Any]:
    return _session_json(session) | {"messages": [exchange_json(exchange) for exchange in exchanges]}


def _find(settings: "Settings", ref: ThreadRef) -> Session:
    from ghconv.ops.sessions import Sessions

    session = options.read(settings, lambda store: Sessions(store).find(ref))
    if session is None:
        raise GhconvError(f"ghconv has heard nothing in {ref}. `ghconv why {ref}` says why.")
    return session


def _status(session: Session) -> str:
    if session.failed:
        return "failed"
    return "pending" if session.pending else "idle"


def _with_its_job(session: Session) -> str:
    return f"{_status(session)}, job {session.job}" if session.job else _status(session)


def _session_json(session: Session) -> dict[str, Any]:
    thread = session.thread
    return {
        "thread": str(thread.ref),
        "title": thread.session_name,
        "address": f"github:group:{thread.ref}",
        "is_pull_request": thread.is_pull,
        "is_discussion": thread.is_discussion,
        "status": _status(session),
        "job": session.job,
        "answered": session.answered,
        "pending": session.pending,
        "failed": session.failed,
        "active_at": session.active_at,
    }


class _Line(NamedTuple):
    """Holds one line of a conversation. With no speaker, it is a remark on the line before it."""

    speaker: str
    detail: str
    text: str = ""


def _print_conversation(session: Session, exchanges: Sequence[Exchange]) -> None:
    output.print_heading(session.thread.session_name)
    for speaker, detail, text in _lines(exchanges):
        if speaker:
            print()
        output.print_heading(speaker, detail if speaker else f"→ {detail}")
        if text:
            output.print_markdown(text)


def _as_markdown(session: Session, exchanges: Sequence[Exchange]) -> str:
    from ghconv.text.code import close_fence, code_span

    blocks = [f"# {output.one_line(session.thread.session_name)}"]
    for speaker, detail, text in _lines(exchanges):
        blocks += [f"## {speaker} · {detail}" if speaker else f"- {code_span(detail)}", close_fence(text)]
    return "\n\n".join(filter(None, blocks))


def _lines(exchanges: Sequence[Exchange]) -> Iterator[_Line]:
    for exchange in exchanges:
        entry = exchange.entry
        by_a_bot = entry.author.is_bot or "ghconv itself" in str(entry.verdict)
        if entry.state == EventState.IGNORED and by_a_bot:
            continue  # The echo of a reply that is shown already, or another bot. `--json` has them.
        place = f"on {entry.hunk.path}" if entry.hunk else entry.kind
        yield _Line(entry.author.login, f"{place} · {output.when(entry.created_at)}", entry.body)
        verdict = entry.verdict
        yield _Line("", f"{verdict.action}: {verdict.reason}" if verdict else "not decided yet")
        for call in tool_calls(exchange.transcript):
            arguments, result = _shortened(call.arguments, 100), _shortened(call.result or "", 80)
            yield _Line("", f"{call.tool}({arguments}) = {result}")
        for effect in exchange.writes:
            by = f" by {effect.decided_by}" if effect.decided_by else ""
            yield _Line("", f"{effect.tool} {effect.id}: {effect.state}{by} {effect.outcome or ''}".strip())
        if exchange.usage.calls:
            yield _Line("", f"{exchange.usage.tokens:,} tokens, {dollars(exchange.usage)}")
        if entry.error or entry.due_at or entry.state == TaskState.STOPPED:
            due = f", due {output.when(entry.due_at)}" if entry.due_at else ""
            yield _Line("", f"{entry.state}{due} {entry.error or ''}".strip())
        if exchange.unposted:
            yield _Line("ghconv", "not posted as a reply", exchange.unposted)
        for reply in exchange.replies:
            yield _Line("ghconv", f"{reply.tool} · {reply.url or 'not posted'}", body_of(reply))


def _shortened(text: str, length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[:length]}…"


def why(
    url: Annotated[str, options.thread_argument("URL", "Of a comment, review, issue or pull request.")],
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
    settings = options.load(config)
    ref = options.thread_ref(url, settings)
    from ghconv.ops.why import explain

    with output.progress("Looking"):
        found = options.run(explain(settings, ref, url), log_level="error")
    if as_json:
        output.print_json(_explanation_json(found))
    else:
        _print_explanation(found)


def _explanation_json(found: "Explanation") -> dict[str, Any]:
    facts = exchange_json(found.exchange)
    if found.unheard_because:
        facts |= {"state": None, "source": None, "due_at": None, "steps": [], "reply": None}
    others = [entry_json(other.entry) | {"silence": other.silence} for other in found.others]
    facts |= {"heard": not found.unheard_because, "unheard_because": found.unheard_because}
    job = {"state": found.job.state, "reason": found.job.reason} if found.job else None
    return facts | {"advice": found.advice, "others": others, "job": job}


def _print_explanation(found: "Explanation") -> None:
    entry = found.exchange.entry
    kind = entry.kind.replace("opened", "opening").replace("_", " ")
    output.print_heading(f"{entry.author.login}'s {kind}", f"in {entry.thread.session_name}")
    if found.unheard_because:
        output.print_heading("Not heard:", found.unheard_because)
        output.print_heading("Had it been:", _verdict(entry))
    else:
        output.print_table(
            ("time", "step", "detail"), ((s.at, s.state, s.detail) for s in found.exchange.steps)
        )
        for effect in found.exchange.writes:
            outcome = effect.outcome or effect.waits_because
            output.print_heading(f"{effect.tool} {effect.id}:", f"{effect.state}, {outcome}")
        if (handing := found.exchange.job_task) and handing.error:
            output.print_heading("Its job's error:", handing.error)
    if found.job:
        from ghconv.features.jobs.wording import state_in_words

        output.print_heading("The job", state_in_words(found.job.state, found.job.reason))
    output.print_heading("What to do:", found.advice)
    if found.others:
        print()
        output.print_table(
            ("also in this thread", "author", "state", "reason"), map(_other_row, found.others[-20:])
        )


def _other_row(exchange: Exchange) -> tuple[object, ...]:
    entry = exchange.entry
    author = "unknown" if entry.author == GHOST else entry.author.login  # A list does not say who pushed.
    reason = entry.error or "; ".join(filter(None, [_verdict(entry), exchange.silence]))
    return entry.created_at, author, entry.state, reason


def _verdict(entry: Entry) -> str:
    verdict = entry.verdict
    return f"{verdict.action}: {verdict.reason}" if verdict else f"{Action.WAIT}: not decided yet"
