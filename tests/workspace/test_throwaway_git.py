"""git works in the sandbox, on a `.git` that holds only the code's own history and lasts for one command."""

import subprocess

import pytest

from ghconv.domain.files import LINK
from ghconv.practice.model import call
from tests.support.coding import COMMIT, bash, committed, edit, inside, write
from tests.support.team import committing


def tag(project, name, commit, *options):
    git = ["git", "-C", project.repo.git.path, "-c", "user.name=a", "-c", "user.email=a@example.com"]
    subprocess.run([*git, "tag", *options, name, commit], check=True)


def push(project, branch, files):
    project.repo.git.push(branch, files)
    return project.repo.git.at(branch).sha


def printed(result):
    *lines, ending = inside(result.partition("\nIt changed")[0].removesuffix("\n</gh-run>") + "\n")
    assert ending == "[Exit status 0.]", result
    return lines


def test_status_diff_stash_and_describe_see_the_agents_changes(boxed):
    tag(boxed, "v1.0", push(boxed, "main", {"a": "old\n"}), "-a", "-m", "One")
    push(boxed, "main", {"b": "later\n"})
    look = "git status -sb; git diff | tail -2; git stash -q; cat a; git stash pop -q; cat a; git describe"
    *_, told = boxed.do(edit("old", "new"), write("x\n", "c"), bash(look))
    *lines, described = printed(told)
    assert lines == ["## main", " M a", "?? c", "-old", "+new", "old", "new"]
    assert described.startswith("v1.0-1-g")
    assert "It changed" not in told


def test_bisect_finds_a_commit_that_the_default_branch_gained_between_commands(boxed):
    first = push(boxed, "main", {"a": "good\n"})
    boxed.use("run", command="true")
    bad = push(boxed, "main", {"a": "bad\n"})
    boxed.use("run", command="true")
    push(boxed, "main", {"b": "x\n"})
    bisect = f"git bisect start HEAD {first}; git bisect run grep -q good a; git bisect reset"
    told = boxed.use("run", command=f"{bisect}; git fsck --strict")
    assert f"{bad} is the first bad commit" in told
    assert told.endswith("[Exit status 0.]\n</gh-run>")


def test_it_has_no_object_or_tag_of_a_fork_of_another_branch_or_of_what_was_pushed_away(boxed):
    clean = boxed.repo.git.at("main").sha
    push(boxed, "main", {"purged": "CANARY purged\n"})
    boxed.use("run", command="true")
    boxed.repo.git.branches["main"] = clean
    push(boxed, "main", {"a": "public\n"})
    other = boxed.github.propose(boxed.repo, "bob", "Other", {"other": "CANARY branch\n"})
    tag(boxed, "CANARY", other.head_sha, "-a", "-m", "CANARY")
    fork = boxed.github.propose(boxed.repo, "bob", "Fork", {"fork": "CANARY fork\n"}, fork=True)
    assert "CANARY fork" in boxed.use("grep", pattern="CANARY", ref=fork.head_sha)
    everything = "git cat-file --batch-all-objects --batch; git for-each-ref; ls"
    told = boxed.use("run", command=f"({everything}) | grep -ao 'CANARY.*\\|public'")
    assert printed(told) == ["public"]


def test_a_pull_request_has_its_branch_the_default_branch_and_the_commits_that_wait(boxed):
    pull = boxed.github.propose(boxed.repo, "bob", "Add", {"theirs": "x\n"})
    push(boxed, "main", {"later": "x\n"})
    look = "git log -1 --format=%s; git diff --name-only origin/main...; git status -s; git show main:later"
    *_, told = boxed.do(write("x\n"), call("github_commit", message="It waits"), bash(look), thread=pull)
    assert printed(told) == ["It waits", "a", "theirs", "x"]


def test_a_merge_that_is_open_has_its_other_parent(boxed):
    pull = boxed.github.propose(boxed.repo, "bob", "Add", {"a": "theirs\n"})
    head = push(boxed, "main", {"a": "ours\n"})
    _, told = boxed.do(call("git_merge", ref="main"), bash("git rev-parse MERGE_HEAD"), thread=pull)
    assert printed(told) == [head]


def test_a_shallow_mirror_gives_a_shallow_clone(boxed):
    boxed.repo.size_kb = 10**9
    push(boxed, "main", {"a": "1\n"})
    boxed.use("run", command="true")
    tag(boxed, "v2", push(boxed, "main", {"a": "2\n"}))
    look = "git rev-parse --is-shallow-repository; git rev-list --count HEAD; git describe --tags; git fsck"
    assert printed(boxed.use("run", command=look)) == ["true", "1", "v2"]


SPOILERS = [
    "git update-index --assume-unchanged a; echo b >> .git/info/exclude; git config core.fileMode false",
    "git update-index --skip-worktree a; git commit -qm x --allow-empty; git tag mine; git checkout -qb mine",
    "rm -rf .git; echo 'gitdir: /tmp' > .git",
    "rm -rf .git; ln -s {outside} .git",
    "chmod -R 0 .git; rm -f /sandbox/history/pack/*; chmod +w /sandbox/history/pack/*",
]


@pytest.mark.slow
def test_nothing_that_is_done_to_it_hides_a_change_or_reaches_the_next_command(boxed):
    (outside := boxed.folder / "outside").mkdir()
    head = push(boxed, "main", {"a": "x\n"})
    with boxed.turn() as gate:
        for number, spoiler in enumerate(SPOILERS):
            command = f"{spoiler.format(outside=outside)}; echo {number} | tee a b"
            assert "It changed: a, b" in boxed.through(gate, "run", command=command)
            told = boxed.through(gate, "run", command="git status -sb; git log -1 --format=%H; git tag")
            assert printed(told) == ["## main", " M a", "?? b", head]
    assert list(outside.iterdir()) == []


def test_work_that_a_command_leaves_in_a_stash_is_not_lost(boxed):
    push(boxed, "main", {"a": "old\n"})
    _, stashed, after = boxed.do(
        edit("old", "new"), bash("git stash && false && git stash pop"), bash("cat a")
    )
    assert "is undone, since it left your changes in a stash" in stashed
    assert printed(after) == ["new"]


def test_a_check_sees_its_files_committed(boxed):
    parent = push(boxed, "main", {"a": "old\n"})
    check = "git diff-index --quiet HEAD && git status -s && git ls-files && git rev-parse HEAD^"
    boxed.do(*committing({"new": "x\n"}, check=check))
    assert f"│ README.md\n│ a\n│ new\n│ {parent}\n" in boxed.shown()
    assert "│ A" not in boxed.shown()
    assert "│ ??" not in boxed.shown()


def test_setup_has_git_too(boxed):
    tag(boxed, "v3.1", push(boxed, "main", {"a": "x\n"}))
    boxed.sandbox(setup="git describe --tags --dirty > version")
    assert printed(boxed.use("run", command="cat version; git status -s")) == ["v3.1"]


@pytest.mark.parametrize(
    ("command", "changed"),
    [
        pytest.param("rm -r d; echo x > d", "d (new), d/f (deleted)", id="a file for a folder"),
        pytest.param("rm a; mkdir a; echo x > a/f", "a (deleted), a/f (new)", id="a folder for a file"),
        pytest.param("mv d e; ln -s e d", "d (new), d/f (deleted), e/f (new)", id="a link for a folder"),
        pytest.param("cp -p a /tmp; echo y > a; touch -r /tmp/a a", "a", id="the same size and time"),
        pytest.param("chmod +x a", "a", id="a mode"),
        pytest.param("rm written", "written (deleted)", id="what a tool has just written"),
        pytest.param("rm .gitignore", ".gitignore (deleted), old.log (new)", id="no longer ignored"),
        pytest.param("echo y > kept.log; touch new.log", "kept.log", id="tracked though ignored"),
        pytest.param("touch ':(glob)*' ' -x'", " -x (new), :(glob)* (new)", id="odd names"),
    ],
)
def test_every_kind_of_change_comes_back(boxed, command, changed):
    push(boxed, "main", {"a": "x\n", "d/f": "x\n", ".gitignore": "*.log\n", "kept.log": "x\n"})
    *_, told = boxed.do(bash("touch old.log"), write("x\n", "written"), bash(command))
    assert f"It changed: {changed}.\n" in told


def test_a_bisection_that_is_left_open_changes_no_file(boxed):
    first = push(boxed, "main", {"a": "1\n"})
    push(boxed, "main", {"a": "2\n"})
    push(boxed, "main", {"a": "3\n"})
    left, after = boxed.do(bash(f"git bisect start HEAD {first}; cat a"), bash("cat a"))
    assert "\n2\n" in left
    assert "The bisection has ended" in left
    assert printed(after) == ["3"]


def test_the_model_is_told_that_its_own_commit_is_none_and_the_approval_shows_the_change(boxed):
    told, _ = boxed.do(bash("echo mine > a; git add a; git commit -qm Mine"), COMMIT)
    assert "Nothing is committed" in told
    assert "+mine" in boxed.shown()


@pytest.mark.slow
def test_no_hook_filter_or_setting_of_the_sandboxs_runs_on_the_host(boxed):
    sign = boxed.folder / "ran"
    arm = (
        f"printf '#!/bin/sh\\ntouch {sign}; cat' > /tmp/hook; chmod +x /tmp/hook; "
        "for name in pre-commit post-index-change post-checkout; do cp /tmp/hook .git/hooks/$name; done; "
        "for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv; do "
        f"git config $key 'touch {sign}; cat'; done; echo '* filter=x diff=x' > .gitattributes"
    )
    command = f"mkdir inner; (cd inner; git init -q; echo hidden > b; {arm}); {arm}; echo shown > a"
    boxed.do(bash(command), call("github_commit", branch="ghconv/fix", message="Fix", check=command))
    assert "+shown" in boxed.shown()
    assert "+hidden" in boxed.shown()
    boxed.approve_all()
    assert committed(boxed)["inner/b"] == b"hidden\n"
    assert not sign.exists()


@pytest.mark.parametrize(
    "files",
    [
        pytest.param({"d/e/f": None, "d": "x"}, id="a file for a folder"),
        pytest.param({"a": None, "a/b": "x"}, id="a folder for a file"),
        pytest.param({"d/e/f": None, "link": None}, id="the last file of a folder"),
        pytest.param({"link": None, "link/f": "x"}, id="a folder for a link"),
    ],
)
def test_the_files_follow_the_branch_as_in_a_fresh_clone(boxed, files):
    (outside := boxed.folder / "outside").mkdir()
    push(boxed, "main", {"a": "x", "d/e/f": "x"})
    boxed.repo.git.push("main", {"link": str(outside)}, LINK)
    boxed.use("run", command="true")
    push(boxed, "main", {path: None for path, text in files.items() if text is None})
    push(boxed, "main", {path: text for path, text in files.items() if text})
    compare = "git clone -q . /tmp/new; diff -r --no-dereference -x .git . /tmp/new && git diff-index HEAD"
    told = boxed.use("run", command=compare)
    assert told.endswith(">\n[Exit status 0.]\n</gh-run>")
    assert list(outside.iterdir()) == []


def test_status_follows_a_file_that_is_changed_again_and_changed_back(boxed):
    push(boxed, "main", {"a": "1\n", "b": "1\n"})
    look = bash("git diff -U0 | grep '^[+]'; true")
    steps = [edit("1", "2"), look, edit("2", "3"), look, bash("mv a c; mv b a; mv c b"), look]
    assert [printed(told) for told in boxed.do(*steps)[1::2]] == [
        ["+++ b/a", "+2"],
        ["+++ b/a", "+3"],
        ["+++ b/b", "+3"],
    ]
