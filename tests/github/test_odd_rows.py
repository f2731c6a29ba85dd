"""A row that cannot be read costs only itself, and is not taken for absent."""

import math
from copy import deepcopy
from dataclasses import replace

import pytest

from ghconv.domain.feeds import Feed
from ghconv.github import GitHubError
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.github.test_runtime import on
from tests.support.team import stored_then

REPO = "acme/widgets"
ODD = {"id": "seven", "number": "seven", "name": 7, "filename": 7, "sha": 7, "context": 7}


def alter_rows(team, path, alter):
    """From now on, `alter` may change the rows of each answer from that list in place."""

    def interference(proceed):
        response = deepcopy(proceed())  # The log keeps the original, to be checked against the description.
        if isinstance(response.json, dict):
            alter(next(value for value in response.json.values() if isinstance(value, list)))
        elif response.json is not None:
            alter(response.json)
        return replace(response, headers={})

    team.github.interfere(f"GET .*{path}$", interference, times=math.inf)


def spoil(team, path, holding="", **fields):
    """The rows that hold this text get these fields."""

    def alter(rows):
        rows[:] = [row | fields if holding in str(row) else row for row in rows]

    alter_rows(team, path, alter)


@pytest.fixture
def pull(team):
    pull = team.github.propose(team.repo, "bob", "Change", {"a.py": "x = 1\n"})
    team.github.review_comment(team.github.review(pull, "alice", "Hm."), "Why?", "a.py", 1, "@@ -0,0 +1 @@")
    team.github.add_check(pull, "test", "success")
    team.repo.statuses.append((pull.head_sha, "lint", "success"))
    team.github.label(team.issue, "alice", "bug")
    team.say("alice", "Any news?")
    team.github.take_hooks()
    return pull


async def feed(github, name):
    changes = await github.changes(REPO, name, github.now().replace(year=2000))
    return changes.issues + changes.comments + changes.events


async def items(listing):
    return (await listing).items


LISTS = {
    "/orgs/acme/repos": lambda github: github.repos_of("acme"),
    "/labels": lambda github: github.labels(REPO),
    "/widgets/issues": lambda github: items(github.issues(REPO)),
    "/issues/1/comments": lambda github: github.comments(f"{REPO}#1"),
    "/pulls": lambda github: github.open_pulls(REPO),
    "/pulls/2/comments": lambda github: github.review_comments(f"{REPO}#2"),
    "/pulls/2/reviews": lambda github: github.reviews(f"{REPO}#2"),
    "/pulls/2/files": lambda github: items(github.diff(f"{REPO}#2")),
    "/commits": lambda github: github.commits(REPO, "change-2"),
    "/search/issues": lambda github: items(github.search("issues", f"build repo:{REPO}")),
    "/issues/comments": lambda github: feed(github, Feed.COMMENTS),
    "/pulls/comments": lambda github: feed(github, Feed.REVIEW_COMMENTS),
    "/issues/events": lambda github: feed(github, Feed.EVENTS),
}


@pytest.mark.parametrize("path", LISTS)
def test_the_other_rows_of_a_list_are_read(team, pull, path):
    before = on(LISTS[path])
    alter_rows(team, path, lambda rows: rows.extend([ODD, None]))
    assert before
    assert on(LISTS[path]) == before


def test_a_sweep_answers_though_an_event_has_a_label_with_no_name(team, later):
    team.cli("sweep")
    later(seconds=5)
    team.github.label(team.issue, "alice", "bug")
    team.say("alice", "@helper why?")
    spoil(team, "/issues/events", label={"name": None, "color": None})
    assert team.cli("sweep").code == 0
    assert team.replies() == ["Re: why?"]


@pytest.mark.parametrize("label", [{"name": None}, {}, None])
def test_a_label_with_no_name_does_not_cost_its_issue(team, label):
    spoil(team, "/widgets/issues", labels=[label, {"name": "bug"}])
    assert [issue["labels"] for issue in team.cli("issues", "list", REPO, "--json").json] == [["bug"]]


@pytest.mark.parametrize("path", ["/check-runs", "/status"])
def test_checks_with_an_odd_one_are_not_called_green(team, pull, path):
    alter_rows(team, path, lambda rows: rows.append(ODD))
    checks = on(lambda github: github.checks(REPO, pull.head_sha))
    assert [check.name for check in checks.items] == ["test", "lint"]
    assert checks.state == "unknown"


@pytest.mark.parametrize(
    ("path", "command", "notice"),
    [
        ("/widgets/issues", ("issues", "list", REPO), "Not all issues are listed"),
        ("/pulls/2/files", ("prs", "diff", f"{REPO}#2"), "The diff is truncated"),
        ("/search/issues", ("search", "issues", "build"), "The results are truncated"),
    ],
)
def test_a_command_says_that_its_list_has_a_gap(team, pull, path, command, notice):
    spoil(team, path, **ODD)
    assert notice in team.cli(*command).err


def test_a_list_of_issues_says_that_it_stops_at_the_limit(team):
    team.github.open(team.repo, "bob", "Another")
    assert "Raise --limit" in team.cli("issues", "list", REPO, "--limit", 1).err
    assert team.cli("issues", "list", REPO, "--limit", 2).err == ""


def test_the_commit_after_an_odd_one_is_not_taken_for_the_head(team, pull):
    alter_rows(team, "/commits", lambda rows: rows.insert(0, ODD))
    with pytest.raises(GitHubError, match="the latest commit in a form that ghconv cannot read"):
        on(lambda github: github.commits(REPO, pull.head))


def test_a_reply_that_comes_back_odd_is_not_posted_again(team, later):
    spoil(team, "/issues/1/comments", "Re: why?", created_at="soon")
    team.github.interfere("POST .*/issues/1/comments", stored_then(Response(502)))
    team.ask("alice", "@helper why?")
    later(minutes=30)
    team.work()
    assert team.replies() == ["Re: why?"]


def test_an_issue_that_comes_back_odd_is_not_opened_again(team, later):
    team.do(call("github_create_issue", title="Follow up"))
    spoil(team, "/widgets/issues", "Follow up", created_at="soon")
    team.github.interfere("POST .*/widgets/issues$", stored_then(Response(502)))
    team.approve_all()
    later(minutes=30)
    team.work()
    assert [thread.title for thread in team.repo.threads] == ["The build fails", "Follow up"]


def test_the_model_is_shown_a_comment_whose_time_is_odd(team):
    team.say("bob", "Do not touch the API.")
    spoil(team, "/issues/1/comments", "Do not touch", created_at=None)
    assert "Do not touch the API." in team.use("github_get_comments")


def test_a_label_with_an_odd_description_can_be_given(team):
    spoil(team, "/labels", "bug", description=7)
    team.use("github_label", add=["bug"])
    assert team.issue.labels == ["bug"]


def test_status_shows_a_request_that_polling_could_not_read(team, later):
    team.cli("sweep")
    later(seconds=5)
    lost = team.say("bob", "@helper odd", team.github.open(team.repo, "bob", "Another"))
    team.say("alice", "@helper why?")
    spoil(team, "/issues/comments", "@helper odd", updated_at="soon")
    team.cli("sweep")
    assert team.replies() == ["Re: why?"]
    assert f"acme/widgets (issues/comments, id {lost.id})" in team.cli("status").out


@pytest.mark.parametrize(
    ("answer", "is_an_outage"),
    [(Response(200, {"id": 7, "number": None}), False), (Response(200, content=b"<html>"), True)],
    ids=["an odd issue", "a proxy's page"],
)
def test_one_record_that_is_odd_is_no_outage(team, answer, is_an_outage):
    team.github.interfere("GET .*/issues/1$", answer)
    with pytest.raises(GitHubError) as raised:
        on(lambda github: github.issue(f"{REPO}#1"))
    assert raised.value.retryable is is_an_outage
