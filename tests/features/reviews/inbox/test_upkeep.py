"""A pull request's held findings appear in one issue of a private inbox, which is kept current."""

import pytest

from ghconv.practice.loopback import Response
from standins.github.server import stored_then
from tests.features.reviews.inbox.inboxes import check_inboxes, hold_findings
from tests.support.commands import hear, order
from tests.support.reviews import finding, review, states_of
from tests.support.values import a_repo, some_settings

pytestmark = pytest.mark.postgres


def test_findings_appear_with_their_code_and_links(parts, pull, box):
    assert box.title == "Findings for acme/widgets#2: A change"
    link = f"[`a.py:1`]({parts.github.origin}/acme/widgets/blob/{pull.head_sha}/a.py#L1-L1)"
    first = f"### Finding 1\n\n**High severity** at {link}\n\n```text\nx = 1 / 0\n```\n\nIt divides by ZEBRA."
    assert first in box.body
    assert "@bob" not in box.body
    assert "](https://evil.test" not in box.body
    assert "can read them in the review inbox, or with" in order(parts, "/findings", pull)


def test_commands_act_on_the_pull_request_and_the_issue_closes_and_reopens(parts, inbox, pull, box):
    assert order(parts, "/dismiss 2 because it is fine", box) == (
        "Dismissed finding 2. I am still holding 1 finding.\n\n"
        "Kept as note 1, for later reviews in acme/widgets: `it is fine`"
    )
    assert "Finding 2" not in box.body
    assert box.state == "open"
    assert order(parts, "/publish", box).startswith("`/publish` is done: 1 published")
    assert len(pull.review_comments) == 1
    assert box.state == "closed"
    parts.github.push(pull, {"b.py": "z = [][0]\n"})
    review(parts, pull, finding(1, "A new fault.", path="b.py"))
    assert inbox.threads == [box]
    assert box.state == "open"
    assert "A new fault." in box.body


def test_an_inbox_that_becomes_public_gets_nothing_more(parts, inbox, pull, box):
    inbox.private = False
    parts.github.log.clear()
    parts.github.push(pull, {"b.py": "z = [][0]\n"})
    review(parts, pull, finding(1, "A new fault.", path="b.py"))
    for text in ("/findings", "what is new?"):
        order(parts, text, box, "alice")
    assert [line for line in parts.writes() if "inbox" in line] == []


def test_an_issue_is_left_alone_once_no_inbox_is_set(parts, pull, box):
    parts.configure(review_inbox=None)
    order(parts, "/dismiss all", pull)
    assert states_of(parts, pull) == ["dismissed"] * 2
    assert box.state == "open"


@pytest.mark.parametrize(("table", "used"), [(None, None), ("acme/*", None), ("acme/widgets", "acme/inbox")])
def test_a_private_repository_uses_an_inbox_only_by_a_table_with_its_name(table, used):
    tables = {table: {"review_inbox": "acme/inbox"}} if table else {}
    assert some_settings(review_inbox="acme/inbox", repo=tables).inbox_for(a_repo(private=True)) == used


def test_an_issue_whose_answer_was_lost_is_not_opened_twice_and_is_known_meanwhile(parts, later, inbox):
    parts.github.interfere("POST .*/inbox/issues$", stored_then(Response(502)))
    pull = hold_findings(parts)
    (box,) = inbox.threads
    order(parts, "/dismiss all", box)
    later(minutes=2)
    hear(parts)
    assert inbox.threads == [box]
    assert box.state == "closed"
    assert states_of(parts, pull) == ["dismissed"] * 2


@pytest.mark.parametrize("when", ["its findings change", "the inboxes are checked"])
def test_a_deleted_issue_is_opened_anew(parts, inbox, pull, box, when):
    parts.github.delete(box, "ivan")
    if when == "its findings change":
        order(parts, "/dismiss 2", pull)
    else:
        check_inboxes(parts)
    (new,) = inbox.threads
    assert "ZEBRA" in new.body


def test_an_issue_that_github_refuses_shows_in_status_and_can_be_retried(parts, inbox, cli):
    parts.github.interfere("POST .*/inbox/issues$", Response(403, {"message": "Not for you"}))
    hold_findings(parts)
    (problem,) = cli("status", "--json").json["problems"]
    assert problem["subject"] == "acme/widgets#2, the issue in the review inbox"
    parts.configure(model="scripted", model_url=f"{parts.github.origin}/unused")
    assert cli("sessions", "retry").code == 0
    assert "ZEBRA" in inbox.threads[0].body
    assert cli("status", "--json").json["problems"] == []
