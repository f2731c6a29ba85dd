"""A turn that reaches a limit answers from what it has found."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import pytest

from ghconv.access.permits import Permit
from ghconv.agent.tool import tool
from ghconv.agent.turn import TurnState
from ghconv.domain.errors import ModelError, OverBudgetError
from ghconv.features.issues.tools import github_create_issue
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.model import ended
from standins.vendor_errors import openai_error
from tests.agent.lone_agent import LOOK, RECORDING, SAVE, cache_misses, look, reads, results
from tests.support.models import INCOMPLETE, VENDORS, in_order, use

PRICE = {"input": 10, "output": 30}


@pytest.mark.parametrize(
    ("vendor", "settings", "reason"),
    [
        *(
            (vendor, {"budget": {"turn_tokens": 40_000}}, "more than my budget")
            for vendor in [*VENDORS, "local"]
        ),
        ("local", {"budget": {"daily_tokens": 70_000}}, "today's budget"),
        ("local", {"budget": {"person_daily_usd": 0.8}, "model_price": PRICE}, "today's budget"),
    ],
)
def test_at_a_budget_the_last_call_answers_from_what_was_found(agent, vendor, settings, reason):
    use(agent, vendor)
    agent.configure(**settings)
    agent.model.script = reads(30)
    answer = agent.ask()
    last, spent = agent.model.prompts[-1], agent.spent()
    ((limit, amount),) = settings["budget"].items()
    assert answer.text.startswith(INCOMPLETE)
    assert reason in answer.text
    assert answer.text.endswith(f"I read {len(results(last))}.")
    assert "_0001 = " in "".join(results(last))
    assert cache_misses(agent.model.prompts[-2:]) == 0
    assert amount * 0.4 < (spent.usd if "usd" in limit else spent.tokens) <= amount


def test_the_next_turn_goes_on_from_one_that_reached_a_limit(agent):
    agent.configure(budget={"turn_tokens": 40_000})
    agent.model.script = reads(7)
    assert agent.ask().text.startswith(INCOMPLETE)
    agent.configure(budget=None)
    answer = agent.ask("go on")
    assert answer.text == "I read 7."
    assert "f0_0001" not in answer.transcript


@pytest.mark.parametrize("most", [5, pytest.param(100, marks=pytest.mark.slow)])
def test_the_calls_of_a_turn_are_limited(agent, monkeypatch, most):
    if most != 100:
        monkeypatch.setattr("ghconv.agent.agent._MOST_CALLS", most)
    agent.configure(budget={"turn_tokens": 4_000_000})
    agent.model.script = lambda p: call(f"look_{len(p.results)}") if p.tools else "So far, nothing."
    assert agent.ask().text == f"{INCOMPLETE}it took too many steps.\n\nSo far, nothing."
    assert len(agent.model.prompts) == most


def test_time_is_held_back_for_a_last_call(agent, later):
    def slow(prompt):
        later(minutes=20)
        return LOOK if prompt.tools else "It is step three."

    agent.model.script = slow
    assert agent.ask().text == f"{INCOMPLETE}it ran out of time.\n\nIt is step three."
    assert len(agent.model.prompts) == 4


def test_a_last_call_that_gives_no_answer_runs_nothing_and_names_what_was_done(agent):
    agent.configure(budget={"turn_tokens": 24_000})
    prompts = agent.model.prompts
    agent.model.script = lambda _: call(
        "github_create_issue", repo="acme/widgets", title=f"No. {len(prompts)}"
    )
    answer = agent.ask(tools=[github_create_issue])
    filed = agent.repo.threads[1:]
    assert "I did not get to an answer" in answer.text
    assert len(filed) == len(prompts) - 1
    assert answer.text.count("`github_create_issue` was done") == len(filed)


def test_work_that_nobody_waits_for_may_still_record_at_a_limit(agent):
    agent.configure(budget={"turn_tokens": 40_000})
    agent.model.script = lambda prompt: SAVE if "reached a limit" in prompt.text else call("read", name="f0")
    assert "more than my budget" in agent.ask(goal=RECORDING).broken_off
    assert agent.saved == ["The first half"]


def test_a_review_at_a_limit_may_still_report_what_it_found(team):
    team.configure(budget={"turn_tokens": 40_000})
    team.repo.git.push("main", {"long.py": "total = add(first, second)\n" * 350})
    team.github.propose(team.repo, "bob", "A", {"a.py": "x = 1 / 0\n"})
    found = call("report_finding", path="a.py", line=1, severity="high", body="It divides by zero.")
    reading = call("github_get_file", path="long.py")
    team.model.script = lambda prompt: found if "reached a limit" in prompt.text else reading
    assert team.cli("reviews", "run", "acme/widgets#2", "--json").json["held"] == 1


@pytest.mark.postgres
def test_a_prompt_only_grows_at_its_end(team):
    team.script(call("github_list_issues"))
    team.ask("alice", "@helper one")
    team.say("bob", "An aside")
    team.ask("bob", "@helper two")
    assert cache_misses(team.model.prompts) == 0
    assert len({str(prompt.request.json["tools"]) for prompt in team.model.prompts}) == 1


def test_work_that_nobody_waits_for_waits_for_tomorrows_budget_and_is_not_half_done(agent):
    agent.configure(budget={"daily_tokens": 30_000})
    agent.model.script = reads(30)
    with pytest.raises(OverBudgetError, match="daily_tokens"):
        agent.ask(goal=RECORDING)


def optional(name, left_out, description="Theirs."):
    return replace(
        look, permit=Permit(name), description=description, on_left_out=partial(left_out.__setitem__, name)
    )


def test_the_largest_optional_tool_is_left_out_of_a_small_window(agent):
    agent.configure(context_tokens=8000)
    left_out = {}
    agent.ask(tools=[look, optional("small", left_out), optional("large", left_out, "word " * 2000)])
    assert agent.model.prompts[0].tools == ["look", "small"]
    assert left_out == {"large": "the model's window has no room for it"}


def test_only_the_optional_tool_that_the_server_refuses_is_left_out(agent):
    agent.model.script = lambda prompt: openai_error(400, "Bad schema.") if "b" in prompt.tools else "Yes."
    left_out = {}
    assert agent.ask(tools=[look, *(optional(name, left_out) for name in "abc")]).text == "Yes."
    assert agent.model.prompts[-1].tools == ["look", "a", "c"]
    assert left_out == {"b": "the model's server refused a call that had it"}


@pytest.mark.parametrize(("last", "events"), [("Done.", ["answered", "closed"]), (Response(401), ["closed"])])
def test_a_toolsets_state_hears_of_the_answer_and_is_closed_however_the_turn_ends(agent, last, events):
    seen = []

    class Lamp(TurnState):
        async def after_answer(self, turn):
            seen.append("answered")
            return ""

        async def close(self):
            seen.append("closed")

    @tool()
    async def light(turn):
        turn.state(Lamp)
        return "It is on."

    in_order(agent, call("light"), last)
    with suppress(ModelError):
        agent.ask(tools=[light])
    assert seen == events


def test_a_model_that_only_ever_thinks_until_its_output_is_used_up_fails_the_turn(agent):
    agent.model.script = lambda _: ended("length", "<think>Hm")
    with pytest.raises(ModelError, match="max_output_tokens"):
        agent.ask()
