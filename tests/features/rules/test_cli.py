"""The operator lists, tries and replays rules, and `why` and `status` explain them."""

import re

import pytest

from ghconv.ops.serve import tidy
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.features.rules.listener import HOURLY, rule
from tests.support.ruled import CI, ON_OPEN, TRIAGE


def test_the_list_has_what_each_has_done_today_and_a_replay_what_it_would_say(ruled):
    ruled.rules(TRIAGE, CI)
    ruled.github.open(ruled.repo, "mallory", "It crashes")
    (hook,) = ruled.github.take_hooks()
    ruled.hear([hook])
    triage, ci = ruled.cli("rules", "list", "--json").json
    assert triage["today"] == 1
    assert triage["calls"] == 1
    assert triage["tokens"] > 1000
    assert triage["labels"] == ["bug", "question"]
    assert ci["today"] == 0
    assert ci["tokens"] == 0
    assert "triage\tissue_opened\tall\t1 of 50\t" in ruled.cli("rules", "list").out
    assert ruled.cli("usage", "--by", "person", "--json").json[0]["person"] == "rule:triage"

    ruled.script(then="Said again.")
    replayed = ruled.cli("replay", hook.id, "--json").json
    assert replayed["reply"] == "Said again."
    assert not replayed["posted"]
    assert ruled.cli("replay", hook.id, "--post", "--yes", "--json").json["answered_before"]


def test_trying_shows_the_labels_and_the_reply_and_writes_nothing(ruled):
    def stored():
        return ruled.cli("sessions", "show", "acme/widgets#2", "--json").json, ruled.cli(
            "usage", "--json"
        ).json

    ruled.rules(TRIAGE, CI, rule("label_added", label="bug"))
    issue = ruled.github.open(ruled.repo, "mallory", "It crashes", "@helper help me")
    ruled.hear()
    ruled.github.set_state(issue, "alice", "closed")
    ruled.github.log.clear()
    before = stored()
    calls = call("github_label", add=["bug"]), call("github_create_issue", title="More")
    ruled.script(*calls, then="Which version?")
    shown = ruled.cli("rules", "try", f"{ruled.github.origin}/acme/widgets/issues/2").out
    assert "Labels:  bug" in shown
    assert "github_create_issue:  would wait" in shown
    assert "Which version?" in shown
    assert "it lacks the label bug" in shown
    assert ruled.writes() == []
    assert stored() == before


def test_trying_a_pull_request_shows_findings_and_what_ci_would_be_told(ruled):
    def answer(prompt):
        if "report_finding" not in prompt.tools:
            return "Why."
        finding = call("report_finding", path="new.py", line=1, severity="high", body="Zero.")
        return "Done." if prompt.results else finding

    ruled.github.add_repo("acme/inbox", private=True, helper="write")
    pull = ruled.github.propose(ruled.repo, "alice", "A change", {"new.py": "x = 1 / 0\n"})
    ruled.configure(on=[TRIAGE, ON_OPEN, CI], review_inbox="acme/inbox")
    tried = ruled.cli("rules", "try", "acme/widgets#2", "--no-model", "--json").json
    assert [trial["fires"] for trial in tried] == [False, True, False]
    assert ruled.model.prompts == []

    ruled.fail(pull)
    ruled.model.script = answer
    _, review, ci = ruled.cli("rules", "try", "acme/widgets#2", "--json").json
    assert [each["body"] for each in review["findings"]] == ["Zero."]
    assert ci["reply"].endswith("Why.")
    assert ruled.writes() == []


@pytest.mark.parametrize(
    ("rules", "command", "message"),
    [
        ([], ["try", "acme/widgets#1", "--rule", "triage"], "There are no rules"),
        ([CI], ["try", "acme/widgets#1", "--rule", "triage"], "The rules are ci"),
        ([rule("issue_open")], ["list"], "Did you mean issue_opened?"),
    ],
)
def test_a_rule_that_is_not_there_or_is_wrong_is_a_usage_error(parts, cli, rules, command, message):
    parts.configure(on=rules)
    result = cli("rules", *command)
    assert result.code == 2
    assert message in result.err


def test_why_explains_the_threads_in_which_no_rule_has_acted(listener, cli):
    other = listener.github.open(listener.github.add_repo("acme/other", helper="write"), "alice", "Elsewhere")
    listener.transport = "sweep"
    listener.rules()
    listener.report()
    listener.rules(TRIAGE)
    assert "It was heard before there was the rule triage" in cli("why", "acme/widgets#2").out
    assert "A rule acts only on what ghconv hears of" in cli("why", "acme/widgets#1").out
    assert "Add acme/other to allowed_repos" in cli("why", f"acme/other#{other.number}").out


def test_why_says_when_a_schedule_is_next_due(listener, cli):
    listener.rules(HOURLY | {"cron": "0 9 29 2 *"})
    assert re.search(
        r"The rule hourly is next due here at \d{4}-02-29T09:00", cli("why", "acme/widgets#1").out
    )


def test_why_names_the_push_that_a_sweep_found_and_no_author(listener, cli):
    listener.transport = "sweep"
    listener.rules(rule("pull_request_pushed"))
    listener.push(pull := listener.propose(), "1")
    assert (
        f"unknown\tdone\tanswer: {pull.head_sha[:7]} was pushed; the rule" in cli("why", "acme/widgets#2").out
    )


def test_status_shows_a_rules_problem_until_the_rule_is_taken_out(listener, cli):
    listener.rules(HOURLY)
    listener.repo.archived = True
    listener.hours_pass(1)
    assert "acme/widgets is archived" in cli("status").out
    listener.configure(on=[])
    listener.run(tidy(listener.app))
    assert "acme/widgets is archived" not in cli("status").out


def test_the_sweep_command_runs_a_schedule_that_is_due(ruled):
    ruled.configure(on=[HOURLY])
    for _ in range(2):
        assert ruled.cli("sweep").code == 0
        ruled.later(hours=1)
    assert ruled.replies() == ["Re: Go."]


def test_a_sweep_fails_if_the_runs_cannot_be_read_and_still_answers(ruled):
    ruled.rules(CI)
    ruled.github.interfere(
        "/actions/runs$", Response(403, {"message": "Resource not accessible by integration"})
    )
    ruled.say("alice", "@helper hello")
    result = ruled.cli("sweep")
    assert result.code == 1
    assert "workflow runs" in result.err
    assert ruled.replies() == ["Re: hello"]


def test_listing_the_rules_makes_no_store(parts, cli):
    parts.configure(on=[TRIAGE])
    (triage,) = cli("rules", "list", "--json").json
    assert triage["today"] == 0
    assert not parts.state.exists()


@pytest.mark.slow
def test_one_sweep_waits_for_a_push_to_settle_and_then_runs_its_rule(ruled):
    ruled.transport = "sweep"
    ruled.rules(rule("pull_request_pushed"))
    pull = ruled.propose()
    ruled.github.push(pull, {"a.py": "a\n"})
    ruled.later(seconds=8)
    assert ruled.cli("sweep").code == 0
    assert len(ruled.replies(pull)) == 1
