"""Times the same work on a store of 100,000 messages and on one of 1,000,000, ten to a thread."""

import asyncio
import sqlite3
import time
from contextlib import AsyncExitStack, closing
from statistics import median

from bench.rig import Rig, settings_of
from ghconv.app import open_app
from ghconv.db.stores import open_file
from ghconv.domain.tasks import Scope, Stage
from ghconv.engine.events import Events
from ghconv.github.events import read_event
from ghconv.ops.serve import tidy
from ghconv.ops.sessions import Sessions
from ghconv.store import effect_kinds

AT = "datetime('now', '-1 day', '-' || (:total - i) || ' seconds') || '.000000'"
COUNTING = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < :total)"
THREADS = f"""{COUNTING} INSERT INTO threads (
    id, repo_id, number, is_pull, title, opening, opener_login, opener_id, opener_is_bot,
    updated_at, active_at, asked_at, confidential, summary_to, blank
) SELECT i, 1, i, 0, 'A thread', 'Its text', 'alice', 1, 0, {AT}, {AT}, {AT}, 0, 0, 0 FROM n"""
EVENTS = f"""{COUNTING} INSERT INTO events (
    key, thread_id, kind, github_id, node_id, url, author_login, author_id, author_is_bot,
    body, transferred, created_at, source, stored_at, state, action, reason,
    version, failures, forgotten, moved_at
) SELECT 'comment:-' || i, (i + 9) / 10, 'comment', -i, '', '', 'alice', 1, 0,
    hex(randomblob(100)), 0, {AT}, 'webhook', {AT}, 'decided', 'answer', 'a member asked',
    1, 0, 0, {AT} FROM n"""
TASKS = """INSERT INTO tasks (
    key, kind, serial, urgent, thread_id, event_id, principal, login, user_id, asked_at, asked_id, stored_at,
    attempts, crashes, forgotten, state, version, failures, moved_at
) SELECT key, 'turn', 1, 0, thread_id, id, 'person', 'alice', 1, created_at, github_id, stored_at,
    1, 0, 0, 'done', 4, 0, moved_at FROM events"""


def fill(folder, messages):
    with open_file(folder, effect_kinds):
        pass
    with closing(sqlite3.connect(folder / "ghconv.db")) as db, db:
        db.execute("INSERT INTO repos VALUES (1, 'acme/old', 'acme/old', 0, '2020-01-01 00:00:00.000000')")
        db.execute(THREADS, {"total": messages // 10})
        db.execute(EVENTS, {"total": messages})
        db.execute(TASKS)


async def compare(rig):
    thread = rig.github.open(rig.repo, "alice", "A thread")

    async def intake(app):
        for _ in range(20):
            rig.github.comment(thread, "alice", "An aside")
            hook = rig.github.take_hooks()[-1]
            assert await Events(app.database).append(read_event(hook.event, hook.body).message, "webhook")
        thread.comments.clear()

    async def sweep(app):
        rig.github.comment(thread, "alice", "An aside")
        assert not (await app.sweeper.sweep()).failures
        await tidy(app)
        await app.drain(Scope(stages=(Stage.DECIDE,)))

    async def sessions_list(app):
        assert len(await Sessions(app.database).recent(101, everything=False)) == 101

    async with AsyncExitStack() as stack:
        apps = []
        for size in (100_000, 1_000_000):
            fill(rig.folder / str(size), size)
            settings = settings_of(rig, state_dir=rig.folder / str(size))
            apps.append(await stack.enter_async_context(open_app(settings, with_model=False)))
        times = {work.__name__: ([], []) for work in (sweep, sessions_list, intake)}
        for work in (sweep, sessions_list, intake):
            for _ in range(21):
                for app, taken in zip(apps, times[work.__name__], strict=True):
                    began = time.perf_counter()
                    await work(app)
                    taken.append(time.perf_counter() - began)
    return times


def measure():
    with Rig() as rig:
        times = asyncio.run(compare(rig))
    for name, (small, large) in times.items():
        ratio = median(large) / median(small)
        found = f"{ratio:.2f}× ({median(large) * 1000:.1f} ms against {median(small) * 1000:.1f})"
        yield (
            f"{name.replace('_', ' ').capitalize()}, 1,000,000 messages against 100,000",
            found,
            ratio <= 1.5,
        )
