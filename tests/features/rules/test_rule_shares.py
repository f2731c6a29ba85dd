"""Strangers cannot use up what a rule has for members: its runs, its places, or the day's budget."""

import threading

import pytest

from ghconv.domain.people import GHOST
from ghconv.features.rules.firings import Counts, limit_reached
from ghconv.features.rules.occasions import Occasion
from ghconv.settings.rules import Rule
from tests.support.ruled import TRIAGE
from tests.support.team import SECRET


@pytest.mark.parametrize(
    ("limit", "by_others", "by_members", "is_a_member", "runs"),
    [
        pytest.param(50, 24, 0, False, True, id="a stranger within their half"),
        pytest.param(50, 25, 0, False, False, id="a stranger past their half"),
        pytest.param(50, 25, 24, True, True, id="a member after a flood"),
        pytest.param(50, 0, 49, True, True, id="members may use it all"),
        pytest.param(50, 25, 25, True, False, id="the limit binds members too"),
        pytest.param(50, 0, 50, False, False, id="members have left nothing"),
        pytest.param(1, 0, 0, False, True, id="a limit of one serves a stranger"),
        pytest.param(1, 1, 0, True, True, id="and then a member"),
        pytest.param(1, 1, 1, True, False, id="but only one"),
        pytest.param(0, 0, 0, True, False, id="switched off"),
    ],
)
def test_half_of_the_daily_limit_is_kept_for_members(limit, by_others, by_members, is_a_member, runs):
    rule = Rule(event="issue_opened", do="Go.", daily_limit=limit)
    counts = Counts(today=by_others + by_members, today_by_members=by_members, today_by_actor=0, chain=0)
    why_not = limit_reached(rule, Occasion(key="k", actor=GHOST, by_member=is_a_member), counts)
    assert (why_not is None) == runs


@pytest.mark.postgres
def test_a_members_issue_is_triaged_after_strangers_have_tried_to_use_up_the_limit(ruled):
    ruled.rules(TRIAGE | {"daily_limit": 4})
    flood = [ruled.github.open(ruled.repo, f"stranger{n}", "Spam") for n in range(5)]
    ruled.notice()
    assert sum(len(ruled.replies(issue)) for issue in flood) == 2
    assert ruled.replies(ruled.report("alice")) == ["Re: Triage it."]


def test_strangers_leave_half_of_the_days_tokens_to_a_members_issue(ruled):
    ruled.rules(TRIAGE, budget={"daily_tokens": 60_000}, max_output_tokens=500)
    for number in range(20):
        ruled.github.open(ruled.repo, f"stranger{number}", "Spam")
    ruled.hear()
    assert 15_000 < ruled.cli("rules", "list", "--json").json[0]["tokens"] <= 30_000
    assert ruled.replies(ruled.report("alice")) == ["Re: Triage it."]


@pytest.mark.machine_clock
def test_a_members_issue_is_triaged_while_strangers_issues_hold_their_places(ruled):
    ruled.rules(TRIAGE, concurrency=4, sweep_interval=0)
    released = threading.Event()
    ruled.model.script = lambda prompt: "Here." if "Mine" in prompt.text else released.wait(60) and "Hm."
    for number in range(4):
        ruled.github.open(ruled.repo, f"stranger{number}", "Spam")
    with ruled.start("serve", "--port", "0") as serve:
        try:
            for hook in ruled.github.take_hooks():
                hook.deliver(serve.webhook_url(), SECRET)
            serve.until(lambda: ruled.model.prompts, "a stranger's turn")
            mine = ruled.github.open(ruled.repo, "alice", "Mine")
            ruled.github.take_hooks()[0].deliver(serve.webhook_url(), SECRET)
            serve.until(lambda: ruled.replies(mine), "the member's triage")
            assert len(ruled.model.prompts) == 2
        finally:
            released.set()
