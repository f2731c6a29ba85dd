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
        pytest.param(48 * HOUR, 900, 5 * HOUR, False, id="one of very many"),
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


@pytest.mark.parametrize(
    ("peers", "due", "is_put_off"),
    [
        pytest.param(1000, 100, False, id="no crowd"),
        pytest.param(1000, 101, True, id="a crowd"),
        pytest.param(1, 1000, False, id="a young job in a crowd"),
    ],
)
def test_who_puts_a_look_off(peers, due, is_put_off):
    assert bool(pacing.delay_in_a_crowd(7, pacing.pace_of(MINUTE, peers), due)) is is_put_off


def test_a_crowd_spreads_evenly_over_its_pause():
    pace = pacing.pace_of(HOUR, 900)
    hours = [pacing.delay_in_a_crowd(job_id, pace, 900) // HOUR for job_id in range(1, 901)]
    assert [hours.count(hour) for hour in range(5)] == pytest.approx([180] * 5, abs=3)


def looks_in(team):
    return sum(exchange.request.path.endswith("/check-runs") for exchange in team.github.log)


def test_in_a_crowd_a_look_is_put_off_but_news_is_not(team, later, monkeypatch):
    team.finish()
    monkeypatch.setattr(pacing, "_CROWD", 0)
    monkeypatch.setattr(pacing, "_FEW", 0)
    later(hours=1)
    before = looks_in(team)
    team.work()

    assert looks_in(team) == before

    team.ci("success")

    assert not team.pull.draft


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
