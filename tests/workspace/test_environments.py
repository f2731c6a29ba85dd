"""What `setup` installs belongs to a tree's own manifests. It runs only on what a member stands behind."""

import asyncio
import os
import time

import pytest

from ghconv.practice.model import call
from ghconv.workspace import environments
from ghconv.workspace.disk import remove
from tests.support.coding import COMMIT, bash, edit, inside, write
from tests.workspace.sandbox.test_setup import index

__all__ = ["index"]

LOOK = "cat ~/installed"
NOTE = "the dependencies were installed for another version of `requirements.txt`"


@pytest.fixture
def project(boxed, index):
    boxed.repo.git.push("main", {"requirements.txt": "main\n"})
    count = f"curl -fsS {index.origin}/$(cat requirements.txt)"
    install = "! grep broken requirements.txt && cp requirements.txt ~/installed"
    boxed.sandbox(setup=f"{count} && {install} && mkdir -p lib/dist && touch lib/dist/a", hosts=[index.host])
    return boxed


def propose(project, wanted, login="bob", **more):
    return project.github.propose(
        project.repo, login, "Needs more", {"requirements.txt": f"{wanted}\n"}, **more
    )


def test_a_members_branch_gets_its_own_and_no_other_branch_is_given_that(project, index):
    one, other = propose(project, "more"), propose(project, "more", "alice")
    for thread in (one, other, one):
        assert inside(project.use("run", thread=thread, command=LOOK)) == ["more", "[Exit status 0.]"]
    assert index.asked == ["/more", "/more"]
    _, told = project.do(edit("main", "more", "requirements.txt"), bash(LOOK))
    assert inside(told)[0] == "main"


@pytest.mark.slow
def test_so_does_one_that_differs_only_in_a_script_of_setups(boxed, index):
    boxed.repo.git.push("main", {"Makefile": "echo main > ~/installed"})
    boxed.repo.git.push("4.x", {"Makefile": "echo old > ~/installed"})
    boxed.sandbox(setup=f"curl -fsS {index.origin} && sh Make*", hosts=[index.host])
    unseen = edit("old", "unseen", "Makefile")
    told = boxed.do(bash(LOOK), call("checkout", ref="4.x"), bash(LOOK), unseen, bash(LOOK))
    assert [inside(each)[0] for each in told[::2]] == ["main", "old", "old"]


def test_a_work_tree_that_moves_to_another_branch_gets_what_that_needs(project, index):
    branch = propose(project, "old").head
    moves = [bash(LOOK), call("checkout", ref=branch), bash(LOOK), call("checkout", ref="main"), bash(LOOK)]
    assert [inside(told)[0] for told in project.do(*moves)[::2]] == ["main", "old", "main"]
    assert index.asked == ["/main", "/old"]


@pytest.mark.parametrize(
    ("login", "fork"),
    [pytest.param("bob", True, id="a fork"), pytest.param("mallory", False, id="a stranger")],
)
def test_it_does_not_run_on_outside_text(project, index, login, fork):
    project.configure(repo={"acme/*": {"sandbox": {"forks": True}}})
    assert NOTE in project.use("run", thread=propose(project, "theirs", login, fork=fork), command=LOOK)
    assert index.asked == ["/main"]


@pytest.mark.parametrize(
    ("by_id", "is_protected", "installed"),
    [
        pytest.param(False, False, "old", id="by its branch"),
        pytest.param(True, False, "old", id="by its id"),
        pytest.param(False, True, "bumped", id="merged into a protected branch"),
    ],
)
def test_it_does_not_run_on_what_a_bot_has_pushed(project, index, by_id, is_protected, installed):
    git = project.repo.git
    for wanted in ("old", "bumped"):
        git.push("other", {"requirements.txt": f"{wanted}\n"})
    tip, who = git.at("other"), "renovate[bot] <bot@example.test> 1800000000 +0000"
    commit = f"tree {tip.tree}\nparent {tip.parent}\nauthor {who}\ncommitter {who}\n\nBump\n"
    git.branches["other"] = sha = git.bare.put("commit", commit.encode())
    if is_protected:
        project.repo.protected.add("other")
    project.do(call("checkout", ref=sha if by_id else "other"), bash(LOOK))
    assert index.asked == [f"/{installed}"]


def test_it_runs_on_the_agents_manifests_only_once_they_are_approved(project, index):
    _, first, second, _, waiting = project.do(
        edit("main", "more", "requirements.txt"), bash(LOOK), bash(LOOK), COMMIT, bash(LOOK)
    )
    assert NOTE in first
    assert inside(second) == inside(waiting) == ["main", "[Exit status 0.]"]
    project.approve_all()
    assert inside(project.use("run", command=LOOK)) == ["more", "[Exit status 0.]"]


@pytest.mark.parametrize(
    "message", ["Fix", f"Fix\n\n# {'-' * 24} >8 {'-' * 24}\nx"], ids=["plain", "scissors"]
)
def test_it_does_not_run_on_a_commit_that_a_guardrail_let_through_unseen(project, index, message):
    project.needs_no_approval()
    start = call("checkout", ref=propose(project, "old").head)
    commit = call("github_commit", branch="ghconv/fix", message=message)
    project.do(start, edit("old", "unseen", "requirements.txt"), commit)
    assert project.repo.git.files("ghconv/fix")["requirements.txt"][1] == "unseen\n"
    assert NOTE in project.use("run", command=LOOK)
    assert index.asked == ["/old"]
    project.configure(branch_prefix="bot/")
    project.use("run", command=LOOK)
    assert "/unseen" not in index.asked


@pytest.mark.slow
def test_nor_does_it_where_a_shallow_mirror_hides_that_commit_behind_a_later_one(project, index):
    project.repo.size_kb = 10**9
    project.needs_no_approval()
    project.do(edit("main", "unseen", "requirements.txt"), COMMIT)
    project.repo.git.push("ghconv/fix", {"a": "a member's"})
    assert NOTE in project.use("run", command=LOOK)
    assert index.asked == ["/main"]


def test_what_a_command_deletes_stays_deleted_and_what_setup_left_is_no_change(project):
    deleted, _, after = project.do(
        bash("rm -r lib/dist ~/installed"), write("x"), bash("ls lib ~ | grep -c ^[di]")
    )
    assert "It changed" not in deleted
    assert inside(after)[0] == "0"


def test_a_new_file_beside_an_ignored_one_of_setups_is_a_change(boxed):
    boxed.repo.git.push("main", {".gitignore": "*.bin\n"})
    boxed.sandbox(setup="mkdir data; touch data/large.bin")
    added, unignored = boxed.do(bash("touch data/case.json"), bash("rm .gitignore; ls data"))
    assert "It changed: data/case.json (new)." in added
    assert "It changed: .gitignore (deleted)." in unignored
    assert "large.bin" in boxed.use("run", command="ls data")


def test_what_setup_installed_does_not_count_against_a_commands_disk(boxed):
    boxed.sandbox(setup="head -c 4M /dev/urandom > ~/large", disk_mb=5)
    assert "Exit status 0" in boxed.use("run", command="head -c 4M /dev/urandom > ~/more")


def test_a_failure_is_shared_by_all_threads_and_is_remembered_for_a_while(project, index, monkeypatch):
    project.repo.git.push("main", {"requirements.txt": "broken\n"})

    async def at_once(*gates):
        calls = (gate.call(gate.tools["run"], {"command": "true"}, call_id="1", room=2000) for gate in gates)
        return await asyncio.gather(*calls)

    another = project.github.open(project.repo, "alice", "Another")
    with project.turn() as one, project.turn(thread=another) as other:
        results = [*project.run(at_once(one, other)), project.use("run", command="true")]
    for told in results:
        assert told.startswith("Failed: sandbox.setup failed")
        assert "broken" in told
    assert index.asked == ["/broken"]
    monkeypatch.setattr(environments, "_FAILURE_SECONDS", 0.01)
    time.sleep(0.01)
    project.use("run", command="true")
    assert index.asked == ["/broken", "/broken"]


@pytest.mark.slow
def test_a_failure_is_forgotten_as_soon_as_the_settings_change(boxed, index):
    boxed.sandbox(setup=f"curl -fsS {index.origin}")
    assert "sandbox.setup failed" in boxed.use("run", command="true")
    boxed.sandbox(setup=f"curl -fsS {index.origin}", hosts=[index.host])
    assert "Exit status 0" in boxed.use("run", command="true")


def test_a_branch_whose_setup_fails_can_still_be_worked_on(project):
    told = project.use("run", thread=propose(project, "broken"), command=LOOK)
    assert inside(told)[0] == "main"
    assert f"{NOTE}, since `setup` failed with exit status 1 on this branch" in told


@pytest.mark.slow
def test_an_environment_that_nobody_has_used_for_two_weeks_is_removed(project):
    project.use("run", command="true")
    (old,) = project.state.glob("workspace/setup-*")
    project.repo.git.push("main", {"requirements.txt": "newer\n"})
    project.use("run", command="true")
    assert old.exists()
    os.utime(old, (time.time() - 15 * 24 * 3600,) * 2)
    assert inside(project.use("run", command=LOOK))[0] == "newer"
    assert not old.exists()
    assert len(list(project.state.glob("workspace/setup-*"))) == 1


def test_a_folder_that_a_release_with_overlays_has_left_is_made_anew(project):
    project.do(write("mine\n"), bash("true"))
    (folder,) = project.state.glob("workspace/tree-*")
    remove(*(path for path in folder.iterdir() if path.name not in ("index", "objects")))
    for name in ("files", "home", "files.overlay/work", "home.overlay/work"):
        (folder / name).mkdir(parents=True)
    (folder / "files.overlay/work").chmod(0)
    for name in ("stamp", "files/left", "home/installed"):
        (folder / name).write_text("old")
    told = project.use("run", command=f"{LOOK} a; git status -s")
    assert inside(told) == ["main", "mine", "?? a", "[Exit status 0.]"]
