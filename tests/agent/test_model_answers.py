"""What becomes of an answer that is blank, holds reasoning or a secret, or does not come."""

import os

import pytest
from pydantic_ai import BinaryContent
from pydantic_ai.messages import FilePart, ModelResponse, TextPart
from pydantic_ai.models.function import FunctionModel

from ghconv.agent.models import ModelServer
from ghconv.engine.tasks import Tasks
from ghconv.practice.loopback import HANG_UP, Response
from standins import vendor_errors
from tests.support.models import use
from tests.support.team import SECRET

REASONED = ["<think>plan</think>\n\nLock.", {"content": "Lock.", "reasoning_content": "plan"}]


def answer_each(team, answers):
    """Asks once for each answer of the model's, and returns the replies."""
    for answer in answers:
        team.model.script = lambda _, answer=answer: answer
        team.ask("alice", "@helper how?")
    return team.replies()


def test_reasoning_is_not_posted_but_what_only_looks_like_it_is(team):
    lookalike = "Strip `</think>`, `<think>a</think>` and a <think> tag."
    replies = answer_each(team, [*REASONED, "let me plan</think>Lock.", lookalike])
    assert replies == ["Lock.", "Lock.", "Lock.", lookalike]


def test_reasoning_is_folded_in_when_asked_for(team):
    team.configure(include_reasoning=True)
    folded = "Lock.\n\n<details>\n<summary>Reasoning</summary>\n\nplan\n\n</details>"
    assert answer_each(team, REASONED) == [folded, folded]


def test_a_blank_answer_gets_one_retry_and_then_a_notice(team):
    notices = answer_each(team, ["", " \n ", "<think>cut off", "<!-- nothing -->"])
    assert ["the model gave an empty answer" in notice for notice in notices] == [True] * 4
    assert len(team.model.prompts) == 2 * 4

    answers = iter([" ", "Here it is."])
    team.model.script = lambda _: next(answers)
    team.ask("alice", "@helper hello")
    assert team.replies()[-1] == "Here it is."


def test_an_attachment_is_skipped_with_a_warning(team, monkeypatch, capfd):
    parts = [TextPart("A chart."), FilePart(BinaryContent(b"png", media_type="image/png"))]
    server = ModelServer(FunctionModel(lambda *_: ModelResponse(parts)))
    monkeypatch.setattr("ghconv.agent.agent.build_server", lambda _: server)
    team.ask("alice", "@helper draw")
    assert team.replies() == ["A chart."]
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


def test_a_vendors_trouble_is_waited_out_and_not_held_against_the_request(team, later, store, run):
    troubles = [vendor_errors.OVERLOADED, vendor_errors.WRONG_KEY, vendor_errors.NO_CREDIT]
    answers = iter([*(each["anthropic"] for each in troubles), Response(429), Response(500), "Hello."])
    use(team, "anthropic")
    team.model.script = lambda _: next(answers)
    asked = team.ask("alice", "@helper hello")
    for _ in range(5):
        assert run(Tasks(store).with_key(f"comment:{asked.id}")).tries.failures == 0
        later(minutes=5)
        team.work()
    assert team.replies()[-1] == "Hello."


@pytest.mark.parametrize("answer", [Response(504), HANG_UP], ids=["504", "hung up"])
def test_calls_that_may_be_billed_do_not_use_up_the_requests_budget(team, later, answer):
    team.configure(budget={"turn_tokens": 100_000})
    working, team.model.script = team.model.script, lambda _: answer
    team.ask("alice", "@helper hello")
    later(seconds=30)
    team.work()
    assert len(team.model.prompts) == 1
    for _ in range(4):
        later(minutes=5)
        team.work()
    team.model.script = working
    later(minutes=6)
    team.work()
    assert team.replies()[1:] == ["Re: hello"]
    assert team.messages()[0]["tokens"] > 100_000
