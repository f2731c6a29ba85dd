"""What each tool gives the model."""

import pytest

from ghconv.github.closing import without_closing
from ghconv.practice.loopback import HANG_UP, Response
from ghconv.practice.model import call
from ghconv.text.marker import unmarked
from standins.model import together
from tests.support.models import in_order
from tests.support.team import committing, stored_then

EDIT = call("edit_file", path="README.md", old="me", new="us")
FIX = [EDIT, call("github_commit", branch="ghconv/typo", message="Fix a typo")]


@pytest.fixture
def free(team):
    team.configure(guardrails={"github_commit": "allow", "github_create_pull_request": "allow"})
    return team


def test_an_outsiders_issue_is_triaged_by_search(team):
    report = team.github.open(team.repo, "mallory", "Build is broken", "It stops at step three")
    found = team.use("github_search", thread=report, kind="issues", query="step three")
    assert found.splitlines() == [
        "acme/widgets#1 open, by alice: 'The build fails'",
        "acme/widgets#2 open, by mallory (trust=\"outside\"): 'Build is broken'",
    ]
    assert "Cut: there are more" in team.use("github_search", kind="issues", query="step", max_results=1)


def test_a_failed_check_is_explained_by_annotations_and_then_its_log(team):
    pull = team.github.propose(team.repo, "bob", "Change", {"a.py": "x = 1 / 0\n"})
    noise = "".join(f"2026-01-01T00:00:00.000Z \x1b[32mstep {n}\x1b[0m\r\n" for n in range(20_000))
    log = f"{noise}ZeroDivisionError: division by zero\n{noise}##[error]Process completed\n{noise}"
    team.github.add_check(pull, "lint", "success")
    job = team.github.add_check(pull, "test", "failure", ("a.py", 1, "It divides by zero"), log=log)
    checks = team.use("github_get_checks", thread=pull).splitlines()
    assert checks[1:4] == [
        "test: failure",
        "  failure at a.py:1: It divides by zero",
        f"  Log: github_get_job_log with job_id {job.id}",
    ]
    shown = team.use("github_get_job_log", thread=pull, job_id=job.id)
    assert "step 19999\nZeroDivisionError: division by zero\nstep 0\n" in shown
    assert ("##[error]" in shown, "lines left out]" in shown, "outside" in shown, len(shown) < 20_000) == (
        True,
        True,
        False,
        True,
    )


def test_the_reading_tools(team):
    pull = team.github.propose(team.repo, "bob", "Docs", {"docs/a.md": "one\ntwo\nthree\n"}, labels=["docs"])
    team.github.review_comment(team.github.review(pull, "alice", "Nearly"), "Why?", "docs/a.md", 2, "@@")
    assert team.use("github_list_issues") == "#1 open, by alice: 'The build fails'"
    assert "It stops at step three." in team.use("github_get_issue", thread=pull, number=1)
    assert f'head_commit="{pull.head_sha}"' in team.use("github_get_pull_request", number=2)
    assert 'path="docs/a.md" line="2">\nWhy?' in team.use("github_get_comments", number=2)
    assert "=== docs/a.md (added, +3 -0)\n@@ -0,0 +1,3 @@\n+one" in team.use("github_get_diff", number=2)
    assert ">\n2\ttwo\n<" in team.use(
        "github_get_file", path="docs/a.md", ref=pull.head, start_line=2, end_line=2
    )
    assert ">\nREADME.md\n<" in team.use("github_get_file")


@pytest.mark.parametrize(
    "tool", ["github_get_diff", "github_get_file", "github_get_comments", "github_get_issue"]
)
def test_results_are_bounded_and_say_what_was_cut(team, tool):
    long = "a line of text\n" * 4000
    team.repo.git.push("main", {"long": long})
    pull = team.github.propose(team.repo, "bob", "Long", {"longer": long}, body=long)
    for _ in range(10):
        team.say("bob", long, pull)
    result = team.use(tool, **({"path": "long"} if tool == "github_get_file" else {"number": 2}))
    assert ("[Cut" in result, len(result) < 26_000) == (True, True)


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        ({"path": "missing"}, "GITHUB_NOT_FOUND"),
        ({"path": "../../../other/contents/x"}, "GITHUB_VALIDATION"),
        ({"ref": "main?x=1"}, "GITHUB_VALIDATION"),
        ({"repo": "acme/widgets/../other"}, "GITHUB_VALIDATION"),
        ({"start_line": "first"}, "GITHUB_VALIDATION: start_line"),
        ({"url": "x"}, "GITHUB_VALIDATION: url"),
    ],
)
def test_failures_reach_the_model_as_codes(team, arguments, told):
    assert team.use("github_get_file", **arguments).startswith(told)
    assert team.replies() == ["Done."]


def test_a_rate_limit_reaches_the_model_with_its_wait(team):
    team.github.interfere("/search/", Response(429, {"message": "Slow down"}, {"Retry-After": "42"}))
    result = team.use("github_search", kind="code", query="x")
    assert (result.startswith("GITHUB_RATE_LIMITED"), "42 s" in result, team.replies()) == (
        True,
        True,
        ["Done."],
    )


def test_written_text_is_cleaned(team):
    token = team.settings["token"]
    team.use(
        "github_create_issue", title=f"For @bob\n{token}", body=f"@alice @bob ![x](u) {token}", labels=["bug"]
    )
    issue = team.repo.threads[-1]
    assert (issue.title, issue.labels) == ("For @\u200bbob [redacted]", ["bug"])
    assert unmarked(issue.body) == "@alice @\u200bbob (image: x) [redacted]"


def test_what_the_bot_writes_with_a_persons_token_starts_no_turn(team):
    team.configure(token=team.github.add_token("bob"))
    team.use("github_create_issue", title="Ask @helper", body="@helper go on")
    team.hear()
    assert team.verdicts(team.repo.threads[-1]) == ["ignore"]


def test_a_commit_and_a_draft_pull_request(free):
    free.configure(members=[{"github": "bob", "name": "Bob B", "email": "bob@example.test"}])
    message = "Fix a typo\n\nCloses #7\nCo-authored-by: Boss <b@example.test>"
    free.do(EDIT, call("github_commit", branch="ghconv/typo", message=message))
    free.do(*committing({"README.md": None}, "ghconv/typo"), login="bob")
    second, first, _ = free.repo.git.history("ghconv/typo")
    alice = free.github.user("alice")
    assert first.message.startswith("Fix a typo\n\nCloses issue #7\n\nGhconv-Effect: ")
    assert first.message.endswith(f"\nCo-authored-by: alice <{alice.id}+alice@users.noreply.github.com>")
    assert second.message.endswith("\nCo-authored-by: Bob B <bob@example.test>")
    assert free.repo.git.files(first.sha)["README.md"][1] == "# Read us\n"
    free.use(
        "github_create_pull_request",
        head="ghconv/typo",
        title="Typo",
        body="We won't resolve #7 here\n\nFixes #1",
    )
    pull = free.repo.threads[-1]
    assert (pull.draft, pull.base, unmarked(pull.body)) == (
        True,
        "main",
        f"> [!IMPORTANT]\n> **Evidence from ghconv:** nothing was run on commit {second.sha[:7]}.\n\n---\n\n"
        "We won't resolve issue #7 here\n\nFixes #1",
    )
    assert "open already" in free.use("github_create_pull_request", head="ghconv/typo", title="Again")


@pytest.mark.parametrize(
    "text",
    [
        "fixes: #7",
        "CLOSED acme/other#7",
        "**Resolves** #7",
        "fix https://github.com/a/b/issues/7",
        "not fixes #1",
        "fixes\n#7",
    ],
)
def test_no_closing_keyword_survives(text):
    assert " issue " in without_closing(text, 1)


@pytest.mark.parametrize(
    "calls",
    [
        *(committing({"a": "b"}, branch) for branch in ("main", "release", "ghconv/../main")),
        *(
            committing({path: "x"})
            for path in (".github/workflows/ci.yml", "/.GitHub/x", "./.github/x", "a/../.github/x", ".github")
        ),
        *(committing({path: "x"}) for path in (".gitea/workflows/ci.yml", ".Forgejo/x", "FORGEJ~1/x")),
        committing({"a/.git/config": "x"}),
        committing({"key": "ghp_" + "a" * 36}),
        committing({"missing": None}),
        [call("edit_file", path="README.md", old="e", new="x"), *committing({})],
        [call("move_file", path="README.md", to=".github/README.md"), *committing({})],
    ],
)
def test_commits_that_are_refused(free, calls):
    assert free.do(*calls)[-1].startswith(("Denied", "GITHUB_VALIDATION"))
    assert list(free.repo.git.branches) == ["main"]


WRITES = [
    pytest.param(
        call("github_create_issue", title="New"),
        "POST .*/issues$",
        lambda t: len(t.repo.threads) - 2,
        id="issue",
    ),
    pytest.param(
        call("github_add_comment", number=2, body="Hi"),
        "POST .*/2/comments",
        lambda t: len(t.repo.threads[1].comments),
        id="comment",
    ),
    pytest.param(
        together(*FIX),
        "POST .*/graphql",
        lambda t: len([*t.repo.git.history("ghconv/typo")]) - 1,
        id="commit",
    ),
    pytest.param(
        call("github_create_pull_request", head="work", title="New"),
        "POST .*/pulls",
        lambda t: len(t.repo.threads) - 2,
        id="pull",
    ),
]


@pytest.mark.parametrize(("tool_call", "request_line", "count"), WRITES)
@pytest.mark.parametrize(
    "fault",
    [stored_then(Response(500)), Response(502), Response(429, headers={"Retry-After": "1"})],
    ids=["after", "before", "limit"],
)
def test_a_write_that_meets_a_fault_is_made_once(free, later, tool_call, request_line, count, fault):
    free.github.open(free.repo, "bob", "Another")
    free.repo.git.push("work", {"a": "b"})
    free.github.interfere(request_line, fault)
    in_order(free, tool_call, "Done.")
    free.ask("alice", "@helper go")
    later(seconds=61)
    free.work()
    told = free.model.prompts[-1].results
    assert (count(free), len(free.replies()), len(free.model.prompts)) == (1, 1, 2)
    assert (told[-1].startswith("Done: http"), any("Denied" in each for each in told)) == (True, False)


@pytest.mark.parametrize(("tool_call", "request_line", "count"), WRITES)
def test_a_write_is_not_repeated_after_a_kill(free, tool_call, request_line, count):
    free.configure(resend_after=0)
    free.github.open(free.repo, "bob", "Another")
    free.repo.git.push("work", {"a": "b"})
    free.cli("sweep")
    free.github.interfere(request_line, lambda proceed: proceed() and (child.process.kill() or HANG_UP))
    in_order(free, tool_call, "Done.")
    free.say("alice", "@helper go")
    with free.start("sweep") as child:
        assert child.process.wait(60) < 0
    assert (free.cli("sweep").code, count(free), len(free.replies()), len(free.model.prompts)) == (0, 1, 1, 2)


def test_a_replay_runs_no_write(team, tmp_path):
    team.script(call("github_create_issue", title="New"))
    team.say("alice", "@helper go")
    (tmp_path / "saved.json").write_bytes(team.github.take_hooks()[0].body)
    assert "Nothing is written in a replay" in team.cli("replay", tmp_path / "saved.json").out
    assert team.writes() == []


def test_closing_reopening_and_closing_again_are_three_writes(team):
    team.script(*(call("github_update_issue", state=state) for state in ("closed", "open", "closed")))
    team.ask("boss", "@helper go")
    assert team.issue.state == "closed"


def test_the_sessions_own_comment_is_no_outside_text(team):
    team.use("github_add_comment", body="A note")
    assert team.use("github_create_issue", title="Bump @types/node").startswith("Done")
    assert team.repo.threads[-1].title == "Bump @types/node"


def test_a_long_diff_can_be_read_to_its_end(team):
    team.github.propose(team.repo, "bob", "Long", {"long": "a line of text\n" * 2000 + "the end\n"})
    assert "+the end" in team.use("github_get_diff", number=2, path="long", page=2)
