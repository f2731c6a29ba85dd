"""CI's results and logs, also for a credential that may read only some of them."""

import pytest

from ghconv.domain.checks import Check, Checks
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


@pytest.mark.parametrize("credential", [with_app, with_token])
def test_each_job_tells_what_has_started_it(parts, api, pull, credential):
    credential(parts)
    parts.github.add_check(pull, "ours", "success")
    parts.github.add_check(pull, "theirs", "success").in_fork = True
    parts.github.add_branch_check(parts.repo, pull.head, "pushed", "success")
    checks = api.checks(REPO, pull.head_sha).items
    assert {check.name: (check.run.event, check.run.from_fork) for check in checks} == {
        "ours": ("pull_request", False),
        "theirs": ("pull_request", True),
        "pushed": ("push", False),
    }


@pytest.mark.parametrize(
    ("conclusion", "state"),
    [
        *((name, "success") for name in ("success", "neutral", "skipped")),
        *((name, "failure") for name in ("failure", "timed_out", "cancelled", "action_required", "stale")),
        *((name, "pending") for name in ("queued", "in_progress", "waiting", "requested", "pending")),
    ],
)
def test_what_each_state_of_a_check_counts_as(conclusion, state):
    check = Check(name="test", state=conclusion)
    assert Checks("abc", (check,)).state == state
    assert check.has_ended == (state != "pending")


@pytest.mark.parametrize(
    ("credential", "changes", "may_hide"),
    [
        (with_app, {}, False),
        (with_app, {"actions": None}, True),
        (with_app, {"statuses": None}, True),
        (with_token, {}, False),
        (with_token, {"actions": None}, True),
        (with_token, {"statuses": None}, True),
    ],
)
def test_a_missing_permission_may_hide_failures(parts, api, pull, credential, changes, may_hide):
    credential(parts, **changes)
    assert api.checks(REPO, pull.head_sha).may_hide_failures == may_hide


def test_a_list_that_was_cut_may_hide_failures(parts, api, pull):
    parts.github.add_check(pull, "lint", "success")
    parts.github.add_check(pull, "test", "success")
    assert api.checks(REPO, pull.head_sha, max_results=1).may_hide_failures


def test_a_workflow_that_waits_for_its_turn_keeps_its_commit_from_passing(parts, api, pull):
    parts.repo.statuses.append((pull.head_sha, "deploy", "success"))
    run = {"id": 1, "name": "CI", "status": "pending"}
    parts.github.interfere("/actions/runs$", Response(200, {"workflow_runs": [run]}))
    assert api.checks(REPO, pull.head_sha).state == "pending"


@pytest.mark.parametrize(
    ("later", "later_repository", "state"),
    [
        pytest.param("success", 7, "success", id="passed since"),
        pytest.param("skipped", 7, "failure", id="skipped since"),
        pytest.param("success", 8, "failure", id="passed in a fork's run"),
    ],
)
def test_a_failure_is_outdated_only_by_a_later_result_of_its_own_workflow(
    parts, api, pull, later, later_repository, state
):
    def run(number, repository):
        places = {"head_repository": {"id": repository}, "repository": {"id": 7}}
        return {"id": number, "workflow_id": 9, "conclusion": "success"} | places

    def job(number, conclusion):
        ended = {"status": "completed", "conclusion": conclusion}
        return {"id": number, "name": "title", "html_url": f"/actions/runs/{number}/job/{number}"} | ended

    runs, jobs = [run(1, 7), run(2, later_repository)], [job(1, "failure"), job(2, later)]
    parts.github.interfere("/actions/runs$", Response(200, {"workflow_runs": runs}))
    parts.github.interfere("/check-runs$", Response(200, {"check_runs": jobs}))
    assert api.checks(REPO, pull.head_sha).state == state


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
