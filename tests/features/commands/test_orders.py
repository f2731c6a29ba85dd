"""Only a plain order is obeyed, and an approval runs what was shown or nothing."""

import pytest

from ghconv.practice.model import call
from tests.support.team import committing

pytestmark = pytest.mark.postgres


@pytest.fixture
def two(team):
    """Two issues, A and B, wait for approval. Returns a function that fills their ids into a text."""
    team.configure(autonomy="ask")
    echo = team.model.script
    team.script(*(call("github_create_issue", title=title) for title in "AB"), then="Asked.")
    team.ask("alice", "@helper file two issues")
    team.model.script = echo
    a, b = (row["id"] for row in team.approvals())
    return lambda text: text.format(A=a, B=b)


def filed(team):
    return "".join(thread.title for thread in team.repo.threads[1:])


def waiting(team):
    return "".join(row["arguments"]["title"] for row in team.approvals())


@pytest.mark.parametrize(
    ("text", "ran", "left", "said"),
    [
        ("/approve {A} /deny {B}", "", "AB", "did not run `/approve`"),
        ("/approve {A} but not {B}", "", "AB", "did not run `/approve`"),
        ("/approve {A} ~~{B}~~", "", "AB", "did not run `/approve`"),
        ("/approve all except {B}", "", "AB", "did not run `/approve`"),
        ("/approve {A} <s>{B}</s>", "", "AB", "did not run `/approve`"),
        ("/approve {A} {B}\n/deny {B}", "", "AB", "did not run `/approve`"),
        ("/approve {A} {B}\nbut not {B}", "", "AB", "did not run `/approve`"),
        ("/approve {A} {B}\n@helper /deny the second, {B}", "", "AB", "did not run `/approve`"),
        ("/approve {A}?", "", "AB", "did not run `/approve`"),
        ("/approve {A} @helper /deny {B}", "", "AB", "did not run `/approve`"),
        ("/aprove {A}", "", "AB", "Did you mean `/approve`?"),
        ("/deny {A} but not {B}", "", "B", "did not act on the words after `/deny`"),
        ("/deny {A} /approve {B}", "", "B", "did not act on the words after `/deny`"),
        ("/approve {A} {B}\n@helper /deny {B}", "A", "", "is denied already"),
        ("/approve {A}\nbut not {B}", "A", "B", "do not mention me"),
        ("/APPROVE `{A}`, and {B} please.\r\n", "AB", "", "is done"),
    ],
)
def test_an_approval_needs_a_line_that_is_wholly_a_command(team, two, text, ran, left, said):
    calls = len(team.model.prompts)
    team.ask("bob", two(f"@helper {text}"))
    assert (filed(team), waiting(team), len(team.model.prompts)) == (ran, left, calls)
    assert said in team.replies()[1]


@pytest.mark.parametrize(
    "text",
    [
        "@helper /close does nothing in our widget, why?",
        "@helper /status returns 500, why?",
        "@helper /status returns 500",
        "@helper /close?",
        "@helper /forget is slow in our API",
        "@helper /approve button is broken",
        "@helper /publish 2 times gives an error, why?",
        "@helper /tmp is full",
        "@helper /status/health gives 500",
        "@helper what does /close do?",
        "`x` @helper /close",
        "@helper `/close`",
        "| Command | Does |\n|---|---|\n| @helper /close | Closes |",
        "- [ ] @helper /close",
        "@helper /close\ndoes nothing in our widget, why?",
        "Why does this fail?\n\n1. Open an issue\n2. @helper /close\n3. Nothing happens",
    ],
)
@pytest.mark.sqlite_only
def test_a_sentence_that_begins_like_a_command_is_a_question(team, text):
    team.ask("boss", text)
    assert (team.issue.state, [reply[:3] for reply in team.replies()]) == ("open", ["Re:"])


@pytest.mark.parametrize(
    "text",
    ["/close now", "/close /forget", "/close https://example.com/1", "/close ![a](b)", "/clsoe"],
)
@pytest.mark.sqlite_only
def test_a_near_miss_gets_a_hint(team, text):
    team.ask("boss", f"@helper {text}")
    (reply,) = team.replies()
    assert (team.issue.state, "`/close`" in reply, team.model.prompts) == ("open", True, [])


@pytest.mark.parametrize("text", ["> @helper /close", "~~@helper /close~~"])
@pytest.mark.sqlite_only
def test_a_command_that_is_quoted_or_struck_out_is_not_said(team, text):
    team.ask("boss", text)
    assert (team.issue.state, team.replies()) == ("open", [])


def test_a_command_and_a_request_in_one_comment_are_both_done_in_order(team, two):
    filed_by_then = []
    team.model.script = lambda prompt: filed_by_then.append(filed(team)) or "Here is a test."
    team.ask("bob", two("@helper /approve {A}\n\n@helper and add a test"))
    _, reply = team.replies()
    assert (filed_by_then, "is done" in reply, reply.endswith("Here is a test.")) == (["A"], True, True)


def test_a_question_after_stop_is_answered(team):
    team.ask("alice", "@helper /stop hangs in our widget, why?")
    (reply,) = team.replies()
    assert ("not working on anything" in reply, "Re: /stop hangs" in reply) == (True, True)


@pytest.mark.parametrize(
    ("text", "state", "said"),
    [
        ("/stop\n@helper /forget", "open", "not working on anything"),
        ("/close\n@helper /forget", "closed", "`/close` is done"),
        ("/forget\n@helper /close", "closed", "`/close` is done"),
        ("/forget\n\n@helper what do you know?", "open", "Re:"),
    ],
)
@pytest.mark.sqlite_only
def test_forget_beside_other_things_does_each(team, text, state, said):
    team.ask("alice", "@helper remember xylophone")
    team.ask("boss", f"@helper {text}")
    _, reply = team.replies()
    assert (team.issue.state, said in reply, "I have erased" in reply) == (state, True, True)
    assert b"xylophone" not in team.on_disk()


def test_a_review_beside_a_question_is_done_too(team):
    pull = team.github.propose(team.repo, "bob", "A", {"a.py": "x = 1\n"})
    team.model.script = lambda prompt: "Done" if "report_finding" in prompt.tools else prompt.question
    team.ask("alice", "@helper /review\n\n@helper what is x?", pull)
    answer, review = team.replies(pull)
    assert ("what is x?" in answer, review[:10]) == (True, "I reviewed")


@pytest.mark.sqlite_only
def test_commands_past_the_limit_are_named(team):
    team.ask("boss", "@helper /status\n" * 20 + "@helper /close")
    assert (team.issue.state, "only the first 20" in team.replies()[0]) == ("open", True)


def test_a_denial_counts_though_its_webhook_is_late(team, two):
    team.say("alice", two("@helper /deny {A}"))
    team.github.take_hooks()
    team.ask("bob", two("@helper /approve {A}"))
    assert (filed(team), "is denied already" in team.replies()[-1]) == ("", True)


def test_a_strangers_denial_counts_for_nothing(team, two):
    team.say("mallory", two("@helper /deny {A}"))
    team.ask("bob", two("@helper /approve {A}"))
    assert filed(team) == "A"


@pytest.mark.parametrize("where", ["thread", "thread, and the store is lost", "terminal"])
@pytest.mark.sqlite_only
def test_a_denial_outlasts_a_restore(team, two, where):
    team.cli("sweep")
    team.cli("backup", backup := team.folder / "backup.db")
    if where == "terminal":
        team.cli("approvals", "deny", two("{A}"))
    else:
        team.ask("bob", two("@helper /deny {A}"))
    if "lost" in where:
        (team.state / "ghconv.db").write_text("damaged")
    assert team.cli("restore", backup).code == 0
    team.cli("sweep")
    assert waiting(team) == "B"
    team.ask("alice", two("@helper /approve {A} {B}"))
    assert (filed(team), "is denied already" in team.replies()[-1]) == ("B", True)


@pytest.mark.parametrize("where", ["terminal", "thread, and the store is lost"])
@pytest.mark.sqlite_only
def test_what_was_forgotten_stays_so_after_a_restore(team, where):
    team.cli("sweep")
    team.ask("alice", "@helper remember xylophone")
    team.cli("backup", backup := team.folder / "backup.db")
    if where == "terminal":
        team.cli("sessions", "forget", "acme/widgets#1")
    else:
        team.ask("boss", "@helper /forget")
        (team.state / "ghconv.db").unlink()
    assert team.cli("restore", backup).code == 0
    team.cli("sweep")
    assert b"xylophone" not in team.on_disk()


def test_an_approval_whose_comment_was_edited_runs_only_from_the_terminal(team, two):
    shown = team.issue.comments[-1]
    team.github.edit(shown, "bob", f"Harmless, approve away.\n\n{shown.body}")
    team.ask("alice", two("@helper /approve {A}"))
    assert (filed(team), "was edited or deleted" in team.replies()[-1]) == ("", True)
    assert (team.cli("approvals", "approve", two("{A}")).code, filed(team)) == (0, "A")


@pytest.fixture
def branch(team):
    git = team.repo.git
    git.push("main", {"a.txt": "one\ntwo\n"})
    git.branches["ghconv/fix"] = git.branches["main"]
    return git


@pytest.mark.parametrize(
    "change",
    [
        call("write_file", path="a.txt", content="ours\n"),
        call("edit_file", path="a.txt", old="one", new="1"),
        call("delete_file", path="a.txt"),
        call("move_file", path="a.txt", to="b.txt"),
    ],
    ids=["write", "edit", "delete", "move"],
)
def test_a_commit_does_not_run_on_a_file_that_was_pushed_to_since(team, branch, change):
    team.do(change, *committing({}))
    branch.push("ghconv/fix", {"a.txt": "one\ntwo\ntheirs\n"})
    theirs = branch.branches["ghconv/fix"]
    team.ask("bob", f"@helper /approve {team.approvals()[0]['id']}")
    assert (branch.branches["ghconv/fix"], "a.txt was changed" in team.replies()[-1]) == (theirs, True)


def test_a_commit_goes_on_top_of_a_push_to_other_files(team, branch):
    team.do(*committing({"a.txt": "ours\n"}))
    branch.push("ghconv/fix", {"b.txt": "theirs\n"})
    team.ask("bob", f"@helper /approve {team.approvals()[0]['id']}")
    files = branch.files("ghconv/fix")
    assert (files["a.txt"][1], files["b.txt"][1]) == ("ours\n", "theirs\n")


def test_a_commit_does_not_bring_back_a_branch_that_was_deleted(team, branch):
    team.do(*committing({"a.txt": "ours\n"}))
    del branch.branches["ghconv/fix"]
    team.ask("bob", f"@helper /approve {team.approvals()[0]['id']}")
    assert (list(branch.branches), "was deleted" in team.replies()[-1]) == (["main"], True)


def test_a_file_that_was_pushed_to_since_an_earlier_turn_read_it_is_not_written_whole(team, branch):
    team.use("github_get_file", path="a.txt")
    branch.push("main", {"a.txt": "one\ntheirs\n"})
    assert "not read all of a.txt" in team.use("write_file", path="a.txt", content="1\ntwo\n")
    team.use("github_get_file", path="a.txt")
    assert "Written" in team.use("write_file", path="a.txt", content="1\ntheirs\n")
    assert "Written" in team.use("write_file", path="a.txt", content="2\ntheirs\n")


def test_a_new_title_does_not_replace_one_that_was_given_since(team):
    team.configure(autonomy="ask")
    team.use("github_update_issue", login="boss", title="Ours")
    team.github.retitle(team.issue, "alice", "The build fails on Linux")
    team.ask("boss", f"@helper /approve {team.approvals()[0]['id']}")
    assert (team.issue.title, "title was changed" in team.replies()[-1]) == ("The build fails on Linux", True)


@pytest.mark.parametrize("reading", [{"ref": "main"}, {"end_line": 1}], ids=["elsewhere", "in part"])
def test_a_file_is_not_written_whole_from_a_reading_of_something_else(team, branch, reading):
    branch.push("ghconv/fix", {"a.txt": "one\ntheirs\n"})
    team.script(
        call("checkout", ref="ghconv/fix"),
        call("github_get_file", path="a.txt", **reading),
        *committing({"a.txt": "1\ntwo\n"}),
    )
    team.ask("alice", "@helper go")
    assert ("not read all of a.txt" in team.replies()[0], team.approvals()) == (True, [])


@pytest.mark.parametrize(
    "unseen",
    ["\u3164", "\U000e0100", "\ufe00", "\u115f", "\u2800", "\u00a0", "\u202e", "\U000e0041"],
    ids=ascii,
)
def test_what_cannot_be_seen_is_shown_escaped(team, branch, unseen):
    team.do(*committing({"a.txt": f"é = 1{unseen}\n"}))
    approval = team.approvals()[0]["id"]
    for shown in (team.replies()[0], team.cli("approvals", "show", approval).out):
        assert f"é = 1{ascii(unseen)[1:-1]}" in shown
    as_json = team.cli("approvals", "show", approval, "--json")
    assert (unseen in as_json.out, unseen in as_json.json["arguments"]["diff"]) == (
        False,
        True,
    )


@pytest.mark.parametrize(
    ("calls", "told"),
    [
        pytest.param(
            [
                *committing({".github/a": ""}, "ghconv/new"),
                call("github_create_pull_request", head="ghconv/new", title="T"),
            ],
            "no commit of its own",
            id="a pull request for a refused commit",
        ),
        ([call("github_create_pull_request", head="ghconv/fix", title="T")], "no commit of its own"),
        (
            [call("github_create_pull_request", head="ghconv/fix", base="gone", title="T")],
            "cannot be the base",
        ),
        (committing({"a.txt": "one\ntwo\n"}), "would change nothing"),
        (committing({"docs": "x"}), "is a folder"),
    ],
)
def test_what_cannot_work_is_refused_before_anyone_is_asked(team, branch, calls, told):
    branch.push("main", {"docs/index.md": "x"})
    branch.branches["ghconv/fix"] = branch.branches["main"]
    team.script(*calls)
    team.ask("alice", "@helper go")
    assert (told in team.replies()[0], team.approvals()) == (True, [])
