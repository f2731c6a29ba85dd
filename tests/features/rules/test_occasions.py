"""A rule is set off once for each occasion, and only if whoever is behind it may do that."""

from datetime import timedelta

import pytest

from ghconv.domain.people import Principal
from tests.features.rules.listener import rule
from tests.support.ruled import CI, ON_OPEN

pytestmark = pytest.mark.postgres


def test_a_pull_request_counts_each_time_that_it_becomes_ready(by_either):
    by_either.rules(rule("pull_request_opened"))
    ready = by_either.github.propose(by_either.repo, "alice", "Ready", {"a.py": "a\n"})
    draft = by_either.propose(draft=True)
    assert "the pull request is a draft" in by_either.reasons(draft)
    for pull in (ready, draft):
        pull.draft = True
        by_either.github.mark_ready(pull, "alice")
        by_either.repo.events[-1].created_at -= timedelta(seconds=1)
    by_either.notice()
    assert by_either.times_set_off(ready) == 2
    assert by_either.times_set_off(draft) == 1


def test_a_draft_that_is_ready_before_it_is_heard_of_counts_once(by_either):
    by_either.rules(rule("pull_request_opened"))
    pull = by_either.github.propose(by_either.repo, "alice", "Quick", {"a.py": "a\n"}, draft=True)
    by_either.github.mark_ready(pull, "alice")
    by_either.notice()
    assert by_either.times_set_off(pull) == 1


def test_a_mention_that_an_edit_adds_is_a_request_and_no_second_opening(listener):
    listener.rules(rule("pull_request_opened"))
    pull = listener.propose()
    listener.push(pull, "1")
    listener.github.edit(pull, "alice", "@helper what do you think?")
    listener.notice()
    assert sorted(task.work.kind for task in listener.tasks()) == ["rule", "turn"]
    assert listener.times_set_off(pull) == 1


@pytest.mark.parametrize("transport", ["webhook", "sweep", "both"])
def test_a_run_of_pushes_counts_once_and_a_comment_is_no_push(listener, transport):
    listener.transport, github = transport, listener.github
    older = github.propose(listener.repo, "alice", "From before the rule", {"a.py": "a\n"})
    github.take_hooks()
    listener.rules(rule("pull_request_pushed"))
    listener.say("bob", "Looks fine.", older)
    newer = listener.propose()
    assert listener.times_set_off() == 0
    for number in range(3):
        for pull in (older, newer):
            github.push(pull, {"a.py": f"{number}\n"})
        if transport != "sweep":
            listener.deliver()
        listener.later(seconds=2)
    listener.notice()
    assert listener.times_set_off(older) == 1
    assert listener.times_set_off(newer) == 1
    listener.push(older, "again")
    assert listener.times_set_off(older) == 2


def test_a_polled_push_counts_although_the_pull_request_still_has_a_time_from_before_the_rule(listener):
    listener.transport = "sweep"
    listener.rules()
    pull = listener.github.propose(listener.repo, "alice", "From before the rule", {"a.py": "a\n"})
    opened_at = pull.updated_at
    listener.later(seconds=5)
    listener.rules(rule("pull_request_pushed"))
    listener.sweep()
    listener.github.push(pull, {"a.py": "b\n"})
    pull.updated_at = opened_at  # Gitea moves the head first.
    listener.notice()
    assert listener.times_set_off(pull) == 1


def test_the_last_push_of_a_run_counts_although_its_webhook_is_lost(listener):
    listener.rules(rule("pull_request_pushed"))
    pull = listener.propose()
    listener.github.push(pull, {"a.py": "1\n"})
    first = listener.github.take_hooks()
    listener.github.push(pull, {"a.py": "2\n"})
    listener.github.take_hooks()
    listener.deliver(first)
    for _ in range(2):
        listener.notice()
    assert [task.event.message.what.sha for task in listener.tasks()] == [pull.head_sha]


def test_a_force_push_back_to_an_earlier_head_counts_again(by_either):
    by_either.rules(rule("pull_request_pushed"))
    pull = by_either.propose()
    by_either.push(pull, "1")
    earlier = pull.head_sha
    by_either.push(pull, "2")
    by_either.repo.git.branches[pull.head] = earlier
    by_either.github.branch_moved(by_either.repo, pull.head, "alice")
    by_either.notice()
    assert by_either.times_set_off(pull) == 3


def test_a_fork_cannot_dodge_a_rule_by_naming_a_bot_as_its_commits_author(by_either):
    by_either.rules(rule("pull_request_pushed"))
    pull = by_either.propose("mallory", fork=True)
    by_either.push(pull, "evil", "fixer[bot]")
    assert by_either.times_set_off(pull) == 1


def test_a_bots_push_is_known_as_a_bots(by_either):
    by_either.rules(rule("pull_request_pushed"))
    pull = by_either.propose()
    by_either.push(pull, "mended", "fixer[bot]")
    assert "fixer[bot] is a bot, and is not in its bots" in by_either.reasons(pull)


def test_a_label_counts_each_time_that_a_person_adds_it(by_either):
    by_either.rules(rule("label_added", label="Needs-Repro"))
    for login, label in (("vera", "needs-repro"), ("vera", "bug"), ("other[bot]", "needs-repro")):
        by_either.github.label(by_either.issue, login, label)
    by_either.notice()
    assert by_either.times_set_off() == 1
    by_either.github.label(by_either.issue, "vera", "needs-repro")
    by_either.notice()
    assert by_either.times_set_off() == 2


def test_a_label_whose_webhook_has_another_time_counts_once(listener):
    listener.transport = "both"
    listener.rules(rule("label_added", label="bug"))
    listener.github.label(listener.issue, "alice", "bug")
    listener.repo.events[-1].created_at -= timedelta(seconds=1)
    listener.notice()
    assert listener.times_set_off() == 1


@pytest.mark.parametrize("handle", ["helper", "other-name"], ids=["its own account", "a person's token"])
def test_a_label_that_a_rule_adds_sets_off_no_rule_and_no_review(by_either, handle):
    by_either.repo.labels.append("ai-review")
    labeller = rule("issue_opened", name="labeller", labels=["bug", "ai-review"])
    by_either.rules(labeller, rule("label_added", label="bug"), handle=handle)
    pull = by_either.propose("mallory", fork=True)
    gate = by_either.gate(thread=pull, principal=Principal.of_rule("labeller", by_member=False))
    assert by_either.through(gate, "github_label", add=["bug", "ai-review"]).startswith("Done")
    by_either.notice()
    assert [task.key for task in by_either.tasks()] == [gate.turn.key]


def test_only_a_members_label_hands_over_an_unlisted_bots_pull_request(listener):
    listener.rules(rule("label_added", label="bug"))
    pull = listener.propose("dependabot[bot]")
    for login, times in (("vera", 0), ("alice", 1)):
        listener.github.label(pull, login, "bug")
        listener.notice()
        assert listener.times_set_off(pull) == times


def test_a_member_cannot_bring_an_unlisted_bots_pull_request_to_a_rule_in_other_ways(listener):
    listener.rules(ON_OPEN, CI)
    pull = listener.propose("other[bot]", draft=True)
    listener.github.mark_ready(pull, "alice")
    listener.fail(pull)
    listener.notice()
    assert listener.times_set_off() == 0


def test_only_a_member_who_assigns_the_bot_counts(by_either):
    by_either.rules(rule("assigned"))
    by_either.github.assign(by_either.issue, "alice", "bob")
    by_either.github.assign(by_either.issue, "vera", "helper")
    by_either.issue.assignees.clear()
    by_either.github.assign(by_either.issue, "other[bot]", "helper")
    by_either.notice()
    assert by_either.times_set_off() == 0
    assert "bob was assigned, and that is not the bot's own account" in by_either.reasons(by_either.issue)
    assert "vera is not a member" in by_either.reasons(by_either.issue)
    assert "other[bot] is a bot" in by_either.reasons(by_either.issue)


def test_assigning_the_person_whose_token_it_uses_is_not_assigning_the_bot(listener):
    listener.rules(rule("assigned"), handle="other-name")
    listener.github.assign(listener.issue, "alice", "helper")
    listener.notice()
    assert listener.times_set_off() == 0


def test_a_failure_does_not_count_after_a_push_or_in_a_closed_pull_request(by_either):
    by_either.rules(CI)
    github = by_either.github
    pushed, closed = (github.propose(by_either.repo, "alice", "A change", {"a.py": text}) for text in "ab")
    for pull in (pushed, closed):
        by_either.fail(pull)
    github.push(pushed, {"a.py": "mended"})
    github.set_state(closed, "alice", "closed")
    by_either.notice()
    assert by_either.times_set_off() == 0
    assert "the commit that failed is no longer the head" in by_either.reasons(pushed)


def test_a_merge_queue_need_not_be_listed_and_is_no_chain_of_bots(listener):
    listener.rules(CI | {"thread": 1})
    for number in range(4):
        listener.repo.git.push("main", {"a.py": f"{number}\n"})
        listener.fail_on_main(login="github-merge-queue[bot]")
        listener.notice()
    assert listener.times_set_off(listener.issue) == 4


def test_its_own_failing_commits_need_not_be_listed_and_start_only_a_bounded_chain(listener, cli):
    listener.rules(CI)
    pull = listener.propose("helper")
    for number in range(5):
        listener.github.push(pull, {"a.py": f"{number}\n"}, "helper")
        listener.fail(pull)
        listener.notice()
        if number == 1:  # An approval at the terminal is no person's request, so the chain goes on.
            gate = listener.gate(thread=pull, principal=Principal.of_rule("ci", by_member=True))
            listener.through(gate, "github_add_comment", body="Mended.")
            listener.finish_tasks()
            (approval,) = cli("approvals", "list", "--json").json
            assert cli("approvals", "approve", approval["id"], "--yes").code == 0
    assert len([task for task in listener.tasks() if task.key.startswith("rule:ci:")]) == 3
