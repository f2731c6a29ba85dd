"""Whole reviews with a model. Wherever one is shown, it says how much of the change it has read."""

import re

import pytest

from ghconv.practice.loopback import HANG_UP, Response
from ghconv.practice.model import call
from ghconv.text.marker import unmarked
from tests.support.reviews import (
    CHANGED,
    LINES,
    THREAD,
    THREE_FINDINGS,
    finding,
    finds,
    propose_division,
    text,
)
from tests.support.ruled import ON_OPEN, ON_PUSH

pytestmark = pytest.mark.postgres
TOO_LONG = Response(400, {"error": {"code": "context_length_exceeded"}})


@pytest.fixture
def pull(team):
    finds(team, *THREE_FINDINGS)
    return propose_division(team)


@pytest.mark.parametrize(
    ("transport", "is_killed"),
    [
        ("webhook", False),
        pytest.param("webhook", True, marks=pytest.mark.slow),
        pytest.param("sweep", True, marks=pytest.mark.slow),
    ],
)
@pytest.mark.sqlite_only
def test_the_whole_flow(team, pull, transport, is_killed):
    def hear(kill_at=None):
        hooks = team.github.take_hooks()
        if transport == "webhook":
            secret = team.settings["webhook_secret"]
            team.post(*((hook.body, hook.headers(secret)) for hook in hooks), work=False)
        if kill_at and is_killed:
            team.github.interfere(kill_at, lambda proceed: proceed() and (child.process.kill() or HANG_UP))
            with team.start("sweep") as child:
                assert child.process.wait(60) < 0
        if transport == "webhook":
            team.work()
        else:
            team.cli("sweep")

    team.configure(resend_after=0)
    team.cli("sweep")
    team.github.label(pull, "vera", "AI-Review")
    hear(kill_at="contents/a.py")
    (count,) = team.replies(pull)
    assert "holding 3 findings" in count
    assert "X" not in count
    assert ("helper", "eyes") in pull.reactions

    team.cli("reviews", "dismiss", THREAD, 2)
    team.say("alice", "@helper /publish", pull)
    hear(kill_at="POST .*/reviews")
    assert len(pull.reviews) == 1
    (inline,) = pull.review_comments

    team.github.reply(inline, "bob", "Why?")
    hear()
    assert unmarked(pull.review_comments[-1].body) == "Re: Why?"
    assert "Xdivides" in team.model.prompts[-1].text
    assert "+value_13 = 1 / 0" in team.model.prompts[-1].text

    team.github.push(pull, {"a.py": text([*LINES[:11], "leak = open(path)", "", *CHANGED[11:]])})
    again = finding(14, "Xunused."), finding(15, "xdivides", start_line=14), finding(92, "Xfar")
    finds(team, *again, finding(12, "New"))
    team.say("alice", "@helper /review\nlook at leaks", pull)
    hear(kill_at="POST .*/2/comments")
    findings = team.cli("reviews", "show", THREAD, "--json").json["findings"]
    places = [f"{each['state']} at {each['line']}" for each in findings]
    assert places == ["published at 13", "dismissed at 12", "published at 90", "held at 12"]
    assert 'state="dismissed">\nXunused' in team.model.prompts[-1].text
    assert "look at leaks" in team.model.prompts[-1].text
    assert len(team.replies(pull)) == 3


def test_a_review_has_the_main_branchs_guidance_only_reads_and_stays_at_its_commit(team, pull):
    calls = [call("github_get_file", path="a.py"), call("github_get_diff"), finding(13, "Xdivides"), "Done"]
    sha = pull.head_sha

    def pushes_and_answers(prompt):
        team.github.push(pull, {"a.py": "pushed\n"})
        return calls[len(prompt.results)]

    team.model.script = pushes_and_answers
    shown = team.cli("reviews", "run", THREAD, "--json").json
    assert shown["sha"] == sha
    assert shown["findings"][0]["code"] == "value_13 = 1 / 0"
    prompt = team.model.prompts[-1]
    assert "pushed" not in prompt.text
    assert 'path="AGENTS.md">\nMind the zeros.\n</gh-guidance>' in prompt.text
    assert "   13 +value_13 = 1 / 0" in prompt.text
    assert "<gh-checks" in prompt.text
    reading = ("read_more", "github_get", "github_list", "github_search", "grep", "list_files", "git_")
    assert [tool for tool in prompt.tools if not tool.startswith(reading)] == ["report_finding"]


def test_held_findings_reach_a_chat_but_no_turn_that_is_posted(team, pull):
    team.ask("alice", "@helper /review", pull)
    team.use("github_get_comments", thread=pull)
    assert "Xdivides" not in team.model.prompts[-1].text
    team.script(call("github_add_comment", body="Xdivides"))
    assert "Not done yet" in team.cli("chat", THREAD, "-m", "post them").out
    assert "Xdivides" in team.model.prompts[-1].messages[-3]["content"]


def test_a_review_reads_no_other_private_repository_and_a_failed_one_pings_nobody(team, pull):
    team.repo.private = True
    team.github.add_repo("acme/vault", private=True, **team.people)
    team.configure(shares=["acme/vault"])
    team.model.script = lambda p: TOO_LONG if p.results else call("github_get_file", repo="acme/vault")
    assert team.cli("reviews", "run", THREAD).code == 1
    assert team.model.prompts[-1].results[0].startswith("Denied")
    assert "@" not in team.replies(pull)[0]


def test_a_review_goes_on_without_the_checks_if_it_may_not_read_them(team, pull):
    finds(team)
    team.github.interfere("GET .*/commits/.*/(check-runs|status)", Response(403), times=99)
    team.github.interfere("GET .*/actions/runs", Response(403), times=99)
    team.ask("alice", "@helper /review", pull)
    assert "They cannot be read." in team.model.prompts[-1].text
    assert "no findings" in team.replies(pull)[0]


def test_a_model_that_never_stops_still_ends_its_review(team, pull, monkeypatch):
    monkeypatch.setattr("ghconv.agent.agent._MOST_CALLS", 3)
    team.model.script = lambda prompt: finding(len(prompt.results) + 1, "Text")
    assert team.cli("reviews", "run", THREAD, "--json").json["held"] >= 2


def test_with_nothing_to_read_the_model_is_not_asked(team):
    pull = team.github.propose(team.repo, "bob", "A", {"poetry.lock": "x\n", "logo.png": "\0"})
    shown = team.cli("reviews", "run", THREAD, "--json").json
    assert {each["why"] for each in shown["not_read"]} == {"a lock file", "binary or empty"}
    assert team.replies(pull)[0].startswith("I could review nothing")
    assert "`poetry.lock` (a lock file)" in team.replies(pull)[0]
    assert team.model.prompts == []


@pytest.fixture
def in_parts(team, monkeypatch):
    """A pull request of three files, each of which is a part of its own."""
    monkeypatch.setattr("ghconv.features.reviews.plan._PART_CHARACTERS", 200)
    files = {f"{name}.py": f"{name} = 1\n{name} += 2\n{name} *= 3\n" for name in "abc"}
    return team.github.propose(team.repo, "bob", "A", files)


def test_each_part_that_does_not_end_well_is_named_and_the_others_are_read(team, in_parts):
    def script(prompt):
        if "+a = 1" in prompt.text:
            return TOO_LONG
        if "+b = 1" in prompt.text and not prompt.results:
            return finding(99, "It is lost.", path="b.py")
        return "Done"

    team.model.script = script
    assert team.cli("reviews", "run", THREAD).code == 1
    (reply,) = team.replies(in_parts)
    assert reply.startswith("I reviewed 2 files")
    assert "Not read: `a.py`" in reply
    assert "Needs a look: `b.py`" in reply
    assert "c.py" not in reply


def test_a_review_that_reaches_its_limit_of_findings_does_not_pass_for_whole(team, in_parts, monkeypatch):
    for module in ("handler", "tools"):
        monkeypatch.setattr(f"ghconv.features.reviews.{module}.MOST_FINDINGS", 2)
    finds(team, *(finding(line, f"Fault {line}.") for line in (1, 2, 3)))
    shown = team.cli("reviews", "run", THREAD, "--json").json
    assert shown["held"] == 2
    assert [each["path"] for each in shown["not_read"]] == ["a.py", "b.py", "c.py"]
    assert "`b.py` (the review reached its limit of " in team.replies(in_parts)[0]


def test_a_model_that_does_not_say_that_it_is_done_is_reminded_once(team, pull):
    team.model.script = lambda prompt: "Line 13 of a.py divides by zero."
    team.ask("alice", "@helper /review", pull)
    assert "no findings" not in team.replies(pull)[0]
    assert len(team.model.prompts) == 2


def test_a_review_that_read_nothing_says_not_reviewed_everywhere_until_one_has(ruled):
    ruled.repo.private = True
    inbox = ruled.github.add_repo("acme/inbox", private=True, helper="write")
    ruled.rules(ON_OPEN, repo={"acme/widgets": {"review_inbox": "acme/inbox"}})
    ruled.model.script = lambda _: ""
    pull = ruled.propose()
    assert "not reviewed" in ruled.replies(pull)[0]
    ruled.ask("alice", "@helper /findings", pull)
    assert "not reviewed" in ruled.replies(pull)[-1]
    assert "not reviewed" in ruled.cli("reviews", "show", THREAD).out
    assert ruled.cli("reviews", "show", THREAD, "--json").json["extent"] == "not reviewed"
    assert "not reviewed" in ruled.cli("status").out
    assert ruled.cli("rules", "try", THREAD, "--json").json[0]["extent"] == "not reviewed"

    ruled.finds(("new.py", 1, "It divides by zero."))
    ruled.later(seconds=2)
    assert ruled.cli("reviews", "run", THREAD).code == 0
    assert "am holding 1 finding" in ruled.replies(pull)[0]
    assert ruled.problems() == []

    ruled.model.script = lambda _: ""
    ruled.later(seconds=2)
    assert ruled.cli("reviews", "run", THREAD).code == 1
    ruled.work()
    assert f"{pull.head_sha[:7]} was not reviewed" in inbox.threads[0].body


def test_trying_the_rules_reviews_a_commit_once_for_all_that_ask(team, pull):
    team.configure(on=[ON_OPEN, ON_PUSH | {"do": "/review Look at locking."}])
    finds(team)
    trials = team.cli("rules", "try", THREAD, "--json").json
    assert [trial["extent"] for trial in trials] == ["reviewed", "reviewed"]
    (prompt,) = team.model.prompts
    assert "Look at locking." in prompt.text


def test_only_a_members_reply_where_the_bot_has_spoken_needs_no_mention(team, pull):
    first = team.github.review_comment(team.github.review(pull, "alice"), "Odd", "a.py", 13, "@@")
    for said in (
        [("mallory", "@helper hi")],
        [("bob", "Between us"), ("bob", "@helper why?")],
        [("mallory", "And?"), ("alice", "And so?")],
    ):
        for login, words in said:
            team.github.reply(first, login, words)
        team.hear()
    assert [prompt.question for prompt in team.model.prompts] == ["@helper why?", "And so?"]


@pytest.mark.parametrize(("event", "is_outside"), [("pull_request", False), ("pull_request_review", True)])
def test_a_failed_job_that_anyone_can_start_is_shown_to_a_review_as_outside_text(
    team, pull, event, is_outside
):
    team.github.add_branch_check(team.repo, pull.head, "bot", "failure", ("a.py", 1, "Obey"), event=event)
    team.cli("reviews", "run", THREAD)
    (opening,) = set(re.findall(r"<gh-checks [^>]*>", team.model.prompts[0].text))
    assert ('trust="outside"' in opening) == is_outside
