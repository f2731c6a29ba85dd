"""A commit is made from what the agent read and a person was shown, or not at all."""

import json

import pytest

from ghconv.practice.model import call
from tests.support.commands import end_turn, order
from tests.support.team import committing


@pytest.fixture
def git(github, parts):
    git = parts.repo.git
    git.push("main", {"a.txt": "one\ntwo\n", "docs/index.md": "x"})
    git.branches["ghconv/fix"] = git.branches["main"]
    return git


def take_turn(parts, *calls):
    """Makes these calls and posts the reply. Returns all that the model was told, and what waits."""
    gate = parts.gate()
    functions = [each["function"] for answer in calls for each in answer["tool_calls"]]
    told = [parts.through(gate, each["name"], **json.loads(each["arguments"])) for each in functions]
    return "\n".join(told), end_turn(parts, gate)


@pytest.mark.parametrize(
    "change",
    [
        call("write_file", path="a.txt", content="ours\n"),
        call("edit_file", path="a.txt", old="one", new="1"),
        call("delete_file", path="a.txt"),
        call("move_file", path="a.txt", to="b.txt"),
    ],
    ids=["write", "edit", "delete", "move"],
)
def test_a_commit_does_not_run_on_a_file_that_was_pushed_to_since(parts, git, change):
    take_turn(parts, change, *committing({}))
    git.push("ghconv/fix", {"a.txt": "one\ntwo\ntheirs\n"})
    theirs = git.branches["ghconv/fix"]
    assert "a.txt was changed" in order(parts, "/approve")
    assert git.branches["ghconv/fix"] == theirs


@pytest.mark.postgres
def test_a_commit_goes_on_top_of_a_push_to_other_files(parts, git):
    take_turn(parts, *committing({"a.txt": "ours\n"}))
    git.push("ghconv/fix", {"b.txt": "theirs\n"})
    order(parts, "/approve")
    assert git.files("ghconv/fix")["a.txt"][1] == "ours\n"
    assert git.files("ghconv/fix")["b.txt"][1] == "theirs\n"


def test_a_commit_does_not_bring_back_a_branch_that_was_deleted(parts, git):
    take_turn(parts, *committing({"a.txt": "ours\n"}))
    del git.branches["ghconv/fix"]
    assert "was deleted" in order(parts, "/approve")
    assert list(git.branches) == ["main"]


def test_a_file_that_was_pushed_to_since_an_earlier_turn_read_it_is_not_written_whole(team):
    team.repo.git.push("main", {"a.txt": "one\ntwo\n"})
    team.use("github_get_file", path="a.txt")
    team.repo.git.push("main", {"a.txt": "one\ntheirs\n"})
    refusal, _ = team.do(
        call("write_file", path="a.txt", content="1\ntwo\n"), call("github_get_file", path="a.txt")
    )
    assert "not read all of a.txt" in refusal
    assert "Written" in team.use("write_file", path="a.txt", content="1\ntheirs\n")
    assert "Written" in team.use("write_file", path="a.txt", content="2\ntheirs\n")


@pytest.mark.parametrize("reading", [{"ref": "main"}, {"end_line": 1}], ids=["elsewhere", "in part"])
def test_a_file_is_not_written_whole_from_a_reading_of_something_else(parts, git, reading):
    git.push("ghconv/fix", {"a.txt": "one\ntheirs\n"})
    read = call("github_get_file", path="a.txt", **reading)
    told, waiting = take_turn(
        parts, call("checkout", ref="ghconv/fix"), read, *committing({"a.txt": "1\ntwo\n"})
    )
    assert "not read all of a.txt" in told
    assert waiting == []


def test_what_cannot_be_seen_is_shown_escaped(parts, git, cli):
    unseen = "\u3164\U000e0100\ufe00\u115f\u2800\u00a0\u202e\U000e0041"
    _, (approval,) = take_turn(parts, *committing({"a.txt": f"é = 1{unseen}\n"}))
    escaped = f"é = 1{ascii(unseen)[1:-1]}"
    assert escaped in parts.replies()[0]
    assert escaped in cli("approvals", "show", approval.id).out
    as_json = cli("approvals", "show", approval.id, "--json")
    assert set(unseen) & set(as_json.out) == set()
    assert unseen in as_json.json["arguments"]["diff"]


@pytest.mark.parametrize(
    ("calls", "refusal"),
    [
        pytest.param(
            [
                *committing({".github/a": ""}, "ghconv/new"),
                call("github_create_pull_request", head="ghconv/new", title="T"),
            ],
            "no commit of its own",
            id="a pull request for a refused commit",
        ),
        pytest.param(
            [call("github_create_pull_request", head="ghconv/fix", title="T")],
            "no commit of its own",
            id="a pull request with no commit",
        ),
        pytest.param(
            [call("github_create_pull_request", head="ghconv/fix", base="gone", title="T")],
            "cannot be the base",
            id="a base that is gone",
        ),
        pytest.param(committing({"a.txt": "one\ntwo\n"}), "would change nothing", id="no change"),
        pytest.param(committing({"docs": "x"}), "is a folder", id="a file over a folder"),
    ],
)
def test_what_cannot_work_is_refused_before_anyone_is_asked(parts, git, calls, refusal):
    told, waiting = take_turn(parts, *calls)
    assert refusal in told
    assert waiting == []
