"""No server can be asked what it has done, so a call that writes is sent at most once."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.docs_server import TICKET
from tests.support.worker import ALWAYS

pytestmark = pytest.mark.postgres

REWORDED = call("docs_file_ticket", text="Please mend it")


@pytest.fixture
def waiting(worker, docs):
    docs.configure(tools={"file_ticket": "ask"})
    worker.turn(TICKET)
    return worker.approvals()[0]


@pytest.mark.parametrize("since", ["made public", "unlisted", "removed"])
def test_an_approved_call_is_judged_again_when_it_is_sent(worker, docs, waiting, since):
    if since == "made public":
        worker.repo.private = False
    elif since == "unlisted":
        docs.configure(tools={"search": "read"})
    else:
        worker.configure(mcp=None)
    assert "failed" in worker.approve_all()
    assert docs.calls == []


def test_an_approved_write_waits_out_a_failure_of_github(worker, docs, waiting, cli):
    worker.github.interfere("GET .*/repos/acme/widgets$", Response(502), times=ALWAYS)
    cli("approvals", "approve", waiting, "--yes")
    assert docs.calls == []
    worker.github.recover()
    worker.wait(minutes=5)
    assert len(docs.calls) == 1


def test_the_same_write_is_sent_once_even_if_it_reported_an_error(worker, docs):
    docs.configure(trusted=True)
    docs.behave("reports an error")
    first, second = worker.do(TICKET, TICKET)
    assert first.startswith("Failed: the server docs answered with an error")
    assert "PLANS" in first
    assert second == first
    assert len(docs.calls) == 1


@pytest.mark.parametrize(
    "mood", ["dies in a call", "bad result", pytest.param("hangs in a call", marks=pytest.mark.slow)]
)
def test_a_write_with_no_answer_is_told_as_unknown_and_not_repeated_in_any_words(worker, docs, mood):
    docs.configure(seconds=3 if mood == "hangs in a call" else None)
    docs.behave(mood)
    first, again, reworded = worker.turn(TICKET, TICKET, REWORDED)
    assert "may have been written" in first
    assert again == first
    assert reworded.startswith("Not done yet")
    assert "I do not know whether `docs_file_ticket` ran" in worker.replies()[-1]
    assert len(docs.calls) == 1


def test_a_write_that_was_being_sent_when_its_process_ended_is_given_up_in_doubt(worker, docs, waiting):
    outbox = worker.app.services.outbox
    effect = worker.run(outbox.effects.get(waiting))
    effect = worker.run(outbox.effects.mark_sending(effect, effect.created_at))
    worker.run(outbox.send(effect))
    assert worker.run(outbox.effects.get(waiting)).ended_in_doubt
    assert docs.calls == []


def test_a_write_that_is_called_off_stays_in_doubt(worker, docs):
    docs.behave("bad result")
    worker.through(gate := worker.gate(), "docs_file_ticket", text="Mend it")
    worker.later(seconds=61)
    worker.run(gate.outbox.call_off_writes(gate.turn.task))
    (write,) = worker.run(gate.outbox.effects.asked_by(gate.turn.task))
    assert write.must_not_be_resent


def test_a_call_whose_server_does_not_start_is_known_not_to_have_left(worker, docs, waiting):
    worker.close()
    docs.behave("exits")
    assert worker.approve_all().endswith("the server docs could not be called, so nothing was sent")


@pytest.mark.sqlite_only
def test_a_restore_does_not_offer_a_write_again_that_was_sent(worker, docs, waiting, cli):
    cli("backup", backup := worker.folder / "backup.db")
    cli("approvals", "approve", waiting, "--yes")
    worker.close()
    assert cli("restore", backup, "--yes").code == 0
    worker.work()
    assert worker.approvals() == []
    assert len(docs.calls) == 1


@pytest.mark.sqlite_only
def test_a_turn_that_runs_again_after_a_restore_repeats_no_write_in_any_words(worker, docs, cli):
    worker.say("alice", "@helper go")
    worker.hear(work=False)
    cli("backup", backup := worker.folder / "backup.db")
    worker.github.interfere("POST .*/issues/1/comments", Response(502))
    worker.calls = [TICKET]
    worker.work()
    worker.close()
    assert cli("restore", backup, "--yes").code == 0
    worker.calls = [TICKET, REWORDED]
    worker.work()
    same, reworded = worker.results
    assert "It was sent before a restore. It may have been written all the same." in same
    assert reworded.startswith("Not done yet")
    assert len(docs.calls) == 1
