import os

import pytest

from ghconv.practice.loopback import HANG_UP, Response


@pytest.fixture
def issues(parts, cli):
    """Runs `ghconv issues` with alice's token and no other setting."""
    del os.environ["GHCONV_CONFIG"]
    os.environ.update(GH_TOKEN=parts.github.add_token("alice"), GHCONV_API_URL=parts.github.origin)
    return lambda *arguments: cli("issues", *arguments)


def test_an_issues_whole_life(parts, issues, tmp_path, home):
    (tmp_path / "body.md").write_bytes("\ufeffcafé\r\nline\r\n".encode())
    created = issues(
        "create", "acme/widgets", "-t", "New", "-F", tmp_path / "body.md", "-l", "bug", "-a", "bob"
    )
    url, issue = created.out.strip(), parts.repo.threads[-1]
    assert issue.body == "café\nline\n"
    assert issue.labels == ["bug"]
    assert issue.assignees[0].login == "bob"

    assert issues("comment", url, "--body", "Hello").out == f"{url}#issuecomment-{issue.comments[0].id}\n"
    edited = issues(
        "edit",
        "acme/widgets#2",
        "--title",
        "Newer",
        "--add-label",
        "a/b",
        "--remove-label",
        "bug,gone",
        "--json",
    )
    assert edited.json["title"] == "Newer"
    assert edited.json["labels"] == ["a/b"]
    assert issue.body == "café\nline\n"

    closed = issues("close", "acme/widgets#2", "--reason", "Not planned", "--comment", "Bye")
    assert closed.out == ""
    assert closed.err == "Closed acme/widgets#2 (Newer)\n"
    assert issue.state_reason == "not_planned"
    assert "already closed" in issues("close", url, "--comment", "Again").err
    assert issues("reopen", url, "--json").json["state"] == "open"
    assert [c["body"] for c in issues("get", url, "--comments", "--json").json["comments"]] == [
        "Hello",
        "Bye",
    ]
    assert list(home.iterdir()) == []


def test_list_pages_filters_and_leaves_out_pull_requests(parts, issues):
    for number in range(2, 232):
        parts.github.open(parts.repo, "bob", f"Issue {number}", pull=number % 2 == 0)
    parts.github.set_state(parts.issue, "bob", "closed")
    assert [row["number"] for row in issues("list", "acme/widgets", "-L", "110", "--json").json] == list(
        range(231, 11, -2)
    )
    (line,) = issues("list", "acme/widgets", "--state", "closed").out.splitlines()
    assert line.split("\t")[:3] == ["1", "closed", "The build fails"]
    empty = issues("list", "acme/widgets", "--author", "alice")
    assert empty.code == 0
    assert empty.out == ""
    assert issues("list", "acme/widgets", "-l", "x", "--json").json == []


def test_a_label_with_a_comma_can_be_set_and_listed(issues):
    labels = ("--label", '"one, two", bug', "--json")
    assert issues("create", "acme/widgets", "--title", "T", *labels).json["labels"] == ["one, two", "bug"]
    assert [row["number"] for row in issues("list", "acme/widgets", *labels).json] == [2]


def test_labels_that_github_drops_are_reported(parts, issues):
    parts.repo.permissions["alice"] = "read"
    assert "GitHub left out bug" in issues("create", "acme/widgets", "--title", "T", "--label", "bug").err


def test_a_write_follows_a_rename(parts, issues):
    parts.github.rename(parts.repo, "acme/gadgets")
    assert issues("comment", "acme/widgets#1", "--body", "Hello").code == 0
    assert parts.replies(login="alice") == ["Hello"]


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["get", "12"], 2, "Write owner/repo#N"),
        (["get", "acme/widgets#0"], 2, "Write owner/repo#N"),
        (["get", "acme/..#1"], 2, "Write owner/repo#N"),
        (["list", "widgets"], 2, "Write owner/name"),
        (["list", "acme/widgets", "--state", "any"], 2, "Choose from: open, closed, all"),
        (["comment", "acme/widgets#1", "--body", " "], 2, "Give some text"),
        (["comment", "acme/widgets#1", "--body-file", "missing.md"], 2, "Cannot read missing.md"),
        (["comment", "acme/widgets#1", "--body", "a", "--body-file", "b"], 2, "not both"),
        (["edit", "acme/widgets#1"], 2, "Nothing to change"),
        (["get", "acme/widgets#99"], 1, "GITHUB_NOT_FOUND"),
    ],
)
def test_bad_input(parts, issues, arguments, code, message):
    result = issues(*arguments)
    assert result.code == code
    assert result.out == ""
    assert parts.writes() == []
    assert message in result.err


@pytest.mark.parametrize(
    ("answer", "code", "message"),
    [
        (Response(401), 4, "set a new one"),
        (Response(403), 1, "Give the token or App this permission"),
        (Response(429, {}, {"Retry-After": "90"}), 1, "Try again in 90 s"),
        (HANG_UP, 1, "GITHUB_UNAVAILABLE"),
    ],
)
def test_githubs_failures_come_with_a_remedy(parts, issues, answer, code, message):
    parts.github.interfere("", answer)
    result = issues("close", "acme/widgets#1")
    assert result.code == code
    assert message in result.err


def test_without_a_token(issues):
    del os.environ["GH_TOKEN"]
    result = issues("get", "acme/widgets#1")
    assert result.code == 4
    assert "Set GITHUB_TOKEN" in result.err


def test_me_is_the_tokens_account(parts, cli):
    parts.github.open(parts.repo, "helper", "Mine")
    assert [row["title"] for row in cli("issues", "list", "acme/widgets", "-A", "@me", "--json").json] == [
        "Mine"
    ]


def test_a_missing_certificate_file_is_named(parts, cli, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "/missing")
    parts.configure(api_url=parts.github.api_url.replace("http", "https"))
    assert "SSL_CERT_FILE" in cli("issues", "list", "acme/widgets").err


def test_list_says_that_it_stops_at_the_limit(parts, issues):
    parts.github.open(parts.repo, "bob", "Another")
    assert "Raise --limit" in issues("list", "acme/widgets", "--limit", 1).err
    assert issues("list", "acme/widgets", "--limit", 2).err == ""
