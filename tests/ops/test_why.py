import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest

from ghconv.domain.events import Action, Verdict
from ghconv.domain.people import Role
from ghconv.domain.spend import Usage
from ghconv.intake.cursors import Cursor
from ghconv.ops.reports import Entry, Exchange, Workers
from ghconv.ops.why import BotState, advice, why_unheard
from ghconv.practice.loopback import Response
from tests.support.values import ALICE, MORNING, a_message, a_repo, a_thread

RUNNING, STOPPED = BotState(None, Workers(1), "helper"), BotState(None, Workers(0), "helper")
NO_TEMPORAL = BotState(None, Workers(0, "Temporal is down."), "helper")
HOUR = timedelta(hours=1)


def an_exchange(**changes):
    usual = Entry(
        key="comment:1",
        thread=a_thread(),
        kind="comment",
        author=ALICE,
        created_at=MORNING,
        role=Role.MEMBER,
        source="webhook",
        verdict=Verdict(Action.ANSWER, "a member asked"),
        state="done",
        error=None,
        due_at=None,
    )
    return Exchange(replace(usual, **changes), (), (), (), None, Usage(None, 0, 0, None, 0), by_rules=False)


@pytest.mark.parametrize(
    ("entry", "bot", "said"),
    [
        pytest.param({}, RUNNING, "it was answered", id="answered"),
        pytest.param({"state": "failed"}, RUNNING, "sessions retry acme/widgets#1", id="failed"),
        pytest.param({"state": "stopped"}, RUNNING, "on purpose", id="stopped"),
        pytest.param({"state": "deferred"}, RUNNING, "00:00 UTC", id="over the budget"),
        pytest.param({"due_at": MORNING}, STOPPED, "no worker is running", id="no worker"),
        pytest.param({"due_at": MORNING}, NO_TEMPORAL, "Temporal is down", id="no Temporal"),
        pytest.param({"due_at": MORNING, "error": "503"}, RUNNING, "tried again at", id="after an error"),
        pytest.param({"due_at": MORNING}, RUNNING, "under way", id="under way"),
        pytest.param({"verdict": Verdict(Action.WAIT, "")}, RUNNING, "cannot be looked up", id="no role"),
        pytest.param({"verdict": Verdict(Action.NOTE, "")}, RUNNING, "Write @helper", id="not addressed"),
        pytest.param(
            {"verdict": Verdict(Action.REFUSE, ""), "role": Role.STRANGER},
            RUNNING,
            "add them to members",
            id="a stranger",
        ),
        pytest.param(
            {"verdict": Verdict(Action.NOTE, ""), "kind": "closed"}, RUNNING, "starts no turn", id="a closing"
        ),
    ],
)
def test_the_advice_for_what_was_heard(entry, bot, said):
    assert said in advice(an_exchange(**entry), bot)


@pytest.mark.parametrize(
    ("written", "bot", "cause", "remedy"),
    [
        pytest.param(-HOUR, RUNNING, "older than the repository's first", "Ask again", id="backlog"),
        pytest.param(HOUR, RUNNING, "did not show it yet", "within the hour", id="GitHub lags"),
        pytest.param(3 * HOUR, RUNNING, "newer than the last sweep", "Wait for the next", id="new"),
        pytest.param(3 * HOUR, STOPPED, "newer than the last sweep", "No worker is running", id="no worker"),
    ],
)
def test_why_a_sweep_has_not_heard_it(written, bot, cause, remedy):
    cursor = Cursor(repo=a_repo(), started_at=MORNING, checked_at=MORNING + 2 * HOUR, rechecked_at=MORNING)
    found_cause, found_remedy = why_unheard(a_message(created_at=MORNING + written), cursor, bot)
    assert cause in found_cause
    assert remedy in found_remedy


def dump(team):
    with closing(sqlite3.connect(team.state / "ghconv.db")) as db:
        return list(db.iterdump())


def test_what_was_heard_is_explained_from_the_store_alone(team):
    expected = [
        ("alice", "@helper hi", ["heard by webhook", "the reply is posted", "it was answered"]),
        ("alice", "> @helper hi", ["not mentioned outside", "Write @helper outside code"]),
        ("mallory", "@helper hi", ["no write permission", "add them to members"]),
        ("helper", "@helper hi", ["by ghconv itself", "set handle to another name"]),
    ]
    comments = [(team.say(login, text), said) for login, text, said in expected]
    team.hear()
    stored, asked = dump(team), team.requests()
    for comment, said in comments:
        result = team.cli("why", team.link(comment))
        assert result.code == 0
        assert [words for words in said if words not in result.out] == []
    assert dump(team) == stored
    assert team.requests() == asked


def test_what_holds_an_answer_up_is_named(team):
    team.model.script = lambda _: ""
    assert "empty answer" in team.cli("why", team.link(team.ask("alice", "@helper hi"))).out
    team.configure(budget={"daily_tokens": 1})
    assert "budget.daily_tokens" in team.cli("why", team.link(team.ask("alice", "@helper hi"))).out
    team.cli("pause")
    assert "ghconv resume" in team.cli("why", team.link(team.ask("bob", "@helper hi"))).out


def test_one_that_never_arrived_with_no_store(parts, cli):
    found = cli("why", parts.link(parts.say("alice", "@helper hi")), "--json").json
    assert found["heard"] is False
    assert found["verdict"] == "answer"
    assert "never been swept" in found["unheard_because"]
    assert not parts.state.exists()
    assert parts.writes() == []


def test_the_other_reasons_for_not_being_heard(team, later):
    old = team.say("alice", "@helper hi")
    later(seconds=2)
    team.cli("sweep")
    new, stranger = team.say("alice", "@helper hi"), team.say("mallory", "@helper hi")
    before = dump(team)
    assert "older than the repository's first sweep" in team.cli("why", team.link(old)).out
    assert "Had it been:  refuse" in team.cli("why", team.link(stranger)).out
    assert dump(team) == before
    assert team.writes() == []
    team.github.interfere("/pulls$", Response(403, {"message": "No"}))
    team.cli("sweep")
    assert "cannot be swept: GITHUB_AUTH" in team.cli("why", team.link(new)).out
    team.configure(allowed_repos=["acme/other"])
    assert "Add acme/widgets to allowed_repos" in team.cli("why", team.link(new)).out


def test_reviews_review_comments_and_whole_threads(team):
    pull = team.github.propose(team.repo, "bob", "A change", {})
    review = team.github.review(pull, "alice", "@helper one")
    inline = team.github.review_comment(review, "Two", "a", 1, "@@")
    team.hear()
    shapes, page = team.github.shapes, team.github.shapes.pull(pull)["html_url"]
    urls = [
        shapes.review(review)["html_url"],
        shapes.review_comment(inline)["html_url"],
        f"{page}/files#r{inline.id}",
        page,
    ]
    found = [team.cli("why", url, "--json").json for url in urls]
    assert [each["kind"] for each in found] == ["review", "review_comment", "review_comment", "opened"]
    assert len(found[-1]["others"]) == 2
    assert team.cli("why", f"{page}#issuecomment-9").code == 1
    assert team.cli("why", f"{page}#diff-1").code == 2
