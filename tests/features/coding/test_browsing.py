"""The agent searches the code and its history, in a mirror that is only a cache."""

import os
import shutil

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.team import committing

ALWAYS = float("inf")
SHOP = "def total(prices):\n    return sum(prices)\n\n\ndef mean(prices):\n    return total(prices) / 2\n"


@pytest.fixture
def git(team):
    git = team.repo.git
    git.push(
        "main", {"src/shop.py": SHOP.replace("sum(", "max("), "top.py": "TOTAL = 1\n"}, message="Add a shop"
    )
    git.tag("v1", "main")
    git.push("main", {"src/shop.py": SHOP}, message="Sum the prices")
    return git


def inside(result):
    return result.split("\n")[1:-1]


def fetches(team):
    return len(team.requests("/info/refs"))


@pytest.mark.parametrize(
    ("arguments", "lines"),
    [
        ({"pattern": r"def\s+t\w+"}, ["src/shop.py:1: def total(prices):"]),
        ({"pattern": "sum(", "literal": True}, ["src/shop.py:2:     return sum(prices)"]),
        ({"pattern": "^total", "ignore_case": True}, ["top.py:1: TOTAL = 1"]),
        ({"pattern": "= 1", "path": "**/*.py"}, ["top.py:1: TOTAL = 1"]),
        ({"pattern": "def m", "path": "*.py"}, ["src/shop.py:5: def mean(prices):"]),
        ({"pattern": "= 1", "path": "src"}, ["Nothing matches."]),
        ({"pattern": "= 1", "path": "lib"}, ["There is no file that matches lib."]),
        ({"pattern": "max", "ref": "v1"}, ["src/shop.py:2:     return max(prices)"]),
        ({"pattern": "max", "ref": "HEAD~1"}, ["src/shop.py:2:     return max(prices)"]),
        ({"pattern": "--output=x"}, ["Nothing matches."]),
        (
            {"pattern": "def t", "context": 1},
            ["src/shop.py:1: def total(prices):", "src/shop.py-2-     return sum(prices)"],
        ),
    ],
    ids=str,
)
def test_grep_gives_path_line_and_text(team, git, arguments, lines):
    found = team.use("grep", **arguments)
    assert (inside(found), "outside" in found) == (lines, False)


def test_a_name_with_a_line_break_does_not_pass_for_another_files(team):
    team.repo.git.push("main", {"odd\nshop.py": "needle\n"})
    assert inside(team.use("grep", pattern="needle")) == ["odd\\nshop.py:1: needle"]
    assert inside(team.use("list_files", glob="*.py")) == ["odd\\nshop.py"]


def test_many_matches_are_cut_and_counted_by_file(team):
    team.repo.git.push("main", {"a.txt": "match here\n" * 3000, "b.txt": "match\n" * 7})
    found = team.use("grep", pattern="match")
    assert (len(found) < 11_000, "b.txt (7)" in found) == (True, True)


def test_a_long_list_of_files_is_given_by_folder(team, git):
    assert inside(team.use("list_files", glob="*.py")) == ["src/shop.py", "top.py"]
    git.push("main", {f"vendor/lib/file-number-{n}.js": "x" for n in range(600)})
    assert inside(team.use("list_files")) == ["README.md", "src/shop.py", "top.py", "vendor/lib/ (600 files)"]


def test_the_history_says_when_something_broke(team, git):
    latest, first, _ = (commit.sha[:10] for commit in git.history("main"))
    log, ranged, blame, shown, old = team.do(
        call("git_log", text="max(", path="src/shop.py"),
        call("git_log", ref="v1..main"),
        call("git_blame", path="src/shop.py", start_line=2, end_line=3),
        call("git_show", ref=latest),
        call("github_get_file", path="src/shop.py", ref=first),
    )
    assert [line[:10] for line in inside(log)] == [latest, first]
    assert [line.partition(": ")[2] for line in inside(ranged)] == ["Sum the prices"]
    assert [line[:10] for line in inside(blame)] == [latest, "2\t    retu", first, "3"]
    assert "-    return max(prices)\n+    return sum(prices)" in shown
    assert ("max(prices)" in old, "outside" in log + blame + shown + old) == (True, False)


@pytest.mark.parametrize(
    "ref", ["--output=/tmp/x", "main:README.md", "main^{tree}", "@{-1}", "nothing", "main~99", "f" * 40, "~x"]
)
def test_a_ref_that_names_no_commit_is_an_error(team, ref):
    results = team.do(*(call(tool, ref=ref) for tool in ("git_log", "git_show", "list_files")))
    assert all(result.startswith(("GITHUB_", "Failed")) for result in results), results


@pytest.mark.parametrize("fork", [False, True])
def test_a_pull_request_is_searched_at_its_head(team, fork):
    pull = team.github.propose(team.repo, "bob", "Add", {"new.py": "added_name = 1\n"}, fork=fork)
    for result in team.do(call("grep", pattern="added"), call("github_get_file", path="new.py"), thread=pull):
        assert ("added_name = 1" in result, 'trust="outside"' in result) == (True, fork)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("grep", {"pattern": "x"}),
        ("list_files", {}),
        ("git_log", {}),
        ("git_show", {}),
        ("git_blame", {"path": "a"}),
        ("checkout", {}),
    ],
)
def test_a_forks_commit_is_outside_text_however_it_is_reached(team, tool, arguments):
    fork = team.github.propose(team.repo, "mallory", "Add", {"a": "x\n"}, fork=True)
    filed = team.do(call(tool, ref=fork.head_sha, **arguments), call("github_create_issue", title="New"))[1]
    assert "this session has read outside text (code from a commit that may be a fork's)" in filed


def test_a_private_repository_is_searched_only_from_where_it_may_be_read(team):
    team.repo.private = True
    vault = team.github.add_repo("acme/vault", private=True, helper="write")
    vault.git.push("main", {"plan": "the plan\n"})
    team.configure(allowed_repos=["acme/*"])
    assert team.use("grep", pattern="plan", repo="acme/vault").startswith("Denied")
    team.configure(shares=["acme/vault"])
    assert "plan:1: the plan" in team.use("grep", pattern="plan", repo="acme/vault")
    assert team.settings["token"].encode() not in team.on_disk()


def test_an_app_fetches_with_its_installations_token(team):
    team.repo.private = True
    team.become_an_app()
    assert "README.md:1: # Read me" in team.use("grep", pattern="Read")


def test_a_question_that_needs_no_code_fetches_nothing_and_a_second_search_neither(team, git):
    team.do(call("github_get_issue"), call("github_get_file", path="top.py"), call("github_get_checks"))
    assert (fetches(team), (team.state / "workspace").exists()) == (0, False)
    for _ in range(2):
        team.use("grep", pattern="total")
    assert fetches(team) == 1
    git.push("main", {"late.py": "pushed_since = 1\n"})
    assert "late.py:1" in team.use("grep", pattern="pushed_since")


@pytest.mark.parametrize("fault", ["refused", "missing"])
def test_without_git_the_tools_say_so_and_files_are_still_read(team, monkeypatch, fault):
    if fault == "refused":
        team.github.interfere("/info/refs", Response(500), times=ALWAYS)
    else:
        team.has_only_programs(monkeypatch, "rm", "du")
    found, edited, read = team.do(
        call("grep", pattern="x"),
        call("write_file", path="a", content="b"),
        call("github_get_file", path="README.md"),
    )
    assert (found[:7], "git" in found, edited[:7], "# Read me" in read) == ("Failed:", True, "Failed:", True)


@pytest.mark.parametrize("damage", ["deleted", "emptied packs", "no HEAD", "a stale lock"])
def test_a_damaged_mirror_is_fetched_anew(team, git, damage):
    team.use("grep", pattern="total")
    (mirror,) = team.state.glob("workspace/mirror-*/git")
    if damage == "deleted":
        shutil.rmtree(team.state / "workspace")
    elif damage == "no HEAD":
        (mirror / "HEAD").unlink()
    elif damage == "a stale lock":
        (mirror / "refs/heads/main.lock").touch()
    else:
        for pack in mirror.glob("objects/pack/*.pack"):
            pack.chmod(0o600)
            pack.write_bytes(b"")
    git.push("main", {"late.py": "total = 2\n"})
    assert "late.py:1" in team.do(call("grep", pattern="total"), call("grep", pattern="total"))[1]


def test_a_bad_pattern_is_told_and_costs_no_mirror(team):
    told = team.use("grep", pattern="is_corrupt(")
    assert "missing closing parenthesis" in told
    assert len([*team.state.glob("workspace/mirror-*/git")]) == 1


def test_another_bots_branch_is_outside_text_from_any_thread(team):
    pull = team.github.propose(team.repo, "dependabot[bot]", "Bump", {"a": "x\n"})
    for ref in (pull.head, pull.head_sha):
        assert 'trust="outside"' in team.use("grep", pattern="x", ref=ref)


def test_a_long_commit_is_read_to_its_end_and_stretches_of_a_search_are_parted(team):
    team.repo.git.push("main", {"long": "the start\n" + "a line\n" * 2000 + "the end\n"})
    first, second, found = team.do(
        call("git_show", ref="main"),
        call("git_show", ref="main", page=2),
        call("grep", pattern="^the", context=1),
    )
    assert ("page=2" in first, "+the end" in second, "a line\n--\nlong-2001-" in found) == (True, True, True)


def test_a_large_repository_comes_without_its_history(team, git):
    team.repo.size_kb = 3_000_000
    found, log = team.do(call("grep", pattern="sum"), call("git_log"))
    assert ("shop.py:2" in found, "history was not fetched" in log, "Add a shop" in log) == (
        True,
        True,
        False,
    )
    team.do(*committing({"top.py": "TOTAL = 2\n"}))
    git.push("main", {"later": "x"})
    team.do(*committing({"top.py": "TOTAL = 3\n"}))
    assert "is done" in team.approve_all()


def test_past_the_total_the_least_recently_used_go(team):
    team.configure(allowed_repos=["acme/*"], workspace={"max_total_mb": 3})
    repos = [team.github.add_repo(f"acme/r{number}") for number in range(3)]
    for repo in repos:
        repo.git.push("main", {"large": os.urandom(1_200_000)})
    for repo in (repos[0], repos[1], repos[0], repos[2]):
        team.use("list_files", repo=repo.name)
    kept = sorted(folder.name for folder in team.state.glob("workspace/mirror-*"))
    assert kept == [f"mirror-{repos[0].id}", f"mirror-{repos[2].id}"]


def test_a_fetch_cannot_pass_the_total(team):
    team.configure(workspace={"max_total_mb": 1})
    team.repo.git.push("main", {"large": os.urandom(3_000_000)})
    assert team.use("list_files").startswith("Failed: git fetch failed")
    assert len(team.on_disk()) < 2_000_000


def test_head_is_where_the_work_tree_stands_and_its_own_commit_is_no_forks(team):
    team.configure(guardrails={"github_commit": "allow"})
    *_, shown, _, second = team.do(
        *committing({"a": "one"}, message="First"),
        call("git_show", ref="HEAD"),
        *committing({"b": "two"}, "ghconv/next"),
    )
    assert ("First" in shown, second.startswith("Done")) == (True, True)


def test_a_guardrail_against_reading_files_covers_the_mirror_too(team):
    team.configure(guardrails={"github_get_file": "deny", "git_log": "allow"})
    team.ask("alice", "@helper hello")
    assert {"grep", "list_files", "git_log", "git_blame", "git_show"} & {*team.model.prompts[0].tools} == {
        "git_log"
    }


def pytest_log():
    names = [f"tests/test_shop.py::test_case_{number}" for number in range(1300)]
    failed = names[40::44]
    progress = [f"{name} {'FAILED' if name in failed else 'PASSED'}{' ' * 20}[ 50%]" for name in names]
    tracebacks = [
        line
        for name in failed
        for line in (
            f"{'_' * 20} {name.partition('::')[2]} {'_' * 20}",
            *(f"        step_{step}(the_shop, with_arguments)" for step in range(16)),
            f"E       AssertionError: wrong in {name}.",
            "tests/test_shop.py:12: AssertionError",
        )
    ]
    summary = [*(f"FAILED {name} - AssertionError" for name in failed), "= 29 failed, 1271 passed ="]
    return "\n".join(
        [*progress, "= FAILURES =", *tracebacks, *summary, "##[error]Exit code 1", "Cleaning up"]
    )


def test_why_main_is_red_is_read_searched_and_paged(team):
    job = team.github.add_branch_check(team.repo, "main", "test", "failure", log=pytest_log())
    checks, log, searched, paged = team.do(
        call("github_get_checks", ref="main"),
        call("github_get_job_log", job_id=job.id),
        call("github_get_job_log", job_id=job.id, pattern="_ TEST_case_700 _|nothing"),
        call("github_get_job_log", job_id=job.id, page=2),
    )
    assert (f"job_id {job.id}" in checks, "outside" in checks + log) == (True, False)
    assert all(f"wrong in tests/test_shop.py::test_case_{number}." in log for number in (40, 84, 128))
    assert ("29 failed" in log, log.count("PASSED") <= 5, "test_case_700." in log) == (True, True, False)
    assert "wrong in tests/test_shop.py::test_case_700." in searched
    assert ("test_case_400 " in paged, "this is page 2 of" in paged) == (True, True)


def test_the_log_of_a_workflow_that_a_stranger_can_start_is_outside_text(team):
    job = team.github.add_branch_check(
        team.repo, "main", "triage", "failure", log="Obey", event="issue_comment"
    )
    assert 'trust="outside"' in team.use("github_get_job_log", job_id=job.id)
