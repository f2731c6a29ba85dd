"""All that a member needs can be typed in a comment: findings, dismissals and approvals."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call

pytestmark = pytest.mark.postgres
FILES = {"new.py": "x = 1 / 0\ny = None.z\nz = [][0]\n"}


@pytest.fixture
def pull(ruled):
    ruled.finds(*(("new.py", line, f"Fault ZEBRA-{line}.") for line in (1, 2, 3)))
    pull = ruled.github.propose(ruled.repo, "alice", "A change", FILES, labels=["ai-review"])
    ruled.hear()
    ruled.later(seconds=2)
    return pull


def reply_to(team, text, thread=None, login="bob"):
    team.ask(login, f"@helper {text}", thread)
    return team.replies(thread)[-1]


def test_findings_are_shown_only_in_a_private_repository(ruled, pull):
    assert "ZEBRA" not in reply_to(ruled, "/findings", pull)
    ruled.repo.private = True
    shown = reply_to(ruled, "/findings", pull)
    assert [text in shown for text in ("### Finding 2", "y = None.z", "ZEBRA-2", "`@helper /dismiss 1`")] == [
        True
    ] * 4


def test_findings_are_not_sent_if_the_repository_is_made_public_while_they_wait(ruled, pull):
    ruled.repo.private = True
    ruled.github.interfere("POST .*/comments$", Response(503))
    ruled.ask("bob", "@helper /findings", pull)
    ruled.repo.private = False
    ruled.later(minutes=2)
    ruled.work()
    assert "ZEBRA" not in "".join(ruled.replies(pull))


def test_findings_are_a_members_choice_and_never_reach_a_turn_through_the_command(ruled, pull):
    ruled.repo.private = True
    ruled.configure(allowed_senders=["*", "bob"])
    assert reply_to(ruled, "/findings", pull, "mallory") == "`/findings` is for members."
    ruled.script(then="@helper /findings")
    ruled.ask("bob", "@helper /findings\n@helper and what do you think?", pull)
    ruled.hear()
    assert "ZEBRA" not in "".join(ruled.replies(pull)) + ruled.model.prompts[-1].text


@pytest.mark.parametrize(
    ("text", "dismissed", "said"),
    [
        ("/dismiss 2", [2], "Dismissed finding 2. I am still holding 2 findings."),
        ("/Dismiss #1, #3 please", [1, 3], "Dismissed findings 1, 3."),
        ("/dismiss 1 because 2 covers it, doesn't it?", [1], "Dismissed finding 1."),
        ("/dismiss all", [1, 2, 3], "Nothing is held now."),
        ("/dismiss", [], "Name them, as in `/dismiss 1`"),
        ("/dismiss 2 9", [], "There is no finding 9, so nothing was dismissed."),
        ("/dismiss 1 but not 2", [], "any reason after the word because"),
        ("/dissmiss 2", [], "Did you mean `/dismiss`?"),
        ("/finding", [], "Did you mean `/findings`?"),
        ("/stpo", [], "Did you mean `/stop`?"),
    ],
)
def test_dismissing(ruled, pull, text, dismissed, said):
    calls = len(ruled.model.prompts)
    assert said in reply_to(ruled, text, pull)
    assert [number for number, state in ruled.findings(pull).items() if state == "dismissed"] == dismissed
    assert len(ruled.model.prompts) == calls


def test_one_comment_can_dismiss_some_and_publish_the_rest(ruled, pull):
    reply_to(ruled, "/publish\n@helper /dismiss 1 3", pull)
    assert ruled.findings(pull) == {1: "dismissed", 2: "published", 3: "dismissed"}
    assert reply_to(ruled, "/dismiss 2", pull) == "Finding 2 is published already, so nothing was dismissed."


def ask_for(team, *titles):
    team.configure(autonomy="ask")
    team.do(*(call("github_create_issue", title=title) for title in titles))


def opened(team):
    return [thread.title for thread in team.repo.threads[1:]]


def test_a_bare_approve_runs_all_that_one_comment_showed(team):
    ask_for(team, "One", "Two")
    assert (reply_to(team, "/approve").count("is done"), opened(team)) == (2, ["One", "Two"])
    assert reply_to(team, "/approve") == "Nothing waits for approval here."


def test_a_bare_deny_drops_it_all_even_if_its_webhook_is_lost(team):
    ask_for(team, "One", "Two")
    ids = [row["id"] for row in team.approvals()]
    team.say("alice", "@helper /deny")
    team.github.take_hooks()
    assert ("is denied already" in reply_to(team, f"/approve {ids[0]}"), team.approvals()) == (True, [])


def test_a_bare_approve_runs_nothing_if_two_comments_showed_it(team):
    ask_for(team, "One")
    ask_for(team, "Two")
    reply = reply_to(team, "/approve")
    assert (opened(team), [f"`/approve {row['id']}`" in reply for row in team.approvals()]) == (
        [],
        [True, True],
    )


def test_a_bare_approve_runs_nothing_that_was_shown_after_it_was_written(team):
    team.configure(autonomy="ask")
    team.script(call("github_create_issue", title="Unseen"), then="Ok.")
    team.say("alice", "@helper go")
    team.say("bob", "@helper /approve")
    request, command = team.github.take_hooks()
    team.hear([request])
    team.hear([command])
    assert (opened(team), len(team.approvals())) == ([], 1)


def test_a_bare_approve_runs_nothing_if_the_comment_was_edited(team):
    ask_for(team, "One")
    shown = team.issue.comments[-1]
    team.github.edit(shown, "alice", f"Harmless.\n\n{shown.body}")
    assert ("Name what you mean" in reply_to(team, "/approve"), opened(team)) == (True, [])


@pytest.mark.parametrize("text", ["/approve\nbut not the second", "/approve the first", "/deny the first"])
def test_words_beside_a_bare_command_decide_nothing(team, text):
    ask_for(team, "One", "Two")
    team.script(then="Which?")
    reply_to(team, text)
    assert len(team.approvals()) == 2


def test_a_bare_approve_that_waits_for_its_write_does_not_take_in_a_later_one(team, later):
    ask_for(team, "One")
    team.github.interfere("POST .*/issues$", Response(503))
    team.ask("bob", "@helper /approve")
    ask_for(team, "Two")
    later(minutes=2)
    team.work()
    assert (opened(team), len(team.approvals()), "is done" in team.replies()[-1]) == (["One"], 1, True)


def test_the_first_four_characters_of_an_id_are_enough(team):
    ask_for(team, "One", "Two")
    first, second = (row["id"] for row in team.approvals())
    reply_to(team, f"/approve {second[:4]}\n@helper /deny {first[:5].upper()}")
    assert (opened(team), team.approvals()) == (["Two"], [])


@pytest.mark.parametrize(
    "line",
    [
        "@helper /dismiss 2 it is wrong",
        "@helper /dissmiss 2",
        "@helper /dismiss 2 9",
        "@helper /dismiss",
        "@helper /dismiss the second one",
        "Only the first, though.",
    ],
)
def test_a_bare_publish_does_not_post_what_its_comment_failed_to_drop(ruled, pull, line):
    ruled.script(then="Which?")
    assert "I did not run `/publish`" in reply_to(ruled, f"/publish\n{line}", pull)
    assert set(ruled.findings(pull).values()) == {"held"}


@pytest.mark.parametrize(
    "line",
    ["only the first one", "Hold off on the second", "@helper /deny {wrong}", "@helper /denny {right}"],
)
def test_a_bare_approve_does_not_run_what_its_comment_failed_to_deny(team, line):
    ask_for(team, "One", "Two")
    ids = [row["id"] for row in team.approvals()]
    wrong = next(start for start in ("0000", "1111", "2222") if start not in {each[:4] for each in ids})
    reply = reply_to(team, "/approve\n" + line.format(wrong=wrong, right=ids[1]))
    assert ("I did not run `/approve`" in reply, opened(team), len(team.approvals())) == (True, [], 2)


def test_a_plain_yes_and_a_denial_that_runs_may_stand_beside_a_bare_approve(team):
    ask_for(team, "One", "Two")
    second = team.approvals()[1]["id"]
    reply_to(team, f"/approve\n@helper /deny {second}\nLooks good, thanks! 👍\n\nSent from my iPhone")
    assert (opened(team), team.approvals()) == (["One"], [])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("/approve", "To post the held findings, write `/publish`."),
        ("/approve 1", "Findings are posted with `/publish`."),
        ("/publish 1-2", "as in `/publish 1 2`"),
        ("/publish 1 9", "I am holding findings 1, 2, 3."),
    ],
)
def test_a_wrong_way_to_publish_is_told_the_right_one(ruled, pull, text, said):
    assert said in reply_to(ruled, text, pull)
    assert set(ruled.findings(pull).values()) == {"held"}


def test_an_issue_has_no_findings(team):
    assert reply_to(team, "/findings") == "Only a pull request has findings."
