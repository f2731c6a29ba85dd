"""Defines `chat`, a conversation with the agent in the terminal."""

import sys
from collections.abc import Coroutine, Iterator
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

from ghconv.cli.options import Config, Json, filled, load, read_text, running, thread_argument, thread_ref
from ghconv.cli.output import can_ask, notice, print_heading, print_json, print_markdown, progress, safe
from ghconv.cli.views import effect_json, print_approval
from ghconv.domain.errors import DeniedError, ModelError

if TYPE_CHECKING:
    import asyncio

    from ghconv.features.conversation.chat import ChatReply
    from ghconv.ops.chat import OpenChat


def chat(
    thread: Annotated[str | None, thread_argument("[THREAD]", "Start from this thread's session.")] = None,
    message: Annotated[
        str | None, Option("--message", "-m", metavar="TEXT|-", help="Ask this, and exit.")
    ] = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Talk to the agent in the terminal, with the same tools.

    Its answers are not posted, and nothing said here is kept or enters a session. With no thread, it
    reaches all of allowed_repos.

    \b
    Examples:
      ghconv chat acme/widgets#12
      ghconv chat -m "which open issues are about the export?"
    """
    settings = load(config)
    ref = thread_ref(thread, settings) if thread else None
    if message is not None:
        message = filled("--message", read_text("-") if message == "-" else message)
    from ghconv.ops.chat import open_chat

    replies = []
    with running() as loop:
        stack = AsyncExitStack()
        try:
            talk = loop.run(stack.enter_async_context(open_chat(settings, ref)))
            for text in [message] if message else _typed():
                if reply := _think(loop, talk.say(text), forgiving=not message and can_ask()):
                    approvals = [effect_json(effect) for effect in reply.approvals]
                    replies.append({"reply": safe(reply.text), "approvals": approvals})
                    if not as_json:
                        _print(loop, talk, reply)
        finally:
            loop.run(stack.aclose())
    if as_json:
        print_json(replies[0] if message else replies)


def _typed() -> Iterator[str]:
    """Yields each line that the person types, until they end the chat."""
    if can_ask():
        with suppress(ImportError):
            import readline  # noqa: F401 (importing it gives `input` line editing)
        notice("Nothing that is said here is posted. End with Ctrl-D.")
    prompt = "> " if can_ask() and sys.stdout.isatty() else ""
    with suppress(EOFError):
        while (line := input(prompt).strip()) not in ("/exit", "/quit"):
            if line:
                yield line


def _think(
    loop: "asyncio.Runner", turn: "Coroutine[Any, Any, ChatReply]", *, forgiving: bool
) -> "ChatReply | None":
    try:
        with progress("Thinking"):
            return loop.run(turn)
    except ModelError as error:
        if not forgiving:
            raise
        notice(f"error: {error}")
        return None


def _print(loop: "asyncio.Runner", talk: "OpenChat", reply: "ChatReply") -> None:
    print_markdown(safe(reply.text).strip())
    goes_on_after = None
    for approval in reply.approvals:
        if not can_ask():
            notice(f"{approval.tool} waits for approval: ghconv approvals show {approval.id}")
            continue
        print_approval(approval)
        try:
            effect = loop.run(talk.decide(approval, approve=typer.confirm("Run it?", err=True)))
            print_heading(effect.state, effect.outcome or "")
        except DeniedError as error:
            notice(f"error: {error}")
            continue
        if effect.continues_its_turn:
            goes_on_after = effect
    if goes_on_after and (later := _think(loop, talk.chat.go_on(goes_on_after), forgiving=True)):
        _print(loop, talk, later)
