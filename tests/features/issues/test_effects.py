"""An issue or a comment is written once, and an update only onto what its asker saw."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.github.server import stored_then


def test_a_comment_whose_answer_is_lost_is_found_and_not_made_again(worker):
    other = worker.github.open(worker.repo, "alice", "Other")
    worker.github.interfere("POST .*/issues/2/comments", stored_then(Response(502)))
    worker.turn(call("github_add_comment", number=2, body="See #1."))
    worker.wait(seconds=61)
    assert worker.replies(other) == ["See #1."]
    assert worker.results[0].startswith("Done: http")


def test_asking_for_the_same_issue_twice_opens_one(parts):
    parts.do(*[call("github_create_issue", title="New")] * 2)
    assert len(parts.repo.threads) == 2


def test_asking_for_the_same_update_again_is_another_write(parts):
    parts.do(
        *(call("github_update_issue", state=state) for state in ("closed", "open", "closed")), login="boss"
    )
    assert parts.issue.state == "closed"


def test_labels_that_github_leaves_out_of_a_new_issue_are_told(parts):
    parts.repo.permissions["helper"] = "read"
    assert parts.use("github_create_issue", title="New", labels=["bug"]).endswith("(GitHub left out labels)")


@pytest.mark.parametrize(("meanwhile", "title"), [("The build fails", "Ours"), ("Theirs", "Theirs")])
def test_a_new_title_replaces_only_the_one_that_was_there_when_it_was_asked_for(worker, meanwhile, title):
    worker.configure(autonomy="ask")
    worker.turn(call("github_update_issue", title="Ours"), login="boss")
    worker.issue.title = meanwhile
    worker.ask("boss", "@helper /approve")
    assert worker.issue.title == title
