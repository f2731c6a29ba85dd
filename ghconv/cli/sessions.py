from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from ghconv.agent.calls import tool_calls
from ghconv.cli.options import (
    Config,
    Json,
    Limit,
    ThreadArg,
    Yes,
    choice,
    confirm,
    known_threads,
    load,
    only_with_no_command,
    read,
    run,
    thread_ref,
)
from ghconv.cli.output import (
    inert,
    notice,
    one_line,
    print_heading,
    print_json,
    print_markdown,
    print_table,
    progress,
    when,
)
from ghconv.cli.views import body_of, dollars, end_with, entry_json, exchange_json
from ghconv.domain.errors import Code, GhconvError, GitHubError, UsageError
from ghconv.domain.events import EventState
from ghconv.domain.sessions import Exchange, Session
from ghconv.domain.tasks import TaskState
from ghconv.domain.threads import ThreadRef

if TYPE_CHECKING:
    from ghconv.settings import Settings

app = typer.Typer(rich_markup_mode=None)

All = Annotated[bool, typer.Option("--all", help="Also threads where the bot was never asked.")]


@app.callback(invoke_without_command=True)
def sessions(
    context: typer.Context,
    everything: All = False,
    limit: Limit = 100,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """The conversations that ghconv remembers."""
    if only_with_no_command(context, as_json, config):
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

    found = read(load(config), lambda store: Sessions(store).recent(limit + 1, everything=everything))
    if len(found) > limit:
        notice(f"These are the latest {limit}. For more, raise --limit.")
    if as_json:
        return print_json([_json(session) for session in found[:limit]])
    return print_table(
        ("thread", "title", "answered", "status", "active"),
        ((s.thread.ref, s.thread.session_title, s.answered, _status(s), s.active_at) for s in found[:limit]),
        if_empty="No sessions yet. One begins when a member mentions the bot.",
    )


@app.command()
def show(thread: ThreadArg, as_json: Json = False, config: Config = None) -> None:
    """Show one session.

    It has all that ghconv heard in the thread, why it answered or did not, its tool calls, and the cost.

    \b
    Examples:
      ghconv sessions show acme/widgets#12
    """
    session, exchanges = _read(thread, config)
    return print_json(_whole(session, exchanges)) if as_json else print_conversation(session, exchanges)


@app.command()
def export(
    thread: ThreadArg,
    form: Annotated[
        str, typer.Option("--format", metavar="markdown|json", help="What to print.")
    ] = "markdown",
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Print one session as Markdown or JSON.

    \b
    Examples:
      ghconv sessions export acme/widgets#12 > session.md
    """
    as_json = as_json or choice("--format", form, "markdown", "md", "json") == "json"
    session, exchanges = _read(thread, config)
    return (
        print_json(_whole(session, exchanges)) if as_json else print(inert(as_markdown(session, exchanges)))
    )


@app.command()
def forget(thread: ThreadArg, yes: Yes = False, config: Config = None) -> None:
    """Erase a session's text from disk. Nothing old is answered again, and GitHub is not touched.

    \b
    Examples:
      ghconv sessions forget acme/widgets#12
    """
    ref = thread_ref(thread, settings := load(config))
    from ghconv.ops import recovery

    session = _find(settings, ref)
    confirm(f"Erase {session.thread.session_name}, with its approvals and held findings?", yes=yes)
    with progress("Erasing"):
        run(recovery.forget(settings, session.thread_id))
    notice(f"Forgot {ref}. Backups that you made earlier still hold it.")


@app.command()
def retry(
    thread: Annotated[
        str | None,
        typer.Argument(metavar="[THREAD]", help="Without it, all threads.", autocompletion=known_threads),
    ] = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Try failed requests again. A reply that is already written is sent as it is.

    \b
    Examples:
      ghconv sessions retry acme/widgets#12
    """
    settings = load(config)
    ref = thread and thread_ref(thread, settings)
    from ghconv.ops import recovery
    from ghconv.ops.sessions import Sessions

    thread_id = _find(settings, ref).thread_id if ref else None
    retried, unfinished = run(recovery.put_back(settings, thread_id)), []
    try:
        unfinished = run(recovery.work_on(settings, thread_id), log_level="error") if retried else []
    except (UsageError, GitHubError) as error:
        # The worker may have a token and a model that this shell lacks.
        if isinstance(error, GitHubError) and error.code is not Code.PROVIDER_UNAVAILABLE:
            raise
        notice(f"Left for the next serve or sweep, since this command cannot answer: {error}")
    outcomes = read(settings, lambda store: Sessions(store).entries(retried))
    if as_json:
        print_json([entry_json(entry) for entry in outcomes])
    else:
        rows = ((s.thread.ref, s.key, s.state) for s in outcomes)
        print_table(
            ("thread", "message", "state"), rows, if_empty="Nothing has failed, so there is nothing to retry."
        )
    end_with(unfinished)


def _read(thread: str, config: Path | None) -> tuple[Session, list[Exchange]]:
    from ghconv.ops.sessions import Sessions

    settings = load(config)
    session = _find(settings, thread_ref(thread, settings))
    return session, read(settings, lambda store: Sessions(store).exchanges(session.thread_id))


def _whole(session: Session, exchanges: list[Exchange]) -> dict[str, Any]:
    return _json(session) | {"messages": [exchange_json(exchange) for exchange in exchanges]}


def _find(settings: "Settings", ref: ThreadRef) -> Session:
    from ghconv.ops.sessions import Sessions

    session = read(settings, lambda store: Sessions(store).find(ref))
    if session is None:
        raise GhconvError(f"ghconv has heard nothing in {ref}. `ghconv why {ref}` says why.")
    return session


def _status(session: Session) -> str:
    return "failed" if session.failed else "pending" if session.pending else "idle"


def _json(session: Session) -> dict[str, Any]:
    thread = session.thread
    return {
        "thread": str(thread.ref),
        "title": thread.session_name,
        "address": f"github:group:{thread.ref}",
        "is_pull_request": thread.is_pull,
        "status": _status(session),
        "answered": session.answered,
        "pending": session.pending,
        "failed": session.failed,
        "active_at": session.active_at,
    }


class Line(NamedTuple):
    """With no speaker, it is a remark on the line before it."""

    speaker: str
    detail: str
    text: str = ""


def print_conversation(session: Session, exchanges: Sequence[Exchange]) -> None:
    print_heading(session.thread.session_name)
    for speaker, detail, text in _lines(exchanges):
        if speaker:
            print()
        print_heading(speaker, detail if speaker else f"→ {detail}")
        if text:
            print_markdown(text)


def as_markdown(session: Session, exchanges: Sequence[Exchange]) -> str:
    from ghconv.markdown.code import close_fence
    from ghconv.reviews.texts import code_span

    blocks = [f"# {one_line(session.thread.session_name)}"]
    for speaker, detail, text in _lines(exchanges):
        blocks += [f"## {speaker} · {detail}" if speaker else f"- {code_span(detail)}", close_fence(text)]
    return "\n\n".join(filter(None, blocks))


def _lines(exchanges: Sequence[Exchange]) -> Iterator[Line]:
    for exchange in exchanges:
        entry = exchange.entry
        if entry.state == EventState.IGNORED and (
            entry.author.is_bot or "ghconv itself" in str(entry.verdict)
        ):
            continue  # The echo of a reply that is shown already, or another bot. `--json` has them.
        place = f"on {entry.hunk.path}" if entry.hunk else entry.kind
        yield Line(entry.author.login, f"{place} · {when(entry.created_at)}", entry.body)
        yield Line(
            "", f"{entry.verdict.action}: {entry.verdict.reason}" if entry.verdict else "not decided yet"
        )
        for call in tool_calls(exchange.transcript):
            yield Line("", f"{call.tool}({_start(call.arguments, 100)}) = {_start(call.result or '', 80)}")
        for effect in exchange.writes:
            by = f" by {effect.decided_by}" if effect.decided_by else ""
            yield Line("", f"{effect.tool} {effect.id}: {effect.state}{by} {effect.outcome or ''}".strip())
        if exchange.usage.calls:
            yield Line("", f"{exchange.usage.tokens:,} tokens, {dollars(exchange.usage)}")
        if entry.error or entry.due_at or entry.state == TaskState.STOPPED:
            due = f", due {when(entry.due_at)}" if entry.due_at else ""
            yield Line("", f"{entry.state}{due} {entry.error or ''}".strip())
        for reply in exchange.replies:
            yield Line("ghconv", f"{reply.tool} · {reply.url or 'not posted'}", body_of(reply))


def _start(text: str, length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[:length]}…"
