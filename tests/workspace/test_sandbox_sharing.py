"""People go before rules for the sandbox, and a command's output costs the worker little."""

import asyncio
import time
import tracemalloc

import pytest

from ghconv.practice.model import call
from ghconv.workspace.excerpts import clean_lines, excerpt, thinned
from ghconv.workspace.locks import Slots
from tests.access.test_masks import PEM
from tests.workspace.test_sandbox import running, sleeper

RULE = {"name": "try", "event": "issue_opened", "do": "Try it.", "run": True}


@pytest.mark.parametrize("at_once", [1, 2])
def test_a_member_does_not_wait_for_the_commands_that_strangers_set_off(sandboxed, at_once):
    team, endless = sandboxed, sleeper()
    team.sandbox(at_once=at_once)
    team.configure(on=[RULE], concurrency=8)
    team.cli("sweep")
    time.sleep(1)  # A rule counts only what comes in a later second.

    def model(prompt):
        command = endless if prompt.question == RULE["do"] else "echo for a member"
        return prompt.results[0] if prompt.results else call("run", command=command)

    team.model.script = model
    with team.start("sweep", "--loop", "--interval", "0.2") as child:
        for stranger in ("mallory", "trudy"):
            team.github.open(team.repo, stranger, "It hangs", "Try it.")
        child.until(lambda: len(team.model.prompts) == 2 and running(endless), "both rules to call run")
        team.say("alice", "@helper go")
        child.until(team.replies, "the member's answer")
        assert "for a member" in team.replies()[0]
        child.until(lambda: running(endless), "a rule's command to go on")


def test_a_free_slot_goes_to_a_person_who_came_after_a_rule(tmp_path):
    slots, order = Slots(tmp_path, 2), []

    async def play():
        release = {name: asyncio.Event() for name in ("first", "second", "rule", "person")}

        async def begin(name, in_a_slot):
            async def work():
                order.append(name)
                await release[name].wait()

            task = asyncio.create_task(in_a_slot(work))
            await asyncio.sleep(0)
            return task

        people = [await begin(name, slots.for_a_person) for name in ("first", "second")]
        waiting = [await begin("rule", slots.for_a_rule), await begin("person", slots.for_a_person)]
        for name in ("second", "rule", "person"):
            release[name].set()
        await asyncio.gather(*waiting)
        release["first"].set()
        await asyncio.gather(*people)

    asyncio.run(play())
    assert order == ["first", "second", "person", "rule"]


def test_a_rule_gives_its_slot_to_a_second_person_and_runs_afterwards(tmp_path):
    slots, order = Slots(tmp_path, 2), []

    async def play():
        has_begun, is_served = asyncio.Event(), asyncio.Event()

        async def rule():
            order.append("rule")
            has_begun.set()
            await is_served.wait()

        async def second():
            order.append("second")
            is_served.set()

        others = asyncio.gather(slots.for_a_person(is_served.wait), slots.for_a_rule(rule))
        await has_begun.wait()
        await slots.for_a_person(second)
        await others

    asyncio.run(play())
    assert order == ["rule", "second", "rule"]


@pytest.mark.parametrize("command", ["yes", "cat /dev/urandom"])
def test_endless_output_takes_little_more_memory_than_its_limit(sandboxed, command):
    sandboxed.use("run", command="true")
    tracemalloc.start()
    try:
        told = sandboxed.use("run", command=command)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert "it printed over 16 MB" in told
    assert peak < 40_000_000


def test_an_excerpt_of_thinned_output_counts_every_line_that_it_leaves_out():
    lines = [*map(str, range(300_000)), "ValueError: in the middle", *map(str, range(300_000))]
    shown = excerpt(clean_lines(thinned("\n".join(lines).encode()).decode()), 2000).split("\n")
    assert "ValueError: in the middle" in shown
    assert sum(int(line[1:].split()[0]) if line.endswith("left out]") else 1 for line in shown) == len(lines)


@pytest.mark.parametrize("padding", range(0, 300, 50))
def test_thinning_never_parts_a_key_from_its_first_line(padding):
    keys = f"ValueError\n{'x' * padding}\n{PEM}" * 3000
    kept = thinned(keys.encode()).decode()
    assert kept.count("MIIEvQ1x" * 8) == 4 * kept.count(PEM)
