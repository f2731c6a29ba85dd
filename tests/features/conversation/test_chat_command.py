"""`ghconv chat` talks to the agent in the terminal, behind the same gate, and posts nothing."""

import io

from ghconv.ops.chat import open_chat
from ghconv.practice.model import call
from ghconv.settings import load_settings
from tests.support.team import committing


def test_a_chat_starts_from_the_session_and_adds_nothing_to_it(team):
    team.ask("alice", "@helper first")
    written = team.writes()
    assert team.cli("chat", "acme/widgets#1", "-m", "a private aside").out == "Re: a private aside\n"
    assert "Re: first" in team.model.prompts[-1].text
    assert team.writes() == written
    team.ask("alice", "@helper second")
    assert "aside" not in team.model.prompts[-1].text


def test_a_chat_keeps_its_context_from_line_to_line(team, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"one\n\ntwo\n")))
    result = team.cli("chat", "acme/widgets#1")
    assert result.code == 0
    assert result.out == "Re: one\nRe: two\n"
    assert "Re: one" in team.model.prompts[1].text
    assert team.model.prompts[1].text.count("step three") == 1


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


def test_a_private_note_is_not_written_to_a_repository_that_was_made_public_during_the_chat(team):
    def publish_and_write(prompt):
        team.repo.private = False
        return "Done." if prompt.results else call("github_create_issue", title="It is on Tuesday")

    team.repo.private = True
    team.cli("notes", "add", "acme/widgets", "The launch is on Tuesday.")
    team.model.script = publish_and_write
    result = team.cli("chat", "acme/widgets#1", "-m", "go", "--json").json
    assert "The launch is on Tuesday." in team.model.prompts[0].text
    assert team.repo.threads == [team.issue]
    (approval,) = result["approvals"]
    assert "private text" in approval["waits_because"]


def test_a_commit_that_was_replaced_within_one_message_is_not_offered_for_approval(team):
    first, second = committing({"a": "one"}, message="First"), committing({"b": "two"}, message="Second")
    team.script(*first, *second, then="Done.")
    offered = team.cli("chat", "acme/widgets#1", "-m", "go", "--json").json["approvals"]
    assert team.model.prompts[-1].results[1].startswith("Not done yet")
    (approval,) = offered
    assert "Second" in approval["arguments"]["message"]


async def test_the_agent_hears_of_a_decision_with_the_next_line(team):
    team.configure(autonomy="ask")
    team.script(call("github_create_issue", repo="acme/widgets", title="New"), then="Asked.")
    async with open_chat(load_settings(), None) as opened:
        (approval,) = (await opened.chat.say("go")).approvals
        await opened.decide(approval, approve=False)
        team.script(then="I see.")
        await opened.chat.say("and now?")
    assert "which waited for approval, is now denied." in team.model.prompts[-1].text
