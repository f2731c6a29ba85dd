"""Requests, decisions, notes and erasing follow a thread through a transfer or a conversion."""

import json
import math
from datetime import timedelta

import pytest

from ghconv.domain.people import Person
from ghconv.intake.moves import may_have_become
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.github.records import Discussion
from standins.model import StandInModel
from tests.support.team import committing
from tests.support.values import MORNING, a_thread

pytestmark = pytest.mark.postgres

NOTE = "We release on Fridays."
MOVES = {
    "transfer": lambda t: t.github.transfer(t.issue, t.other, "boss"),
    "transfer that keeps ids": lambda t: t.github.transfer(t.issue, t.other, "boss", keep_ids=True),
    "conversion": lambda t: t.github.convert(t.issue, "boss"),
    "conversion that leaves no issue": lambda t: t.github.convert(t.issue, "boss", issue_stays=False),
    "conversion to the same number": lambda t: t.github.convert(t.issue, "boss", same_number=True),
}
each_move = pytest.mark.parametrize("how", MOVES)
# The other two differ from these only in how they are found, and in how their comments are paired.
each_outcome = pytest.mark.parametrize("how", ["transfer", "conversion", "conversion to the same number"])
both_moves = pytest.mark.parametrize("how", ["transfer", "conversion"])
LATER = MORNING + timedelta(hours=1)


@pytest.mark.parametrize(
    ("old", "new", "may"),
    [
        pytest.param({}, {"title": "Retitled"}, True, id="opened at the same time"),
        pytest.param({}, {"opened_at": LATER}, False, id="opened at another time"),
        pytest.param({}, {"author": Person("bob", 2)}, False, id="opened by someone else"),
        pytest.param({"is_pull": True}, {}, False, id="a pull request never moves"),
        pytest.param({"category": "Q&A"}, {}, False, id="a discussion never becomes an issue"),
        pytest.param({"category": "Q&A"}, {"category": "Q&A"}, False, id="posted in two places at once"),
        pytest.param({"category": "Q&A"}, {"category": "Q&A", "updated_at": LATER}, True, id="a discussion"),
        pytest.param({"opened_at": None}, {"body": "Other"}, True, id="an old row with its title"),
        pytest.param({"opened_at": None}, {"title": "Other", "body": "Other"}, False, id="an unlike old row"),
    ],
)
def test_when_it_is_worth_asking_whether_a_thread_has_become_another(old, new, may):
    assert may_have_become(a_thread(**old), a_thread(**new)) == may


def with_two_repos(project):
    project.other = project.github.add_repo("acme/gadgets", **project.people)
    project.repo.has_discussions = project.other.has_discussions = True
    project.configure(allowed_repos=["acme/widgets", "acme/gadgets"])
    return project


@pytest.fixture
def moving(echo):
    """It polls two repositories, and the first sweep is behind it."""
    with_two_repos(echo).poll()
    return echo


def say(project, text, thread=None, login="alice"):
    if isinstance(thread, Discussion):
        return project.github.answer(thread, login, text)
    return project.say(login, text, thread)


def sweep_only(moving, **span):
    moving.github.take_hooks()
    moving.sweep(**span)


def hear_and_sweep(moving):
    moving.hear()
    moving.sweep()


def elsewhere(moving):
    return moving.github.add_repo("acme/elsewhere", **moving.people)


@pytest.mark.parametrize(
    ("how", "notice"),
    [
        *((how, sweep_only) for how in MOVES),
        ("transfer", hear_and_sweep),
        ("conversion to the same number", hear_and_sweep),
    ],
)
def test_a_request_is_answered_once_and_its_note_is_kept_once_until_it_is_forgotten(moving, how, notice):
    moving.ask("alice", f"@helper /remember {NOTE}\n@helper is marlinspike77 a good name?")
    moved = MOVES[how](moving)
    moving.later(seconds=5)
    say(moving, "@helper two", moved)
    notice(moving)
    assert len(moving.turns) == 2
    assert moving.replies(moved)[1:] == ["Re: two"]
    assert moving.notes() == [NOTE]

    moving.github.take_hooks()
    say(moving, "@helper /forget", moved, "boss")
    moving.hear()
    assert "I have erased" in moving.replies(moved)[-1]
    assert moving.notes() == []
    assert b"Fridays" not in moving.on_disk()
    assert b"marlinspike77" not in moving.on_disk()


@each_move
def test_a_request_is_answered_if_its_issue_moves_before_the_next_sweep(moving, how):
    moving.ask("alice", "@helper one")
    moving.say("alice", "@helper two")
    moving.later(minutes=10)
    moved = MOVES[how](moving)
    moving.sweep()
    assert moving.replies(moved) == ["Re: one", "Re: two"]
    assert len(moving.turns) == 2


def test_an_issue_that_is_opened_and_transferred_between_two_sweeps_is_answered(moving):
    issue = moving.github.open(moving.repo, "alice", "In the wrong place", "@helper one")
    moving.later(seconds=20)
    moved = moving.github.transfer(issue, moving.other, "boss")
    moving.sweep()
    assert moving.replies(moved) == ["Re: one"]


@each_move
def test_a_stored_request_follows_its_issue_though_nothing_tells_of_the_move(moving, how):
    moving.say("alice", "@helper one")
    hooks = moving.github.take_hooks()
    moved = MOVES[how](moving)
    moving.hear(hooks)
    assert moving.replies(moved) == ["Re: one"]
    assert moving.deliver(hooks) == [204]
    moving.sweep()
    assert moving.replies(moved) == ["Re: one"]


@each_outcome
def test_a_request_is_answered_if_its_issue_moves_during_the_turn(moving, how):
    moved = []

    def move_once(request):
        if not moved:
            moved.append(MOVES[how](moving))
        return "Here it is."

    moving.script = move_once
    moving.ask("alice", "@helper one")
    assert moving.replies(moved[0]) == ["Here it is."]
    assert moving.replies() == []


def test_a_request_whose_issue_leaves_the_allowed_repositories_shows_in_status(moving):
    moving.say("alice", "@helper one")
    hooks = moving.github.take_hooks()
    moved = moving.github.transfer(moving.issue, elsewhere(moving), "boss")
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


@both_moves
def test_an_edit_or_a_deletion_of_a_copy_reaches_what_was_kept_of_the_original(moving, how):
    moving.ask("alice", f"@helper /remember {NOTE}")
    moving.ask("alice", "@helper the password is swordfish42xyzzy99")
    moved = MOVES[how](moving)
    moving.sweep()
    github = moving.github
    edit, delete = (github.reword, github.withdraw) if how == "conversion" else (github.edit, github.delete)
    note, _, password, _ = moved.comments
    edit(password, "alice", "@helper the password is gone")
    delete(note, "alice")
    say(moving, "@helper two", moved)
    moving.sweep()
    assert moving.notes() == []
    assert b"swordfish42xyzzy99" not in moving.on_disk()


@each_move
def test_a_note_stays_while_nobody_has_heard_of_the_move(moving, how):
    moving.ask("alice", f"@helper /remember {NOTE}")
    (comment,) = (event.message for event in moving.events())
    MOVES[how](moving)
    assert not moving.run(moving.app.services.reviser.follow_deletions([comment], None))
    assert moving.notes() == [NOTE]


@pytest.mark.sqlite_only
@each_outcome
def test_a_restored_store_does_not_answer_again_after_a_move(moving, how, tmp_path):
    assert moving.cli("backup", tmp_path / "backup.db").code == 0
    moving.ask("alice", "@helper one")
    moving.later(seconds=20)
    moved = MOVES[how](moving)
    assert moving.cli("restore", tmp_path / "backup.db", "--yes").code == 0
    moving.sweep()
    assert moving.replies(moved) == ["Re: one"]


@pytest.mark.parametrize(
    "how", ["transfer", "conversion that leaves no issue", "conversion to the same number"]
)
@pytest.mark.parametrize("comes_first", [True, False])
def test_a_webhook_that_calls_a_moved_issue_deleted_erases_nothing(moving, how, comes_first):
    moving.ask("alice", f"@helper /remember {NOTE}")
    moving.github.delete(moving.issue, "boss")
    deletion = moving.github.take_hooks()
    moving.repo.deleted.clear()
    moving.repo.threads.append(moving.issue)
    MOVES[how](moving)
    if not comes_first:
        moving.sweep()
    moving.hear(deletion)
    if comes_first:
        moving.sweep()
    assert moving.notes() == [NOTE]


@pytest.mark.parametrize(("name", "replies"), [("acme/gadgets", ["Written anew."]), ("acme/elsewhere", [])])
def test_a_reply_that_waits_is_not_posted_in_the_repository_that_its_issue_goes_to(moving, name, replies):
    elsewhere(moving)
    moving.github.interfere("POST .*/comments$", Response(502), times=math.inf)
    moving.script = lambda request: "From private code."
    moving.ask("alice", "@helper one")
    moved = moving.github.transfer(moving.issue, moving.github.repos[name], "boss")
    moving.github.recover()
    moving.script = lambda request: "Written anew."
    moving.later(minutes=10)
    moving.work()
    assert moving.replies(moved) == replies


def test_where_no_mention_is_needed_only_the_last_of_an_arrivals_old_remarks_is_answered(moving):
    moving.configure(respond="always")
    issue = moving.github.open(elsewhere(moving), "alice", "A", "one")
    for remark in ("two", "three"):
        moving.say("alice", remark, issue)
    moving.later(hours=2)
    moved = moving.github.transfer(issue, moving.repo, "boss")
    moving.sweep()
    assert moving.replies(moved) == ["Re: three"]


def test_a_discussion_that_is_transferred_keeps_its_request_and_its_note(moving):
    discussion = moving.github.discuss(moving.repo, "alice", "A question", f"@helper /remember {NOTE}")
    sweep_only(moving)
    moving.github.answer(discussion, "alice", "@helper one")
    hooks = moving.github.take_hooks()
    moved = moving.github.transfer_discussion(discussion, moving.other, "boss")
    moving.hear(hooks)
    moving.sweep()
    assert moving.replies(moved)[1:] == ["Re: one"]
    assert moving.notes() == [NOTE]


def test_two_issues_that_look_alike_keep_their_own_sessions(moving):
    first, second = (moving.github.open(r, "alice", "Same", "Same") for r in (moving.repo, moving.other))
    moving.ask("alice", f"@helper /remember {NOTE}", first)
    moving.ask("boss", "@helper /forget", second)
    assert moving.notes() == [NOTE]


@pytest.fixture
def bot(team):
    """The whole bot, which hears by webhook in two repositories."""
    return with_two_repos(team)


def ask(bot, text, thread=None, login="alice"):
    say(bot, text, thread, login)
    bot.hear()


def told(bot):
    return json.dumps(bot.model.prompts[-1].messages)


@both_moves
def test_what_was_forgotten_does_not_come_back_with_a_move(bot, how, later):
    ask(bot, "@helper is marlinspike77 a good name?")
    later(seconds=2)
    ask(bot, "@helper /forget", login="boss")
    later(seconds=2)
    ask(bot, "@helper two", MOVES[how](bot))
    assert "marlinspike77" not in told(bot)


@both_moves
def test_writes_that_wait_are_decided_where_their_thread_has_gone(bot, how):
    bot.configure(autonomy="ask")
    bot.do(call("github_create_issue", title="Wanted"), call("github_create_issue", title="Unwanted"))
    ids = {row["arguments"]["title"]: row["id"] for row in bot.approvals()}
    moved = MOVES[how](bot)
    ask(bot, f"@helper /approve {ids['Wanted']}\n@helper /deny {ids['Unwanted']}", moved, "bob")
    assert bot.approvals() == []
    titles = [thread.title for thread in bot.repo.threads]
    assert "Wanted" in titles
    assert "Unwanted" not in titles


def test_only_a_member_of_the_old_repository_can_approve_a_commit_to_it(bot):
    bot.other.permissions["carol"] = "write"
    bot.configure(autonomy="ask")
    bot.do(*committing({"fix.py": "x = 1\n"}))
    moved = MOVES["transfer"](bot)
    bot.hear()
    assert "not committed" not in "".join(bot.replies(moved))
    ask(bot, "@helper /approve", moved, "carol")
    assert bot.repo.git.find("ghconv/fix") is None
    ask(bot, "@helper /approve", moved, "bob")
    assert bot.repo.git.find("ghconv/fix")


def test_an_approved_comment_does_not_follow_its_issue_out_of_the_allowed_repositories(bot):
    target = bot.github.open(bot.repo, "bob", "Another")
    bot.configure(autonomy="ask")
    bot.use("github_add_comment", number=target.number, body="See the other.")
    moved = bot.github.transfer(target, elsewhere(bot), "boss")
    assert "not in allowed_repos" in bot.approve_all()
    assert bot.replies(moved) == []


def test_a_conversion_keeps_the_history_and_the_uncommitted_changes(bot):
    bot.script(call("write_file", path="fix.py", content="half_done = 1\n"), then="It is begun.")
    ask(bot, "@helper begin with marlinspike77")
    bot.script(call("github_get_file", path="fix.py"))
    moved = MOVES["conversion"](bot)
    ask(bot, "@helper go on", moved)
    assert told(bot).count("marlinspike77") == 1
    assert "half_done" in bot.replies(moved)[-1]


def test_a_transfer_keeps_the_changes_and_takes_nothing_that_a_local_model_read_to_the_general_one(bot):
    calls = [
        call("github_get_file", path="secret.py"),
        call("write_file", path="fix.py", content="half_done\n"),
    ]
    bot.repo.private = bot.other.private = True
    bot.repo.git.push("main", {"secret.py": "trade_secret = 1\n"})
    with StandInModel(lambda prompt: [*calls, "It is fine."][len(prompt.results)]) as local:
        bot.configure(repo={"acme/widgets": {"model_url": local.url}})
        ask(bot, "@helper look")
        assert "trade_secret" in json.dumps(local.prompts[-1].messages)
        moved = MOVES["transfer"](bot)
        ask(bot, "@helper two", moved)
    assert "trade_secret" not in told(bot)
    assert "It is fine." in told(bot)
    assert "changes to acme/widgets" in "".join(bot.replies(moved))

    bot.configure(repo=None, shares=["acme/widgets"])
    bot.script(call("github_get_file", repo="acme/widgets", path="fix.py"))
    ask(bot, "@helper go on", moved)
    assert "half_done" in bot.replies(moved)[-1]


def test_a_session_follows_its_issue_to_a_repository_that_is_renamed_before_that_is_heard(team, later):
    team.configure(allowed_repos=["acme/*"])
    assert team.cli("sweep").code == 0
    later(seconds=3)
    other = team.github.add_repo("acme/gadgets", **team.people)
    team.ask("alice", "@helper one")
    moved = team.github.transfer(team.issue, other, "boss")
    team.github.rename(other, "acme/renamed")
    later(minutes=3)
    team.hear()
    team.ask("alice", "@helper two", moved)
    assert team.cli("sweep").code == 0
    assert team.replies(moved) == ["Re: one", "Re: two"]
