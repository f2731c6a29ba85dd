"""Formats messages and their outcomes, for every command that shows them."""

from collections.abc import Mapping, Sequence
from typing import Any

from ghconv.agent.calls import tool_calls
from ghconv.cli.output import print_code, print_heading
from ghconv.domain.effects import Effect, EffectState, Purpose
from ghconv.domain.errors import GhconvError, GitHubError, UnfinishedError
from ghconv.domain.spend import Usage
from ghconv.domain.tasks import TaskState
from ghconv.features.approvals.previews import shown
from ghconv.ops.reports import Entry, Exchange

WOULD_START_A_JOB = "It would start a job. A rehearsal runs none of a job's rounds."


def entry_json(entry: Entry) -> dict[str, Any]:
    return {
        "key": entry.key,
        "thread": str(entry.thread.ref),
        "kind": entry.kind,
        "lane": entry.lane,
        "author": entry.author.login,
        "role": entry.role,
        "url": entry.url,
        "created_at": entry.created_at,
        "source": entry.source,
        "state": entry.state,
        "verdict": entry.verdict.action if entry.verdict else None,
        "reason": entry.verdict.reason if entry.verdict else None,
        "error": entry.error,
        "due_at": entry.due_at,
    }


def effect_json(effect: Effect) -> dict[str, Any]:
    return {
        "id": effect.id,
        "thread": effect.thread,
        "tool": effect.tool,
        "arguments": effect.operation.as_json(),
        "asker": effect.asker,
        "state": effect.state,
        "waits_because": effect.waits_because,
        "expires_at": effect.expires_at if effect.state is EffectState.WAITING else None,
        "decided_by": effect.decided_by,
        "outcome": effect.outcome,
    }


def dollars(usage: Usage) -> str:
    """Formats a cost, and never shows a model with no known price as free."""
    if usage.usd is None:
        return "no known price" if usage.tokens else "$0"
    unpriced = f", and {usage.unpriced_tokens} tokens with no known price" if usage.unpriced_tokens else ""
    return f"${usage.usd:.4f}{unpriced}"


def require_done(effect: Effect) -> None:
    if effect.state is EffectState.FAILED:
        raise GhconvError(f"{effect.tool} failed: {effect.outcome}")
    if effect.state is not EffectState.DONE:
        outcome = effect.outcome or ""
        raise GhconvError(f"It is stored, and a later sweep or serve will finish it. {outcome}".strip())


def print_approval(effect: Effect) -> None:
    print_heading(effect.tool, f"{effect.id} · asked for by {effect.asker} in {effect.thread or 'a chat'}")
    waits = effect.state is EffectState.WAITING
    print_heading("", f"It waits because {effect.waits_because}." if waits else effect.state)
    print_code(shown(effect.operation), "text")


def exchange_json(exchange: Exchange) -> dict[str, Any]:
    reply = final_reply(exchange)
    return entry_json(exchange.entry) | {
        "body": exchange.entry.body,
        "reply": body_of(reply) if reply else None,
        "reply_url": reply.url if reply and reply.url else None,
        "started_a_job": exchange.has_started_a_job,
        "unposted": exchange.unposted or None,
        "tool_calls": [vars(call) for call in tool_calls(exchange.transcript)],
        "tokens": exchange.usage.tokens,
        "usd": exchange.usage.usd,
        "writes": [effect_json(effect) for effect in exchange.writes],
        "steps": [vars(step) for step in exchange.steps],
    }


def final_reply(exchange: Exchange) -> Effect | None:
    """Returns the reply if there is one, and otherwise the latest notice or refusal."""
    posts = [post for post in exchange.replies if post.tool == Purpose.REPLY] or exchange.replies
    return posts[-1] if posts else None


def body_of(reply: Effect) -> str:
    return str(reply.operation.as_json()["body"])


def raise_if_unfinished(
    unfinished: Sequence[Entry], failures: Mapping[str, GitHubError] = {}, *, kept: bool = True
) -> None:
    """Fails if anything went wrong, saying what became of each request."""
    troubled = [entry for entry in unfinished if entry.error]
    lines = [f"{name} was not swept: {error}" for name, error in failures.items()]
    lines += [_outlook(entry) if kept else str(entry.error) for entry in troubled[:10]]
    if len(troubled) > 10:
        lines.append(f"There are {len(troubled) - 10} more: see `ghconv sessions`.")
    if lines:
        unauthenticated = any(error.unauthenticated for error in failures.values())
        raise UnfinishedError("\n".join(lines), unauthenticated=unauthenticated)


def _outlook(entry: Entry) -> str:
    ref = entry.thread.ref
    if entry.state == TaskState.FAILED:
        return f"{ref} failed: {entry.error} Once that is mended: ghconv sessions retry {ref}"
    return f"{ref} is kept, and a later sweep or serve will try it again: {entry.error}"
