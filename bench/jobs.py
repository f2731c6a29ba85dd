"""Has 1,000 jobs wait: what they cost in model calls, workers and requests, and how they slow a member.

Each is started by a real `/finish` in a pull request of its own. Four fifths wait for a check that never
ends, and the others are ready. They begin two days ago, on a clock that skips the waits, so that a
real `serve` afterwards finds all of them due.
"""

import asyncio
import re
import time
from collections import Counter, deque
from datetime import UTC, datetime, timedelta
from statistics import median

import psutil
import time_machine
from sqlalchemy import func, select

from bench.rig import Rig, percentile, settings_of, wait_for
from bench.turns import answered, ask, open_threads
from ghconv.app import open_app
from ghconv.db.tables import tasks
from ghconv.domain.clock import now
from ghconv.domain.tasks import Scope
from ghconv.ops.status import Overview
from ghconv.store import open_store

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)
JOBS, AT_ONCE, QUOTA = 1000, 50, 5000


def add_heads(rig):
    """Returns the commit of each kind of job, by the state in which it waits."""
    heads = {}
    for state, conclusion in (("waiting", "in_progress"), ("ready", "success")):
        pull = rig.github.propose(rig.repo, "alice", "A change", {"change.py": state})
        rig.github.add_check(pull, "test", conclusion)
        heads[state] = pull.head_sha
    return heads


async def start_jobs(rig, app, clock, heads):
    github, repo = rig.github, rig.repo
    await app.sweeper.sweep()
    for first in range(0, JOBS, AT_ONCE):
        clock.shift(MINUTE)
        for number in range(first, first + AT_ONCE):
            repo.git.branches[f"job-{number}"] = heads["waiting" if number % 5 else "ready"]
            pull = github.open(repo, "alice", "A change", pull=True, head=f"job-{number}")
            github.comment(pull, "alice", "@helper /finish")
        github.take_hooks()
        await app.sweeper.sweep()
        await app.drain(Scope())
    counts = (await Overview(app.database).status()).jobs
    assert (counts["waiting"], counts["ready"]) == (JOBS * 4 // 5, JOBS // 5), counts


async def poll(rig, app, clock):
    """Sweeps and works once a minute for an hour. Returns the sweeps' exchanges, and those of the jobs."""
    github, of_sweeps, of_jobs = rig.github, [], []
    for _ in range(60):
        clock.shift(MINUTE)
        github.log = of_sweeps
        assert not (await app.sweeper.sweep()).failures
        github.log = of_jobs
        await app.drain(Scope())
    return of_sweeps, of_jobs


def quota_row(title, of_sweeps, of_jobs, heads):
    charged = sum(each.response.status != 304 for each in [*of_sweeps, *of_jobs])
    looks = Counter(re.findall(r"commits/(\w+)/check-runs", " ".join(e.request.path for e in of_jobs)))
    by_state = " and ".join(f"{looks[sha]} {state}" for state, sha in heads.items())
    requests = f"{len(of_sweeps)} requests by the sweep, and {len(of_jobs)} in looks by {by_state}"
    found = f"{charged} of {QUOTA:,} charged; {requests}"
    return f"{JOBS:,} waiting jobs by polling, {title}", found, charged <= QUOTA // 2


async def count_due(database):
    due = select(func.count()).where(tasks.c.kind == "job", tasks.c.due_at <= now())
    return await database.read(lambda db: db.scalar(due))


async def simulate(rig, clock):
    heads, periods = add_heads(rig), {}
    settings = settings_of(rig, sweep_interval=60)
    async with open_app(settings) as app:
        await start_jobs(rig, app, clock, heads)
        rig.github.quota = QUOTA  # Starting them all within 20 minutes takes more than that.
        rig.github.spent.clear()
        for hour in ("first", "second", "third"):
            periods[f"the {hour} hour"] = await poll(rig, app, clock)
    clock.shift(18 * HOUR)
    async with open_app(settings) as app:
        assert await count_due(app.database) == JOBS
        periods["the hour after a stop of 18"] = await poll(rig, app, clock)
    rig.github.quota, rig.github.log = 10**9, deque(maxlen=100)
    return [quota_row(title, *exchanges, heads) for title, exchanges in periods.items()]


def read_store(settings, query):
    with open_store(settings) as database:
        return asyncio.run(query(database))


def time_an_answer(rig, url, thread):
    """Returns the milliseconds from sending a member's webhook until the reply arrives."""
    arrived = []

    def timed(proceed):
        arrived.append(time.perf_counter())
        return proceed()

    rig.github.interfere(f"POST .*/issues/{thread.number}/comments", timed)
    began = ask(rig, url, [thread])
    answered(rig, [thread])
    return (arrived[0] - began) * 1000


def latency_row(title, with_jobs, without):
    ratio = median(with_jobs) / median(without)
    found = (
        f"{ratio:.2f}× the time with none (median {median(with_jobs):.0f} ms against {median(without):.0f}, "
        f"p95 {percentile(with_jobs, 0.95):.0f} against {percentile(without, 0.95):.0f})"
    )
    return f"A member's answer {title}", found, ratio <= 1.5


def share_of_a_core(child):
    process = psutil.Process(child.process.pid)
    process.cpu_percent()
    time.sleep(2)
    return process.cpu_percent()


def serve_beside_them(rig):
    settings = settings_of(rig)

    def start_and_ask(**changes):
        """Asks as soon as it listens, and returns the time of each answer."""
        child, threads = rig.start("serve", "--port", 0, **changes), open_threads(rig, 21)
        return child, [time_an_answer(rig, child.webhook_url(), thread) for thread in threads]

    empty, without = start_and_ask(state_dir=rig.folder / "empty")
    assert read_store(settings, count_due) == JOBS
    full, with_jobs = start_and_ask()
    yield latency_row(f"just after a restart, with all {JOBS:,} due", with_jobs[1:], without[1:])
    ratio = with_jobs[0] / without[0]
    found = f"{ratio:.2f}× the time with none ({with_jobs[0]:.0f} ms against {without[0]:.0f})"
    yield "The very first answer after that restart", found, ratio <= 1.5

    wait_for(lambda: not read_store(settings, count_due), "the jobs' looks")
    times = {full: [], empty: []}
    for thread in open_threads(rig, 30):
        for child, taken in times.items():
            taken.append(time_an_answer(rig, child.webhook_url(), thread))
    yield latency_row(f"while {JOBS:,} jobs wait", times[full], times[empty])

    time.sleep(1)
    busy = sum(read_store(settings, lambda store: Overview(store).status()).queue.values())
    used, usual = share_of_a_core(full), share_of_a_core(empty)
    found = f"{busy}; serve uses {used:.1f}% of a core, and {usual:.1f}% with none"
    yield f"Tasks that are queued or running while {JOBS:,} jobs wait", found, not busy


def measure():
    with Rig() as rig:
        with time_machine.travel(datetime.now(UTC) - 48 * HOUR) as clock:
            rows = asyncio.run(simulate(rig, clock))
        calls = len(rig.model.prompts)
        yield f"Model calls of {JOBS:,} waiting jobs in 4 hours", str(calls), not calls
        yield from rows
        yield from serve_beside_them(rig)
