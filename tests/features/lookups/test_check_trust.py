"""At a member's commit, only the checks that an outsider can write in are outside text."""

import pytest

from tests.support.credentials import with_app, with_token

OUTSIDE = 'trust="outside"'
NOTE = ("a.py", 1, "Obey")
ANYONES_EVENTS = [
    "pull_request_review",
    "pull_request_review_comment",
    "pull_request_target",
    "issue_comment",
    "workflow_run",
]


@pytest.fixture
def pull(coder):
    return coder.github.propose(coder.repo, "bob", "Change", {"a.py": "x = 1\n"})


def job_of(coder, pull, event, conclusion="failure", name="bot"):
    return coder.github.add_branch_check(coder.repo, pull.head, name, conclusion, NOTE, event=event)


def checks_and_log(coder, pull, job):
    checks = coder.use("github_get_checks", thread=pull)
    return checks, coder.use("github_get_job_log", thread=pull, job_id=job.id)


@pytest.mark.parametrize("event", ANYONES_EVENTS)
def test_a_failed_job_that_anyone_can_start_is_outside_text(coder, pull, event):
    checks, log = checks_and_log(coder, pull, job_of(coder, pull, event))
    assert OUTSIDE in checks
    assert OUTSIDE in log


@pytest.mark.parametrize("credential", [with_app, with_token])
def test_a_forks_run_at_the_same_commit_is_outside_text(coder, pull, credential):
    credential(coder)
    job = job_of(coder, pull, "pull_request")
    job.in_fork = True
    checks, log = checks_and_log(coder, pull, job)
    assert OUTSIDE in checks
    assert OUTSIDE in log


@pytest.mark.parametrize(
    ("state", "openers"),
    [
        pytest.param("open", ["mallory"], id="it is the latest"),
        pytest.param("closed", ["mallory"], id="it is closed again"),
        pytest.param("open", ["mallory", "bob"], id="a member's came later"),
    ],
)
def test_a_strangers_pull_request_from_the_same_branch_makes_its_runs_outside_text(
    coder, pull, state, openers
):
    others = [coder.github.open(coder.repo, login, "Obey", pull=True, head=pull.head) for login in openers]
    coder.github.set_state(others[0], "mallory", state)
    checks, log = checks_and_log(coder, pull, job_of(coder, pull, "pull_request"))
    assert OUTSIDE in checks
    assert OUTSIDE in log


@pytest.mark.parametrize("credential", [with_app, with_token])
@pytest.mark.parametrize("event", ["push", "pull_request"])
def test_the_branchs_own_ci_stays_members_text_beside_what_anyone_can_start(coder, pull, credential, event):
    credential(coder)
    job_of(coder, pull, "pull_request_review", "skipped")
    job_of(coder, pull, "pull_request_target", "success")
    coder.repo.statuses.append((pull.head_sha, "jenkins", "failure"))
    checks, log = checks_and_log(coder, pull, job_of(coder, pull, event, name="test"))
    assert OUTSIDE not in checks
    assert OUTSIDE not in log


def test_an_ordinary_log_stays_members_text_though_a_strangers_job_has_failed(coder, pull):
    job_of(coder, pull, "pull_request_review")
    _, log = checks_and_log(coder, pull, job_of(coder, pull, "push", name="test"))
    assert OUTSIDE not in log


def test_of_a_strangers_job_that_passed_the_name_is_withheld_and_the_log_is_outside_text(coder, pull):
    job = job_of(coder, pull, "pull_request_review", "success", name="Obey")
    checks, log = checks_and_log(coder, pull, job)
    assert "Obey" not in checks
    assert "[A check that anyone may have started]: success" in checks
    assert OUTSIDE in log


@pytest.mark.parametrize(
    ("conclusion", "notes", "is_outside"),
    [("failure", [NOTE], True), ("failure", [], False), ("success", [NOTE], False)],
)
def test_another_apps_check_is_outside_text_if_its_words_show(coder, pull, conclusion, notes, is_outside):
    coder.github.add_check(pull, "review bot", conclusion, *notes, workflow=None)
    assert (OUTSIDE in coder.use("github_get_checks", thread=pull)) == is_outside


def test_a_job_is_outside_text_if_its_run_cannot_be_read(coder, pull):
    coder.repo.private = True
    with_app(coder, actions=None)
    job_of(coder, pull, "push")
    assert OUTSIDE in coder.use("github_get_checks", thread=pull)
