"""A ref leads to its commit, and code that no member wrote is outside text however it is reached."""

import pytest

from ghconv.practice.model import call
from tests.support.coding import COMMIT, inside, write
from tests.support.team import committing

OUTSIDE = 'trust="outside"'


def test_a_tag_a_commit_and_a_step_back_lead_to_a_members_code(coder):
    git = coder.repo.git
    git.push("main", {"a": "old\n"})
    git.tag("v1", "main")
    git.push("main", {"a": "new\n"})
    for found in coder.do(
        *(call("grep", pattern="old", ref=ref) for ref in ("v1", "HEAD~1", git.tags["v1"]))
    ):
        assert inside(found) == ["=== a", "1: old"]
        assert OUTSIDE not in found


def test_a_ref_that_names_no_commit_is_an_error(coder, tmp_path):
    option = f"--output={tmp_path}/x"
    refs = [option, "main:README.md", "main^{tree}", "@{-1}", "nothing", "main~99", "f" * 40, "~x"]
    with coder.turn() as gate:
        for ref in refs:
            for tool in ("git_log", "git_show", "list_files"):
                assert coder.through(gate, tool, ref=ref).startswith(("GITHUB_", "Failed")), ref


@pytest.mark.parametrize("fork", [False, True])
def test_a_pull_request_is_searched_at_its_head(coder, fork):
    pull = coder.github.propose(coder.repo, "bob", "Add", {"new.py": "added_name = 1\n"}, fork=fork)
    for told in coder.do(call("grep", pattern="added"), call("github_get_file", path="new.py"), thread=pull):
        assert "added_name = 1" in told
        assert (OUTSIDE in told) is fork


def test_a_forks_commit_is_outside_text_whichever_tool_reaches_it(coder):
    fork = coder.github.propose(coder.repo, "mallory", "Add", {"a": "x\n"}, fork=True)
    tools = {"grep": {"pattern": "x"}, "git_blame": {"path": "a"}}
    tools |= {tool: {} for tool in ("list_files", "git_log", "git_show", "checkout")}
    for tool, arguments in tools.items():
        thread = coder.github.open(coder.repo, "alice", tool)
        read = call(tool, ref=fork.head_sha, **arguments)
        _, filed = coder.do(read, call("github_create_issue", title="New"), thread=thread)
        assert "has read outside text (code from a commit that may be a fork's)" in filed, tool


def test_another_bots_branch_is_outside_text_from_any_thread(coder):
    pull = coder.github.propose(coder.repo, "dependabot[bot]", "Bump", {"a": "x\n"})
    for ref in (pull.head, pull.head_sha):
        assert OUTSIDE in coder.use("grep", pattern="x", ref=ref)


def test_head_is_where_the_work_tree_stands_and_its_own_commit_is_no_forks(coder):
    coder.needs_no_approval()
    _, _, shown, _, second = coder.do(
        write("one"), COMMIT, call("git_show", ref="HEAD"), *committing({"b": "two"}, "ghconv/next")
    )
    assert "\nFix\n" in shown
    assert second.startswith("Done")


def test_a_commit_that_is_read_without_a_mirror_is_outside_text_unless_it_is_the_head(coder):
    git, earlier = coder.repo.git, coder.repo.git.branches["main"]
    git.push("main", {"a": "x\n"})
    assert OUTSIDE not in coder.use("github_get_file", ref=git.branches["main"])
    assert OUTSIDE in coder.use("github_get_file", ref=earlier)
