"""How Gitea's and Forgejo's webhooks are read. `tests/real` has the real server."""

import json

import pytest

from ghconv.domain.errors import UsageError
from ghconv.domain.messages import Kind
from ghconv.domain.people import GHOST
from ghconv.github.forges import forge_at
from ghconv.intake.admission import sort_payload
from ghconv.settings import Settings

API = "https://example.test/forge/api/v1"
REPO = {"id": 1, "full_name": "acme/widgets", "owner": {"visibility": "private"}}
ALICE = {"id": 2, "login": "alice"}
AT = "2026-05-01T12:00:00+02:00"
THREAD = {"number": 3, "title": "One", "user": ALICE, "created_at": AT, "updated_at": "1970-01-01T00:00:00Z"}


def read(name, **payload):
    return forge_at(API).read_event(name, json.dumps(payload).encode(), "helper")


def comment_by(user):
    comment = {"id": 9, "body": "Hello", "user": user, "created_at": AT}
    return read("issue_comment", action="created", repository=REPO, issue=THREAD, comment=comment).message


def test_a_comment_in_an_issue_is_heard_as_it_is():
    message = comment_by(ALICE)
    assert message.key == "comment:9"
    assert message.body == "Hello"
    assert message.thread.repo.private


def test_giteas_own_accounts_are_no_people():
    assert comment_by({"id": -1, "login": "Ghost"}).author == GHOST
    assert comment_by({"id": -2, "login": "gitea-actions"}).author.is_bot


def test_two_reviews_with_the_same_payload_are_both_looked_up():
    payload = {"action": "reviewed", "repository": REPO, "sender": ALICE, "pull_request": THREAD}
    first, second = (read("pull_request_approved", **payload).message for _ in range(2))
    assert first.kind is Kind.HINT
    assert first.created_at.year == 2026
    assert first.key != second.key


RUN = {"run": {"repository": REPO, "commit_sha": "abc"}}


@pytest.mark.parametrize(
    ("name", "payload"),
    [
        pytest.param("status", {"repository": REPO, "sha": "abc", "state": "failure"}, id="Gitea"),
        pytest.param("action_run_failure", RUN, id="Forgejo"),
    ],
)
def test_a_failure_of_ci_is_looked_up(name, payload):
    parsed = read(name, **payload)
    assert parsed.repo == "acme/widgets"
    assert '"sha":"abc"' in parsed.message.body


@pytest.mark.parametrize(
    ("name", "payload"),
    [
        pytest.param("status", {"repository": REPO, "sha": "abc", "state": "success"}, id="Gitea"),
        pytest.param("action_run_recover", RUN, id="Forgejo"),
    ],
)
def test_a_success_of_ci_is_no_news(name, payload):
    parsed = read(name, **payload)
    assert parsed.repo == "acme/widgets"
    assert parsed.message is None


def test_a_payload_of_the_wrong_shape_is_refused():
    with pytest.raises(UsageError, match="not that of the event issues"):
        read("issues", action="opened", repository=REPO, issue={"number": "three"})


def test_news_of_ci_is_dropped_unless_a_rule_wants_it():
    failed = read("status", repository=REPO, sha="abc", state="failure")
    rule = {"event": "ci_failed", "do": "Explain."}
    reasons = [sort_payload(failed, Settings(allowed_repos=["acme/*"], on=on))[1] for on in ([], [rule])]
    assert reasons == ["no rule for acme/widgets has the event ci_failed", None]


def retitled(before, after):
    changed = {"pull_request": THREAD | {"title": after}, "changes": {"title": {"from": before}}}
    return read("pull_request", action="edited", repository=REPO, sender=ALICE, **changed).message


@pytest.mark.parametrize(("title", "is_an_edit"), [("One", False), ("Two", True)])
def test_the_end_of_a_draft_is_looked_up_and_is_an_edit_only_if_more_has_changed(title, is_an_edit):
    news = retitled("WIP: One", title)
    assert news.kind is Kind.HINT
    assert news.thread.title == title
    assert ('"edit"' in news.body) is is_an_edit


def test_the_start_of_a_draft_is_no_news():
    assert retitled("One", "[WIP] One") is None


def test_a_drafts_prefix_is_no_part_of_its_new_title():
    news = retitled("WIP: One", "WIP: Two")
    assert news.kind is Kind.EDITED
    assert news.thread.title == "Two"
