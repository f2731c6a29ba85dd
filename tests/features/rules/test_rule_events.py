"""Each event sets its rule off once, by webhook and by polling alike, unless it came before the rule."""

import json
from datetime import timedelta

import pytest

from ghconv.domain.clock import now
from ghconv.practice.loopback import Response
from ghconv.practice.records import Hook
from tests.support.openapi import SHARED
from tests.support.ruled import CI, TRIAGE
from tests.support.team import SECRET

pytestmark = pytest.mark.postgres


def rule(event, **more):
    return {"event": event, "do": "Say hello.", **more}


HELLO = ["Re: Say hello."]


def test_a_strangers_issue_is_triaged_once(either_way):
    either_way.rules(TRIAGE)
    issue = either_way.report()
    either_way.notice()
    assert (either_way.replies(issue), issue.reactions) == (["Re: Triage it."], set())


def test_there_are_no_rules_by_default(either_way):
    either_way.rules()
    either_way.report()
    either_way.fail(either_way.propose())
    either_way.notice()
    assert (either_way.model.prompts, either_way.writes()) == ([], [])


def test_what_came_before_the_rule_sets_nothing_off(either_way):
    team = either_way
    team.rules()
    issue = team.github.open(team.repo, "mallory", "Early")
    team.github.label(team.issue, "alice", "bug")
    team.fail(team.github.propose(team.repo, "alice", "Early", {"a.py": "a\n"}))
    add_rules_unheard(team, TRIAGE, CI, rule("label_added", label="bug"), rule("pull_request_opened"))
    team.notice()
    assert team.model.prompts == []
    assert "this came before the rule did" in team.why(issue)


def add_rules_unheard(team, *rules):
    """A file's time ignores the test's clock, so a worker that hears nothing sees the old one first."""
    team.later(seconds=5)
    team.github.interfere("/issues$|/pulls$", Response(304), times=2)
    team.sweep()
    team.configure(on=list(rules))


@pytest.mark.machine_clock
def test_what_came_after_the_rule_was_written_counts_though_no_worker_had_seen_the_rule(ruled):
    ruled.rules()
    ruled.configure(on=[TRIAGE])
    issue = ruled.github.open(ruled.repo, "mallory", "It crashes")
    ruled.later(minutes=5)
    ruled.sweep()
    assert ruled.replies(issue) == ["Re: Triage it."]


def test_a_rule_that_was_taken_out_and_put_back_ignores_the_time_between(ruled):
    ruled.rules(TRIAGE)
    ruled.rules()
    issue = ruled.github.open(ruled.repo, "mallory", "Between")
    add_rules_unheard(ruled, TRIAGE)
    ruled.notice()
    assert ruled.replies(issue) == []


def test_a_pull_request_counts_when_it_is_ready(either_way):
    team = either_way
    team.rules(rule("pull_request_opened"))
    ready, draft = team.propose(), team.propose(draft=True)
    assert (team.replies(ready), team.replies(draft)) == (HELLO, [])
    assert "the pull request is a draft" in team.why(draft)
    team.github.mark_ready(draft, "alice")
    team.notice()
    assert team.replies(draft) == HELLO


def test_a_draft_that_is_ready_before_it_is_heard_of_counts_once(either_way):
    either_way.rules(rule("pull_request_opened"))
    pull = either_way.github.propose(either_way.repo, "alice", "Quick", {"a.py": "a\n"}, draft=True)
    either_way.github.mark_ready(pull, "alice")
    either_way.notice()
    assert either_way.replies(pull) == HELLO


def test_a_run_of_pushes_counts_once_and_a_comment_is_no_push(either_way):
    team = either_way
    older = team.github.propose(team.repo, "alice", "From before the rule", {"a.py": "a\n"})
    team.github.take_hooks()
    team.rules(rule("pull_request_pushed"))
    newer = team.propose()
    team.say("bob", "Looks fine.", older)
    team.notice()
    assert team.model.prompts == []
    for pull in (older, newer):
        for number in range(3):
            team.github.push(pull, {"a.py": f"{number}\n"})
            if team.transport != "sweep":
                team.hear()
            team.later(seconds=2)
    team.notice()
    assert (team.replies(older), team.replies(newer)) == (HELLO, HELLO)
    team.push(older, {"a.py": "again\n"})
    assert team.replies(older) == HELLO * 2


def test_a_polled_push_counts_although_the_pull_request_still_has_a_time_from_before_the_rule(ruled):
    ruled.transport = "sweep"
    ruled.rules()
    pull = ruled.github.propose(ruled.repo, "alice", "From before the rule", {"a.py": "a\n"})
    opened_at = pull.updated_at
    ruled.later(seconds=5)
    ruled.rules(rule("pull_request_pushed"))
    ruled.sweep()
    ruled.github.push(pull, {"a.py": "b\n"})
    pull.updated_at = opened_at  # Gitea moves the head first.
    ruled.notice()
    assert ruled.replies(pull) == HELLO


def test_the_last_push_of_a_run_counts_although_its_webhook_is_lost(ruled):
    ruled.rules(rule("pull_request_pushed"))
    pull = ruled.propose()
    ruled.github.push(pull, {"a.py": "1\n"})
    first = ruled.github.take_hooks()
    ruled.github.push(pull, {"a.py": "2\n"})
    ruled.github.take_hooks()
    ruled.hear(first)
    ruled.notice()
    assert (ruled.replies(pull), pull.head_sha in ruled.model.prompts[0].text) == (HELLO, True)


def test_a_push_that_waits_for_more_holds_up_no_request(ruled):
    ruled.rules(rule("pull_request_pushed"))
    pull = ruled.propose()
    ruled.github.push(pull, {"a.py": "1\n"})
    ruled.ask("bob", "@helper hello", pull)
    assert ruled.replies(pull) == ["Re: hello"]


def test_a_label_counts_each_time_that_a_person_adds_it(either_way):
    team = either_way
    team.rules(rule("label_added", label="Needs-Repro"))
    for login, label in (("vera", "needs-repro"), ("vera", "bug"), ("other[bot]", "needs-repro")):
        team.github.label(team.issue, login, label)
        team.notice()
    assert team.replies() == HELLO
    team.github.label(team.issue, "vera", "needs-repro")
    team.notice()
    assert team.replies() == HELLO * 2


def test_a_label_whose_webhook_has_another_time_counts_once(ruled):
    ruled.rules(rule("label_added", label="bug"))
    ruled.github.label(ruled.issue, "alice", "bug")
    ruled.repo.events[-1].created_at -= timedelta(seconds=1)
    ruled.transport = "both"
    ruled.notice()
    assert ruled.replies() == HELLO


def test_the_review_label_starts_its_review_and_a_rule_too(either_way):
    either_way.rules(rule("label_added", label="ai-review"))
    either_way.model.script = lambda prompt: "Done." if "report_finding" in prompt.tools else "Hello."
    pull = either_way.propose(labels=["ai-review"])
    assert [reply[:10] for reply in either_way.replies(pull)] == ["I reviewed", "Hello."]


@pytest.mark.parametrize(
    ("by", "assignee", "replies"), [("alice", "helper", HELLO), ("alice", "bob", []), ("vera", "helper", [])]
)
def test_only_a_member_who_assigns_the_bot_counts(either_way, by, assignee, replies):
    either_way.rules(rule("assigned"))
    either_way.github.assign(either_way.issue, by, assignee)
    either_way.notice()
    assert either_way.replies() == replies


def test_assigning_the_person_whose_token_it_uses_is_not_assigning_the_bot(ruled):
    ruled.rules(rule("assigned"), handle="other-name")
    ruled.github.assign(ruled.issue, "alice", "helper")
    ruled.notice()
    assert ruled.replies() == []


def test_a_schedule_counts_the_times_it_missed_once(ruled):
    ruled.later(seconds=3600 - now().minute * 60 - now().second + 600)
    ruled.rules()
    ruled.rules(rule("schedule", cron="0 * * * *", thread="acme/widgets#1"))
    ruled.sweep()
    assert ruled.replies() == []
    for hours, count in ((1, 1), (0, 1), (5, 2), (0, 2)):
        ruled.later(hours=hours)
        ruled.sweep()
        assert ruled.replies() == HELLO * count


def test_the_times_that_pass_while_ghconv_is_paused_count_once(ruled):
    ruled.rules(rule("schedule", cron="0 * * * *", thread=1))
    ruled.cli("pause")
    for _ in range(3):
        ruled.later(hours=1)
        ruled.sweep()
    ruled.cli("resume")
    ruled.sweep()
    assert ruled.replies() == HELLO


def test_a_rule_is_only_for_its_repositories(ruled):
    other = ruled.github.add_repo("acme/other", helper="write")
    ruled.rules(TRIAGE | {"repos": ["acme/other"]}, allowed_repos=["acme/*"])
    there, here = ruled.github.open(other, "mallory", "There"), ruled.report()
    assert (ruled.replies(there), ruled.replies(here)) == (["Re: Triage it."], [])
    assert "it is only for acme/other" in ruled.why(here)


@pytest.mark.parametrize(
    ("rules", "lists"),
    [
        ([], ["pulls", "issues"]),
        (
            [TRIAGE, rule("pull_request_pushed"), rule("assigned"), rule("label_added", label="x")],
            ["pulls", "issues"],
        ),
        ([CI], ["pulls", "issues", "runs", "runs", "runs"]),
    ],
    ids=["no rules", "rules for threads", "a rule for CI"],
)
def test_an_idle_sweep_gets_only_304s(ruled, rules, lists):
    ruled.transport = "sweep"
    ruled.rules(*rules)
    ruled.fail(ruled.propose())
    for _ in range(3):
        ruled.sweep()
        ruled.later(minutes=11)
    ruled.github.log.clear()
    ruled.sweep()
    asked = [
        (r.path.rpartition("/")[2], answer.status) for r, answer in ruled.github.log if "/repos/" in r.path
    ]
    # The last one asks, every ten minutes, whether Discussions have been switched on.
    assert asked == [(name, 304) for name in (*lists, "widgets")]


def test_comments_are_heard_although_the_runs_cannot_be_read(ruled):
    ruled.rules(CI)
    ruled.github.interfere(
        "/actions/runs$", Response(403, {"message": "Resource not accessible by integration"})
    )
    ruled.say("alice", "@helper hello")
    result = ruled.cli("sweep")
    assert (ruled.replies(), result.code, "workflow runs" in result.err) == (["Re: hello"], 1, True)


@pytest.mark.sqlite_only
def test_a_store_from_a_backup_does_not_triage_again(ruled, tmp_path):
    ruled.transport = "sweep"
    ruled.rules(TRIAGE)
    backup = ruled.cli("backup", tmp_path / "backup.db")
    issue = ruled.report()
    assert (backup.code, ruled.cli("restore", tmp_path / "backup.db", "--yes").code) == (0, 0)
    ruled.notice()
    assert (ruled.replies(issue), len(ruled.model.prompts)) == (["Re: Triage it."], 1)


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
def test_githubs_own_payloads_are_stored_only_if_a_rule_wants_them(ruled, event, file, on):
    payload = json.loads((SHARED / "webhooks" / event / f"{file}.json").read_text())
    payload.get("workflow_run", {})["conclusion"] = "failure"
    hook, statuses = Hook(event, payload), []
    for rules in ([], [on]):
        ruled.configure(on=rules, allowed_repos=[payload["repository"]["full_name"]])
        statuses += [
            answer.status_code for answer in ruled.post((hook.body, hook.headers(SECRET)), work=False)
        ]
    assert statuses == [204, 202]


def test_a_pull_request_is_not_opened_again_by_an_edit_after_a_push(ruled):
    ruled.rules(rule("pull_request_opened"))
    pull = ruled.propose()
    ruled.push(pull, {"b.py": "1\n"})
    ruled.github.edit(pull, "alice", "@helper what do you think?")
    ruled.notice()
    assert (ruled.replies(pull).count(*HELLO), len(ruled.replies(pull))) == (1, 2)


def test_a_pull_request_that_was_a_draft_again_counts_again(either_way):
    either_way.rules(rule("pull_request_opened"))
    pull = either_way.propose()
    pull.draft = True
    either_way.github.mark_ready(pull, "alice")
    either_way.repo.events[-1].created_at -= timedelta(seconds=1)
    either_way.notice()
    assert either_way.replies(pull) == HELLO * 2


@pytest.mark.sqlite_only
def test_a_restore_doubles_nothing_that_the_sweep_sees_a_little_differently(ruled, tmp_path):
    ruled.transport = "both"
    ruled.rules(rule("label_added", label="bug"), rule("pull_request_opened"))
    assert ruled.cli("backup", tmp_path / "backup.db").code == 0
    ruled.github.label(ruled.issue, "alice", "bug")
    ruled.repo.events[-1].created_at -= timedelta(seconds=1)
    pull = ruled.propose()
    ruled.push(pull, {"b.py": "1\n"})
    assert ruled.cli("restore", tmp_path / "backup.db", "--yes").code == 0
    ruled.notice()
    assert (ruled.replies(), ruled.replies(pull)) == (HELLO, HELLO)


def test_a_waiting_task_does_not_follow_another_rule_that_has_taken_its_name(ruled):
    ruled.github.add_repo("acme/other", helper="write")
    here, there = (rule("issue_opened", repos=[name]) for name in ("acme/widgets", "acme/other"))
    ruled.rules(here, there, allowed_repos=["acme/*"])
    ruled.model.script = lambda prompt: Response(503)
    issue = ruled.github.open(ruled.repo, "mallory", "It crashes")
    ruled.hear()
    ruled.configure(on=[there])
    ruled.script(then="Hello.")
    ruled.later(minutes=10)
    ruled.work()
    assert (ruled.replies(issue), "is no longer for this" in ruled.why(issue)) == ([], True)


@pytest.mark.parametrize(("login", "replies"), [("vera", []), ("alice", HELLO)])
def test_only_a_members_label_hands_over_an_unlisted_bots_pull_request(ruled, login, replies):
    ruled.rules(rule("label_added", label="bug"))
    pull = ruled.propose(login="dependabot[bot]")
    ruled.github.label(pull, login, "bug")
    ruled.notice()
    assert ruled.replies(pull) == replies
