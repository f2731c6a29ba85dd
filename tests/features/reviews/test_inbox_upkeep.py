"""An inbox works as its pull request does, follows a renaming, and tells `status` when it cannot be used."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.features.reviews.test_inbox import FILES, boxed, reviewed, tell

__all__ = ["boxed"]
pytestmark = pytest.mark.postgres


@pytest.mark.parametrize("transport", ["webhook", "sweep"])
@pytest.mark.parametrize("allowed", ["acme/widgets", "acme/*"])
def test_a_renamed_inbox_still_publishes_and_its_agent_still_cannot_write(boxed, transport, allowed):
    boxed.transport = transport
    boxed.configure(allowed_repos=[allowed])
    pull, box = reviewed(boxed)
    boxed.github.rename(boxed.inbox, "acme/findings")
    boxed.script(then="It is.")
    assert tell(boxed, "alice", "@helper is 1 real?", box) == ["It is."]
    assert "github_add_comment" not in boxed.model.prompts[-1].tools
    assert "github_get_file" in boxed.model.prompts[-1].tools
    tell(boxed, "alice", "@helper /publish", box)
    assert boxed.findings(pull) == {1: "published", 2: "published"}
    assert box.state == "closed"


@pytest.mark.parametrize("text", ["/publish", "/findings", "is 1 real?"])
@pytest.mark.parametrize("change", ["another inbox is set", "the issue is transferred"])
def test_an_issue_that_is_no_longer_in_the_inbox_names_the_setting(boxed, change, text):
    boxed.configure(allowed_repos=["acme/*"])
    pull, box = reviewed(boxed)
    other = boxed.github.add_repo("acme/other", private=True, alice="write", helper="write")
    if change == "another inbox is set":
        boxed.configure(review_inbox="acme/other")
    else:
        box = boxed.github.transfer(box, other, "ivan")
    calls = len(boxed.model.prompts)
    (reply,) = tell(boxed, "alice", f"@helper {text}", box)
    assert "`review_inbox`" in reply
    assert len(boxed.model.prompts) == calls
    assert boxed.findings(pull) == {1: "held", 2: "held"}


@pytest.mark.parametrize("where", ["the pull request", "the inbox"])
@pytest.mark.parametrize("gap", [" ", "\n"])
def test_words_after_review_reach_the_review(boxed, where, gap):
    pull, box = reviewed(boxed)
    boxed.model.script = lambda prompt: (
        call("start_review") if "start_review" in prompt.tools and not prompt.results else "Done."
    )
    boxed.model.prompts.clear()
    tell(boxed, "alice", f"@helper /review{gap}look at locking", box if where == "the inbox" else pull)
    (review,) = [prompt for prompt in boxed.model.prompts if "report_finding" in prompt.tools]
    assert "look at locking" in review.text
    assert boxed.replies(pull)[-1].startswith("I reviewed")


@pytest.mark.parametrize(
    ("fault", "value", "said"),
    [("private", False, "acme/inbox is public"), ("archived", True, "acme/inbox is archived")],
)
def test_status_says_why_an_inbox_cannot_be_used_until_it_can(boxed, fault, value, said):
    setattr(boxed.inbox, fault, value)
    boxed.sweep()
    assert said in boxed.cli("status").out
    setattr(boxed.inbox, fault, not value)
    boxed.sweep()
    assert boxed.problems() == []


def test_an_inbox_that_has_gone_to_another_owner_gets_nothing_and_status_names_the_setting(boxed):
    boxed.github.rename(boxed.inbox, "other/findings")
    boxed.propose(FILES)
    boxed.sweep()
    assert boxed.inbox.threads == []
    assert "was transferred to other/findings. Put that or another in review_inbox" in boxed.cli("status").out


def test_an_issue_that_github_refuses_shows_in_status_and_can_be_retried(boxed):
    boxed.github.interfere("POST .*/inbox/issues$", Response(403, {"message": "Not for you"}))
    boxed.propose(FILES)
    (problem,) = boxed.problems()
    assert problem.startswith("acme/widgets#2, the issue in the review inbox: ")
    assert boxed.cli("sessions", "retry").code == 0
    assert "ZEBRA" in boxed.inbox.threads[0].body
    assert boxed.problems() == []


def test_a_deleted_issue_comes_back_while_its_findings_are_held(boxed):
    _, box = reviewed(boxed)
    boxed.github.delete(box, "ivan")
    boxed.sweep()
    assert ["ZEBRA" in issue.body for issue in boxed.inbox.threads] == [True]


def test_a_new_inbox_gets_no_issue_for_a_pull_request_that_was_closed_since_its_review(boxed):
    boxed.configure(review_inbox=None)
    closed, _ = boxed.propose(FILES), boxed.propose(FILES)
    boxed.github.set_state(closed, "alice", "closed")
    boxed.configure(review_inbox="acme/inbox")
    boxed.sweep()
    assert [issue.title for issue in boxed.inbox.threads] == ["Findings for acme/widgets#3: A change"]
    boxed.github.log.clear()
    boxed.sweep()
    assert boxed.writes() == []
