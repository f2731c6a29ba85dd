"""Pushes to a real Gitea, with and without a signing key."""

import os

import pytest

from ghconv.domain.files import LocalCommit
from ghconv.git.program import Git
from ghconv.github import Code, FileChange
from tests.real.sites import GiteaSite, on
from tests.real.test_gitea_provider import Clone, eventually, refusal

pytestmark = pytest.mark.real

BRANCH = "ghconv/work"


class Work(Clone):
    """A clone in which a series is prepared, to be pushed by the runtime as the bot."""

    def __init__(self, site, folder):
        super().__init__(site, folder)
        self.site, self.commits = site, []
        self.parent = self.push({"old": b"1", "run.sh": b"true\n"})

    def add_commit(self, files, *, merged=None):
        """Takes each file's bytes, a link's target as a text, or `None` to delete."""
        for name, content in files.items():
            path = self.folder / name
            if content is None:
                path.unlink()
            elif isinstance(content, str):
                path.symlink_to(content)
            else:
                path.parent.mkdir(exist_ok=True)
                path.write_bytes(content)
                path.chmod(0o755 if name.endswith(".sh") else 0o644)
        self.git("add", "--all")
        message = f"Step {len(self.commits) + 1}\n\nGhconv-Effect: {len(self.commits)}"
        self.commits.append(LocalCommit(message, self.git("write-tree"), merged))

    @property
    def asked(self):
        return {"parent": self.parent, "commits": self.commits, "source": Git(self.folder / ".git")}

    def pushing(self, branch=BRANCH, *, exists=False):
        return lambda github: github.push(self.site.repo, branch=branch, exists=exists, **self.asked)

    def is_left_unsigned(self):
        return on(self.site, lambda github: github.leaves_unsigned(self.site.repo, **self.asked))

    def arrived(self, shown):
        """Describes the commits that the branch has gained, oldest first."""
        self.git("fetch", "--quiet")
        gained = f"{self.parent}..origin/{BRANCH}"
        return self.git("log", "--first-parent", "--reverse", f"--format={shown}", gained).splitlines()


@pytest.fixture(params=["gitea", "signing_gitea"])
def work(request, tmp_path):
    return Work(GiteaSite(request.getfixturevalue(request.param)), tmp_path)


@pytest.fixture
def signs(request):
    return request.node.callspec.params["work"] == "signing_gitea"


def test_a_series_with_modes_links_odd_names_and_a_merge_arrives_exactly(work, signs):
    site = work.site
    theirs = site.commit({"theirs": "2"})
    work.git("fetch", "--quiet")
    site.commit({"later": "3"})  # Now the clone knows the head of no branch.
    work.add_commit({"new.sh": b"true\n", "link": "old", os.fsdecode(b"caf\xe9"): b"\xff\0"})
    work.add_commit({"theirs": b"2"}, merged=theirs)
    assert work.is_left_unsigned() is signs
    head = on(site, work.pushing())
    assert work.arrived("%T") == [commit.tree for commit in work.commits]
    assert work.arrived("%P")[-1].split()[1] == theirs
    listed = on(site, lambda github: github.commits(site.repo, BRANCH))[0]
    assert (listed.sha, listed.url, listed.signed) == (head.sha, head.url, False)
    assert listed.author.login == "helper"
    assert listed.tree in (head.tree, "")


def test_a_series_of_plain_changes_is_signed_if_gitea_has_a_key(work, signs):
    work.add_commit({"a b/é": b"\xff\0\r\n", "run.sh": b"false\n"})
    work.add_commit({"old": None, "new/inner": b""})
    assert not work.is_left_unsigned()
    assert on(work.site, work.pushing()).signed is signs
    assert work.arrived("%T %s") == [f"{work.commits[0].tree} Step 1", f"{work.commits[1].tree} Step 2"]
    listed = on(work.site, lambda github: github.commits(work.site.repo, BRANCH))
    assert [commit.signed for commit in listed[:2]] == [signs, signs]


def test_a_folder_can_take_a_files_place(work):
    work.add_commit({"old": None, "old/inner": b""})
    on(work.site, work.pushing())
    assert work.arrived("%T") == [work.commits[0].tree]


def test_an_address_that_the_bot_hides_is_in_no_commit(on_gitea, tmp_path):
    work = Work(on_gitea, tmp_path)
    work.add_commit({"new": b""})
    on_gitea.gitea.call("helper", "PATCH", "/user/settings", hide_email=True)
    try:
        on(on_gitea, work.pushing())
    finally:
        on_gitea.gitea.call("helper", "PATCH", "/user/settings", hide_email=False)
    assert work.arrived("%ae %ce") == ["helper@noreply.127.0.0.1 helper@noreply.127.0.0.1"]


@pytest.mark.parametrize("exists", [True, False], ids=["pushed to", "made"])
def test_a_branch_that_is_elsewhere_stays_there(work, exists):
    theirs = work.site.commit({"theirs": ""}, new_branch=BRANCH)
    work.add_commit({"ours": b""})
    error = refusal(work.site, work.pushing(exists=exists))
    assert error.code is Code.UNAVAILABLE
    assert "has changed meanwhile" in str(error)
    assert work.arrived("%H") == [theirs]


def test_protection_and_a_name_that_is_taken_are_final_and_named(work):
    work.site.call("boss", "POST", "branch_protections", rule_name="main")
    work.add_commit({"new.sh": b""})
    protected = refusal(work.site, work.pushing("main", exists=True))
    assert "Not allowed to push to protected branch main" in str(protected)
    assert not protected.retryable
    below_main = refusal(work.site, work.pushing("main/below"))
    assert "branch_prefix" in str(below_main)
    assert not below_main.retryable


def test_a_token_that_may_not_write_is_told_so(on_gitea, tmp_path):
    work = Work(on_gitea, tmp_path)
    work.add_commit({"new.sh": b""})
    for token in (
        on_gitea.gitea.tokens["outsider"],
        on_gitea.gitea.new_token("helper", "read:repository,read:user"),
    ):
        error = refusal(on_gitea, work.pushing(), token)
        assert "write access" in str(error)
        assert error.code is Code.AUTH
        assert not error.retryable


def test_a_push_reaches_a_renamed_repository_and_moves_its_pull_request(on_gitea, tmp_path):
    work = Work(on_gitea, tmp_path)
    number = on_gitea.propose("Change", {"a": "1"})
    branch, work.parent = on_gitea.head(number)["ref"], on_gitea.head(number)["sha"]
    work.git("pull", "--quiet", "origin", branch)
    work.add_commit({"new.sh": b""})
    new_name = f"{on_gitea.repo}-renamed"
    on_gitea.call("boss", "PATCH", "", name=new_name.partition("/")[2])
    head = on(on_gitea, work.pushing(branch, exists=True))
    on_gitea.repo = new_name
    eventually(lambda: on_gitea.head(number)["sha"] == head.sha)


def test_a_commit_without_a_clone_can_add_a_script(work):
    changes = [FileChange("new", "true\n", "100755"), FileChange("old", None)]
    asked = {"branch": BRANCH, "parent": work.parent, "message": "Reopens #1", "changes": changes}
    made = on(work.site, lambda github: github.commit(work.site.repo, **asked))
    assert work.arrived("%T %s") == [f"{made.tree} Reopens issue #1"]
    assert work.git("ls-tree", "--format=%(objectmode)", made.sha, "new", "old") == "100755"


def test_a_pull_request_gets_another_base(on_gitea):
    on_gitea.commit({"b": "2"}, new_branch="4.x")
    pull = f"{on_gitea.repo}#{on_gitea.propose('Change', {'a': '1'})}"
    assert on(on_gitea, lambda github: github.update_pull(pull, base="4.x")).base == "4.x"
    assert not refusal(on_gitea, lambda github: github.update_pull(pull, base="absent")).retryable
