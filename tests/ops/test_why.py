import sqlite3
from contextlib import closing

import pytest

from ghconv.practice.loopback import Response
from tests.support.team import SECRET


def link(team, comment):
    return team.github.shapes.comment(comment)["html_url"]


def dump(team):
    with closing(sqlite3.connect(team.state / "ghconv.db")) as db:
        return list(db.iterdump())


def only_store(team):
    team.post(*((hook.body, hook.headers(SECRET)) for hook in team.github.take_hooks()), work=False)


def with_a_failing_model(team):
    team.model.script = lambda _: ""
    team.hear()


@pytest.mark.parametrize(
    ("login", "text", "then", "said"),
    [
        (
            "alice",
            "@helper hi",
            lambda t: t.hear(),
            ["heard by webhook", "the reply is posted", "it was answered"],
        ),
        (
            "alice",
            "> @helper hi",
            lambda t: t.hear(),
            ["not mentioned outside", "Write @helper outside code"],
        ),
        ("mallory", "@helper hi", lambda t: t.hear(), ["no write permission", "add them to members"]),
        ("helper", "@helper hi", lambda t: t.hear(), ["by ghconv itself", "set handle to another name"]),
        ("alice", "@helper hi", with_a_failing_model, ["empty answer", "sessions retry acme/widgets#1"]),
        ("alice", "@helper hi", only_store, ["no worker is running"]),
        ("alice", "@helper hi", lambda t: t.cli("pause") and t.hear(), ["ghconv resume"]),
        (
            "alice",
            "@helper hi",
            lambda t: t.configure(budget={"daily_tokens": 1}) or t.hear(),
            ["budget.daily_tokens", "00:00 UTC"],
        ),
    ],
)
def test_one_that_was_heard(team, login, text, then, said):
    comment = team.say(login, text)
    then(team)
    before, asked = dump(team), len(team.requests())
    result = team.cli("why", link(team, comment))
    assert [words for words in said if words not in result.out] == []
    assert (result.code, dump(team), len(team.requests())) == (0, before, asked)


def test_one_that_never_arrived_with_no_store(team):
    found = team.cli("why", link(team, team.say("alice", "@helper hi")), "--json").json
    assert (found["heard"], found["verdict"], "never been swept" in found["unheard_because"]) == (
        False,
        "answer",
        True,
    )
    assert (team.state.exists(), team.writes(), team.model.prompts) == (False, [], [])


def test_the_other_reasons_for_not_being_heard(team, later):
    old = team.say("alice", "@helper hi")
    later(seconds=2)
    team.cli("sweep")
    new, stranger = team.say("alice", "@helper hi"), team.say("mallory", "@helper hi")
    before = dump(team)
    assert "older than the repository's first sweep" in team.cli("why", link(team, old)).out
    assert "newer than the last sweep" in team.cli("why", link(team, new)).out
    assert "Had it been:  refuse" in team.cli("why", link(team, stranger)).out
    assert (dump(team), team.writes()) == (before, [])
    team.github.interfere("/pulls$", Response(403, {"message": "No"}))
    team.cli("sweep")
    assert "cannot be swept: GITHUB_AUTH" in team.cli("why", link(team, new)).out
    team.configure(allowed_repos=["acme/other"])
    assert "Add acme/widgets to allowed_repos" in team.cli("why", link(team, new)).out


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
    assert [team.cli("why", f"{page}#{end}").code for end in ("issuecomment-9", "event-1")] == [1, 2]
