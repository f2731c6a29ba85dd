"""Finds what a session has been shown of the project's own rules, and keeps that up to date."""

import html
import re
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from dataclasses import replace

from pydantic_ai.messages import ModelMessage, ModelRequest, ToolReturnPart, UserPromptPart

from ghconv.agent.guidance import Guidance
from ghconv.agent.transcripts import text_of, texts_told

_GUIDANCE = re.compile(r'<gh-guidance path="(?P<path>[^"]*)">\n.*?\n</gh-guidance>', re.DOTALL)
_CUT_END = re.compile(r"\s*\[Cut: [^\n]*\]\n</gh-guidance>\Z")


def guidance_paths(texts: Iterable[str]) -> set[str]:
    return {html.unescape(found["path"]) for text in texts for found in _GUIDANCE.finditer(text)}


async def with_current_guidance(
    history: Sequence[ModelMessage], guidance: Guidance, room: int
) -> list[ModelMessage]:
    """Puts each folder's guidance as it is now in the place of an older version. `room` is in characters."""
    current = {}
    for path in guidance_paths(texts_told(history)):
        found = await guidance.beside([path], room)
        current[path] = found[path].text if path in found else ""
    return [_updated(message, current) for message in history] if current else list(history)


def _updated(message: ModelMessage, current: Mapping[str, str]) -> ModelMessage:
    def update(found: re.Match[str]) -> str:
        then, now = found[0], current[html.unescape(found["path"])]
        # Two cuts of one text are the same version, and the old one keeps the prompt's cache.
        shorter, longer = sorted((_CUT_END.sub("", then), _CUT_END.sub("", now)), key=len)
        return then if now and longer.startswith(shorter) else now

    if not isinstance(message, ModelRequest):
        return message
    parts = list(message.parts)
    for index, part in enumerate(parts):
        if isinstance(part, ToolReturnPart | UserPromptPart) and _GUIDANCE.search(text_of(part)):
            parts[index] = updated = copy(part)
            updated.content = _GUIDANCE.sub(update, text_of(part))
    return replace(message, parts=parts)
