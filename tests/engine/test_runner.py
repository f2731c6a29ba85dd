"""Every request that got 👀 ends in one answer, or in a reason that its asker can see."""

import json
from dataclasses import replace

import pytest

from ghconv.domain.errors import ModelError, OverBudgetError
from ghconv.domain.events import Action, EventState
from ghconv.domain.tasks import TaskState
from ghconv.engine.events import Events
from ghconv.engine.tasks import Tasks
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.worker import ALWAYS

pytestmark = pytest.mark.postgres

POST = r"POST .*/issues/1/comments"
FORBIDDEN = Response(403, {"message": "Resource not accessible by personal access token"})
OVERLOADED = ModelError("the model is overloaded", "529", outage=True)
REJECTED = ModelError("the model failed", "internal details")
DECLINED = ModelError("the model declined", "flagged", final=True)
NO_NEED = "there is no need to ask again"
PASSWORD = "hunter2xyz"


def bug(*_, **__):
    raise IndexError("off by one")


def event_of(worker, comment):
    (event,) = worker.run(Events(worker.app.database).with_keys([f"comment:{comment.id}"]))
    return event


def test_a_short_outage_is_not_noticed(worker):
    worker.error = OVERLOADED
    worker.ask("alice", "@helper hello")
    worker.wait(4, seconds=10)
    assert len(worker.questions) > 3
    worker.error = None
    worker.wait(seconds=30)
    assert worker.replies() == ["Re: hello"]


def test_a_long_outage_is_told_once_and_the_thread_is_answered_in_order(worker, cli):
    worker.error = OVERLOADED
    worker.ask("alice", "@helper one")
    worker.ask("bob", "@helper two")
    worker.wait(5, hours=4)
    (told,) = worker.replies()
    assert "overloaded" in told
    assert NO_NEED in told
    assert "overloaded" in cli("status").out
    worker.error = None
    worker.wait(minutes=5)
    assert worker.replies() == [told, "Re: one", "Re: two"]


def test_after_a_day_it_gives_up_with_one_way_to_go_on(worker):
    worker.error = OVERLOADED
    worker.ask("alice", "@helper one")
    worker.wait(4, hours=9)
    _, notice = worker.replies()
    assert notice.endswith("for over a day, the model is overloaded. You can ask me again.")
    worker.error = None
    worker.ask("alice", "@helper two")
    assert worker.replies()[2:] == ["Re: two"]


def test_a_retry_of_a_failed_request_promises_nothing_in_an_outage(worker):
    worker.error = DECLINED
    asked = worker.ask("alice", "@helper one")
    worker.error = OVERLOADED
    worker.retry()
    worker.wait(4, hours=9)
    assert worker.task_of(asked).state is TaskState.FAILED
    assert len(worker.replies()) == 1


def test_stop_ends_a_request_that_waits_out_an_outage(worker):
    worker.error = OVERLOADED
    worker.ask("alice", "@helper one")
    worker.ask("alice", "@helper /stop")
    worker.error = None
    worker.wait(minutes=5)
    assert worker.replies() == ["Stopped 1 request."]


def test_urgent_work_does_not_wait_out_an_outage(worker):
    worker.error = OVERLOADED
    worker.ask("alice", "@helper one")
    worker.ask("boss", "@helper /forget")
    worker.wait(3, hours=1)
    assert any("erased" in reply for reply in worker.replies())


def test_while_github_is_down_the_model_is_not_paid_and_nothing_is_given_up(worker):
    worker.configure(allowed_senders=["alice"])
    worker.github.interfere("", Response(503), times=ALWAYS)
    worker.ask("alice", "@helper hello")
    worker.wait(4, hours=9)
    assert worker.questions == []
    worker.github.recover()
    worker.close()
    worker.wait(minutes=6)
    assert worker.replies() == ["Re: hello"]


def test_a_token_revoked_during_a_turn_loses_nothing(worker):
    async def revoke(claim):
        worker.github.tokens.clear()

    worker.meanwhile = revoke
    worker.ask("alice", "@helper hello")
    worker.wait(days=2)
    worker.configure(token=worker.github.add_token("helper"))
    worker.wait(minutes=6)
    assert worker.replies() == ["Re: hello"]
    assert worker.questions == ["hello"]


@pytest.mark.parametrize(
    "failing", [None, "POST .*/comments$", "/permission"], ids=["the model", "the reply", "the role"]
)
def test_work_goes_on_when_the_clock_is_set_back_during_a_retry(worker, failing):
    if failing:
        worker.github.interfere(failing, Response(502), times=ALWAYS)
    else:
        worker.error = OVERLOADED
    worker.ask("alice", "@helper hello")
    worker.error = None
    worker.github.recover()
    worker.wait(hours=-1)
    assert worker.replies() == []  # The wait is kept, so a reply that may have arrived is not sent too soon.
    worker.wait(seconds=61)
    assert worker.replies() == ["Re: hello"]


def test_three_rejections_give_one_notice_and_a_retry_answers(worker):
    worker.error = REJECTED
    asked = worker.ask("alice", "@helper hello")
    worker.wait(5, minutes=1)
    notice = "Sorry, @alice, I could not answer this: the model failed. You can ask me again."
    assert worker.replies() == [notice]
    assert len(worker.questions) == 3
    assert worker.task_of(asked).state is TaskState.FAILED

    worker.retry()
    worker.wait(3, minutes=1)
    worker.error = None
    worker.retry()
    assert worker.replies() == [notice, "Re: hello"]


def test_a_later_request_waits_behind_one_that_is_being_retried(worker):
    worker.error = ModelError("the model is busy", "429", outage=True, retry_after=90)
    worker.ask("alice", "@helper one")
    worker.error = None
    worker.later(seconds=60)
    second = worker.ask("alice", "@helper two")
    assert worker.replies() == []
    assert second.reactions == {("helper", "eyes")}
    worker.wait(seconds=31)
    assert worker.replies() == ["Re: one", "Re: two"]


def test_a_deleted_thread_fails_without_a_model_call(worker):
    asked = worker.say("alice", "@helper hello")
    worker.repo.threads.clear()
    worker.hear()
    assert worker.task_of(asked).state is TaskState.FAILED
    assert worker.questions == []


def test_a_permission_that_is_missing_is_told_and_a_retry_answers(worker):
    pull = worker.github.open(worker.repo, "bob", "A change", pull=True)
    worker.github.interfere("GET .*/issues/2$", FORBIDDEN, times=ALWAYS)
    asked = worker.ask("alice", "@helper why?", pull)
    (notice,) = worker.replies(pull)
    assert ("helper", "eyes") in asked.reactions
    assert "does not give me a permission" in notice
    worker.github.recover()
    worker.retry()
    assert worker.replies(pull) == [notice, "Re: why?"]


@pytest.mark.parametrize("broken", ["ghconv.engine.replies.fit", "ghconv.features.issues.tools.said_tag"])
def test_a_bug_of_ours_is_logged_as_ours_and_ends_in_one_notice(worker, monkeypatch, capfd, broken):
    with monkeypatch.context() as patch:
        patch.setattr(broken, bug)
        worker.turn(call("github_get_issue"))
        worker.wait(4, minutes=1)
    (notice,) = worker.replies()
    assert "could not answer this: I ran into a fault in my own code." in notice
    assert len(worker.questions) == 3
    assert capfd.readouterr().err.count("IndexError: off by one") >= 3
    worker.ask("alice", "@helper next")
    assert worker.replies()[1:] == ["Re: next"]


def test_a_bug_in_deciding_is_shown_and_tried_again(worker, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ghconv.intake.verdicts.decider.screen", bug)
        asked = worker.ask("alice", "@helper hello")
    assert "IndexError" in event_of(worker, asked).error
    worker.wait(seconds=3)
    assert worker.replies() == ["Re: hello"]


def test_a_lasting_bug_in_deciding_ends_silently_and_can_be_retried(worker, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ghconv.intake.verdicts.decider.screen", bug)
        asked = worker.ask("alice", "@helper one")
        worker.wait(2, minutes=1)
    assert event_of(worker, asked).state is EventState.FAILED
    assert worker.replies() == []
    worker.retry()
    assert worker.replies() == ["Re: one"]


def test_a_worker_whose_work_was_taken_over_cannot_fail_it(worker):
    async def be_taken_over_and_fail(claim):
        worker.meanwhile = None
        await Tasks(worker.app.database).begin(claim.task, None)
        raise DECLINED

    worker.meanwhile = be_taken_over_and_fail
    worker.ask("alice", "@helper hello")
    assert worker.replies() == ["Re: hello"]


def test_a_request_in_a_repository_that_is_no_longer_allowed_is_not_answered(worker):
    asked = worker.say("alice", "@helper hello")
    worker.hear(work=False)
    worker.configure(allowed_repos=["acme/gadgets"])
    worker.work()
    assert event_of(worker, asked).verdict.action is Action.IGNORE
    assert worker.writes() == []


def test_a_refusal_that_is_stuck_holds_up_no_member(worker):
    worker.github.interfere(POST, Response(500))
    worker.ask("mallory", "@helper hello")
    worker.ask("alice", "@helper hello")
    assert worker.replies() == ["Re: hello"]


def test_a_refusal_that_failed_is_not_sent_after_the_answer(worker, cli):
    worker.github.interfere(POST, FORBIDDEN)
    asked = worker.ask("mallory", "@helper one")
    worker.configure(members=[{"github": "mallory"}])
    event = event_of(worker, asked)
    worker.run(
        Events(worker.app.database).reconsider(event, replace(event.message, body=asked.body), "replayed")
    )
    worker.work()
    assert cli("status", "--json").json["queue"] == {}
    worker.retry()
    assert worker.replies() == ["Re: one"]


def test_a_stranger_whose_refusal_was_withdrawn_is_told_next_time(worker):
    worker.github.interfere(POST, Response(502))
    worker.github.delete(worker.ask("mallory", "@helper one"), "mallory")
    worker.hear()
    worker.ask("mallory", "@helper two")
    worker.wait(2, minutes=2)
    assert len(worker.replies()) == 1


def test_an_edit_that_is_refused_shows_the_refusal(worker, cli):
    worker.configure(members=[{"github": "mallory"}])
    worker.error = OverBudgetError("daily_tokens", fits_a_day=False)
    asked = worker.ask("mallory", "@helper one")
    worker.configure(members=None)
    worker.github.edit(asked, "mallory", "@helper two")
    worker.hear()
    request = cli("sessions", "show", "acme/widgets#1", "--json").json["messages"][0]
    assert request["verdict"] == "refuse"
    assert request["state"] == "done"


@pytest.mark.parametrize(
    "error",
    [
        pytest.param(DECLINED, id="failed"),
        pytest.param(None, id="its reply was refused"),
        pytest.param(OverBudgetError("daily_tokens", fits_a_day=False), id="deferred"),
        pytest.param(OVERLOADED, id="in an outage"),
    ],
)
def test_a_request_that_grew_while_it_waited_is_answered_as_it_stands(worker, error):
    worker.error = error
    if error is None:
        worker.github.interfere(POST, FORBIDDEN)
    asked = worker.ask("alice", "@helper one")
    worker.github.edit(asked, "alice", "@helper one and two")
    worker.hear()
    worker.error = None
    worker.retry()
    worker.wait(hours=25)
    assert worker.replies()[-1] == "Re: one and two"


@pytest.mark.parametrize("then", ["deleted", "retried and deleted", "edited"])
def test_an_error_that_quotes_the_request_is_erased(worker, cli, then):
    worker.error = ModelError("the model failed", f"bad: {PASSWORD} is wrong", final=True)
    asked = worker.ask("alice", f"@helper why does {PASSWORD} fail?")
    assert PASSWORD in worker.task_of(asked).error
    worker.error = None
    if "retried" in then:
        worker.retry()
    if then == "edited":
        worker.github.edit(asked, "alice", "@helper why does it fail?")
    else:
        worker.github.delete(asked, "alice")
    worker.hear()
    assert PASSWORD not in json.dumps(cli("sessions", "show", "acme/widgets#1", "--json").json)
