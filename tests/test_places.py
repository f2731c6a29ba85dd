"""A turn that waits for the sandbox holds none of the places that `concurrency` sets."""

import asyncio
import threading

import pytest

from ghconv.places import Places, without_a_place
from ghconv.practice.model import call
from tests.support.long_commands import ask_beside_long_commands


async def test_a_work_item_gives_its_place_up_for_a_wait_and_takes_it_back():
    freed, wait_is_over = asyncio.Event(), asyncio.Event()
    places, order = Places(1, freed.set), []

    async def waits():
        async with places.take():
            async with without_a_place():
                await wait_is_over.wait()
            order.append("the first goes on")

    first = asyncio.create_task(waits())
    await freed.wait()
    assert places.has_room_beside(running=1)
    async with places.take():
        wait_is_over.set()
        await asyncio.wait([first], timeout=0.01)
        order.append("the second ends")
    await first
    assert order == ["the second ends", "the first goes on"]
    assert not places.has_room_beside(running=1)


def test_turns_take_their_places_back_and_all_end(worker, can_sandbox):
    worker.sandbox()
    worker.configure(concurrency=1)
    worker.calls = [call("run", command="echo $((6 * 7))")]
    threads = [worker.github.open(worker.repo, "bob", "Quick", "@helper test it") for _ in range(2)]
    worker.hear()
    assert [worker.replies(thread) for thread in threads] == [["Re: test it"]] * 2
    assert "42" in worker.results[-1]


@pytest.mark.slow
def test_a_plain_question_is_answered_while_eight_threads_wait_for_their_commands(sandboxed):
    sandboxed.configure(sweep_interval=0)
    with sandboxed.start("serve", "--port", "0") as serve:
        busy = ask_beside_long_commands(sandboxed, serve, 8)
    assert not any("Hi." in sandboxed.replies(thread) for thread in busy)


@pytest.mark.slow
def test_visitors_leave_places_for_a_member(team):
    def answer(prompt):
        if "hello" not in prompt.question:
            release.wait(60)
        return "Hi."

    release, team.model.script = threading.Event(), answer
    team.configure(concurrency=2, sweep_interval=0, allowed_senders=["*"])
    with team.start("serve", "--port", "0") as serve:
        for login in ("mallory", "trudy", "eve"):
            team.github.open(team.repo, login, "Slow", "@helper think")
        team.deliver(serve)
        serve.until(lambda: len(serve.logged("decided")) == 3 and team.model.prompts, "a visitor's turn")
        team.say("alice", "@helper hello")
        team.deliver(serve)
        serve.until(team.replies, "the answer")
        asked = [prompt.question for prompt in team.model.prompts]
        release.set()
    assert asked == ["@helper think", "@helper hello"]
