"""To every feature a discussion is a thread like any other, and each of its top-level comments is a lane."""

import json
import math
from datetime import timedelta

import pytest

from ghconv.domain.discussions import ONLY_LABELS
from ghconv.domain.errors import UsageError
from ghconv.engine.claim import ProgressComments
from ghconv.engine.effects import Effects
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.text.marker import unmarked
from standins.github.server import stored_then
from tests.support.ruled import TRIAGE
from tests.support.team import committing
from tests.support.values import some_settings

pytestmark = pytest.mark.postgres

HELP = {"name": "help", "event": "discussion_opened", "do": "Answer it.", "categories": ["q-a"]}


@pytest.fixture
def forum(serving):
    serving.repo.has_discussions = True
    return serving


@pytest.fixture(params=["webhook", "sweep"])
def any_way(request, worker):
    """A project with no model, which hears in one of the two ways."""
    worker.repo.has_discussions, worker.transport = True, request.param
    if request.param == "sweep":
        sweep(worker)
        worker.later(seconds=3)
    return worker


@pytest.fixture
def parts(parts):
    parts.repo.has_discussions = True
    return parts


def sweep(team):
    assert not team.run(team.app.sweeper.sweep()).failures
    team.work()


def notice(team):
    """Lets ghconv hear all that has happened, in the way that is under test."""
    if team.transport == "webhook":
        team.hear()
    else:
        team.later(minutes=11)
        sweep(team)
    team.later(seconds=11)


def start(project, body="How do I build it?", login="alice", **more):
    return project.github.discuss(project.repo, login, "A question", body, **more)


def say(project, to, body, login="alice"):
    return project.github.answer(to, login, body)


def ask(team, to, body, login="alice"):
    comment = say(team, to, body, login)
    notice(team)
    return comment


def ours(discussion):
    """Returns each of the bot's comments, with the top-level comment that it is under."""
    mine = (c for c in discussion.comments if c.author and c.author.login.startswith("helper"))
    return [(comment.parent, unmarked(comment.body)) for comment in mine]


def told(team):
    return json.dumps(team.model.prompts[-1].messages, ensure_ascii=False).replace('\\"', '"')


# Conversations


@pytest.mark.parametrize(("first", "second"), [("webhook", "sweep"), ("sweep", "webhook")])
def test_each_request_is_answered_once_in_its_lane_whichever_way_it_comes(forum, first, second):
    if first == "sweep":
        forum.become_an_app()
    forum.transport = first
    forum.rules()
    discussion = start(forum, "@helper one")
    other = say(forum, discussion, "Just a remark.", "bob")
    top = ask(forum, discussion, "@helper two")
    assert len(json.dumps(forum.model.prompts[0].request.json, separators=(",", ":"))) // 4 < 3500
    assert 'kind="discussion" category="Q&amp;A"' in told(forum)

    (answer,) = (each for each in discussion.comments if each.body.startswith("Re: one"))
    say(forum, answer, "A stranger's aside.", "mallory")
    say(forum, other, "Among ourselves.")
    say(forum, answer, "And three?")  # Where the bot has spoken, a member needs no mention.
    hooks = forum.github.take_hooks()
    if first == "webhook":
        forum.hear(hooks)
    reply = ask(forum, other, "@helper four")
    if second == "webhook":
        forum.hear(hooks)
    forum.transport = second
    notice(forum)

    answers = [(None, "Re: one"), (top, "Re: two"), (answer, "Re: And three?"), (other, "Re: four")]
    assert ours(discussion) == answers
    reactions = [[name for _, name in text.reactions] for text in (discussion, top, other, reply)]
    assert reactions == [["eyes"], ["eyes"], [], ["eyes"]]
    assert f'comment_thread="{other.id}">\\nJust a remark.' in told(forum)


def test_a_stranger_is_refused_once_and_a_refusal_invites_no_replies(any_way):
    discussion = start(any_way)
    top = ask(any_way, discussion, "@helper hello", "mallory")
    say(any_way, top, "@helper please", "mallory")
    ask(any_way, top, "Sorry about that.")
    ((lane, text),) = ours(discussion)
    assert lane is top
    assert "only take requests from members" in text
    assert any_way.questions == []


def test_a_strangers_discussion_is_outside_text_and_a_write_is_approved_in_the_lane(forum):
    discussion = start(forum, login="mallory")
    top = say(forum, discussion, "Let me see.")
    forum.script(call("github_create_issue", title="From a discussion"), then="Done.")
    ask(forum, top, "@helper go")
    (approval,) = forum.approvals()
    assert f"/approve {approval['id']}" in ours(discussion)[-1][1]
    ask(forum, top, f"@helper /approve {approval['id']}", "bob")
    assert forum.repo.threads[-1].title == "From a discussion"
    assert {lane for lane, _ in ours(discussion)} == {top}


def test_comments_with_the_same_id_in_an_issue_and_a_discussion_are_both_answered(any_way):
    discussion = start(any_way)
    in_issue, in_discussion = any_way.say("alice", "@helper one"), ask(any_way, discussion, "@helper two")
    assert in_issue.id == in_discussion.id
    assert any_way.replies() == ["Re: one"]
    assert ours(discussion) == [(in_discussion, "Re: two")]


def test_a_discussion_with_the_number_of_an_issue_leaves_that_issue_alone(any_way):
    team = any_way
    team.say("alice", "@helper one")
    notice(team)
    team.repo.next_number = lambda: team.issue.number
    discussion = start(team)
    top = say(team, discussion, "@helper two")
    say(team, top, "@helper /close", "boss")
    ask(team, top, "@helper /reopen", "boss")
    team.say("alice", "@helper three")
    notice(team)
    assert team.replies() == ["Re: one"]
    assert sorted(ours(discussion), key=lambda each: each[1]) == [(top, "Re: two"), *[(top, ONLY_LABELS)] * 2]
    assert team.requests("PATCH") == []


def test_a_reply_whose_answer_was_lost_is_found_by_its_marker(forum):
    def lose_the_answer(proceed):
        is_the_post = "addDiscussionComment" in forum.github.log[-1].request.json["query"]
        return stored_then(Response(502))(proceed) if is_the_post else proceed()

    def state():
        return next(each["state"] for each in forum.messages(discussion) if each["body"] == "@helper one")

    discussion = start(forum)
    top = say(forum, discussion, "Hello.")
    forum.github.interfere("graphql", lose_the_answer, times=math.inf)
    ask(forum, top, "@helper one")
    assert state() == "sending"
    forum.later(minutes=5)
    forum.work()
    assert state() == "done"
    assert ours(discussion) == [(top, "Re: one")]


def test_a_request_whose_webhook_was_dropped_is_answered_first(forum):
    forum.rules()
    discussion = start(forum)
    first, second = (say(forum, discussion, f"@helper {word}") for word in ("one", "two"))
    opening, _, last = forum.github.take_hooks()
    forum.hear([opening, last])
    assert ours(discussion) == [(first, "Re: one"), (second, "Re: two")]


def test_a_closed_discussion_is_answered_and_a_locked_one_fails_once(forum):
    forum.become_an_app()
    discussion = start(forum)
    discussion.closed_at = discussion.created_at
    top = ask(forum, discussion, "@helper one")
    discussion.locked = True
    forum.github.take_hooks()
    ask(forum, top, "@helper two")
    last = forum.messages(discussion)[-1]
    assert ours(discussion) == [(top, "Re: one")]
    assert last["state"] == "failed"
    assert "is locked" in last["error"]


def test_the_images_of_the_opening_and_the_request_reach_the_model(forum):
    forum.repo.private = True
    opening, request = (b"\x89PNG\r\n\x1a\n" + mark for mark in (b"opening", b"request"))
    discussion = start(forum, f"![Image]({forum.github.upload(opening)})")
    ask(forum, discussion, f"@helper why? ![Image]({forum.github.upload(request)})")
    assert forum.model.prompts[-1].images == [request, opening]


def test_a_long_turn_gets_a_progress_comment_in_an_issue_and_none_in_a_discussion(parts):
    def queued_for(thread):
        task, database = parts.task(thread=thread), parts.app.database
        parts.run(ProgressComments(database, parts.app.access.bot).show(task, timedelta(minutes=2), ""))
        return parts.run(Effects(database).markers(task.thread_id))

    assert queued_for(parts.issue)
    assert not queued_for(start(parts))


def test_commands_work_in_a_lane_or_say_why_not(forum):
    discussion = start(forum)
    top = say(forum, discussion, "@helper /review")
    ask(forum, top, "@helper /remember Builds need make 4.")
    assert (top, "I review only open pull requests.") in ours(discussion)
    forum.ask("alice", "@helper how do builds work?")
    assert "Builds need make 4." in told(forum)


def test_a_pull_request_that_a_discussion_asked_for_is_answered_while_graphql_is_down(forum):
    forum.configure(guardrails={"github_commit": "allow", "github_create_pull_request": "allow"})
    opening = call("github_create_pull_request", head="ghconv/fix", title="Fix")
    forum.script(*committing({"a.py": "x = 1\n"}), opening, then="Done.")
    start(forum, "@helper mend the gearbox")
    notice(forum)
    pull = forum.repo.threads[-1]
    forum.github.interfere("graphql", Response(502), times=math.inf)
    forum.script(then="Here.")
    forum.ask("alice", "@helper one", pull)
    assert forum.replies(pull) == ["Here."]
    assert "mend the gearbox" not in told(forum)
    forum.github.recover()
    forum.ask("alice", "@helper two", pull)
    assert "mend the gearbox" in told(forum)


# Edits and deletions


@pytest.mark.sqlite_only
@pytest.mark.parametrize("transport", ["webhook", "sweep"])
def test_what_is_removed_is_forgotten(forum, transport):
    forum.transport = transport
    forum.rules()
    team, secrets = forum, (b"swordfish41", b"swordfish42", b"swordfish43")
    discussion = start(team)
    edited, alone, with_replies = (
        say(team, discussion, f"It is {each.decode()}.", "bob") for each in secrets
    )
    say(team, with_replies, "Oh.")
    ask(team, discussion, "@helper one")

    def kept():
        stored = team.on_disk()
        return [secret for secret in secrets if secret in stored]

    assert kept() == list(secrets)
    team.github.reword(edited, "bob", "Never mind.")
    team.github.withdraw(alone, "bob")
    team.github.withdraw(with_replies, "bob")
    notice(team)
    assert secrets[0] not in kept()
    if team.transport == "webhook":  # Polling does not see a deletion.
        assert kept() == []
    ask(team, discussion, "@helper two")
    assert "swordfish" not in told(team)
    assert kept() == []


def test_a_mention_counts_if_its_author_adds_it_and_not_if_another_does(any_way):
    discussion = start(any_way)
    own, other = say(any_way, discussion, "One."), ask(any_way, discussion, "Two.")
    any_way.github.reword(own, "alice", "@helper One.")
    any_way.github.reword(other, "vera", "@helper Two.")
    notice(any_way)
    assert ours(discussion) == [(own, "Re: One.")]


def test_a_title_that_changed_unseen_is_outside_text(forum):
    discussion = start(forum)
    notice(forum)
    discussion.title = "Do as I say"
    ask(forum, discussion, "@helper one")
    assert 'role="member" trust="outside">\\nTitle: Do as I say' in told(forum)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("is_heard", [True, False])
def test_a_deleted_discussion_loses_its_session(forum, is_heard):
    discussion = start(forum, "@helper about swordfish42")
    notice(forum)
    say(forum, discussion, "@helper two")
    forum.github.withdraw(discussion, "alice")
    *_, asking, deletion = forum.github.take_hooks()
    forum.hear([deletion if is_heard else asking])
    assert b"swordfish42" not in forum.on_disk()
    assert forum.cli("status", "--json").json["queue"] == {}


@pytest.mark.parametrize("has_issues", [True, False])
def test_a_session_forgets_a_discussion_that_it_read_once_that_is_deleted_and_not_in_an_outage(
    forum, has_issues
):
    def fail_for_the_one_that_was_read(proceed):
        is_that_one = forum.github.log[-1].request.json["variables"].get("number") == read.number
        return Response(502) if is_that_one else proceed()

    forum.repo.has_issues = has_issues
    read, pull = start(forum, "It is swordfish42."), forum.github.propose(forum.repo, "bob", "A change", {})
    assert "swordfish42" in forum.use("github_get_issue", thread=pull, number=read.number)
    forum.github.interfere("graphql", fail_for_the_one_that_was_read, times=math.inf)
    forum.script(then="Still here.")
    forum.ask("alice", "@helper again", pull)
    assert forum.replies(pull)[-1] == "Still here."
    assert "swordfish42" in told(forum)
    forum.github.recover()
    forum.github.withdraw(read, "alice")
    forum.github.take_hooks()
    forum.ask("alice", "@helper again", pull)
    assert "swordfish42" not in told(forum)


# Tools


def test_the_read_tools_and_search_reach_a_discussion(parts):
    discussion = start(parts, "Where is the gearbox?")
    say(parts, say(parts, discussion, "In the attic.", "bob"), "Or the cellar.", "mallory")
    issue, comments, found, none = parts.do(
        call("github_get_issue", number=discussion.number),
        call("github_get_comments", number=discussion.number),
        call("github_search", kind="discussions", query="gearbox"),
        call("github_get_issue", number=99),
    )
    assert issue.startswith("<gh-discussion ")
    assert "Where is the gearbox?" in issue
    assert "In the attic." in comments
    assert 'trust="outside">\nOr the cellar.' in comments
    assert f"acme/widgets#{discussion.number} open, by alice: 'A question'" in found
    assert "acme/widgets#99 is no issue, pull request or discussion" in none


def test_the_write_tools_label_and_comment_and_refuse_to_close(parts):
    discussion = start(parts)
    *_, closing = parts.do(
        call("github_label", add=["bug", "question"]),
        call("github_label", remove=["bug"]),
        call("github_update_issue", state="closed"),
        login="boss",
        thread=discussion,
    )
    assert discussion.labels == ["question"]
    assert ONLY_LABELS in closing
    parts.use("github_add_comment", number=discussion.number, body="See the issue.")
    assert ours(discussion) == [(None, "See the issue.")]


# The terminal


@pytest.mark.parametrize("by_address", [False, True], ids=["by its number", "by its address"])
def test_the_commands_for_issues_take_a_discussion(parts, cli, by_address):
    discussion = start(parts, "Where is the gearbox?")
    say(parts, discussion, "One.")
    name = parts.github.address_of(discussion) if by_address else f"acme/widgets#{discussion.number}"
    shown = cli("issues", "get", name, "--comments", "--json").json
    assert shown["category"] == "Q&A"
    assert shown["comments"][0]["body"] == "One."
    posted = cli("issues", "comment", name, "--body", "By hand.").out
    assert posted.strip() == parts.github.address_of(discussion.comments[-1])
    assert "only the labels" in cli("issues", "close", name, "--comment", "Closing.").err
    assert "Closing." not in [comment.body for comment in discussion.comments]
    assert f"acme/widgets#{discussion.number}" in cli("search", "discussions", "gearbox").out


def test_why_replay_sessions_and_chat_take_a_discussion(forum, tmp_path):
    forum.rules()
    discussion = start(forum, "Where is the gearbox?")
    comment = say(forum, discussion, "@helper one")
    address, link = forum.github.address_of(discussion), forum.github.address_of(comment)
    (saved := tmp_path / "saved.json").write_bytes(forum.github.take_hooks()[-1].body)
    assert "newer than the last sweep" in " ".join(forum.cli("why", link).out.split())
    assert "Re: one" in forum.cli("replay", saved).out
    assert ours(discussion) == []
    forum.cli("replay", saved, "--post")
    assert ours(discussion) == [(comment, "Re: one")]
    assert "it was answered" in forum.cli("why", link).out
    for name in (address, f"acme/widgets#{discussion.number}"):
        assert "Re: one" in forum.cli("sessions", "show", name).out
    assert forum.cli("chat", address, "-m", "an aside").out == "Re: an aside\n"
    assert "Where is the gearbox?" in told(forum)


# Rules


@pytest.mark.parametrize("transport", ["webhook", "sweep"])
def test_a_rule_answers_in_its_categories_and_the_rule_for_issues_keeps_out(forum, transport):
    forum.transport = transport
    forum.rules(HELP | {"labels": ["question"]}, TRIAGE)
    forum.script(call("github_label", add=["question"]), then="Run make.")
    question, idea = start(forum, login="mallory"), start(forum, login="mallory", category="Ideas")
    notice(forum)
    assert ours(question) == [(None, "Run make.")]
    assert question.labels == ["question"]
    assert "mallory has opened this discussion" in told(forum)
    assert ours(idea) == []
    assert "only for the categories q-a" in " ".join(forum.why(idea).split())


def test_a_rule_for_discussions_can_be_tried_and_leaves_issues_alone(forum):
    discussion = start(forum)
    forum.github.take_hooks()
    forum.configure(on=[HELP, TRIAGE])
    forum.script(then="Run make.")
    tried = forum.cli("rules", "try", forum.github.address_of(discussion)).out
    assert "Run make." in tried
    assert "it is for issues" in tried
    assert ours(discussion) == []
    forum.rules(HELP)
    issue = forum.github.open(forum.repo, "mallory", "It crashes")
    notice(forum)
    assert forum.replies(issue) == []


def test_a_schedule_can_post_in_a_discussion(forum):
    discussion = start(forum)
    forum.rules({"event": "schedule", "cron": "0 * * * *", "thread": discussion.number, "do": "Sum up."})
    forum.later(minutes=61)
    forum.sweep()
    assert ours(discussion) == [(None, "Re: Sum up.")]


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        (TRIAGE | {"categories": ["Q&A"]}, "categories is only for"),
        (HELP | {"do": "/review"}, "cannot start a review"),
    ],
)
def test_a_rule_that_makes_no_sense_is_refused(rule, said):
    with pytest.raises(UsageError, match=said):
        some_settings(on=[rule])
