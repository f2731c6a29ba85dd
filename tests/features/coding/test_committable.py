"""What cannot be committed is refused or undone at once, and all else can be committed and discarded."""

import shutil

import pytest
from pydantic import ValidationError

from ghconv.access.commits import why_closed
from ghconv.domain.files import EXECUTABLE, LFS_POINTER, LINK, PLAIN, SUBMODULE
from ghconv.features.coding.committable import why_refused
from ghconv.git.trees import Change, GitEntry
from ghconv.practice.model import call
from ghconv.settings import Settings
from tests.support.coding import COMMIT, bash, committed, edit, write
from tests.support.values import KEY


def a_change(path="a", old=None, new=PLAIN, old_path=None):
    before, after = (GitEntry(mode, "1" * 40) if mode else None for mode in (old, new))
    return Change(path, before, after, old_path or path)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        pytest.param(a_change(KEY), "holds a secret", id="a name that would be masked"),
        pytest.param(a_change("a\nb"), "cannot be a new file's name", id="a line break"),
        pytest.param(a_change("caf\udce9"), "is not UTF-8", id="a stray byte"),
        pytest.param(a_change(old=SUBMODULE, new=None), "is a submodule", id="a submodule"),
        pytest.param(a_change(old=PLAIN, old_path=".github/a"), "closed_paths", id="out of a closed path"),
    ],
)
def test_a_change_that_is_refused(change, why):
    assert why in why_refused(change, Settings())


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(a_change(KEY, old=PLAIN, new=None), id="a name with a secret goes"),
        pytest.param(a_change("a\nb", old=PLAIN), id="an odd name stays"),
        pytest.param(a_change(old=PLAIN, old_path="caf\udce9"), id="a stray byte goes"),
        pytest.param(a_change(new=LINK), id="a link"),
        pytest.param(a_change(new=EXECUTABLE), id="a script"),
    ],
)
def test_a_change_that_is_taken(change):
    assert why_refused(change, Settings()) is None


@pytest.mark.parametrize(
    ("closed", "path", "is_closed"),
    [
        ("deploy/", "deploy/a", True),
        ("deploy", "Deploy./a", True),
        (" ./deploy/prod/ ", "deploy/prod/a", True),
        ("/deploy\\prod", "deploy/prod/a", True),
        ("deploy/prod/", "deploy", True),
        ("CODEOWNERS", "codeowners", True),
        (".github/", "GITHUB~1/a", True),
        ("deploy/", "a/.git/config", True),
        ("deploy/prod/", "deploy/test/a", False),
        ("deploy", "deployment/a", False),
        ("deploy/", "src/deploy/a", False),
    ],
)
def test_what_a_closed_path_closes(closed, path, is_closed):
    assert bool(why_closed(path, Settings(closed_paths=[closed]).closed_paths)) is is_closed


@pytest.mark.parametrize(
    "setting",
    [
        *({"closed_paths": [path]} for path in ("", "/", "*.lock", "!a", "../a")),
        *({"branch_prefix": prefix} for prefix in ("", "/", "-a", "a b/", "a..b", "a//", "refs/heads/a/")),
    ],
    ids=str,
)
def test_a_setting_that_would_not_mean_what_it_seems_to_is_refused(setting):
    with pytest.raises(ValidationError, match="such as"):
        Settings(**setting)


def test_the_approval_of_a_workflow_says_that_it_is_one_although_every_commit_waits(coder):
    coder.configure(closed_paths=["deploy/"])
    assert "because it changes a workflow" in coder.do(write("x\n", ".github/workflows/a.yml"), COMMIT)[-1]


def test_a_repository_can_close_a_path_and_open_its_workflows_where_a_change_always_waits(coder):
    own = {"closed_paths": ["deploy/"], "guardrails": {"github_commit": "allow"}}
    coder.configure(repo={"acme/widgets": own})
    assert "deploy/ is in closed_paths" in coder.use("write_file", path="deploy/a", content="x")
    assert coder.do(write("x\n", ".github/dependabot.yml"), COMMIT)[-1].startswith("Done")
    assert "because it changes a workflow" in coder.do(write("x\n", ".github/workflows/a.yml"), COMMIT)[-1]


def test_what_a_command_may_not_change_is_named_and_undone_and_the_rest_stays(boxed):
    boxed.repo.git.push("main", {".github/ci.yml": "old\n"})
    ran, after, _ = boxed.do(
        bash("echo new > .github/ci.yml; touch $'a\\nb'; echo 1 > a"), bash("cat .github/ci.yml; ls"), COMMIT
    )
    assert "It changed: a (new).\nThese changes are undone: .github/ci.yml is never written" in ran
    assert "cannot be a new file's name" in ran
    assert "old\nREADME.md\na\n[" in after
    boxed.approve_all()
    assert committed(boxed) == {".github/ci.yml": b"old\n", "a": b"1\n"}


def test_a_command_cannot_commit_a_secret(boxed):
    assert "a would gain a secret" in boxed.do(bash("printf 'ghp_%036d' 7 > a"), COMMIT)[-1]


def test_content_is_not_committed_where_a_pointer_to_git_lfs_belongs(coder):
    rules = {".gitattributes": "*.csv filter=lfs\n", "small/.gitattributes": "*.csv -filter\n"}
    coder.repo.git.push("main", rules | {"plain.csv": "1\n", "big.csv": f"{LFS_POINTER}v1\n"})
    assert "data/a.csv belongs in Git LFS" in coder.use("write_file", path="data/a.csv", content="1\n")
    moved = call("move_file", path="big.csv", to="large.csv")
    assert "Denied" not in "".join(coder.do(write("1\n", "small/a.csv"), edit("1", "2", "plain.csv"), moved))


def test_a_file_whose_name_is_not_utf8_is_changed_and_committed(coder):
    coder.repo.git.push("main", {"caf\udce9": "one\n"})
    coder.do(edit("one", "two", r"caf\xe9"), COMMIT)
    assert r"files: caf\xe9" in coder.shown()
    coder.approve_all()
    assert committed(coder) == {"caf\udce9": b"two\n"}


@pytest.mark.slow
def test_a_huge_file_is_deleted_and_that_is_committed(coder):
    coder.repo.git.push("main", {"dump.sql": b"row\n" * 20_000_000})
    coder.do(call("delete_file", path="dump.sql"), COMMIT)
    assert "large files, whose changes are not shown: 1" in coder.shown()
    coder.approve_all()
    assert committed(coder) == {}


@pytest.mark.parametrize("stood_on", ["a branch", "a commit"])
def test_changes_are_shown_and_discarded_although_their_commit_is_gone_everywhere(coder, stood_on):
    git = coder.repo.git
    git.push("old", {"a": "one\n", "b": "gone\n"})
    purged = git.branches["old"]
    start = call("checkout", ref="old" if stood_on == "a branch" else purged)
    coder.do(start, edit("one", "two"), call("delete_file", path="b"))
    del git.branches["old"]
    (git.path / "objects" / purged[:2] / purged[2:]).unlink()
    shutil.rmtree(coder.state / "workspace")
    assert "checkout and `discard`" in coder.use("grep", pattern="two")
    dropped, listed = coder.do(call("checkout", ref="main", discard=True), call("list_files"))
    assert "Deleted: b" in dropped
    assert "+two" in dropped
    assert "README.md" in listed
