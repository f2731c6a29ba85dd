"""Slash commands and the chat."""

import subprocess
import threading

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.practice.serving import GHCONV


@pytest.mark.parametrize(
    ("login", "text", "said", "state"),
    [
        ("alice", "/help", "`@helper /status`", "open"),
        ("alice", "/status", "Answered: 0", "open"),
        ("alice", "/stop", "not working on anything", "open"),
        ("alice", "/approve", "Nothing waits", "open"),
        ("alice", "/statsu", "Did you mean `/status`?", "open"),
        ("alice", "/close", "is for admins", "open"),
        ("alice", "/forget", "is for admins", "open"),
        ("mallory", "/help", "only take requests from members", "open"),
        ("boss", "/close", "is done", "closed"),
        ("boss", "/close\n@helper /reopen", "is done", "open"),
    ],
)
def test_a_command_gets_one_reply_and_no_model_call(team, login, text, said, state):
    team.ask(login, f"@helper {text}")
    (reply,) = team.replies()
    assert (said in reply, team.issue.state, team.model.prompts) == (True, state, [])


def test_stop_does_not_queue_behind_the_turn_that_it_stops(team):
    release, answer = threading.Event(), team.model.script
    team.model.script = lambda prompt: ("slow" not in prompt.question or release.wait(60)) and answer(prompt)
    with team.start("sweep", "--loop", "--interval", "0.05") as loop:
        loop.until(lambda: "first sweep" in loop.output, "the start")
        team.say("alice", "@helper slow")
        loop.until(lambda: team.model.prompts, "the turn")
        team.say("bob", "@helper /stop")
        loop.until(team.replies, "the stop")
        team.say("alice", "@helper next")
        loop.until(lambda: len(team.replies()) == 2, "the next turn, while the model still holds the first")
        release.set()
    assert (team.replies(), team.messages()[0]["state"]) == (["Stopped 1 request.", "Re: next"], "stopped")


def test_forget_erases_the_session_and_nothing_old_comes_back(team):
    team.cli("sweep")
    team.say("bob", "The codeword is xylophone")
    team.ask("alice", "@helper remember xylophone\n\n> outside")
    team.ask("boss", "@helper /forget")
    team.hear()
    on_disk = team.on_disk()
    assert (b"xylophone" in on_disk, b"step three" in on_disk) == (False, False)
    team.cli("sweep")
    assert team.use("github_create_issue", title="New").startswith("Done")
    assert ("xylophone" in team.model.prompts[-1].text, "step three" in team.model.prompts[-1].text) == (
        False,
        True,
    )
    assert len(team.replies()) == 3


def test_a_chat_starts_from_the_session_and_adds_nothing_to_it(team):
    team.ask("alice", "@helper first")
    written = team.writes()
    assert team.cli("chat", "acme/widgets#1", "-m", "a private aside").out == "Re: a private aside\n"
    assert ("Re: first" in team.model.prompts[-1].text, team.writes()) == (True, written)
    team.ask("alice", "@helper second")
    assert "aside" not in team.model.prompts[-1].text


def test_a_chat_keeps_its_context_from_line_to_line(team):
    done = subprocess.run(
        [*GHCONV, "chat", "acme/widgets#1"], input="one\n\ntwo\n", capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (0, "Re: one\nRe: two\n")
    assert ("Re: one" in team.model.prompts[1].text, team.model.prompts[1].text.count("step three")) == (
        True,
        1,
    )


def test_a_chat_with_no_thread_reaches_all_allowed_repositories_behind_the_same_gates(team):
    team.github.add_repo("acme/vault", private=True, **team.people)
    team.github.add_repo("other/public")
    team.configure(allowed_repos=["acme/*"], handle=None)
    reads = (call("github_get_file", repo=name) for name in ("acme/vault", "other/public"))
    team.script(
        call("github_create_issue", repo="acme/widgets", title="One"),
        *reads,
        call("github_create_issue", repo="acme/widgets", title="Two"),
    )
    result = team.cli("chat", "-m", "go", "--json").json
    assert [part[:6] for part in result["reply"].split("\n\n")] == ["Done: ", "<gh-fi", "Denied", "Not do"]
    (approval,) = result["approvals"]
    assert "private text" in approval["waits_because"]
    assert team.cli("approvals", "approve", approval["id"]).code == 0
    assert [thread.title for thread in team.repo.threads[1:]] == ["One", "Two"]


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
    assert [(w["id"], w["state"]) for m in team.messages() for w in m["writes"]] == [(before["id"], "done")]
