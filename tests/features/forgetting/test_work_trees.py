"""What is forgotten or removed goes from a thread's work tree too, in the store and on disk."""

import pytest

from ghconv.practice.model import call
from tests.support.coding import COMMIT, bash, committed, edit, write
from tests.support.commands import end_turn, order
from tests.support.team import committing


@pytest.mark.parametrize("how", ["/forget", "sessions forget"])
def test_forgetting_removes_the_work_tree(boxed, cli, how):
    with boxed.turn() as gate:
        boxed.through(gate, "run", command="echo xylophone42 | tee a ~/copy")
    end_turn(boxed, gate)
    assert len([*boxed.state.glob("workspace/tree-*/home/copy")]) == 1
    if how == "/forget":
        order(boxed, "/forget", login="boss")
    else:
        cli("sessions", "forget", "acme/widgets#1", "--yes")
    assert b"xylophone42" not in boxed.on_disk()
    assert [*boxed.state.glob("workspace/tree-*")] == []
    assert "changed nothing" in boxed.use("git_show")


def test_a_deleted_requests_text_goes_from_files_names_binary_files_and_the_disk(sandboxed):
    team, moving = sandboxed, call("move_file", path="README.md", to="xylophone42")
    team.script(
        write("xylophone42\n"), write("xylophone42\0", "b"), moving, bash("cp a ~/copy"), then="Done."
    )
    team.github.delete(team.ask("alice", "@helper write xylophone42"), "alice")
    team.hear()
    assert b"xylophone42" not in team.on_disk()
    assert [*team.state.glob("workspace/tree-*")] == []
    assert "It is gone from my uncommitted changes" in team.replies()[1]
    changes = team.use("git_show")
    assert "+[redacted]" in changes
    assert "xylophone42" not in changes


@pytest.mark.postgres
@pytest.mark.parametrize(
    ("new", "message"), [("two", "For xylophone42"), ("xylophone42", "Fix")], ids=["message", "file"]
)
def test_removing_a_request_does_not_bring_back_a_commit_that_was_reverted(team, new, message):
    team.configure(guardrails={"github_commit": "allow"})
    team.repo.git.push("main", {"a": "one\n"})
    team.script(edit("one", new), *committing({}, message=message), then="Done.")
    request = team.ask("alice", "@helper fix it for xylophone42")
    team.repo.git.push("ghconv/fix", {"a": "one\n"})
    team.github.delete(request, "alice")
    team.hear()
    team.do(write("x\n", "b"), COMMIT)
    assert committed(team) == {"a": b"one\n", "b": b"x\n"}
