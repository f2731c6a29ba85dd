"""Times the workspace beside plain git and bubblewrap. Each figure is the median of 11 alternating runs.

Ours is a whole tool call in a member's turn, with its requests to the forge and its writes to the store. The
plain side has a checkout and a second one for checks, both warm, and uses only the commands written here.
"""

import asyncio
import os
import subprocess
import time
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from random import Random
from statistics import median

from bench.rig import Rig, settings_of
from ghconv.agent.assignment import Assignment
from ghconv.agent.gate import Gate
from ghconv.app import open_app
from ghconv.domain.people import Person, Principal, PrincipalKind, Role
from ghconv.domain.tasks import Work
from ghconv.domain.threads import ThreadRef
from ghconv.engine.tasks import Tasks
from ghconv.features import conversation
from ghconv.features.conversation.briefing import Briefer
from ghconv.features.lookups.workspace import workspace_of
from ghconv.workspace.checkout import Checkout

RUNS, SIZES = 11, (500, 50_000)
MOST_RATIO, SLACK_SECONDS = 1.5, 0.1
BUBBLEWRAP = (
    "bwrap --unshare-all --die-with-parent --ro-bind /usr /usr --symlink usr/bin /bin --symlink usr/lib /lib "
    "--symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp --bind . /work --chdir /work bash -c"
)
GIT_VARIABLES = {"GIT_CONFIG_GLOBAL": os.devnull} | {
    f"GIT_{who}_{what}": "bench" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


def measure():
    yield from asyncio.run(_reading())
    for files in SIZES:
        yield from asyncio.run(_changing(files))


@dataclass
class Sides:
    """Holds a turn in a pull request, and a plain clone of that pull request's branch."""

    rig: Rig
    gate: Gate
    branch: str
    clone: Path
    numbers: count = field(default_factory=count)

    async def tool(self, name, expected, **arguments):
        gate, call_id = self.gate, f"call-{next(self.numbers)}"
        gate.begin_response()
        result = await gate.call(gate.tools[name], arguments, call_id=call_id, room=gate.turn.room)
        assert expected in result, result

    async def plain(self, script):
        options = {"cwd": self.clone, "env": os.environ | GIT_VARIABLES, "stdout": subprocess.DEVNULL}
        await asyncio.to_thread(subprocess.run, ["sh", "-ec", script], check=True, **options)


@asynccontextmanager
async def _sides(files):
    with Rig(sandbox__enabled=True, sandbox__setup="touch ~/installed") as rig:
        rig.repo.git.push("main", files)
        pull = rig.github.propose(rig.repo, "alice", "A change", {"src/0/new.py": "x = 0\n"})
        (clone := rig.folder / "clone").mkdir()
        async with open_app(settings_of(rig)) as app:
            turn = await _turn_in(app, pull, rig.github.user("alice"))
            assignment = Assignment(instructions="", question="", toolsets=app.services.toolsets)
            async with aclosing(workspace_of(turn)):
                sides = Sides(rig, await Gate.open(turn, app.services.outbox, assignment), pull.head, clone)
                await sides.plain(f"git clone -q --no-local -b {pull.head} {rig.repo.git.path} .")
                await sides.tool("run", "status 0", command="true")
                yield sides


async def _turn_in(app, pull, user):
    issue = await app.github.issue(ThreadRef(pull.repo.name, pull.number, is_discussion=None))
    thread, tasks = issue.thread(await app.github.repo(pull.repo.name)), Tasks(app.database)
    member = Principal(PrincipalKind.PERSON, Person(user.login, user.id, is_bot=False), Role.MEMBER)
    asked = await tasks.request("bench", Work(kind=conversation.KIND), thread, member, "terminal")
    task = await tasks.begin(asked, None)
    briefer = await Briefer.of(app.database, app.access, task.thread_id, task.thread)
    return briefer.new_turn(member, task.key, task)


def _source(random, number, functions):
    names = (
        f"{random.choice(['load', 'save', 'find', 'merge'])}_{random.randrange(10**6)}"
        for _ in range(functions)
    )
    text = "".join(f"def {name}(request):\n    return handle(request, {name!r})\n\n" for name in names)
    if number % 500 == 0:
        text += "def find_the_needle():\n    pass\n"
    return text


def _project(files, functions):
    """Returns files in folders of 20. With 110 functions each has 8 KB, as in a large Django project."""
    random = Random(1)
    return {_path(number): _source(random, number, functions) for number in range(files)}


def _path(number):
    return f"src/{number // 1000}/{number // 20}/{number}.py"


async def _reading():
    async with _sides(_project(5000, 110)) as sides:
        turn, folders = sides.gate.turn, count()
        work = await workspace_of(turn).work_tree(await turn.readable(None))

        async def our_tree():
            (folder := sides.rig.folder / f"tree-{next(folders)}").mkdir()
            await Checkout((await work.trees()).git, folder).lend(await work.tree())

        ours, theirs = await _medians(
            lambda: sides.tool("grep", "find_the_needle", pattern="find_the_\\w+"),
            lambda: sides.plain("git grep -n -P 'find_the_\\w+' HEAD"),
        )
        found = [_ratio("`grep` in 5,000 files", ours, theirs, "`git grep`", 1.5)]
        ours, theirs = await _medians(
            our_tree, lambda: sides.plain(f"git worktree add -q --detach ../tree-{next(folders)}")
        )
        return [
            *found,
            _ratio("A work tree there, from a warm mirror", ours, theirs, "`git worktree add`", 2),
        ]


async def _changing(files):
    async with _sides(_project(files, 10)) as sides:
        await sides.plain("git worktree add -q --detach ../clean")
        # Git reads each file that is as new as its index, which would slow the plain side down.
        await sides.plain("sleep 1; git status; git -C ../clean status")
        found = []
        for what, compare in COMPARED.items():
            times = await compare(sides)
            peer = "git and bubblewrap"
            found.append(_ratio(f"{what}, in {files:,} files", *times, peer, MOST_RATIO, SLACK_SECONDS))
        return found


async def _run_that_reads(sides, prepare=None):
    return await _medians(
        lambda: sides.tool("run", "status 0", command="true"),
        lambda: sides.plain(f"{BUBBLEWRAP} true; git status --porcelain"),
        prepare=prepare,
    )


async def _run_after_an_edit(sides):
    return await _run_that_reads(sides, prepare=lambda: _edit(sides))


async def _run_that_writes(sides):
    command = f"echo more >> {_path(0)}"
    return await _medians(
        lambda: sides.tool("run", "It changed", command=command),
        lambda: sides.plain(f"{BUBBLEWRAP} '{command}'; git add -A; git diff --cached --name-status"),
    )


async def _edit(sides):
    path = f"src/0/new-{next(sides.numbers)}.py"
    await sides.tool("write_file", "<gh-file", path=path, content="x = 1\n")
    await sides.plain(f"echo 'x = 1' > {path}")


async def _commit(sides):
    async def prepare():
        await _start_again(sides)
        await _edit(sides)

    plain = (
        "git add -A; git commit -qm Fix; git show; commit=$(git rev-parse HEAD); cd ../clean; "
        f"git checkout -qf $commit; git clean -qfdx; {BUBBLEWRAP} true"
    )
    return await _medians(
        lambda: sides.tool("github_commit", "Exit status 0", message="Fix", check="true"),
        lambda: sides.plain(plain),
        prepare=prepare,
    )


async def _merge(sides):
    """The base has gained 100 changed files. Both sides end with the merged files on disk."""

    async def prepare():
        await _start_again(sides)
        await workspace_of(sides.gate.turn).aclose()  # Or it would remember the trees of the last round.
        await sides.tool("run", "status 0", command="true")

    async def ours():
        await sides.tool("git_merge", "with no conflict", ref="main")
        await sides.tool("run", "status 0", command="grep -q gained " + _path(5))

    sides.rig.repo.git.push("main", {_path(5 * number): "gained\n" for number in range(100)})
    await sides.plain("git fetch -q")
    plain = f"git merge -q --no-commit origin/main 2>&1; {BUBBLEWRAP} true; git status --porcelain"
    return await _medians(ours, lambda: sides.plain(plain), prepare=prepare)


async def _start_again(sides):
    await sides.tool("checkout", sides.branch, ref=sides.branch, discard=True)
    await sides.plain(f"git reset -q --hard origin/{sides.branch}; git clean -qfd")


COMPARED = {
    "`run`": _run_that_reads,
    "`run` that changes a file": _run_that_writes,
    "`run` after an edit": _run_after_an_edit,
    "A commit with its check": _commit,
    "A merge and `run`": _merge,
}


async def _medians(*ways, prepare=None):
    rounds = []
    for _ in range(RUNS):
        if prepare:
            await prepare()
        rounds.append([await _seconds(way) for way in ways])
    return list(map(median, zip(*rounds, strict=True)))


async def _seconds(way):
    began = time.perf_counter()
    await way()
    return time.perf_counter() - began


def _ratio(what, ours, theirs, peer, limit, slack=0):
    found = f"{ours / theirs:.2f}× {peer} ({ours * 1000:.0f} ms against {theirs * 1000:.0f})"
    return what, found, ours <= limit * theirs + slack
