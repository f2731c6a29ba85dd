"""A transcript is the stored form of one turn's messages."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from pydantic_ai.messages import (
    FilePart,
    ModelMessage,
    ModelMessagesTypeAdapter,
    ModelRequestPart,
    ModelResponse,
    ModelResponsePart,
    ToolCallPart,
)


def load(transcripts: Iterable[str]) -> list[ModelMessage]:
    return [
        message
        for transcript in transcripts
        for message in ModelMessagesTypeAdapter.validate_json(transcript)
    ]


def dump(messages: Sequence[ModelMessage]) -> str:
    without_files = [
        replace(message, parts=[part for part in message.parts if not isinstance(part, FilePart)])
        if isinstance(message, ModelResponse)
        else message
        for message in messages
    ]
    return ModelMessagesTypeAdapter.dump_json(without_files).decode()


def text_of(part: ModelRequestPart | ModelResponsePart) -> str:
    if isinstance(part, ToolCallPart):
        return f"{part.tool_name}({part.args_as_json_str()})"
    return "" if isinstance(part, FilePart) else str(getattr(part, "content", ""))
