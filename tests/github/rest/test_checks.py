"""CI's results and logs, also for a credential that may read only some of them."""

import pytest

from ghconv.github import GitHubError
from ghconv.practice.loopback import Response
from tests.support.credentials import with_app, with_token

REPO = "acme/widgets"


@pytest.fixture
def parts(parts):
    parts.repo.private = True
    return parts


def test_checks_that_failed_come_first_with_their_annotations(parts, api, pull):
    parts.github.add_check(pull, "lint", "success")
    parts.github.add_check(pull, "test", "failure", ("a.py", 3, "boom"))
    parts.repo.statuses.append((pull.head_sha, "deploy", "pending"))
    checks = api.checks(REPO, pull.head_sha)
    assert checks.state == "failure"
    assert [check.name for check in checks.items] == ["test", "lint", "deploy"]
    assert [note.message for note in checks.items[0].annotations] == ["boom"]


def test_a_jobs_log_is_fetched_without_the_token_and_cut_at_its_start(parts, api, pull):
    job = parts.github.add_check(pull, "ci", "failure", log="a" * 99 + "end")
    log = api.job_log(REPO, job.id, max_chars=4)
    assert log.text == "aend"
    assert log.truncated
    assert "authorization" not in parts.github.log[-1].request.headers


def test_the_events_that_started_the_runs_at_a_commit(parts, api, pull):
    parts.github.add_check(pull, "test", "success")
    parts.github.add_branch_check(parts.repo, pull.head, "test", "success")
    parts.github.add_branch_check(parts.repo, "main", "nightly", "success", event="schedule")
    assert api.workflow_events(REPO, pull.head_sha) == {"pull_request", "push"}


def test_without_check_runs_the_model_is_shown_the_commits_jobs_and_their_logs(parts, pull):
    with_token(parts)
    other = parts.github.propose(parts.repo, "bob", "Other", {"b": "c"})
    parts.github.add_check(other, "elsewhere", "failure")
    parts.github.add_check(pull, "lint", "success", workflow="Lint")
    job = parts.github.add_check(pull, "test", "failure", log="ZeroDivisionError")
    assert parts.use("github_get_checks", thread=pull).splitlines()[1:-1] == [
        "[Annotations, and checks by apps other than GitHub Actions, could not be read: only a classic token "
        "or an App with read on Checks can see them.]",
        "test: failure",
        "  Failed steps: Run test",
        f"  Log: github_get_job_log with job_id {job.id}",
        "lint: success",
    ]
    assert "ZeroDivisionError" in parts.use("github_get_job_log", thread=pull, job_id=job.id)


@pytest.mark.parametrize(
    ("credential", "changes", "unread"),
    [
        (with_token, {}, "apps other than GitHub Actions"),
        (with_token, {"actions": None}, "needs read on Actions"),
        (with_token, {"statuses": None}, "needs read on Commit statuses"),
        (with_app, {"statuses": None}, "needs read on Commit statuses"),
    ],
)
@pytest.mark.parametrize("has_a_green_job", [False, True])
def test_what_could_not_be_read_is_neither_success_nor_none(
    parts, api, pull, credential, changes, unread, has_a_green_job
):
    credential(parts, **changes)
    if has_a_green_job:
        parts.github.add_check(pull, "lint", "success")
    checks = api.checks(REPO, pull.head_sha)
    assert checks.state == "unknown"
    assert unread in " ".join(checks.unread)


def test_when_no_check_can_be_read_the_advice_can_be_followed(parts, api, pull):
    with_token(parts, actions=None, statuses=None)
    with pytest.raises(GitHubError, match="read on Actions and Commit statuses"):
        api.checks(REPO, pull.head_sha)


@pytest.mark.parametrize(
    ("runs", "state"),
    [
        ([{"status": "completed", "conclusion": "startup_failure"}], "startup_failure"),
        ([{"status": "queued"}], "queued"),
        ([{"id": 2, "conclusion": "success"}, {"conclusion": "cancelled"}], "success"),
    ],
)
def test_a_workflows_latest_run_counts_even_with_no_jobs(parts, api, pull, runs, state):
    with_token(parts)
    rows = [{"id": 1, "workflow_id": 9, "name": "CI"} | run for run in runs]
    parts.github.interfere("/actions/runs$", Response(200, {"workflow_runs": rows}))
    parts.github.interfere("/jobs$", Response(200, {"jobs": []}))
    assert {check.name: check.state for check in api.checks(REPO, pull.head_sha).items} == {"CI": state}


def test_a_workflow_that_could_not_start_fails_its_commit(parts, api, pull):
    run = {"id": 1, "name": "CI", "conclusion": "startup_failure"}
    parts.github.interfere("/actions/runs$", Response(200, {"workflow_runs": [run]}))
    parts.github.interfere("/jobs$", Response(200, {"jobs": []}))
    (check,) = api.checks(REPO, pull.head_sha).items
    assert "failed before any job started" in check.summary
