"""Commits through the runtime: their bytes and modes, their signatures, and their races."""

import shutil

import pytest

from ghconv.github import Code, FileChange, GitHubError
from ghconv.practice.loopback import HANG_UP, Response
from tests.github.test_runtime import on
from tests.support.git import git
from tests.support.team import stored_then

MESSAGE = "Mend it\n\nIt was broken.\n\nGhconv-Effect: 1"
PLAIN = FileChange("a.txt", "new")
SCRIPT = FileChange("a.sh", "new", "100755")


def commit(team, *changes, branch="work/one"):
    parent = team.repo.git.branches["main"]
    details = {"branch": branch, "parent": parent, "message": MESSAGE, "changes": changes}
    return on(lambda github: github.commit("acme/widgets", **details))


def refusal(team, *changes, **details):
    with pytest.raises(GitHubError) as raised:
        commit(team, *changes, **details)
    return raised.value


@pytest.fixture(autouse=True)
def files(team):
    team.repo.git.push("main", {"file": "1", "folder/a": "2", "folder/deep/b": "3"})
    team.repo.git.push("main", {"run": "4"}, "100755")
    team.repo.git.push("main", {"link": "file"}, "120000")


def tree_by_git(team, folder, changes):
    git(folder, "clone", team.repo.git.path, "clone")
    for change in sorted(changes, key=lambda change: change.content is not None):
        path = folder / "clone" / change.path
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        if change.mode == "120000" and change.content:
            path.symlink_to(change.content.decode())
        elif change.content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(change.content)
            path.chmod(int(change.mode[3:], 8))
    git(folder / "clone", "add", "--all")
    return git(folder / "clone", "write-tree")


@pytest.mark.parametrize("as_app", [False, True], ids=["token", "app"])
@pytest.mark.parametrize(
    ("changes", "is_plain"),
    [
        pytest.param([("file", b"\0\xff\r\n", "100644"), ("folder.x", b"", "100644")], True, id="bytes"),
        pytest.param([("link", None, "120000"), ("run", None)], True, id="deletions"),
        pytest.param([("file/a", b"x", "100644"), ("file", None)], True, id="file to folder"),
        pytest.param(
            [("folder", b"x", "100644"), ("folder/a", None), ("folder/deep/b", None)],
            False,
            id="folder to file",
        ),
        pytest.param([("link", b"x", "100644")], False, id="link to file"),
        pytest.param([("file", b"run", "120000")], False, id="file to link"),
        pytest.param([("run", b"4", "100644")], False, id="no longer executable"),
        pytest.param([("new", b"x", "100755")], False, id="executable"),
    ],
)
def test_a_commit_has_gits_own_tree_and_is_signed_where_it_can_be(team, tmp_path, changes, is_plain, as_app):
    as_app and team.become_an_app()
    changes = [FileChange(*change) for change in changes]
    made = commit(team, *changes)
    assert (made.tree, made.message) == (tree_by_git(team, tmp_path, changes), MESSAGE)
    assert made.signed == (as_app or is_plain)
    assert on(lambda github: github.commits("acme/widgets", "work/one"))[0] == made


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param([("folder", "x", "100644"), ("folder/a", None)], id="over a folder with a file left"),
        pytest.param([("file/a", "x", "100644")], id="below a file"),
        pytest.param([("link", "x")], id="over a link with no mode"),
        pytest.param([("folder", None)], id="deleting a folder"),
        pytest.param([("absent", None)], id="deleting nothing"),
    ],
)
def test_a_change_that_does_not_fit_the_parent_writes_nothing(team, changes):
    error = refusal(team, *(FileChange(*change) for change in changes))
    assert (error.code, team.writes()) == (Code.VALIDATION, [])


@pytest.mark.parametrize(
    "fault",
    [
        Response(404),
        Response(502),
        Response(200, {"errors": [{"message": "No"}]}),
        Response(200, {"data": {}}),
    ],
)
def test_without_graphql_a_commit_is_made_unsigned(team, fault):
    team.github.interfere("graphql", fault)
    made = commit(team, PLAIN)
    assert (made.signed, team.repo.git.branches["work/one"]) == (False, made.sha)


def test_a_commit_whose_answer_is_lost_is_not_made_twice(team):
    team.github.interfere("graphql", stored_then(HANG_UP))
    assert refusal(team, PLAIN).code is Code.UNAVAILABLE
    assert [made.message for made in team.repo.git.history("work/one")].count(MESSAGE) == 1


def test_a_rate_limit_costs_no_signature(team):
    team.github.interfere("graphql", Response(200, {"errors": [{"type": "RATE_LIMITED", "message": "Wait"}]}))
    assert (refusal(team, PLAIN).code, team.requests("POST /repos/acme/widgets/git/trees")) == (
        Code.RATE_LIMITED,
        [],
    )


@pytest.mark.parametrize(
    ("change", "exists", "request_line"),
    [
        (PLAIN, False, "POST .*/refs"),
        (PLAIN, True, "graphql"),
        (SCRIPT, False, "POST .*/refs"),
        (SCRIPT, True, "PATCH"),
    ],
)
def test_a_push_at_the_last_moment_is_kept_and_the_caller_looks_again(team, change, exists, request_line):
    git = team.repo.git
    if exists:
        git.branches["work/one"] = git.branches["main"]
    team.github.interfere(request_line, lambda go: git.push("work/one", {"b": ""}, message="Theirs") or go())
    assert (refusal(team, change).code, git.at("work/one").message) == (Code.UNAVAILABLE, "Theirs")


@pytest.mark.parametrize("change", [PLAIN, SCRIPT])
def test_a_branch_that_was_set_back_does_not_regain_what_was_taken_off(team, change):
    team.repo.git.branches["work/one"] = team.repo.git.at("main").parent
    assert (refusal(team, change).code, team.writes()) == (Code.UNAVAILABLE, [])


def test_a_branch_that_can_never_be_made_is_not_tried_again(team):
    assert not refusal(team, PLAIN, branch="main/below").retryable
