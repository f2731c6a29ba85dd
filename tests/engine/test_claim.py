"""A task that runs for over a minute shows its progress in one comment, which goes when the task ends."""

import asyncio
from datetime import timedelta

import pytest

from ghconv.domain.errors import ModelError
from ghconv.domain.people import Principal
from ghconv.engine.claim import ProgressComments, progress_text
from ghconv.engine.effects import Effects
from ghconv.engine.upkeep import progress_key
from ghconv.practice.model import call
from ghconv.text.marker import marked
from tests.support.values import a_task

pytestmark = pytest.mark.postgres


@pytest.fixture(autouse=True)
def quick_watch(monkeypatch):
    monkeypatch.setattr("ghconv.engine.claim._WATCH_SECONDS", 0.005)
    monkeypatch.setattr("ghconv.engine.scheduler._POLL_SECONDS", 0.005)


def shown(project):
    return "".join(reply for reply in project.replies() if reply.startswith("⏳"))


async def until_shown(worker, words):
    async with asyncio.timeout(20):
        while words not in shown(worker):
            await asyncio.sleep(0.005)


async def take_a_minute(worker):
    worker.later(seconds=61)
    await until_shown(worker, "for 1 minute.")


@pytest.mark.parametrize(("seconds", "words"), [(61, "for 1 minute. Busy."), (150, "for 2 minutes. Busy.")])
def test_it_says_how_long_and_on_what(seconds, words):
    assert words in progress_text(a_task(), timedelta(seconds=seconds), "Busy.", "helper")


def test_one_comment_is_kept_current_and_removed_after_the_answer(worker):
    async def work(claim):
        await take_a_minute(worker)
        claim.note_doing("So far I have read.")
        worker.later(seconds=60)
        await until_shown(worker, "for 2 minutes. So far I have read.")
        assert len(worker.replies()) == 1

    worker.meanwhile = work
    worker.ask("alice", "@helper go")
    assert worker.replies() == ["Re: go"]
    assert [line.split()[0] for line in worker.writes()[-2:]] == ["POST", "DELETE"]


def test_it_is_updated_at_most_twice_a_minute(worker):
    task, app = worker.task(), worker.app
    progress = ProgressComments(app.database, app.access.bot)
    for doing in ("First.", "Too soon.", "Second."):
        worker.run(progress.show(task, timedelta(seconds=61), doing))
        for write in worker.run(Effects(app.database).unsettled(task.thread_id)):
            worker.run(app.services.outbox.send(write))
        assert "Too soon." not in shown(worker)
        worker.later(seconds=20)
    assert "Second." in shown(worker)


@pytest.mark.parametrize(
    ("principal", "seconds"),
    [
        pytest.param(Principal.of_rule("triage", by_member=True), 90, id="automatic work"),
        pytest.param(None, 59, id="under a minute"),
    ],
)
def test_what_shows_none(parts, principal, seconds):
    task, app = parts.task(principal=principal), parts.app
    parts.run(ProgressComments(app.database, app.access.bot).show(task, timedelta(seconds=seconds), ""))
    assert parts.run(Effects(app.database).unsettled(task.thread_id)) == []


def test_it_is_dropped_when_the_pace_has_no_room_to_spare(worker, monkeypatch):
    monkeypatch.setattr("ghconv.engine.outbox._LIMITS", ((1, timedelta(minutes=1)),))
    task, app = worker.task(), worker.app
    worker.run(ProgressComments(app.database, app.access.bot).show(task, timedelta(seconds=61), ""))
    (write,) = worker.run(Effects(app.database).unsettled(task.thread_id))
    assert worker.run(app.services.outbox.send(write)).state.settled
    assert worker.writes() == []


def test_it_is_removed_when_the_turn_fails(worker):
    async def fail(claim):
        await take_a_minute(worker)
        raise ModelError("the model declined", "", final=True)

    worker.meanwhile = fail
    worker.ask("alice", "@helper go")
    assert [reply[:5] for reply in worker.replies()] == ["Sorry"]


def test_it_is_removed_although_the_store_is_from_before_it_was_shown(worker):
    request = worker.say("alice", "@helper go")
    worker.say("helper", marked("⏳ I have been working.", progress_key(f"comment:{request.id}")))
    worker.hear()
    assert worker.replies() == ["Re: go"]


def test_a_turn_shows_its_tools_and_no_turn_reads_that_or_is_erased_with_it(team, later):
    def answer(prompt):
        if not prompt.results:
            return call("github_search", kind="issues", query="MODELS-OWN-WORDS")
        if len(prompt.results) > 1:
            return "The first answer."
        later(seconds=61)
        asyncio.run(until_shown(team, "⏳"))
        seen.append(shown(team))
        return call("github_get_comments")

    seen, team.model.script = [], answer
    team.ask("alice", "@helper go")
    assert "for 1 minute. So far I have called `github_search`." in seen[0]
    assert "WORDS" not in seen[0]
    assert "⏳" not in team.model.prompts[-1].results[1]

    team.script(call("github_create_issue", title="Next"), then="The second.")
    team.ask("alice", "@helper again")
    assert "The first answer." in [message["content"] for message in team.model.prompts[-1].messages]
    assert "⏳" not in team.model.prompts[-1].text
    assert team.model.prompts[-1].results[0].startswith("Done")
