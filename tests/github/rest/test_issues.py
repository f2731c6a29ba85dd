"""Issues, their comments and their reactions."""

from datetime import timedelta

from ghconv.domain.issues import IssueEdit
from ghconv.domain.messages import Kind, said_in
from ghconv.domain.people import GHOST
from ghconv.practice.loopback import Response

REPO, ISSUE, PULL = "acme/widgets", "acme/widgets#1", "acme/widgets#2"


def test_a_list_stops_at_its_limit(parts, api):
    parts.github.open(parts.repo, "bob", "Another")
    listed = api.issues(REPO, max_results=1)
    assert [issue.title for issue in listed.items] == ["Another"]
    assert listed.truncated


def test_assignees_are_added_and_removed_one_by_one(api):
    api.update_issue(ISSUE, IssueEdit(add_assignees=("alice", "bob")))
    assert api.update_issue(ISSUE, IssueEdit(remove_assignees=("alice",))).assignees == ("bob",)


def test_an_edit_is_read_back_with_its_editor(api):
    posted = api.add_comment(ISSUE, "One.")
    api.edit_comment(REPO, posted.id, "Two.")
    assert api.comment(ISSUE, Kind.COMMENT, posted.id).body == "Two."
    assert api.editors(REPO, [posted.node_id]) == {posted.node_id: {"helper"}}


def test_deleting_a_comment_is_safe_to_repeat(api):
    posted = api.add_comment(ISSUE, "One.")
    for _ in range(2):
        api.delete_comment(REPO, posted.id)
    assert api.comment(ISSUE, Kind.COMMENT, posted.id) is None


def test_a_review_is_read_by_its_id_and_takes_a_reaction(parts, api, pull):
    review = parts.github.review(pull, "alice", "Hm.")
    api.add_eyes(said_in(api.issue(PULL).thread(api.repo(REPO)), api.comment(PULL, Kind.REVIEW, review.id)))
    assert review.reactions == {("helper", "eyes")}


def test_a_search_finds_the_repositories_in_which_the_bot_was_lately_named(parts, api):
    parts.github.open(parts.github.add_repo("acme/quiet"), "bob", "Nothing for the bot")
    parts.say("alice", "@helper why?")
    since = api.runtime.now() - timedelta(hours=1)
    assert api.activity("acme", "helper", "review", since).keys() == {REPO}


def test_edits_that_github_does_not_list_count_as_an_unknown_persons(parts, api):
    edits = {"totalCount": 2, "nodes": [{"editor": {"__typename": "User", "login": "alice"}}]}
    answer = {"data": {"nodes": [{"id": "IC_1", "userContentEdits": edits}]}}
    parts.github.interfere("POST /api/graphql", Response(200, answer))
    assert api.editors(REPO, ["IC_1"]) == {"IC_1": {"alice", GHOST.login}}
