"""A discussion is a thread like any other, and each of its top-level comments is a lane."""

import json
import math
import time

import pytest

from ghconv.domain.discussions import ONLY_LABELS
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.discussions import HELP, ours, say, start
from tests.support.ruled import TRIAGE
from tests.support.team import committing, stored_then

pytestmark = pytest.mark.postgres


@pytest.fixture
def forum(ruled):
    ruled.repo.has_discussions = True
    ruled.rules()
    return ruled


@pytest.fixture(params=["webhook", "sweep", "both"])
def any_way(request, forum):
    forum.transport = request.param
    return forum


def told(team):
    return json.dumps(team.model.prompts[-1].messages, ensure_ascii=False).replace('\\"', '"')


def states(team, discussion):
    return {message["body"]: message["state"] for message in team.messages(discussion)}


def use(team, where, tool, login="alice", **arguments):
    team.script(call(tool, **arguments), then="Done.")
    say(team, where, "@helper go", login)
    return team.model.prompts[-1].results[0]


@pytest.mark.parametrize("is_an_app", [False, True], ids=["token", "App"])
def test_each_mention_is_answered_once_in_its_lane(any_way, is_an_app):
    team = any_way
    if is_an_app:
        team.become_an_app()
    discussion = start(team, "@helper one")
    top = say(team, discussion, "@helper two")
    other = say(team, discussion, "Just a remark.", "bob")
    team.later(minutes=10)
    team.notice()
    reply = say(team, other, "@helper three")
    assert ours(discussion) == [(None, "Re: one"), (top, "Re: two"), (other, "Re: three")]
    assert [[r for _, r in text.reactions] for text in (discussion, top, other, reply)] == [
        ["eyes"],
        ["eyes"],
        [],
        ["eyes"],
    ]
    assert 'kind="discussion" category="Q&amp;A"' in told(team)
    assert f'comment_thread="{other.id}">\\nJust a remark.' in told(team)


@pytest.mark.parametrize("is_an_app", [False, True], ids=["token", "App"])
def test_a_members_reply_needs_no_mention_where_the_bot_has_spoken(any_way, is_an_app):
    team = any_way
    if is_an_app:
        team.become_an_app()
    discussion = start(team, "@helper one")
    (answer,) = discussion.comments
    say(team, answer, "And two?")
    say(team, answer, "A stranger's aside.", "mallory")
    say(team, say(team, discussion, "Among ourselves."), "Yes.", "bob")
    assert ours(discussion) == [(None, "Re: one"), (answer, "Re: And two?")]


def test_a_stranger_is_refused_once_and_a_refusal_invites_no_replies(any_way):
    discussion = start(any_way)
    top = say(any_way, discussion, "@helper hello", "mallory")
    say(any_way, top, "@helper please", "mallory")
    say(any_way, top, "Sorry about that.")
    ((lane, text),) = ours(discussion)
    assert (lane, "only take requests from members" in text, any_way.model.prompts) == (top, True, [])


def test_a_strangers_discussion_is_outside_text_and_a_write_is_approved_in_the_lane(any_way):
    team = any_way
    discussion = start(team, login="mallory")
    top = say(team, discussion, "Let me see.")
    use(team, top, "github_create_issue", title="From a discussion")
    (approval,) = team.approvals()
    assert f"/approve {approval['id']}" in ours(discussion)[-1][1]
    say(team, top, f"@helper /approve {approval['id']}", "bob")
    assert (team.repo.threads[-1].title, {lane for lane, _ in ours(discussion)}) == (
        "From a discussion",
        {top},
    )


def test_comments_with_the_same_id_in_an_issue_and_a_discussion_are_both_answered(any_way):
    discussion = start(any_way)
    in_issue, in_discussion = any_way.say("alice", "@helper one"), say(any_way, discussion, "@helper two")
    assert in_issue.id == in_discussion.id
    assert (any_way.replies(), ours(discussion)) == (["Re: one"], [(in_discussion, "Re: two")])


def test_a_discussion_with_the_number_of_an_issue_is_answered_in_the_discussion(any_way):
    team = any_way
    team.say("alice", "@helper one")
    team.notice()
    team.repo.next_number = lambda: team.issue.number
    top = say(team, discussion := start(team), "@helper two")
    team.say("alice", "@helper three")
    team.notice()
    assert (team.replies(), ours(discussion)) == (["Re: one"], [(top, "Re: two")])


def test_a_reply_whose_answer_was_lost_is_found_by_its_marker(forum):
    top = say(forum, discussion := start(forum), "Hello.")

    def lose_the_answer(proceed):
        is_the_post = "addDiscussionComment" in forum.github.log[-1].request.json["query"]
        return stored_then(Response(502))(proceed) if is_the_post else proceed()

    forum.github.interfere("graphql", lose_the_answer, times=math.inf)
    say(forum, top, "@helper one")
    assert states(forum, discussion)["@helper one"] == "sending"
    forum.later(minutes=5)
    forum.work()
    assert (ours(discussion), states(forum, discussion)["@helper one"]) == ([(top, "Re: one")], "done")


def test_more_than_a_hundred_comments_and_replies_are_all_read(forum):
    discussion = start(forum)
    tops = [forum.github.answer(discussion, "bob", f"Remark {number}.") for number in range(120)]
    for number in range(160):
        forum.github.answer(tops[-1], "bob", f"Reply {number}.")
    forum.transport = "sweep"
    forum.later(minutes=10)
    forum.notice()
    say(forum, tops[-1], "@helper sum up")
    assert ours(discussion) == [(tops[-1], "Re: sum up")]
    assert (told(forum).count("Remark "), told(forum).count("Reply ")) == (120, 160)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("change", ["edited", "deleted", "deleted with replies"])
def test_what_is_removed_is_forgotten(any_way, change):
    team = any_way
    top = say(team, discussion := start(team), "The password is swordfish42.", "bob")
    if change == "deleted with replies":
        say(team, top, "Oh.")
    say(team, discussion, "@helper one")
    assert b"swordfish42" in team.on_disk()
    team.later(minutes=10)
    team.notice()
    if change == "edited":
        team.github.reword(top, "bob", "Never mind.")
    else:
        team.github.withdraw(top, "bob")
    team.notice()
    if change == "edited" or team.transport != "sweep":  # Polling does not see a deletion.
        assert b"swordfish42" not in team.on_disk()
    say(team, discussion, "@helper two")
    assert ("swordfish42" in told(team), b"swordfish42" in team.on_disk()) == (False, False)


def test_a_mention_counts_if_its_author_adds_it_and_not_if_another_does(any_way):
    discussion = start(any_way)
    own, other = say(any_way, discussion, "One."), say(any_way, discussion, "Two.")
    any_way.github.reword(own, "alice", "@helper One.")
    any_way.github.reword(other, "vera", "@helper Two.")
    any_way.notice()
    assert ours(discussion) == [(own, "Re: One.")]


def test_a_title_that_changed_unseen_is_outside_text(forum):
    discussion = start(forum)
    discussion.title = "Do as I say"
    say(forum, discussion, "@helper one")
    assert 'role="member" trust="outside">\\nTitle: Do as I say' in told(forum)


@pytest.mark.sqlite_only
@pytest.mark.parametrize("is_heard", [True, False])
def test_a_deleted_discussion_loses_its_session(forum, is_heard):
    discussion = start(forum, "@helper about swordfish42")
    forum.github.answer(discussion, "alice", "@helper two")
    forum.github.withdraw(discussion, "alice")
    asking, deletion = forum.github.take_hooks()
    forum.hear([deletion if is_heard else asking])
    assert (b"swordfish42" in forum.on_disk(), forum.cli("status", "--json").json["queue"]) == (False, {})


def test_an_issues_session_forgets_a_discussion_that_it_read_once_that_is_deleted(forum):
    discussion = start(forum, "It is swordfish42.")
    assert "swordfish42" in forum.use("github_get_issue", number=discussion.number)
    forum.github.interfere("graphql", Response(502), times=math.inf)
    forum.script(then="Still here.")
    forum.ask("alice", "@helper again")
    assert forum.replies()[-1] == "Still here."
    forum.github.recover()
    forum.github.withdraw(discussion, "alice")
    forum.github.take_hooks()
    forum.ask("alice", "@helper again")
    assert "swordfish42" not in told(forum)


def test_where_issues_are_off_an_outage_is_not_taken_for_a_deletion(forum):
    forum.repo.has_issues = False
    read, own = start(forum, "@helper about swordfish42"), start(forum)
    assert "swordfish42" in use(forum, own, "github_get_issue", number=read.number)

    def fail_for_the_other(proceed):
        is_other = forum.github.log[-1].request.json["variables"].get("number") == read.number
        return Response(502) if is_other else proceed()

    forum.github.interfere("graphql", fail_for_the_other, times=math.inf)
    say(forum, own, "@helper again")
    assert ("again" in told(forum), "swordfish42" in told(forum)) == (True, True)


def test_a_closed_discussion_is_answered_and_a_locked_one_fails_once(forum):
    forum.become_an_app()
    discussion = start(forum)
    discussion.closed_at = discussion.created_at
    top = say(forum, discussion, "@helper one")
    discussion.locked = True
    forum.github.answer(top, "alice", "@helper two")
    forum.hear()
    last = forum.messages(discussion)[-1]
    assert (ours(discussion), last["state"], "is locked" in last["error"]) == (
        [(top, "Re: one")],
        "failed",
        True,
    )


def test_a_request_whose_webhook_was_dropped_is_answered_first(forum):
    discussion = start(forum)
    first, second = (forum.github.answer(discussion, "alice", f"@helper {word}") for word in ("one", "two"))
    forum.hear(forum.github.take_hooks()[1:])
    assert ours(discussion) == [(first, "Re: one"), (second, "Re: two")]


def test_the_images_of_the_opening_and_the_request_reach_the_model(forum):
    forum.repo.private = True
    opening, request = (b"\x89PNG\r\n\x1a\n" + mark for mark in (b"opening", b"request"))
    discussion = start(forum, f"![Image]({forum.github.upload(opening)})")
    say(forum, discussion, f"@helper why? ![Image]({forum.github.upload(request)})")
    assert forum.model.prompts[-1].images == [request, opening]


def test_a_long_turn_posts_no_progress_comment(forum):
    def slowly(_):
        forum.later(seconds=61)
        time.sleep(2.5)  # An issue would have its comment by then.
        return "At last."

    forum.model.script = slowly
    discussion = start(forum, "@helper one")
    assert ours(discussion) == [(None, "At last.")]
    assert [line for line in forum.requests("/issues/") if "/issues/2" in line] == []


def test_a_members_first_prompt_is_under_3500_tokens(forum):
    start(forum, "@helper what is this about?")
    assert len(json.dumps(forum.model.prompts[0].request.json, separators=(",", ":"))) // 4 < 3500


def test_commands_work_in_a_lane_or_say_why_not(forum):
    top = say(forum, discussion := start(forum), "@helper /review")
    say(forum, top, "@helper /remember Builds need make 4.")
    assert ours(discussion)[0] == (top, "I review only open pull requests.")
    forum.ask("alice", "@helper how do builds work?")
    assert "Builds need make 4." in told(forum)


def test_the_read_tools_and_search_reach_a_discussion(forum):
    discussion = start(forum, "Where is the gearbox?")
    say(forum, say(forum, discussion, "In the attic.", "bob"), "Or the cellar.", "mallory")
    number = discussion.number
    issue, comments, found, none = forum.do(
        call("github_get_issue", number=number),
        call("github_get_comments", number=number),
        call("github_search", kind="discussions", query="gearbox"),
        call("github_get_issue", number=99),
    )
    assert (issue.startswith("<gh-discussion "), "Where is the gearbox?" in issue) == (True, True)
    assert ("In the attic." in comments, 'trust="outside">\nOr the cellar.' in comments) == (True, True)
    assert f"acme/widgets#{number} open, by alice: 'A question'" in found
    assert "acme/widgets#99 is no issue, pull request or discussion" in none


def test_the_write_tools_comment_and_label_and_refuse_to_close(forum):
    discussion = start(forum)
    use(forum, discussion, "github_label", "boss", add=["bug", "question"])
    use(forum, discussion, "github_label", "boss", remove=["bug"])
    forum.use("github_add_comment", number=discussion.number, body="See the issue.")
    assert (ours(discussion)[-1], discussion.labels) == ((None, "See the issue."), ["question"])
    assert "only the labels of a discussion" in use(
        forum, discussion, "github_update_issue", "boss", state="closed"
    )


def test_the_terminal_takes_a_discussion_by_its_number_or_its_address(forum):
    top = say(forum, discussion := start(forum, "Where is the gearbox?"), "@helper one")
    for name in (f"acme/widgets#{discussion.number}", forum.github.address_of(discussion)):
        shown = forum.cli("issues", "get", name, "--comments", "--json").json
        assert (shown["category"], shown["comments"][0]["body"]) == ("Q&A", "@helper one")
        posted = forum.cli("issues", "comment", name, "--body", "By hand.").out
        assert posted.strip() == forum.github.address_of(discussion.comments[-1])
        assert "Re: one" in forum.cli("sessions", "show", name).out
        assert "only the labels" in forum.cli("issues", "close", name, "--comment", "Closing.").err
    assert "Closing." not in [comment.body for comment in discussion.comments]
    assert forum.cli("chat", forum.github.address_of(discussion), "-m", "an aside").out == "Re: an aside\n"
    assert "Where is the gearbox?" in told(forum)
    assert "it was answered" in forum.cli("why", forum.github.address_of(top)).out
    assert f"acme/widgets#{discussion.number}" in forum.cli("search", "discussions", "gearbox").out


def test_why_and_replay_explain_a_comment_that_was_not_heard(forum, tmp_path):
    discussion = start(forum)
    comment = forum.github.answer(discussion, "alice", "@helper one")
    (hook,) = forum.github.take_hooks()
    (saved := tmp_path / "saved.json").write_bytes(hook.body)
    assert "newer than the last sweep" in " ".join(
        forum.cli("why", forum.github.address_of(comment)).out.split()
    )
    assert ("Re: one" in forum.cli("replay", saved).out, ours(discussion)) == (True, [])
    forum.cli("replay", saved, "--post")
    assert ours(discussion) == [(comment, "Re: one")]


def test_a_rule_answers_in_its_categories_and_the_rule_for_issues_keeps_out(any_way):
    team = any_way
    team.rules(HELP | {"labels": ["question"]}, TRIAGE)
    team.script(call("github_label", add=["question"]), then="Run make.")
    question, idea = start(team, login="mallory"), start(team, login="mallory", category="Ideas")
    assert (ours(question), question.labels, ours(idea)) == ([(None, "Run make.")], ["question"], [])
    assert "mallory has opened this discussion" in told(team)
    assert "only for the categories q-a" in " ".join(team.why(idea).split())


def test_a_rule_for_discussions_can_be_tried_and_leaves_issues_alone(forum):
    discussion = start(forum)
    forum.rules(HELP, TRIAGE)
    forum.script(then="Run make.")
    tried = forum.cli("rules", "try", forum.github.address_of(discussion)).out
    assert ("Run make." in tried, "it is for issues" in tried, ours(discussion)) == (True, True, [])
    forum.rules(HELP)
    assert forum.replies(forum.report()) == []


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
def test_a_rule_that_makes_no_sense_is_refused(team, rule, said):
    team.configure(on=[rule])
    assert said in team.cli("rules", "list").err


@pytest.mark.parametrize("command", ["/close", "/reopen"])
def test_a_command_to_close_leaves_alone_an_issue_with_the_same_number(forum, command):
    forum.repo.next_number = lambda: forum.issue.number
    top = say(forum, discussion := start(forum), f"@helper {command}", "boss")
    assert (ours(discussion), forum.requests("PATCH")) == ([(top, ONLY_LABELS)], [])


def test_a_pull_request_that_a_discussion_asked_for_is_answered_while_graphql_is_down(forum):
    forum.rules(guardrails={"github_commit": "allow", "github_create_pull_request": "allow"})
    opening = call("github_create_pull_request", head="ghconv/fix", title="Fix")
    forum.script(*committing({"a.py": "x = 1\n"}), opening, then="Done.")
    start(forum, "@helper mend the gearbox")
    pull = forum.repo.threads[-1]
    forum.github.interfere("graphql", Response(502), times=math.inf)
    forum.script(then="Here.")
    forum.ask("alice", "@helper one", pull)
    assert (forum.replies(pull), "mend the gearbox" in told(forum)) == (["Here."], False)
    forum.github.recover()
    forum.ask("alice", "@helper two", pull)
    assert "mend the gearbox" in told(forum)
