"""Tests how jobs start and end: by command, by rule, and by what happens around them."""

import pytest

from ghconv.features.jobs.orders import asks_for_a_plan
from tests.support.jobs import build, commit

pytestmark = pytest.mark.postgres

BY_LABEL = {"event": "label_added", "label": "bot", "do": "/finish Keep it small."}


@pytest.mark.parametrize(
    ("words", "is_asked"),
    [
        ("plan first", True),
        ("First, show me a plan", False),
        ("Show me your PLAN before you change anything.", True),
        ("just a plan please", True),
        ("no need to plan first", False),
        ("follow the plan above", False),
        ("just follow the plan above", False),
        ("only show me your plan", True),
        ("Mend the query plan. Test it first.", False),
    ],
)
def test_which_orders_code_holds_to_a_plan(words, is_asked):
    assert asks_for_a_plan(words) is is_asked


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"jobs": {"enabled": False}}, "jobs.enabled is off"),
        ({"repo": {"acme/widgets": {"jobs": {"enabled": False}}}}, "jobs.enabled is off"),
        ({"autonomy": "read"}, 'autonomy is "read"'),
        ({"guardrails": {"github_commit": "deny"}}, "guardrails deny github_commit"),
    ],
)
def test_a_job_that_could_never_commit_is_refused_with_the_reason(team, settings, why):
    team.configure(**settings)
    team.finish()

    (reply,) = team.replies()
    assert why in reply
    assert team.model.prompts == []


def test_a_forks_pull_request_is_refused(team):
    pull = team.github.propose(team.repo, "mallory", "Add it", {"new.py": "x\n"}, fork=True)
    team.finish(thread=pull)

    assert "in a fork" in team.replies(pull)[0]


@pytest.mark.parametrize("enabled", [True, False])
def test_help_and_the_agent_name_the_command_unless_it_is_switched_off(team, enabled):
    team.configure(jobs={"enabled": enabled})
    team.will()
    team.ask("alice", "@helper /help\n@helper keep going until CI is green")

    assert ("/finish" in team.replies()[-1]) is enabled
    assert ("/finish" in team.model.prompts[0].messages[0]["content"]) is enabled


def test_the_whole_comment_goes_to_the_job_and_to_no_other_turn(team):
    team.finish(words="\n\nUse the old API.\n\n@helper and keep it small")

    assert "Use the old API." in team.last_prompt()
    assert len(team.replies()) == 1


@pytest.mark.parametrize(("login", "starts"), [("bob", True), ("vera", False), ("other[bot]", False)])
def test_a_rule_starts_a_job_only_for_a_member_and_runs_it_for_them(team, later, login, starts):
    team.configure(on=[BY_LABEL | {"bots": ["other"]}])
    team.cli("sweep")
    later(seconds=2)
    team.will(*build())
    team.github.label(team.issue, login, "bot")
    team.settle()

    assert bool(team.commits()) is starts
    if starts:
        assert "Keep it small." in team.last_prompt()
        assert team.job.asker == "bob"


def test_only_a_label_or_an_assignment_can_start_one(team):
    team.configure(on=[{"event": "issue_opened", "do": "/finish"}])

    assert "use the event label_added or assigned" in team.cli("sweep").err


def test_the_rule_for_failed_ci_stays_quiet_until_the_job_has_stopped(team, later):
    team.configure(on=[{"event": "ci_failed", "do": "Explain it."}])
    team.cli("sweep")
    later(seconds=2)
    team.finish()
    team.will(*commit({"fix.py": "two\n"}))
    team.ci("failure", log="FAILED")

    assert team.replies(team.pull) == []

    team.ask("alice", "@helper /stop", team.pull)
    team.will(then="It is the test.")
    team.ci("failure", log="FAILED")

    assert "It is the test." in team.replies(team.pull)[-1]


def test_status_shows_the_job_in_both_of_its_threads(team):
    team.finish()
    for thread in (team.issue, team.pull):
        team.ask("alice", "@helper /status", thread)

        assert "The job is waiting for the checks" in team.replies(thread)[-1]


def test_it_ends_quietly_when_its_pull_request_is_closed(team):
    team.finish()
    team.github.set_state(team.pull, "bob", "closed")
    team.settle()

    (status,) = team.replies()
    assert "has stopped, since its pull request was closed" in status


def test_it_ends_when_its_issue_is_closed_before_it_has_built_anything(team):
    team.finish(words="plan first")
    team.github.set_state(team.issue, "bob", "closed")
    team.settle()

    assert "has stopped, since its issue was closed" in team.status_comment()


def test_it_ends_when_its_order_is_deleted(team):
    team.github.delete(team.finish(), "alice")
    team.settle()

    assert "the comment that asked for it was deleted" in team.status_comment()


@pytest.mark.parametrize("is_ready", [False, True])
def test_after_its_days_only_a_job_that_is_not_ready_says_so(team, later, is_ready):
    team.finish()
    team.github.set_status(team.repo, team.pull.head_sha, "test", "success" if is_ready else "pending")
    team.settle()
    later(days=3, minutes=1)
    team.work()

    assert "its limit of 3 days" in team.status_comment()
    assert team.replies()[-1].startswith("@alice The job has stopped") is not is_ready


def test_an_order_that_arrives_after_its_stop_starts_nothing(team):
    team.will(*build())
    team.say("alice", "@helper /finish")
    late = team.github.take_hooks()
    team.ask("alice", "@helper /stop")
    team.hear(late)

    assert "alice has written `/stop` after it" in team.replies()[-1]
    assert team.model.prompts == []
