"""A review that GitHub does not let through ends in a reason, or arrives in another place."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.github.server import stored_then
from tests.support.worker import ALWAYS

FORBIDDEN = Response(403, {"message": "Resource not accessible by personal access token"})


@pytest.fixture
def pull(team):
    return team.github.propose(team.repo, "bob", "A", {"a.py": "x = 1\n"})


def test_a_permission_that_is_missing_is_told_and_a_retry_reviews(team, pull):
    for refused in ("GET .*/pulls/2$", "GET .*/pulls/2/files", "GET .*/contents/"):
        team.github.interfere(refused, FORBIDDEN, times=ALWAYS)
        asked = team.ask("alice", "@helper /review", pull)
        team.github.recover()
        assert ("helper", "eyes") in asked.reactions
    assert ["does not give me a permission" in notice for notice in team.replies(pull)] == [True] * 3
    assert team.cli("sessions", "retry").code == 0
    assert len(team.replies(pull)) == 6


def test_with_a_pending_review_findings_arrive_once_in_the_main_comments(team, pull, later):
    team.github.start_review(pull, "helper")
    team.script(call("report_finding", path="a.py", line=1, severity="low", body="Xunused"), then="Done")
    team.cli("reviews", "run", "acme/widgets#2")
    team.github.interfere("POST .*/issues/2/comments", stored_then(Response(502)))
    team.cli("reviews", "publish", "acme/widgets#2", "--yes")
    later(minutes=2)
    team.work()
    assert sum("Xunused" in reply for reply in team.replies(pull)) == 1
    assert team.cli("reviews", "--json").json == []
