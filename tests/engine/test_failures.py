"""Every request that got 👀 ends in an answer or in a reason that its asker can see."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.team import stored_then

FORBIDDEN = Response(403, {"message": "Resource not accessible by personal access token"})


@pytest.fixture
def pull(team):
    return team.github.propose(team.repo, "bob", "A", {"a.py": "x = 1\n"})


@pytest.mark.parametrize(
    ("text", "refused"),
    [
        ("/review", "GET .*/pulls/2$"),
        ("/review", "GET .*/pulls/2/files"),
        ("/review", "GET .*/contents/"),
        ("why?", "GET .*/issues/2$"),
    ],
)
def test_a_permission_that_is_missing_is_told(team, pull, text, refused):
    team.github.interfere(refused, FORBIDDEN, times=99)
    asked = team.ask("alice", f"@helper {text}", pull)
    (notice,) = team.replies(pull)
    assert (("helper", "eyes") in asked.reactions, "does not give me a permission" in notice) == (True, True)
    team.github.recover()
    assert (team.cli("sessions", "retry").code, len(team.replies(pull))) == (0, 2)


@pytest.mark.parametrize("broken", ["ghconv.engine.replies.fit", "ghconv.features.issues.tools.said_tag"])
def test_a_bug_of_ours_is_logged_as_ours_and_ends_in_one_notice(team, later, monkeypatch, capfd, broken):
    def bug(*_, **__):
        raise IndexError("off by one")

    monkeypatch.setattr(broken, bug)
    team.script(call("github_get_issue"), then="Done.")
    team.ask("alice", "@helper go")
    for _ in range(4):
        later(minutes=1)
        team.work()
    (notice,) = team.replies()
    assert ("a fault in my own code" in notice, "model" in notice) == (True, False)
    assert capfd.readouterr().err.count("IndexError: off by one") >= 3
    monkeypatch.undo()
    team.ask("alice", "@helper next")
    assert team.replies()[1:] == ["Done."]


@pytest.mark.parametrize(
    "command", [["sweep", "--loop"], ["sweep"], ["restore", "backup.db"], ["status"]], ids=str
)
def test_a_state_folder_that_cannot_be_written_is_a_clear_error(team, command):
    # Root may write anywhere, but not where a folder stands in place of each file.
    for name in ("loop.lock", "scheduler.lock", "ghconv.db"):
        (team.state / name).mkdir(parents=True)
    result = team.cli(*command)
    assert (result.code, result.err[:13], str(team.state) in result.err) == (1, "error: Cannot", True)


def test_with_a_pending_review_an_answer_and_findings_arrive_in_the_main_comments(team, pull, later):
    first = team.github.review_comment(team.github.review(pull, "bob"), "Hm", "a.py", 1, "@@")
    team.github.start_review(pull, "helper")
    asked = team.github.reply(first, "alice", "@helper why?")
    team.github.interfere("POST .*/issues/2/comments", stored_then(Response(502)))
    team.hear()
    later(minutes=2)
    team.work()
    (reply,) = team.replies(pull)
    assert (f"#discussion_r{asked.id}" in reply, reply.endswith("Re: why?")) == (True, True)

    team.script(call("report_finding", path="a.py", line=1, severity="low", body="Xunused"), then="Done")
    team.cli("reviews", "run", "acme/widgets#2")
    team.github.interfere("POST .*/issues/2/comments", stored_then(Response(502)))
    team.cli("reviews", "publish", "acme/widgets#2", "--yes")
    later(minutes=2)
    team.work()
    assert (sum("Xunused" in reply for reply in team.replies(pull)), team.cli("reviews", "--json").json) == (
        1,
        [],
    )
