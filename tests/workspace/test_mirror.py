"""The mirror is only a cache, and is fetched when it lacks what is asked for."""

import os
import shutil
from random import Random

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.coding import COMMIT, write
from tests.support.worker import ALWAYS


def fetches(coder):
    return len(coder.requests("/info/refs"))


def test_a_question_that_needs_no_code_fetches_nothing(coder):
    coder.do(call("github_get_issue"), call("github_get_file", path="README.md"), call("github_get_checks"))
    assert fetches(coder) == 0
    assert not (coder.state / "workspace").exists()


def test_it_is_fetched_again_only_after_a_push(coder):
    for _ in range(2):
        coder.use("grep", pattern="Read")
    assert fetches(coder) == 1
    coder.repo.git.push("main", {"late.py": "pushed_since = 1\n"})
    assert "late.py\n1:" in coder.use("grep", pattern="pushed_since")


def test_an_app_fetches_with_its_installations_token(coder):
    coder.repo.private = True
    coder.become_an_app()
    assert "README.md\n1: # Read me" in coder.use("grep", pattern="Read")


@pytest.mark.parametrize("fault", ["refused", "missing"])
def test_without_git_the_tools_say_so_and_files_are_still_read(coder, monkeypatch, fault):
    if fault == "refused":
        coder.github.interfere("/info/refs", Response(500), times=ALWAYS)
    else:
        coder.has_only_programs(monkeypatch, "rm", "du")
    found, edited, read = coder.do(
        call("grep", pattern="x"), write("b"), call("github_get_file", path="README.md")
    )
    assert found.startswith("Failed:")
    assert "git" in found
    assert edited.startswith("Failed:")
    assert "# Read me" in read


def empty_the_packs(mirror):
    for pack in mirror.glob("objects/pack/*.pack"):
        pack.chmod(0o600)
        pack.write_bytes(b"")


@pytest.mark.parametrize(
    "damage",
    [
        pytest.param(lambda mirror: shutil.rmtree(mirror.parents[1]), id="deleted"),
        pytest.param(empty_the_packs, id="emptied packs"),
        pytest.param(lambda mirror: (mirror / "HEAD").unlink(), id="no HEAD"),
        pytest.param(lambda mirror: (mirror / "refs/heads/main.lock").touch(), id="a stale lock"),
    ],
)
def test_a_damaged_mirror_is_fetched_anew(coder, damage):
    coder.use("grep", pattern="Read")
    (mirror,) = coder.state.glob("workspace/mirror-*/git")
    damage(mirror)
    coder.repo.git.push("main", {"late.py": "total = 2\n"})
    assert "late.py\n1:" in coder.do(call("grep", pattern="total"), call("grep", pattern="total"))[1]


@pytest.mark.parametrize("tenth", [0, 3, 9])
def test_a_mirror_with_zeroed_bytes_gives_no_wrong_answer_and_is_fetched_anew(coder, tenth):
    files = {f"{number}.txt": f"needle {Random(number).randbytes(3000).hex()}\n" for number in range(5)}
    coder.repo.git.push("main", files)
    coder.use("grep", pattern="needle")
    (pack,) = coder.state.glob("workspace/mirror-*/git/objects/pack/*.pack")
    pack.chmod(0o644)
    with pack.open("r+b") as file:
        file.seek(pack.stat().st_size * tenth // 10)
        file.write(bytes(512))
    first, second = coder.do(call("grep", pattern="needle"), call("grep", pattern="needle"))
    assert first.startswith("Failed") or first == second
    assert second.count("needle") == len(files)


def test_a_bad_pattern_is_told_and_costs_no_mirror(coder):
    assert "missing closing parenthesis" in coder.use("grep", pattern="is_corrupt(")
    assert len([*coder.state.glob("workspace/mirror-*/git")]) == 1


def test_a_large_repository_comes_without_its_history_and_takes_commits(coder):
    coder.repo.size_kb = 3_000_000
    coder.repo.git.push("main", {"shop.py": "sum\n"})
    found, log, *_ = coder.do(call("grep", pattern="sum"), call("git_log"), write("1\n"), COMMIT)
    assert "shop.py\n1:" in found
    assert "history was not fetched" in log
    assert "Begin" not in log
    coder.repo.git.push("main", {"later": "x"})
    coder.do(write("2\n"), COMMIT)
    assert coder.approve_all().startswith("done")


def test_a_fetch_cannot_pass_the_total(coder):
    coder.configure(workspace={"max_total_mb": 1})
    coder.repo.git.push("main", {"large": os.urandom(1_200_000)})
    assert coder.use("list_files").startswith("Failed: git fetch failed")
    assert sum(path.stat().st_size for path in coder.state.glob("workspace/**/*")) < 500_000
