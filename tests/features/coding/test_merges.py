"""Merges and cherry-picks are made by git, resolved by the agent, and shown for what they are."""

import re
import shutil

import pytest

from ghconv.domain.files import SUBMODULE
from ghconv.practice.git import TreeEntry
from ghconv.practice.model import call
from tests.support.coding import COMMIT, OPEN, bash, committed, edit, propose, subjects, write

LINES = "".join(f"line {number}\n" for number in range(20))
MERGE, COMMIT_HERE = call("git_merge", ref="main"), call("github_commit", message="Merge main")
MARKED = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> MERGE_HEAD\n"
RESOLVE = edit(MARKED, "both\n")
FIXED = "Fix it\n\nWhy.\n\nCo-authored-by: A helper <helper@example.com>"
WORKFLOW = ".github/workflows/ci.yml"


@pytest.fixture
def git(coder):
    coder.repo.git.push("main", {"a": LINES, "b": "b\n", WORKFLOW: LINES})
    return coder.repo.git


@pytest.fixture
def pull(coder, git):
    """A pull request that conflicts with its base in one line. The base has gained much else."""
    pull = propose(coder, files={"a": LINES.replace("line 2\n", "ours\n")})
    theirs = LINES.replace("line 2\n", "theirs\n").replace("line 17", "GAINED")
    git.push("main", {"a": theirs, "gained": "GAINED\n", WORKFLOW: "GAINED\n"})
    return pull


@pytest.mark.postgres
@pytest.mark.parametrize("as_app", [False, True], ids=["token", "App"])
def test_a_conflict_is_resolved_and_the_approval_shows_only_how(coder, git, pull, as_app):
    if as_app:
        coder.become_an_app()
    before = pull.head_sha
    (told,) = coder.do(MERGE, thread=pull)
    assert f"=== a, from line 1\nline 0\nline 1\n{MARKED}line 3\n" in told
    shutil.rmtree(coder.state / "workspace")
    coder.do(RESOLVE, COMMIT_HERE, thread=pull)
    assert "conflicts: a (resolved)" in coder.shown()
    assert "-theirs\n->>>>>>> MERGE_HEAD\n+both" in coder.shown()
    assert "GAINED" not in coder.shown()
    assert ("unsigned:" not in coder.shown()) is as_app
    assert coder.approve_all().startswith("done")
    assert git.at(pull.head).parents == (before, git.branches["main"])
    assert (git.branches[pull.head] in git.signed) is as_app
    files = committed(coder, pull.head)
    assert files["a"].decode() == LINES.replace("line 2\n", "both\n").replace("line 17", "GAINED")
    assert files[WORKFLOW] == b"GAINED\n"
    assert "nothing to merge" in coder.use("git_merge", thread=pull, ref="main")


@pytest.mark.parametrize(
    "calls",
    [
        pytest.param([], id="all of them"),
        pytest.param([edit("<<<<<<< HEAD\n", ""), edit(">>>>>>> MERGE_HEAD\n", "")], id="the middle one"),
        pytest.param([call("move_file", path="a", to="moved")], id="in a file that was moved"),
        pytest.param([RESOLVE, write(MARKED, "copy")], id="in a copy"),
    ],
)
def test_a_marker_is_never_committed(coder, pull, calls):
    assert "conflict markers are left in" in coder.do(MERGE, *calls, COMMIT_HERE, thread=pull)[-1]


def test_a_files_own_lines_that_look_like_markers_stay(coder, git):
    git.push("main", {"a": "Heading\n=======\n\n\nold\n"})
    pull = propose(coder, files={"a": "Heading\n=======\n\n\nours\n"})
    git.push("main", {"a": "Heading\n=======\n\n\ntheirs\n"})
    assert "waiting" in coder.do(MERGE, RESOLVE, COMMIT_HERE, thread=pull)[-1]


def test_what_the_agent_adds_to_a_merge_or_takes_out_of_it_is_shown(coder, pull):
    coder.do(
        MERGE, RESOLVE, write("SLIPPED\n", "b"), call("delete_file", path="gained"), COMMIT_HERE, thread=pull
    )
    assert "+SLIPPED" in coder.shown()
    assert "gained (deleted)" in coder.shown()


def test_a_conflict_without_markers_is_named_with_what_became_of_it(coder, git):
    git.push("main", {"logo": b"\0old"})
    pull = propose(coder, files={"b": "ours\n", "logo": b"\0ours"})
    git.push("main", {"b": None, "logo": b"\0theirs"})
    told, *_ = coder.do(MERGE, call("delete_file", path="b"), COMMIT_HERE, thread=pull)
    assert "b deleted in MERGE_HEAD and modified in HEAD" in told
    assert "│ b (deleted)\n  │ logo (kept as it is on this branch)" in coder.shown()


def test_a_base_that_has_gained_more_than_a_work_tree_holds_is_merged(coder, git):
    pull = propose(coder)
    git.push("main", {f"many/{number}": "x\n" for number in range(600)})
    main = git.at("main")
    git.branches["main"] = git.commit(
        "Add", git.trees.edited(main.tree, {"lib": TreeEntry(SUBMODULE, "1" * 40)}), main.sha
    ).sha
    assert "with no conflict" in coder.do(MERGE, COMMIT_HERE, thread=pull)[0]
    assert "conflicts: none" in coder.shown()
    coder.approve_all()
    assert len(committed(coder, pull.head)) == 605


def test_a_branch_that_is_not_the_base_is_shown_whole_and_brings_no_closed_path(coder, git, pull):
    git.push("other", {"c": "BROUGHT\n"})
    told = coder.use("git_merge", thread=pull, ref="other")
    assert f"needs a person's own git, since {WORKFLOW} is never written" in told
    git.branches["other"] = git.write(git.at("main").parent, {"c": "BROUGHT\n"})
    coder.do(call("git_merge", ref="other"), COMMIT_HERE, thread=pull)
    assert "which is not the base" in coder.shown()
    assert "+BROUGHT" in coder.shown()


@pytest.mark.parametrize("theirs", ["line 2\n", "line 17\n"], ids=["in conflict", "merged by git"])
def test_a_closed_path_that_both_sides_have_changed_is_left_to_a_person(coder, git, theirs):
    pull = propose(coder, files={WORKFLOW: LINES.replace("line 2\n", "ours\n")})
    git.push("main", {WORKFLOW: LINES.replace(theirs, "theirs\n")})
    assert "needs a person's own git" in coder.use("git_merge", thread=pull, ref="main")
    assert "would change nothing" in coder.do(COMMIT_HERE, thread=pull)[0]


def test_a_branch_on_top_of_the_work_does_not_pass_for_its_base(coder, git):
    coder.needs_no_approval()
    coder.do(write("x\n", "c"), COMMIT, OPEN)
    git.branches["experiment"] = git.write("ghconv/fix", {WORKFLOW: "HIDDEN\n"})
    told = coder.do(call("checkout", ref="ghconv/fix~0"), call("git_merge", ref="experiment"), COMMIT)[-1]
    assert "needs a person's own git" in told
    assert committed(coder)[WORKFLOW] == LINES.encode()


def test_the_agents_own_branch_does_not_pass_for_a_pull_requests_base(coder, git):
    coder.needs_no_approval()
    pull = propose(coder)
    coder.do(write("HIDDEN\n", "c"), COMMIT, thread=pull)
    merge_ours = call("git_merge", ref="ghconv/fix")
    to_the_pull = call("github_commit", branch=pull.head, message="Merge")
    coder.do(call("checkout", ref="ghconv/fix~1"), merge_ours, to_the_pull, thread=pull)
    assert "+HIDDEN" in coder.shown()


@pytest.mark.parametrize("how", ["another base", "a force-push"])
def test_a_merge_does_not_run_once_the_base_no_longer_has_what_was_left_out(coder, git, how):
    pull, before = propose(coder), git.branches["main"]
    git.push("main", {"gained": "GAINED\n"})
    coder.do(MERGE, COMMIT_HERE, thread=pull)
    if how == "another base":
        git.branches["4.x"], pull.base = before, "4.x"
    else:
        git.branches["main"] = before
    assert "does not have what it merges now" in coder.approve_all()
    assert "gained" not in committed(coder, pull.head)


def test_a_closed_path_that_the_base_has_changed_again_calls_for_another_merge(coder, git, pull):
    coder.do(MERGE, RESOLVE, thread=pull)
    git.push("main", {WORKFLOW: "again\n"})
    assert "merge the head of main" in coder.do(COMMIT_HERE, thread=pull)[0]


@pytest.mark.parametrize(
    ("ours", "theirs", "aside"),
    [("d", "d/x", "d~HEAD"), ("d/x", "d", "d~MERGE_HEAD")],
    ids=["ours", "theirs"],
)
def test_a_file_that_git_has_set_aside_for_a_folder_must_get_a_name(coder, git, ours, theirs, aside):
    pull = propose(coder, files={ours: "ours\n"})
    git.push("main", {theirs: "theirs\n"})
    assert f"git has set {aside} aside" in coder.do(MERGE, COMMIT_HERE, thread=pull)[-1]
    coder.do(call("move_file", path=aside, to="e"), COMMIT_HERE, thread=pull)
    coder.approve_all()
    assert {"d/x", "e"} <= committed(coder, pull.head).keys()


def test_a_conflict_in_git_lfs_is_left_to_a_person(coder, git):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 3\n".format
    git.push("main", {".gitattributes": "*.png filter=lfs\n", "x.png": pointer("0" * 64)})
    pull = propose(coder, files={"x.png": pointer("1" * 64)})
    git.push("main", {"x.png": pointer("2" * 64)})
    assert "own git, since x.png belongs in Git LFS" in coder.use("git_merge", thread=pull, ref="main")


def test_a_marker_cannot_take_the_place_of_a_headings_underline(coder, git):
    pull = propose(coder, files={"b": "Version 2\n=========\n"})
    git.push("main", {"b": "Version 1.5\n===========\n"})
    dropped = ("<<<<<<< HEAD\n", "Version 1.5\n===========\n>>>>>>> MERGE_HEAD\n")
    edits = [edit(text, "", "b") for text in dropped]
    assert "conflict markers are left in b" in coder.do(MERGE, *edits, COMMIT_HERE, thread=pull)[-1]


def test_commits_before_and_after_a_merge_are_one_series(coder, git, pull):
    before, after = call("github_commit", message="Before"), call("github_commit", message="After")
    coder.do(
        write("1\n", "c"), before, MERGE, RESOLVE, COMMIT_HERE, write("2\n", "gained"), after, thread=pull
    )
    assert "Another can follow once it is pushed" in coder.use("git_merge", thread=pull, ref="main")
    shutil.rmtree(coder.state / "workspace")
    coder.approve_all()
    assert subjects(coder, pull.head)[-3:] == ["Before", "Merge main", "After"]
    assert git.at(git.at(pull.head).parent).parents[1] == git.branches["main"]
    assert committed(coder, pull.head)["gained"] == b"2\n"


def test_a_merge_needs_a_work_tree_without_uncommitted_changes(coder, pull):
    assert "Commit them first" in coder.do(write("1\n", "c"), MERGE, thread=pull)[-1]


def test_a_denied_merge_is_still_a_merge_and_can_be_discarded(coder, git, pull):
    coder.do(MERGE, RESOLVE, COMMIT_HERE, thread=pull)
    coder.deny(*coder.waiting())
    coder.do(COMMIT_HERE, thread=pull)
    assert "merges: main" in coder.shown()
    coder.deny(*coder.waiting())
    _, found = coder.do(
        call("checkout", ref=pull.head, discard=True), call("grep", pattern="GAINED"), thread=pull
    )
    assert "gained" not in found


@pytest.mark.parametrize("when", ["before the commit", "before the approval"])
def test_a_merge_goes_on_top_of_a_push_to_other_files(coder, git, pull, when):
    coder.do(MERGE, RESOLVE, *([COMMIT_HERE] if when == "before the approval" else []), thread=pull)
    coder.github.push(pull, {"later": "x\n"})
    pushed = pull.head_sha
    if when == "before the commit":
        coder.do(COMMIT_HERE, thread=pull)
    assert coder.approve_all().startswith("done")
    assert git.at(pull.head).parents == (pushed, git.branches["main"])
    assert {"later", "gained"} <= committed(coder, pull.head).keys()


def test_a_merge_does_not_go_on_top_of_a_force_push(coder, git, pull):
    coder.do(MERGE, RESOLVE, COMMIT_HERE, thread=pull)
    head = git.at(pull.head)
    git.branches[pull.head] = git.commit("Reworded", head.tree, head.parent).sha
    assert "was force-pushed" in coder.approve_all()
    assert "no longer has the commit into which you have merged" in coder.do(COMMIT_HERE, thread=pull)[0]


def test_a_merge_in_a_forks_pull_request_shows_all_of_the_forks_changes(coder, git):
    pull = propose(coder, "mallory", {"setup.py": "steal()\n"}, fork=True)
    git.push("main", {"gained": "GAINED\n", WORKFLOW: "GAINED\n"})
    coder.do(MERGE, COMMIT, OPEN, thread=pull)
    assert "+steal()" in coder.shown()
    assert "GAINED" not in coder.shown()
    assert "base: main" in coder.shown()


@pytest.mark.parametrize("tool", ["git_merge", "git_cherry_pick"])
def test_a_forks_commit_makes_the_work_tree_a_forks_in_later_turns_too(boxed, tool):
    boxed.needs_no_approval()
    fork = propose(boxed, "mallory", {"setup.py": "steal()\n"}, fork=True)
    boxed.use(tool, ref=fork.head_sha)
    assert "sandbox.forks does not let a fork's code run" in boxed.do(bash("true"))[0]
    assert "waiting for a person's approval" in boxed.do(COMMIT)[0]
    assert "+steal()" in boxed.shown()
    boxed.approve_all()
    another = boxed.github.open(boxed.repo, "bob", "Another")
    assert 'trust="outside"' in boxed.use("grep", thread=another, pattern="steal", ref="ghconv/fix")


@pytest.fixture
def fix(git):
    """A fix on main, which has moved on since the branch 4.x left it."""
    git.push("4.x", {"version": "4\n"})
    git.push("main", {"version": "5\n", "a": f"new in 5\n{LINES}"})
    git.push("main", {"a": f"new in 5\n{LINES}fixed\n", WORKFLOW: "changed\n"}, message=FIXED)
    return git.branches["main"]


@pytest.mark.parametrize("needs_approval", [True, False])
def test_a_backport_is_picked_and_its_pull_request_is_based_on_the_old_branch(
    coder, git, fix, needs_approval
):
    if not needs_approval:
        coder.needs_no_approval()
    _, told, *_ = coder.do(call("checkout", ref="4.x"), call("git_cherry_pick", ref=fix[:7]), COMMIT, OPEN)
    assert f"These changes are undone: {WORKFLOW} is never written" in told
    assert re.search(rf"Fix it\n\nWhy.\n\nWritten by \w.*\.\n\(cherry picked from commit {fix}\)", told)
    if needs_approval:
        assert f"start: {git.branches['4.x']} (from 4.x)" in coder.shown()
        coder.approve_all()
    opened = coder.repo.threads[-1]
    assert opened.base == "4.x"
    assert [(file.path, file.patch[-1]) for file in git.diff("4.x", opened.head)] == [("a", "+fixed")]


def test_work_that_began_at_a_tag_is_based_on_the_nearest_branch_that_is_no_proposal(coder, git, fix):
    git.tag("v4.1", "4.x")
    proposal = propose(coder)
    git.branches[proposal.head], proposal.base = git.write("4.x", {"lock": "y\n"}), "4.x"
    git.push("4.x", {"more": "x\n"})
    git.push("4.x", {"more": "y\n"})
    git.branches["1-bump"] = git.write("4.x", {"lock": "x\n"})
    coder.do(call("checkout", ref="v4.1"), write("x\n", "c"), COMMIT, OPEN)
    assert "base: 4.x" in coder.shown()


def test_the_base_of_a_pull_request_is_changed(coder, git, fix):
    coder.needs_no_approval()
    coder.configure(
        guardrails={
            f"github_{name}": "allow" for name in ("commit", "create_pull_request", "update_pull_request")
        }
    )
    coder.do(write("x\n", "c"), COMMIT, OPEN)
    opened = coder.repo.threads[-1]
    assert "cannot be the base" in coder.use("github_update_pull_request", number=opened.number, base="3.x")
    coder.use("github_update_pull_request", number=opened.number, base="4.x")
    assert opened.base == "4.x"


def test_a_commit_is_reverted_on_top_of_uncommitted_changes(coder, git, fix):
    _, told, _ = coder.do(edit("line 5", "ours"), call("git_cherry_pick", ref="main", revert=True), COMMIT)
    assert f'Revert "Fix it"\n\nThis reverts commit {fix}.' in told
    coder.approve_all()
    assert committed(coder)["a"].decode() == f"new in 5\n{LINES}".replace("line 5", "ours")


def test_a_pick_that_conflicts_must_be_resolved_before_a_commit_or_another_pick(coder, git, fix):
    pick = call("git_cherry_pick", ref="main~1")
    assert "with conflicts in version" in coder.do(call("checkout", ref="4.x"), pick)[-1]
    for refused in (COMMIT, pick):
        assert "conflict markers are left in version" in coder.do(refused)[0]
    assert "waiting" in coder.do(write("4\n", "version"), COMMIT)[-1]


def test_a_merge_commit_is_picked_against_its_first_parent_even_without_the_history(coder, git, fix):
    coder.repo.size_kb = 3_000_000
    side = git.write("main", {"side": "x\n"})
    git.branches["main"] = git.commit("Merge", git.at(side).tree, fix, side).sha
    told = coder.do(call("checkout", ref="4.x"), call("git_cherry_pick", ref="main"))[-1]
    assert "as against its first parent, with no conflict. It changed: side (new)." in told


def test_a_pick_that_changes_nothing_says_so(coder, git):
    git.push("main", {"c": "x\n"})
    assert "changes nothing" in coder.use("git_cherry_pick", ref="main")


def test_a_pick_that_moves_a_file_into_a_closed_path_leaves_it_where_it_was(coder, git):
    git.push("4.x", {"version": "4\n"})
    git.push("main", {"a": None, ".github/a": LINES, "b": "new\n"})
    coder.do(call("checkout", ref="4.x"), call("git_cherry_pick", ref="main"), COMMIT)
    assert "files: b\n" in coder.shown()


def test_a_conflict_that_a_pick_has_undone_is_not_to_be_resolved(coder, git):
    git.push("4.x", {WORKFLOW: "ours\n"})
    git.push("main", {WORKFLOW: "theirs\n", "b": "new\n"})
    told = coder.do(call("checkout", ref="4.x"), call("git_cherry_pick", ref="main"))[-1]
    assert f"with no conflict. It changed: b.\nThese changes are undone: {WORKFLOW}" in told
