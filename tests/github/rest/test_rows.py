"""A row that cannot be read costs only itself, and is not taken for absent."""

import math
from copy import deepcopy
from dataclasses import replace
from datetime import UTC, datetime

import pytest

from ghconv.domain.feeds import Feed
from ghconv.domain.issues import Label
from ghconv.github import GitHubError
from ghconv.practice.loopback import Response
from ghconv.text.marker import marked
from standins.github.server import stored_then

REPO = "acme/widgets"
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
ODD = {"id": "seven", "number": "seven", "name": 7, "filename": 7, "sha": 7, "context": 7}


def alter_rows(project, path, alter):
    """Lets `alter` change, in place, the rows of each later answer from that list."""

    def interference(proceed):
        response = deepcopy(proceed())  # The log keeps the original, to be checked against the description.
        if isinstance(response.json, dict):
            alter(next(value for value in response.json.values() if isinstance(value, list)))
        elif response.json is not None:
            alter(response.json)
        return replace(response, headers={})

    project.github.interfere(f"GET .*{path}$", interference, times=math.inf)


def spoil(project, path, holding="", **fields):
    """Gives these fields to the rows that hold this text."""

    def alter(rows):
        rows[:] = [row | fields if holding in str(row) else row for row in rows]

    alter_rows(project, path, alter)


@pytest.fixture
def pull(parts, pull):
    parts.github.review_comment(parts.github.review(pull, "alice", "Hm."), "Why?", "a.py", 1, "@@ -0,0 +1 @@")
    parts.github.add_check(pull, "test", "success")
    parts.repo.statuses.append((pull.head_sha, "lint", "success"))
    parts.github.label(parts.issue, "alice", "bug")
    parts.say("alice", "Any news?")
    parts.github.take_hooks()
    return pull


def feed(api, name):
    changes = api.changes(REPO, name, LONG_AGO)
    return changes.issues + changes.comments + changes.events


LISTS = {
    "/orgs/acme/repos": lambda api: api.repos_of("acme"),
    "/labels": lambda api: api.labels(REPO),
    "/widgets/issues": lambda api: api.issues(REPO).items,
    "/issues/1/comments": lambda api: api.comments(f"{REPO}#1"),
    "/pulls": lambda api: api.open_pulls(REPO),
    "/pulls/2/comments": lambda api: api.review_comments(f"{REPO}#2"),
    "/pulls/2/reviews": lambda api: api.reviews(f"{REPO}#2"),
    "/pulls/2/files": lambda api: api.diff(f"{REPO}#2").items,
    "/commits": lambda api: api.commits(REPO, "change-2"),
    "/search/issues": lambda api: api.search("issues", f"build repo:{REPO}").items,
    "/issues/comments": lambda api: feed(api, Feed.COMMENTS),
    "/pulls/comments": lambda api: feed(api, Feed.REVIEW_COMMENTS),
    "/issues/events": lambda api: feed(api, Feed.EVENTS),
}


@pytest.mark.parametrize("path", LISTS)
def test_the_other_rows_of_a_list_are_read(parts, api, pull, path):
    before = LISTS[path](api)
    alter_rows(parts, path, lambda rows: rows.extend([ODD, None]))
    assert before
    assert LISTS[path](api) == before


def test_an_event_whose_label_has_no_name_costs_only_itself(parts, api, pull):
    parts.github.set_state(parts.issue, "alice", "closed")
    spoil(parts, "/issues/events", "labeled", label={"name": None, "color": None})
    changes = api.changes(REPO, Feed.EVENTS, LONG_AGO)
    assert [event.name for event in changes.events] == ["closed"]
    assert len(changes.unread) == 1


@pytest.mark.parametrize("label", [{"name": None}, {}, None])
def test_a_label_with_no_name_does_not_cost_its_issue(parts, api, label):
    spoil(parts, "/widgets/issues", labels=[label, {"name": "bug"}])
    assert [issue.labels for issue in api.issues(REPO).items] == [("bug",)]


@pytest.mark.parametrize("path", ["/check-runs", "/status"])
def test_checks_with_an_odd_one_are_not_called_green(parts, api, pull, path):
    alter_rows(parts, path, lambda rows: rows.append(ODD))
    checks = api.checks(REPO, pull.head_sha)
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
def test_a_command_says_that_its_list_has_a_gap(parts, cli, pull, path, command, notice):
    spoil(parts, path, **ODD)
    assert notice in cli(*command).err


def test_the_commit_after_an_odd_one_is_not_taken_for_the_head(parts, api, pull):
    alter_rows(parts, "/commits", lambda rows: rows.insert(0, ODD))
    with pytest.raises(GitHubError, match="the latest commit in a form that ghconv cannot read"):
        api.commits(REPO, pull.head)


def test_a_comment_whose_time_is_odd_is_salvaged(parts, api):
    """Otherwise a person's words would be hidden, and a reply of ours would be posted again."""
    said = parts.say("bob", "Do not touch the API.")
    spoil(parts, "/issues/1/comments", created_at=None)
    (comment,) = api.comments(f"{REPO}#1")
    assert comment.body == said.body
    assert comment.author.login == "bob"


def test_an_odd_issue_is_salvaged_only_if_it_has_a_marker(parts, api):
    """Otherwise an issue of ours would be opened again."""
    ours = api.create_issue(REPO, title="Follow up", body=marked("", "an effect's key"))
    spoil(parts, "/widgets/issues", created_at="soon")
    (listed,) = api.issues(REPO).items
    assert listed.body == ours.body
    assert listed.author == ours.author


def test_a_reply_that_comes_back_odd_is_not_posted_again(team, later):
    spoil(team, "/issues/1/comments", "Re: why?", created_at="soon")
    team.github.interfere("POST .*/issues/1/comments", stored_then(Response(502)))
    team.ask("alice", "@helper why?")
    later(minutes=30)
    team.work()
    assert team.replies() == ["Re: why?"]


def test_a_label_with_an_odd_description_is_listed(parts, api):
    spoil(parts, "/labels", "bug", description=7)
    assert Label("bug", "") in api.labels(REPO)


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
def test_one_record_that_is_odd_is_no_outage(parts, api, answer, is_an_outage):
    parts.github.interfere("GET .*/issues/1$", answer)
    with pytest.raises(GitHubError) as raised:
        api.issue(f"{REPO}#1")
    assert raised.value.retryable is is_an_outage


@pytest.mark.parametrize("path", ["/pulls/2/reviews", "/pulls/2/comments"])
def test_an_odd_review_is_salvaged_only_if_it_has_a_marker(parts, api, pull, path):
    """Any other may be someone's draft."""
    ours = marked("Ours.", "an effect's key")
    parts.github.review_comment(parts.github.review(pull, "helper", ours), ours, "a.py", 1, "@@")
    spoil(parts, path, created_at="soon", submitted_at="soon")
    assert [each.body for each in LISTS[path](api)] == [ours]


@pytest.mark.parametrize("field", ["databaseId", "createdAt"])
def test_an_odd_comment_of_a_discussion_does_not_pass_for_deleted(parts, api, field):
    def without_the_field(proceed):
        response = deepcopy(proceed())
        response.json["data"]["repository"]["discussion"]["comments"]["nodes"][0][field] = None
        return replace(response, headers={})

    parts.repo.has_discussions = True
    discussion = parts.github.discuss(parts.repo, "alice", "A question")
    said = parts.github.answer(discussion, "bob", "Still here.")
    parts.github.interfere("graphql", without_the_field)
    (comment,) = api.comments(parts.github.address_of(discussion))
    assert comment.id == said.id
    assert comment.body == said.body
