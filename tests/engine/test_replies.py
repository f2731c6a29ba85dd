import os

import pytest
from pydantic_ai import BinaryContent
from pydantic_ai.messages import FilePart, ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from ghconv.agent.models import ModelServer
from ghconv.practice.loopback import Response
from tests.support.team import SECRET


def answers(team, *texts):
    remaining = list(texts)
    team.model.script = lambda _: remaining.pop(0) if len(remaining) > 1 else remaining[0]


@pytest.mark.parametrize(
    ("written", "posted"),
    [
        ("let me plan</think>Use a lock.", "Use a lock."),
        ("<think>plan</think>\n\nUse a lock.", "Use a lock."),
        ({"content": "Use a lock.", "reasoning_content": "plan"}, "Use a lock."),
        ("Strip `</think>` first.", "Strip `</think>` first."),
        ("Strip `<think>a</think>` first.", "Strip `<think>a</think>` first."),
        ("```\nleft open", "```\nleft open\n```"),
        (
            "Thanks @alice, @bystander and @acme/core\n```\n@property\n```",
            "Thanks @alice, @\u200bbystander and @\u200bacme/core\n```\n@property\n```",
        ),
    ],
)
def test_what_is_posted(team, written, posted):
    answers(team, written)
    team.ask("alice", "@helper how?")
    assert team.replies() == [posted]


@pytest.mark.parametrize(
    "written", ["<think>plan</think>Lock.", {"content": "Lock.", "reasoning_content": "plan"}]
)
def test_reasoning_is_folded_in_when_asked_for(team, written):
    team.configure(include_reasoning=True)
    answers(team, written)
    team.ask("alice", "@helper how?")
    assert team.replies() == ["Lock.\n\n<details>\n<summary>Reasoning</summary>\n\nplan\n\n</details>"]


@pytest.mark.parametrize("limit", [65536, 100])
def test_a_long_reply_fits_the_limit_with_its_marker(team, limit):
    team.configure(max_comment_length=limit)
    answers(team, "Here:\n```\n" + "a line\n" * 10_000 + "```")
    team.ask("alice", "@helper all of it")
    assert limit - 10 < len(team.issue.comments[-1].body) <= limit
    assert team.replies()[0].endswith("\n```\n\n…(truncated)")


@pytest.mark.parametrize("blank", ["", " \n ", "<think>cut off", "<!-- nothing -->"])
def test_a_blank_answer_gets_one_retry_and_then_a_notice(team, blank):
    answers(team, blank)
    team.ask("alice", "@helper hello")
    (notice,) = team.replies()
    assert "the model gave an empty answer" in notice
    assert len(team.model.prompts) == 2


def test_the_retry_after_a_blank_answer_can_succeed(team):
    answers(team, " ", "Here it is.")
    team.ask("alice", "@helper hello")
    assert team.replies() == ["Here it is."]


def test_an_attachment_is_skipped_with_a_warning(team, monkeypatch, capfd):
    parts = [TextPart("A chart."), FilePart(BinaryContent(b"png", media_type="image/png"))]
    monkeypatch.setattr(
        "ghconv.agent.agent.build_server",
        lambda _: ModelServer(FunctionModel(lambda *_: ModelResponse(parts))),
    )
    team.ask("alice", "@helper draw")
    assert team.replies() == ["A chart."]
    assert "an attachment is skipped" in capfd.readouterr().err


def test_no_secret_reaches_a_prompt_or_a_post(team):
    team.configure(model_key="model-key-123")
    secrets = f"{team.settings['token']} {SECRET} model-key-123"
    answers(team, f"Here: `{secrets}`")
    team.ask("alice", f"@helper I pasted {secrets}")
    assert team.model.prompts[0].question == "@helper I pasted [redacted] [redacted] [redacted]"
    assert team.replies() == ["Here: `[redacted] [redacted] [redacted]`"]


def test_a_key_that_a_vendor_echoes_is_not_logged_or_stored(team):
    team.configure(model_key="model-key-123")
    answers(team, Response(401, {"error": {"message": "Wrong key model-key-123"}}))
    team.cli("sweep")
    team.say("alice", "@helper hello")
    result = team.cli("sweep")
    assert "Wrong key [redacted]" in result.err
    assert "model-key-123" not in result.err + str(team.messages())


def test_openais_key_never_goes_to_another_server(team):
    os.environ["OPENAI_API_KEY"] = "only-for-openai"
    team.ask("alice", "@helper hello")
    assert "only-for-openai" not in str(team.model.prompts[0].request.headers)


@pytest.mark.parametrize(
    "text",
    [
        "Qwen wraps it in a <think> tag. Strip it.",
        "See https://example.com/?q=@types/node and [d](https://x.dev/#@param)",
    ],
)
def test_what_only_looks_like_reasoning_or_a_ping_is_posted_whole(team, text):
    team.model.script = lambda _: text
    team.ask("alice", "@helper hello")
    assert team.replies() == [text]
