"""A turn that runs for over a minute shows its progress in one comment, which goes when the turn ends."""

import sys
import time
from datetime import timedelta
from itertools import pairwise

import pytest

from ghconv.engine.upkeep import progress_key
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.text.marker import marked
from tests.support.ruled import TRIAGE
from tests.support.team import SECRET

pytestmark = pytest.mark.postgres


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def shown(team):
    return [reply for reply in team.replies() if reply.startswith("⏳")]


def slowly(team, then):
    """The model makes one call, and then takes a minute until the comment is there."""
    seen = []

    def answer(prompt):
        if not prompt.results:
            return call("github_search", kind="issues", query="MODELS-OWN-WORDS")
        team.later(seconds=61)
        wait_until(lambda: shown(team))
        seen.extend(shown(team))
        return then()

    team.model.script = answer
    return seen


def test_it_is_written_by_code_updated_at_most_twice_a_minute_and_removed_after_the_answer(ruled):
    def go_on():
        for _ in range(4):
            ruled.later(seconds=20)
            time.sleep(1.1)
        wait_until(lambda: "2 minutes" in shown(ruled)[0])
        assert len(shown(ruled)) == 1
        return "The answer."

    seen = slowly(ruled, go_on)
    ruled.ask("alice", "@helper go")
    assert ("for 1 minute. So far I have called `github_search`." in seen[0], "WORDS" in seen[0]) == (
        True,
        False,
    )
    assert ruled.replies() == ["The answer."]
    writes = [
        e
        for e in ruled.github.log
        if e.request.method != "GET" and e.request.path.endswith(("comments", "1002"))
    ]
    assert [e.request.method for e in writes][-2:] == ["POST", "DELETE"]
    assert all(later.at - earlier.at >= timedelta(seconds=30) for earlier, later in pairwise(writes[:-2]))
    ruled.script(call("github_create_issue", title="Next"))
    ruled.ask("alice", "@helper again")
    assert ("⏳" in ruled.model.prompts[-1].text, ruled.approvals()) == (False, [])


def test_it_is_removed_when_the_turn_fails(ruled):
    slowly(ruled, lambda: Response(400, {"error": {"message": "does not support tools"}}))
    ruled.ask("alice", "@helper go")
    assert [reply[:5] for reply in ruled.replies()] == ["Sorry"]


def test_a_rule_shows_none(ruled):
    def answer(prompt):
        ruled.later(seconds=90)
        time.sleep(1.6)
        return "NOTHING"

    ruled.rules(TRIAGE)
    ruled.model.script = answer
    ruled.report()
    assert ruled.writes() == []


@pytest.mark.sqlite_only
def test_it_is_removed_although_the_process_that_showed_it_was_killed(team):
    """In the child, a second stands for the minute."""
    hurried = "import ghconv.engine.claim as p, ghconv.cli.main as m; p.SHOWN_AFTER /= 60; m.main()"
    team.model.script = lambda prompt: time.sleep(8) or "Too late."
    with team.start("serve", "--port", "0", command=[sys.executable, "-c", hurried]) as serve:
        team.say("alice", "@helper go")
        team.github.take_hooks()[0].deliver(serve.webhook_url(), SECRET)
        serve.until(lambda: shown(team) and serve.logged("write"), "the progress comment")
    team.ask("alice", "@helper /stop")
    assert team.replies() == ["Stopped 1 request."]


def test_a_turn_that_reads_the_comments_is_not_erased_when_its_progress_is_removed(ruled):
    def answer(prompt):
        if prompt.results:
            return "The first answer."
        ruled.later(seconds=61)
        wait_until(lambda: shown(ruled))
        return call("github_get_comments")

    ruled.model.script = answer
    ruled.ask("alice", "@helper go")
    assert "⏳" not in ruled.model.prompts[-1].results[0]
    ruled.notice()
    ruled.script(then="The second.")
    ruled.ask("alice", "@helper again")
    assert "The first answer." in [message["content"] for message in ruled.model.prompts[-1].messages]


def test_it_is_removed_although_the_store_is_from_before_it_was_shown(ruled):
    request = ruled.say("alice", "@helper go")
    ruled.say("helper", marked("⏳ I have been working.", progress_key(f"comment:{request.id}")))
    ruled.script(then="The answer.")
    ruled.hear()
    assert ruled.replies() == ["The answer."]
