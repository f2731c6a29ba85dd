"""An event is stored once, and a late copy of it brings nothing old back."""

from datetime import timedelta

import pytest

from ghconv.domain.errors import SupersededError
from ghconv.engine.events import Events
from tests.support.values import MORNING, a_message, a_repo, a_thread

pytestmark = pytest.mark.postgres

PASSWORD = "hunter2xyz"


async def test_an_event_changes_only_from_the_state_that_its_holder_saw(store):
    events = Events(store)
    await events.append(a_message(), "webhook")
    (event,) = await events.with_keys([a_message().key])
    await events.reconsider(event, event.message, "replayed")
    with pytest.raises(SupersededError):
        await events.reconsider(event, event.message, "replayed")


@pytest.mark.parametrize("change", [{"name": "acme/gadgets"}, {"private": True}], ids=["name", "visibility"])
async def test_a_late_delivery_does_not_undo_a_change_of_its_repository(store, later, change):
    events = Events(store)
    await events.append(a_message(), "webhook")
    later(minutes=2)
    changed = a_thread(repo=a_repo(**change), updated_at=MORNING + timedelta(minutes=1))
    await events.append(a_message(id=2002, thread=changed), "webhook")
    await events.append(a_message(), "webhook")
    await events.append(late := a_message(id=2003), "webhook")
    (event,) = await events.with_keys([late.key])
    assert vars(event.message.thread.repo).items() >= change.items()


async def test_even_a_late_delivery_can_make_a_repository_private(store, later):
    later(minutes=2)
    await Events(store).append(a_message(), "webhook")
    await Events(store).append(
        late := a_message(id=2002, thread=a_thread(repo=a_repo(private=True))), "webhook"
    )
    (event,) = await Events(store).with_keys([late.key])
    assert event.message.thread.repo.private


@pytest.mark.sqlite_only
@pytest.mark.parametrize("was_heard", [True, False], ids=["its adding was heard", "its adding was not"])
def test_text_that_was_in_the_opening_for_a_moment_leaves_the_payloads(worker, was_heard):
    worker.ask("alice", "@helper hello")
    worker.later(seconds=5)
    worker.github.edit(worker.issue, "alice", f"It stops at step three. {PASSWORD}")
    if not was_heard:
        worker.github.take_hooks()
    worker.later(seconds=5)
    worker.say("bob", "@helper /status")
    if not was_heard:
        worker.hear()
    worker.later(seconds=5)
    worker.github.edit(worker.issue, "alice", "It stops at step three.")
    worker.hear()
    worker.close()
    assert PASSWORD.encode() not in worker.on_disk()
