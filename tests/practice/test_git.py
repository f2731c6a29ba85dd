"""The practice GitHub's repositories, as the git program sees them."""

import gzip
import os
from datetime import timedelta

import httpx
import pytest

from ghconv.practice.loopback import Response
from standins.github.server import StandInGitHub
from tests.support.git import git


@pytest.fixture
def url(parts):
    return f"{parts.github.origin}/acme/widgets.git"


@pytest.mark.parametrize("version", [0, 2])
def test_a_clone_has_the_same_bytes_and_ids(parts, url, tmp_path, version):
    parts.repo.git.push("main", {"a/b": b"\xff\n", "a.b": "é", "a0": ""}, "100755", message="Add three")
    parts.repo.git.tag("v1", "main")
    assert git(tmp_path, "-c", f"protocol.version={version}", "clone", url, "clone") == ""
    assert git(tmp_path / "clone", "fsck", "--strict") == ""
    assert git(tmp_path / "clone", "log", "--format=%H %T %s", "v1").splitlines() == [
        f"{commit.sha} {commit.tree} {commit.message}" for commit in parts.repo.git.history("main")
    ]
    assert (tmp_path / "clone/a/b").read_bytes() == b"\xff\n"
    assert parts.repo.git.files("v1")["a/b"] == ("100755", "\udcff\n")
    assert parts.requests("POST /acme/widgets.git")
    assert parts.writes() == []


def test_a_fetch_follows_branches_and_reaches_a_forks_commits(parts, url, tmp_path):
    parts.repo.git.push("gone", {"a": "1"})
    git(tmp_path, "clone", "--mirror", "--depth=1", "--no-single-branch", url, "mirror")
    del parts.repo.git.branches["gone"]
    pull = parts.github.propose(parts.repo, "mallory", "Fork", {"b": "2"}, fork=True)
    git(tmp_path / "mirror", "fetch", "--prune")
    assert git(tmp_path / "mirror", "show-ref").splitlines() == [
        f"{parts.repo.git.branches['main']} refs/heads/main",
        f"{pull.head_sha} refs/pull/2/head",
    ]
    unnamed = parts.repo.git.write("main", {"c": "3"})
    git(tmp_path / "mirror", "fetch", "--depth=1", "origin", unnamed)
    assert git(tmp_path / "mirror", "log", "--format=%H", unnamed) == unnamed
    assert "not our ref" in git(tmp_path / "mirror", "fetch", "origin", "1" * 40)


def expired(github):
    token = github.add_token("alice")
    github.tokens[token].expires_at = github.now() - timedelta(seconds=1)
    return token


@pytest.mark.parametrize(
    ("private", "token", "status"),
    [
        pytest.param(False, lambda github: None, 200, id="public"),
        pytest.param(False, lambda github: "wrong", 401, id="wrong"),
        pytest.param(True, lambda github: None, 401, id="none"),
        pytest.param(True, expired, 401, id="expired"),
        pytest.param(True, lambda github: github.add_token("mallory"), 404, id="stranger"),
        pytest.param(True, lambda github: github.add_fine_grained_token("bob"), 404, id="no contents"),
        pytest.param(True, lambda g: g.add_fine_grained_token("bob", contents="read"), 200, id="reader"),
    ],
)
def test_who_can_clone(parts, url, tmp_path, private, token, status):
    parts.repo.private = private
    listed = git(tmp_path, "ls-remote", url, token=token(parts.github))
    assert parts.github.log[0].response.status == status
    assert ("refs/heads/main" in listed) == (status == 200)


def test_a_request_can_come_compressed_and_in_chunks(parts, url):
    body = gzip.compress(b"0014command=ls-refs\n0000")
    headers = {
        "Content-Type": "application/x-git-upload-pack-request",
        "Content-Encoding": "gzip",
        "Git-Protocol": "version=2",
    }
    answer = httpx.post(f"{url}/git-upload-pack", content=iter([body[:9], body[9:]]), headers=headers)
    assert f"{parts.repo.git.branches['main']} refs/heads/main" in answer.text


def test_a_fetch_can_be_interfered_with(parts, url, tmp_path):
    parts.github.interfere("POST .*/git-upload-pack", Response(503))
    assert "503" in git(tmp_path, "clone", url)


def test_a_real_repository_is_loaded_with_its_merges(parts, url, tmp_path):
    (source := tmp_path / "source").mkdir()
    git(source, "init", "--initial-branch=trunk")
    for branch, start in (("trunk", []), ("side", ["trunk"]), ("other", ["trunk"])):
        git(source, "checkout", "-B", branch, *start)
        (source / branch).mkdir()
        (source / branch / "file").write_text(branch)
        git(source, "add", ".")
        git(source, "commit", "-m", branch)
    git(source, "merge", "side", "-m", "Merge")
    git(source, "gc")
    parts.repo.git.load(source, "other")
    assert sorted(c.message for c in parts.repo.git.history("main")) == ["Merge", "other", "side", "trunk"]
    assert parts.run(parts.app.github.file("acme/widgets", "side/file")).text == "side"
    parts.repo.git.push("main", {"side/file": None})
    git(tmp_path, "clone", url, "clone")
    assert git(tmp_path / "clone", "ls-files").split() == ["other/file", "trunk/file"]
    assert git(tmp_path / "clone", "rev-parse", "HEAD^") == git(source, "rev-parse", "other")


def test_a_diff_is_gits_from_the_merge_base_whatever_the_users_settings(parts, home):
    (home / ".gitconfig").write_text("[diff]\ncontext = 0\n")
    parts.repo.git.push("main", {"old": "kept\n", "latin": b"one\ncaf\xe9\n"})
    parts.repo.git.push("main", {"link": "old"}, "120000")
    files = {
        "old": None,
        "new": "kept\n",
        "latin": b"one\nth\xe9\n",
        "link": "a\n",
        "logo": b"\0",
        "z": "z\n",
    }
    parts.github.propose(parts.repo, "bob", "Change", files)
    parts.repo.git.push("main", {"later": "x"})
    diff = parts.run(parts.app.github.diff("acme/widgets#2"))
    assert [(file.path, file.status, file.previous_path, file.patch) for file in diff.items] == [
        ("latin", "modified", None, "@@ -1,2 +1,2 @@\n one\n-caf\ufffd\n+th\ufffd"),
        ("link", "changed", None, "@@ -1 +0,0 @@\n-old\n\\ No newline at end of file\n@@ -0,0 +1 @@\n+a"),
        ("logo", "added", None, ""),
        ("new", "renamed", "old", ""),
        ("z", "added", None, "@@ -0,0 +1 @@\n+z"),
    ]


def test_no_folder_is_made_until_it_is_needed_and_none_is_left(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    with StandInGitHub() as github:
        repo = github.add_repo("acme/widgets")
        repo.git.push("main", {"a": "b"})
        assert list(folder.iterdir()) == []
        assert [repo.git.path] == list(folder.iterdir())
    assert list(folder.iterdir()) == []


@pytest.mark.parametrize("ref", ["release/1", "v1"])
def test_checks_are_found_by_a_branch_or_tag(parts, ref):
    parts.repo.git.push("release/1", {"a": "b"})
    parts.repo.git.tag("v1", "release/1")
    parts.github.add_branch_check(parts.repo, "release/1", "test", "failure")
    parts.github.add_branch_check(parts.repo, "main", "elsewhere", "success")
    parts.repo.statuses.append((parts.repo.git.branches["release/1"], "deploy", "pending"))
    checks = parts.run(parts.app.github.checks("acme/widgets", ref))
    assert [check.name for check in checks.items] == ["test", "deploy"]


def test_git_itself_can_push_but_not_past_protection(parts, url, tmp_path):
    token, clone = parts.github.add_token("alice"), tmp_path / "clone"
    git(tmp_path, "clone", "--depth=1", url, clone)
    (clone / "large").write_bytes(os.urandom(1_500_000))  # Over a megabyte, git sends it in chunks.
    git(clone, "add", "--all")
    git(clone, "commit", "--message", "Add")
    assert "failed" in git(clone, "push", "origin", "HEAD:new")
    assert git(clone, "push", "origin", "HEAD:new", token=token) == ""
    assert parts.repo.git.files("new").keys() == {"README.md", "large"}
    parts.repo.protected.add("main")
    assert "GH006" in git(clone, "push", "origin", "HEAD:main", token=token)
    assert git(clone, "push", "origin", ":new", token=token) == ""
    assert list(parts.repo.git.branches) == ["main"]
