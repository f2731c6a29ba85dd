"""The tools for issues read them whole, and write only cleaned text."""

from ghconv.practice.model import call
from ghconv.text.marker import unmarked
from tests.support.coding import inside, items_in, numbered
from tests.support.values import KEY


def test_issues_and_review_comments_are_read(parts):
    pull = parts.github.propose(parts.repo, "bob", "Docs", {"docs/a.md": "one\ntwo\nthree\n"})
    parts.github.review_comment(parts.github.review(pull, "alice", "Nearly"), "Why?", "docs/a.md", 2, "@@")
    assert parts.use("github_list_issues") == "#1 open, by alice: 'The build fails'"
    assert "It stops at step three." in parts.use("github_get_issue", thread=pull, number=1)
    assert 'path="docs/a.md" line="2">\nWhy?' in parts.use("github_get_comments", number=2)


def test_a_merged_pull_request_is_not_called_closed(parts):
    pull = parts.github.propose(parts.repo, "bob", "Add", {"a": "x"})
    pull.merged = True
    parts.github.set_state(pull, "bob", "closed")
    assert 'state="merged"' in parts.use("github_get_issue", number=pull.number)


def test_long_texts_and_lists_are_read_whole_in_bounded_parts(coder):
    long = coder.github.open(coder.repo, "bob", "Long", "\n".join(numbered(700)))
    coder.say("bob", "\n".join(numbered(300)), long)
    busy = coder.github.open(coder.repo, "bob", "Busy", "")
    for name in numbered(40):
        coder.say("bob", f"{name} {'word ' * 200}", busy)
        coder.github.open(coder.repo, "bob", name, "")
    for tool, arguments, count in [
        ("github_get_issue", {"number": long.number}, 700),
        ("github_get_comments", {"number": long.number}, 300),
        ("github_get_comments", {"number": busy.number}, 40),
        ("github_list_issues", {}, 40),
    ]:
        results = coder.read_to_the_end(tool, **arguments)
        assert items_in(results) == numbered(count), tool
        assert max(map(len, results)) < 26_000, tool


def test_the_rest_of_a_long_text_has_no_secret(coder):
    theirs = coder.github.open(coder.repo, "mallory", "Long", "word\n" * 5000 + KEY)
    _, rest = coder.read_to_the_end("github_get_issue", number=theirs.number)
    assert inside(rest)[-1] == "[redacted]"


def test_written_text_is_cleaned(parts):
    token = parts.settings["token"]
    texts = {"title": f"For @bob\n{token}", "body": f"@alice @bob ![x](u) {token}"}
    parts.use("github_create_issue", **texts, labels=["bug"])
    issue = parts.repo.threads[-1]
    assert issue.title == "For @\u200bbob [redacted]"
    assert issue.labels == ["bug"]
    assert unmarked(issue.body) == "@alice @\u200bbob (image: x) [redacted]"


def test_closing_reopening_and_closing_again_are_three_writes(parts):
    parts.do(
        *(call("github_update_issue", state=state) for state in ("closed", "open", "closed")), login="boss"
    )
    assert parts.issue.state == "closed"


def test_what_the_bot_writes_with_a_persons_token_starts_no_turn(worker):
    worker.configure(token=worker.github.add_token("bob"))
    worker.turn(call("github_create_issue", title="Ask @helper", body="@helper go on"))
    worker.hear()
    assert len(worker.opened()) == 1
    assert worker.questions == ["go"]


def test_the_sessions_own_comment_is_no_outside_text(team):
    team.use("github_add_comment", body="A note")
    assert team.use("github_create_issue", title="Bump @types/node").startswith("Done")
    assert team.repo.threads[-1].title == "Bump @types/node"
