from tests.support.credentials import with_token

PULL = "acme/widgets#2"


def test_create_says_whether_it_has_opened_the_pull_request(parts, cli):
    parts.repo.git.push("fix", {"a": "b"})
    create = ("prs", "create", "acme/widgets", "--head", "fix", "--base", "main", "--title", "Fix", "--json")
    first, second = (cli(*create).json for _ in range(2))
    assert first["created"]
    assert not second["created"]
    assert second["number"] == first["number"]


def test_get_says_that_a_pull_request_was_merged(parts, cli):
    pull = parts.github.propose(parts.repo, "bob", "Tidy", {})
    pull.merged = True
    parts.github.set_state(pull, "bob", "closed")
    assert "state\tmerged" in cli("prs", "get", PULL).out


def test_diff_says_when_github_has_left_out_a_huge_patch(parts, cli):
    parts.github.propose(parts.repo, "bob", "Tidy", {"README.md": "New\n", "huge": "x\n" * 30_000})
    diff = cli("prs", "diff", PULL)
    assert "+++ b/README.md\n@@ -1 +1 @@\n-# Read me\n+New\n" in diff.out
    assert "truncated" in diff.err
    assert not cli("prs", "diff", PULL, "--path", "README.md", "--json").json["truncated"]


def test_checks_shows_the_state_and_the_annotations(parts, cli):
    pull = parts.github.propose(parts.repo, "bob", "Tidy", {})
    parts.github.add_check(pull, "lint", "success")
    parts.github.add_check(pull, "test", "failure", ("a.py", 3, "boom"))
    checks = cli("prs", "checks", PULL, "--json").json
    assert checks["state"] == "failure"
    assert [check["name"] for check in checks["checks"]] == ["test", "lint"]
    assert "a.py:3: boom" in cli("prs", "checks", PULL).out


def test_checks_that_could_not_be_read_are_not_called_absent(parts, cli):
    parts.repo.private = True
    parts.github.propose(parts.repo, "bob", "Tidy", {})
    with_token(parts, actions=None)
    said = cli("prs", "checks", PULL).err
    assert "needs read on Actions" in said
    assert "has no checks" not in said
