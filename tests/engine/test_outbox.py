"""A write is never lost and never made twice, whatever GitHub does."""

import time
from datetime import timedelta

import pytest

from ghconv.domain.effects import EffectState, Purpose
from ghconv.domain.errors import PostponedError
from ghconv.domain.tasks import TaskState
from ghconv.engine.effects import Effects
from ghconv.engine.outbox import Pace
from ghconv.features.issues.effects import NewIssue
from ghconv.practice.loopback import HANG_UP, Response
from ghconv.practice.model import call
from ghconv.text.marker import marked
from standins.github.server import stored_then
from tests.support.team import committing
from tests.support.worker import ALWAYS

pytestmark = pytest.mark.postgres

POST = r"POST .*/issues/1/comments"
FILE_AN_ISSUE = call("github_create_issue", title="New")
NO_NEED = "there is no need to ask again"


def bug(*_, **__):
    raise ZeroDivisionError


@pytest.fixture
def waiting(worker):
    """The id of a new issue that waits for approval."""
    worker.configure(autonomy="ask")
    worker.turn(FILE_AN_ISSUE)
    return worker.approvals()[0]


def stored(worker, effect_id):
    return worker.run(Effects(worker.app.database).get(effect_id))


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(stored_then(Response(500)), id="stored, then 500"),
        pytest.param(stored_then(HANG_UP), id="stored, then hung up"),
        pytest.param(stored_then(Response(201, "a proxy's page")), id="stored, then nonsense"),
        pytest.param(Response(502), id="502"),
        pytest.param(HANG_UP, id="hung up"),
    ],
)
def test_an_unconfirmed_post_is_looked_for_before_it_is_sent_again(worker, fault):
    worker.github.interfere(POST, fault)
    worker.ask("alice", "@helper one")
    worker.ask("alice", "@helper two")
    worker.wait(seconds=50)
    assert len(worker.requests("POST /repos/acme/widgets/issues/1/comments")) == 1
    worker.wait(seconds=11)
    assert worker.replies() == ["Re: one", "Re: two"]
    assert worker.questions == ["one", "two"]


def test_the_marker_is_looked_for_on_every_page(worker):
    for number in range(105):
        worker.say("ci[bot]", f"Build {number}")
    worker.github.take_hooks()
    worker.github.interfere(POST, stored_then(Response(500)))
    asked = worker.ask("alice", "@helper hello")
    worker.wait(seconds=61)
    assert worker.replies() == ["Re: hello"]
    assert worker.task_of(asked).state is TaskState.DONE


def test_a_copy_of_the_marker_by_someone_else_is_not_the_reply(worker):
    asked = worker.say("alice", "@helper hello")
    worker.say("mallory", marked("Answered.", Purpose.REPLY.key(f"comment:{asked.id}")))
    worker.hear()
    assert worker.replies() == ["Re: hello"]


def test_the_marker_is_looked_for_in_a_review_thread(worker):
    pull = worker.github.open(worker.repo, "bob", "A change", pull=True)
    worker.github.review_comment(worker.github.review(pull, "alice"), "@helper why?", "a.py", 1, "@@")
    worker.github.interfere("POST .*/replies", stored_then(Response(500)))
    worker.hear()
    worker.wait(seconds=61)
    assert len(pull.review_comments) == 2
    assert worker.run(Effects(worker.app.database).unsettled(1)) == []


def test_a_reply_that_its_review_thread_refuses_goes_to_the_main_comments_once(worker):
    github = worker.github
    pull = github.propose(worker.repo, "bob", "A", {"a.py": "x = 1\n"})
    first = github.review_comment(github.review(pull, "bob"), "Hm", "a.py", 1, "@@")
    github.start_review(pull, "helper")
    asked = github.reply(first, "alice", "@helper why?")
    github.interfere("POST .*/issues/2/comments", stored_then(Response(502)))
    worker.hear()
    worker.wait(minutes=2)
    (reply,) = worker.replies(pull)
    assert reply.endswith(f"#discussion_r{asked.id}\n\nRe: why?")


def test_nothing_is_sent_again_while_the_lane_cannot_be_read(worker):
    worker.github.interfere(POST, stored_then(Response(500)))
    asked = worker.ask("alice", "@helper hello")
    worker.github.interfere("GET .*/comments", Response(503), times=ALWAYS)
    worker.wait(hours=30)
    assert worker.replies() == ["Re: hello"]
    assert worker.task_of(asked).state is TaskState.READY


def secondary_limit():
    return Response(
        403, {"message": "You have exceeded a secondary rate limit."}, {"X-RateLimit-Remaining": "99"}
    )


def spent_quota():
    return Response(403, {}, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": f"{time.time() + 900:.0f}"})


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [
        pytest.param(secondary_limit, 60, id="secondary"),
        pytest.param(lambda: Response(429, {}, {"Retry-After": "120"}), 120, id="with a pause"),
        pytest.param(spent_quota, 900, id="the quota"),
    ],
)
def test_a_rate_limit_is_waited_out(worker, limit, seconds):
    worker.github.interfere(POST, limit())
    worker.ask("alice", "@helper hello")
    worker.close()  # The store must know of the wait, and not only this process.
    worker.wait(seconds=seconds - 10)
    assert worker.replies() == []
    worker.wait(seconds=20)
    assert worker.replies() == ["Re: hello"]
    assert worker.questions == ["hello"]


def test_a_refused_post_is_not_retried_until_the_operator_asks(worker):
    worker.github.interfere(
        POST, Response(403, {"message": "Resource not accessible by personal access token"})
    )
    first = worker.ask("alice", "@helper one")
    worker.later(hours=1)
    worker.ask("alice", "@helper two")
    notice, answer = worker.replies()
    assert "GitHub refused my reply" in notice
    assert "GITHUB_AUTH" in worker.task_of(first).error
    worker.retry()
    assert worker.replies() == [notice, answer, "Re: one"]
    assert worker.questions == ["one", "two"]


def test_a_write_that_stalls_before_it_leaves_is_looked_for_and_not_sent_late(worker):
    def end_the_token(proceed):
        worker.github.tokens.clear()
        worker.github.interfere("access_tokens", stall)
        return proceed()

    def stall(proceed):
        worker.later(seconds=45)
        return proceed()

    worker.become_an_app()
    worker.github.interfere("POST .*/comments$", end_the_token)
    asked = worker.ask("alice", "@helper hello")
    assert worker.replies() == []
    assert "not sent in time" in worker.task_of(asked).error
    worker.wait(seconds=61)
    assert worker.replies() == ["Re: hello"]


def test_a_bug_in_posting_is_shown_and_neither_loses_nor_doubles_the_reply(worker, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ghconv.engine.posts.marked", bug)
        asked = worker.ask("alice", "@helper hello")
    assert "ZeroDivisionError" in worker.task_of(asked).error
    worker.wait(seconds=61)
    assert worker.replies() == ["Re: hello"]
    assert worker.questions == ["hello"]


@pytest.mark.parametrize("step", ["look", "send"])
def test_a_bug_in_an_approved_write_is_shown_and_tried_again(worker, waiting, monkeypatch, step):
    with monkeypatch.context() as patch:
        patch.setattr(NewIssue, step, bug)
        worker.approve_all()
    assert "unexpected ZeroDivisionError" in stored(worker, waiting).outcome
    worker.wait(seconds=61)
    assert worker.opened() == ["New"]


def test_a_bug_in_adding_eyes_does_not_hold_up_the_answer(worker, monkeypatch):
    monkeypatch.setattr(worker.app.github, "add_eyes", bug)
    worker.ask("alice", "@helper one")
    assert worker.replies() == ["Re: one"]


@pytest.mark.parametrize(
    "refusal",
    [
        pytest.param(Response(503), id="503"),
        pytest.param(
            Response(403, {"message": "secondary rate limit"}, {"Retry-After": "60"}), id="rate limit"
        ),
    ],
)
def test_an_approved_commit_lands_after_a_quarter_of_an_hour(worker, refusal):
    worker.turn(*committing({"a.txt": "a"}, message="Mend it"))
    worker.github.interfere("(POST|PATCH) .*/repos/", refusal, times=ALWAYS)
    worker.approve_all()
    worker.wait(4, minutes=4)
    worker.github.recover()
    worker.close()
    worker.wait(2, minutes=5)
    assert [commit.message[:7] for commit in worker.repo.git.history("ghconv/fix")].count("Mend it") == 1
    assert "is done" in worker.replies()[-1]
    assert sum("is done" in reply for reply in worker.replies()) == 1


def test_a_write_that_is_refused_for_a_day_ends_and_the_approver_is_told(worker, waiting):
    worker.github.interfere("POST .*/issues$", Response(503), times=ALWAYS)
    worker.approve_all()
    worker.wait(5, hours=9)
    _, told_to_wait, ended = worker.replies()
    assert NO_NEED in told_to_wait
    assert "failed: GitHub did not take it for a day" in ended
    assert not stored(worker, waiting).is_in_doubt


def test_an_approved_write_is_not_sent_to_a_repository_that_was_taken_out(worker, waiting):
    worker.github.interfere("POST .*/issues$", Response(503))
    worker.approve_all()
    worker.configure(allowed_repos=["acme/other"])
    before = worker.writes()
    worker.wait(2, minutes=5)
    assert worker.writes() == before


def test_a_read_that_fails_before_an_approved_write_costs_seconds_and_not_a_minute(worker, waiting, later):
    worker.github.interfere("GET .*/issues$", Response(502))
    worker.approve_all()
    assert worker.opened() == []
    worker.wait(seconds=3)
    assert worker.opened() == ["New"]


def test_a_write_that_its_stopped_request_left_unconfirmed_stays_in_doubt(worker):
    worker.github.interfere("POST .*/issues$", Response(502))
    worker.turn(FILE_AN_ISSUE)
    worker.ask("alice", "@helper /stop")
    (write,) = worker.run(Effects(worker.app.database).untold(1))
    assert write.is_in_doubt
    assert write.outcome == "Its request ended first. It may have been written all the same."


@pytest.mark.parametrize(
    ("fault", "state"),
    [
        pytest.param(stored_then(Response(502)), EffectState.DONE, id="it has arrived"),
        pytest.param(Response(502), EffectState.FAILED, id="it has not"),
    ],
)
def test_a_write_that_is_called_off_is_looked_for_and_not_sent(worker, fault, state):
    worker.github.interfere("POST .*/issues$", fault)
    worker.calls = [FILE_AN_ISSUE]
    task, outbox = worker.task_of(worker.ask("alice", "@helper go")), worker.app.services.outbox
    with pytest.raises(PostponedError):  # GitHub can take a while to show it.
        worker.run(outbox.call_off_writes(task))
    worker.later(seconds=61)
    worker.run(outbox.call_off_writes(task))
    (write,) = worker.run(outbox.effects.asked_by(task))
    assert write.state is state
    assert not write.is_in_doubt
    assert len(worker.requests("POST /repos/acme/widgets/issues")) == len(worker.requests("/reactions")) + 1


async def room_for(pace, most, **options):
    """Returns how many of so many writes are let through."""
    return sum([await pace.claim("", **options) is None for _ in range(most)])


async def test_pacing_counts_by_the_minute_and_by_the_hour(store, later):
    granted = []
    for minutes in (*[2] * 8, 50):
        later(minutes=minutes)
        granted.append(await room_for(Pace(store), 81))
    assert granted == [80] * 6 + [20, 0, 80]


async def test_what_nobody_asked_for_leaves_half_of_the_pace_to_people(store):
    assert await room_for(Pace(store), 41, unasked=True) == 40
    assert await room_for(Pace(store), 41) == 40


def test_pacing_drops_eyes_before_it_delays_a_reply(worker, monkeypatch):
    monkeypatch.setattr("ghconv.engine.outbox._LIMITS", ((3, timedelta(minutes=1)),))
    asked = [worker.ask("alice", f"@helper {number}") for number in range(3)]
    assert [len(comment.reactions) for comment in asked] == [1, 0, 0]
    assert len(worker.replies()) == 2
    worker.wait(seconds=63)
    assert len(worker.replies()) == 3


@pytest.mark.parametrize(("is_an_app", "answered"), [(True, 1), (False, 0)], ids=["an App", "a token"])
def test_pacing_is_counted_for_each_installation(worker, monkeypatch, is_an_app, answered):
    monkeypatch.setattr("ghconv.engine.outbox._LIMITS", ((2, timedelta(minutes=1)),))
    elsewhere = worker.github.open(worker.github.add_repo("other/repo", **worker.people), "alice", "Another")
    worker.configure(allowed_repos=["acme/widgets", "other/repo"])
    if is_an_app:
        worker.become_an_app("acme", "other")
    for number in range(3):
        worker.ask("alice", f"@helper {number}")
    worker.ask("alice", "@helper hello", elsewhere)
    assert len(worker.replies()) < 3
    assert len(worker.replies(elsewhere)) == answered
