"""A rule is set off within its limits, and strangers cannot use up what it has for members."""

from dataclasses import replace
from datetime import timedelta
from itertools import count

import pytest

from ghconv.db.problems import Problems
from ghconv.domain.clock import now
from ghconv.domain.messages import CiFailed, LabelAdded, Pushed, Scheduled
from ghconv.domain.people import GHOST, Person
from ghconv.domain.tasks import Task, TaskState, Work
from ghconv.engine.events import Events
from ghconv.engine.tasks import Tasks
from ghconv.features.rules.firings import (
    MOST_ADDITIONS,
    Counts,
    Firings,
    key_of_a_push,
    keys_of_twins,
    limit_reached,
    set_off,
    task_key,
)
from ghconv.features.rules.occasions import Occasion
from ghconv.settings.rules import Rule
from tests.features.rules.listener import HOURLY, rule
from tests.support.ruled import CI, TRIAGE
from tests.support.values import ALICE, MALLORY, MORNING, a_principal, a_thread

pytestmark = pytest.mark.postgres
FIXER = Person("fixer[bot]", 9, is_bot=True)


class Firer:
    """Sets rules off in a store. Each time has an event of its own."""

    def __init__(self, store, run):
        self.store, self.run, self._numbers = store, run, count()

    def __call__(self, written, actor=ALICE, act=None, key=None):
        """Returns the task, or why there is none."""
        number = next(self._numbers)
        message = (act or Pushed(f"{number}")).message(a_thread(), actor, now(), f"https://run/{number}")
        return self.for_message(message, written, key)

    def for_message(self, message, written, key):
        actor = message.author
        self.run(Events(self.store).append(message, "webhook"))
        (event,) = self.run(Events(self.store).with_keys([message.key]))
        occasion = Occasion(
            key=key or message.key, actor=actor, by_member=actor == ALICE, by_bot=actor.is_bot
        )
        return self.run(self.store.write(lambda db: set_off(db, event, Rule(**written), occasion)))

    def end(self, task, *, after_a_turn=True):
        tasks = Tasks(self.store)
        if after_a_turn:
            task = self.run(tasks.begin(task, None))
        self.run(tasks.end(task, TaskState.DONE, ""))

    def problems(self):
        return [problem.detail for problem in self.run(Problems(self.store).find("rule:")).values()]


@pytest.fixture
def fire(store, run, later):
    return Firer(store, run)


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
    limited = Rule(**TRIAGE, daily_limit=limit)
    counts = Counts(today=by_others + by_members, today_by_members=by_members, today_by_actor=0, chain=0)
    why_not = limit_reached(limited, Occasion(key="k", actor=GHOST, by_member=is_a_member), counts)
    assert (why_not is None) == runs


def test_a_flood_stays_within_the_limits_and_leaves_room_for_a_member(fire):
    triage, strangers = TRIAGE | {"daily_limit": 10}, [Person(f"stranger{n}", 100 + n) for n in range(3)]
    outcomes = {each.login: [fire(triage, each) for _ in range(4)] for each in strangers}
    times = [len([each for each in found if isinstance(each, Task)]) for found in outcomes.values()]
    assert times == [3, 2, 0]
    assert outcomes["stranger0"][-1] == "stranger0 is not a member, and has set it off 3 times today"
    assert "have used their half of its daily_limit of 10" in outcomes["stranger2"][0]
    assert isinstance(fire(triage, ALICE), Task)
    assert fire.run(Firings(fire.store).today(Rule(**triage)))[0] == 6


def test_a_limit_and_the_problem_that_it_causes_last_for_the_day(fire, later):
    triage = TRIAGE | {"daily_limit": 1}
    fire(triage, MALLORY)
    for _ in range(2):
        assert fire(triage, MALLORY) == "it has reached its daily_limit of 1"
    (problem,) = fire.problems()
    assert "the latest in acme/widgets#1, since it has reached its daily_limit of 1" in problem
    later(days=1, seconds=1)
    assert fire.problems() == []
    assert isinstance(fire(triage, MALLORY), Task)


def test_a_rule_that_is_switched_off_drops_events_without_a_problem(fire):
    assert fire(TRIAGE | {"daily_limit": 0}) == "it has reached its daily_limit of 0"
    assert fire.problems() == []


@pytest.mark.parametrize("person", ["sets it off", "asks"])
def test_a_chain_of_bots_ends_until_a_person_acts(fire, person):
    pushes = rule("pull_request_pushed", name="pushes")
    for _ in range(3):
        assert isinstance(fire(pushes, FIXER), Task)
    assert fire(pushes, FIXER).endswith("so it waits for a person to act")
    if person == "sets it off":
        fire(pushes, ALICE)
    else:
        fire.run(Tasks(fire.store).request("asked", Work(kind="turn"), a_thread(), a_principal(), "terminal"))
    assert isinstance(fire(pushes, FIXER), Task)


def test_an_occasion_counts_once(fire):
    fire(TRIAGE, key="the opening")
    assert fire(TRIAGE, key="the opening") == "it has been set off for this already"


def test_a_schedule_waits_for_its_earlier_time(fire, later):
    fire(HOURLY, act=Scheduled("hourly"))
    later(hours=1)
    assert fire(HOURLY, act=Scheduled("hourly")) == "it is still at work for an earlier time"


def fail(fire, written=CI):
    return fire(written, act=CiFailed("a" * 40), key="the commit")


def test_workflows_that_fail_together_share_one_task(fire):
    fail(fire)
    assert fail(fire) == "the answer for this commit is still to come, and will cover this"


def test_a_failure_that_needed_no_answer_does_not_use_up_the_commits(fire):
    fire.end(first := fail(fire), after_a_turn=False)
    assert fail(fire).key == first.key


def test_additions_have_a_limit_of_their_own_and_status_says_so(fire):
    once_a_day = CI | {"daily_limit": 1}
    for _ in range(1 + MOST_ADDITIONS):
        fire.end(last := fail(fire, once_a_day))
    assert last.key == f"rule:ci:the commit+{MOST_ADDITIONS}"
    why = fail(fire, once_a_day)
    assert why == f"its answer for this commit has been added to {MOST_ADDITIONS} times"
    assert why in fire.problems()[0]


@pytest.mark.parametrize(
    ("earlier", "key"),
    [
        pytest.param(["b"], "a", id="a new head"),
        pytest.param(["b", "a"], "a", id="the same push again"),
        pytest.param(["a", "b"], "a~1", id="a head that comes back"),
        pytest.param(["a", "b", "a~1"], "a~1", id="that push again"),
        pytest.param(["a", "b", "a~1", "b~1"], "a~2", id="a head that comes back twice"),
    ],
)
def test_a_head_gets_a_new_key_each_time_that_it_comes_back(earlier, key):
    assert key_of_a_push("a", earlier) == key


def test_only_an_act_with_no_time_of_its_own_has_twins():
    triage, label = Rule(**TRIAGE), LabelAdded("bug").message(a_thread(), ALICE, MORNING)
    twin = replace(label, created_at=MORNING - timedelta(seconds=10))
    assert task_key(triage, twin.key) in keys_of_twins(triage, label)
    assert task_key(triage, label.key) not in keys_of_twins(triage, label)
    assert keys_of_twins(triage, Pushed("a").message(a_thread(), ALICE, MORNING)) == []


def test_a_run_that_was_stored_under_two_keys_sets_a_rule_off_once(fire):
    failure = CiFailed("a" * 40).message(a_thread(), ALICE, MORNING, "https://run")
    fire.end(fire.for_message(failure, CI, "the commit"))
    twin = replace(failure, author=FIXER)
    assert fire.for_message(twin, CI, "the commit") == "it has been set off for this already"
