"""Each way in which a model call can end, and what the people in the thread then see."""

import json
import sqlite3

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.model import ended, together
from tests.support.models import INCOMPLETE, in_order, use

OUTPUT = "the model ran out of output tokens"
DECLINED = "the model declined to answer"
UNKNOWN = "the model stopped for an unknown reason"
SILENT = "the model's server did not say that it had finished"
BAD_CALL = "the model could not write a valid tool call"
ENDINGS = [
    ("anthropic", "max_tokens", OUTPUT),
    ("anthropic", "model_context_window_exceeded", "the model's window was full"),
    ("anthropic", "refusal", DECLINED),
    ("anthropic", "a_new_reason", UNKNOWN),
    ("anthropic", None, SILENT),
    ("openai", "max_output_tokens", OUTPUT),
    ("openai", "content_filter", DECLINED),
    ("openai", "cancelled", UNKNOWN),
    ("google", "MAX_TOKENS", OUTPUT),
    ("google", "SAFETY", DECLINED),
    ("google", "RECITATION", "the model's vendor stopped it for quoting too much"),
    ("google", "OTHER", UNKNOWN),
    ("google", None, SILENT),
    ("local", "length", OUTPUT),
    ("local", "content_filter", DECLINED),
    ("local", "abort", UNKNOWN),
]
NO_ANSWERS = [
    ("anthropic", "pause_turn", "the model paused"),
    ("google", "MALFORMED_FUNCTION_CALL", BAD_CALL),
]
FILE_IT = call("github_create_issue", title="New", body="The first half")


def cut_off(answer):
    (whole,) = answer["tool_calls"]
    function = whole["function"] | {"arguments": whole["function"]["arguments"][:-5]}
    return {"tool_calls": [whole | {"function": function}]}


def filed(team):
    return [write for write in team.writes() if write.endswith("/issues")]


@pytest.mark.parametrize(("vendor", "word", "reason"), [*ENDINGS, ("local", None, SILENT)])
def test_an_answer_that_breaks_off_is_marked(team, vendor, word, reason):
    use(team, vendor)
    in_order(team, ended(word, "Run:\n```\nmake"), "Fine.")
    team.ask("alice", "@helper how?")
    team.ask("alice", "@helper and now?")
    assert team.replies() == [f"{INCOMPLETE}{reason}.\n\nRun:\n```\nmake\n```\n\n…(truncated)", "Fine."]


@pytest.mark.parametrize(("vendor", "word", "reason"), [*ENDINGS, *NO_ANSWERS])
def test_no_call_of_a_response_that_breaks_off_runs_and_the_tries_are_few(team, vendor, word, reason):
    use(team, vendor)
    in_order(team, ended(word, FILE_IT | {"content": "I will file it.", "reasoning_content": "Hm."}))
    team.ask("alice", "@helper file it")
    (notice,) = team.replies()
    assert filed(team) == []
    assert f"I could not answer this: {reason}" in notice
    assert len(team.model.prompts) <= 3


@pytest.mark.parametrize(
    ("vendor", "first", "told"),
    [
        pytest.param("anthropic", ended("max_tokens", cut_off(FILE_IT)), "limit on output", id="in a call"),
        pytest.param(
            "openai",
            ended("max_output_tokens", {"reasoning_content": "Hm"}),
            "limit on output",
            id="in thinking",
        ),
        pytest.param("local", ended("length", "<think>Hm, and"), "limit on output", id="in a think tag"),
        pytest.param("local", cut_off(FILE_IT), "malformed", id="broken JSON"),
        pytest.param("local", together(FILE_IT, cut_off(FILE_IT)), "malformed", id="a second call is broken"),
        pytest.param("google", ended("MALFORMED_FUNCTION_CALL"), "malformed", id="malformed"),
        pytest.param("anthropic", ended("pause_turn", "Let me see."), "paused", id="paused"),
        pytest.param("anthropic", "", "empty", id="empty"),
    ],
)
def test_the_model_is_told_why_and_can_do_better(team, vendor, first, told):
    use(team, vendor)
    in_order(team, first, FILE_IT, "Filed.")
    team.ask("alice", "@helper file it")
    assert told in team.model.prompts[1].messages[-1]["content"]
    assert (team.replies(), len(filed(team))) == (["Filed."], 1)


def test_a_write_that_the_server_closed_at_the_cap_does_not_run(team):
    respond = team.model.respond

    def at_the_cap(request):
        response = respond(request)
        response.json["usage"]["completion_tokens"] = request.json["max_tokens"]
        return response

    team.model.respond = at_the_cap
    in_order(team, FILE_IT)
    team.ask("alice", "@helper file it")
    assert (filed(team), OUTPUT in team.replies()[0]) == ([], True)


def test_a_whole_call_runs_though_the_server_gives_no_reason(team):
    in_order(team, ended(None, FILE_IT), "Filed.")
    team.ask("alice", "@helper file it")
    assert (team.replies(), len(filed(team))) == (["Filed."], 1)


@pytest.mark.parametrize(
    ("vendor", "answer"),
    [
        ("openai", {"refusal": "I cannot help."}),
        ("local", {"refusal": "I cannot help."}),
        ("google", Response(200, {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}})),
    ],
)
def test_a_refusal_outside_the_finish_reason_is_named(team, vendor, answer):
    use(team, vendor)
    in_order(team, answer)
    team.ask("alice", "@helper how?")
    assert DECLINED in team.replies()[0]


def test_a_model_that_keeps_being_cut_off_answers_from_what_it_had_found(team):
    in_order(team, call("github_get_issue"), *[ended("length", cut_off(FILE_IT))] * 3, "It is step three.")
    team.ask("alice", "@helper file it")
    assert team.replies() == [f"{INCOMPLETE}{OUTPUT}.\n\nIt is step three."]


def test_a_cut_off_call_in_a_stored_checkpoint_does_not_run(team, later):
    in_order(team, call("github_get_issue"), Response(500), "Never mind.")
    team.ask("alice", "@helper file it")
    stored = [
        {
            "kind": "request",
            "instructions": "Old.",
            "parts": [{"part_kind": "user-prompt", "content": "File it"}],
        },
        {
            "kind": "response",
            "finish_reason": "length",
            "parts": [
                {
                    "part_kind": "tool-call",
                    "tool_name": "github_create_issue",
                    "args": {"title": "Ne"},
                    "tool_call_id": "1",
                }
            ],
        },
    ]
    with sqlite3.connect(team.state / "ghconv.db") as db:
        db.execute("UPDATE turns SET transcript = ?", [json.dumps(stored)])
    later(minutes=1)
    team.work()
    assert (filed(team), team.replies()) == ([], ["Never mind."])
    assert "limit on output" in team.model.prompts[-1].messages[-1]["content"]


def review(team):
    pull = team.github.propose(team.repo, "bob", "A", {"a.py": "x = 1 / 0\n"})
    team.github.take_hooks()
    team.ask("alice", "@helper /review", pull)
    return team.replies(pull)[-1]


@pytest.mark.parametrize(("vendor", "word"), [("anthropic", "refusal"), ("local", "length"), ("local", None)])
def test_a_review_that_breaks_off_is_tried_again(team, vendor, word):
    use(team, vendor)
    found = call("report_finding", path="a.py", line=1, severity="high", body="It divides by zero.")
    in_order(team, ended(word, "I see"), found, "Done")
    assert "holding 1 finding" in review(team)


@pytest.mark.parametrize(
    ("vendor", "answer"),
    [
        pytest.param("anthropic", ended("max_tokens", {"reasoning_content": "Hm"}), id="in thinking"),
        pytest.param("anthropic", ended("refusal"), id="refused"),
        pytest.param("anthropic", ended("model_context_window_exceeded", "I see"), id="a full window"),
        pytest.param("openai", ended("content_filter"), id="filtered"),
        pytest.param("google", ended("MALFORMED_FUNCTION_CALL"), id="malformed"),
        pytest.param("local", ended(None), id="silent for no reason"),
        pytest.param("local", "<think>Hm, and", id="in mid-thought"),
    ],
)
def test_a_review_that_keeps_breaking_off_is_not_called_clean(team, vendor, answer):
    use(team, vendor)
    in_order(team, answer)
    reply = review(team)
    assert "no findings" not in reply
    assert "a.py" in reply
