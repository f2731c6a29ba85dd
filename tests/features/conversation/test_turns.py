"""A question gets one answer, in its place and in its order, from a session that lasts."""

import pytest

from ghconv.features.conversation.turns import tools_in_words
from ghconv.practice.loopback import Response
from ghconv.practice.records import Hook

EYES = {("helper", "eyes")}
HUNK = "@@ -1,2 +1,2 @@\n-a = 1\n+a = 2"


@pytest.fixture
def pull(team):
    pull = team.github.open(team.repo, "bob", "Add a lock", "Fixes the race.", pull=True)
    team.github.take_hooks()
    return pull


def inline(team, pull, login, text):
    return team.github.review_comment(team.github.review(pull, login), text, "src/lock.py", 2, HUNK)


def test_a_mention_gets_eyes_and_one_reply_and_a_follow_up_hears_nothing_twice(team):
    comment = team.ask("alice", "@helper first")
    assert comment.reactions == EYES
    assert team.replies() == ["Re: first"]
    assert team.writes() == [
        f"POST /repos/acme/widgets/issues/comments/{comment.id}/reactions",
        "POST /repos/acme/widgets/issues/1/comments",
    ]

    team.issue.comments.remove(team.ask("bob", "The password is hunter2"))
    team.say("bob", "An aside.")
    team.ask("bob", "@helper second")
    first, second = team.model.prompts
    assert second.messages[: len(first.messages)] == first.messages
    assert [message["role"] for message in second.messages[1:]] == ["user", "assistant", "user"]
    for text in ("The build fails", "@helper first", "Re: first", "An aside."):
        assert second.text.count(text) == 1
    assert "hunter2" not in second.text


def test_opening_a_thread_can_ask_and_so_can_a_title_with_no_body(team):
    issue = team.github.open(team.repo, "alice", "A title", "@helper look")
    pull = team.github.open(team.repo, "alice", "A title", "@helper look", pull=True)
    bare = team.github.open(team.repo, "alice", "@helper why is CI red?", None)
    assert team.hear() == [202] * 3
    for thread in (issue, pull):
        assert team.replies(thread) == ["Re: look"]
        assert thread.reactions == EYES
    (told,) = (prompt.text for prompt in team.model.prompts if "why is CI red?" in prompt.text)
    assert "None" not in told
    assert len(team.replies(bare)) == 1
    rows = {row["thread"]: row for row in team.cli("sessions", "--json").json}
    assert rows["acme/widgets#2"]["address"] == "github:group:acme/widgets#2"
    assert rows["acme/widgets#2"]["title"] == "acme/widgets#2 · A title"
    assert rows["acme/widgets#3"]["title"] == "acme/widgets#3 · PR A title"


def test_each_kind_of_comment_is_answered_in_its_place_though_they_share_an_id(team, pull):
    main, question = team.say("alice", "@helper main", pull), inline(team, pull, "alice", "@helper inline")
    review = team.github.review(pull, "alice", "@helper overall?")
    assert main.id == question.id
    team.hear()
    assert sorted(team.replies(pull)) == ["Re: main", "Re: overall?"]
    assert review.reactions == EYES
    assert pull.review_comments[-1].body.startswith("Re: inline")


@pytest.mark.parametrize("order", [1, -1])
def test_an_inline_question_is_answered_once_in_its_review_thread(team, pull, order):
    question = inline(team, pull, "alice", "@helper why?")
    assert team.hear(team.github.take_hooks()[::order]) == [202, 202]
    _, reply = pull.review_comments
    assert reply.reply_to is question
    assert question.reactions == EYES
    assert pull.comments == []
    assert f'path="src/lock.py" line="2">\n{HUNK}' in team.model.prompts[0].text


def test_a_question_deep_in_a_review_thread_is_answered_under_its_top_comment(team, pull):
    top = inline(team, pull, "bob", "This looks odd.")
    team.github.take_hooks()
    team.github.reply(top, "alice", "@helper is it?")
    team.hear()
    assert pull.review_comments[-1].body.startswith("Re: is it?")
    assert pull.review_comments[-1].reply_to is top
    assert "This looks odd." in team.model.prompts[0].text


@pytest.mark.parametrize("as_context", [True, False])
def test_respond_always_answers_only_a_members_words_and_a_closing_is_only_context(team, as_context):
    team.configure(lifecycle_as_context=as_context, respond="always")
    team.github.set_state(team.issue, "bob", "closed")
    team.github.set_state(team.issue, "boss", "open")
    team.say("mallory", "Hello?")
    assert team.hear() == [202] * 3
    assert team.writes() == []
    team.ask("alice", "And now?")
    assert team.replies() == ["Re: And now?"]
    assert ("bob closed this thread." in team.model.prompts[0].text) == as_context
    assert ("boss reopened this thread." in team.model.prompts[0].text) == as_context


def test_letter_case_and_a_rename_do_not_split_a_session(team):
    team.configure(allowed_repos=["acme/*"])
    team.ask("alice", "@helper one")
    for name in ("Acme/Widgets", "acme/gadgets"):
        team.github.rename(team.repo, name)
        team.ask("alice", f"@helper {name}")
    assert "Re: one" in team.model.prompts[-1].text
    (row,) = team.cli("sessions", "--json").json
    assert row["thread"] == "acme/gadgets#1"
    assert row["answered"] == 3


def test_a_comment_that_comes_by_webhook_counts_whatever_its_date(team):
    team.cli("sweep")
    team.say("alice", "@helper from long ago")
    (hook,) = team.github.take_hooks()
    hook.payload["comment"]["created_at"] = "2015-01-01T00:00:00Z"
    team.hear([Hook(hook.event, hook.payload)])
    assert team.replies() == ["Re: from long ago"]


def test_requests_that_arrive_out_of_order_are_answered_in_order_though_reactions_fail(team, later):
    team.github.interfere("reactions", Response(500))
    team.say("alice", "@helper one")
    later(seconds=2)
    team.say("alice", "@helper two")
    team.hear(team.github.take_hooks()[::-1])
    assert team.replies() == ["Re: one", "Re: two"]


def test_a_repository_has_its_own_model_and_instructions(team):
    team.configure(instructions="General.", repo={"acme/*": {"model": "other", "instructions": "Be terse."}})
    team.ask("alice", "@helper hi")
    (prompt,) = team.model.prompts
    assert prompt.request.json["model"] == "other"
    assert prompt.messages[0]["content"].endswith("Be terse.")


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ([], ""),
        (["grep"], "So far I have called `grep`. The latest is `grep`."),
        (["grep", "run", "grep"], "So far I have called `grep` (2 times), `run`. The latest is `grep`."),
    ],
)
def test_the_progress_comment_sums_the_calls_up(names, words):
    assert tools_in_words(names) == words


def test_a_reply_is_only_the_answer_if_reasoning_is_wanted_and_there_is_none(team):
    team.configure(include_reasoning=True)
    team.ask("alice", "@helper why?")
    assert team.replies() == ["Re: why?"]
