"""The places that `concurrency` sets are shared fairly, and a turn that waits for the sandbox holds none."""

import threading

import pytest

from ghconv.engine.queue import DueTurn, Rank, in_fair_order
from ghconv.practice.model import call
from tests.support.long_commands import ask_beside_long_commands


def test_a_plain_question_is_answered_while_eight_threads_wait_for_their_commands(sandboxed):
    sandboxed.configure(sweep_interval=0)
    with sandboxed.start("serve", "--port", "0") as worker:
        busy = ask_beside_long_commands(sandboxed, worker, 8)
    assert not any("Hi." in sandboxed.replies(thread) for thread in busy)


def test_turns_take_their_places_back_and_all_end(sandboxed):
    sandboxed.configure(concurrency=1)
    sandboxed.script(call("run", command="echo $((6 * 7))"))
    threads = [sandboxed.github.open(sandboxed.repo, "bob", "Quick", "@helper test it") for _ in range(3)]
    sandboxed.hear()
    assert all("42" in sandboxed.replies(thread)[-1] for thread in threads)


def test_visitors_leave_places_for_a_member(team):
    release = threading.Event()
    team.model.script = lambda prompt: "Hi." if "hello" in prompt.question else release.wait(60) and "Late."
    team.configure(concurrency=2, sweep_interval=0, allowed_senders=["*"])
    with team.start("serve", "--port", "0") as worker:
        for login in ("mallory", "trudy", "eve"):
            team.github.open(team.repo, login, "Slow", "@helper think")
        team.deliver(worker)
        worker.until(lambda: len(worker.logged("decided")) == 3 and team.model.prompts, "a visitor's turn")
        team.say("alice", "@helper hello")
        team.deliver(worker)
        worker.until(team.replies, "the answer")
        asked = [prompt.question for prompt in team.model.prompts]
        release.set()
    assert asked == ["@helper think", "@helper hello"]


MEMBER, AUTOMATIC_FOR_A_MEMBER, VISITOR, AUTOMATIC_FOR_AN_OUTSIDER = Rank


@pytest.mark.parametrize(
    ("turns", "threads"),
    [
        pytest.param(
            [(1, MEMBER, "a"), (2, MEMBER, "a"), (3, MEMBER, "b")], [1, 3, 2], id="members take turns"
        ),
        pytest.param(
            [(1, VISITOR, "v"), (2, AUTOMATIC_FOR_A_MEMBER, "r"), (3, MEMBER, "a")], [3, 2, 1], id="by rank"
        ),
        pytest.param([(n, VISITOR, "v") for n in (1, 2, 3)], [1, 2], id="visitors get the others' share"),
        pytest.param(
            [(n, AUTOMATIC_FOR_AN_OUTSIDER, "r") for n in (1, 2)], [1], id="outsiders' rules get half of it"
        ),
        pytest.param([(n, MEMBER, "a") for n in (1, 2, 3)], [1, 2, 3], id="members have no limit"),
        pytest.param(
            [(1, AUTOMATIC_FOR_AN_OUTSIDER, "r"), (2, AUTOMATIC_FOR_AN_OUTSIDER, "r"), (2, MEMBER, "a")],
            [2, 1],
            id="a member in the thread of a rule that waits",
        ),
    ],
)
def test_who_goes_first(turns, threads):
    assert in_fair_order([DueTurn(*turn) for turn in turns], for_others=2) == threads
