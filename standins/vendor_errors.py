"""Holds the errors that model servers answer with, each in its own shape and words."""

from collections.abc import Callable

from ghconv.practice.loopback import Response


def openai_error(status: int, message: str, kind: str = "invalid_request_error", **more: object) -> Response:
    error = {"message": message, "type": kind, "param": None, "code": None, **more}
    return Response(status, {"error": error})


def anthropic_error(status: int, message: str, kind: str = "invalid_request_error") -> Response:
    return Response(status, {"type": "error", "error": {"type": kind, "message": message}})


def google_error(status: int, message: str, kind: str = "INVALID_ARGUMENT") -> Response:
    return Response(status, {"error": {"code": status, "message": message, "status": kind}})


def tools_need_responses_api(model: str) -> Response:
    refusal = f"Function tools with reasoning_effort are not supported for {model} in /v1/chat/completions."
    return openai_error(400, f"{refusal} Use /v1/responses, or set reasoning_effort to 'none'.")


OVERFLOWS: dict[str, Callable[[int, int], Response]] = {
    "anthropic": lambda size, window: anthropic_error(
        400, f"prompt is too long: {size} tokens > {window} maximum"
    ),
    "openai": lambda size, window: openai_error(
        400, "Your input exceeds the context window of this model.", code="context_length_exceeded"
    ),
    "google": lambda size, window: google_error(
        400, f"The input token count ({size}) exceeds the maximum number of tokens allowed ({window})."
    ),
    "ollama": lambda size, window: openai_error(
        400, "the prompt is longer than the context length currently available to the model"
    ),
    "llama.cpp": lambda size, window: openai_error(
        400,
        f"request ({size} tokens) exceeds the available context size ({window} tokens), try increasing it",
        "exceed_context_size_error",
        code=400,
        n_prompt_tokens=size,
        n_ctx=window,
    ),
    "vllm": lambda size, window: openai_error(
        400,
        f"This model's maximum context length is {window} tokens. However, you requested {size} tokens.",
        "BadRequestError",
        code=400,
    ),
    "lm studio": lambda size, window: Response(
        400,
        {"error": f"The model is loaded with context length of only {window} tokens, which is not enough."},
    ),
    "gateway": lambda size, window: Response(
        200,
        {"error": {"code": 400, "message": f"This endpoint's maximum context length is {window} tokens."}},
    ),
}
"""How each server refuses a prompt of some size, given its window."""
NO_CREDIT = {
    "anthropic": anthropic_error(400, "Your credit balance is too low to access the Anthropic API."),
    "openai": openai_error(
        429, "You exceeded your current quota.", "insufficient_quota", code="insufficient_quota"
    ),
    "google": google_error(429, "Your prepayment credits are depleted.", "RESOURCE_EXHAUSTED"),
    "gateway": Response(200, {"error": {"code": 402, "message": "Insufficient credits."}}),
}
NO_TOOLS = {
    "ollama": openai_error(400, "gemma3:latest does not support tools", "api_error"),
    "llama.cpp": openai_error(500, "tools param requires --jinja flag", "server_error", code=500),
    "vllm": openai_error(
        400, '"auto" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set'
    ),
    "gateway": openai_error(404, "No endpoints found that support tool use.", code=404),
    "google": google_error(400, "Function calling is not enabled for this model"),
}
OVERLOADED = {
    "anthropic": anthropic_error(529, "Overloaded", "overloaded_error"),
    "openai": openai_error(503, "The engine is currently overloaded.", "server_error"),
    "google": google_error(503, "The model is overloaded.", "UNAVAILABLE"),
    "llama.cpp": openai_error(503, "Loading model", "unavailable_error", code=503),
}
WRONG_KEY = {
    "anthropic": anthropic_error(401, "invalid x-api-key", "authentication_error"),
    "openai": openai_error(401, "Incorrect API key provided.", code="invalid_api_key"),
    "google": google_error(400, "API key not valid. Please pass a valid API key."),
    "llama.cpp": openai_error(401, "Invalid API Key", "authentication_error", code=401),
}
