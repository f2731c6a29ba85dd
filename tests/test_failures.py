"""Every request that got 👀 ends in an answer or in a reason that its asker can see."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call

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


@pytest.mark.parametrize("broken", ["ghconv.worker.composing.fit", "ghconv.agent.tools.issues.said_tag"])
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
