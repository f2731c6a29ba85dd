"""How messages and their outcomes are shown, for every command that shows them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from ghconv.agent.calls import tool_calls
from ghconv.approvals.showing import shown
from ghconv.cli.output import print_code, print_heading
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import GhconvError, GitHubError, UnfinishedError
from ghconv.domain.messages import State, StoredMessage
from ghconv.domain.posts import Post, Purpose
from ghconv.domain.sessions import Exchange
from ghconv.domain.spend import Usage


def message_json(stored: StoredMessage) -> dict[str, Any]:
    message = stored.message
    return {
        "key": message.key,
        "thread": str(message.thread.ref),
        "kind": message.kind,
        "lane": message.lane,
        "author": message.author.login,
        "role": stored.role,
        "url": message.url,
        "created_at": message.created_at,
        "source": stored.source,
        "state": stored.state,
        "verdict": stored.verdict and stored.verdict.action,
        "reason": stored.verdict and stored.verdict.reason,
        "error": stored.error,
        "due_at": stored.due_at,
    }


def effect_json(effect: Effect) -> dict[str, Any]:
    return {
        "id": effect.id,
        "thread": effect.thread,
        "tool": effect.tool,
        "arguments": asdict(effect.operation),
        "asker": effect.asker,
        "state": effect.state,
        "waits_because": effect.waits_because,
        "expires_at": effect.expires_at if effect.state is EffectState.WAITING else None,
        "decided_by": effect.decided_by,
        "outcome": effect.outcome,
    }


def dollars(usage: Usage) -> str:
    """A model with no known price is never shown as free."""
    if usage.usd is None:
        return "no known price" if usage.tokens else "$0"
    return f"${usage.usd:.4f}" + (
        f", and {usage.unpriced_tokens} tokens with no known price" if usage.unpriced_tokens else ""
    )


def require_done(effect: Effect) -> None:
    if effect.state is EffectState.FAILED:
        raise GhconvError(f"{effect.tool} failed: {effect.outcome}")
    if effect.state is not EffectState.DONE:
        raise GhconvError(
            f"It is stored, and a later sweep or serve will finish it. {effect.outcome or ''}".strip()
        )


def print_approval(effect: Effect) -> None:
    print_heading(effect.tool, f"{effect.id} · asked for by {effect.asker} in {effect.thread or 'a chat'}")
    print_heading(
        "",
        f"It waits because {effect.waits_because}." if effect.state is EffectState.WAITING else effect.state,
    )
    print_code(shown(effect.operation), "text")


def exchange_json(exchange: Exchange) -> dict[str, Any]:
    post = final_post(exchange)
    return message_json(exchange.stored) | {
        "body": exchange.stored.message.body,
        "reply": post and post.body,
        "reply_url": (post and post.url) or None,
        "tool_calls": [vars(call) for call in tool_calls(exchange.transcript)],
        "tokens": exchange.usage.tokens,
        "usd": exchange.usage.usd,
        "writes": [effect_json(effect) for effect in exchange.effects],
        "steps": [vars(step) for step in exchange.steps],
    }


def final_post(exchange: Exchange) -> Post | None:
    """The reply if there is one, and otherwise the latest notice or refusal."""
    return max(reversed(exchange.posts), key=lambda post: post.purpose is Purpose.REPLY, default=None)


def end_with(
    unfinished: Sequence[StoredMessage], failures: Mapping[str, GitHubError] = {}, *, kept: bool = True
) -> None:
    """Fail if anything went wrong, saying what became of each request."""
    troubled = [stored for stored in unfinished if stored.error]
    lines = [f"{name} was not swept: {error}" for name, error in failures.items()]
    lines += [_outlook(stored) if kept else str(stored.error) for stored in troubled[:10]]
    if len(troubled) > 10:
        lines.append(f"There are {len(troubled) - 10} more: see `ghconv sessions`.")
    if lines:
        unauthenticated = any(error.unauthenticated for error in failures.values())
        raise UnfinishedError("\n".join(lines), unauthenticated=unauthenticated)


def _outlook(stored: StoredMessage) -> str:
    ref = stored.message.thread.ref
    if stored.state is State.FAILED:
        return f"{ref} failed: {stored.error} Once that is mended: ghconv sessions retry {ref}"
    return f"{ref} is kept, and a later sweep or serve will try it again: {stored.error}"
