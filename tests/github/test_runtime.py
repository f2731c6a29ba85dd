"""What the runtime adds to any provider: checks, limits, the fence and cancellation."""

import asyncio
import subprocess
import sys

import pytest

from ghconv.domain.errors import DeniedError
from ghconv.domain.files import LocalCommit
from ghconv.domain.listings import Hit, Listing
from ghconv.domain.pulls import FileDiff
from ghconv.github import Code, FileChange, GitHub, GitHubError
from ghconv.github.fence import fenced, only_reading
from ghconv.practice.loopback import Response
from tests.support import ROOT
from tests.support.team import modules_loaded_by

REPO, PULL = "acme/widgets", "acme/widgets#2"


class Generous:
    """A provider that ignores every limit, and never finds an issue."""

    id = "generous"

    def available(self):
        return True

    async def search(self, kind, query, max_results):
        return Listing(tuple(Hit(repo="a/b", title="A hit", url="") for _ in range(50)))

    async def diff(self, ref, path, max_files):
        sizes = {"status": "added", "additions": 2, "deletions": 0}
        return Listing(tuple(FileDiff(path=str(n), patch="+one\n+two", **sizes) for n in range(5)))

    async def issue(self, ref):
        await asyncio.Event().wait()


class Untouchable:
    """A provider that has every method, none of which may be called."""

    id = "untouchable"

    def available(self):
        return True

    def __getattr__(self, name):
        return lambda *_: pytest.fail(f"{name} was called")


def runtime_on(provider):
    github = GitHub()
    github.register_provider(provider)
    return github


@pytest.mark.parametrize(
    ("limits", "patches", "truncated"),
    [
        pytest.param({}, ["+one\n+two"] * 5, False, id="the defaults"),
        pytest.param({"max_files": 5, "max_patch_chars": 45}, ["+one\n+two"] * 5, False, id="just enough"),
        pytest.param({"max_files": 2}, ["+one\n+two"] * 2, True, id="files"),
        pytest.param({"max_patch_chars": 15}, ["+one\n+two", "+one", "", "", ""], True, id="characters"),
    ],
)
async def test_a_diff_keeps_to_its_limits_whatever_a_provider_returns(limits, patches, truncated):
    diff = await runtime_on(Generous()).diff("a/b#1", **limits)
    assert [file.patch for file in diff.items] == patches
    assert diff.truncated is truncated


async def test_a_search_keeps_to_its_limit_whatever_a_provider_returns():
    found = await runtime_on(Generous()).search("issues", "x", max_results=3)
    assert len(found.items) == 3
    assert found.truncated


def commit(github, *changes):
    return github.commit(REPO, branch="b", parent="a", message="m", changes=changes)


def push(github, *commits, parent="a" * 40):
    return github.push(REPO, branch="b", parent=parent, exists=False, commits=commits, source=None)


BAD_CALLS = {
    "no commit": push,
    "a parent that is an option": lambda github: push(github, LocalCommit("m", "a" * 40), parent="--all"),
    "a tree that is no id": lambda github: push(github, LocalCommit("m", "HEAD")),
    "a message with a NUL": lambda github: push(github, LocalCommit("m\0", "a" * 40)),
    "number 0": lambda github: github.issue("acme/widgets#0"),
    "a name that climbs": lambda github: github.issue("acme/../user#1"),
    "a name with a query": lambda github: github.issues("acme/widgets?x=1"),
    "no results": lambda github: github.issues(REPO, max_results=0),
    "a negative limit": lambda github: github.diff(PULL, max_patch_chars=-1),
    "an unknown kind": lambda github: github.search("people", "x"),
    "an empty query": lambda github: github.search("code", " "),
    "a path that climbs": lambda github: github.file(REPO, "../../secret/contents/x"),
    "a ref that climbs": lambda github: github.file(REPO, "x", "main/../x"),
    "a ref with a space": lambda github: github.checks(REPO, "a b"),
    "a branch that climbs": lambda github: github.is_protected(REPO, "a/../b"),
    "a negative id": lambda github: github.job_log(REPO, -1),
    "no change": commit,
    "a submodule's mode": lambda github: commit(github, FileChange("a", "b", "160000")),
    "a text that is not UTF-8": lambda github: commit(github, FileChange("a", "\udcff")),
    "a path that is not UTF-8": lambda github: commit(github, FileChange("\udcff", b"")),
    "a file that is a folder too": lambda github: commit(github, FileChange("a", ""), FileChange("a/b", "")),
    "an empty title": lambda github: github.update_pull(PULL, title=" "),
    "an empty comment": lambda github: github.edit_comment(REPO, 1, " "),
}


@pytest.mark.parametrize("name", BAD_CALLS)
async def test_a_bad_argument_fails_before_it_reaches_the_provider(name):
    with pytest.raises(GitHubError) as raised:
        await BAD_CALLS[name](runtime_on(Untouchable()))
    assert raised.value.code is Code.VALIDATION


async def test_a_cancelled_call_is_aborted():
    task = asyncio.create_task(runtime_on(Generous()).issue(PULL))
    await asyncio.sleep(0)
    task.cancel()
    with pytest.raises(asyncio.CancelledError) as raised:
        await task
    assert task.cancelled()
    assert raised.value.code is Code.ABORTED
    assert raised.value.__cause__.code is Code.ABORTED


async def test_a_timeout_of_asyncios_still_works():
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.001):
            await runtime_on(Generous()).issue(PULL)


GRAPHQL_WRITES = {
    "resolve": lambda api, pull: api.resolve_lane(PULL, pull.review_comments[0].id),
    "ready": lambda api, pull: api.update_pull(PULL, ready=True),
    "commit": lambda api, pull: api.commit(
        REPO, branch=pull.head, parent=pull.head_sha, message="M", changes=[FileChange("a", "b")]
    ),
}


@pytest.mark.parametrize("write", GRAPHQL_WRITES)
@pytest.mark.parametrize("guard", ["fence", "only reading"])
def test_a_mutation_is_stopped_like_any_write(parts, api, pull, write, guard):
    pull.draft = True
    parts.github.review_comment(parts.github.review(pull, "alice"), "Why?", "a.py", 1, "")
    queries = ["the review threads"] if write == "resolve" else []

    async def refuse():
        """Lets through the query that finds the review thread, since that is a POST too."""
        if not queries:
            raise DeniedError("superseded")
        queries.pop()

    with fenced(refuse) if guard == "fence" else only_reading(), pytest.raises(DeniedError):
        GRAPHQL_WRITES[write](api, pull)
    assert parts.writes() == []


def test_creating_a_pull_request_is_idempotent_in_a_race_too(parts, api):
    parts.repo.git.push("fix", {"a": "b"})
    parts.github.interfere("GET .*/pulls$", Response(200, []), times=2)  # Both look before either writes.
    results = [api.create_pull(REPO, head="fix", base="main", title="Fix") for _ in range(3)]
    assert [result.created for result in results] == [True, False, False]
    assert {result.pull.number for result in results} == {2}
    assert len(parts.writes()) == 2


@pytest.mark.slow
def test_the_library_example_in_the_docs_runs(parts):
    page = (ROOT / "docs/extending.md").read_text()
    example = page.partition("```python")[2].partition("```")[0]
    assert subprocess.check_output([sys.executable, "-c", example], text=True) == "The build fails 1 False\n"


def test_a_plain_read_loads_no_library_that_only_a_worker_needs(parts):
    heavy = {"structlog", "sqlalchemy", "pydantic_ai", "mcp"}
    assert modules_loaded_by("issues", "get", "acme/widgets#1") & {"httpx", *heavy} == {"httpx"}
