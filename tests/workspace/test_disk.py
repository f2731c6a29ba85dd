"""The workspace leaves room for the store on a small disk, and clears up after itself."""

import os
import shutil
import subprocess

import pytest

from ghconv.practice.model import call
from tests.support.team import committing

MEGABYTE = 1024 * 1024
NO_ROOM = "has no more room"


@pytest.fixture
def team(team):
    """Its state folder is a file system of 32 MB."""
    team.state.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m,nr_inodes=4000,mode=700", "tmpfs", team.state]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user cannot mount a small file system")
    yield team
    subprocess.run(["umount", "--lazy", team.state], check=True)


def free_mb(team):
    return shutil.disk_usage(team.state).free // MEGABYTE


def assert_it_and_the_next_request_are_answered(team):
    team.script(then="Still here.")
    team.ask("bob", "@helper are you there?")
    assert "Done." in team.replies()[-2]
    assert team.replies()[-1] == "Still here."
    assert free_mb(team) > 20


def test_a_repository_that_does_not_fit_is_not_fetched(team):
    team.repo.git.push("main", {"large": os.urandom(40 * MEGABYTE)})
    searched, read = team.do(call("grep", pattern="Read"), call("github_get_file", path="README.md"))
    assert NO_ROOM in searched
    assert "# Read me" in read
    assert_it_and_the_next_request_are_answered(team)


def test_a_mirror_that_nobody_uses_makes_way_for_one_that_is_needed(team):
    team.configure(allowed_repos=["acme/*"])
    for name in ("acme/one", "acme/two"):
        team.github.add_repo(name).git.push("main", {"large": os.urandom(14 * MEGABYTE)})
        assert "README.md:1" in team.use("grep", pattern="Read me", repo=name)


@pytest.mark.parametrize(
    "command",
    [
        "cat /dev/zero > test.log",
        "cat /dev/zero > ~/test.log; true",
        "for n in $(seq 100); do head -c 1M /dev/zero > $n.log; done; sleep 100",
        "exec 3> a 4> b; rm a b; cat /dev/zero >&3; cat /dev/zero >&4; sleep 100",
        "touch $(seq -f %g.log 5000)",
        "head -c 14M /dev/urandom > fits-once-but-not-in-git-too",
    ],
)
def test_a_command_that_fills_the_disk_is_stopped_and_earlier_work_stays(sandboxed, command):
    sandboxed.repo.git.push("main", {".gitignore": "*.log\n"})
    _, stopped, after = sandboxed.do(
        call("write_file", path="work", content="earlier work\n"),
        call("run", command=command),
        call("run", command="ls; cat work"),
    )
    assert f"It was stopped, since the disk where ghconv runs {NO_ROOM}" in stopped
    assert "What it changed is undone" in stopped
    assert after.startswith("<gh-run>\nREADME.md\nwork\nearlier work\n")
    assert_it_and_the_next_request_are_answered(sandboxed)


def test_a_command_that_fills_the_disk_does_not_cost_another_threads_its_result(sandboxed):
    team, other = sandboxed, sandboxed.github.open(sandboxed.repo, "bob", "Another", "")
    commands = {"fill": "sleep 0.5; cat /dev/zero > test.log", "test": "sleep 2; echo all is well"}

    def model(prompt):
        return prompt.results[0] if prompt.results else call("run", command=commands[prompt.question[-4:]])

    team.model.script = model
    team.say("alice", "@helper fill")
    team.ask("bob", "@helper test", other)
    assert NO_ROOM in team.replies()[-1]
    assert "all is well" in team.replies(other)[-1]


def test_a_setup_that_fills_the_disk_is_stopped(sandboxed):
    sandboxed.sandbox(setup="cat /dev/zero > deps")
    told = sandboxed.use("run", command="true")
    assert told.startswith("Failed: sandbox.setup was stopped")
    assert NO_ROOM in told
    assert_it_and_the_next_request_are_answered(sandboxed)


def test_files_that_fit_only_while_they_are_packed_are_not_checked_out(sandboxed):
    sandboxed.repo.git.push("main", {f"zeros-{number}": bytes(10 * MEGABYTE) for number in range(4)})
    assert NO_ROOM in sandboxed.use("run", command="true")
    assert_it_and_the_next_request_are_answered(sandboxed)


def test_a_check_that_fills_the_disk_is_no_pass(sandboxed):
    sandboxed.do(*committing({"a": "b"}, check="cat /dev/zero > test.log; true"))
    assert NO_ROOM in sandboxed.replies()[0]
    assert_it_and_the_next_request_are_answered(sandboxed)


def test_a_proof_that_fills_the_disk_reproduces_nothing(sandboxed):
    pull = sandboxed.github.propose(sandboxed.repo, "bob", "Add", {"new.py": "x = 1\n"})
    proof = "test ! -e new.py || cat /dev/zero > test.log"
    finding = call("report_finding", path="new.py", line=1, severity="high", body="Wrong.", proof=proof)
    sandboxed.script(finding, then="Done.")
    sandboxed.ask("alice", "@helper /review", pull)
    assert "It is not reproduced" in sandboxed.model.prompts[-1].results[0]
    assert free_mb(sandboxed) > 20


@pytest.mark.parametrize("remains", ["mirror-1/git/objects/pack/tmp_pack_x", "tree-1/files/test.log"])
def test_a_disk_that_is_full_of_remains_recovers_at_a_restart(team, remains):
    team.use("write_file", path="work", content="earlier work\n")
    (path := team.state / "workspace" / remains).parent.mkdir(parents=True, exist_ok=True)
    with pytest.raises(OSError, match="No space left"):
        path.write_bytes(bytes(32 * MEGABYTE))
    assert "+earlier work" in team.use("git_show")
    assert_it_and_the_next_request_are_answered(team)
