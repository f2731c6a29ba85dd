"""A rule acts from the time that it was written, and a schedule once for the times that have come."""

import pytest

from ghconv.features.rules.schedule import follow_schedules
from ghconv.ops.serve import tidy
from tests.features.rules.listener import HOURLY, rule
from tests.support.ruled import CI, TRIAGE

pytestmark = pytest.mark.postgres


def test_what_came_before_the_rule_sets_nothing_off_and_status_says_so(by_either):
    by_either.rules()
    github = by_either.github
    issue = github.open(by_either.repo, "mallory", "Early")
    github.label(by_either.issue, "alice", "bug")
    by_either.fail(github.propose(by_either.repo, "alice", "Early", {"a.py": "a\n"}))
    by_either.rules_unheard(TRIAGE, CI, rule("label_added", label="bug"), rule("pull_request_opened"))
    by_either.notice()
    assert by_either.times_set_off() == 0
    assert "this came before the rule did" in by_either.reasons(issue)
    passed_over = "the rule triage: It has passed over events, the latest in acme/widgets#2"
    assert any(problem.startswith(passed_over) for problem in by_either.problems())


@pytest.mark.machine_clock
def test_what_came_after_the_rule_was_written_counts_though_no_worker_had_seen_the_rule(listener):
    listener.transport = "sweep"
    listener.rules()
    listener.configure(on=[TRIAGE])
    issue = listener.github.open(listener.repo, "mallory", "It crashes")
    listener.later(minutes=5)
    listener.sweep()
    assert listener.times_set_off(issue) == 1


def test_a_rule_that_was_taken_out_and_put_back_ignores_the_time_between(listener):
    listener.rules(TRIAGE)
    listener.configure(on=[])
    listener.github.open(listener.repo, "mallory", "Between")
    listener.later(seconds=5)
    listener.run(tidy(listener.app))
    listener.configure(on=[TRIAGE])
    listener.notice()
    assert listener.times_set_off() == 0


def test_a_schedule_counts_the_times_that_it_missed_once(listener):
    listener.rules()
    listener.rules(HOURLY)
    for hours, times in ((0, 0), (1, 1), (0, 1), (5, 2), (0, 2)):
        listener.hours_pass(hours)
        assert listener.times_set_off(listener.issue) == times


def test_the_times_that_wait_for_their_verdicts_count_once(listener):
    listener.rules(HOURLY)
    for _ in range(3):  # As while ghconv is paused.
        listener.later(hours=1)
        listener.run(follow_schedules(listener.app.database, listener.app.access))
    listener.decide()
    assert listener.times_set_off() == 1
    assert listener.reasons(listener.issue).count("a later time has taken its place") == 2


def test_a_schedule_runs_on_in_a_renamed_repository(listener):
    listener.rules(HOURLY, allowed_repos=["acme/*"])
    listener.github.rename(listener.repo, "acme/gadgets")
    listener.hours_pass(1)
    assert listener.times_set_off(listener.issue) == 1
    assert listener.problems() == []
