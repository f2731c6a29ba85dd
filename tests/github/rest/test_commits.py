"""Commits through the runtime: their bytes and modes, their signatures, and their races."""

import os
import shutil

import pytest

from ghconv.github import Code, FileChange, GitHubError
from ghconv.practice.loopback import HANG_UP, Response
from standins.github.server import stored_then
from tests.support.git import git

MESSAGE = "Mend it\n\nIt was broken.\n\nGhconv-Effect: 1"
PLAIN = FileChange("a.txt", "new")
SCRIPT = FileChange("a.sh", "new", "100755")


@pytest.fixture
def commit(parts, api):
    def commit(*changes, branch="work/one"):
        parent = parts.repo.git.branches["main"]
        return api.commit("acme/widgets", branch=branch, parent=parent, message=MESSAGE, changes=changes)

    return commit


@pytest.fixture
def refusal(commit):
    def refusal(*changes, **details):
        with pytest.raises(GitHubError) as raised:
            commit(*changes, **details)
        return raised.value

    return refusal


@pytest.fixture(autouse=True)
def files(parts):
    parts.repo.git.push("main", {"file": "1", "folder/a": "2", "folder/deep/b": "3"})
    parts.repo.git.push("main", {"run": "4"}, "100755")
    parts.repo.git.push("main", {"link": "file"}, "120000")


def tree_by_git(parts, folder, changes):
    git(folder, "clone", parts.repo.git.path, "clone")
    for change in sorted(changes, key=lambda change: change.content is not None):
        path = folder / "clone" / change.path
        if path.is_dir():
            shutil.rmtree(path)
        path.unlink(missing_ok=True)
        if change.mode == "120000" and change.content:
            path.symlink_to(change.content.decode())
        elif change.content is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(change.content)
            path.chmod(int(change.mode[3:], 8))
    git(folder / "clone", "add", "--all")
    return git(folder / "clone", "write-tree")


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
@pytest.mark.parametrize("as_app", [False, True], ids=["token", "app"])
def test_a_commit_has_gits_own_tree_and_is_signed_where_it_can_be(
    parts, api, commit, tmp_path, changes, is_plain, as_app
):
    if as_app:
        parts.become_an_app()
    changes = [FileChange(*change) for change in changes]
    made = commit(*changes)
    assert made.tree == tree_by_git(parts, tmp_path, changes)
    assert made.message == MESSAGE
    assert made.signed == (as_app or is_plain)
    assert api.commits("acme/widgets", "work/one")[0] == made


def test_a_commit_keeps_other_files_and_modes_and_never_forces(parts, commit, refusal):
    changes = [FileChange("run", "new"), FileChange("file", None), FileChange("a/b", "")]
    commit(*changes)
    expected = parts.repo.git.files("main") | {"run": ("100755", "new"), "a/b": ("100644", "")}
    del expected["file"]
    assert parts.repo.git.files("work/one") == expected
    assert "not a fast forward" in str(refusal(*changes))


@pytest.mark.parametrize(
    "changes",
    [
        pytest.param([("folder", "x", "100644"), ("folder/a", None)], id="over a folder with a file left"),
        pytest.param([("file/a", "x", "100644")], id="below a file"),
        pytest.param([("link", "x")], id="over a link with no mode"),
        pytest.param([("folder", None)], id="deleting a folder"),
        pytest.param([("absent", None)], id="deleting nothing"),
        pytest.param([(".git/config", "x")], id="in git's own folder"),
    ],
)
def test_a_change_that_does_not_fit_the_parent_writes_nothing(parts, refusal, changes):
    error = refusal(*(FileChange(*change) for change in changes))
    assert error.code is Code.VALIDATION
    assert parts.writes() == []


@pytest.mark.parametrize(
    "fault",
    [
        Response(404),
        Response(502),
        Response(200, {"errors": [{"message": "No"}]}),
        Response(200, {"data": {}}),
    ],
)
def test_without_graphql_a_commit_is_made_unsigned(parts, commit, fault):
    parts.github.interfere("graphql", fault)
    made = commit(PLAIN)
    assert not made.signed
    assert parts.repo.git.branches["work/one"] == made.sha


def test_a_commit_whose_answer_is_lost_is_not_made_twice(parts, refusal):
    parts.github.interfere("graphql", stored_then(HANG_UP))
    assert refusal(PLAIN).code is Code.UNAVAILABLE
    assert [made.message for made in parts.repo.git.history("work/one")].count(MESSAGE) == 1


def test_a_rate_limit_costs_no_signature(parts, refusal):
    parts.github.interfere(
        "graphql", Response(200, {"errors": [{"type": "RATE_LIMITED", "message": "Wait"}]})
    )
    assert refusal(PLAIN).code is Code.RATE_LIMITED
    assert parts.repo.git.branches["work/one"] == parts.repo.git.branches["main"]


@pytest.mark.parametrize(
    ("change", "exists", "request_line"),
    [
        (PLAIN, False, "receive-pack"),
        (PLAIN, True, "graphql"),
        (SCRIPT, False, "receive-pack"),
        (SCRIPT, True, "receive-pack"),
    ],
)
def test_a_push_at_the_last_moment_is_kept_and_the_caller_looks_again(
    parts, refusal, change, exists, request_line
):
    git = parts.repo.git
    if exists:
        git.branches["work/one"] = git.branches["main"]

    def push_first(proceed):
        git.push("work/one", {"b": ""}, message="Theirs")
        return proceed()

    parts.github.interfere(request_line, push_first)
    assert refusal(change).code is Code.UNAVAILABLE
    assert git.at("work/one").message == "Theirs"


@pytest.mark.parametrize("change", [PLAIN, SCRIPT])
def test_a_branch_that_was_set_back_does_not_regain_what_was_taken_off(parts, refusal, change):
    parts.repo.git.branches["work/one"] = parts.repo.git.at("main").parent
    assert refusal(change).code is Code.UNAVAILABLE
    assert parts.writes() == []


def test_a_branch_that_can_never_be_made_is_not_tried_again(refusal):
    assert not refusal(PLAIN, branch="main/below").retryable


def test_a_commit_fetches_once_and_no_file(parts, commit):
    parts.repo.git.push("main", {"large": os.urandom(200_000)})
    commit(SCRIPT, FileChange("folder/a", "new"))
    fetched = [answer.content for request, answer in parts.github.log if request.path.endswith("upload-pack")]
    assert sum(b"PACK" in content for content in fetched) == 1
    assert sum(map(len, fetched)) < 5000


@pytest.mark.parametrize(
    ("repo", "parent"), [("acme/absent", "a" * 40), ("acme/widgets", "a" * 40), ("acme/widgets", "absent")]
)
def test_a_repository_or_a_parent_that_is_not_there_is_not_found(api, repo, parent):
    with pytest.raises(GitHubError) as raised:
        api.commit(repo, branch="new", parent=parent, message=MESSAGE, changes=[PLAIN])
    assert raised.value.code is Code.NOT_FOUND


def test_a_fetch_that_fails_is_an_outage(parts, refusal):
    parts.github.interfere("upload-pack", Response(502))
    assert refusal(PLAIN).code is Code.UNAVAILABLE
