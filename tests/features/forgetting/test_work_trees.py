"""What is forgotten or removed goes from a thread's work tree too, in the store and on disk."""

import pytest

from ghconv.practice.model import call
from tests.support.coding import COMMIT, bash, committed, edit, propose, write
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


def test_a_series_is_withdrawn_if_only_its_first_commit_has_the_removed_text(team):
    first, second = committing({"a": "xylophone42\n"}, message="One"), committing({"a": "plain\n"})
    team.script(*first, *second, then="Done.")
    team.github.delete(team.ask("alice", "@helper write xylophone42"), "alice")
    team.hear()
    assert b"xylophone42" not in team.on_disk()
    assert team.approvals() == []
    team.do(COMMIT)
    team.approve_all()
    assert committed(team) == {"a": b"plain\n"}


def test_a_merge_loses_the_removed_text_and_keeps_what_the_repository_had(team):
    pull = propose(team, files={"a": "ours has xylophone42\n"})
    team.repo.git.push("main", {"a": "theirs\n", "gained": "xylophone42\n"})
    resolved = "<<<<<<< HEAD\nours has xylophone42\n=======\ntheirs\n>>>>>>> MERGE_HEAD\n"
    steps = call("git_merge", ref="main"), edit(resolved, "for marzipan77\n")
    team.script(*steps, call("github_commit", message="Merge"), then="Done.")
    team.github.delete(team.ask("alice", "@helper merge xylophone42 for marzipan77", pull), "alice")
    team.hear()
    assert b"marzipan77" not in team.on_disk()
    team.do(write("both\n"), call("github_commit", message="Merge"), thread=pull)
    team.approve_all(pull)
    assert len(team.repo.git.at(pull.head).parents) == 2
    assert committed(team, pull.head)["gained"] == b"xylophone42\n"
