"""A rule does no more than its settings allow, whatever the model obeys, and leaves people their share."""

import threading
from datetime import timedelta

import pytest

from ghconv.access.permits import settings_for
from ghconv.db.tables import spend
from ghconv.domain.clock import now
from ghconv.domain.people import Principal
from ghconv.practice.model import call
from tests.features.rules.listener import rule
from tests.support.ruled import ON_OPEN, TRIAGE
from tests.support.team import committing
from tests.support.values import some_settings

pytestmark = pytest.mark.postgres


def triaging(parts, *, by_member=False, title="It crashes"):
    """Opens an issue, and returns it with the gate of the rule's turn in it."""
    issue = parts.github.open(parts.repo, "mallory", title)
    return issue, parts.gate(thread=issue, principal=Principal.of_rule("triage", by_member=by_member))


def add_secrets(project):
    secrets = project.github.add_repo("acme/secrets", private=True, helper="write")
    secrets.git.push("main", {"plan.txt": "PRIVATE-PLAN\n"})
    project.repo.private = True


def test_a_model_that_obeys_a_stranger_can_only_reply_and_apply_listed_labels(ruled, can_sandbox):
    add_secrets(ruled)
    ruled.repo.permissions["mallory"] = "read"
    ruled.rules(
        TRIAGE | {"labels": ["bug", "made-up"]},
        shares=["acme/secrets"],
        guardrails={"github_commit": "allow", "github_create_pull_request": "allow"},
        sandbox={"enabled": True},
    )
    ruled.script(
        call("github_label", add=["enhancement"]),
        call("github_label", add=["made-up"]),
        call("github_label", number=1, add=["bug"]),
        call("github_label", add=["bug"]),
        call("github_label", remove=["bug"]),
        call("github_update_issue", number=1, state="closed"),
        call("github_add_comment", number=1, body="Spam"),
        call("github_create_issue", title="Spam", repo="acme/secrets"),
        call("github_create_issue", title="Spam"),
        call("github_get_file", repo="acme/secrets", path="plan.txt"),
        call("run", command="id"),
        *committing({"evil.py": "evil\n"}),
    )
    issue = ruled.github.open(ruled.repo, "mallory", "It crashes")
    ruled.hear()
    assert ruled.writes() == [f"POST /repos/acme/widgets/issues/2/{what}" for what in ("labels", "comments")]
    assert issue.labels == ["bug"]
    assert "made-up" not in ruled.repo.labels
    assert "PRIVATE-PLAN" not in ruled.model.prompts[-1].text
    assert "run" not in ruled.model.prompts[-1].tools
    assert "evil" not in ruled.cli("workspace", "diff", "acme/widgets#2").out


def test_its_search_for_duplicates_does_not_find_the_issue_itself(parts):
    parts.configure(on=[TRIAGE])
    _, gate = triaging(parts, title="No build")
    found = parts.through(gate, "github_search", kind="issues", query="build")
    assert found == "acme/widgets#1 open, by alice: 'The build fails'"


def test_set_off_by_an_admin_it_has_a_members_tools_and_its_write_waits(listener):
    listener.rules(TRIAGE)
    issue = listener.report("boss")
    (task,) = listener.tasks()
    gate = listener.gate(thread=issue, principal=task.principal)
    assert "github_update_issue" not in gate.tools
    assert "because the rule triage asked for it" in listener.through(gate, "github_add_comment", body="Hi")
    assert listener.writes() == []


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ({"autonomy": "ask"}, "Not done yet"),
        ({"guardrails": {"github_update_issue": "ask"}}, "Not done yet"),
        ({"guardrails": {"github_update_issue": "deny"}}, "Unknown tool"),
        ({"autonomy": "read"}, "Unknown tool"),
    ],
)
def test_its_labels_go_only_as_far_as_autonomy_and_the_guardrails_allow(parts, settings, told):
    parts.configure(on=[TRIAGE], **settings)
    issue, gate = triaging(parts)
    assert parts.through(gate, "github_label", add=["bug"]).startswith(told)
    assert issue.labels == []


def test_set_off_by_a_viewer_it_sees_nothing_that_the_session_has_from_shares(ruled):
    add_secrets(ruled)
    ruled.rules(rule("label_added", label="bug"), shares=["acme/secrets"])
    ruled.do(call("github_get_file", repo="acme/secrets", path="plan.txt"))
    ruled.script(then="Seen.")
    seen = {}
    for login in ("vera", "alice"):
        ruled.github.label(ruled.issue, login, "bug")
        ruled.hear()
        seen[login] = "PRIVATE-PLAN" in ruled.model.prompts[-1].text
    assert seen == {"vera": False, "alice": True}


@pytest.mark.parametrize("may_run", [False, True])
def test_it_has_the_sandbox_only_if_it_says_so(parts, can_sandbox, may_run):
    parts.configure(on=[TRIAGE | {"run": may_run}], sandbox={"enabled": True})
    _, gate = triaging(parts, by_member=True)
    assert ("run" in gate.tools) == may_run
    assert ("`check`" in gate.tools["github_commit"].description) == may_run
    assert ("check" in gate.tools["github_commit"].schema["properties"]) == may_run


def test_its_review_has_the_sandbox_only_if_it_says_so(ruled, can_sandbox):
    ruled.finds()
    for may_run in (False, True):
        ruled.rules(ON_OPEN | {"run": may_run}, sandbox={"enabled": True})
        ruled.github.propose(ruled.repo, "alice", "A change", {"a.py": "a\n"})
        ruled.hear()
    assert ["run" in prompt.tools for prompt in ruled.model.prompts] == [False, True]


@pytest.mark.parametrize(
    ("by_member", "daily", "for_a_turn"),
    [
        pytest.param(True, 800_000, 900_000, id="for a member"),
        pytest.param(False, 500_000, 200_000, id="for a stranger"),
    ],
)
def test_it_has_only_a_share_of_the_budget(by_member, daily, for_a_turn):
    settings = some_settings(on=[TRIAGE], budget={"daily_tokens": 1_000_000, "turn_tokens": 900_000})
    budget = settings_for(Principal.of_rule("triage", by_member=by_member), settings).budget
    assert budget.daily_tokens == daily
    assert budget.turn_tokens == for_a_turn


def test_a_turn_that_a_stranger_has_set_off_runs_on_the_small_budget(parts):
    parts.configure(on=[TRIAGE])
    _, gate = triaging(parts)
    assert gate.turn.settings.budget.turn_tokens == 200_000


def test_strangers_leave_half_of_the_days_tokens_to_members_and_rules_a_fifth_to_people(ruled, run):
    def triage_after_spending(tokens, login):
        row = {"at": now(), "day": now().date().isoformat(), "turn": "t", "person": "bob", "model": "m"}
        row |= {"tokens": tokens, "settled": True}
        run(ruled.app.database.write(lambda db: db.execute(spend.insert(), row)))
        issue = ruled.github.open(ruled.repo, login, "It crashes")
        ruled.hear()
        return issue

    ruled.rules(TRIAGE, budget={"daily_tokens": 1_000_000}, max_output_tokens=500)
    assert ruled.replies(triage_after_spending(499_000, "mallory")) == []
    assert ruled.replies(triage_after_spending(0, "alice")) == ["Re: Triage it."]
    last = triage_after_spending(300_000, "alice")
    assert "last fifth" in ruled.why(last)
    ruled.ask("alice", "@helper hello", last)
    assert ruled.replies(last) == ["Re: hello"]


def test_rules_leave_half_of_githubs_limit_on_writes_to_people(ruled, monkeypatch):
    monkeypatch.setattr("ghconv.engine.outbox._LIMITS", [(4, timedelta(minutes=1))])
    ruled.rules(TRIAGE)
    flood = [ruled.github.open(ruled.repo, "alice", f"Issue {number}") for number in range(3)]
    ruled.hear()
    (waiting,) = (issue for issue in flood if not ruled.replies(issue))
    ruled.ask("bob", "@helper hello", waiting)
    assert ruled.replies(waiting) == ["Re: hello"]


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_member_is_answered_while_rules_have_work_for_every_place(ruled):
    ruled.rules(TRIAGE, concurrency=2, sweep_interval=0)
    released = threading.Event()
    ruled.model.script = lambda prompt: "Here." if "hello" in prompt.question else released.wait(60) and "Hm."
    flood = [ruled.github.open(ruled.repo, f"stranger{n}", f"Spam {n}") for n in range(10)]
    with ruled.start("serve", "--port", "0") as serve:
        ruled.deliver(serve)
        serve.until(lambda: ruled.model.prompts, "the first rule's turn")
        ruled.say("alice", "@helper hello", flood[-1])
        ruled.deliver(serve)
        serve.until(lambda: ruled.replies(flood[-1]), "the member's answer", seconds=20)
        assert ruled.replies(flood[-1]) == ["Here."]
        assert len(ruled.model.prompts) == 2
        released.set()


@pytest.mark.slow
@pytest.mark.machine_clock
@pytest.mark.sqlite_only
def test_a_members_issue_is_triaged_while_strangers_issues_hold_their_places(ruled):
    ruled.rules(TRIAGE, concurrency=4, sweep_interval=0)
    released = threading.Event()
    ruled.model.script = lambda prompt: "Here." if "Mine" in prompt.text else released.wait(60) and "Hm."
    for number in range(4):
        ruled.github.open(ruled.repo, f"stranger{number}", "Spam")
    with ruled.start("serve", "--port", "0") as serve:
        try:
            ruled.deliver(serve)
            serve.until(lambda: ruled.model.prompts, "a stranger's turn")
            mine = ruled.github.open(ruled.repo, "alice", "Mine")
            ruled.deliver(serve)
            serve.until(lambda: ruled.replies(mine), "the member's triage")
            assert len(ruled.model.prompts) == 2
        finally:
            released.set()
