"""Tests what a job decides to do next, from its rounds and its head."""

from datetime import UTC, datetime, timedelta
from itertools import count
from types import SimpleNamespace

import pytest

from ghconv.domain.checks import Check, Checks
from ghconv.domain.effects import EffectState
from ghconv.domain.spend import Usage
from ghconv.domain.tasks import TaskState
from ghconv.features.coding.pulls import NewPull
from ghconv.features.jobs.heads import Inspection
from ghconv.features.jobs.job import Cause, Head, Job, Order, Round
from ghconv.features.jobs.states import JobState
from ghconv.features.jobs.steps import Await, Begin, Heard, Stop, step_from_head, step_from_rounds
from ghconv.settings.schema import JobSettings

NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)
PULL = SimpleNamespace(is_pull=True)
RED = Cause(failed=("test",), failures="the same", head="abcdef0")
COMMENT = Cause(has_comments=True)
_ids = count(1)


def a_round(cause, *writes, broken_off=None, waits_for_a_word=False):
    return Round(
        task=SimpleNamespace(id=next(_ids), state=TaskState.DONE, thread=PULL),
        parent_id=0,
        session="one",
        cause=cause,
        told=frozenset(),
        waits_for_a_word=waits_for_a_word,
        summary="",
        broken_off=broken_off,
        writes=writes,
        spent=Usage(None, 0, 0, None, 0),
        written_off=0,
    )


def asked_for(state):
    """Returns a write that carries the work, and that has needed an approval."""
    write = NewPull(repo="acme/widgets", head="fix", base="main", title="Fix", body="")
    return SimpleNamespace(key="write", state=state, operation=write, waits_because="it must")


def step(*rounds, checks=None, heard=None, waited=timedelta()):
    """Returns the step of a job whose head has these checks, by default one that fails as ever."""
    items = tuple(Check(name=name, state=state) for name, state in (checks or {"test": "failure"}).items())
    is_running = not all(check.has_ended for check in items)
    found = Inspection(
        head=Head(sha="abcdef0", seen_at=NOON),
        checks=Checks("abcdef0", items),
        is_running=is_running,
        failed=[check for check in items if check.state == "failure" and not is_running],
    )
    unused = dict.fromkeys(["id", "thread_id", "pull_id", "ordered_by", "branch", "head", "provenance"])
    job = Job(
        **unused,
        thread=PULL,
        pull=PULL,
        task=SimpleNamespace(id=0, principal=SimpleNamespace(account=SimpleNamespace(login="alice"))),
        order=Order(),
        state=JobState.WAITING,
        reason="the checks of abcdef0",
        since=NOON,
        plan="",
        rounds=rounds,
    )
    given = (job, JobSettings(), heard or Heard())
    at = NOON + waited
    return step_from_rounds(*given) or step_from_head(*given, found, base="main", failures="the same", at=at)


def test_a_turn_that_cannot_afford_to_go_on_stops_the_job_and_is_not_begun_again():
    failed_commit = a_round(RED, asked_for(EffectState.FAILED))

    assert step(failed_commit) == Begin(Cause(goes_on=True))
    assert step(failed_commit, a_round(Cause(goes_on=True), broken_off="it is poor")) == Stop("it is poor")


def test_a_question_about_a_commit_that_waits_is_no_second_round_for_its_failure():
    waiting = a_round(RED, asked_for(EffectState.WAITING))

    assert step(waiting, heard=Heard(request=True)) == Begin(COMMENT)


@pytest.mark.parametrize(("only_planned", "then"), [(True, Begin), (False, Stop)])
def test_a_plan_is_no_round_that_has_changed_nothing(only_planned, then):
    assert isinstance(step(a_round(RED, waits_for_a_word=only_planned), a_round(RED)), then)


@pytest.mark.parametrize(
    ("answers", "test", "then"),
    [(19, "pending", Begin), (20, "pending", Stop), (25, "failure", Begin)],
)
def test_much_talk_has_a_limit_of_its_own_and_leaves_the_rounds_for_failures(answers, test, then):
    talk = [a_round(COMMENT) for _ in range(answers)]

    assert isinstance(step(*talk, checks={"test": test}, heard=Heard(review=True)), then)


@pytest.mark.parametrize(("state", "is_told"), [(EffectState.EXPIRED, True), (EffectState.DENIED, False)])
def test_its_asker_is_told_if_nobody_has_decided_on_its_work(state, is_told):
    waits = step(a_round(RED, asked_for(state)))

    assert waits.what == "a member's word"
    assert bool(waits.advice) is is_told


@pytest.mark.parametrize(
    ("checks", "hours", "advice"),
    [
        pytest.param({"test": "success", "wip": "pending"}, 1, None, id="slow"),
        pytest.param({"test": "success", "wip": "pending"}, 2, "`wip` had no result", id="stuck"),
        pytest.param({"test": "success", "cla": "action_required"}, 0, "a person", id="held"),
        pytest.param({"test": "skipped"}, 0, "CI skips drafts", id="skipped"),
    ],
)
def test_its_asker_is_told_of_checks_that_only_a_person_can_move(checks, hours, advice):
    waits = step(checks=checks, waited=timedelta(hours=hours))

    assert isinstance(waits, Await)
    assert advice in waits.advice if advice else not waits.advice
