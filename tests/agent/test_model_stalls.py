"""A model that says nothing or repeats itself is not taken at its word, and its outage costs little."""

from datetime import timedelta

import pytest
from pydantic_ai.messages import ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart

from ghconv.agent.budget import OutageStep as Step
from ghconv.agent.budget import step_in_an_outage
from ghconv.agent.endings import repeated_steps
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.model import together
from tests.agent.test_budget import at_full_length, spent
from tests.support.models import INCOMPLETE, add_files, in_order, until_notice
from tests.support.ruled import TRIAGE

PRICE = {"input": 5, "output": 25}
TOLD = "You keep repeating calls"
READS = [call("github_get_file", path=f"f{number}.py") for number in range(4)]


def review(team):
    pull = team.github.propose(team.repo, "bob", "A", {"a.py": "x = 1 / 0\n"})
    team.ask("alice", "@helper /review", pull)
    return team.replies(pull)[0].lower()


@pytest.mark.parametrize(
    ("before", "nothing"), [([], ""), ([], "<!-- Done -->"), ([call("github_get_issue")], " \n")]
)
def test_a_review_that_is_answered_with_nothing_is_tried_again_and_not_called_clean(team, before, nothing):
    in_order(team, *before, nothing)
    reply = review(team)
    assert len(team.model.prompts) == len(before) + 2
    assert "`a.py` (the model gave an empty answer)" in reply
    assert "no findings" not in reply


def test_a_review_that_concludes_on_its_second_try_counts(team):
    in_order(team, "", "Done")
    assert "no findings" in review(team)


def test_a_rule_whose_model_says_nothing_at_all_shows_in_status(ruled):
    ruled.rules(TRIAGE)
    in_order(ruled, "")
    issue = ruled.github.open(ruled.repo, "mallory", "It crashes", "At start.")
    ruled.hear()
    assert ruled.replies(issue) == []
    assert "empty answer" in ruled.cli("status").out


@pytest.mark.parametrize(
    "cycle",
    [READS[:1], READS, [together(*READS[:2]), READS[2]], [call("look")]],
    ids=["one read", "four in turn", "some together", "an unknown tool"],
)
def test_a_model_that_goes_round_in_circles_is_told_and_then_stopped(team, cycle):
    add_files(team, 4, lines=3)
    prompts = team.model.prompts
    team.model.script = lambda prompt: cycle[len(prompts) % len(cycle)] if prompt.tools else "So far."
    team.ask("alice", "@helper go")
    assert team.replies() == [f"{INCOMPLETE}the model kept repeating the same steps.\n\nSo far."]
    assert TOLD in prompts[-3].text
    assert len(prompts) <= 20


def test_other_arguments_that_give_the_same_long_result_are_a_repetition(team):
    add_files(team, 1, lines=20)
    prompts = team.model.prompts
    team.model.script = lambda prompt: (
        call("github_get_file", path="f0.py", end_line=100 + len(prompts)) if prompt.tools else "So far."
    )
    team.ask("alice", "@helper go")
    assert "kept repeating" in team.replies()[0]


def test_a_model_that_heeds_the_warning_gives_a_whole_answer(team):
    team.model.script = lambda prompt: "Step three." if TOLD in prompt.text else call("github_get_issue")
    team.ask("alice", "@helper go")
    assert team.replies() == ["Step three."]


@pytest.mark.parametrize(("again", "count"), [("2 failed in 0.31s", 1), ("1 failed in 0.31s", 0)])
def test_a_command_that_only_took_another_time_is_a_repetition(again, count):
    messages = []
    for result in ("2 failed in 0.27s", again):
        messages.append(ModelResponse([ToolCallPart("run", {"command": "pytest"})]))
        messages.append(ModelRequest([ToolReturnPart("run", result)]))
    assert repeated_steps(messages) == count


def test_a_call_whose_result_changes_is_no_repetition(team):
    def script(prompt):
        team.say("bob", f"Remark {len(prompt.results)}")
        return call("github_get_comments") if len(prompt.results) < 5 else "Done."

    team.model.script = script
    team.ask("alice", "@helper go")
    assert TOLD not in team.model.prompts[-1].text


@pytest.mark.postgres
@pytest.mark.parametrize(("steps", "seconds"), [(8, 10), (8, 900)], ids=["80 seconds", "two hours"])
def test_an_outage_is_probed_by_one_call_and_does_not_use_up_the_day(team, later, steps, seconds):
    team.configure(model_price=PRICE, concurrency=8)
    working, team.model.script = team.model.script, lambda _: Response(504)
    threads = [team.github.open(team.repo, "alice", "A", "@helper go") for _ in range(7)]
    team.hear()
    for _ in range(steps):
        before = len(team.model.prompts)
        later(seconds=seconds)
        team.work()
        assert [prompt.max_output for prompt in team.model.prompts[before:]] in ([], [16])
    assert sum(row["usd"] for row in spent(team)) <= 1.01
    team.model.script = working
    later(minutes=6)
    team.work()
    assert [team.replies(thread)[-1] for thread in threads] == ["Re: go"] * 7


def test_a_gateways_error_page_with_status_200_does_not_use_up_the_day(team, later):
    team.configure(model_price=PRICE)
    in_order(team, Response(200, content=b"<html>Back soon</html>"))
    for _ in range(4):
        team.github.open(team.repo, "alice", "A", "@helper go")
    team.hear()
    until_notice(team, later)
    assert sum(row["usd"] for row in spent(team)) <= 1.01


def test_a_gateway_that_passes_only_the_probe_ends_each_request_and_leaves_half_the_day(team, later):
    team.configure(model_price=PRICE)
    team.model.script = lambda prompt: "OK" if prompt.max_output == 16 else Response(504)
    threads = [team.github.open(team.repo, "alice", "A", "@helper go") for _ in range(3)]
    team.hear()
    for _ in range(20):
        later(minutes=5)
        team.work()
    assert sum(row["usd"] for row in spent(team)) <= 5.05
    assert all("ask me again" in team.replies(thread)[-1].lower() for thread in threads)


def test_a_request_that_alone_keeps_timing_out_holds_up_nobody_and_is_paid_for(team, later):
    team.configure(model_price=PRICE)
    working = team.model.script
    team.model.script = lambda prompt: Response(504) if "essay" in prompt.text else working(prompt)
    team.ask("alice", "@helper an essay")
    for _ in range(5):
        later(minutes=5)
        team.work()
    assert sum(row["usd"] for row in spent(team)) > 1.5
    later(seconds=31)
    team.ask("bob", "@helper go", other := team.github.open(team.repo, "bob", "B"))
    assert team.replies(other) == ["Re: go"]


@pytest.mark.parametrize(
    ("age", "has_ended", "step"),
    [
        (5, False, Step.AWAIT_THE_PROBE),
        (5, True, Step.COME_BACK_LATER),
        (30, True, Step.PROBE),
        pytest.param(30, False, Step.PROBE, id="the probe hangs, or its process died"),
        pytest.param(-3600, True, Step.PROBE, id="the clock was set back"),
    ],
)
def test_who_probes_an_outage(age, has_ended, step):
    assert step_in_an_outage(timedelta(seconds=age), has_ended=has_ended) is step


@pytest.mark.postgres
@pytest.mark.parametrize(
    "settings",
    [{"budget": {"daily_tokens": 100_000}}, {"budget": {"daily_usd": 2}, "model_price": PRICE}],
    ids=["tokens", "dollars"],
)
def test_one_person_cannot_use_up_the_day(team, settings):
    at_full_length(team)
    team.configure(**settings)
    for _ in range(5):
        team.ask("alice", "@helper go")
    assert "today's budget" in team.replies()[-1]
    team.ask("bob", "@helper mine")
    assert team.replies()[-1] == "Re: mine"
