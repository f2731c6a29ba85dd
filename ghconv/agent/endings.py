"""Names each way in which a model call or a turn can end early, and says what is done about it."""

from collections.abc import Collection
from dataclasses import dataclass

from pydantic_ai.messages import ModelResponse

from ghconv.agent.arguments import parse_arguments


@dataclass(frozen=True)
class Ending:
    """Represents an end that is not the normal one."""

    reason: str
    """It is safe to post, so it never holds a vendor's own words."""
    remedy: str = ""
    """It says what the operator can do."""
    advice: str = ""
    """It is what the model is told when it tries again."""
    retries: int = 0
    """It says how often a turn tries again after it."""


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


def raw_finish_reason(response: ModelResponse) -> str:
    """Returns the finish reason as the vendor spelt it, or nothing if it gave none."""
    return str((response.provider_details or {}).get("finish_reason") or "")


def ending_of(response: ModelResponse, cap: int | None, lasting: Collection[str] = ()) -> Ending | None:
    """Returns None only for a response that is whole, so that its tool calls may run.

    `cap` is the output that it was allowed, and `lasting` names the tools whose calls leave something behind.
    """
    stated, calls = _stated(response), response.tool_calls
    if stated not in (None, UNEXPLAINED):
        return stated
    at_cap = cap is not None and response.usage.output_tokens >= cap
    if any(parse_arguments(call.args) is None for call in calls):
        return OUTPUT_LIMIT if at_cap else BAD_CALL
    # Some servers close a cut-off call's JSON themselves, and report it as an ordinary call.
    if at_cap and (stated or any(call.tool_name in lasting for call in calls)):
        return OUTPUT_LIMIT
    # Arguments that came as text show by their last bracket that they are whole.
    return None if calls and all(isinstance(call.args, str) and call.args for call in calls) else stated


def _stated(response: ModelResponse) -> Ending | None:
    word = raw_finish_reason(response).lower()
    if word in _BY_RAW_REASON:
        return _BY_RAW_REASON[word]
    if not word and response.finish_reason in (None, "stop"):  # The library fills in "stop" for a silence.
        return UNEXPLAINED if response.provider_name else None
    return _BY_CATEGORY.get(response.finish_reason, UNKNOWN)
