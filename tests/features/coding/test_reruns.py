"""A failed job at a pull request's head can be run again, twice at most."""

import pytest

from ghconv.practice.loopback import HANG_UP, Response
from ghconv.practice.model import call
from standins.github.server import stored_then
from tests.support.credentials import with_app, with_token
from tests.support.models import in_order

RERUN = "POST .*/rerun$"


@pytest.fixture
def pull(coder):
    return coder.github.propose(coder.repo, "bob", "Change", {"a.py": "x = 1\n"})


@pytest.fixture
def job(coder, pull):
    return coder.github.add_check(pull, "test", "failure")


def rerun(coder, pull, job):
    return coder.use("github_rerun", thread=pull, job_id=job.id)


def is_offered(coder, thread):
    with coder.turn(thread=thread) as gate:
        return "github_rerun" in gate.tools


def fail_again(coder):
    job = coder.repo.check_runs[0]
    job.conclusion = "failure"
    return job


@pytest.mark.parametrize("credential", [None, with_app, with_token])
def test_a_failed_job_is_queued_again(coder, pull, job, credential):
    if credential:
        credential(coder, actions="write")
    assert rerun(coder, pull, job).startswith("Done")
    assert "test: queued" in coder.use("github_get_checks", thread=pull)


@pytest.mark.parametrize("credential", [with_app, with_token])
def test_it_is_not_offered_without_write_on_actions(coder, pull, credential):
    credential(coder)
    assert not is_offered(coder, pull)


def test_it_is_not_offered_in_an_issue(coder):
    assert not is_offered(coder, coder.issue)


@pytest.mark.parametrize(("credential", "trials"), [(with_app, 0), (with_token, 1)])
def test_the_permission_costs_one_request_at_most_and_changes_nothing(coder, pull, job, credential, trials):
    credential(coder, actions="write")
    assert is_offered(coder, pull)
    assert is_offered(coder, pull)
    assert len(coder.requests("/actions/")) == trials
    assert coder.repo.check_runs == [job]


def test_a_token_that_passed_the_trial_and_is_then_refused_is_not_offered_it_again(coder, pull, job):
    with_token(coder)
    coder.github.interfere(RERUN, Response(404, {"message": "Not Found"}))
    assert "Actions (read and write)" in rerun(coder, pull, job)
    assert not is_offered(coder, pull)


def test_a_check_is_run_again_twice_at_one_head_and_anew_at_the_next(coder, pull, job):
    rerun(coder, pull, job)
    rerun(coder, pull, fail_again(coder))
    assert "run again twice" in rerun(coder, pull, fail_again(coder))
    assert len(coder.repo.jobs_run_again) == 2
    coder.github.push(pull, {"a.py": "x = 2\n"})
    assert rerun(coder, pull, coder.github.add_check(pull, "test", "failure")).startswith("Done")


def test_neither_a_refusal_nor_another_check_counts(coder, pull, job):
    other = coder.github.add_check(pull, "lint", "failure", workflow="Lint")
    rerun(coder, pull, other)
    rerun(coder, pull, job)
    coder.github.interfere(RERUN, Response(403, {"message": "This workflow is already running"}))
    assert "Wait until all the jobs" in rerun(coder, pull, fail_again(coder))
    assert rerun(coder, pull, fail_again(coder)).startswith("Done")


@pytest.mark.parametrize(
    ("change", "why"),
    [
        (lambda c, pull, job: setattr(job, "conclusion", "success"), "has not failed"),
        (lambda c, pull, job: c.github.push(pull, {"b": "c"}), "no job"),
        (lambda c, pull, job: c.github.add_check(pull, "slow", "in_progress"), "have ended"),
        (lambda c, pull, job: c.github.set_state(pull, "bob", "closed"), "is closed"),
    ],
)
def test_what_cannot_be_run_again(coder, pull, job, change, why):
    change(coder, pull, job)
    assert why in rerun(coder, pull, job)
    assert not coder.repo.jobs_run_again


@pytest.mark.parametrize(("field", "value"), [("event", "pull_request_review"), ("in_fork", True)])
def test_a_job_that_a_stranger_may_have_started_waits_for_approval(coder, pull, job, field, value):
    setattr(job, field, value)
    assert "waiting for a person's approval" in rerun(coder, pull, job)
    assert not coder.repo.jobs_run_again
    assert coder.approve_all().startswith("done")
    assert coder.repo.jobs_run_again == [job]


def test_an_approval_that_comes_after_a_push_runs_nothing(coder, pull, job):
    coder.configure(guardrails={"github_rerun": "ask"})
    rerun(coder, pull, job)
    coder.github.push(pull, {"a.py": "x = 2\n"})
    assert "no longer the head" in coder.approve_all()
    assert not coder.repo.jobs_run_again


def a_failed_job_and_a_model_that_reruns_it(team):
    pull = team.github.propose(team.repo, "bob", "Change", {"a.py": "x = 1\n"})
    in_order(team, call("github_rerun", job_id=team.github.add_check(pull, "test", "failure").id), "Done.")
    return pull


@pytest.mark.parametrize(("fault", "requests"), [(stored_then(Response(502)), 1), (Response(502), 2)])
def test_a_job_is_run_again_once_whether_its_request_or_the_answer_is_lost(team, later, fault, requests):
    pull = a_failed_job_and_a_model_that_reruns_it(team)
    team.github.interfere(RERUN, fault)
    team.ask("alice", "@helper run it again", pull)
    later(minutes=2)
    team.work()
    assert len(team.requests("/rerun")) == requests
    assert len(team.repo.jobs_run_again) == 1
    assert team.model.prompts[-1].results[0].startswith("Done")


@pytest.mark.slow
def test_a_job_is_not_run_again_twice_after_a_kill(team):
    team.configure(resend_after=0)
    pull = a_failed_job_and_a_model_that_reruns_it(team)
    team.cli("sweep")

    def kill_once_it_has_failed_again(proceed):
        proceed()
        fail_again(team)
        child.process.kill()
        return HANG_UP

    team.github.interfere(RERUN, kill_once_it_has_failed_again)
    team.say("alice", "@helper run it again", pull)
    with team.start("sweep") as child:
        assert child.process.wait(60) < 0
    assert team.cli("sweep").code == 0
    assert len(team.requests("/rerun")) == 1
    assert team.model.prompts[-1].results[0].startswith("Done")
