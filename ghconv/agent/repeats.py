"""Notices a model that goes round in circles: it makes calls again, and gets what it has had already."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart

from ghconv.agent.arguments import parse_arguments
from ghconv.agent.tags import tag
from ghconv.agent.transcripts import text_of

TELL_AFTER, STOP_AFTER = 3, 10
_LONGEST_STOCK_RESULT = 400  # Calls that do new work can share a short result, such as "Nothing matches".
_DURATION = re.compile(r"\b\d+(\.\d+)? ?(m?s|seconds?)\b")
_WARNING = "\n\n" + tag(
    "event",
    "You keep repeating calls, with the same results. Do something else, or finish with what you have. "
    "If you go on like this, you will be stopped.",
)


def repeated_steps(messages: Sequence[ModelMessage]) -> int:
    """Counts the latest responses in a row of which each call was made before, with the same result."""
    seen, count = set[tuple[str, str, str]](), 0
    for response, request in pairwise(messages):
        results = [part for part in request.parts if isinstance(part, ToolReturnPart)]
        if not (results and isinstance(response, ModelResponse)):
            continue
        step = set(map(_outcome, response.tool_calls, results))
        count = count + 1 if step <= seen else 0
        seen |= step
    return count


def _outcome(call: ToolCallPart, result: ToolReturnPart) -> tuple[str, str, str]:
    """Leaves out how long a command took, which differs each time, and arguments that changed nothing."""
    text = _DURATION.sub("", text_of(result).removesuffix(_WARNING))
    if len(text) > _LONGEST_STOCK_RESULT:
        return call.tool_name, "", text
    return call.tool_name, json.dumps(parse_arguments(call.args), sort_keys=True), text


def with_warning(results: ModelRequest) -> ModelRequest:
    *others, last = results.parts
    assert isinstance(last, ToolReturnPart)
    warned = ToolReturnPart(last.tool_name, text_of(last) + _WARNING, last.tool_call_id)
    return replace(results, parts=[*others, warned])
