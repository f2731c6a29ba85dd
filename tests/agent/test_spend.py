"""Every call is paid for from the budget, and a model's outage costs little."""

import asyncio
from datetime import timedelta

import pytest

from ghconv.agent.budget import Account, CallEstimate, OutageStep, Price, step_in_an_outage
from ghconv.agent.failures import CallError
from ghconv.agent.spend import Delay, Spend
from ghconv.domain.clock import next_day, now
from ghconv.domain.errors import OverBudgetError
from ghconv.practice.loopback import HANG_UP, Response
from tests.agent.lone_agent import LOOK, at_full_length, change_responses
from tests.support.models import in_order
from tests.support.values import some_settings

PRICE = {"input": 5, "output": 25}
CALL = CallEstimate(input_tokens=3000, output_tokens=8000, price=Price(0.015, 0.000025))
PROBE = CallEstimate(input_tokens=20, output_tokens=16, price=Price(0.0001, 0.000025))


class Ledger:
    """Reserves calls in a real store, each for a turn of its own."""

    def __init__(self, store, **budget):
        self.spend, self.limits, self.turns = Spend(store), some_settings(budget=budget).budget.limits, 0

    async def reserve(self, person="alice"):
        self.turns += 1
        account = Account(turn=f"turn:{self.turns}", person=person, repo=None, thread=None)
        return await self.spend.reserve(account, "a model", self.limits, CALL, PROBE)

    async def settle_in_full(self, reservation):
        output = reservation.output_tokens
        await self.spend.settle(reservation, CALL.input_tokens + output, CALL.usd(output))

    async def use_up(self, person):
        """Returns the error that ends a person's calls."""
        with pytest.raises(OverBudgetError) as refusal:
            for _ in range(100):
                await self.settle_in_full(await self.reserve(person))
        return refusal.value


@pytest.mark.postgres
@pytest.mark.parametrize(
    ("limit", "amount", "column"), [("daily_tokens", 30_000, "tokens"), ("daily_usd", 0.6, "usd")]
)
async def test_turns_at_once_cannot_overshoot(store, limit, amount, column):
    ledger = Ledger(store, **{limit: amount})
    at_once = await asyncio.gather(*(ledger.reserve() for _ in range(10)))
    assert Delay.FOR_OTHER_CALLS in at_once
    for reservation in at_once:
        if reservation is not Delay.FOR_OTHER_CALLS:
            await ledger.settle_in_full(reservation)
    await ledger.use_up("alice")
    (spent,) = await ledger.spend.usage("day", 1)
    assert amount * 0.8 < getattr(spent, column) <= amount


@pytest.mark.postgres
@pytest.mark.parametrize(
    "budget",
    [{"daily_tokens": 100_000}, {"daily_usd": 2}, {"person_daily_usd": 0.3}],
    ids=lambda b: next(iter(b)),
)
async def test_one_person_cannot_use_up_the_day(store, budget):
    ledger = Ledger(store, **budget)
    assert (await ledger.use_up("alice")).resets
    await ledger.settle_in_full(await ledger.reserve("bob"))
    assert [row.name for row in await ledger.spend.usage("person", 1)] == ["alice", "bob"]


def test_a_reservation_delays_others_but_does_not_defer_them(agent):
    agent.configure(budget={"daily_tokens": 22_000})
    turns = [agent.asking() for _ in range(3)]

    async def at_once():
        return await asyncio.gather(*turns)

    assert [answer.text for answer in agent.run(at_once())] == ["Re: go"] * 3


def test_model_price_makes_the_dollar_limits_bind(agent):
    at_full_length(agent.model)
    agent.configure(model_price={"input": 2, "output": 10}, budget={"daily_usd": 0.05})
    agent.ask()
    with pytest.raises(OverBudgetError, match="daily_usd"):
        agent.ask()
    assert 0.04 < agent.spent().usd <= 0.05


def test_a_call_is_booked_by_the_servers_count_and_cached_input_counts_for_less(agent):
    usage = {"prompt_tokens": 2400, "prompt_tokens_details": {"cached_tokens": 600}, "completion_tokens": 100}
    change_responses(agent.model, lambda answer, request: answer["usage"].update(usage))
    agent.configure(model_price={"input": 2, "output": 10, "cached": 0.5})
    agent.call()
    assert agent.spent().usd == pytest.approx(0.0049)
    assert agent.spent().tokens == 2050


@pytest.mark.parametrize(("status", "counted"), [(429, False), (504, True)])
def test_a_call_that_may_have_run_counts_in_full(agent, status, counted):
    in_order(agent, Response(status))
    with pytest.raises(CallError):
        agent.ask()
    assert (agent.spent().tokens > 8192) == counted


def test_retries_count(agent):
    in_order(agent, Response(500), "", "At last.")
    with pytest.raises(CallError):
        agent.ask()
    assert agent.ask().text == "At last."
    assert agent.spent().calls == 3


@pytest.mark.postgres
def test_a_request_over_the_days_budget_is_told_once_and_answered_after_the_reset(team, later):
    at_full_length(team.model)
    team.configure(budget={"daily_tokens": 14_000})
    team.ask("alice", "@helper one")
    team.ask("alice", "@helper two")
    team.ask("alice", "@helper /status")
    assert team.cli("sweep").code == 0
    first, told, status = team.replies()
    assert first == "Re: one"
    assert "over today's budget" in told
    assert "queued: 1" in status
    assert len(team.model.prompts) == 1
    later(seconds=(next_day(now()) - now()).total_seconds() + 1)
    team.work()
    assert team.replies()[3:] == ["Re: two"]


@pytest.mark.postgres
def test_a_raised_budget_answers_at_once_and_the_delay_is_not_told_again(team, later):
    team.configure(budget={"daily_tokens": 1})
    team.ask("alice", "@helper hello")
    later(days=1)
    team.cli("sweep")
    team.configure(budget={"daily_tokens": 100_000})
    team.cli("sweep")
    assert "once that is raised" in team.replies()[0]
    assert team.replies()[1:] == ["Re: hello"]


@pytest.mark.postgres
def test_one_persons_budget_holds_up_nobody_else(team):
    at_full_length(team.model)
    team.configure(model="gpt-4o", budget={"person_daily_usd": 0.08})
    for login, text in (("alice", "one"), ("alice", "two"), ("bob", "three")):
        team.ask(login, f"@helper {text}")
    assert [reply[:9] for reply in team.replies()] == ["Re: one", "Sorry, @a", "Re: three"]
    assert {row["person"] for row in team.cli("usage", "--by", "person", "--json").json} == {"alice", "bob"}


@pytest.mark.postgres
def test_a_model_with_no_price_is_bound_by_tokens_and_never_shown_as_free(team):
    at_full_length(team.model)
    team.configure(budget={"turn_tokens": 30_000})
    in_order(team, LOOK)
    team.ask("alice", "@helper go")
    (row,) = team.cli("usage", "--by", "thread", "--json").json
    assert row["thread"] == "acme/widgets#1"
    assert row["usd"] is None
    assert 25_000 < row["tokens"] <= 30_000
    assert "more than my budget" in team.replies()[0]
    assert "no known price" in team.cli("usage").out


def test_a_review_that_runs_out_of_budget_names_what_it_did_not_read(team):
    at_full_length(team.model)
    team.configure(budget={"turn_tokens": 40_000})
    team.github.propose(team.repo, "bob", "A", {f"{number}.py": "x = 1\n" * 1000 for number in range(5)})
    last = team.cli("reviews", "run", "acme/widgets#2", "--json").json["not_read"][-1]
    assert last["path"] == "4.py"
    assert last["why"] == "over budget.turn_tokens"


@pytest.mark.postgres
def test_pause_and_resume_lose_nothing(team):
    team.cli("sweep")
    team.cli("pause")
    team.ask("alice", "@helper one")
    team.say("alice", "@helper two")
    assert team.cli("sweep").code == 0
    assert team.writes() == []
    assert team.model.prompts == []
    team.cli("resume")
    team.cli("sweep")
    assert team.replies() == ["Re: one", "Re: two"]


@pytest.mark.parametrize(
    ("age", "has_ended", "step"),
    [
        (5, False, OutageStep.AWAIT_THE_PROBE),
        (5, True, OutageStep.COME_BACK_LATER),
        (30, True, OutageStep.PROBE),
        pytest.param(30, False, OutageStep.PROBE, id="the probe hangs, or its process died"),
        pytest.param(-3600, True, OutageStep.PROBE, id="the clock was set back"),
    ],
)
def test_who_probes_an_outage(age, has_ended, step):
    assert step_in_an_outage(timedelta(seconds=age), has_ended=has_ended) is step


def failures_of(agent, count, text="go"):
    """Makes so many calls, and returns the error of each that fails."""
    failures = []
    for _ in range(count):
        try:
            agent.call(text)
        except CallError as error:
            failures.append(error)
    return failures


@pytest.mark.postgres
@pytest.mark.parametrize(("seconds", "probes"), [(10, 2), (900, 8)], ids=["80 seconds", "two hours"])
def test_an_outage_is_probed_by_one_call_and_does_not_use_up_the_day(agent, later, seconds, probes):
    agent.configure(model_price=PRICE)
    in_order(agent, Response(504))
    failures = failures_of(agent, 4)
    for _ in range(8):
        later(seconds=seconds)
        failures += failures_of(agent, 2)
    assert [failure.outage for failure in failures] == [True] * 20
    assert [prompt.max_output for prompt in agent.model.prompts] == [32_000] * 3 + [16] * probes
    assert agent.spent().usd <= 1.01
    in_order(agent, "Back.")
    later(seconds=31)
    assert failures_of(agent, 2) == []


def test_the_requests_that_an_outage_held_up_are_all_answered(team, later):
    team.configure(concurrency=8)
    working, team.model.script = team.model.script, lambda _: Response(504)
    threads = [team.github.open(team.repo, "alice", "A", "@helper go") for _ in range(4)]
    team.hear()
    team.model.script = working
    later(minutes=6)
    team.work()
    assert [team.replies(thread)[-1] for thread in threads] == ["Re: go"] * 4


def test_a_gateways_error_page_with_status_200_does_not_use_up_the_day(agent, later):
    agent.configure(model_price=PRICE)
    in_order(agent, Response(200, content=b"<html>Back soon</html>"))
    for _ in range(4):
        failures_of(agent, 4)
        later(minutes=1)
    assert agent.spent().usd <= 1.01


def test_a_gateway_that_passes_only_the_probe_fails_each_request_and_leaves_half_the_day(agent, later):
    agent.configure(model_price=PRICE)
    agent.model.script = lambda prompt: "OK" if prompt.max_output == 16 else Response(504)
    after_a_probe = []
    for _ in range(6):
        failures_of(agent, 3)
        later(minutes=5)
        after_a_probe += failures_of(agent, 1)
    # Such a failure counts against its request, which therefore ends.
    assert [failure.outage for failure in after_a_probe] == [False] * 6
    assert 1.5 < agent.spent().usd <= 5.05


def test_a_request_that_alone_keeps_timing_out_holds_up_nobody(agent, later):
    agent.model.script = lambda prompt: Response(504) if "essay" in prompt.text else "Yes."
    for _ in range(6):
        failures_of(agent, 1, "an essay")
        later(minutes=5)
    assert agent.ask(login="bob").text == "Yes."


@pytest.mark.parametrize("answer", [Response(504), HANG_UP], ids=["504", "hung up"])
def test_a_call_that_may_be_billed_is_not_made_again_for_a_minute(agent, answer):
    in_order(agent, answer)
    (failure,) = failures_of(agent, 1)
    assert failure.retry_after == 60
    assert agent.spent().tokens > 32_000


def test_such_calls_do_not_use_up_the_requests_budget(team, later):
    team.configure(budget={"turn_tokens": 70_000})
    working, team.model.script = team.model.script, lambda _: Response(504)
    team.ask("alice", "@helper hello")
    for _ in range(2):
        later(minutes=5)
        team.work()
    team.model.script = working
    later(minutes=6)
    team.work()
    assert team.replies()[1:] == ["Re: hello"]
    assert team.messages()[0]["tokens"] > 70_000
