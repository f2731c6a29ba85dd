"""Finds in a history which files the model has read, since it can write one back from any earlier turn."""

import html
import re
from collections.abc import Iterator, Sequence

from pydantic_ai.messages import ModelMessage, ToolReturnPart

_FILE_TAG = re.compile(r'<gh-file repo="([^"]*)" path="([^"]*)"(?: version="(\w+)")?')


def files_read(messages: Sequence[ModelMessage]) -> Iterator[tuple[tuple[str, str], str | None]]:
    """Each reading's repository and path, with the file's version if it was shown whole."""
    for part in (part for message in messages for part in message.parts):
        if isinstance(part, ToolReturnPart) and (tag := _FILE_TAG.match(str(part.content))):
            yield (tag[1], html.unescape(tag[2])), tag[3]
