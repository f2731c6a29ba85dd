"""A command keeps to its limits, and no process of it is left however it ends."""

import asyncio
import multiprocessing
import tracemalloc
from functools import partial

import pytest

from bench.rig import wait_for
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.sandbox.process import _Running, run_in
from tests.support.coding import bash
from tests.workspace.processes import running, sleeper

HOG = "(head -c 30M /dev/zero | tail -c 30M | sleep 100) &"
LIMITS = {
    "time": ({"seconds": 0.3}, "", "it took over 0.3 s"),
    "memory": ({"memory_mb": 100}, f"for i in 1 2 3 4 5; do {HOG} done", "it used over 100 MB of memory"),
    "processes": (
        {"processes": 20},
        "(for i in $(seq 50); do sleep 100 & done) 2>/dev/null",
        "it started 20 processes and threads",
    ),
    "disk": (
        {"disk_mb": 5},
        "for f in a b ~/c; do head -c 2M /dev/zero > $f; done",
        "it used over 5 MB of disk",
    ),
    "deleted files": (
        {"disk_mb": 5},
        "exec 3>a 4>b; rm a b; head -c 3M /dev/zero >&3; head -c 3M /dev/zero >&4",
        "it used over 5 MB of disk",
    ),
    "/tmp": ({"memory_mb": 40}, "head -c 11M /dev/zero > /tmp/a; exit 1", "it put over 10 MB into /tmp"),
    "one file": ({"disk_mb": 5}, "truncate -s 6M a; exit", "it used over 5 MB of disk"),
    "output": ({}, "yes $(printf %0999d 0)", "it printed over 16 MB"),
}


@pytest.mark.parametrize(("settings", "command", "why"), LIMITS.values(), ids=LIMITS)
def test_the_totals_are_capped_and_no_process_is_left(shell, settings, command, why):
    left = sleeper()
    ran = shell(f"setsid {left} &\n{command}\nwait", **{"seconds": 60} | settings)
    assert ran.stopped == why
    assert ran.status is None
    assert running(left) == []


def test_a_command_that_ends_leaves_no_process(shell):
    left = sleeper()
    assert shell(f"setsid {left} > /dev/null 2>&1 & sleep 0.1").passed
    assert running(left) == []


async def test_a_command_that_is_cancelled_leaves_no_process(layout):
    left = sleeper()
    command = asyncio.create_task(run_in(layout, SandboxSettings(seconds=20), f"setsid {left} & wait"))
    while not running(left):
        assert not command.done()
        await asyncio.sleep(0.02)
    command.cancel()
    await asyncio.gather(command, return_exceptions=True)
    assert running(left) == []


async def test_a_command_that_is_cancelled_as_it_ends_leaves_no_reader_of_its_pipes(layout, monkeypatch):
    before, end = asyncio.all_tasks(), _Running._end

    def cancel_and_end(self, by_force):
        command.cancel()
        end(self, by_force=by_force)

    monkeypatch.setattr(_Running, "_end", cancel_and_end)
    command = asyncio.create_task(run_in(layout, SandboxSettings(), "true"))
    await asyncio.wait([command])
    assert command.cancelled()
    assert asyncio.all_tasks() == before


def test_a_command_ends_with_the_process_that_started_it(layout):
    left = sleeper()
    command = partial(run_in, layout, SandboxSettings(), f"setsid {left} & wait")
    starter = multiprocessing.get_context("fork").Process(target=lambda: asyncio.run(command()))
    starter.start()
    try:
        wait_for(lambda: running(left), "the command", 20)
    finally:
        starter.kill()
        starter.join()
    wait_for(lambda: not running(left), "the command to end", 20)


@pytest.mark.slow
@pytest.mark.parametrize("end", ["/stop", "kill"])
def test_stop_and_a_kill_of_the_worker_leave_no_process(sandboxed, end):
    team, left = sandboxed, sleeper()
    team.cli("sweep")
    team.script(bash(f"setsid {left} & wait"))
    team.say("alice", "@helper go")
    with team.start("sweep", "--loop", "--interval", "0.2") as child:
        child.until(lambda: running(left), "the command")
        if end == "/stop":
            team.say("bob", "@helper /stop")
        else:
            child.process.kill()
        wait_for(lambda: not running(left), "the command to end", 20)


@pytest.mark.parametrize("command", ["yes", pytest.param("cat /dev/urandom", marks=pytest.mark.slow)])
def test_endless_output_takes_little_more_memory_than_its_limit(shell, command):
    shell("true")
    tracemalloc.start()
    try:
        ran = shell(command)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert ran.stopped == "it printed over 16 MB"
    assert peak < 40_000_000
