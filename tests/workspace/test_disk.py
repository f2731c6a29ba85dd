"""The workspace keeps to its limit, leaves room for the store on a small disk, and clears up after itself."""

import os
import shutil
from contextlib import ExitStack

import pytest

from ghconv.domain.files import MEGABYTE
from ghconv.practice.model import call
from ghconv.workspace.disk import Disk
from tests.support.coding import bash, write
from tests.support.team import committing
from tests.workspace.mounts import mounted_state

NO_ROOM = "has no more room"


def fill(disk, name, until):
    (disk.use(name, until) / "large").write_bytes(b"x" * 1_200_000)


def test_past_the_total_the_folders_that_were_used_longest_ago_go(tmp_path):
    disk = Disk(tmp_path)
    for age, name in enumerate(["newest", "unused", "oldest"]):
        with ExitStack() as using:
            fill(disk, name, using)
        os.utime(disk.root / name, (1000 - age, 1000 - age))
    with ExitStack() as using:
        disk.use("oldest", using)
    disk.trim(max_mb=3)
    assert {folder.name for folder in disk.root.iterdir()} == {"newest", "oldest"}


def test_a_folder_that_is_in_use_stays_whatever_the_total(tmp_path):
    disk = Disk(tmp_path)
    with ExitStack() as using:
        fill(disk, "busy", using)
        disk.trim(max_mb=1)
        assert (disk.root / "busy" / "large").exists()


@pytest.fixture
def small_disk(tmp_path):
    """Makes the state folder a file system of 32 MB."""
    with mounted_state(tmp_path, "size=32m,nr_inodes=4000"):
        yield


@pytest.fixture
def cramped(small_disk, coder, can_sandbox):
    coder.sandbox()
    return coder


def assert_that_room_is_left(project):
    assert shutil.disk_usage(project.state).free > 20 * MEGABYTE


@pytest.mark.slow
def test_a_repository_that_does_not_fit_is_not_fetched(small_disk, coder):
    coder.repo.git.push("main", {"large": os.urandom(40 * MEGABYTE)})
    searched, read = coder.do(call("grep", pattern="Read"), call("github_get_file", path="README.md"))
    assert NO_ROOM in searched
    assert "# Read me" in read
    assert_that_room_is_left(coder)


@pytest.mark.slow
def test_a_mirror_that_nobody_uses_makes_way_for_one_that_is_needed(small_disk, coder):
    coder.configure(allowed_repos=["acme/*"])
    for name in ("acme/one", "acme/two"):
        coder.github.add_repo(name).git.push("main", {"large": os.urandom(14 * MEGABYTE)})
        assert "1: # Read me" in coder.use("grep", pattern="Read me", repo=name)


FILLERS = {
    "in the home folder": "cat /dev/zero > ~/test.log; true",
    "many files": "for n in $(seq 100); do head -c 1M /dev/zero > $n.log; done; sleep 100",
    "deleted files": "exec 3> a 4> b; rm a b; cat /dev/zero >&3; cat /dev/zero >&4; sleep 100",
    "empty files": "touch $(seq -f %g.log 5000)",
    "fits once but not in git too": "head -c 14M /dev/urandom > large",
}


@pytest.mark.parametrize(
    "command",
    [
        pytest.param("cat /dev/zero > test.log", id="one file"),
        *(pytest.param(command, id=name, marks=pytest.mark.slow) for name, command in FILLERS.items()),
    ],
)
def test_a_command_that_fills_the_disk_is_stopped_and_earlier_work_stays(cramped, command):
    cramped.repo.git.push("main", {".gitignore": "*.log\n"})
    _, stopped, after = cramped.do(write("earlier work\n", "work"), bash(command), bash("ls; cat work"))
    assert f"It was stopped, since the disk where ghconv runs {NO_ROOM}" in stopped
    assert "What it changed is undone" in stopped
    assert after.startswith("<gh-run>\nREADME.md\nwork\nearlier work\n")
    assert_that_room_is_left(cramped)


@pytest.mark.slow
def test_a_command_that_fills_the_disk_does_not_cost_another_threads_its_result(small_disk, sandboxed):
    team, other = sandboxed, sandboxed.github.open(sandboxed.repo, "bob", "Another", "")
    commands = {"fill": "sleep 0.5; cat /dev/zero > test.log", "test": "sleep 2; echo all is well"}

    def model(prompt):
        return prompt.results[0] if prompt.results else bash(commands[prompt.question[-4:]])

    team.model.script = model
    team.say("alice", "@helper fill")
    team.ask("bob", "@helper test", other)
    assert NO_ROOM in team.replies()[-1]
    assert "all is well" in team.replies(other)[-1]


def test_a_setup_that_fills_the_disk_is_stopped(cramped):
    cramped.sandbox(setup="cat /dev/zero > deps")
    told = cramped.use("run", command="true")
    assert told.startswith("Failed: sandbox.setup was stopped")
    assert NO_ROOM in told
    assert_that_room_is_left(cramped)


@pytest.mark.slow
def test_files_that_fit_only_while_they_are_packed_are_not_checked_out(cramped):
    cramped.repo.git.push("main", {f"same-{number}": b"x" * 10 * MEGABYTE for number in range(4)})
    assert NO_ROOM in cramped.use("run", command="true")
    assert_that_room_is_left(cramped)


def test_a_check_that_fills_the_disk_is_no_pass(cramped):
    cramped.do(*committing({"a": "b"}, check="cat /dev/zero > test.log; true"))
    assert NO_ROOM in cramped.shown()
    assert_that_room_is_left(cramped)


@pytest.mark.slow
def test_a_proof_that_fills_the_disk_reproduces_nothing(small_disk, sandboxed):
    pull = sandboxed.github.propose(sandboxed.repo, "bob", "Add", {"new.py": "x = 1\n"})
    proof = "test ! -e new.py || cat /dev/zero > test.log"
    finding = call("report_finding", path="new.py", line=1, severity="high", body="Wrong.", proof=proof)
    sandboxed.script(finding, then="Done.")
    sandboxed.ask("alice", "@helper /review", pull)
    assert "It is not reproduced" in sandboxed.model.prompts[-1].results[0]
    assert_that_room_is_left(sandboxed)


@pytest.mark.parametrize("remains", ["mirror-1/git/objects/pack/tmp_pack_x", "tree-1/files/test.log"])
def test_a_disk_that_is_full_of_remains_recovers_at_a_restart(small_disk, coder, remains):
    coder.do(write("earlier work\n"))
    coder.close()
    (path := coder.state / "workspace" / remains).parent.mkdir(parents=True, exist_ok=True)
    with pytest.raises(OSError, match="No space left"):
        path.write_bytes(bytes(32 * MEGABYTE))
    assert "+earlier work" in coder.use("git_show")
    assert_that_room_is_left(coder)
