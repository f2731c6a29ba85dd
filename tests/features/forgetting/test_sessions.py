"""Forgetting a session reaches all that has come of it, and says what work that has cost."""

import pytest

from ghconv.domain.tasks import Scope
from ghconv.features.forgetting.sessions import start_over
from ghconv.practice.model import call
from tests.support.ruled import ON_OPEN
from tests.support.stored_session import StoredSession

pytestmark = pytest.mark.postgres

PASSWORD = "hunter2xyz"


@pytest.mark.parametrize(
    ("reading", "where"),
    [
        pytest.param(call("github_get_comments", number=2), "thread", id="comments"),
        pytest.param(call("github_list_issues"), "terminal", id="list"),
        pytest.param(call("github_search", kind="issues", query="Key"), "terminal", id="search"),
    ],
)
def test_it_reaches_another_session_that_read_the_thread(listener, reading, where):
    other = listener.github.open(listener.repo, "bob", f"Key {PASSWORD}")
    listener.ask("bob", f"It is {PASSWORD}", other)
    assert PASSWORD in listener.do(reading)[0]
    if where == "thread":
        listener.say("boss", "@helper /forget", other)
        listener.deliver()
        listener.run(listener.app.drain(Scope(listener.events(other)[0].thread_id)))
    else:
        listener.cli("sessions", "forget", "acme/widgets#2", "--yes")
    assert PASSWORD.encode() not in listener.on_disk()


def test_the_other_session_loses_the_turn_that_read_the_thread(listener):
    other = listener.github.open(listener.repo, "bob", "Another")
    listener.ask("bob", f"It is {PASSWORD}", other)
    comment = listener.events(other)[-1]
    session = StoredSession(listener.app.database, listener.thread())
    listener.run(session.turn(comment.message, says=f"Bob says {PASSWORD}"))
    listener.run(listener.app.services.forgetting.forget(comment.thread_id))
    assert listener.run(session.memory()).transcripts == ()
    assert PASSWORD.encode() not in listener.on_disk()


@pytest.mark.parametrize(("files", "is_told"), [({"a.py": "a = 1"}, True), (None, False)])
def test_the_thread_is_told_when_the_operator_forgets_its_work(listener, files, is_told):
    listener.run(StoredSession(listener.app.database, listener.thread()).turn(writes=files))
    listener.cli("sessions", "forget", "acme/widgets#1", "--yes")
    listener.work()
    assert ("changes that I had not committed" in "".join(listener.replies())) == is_told


def test_it_stops_what_is_still_to_be_done(listener):
    listener.ask("alice", "@helper decided")
    listener.say("alice", "@helper only stored")
    listener.deliver()
    listener.cli("sessions", "forget", "acme/widgets#1", "--yes")
    assert [task.state for task in listener.tasks()] == ["stopped"]
    assert listener.events()[1].state == "stopped"


async def test_starting_over_drops_the_history_and_tells_the_thread(store):
    session = StoredSession(store)
    await session.turn(says="A private matter.", writes={"a.py": "a = 1"})
    await store.write(lambda db: start_over(db, session.thread_id))
    assert (await session.memory()).transcripts == ()
    (notice,) = await session.notices()
    assert "changes that I had not committed" in notice


def test_the_thread_is_told_when_a_chat_finds_that_its_repository_was_made_public(team):
    team.repo.private = True
    team.cli("notes", "add", "acme/widgets", "A private matter.")
    team.ask("alice", "@helper hello")
    team.repo.private = False
    team.cli("chat", "acme/widgets#1", "-m", "hello")
    team.work()
    assert "was made public" in team.replies()[-1]


def test_forgetting_a_pull_request_erases_what_its_inbox_said_of_a_finding(ruled):
    inbox = ruled.github.add_repo("acme/inbox", private=True, alice="write", helper="write")
    ruled.rules(ON_OPEN, review_inbox="acme/inbox")
    ruled.finds(("new.py", 1, "It divides by ZEBRA."))
    pull = ruled.propose({"new.py": "x = 1 / 0\n"})
    ruled.script(then="Yes, ZEBRA is zero.")
    ruled.ask("alice", "@helper is ZEBRA really zero?", inbox.threads[0])
    assert ruled.replies(inbox.threads[0]) == ["Yes, ZEBRA is zero."]
    ruled.ask("boss", "@helper /forget", pull)
    assert b"ZEBRA" not in ruled.on_disk()
