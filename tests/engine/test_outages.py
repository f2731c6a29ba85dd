"""What an asker sees while the model or GitHub is down, and afterwards."""

import pytest

from ghconv.practice.loopback import HANG_UP, Response
from ghconv.practice.model import call
from standins import vendor_errors
from tests.support.models import use
from tests.support.team import committing

pytestmark = pytest.mark.postgres

ALWAYS = float("inf")
NO_NEED = "there is no need to ask again"
COMMIT = committing({"a.txt": "a"}, message="Mend it")


def pass_time(team, later, steps, **each):
    for _ in range(steps):
        later(**each)
        team.work()


def break_model(team, answer):
    """Returns the function that mends it."""
    working, team.model.script = team.model.script, lambda _: answer
    return lambda: setattr(team.model, "script", working)


@pytest.mark.parametrize(
    "answer",
    [
        pytest.param(vendor_errors.OVERLOADED["anthropic"], id="529"),
        pytest.param(Response(429), id="429"),
        pytest.param(Response(500), id="500"),
        pytest.param(vendor_errors.WRONG_KEY["anthropic"], id="401"),
        pytest.param(vendor_errors.NO_CREDIT["anthropic"], id="no credit"),
    ],
)
def test_a_short_outage_of_the_model_is_not_noticed(team, later, answer):
    use(team, "anthropic")
    mend = break_model(team, answer)
    team.ask("alice", "@helper hello")
    pass_time(team, later, 4, seconds=10)
    assert (team.replies(), len(team.model.prompts) > 3) == ([], True)
    mend()
    pass_time(team, later, 2, seconds=15)
    assert team.replies() == ["Re: hello"]


def test_a_long_outage_is_told_once_and_the_thread_is_answered_in_order(team, later):
    mend = break_model(team, vendor_errors.OVERLOADED["anthropic"])
    team.ask("alice", "@helper one")
    team.ask("bob", "@helper two")
    pass_time(team, later, 5, hours=4)
    (told,) = team.replies()
    assert ("overloaded" in told, NO_NEED in told) == (True, True)
    assert "overloaded" in team.cli("status").out
    mend()
    pass_time(team, later, 1, minutes=5)
    assert team.replies() == [told, "Re: one", "Re: two"]


def test_after_a_day_it_gives_up_with_one_way_to_go_on(team, later):
    mend = break_model(team, Response(503))
    team.ask("alice", "@helper one")
    pass_time(team, later, 4, hours=9)
    _, notice = team.replies()
    assert ("for over a day" in notice, "ask me again" in notice, "retry" in notice) == (True, True, False)
    mend()
    team.ask("alice", "@helper two")
    assert team.replies()[2:] == ["Re: two"]


def test_stop_ends_a_request_that_waits_for_the_model(team, later):
    mend = break_model(team, Response(503))
    team.ask("alice", "@helper one")
    team.ask("alice", "@helper /stop")
    mend()
    pass_time(team, later, 1, minutes=5)
    assert team.replies() == ["Stopped 1 request."]


@pytest.mark.parametrize("answer", [Response(504), HANG_UP], ids=["504", "hung up"])
def test_calls_that_may_be_billed_do_not_use_up_the_requests_budget(team, later, answer):
    team.configure(budget={"turn_tokens": 100_000})
    mend = break_model(team, answer)
    team.ask("alice", "@helper hello")
    pass_time(team, later, 1, seconds=30)
    assert len(team.model.prompts) == 1
    pass_time(team, later, 4, minutes=5)
    mend()
    pass_time(team, later, 1, minutes=6)
    assert team.replies()[1:] == ["Re: hello"]
    assert team.messages()[0]["tokens"] > 100_000


@pytest.mark.parametrize(
    "refusal", [Response(503), Response(403, {"message": "secondary rate limit"}, {"Retry-After": "60"})]
)
def test_an_approved_commit_lands_after_a_quarter_of_an_hour(team, later, refusal):
    team.do(*COMMIT)
    team.github.interfere("(POST|PATCH) .*/repos/", refusal, times=ALWAYS)
    team.ask("bob", f"@helper /approve {team.approvals()[0]['id']}")
    pass_time(team, later, 15, seconds=61)
    team.github.recover()
    pass_time(team, later, 2, minutes=5)
    assert [commit.message[:7] for commit in team.repo.git.history("ghconv/fix")].count("Mend it") == 1
    assert "is done" in team.replies()[-1]
    assert sum("is done" in reply for reply in team.replies()) == 1


def test_a_write_that_is_refused_for_a_day_ends_and_the_approver_is_told(team, later):
    team.do(*COMMIT)
    team.github.interfere("POST .*/git/", Response(503), times=ALWAYS)
    team.ask("bob", f"@helper /approve {team.approvals()[0]['id']}")
    pass_time(team, later, 5, hours=9)
    _, waiting, ended = team.replies()
    assert (NO_NEED in waiting, "failed: GitHub did not take it for a day" in ended) == (True, True)


def test_a_tools_write_outlasts_an_outage_and_the_model_is_not_asked_again(team, later):
    team.script(call("github_create_issue", title="New"), then="Done.")
    team.github.interfere("POST .*/issues$", Response(502), times=ALWAYS)
    team.ask("alice", "@helper go")
    pass_time(team, later, 12, minutes=6)
    team.github.recover()
    pass_time(team, later, 1, minutes=6)
    waiting, answer = team.replies()
    assert (NO_NEED in waiting, answer, len(team.model.prompts)) == (True, "Done.", 2)
    assert [thread.title for thread in team.repo.threads][1:] == ["New"]


def test_a_bug_after_the_answer_costs_three_calls_and_the_thread_goes_on(team, later, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ghconv.features.conversation.turns.add_turn", lambda *_, **__: 1 / 0)
        team.ask("alice", "@helper one")
        pass_time(team, later, 4, hours=1)
    team.ask("alice", "@helper two")
    notice, answer = team.replies()
    assert ("a fault in my own code" in notice, answer, len(team.model.prompts)) == (True, "Re: two", 4)


def test_a_bug_in_deciding_ends_silently_and_can_be_retried(team, later, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ghconv.intake.verdicts.decider.screen", lambda *_, **__: 1 / 0)
        team.ask("alice", "@helper one")
        pass_time(team, later, 2, minutes=1)
    assert (team.messages()[0]["state"], team.replies()) == ("failed", [])
    assert (team.cli("sessions", "retry").code, team.replies()) == (0, ["Re: one"])


@pytest.mark.parametrize("failing", ["the model", "the reply", "the role"])
def test_work_goes_on_when_the_clock_is_set_back_during_a_retry(team, later, failing):
    mend = break_model(team, Response(503)) if failing == "the model" else team.github.recover
    if failing != "the model":
        pattern = "POST .*/comments$" if failing == "the reply" else "/permission"
        team.github.interfere(pattern, Response(502), times=ALWAYS)
    team.ask("alice", "@helper hello")
    mend()
    pass_time(team, later, 1, hours=-1)
    assert team.replies() == []  # The wait is kept, so a reply that may have arrived is not sent too soon.
    pass_time(team, later, 1, seconds=61)
    assert team.replies() == ["Re: hello"]


def test_two_blips_in_a_long_turn_are_not_told_as_an_outage(team, later):
    def slowly():
        later(minutes=4)
        return call("github_get_issue")

    answers = iter([lambda: Response(503), slowly, lambda: Response(503), lambda: "Done."])
    team.model.script = lambda _: next(answers)()
    team.ask("alice", "@helper go")
    pass_time(team, later, 2, seconds=10)
    assert team.replies() == ["Done."]


def test_a_write_that_its_stopped_request_left_unconfirmed_is_told_to_the_next_turn(team, later):
    team.script(call("github_create_issue", title="New"), then="Done.")
    team.github.interfere("POST .*/issues$", Response(502))
    team.ask("alice", "@helper go")
    team.ask("alice", "@helper /stop")
    team.model.script = lambda _: "Fine."
    team.ask("alice", "@helper what happened?")
    assert "It may have been written all the same" in team.model.prompts[-1].text
