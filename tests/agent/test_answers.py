"""What becomes of an answer that is blank, or that holds reasoning, a file or a secret."""

import os

import pytest
from pydantic_ai import BinaryContent
from pydantic_ai.messages import FilePart, ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from ghconv.agent.answers import split_reasoning
from ghconv.agent.models import ModelServer
from ghconv.domain.errors import ModelError
from ghconv.practice.loopback import Response
from tests.support.models import in_order
from tests.support.project import SECRET


@pytest.mark.parametrize(
    ("text", "reasoning", "answer"),
    [
        ("let me plan</think>Use a lock.", "let me plan", "Use a lock."),
        ("<think>cut off", "cut off", ""),
        ("<think>\nplan\n</think>\nUse a lock.", "plan", "\nUse a lock."),
        ("<think>an open\n```\nfence</think>Use a lock.", "an open\n```\nfence", "Use a lock."),
        ("<think>strip `</think>`?</think>Yes.", "strip `</think>`?", "Yes."),
        ("One.<thinking>hm</thinking> Two.<think>cut", "hm\ncut", "One. Two."),
        ("About a <think> tag.", "", "About a <think> tag."),
        ("Strip `</think>` first.", "", "Strip `</think>` first."),
        ("```\n<think>a</think>\n```", "", "```\n<think>a</think>\n```"),
        ("plan\n</think>\nStrip `<think>` first.", "plan", "\nStrip `<think>` first."),
    ],
)
def test_reasoning_is_told_from_the_answer(text, reasoning, answer):
    assert split_reasoning(text) == (reasoning, answer)


@pytest.mark.parametrize(
    "answer",
    ["<think>plan</think>Lock.", {"content": "Lock.", "reasoning_content": "plan"}],
    ids=["a tag", "a field"],
)
def test_reasoning_is_kept_apart_from_the_answer(agent, answer):
    in_order(agent, answer)
    answered = agent.ask()
    assert answered.text == "Lock."
    assert answered.reasoning == "plan"


def test_reasoning_is_posted_only_when_asked_for_and_then_folded(team):
    in_order(team, "<think>plan</think>\n\nLock.")
    team.ask("alice", "@helper how?")
    team.configure(include_reasoning=True)
    team.ask("alice", "@helper how?")
    assert team.replies() == [
        "Lock.",
        "Lock.\n\n<details>\n<summary>Reasoning</summary>\n\nplan\n\n</details>",
    ]


@pytest.mark.parametrize("blank", ["", " \n ", "<think>cut off", "<!-- nothing -->"])
def test_a_blank_answer_gets_one_retry_and_then_fails(agent, blank):
    in_order(agent, blank)
    with pytest.raises(ModelError, match="the model gave an empty answer"):
        agent.ask()
    assert len(agent.model.prompts) == 2


def test_an_attachment_is_skipped_with_a_warning(agent, monkeypatch, capfd):
    parts = [TextPart("A chart."), FilePart(BinaryContent(b"png", media_type="image/png"))]
    server = ModelServer(FunctionModel(lambda *_: ModelResponse(parts)))
    monkeypatch.setattr("ghconv.agent.agent.build_server", lambda _: server)
    assert agent.ask().text == "A chart."
    assert "an attachment is skipped" in capfd.readouterr().err


def test_no_secret_reaches_a_prompt_a_post_the_log_or_another_vendor(team, capfd):
    os.environ["OPENAI_API_KEY"] = "only-for-openai"
    team.configure(model_key="model-key-123")
    secrets = f"{team.settings['token']} {SECRET} model-key-123"
    team.script(then=f"Here: `{secrets}`")
    team.ask("alice", f"@helper I pasted {secrets}")
    assert team.model.prompts[0].question == "@helper I pasted [redacted] [redacted] [redacted]"
    assert team.replies() == ["Here: `[redacted] [redacted] [redacted]`"]

    team.model.script = lambda _: Response(401, {"error": {"message": "Wrong key model-key-123"}})
    team.ask("alice", "@helper hello")
    log = capfd.readouterr().err
    assert "Wrong key [redacted]" in log
    assert "model-key-123" not in log + str(team.messages())

    team.configure(model_key=None)
    team.cli("sessions", "retry")
    assert "only-for-openai" not in str([prompt.request.headers for prompt in team.model.prompts])
