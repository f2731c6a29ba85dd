"""People go before rules for the sandbox's slots."""

import asyncio

import pytest

from ghconv.workspace.locks import Slots


async def test_a_free_slot_goes_to_a_person_who_came_after_a_rule(tmp_path):
    slots, order = Slots(tmp_path, 2), []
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
    assert order == ["first", "second", "person", "rule"]


@pytest.mark.parametrize("count", [1, 2])
async def test_a_rule_gives_the_last_slot_to_a_person_and_runs_afterwards(tmp_path, count):
    slots, order = Slots(tmp_path, count), []
    has_begun, is_served = asyncio.Event(), asyncio.Event()

    async def rule():
        order.append("rule")
        has_begun.set()
        await is_served.wait()

    async def person():
        order.append("person")
        is_served.set()

    earlier_people = [slots.for_a_person(is_served.wait) for _ in range(count - 1)]
    others = asyncio.gather(*earlier_people, slots.for_a_rule(rule))
    await has_begun.wait()
    await slots.for_a_person(person)
    await others
    assert order == ["rule", "person", "rule"]
