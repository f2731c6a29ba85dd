"""Commits add up to a series, which is pushed only if it is still what was shown."""

import json
import shutil
from dataclasses import replace
from functools import partial

import pytest

from ghconv.domain.errors import DeniedError, PostponedError
from ghconv.features.approvals.decisions import Approvals
from ghconv.features.coding.planned import Edit
from ghconv.practice.model import call
from tests.support.coding import (
    COMMIT,
    MEND,
    THREE,
    a_commit,
    a_series,
    commit,
    committed,
    edit,
    propose,
    subjects,
    write,
)
from tests.support.team import committing
from tests.support.values import an_effect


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


@pytest.mark.parametrize("is_purged", [True, False], ids=["purged", "built upon"])
def test_a_new_branch_does_not_bring_back_a_commit_that_was_purged(coder, is_purged):
    git = coder.repo.git
    clean = git.branches["main"]
    git.push("main", {"leak": "x\n"})
    coder.do(write("one\n"), COMMIT)
    git.branches["main"] = clean if is_purged else git.write("main", {"more": "x\n"})
    assert ("is on no branch now" in coder.approve_all()) is is_purged
    assert ("ghconv/fix" in git.branches) is not is_purged


def test_a_branch_with_the_operators_prefix_is_a_persons_unless_ghconv_has_made_it(coder):
    coder.configure(branch_prefix="feature/", guardrails={"github_commit": "allow"})
    coder.repo.git.push("feature/bobs", {"bob": "x\n"})
    to_ours, to_bobs = (
        call("github_commit", branch=f"feature/{name}", message="M") for name in ("x", "bobs")
    )
    coder.do(write("1\n"), to_ours, write("2\n"), to_ours)
    assert subjects(coder, "feature/x") == ["M", "M"]
    assert "the branch is a person's" in coder.do(write("3\n", "c"), to_bobs)[-1]


def test_a_patch_that_no_longer_gives_the_approved_tree_is_not_committed(coder):
    coder.do(write("one\n"), COMMIT)
    (effect,) = coder.waiting()
    with pytest.raises(DeniedError, match="no longer give the files that were shown"):
        emptied = replace(effect.operation, commits=(replace(effect.operation.commits[0], patch=""),))
        coder.run(emptied.send(effect, coder.app.services.outbox.context))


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
    commit = a_series(a_commit(edits=changes), **place)
    assert {("edit", "a"), ("write", "b")} <= set(commit.preview().fields)
    git.push("ghconv/fix", {"c": "theirs\n"})
    send = partial(commit.send, an_effect(commit), coder.app.services.outbox.context)
    coder.run(send())
    assert committed(coder) == {"a": b"1\ntwo\n", "b": b"new\n", "c": b"theirs\n"}
    with pytest.raises(DeniedError, match="a was changed on ghconv/fix"):
        coder.run(send())


@pytest.mark.postgres
@pytest.mark.parametrize("as_app", [False, True], ids=["token", "App"])
def test_three_commits_wait_as_one_approval_that_shows_each_and_are_all_signed(coder, as_app):
    if as_app:
        coder.become_an_app()
    assert "It is commit 3 of a series" in coder.do(*THREE)[-1]
    (approval,) = coder.waiting()
    _, first, second, third = coder.shown().split("commit: ")
    assert "+1\n" in first
    assert "files: b (new)" in second
    assert "-1\n+3\n" in third
    assert "the last of 3 commits" in coder.approve(approval)
    assert subjects(coder) == ["One", "Two", "Three"]
    assert committed(coder) == {"a": b"3\n", "b": b"2\n"}
    assert {each.sha for each in coder.repo.git.history("ghconv/fix") if each.parent} <= coder.repo.git.signed


def test_a_series_goes_on_in_a_later_turn_on_another_machine_and_its_branch_need_not_be_named(coder, cli):
    coder.do(*THREE[:2])
    (first,) = coder.waiting()
    shutil.rmtree(coder.state / "workspace")
    coder.do(write("2\n", "b"), call("github_commit", message="Two"))
    with pytest.raises(DeniedError, match="a later one took its place"):
        coder.approve(first)
    shown = cli("approvals", "show", coder.waiting()[0].id, "--json").json["arguments"]
    assert [each["message"] for each in shown["commits"]] == ["One", "Two"]
    assert shown["files"] == ["a (new)", "b (new)"]
    coder.approve_all()
    assert subjects(coder) == ["One", "Two"]


def test_amend_replaces_the_last_commit_that_waits_and_never_one_that_is_pushed(coder):
    coder.do(*THREE[:4], edit("2", "two", "b"), commit("Second", amend=True), commit("Reworded", amend=True))
    coder.approve_all()
    assert subjects(coder) == ["One", "Reworded"]
    assert committed(coder) == {"a": b"1\n", "b": b"two\n"}
    assert "never rewritten" in coder.do(write("x\n", "c"), commit("Again", amend=True))[-1]


def test_commits_that_wait_go_to_another_branch_only_by_amending(coder):
    elsewhere = {"branch": "ghconv/other", "message": "Two"}
    told = coder.do(*THREE[:3], call("github_commit", **elsewhere))[-1]
    assert "Work for another branch begins with checkout" in told
    coder.do(call("github_commit", amend=True, **elsewhere))
    coder.approve_all()
    assert set(coder.repo.git.branches) == {"ghconv/other", "main"}


def test_a_second_commit_needs_changes_of_its_own(coder):
    assert "would change nothing" in coder.do(*THREE[:2], commit("Two"))[-1]


def test_the_changes_of_a_denied_series_are_uncommitted_again(coder):
    coder.do(*THREE)
    coder.deny(*coder.waiting())
    coder.do(commit("All in one"))
    coder.approve_all()
    assert subjects(coder) == ["All in one"]
    assert committed(coder) == {"a": b"3\n", "b": b"2\n"}


def test_a_series_is_made_anew_on_a_push_that_came_before_its_next_commit(coder, git):
    lines = "".join(f"line {number}\n" for number in range(20))
    git.push("ghconv/fix", {"a": lines}, message="Lines")
    coder.do(call("checkout", ref="ghconv/fix"), edit("line 17", "ours"), commit("One"))
    git.push("ghconv/fix", {"a": lines.replace("line 2\n", "theirs\n")}, message="Theirs")
    coder.do(write("2\n", "b"), commit("Two"))
    assert coder.approve_all().startswith("done")
    assert subjects(coder)[-3:] == ["Theirs", "One", "Two"]
    assert committed(coder)["a"].decode() == lines.replace("line 2\n", "theirs\n").replace("line 17", "ours")


def test_a_series_does_not_run_on_a_push_to_a_file_that_only_one_of_its_commits_touches(coder, git):
    coder.do(
        write("1\n", "b"), commit("One"), call("delete_file", path="b"), write("2\n", "c"), commit("Two")
    )
    git.push("ghconv/fix", {"b": "theirs\n"})
    assert "b was changed on ghconv/fix" in coder.approve_all()


def test_a_series_of_which_only_the_first_commit_arrived_is_completed(coder):
    coder.do(*THREE)
    (effect,), git = coder.waiting(), coder.repo.git
    git.push("ghconv/fix", {"a": "1\n"}, message=f"One\n\n{effect.operation.trailers(effect)[0]}")
    assert coder.approve(effect).startswith("done")
    assert subjects(coder) == ["One", "Two", "Three"]


def test_a_commit_that_follows_an_approved_one_waits_until_that_is_pushed(coder):
    coder.do(*THREE[:2])
    approved = coder.run(
        Approvals(coder.app.database).decide(coder.app.settings, coder.waiting()[0].id, approve=True)
    )
    with pytest.raises(PostponedError):
        coder.do(*THREE[2:4])
    coder.run(coder.app.services.outbox.send(approved))
    coder.do(commit("Two"))
    coder.approve_all()
    assert subjects(coder) == ["One", "Two"]


def test_calls_that_are_made_again_after_a_crash_add_no_commit(coder):
    task = coder.task()
    for _ in range(2):
        with coder.turn(task=task) as gate:
            for number, answer in enumerate(THREE):
                function = answer["tool_calls"][0]["function"]
                tool, arguments = gate.tools[function["name"]], json.loads(function["arguments"])
                assert "Denied" not in coder.run(gate.call(tool, arguments, call_id=str(number), room=9999))
    coder.approve_all()
    assert subjects(coder) == ["One", "Two", "Three"]


def test_a_series_has_a_limit(coder, monkeypatch):
    monkeypatch.setattr("ghconv.features.coding.commits.MOST_COMMITS", 2)
    assert "can take no more commits" in coder.do(*THREE)[-1]
