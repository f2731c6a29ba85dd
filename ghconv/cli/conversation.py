"""A session as a conversation: on a terminal, in a pipe, or as a Markdown file."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ghconv.agent.calls import tool_calls
from ghconv.cli.output import one_line, print_heading, print_markdown, when
from ghconv.cli.views import dollars
from ghconv.domain.messages import State
from ghconv.domain.sessions import Exchange, Session


class Entry(NamedTuple):
    """With no speaker, it is a remark on the entry before it."""

    speaker: str
    detail: str
    text: str = ""


def print_conversation(session: Session, exchanges: Sequence[Exchange]) -> None:
    print_heading(session.thread.session_name)
    for speaker, detail, text in _entries(exchanges):
        if speaker:
            print()
        print_heading(speaker, detail if speaker else f"→ {detail}")
        if text:
            print_markdown(text)


def as_markdown(session: Session, exchanges: Sequence[Exchange]) -> str:
    from ghconv.markdown.code import close_fence
    from ghconv.reviews.texts import code_span

    blocks = [f"# {one_line(session.thread.session_name)}"]
    for speaker, detail, text in _entries(exchanges):
        blocks += [f"## {speaker} · {detail}" if speaker else f"- {code_span(detail)}", close_fence(text)]
    return "\n\n".join(filter(None, blocks))


def _entries(exchanges: Sequence[Exchange]) -> Iterator[Entry]:
    for exchange in exchanges:
        stored, message = exchange.stored, exchange.stored.message
        if stored.state is State.IGNORED and (
            message.author.is_bot or "ghconv itself" in str(stored.verdict)
        ):
            continue  # The echo of a reply that is shown already, or another bot. `--json` has them.
        place = f"on {message.hunk.path}" if message.hunk else message.kind
        yield Entry(message.author.login, f"{place} · {when(message.created_at)}", message.body)
        yield Entry(
            "", f"{stored.verdict.action}: {stored.verdict.reason}" if stored.verdict else "not decided yet"
        )
        for call in tool_calls(exchange.transcript):
            yield Entry("", f"{call.tool}({_start(call.arguments, 100)}) = {_start(call.result or '', 80)}")
        for effect in exchange.effects:
            by = f" by {effect.decided_by}" if effect.decided_by else ""
            yield Entry("", f"{effect.tool} {effect.id}: {effect.state}{by} {effect.outcome or ''}".strip())
        if exchange.usage.calls:
            yield Entry("", f"{exchange.usage.tokens:,} tokens, {dollars(exchange.usage)}")
        if stored.error or stored.due_at or stored.state is State.STOPPED:
            due = f", due {when(stored.due_at)}" if stored.due_at else ""
            yield Entry("", f"{stored.state}{due} {stored.error or ''}".strip())
        for post in exchange.posts:
            yield Entry(
                "ghconv",
                f"{post.purpose} · {post.url if post.state is State.DONE else 'not posted'}",
                post.body,
            )


def _start(text: str, length: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= length else f"{text[:length]}…"
