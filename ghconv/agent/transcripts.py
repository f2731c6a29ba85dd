"""Stores and reads transcripts, each of which holds one turn's messages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from typing import TypeAlias

from pydantic_ai.messages import (
    BinaryContent,
    FilePart,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequest,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)

from ghconv.domain.attachments import Image

Part: TypeAlias = ModelRequestPart | ModelResponsePart


def load(transcripts: Iterable[str]) -> list[ModelMessage]:
    return [message for text in transcripts for message in ModelMessagesTypeAdapter.validate_json(text)]


def dump(messages: Sequence[ModelMessage]) -> str:
    without_files = [
        replace(message, parts=[part for part in message.parts if not isinstance(part, FilePart)])
        if isinstance(message, ModelResponse)
        else message
        for message in messages
    ]
    return ModelMessagesTypeAdapter.dump_json(without_files).decode()


class Recorder:
    """Dumps a transcript that grows, and writes out each of its messages only once."""

    def __init__(self) -> None:
        self._dumped: list[tuple[ModelMessage, str]] = []

    def dump(self, messages: Sequence[ModelMessage]) -> str:
        known = {id(message): text for message, text in self._dumped}
        self._dumped = [(message, known.get(id(message)) or dump([message])[1:-1]) for message in messages]
        return f"[{','.join(text for _, text in self._dumped)}]"


def parts_of(messages: Iterable[ModelMessage]) -> Iterator[Part]:
    return (part for message in messages for part in message.parts)


def text_of(part: Part) -> str:
    if isinstance(part, ToolCallPart):
        return f"{part.tool_name}({part.args if isinstance(part.args, str) else part.args_as_json_str()})"
    if isinstance(part, UserPromptPart) and not isinstance(part.content, str):
        return "\n\n".join(item for item in part.content if isinstance(item, str))
    return "" if isinstance(part, FilePart) else str(getattr(part, "content", ""))


def images_in(part: Part) -> int:
    content = part.content if isinstance(part, UserPromptPart) else ""
    return 0 if isinstance(content, str) else sum(not isinstance(item, str) for item in content)


def texts_told(messages: Iterable[ModelMessage]) -> list[str]:
    """Returns the prompts and the tools' results."""
    return [text_of(part) for part in parts_of(messages) if isinstance(part, ToolReturnPart | UserPromptPart)]


def results_in(messages: Iterable[ModelMessage]) -> list[str]:
    return [text_of(part) for part in parts_of(messages) if isinstance(part, ToolReturnPart)]


def as_content(image: Image) -> BinaryContent:
    return BinaryContent(image.content, media_type=image.media_type)


def with_texts_changed(messages: Iterable[ModelMessage], change: Callable[[str], str]) -> list[ModelMessage]:
    """Returns the messages with `change` applied to the text of each prompt and of each tool's result."""

    def changed(part: ModelRequestPart) -> ModelRequestPart:
        if not isinstance(part, ToolReturnPart | UserPromptPart) or (
            text := change(text_of(part))
        ) == text_of(part):
            return part
        part = copy(part)
        part.content = text
        return part

    return [
        replace(message, parts=[*map(changed, message.parts)])
        if isinstance(message, ModelRequest)
        else message
        for message in messages
    ]
