"""`/forget` erases a session, and spares what is asked for beside it or after it."""

import pytest

from ghconv.practice.loopback import Response
from tests.support.commands import hear, order


def test_forget_erases_the_session_and_nothing_old_comes_back(team):
    team.cli("sweep")
    team.say("bob", "The codeword is xylophone")
    team.ask("alice", "@helper remember xylophone\n\n> outside")
    team.ask("boss", "@helper /forget")
    team.hear()
    assert b"xylophone" not in team.on_disk()
    assert b"step three" not in team.on_disk()
    team.cli("sweep")
    assert team.use("github_create_issue", title="New").startswith("Done")
    assert "xylophone" not in team.model.prompts[-1].text
    assert "step three" in team.model.prompts[-1].text
    assert len(team.replies()) == 3


@pytest.mark.parametrize(
    ("text", "state", "said"),
    [
        ("/stop\n@helper /forget", "open", "not working on anything"),
        ("/forget\n@helper /close", "closed", "`/close` is done"),
    ],
)
def test_forget_beside_another_command_does_each(parts, text, state, said):
    parts.say("alice", "The codeword is xylophone")
    hear(parts)
    assert b"xylophone" in parts.on_disk()
    reply = order(parts, text, login="boss")
    assert said in reply
    assert "I have erased" in reply
    assert parts.issue.state == state
    assert b"xylophone" not in parts.on_disk()


def test_a_question_beside_forget_is_answered_after_it(team):
    team.say("alice", "The codeword is xylophone")
    team.ask("boss", "@helper /forget\n\n@helper what do you know?")
    (reply,) = team.replies()
    assert reply.startswith("I have erased")
    assert "Re:" in reply
    assert b"xylophone" not in team.on_disk()


def test_forget_spares_the_write_of_a_later_command(team, later):
    team.github.interfere("POST .*/comments$", Response(502))
    team.ask("alice", "@helper hello")
    team.ask("boss", "@helper /forget")
    team.github.interfere("PATCH", Response(429, {}, {"Retry-After": "90"}))
    team.ask("boss", "@helper /close")
    (before,) = team.messages()[-1]["writes"]
    for _ in range(2):
        later(seconds=61)
        team.work()
    (after,) = [write for message in team.messages() for write in message["writes"]]
    assert after["id"] == before["id"]
    assert after["state"] == "done"


@pytest.mark.parametrize("where", ["terminal", "thread, and the store is lost"])
def test_what_was_forgotten_stays_so_after_a_restore(team, where):
    team.cli("sweep")
    team.ask("alice", "@helper remember xylophone")
    team.cli("backup", backup := team.folder / "backup.db")
    if where == "terminal":
        team.cli("sessions", "forget", "acme/widgets#1")
    else:
        team.ask("boss", "@helper /forget")
        (team.state / "ghconv.db").unlink()
    assert team.cli("restore", backup).code == 0
    team.cli("sweep")
    assert b"xylophone" not in team.on_disk()
