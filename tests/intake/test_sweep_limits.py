"""What a sweep costs. `make bench` has the same at 1,000 repositories."""

import math
from datetime import timedelta

import pytest

from ghconv.domain.feeds import Quota
from ghconv.intake.cursors import Cursor
from ghconv.intake.sweep_limits import DiscussionPace, Throttle, is_quota_low, sweep_order
from ghconv.practice.loopback import Response
from tests.support.values import MORNING, a_repo

MINUTE = timedelta(minutes=1)


def cursors(count, *, active=()):
    """The first was checked longest ago."""
    return [
        Cursor(
            repo=a_repo(id=number),
            started_at=MORNING,
            checked_at=MORNING + timedelta(milliseconds=number),
            rechecked_at=MORNING,
            positions={"issues": MORNING} if number in active else {},
        )
        for number in range(count)
    ]


@pytest.mark.parametrize(
    ("known", "hinted", "talking", "minutes", "order"),
    [
        pytest.param(cursors(100), {99}, (), 1, range(100), id="up to a hundred are all read"),
        pytest.param(cursors(250), (), (), 1, range(100), id="of more, the longest unread"),
        pytest.param(cursors(250), (), (), 13, range(250), id="all that are overdue"),
        pytest.param(cursors(250), {249}, {200}, 1, [249, 200, *range(100)], id="search, then a session"),
        pytest.param(
            cursors(250, active={200}), (), (), 1, [200, *range(100)], id="one that was just active"
        ),
        pytest.param(cursors(250), range(200, 250), (), 1, [*range(200, 225), *range(100)], id="a flood"),
    ],
)
def test_which_repositories_a_sweep_reads(known, hinted, talking, minutes, order):
    chosen = sweep_order(known, hinted, talking, MORNING + minutes * MINUTE)
    assert [cursor.repo.id for cursor in chosen] == list(order)


@pytest.mark.parametrize(
    ("quota", "routine", "is_low"),
    [
        pytest.param(None, True, False, id="unknown"),
        pytest.param(Quota(5000, 0, MORNING), True, False, id="reset by now"),
        pytest.param(Quota(5000, 500, MORNING + MINUTE), False, False, id="a tenth is left"),
        pytest.param(Quota(5000, 499, MORNING + MINUTE), False, True, id="less than a tenth"),
        pytest.param(Quota(5000, 2530, MORNING + MINUTE), True, False, id="a routine round, over half left"),
        pytest.param(Quota(5000, 2500, MORNING + MINUTE), True, True, id="a routine round, half left"),
    ],
)
def test_when_the_sweep_leaves_the_quota_to_replies(quota, routine, is_low):
    assert is_quota_low(quota, MORNING, routine=routine) == is_low


async def test_a_throttle_allows_so_many_requests_a_minute(later):
    throttle = Throttle()
    for _ in range(280):
        await throttle.take()
    assert not throttle.must_wait()
    throttle.on = True
    assert throttle.must_wait()
    later(minutes=1)
    assert not throttle.must_wait()


@pytest.mark.parametrize(
    ("allowance", "minutes", "filled"),
    [
        pytest.param(0, 1, 30, id="a minute"),
        pytest.param(-50, 1, -20, id="a debt is paid off"),
        pytest.param(900, 0, 30, id="what was not spent is not saved"),
        pytest.param(0, 600, 900, id="a long stop"),
        pytest.param(0, -5, 0, id="the clock was set back"),
    ],
)
def test_the_points_that_time_earns(allowance, minutes, filled):
    pace = DiscussionPace(MORNING, allowance)
    pace.fill(MORNING + minutes * MINUTE)
    assert pace.allowance == filled


@pytest.mark.parametrize(("points", "minutes", "rests"), [(9, 0, False), (70, 13, True), (70, 14, False)])
def test_a_long_discussion_rests_for_as_long_as_it_has_cost(points, minutes, rests):
    pace = DiscussionPace(MORNING)
    pace.record_length("1/2", points)
    pace.fill(MORNING + minutes * MINUTE)
    assert ("1/2" in pace.resting) == rests


def test_a_batch_shrinks_after_a_failure_and_grows_again():
    pace = DiscussionPace(MORNING)
    pace.record_failed_look(7)
    assert pace.batch_size == 3
    pace.record_look(1, None)
    assert pace.batch_size == 6


def fill(listener, count):
    repos = [listener.github.add_repo(f"acme/r{number}", alice="write") for number in range(count - 1)]
    listener.configure(allowed_repos=["acme/*"])
    return repos


def statuses(listener, **span):
    """Sweeps, and returns GitHub's answer to each request."""
    listener.github.log.clear()
    listener.poll(**span)
    return [response.status for _, response in listener.github.log if response]


def test_an_idle_repository_costs_two_free_requests_and_two_after_a_rotation(listener):
    listener.poll()
    listener.say("alice", "@helper hello")
    for _ in range(3):
        listener.poll(minutes=61)
    # Every ten minutes a third one asks whether Discussions have been switched on.
    assert statuses(listener, minutes=61) == [304, 304, 304]
    assert statuses(listener, minutes=1) == [304, 304]
    listener.configure(token=listener.github.add_token("helper"))
    assert statuses(listener, minutes=1) == [200, 200]
    listener.say("alice", "@helper again")
    assert listener.poll(minutes=1).stored == 1


def test_each_of_a_few_repositories_costs_two_free_requests_and_their_list_one(listener):
    fill(listener, 3)
    for _ in range(2):
        listener.poll()
    assert statuses(listener, minutes=1) == [304] * 7


@pytest.mark.parametrize(
    "count", [pytest.param(8, id="at a small scale"), pytest.param(250, marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(("search_works", "rounds"), [(True, 1), (False, 3)])
def test_search_brings_a_repository_forward_and_the_lists_find_it_anyway(
    request, listener, count, search_works, rounds
):
    if count < 100:
        request.getfixturevalue("few_is_three")
    listener.become_an_app()
    repos = fill(listener, count)
    listener.github.interfere("graphql", Response(502), times=0 if search_works else math.inf)
    listener.poll(minutes=1)
    mention = listener.github.open(repos[-1], "alice", "A", "@helper hello")
    pull = listener.github.propose(repos[-2], "alice", "B", {}, labels=["ai-review"])
    for _ in range(rounds):
        assert listener.events(mention) == []
        assert len(statuses(listener, minutes=1)) <= 300
        assert sum("search(" in str(asked.json) for asked, _ in listener.github.log) == 1
    assert listener.events(mention)
    assert listener.events(pull)


def test_a_thread_with_a_session_is_read_without_waiting_for_search(listener, few_is_three):
    repos = fill(listener, 8)
    listener.github.interfere("graphql", Response(502), times=math.inf)
    listener.poll()
    thread = listener.github.open(repos[-1], "alice", "A")
    listener.ask("alice", "@helper one", thread)
    listener.say("alice", "@helper two", thread)
    listener.sweep(minutes=1)
    assert listener.asked(thread) == ["@helper one", "@helper two"]


def test_a_routine_round_is_put_off_once_half_the_quota_is_spent(listener, few_is_three):
    fill(listener, 4)
    listener.github.quota = 60
    listener.poll()
    report = listener.poll()
    assert report.put_off
    assert report.swept == []


def test_the_sweep_leaves_quota_for_replies(echo):
    fill(echo, 50)
    echo.github.quota = 100
    echo.poll()
    echo.say("alice", "@helper hello")
    echo.deliver()
    echo.github.spent.clear()
    assert echo.poll().put_off
    echo.work()
    assert echo.replies() == ["Re: hello"]


@pytest.mark.parametrize(("is_an_app", "swept"), [(True, 6), (False, 3)], ids=["an App", "a token"])
def test_the_sweeps_limits_are_counted_for_each_installation(listener, few_is_three, is_an_app, swept):
    fill(listener, 3)
    for number in range(3):
        listener.github.add_repo(f"other/r{number}", helper="write")
    listener.configure(allowed_repos=["acme/*", "other/*"])
    if is_an_app:
        listener.become_an_app("acme", "other")
    listener.poll()
    assert len(listener.poll(minutes=1).swept) == swept
