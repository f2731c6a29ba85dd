"""The runtime, as another Python program uses it."""

import asyncio
import dataclasses
import subprocess
import sys
import threading
from itertools import permutations

import pytest

from ghconv.domain.listings import Hit, Listing
from ghconv.domain.pulls import FileDiff
from ghconv.github import Code, FileChange, GitHub, GitHubError, connect
from ghconv.github.registry import Registry
from ghconv.practice.loopback import Response
from tests.support import ROOT
from tests.support.team import modules_loaded_by


class Generous:
    """A provider that ignores every budget."""

    def __init__(self, id="generous", is_available=True):
        self.id, self.is_available = id, is_available

    def available(self):
        return self.is_available

    async def search(self, kind, query, max_results):
        return Listing(tuple(Hit(repo="a/b", title=self.id, url="") for _ in range(50)))

    async def diff(self, ref, path, max_files):
        sizes = {"status": "added", "additions": 2, "deletions": 0}
        return Listing(tuple(FileDiff(path=str(n), patch="+one\n+two", **sizes) for n in range(5)))


def chosen(github):
    try:
        return asyncio.run(github.search("code", "x")).items[0].title
    except GitHubError as error:
        return error.code


def on(operation):
    async def connected():
        async with connect() as github:
            return await operation(github)

    return asyncio.run(connected())


def commit(github, *changes):
    return github.commit("acme/widgets", branch="b", parent="a", message="m", changes=changes)


@pytest.mark.parametrize(
    ("configured", "available", "result"),
    [
        (None, "a", "a"),
        (None, "", Code.PROVIDER_UNAVAILABLE),
        (None, "ab", Code.PROVIDER_AMBIGUOUS),
        ("b", "ab", "b"),
        ("b", "a", Code.PROVIDER_CONFIGURED_UNAVAILABLE),
        ("z", "a", Code.PROVIDER_CONFIGURED_MISSING),
    ],
)
def test_selection_in_any_order_of_registration(configured, available, result):
    for order in permutations("abc"):
        github = GitHub(Registry(configured))
        for name in order:
            github.register_provider(Generous(name, name in available))
        assert chosen(github) == result


def test_selection_is_never_cached_and_a_disposer_removes_only_its_own():
    github, first = GitHub(), Generous("a")
    dispose = github.register_provider(first)
    with pytest.raises(GitHubError, match="GITHUB_PROVIDER_DUPLICATE"):
        github.register_provider(Generous("a"))
    assert chosen(github) == "a"
    first.is_available = False
    assert chosen(github) == Code.PROVIDER_UNAVAILABLE
    dispose()
    github.register_provider(Generous("a"))
    dispose()
    assert chosen(github) == "a"


@pytest.mark.parametrize(
    ("budget", "patches", "truncated"),
    [
        ({}, ["+one\n+two"] * 5, False),
        ({"max_files": 5, "max_patch_chars": 45}, ["+one\n+two"] * 5, False),
        ({"max_files": 2}, ["+one\n+two"] * 2, True),
        ({"max_patch_chars": 15}, ["+one\n+two", "+one", "", "", ""], True),
    ],
)
def test_the_runtime_enforces_budgets_whatever_a_provider_returns(budget, patches, truncated):
    github = GitHub()
    github.register_provider(Generous())
    diff = asyncio.run(github.diff("a/b#1", **budget))
    assert ([file.patch for file in diff.items], diff.truncated) == (patches, truncated)
    found = asyncio.run(github.search("issues", "x", max_results=3))
    assert (len(found.items), found.truncated) == (3, True)


@pytest.mark.parametrize(
    "operation",
    [
        lambda github: github.issue("acme/widgets#0"),
        lambda github: github.issue("acme/../user#1"),
        lambda github: github.issues("acme/widgets?x=1"),
        lambda github: github.issues("acme/widgets", max_results=0),
        lambda github: github.diff("acme/widgets#1", max_patch_chars=-1),
        lambda github: github.search("people", "x"),
        lambda github: github.search("code", " "),
        lambda github: github.file("acme/widgets", "../../secret/contents/x"),
        lambda github: github.file("acme/widgets", "x", "main/../x"),
        lambda github: github.checks("acme/widgets", "a b"),
        lambda github: github.job_log("acme/widgets", -1),
        lambda github: github.commit("acme/widgets", branch="b", parent="a", message="m", changes=[]),
        lambda github: commit(github, FileChange("a", "b", "160000")),
        lambda github: commit(github, FileChange("a", "\udcff")),
        lambda github: commit(github, FileChange("\udcff", b"")),
        lambda github: commit(github, FileChange("a", ""), FileChange("a/b", "")),
        lambda github: github.update_pull("acme/widgets#1", title=" "),
    ],
)
def test_a_bad_reference_or_budget_fails_before_any_request(team, operation):
    with pytest.raises(GitHubError) as raised:
        on(operation)
    assert (raised.value.code, team.requests()) == (Code.VALIDATION, [])


def test_a_cancelled_call_is_aborted_and_asyncio_still_works(team):
    arrived, release = threading.Event(), threading.Event()
    team.github.interfere("", lambda proceed: arrived.set() or (release.wait(30) and proceed()), times=2)

    async def cancel(github):
        task = asyncio.create_task(github.issue("acme/widgets#1"))
        await asyncio.to_thread(arrived.wait)
        task.cancel()
        with pytest.raises(asyncio.CancelledError) as raised:
            await task
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.05):
                await github.issue("acme/widgets#1")
        return task.cancelled(), raised.value.code, raised.value.__cause__.code

    assert on(cancel) == (True, Code.ABORTED, Code.ABORTED)
    release.set()


def test_a_rotated_token_file_takes_effect_at_once(team, tmp_path):
    (tmp_path / "token").write_text(team.github.add_token("alice"))
    team.configure(token=None, token_file="token")

    async def rotate(github):
        before = await github.me()
        (tmp_path / "token").write_text(team.github.add_token("bob") + "\n")
        return before.login, (await github.me()).login

    assert on(rotate) == ("alice", "bob")


def test_a_package_adds_a_provider_through_the_entry_point(team, tmp_path, monkeypatch):
    (tmp_path / "vault-1.dist-info").mkdir()
    (tmp_path / "vault-1.dist-info/METADATA").write_text("Name: vault\nVersion: 1\n")
    (tmp_path / "vault-1.dist-info/entry_points.txt").write_text(
        "[ghconv.providers]\nvault = vault:provider\n"
    )
    (tmp_path / "vault.py").write_text(
        "from ghconv.github import TokenProvider\n"
        "def provider(settings):\n"
        f"    return TokenProvider(settings.api_url, lambda: {team.github.add_token('bob')!r}, id='vault')\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    ambiguous = team.cli("issues", "comment", "acme/widgets#1", "--body", "Hello")
    assert (ambiguous.code, "GITHUB_PROVIDER_AMBIGUOUS" in ambiguous.err) == (2, True)
    team.configure(provider="Vault")
    team.cli("issues", "comment", "acme/widgets#1", "--body", "Hello")
    del sys.modules["vault"]
    assert team.replies(login="bob") == ["Hello"]


def test_files_of_every_kind(team):
    large = "x" * 1_100_000
    team.repo.git.push("main", {"a b/c?#%.txt": "é\r\n", "logo.png": "\0", "large": large})

    async def read(github):
        return [await github.file("acme/widgets", path) for path in ("", "a b/c?#%.txt", "logo.png", "large")]

    top, odd, binary, big = on(read)
    assert top.entries == ("README.md", "a b/", "large", "logo.png")
    assert (odd.text, binary.kind, big.text == large, big.truncated) == ("é\r\n", "binary", True, False)
    with pytest.raises(dataclasses.FrozenInstanceError):
        odd.text = ""


def test_a_commit_keeps_other_files_and_modes_and_never_forces(team):
    git = team.repo.git
    git.push("main", {"bin/run": "old", "gone": "x"}, mode="100755")
    changes = [FileChange("bin/run", "new"), FileChange("gone", None), FileChange("a/b", "")]
    details = {"branch": "work/one", "parent": git.branches["main"], "message": "Edit", "changes": changes}
    on(lambda github: github.commit("acme/widgets", **details))
    assert git.files("work/one") == {
        "README.md": git.files("main")["README.md"],
        "bin/run": ("100755", "new"),
        "a/b": ("100644", ""),
    }
    with pytest.raises(GitHubError, match="not a fast forward"):
        on(lambda github: github.commit("acme/widgets", **details))


def test_a_jobs_log_is_fetched_without_the_token_and_cut_at_its_start(team):
    run = team.github.add_check(
        team.github.propose(team.repo, "bob", "A", {}), "ci", "failure", log="a" * 99 + "end"
    )
    log = on(lambda github: github.job_log("acme/widgets", run.id, max_chars=4))
    assert (log.text, log.truncated, "authorization" in team.github.log[-1].request.headers) == (
        "aend",
        True,
        False,
    )


def test_creating_a_pull_request_is_idempotent_in_a_race_too(team):
    team.repo.git.push("fix", {"a": "b"})
    team.github.interfere("GET .*/pulls$", Response(200, []), times=2)  # Both look before either writes.
    create = ("prs", "create", "acme/widgets", "--head", "fix", "--base", "main", "--title", "Fix", "--json")
    results = [team.cli(*create).json for _ in range(3)]
    assert [(r["created"], r["number"]) for r in results] == [(True, 2), (False, 2), (False, 2)]
    assert len(team.writes()) == 2


def test_the_prs_commands(team):
    pull = team.github.propose(team.repo, "bob", "Tidy", {"README.md": "New\n", "huge": "x\n" * 30_000})
    team.github.add_check(pull, "lint", "success")
    team.github.add_check(pull, "test", "failure", ("a.py", 3, "boom"))
    team.repo.statuses.append((pull.head_sha, "deploy", "pending"))
    checks = team.cli("prs", "checks", "acme/widgets#2", "--json").json
    assert (checks["state"], [check["name"] for check in checks["checks"]]) == (
        "failure",
        ["test", "lint", "deploy"],
    )
    assert "a.py:3: boom" in team.cli("prs", "checks", "acme/widgets#2").out
    diff = team.cli("prs", "diff", "acme/widgets#2")
    assert "+++ b/README.md\n@@ -1 +1 @@\n-# Read me\n+New\n" in diff.out
    assert "truncated" in diff.err  # GitHub left out the huge patch.
    assert not team.cli("prs", "diff", "acme/widgets#2", "--path", "README.md", "--json").json["truncated"]
    pull.merged = True
    team.github.set_state(pull, "bob", "closed")
    assert "state\tmerged" in team.cli("prs", "get", "acme/widgets#2").out


def test_the_search_command(team):
    team.github.propose(team.repo, "bob", "Mend the build", {})
    team.github.open(team.repo, "bob", "Slow build")
    assert team.cli("search", "prs", "build").out == "acme/widgets#2\topen\tMend the build\n"
    assert team.cli("search", "code", "read", "me").out == "acme/widgets\tREADME.md\n"
    assert [hit["repo"] for hit in team.cli("search", "repositories", "widg", "--json").json] == [
        "acme/widgets"
    ]
    cut = team.cli("search", "issues", "build", "--limit", 1, "--json")
    assert (len(cut.json), "truncated" in cut.err) == (1, True)
    assert team.cli("search", "people", "x").code == 2


def test_the_library_example_in_the_docs_runs(team):
    page = (ROOT / "docs/extending.md").read_text()
    example = page.partition("```python")[2].partition("```")[0]
    assert subprocess.check_output([sys.executable, "-c", example], text=True) == "The build fails 1 False\n"


def test_a_plain_read_loads_no_library_that_only_a_worker_needs(team):
    heavy = {"structlog", "sqlalchemy", "pydantic_ai", "mcp"}
    assert modules_loaded_by("issues", "get", "acme/widgets#1") & {"httpx", *heavy} == {"httpx"}
