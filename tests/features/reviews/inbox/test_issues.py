"""Which issue stands for a pull request, who counts there, and what `status` says of an unusable inbox."""

import pytest

from ghconv.db.rows import update_rows
from ghconv.db.tables import tasks
from ghconv.domain.tasks import Stage
from ghconv.features.reviews.inbox import KIND
from tests.features.reviews.inbox.inboxes import check_inboxes, hold_findings
from tests.support.commands import hear, order
from tests.support.reviews import states_of

pytestmark = pytest.mark.postgres


def test_a_role_in_the_inbox_alone_counts_for_nothing(parts, pull, box):
    for text in ("/publish", "/dismiss 1", "/findings", "is it real?"):
        parts.say("ivan", f"@helper {text}", box)
    hear(parts)
    (reply,) = parts.replies(box)
    assert "I only take requests from members" in reply
    assert states_of(parts, pull) == ["held"] * 2


@pytest.mark.parametrize("transport", ["webhook", "sweep"])
@pytest.mark.parametrize("allowed", ["acme/widgets", "acme/*"])
def test_a_renamed_inbox_still_publishes(parts, later, inbox, pull, box, transport, allowed):
    parts.configure(allowed_repos=[allowed])
    sweeper = parts.app.sweeper
    parts.run(sweeper.sweep())
    parts.github.rename(inbox, "acme/findings")
    later(seconds=11)
    parts.say("alice", "@helper /publish", box)
    if transport == "sweep":
        parts.github.take_hooks()
        parts.run(sweeper.sweep())
    hear(parts)
    assert states_of(parts, pull) == ["published"] * 2
    assert box.state == "closed"


def queue_a_question(parts, issue):
    """Stores a comment's task as a question in an inbox, and leaves it to be run."""
    parts.say("alice", "@helper is 1 real?", issue)
    hear(parts, stages=(Stage.DECIDE,))
    parts.run(parts.app.database.write(lambda db: update_rows(db, tasks, tasks.c.event_id > 0, kind=KIND)))


def test_a_question_that_waits_while_the_inbox_is_made_public_gets_nothing(parts, model, inbox, box):
    parts.configure(model="scripted", model_url=model.url)
    queue_a_question(parts, box)
    inbox.private = False
    parts.github.log.clear()
    hear(parts)
    assert parts.writes() == []
    assert model.prompts == []


def test_a_question_that_an_upgrade_took_for_an_inboxs_is_answered_as_usual(parts, model):
    parts.configure(model="scripted", model_url=model.url)
    queue_a_question(parts, parts.issue)
    hear(parts)
    assert parts.replies() == ["Re: is 1 real?"]
    assert "github_add_comment" in model.prompts[-1].tools


def test_other_issues_of_an_inbox_that_is_not_listed_are_not_heard(parts, inbox):
    other = parts.github.open(inbox, "alice", "Findings for acme/widgets#2", "@helper /help")
    hear(parts)
    assert parts.replies(other) == []


def test_why_says_that_a_command_in_the_inbox_needs_a_mention(parts, box, cli):
    parts.say("alice", "/publish", box)
    hear(parts)
    assert parts.replies(box) == []
    assert "as in @helper /publish" in cli("why", "acme/inbox#1").out


@pytest.mark.parametrize("change", ["another inbox is set", "the issue is transferred"])
def test_an_issue_that_is_no_longer_in_the_inbox_names_the_setting(parts, pull, box, change):
    parts.configure(allowed_repos=["acme/*"])
    other = parts.github.add_repo("acme/other", private=True, alice="write", helper="write")
    if change == "another inbox is set":
        parts.configure(review_inbox="acme/other")
    else:
        box = parts.github.transfer(box, other, "ivan")
    for text in ("/publish", "/findings", "is 1 real?"):
        assert "`review_inbox`" in order(parts, text, box, "alice")
    assert states_of(parts, pull) == ["held"] * 2


@pytest.mark.parametrize(
    ("fault", "value", "said"),
    [
        ("private", False, "acme/inbox is public"),
        ("archived", True, "acme/inbox is archived"),
    ],
)
def test_status_says_why_an_inbox_cannot_be_used_until_it_can(parts, inbox, cli, fault, value, said):
    setattr(inbox, fault, value)
    check_inboxes(parts)
    assert said in cli("status").out
    setattr(inbox, fault, not value)
    check_inboxes(parts)
    assert cli("status", "--json").json["problems"] == []


def test_a_public_inbox_gets_nothing_and_catches_up_once_it_is_private(parts, later, inbox):
    inbox.private = False
    hold_findings(parts)
    assert inbox.threads == []
    inbox.private = True
    later(minutes=11)
    check_inboxes(parts)
    assert "ZEBRA" in inbox.threads[0].body


def test_an_inbox_that_has_gone_to_another_owner_gets_nothing_and_status_names_the_setting(parts, inbox, cli):
    parts.github.rename(inbox, "other/findings")
    hold_findings(parts)
    check_inboxes(parts)
    assert inbox.threads == []
    assert "was transferred to other/findings. Put that or another in review_inbox" in cli("status").out


def test_a_new_inbox_gets_what_is_held_but_for_pull_requests_that_were_closed_since(parts, later, inbox):
    parts.configure(review_inbox=None)
    closed, _ = hold_findings(parts), hold_findings(parts)
    later(seconds=2)
    parts.github.set_state(closed, "alice", "closed")
    parts.configure(review_inbox="acme/inbox")
    check_inboxes(parts)
    assert [issue.title for issue in inbox.threads] == ["Findings for acme/widgets#3: A change"]
    parts.github.log.clear()
    check_inboxes(parts)
    assert parts.writes() == []
