"""Names each way in which a model call or a turn can end early, recognises it, and says what follows."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import pairwise

from pydantic_ai.messages import ModelMessage, ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart

from ghconv.agent.calls import meant_call, parse_arguments
from ghconv.agent.tags import tag
from ghconv.agent.transcripts import text_of
from ghconv.domain.errors import OverBudgetError


@dataclass(frozen=True)
class Ending:
    """Represents an end that is not the normal one."""

    reason: str
    """Says what happened. It is posted, so it never holds a vendor's own words."""
    remedy: str = ""
    """Says what the operator can do."""
    advice: str = ""
    """What the model is told when it tries again."""
    retries: int = 0
    """How often a turn tries again after this ending."""


_BE_BRIEF = "Think and write less, and split a large change into several small calls."

OUTPUT_LIMIT = Ending(
    "the model ran out of output tokens",
    "Raise max_output_tokens, or the model's window if that is small.",
    f"It was cut off at the limit on output tokens, which includes your reasoning. {_BE_BRIEF}",
    retries=2,
)
WINDOW_FULL = Ending(
    "the model's window was full",
    "Set context_tokens to its real size, or use a model with a larger one.",
    f"It was cut off because your context window was full. {_BE_BRIEF}",
    retries=2,
)
REFUSED = Ending(
    "the model declined to answer",
    "Reword the request.",
    "It was refused, or stopped by a content filter. Do as much of the request as you may.",
    retries=1,
)
RECITED = Ending(
    "the model's vendor stopped it for quoting too much",
    "Ask for a summary in place of a copy.",
    "It was stopped for reciting a text at length. Use your own words, and quote only a few lines.",
    retries=1,
)
BAD_CALL = Ending(
    "the model could not write a valid tool call",
    "Try again, or a model that is better with tools.",
    "It held a malformed tool call. Make one call at a time, with one JSON object as its arguments.",
    retries=2,
)
PAUSED = Ending(
    "the model paused and did not finish",
    "Try again.",
    "It was paused. Go on, and give your whole answer at the end.",
    retries=2,
)
EMPTY = Ending(
    "the model gave an empty answer",
    "Try again, or another model.",
    "It was empty. Finish as your instructions say, with your answer in words.",
    retries=1,
)
UNKNOWN = Ending(
    "the model stopped for an unknown reason",
    "Look in the log for the reason that its server gave.",
    "It was broken off by the server. Give it again.",
    retries=1,
)
UNEXPLAINED = Ending(
    "the model's server did not say that it had finished",
    "Update the server, so that it sends a finish reason.",
    "It may have been broken off by the server. Give it again.",
    retries=1,
)

TOO_MANY_CALLS = Ending("it took too many steps")
REPEATING = Ending("the model kept repeating the same steps")
OUT_OF_TIME = Ending("it ran out of time")
TURN_BUDGET = Ending("it needs more than my budget for one request")
MOST_USD = Ending("its next call could pass its limit on cost")
DAILY_BUDGET = Ending("today's budget is used up")

# pydantic-ai's own categories lump these together, or have none for them.
_BY_RAW_REASON: dict[str, Ending | None] = {
    "model_context_window_exceeded": WINDOW_FULL,  # Anthropic
    "pause_turn": PAUSED,
    "compaction": PAUSED,
    "schema_enforcement_failed": BAD_CALL,
    "recitation": RECITED,  # Google
    "image_recitation": RECITED,
    "language": REFUSED,
    "malformed_function_call": BAD_CALL,
    "malformed_response": BAD_CALL,
    "unexpected_tool_call": BAD_CALL,
    "too_many_tool_calls": BAD_CALL,
    "model_length": WINDOW_FULL,  # Servers like OpenAI's, some of which pass on another vendor's word.
    "max_tokens": OUTPUT_LIMIT,
    "refusal": REFUSED,
    "safety": REFUSED,
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence", "tool_use")),
}
_BY_CATEGORY: dict[str | None, Ending | None] = {
    "stop": None,
    "tool_call": None,
    "length": OUTPUT_LIMIT,
    "content_filter": REFUSED,
}


def not_concluded(reminder: str) -> Ending:
    """Returns the ending of a response whose words do not reach the turn's goal."""
    return Ending(
        "the model did not say that it was done", "Try again, or another model.", reminder, retries=1
    )


def over_budget(error: OverBudgetError) -> Ending:
    if error.resets:
        return DAILY_BUDGET
    return MOST_USD if error.limit == "turn_usd" else TURN_BUDGET


def raw_finish_reason(response: ModelResponse) -> str:
    """Returns the finish reason as the vendor spelt it, or nothing if it gave none."""
    return str((response.provider_details or {}).get("finish_reason") or "")


def ending_of(response: ModelResponse, cap: int | None, lasting: Collection[str] = ()) -> Ending | None:
    """Says how a response ended early, or returns None if it is whole, so that its tool calls may run.

    `cap` is the output that it was allowed, and `lasting` names the tools whose calls leave something behind.
    """
    stated, calls = _stated(response), response.tool_calls
    if stated not in (None, UNEXPLAINED):
        return stated
    at_cap = cap is not None and response.usage.output_tokens >= cap
    if any(parse_arguments(call.args) is None for call in calls):
        return OUTPUT_LIMIT if at_cap else BAD_CALL
    # Some servers close a cut-off call's JSON themselves, and report it as an ordinary call.
    if at_cap and (stated or any(meant_call(call.tool_name, call.args).tool in lasting for call in calls)):
        return OUTPUT_LIMIT
    # Arguments that came as text show by their last bracket that they are whole.
    if calls and all(isinstance(call.args, str) and call.args for call in calls):
        return None
    return stated


class Recovery(Enum):
    """Names what a turn does after a response that has ended early."""

    TRY_AGAIN = auto()
    GIVE_WHAT_IT_WROTE = auto()
    MAKE_A_LAST_CALL = auto()
    FAIL = auto()


def recovery_from(
    ending: Ending, *, retries: int, has_text: bool, has_calls: bool, has_results: bool, needs_answer: bool
) -> Recovery:
    """Decides how a turn goes on, which has tried again `retries` times after this ending."""
    # Text before a tool call or a pause only announces work, and is no part of an answer.
    is_an_answer = has_text and not has_calls and ending not in (BAD_CALL, PAUSED)
    # A person can reword a request that was refused. Other work has nobody to do that.
    is_for_the_asker = needs_answer and (is_an_answer or ending is REFUSED)
    if retries < ending.retries and not is_for_the_asker:
        return Recovery.TRY_AGAIN
    if is_an_answer or not needs_answer:
        return Recovery.GIVE_WHAT_IT_WROTE
    if has_results and ending in (OUTPUT_LIMIT, WINDOW_FULL, BAD_CALL):
        return Recovery.MAKE_A_LAST_CALL
    return Recovery.FAIL


def _stated(response: ModelResponse) -> Ending | None:
    word = raw_finish_reason(response).lower()
    if word in _BY_RAW_REASON:
        return _BY_RAW_REASON[word]
    if not word and response.finish_reason in (None, "stop"):  # The library fills in "stop" for a silence.
        return UNEXPLAINED if response.provider_name else None
    return _BY_CATEGORY.get(response.finish_reason, UNKNOWN)


WARN_AFTER_REPEATS, STOP_AFTER_REPEATS = 3, 10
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
    """Returns what counts of a call: not how long a command took, nor arguments that changed nothing."""
    text = _DURATION.sub("", text_of(result).removesuffix(_WARNING))
    if len(text) > _LONGEST_STOCK_RESULT:
        return call.tool_name, "", text
    return call.tool_name, json.dumps(parse_arguments(call.args), sort_keys=True), text


def with_warning(results: ModelRequest) -> ModelRequest:
    """Adds to the last result that the model is going round in circles."""
    *others, last = results.parts
    assert isinstance(last, ToolReturnPart)
    warned = ToolReturnPart(last.tool_name, text_of(last) + _WARNING, last.tool_call_id)
    return replace(results, parts=[*others, warned])
