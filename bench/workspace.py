"""Times the workspace beside plain git, in 5,000 files. Each figure is the median of 11 alternating runs."""

import asyncio
import subprocess
import time
from contextlib import aclosing
from itertools import count
from random import Random
from statistics import median

from bench.rig import Rig, settings_of
from ghconv.agent.assignment import Assignment
from ghconv.agent.gate import Gate
from ghconv.agent.turn import Turn
from ghconv.app import open_app
from ghconv.domain.people import AT_THE_TERMINAL
from ghconv.features.lookups.workspace import workspace_of
from ghconv.workspace.checkout import Checkout

FILES, RUNS = 5000, 11


def measure():
    yield from asyncio.run(_beside_git())


def _source(random, number):
    """Returns about 8 KB, which is the mean of a large Rails or Django project's files."""
    names = (
        f"{random.choice(['load', 'save', 'find', 'merge'])}_{random.randrange(10**6)}" for _ in range(110)
    )
    text = "".join(f"def {name}(request):\n    return handle(request, {name!r})\n\n" for name in names)
    if number % 500 == 0:
        text += "def find_the_needle():\n    pass\n"
    return text


async def _beside_git():
    with Rig(sandbox__enabled=True) as rig:
        random = Random(1)
        rig.repo.git.push("main", {f"src/{n % 250}/{n}.py": _source(random, n) for n in range(FILES)})
        async with open_app(settings_of(rig)) as app:
            turn = Turn(repos=app.access.repos_for(AT_THE_TERMINAL, None), database=app.database, key="bench")
            async with aclosing(workspace_of(turn)):
                return await _compare(
                    rig,
                    turn,
                    await Gate.open(
                        turn,
                        app.services.outbox,
                        Assignment(instructions="", question="", toolsets=app.services.toolsets),
                    ),
                )


async def _compare(rig, turn, gate):
    async def tool(name, expected, **arguments):
        result = await gate.call(
            gate.tools[name], {"repo": rig.repo.name, **arguments}, call_id="", room=turn.room
        )
        assert expected in result, result

    async def command(*words):
        await asyncio.to_thread(subprocess.run, words, check=True, capture_output=True)

    await tool("run", "status 0", command="true")
    work, folders = await workspace_of(turn).work_tree(await turn.readable(rig.repo.name)), count()
    git = ("git", "--git-dir", work.origins.mirror.git.folder)

    async def our_tree():
        (folder := rig.folder / f"tree-{next(folders)}").mkdir()
        await Checkout((await work.trees()).git, folder).lend(await work.tree())

    ours, theirs = await _medians(
        lambda: tool("grep", "find_the_needle", pattern="find_the_\\w+"),
        lambda: command(*git, "grep", "-n", "-P", "find_the_\\w+", "main"),
    )
    found = [_ratio("`grep` in 5,000 files", ours, theirs, "git grep", 1.5)]
    ours, theirs = await _medians(
        our_tree,
        lambda: command(*git, "worktree", "add", "--detach", rig.folder / f"tree-{next(folders)}", "main"),
    )
    found.append(_ratio("A work tree there, from a warm mirror", ours, theirs, "git worktree add", 2))
    ours, theirs = await _medians(
        lambda: tool("run", "status 0", command="true"), lambda: command("bash", "-c", "true")
    )
    return [
        *found,
        ("What `run` adds to a command there", f"{(ours - theirs) * 1000:.0f} ms", ours - theirs < 0.1),
    ]


async def _medians(*ways):
    async def seconds(way):
        began = time.perf_counter()
        await way()
        return time.perf_counter() - began

    rounds = [[await seconds(way) for way in ways] for _ in range(RUNS)]
    return map(median, zip(*rounds, strict=True))


def _ratio(what, ours, theirs, peer, limit):
    return (
        what,
        f"{ours / theirs:.2f}× `{peer}` ({ours * 1000:.0f} ms against {theirs * 1000:.0f})",
        ours / theirs <= limit,
    )
