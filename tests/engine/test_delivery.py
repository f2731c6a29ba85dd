"""A request is never lost and never answered twice, whatever GitHub and the model do."""

import asyncio
import shutil
import time
from datetime import timedelta

import pytest

from ghconv.db.opening import open_file
from ghconv.engine.outbox import Pace
from ghconv.engine.tasks import Tasks
from ghconv.practice.loopback import HANG_UP, Response
from ghconv.store import effect_kinds
from tests.support.team import SECRET, stored_then

pytestmark = pytest.mark.postgres

POST = r"POST .*/issues/1/comments"
ALWAYS = float("inf")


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
def test_an_unconfirmed_post_is_looked_for_before_it_is_sent_again(team, later, fault):
    team.github.interfere(POST, fault)
    team.ask("alice", "@helper one")
    team.ask("alice", "@helper two")
    later(seconds=50)
    team.work()
    assert len(team.requests("POST /repos/acme/widgets/issues/1/comments")) == 1
    later(seconds=11)
    team.work()
    assert team.replies() == ["Re: one", "Re: two"]
    assert len(team.model.prompts) == 2


def test_the_marker_is_looked_for_on_every_page(team, later):
    for number in range(205):
        team.say("ci[bot]", f"Build {number}")
    team.github.take_hooks()
    team.github.interfere(POST, stored_then(Response(500)))
    team.ask("alice", "@helper hello")
    later(seconds=61)
    team.work()
    assert (team.replies(), team.messages()[0]["state"]) == (["Re: hello"], "done")


def test_the_marker_is_looked_for_in_a_review_thread(team, later):
    pull = team.github.open(team.repo, "bob", "A change", pull=True)
    team.github.review_comment(team.github.review(pull, "alice"), "@helper why?", "a.py", 1, "@@")
    team.github.interfere("POST .*/replies", stored_then(Response(500)))
    team.hear()
    later(seconds=61)
    team.work()
    assert len(pull.review_comments) == 2
    assert "done" in [message["state"] for message in team.messages(pull)]


def test_nothing_is_sent_again_while_the_lane_cannot_be_read(team, later):
    team.github.interfere(POST, stored_then(Response(500)))
    team.ask("alice", "@helper hello")
    team.github.interfere("GET .*/comments", Response(503), times=ALWAYS)
    later(hours=30)
    team.work()
    assert (team.replies(), team.messages()[0]["state"]) == (["Re: hello"], "sending")


@pytest.mark.parametrize(
    ("limit", "seconds"),
    [
        (
            lambda: Response(
                403, {"message": "You have exceeded a secondary rate limit."}, {"X-RateLimit-Remaining": "99"}
            ),
            60,
        ),
        (lambda: Response(429, {}, {"Retry-After": "120"}), 120),
        (
            lambda: Response(
                403, {}, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": f"{time.time() + 900:.0f}"}
            ),
            900,
        ),
    ],
)
def test_a_rate_limit_is_waited_out(team, later, limit, seconds):
    team.github.interfere(POST, limit())
    team.ask("alice", "@helper hello")
    later(seconds=seconds - 10)
    team.work()
    assert team.replies() == []
    later(seconds=20)
    team.work()
    assert (team.replies(), len(team.model.prompts)) == (["Re: hello"], 1)


def test_a_refused_post_is_not_retried_until_the_operator_asks(team, later):
    team.github.interfere(
        POST, Response(403, {"message": "Resource not accessible by personal access token"})
    )
    team.ask("alice", "@helper one")
    later(hours=1)
    team.ask("alice", "@helper two")
    assert ("GitHub refused my reply" in team.replies()[0], team.replies()[1:]) == (True, ["Re: two"])
    assert "GITHUB_AUTH" in team.messages()[0]["error"]
    assert team.cli("sessions", "retry", "acme/widgets#1", "--json").json[0]["state"] == "done"
    assert (team.replies()[1:], len(team.model.prompts)) == (["Re: two", "Re: one"], 2)


def test_a_token_revoked_during_a_turn_loses_nothing(team, later):
    team.model.script = lambda _: team.github.tokens.clear() or "The answer."
    team.ask("alice", "@helper hello")
    later(days=2)
    assert team.cli("sweep").code == 4
    team.configure(token=team.github.add_token("helper"))
    later(minutes=6)
    assert team.cli("sweep").code == 0
    assert (team.replies(), len(team.model.prompts)) == (["The answer."], 1)


def test_while_github_is_down_the_model_is_not_paid_and_nothing_is_given_up(team, later):
    team.configure(allowed_senders=["alice"])
    team.github.interfere("", Response(503), times=ALWAYS)
    team.ask("alice", "@helper hello")
    for _ in range(12):
        later(hours=3)
        team.work()
    assert team.model.prompts == []
    team.github.recover()
    later(minutes=6)
    team.work()
    assert team.replies() == ["Re: hello"]


def test_a_deleted_thread_fails_without_a_model_call(team):
    team.say("alice", "@helper hello")
    team.repo.threads.clear()
    team.hear()
    assert (team.messages()[0]["state"], team.model.prompts) == ("failed", [])


def test_three_rejections_by_the_model_give_one_notice_and_a_retry_answers(team, later):
    working, team.model.script = team.model.script, lambda _: Response(400, {"error": "internal details"})
    team.ask("alice", "@helper hello")
    for _ in range(5):
        later(minutes=1)
        team.work()
    (notice,) = team.replies()
    assert ("could not answer" in notice, "internal details" in notice) == (True, False)
    assert (len(team.model.prompts), team.messages()[0]["state"]) == (3, "failed")

    assert team.cli("sessions", "retry", "acme/widgets#1").code == 1
    for _ in range(3):
        later(minutes=1)
        team.work()
    team.model.script = working
    assert team.cli("sessions", "retry").code == 0
    assert team.replies() == [notice, "Re: hello"]


def test_a_later_request_waits_behind_one_that_is_being_retried(team, later):
    working, team.model.script = team.model.script, lambda _: Response(429, {}, {"Retry-After": "90"})
    team.ask("alice", "@helper one")
    team.model.script = working
    later(seconds=60)
    second = team.ask("alice", "@helper two")
    assert (team.replies(), second.reactions) == ([], {("helper", "eyes")})
    later(seconds=31)
    team.work()
    assert team.replies() == ["Re: one", "Re: two"]


def test_a_question_that_failed_is_context_for_the_next(team):
    working, team.model.script = team.model.script, lambda _: ""
    team.ask("alice", "@helper what is a mutex?")
    team.model.script = working
    team.ask("alice", "@helper try again")
    assert "what is a mutex?" in team.model.prompts[-1].text


def test_a_refusal_that_is_stuck_holds_up_no_member(team):
    team.github.interfere(POST, Response(500))
    team.ask("mallory", "@helper hello")
    team.ask("alice", "@helper hello")
    assert team.replies() == ["Re: hello"]


@pytest.mark.parametrize(
    ("broken", "wait"),
    [("intake.verdicts.decider.screen", 3), ("engine.senders.marked", 61)],
    ids=["deciding", "posting"],
)
def test_a_fault_of_ours_is_shown_and_neither_loses_nor_doubles(team, later, monkeypatch, broken, wait):
    with monkeypatch.context() as patch:
        patch.setattr(f"ghconv.{broken}", lambda *_, **__: 1 / 0)
        team.ask("alice", "@helper hello")
    assert "ZeroDivisionError" in team.messages()[0]["error"]
    later(seconds=wait)
    team.work()
    assert (team.replies(), len(team.model.prompts)) == (["Re: hello"], 1)


@pytest.mark.parametrize("step", ["look", "write"])
def test_a_fault_of_ours_in_an_approved_write_is_shown_and_tried_again(team, later, monkeypatch, step):
    team.configure(autonomy="ask")
    team.use("github_create_issue", title="New")
    with monkeypatch.context() as patch:
        patch.setattr(f"ghconv.engine.senders.IssueSender.{step}", lambda *_: 1 / 0)
        result = team.cli("approvals", "approve", team.approvals()[0]["id"])
    assert "unexpected ZeroDivisionError" in result.out + result.err
    later(seconds=61)
    team.work()
    assert [thread.title for thread in team.repo.threads][1:] == ["New"]


def test_a_worker_whose_work_was_taken_over_cannot_fail_it(team):
    async def take_over(store):
        await Tasks(store).begin(await Tasks(store).with_key(f"comment:{asked.id}"), None)

    def stall(_proceed):
        with open_file(team.folder / "state", effect_kinds) as store:
            asyncio.run(take_over(store))
        return Response(404)

    asked = team.say("alice", "@helper hello")
    team.github.interfere("GET .*/issues/1/comments", stall)
    team.hear()
    assert team.replies() == ["Re: hello"]


@pytest.mark.parametrize("backed_up", ["before the request", "with the reply unsent"])
@pytest.mark.sqlite_only
def test_after_a_restore_nothing_is_answered_twice_or_forgotten(team, later, tmp_path, backed_up):
    team.cli("sweep")
    shutil.copy(team.state / "ghconv.db", tmp_path / "backup")
    team.github.interfere(POST, Response(429, {}, {"Retry-After": "5"}))
    team.say("alice", "@helper one")
    team.cli("sweep")
    if backed_up == "with the reply unsent":
        shutil.copy(team.state / "ghconv.db", tmp_path / "backup")
    later(seconds=10)
    team.say("mallory", "@helper hello")
    team.cli("sweep")
    before = team.replies()

    shutil.copy(tmp_path / "backup", team.state / "ghconv.db")
    assert team.cli("sweep").code == 0
    assert (team.replies(), len(team.model.prompts), team.messages()[0]["state"]) == (before, 1, "done")
    later(seconds=1)
    team.ask("alice", "@helper two")
    assert team.model.prompts[1].text.count("Re: one") == 1


def test_a_request_in_a_repository_that_is_no_longer_allowed_is_not_answered(team):
    team.say("alice", "@helper hello")
    team.post(*((hook.body, hook.headers(SECRET)) for hook in team.github.take_hooks()), work=False)
    team.configure(allowed_repos=["acme/gadgets"])
    team.work()
    assert (team.verdicts(), team.writes()) == (["ignore"], [])


def test_pacing_counts_by_the_minute_and_by_the_hour(tmp_path, later):
    async def room(store):
        return sum([await Pace(store).claim("") is None for _ in range(90)])

    with open_file(tmp_path / "state", effect_kinds) as store:
        granted = []
        for minutes in (*[2] * 8, 50):
            later(minutes=minutes)
            granted.append(asyncio.run(room(store)))
    assert granted == [80] * 6 + [20, 0, 80]


def test_pacing_drops_eyes_before_it_delays_a_reply(team, later, monkeypatch):
    monkeypatch.setattr("ghconv.engine.outbox._LIMITS", ((3, timedelta(minutes=1)),))
    asked = [team.ask("alice", f"@helper {number}") for number in range(3)]
    assert ([len(comment.reactions) for comment in asked], len(team.replies())) == ([1, 0, 0], 2)
    later(seconds=63)
    team.work()
    assert len(team.replies()) == 3


def test_a_write_that_stalls_before_it_leaves_is_looked_for_and_not_sent_late(team, later):
    team.become_an_app()
    team.model.script = lambda _: "Done."

    def end_the_token(proceed):
        team.github.tokens.clear()
        team.github.interfere("access_tokens", stall)
        return proceed()

    def stall(proceed):
        later(seconds=45)
        return proceed()

    team.github.interfere("POST .*/comments$", end_the_token)
    team.ask("alice", "@helper hello")
    assert (team.replies(), "not sent in time" in team.messages()[0]["error"]) == ([], True)
    later(seconds=61)
    team.work()
    assert team.replies() == ["Done."]


@pytest.mark.parametrize(("is_an_app", "answered"), [(True, 1), (False, 0)], ids=["an App", "a token"])
def test_pacing_is_counted_for_each_installation(team, monkeypatch, is_an_app, answered):
    monkeypatch.setattr("ghconv.engine.outbox._LIMITS", ((2, timedelta(minutes=1)),))
    elsewhere = team.github.open(team.github.add_repo("other/repo", **team.people), "alice", "Another")
    team.configure(allowed_repos=["acme/widgets", "other/repo"])
    if is_an_app:
        team.become_an_app("acme", "other")
    for number in range(3):
        team.ask("alice", f"@helper {number}")
    team.ask("alice", "@helper hello", elsewhere)
    assert (len(team.replies()) < 3, len(team.replies(elsewhere))) == (True, answered)
