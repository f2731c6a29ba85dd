"""Writing, checking, listing and trying rules."""

import re

import pytest

from ghconv.practice.model import call
from standins.github.records import HookSetup
from tests.support.ruled import CI, ON_OPEN, TRIAGE

SAY = {"do": "Say hello."}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (SAY | {"event": "issue_open"}, "Did you mean issue_opened?"),
        (SAY | {"event": "release_published"}, "The events are issue_opened, "),
        ({"event": "issue_opened"}, "in [[on]] number 2: a rule needs event and do"),
        (TRIAGE | {"lables": ["bug"]}, "Did you mean labels?"),
        (TRIAGE | {"repo": "acme/widgets"}, "Did you mean repos?"),
        (TRIAGE | {"model": "x"}, "It belongs at the top of the file"),
        (TRIAGE | {"label": "bug"}, "The labels that it may apply go in labels"),
        (TRIAGE | {"do": "/close"}, 'the only command that a rule can give is "/review"'),
        (TRIAGE | {"do": "/review"}, "cannot start a review"),
        (TRIAGE | {"repos": ["else/where"]}, "not in allowed_repos"),
        (TRIAGE | {"name": "ci"}, "two rules have the name ci"),
        (TRIAGE | {"daily_limit": -1}, "daily_limit"),
        (SAY | {"event": "label_added"}, "needs a label"),
        (SAY | {"event": "schedule", "cron": "0 9 * * *"}, "needs a thread"),
        (SAY | {"event": "schedule", "cron": "61 * * * *", "thread": 1}, "bad minute"),
        (SAY | {"event": "schedule", "cron": "* * * * * *", "thread": 1}, "five fields"),
        (SAY | {"event": "ci_failed", "thread": "the board"}, "in full"),
        (SAY | {"event": "ci_failed", "thread": "acme/widgets#1", "repos": ["acme/*"]}, "for that one alone"),
    ],
)
def test_a_wrong_rule_is_refused_with_its_remedy(team, rule, message):
    team.configure(on=[CI, rule])
    result = team.cli("rules", "list")
    assert (result.code, message in result.err) == (2, True), result.err


def test_a_table_in_single_brackets_is_named(team):
    team.configure(on=TRIAGE)
    assert "begin each rule with [[on]]" in team.cli("rules", "list").err


def test_rules_are_read_as_people_type_them_and_get_names(team):
    typed = {
        "event": " Label_Added ",
        "do": " /Review ",
        "label": " Needs Review ",
        "labels": "bug, question",
    }
    board = SAY | {
        "event": "schedule",
        "cron": " 0  9 * * MON ",
        "thread": f"{team.github.origin}/Acme/Widgets/issues/1",
    }
    team.configure(on=[typed, typed, board])
    rules = team.cli("rules", "--json").json
    assert [rule["name"] for rule in rules] == [
        "label_added-needs-review",
        "label_added-needs-review-2",
        "schedule",
    ]
    assert (rules[0]["labels"], rules[2]["cron"], rules[2]["repos"]) == (
        ["bug", "question"],
        "0 9 * * MON",
        ["acme/widgets"],
    )


def test_the_list_has_what_each_has_done_and_spent_today(ruled):
    ruled.rules(TRIAGE, CI)
    ruled.report()
    triage, ci = ruled.cli("rules", "list", "--json").json
    assert (triage["today"], triage["calls"], triage["tokens"] > 1000, ci["today"], ci["tokens"]) == (
        1,
        1,
        True,
        0,
        0,
    )
    assert "triage\tissue_opened\tall\t1 of 50\t" in ruled.cli("rules", "list").out
    assert ruled.cli("usage", "--by", "person", "--json").json[0]["person"] == "rule:triage"


def test_trying_shows_the_labels_and_the_reply_and_writes_nothing(ruled):
    ruled.rules(TRIAGE, CI, SAY | {"event": "label_added", "label": "bug"})
    issue = ruled.report(body="@helper help me")
    ruled.github.set_state(issue, "alice", "closed")
    ruled.github.log.clear()
    before = ruled.cli("sessions", "show", "acme/widgets#2", "--json").json, ruled.cli("usage", "--json").json
    ruled.script(
        call("github_label", add=["bug"]), call("github_create_issue", title="More"), then="Which version?"
    )
    shown = ruled.cli("rules", "try", f"{ruled.github.origin}/acme/widgets/issues/2").out
    for text in (
        "Labels:  bug",
        "github_create_issue:  would wait",
        "Which version?",
        "it lacks the label bug",
    ):
        assert text in shown
    assert (ruled.writes(), issue.labels) == ([], [])
    assert (
        ruled.cli("sessions", "show", "acme/widgets#2", "--json").json,
        ruled.cli("usage", "--json").json,
    ) == before


def test_trying_a_pull_request_shows_findings_and_what_ci_would_be_told(ruled):
    ruled.inbox = ruled.github.add_repo("acme/inbox", private=True, helper="write")
    pull = ruled.propose()
    ruled.configure(on=[TRIAGE, ON_OPEN, CI], review_inbox="acme/inbox")
    tried = ruled.cli("rules", "try", "acme/widgets#2", "--no-model", "--json").json
    assert ([trial["fires"] for trial in tried], ruled.model.prompts) == ([False, True, False], [])
    ruled.fail(pull)
    finding = call("report_finding", path="new.py", line=1, severity="high", body="Zero.")
    ruled.model.script = lambda p: (
        "Why." if "report_finding" not in p.tools else "Done." if p.results else finding
    )
    _, review, ci = ruled.cli("rules", "try", "acme/widgets#2", "--json").json
    assert ([each["body"] for each in review["findings"]], ci["reply"][-4:], ruled.writes()) == (
        ["Zero."],
        "Why.",
        [],
    )


@pytest.mark.parametrize(("rules", "message"), [([], "There are no rules"), ([CI], "The rules are ci")])
def test_trying_a_rule_that_is_not_there(team, rules, message):
    team.configure(on=rules)
    result = team.cli("rules", "try", "acme/widgets#1", "--rule", "triage")
    assert (result.code, message in result.err) == (2, True)


def test_a_replay_shows_what_a_rule_would_say_to_a_saved_delivery(ruled, tmp_path):
    ruled.rules(TRIAGE)
    ruled.github.open(ruled.repo, "mallory", "It crashes")
    (hook,) = ruled.github.take_hooks()
    ruled.hear([hook])
    ruled.script(then="Said again.")
    replayed = ruled.cli("replay", hook.id, "--json").json
    assert (replayed["reply"], replayed["posted"]) == ("Said again.", False)
    assert ruled.cli("replay", hook.id, "--post", "--yes", "--json").json["answered_before"]


def diagnosis(team, check):
    team.model.script = lambda prompt: "Hello."
    (row,) = (row for row in team.cli("doctor", "--json").json if row["check"] == check)
    return row["result"], row["detail"]


@pytest.mark.parametrize(
    ("rule", "settings", "result", "words"),
    [
        (TRIAGE, {}, "ok", "up to 50 a day"),
        (TRIAGE | {"labels": ["typo"]}, {}, "warning", "has no label typo"),
        (TRIAGE, {"autonomy": "read"}, "warning", "can apply no label"),
        (TRIAGE | {"run": True}, {}, "warning", "sandbox.enabled"),
        (SAY | {"event": "assigned"}, {"handle": "other-name"}, "failure", "a person's account"),
        (
            SAY | {"event": "schedule", "cron": "0 9 * * 1", "thread": 99},
            {},
            "failure",
            "acme/widgets#99 cannot be read",
        ),
    ],
)
def test_doctor_checks_each_rule(team, rule, settings, result, words):
    team.configure(on=[rule | {"name": "it"}], **settings)
    found, detail = diagnosis(team, "rule it")
    assert (found, words in detail) == (result, True), detail


def test_doctor_knows_that_an_app_cannot_be_assigned(team):
    team.become_an_app()
    team.configure(on=[SAY | {"event": "assigned"}])
    assert "GitHub cannot assign an App" in diagnosis(team, "rule assigned")[1]


def test_doctor_knows_the_event_and_the_permission_that_a_rule_for_ci_needs(team):
    events = ["issues", "issue_comment", "pull_request", "pull_request_review", "pull_request_review_comment"]
    team.repo.private = True
    app = team.become_an_app()
    app.hook = HookSetup("https://bot.test/webhooks/github", events)
    del app.permissions["actions"]
    team.configure(guardrails={"github_get_checks": "deny", "github_get_job_log": "deny"})
    assert [diagnosis(team, check)[0] for check in ("acme/widgets", "hook of acme/widgets")] == ["ok", "ok"]
    team.configure(on=[CI])
    assert "lacks the events workflow_run" in diagnosis(team, "hook of acme/widgets")[1]
    assert "Actions (read)" in diagnosis(team, "acme/widgets")[1]


def test_why_says_that_an_issue_was_heard_before_its_rule(ruled):
    issue = ruled.report()
    ruled.rules(TRIAGE)
    assert "It was heard before there was the rule triage" in ruled.why(issue)


def test_why_does_not_say_to_ask_again_where_nobody_asked(ruled):
    ruled.later(seconds=5)
    ruled.rules(TRIAGE)
    assert "A rule acts only on what ghconv hears of" in ruled.why(ruled.issue)


def test_why_says_when_a_schedule_is_next_due(ruled):
    ruled.rules(SAY | {"event": "schedule", "cron": "0 9 29 2 *", "thread": 1})
    assert re.search(r"The rule schedule is next due here at \d{4}-02-29T09:00", ruled.why(ruled.issue))


def test_why_names_the_push_that_a_sweep_found_and_no_author(ruled):
    ruled.transport = "sweep"
    ruled.rules(SAY | {"event": "pull_request_pushed"})
    pull = ruled.propose()
    ruled.push(pull, {"b.py": "1\n"})
    assert f"unknown\tdone\tanswer: {pull.head_sha[:7]} was pushed; the rule" in ruled.why(pull)


@pytest.mark.parametrize(
    ("settings", "remedy"),
    [
        ({"on": [{"event": "pull_request_opened", "do": "@helper /review"}]}, 'Write do = "/review"'),
        ({"on": [{"event": ["issue_opened", "assigned"], "do": "Go."}]}, "a rule has one event"),
        ({"rules": [TRIAGE]}, "Begin each rule with [[on]]"),
    ],
)
def test_a_rule_as_a_newcomer_writes_it_gets_the_remedy(team, settings, remedy):
    team.configure(**settings)
    result = team.cli("rules", "list")
    assert (result.code, remedy in result.err) == (2, True), result.err


def test_why_does_not_blame_a_rule_in_a_repository_that_is_not_allowed(ruled):
    other = ruled.github.add_repo("acme/other", helper="write")
    ruled.rules(TRIAGE)
    assert "Add acme/other to allowed_repos" in ruled.why(ruled.github.open(other, "alice", "Elsewhere"))
