"""A session as a conversation: on a terminal, in a pipe, or as a Markdown file."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ghconv.agent.calls import tool_calls
from ghconv.cli.output import one_line, print_heading, print_markdown, when
from ghconv.cli.views import body_of, dollars
from ghconv.domain.events import EventState
from ghconv.domain.sessions import Exchange, Session
from ghconv.domain.tasks import TaskState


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
