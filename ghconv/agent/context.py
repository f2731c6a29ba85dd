"""Keeps the messages of a running turn within the model's window and the turn's budget."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace

import structlog
from pydantic_ai.messages import ModelMessage, ModelRequest, ToolReturnPart, UserPromptPart

from ghconv.agent import attaching, clearing
from ghconv.agent.tags import tag
from ghconv.agent.window import BYTES_PER_TOKEN, Window, bytes_of, likely_tokens, most_tokens
from ghconv.domain.attachments import Attachment, Image

log = structlog.get_logger()

_CALLS_AHEAD = 10  # Results are cleared once the budget would not pay for so many more calls of this size.


@dataclass(kw_only=True)
class Context:
    preamble: str
    window: Window
    history: list[ModelMessage]
    messages: list[ModelMessage]
    """These are the messages of this turn, and the first holds the question."""
    attachments: dict[str, Attachment]
    """They are kept by name."""
    summarise: Callable[[list[ModelMessage], Window], Awaitable[list[ModelMessage]]]
    may_cut_question: bool
    _summarised_for: Window | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        self._place_attachments()

    @property
    def shown(self) -> list[ModelMessage]:
        return attaching.attached(clearing.as_shown(self.history + self.messages), self.attachments)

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
        return spare + clearing.clearable_bytes(self.shown)

    def tell(self, text: str) -> None:
        """Says something to the model in code's own voice."""
        note, last = UserPromptPart(tag("event", text)), self.messages[-1]
        if isinstance(last, ModelRequest):
            self.messages[-1] = replace(last, parts=[*last.parts, note])
        else:
            self.messages.append(ModelRequest([note]))

    def drop_image(self, image: Image) -> None:
        """Tells the model of an image in place of showing it."""
        for name, attachment in self.attachments.items():
            if attachment.image is image:
                self.attachments[name] = attaching.unseen(attachment)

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
        if budget_left is not None and self.tokens > (affordable := budget_left // _CALLS_AHEAD):
            self._clear(keep=min(space, affordable) // 4, least=max(window.turn_tokens // 20, 2000))
        if self.tokens > window.comfortable:
            self._clear(keep=space // 3, least=space // 8)
        if self.tokens <= window.comfortable:
            return
        if self._summarised_for != window and self._history_tokens() > max(space // 4, 300):
            await self._summarise()
        if self.tokens > window.comfortable and self.may_cut_question:
            self.messages[0] = clearing.with_question_cut(self._request(0), space * BYTES_PER_TOKEN * 2 // 3)
        if self.tokens > window.full:
            self._clear(keep=0, least=0)
        if self.tokens > window.full:
            excess = (self.tokens - window.comfortable) * BYTES_PER_TOKEN
            self.messages[-1] = clearing.with_results_cut(self._request(-1), excess)

    def cut_results_to(self, budget_left: int) -> None:
        """Shortens the newest results if the budget would not pay for them."""
        if (excess := most_tokens(self.preamble, self.shown) - budget_left) > 0:
            self.messages[-1] = clearing.with_results_cut(self._request(-1), excess)

    def _clear(self, *, keep: int, least: int) -> None:
        marked, freed = clearing.with_clearing(self.shown, self._request(-1), keep * BYTES_PER_TOKEN)
        if freed > least * BYTES_PER_TOKEN:
            log.info("old tool results are cleared", bytes=freed)
            self.messages[-1] = marked

    async def _summarise(self) -> None:
        self.history = await self.summarise(self.history, self.window)
        self._summarised_for = self.window
        self._place_attachments()

    def _place_attachments(self) -> None:
        self.messages[0] = attaching.with_new_names(self._request(0), self.history, self.attachments)

    def _history_tokens(self) -> int:
        return likely_tokens("", self.shown[: len(self.history)])

    def _request(self, index: int) -> ModelRequest:
        request = self.messages[index]
        assert isinstance(request, ModelRequest)
        return request
