"""Keeps the messages of a running turn within the model's window and the turn's budget.

A prompt changes only at its end where it can, so that the vendor's cache of it hits. Two marks in a request's
metadata serve that, and the transcript itself stays whole:

- The names of the attachments that stand before it. Each turn brings its attachments afresh, so one that is
  gone is simply not shown.
- How many of the results before it are kept, and not cleared. Every later call then shows the same
  placeholders, and a turn that is deleted takes its clearings with it.
"""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeGuard

import structlog
from pydantic_ai.messages import (
    ModelMessage,
    ModelRequest,
    ToolReturnPart,
    UserContent,
    UserPromptPart,
)

from ghconv.agent.tags import cut, shortened_question, size_of, tag
from ghconv.agent.transcripts import as_content, text_of
from ghconv.agent.window import BYTES_PER_TOKEN, Window, bytes_of, likely_tokens, most_tokens
from ghconv.domain.attachments import Attachment, Image

log = structlog.get_logger()

_CALLS_AHEAD = 10  # Results are cleared once the budget would not pay for so many more calls of this size.
_ATTACHMENTS = "attachments"
_NOT_SEEN = "[You cannot see this image, since the model does not take it. Say so if it matters.]"
_CLEARED = (
    "[Cut: this result was cleared to make room. Call the tool again only if you need it. "
    "Results that come later may be cleared too, so write down what matters as you go.]"
)
_RESULTS_KEPT = "results_kept"
_WORTH_CLEARING = 400  # A shorter result, such as the outcome of a write, always stays.


@dataclass(kw_only=True)
class Context:
    """Holds all that a call sends, and makes room in it."""

    preamble: str
    window: Window
    history: list[ModelMessage]
    messages: list[ModelMessage]
    """The messages of this turn. The first holds the question."""
    attachments: dict[str, Attachment]
    """The attachments, by name."""
    summarise: Callable[[list[ModelMessage], Window], Awaitable[list[ModelMessage]]]
    may_cut_question: bool
    _summarised_for: Window | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self._place_attachments()

    @property
    def without_cleared_results(self) -> list[ModelMessage]:
        return _cleared(self.history + self.messages)

    @property
    def shown(self) -> list[ModelMessage]:
        """Returns the messages as the model sees them."""
        return _attached(self.without_cleared_results, self.attachments)

    @property
    def tokens(self) -> int:
        return likely_tokens(self.preamble, self.shown)

    @property
    def images(self) -> list[Image]:
        """Returns the images that are shown, with the most important first."""
        return [attachment.image for attachment in self.attachments.values() if attachment.image]

    @property
    def has_results(self) -> bool:
        """Says whether this turn has found anything that an answer could be made from."""
        return any(isinstance(part, ToolReturnPart) for message in self.messages for part in message.parts)

    @property
    def free_bytes(self) -> int:
        """Returns the bytes that new results may take, if all the older ones make way."""
        spare = (self.window.comfortable - self.tokens) * BYTES_PER_TOKEN
        return spare + _clearable_bytes(self.shown)

    def tell(self, text: str) -> None:
        """Says something to the model in code's own voice."""
        self.add(tag("event", text))

    def add(self, tags: str) -> None:
        """Adds tags to what the next call sends."""
        event, last = UserPromptPart(tags), self.messages[-1]
        if isinstance(last, ModelRequest):
            self.messages[-1] = replace(last, parts=[*last.parts, event])
        else:
            self.messages.append(ModelRequest([event]))

    def drop_image(self, image: Image) -> None:
        """Tells the model of an image in place of showing it."""
        for name, attachment in self.attachments.items():
            if attachment.image is image:
                self.attachments[name] = Attachment(f"{attachment.text}\n{_NOT_SEEN}")

    async def summarise_if_long(self) -> None:
        """Makes room at the start of a turn, so that the turn itself seldom has to."""
        room, size = self.window.for_history, self._history_tokens()
        if size > room // 2 and size + bytes_of(self.messages) // BYTES_PER_TOKEN > room:
            await self._summarise()

    async def make_room(self, budget_left: int | None) -> None:
        """Takes the steps that the next call needs, beginning with those that lose least.

        `budget_left` is None for a last call, which need save nothing for later ones.
        """
        window = self.window
        space = window.for_messages
        # Each clearing costs a prompt cache's hit, so it is done only when it frees much.
        if budget_left is not None and self.tokens > budget_left // _CALLS_AHEAD:
            keep = min(space, budget_left // _CALLS_AHEAD) // 4
            self._clear(keep=keep, least=max(window.turn_tokens // 20, 2000))
        if self.tokens > window.comfortable:
            self._clear(keep=space // 3, least=space // 8)
        if self.tokens <= window.comfortable:
            return
        if self._summarised_for != window and self._history_tokens() > max(space // 4, 300):
            await self._summarise()
        if self.tokens > window.comfortable and self.may_cut_question:
            self._shorten_question(space * BYTES_PER_TOKEN * 2 // 3)
        if self.tokens > window.full:
            self._clear(keep=0, least=0)
        if self.tokens > window.full:
            excess = (self.tokens - window.comfortable) * BYTES_PER_TOKEN
            self.messages[-1] = _with_results_cut(self._request(-1), excess)

    def cut_results_to(self, budget_left: int) -> None:
        """Shortens the newest results if the budget would not pay for them."""
        if (excess := most_tokens(self.preamble, self.shown) - budget_left) > 0:
            self.messages[-1] = _with_results_cut(self._request(-1), excess)

    def _clear(self, *, keep: int, least: int) -> None:
        """Clears all results but the newest `keep` tokens, if that frees more than `least` tokens."""
        marked, freed = _with_clearing(self.shown, self._request(-1), keep * BYTES_PER_TOKEN)
        if freed > least * BYTES_PER_TOKEN:
            log.info("old tool results are cleared", bytes=freed)
            self.messages[-1] = marked

    def _shorten_question(self, room: int) -> None:
        question, *rest = self._request(0).parts
        shorter = UserPromptPart(shortened_question(text_of(question), room))
        self.messages[0] = replace(self._request(0), parts=[shorter, *rest])

    async def _summarise(self) -> None:
        self.history = await self.summarise(self.history, self.window)
        self._summarised_for = self.window
        self._place_attachments()

    def _place_attachments(self) -> None:
        self.messages[0] = _with_new_attachments(self._request(0), self.history, self.attachments)

    def _history_tokens(self) -> int:
        return likely_tokens("", self.shown[: len(self.history)])

    def _request(self, index: int) -> ModelRequest:
        request = self.messages[index]
        assert isinstance(request, ModelRequest)
        return request


def _with_new_attachments(
    request: ModelRequest, history: Sequence[ModelMessage], attachments: Iterable[str]
) -> ModelRequest:
    """Gives the request each attachment that has no place in the history yet."""
    placed = {name for message in (*history, request) for name in _attachment_names(message)}
    new = [name for name in attachments if name not in placed]
    if not new:
        return request
    names = [*_attachment_names(request), *new]
    return replace(request, metadata={**(request.metadata or {}), _ATTACHMENTS: names})


def _attached(messages: Sequence[ModelMessage], attachments: Mapping[str, Attachment]) -> list[ModelMessage]:
    """Returns the messages with each attachment in its place."""
    unshown, shown = dict(attachments), []
    for message in messages:
        here = [unshown.pop(name) for name in _attachment_names(message) if name in unshown]
        if here and isinstance(message, ModelRequest):
            question, *rest = message.parts
            prompt = UserPromptPart(_prompt_content(here, text_of(question)))
            message = replace(message, parts=[prompt, *rest])
        shown.append(message)
    return shown


def _attachment_names(message: ModelMessage) -> list[str]:
    return list((message.metadata or {}).get(_ATTACHMENTS, ()))


def _prompt_content(attachments: Sequence[Attachment], question: str) -> str | list[UserContent]:
    """Puts attachments before a question. With no image that is one string, as many local servers need."""
    content: list[UserContent] = []
    texts = []
    for attachment in attachments:
        texts.append(attachment.text)
        if image := attachment.image:
            content += ["\n\n".join(texts), as_content(image)]
            texts = []
    last = "\n\n".join([*texts, question])
    return [*content, last] if content else last


def _cleared(messages: Sequence[ModelMessage]) -> list[ModelMessage]:
    """Returns the messages with a placeholder for each cleared result."""
    results = cleared = 0
    for message in messages:
        if _results(message):
            results += 1
        if isinstance(message, ModelRequest) and _RESULTS_KEPT in (marks := message.metadata or {}):
            cleared = max(cleared, results - marks[_RESULTS_KEPT])
    shown = []
    for message in messages:
        if cleared > 0 and isinstance(message, ModelRequest) and _results(message):
            cleared -= 1
            parts = [replace(part, content=_CLEARED) if _is_long(part) else part for part in message.parts]
            message = replace(message, parts=parts)
        shown.append(message)
    return shown


def _clearable_bytes(shown: Sequence[ModelMessage]) -> int:
    return sum(map(_clearable, shown))


def _with_clearing(shown: list[ModelMessage], request: ModelRequest, keep: int) -> tuple[ModelRequest, int]:
    """Marks the last request so that about `keep` bytes of the newest results stay, and its own in any case.

    Also returns how many bytes that frees.
    """
    sizes = [_clearable(message) for message in reversed(shown) if _results(message)]
    kept = 1 if _results(request) else 0
    held = sum(sizes[:kept])
    while kept < len(sizes) and held + sizes[kept] <= keep:
        held, kept = held + sizes[kept], kept + 1
    earlier = (request.metadata or {}).get(_RESULTS_KEPT, kept)
    marks = {**(request.metadata or {}), _RESULTS_KEPT: min(kept, earlier)}
    return replace(request, metadata=marks), sum(sizes[kept:])


def _with_results_cut(request: ModelRequest, excess: int) -> ModelRequest:
    """Shortens the request's results in proportion, by `excess` bytes in all."""
    total = sum(size_of(text_of(part)) for part in request.parts if _is_long(part))
    parts = list(request.parts)
    for index, part in enumerate(parts):
        if _is_long(part):
            text = text_of(part)
            room = max(len(text) * (total - excess) // total, _WORTH_CLEARING * 3 // 4)
            parts[index] = replace(part, content=cut(text, room))
    return replace(request, parts=parts)


def _results(message: ModelMessage) -> list[ToolReturnPart]:
    return [part for part in message.parts if isinstance(part, ToolReturnPart)]


def _is_long(part: object) -> TypeGuard[ToolReturnPart]:
    return isinstance(part, ToolReturnPart) and len(text_of(part)) > _WORTH_CLEARING


def _clearable(message: ModelMessage) -> int:
    return sum(size_of(text_of(part)) - len(_CLEARED) for part in _results(message) if _is_long(part))
