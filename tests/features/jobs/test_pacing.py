"""Any number of waiting jobs stay within a share of the forge's quota, and news is never put off."""

from datetime import timedelta

import pytest

from ghconv.domain.clock import now
from ghconv.features.jobs import pacing

SECOND, MINUTE, HOUR = timedelta(seconds=1), timedelta(minutes=1), timedelta(hours=1)


@pytest.mark.parametrize(
    ("waited", "peers", "pause", "follows_everything"),
    [
        pytest.param(0 * MINUTE, 0, 20 * SECOND, True, id="not yet stored"),
        pytest.param(MINUTE, 1, 20 * SECOND, True, id="alone and young"),
        pytest.param(8 * MINUTE, 1, 2 * MINUTE, True, id="it slows with time"),
        pytest.param(48 * HOUR, 1, 5 * MINUTE, True, id="alone and old"),
        pytest.param(MINUTE, 4, 80 * SECOND, True, id="one of a few"),
        pytest.param(MINUTE, 5, 100 * SECOND, False, id="one of more"),
        pytest.param(48 * HOUR, 90, 30 * MINUTE, False, id="one of many"),
        pytest.param(48 * HOUR, 1000, 29_000 * SECOND, False, id="one of very many"),
    ],
)
def test_the_pace(waited, peers, pause, follows_everything):
    assert pacing.pace_of(waited, peers) == pacing.Pace(pause, follows_everything)


@pytest.mark.parametrize(
    "apart", [0 * SECOND, SECOND, 10 * SECOND, MINUTE, 4 * MINUTE], ids=lambda apart: f"{apart} apart"
)
def test_a_thousand_jobs_of_any_ages_ask_for_at_most_half_of_the_quota(apart):
    at = now()
    waiting = [at - number * apart for number in range(1000)]
    looks = 0
    for since in waiting:
        earliest = pacing.peers_since(since, at)
        looks += HOUR / pacing.pace_of(at - since, sum(other >= earliest for other in waiting)).pause
    assert looks * 5 <= 2500


def test_only_long_pauses_fall_out_of_step():
    assert {pacing.out_of_step(job_id, 5 * MINUTE) for job_id in range(100)} == {5 * MINUTE}
    hours = [pacing.out_of_step(job_id, 4 * HOUR) // HOUR for job_id in range(1, 401)]
    assert [hours.count(hour) for hour in (2, 3, 4, 5)] == pytest.approx([100] * 4, abs=3)


def delays_of(old, young=0):
    at = now()
    due = dict(enumerate([at - 24 * HOUR] * old + [at - MINUTE] * young, 1))
    return pacing.delays_in_a_crowd(due, list(due.values()), at)


@pytest.mark.parametrize(
    ("old", "young", "put_off"),
    [
        pytest.param(100, 0, [], id="no crowd"),
        pytest.param(101, 0, range(11, 102), id="the most overdue look"),
        pytest.param(101, 2, range(11, 102), id="a few young ones look"),
    ],
)
def test_who_puts_a_look_off(old, young, put_off):
    assert list(delays_of(old, young)) == list(put_off)


def test_a_crowd_spreads_evenly_over_its_pause():
    hours = [delay // HOUR for delay in delays_of(900).values()]
    assert [hours.count(hour) for hour in range(7)] == pytest.approx([123] * 7, abs=3)


def looks_in(team):
    return sum(exchange.request.path.endswith("/check-runs") for exchange in team.github.log)


@pytest.mark.postgres
def test_of_a_crowd_only_some_look_and_news_is_not_put_off(team, later, monkeypatch):
    pulls = [team.github.propose(team.repo, "alice", "Add it", {"new.py": f"{n}"}) for n in range(8)]
    checks = [team.github.add_check(pull, "test", "in_progress") for pull in pulls]
    for pull in pulls:
        team.say("alice", "@helper /finish", pull)
    team.settle()
    monkeypatch.setattr(pacing, "CROWD", 2)
    monkeypatch.setattr(pacing, "_FIRST_OF_A_CROWD", 1)
    later(hours=1)
    before = looks_in(team)
    team.work()

    assert 1 <= looks_in(team) - before <= 4

    checks[-1].conclusion = "success"
    team.github.finish_workflow(team.repo, checks[-1])
    team.settle()

    assert "is ready for review" in team.replies(pulls[-1])[-1]


@pytest.mark.parametrize(("conclusion", "requests"), [("in_progress", 4), ("success", 5)])
def test_the_requests_of_one_look(team, later, conclusion, requests):
    team.finish()
    team.ci(conclusion)
    later(minutes=6)
    team.github.log.clear()
    team.work()

    assert len(team.github.log) == requests


def test_with_half_of_the_quota_used_a_job_waits_for_its_renewal(team, later):
    team.cli("sweep")
    team.finish()
    team.github.quota = 2 * max(team.github.spent.values())
    later(seconds=30)
    team.cli("sweep")
    before = looks_in(team)
    later(minutes=5)
    team.cli("sweep")

    assert looks_in(team) == before

    later(hours=1)
    team.cli("sweep")

    assert looks_in(team) > before
