"""Takes text out of a prompt that has grown too large.

A clearing is a mark on the request that needed it, and the transcript keeps the results whole. So every later
call shows the same placeholders, prompt caches hit, and a turn that is deleted takes its clearings with it.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeGuard

from pydantic_ai.messages import ModelMessage, ModelRequest, ToolReturnPart, UserPromptPart

from ghconv.agent.tags import BLOCK, cut, tag
from ghconv.agent.transcripts import text_of
from ghconv.agent.window import size_of

CLEARED = (
    "[Cut: this result was cleared to make room. Call the tool again only if you need it. "
    "Results that come later may be cleared too, so write down what matters as you go.]"
)
_KEPT = "results_kept"
_WORTH_CLEARING = 400  # A shorter result, such as the outcome of a write, always stays.
_SHORTEST_OPENING = 1000


def as_shown(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """Returns the messages as the model sees them, with a placeholder for each cleared result."""
    results = cleared = 0
    for message in messages:
        results += bool(_results(message))
        if isinstance(message, ModelRequest) and _KEPT in (marks := message.metadata or {}):
            cleared = max(cleared, results - marks[_KEPT])
    shown = []
    for message in messages:
        if cleared > 0 and isinstance(message, ModelRequest) and _results(message):
            cleared -= 1
            parts = [replace(part, content=CLEARED) if _is_long(part) else part for part in message.parts]
            message = replace(message, parts=parts)
        shown.append(message)
    return shown


def clearable_bytes(shown: Sequence[ModelMessage]) -> int:
    return sum(map(_clearable, shown))


def with_clearing(shown: list[ModelMessage], request: ModelRequest, keep: int) -> tuple[ModelRequest, int]:
    """Marks the last request so that about `keep` bytes of the newest results stay, and its own in any case.

    Also returns how many bytes that frees.
    """
    sizes = [_clearable(message) for message in reversed(shown) if _results(message)]
    kept = 1 if _results(request) else 0
    held = sum(sizes[:kept])
    while kept < len(sizes) and held + sizes[kept] <= keep:
        held, kept = held + sizes[kept], kept + 1
    earlier = (request.metadata or {}).get(_KEPT, kept)
    marks = {**(request.metadata or {}), _KEPT: min(kept, earlier)}
    return replace(request, metadata=marks), sum(sizes[kept:])


def with_results_cut(request: ModelRequest, excess: int) -> ModelRequest:
    """Shortens the request's results in proportion, by `excess` bytes in all."""
    total = sum(size_of(text_of(part)) for part in request.parts if _is_long(part))
    parts = list(request.parts)
    for index, part in enumerate(parts):
        if _is_long(part):
            text = text_of(part)
            room = max(len(text) * (total - excess) // total, _WORTH_CLEARING * 3 // 4)
            parts[index] = replace(part, content=cut(text, room))
    return replace(request, parts=parts)


def with_question_cut(request: ModelRequest, room: int) -> ModelRequest:
    """Leaves out the oldest comments, and then the end of the thread's text. The request stays whole."""
    blocks = BLOCK.split(text_of(request.parts[0]))
    excess = sum(map(size_of, blocks)) - room
    left_out = []
    for index, block in enumerate(blocks):
        if excess > 0 and block.startswith("<gh-comment "):
            excess -= size_of(block)
            left_out.append(index)
    for index in left_out:
        blocks[index] = ""
    if left_out:
        blocks[left_out[0]] = tag("event", f"{len(left_out)} more comments are left out for length.")
    for index, block in enumerate(blocks):
        if excess > 0 and block.startswith("<gh-thread ") and len(block) > _SHORTEST_OPENING * 3 // 2:
            text = block.removesuffix("\n</gh-thread>")
            blocks[index] = f"{cut(text, max(len(text) - excess, _SHORTEST_OPENING))}\n</gh-thread>"
    return replace(request, parts=[UserPromptPart("\n\n".join(filter(None, blocks))), *request.parts[1:]])


def _results(message: ModelMessage) -> list[ToolReturnPart]:
    return [part for part in message.parts if isinstance(part, ToolReturnPart)]


def _is_long(part: object) -> TypeGuard[ToolReturnPart]:
    return isinstance(part, ToolReturnPart) and len(text_of(part)) > _WORTH_CLEARING


def _clearable(message: ModelMessage) -> int:
    return sum(size_of(text_of(part)) - len(CLEARED) for part in _results(message) if _is_long(part))
