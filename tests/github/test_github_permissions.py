"""Fine-grained tokens and Apps that lack a permission."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call

ENOUGH = {
    "issues": "write",
    "pull_requests": "write",
    "contents": "write",
    "statuses": "read",
    "actions": "read",
}


@pytest.fixture
def team(team):
    team.repo.private = True
    answer = team.model.script
    team.model.script = lambda p: call("report_ready") if p.tools == ["report_ready"] else answer(p)
    return team


@pytest.fixture
def pull(team):
    return team.github.propose(team.repo, "bob", "Change", {"a.py": "x = 1\n"})


def with_token(team, **changes):
    permissions = {name: level for name, level in (ENOUGH | changes).items() if level}
    team.configure(token=team.github.add_fine_grained_token("helper", **permissions))


def with_app(team, **changes):
    app = team.become_an_app()
    app.permissions = {name: level for name, level in (app.permissions | changes).items() if level}


def failures(team):
    return {
        row["check"]: row["detail"] for row in team.cli("doctor", "--json").json if row["result"] == "failure"
    }


def test_doctor_tries_a_tokens_writes_and_changes_nothing(team):
    with_token(team)
    assert failures(team) == {}
    assert [response.status for request, response in team.github.log if request.json] == [422] * 3
    assert (team.repo.threads, list(team.repo.git.branches)) == ([team.issue], ["main"])


@pytest.mark.parametrize("credential", [with_token, with_app])
@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"issues": "read"}, "Issues (read and write)"),
        ({"issues": None}, "Issues (read and write)"),
        ({"pull_requests": "read"}, "Pull requests (read and write)"),
        ({"contents": "read"}, "Contents (read and write)"),
        ({"statuses": None, "actions": None}, "Commit statuses (read), Actions (read)"),
    ],
)
def test_doctor_names_exactly_what_is_missing(team, credential, changes, named):
    credential(team, **changes)
    assert f"grant {named}." in failures(team)["acme/widgets"]


def test_a_token_that_can_only_read_a_public_repository_fails(team):
    team.repo.private = False
    team.configure(token=team.github.add_fine_grained_token("helper"))
    assert "lacks issues: write, pull_requests: write, contents: write on" in failures(team)["acme/widgets"]


@pytest.mark.parametrize("credential", [with_token, with_app])
@pytest.mark.parametrize(
    ("changes", "settings"),
    [
        ({"contents": "read"}, {"autonomy": "read"}),
        ({"contents": "read"}, {"repo": {"acme/*": {"guardrails": {"github_commit": "deny"}}}}),
        (
            {"statuses": None, "actions": None},
            {"guardrails": {"github_get_checks": "deny", "github_get_job_log": "deny"}},
        ),
    ],
)
def test_what_the_settings_do_not_use_is_not_needed(team, credential, changes, settings):
    credential(team, **changes)
    team.configure(**settings)
    assert failures(team) == {}


def test_reading_contents_is_needed_even_when_nothing_is_written(team):
    with_token(team, contents=None)
    team.configure(autonomy="read")
    assert "grant Contents (read)." in failures(team)["acme/widgets"]


def test_an_account_that_only_replies_to_listed_people_needs_no_write_access(team):
    team.repo.permissions["helper"] = "read"
    team.configure(autonomy="read", allowed_senders=["alice"])
    assert failures(team) == {}


@pytest.mark.parametrize("credential", [with_token, with_app])
def test_no_permission_is_needed_for_what_is_switched_off(team, credential):
    team.repo.has_pulls = False
    credential(team, pull_requests=None)
    assert failures(team) == {}


def test_another_refusal_is_not_taken_for_a_missing_permission(team):
    team.github.interfere("/actions/runs", Response(403, {"message": "user should be the owner of the repo"}))
    assert (failures(team), team.writes()) == ({}, [])


def test_a_refusal_names_the_permission(team, pull):
    with_token(team, contents=None)
    assert "the permission Contents (read)." in team.use("github_get_file", path="README.md")


def test_without_checks_actions_results_and_logs_are_read_by_commit(team, pull):
    with_token(team)
    team.github.add_check(team.github.propose(team.repo, "bob", "Other", {"b": "c"}), "elsewhere", "failure")
    team.github.add_check(pull, "lint", "success", workflow="Lint")
    job = team.github.add_check(pull, "test", "failure", log="ZeroDivisionError")
    assert team.use("github_get_checks", thread=pull).splitlines()[1:-1] == [
        "[Annotations, and checks by apps other than GitHub Actions, could not be read: only a classic token "
        "or an App with read on Checks can see them.]",
        "test: failure",
        "  Failed steps: Run test",
        f"  Log: github_get_job_log with job_id {job.id}",
        "lint: success",
    ]
    assert "ZeroDivisionError" in team.use("github_get_job_log", thread=pull, job_id=job.id)


@pytest.mark.parametrize(
    ("credential", "changes", "unread"),
    [
        (with_token, {}, "apps other than GitHub Actions"),
        (with_token, {"actions": None}, "needs read on Actions"),
        (with_token, {"statuses": None}, "needs read on Commit statuses"),
        (with_app, {"statuses": None}, "needs read on Commit statuses"),
    ],
)
@pytest.mark.parametrize("green_jobs", [0, 1])
def test_what_could_not_be_read_is_neither_success_nor_none(
    team, pull, credential, changes, unread, green_jobs
):
    credential(team, **changes)
    for _ in range(green_jobs):
        team.github.add_check(pull, "lint", "success")
    assert team.cli("prs", "checks", "acme/widgets#2", "--json").json["state"] == "unknown"
    said = team.cli("prs", "checks", "acme/widgets#2").err
    assert (unread in said, "has no checks" in said) == (True, False)


def test_when_no_check_can_be_read_the_advice_can_be_followed(team, pull):
    with_token(team, actions=None, statuses=None)
    result = team.cli("prs", "checks", "acme/widgets#2")
    assert (result.code, "read on Actions and Commit statuses" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("runs", "listed"),
    [
        ([{"status": "completed", "conclusion": "startup_failure"}], [("CI", "startup_failure")]),
        ([{"status": "queued"}], [("CI", "queued")]),
        ([{"id": 2, "conclusion": "success"}, {"conclusion": "cancelled"}], [("CI", "success")]),
    ],
)
def test_a_workflows_latest_run_counts_even_with_no_jobs(team, pull, runs, listed):
    with_token(team)
    rows = [{"id": 1, "workflow_id": 9, "name": "CI"} | run for run in runs]
    team.github.interfere("/actions/runs$", Response(200, {"workflow_runs": rows}))
    team.github.interfere("/jobs$", Response(200, {"jobs": []}))
    checks = team.cli("prs", "checks", "acme/widgets#2", "--json").json["checks"]
    assert [(check["name"], check["state"]) for check in checks] == listed


def test_a_member_waits_and_is_not_refused_until_the_app_may_see_members(team, later):
    app = team.become_an_app()
    del app.permissions["members"]
    team.configure(allowed_orgs=["acme"])
    team.ask("alice", "@helper hello")
    assert (team.verdicts(), team.replies()) == (["wait"], [])
    app.permissions["members"] = "read"
    later(minutes=2)
    team.work()
    assert team.replies() == ["Re: hello"]


def test_a_token_made_before_members_was_granted_turns_no_member_away(team):
    app = team.become_an_app()
    del app.permissions["members"]
    team.configure(allowed_orgs=["acme"])

    def grant_meanwhile(proceed):
        response = proceed()
        app.permissions["members"] = "read"
        return response

    team.cli("sweep")  # The first sweep only notes the time.
    team.github.interfere("access_tokens", grant_meanwhile)
    team.say("alice", "@helper hello")
    team.cli("sweep")
    assert team.replies() == ["Re: hello"]


def test_a_fine_grained_token_without_members_refuses_nobody_and_fails_doctor(team):
    with_token(team)
    team.configure(allowed_orgs=["acme"])
    team.ask("alice", "@helper hello")
    assert (team.verdicts(), "read on Members" in failures(team)["organisation acme"]) == (["wait"], True)


@pytest.mark.parametrize("credential", [with_token, with_app])
def test_with_members_a_stranger_is_still_a_stranger(team, credential):
    credential(team, members="read")
    team.configure(allowed_orgs=["acme"])
    team.ask("bob", "@helper hello")
    assert team.verdicts() == ["refuse"]


def test_a_public_membership_does_not_hide_that_a_token_lacks_members(team):
    team.github.user("helper").is_public_member = True
    team.configure(allowed_orgs=["acme"])
    with_token(team)
    assert "read on Members" in failures(team)["organisation acme"]
    team.ask("alice", "@helper why?")
    assert team.replies() == []  # She is not refused, and waits.


@pytest.mark.parametrize(("level", "result"), [("read", "warning"), ("write", "ok")])
def test_doctor_sees_whether_a_token_may_write_to_discussions(team, level, result):
    team.repo.has_discussions = True
    with_token(team, discussions=level)
    results = {row["check"]: row["result"] for row in team.cli("doctor", "--json").json}
    assert results["discussions of acme/widgets"] == result
    assert team.repo.discussions == []
