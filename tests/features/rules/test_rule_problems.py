"""A rule follows its repository, and `status` shows whatever it could not do."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.ruled import CI, TRIAGE

pytestmark = pytest.mark.postgres
HOURLY = {"name": "hourly", "event": "schedule", "cron": "0 * * * *", "thread": "acme/widgets#1", "do": "Go."}


def an_hour_passes(team):
    team.later(hours=1)
    team.sweep()


def test_a_schedule_runs_on_in_a_renamed_repository(ruled):
    ruled.rules(HOURLY, allowed_repos=["acme/*"])
    ruled.github.rename(ruled.repo, "acme/gadgets")
    an_hour_passes(ruled)
    assert ruled.replies() == ["Re: Go."]
    assert ruled.problems() == []


def test_a_rule_for_one_repository_misses_nothing_around_its_renaming(either_way):
    either_way.rules(TRIAGE | {"repos": ["acme/widgets"]}, allowed_repos=["acme/*"])
    either_way.github.rename(either_way.repo, "acme/gadgets")
    assert either_way.replies(either_way.report()) == ["Re: Triage it."]


@pytest.mark.parametrize(
    ("fate", "said"),
    [
        ("transferred", 'was transferred to acme/gadgets#1. Write thread = "acme/gadgets#1"'),
        ("deleted", "Its thread acme/widgets#1 cannot be read"),
        ("archived", "acme/widgets is archived"),
        ("renamed", "acme/widgets was renamed to acme/things. Put that name in allowed_repos"),
    ],
)
def test_status_and_doctor_say_why_a_schedule_cannot_reach_its_thread(ruled, fate, said):
    other = ruled.github.add_repo("acme/gadgets", **ruled.people)
    ruled.rules(HOURLY, allowed_repos=["acme/widgets", "acme/gadgets"])
    if fate == "transferred":
        ruled.github.transfer(ruled.issue, other, "boss")
    elif fate == "deleted":
        ruled.github.delete(ruled.issue, "boss")
    elif fate == "archived":
        ruled.repo.archived = True
    else:
        ruled.github.rename(ruled.repo, "acme/things")
    ruled.later(hours=1)
    ruled.cli("sweep")
    assert said in ruled.cli("status").out
    assert ruled.model.prompts == []
    assert said in ruled.cli("doctor").out


@pytest.mark.parametrize("same_number", [False, True])
def test_a_schedule_runs_on_in_the_discussion_that_its_thread_has_become(ruled, same_number):
    ruled.repo.has_discussions = True
    ruled.rules(HOURLY)
    an_hour_passes(ruled)
    discussion = ruled.github.convert(ruled.issue, "boss", same_number=same_number)
    for _ in range(2):
        an_hour_passes(ruled)
    assert ruled.replies(discussion) == ["Re: Go."] * 3
    assert ruled.replies() == ["Re: Go."]


def test_a_failure_on_the_default_branch_is_told_in_the_discussion_that_the_thread_has_become(ruled):
    ruled.repo.has_discussions = True
    ruled.rules(CI | {"thread": 1})
    discussion = ruled.github.convert(ruled.issue, "boss")
    job = ruled.github.add_branch_check(ruled.repo, "main", "test", "failure")
    ruled.github.finish_workflow(ruled.repo, job)
    ruled.notice()
    assert [reply.startswith("CI failed on `main`") for reply in ruled.replies(discussion)] == [True]


def test_a_problem_goes_and_the_schedule_runs_once_its_thread_is_mended(ruled):
    other = ruled.github.add_repo("acme/gadgets", **ruled.people)
    ruled.rules(HOURLY, allowed_repos=["acme/*"])
    moved = ruled.github.transfer(ruled.issue, other, "boss")
    an_hour_passes(ruled)
    ruled.rules(HOURLY | {"thread": "acme/gadgets#1"})
    assert ruled.problems() == []
    an_hour_passes(ruled)
    assert ruled.replies(moved)[-1] == "Re: Go."


def test_status_says_that_a_failure_on_the_default_branch_had_no_thread_to_go_to(ruled):
    ruled.rules(CI | {"thread": 1})
    ruled.github.delete(ruled.issue, "boss")
    job = ruled.github.add_branch_check(ruled.repo, "main", "test", "failure")
    ruled.github.finish_workflow(ruled.repo, job)
    ruled.notice()
    (problem,) = ruled.problems()
    assert problem.startswith("the rule ci: Its thread acme/widgets#1 cannot be read")


def test_status_shows_for_a_day_that_a_limit_has_dropped_events(ruled):
    ruled.rules(TRIAGE | {"daily_limit": 1})
    for _ in range(3):
        ruled.report("alice")
    (problem,) = ruled.problems()
    assert "the latest in acme/widgets#4, since it has reached its daily_limit of 1" in problem
    ruled.later(days=1)
    assert ruled.problems() == []


def test_status_shows_work_that_a_rule_has_given_up(ruled):
    ruled.rules(TRIAGE)
    ruled.cli("pause")
    ruled.report()
    ruled.later(days=3)
    ruled.cli("resume")
    ruled.work()
    (problem,) = ruled.problems()
    assert "Its work in acme/widgets#2 is not done, since it has waited for over 2 days" in problem


def test_status_shows_what_a_new_rule_has_passed_over_while_ghconv_was_down(ruled):
    ruled.rules()
    ruled.github.open(ruled.repo, "mallory", "Between two savings")
    ruled.later(seconds=5)
    ruled.github.interfere("/issues$|/pulls$", Response(304), times=2)
    ruled.sweep()  # A file's time ignores the test's clock, so this stands for the last saving.
    ruled.configure(on=[TRIAGE])
    ruled.notice()
    (problem,) = ruled.problems()
    assert problem.startswith("the rule triage: It has passed over events, the latest in acme/widgets#2")


def test_status_shows_a_label_that_github_has_refused_a_rule(ruled):
    ruled.rules(TRIAGE)
    ruled.repo.labels = ["bug"]
    ruled.script(call("github_label", add=["bug"]), then="Hello.")
    ruled.github.interfere("POST .*/labels$", Response(403, {"message": "Not for you"}))
    ruled.report()
    (problem,) = ruled.problems()
    assert problem.startswith("acme/widgets#2, github_label")


def test_a_request_that_pauses_after_an_error_is_not_running_and_can_be_retried_at_once(ruled):
    answer, ruled.model.script = ruled.model.script, lambda _: Response(500)
    ruled.ask("alice", "@helper hello")
    assert ruled.cli("status", "--json").json["queue"] == {"waiting": 1}
    assert "acme/widgets#1 (will be tried again)" in ruled.cli("status").out
    ruled.model.script = answer
    assert ruled.cli("sessions", "retry").code == 0
    assert ruled.replies()[-1] == "Re: hello"


@pytest.mark.machine_clock
@pytest.mark.sqlite_only
def test_status_shows_a_refused_change_of_the_settings_until_it_is_mended(ruled):
    with ruled.start("sweep", "--loop", "--interval", "0.05") as loop:
        loop.until(lambda: "first sweep" in loop.output, "the start")
        ruled.configure(guardrails={"github_comit": "deny"})
        (problem,) = loop.until(ruled.problems, "the problem")
        assert problem.startswith("the settings: The change is refused")
        assert "Did you mean github_commit?" in problem
        ruled.configure(guardrails=None)
        loop.until(lambda: not ruled.problems(), "its end")
