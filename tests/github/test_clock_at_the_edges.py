"""What is remembered of GitHub lasts no longer when the wall clock is set back."""

import asyncio
import time
from datetime import timedelta

import pytest

from ghconv.db.cache import Cache
from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.people import Role, Standing
from ghconv.github.connection import connect
from ghconv.practice.loopback import Response
from ghconv.settings import load_settings

REPO = "acme/widgets"


@pytest.fixture
def really_later(later, monkeypatch):
    """Lets time pass on the monotonic clock as well as on the wall."""

    def wait(*, minutes):
        before = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: before() + minutes * 60)
        later(minutes=minutes)

    return wait


@pytest.fixture
def connected(team, later):
    """Gives one lasting connection to the practice GitHub, and a way to await its calls."""
    with asyncio.Runner() as runner:
        connection = connect(load_settings())
        github = runner.run(connection.__aenter__())
        yield github, runner.run
        runner.run(connection.__aexit__(None, None, None))


@pytest.fixture
def app(team):
    return team.become_an_app()


@pytest.fixture
def cache(tmp_path, later):
    yield (cache := Cache(tmp_path / "cache"))
    cache.close()


def run_into_a_limit(team, connected, *, minutes):
    github, run = connected
    team.github.interfere("GET .*/widgets$", Response(429, {}, {"Retry-After": str(minutes * 60)}))
    with pytest.raises(GitHubError) as raised:
        run(github.repo(REPO))
    assert raised.value.code is Code.RATE_LIMITED


@pytest.mark.parametrize("role", [Role.UNKNOWN, Role.STRANGER, Role.MEMBER])
def test_a_role_from_the_future_is_not_believed(cache, later, role):
    cache.keep_standing("alice", standing := Standing(role, "a reason"))
    assert cache.standing("alice") == standing
    later(hours=-1)
    assert cache.standing("alice") is None


@pytest.mark.parametrize("role", [Role.UNKNOWN, Role.MEMBER])
def test_a_role_does_not_come_back_when_the_clock_catches_up(cache, later, really_later, role):
    cache.keep_standing("alice", Standing(role, "a reason"))
    later(hours=-1)
    really_later(minutes=60.5)
    assert cache.standing("alice") is None


def test_a_role_that_is_looked_up_after_the_step_is_kept_as_usual(cache, later, really_later):
    later(hours=-1)
    cache.keep_standing("alice", standing := Standing(Role.MEMBER, "a reason"))
    really_later(minutes=29)
    assert cache.standing("alice") == standing


def test_a_rate_limit_from_the_future_is_over_for_good(team, connected, later):
    github, run = connected
    run_into_a_limit(team, connected, minutes=1)
    later(hours=-1)
    assert run(github.repo(REPO)).name == REPO
    later(hours=1)
    assert run(github.repo(REPO)).name == REPO


def test_a_long_rate_limit_ends_on_time(team, connected, later, really_later):
    github, run = connected
    run_into_a_limit(team, connected, minutes=90)
    really_later(minutes=70)
    later(hours=-1)
    with pytest.raises(GitHubError) as raised:
        run(github.repo(REPO))
    assert raised.value.retry_after_ms <= 20 * 60_000


def test_a_quota_from_the_future_does_not_hold_back_the_sweep(connected, later):
    github, run = connected
    run(github.repo(REPO))
    assert run(github.quota(REPO)) is not None
    later(hours=-1)
    assert run(github.quota(REPO)) is None


def test_an_installation_from_the_future_is_looked_up_again(team, app, connected, later):
    github, run = connected
    run(github.repo(REPO))
    later(hours=-1)
    run(github.repo(REPO))
    assert len(team.requests("widgets/installation")) == 2


def test_an_app_goes_on_when_only_our_clock_is_set_back(team, app, connected, later):
    github, run = connected
    run(github.repo(REPO))
    later(minutes=-50)  # The practice GitHub ends new tokens an hour from now by our clock.
    team.github.clock_offset = timedelta(minutes=50)
    team.github.tokens.clear()
    assert run(github.repo(REPO)).name == REPO
