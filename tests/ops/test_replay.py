import json
import os

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call


@pytest.fixture
def save(team, tmp_path):
    def save(login="alice", text="@helper why?", wrap=lambda hook: hook.payload):
        team.say(login, text)
        path = tmp_path / "saved.json"
        path.write_text(json.dumps(wrap(team.github.take_hooks()[-1]), indent=2))
        return path

    return save


def as_github_lists_it(hook):
    return {
        "id": 1,
        "guid": hook.id,
        "event": hook.event,
        "request": {"headers": {}, "payload": hook.payload},
    }


@pytest.mark.parametrize("wrap", [lambda hook: hook.payload, as_github_lists_it])
def test_a_rehearsal_shows_the_reply_and_changes_nothing(team, save, wrap):
    result = team.cli("replay", save(wrap=wrap), "--json").json
    assert result["verdict"] == "answer"
    assert result["thread"] == "acme/widgets#1"
    assert result["reply"] == "Re: why?"
    assert not result["posted"]
    assert team.writes() == []
    assert not team.state.exists()


def test_each_steps_decision_is_printed(team, save):
    result = team.cli("replay", save())
    steps = [line.split("\t")[0] for line in result.out.splitlines() if "\t" in line]
    assert steps == ["event", "stored", "decided", "running", "ready"]
    assert "alice has write permission" in result.out
    assert result.out.endswith("Re: why?\n")


def test_a_rehearsed_refusal_is_not_posted(team, save):
    result = team.cli("replay", save("mallory"), "--json").json
    assert result["verdict"] == "refuse"
    assert "get access" in result["reply"]
    assert team.writes() == []


def test_no_model_stops_at_the_verdict_and_needs_no_model_or_token(team, save):
    team.configure(model=None, model_url=None, token=None, allowed_senders=["alice"])
    result = team.cli("replay", save(), "--no-model", "--json")
    assert result.code == 0
    assert result.json["verdict"] == "answer"
    assert result.json["reply"] is None


def test_a_saved_delivery_is_rehearsed_with_the_session_as_it_was(team, tmp_path):
    for word in ("one", "two", "three"):
        team.github.take_hooks()
        team.ask("alice", f"@helper {word}")
    session, writes = team.messages(), team.writes()
    delivery = team.cli("deliveries", "--json").json[1]["id"]
    (tmp_path / "ours.json").write_text(team.cli("deliveries", "show", delivery, "--json").out)
    for source in (delivery, tmp_path / "ours.json"):
        assert team.cli("replay", source, "--json").json["reply"] == "Re: two"
        assert team.model.prompts[-1].messages == team.model.prompts[1].messages
    assert team.messages() == session
    assert team.writes() == writes


def test_post_answers_once(team, save):
    path = save()
    first, second = (team.cli("replay", path, "--post", "--json").json for _ in range(2))
    assert first["posted"]
    assert not second["posted"]
    assert second["answered_before"]
    assert team.replies() == ["Re: why?"]
    assert len(team.model.prompts) == 1


def test_post_answers_someone_who_has_been_let_in_since(team, save):
    path = save("mallory")
    team.cli("replay", path, "--post")
    team.cli("replay", path, "--post")
    team.configure(allowed_senders=["mallory"])
    assert team.cli("replay", path, "--post", "--json").json["reply"] == "Re: why?"
    assert team.replies()[1:] == ["Re: why?"]


def test_a_failing_model_is_an_error(team, save):
    team.model.script = lambda _: Response(500)
    result = team.cli("replay", save())
    assert result.code == 1
    assert "the model failed" in result.err


def test_standard_input_as_windows_saves_it(team, save, tmp_path, monkeypatch):
    content = b"\xef\xbb\xbf" + save().read_bytes().replace(b"\n", b"\r\n")
    (tmp_path / "stdin").write_bytes(content)
    with (tmp_path / "stdin").open() as stdin:
        monkeypatch.setattr("sys.stdin", stdin)
        assert team.cli("replay", "-", "--no-model", "--json").json["verdict"] == "answer"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"{", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (b"[]", "not a JSON object"),
        (b"{}", "--event"),
        (b'{"issue": {}, "comment": {}}', "not that of the event issue_comment"),
        (b'{"event": "issues", "request": {"payload": null}}', "without its payload"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_explained(cli, tmp_path, content, message):
    (tmp_path / "bad.json").write_bytes(content)
    os.environ["GHCONV_ALLOWED_REPOS"] = "acme/widgets"
    result = cli("replay", tmp_path / "bad.json")
    assert result.code == 2
    assert message in result.err


@pytest.mark.parametrize("failing", ["the model", "the post"])
def test_one_who_was_refused_and_then_let_in_is_answered_even_after_a_failure(team, tmp_path, failing):
    team.say("mallory", "@helper hello")
    (tmp_path / "saved.json").write_bytes(team.github.take_hooks()[0].body)
    replay = ("replay", tmp_path / "saved.json", "--post", "--json")
    assert [team.cli(*replay).json["posted"] for _ in range(2)] == [True, False]
    team.repo.permissions["mallory"] = "write"
    answer = team.model.script
    if failing == "the model":
        team.model.script = lambda _: ""
    else:
        team.github.interfere("POST .*/1/comments", Response(403, {"message": "No"}))
    assert team.cli(*replay).json["state"] == "failed"
    team.model.script = answer
    assert team.cli("sessions", "retry").code == 0
    assert team.replies()[2:] == ["Re: hello"]


def test_a_revoked_token_is_exit_4(team, tmp_path):
    team.say("alice", "@helper hello")
    (tmp_path / "saved.json").write_bytes(team.github.take_hooks()[0].body)
    team.github.tokens.clear()
    assert team.cli("replay", tmp_path / "saved.json").code == 4


def test_a_rehearsal_runs_no_write(team, tmp_path):
    team.script(call("github_create_issue", title="New"))
    team.say("alice", "@helper go")
    (tmp_path / "saved.json").write_bytes(team.github.take_hooks()[0].body)
    assert "Nothing is written in a replay" in team.cli("replay", tmp_path / "saved.json").out
    assert team.writes() == []


def test_a_delivery_from_a_repository_that_is_not_allowed_is_not_replayed(team, save):
    saved = save()
    team.configure(allowed_repos=["acme/other"])
    result = team.cli("replay", saved, "--post", "--yes", "--json").json
    assert result["reason"] == "acme/widgets is not in allowed_repos"
    assert team.writes() == []
