"""Members discuss findings in the inbox, and nothing that is said there reaches the pull request."""

import pytest

from ghconv.practice.model import call
from tests.features.reviews.inbox.inboxes import FAULTS, add_inbox, propose
from tests.support.reviews import THREAD, finds

pytestmark = pytest.mark.postgres


@pytest.fixture
def inbox(team):
    return add_inbox(team)


@pytest.fixture
def pull(team, inbox):
    finds(team, *FAULTS)
    pull = propose(team)
    team.ask("alice", "@helper /review", pull)
    return pull


def test_a_discussion_sees_the_findings_and_the_code_and_reaches_no_public_turn(team, pull, box):
    assert team.replies(pull) == [
        f"I reviewed {pull.head_sha[:7]} and am holding 2 findings for a person to read: "
        "the review inbox, or `ghconv reviews show acme/widgets#2`. "
        "A member can then have me `/publish` or `/dismiss`."
    ]
    team.script(
        call("github_get_file", path="a.py"), call("github_add_comment", body="Leak"), then="PRIVATE-A"
    )
    team.ask("bob", "@helper PRIVATE-Q: is 1 real?", box)
    assert team.replies(box) == ["PRIVATE-A"]
    prompt = team.model.prompts[-1]
    assert "ZEBRA" in prompt.text
    assert "1\tx = 1 / 0" in prompt.results[0]
    assert prompt.results[1].startswith("Unknown tool")
    team.do(
        call("github_get_comments", repo="acme/inbox", number=box.number),
        call("github_search", kind="issues", query="ZEBRA user:acme"),
        thread=pull,
    )
    public = team.model.prompts[-1].text
    assert [word for word in ("PRIVATE-Q", "PRIVATE-A", "divides", "Findings for") if word in public] == []


@pytest.mark.sqlite_only
def test_a_discussion_is_told_of_a_dismissal_and_is_erased_with_its_pull_request(team, pull, box):
    team.script(then="First answer.")
    team.ask("alice", "@helper is 1 real?", box)
    team.ask("alice", "@helper /dismiss 2\n\n@helper and now?", box)
    messages = team.model.prompts[-1].messages
    assert [each["content"] for each in messages if each["role"] == "assistant"] == ["First answer."]
    assert "Held now are: 1." in messages[-1]["content"]

    team.ask("boss", "@helper /forget", pull)
    team.hear()
    assert box.state == "closed"
    assert "ZEBRA" not in box.body
    assert b"ZEBRA" not in team.on_disk()


def test_a_review_that_is_asked_for_there_is_told_only_what_addresses_the_bot(team, pull, box):
    def script(prompt):
        return call("start_review") if "start_review" in prompt.tools and not prompt.results else "Done."

    team.model.script = script
    for asking in ("/review\nlook at locking", "/review look at leaks"):
        team.ask("alice", f"@helper {asking}\n\nPRIVATE-HINT", box)
        team.work()
        review = team.model.prompts[-1]
        assert "report_finding" in review.tools
        assert asking[8:] in review.text
        assert "PRIVATE-HINT" not in review.text
    assert team.replies(box)[0] == "The review starts next."
    assert [reply[:10] for reply in team.replies(pull)] == ["I reviewed"] * 3


def test_an_answer_is_not_sent_if_the_inbox_became_public_while_it_was_written(team, inbox, box):
    def answer(prompt):
        inbox.private = False
        return "PRIVATE-A"

    team.model.script = answer
    team.ask("alice", "@helper is 1 real?", box)
    assert "PRIVATE-A" not in "".join(team.replies(box))
    assert "acme/inbox is public" in team.cli("doctor").out
    team.cli("sweep")
    assert "Make it private, or delete those issues" in team.cli("status").out


def test_a_discussion_links_nowhere_else_and_is_dropped_if_the_inbox_is_made_public(team, inbox, box):
    team.script(then="It is [real](https://other.example/)")
    team.ask("alice", "@helper is 1 real?", box)
    assert team.replies(box) == ["It is real (`https://other.example/`)"]

    team.configure(allowed_repos=["acme/*"])
    inbox.private = False
    assert team.cli("chat", f"acme/inbox#{box.number}", "-m", "And now?").code == 0
    assert "Held now are" not in team.model.prompts[-1].text


@pytest.mark.parametrize("allowed", ["acme/widgets", "acme/*"])
def test_the_agent_of_a_renamed_inbox_still_cannot_write(team, inbox, box, allowed):
    team.configure(allowed_repos=[allowed])
    team.github.rename(inbox, "acme/findings")
    team.script(then="It is.")
    team.ask("alice", "@helper is 1 real?", box)
    assert team.replies(box) == ["It is."]
    assert "github_add_comment" not in team.model.prompts[-1].tools
    assert "github_get_file" in team.model.prompts[-1].tools


@pytest.mark.sqlite_only
def test_an_issue_that_a_restored_store_does_not_know_is_taken_up(team, later, inbox, tmp_path):
    def sweep():
        later(seconds=11)
        assert team.cli("sweep").code == 0

    sweep()
    assert team.cli("backup", tmp_path / "backup.db").code == 0
    finds(team, *FAULTS)
    propose(team)
    team.cli("reviews", "run", THREAD)
    sweep()
    (box,) = inbox.threads
    team.say("alice", "@helper is 1 real?", box)
    sweep()
    (answer,) = team.replies(box)
    assert team.cli("restore", tmp_path / "backup.db", "--yes").code == 0
    team.say("alice", "@helper /publish", box)
    sweep()
    assert team.replies(box) == [answer, "There were no held findings to publish when you asked."]
    assert inbox.threads == [box]
    assert box.state == "closed"
    assert box.body.startswith("Nothing is held")
