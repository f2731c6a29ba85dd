import shutil

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.project import SECRET


def test_a_session_reads_like_a_conversation_with_tool_calls_and_cost(team):
    team.configure(model="gpt-4o")
    team.use("github_get_file", path="README.md")
    team.hear()
    lines = [line[:30] for line in team.cli("sessions", "show", "acme/widgets#1").out.splitlines() if line]
    assert " ".join(line.split()[0] for line in lines) == "acme/widgets#1 alice @helper → → → ghconv Done."
    assert lines[4].startswith('→ github_get_file({"path"')
    assert " tokens, $0.0" in lines[5]
    assert "\n\n@helper go\n\n" in team.cli("sessions", "export", "acme/widgets#1").out
    (called,) = team.cli("sessions", "export", "acme/widgets#1", "--format", "json").json["messages"][0][
        "tool_calls"
    ]
    assert "# Read me" in called["result"]


def test_retry_exits_with_1_until_the_request_is_answered(team):
    answer, team.model.script = team.model.script, lambda _: Response(500)
    team.ask("alice", "@helper hello")
    assert team.cli("sessions", "retry", "acme/widgets#1").code == 1
    team.model.script = answer
    retried = team.cli("sessions", "retry", "acme/widgets#1", "--json")
    assert retried.code == 0
    assert [entry["state"] for entry in retried.json] == ["done"]
    assert "Nothing has failed" in team.cli("sessions", "retry").err


@pytest.mark.slow
@pytest.mark.ci
def test_forget_erases_the_text_from_disk_while_serving_and_nothing_old_is_answered_again(team):
    team.issue.title = team.issue.body = "xylophone"
    other = team.github.open(team.repo, "bob", "Another", "marimba")
    team.configure(sweep_interval=0.1, autonomy="ask")
    team.script(call("github_create_issue", title="xylophone"), then="xylophone")
    with team.start("serve", "--port", "0") as serve:
        url = serve.webhook_url()
        team.say("alice", "@helper xylophone " * 500)
        hooks = team.github.take_hooks()
        for hook in hooks:
            hook.deliver(url, SECRET)
        serve.until(lambda: serve.logged("ignored"), "the reply's echo")
        assert b"xylophone" in team.on_disk()
        assert team.cli("sessions", "forget", "acme/widgets#1", "--yes").code == 0
        shutil.rmtree(team.state / "cache")
        assert hooks[-1].deliver(url, SECRET) == 204
        team.cli("sweep")
        assert b"xylophone" not in team.on_disk()
        assert b"marimba" in team.on_disk()
        serve.until(lambda: len(team.replies()) > 1, "word that the waiting write is gone")
    _, notice = team.replies()
    assert "the writes that waited for approval" in notice
    assert team.replies(other) == []
    assert team.approvals() == []
