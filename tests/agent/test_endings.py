"""Each way in which a model's response can end, and what the turn then does."""

import json

import pytest
from pydantic_ai.messages import ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart

from ghconv.agent import endings
from ghconv.agent.endings import Recovery, ending_of, recovery_from, repeated_steps
from ghconv.domain.errors import ModelError
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.model import ended, together
from tests.agent.lone_agent import LOOK, RECORDING, SAVE, at_full_length
from tests.support.models import INCOMPLETE, in_order, use
from tests.support.ruled import TRIAGE

OUTPUT = "the model ran out of output tokens"
DECLINED = "the model declined to answer"
UNKNOWN = "the model stopped for an unknown reason"
SILENT = "the model's server did not say that it had finished"
BAD_CALL = "the model could not write a valid tool call"
WARNING = "You keep repeating calls"


def cut_off(answer):
    (whole,) = answer["tool_calls"]
    function = whole["function"] | {"arguments": whole["function"]["arguments"][:-5]}
    return {"tool_calls": [whole | {"function": function}]}


def ending_of_a_call(agent, answer):
    in_order(agent, answer)
    return ending_of(*agent.call(max_output=8000), lasting=["save"])


@pytest.mark.parametrize(
    ("vendor", "reasons"),
    [
        (
            "anthropic",
            {
                "max_tokens": OUTPUT,
                "model_context_window_exceeded": "the model's window was full",
                "refusal": DECLINED,
                "pause_turn": "the model paused and did not finish",
                "a_new_reason": UNKNOWN,
                None: SILENT,
            },
        ),
        ("openai", {"max_output_tokens": OUTPUT, "content_filter": DECLINED, "cancelled": UNKNOWN}),
        (
            "google",
            {
                "MAX_TOKENS": OUTPUT,
                "SAFETY": DECLINED,
                "RECITATION": "the model's vendor stopped it for quoting too much",
                "MALFORMED_FUNCTION_CALL": BAD_CALL,
                "OTHER": UNKNOWN,
                None: SILENT,
            },
        ),
        ("local", {"length": OUTPUT, "content_filter": DECLINED, "abort": UNKNOWN}),
    ],
    ids=["anthropic", "openai", "google", "local"],
)
def test_each_vendors_word_for_an_early_end_is_understood_in_a_text_and_in_a_call(agent, vendor, reasons):
    use(agent, vendor)
    for answer in ("Run make.", SAVE | {"content": "I will save it.", "reasoning_content": "Hm."}):
        assert {word: ending_of_a_call(agent, ended(word, answer)).reason for word in reasons} == reasons


def test_with_no_finish_reason_only_a_call_shows_that_it_is_whole(agent):
    assert ending_of_a_call(agent, ended(None, "Run make.")).reason == SILENT
    assert ending_of_a_call(agent, ended(None, SAVE)) is None


def test_a_lasting_call_that_the_server_closed_at_the_cap_is_not_whole(agent):
    at_full_length(agent.model)
    assert ending_of_a_call(agent, SAVE) is endings.OUTPUT_LIMIT
    assert ending_of_a_call(agent, LOOK) is None


def test_such_a_call_does_not_run(agent):
    agent.configure(max_output_tokens=1000)
    at_full_length(agent.model)
    in_order(agent, SAVE)
    with pytest.raises(ModelError, match=OUTPUT):
        agent.ask()
    assert agent.saved == []


@pytest.mark.parametrize(
    ("vendor", "answer"),
    [
        ("openai", {"refusal": "I cannot help."}),
        ("local", {"refusal": "I cannot help."}),
        ("google", Response(200, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})),
    ],
)
def test_a_refusal_outside_the_finish_reason_is_named(agent, vendor, answer):
    use(agent, vendor)
    in_order(agent, answer)
    with pytest.raises(ModelError, match=DECLINED):
        agent.ask()


NOBODY_WAITS = {"needs_answer": False}


@pytest.mark.parametrize(
    ("ending", "facts", "recovery"),
    [
        pytest.param(
            endings.OUTPUT_LIMIT, {"has_text": True}, Recovery.GIVE_WHAT_IT_WROTE, id="half an answer"
        ),
        pytest.param(endings.OUTPUT_LIMIT, {}, Recovery.TRY_AGAIN, id="cut off in thinking"),
        pytest.param(
            endings.UNKNOWN, {"has_text": True, "has_calls": True}, Recovery.TRY_AGAIN, id="in a call"
        ),
        pytest.param(endings.PAUSED, {"has_text": True}, Recovery.TRY_AGAIN, id="words before a pause"),
        pytest.param(endings.BAD_CALL, {"has_text": True}, Recovery.TRY_AGAIN, id="words before a bad call"),
        pytest.param(endings.REFUSED, {}, Recovery.FAIL, id="a person can reword it"),
        pytest.param(endings.REFUSED, NOBODY_WAITS, Recovery.TRY_AGAIN, id="nobody can reword it"),
        pytest.param(
            endings.UNEXPLAINED, {"has_text": True} | NOBODY_WAITS, Recovery.TRY_AGAIN, id="half a result"
        ),
        pytest.param(
            endings.EMPTY, {"retries": 1} | NOBODY_WAITS, Recovery.GIVE_WHAT_IT_WROTE, id="no result"
        ),
        pytest.param(
            endings.BAD_CALL, {"retries": 2, "has_results": True}, Recovery.MAKE_A_LAST_CALL, id="found some"
        ),
        pytest.param(endings.BAD_CALL, {"retries": 2}, Recovery.FAIL, id="found nothing"),
        pytest.param(
            endings.UNKNOWN, {"retries": 1, "has_results": True}, Recovery.FAIL, id="a fault of the server"
        ),
    ],
)
def test_what_follows_an_early_end(ending, facts, recovery):
    usual = {"retries": 0, "has_text": False, "has_calls": False, "has_results": False, "needs_answer": True}
    assert recovery_from(ending, **usual | facts) is recovery


def test_no_ending_is_tried_again_more_than_twice():
    assert max(each.retries for each in vars(endings).values() if isinstance(each, endings.Ending)) == 2


@pytest.mark.parametrize(
    ("vendor", "word"),
    [("anthropic", "max_tokens"), ("openai", "cancelled"), ("google", None), ("local", "length")],
)
def test_an_answer_that_breaks_off_is_marked_and_the_session_goes_on(agent, vendor, word):
    use(agent, vendor)
    in_order(agent, ended(word, "Run:\n```\nmake"), "Fine.")
    answer = agent.ask()
    assert answer.text == f"{INCOMPLETE}{answer.broken_off}.\n\nRun:\n```\nmake\n```\n\n…(truncated)"
    assert agent.ask().text == "Fine."


@pytest.mark.parametrize(("word", "reason", "calls"), [("length", OUTPUT, 3), ("abort", UNKNOWN, 2)])
def test_no_call_of_a_response_that_breaks_off_runs_and_the_tries_are_few(agent, word, reason, calls):
    in_order(agent, ended(word, SAVE | {"content": "I will save it."}))
    with pytest.raises(ModelError, match=reason) as failure:
        agent.ask()
    assert failure.value.final
    assert agent.saved == []
    assert len(agent.model.prompts) == calls


@pytest.mark.parametrize(
    ("vendor", "first", "told"),
    [
        pytest.param("anthropic", ended("max_tokens", cut_off(SAVE)), "limit on output", id="in a call"),
        pytest.param(
            "openai",
            ended("max_output_tokens", {"reasoning_content": "Hm"}),
            "limit on output",
            id="in thinking",
        ),
        pytest.param("local", ended("length", "<think>Hm, and"), "limit on output", id="in a think tag"),
        pytest.param("local", cut_off(SAVE), "malformed", id="broken JSON"),
        pytest.param("local", together(SAVE, cut_off(SAVE)), "malformed", id="a second call is broken"),
        pytest.param("google", ended("MALFORMED_FUNCTION_CALL"), "malformed", id="malformed"),
        pytest.param("anthropic", ended("pause_turn", "Let me see."), "paused", id="paused"),
        pytest.param(
            "anthropic", ended("model_context_window_exceeded"), "window was full", id="a full window"
        ),
        pytest.param("anthropic", "", "empty", id="empty"),
    ],
)
def test_the_model_is_told_why_and_can_do_better(agent, vendor, first, told):
    use(agent, vendor)
    in_order(agent, first, SAVE, "Saved.")
    assert agent.ask().text == "Saved."
    assert told in agent.model.prompts[1].messages[-1]["content"]
    assert agent.saved == ["The first half"]


def test_a_model_that_keeps_being_cut_off_answers_from_what_it_had_found(agent):
    in_order(agent, LOOK, *[ended("length", cut_off(SAVE))] * 3, "It is step three.")
    assert agent.ask().text == f"{INCOMPLETE}{OUTPUT}.\n\nIt is step three."


def test_a_cut_off_call_in_a_stored_checkpoint_does_not_run(agent):
    half_a_call = {"part_kind": "tool-call", "tool_name": "save", "args": {"text": "Th"}, "tool_call_id": "1"}
    stored = [
        {"kind": "request", "instructions": "Old.", "parts": [{"part_kind": "user-prompt", "content": "Go"}]},
        {"kind": "response", "finish_reason": "length", "parts": [half_a_call]},
    ]
    in_order(agent, "Never mind.")
    assert agent.ask(unfinished=json.dumps(stored)).text == "Never mind."
    assert agent.saved == []
    assert "limit on output" in agent.model.prompts[-1].messages[-1]["content"]


@pytest.mark.parametrize("first", [ended("content_filter", "I see"), ended(None, "I see"), "", "In prose."])
def test_work_that_nobody_waits_for_is_tried_again(agent, first):
    in_order(agent, first, SAVE, "Done")
    assert agent.ask(goal=RECORDING).broken_off is None
    assert agent.saved == ["The first half"]


@pytest.mark.parametrize(
    ("answers", "reason", "calls"),
    [
        pytest.param([ended("length", {"reasoning_content": "Hm"})], OUTPUT, 3, id="in thinking"),
        pytest.param([ended("content_filter")], DECLINED, 2, id="refused"),
        pytest.param([ended("model_length", "I see")], "the model's window was full", 3, id="a full window"),
        pytest.param([cut_off(SAVE)], BAD_CALL, 3, id="malformed"),
        pytest.param([ended(None)], SILENT, 2, id="silent for no reason"),
        pytest.param(["<think>Hm, and"], "the model gave an empty answer", 2, id="in mid-thought"),
        pytest.param(["<!-- Done -->"], "the model gave an empty answer", 2, id="hidden"),
        pytest.param(["In prose."], "the model did not say that it was done", 2, id="in prose"),
        pytest.param([LOOK, " \n"], "the model gave an empty answer", 3, id="blank after a lookup"),
    ],
)
def test_such_work_does_not_pass_for_whole_if_it_keeps_breaking_off(agent, answers, reason, calls):
    in_order(agent, *answers)
    assert agent.ask(goal=RECORDING).broken_off == reason
    assert len(agent.model.prompts) == calls


def test_a_review_that_is_answered_with_nothing_is_not_called_clean(team):
    in_order(team, "")
    pull = team.github.propose(team.repo, "bob", "A", {"a.py": "x = 1 / 0\n"})
    team.ask("alice", "@helper /review", pull)
    (reply,) = team.replies(pull)
    assert "`a.py` (the model gave an empty answer)" in reply
    assert "no findings" not in reply.lower()


def test_a_rule_whose_model_says_nothing_at_all_shows_in_status(ruled):
    ruled.rules(TRIAGE)
    in_order(ruled, "")
    issue = ruled.github.open(ruled.repo, "mallory", "It crashes", "At start.")
    ruled.hear()
    assert ruled.replies(issue) == []
    assert "empty answer" in ruled.cli("status").out


def steps(*responses):
    """Returns the messages for responses, each of which is a list of calls as (arguments, result)."""
    messages = []
    for calls in responses:
        messages.append(ModelResponse([ToolCallPart("run", {"what": given}) for given, _ in calls]))
        messages.append(ModelRequest([ToolReturnPart("run", result) for _, result in calls]))
    return messages


A, B, C = ("a", "One."), ("b", "Two."), ("c", "Three.")


@pytest.mark.parametrize(
    ("messages", "count"),
    [
        pytest.param(steps([A], [A], [A]), 2, id="one call"),
        pytest.param(steps([A], [B], [C], [A], [B], [C]), 3, id="several in turn"),
        pytest.param(steps([A, B], [C], [A, B], [C]), 2, id="some together"),
        pytest.param(steps([A], [A], [A, B]), 0, id="something new among them"),
        pytest.param(steps([A], [("a", "Changed.")]), 0, id="the result changes"),
        pytest.param(
            steps([("a", "x" * 500)], [("b", "x" * 500)]), 1, id="other arguments, the same long result"
        ),
        pytest.param(
            steps([("a", "Nothing.")], [("b", "Nothing.")]), 0, id="other arguments, a stock result"
        ),
        pytest.param(steps([("a", "2 failed in 0.27s")], [("a", "2 failed in 0.31s")]), 1, id="another time"),
        pytest.param(
            steps([("a", "2 failed in 0.27s")], [("a", "1 failed in 0.31s")]), 0, id="fewer failures"
        ),
    ],
)
def test_what_counts_as_a_repetition(messages, count):
    assert repeated_steps(messages) == count


@pytest.mark.parametrize("again", [LOOK, call("guess")], ids=["a tool", "an unknown tool"])
def test_a_model_that_goes_round_in_circles_is_told_and_then_stopped(agent, again):
    agent.model.script = lambda prompt: again if prompt.tools else "So far."
    assert agent.ask().text == f"{INCOMPLETE}the model kept repeating the same steps.\n\nSo far."
    assert WARNING in agent.model.prompts[-3].text
    assert len(agent.model.prompts) == 12


def test_a_model_that_heeds_the_warning_gives_a_whole_answer(agent):
    agent.model.script = lambda prompt: "Step three." if WARNING in prompt.text else LOOK
    assert agent.ask().text == "Step three."
