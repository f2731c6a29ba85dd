"""Tests what becomes of the comments and reviews in a job's threads."""

import asyncio
import threading

import pytest

from ghconv.app import open_app
from ghconv.domain.tasks import Scope
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.settings import load_settings
from standins.model import together
from tests.support.jobs import build, commit
from tests.support.project import SECRET
from tests.support.team import post_to

pytestmark = pytest.mark.postgres


def interrupt(team, text, script, thread=None):
    """Starts a job, and has alice write while the model makes its first response. Returns her comment."""
    is_thinking, may_answer, said = threading.Event(), threading.Event(), []

    def slowly(prompt):
        is_thinking.set()
        assert may_answer.wait(20)
        return script(prompt)

    async def deliver(app):
        await post_to(
            app, [(hook.body, hook.headers(SECRET)) for hook in team.github.take_hooks()], work=False
        )

    async def serve():
        async with open_app(load_settings()) as app:
            await deliver(app)
            working = asyncio.create_task(app.drain(Scope()))
            await asyncio.to_thread(is_thinking.wait, 20)
            said.append(team.say("alice", text, thread))
            await deliver(app)
            async with asyncio.timeout(20):
                while not (said[0].reactions or any("stopped" in each for each in team.replies())):
                    await asyncio.sleep(0.02)
            await asyncio.sleep(0.1)
            may_answer.set()
            await working

    team.model.script = slowly
    team.say("alice", "@helper /finish")
    asyncio.run(serve())
    return said[0]


def test_a_correction_reaches_the_next_call_and_the_work_that_it_overtook_is_not_pushed(team):
    def script(prompt):
        if prompt.question == "Do what this issue asks for.":
            return together(*build({"wrong.py": "x\n"}))
        if not prompt.results:
            return together(call("delete_file", path="wrong.py"), *build({"right.py": "x\n"}))
        return "I have put it in right.py."

    correction = interrupt(team, "@helper put it in right.py", script)

    assert team.model.prompts[1].question == "@helper put it in right.py"
    assert ("helper", "eyes") in correction.reactions
    assert team.commits() == ["Mend step three"]
    assert "wrong.py" not in team.repo.git.files(team.pull.head)
    assert sum("I have put it in right.py." in reply for reply in team.replies()) == 1


def test_stop_ends_a_running_round(team):
    interrupt(team, "@helper /stop", lambda prompt: together(*build()))

    assert team.commits() == []
    assert "alice has stopped it. What is left: to make the change" in team.status_comment()
    assert team.replies()[-1].startswith("The job has stopped")
    assert "Stopped 1 request" not in team.replies()[-1]


def test_a_question_is_answered_once_while_it_waits_and_takes_no_round(team):
    team.finish()
    team.will(then="Because it is shorter.")
    team.ask("bob", "@helper why so?", team.pull)

    assert team.replies(team.pull) == ["Because it is shorter."]
    assert "5 of 5 rounds, until" in team.status_comment(), "with no price, it cannot count dollars"


def test_a_question_in_the_issue_is_led_to_its_answer_in_the_pull_request(team):
    team.finish()
    team.will(then="Because it is shorter.")
    team.ask("bob", "@helper why so?")

    assert team.link(team.pull.comments[-1]) in team.replies()[-1]


def test_a_question_past_the_limit_gets_an_ordinary_answer_and_stops_nothing(team):
    team.configure(jobs={"rounds": 0})
    team.finish()
    team.will(then="Because it is shorter.")
    team.ask("bob", "@helper why so?", team.pull)

    assert "You are in a job" not in team.last_prompt()
    assert team.replies(team.pull) == ["Because it is shorter."]

    team.ci("success")

    assert not team.pull.draft


def test_a_question_that_the_job_could_not_pay_for_is_not_lost(team):
    team.configure(
        model_price={"input": 1000, "output": 1},
        budget={"daily_usd": 1000, "person_daily_usd": 1000},
        jobs={"usd": 100},
    )
    team.finish()
    team.configure(jobs={"usd": float(f"{team.job.rounds[0].spent.usd + 0.01:.3f}")})
    team.will(then="Because it is shorter.")
    team.ask("bob", "@helper why so?", team.pull)

    assert "could pass its limit of $" in team.status_comment()
    assert team.replies(team.pull) == ["Because it is shorter."]


def test_the_model_is_reminded_once_to_reply_in_a_review_thread_that_it_has_dealt_with(team):
    team.finish()
    remark = team.github.review_comment(team.github.review(team.pull, "bob"), "Two!", "fix.py", 1, "@@")

    def script(prompt):
        if "not replied in these review threads" in prompt.messages[-1]["content"]:
            return call("github_reply_to_review", comment_id=remark.id, body="It is two now.")
        return "Done." if prompt.results else together(*commit({"fix.py": "two\n"}))

    team.model.script = script
    team.settle()

    assert team.pull.review_comments[-1].body.startswith("It is two now.")
    assert team.replies(team.pull) == []


@pytest.mark.parametrize(("login", "approves"), [("bob", True), ("mallory", False), ("lint[bot]", False)])
def test_an_approval_and_an_outsiders_review_start_no_round(team, login, approves):
    team.finish()
    calls = len(team.model.prompts)
    review = team.github.start_review(team.pull, login)
    review.approves = approves
    team.github.submit_review(review, "Some words")
    team.settle()

    assert len(team.model.prompts) == calls


def test_a_review_from_before_the_order_is_dealt_with_although_all_is_green(team):
    pull = team.github.propose(team.repo, "alice", "Add it", {"new.py": "teh\n"})
    team.github.add_check(pull, "test", "success")
    remark = team.github.review_comment(team.github.review(pull, "bob"), "A typo!", "new.py", 1, "@@")
    reply = call("github_reply_to_review", comment_id=remark.id, body="Mended.")
    team.finish(
        call("edit_file", path="new.py", old="teh", new="the"),
        call("github_commit", message="Spell"),
        reply,
        thread=pull,
    )

    assert "A typo!" in team.last_prompt()
    assert team.commits(pull.head)[-1] == "Spell"


def test_a_second_finish_goes_to_the_job_that_is_under_way(team):
    team.finish()
    team.ask("bob", "@helper /finish")

    assert team.replies()[-1].startswith("A job is under way here already.")

    team.finish(*commit({"docs.md": "x\n"}, "Document it"), words="and document it")

    assert team.commits() == ["Mend step three", "Document it"]


def test_a_build_that_only_asks_posts_its_question_and_remembers_it(team):
    team.finish(call("github_label", add=["bug"]))

    assert "The job waits for a member" in team.replies()[-1]

    team.will(*build())
    team.ask("alice", "@helper take the second way")

    assert "github_label" in str(team.model.prompts[-1].messages)
    assert team.commits() == ["Mend step three"]


def test_after_a_denial_it_waits_for_a_word_and_calls_no_model(team):
    issue = team.github.open(team.repo, "mallory", "It fails", "Badly.")
    team.finish(thread=issue)
    calls = len(team.model.prompts)
    team.ask("alice", "@helper /deny", issue)

    assert "waiting for a member's word" in team.status_comment(issue)
    assert len(team.model.prompts) == calls


def test_a_review_that_a_stopped_job_has_missed_is_dealt_with_when_it_is_taken_up_in_its_issue(team):
    team.configure(jobs={"rounds": 0})
    team.finish()
    team.ci("success")
    team.github.review(team.pull, "bob", "Call it three.")
    team.settle()
    team.ask("alice", "@helper /status", team.pull)
    team.configure(jobs={"rounds": 1})
    team.github.set_state(team.issue, "bob", "closed")
    team.finish(*commit({"fix.py": "three\n"}, "Call it three"))

    assert "Call it three." in team.last_prompt()
    assert team.commits()[-1] == "Call it three"


def test_an_order_in_words_that_leads_to_no_commit_gets_its_answer_as_a_comment(team):
    pull = team.github.propose(team.repo, "alice", "Add it", {"new.py": "x\n"})
    team.will(then="Which name do you mean?")
    team.ask("alice", "@helper /finish and rename it", pull)

    assert team.replies(pull)[-1] == "Which name do you mean?"


def test_a_go_ahead_that_is_deleted_before_its_turn_lets_nothing_go_ahead(team):
    team.finish(words="plan first")
    calls = len(team.model.prompts)
    go_ahead = team.say("alice", "@helper go ahead")
    hooks = team.github.take_hooks()
    team.github.delete(go_ahead, "alice")
    team.github.take_hooks()
    team.hear(hooks)

    assert len(team.model.prompts) == calls
    assert "waiting for a member's word" in team.status_comment()


def test_a_question_whose_answer_is_on_its_way_when_the_job_stops_is_answered_once(team, later):
    team.finish()
    team.will(then="Because it is shorter.")
    team.github.interfere("POST .*/issues/2/comments$", Response(502))
    team.ask("bob", "@helper why so?", team.pull)
    team.github.delete(team.issue.comments[0], "alice")
    team.settle()
    later(minutes=10)
    team.work()

    assert "has stopped" in team.status_comment()
    assert team.replies(team.pull) == ["Because it is shorter."]


def test_a_question_that_overtakes_the_stop_before_it_is_still_answered(team, later):
    team.finish()
    team.say("alice", "@helper /stop")
    late = team.github.take_hooks()
    team.model.script = lambda prompt: Response(503)
    team.ask("alice", "@helper why so?")
    team.hear(late)
    team.will(then="Because it is shorter.")
    later(minutes=10)
    team.work()

    assert team.replies()[-1] == "Because it is shorter."


def test_words_beside_a_command_go_to_the_job(team):
    issue = team.github.open(team.repo, "mallory", "It fails", "Badly.")
    team.finish(thread=issue)
    team.will(then="I will use the old API.")
    team.ask("alice", "@helper /deny\n@helper use the old API", issue)

    *_, denial, answer = team.replies(issue)
    assert "is denied" in denial
    assert "I will use the old API." in answer
    assert team.job.rounds[-1].cause.has_comments
