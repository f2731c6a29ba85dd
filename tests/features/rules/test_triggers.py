"""An event sets off the rules that are about it, by webhook and by polling alike."""

import json
from datetime import timedelta

import pytest

from ghconv.domain.messages import Kind, Pushed
from ghconv.domain.people import GHOST
from ghconv.features.rules.occasions import Occasion
from ghconv.features.rules.triggers import reason_against_bots, reason_against_event, wait_for_pushes
from ghconv.github.events import read_event
from ghconv.intake.admission import sort_payload
from ghconv.practice.loopback import Response
from ghconv.settings.rules import Rule
from tests.features.rules.listener import rule
from tests.support.openapi import SHARED
from tests.support.ruled import CI, TRIAGE
from tests.support.values import ALICE, MORNING, a_message, a_thread, an_event, some_settings

pytestmark = pytest.mark.postgres
SECOND = timedelta(seconds=1)


@pytest.mark.parametrize(
    ("written", "message", "since", "reason"),
    [
        pytest.param({}, {}, MORNING, None, id="as old as the rule"),
        pytest.param(
            {}, {}, MORNING + SECOND, "this came before the rule did, at 2026-11-04T06:10:06Z", id="older"
        ),
        pytest.param(
            {"repos": ["acme/other"]}, {}, None, "it is only for acme/other", id="another repository"
        ),
        pytest.param(
            {},
            {"transferred": True},
            None,
            "the issue was opened elsewhere, and transferred here",
            id="transferred",
        ),
        pytest.param(
            rule("assigned", do="/review"),
            {},
            None,
            "only a pull request can be reviewed",
            id="a review of an issue",
        ),
    ],
)
def test_what_keeps_a_rule_from_an_event(written, message, since, reason):
    assert (
        reason_against_event(Rule(**TRIAGE | written), a_message(kind=Kind.OPENED, **message), since)
        == reason
    )


@pytest.mark.parametrize(
    ("bots", "reason"),
    [
        pytest.param((), None, id="no bot"),
        pytest.param(("dependabot[bot]",), None, id="listed"),
        pytest.param(("other[bot]",), "other[bot] is a bot, and is not in its bots", id="unlisted"),
        pytest.param(
            ("dependabot[bot]", "other[bot]"), "other[bot] is a bot, and is not in its bots", id="one of two"
        ),
    ],
)
def test_a_bot_sets_a_rule_off_only_if_it_is_listed(bots, reason):
    occasion = Occasion(key="k", actor=GHOST, by_member=False, bots=bots)
    assert reason_against_bots(Rule(**TRIAGE, bots=["Dependabot[bot]"]), occasion) == reason


@pytest.mark.parametrize(
    ("changes", "seconds", "waits"),
    [
        pytest.param({}, 0, True, id="a new push"),
        pytest.param({}, 10, False, id="one that has settled"),
        pytest.param({"version": 1}, 0, False, id="one that has waited already"),
        pytest.param({"source": "replay"}, 0, False, id="a replay"),
        pytest.param({"message": a_message()}, 0, False, id="a comment"),
    ],
)
def test_the_verdict_on_a_push_waits_for_more(later, changes, seconds, waits):
    later(seconds=seconds)
    push = Pushed("a" * 40).message(a_thread(is_pull=True), ALICE, MORNING)
    assert (wait_for_pushes(an_event(**{"message": push} | changes)) is not None) == waits


@pytest.mark.skipif(not SHARED.exists(), reason="../shared is absent")
@pytest.mark.parametrize(
    ("event", "file", "on"),
    [
        ("issues", "labeled", rule("label_added", label="bug")),
        ("issues", "assigned", rule("assigned")),
        ("pull_request", "synchronize", rule("pull_request_pushed")),
        ("pull_request", "ready_for_review", rule("pull_request_opened")),
        ("workflow_run", "completed", CI),
        ("workflow_run", "completed.with-pull-requests", CI),
    ],
)
def test_githubs_own_payloads_are_stored_only_if_a_rule_wants_them(event, file, on):
    payload = json.loads((SHARED / "webhooks" / event / f"{file}.json").read_text())
    payload.get("workflow_run", {})["conclusion"] = "failure"
    parsed, repos = read_event(event, json.dumps(payload).encode()), [payload["repository"]["full_name"]]
    _, without_the_rule = sort_payload(parsed, some_settings(allowed_repos=repos))
    _, with_the_rule = sort_payload(parsed, some_settings(allowed_repos=repos, on=[on]))
    assert without_the_rule is not None
    assert with_the_rule is None


@pytest.mark.parametrize("transport", ["webhook", "sweep", "both"])
def test_each_kind_of_event_sets_its_rule_off_once(listener, transport):
    listener.transport, github = transport, listener.github
    listener.rules(
        TRIAGE | {"bots": ["Dependabot[bot]"]},
        CI | {"thread": 1},
        rule("pull_request_opened"),
        rule("pull_request_pushed"),
        rule("label_added", label="bug"),
        rule("assigned"),
    )
    strangers, listed, unlisted = (
        github.open(listener.repo, who, "Hi") for who in ("mallory", "dependabot[bot]", "other[bot]")
    )
    pull = listener.propose()
    github.label(listener.issue, "alice", "bug")
    github.assign(listener.issue, "alice", "helper")
    listener.fail_on_main()
    github.push(pull, {"a.py": "1\n"})
    listener.fail(pull)
    listener.notice()
    listener.notice()

    def rules_in(thread):
        return sorted(task.principal.rule for task in listener.tasks() if task.thread.number == thread.number)

    assert rules_in(strangers) == ["triage"]
    assert rules_in(listed) == ["triage"]
    assert "other[bot] is a bot, and is not in its bots" in listener.reasons(unlisted)
    assert rules_in(listener.issue) == ["assigned", "ci", "label_added-bug"]
    assert rules_in(pull) == ["ci", "pull_request_opened", "pull_request_pushed"]
    assert listener.writes() == []


def test_there_are_no_rules_by_default(by_either):
    by_either.rules()
    by_either.github.open(by_either.repo, "mallory", "It crashes")
    by_either.fail(by_either.github.propose(by_either.repo, "alice", "A change", {"a.py": "a\n"}))
    by_either.notice()
    assert by_either.tasks() == []


def test_a_rule_is_only_for_its_repositories(listener):
    other = listener.github.add_repo("acme/other", helper="write")
    listener.rules(TRIAGE | {"repos": ["acme/other"]}, allowed_repos=["acme/*"])
    there, here = listener.github.open(other, "mallory", "There"), listener.report()
    assert listener.times_set_off(there) == 1
    assert listener.times_set_off(here) == 0
    assert "it is only for acme/other" in listener.reasons(here)


def test_a_rule_for_one_repository_misses_nothing_around_its_renaming(by_either):
    by_either.rules(TRIAGE | {"repos": ["acme/widgets"]}, allowed_repos=["acme/*"])
    by_either.github.rename(by_either.repo, "acme/gadgets")
    assert by_either.times_set_off(by_either.report()) == 1


def test_a_lookup_that_github_refuses_sets_nothing_off_and_status_says_so(listener):
    listener.rules(rule("pull_request_opened"))
    listener.github.interfere("GET .*/pulls/2$", Response(403, {"message": "Not for you"}))
    listener.propose()
    assert listener.times_set_off() == 0
    assert "since what it needs to know cannot be looked up" in listener.problems()[0]


def test_the_review_label_starts_its_review_and_a_rule_too(by_either):
    by_either.rules(rule("label_added", label="ai-review"))
    by_either.propose(labels=["ai-review"])
    assert sorted(task.work.kind for task in by_either.tasks()) == ["review", "rule"]


def test_a_failure_on_the_default_branch_needs_a_rule_with_a_thread(by_either):
    by_either.rules(CI)
    by_either.fail_on_main()
    by_either.notice()
    assert by_either.times_set_off() == 0


def test_a_forks_failure_finds_its_pull_request_though_its_branch_is_called_main(by_either):
    by_either.rules(CI | {"thread": 1})
    pull = by_either.propose("mallory", fork=True)
    pull.head = "main"
    by_either.fail(pull)
    by_either.notice()
    assert by_either.times_set_off(by_either.issue) == 0
    assert by_either.times_set_off(pull) == 1


def test_a_workflow_counts_as_failed_if_it_timed_out_or_could_not_start_but_not_if_cancelled(by_either):
    by_either.rules(CI)
    github, pulls = by_either.github, {}
    for conclusion in ("timed_out", "startup_failure", "cancelled"):
        pulls[conclusion] = github.propose(by_either.repo, "alice", "A change", {"a.py": conclusion})
        by_either.fail(pulls[conclusion], conclusion=conclusion)
    by_either.notice()
    times = {conclusion: by_either.times_set_off(pull) for conclusion, pull in pulls.items()}
    assert times == {"timed_out": 1, "startup_failure": 1, "cancelled": 0}


@pytest.mark.parametrize("status", [503, 403], ids=["an outage", "a lost permission"])
def test_runs_that_cannot_be_read_delay_no_request_and_lose_no_failure(listener, status):
    listener.transport = "sweep"
    listener.rules(CI)
    pull = listener.propose()
    listener.fail(pull)
    listener.say("alice", "@helper hello")
    listener.github.interfere("/actions/runs$", Response(status), times=1000)
    for _ in range(3):
        listener.later(hours=1)
        assert listener.sweep().failures
    assert [task.work.kind for task in listener.tasks()] == ["turn"]
    listener.github.recover()
    listener.notice()
    assert listener.times_set_off(pull) == 1


@pytest.mark.parametrize(
    ("rules", "lists"),
    [
        pytest.param([], ["pulls", "issues"], id="no rules"),
        pytest.param(
            [TRIAGE, rule("pull_request_pushed"), rule("assigned"), rule("label_added", label="x")],
            ["pulls", "issues"],
            id="rules for threads",
        ),
        pytest.param([CI], ["pulls", "issues", "runs", "runs", "runs"], id="a rule for CI"),
    ],
)
def test_an_idle_sweep_gets_only_304s(listener, rules, lists):
    listener.transport = "sweep"
    listener.rules(*rules)
    listener.fail(listener.propose())
    for _ in range(3):
        listener.sweep()
        listener.later(minutes=11)
    listener.github.log.clear()
    listener.sweep()
    log = listener.github.log
    asked = [(sent.path.rpartition("/")[2], answer.status) for sent, answer in log if "/repos/" in sent.path]
    # The last one asks, every ten minutes, whether Discussions have been switched on.
    assert asked == [(name, 304) for name in (*lists, "widgets")]
