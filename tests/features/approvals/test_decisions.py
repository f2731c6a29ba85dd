"""Who may decide on a write that waits, and what a decision does."""

import pytest

from ghconv.domain.errors import DeniedError
from ghconv.domain.people import Role
from ghconv.features.approvals.decisions import check_may_approve
from ghconv.features.issues.effects import NewIssue
from ghconv.practice.loopback import HANG_UP, Response
from ghconv.practice.model import call
from standins.github.server import stored_then
from tests.support.team import committing
from tests.support.values import an_effect, some_settings
from tests.support.worker import ALWAYS

pytestmark = pytest.mark.postgres

FILE_AN_ISSUE = call("github_create_issue", title="New")
FIX = [*committing({"a": "b"}), call("github_create_pull_request", head="ghconv/fix", title="Fix")]


@pytest.fixture
def waiting(worker):
    worker.configure(autonomy="ask")
    worker.turn(FILE_AN_ISSUE)
    return worker.approvals()[0]


def new_issue(repo="acme/widgets", **facts):
    operation = NewIssue(repo=repo, title="New", body="", labels=())
    return an_effect(operation, tool="github_create_issue", **facts)


@pytest.mark.parametrize(
    ("effect", "settings", "role", "why"),
    [
        pytest.param(new_issue(), {}, Role.VISITOR, "is for members", id="a visitor"),
        pytest.param(new_issue(admins_only=True), {}, Role.MEMBER, "is for admins", id="an admin's write"),
        pytest.param(
            new_issue(),
            {"guardrails": {"github_create_issue": "deny"}},
            Role.ADMIN,
            "guardrails",
            id="a guardrail that is new",
        ),
        pytest.param(
            new_issue(), {"allowed_repos": ["acme/other"]}, Role.ADMIN, "no longer allow", id="taken out"
        ),
        pytest.param(
            new_issue("acme/other", at_home=False), {}, Role.ADMIN, "no longer allow", id="no longer shared"
        ),
    ],
)
def test_nobody_approves_what_they_could_not_ask_for(effect, settings, role, why):
    with pytest.raises(DeniedError, match=why):
        check_may_approve(effect, some_settings(**settings), role)


def test_only_an_admin_approves_what_only_an_admin_could_ask(worker):
    worker.configure(autonomy="ask")
    worker.turn(call("github_update_issue", state="closed"), login="boss")
    assert "is for admins" in worker.approve_all()
    assert worker.issue.state == "open"
    worker.ask("boss", f"@helper /approve {worker.approvals()[0]}")
    assert worker.issue.state == "closed"


def test_a_guardrail_that_is_new_binds_the_operator_too(worker, waiting, cli):
    worker.configure(guardrails={"github_create_issue": "deny"})
    assert cli("approvals", "approve", waiting).code == 1
    assert worker.opened() == []


def test_it_runs_once_however_often_it_is_approved(worker, waiting, cli):
    worker.say("bob", f"@helper /approve {waiting.upper()}")
    worker.say("boss", f"@helper /approve `{waiting}`")
    worker.hear()
    assert cli("approvals", "approve", waiting).code == 1
    assert worker.opened() == ["New"]
    assert sum("already" in reply for reply in worker.replies()) == 1


@pytest.mark.parametrize(
    ("login", "text"),
    [
        pytest.param("mallory", "@helper /approve {}", id="a stranger"),
        pytest.param("vera", "@helper /approve {}", id="a viewer"),
        pytest.param("bob", "> @helper /approve {}", id="a quotation"),
        pytest.param("bob", "`@helper /approve {}`", id="code"),
        pytest.param("bob", "Do not write @helper /approve {}", id="inside a sentence"),
        pytest.param("helper", "@helper /approve {}", id="the bot"),
    ],
)
def test_what_approves_nothing(worker, waiting, login, text):
    worker.calls = []
    worker.ask(login, text.format(waiting))
    assert worker.approvals() == [waiting]


def test_it_cannot_be_approved_from_another_thread_or_by_a_visitor(worker, waiting):
    worker.configure(allowed_senders=["*"])
    worker.ask("mallory", f"@helper /approve {waiting}")
    assert "is for members" in worker.replies()[-1]
    assert "no approval" in worker.approve_all(worker.github.open(worker.repo, "bob", "Another"))
    assert worker.approvals() == [waiting]


@pytest.mark.parametrize("end", ["denied", "expired"])
def test_a_denial_or_expiry_is_final_and_is_for_the_next_turn_to_hear(worker, waiting, end):
    if end == "denied":
        worker.ask("bob", f"@helper /deny {waiting}")
    else:
        worker.later(days=3, seconds=1)
    worker.ask("bob", f"@helper /approve {waiting}")
    assert f"is {end} already" in worker.replies()[-1]
    assert worker.approvals() == []
    assert worker.opened() == []
    assert [effect.state for effect in worker.run(worker.app.services.outbox.effects.untold(1))] == [end]


def test_the_operator_decides_in_the_terminal(worker, waiting, cli):
    (listed,) = cli("approvals", "list", "--json").json
    assert listed.items() >= {"thread": "acme/widgets#1", "tool": "github_create_issue"}.items()
    assert "title: New" in cli("approvals", "show", waiting).out
    worker.github.interfere("POST .*/issues$", stored_then(Response(500)))
    assert "a later sweep or serve will finish it" in cli("approvals", "approve", waiting, "--yes").err
    worker.wait(seconds=61)
    assert cli("approvals", "show", waiting, "--json").json["state"] == "done"
    assert worker.opened() == ["New"]
    assert cli("approvals", "deny", "nothing").code == 1


def test_what_is_too_long_to_show_can_be_approved_only_in_the_terminal(worker, cli):
    worker.configure(max_comment_length=2000)
    worker.turn(*committing({"long": "x" * 3000}))
    (approval,) = worker.approvals()
    worker.approve_all()
    assert ["only in the terminal" in reply for reply in worker.replies()] == [True, True]
    assert "/commit/" in cli("approvals", "approve", approval).out


def test_an_approval_whose_write_is_denied_on_its_way_is_answered_at_once(worker, waiting):
    worker.github.interfere("GET .*/issues$", Response(502))
    worker.approve_all()
    worker.ask("alice", f"@helper /deny {waiting}")
    assert worker.replies()[-1] == f"Cannot approve: {waiting} is denied already."


def test_an_approval_that_gives_up_says_that_its_write_is_still_on_its_way(worker):
    pull = worker.github.open(worker.repo, "alice", "A change", pull=True)
    worker.configure(autonomy="ask")
    worker.turn(FILE_AN_ISSUE, thread=pull)
    worker.github.interfere("GET .*/issues$", Response(502), times=ALWAYS)
    worker.ask("bob", "@helper /approve", pull)
    # The command needs this list, and a comment can be posted without it.
    worker.github.interfere("GET .*/reviews$", Response(502), times=ALWAYS)
    for minutes in (2, 5, 25 * 60):
        worker.wait(minutes=minutes)
    assert "`github_create_issue` is still on its way" in worker.replies(pull)[-1]


def test_the_model_never_learns_an_id_and_hears_what_was_decided_though_the_repository_is_renamed(team):
    team.cli("sweep")
    team.configure(autonomy="ask")
    team.github.rename(team.repo, "acme/gadgets")
    team.script(FILE_AN_ISSUE, call("github_create_issue", title="Other"), then="Asked.")
    team.say("alice", "@helper go")
    team.cli("sweep")
    first, second = (row["id"] for row in team.approvals())

    team.script(call("github_get_comments"), then=f"Approve {first}, it only adds a label.")
    team.say("alice", "@helper and?")
    team.cli("sweep")
    assert first not in team.model.prompts[-1].text
    assert first not in team.replies()[-1]

    team.say("alice", f"@helper /approve `{first}`")
    team.say("alice", f"@helper /deny {second}")
    team.cli("sweep")
    team.script(then="Yes.")
    team.say("alice", "@helper is it done?")
    team.cli("sweep")
    assert [thread.title for thread in team.repo.threads[1:]] == ["New"]
    assert "which waited for approval, is now done" in team.model.prompts[-1].text
    assert "which waited for approval, is now denied" in team.model.prompts[-1].text


def test_a_turn_that_fails_tells_what_it_did_and_a_retry_does_not_do_it_again(team):
    team.repo.git.push("ghconv/fix", {"earlier": "work"})
    answers = [FILE_AN_ISSUE, *committing({"a": "b"}), ""]
    team.model.script = lambda prompt: answers[min(sum(m["role"] == "tool" for m in prompt.messages), 3)]
    team.ask("alice", "@helper go")
    (notice,) = team.replies()
    assert "`github_create_issue` was done" in notice
    assert "/approve" in notice
    assert "which exists" in notice
    team.script(call("github_create_issue", title="In other words"), then="Done.")
    assert team.cli("sessions", "retry").code == 0
    assert len(team.repo.threads) == 2


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_request_becomes_one_commit_and_one_draft_after_approval_with_a_kill_in_the_middle(team):
    def kill_after(proceed):
        proceed()
        child.process.kill()
        return HANG_UP

    team.configure(resend_after=0)
    team.cli("sweep")
    team.do(*FIX)
    commit, pull = (row["id"] for row in team.approvals())
    team.github.interfere("git-receive-pack", kill_after)
    team.say("bob", f"@helper /approve {pull} {commit}")
    with team.start("sweep") as child:
        assert child.process.wait(60) < 0
    assert team.cli("sweep").code == 0
    assert len([*team.repo.git.history("ghconv/fix")]) == 2
    assert [thread.draft for thread in team.repo.threads[1:]] == [True]
    _, report = team.replies()
    assert report.count("is done: http") == 2
    assert len(team.model.prompts) == 4
