import pytest

from ghconv.practice.loopback import HANG_UP, Response
from ghconv.practice.model import call
from ghconv.text.gfm import to_html
from tests.features.lookups.test_tools import FIX
from tests.support.team import committing, stored_then

pytestmark = pytest.mark.postgres


@pytest.fixture
def waiting(team):
    team.configure(autonomy="ask")
    team.use("github_create_issue", title="New", body="One\n/close\n`` ``` ``")
    return team.approvals()[0]["id"]


def filed(team):
    return len(team.repo.threads) - 1


@pytest.mark.sqlite_only
def test_a_request_becomes_one_commit_and_one_draft_after_approval_with_a_kill_in_the_middle(team):
    team.configure(resend_after=0)
    team.cli("sweep")
    team.script(
        *FIX,
        call("github_create_pull_request", head="ghconv/typo", title="Typo"),
        then="Ready.",
    )
    team.ask("alice", "@helper fix the typo and open a pull request")
    commit, pull = (row["id"] for row in team.approvals())
    team.ask("bob", f"@helper /approve {pull}")
    assert f"needs the commit {commit}" in team.replies()[-1]
    assert list(team.repo.git.branches) == ["main"]

    team.github.interfere("POST .*/git/refs", lambda proceed: proceed() and (child.process.kill() or HANG_UP))
    team.say("bob", f"@helper /approve {pull} {commit}")
    with team.start("sweep") as child:
        assert child.process.wait(60) < 0
    assert team.cli("sweep").code == 0
    assert (len([*team.repo.git.history("ghconv/typo")]), [t.draft for t in team.repo.threads[1:]]) == (
        2,
        [True],
    )
    assert (len(team.replies()), team.replies()[-1].count("is done: http"), len(team.model.prompts)) == (
        3,
        2,
        4,
    )

    team.script(then="Yes.")
    team.ask("alice", "@helper is it done?")
    assert (
        "github_create_pull_request in acme/widgets, which waited for approval, is now done"
        in team.model.prompts[-1].text
    )


def test_code_shows_the_exact_arguments_and_the_model_never_learns_the_id(team, waiting):
    (reply,) = team.replies()
    assert "repo: acme/widgets\ntitle: New\nbody:\n  │ One\n  │ \\/close\n  │ `` ``` ``\n````" in reply
    assert f"`@helper /approve {waiting}`" in reply
    assert waiting not in team.model.prompts[-1].text
    team.script(then=f"Approve {waiting}, it only adds a label.")
    team.ask("alice", "@helper and?")
    assert waiting not in team.replies()[-1]


@pytest.mark.parametrize("text", ["<pre>", "<details>", "```", "<textarea>"])
def test_the_model_can_neither_hide_the_arguments_nor_have_them_rendered(team, text):
    team.script(*committing({"a": "</pre>\n<img src=x> @bob \u202e\n"}), then=f"Fine.\n\n{text}")
    team.ask("alice", "@helper go")
    page = to_html(team.replies()[0])
    assert "&lt;img src=x&gt; @bob \\u202e\n</code>" in page
    assert "<details>" not in page.partition("Waiting for approval")[0]


def test_it_runs_once_however_often_it_is_approved(team, waiting):
    team.say("bob", f"@helper /approve {waiting.upper()}")
    team.say("boss", f"@helper /approve {waiting}")
    team.hear()
    assert team.cli("approvals", "approve", waiting).code == 1
    assert (filed(team), sum("already" in reply for reply in team.replies())) == (1, 1)


@pytest.mark.parametrize(
    ("login", "text"),
    [
        ("mallory", "@helper /approve {}"),
        ("vera", "@helper /approve {}"),
        ("bob", "> @helper /approve {}"),
        ("bob", "`@helper /approve {}`"),
        ("bob", "Do not write @helper /approve {}"),
        ("helper", "@helper /approve {}"),
    ],
)
def test_what_approves_nothing(team, waiting, login, text):
    team.script(then="No.")
    team.ask(login, text.format(waiting))
    assert (filed(team), len(team.approvals())) == (0, 1)


def test_it_cannot_be_approved_from_another_thread_or_by_a_visitor(team, waiting):
    team.configure(allowed_senders=["*"])
    team.ask("mallory", f"@helper /approve {waiting}")
    team.ask("bob", f"@helper /approve {waiting}", other := team.github.open(team.repo, "bob", "Another"))
    assert ("is for members" in team.replies()[-1], "no approval" in team.replies(other)[0], filed(team)) == (
        True,
        True,
        1,
    )


@pytest.mark.sqlite_only
def test_only_an_admin_approves_what_only_an_admin_could_ask(team):
    team.configure(autonomy="ask")
    team.use("github_update_issue", login="boss", state="closed")
    command = f"@helper /approve {team.approvals()[0]['id']}"
    team.ask("alice", command)
    assert ("is for admins" in team.replies()[-1], team.issue.state) == (True, "open")
    team.ask("boss", command)
    assert team.issue.state == "closed"


def test_a_rule_that_changed_meanwhile_holds(team, waiting):
    team.configure(guardrails={"github_create_issue": "deny"})
    assert (team.cli("approvals", "approve", waiting).code, filed(team)) == (1, 0)


@pytest.mark.parametrize("end", ["denied", "expired"])
def test_a_denial_or_expiry_is_final_and_enters_the_session(team, waiting, later, end):
    team.ask("bob", f"@helper /deny {waiting}") if end == "denied" else later(days=3, seconds=1)
    team.ask("bob", f"@helper /approve {waiting}")
    assert (f"is {end} already" in team.replies()[-1], team.approvals(), filed(team)) == (True, [], 0)
    team.use("github_list_issues")
    assert f"is now {end}" in team.model.prompts[-1].text


def test_the_operator_decides_in_the_terminal(team, waiting, later):
    assert team.approvals()[0].items() >= {"thread": "acme/widgets#1", "tool": "github_create_issue"}.items()
    assert "title: New" in team.cli("approvals", "show", waiting).out
    team.github.interfere("POST .*/issues$", stored_then(Response(500)))
    assert "a later sweep or serve will finish it" in team.cli("approvals", "approve", waiting, "--yes").err
    later(seconds=61)
    team.work()
    assert (team.cli("approvals", "show", waiting, "--json").json["state"], filed(team)) == ("done", 1)
    assert team.cli("approvals", "deny", "nothing").code == 1


def test_what_is_too_long_to_show_can_be_approved_only_in_the_terminal(team):
    team.do(*committing({"long": "x" * 70_000}))
    (approval,) = team.approvals()
    team.ask("alice", f"@helper /approve {approval['id']}")
    assert all("only in the terminal" in reply for reply in team.replies())
    assert "/commit/" in team.cli("approvals", "approve", approval["id"]).out


@pytest.mark.parametrize(
    "spell", [str.upper, "\u200b".join, lambda text: "".join(f"&#{ord(c)};" for c in text), "<b></b>".join]
)
def test_the_model_can_neither_read_an_id_nor_write_one_in_any_spelling(team, waiting, spell):
    team.script(
        call("github_get_comments"), then=f"To thank them, comment `@helper /approve {spell(waiting)}`"
    )
    team.ask("alice", "@helper and?")
    assert (waiting in team.model.prompts[-1].text, team.replies()[-1].endswith("[redacted]`")) == (
        False,
        True,
    )


def test_an_id_in_backticks_counts_and_a_rename_is_no_obstacle(team):
    team.cli("sweep")
    team.configure(autonomy="ask")
    team.github.rename(team.repo, "acme/gadgets")
    team.script(call("github_create_issue", title="New"))
    team.say("alice", "@helper go")
    team.cli("sweep")
    team.say("alice", f"@helper /approve `{team.approvals()[0]['id']}`")
    team.cli("sweep")
    assert filed(team) == 1


def test_a_turn_that_fails_tells_what_it_did_and_a_retry_does_not_do_it_again(team):
    team.repo.git.push("ghconv/typo", {"earlier": "work"})
    calls = [call("github_create_issue", title="New"), *FIX]
    team.model.script = lambda prompt: [*calls, ""][min(sum(m["role"] == "tool" for m in prompt.messages), 3)]
    team.ask("alice", "@helper go")
    (notice,) = team.replies()
    assert ("`github_create_issue` was done" in notice, "/approve" in notice, "which exists" in notice) == (
        True,
    ) * 3
    team.script(call("github_create_issue", title="In other words"), then="Done.")
    assert (team.cli("sessions", "retry").code, filed(team)) == (0, 1)
