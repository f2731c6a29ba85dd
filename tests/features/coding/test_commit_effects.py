"""An approved commit is made only if it is still what was shown."""

from dataclasses import replace
from functools import partial

import pytest

from ghconv.domain.errors import DeniedError
from ghconv.features.coding.commit_effects import Edit, NewCommit, first_clash
from ghconv.practice.model import call
from tests.support.coding import COMMIT, MEND, committed, edit, propose, write
from tests.support.team import committing
from tests.support.values import an_effect


@pytest.mark.parametrize(
    ("theirs", "clash"),
    [
        pytest.param("src/a", "src/a", id="the same file"),
        pytest.param("src", "src/a", id="a file in place of our folder"),
        pytest.param("src/a/b", "src/a", id="a folder in place of our file"),
        pytest.param("src/b", None, id="another file"),
    ],
)
def test_what_a_later_push_clashes_with(theirs, clash):
    assert first_clash(["top", "src/a"], {theirs}) == clash


@pytest.mark.parametrize("since", ["protected", "closed"])
def test_a_branch_that_has_become_so_while_a_commit_waited_takes_none(coder, since):
    pull = propose(coder)
    before = pull.head_sha
    coder.do(MEND, *committing({}, pull.head), thread=pull)
    if since == "protected":
        coder.repo.protected.add(pull.head)
    else:
        coder.github.set_state(pull, "bob", "closed")
    assert since in coder.approve_all()
    assert pull.head_sha == before


def test_a_commit_to_a_new_branch_does_not_join_other_work(coder):
    coder.do(write("one\n"), COMMIT)
    coder.repo.git.push("ghconv/fix", {"theirs": "x\n"})
    assert "was made by other work" in coder.approve_all()
    assert committed(coder) == {"theirs": b"x\n"}


def test_a_patch_that_no_longer_gives_the_approved_tree_is_not_committed(coder):
    coder.do(write("one\n"), COMMIT)
    (effect,) = coder.waiting()
    with pytest.raises(DeniedError, match="no longer give the files that were shown"):
        coder.run(replace(effect.operation, patch="").send(effect, coder.app.services.outbox.context))


@pytest.mark.parametrize(
    ("as_app", "executable", "signed"),
    [
        pytest.param(True, True, True, id="an App's script"),
        pytest.param(False, False, True, id="a token's plain file"),
        pytest.param(False, True, False, id="a token's script"),
    ],
)
def test_a_commit_is_signed_or_its_approval_says_that_it_is_not(coder, as_app, executable, signed):
    if as_app:
        coder.become_an_app()
    coder.do(write("x\n", executable=executable), COMMIT)
    assert ("unsigned:" not in coder.shown()) is signed
    coder.approve_all()
    assert (coder.repo.git.branches["ghconv/fix"] in coder.repo.git.signed) is signed


@pytest.fixture
def git(coder):
    """A repository with a file, and a branch of ghconv's that exists already."""
    git = coder.repo.git
    git.push("main", {"a": "one\ntwo\n"})
    git.branches["ghconv/fix"] = git.branches["main"]
    return git


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(write("ours\n"), id="write"),
        pytest.param(edit("one", "1"), id="edit"),
        pytest.param(call("delete_file", path="a"), id="delete"),
        pytest.param(call("move_file", path="a", to="b"), id="move"),
    ],
)
def test_a_commit_does_not_run_on_a_file_that_was_pushed_to_since(coder, git, change):
    coder.do(change, COMMIT)
    git.push("ghconv/fix", {"a": "one\ntwo\ntheirs\n"})
    theirs = git.branches["ghconv/fix"]
    assert "a was changed on ghconv/fix" in coder.approve_all()
    assert git.branches["ghconv/fix"] == theirs


@pytest.mark.postgres
def test_a_commit_goes_on_top_of_a_push_to_other_files(coder, git):
    coder.do(write("ours\n"), COMMIT)
    git.push("ghconv/fix", {"b": "theirs\n"})
    coder.approve_all()
    assert committed(coder) == {"a": b"ours\n", "b": b"theirs\n"}


def test_a_commit_does_not_bring_back_a_branch_that_was_deleted(coder, git):
    coder.do(write("ours\n"), COMMIT)
    del git.branches["ghconv/fix"]
    assert "was deleted" in coder.approve_all()
    assert list(git.branches) == ["main"]


@pytest.mark.parametrize(
    ("change", "text", "result"),
    [
        pytest.param({"content": "new"}, "old", "new", id="written"),
        pytest.param({}, "old", None, id="deleted"),
        pytest.param({"old": "b", "content": "x"}, "a b", "a x", id="edited"),
        pytest.param({"old": "a\nb", "content": "x\ny"}, "a\r\nb\r\n", "x\r\ny\r\n", id="CRLF"),
    ],
)
def test_an_earlier_releases_edit_is_applied(change, text, result):
    assert Edit(path="a", **change).applied_to(text) == result


def test_an_earlier_releases_commit_is_shown_and_runs_only_on_files_that_are_unchanged(coder, git):
    place = {"repo": "acme/widgets", "branch": "ghconv/fix", "start": git.branches["main"], "exists": True}
    changes = (Edit(path="a", old="one", content="1"), Edit(path="b", content="new\n"))
    commit = NewCommit(**place, message="Fix", co_author=None, changes=changes)
    assert {("edit", "a"), ("write", "b")} <= set(commit.preview().fields)
    git.push("ghconv/fix", {"c": "theirs\n"})
    send = partial(commit.send, an_effect(commit), coder.app.services.outbox.context)
    coder.run(send())
    assert committed(coder) == {"a": b"1\ntwo\n", "b": b"new\n", "c": b"theirs\n"}
    with pytest.raises(DeniedError, match="a was changed on ghconv/fix"):
        coder.run(send())
