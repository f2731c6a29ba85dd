"""A task that waits is woken by news or by its time, and is in nobody's way meanwhile."""

import asyncio
from datetime import timedelta
from types import SimpleNamespace

import pytest
from prometheus_client import REGISTRY

from ghconv.db.facts import Facts
from ghconv.domain import topics
from ghconv.domain.clock import now
from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.tasks import Scope, Stage, TaskState, WorkItem
from ghconv.engine.outbox import Pace
from ghconv.engine.outcomes import Done, Wait
from ghconv.engine.queue import Queue
from ghconv.engine.temporal.scheduler import TemporalScheduler
from ghconv.engine.waking import News
from ghconv.intake.session_move import SessionMove
from ghconv.ops.replay import rehearse
from ghconv.ops.reports import Workers
from ghconv.ops.sessions import Sessions
from ghconv.ops.status import Overview
from ghconv.ops.why import advice
from tests.support.team import run_cli
from tests.support.values import a_message, a_repo, an_issue

pytestmark = pytest.mark.postgres


def once(step):
    """Returns something for `while_looking` that takes a step in the first look only."""
    steps = [step]

    async def take():
        return await steps.pop()() if steps else None

    return take


async def answer():
    return Done(answer="It rains.")


async def outage():
    raise GitHubError(Code.UNAVAILABLE, "GitHub is down.")


def due(watcher):
    return watcher.run(Queue(watcher.app.database).due(Scope()))


def status(watcher):
    return watcher.run(Overview(watcher.app.database).status())


# Waking.


@pytest.mark.parametrize(("topic", "looks"), [("weather", 1), ("sport", 0)])
def test_news_wakes_the_tasks_that_wait_for_it(watcher, topic, looks):
    watcher.watch()
    assert watcher.looks_after(topic) == looks


@pytest.mark.parametrize(("minutes", "looks"), [(59, 0), (61, 1)])
def test_with_no_news_a_task_wakes_at_its_time(watcher, minutes, looks):
    watcher.watch()
    watcher.wait(minutes=minutes)
    assert len(watcher.looks) == looks


def test_a_task_that_wakes_can_reply_and_then_listens_no_longer(watcher):
    watcher.watch()
    watcher.while_looking = answer
    watcher.looks_after("weather")
    assert watcher.replies() == ["It rains."]
    assert not watcher.run(News(watcher.app.database).announce("weather"))


def test_the_end_of_a_task_is_news(watcher):
    watcher.error = GitHubError(Code.UNAVAILABLE, "GitHub is down.")
    question = watcher.ask("alice", "@helper why?")
    watcher.topics = [topics.of_task(watcher.task_of(question).id)]
    watcher.watch_elsewhere(1)
    watcher.error = None
    watcher.wait(minutes=1)
    assert len(watcher.looks) == 1


def test_news_that_comes_during_a_look_leads_to_another(watcher):
    watcher.watch()
    watcher.while_looking = once(watcher.announce)
    assert watcher.looks_after("weather") == 2


def test_news_is_not_lost_before_a_task_first_listens_for_it(watcher):
    async def just_miss_it():
        watcher.topics, watcher.while_looking = ["sport"], answer
        await watcher.announce("sport")

    watcher.watch()
    watcher.while_looking = just_miss_it
    watcher.looks_after("weather")
    assert watcher.replies() == ["It rains."]


def test_more_news_does_not_cost_a_task_its_place_in_the_line(watcher, later):
    watcher.watch_elsewhere(1)
    watcher.topics = ["weather", "sport"]
    request = watcher.watch()
    watcher.run(watcher.announce("sport"))
    later(seconds=1)
    watcher.run(watcher.announce("weather"))
    assert due(watcher)[0].thread_id == watcher.task_of(request).thread_id


def test_a_wake_outlasts_a_clock_that_is_set_back(watcher, later):
    watcher.watch()
    later(minutes=30)
    watcher.run(watcher.announce())
    watcher.wait(minutes=-20)
    assert len(watcher.looks) == 1


def test_under_temporal_a_task_that_is_woken_as_its_workflow_closes_is_soon_started(watcher):
    watcher.watch()
    watcher.run(watcher.announce())
    (item,), database, starts = due(watcher), watcher.app.database, []
    scheduler = TemporalScheduler(watcher.app.settings, Queue(database), Facts(database), None, None)

    async def start(item):
        starts.append(item)
        if len(starts) == 1:
            scheduler._done(item)
        return len(starts) > 1

    for pause in (0, 0.25):
        watcher.run(asyncio.sleep(pause))
        watcher.run(scheduler._dispatch(SimpleNamespace(start=start), Scope()))
    assert starts == [item, item]


# It is in nobody's way.


@pytest.mark.parametrize("where", ["in a thread with a look under way", "in another thread"])
def test_a_member_is_answered_while_every_look_hangs(watcher, later, where):
    watcher.watch()
    later(seconds=1)
    watcher.watch_elsewhere(40)
    thread = watcher.github.open(watcher.repo, "bob", "Other") if "another" in where else watcher.issue
    watcher.hear()
    later(hours=2)
    watcher.ask_while_looks_hang("bob", "@helper why?", thread)
    assert watcher.replies(thread) == ["Re: why?"]
    assert len(watcher.looks) == 4


def test_a_threads_new_events_get_their_verdicts_before_a_look(watcher):
    thread_id = watcher.task_of(watcher.watch()).thread_id
    watcher.run(watcher.announce())
    watcher.say("bob", "A remark.")
    watcher.hear(work=False)
    assert due(watcher) == [WorkItem(thread_id, Stage.DECIDE)]


def test_a_task_whose_reply_is_owed_stays_among_the_requests(watcher):
    async def wait_briefly():
        return Wait(until=now() + timedelta(minutes=1), why="waits", topics=["weather"], is_owed=True)

    watcher.while_looking = wait_briefly
    watcher.watch()
    watcher.run(watcher.announce())
    assert [item.stage for item in due(watcher)] == [Stage.DECIDE]


def test_tasks_that_wait_leave_room_for_reactions(watcher):
    watcher.watch_elsewhere(80)
    assert watcher.run(Pace(watcher.app.database).claim_spare(""))


def test_a_command_that_does_what_is_due_ends_although_times_keep_coming(watcher, later):
    async def look_slowly():
        assert len(watcher.looks) < 10
        later(hours=2)

    watcher.watch()
    watcher.watch()
    watcher.while_looking = look_slowly
    watcher.wait(hours=2)
    assert len(watcher.looks) == 2


def test_in_an_outage_it_posts_nothing_and_goes_on_waiting(watcher):
    request = watcher.watch()
    watcher.while_looking = outage
    watcher.wait(4, hours=12)
    assert watcher.task_of(request).state is TaskState.WAITING
    assert watcher.replies() == []
    assert len(status(watcher).troubled) == 1
    watcher.while_looking = None
    watcher.wait(minutes=6)
    assert status(watcher).troubled == []


# What the operator sees, and what happens to its request.


def test_looks_that_change_nothing_add_no_step(watcher):
    key = watcher.task_of(watcher.watch()).key
    before = watcher.run(Sessions(watcher.app.database).exchange(key)).steps
    watcher.wait(3, hours=2)
    assert watcher.run(Sessions(watcher.app.database).exchange(key)).steps == before


def test_it_is_not_shown_as_queued_or_pending(watcher):
    watcher.watch()
    sessions = Sessions(watcher.app.database)
    assert status(watcher).queue == {}
    assert status(watcher).oldest_due is None
    assert watcher.run(sessions.recent(1, everything=True))[0].pending == 0
    assert watcher.run(sessions.unfinished(Scope(), now())) == []


def test_its_wait_does_not_count_as_a_slow_reply(watcher):
    watcher.watch()
    watcher.while_looking, before = answer, REGISTRY.get_sample_value("ghconv_reply_seconds_count")
    watcher.wait(hours=2)
    watcher.ask("alice", "@helper why?")
    assert REGISTRY.get_sample_value("ghconv_reply_seconds_count") == before + 1


def test_words_that_are_added_to_its_request_leave_it_waiting(watcher):
    request = watcher.watch()
    watcher.github.edit(request, "alice", "@helper watch the sky")
    watcher.hear()
    assert watcher.looks == []
    assert watcher.task_of(request).state is TaskState.WAITING


@pytest.mark.parametrize("how", ["its request is deleted", "the thread is forgotten"])
def test_erasing_stops_it(watcher, how):
    request = watcher.watch()
    if "deleted" in how:
        watcher.github.delete(request, "alice")
        watcher.hear()
    else:
        watcher.ask("boss", "@helper /forget")
    assert watcher.task_of(request).state is TaskState.STOPPED
    assert watcher.looks_after("weather") == 0


def test_why_says_that_nothing_is_wrong(watcher):
    exchange = watcher.run(Sessions(watcher.app.database).exchange(watcher.task_of(watcher.watch()).key))
    bot = SimpleNamespace(status=None, workers=Workers(1))
    assert advice(exchange, bot).startswith("Nothing: it waits for what its last step says")


def test_a_rehearsal_knows_that_its_request_was_taken_up(watcher):
    key = watcher.task_of(watcher.watch()).key

    async def find_it():
        async with rehearse(watcher.app.settings, a_message(), with_model=False) as copy:
            return await Sessions(copy.database).exchange(key)

    assert watcher.run(find_it()).entry.verdict.action == "answer"


def test_it_goes_on_waiting_in_the_thread_that_its_own_has_become(watcher):
    request, discussion = watcher.watch(), an_issue(number=2, category="Q&A").opening(a_repo())
    watcher.run(SessionMove(watcher.app.database).make(watcher.thread(), discussion, []))
    assert watcher.task_of(request).thread.number == 2
    assert watcher.task_of(request).state is TaskState.WAITING


@pytest.mark.sqlite_only
def test_after_a_restore_it_looks_once_the_pause_has_ended(watcher, capfd):
    watcher.watch()
    watcher.close()
    backup = watcher.folder / "backup.db"
    for command in (["backup", backup], ["pause"], ["restore", backup, "--yes"]):
        assert run_cli(capfd, *command).code == 0
    watcher.work()
    assert watcher.looks == []
    run_cli(capfd, "resume")
    watcher.work()
    assert len(watcher.looks) == 1
