"""A rule's turn answers its `do`, unless it is too late, and posts nothing if it has nothing to say."""

from datetime import timedelta

import pytest

from ghconv.db.rows import find_tasks
from ghconv.db.tables import tasks
from ghconv.domain.issues import Label
from ghconv.domain.messages import Assigned, CiFailed, Kind, LabelAdded, MadeReady, Pushed, Scheduled
from ghconv.engine.claim import Claim
from ghconv.engine.tasks import Tasks
from ghconv.features.rules.handler import do_rule, reason_too_late, rule_tag
from ghconv.features.rules.occasions import OVERTAKEN
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins import vendor_errors
from tests.features.rules.listener import HOURLY, rule
from tests.support.ruled import CI, TRIAGE
from tests.support.values import ALICE, MORNING, a_message, a_pull, a_thread, an_event, an_issue

pytestmark = pytest.mark.postgres
HEAD, EARLIER = a_pull().head_sha, "b" * 40


def done(act):
    return act.message(a_thread(), ALICE, MORNING, "https://run")


@pytest.mark.parametrize(
    ("act", "source", "state", "reason"),
    [
        pytest.param(Pushed(HEAD), "webhook", "open", None, id="the head"),
        pytest.param(Pushed(EARLIER), "webhook", "open", OVERTAKEN, id="an earlier push"),
        pytest.param(CiFailed(EARLIER), "webhook", "open", OVERTAKEN, id="an earlier failure"),
        pytest.param(LabelAdded("bug"), "webhook", "closed", "the thread is closed", id="closed"),
        pytest.param(LabelAdded("bug"), "replay", "closed", None, id="closed, and replayed"),
        pytest.param(Scheduled("hourly"), "clock", "closed", None, id="a schedule's closed thread"),
        pytest.param(CiFailed(HEAD, "main"), "webhook", "closed", None, id="the default branch's"),
    ],
)
def test_when_an_event_no_longer_matters(act, source, state, reason):
    event = an_event(message=done(act), source=source)
    assert reason_too_late(event, an_issue(state=state), a_pull()) == reason


@pytest.mark.parametrize(
    ("message", "told"),
    [
        (a_message(kind=Kind.OPENED), "alice has opened this issue."),
        (a_message(kind=Kind.OPENED), "To look for duplicates"),
        (done(LabelAdded("bug")), "alice has added the label bug to this issue."),
        (done(Assigned("helper")), "alice has assigned this issue to you."),
        (done(MadeReady()), "alice has marked this pull request as ready for review."),
        (done(Pushed(HEAD)), f"its head is now {HEAD}."),
        (done(CiFailed(HEAD, "main")), f"A workflow has failed on the branch main, at {HEAD}: https://run."),
        (done(Scheduled("hourly")), "It is Wednesday, 2026-11-04, 06:10 UTC"),
    ],
)
def test_the_model_is_told_what_has_happened(message, told):
    assert told in rule_tag(message, an_issue(), [Label("bug", "")])


def do_the_queued_task(listener):
    """Runs the handler of the one task that is due, which must end before it needs a model."""
    app = listener.app
    (task,) = listener.run(app.database.read(lambda db: find_tasks(db, tasks.c.due_at.is_not(None))))
    outcome = listener.run(do_rule(app.services, Claim(Tasks(app.database), task, None)))
    listener.run(Tasks(app.database).finish(task, outcome, None))
    return outcome


@pytest.mark.parametrize(
    "since",
    [
        pytest.param([], id="it is taken out"),
        pytest.param([rule("issue_opened", repos=["acme/other"])], id="another rule has taken its name"),
    ],
)
def test_a_queued_task_does_nothing_without_its_rule(listener, since):
    listener.rules(rule("issue_opened", repos=["acme/widgets"]), allowed_repos=["acme/*"])
    listener.github.open(listener.repo, "mallory", "It crashes")
    listener.notice(finish=False)
    listener.configure(on=since)
    assert "taken out of the settings, or is no longer for this" in do_the_queued_task(listener).detail


def test_work_that_has_waited_too_long_is_given_up_and_status_says_so(listener):
    listener.rules(TRIAGE)
    listener.github.open(listener.repo, "mallory", "It crashes")
    listener.notice(finish=False)
    listener.later(days=3)
    assert do_the_queued_task(listener).answer == ""
    (problem,) = listener.problems()
    assert "Its work in acme/widgets#2 is not done, since it has waited for over 2 days" in problem


def test_a_failure_that_has_passed_on_a_rerun_gets_no_answer(listener):
    listener.rules(CI)
    flaky = listener.fail(listener.propose())
    listener.notice(finish=False)
    flaky.conclusion = "success"
    assert "since all checks pass now" in do_the_queued_task(listener).detail
    assert [task.attempts for task in listener.tasks()] == [0]  # So the commit can still get its answer.


def test_a_push_that_is_overtaken_while_it_waits_hands_on_to_the_head(listener):
    listener.rules(rule("pull_request_pushed"))
    pull = listener.propose()
    listener.github.push(pull, {"a.py": "1\n"})
    listener.notice(finish=False)
    listener.github.push(pull, {"a.py": "2\n"})
    listener.github.take_hooks()
    assert OVERTAKEN in do_the_queued_task(listener).detail
    listener.notice()
    assert [task.event.message.what.sha for task in listener.tasks() if task.attempts] == [pull.head_sha]


def report(team, login="mallory"):
    issue = team.github.open(team.repo, login, "It crashes", "When I click.")
    team.hear()
    return issue


def test_a_strangers_issue_is_triaged_and_the_next_turn_is_told_of_their_answer(ruled):
    ruled.rules(TRIAGE | {"labels": ["BUG", "no-such-label"]})
    ruled.script(call("github_label", add=["Bug"]), then="Which version?")
    issue = report(ruled)
    assert ruled.replies(issue) == ["Which version?"]
    assert issue.labels == ["bug"]
    assert issue.reactions == set()
    told = ruled.model.prompts[0].text
    assert '<gh-request author="rule:triage" role="member" at="' in told
    assert "no-such-label" not in told

    ruled.say("mallory", "It is version ZEBRA-9.", issue)
    (comments,) = ruled.do(call("github_get_comments"), thread=issue)
    told = ruled.model.prompts[2].text
    assert "mallory, who opened this thread and is not a member, has written a comment" in told
    assert "ZEBRA" not in told
    assert 'trust="outside">\nIt is version ZEBRA-9.' in comments
    assert ruled.replies(issue) == ["Which version?", "Done."]
    ruled.do(thread=issue)
    assert ruled.model.prompts[-1].text.count("who opened this thread") == 1


def test_a_rule_with_nothing_to_say_posts_nothing_and_a_later_mention_is_answered(ruled):
    ruled.rules(TRIAGE)
    ruled.github.interfere("POST .*/labels$", Response(403, {"message": "Not for you"}))
    ruled.script(call("github_label", add=["bug"]), then="It is a clear report.\n\nNOTHING")
    issue = report(ruled, "alice")
    assert ruled.replies(issue) == []
    assert len(ruled.model.prompts) == 2
    assert "the rule triage had nothing to say, so nothing is posted" in ruled.why(issue)
    (problem,) = ruled.problems()
    assert problem.startswith("acme/widgets#2, github_label")

    ruled.script(then="Here.")
    ruled.github.edit(issue, "alice", "When I click. @helper why?")
    ruled.hear()
    assert ruled.replies(issue) == ["Here."]


def test_a_silent_rule_still_labels_and_shows_what_waits_for_approval(ruled):
    ruled.rules(TRIAGE)
    calls = call("github_label", add=["bug"]), call("github_add_comment", number=1, body="See #2")
    ruled.script(*calls, then="NOTHING")
    issue = report(ruled, "boss")
    (reply,) = ruled.replies(issue)
    assert issue.labels == ["bug"]
    assert "Waiting for approval" in reply
    assert "the rule triage asked for it" in reply
    assert "NOTHING" not in reply
    assert ruled.replies() == []
    ruled.ask("bob", "@helper /approve", issue)
    assert ruled.replies() == ["See #2"]


def test_a_rule_that_fails_tells_nobody_and_holds_up_no_member(ruled):
    ruled.rules(TRIAGE)
    overloaded = vendor_errors.OVERLOADED["anthropic"]
    ruled.model.script = lambda prompt: overloaded if "Triage" in prompt.question else "Here."
    issue = report(ruled)
    ruled.later(minutes=4)
    ruled.work()
    ruled.ask("alice", "@helper hello", issue)
    assert ruled.replies(issue) == ["Here."]


def test_a_push_that_waits_for_more_holds_up_no_request(ruled):
    ruled.rules(rule("pull_request_pushed"))
    pull = ruled.github.propose(ruled.repo, "alice", "A change", {"a.py": "0\n"})
    ruled.github.push(pull, {"a.py": "1\n"})
    ruled.ask("bob", "@helper hello", pull)
    assert ruled.replies(pull) == ["Re: hello"]


def test_the_review_that_a_label_asks_for_goes_before_the_labels_rule(ruled):
    ruled.rules(rule("label_added", label="ai-review"))
    ruled.model.script = lambda prompt: "Done." if "report_finding" in prompt.tools else "Hello."
    pull = ruled.github.propose(ruled.repo, "alice", "A change", {"a.py": "0\n"}, labels=["ai-review"])
    ruled.hear()
    assert [reply[:10] for reply in ruled.replies(pull)] == ["I reviewed", "Hello."]


@pytest.mark.parametrize("same_number", [False, True])
def test_rules_run_on_in_the_discussion_that_their_thread_has_become(ruled, same_number):
    ruled.repo.has_discussions = True
    ruled.rules(HOURLY, CI | {"thread": 1})
    ruled.later(hours=1)
    ruled.sweep()
    discussion = ruled.github.convert(ruled.issue, "boss", same_number=same_number)
    for _ in range(2):
        ruled.later(hours=1)
        ruled.sweep()
    assert ruled.replies(discussion) == ["Re: Go."] * 3
    assert ruled.replies() == ["Re: Go."]
    ruled.github.finish_workflow(
        ruled.repo, ruled.github.add_branch_check(ruled.repo, "main", "test", "failure")
    )
    ruled.hear()
    assert ruled.replies(discussion)[-1].startswith("CI failed on `main`")


@pytest.mark.sqlite_only
def test_a_restore_doubles_nothing_though_the_sweep_sees_it_a_little_differently(ruled, tmp_path):
    ruled.rules(TRIAGE, rule("label_added", label="bug"), rule("pull_request_opened"))
    assert ruled.cli("backup", tmp_path / "backup.db").code == 0
    ruled.github.label(ruled.issue, "alice", "bug")
    ruled.repo.events[-1].created_at -= timedelta(seconds=1)
    pull = ruled.github.propose(ruled.repo, "alice", "A change", {"a.py": "0\n"})
    issue = report(ruled)
    ruled.later(seconds=11)
    ruled.github.push(pull, {"b.py": "1\n"})
    assert ruled.cli("restore", tmp_path / "backup.db", "--yes").code == 0
    ruled.sweep()
    assert [len(ruled.replies(thread)) for thread in (ruled.issue, pull, issue)] == [1, 1, 1]
    assert len(ruled.model.prompts) == 3
    assert "the reply was already there" in ruled.why(ruled.issue)


def test_a_rule_whose_turn_breaks_off_with_nothing_to_say_is_a_problem(ruled):
    ruled.rules(TRIAGE)
    ruled.model.script = lambda prompt: call("github_list_labels") if prompt.tools else "NOTHING"
    issue = report(ruled, "alice")
    assert ruled.replies(issue) == []
    (problem,) = ruled.problems()
    assert "it broke off" in problem
