"""Requests, decisions, notes and erasing follow a thread through a transfer or a conversion."""

import json
import math
from datetime import UTC, datetime, timedelta

import pytest

from ghconv.domain.messages import Kind, Message
from ghconv.domain.people import Person
from ghconv.domain.threads import Repo, Thread
from ghconv.intake.session_move import pair_up
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.github.records import Discussion
from standins.model import StandInModel
from tests.support.team import committing

pytestmark = pytest.mark.postgres

MOVES = {
    "transfer": lambda t: t.github.transfer(t.issue, t.other, "boss"),
    "transfer that keeps ids": lambda t: t.github.transfer(t.issue, t.other, "boss", keep_ids=True),
    "conversion": lambda t: t.github.convert(t.issue, "boss"),
    "conversion that leaves no issue": lambda t: t.github.convert(t.issue, "boss", issue_stays=False),
    "conversion to the same number": lambda t: t.github.convert(t.issue, "boss", same_number=True),
}
each_move = pytest.mark.parametrize("how", MOVES)
both_moves = pytest.mark.parametrize("how", ["transfer", "conversion"])


@pytest.fixture
def moving(ruled):
    """It hears by polling, in two repositories."""
    ruled.transport, ruled.other = "sweep", ruled.github.add_repo("acme/gadgets", **ruled.people)
    ruled.repo.has_discussions = ruled.other.has_discussions = True
    ruled.rules(allowed_repos=["acme/widgets", "acme/gadgets"])
    return ruled


def say(team, text, thread=None, login="alice"):
    if isinstance(thread, Discussion):
        comment = team.github.answer(thread, login, text)
    else:
        comment = team.say(login, text, thread)
    team.notice()
    return comment


def notes(team):
    listed = (team.cli("notes", "list", name, "--json").json for name in ("acme/widgets", "acme/gadgets"))
    return [note["text"] for each in listed for note in each]


def told(team):
    return json.dumps(team.model.prompts[-1].messages)


@each_move
@pytest.mark.parametrize("transport", ["sweep", "both"])
def test_a_request_just_before_a_move_is_answered_once_and_its_note_kept_once(moving, how, transport):
    moving.transport = transport
    say(moving, "@helper /remember We release on Fridays.\n@helper one")
    moved = MOVES[how](moving)
    moving.notice()
    say(moving, "@helper two", moved)
    assert len(moving.model.prompts) == 2
    assert moving.replies(moved)[1:] == ["Re: two"]
    assert notes(moving) == ["We release on Fridays."]


@each_move
def test_a_request_is_answered_if_its_issue_moves_before_the_next_sweep(moving, how):
    say(moving, "@helper one")
    moving.say("alice", "@helper two")
    moving.later(minutes=10)
    moved = MOVES[how](moving)
    moving.notice()
    assert moving.replies(moved) == ["Re: one", "Re: two"]
    assert len(moving.model.prompts) == 2


def test_an_issue_that_is_opened_and_transferred_between_two_sweeps_is_answered(moving):
    issue = moving.github.open(moving.repo, "alice", "In the wrong place", "@helper one")
    moving.later(seconds=20)
    moved = moving.github.transfer(issue, moving.other, "boss")
    moving.notice()
    assert moving.replies(moved) == ["Re: one"]


@each_move
def test_a_stored_request_follows_its_issue_though_nothing_tells_of_the_move(moving, how):
    moving.say("alice", "@helper one")
    hooks = moving.github.take_hooks()
    moved = MOVES[how](moving)
    moving.hear(hooks)
    assert moving.replies(moved) == ["Re: one"]
    moving.hear(hooks)
    moving.notice()
    assert moving.replies(moved) == ["Re: one"]


@each_move
def test_a_request_is_answered_if_its_issue_moves_during_the_turn(moving, how):
    moved = []

    def move_once(prompt):
        if not moved:
            moved.append(MOVES[how](moving))
        return "Here it is."

    moving.model.script = move_once
    say(moving, "@helper one")
    assert moving.replies(moved[0]) == ["Here it is."]
    assert moving.replies() == []


def test_a_request_whose_issue_leaves_the_allowed_repositories_shows_in_status(moving):
    elsewhere = moving.github.add_repo("acme/elsewhere", **moving.people)
    moving.say("alice", "@helper one")
    hooks = moving.github.take_hooks()
    moved = moving.github.transfer(moving.issue, elsewhere, "boss")
    moving.hear(hooks)
    assert moving.replies(moved) == []
    assert "was transferred to acme/elsewhere#1" in " ".join(moving.cli("status").out.split())


def test_a_request_is_refused_if_its_author_is_a_stranger_where_it_has_gone(moving):
    del moving.other.permissions["bob"]
    moving.say("bob", "@helper one")
    hooks = moving.github.take_hooks()
    moved = MOVES["transfer"](moving)
    moving.hear(hooks)
    (reply,) = moving.replies(moved)
    assert "only take requests from members" in reply


@each_move
def test_forgetting_after_a_move_erases_the_old_session_and_its_notes(moving, how):
    say(moving, "@helper /remember The vault is behind swordfish42.")
    say(moving, "@helper is marlinspike77 a good name?")
    moved = MOVES[how](moving)
    say(moving, "@helper /forget", moved, "boss")
    assert "I have erased" in moving.replies(moved)[-1]
    assert notes(moving) == []
    assert b"swordfish42" not in moving.on_disk()
    assert b"marlinspike77" not in moving.on_disk()


@both_moves
def test_what_was_forgotten_does_not_come_back_with_a_move(moving, how):
    say(moving, "@helper is marlinspike77 a good name?")
    say(moving, "@helper /forget", login="boss")
    say(moving, "@helper two", MOVES[how](moving))
    assert "marlinspike77" not in told(moving)


@both_moves
def test_deleting_the_copy_of_a_comment_removes_its_note(moving, how):
    say(moving, "@helper /remember We release on Fridays.")
    moved = MOVES[how](moving)
    moving.notice()
    remove = moving.github.withdraw if how == "conversion" else moving.github.delete
    remove(moved.comments[0], "alice")
    say(moving, "@helper two", moved)
    assert notes(moving) == []


@each_move
def test_a_note_stays_while_nobody_has_heard_of_the_move(moving, how):
    say(moving, "@helper /remember We release on Fridays.")
    MOVES[how](moving)
    moving.github.take_hooks()
    moving.github.open(moving.repo, "alice", "Another", "@helper when do we release?")
    moving.hear()
    assert "We release on Fridays." in told(moving)


@both_moves
@pytest.mark.parametrize("command", ["approve", "deny"])
def test_a_write_that_waits_is_decided_where_its_thread_has_gone(moving, how, command):
    moving.configure(autonomy="ask")
    moving.script(*committing({"fix.py": "x = 1\n"}), then="It waits.")
    say(moving, "@helper fix it")
    say(moving, f"@helper /{command}", MOVES[how](moving), "bob")
    assert moving.approvals() == []
    assert bool(moving.repo.git.find("ghconv/fix")) == (command == "approve")


def test_a_member_of_only_the_new_repository_cannot_approve_a_commit_to_the_old_one(moving):
    moving.other.permissions["carol"] = "write"
    moving.configure(autonomy="ask")
    moving.script(*committing({"fix.py": "x = 1\n"}), then="It waits.")
    say(moving, "@helper fix it")
    say(moving, "@helper /approve", MOVES["transfer"](moving), "carol")
    assert moving.repo.git.find("ghconv/fix") is None


def test_a_transferred_thread_is_told_where_its_uncommitted_changes_are(moving):
    moving.script(call("write_file", path="fix.py", content="half_done = 1\n"), then="It is begun.")
    say(moving, "@helper begin")
    moved = MOVES["transfer"](moving)
    moving.notice()
    assert "changes to acme/widgets" in moving.replies(moved)[-1]
    moving.configure(shares=["acme/widgets"])
    moving.script(call("github_get_file", repo="acme/widgets", path="fix.py"))
    say(moving, "@helper go on", moved)
    assert "half_done" in moving.replies(moved)[-1]


@both_moves
def test_an_edit_of_the_copy_of_a_comment_erases_what_it_removed(moving, how):
    say(moving, "@helper the password is swordfish42xyzzy99")
    moved = MOVES[how](moving)
    moving.notice()
    edit = moving.github.reword if how == "conversion" else moving.github.edit
    edit(moved.comments[0], "alice", "@helper the password is gone")
    say(moving, "@helper two", moved)
    assert "swordfish42xyzzy99" not in told(moving)


@pytest.mark.sqlite_only
@each_move
def test_a_restored_store_does_not_answer_again_after_a_move(moving, how, tmp_path):
    assert moving.cli("backup", tmp_path / "backup.db").code == 0
    say(moving, "@helper one")
    moved = MOVES[how](moving)
    assert moving.cli("restore", tmp_path / "backup.db", "--yes").code == 0
    moving.notice()
    assert moving.replies(moved) == ["Re: one"]


@pytest.mark.parametrize(
    "how", ["transfer", "conversion that leaves no issue", "conversion to the same number"]
)
@pytest.mark.parametrize("comes_first", [True, False])
def test_a_webhook_that_calls_a_moved_issue_deleted_erases_nothing(moving, how, comes_first):
    say(moving, "@helper /remember We release on Fridays.")
    moving.github.delete(moving.issue, "boss")
    deletion = moving.github.take_hooks()
    moving.repo.deleted.clear()
    moving.repo.threads.append(moving.issue)
    MOVES[how](moving)
    if not comes_first:
        moving.notice()
    moving.hear(deletion)
    moving.notice()
    assert notes(moving) == ["We release on Fridays."]


@pytest.mark.parametrize(("name", "replies"), [("acme/gadgets", ["Written anew."]), ("acme/elsewhere", [])])
def test_a_reply_that_waits_is_not_posted_in_the_repository_that_its_issue_goes_to(moving, name, replies):
    moving.github.add_repo("acme/elsewhere", **moving.people)
    moving.github.interfere("POST .*/comments$", Response(502), times=math.inf)
    moving.script(then="From private code.")
    moving.ask("alice", "@helper one")
    moved = moving.github.transfer(moving.issue, moving.github.repos[name], "boss")
    moving.github.recover()
    moving.script(then="Written anew.")
    moving.later(minutes=10)
    moving.work()
    assert moving.replies(moved) == replies


def test_an_approved_comment_does_not_follow_its_issue_out_of_the_allowed_repositories(moving):
    target = moving.github.open(moving.repo, "bob", "Another")
    moving.configure(autonomy="ask")
    moving.use("github_add_comment", number=target.number, body="See the other.")
    moved = moving.github.transfer(target, moving.github.add_repo("acme/elsewhere", **moving.people), "boss")
    assert "not in allowed_repos" in moving.approve_all()
    assert moving.replies(moved) == []


def test_where_no_mention_is_needed_only_the_last_of_an_arrivals_old_remarks_is_answered(moving):
    moving.configure(respond="always")
    issue = moving.github.open(moving.github.add_repo("acme/elsewhere", **moving.people), "alice", "A", "one")
    for remark in ("two", "three"):
        moving.say("alice", remark, issue)
    moving.later(hours=2)
    moved = moving.github.transfer(issue, moving.repo, "boss")
    moving.notice()
    assert moving.replies(moved) == ["Re: three"]


def test_a_conversion_keeps_the_history_and_the_uncommitted_changes(moving):
    moving.script(call("write_file", path="fix.py", content="half_done = 1\n"), then="It is begun.")
    say(moving, "@helper begin with marlinspike77")
    moving.script(call("github_get_file", path="fix.py"))
    say(moving, "@helper go on", moved := MOVES["conversion"](moving))
    assert told(moving).count("marlinspike77") == 1
    assert "half_done" in moving.replies(moved)[-1]


def test_a_transfer_takes_nothing_that_a_local_model_read_to_the_general_one(moving):
    def read_the_code(prompt):
        return "It is fine." if prompt.results else call("github_get_file", path="secret.py")

    moving.repo.private = moving.other.private = True
    moving.repo.git.push("main", {"secret.py": "trade_secret = 1\n"})
    with StandInModel(read_the_code) as local:
        moving.configure(repo={"acme/widgets": {"model_url": local.url}})
        say(moving, "@helper look")
        assert "trade_secret" in json.dumps(local.prompts[-1].messages)
        say(moving, "@helper two", MOVES["transfer"](moving))
    assert "trade_secret" not in told(moving)
    assert "It is fine." in told(moving)


def test_a_discussion_that_is_transferred_keeps_its_request_and_its_note(moving):
    discussion = moving.github.discuss(moving.repo, "alice", "A question", "@helper /remember We use tabs.")
    moving.notice()
    moving.github.answer(discussion, "alice", "@helper one")
    hooks = moving.github.take_hooks()
    moved = moving.github.transfer_discussion(discussion, moving.other, "boss")
    moving.hear(hooks)
    moving.notice()
    assert moving.replies(moved)[1:] == ["Re: one"]
    assert notes(moving) == ["We use tabs."]


def test_two_issues_that_look_alike_keep_their_own_sessions(moving):
    first, second = (moving.github.open(r, "alice", "Same", "Same") for r in (moving.repo, moving.other))
    say(moving, "@helper /remember We use tabs.", first)
    say(moving, "@helper /forget", second, "boss")
    assert notes(moving) == ["We use tabs."]


def texts(*rows):
    """Each row has an id, the words, and optionally whether they were edited. All are of the same second."""
    at, alice = datetime(2020, 1, 1, tzinfo=UTC), Person("a", 1)
    thread = Thread(Repo(1, "acme/widgets", False), 1, False, "", "", alice, at)
    written = {"thread": thread, "kind": Kind.COMMENT, "author": alice, "created_at": at}
    return [
        Message(id=number, body=body, changed_at=at + timedelta(1) if edited else None, **written)
        for number, body, *edited in rows
    ]


@pytest.mark.parametrize(
    ("stored", "standing", "pairs"),
    [
        pytest.param([(1, "a"), (2, "a")], [(8, "a"), (9, "a")], {1: 8, 2: 9}, id="the same words twice"),
        pytest.param([(1, "a"), (2, "b")], [(9, "b")], {2: 9}, id="one was deleted"),
        pytest.param([(1, "a"), (2, "b")], [(8, "c", True), (9, "b")], {1: 8, 2: 9}, id="one was edited"),
        pytest.param([(1, ""), (2, "b")], [(8, "a"), (9, "b")], {1: 8, 2: 9}, id="one was not kept"),
        pytest.param([(1, "a")], [(9, "b")], {}, id="another comment"),
        pytest.param([(1, "a")], [(1, "a"), (9, "a")], {1: 1}, id="it has kept its id"),
    ],
)
def test_which_copy_each_stored_text_has_become(stored, standing, pairs):
    found = pair_up(texts(*stored), texts(*standing))
    assert {int(key.partition(":")[2]): twin.id for key, twin in found.items()} == pairs
