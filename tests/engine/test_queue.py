"""The places that `concurrency` sets are shared fairly."""

import pytest

from ghconv.domain.people import Principal, Role
from ghconv.domain.tasks import Scope, Stage, Work
from ghconv.engine.queue import DueTurn, Queue, Rank, in_fair_order
from ghconv.engine.tasks import Tasks
from tests.support.values import MALLORY, a_principal, a_thread

MEMBER, FOR_A_MEMBER, VISITOR, FOR_AN_OUTSIDER = Rank


@pytest.mark.parametrize(
    ("turns", "threads"),
    [
        pytest.param(
            [(1, MEMBER, "a"), (2, MEMBER, "a"), (3, MEMBER, "b")], [1, 3, 2], id="members take turns"
        ),
        pytest.param([(1, VISITOR, "v"), (2, FOR_A_MEMBER, "r"), (3, MEMBER, "a")], [3, 2, 1], id="by rank"),
        pytest.param([(n, VISITOR, "v") for n in (1, 2, 3)], [1, 2], id="visitors get the others' share"),
        pytest.param(
            [(n, FOR_AN_OUTSIDER, "r") for n in (1, 2)], [1], id="work for outsiders gets half of it"
        ),
        pytest.param([(n, MEMBER, "a") for n in (1, 2, 3)], [1, 2, 3], id="members have no limit"),
        pytest.param(
            [(1, FOR_AN_OUTSIDER, "r"), (2, FOR_AN_OUTSIDER, "r"), (2, MEMBER, "a")],
            [2, 1],
            id="a member in the thread of automatic work that waits",
        ),
    ],
)
def test_who_goes_first(turns, threads):
    assert in_fair_order([DueTurn(*turn) for turn in turns], for_others=2) == threads


@pytest.mark.postgres
async def test_the_queue_ranks_each_task_by_its_principal(store):
    principals = [
        Principal.of_rule("triage", by_member=False),
        a_principal(Role.VISITOR, MALLORY),
        Principal.of_rule("review", by_member=True),
        a_principal(),
    ]
    threads = []
    for number, principal in enumerate(principals, 1):
        thread = a_thread(number=number)
        task = await Tasks(store).request(f"test:{number}", Work(kind="turn"), thread, principal, "terminal")
        threads.append(task.thread_id)
    due = await Queue(store, places_for_others=3).due(Scope(stages=(Stage.ANSWER,)))
    assert [item.thread_id for item in due] == threads[::-1]


@pytest.mark.postgres
async def test_work_in_the_background_leaves_places_for_members_questions(store):
    works = [Work(kind="round").in_the_background()] * 3 + [Work(kind="turn")]
    threads = []
    for number, work in enumerate(works, 1):
        task = await Tasks(store).request(
            f"test:{number}", work, a_thread(number=number), a_principal(), "tool"
        )
        threads.append(task.thread_id)
    due = await Queue(store, places_for_others=2).due(Scope(stages=(Stage.ANSWER,)))
    assert [item.thread_id for item in due] == [threads[3], *threads[:2]]
