"""A cached role lasts no longer when the wall clock is set back."""

from contextlib import closing

import pytest

from ghconv.db.cache import Cache
from ghconv.domain.people import Role, Standing


@pytest.fixture
def cache(tmp_path, later):
    with closing(Cache(tmp_path / "cache")) as cache:
        yield cache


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
    really_later(seconds=3630)
    assert cache.standing("alice") is None


def test_a_role_that_is_looked_up_after_the_step_is_kept_as_usual(cache, later, really_later):
    later(hours=-1)
    cache.keep_standing("alice", standing := Standing(Role.MEMBER, "a reason"))
    really_later(seconds=29 * 60)
    assert cache.standing("alice") == standing
