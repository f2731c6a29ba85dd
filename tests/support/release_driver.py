"""Runs under an earlier release's code, so the names that it imports are that release's and never change.

Each line of input is an order. It answers with the id of the process that works, and then with the result.
"""

import asyncio
import faulthandler
import gc
import io
import json
import os
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout, suppress
from importlib import import_module

import httpx
import time_machine
from sqlalchemy import Engine, event, text

from ghconv.cli.logs import log_to_stderr
from ghconv.cli.main import main
from ghconv.settings import load_settings

THREAD_ID = text(
    "SELECT threads.id FROM threads JOIN repos ON repos.id = repo_id WHERE name = :repo AND number = :number"
)


def released(module, name):
    """Returns a name of the release's, which the current code need not have."""
    return getattr(import_module(f"ghconv.{module}"), name)


class Orders:
    """What every release obeys. A subclass says how its release opens the app and works."""

    def command(self, words):
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            try:
                main(words)
            except SystemExit as ending:
                return ending.code, out.getvalue(), err.getvalue()

    async def deliver(self, hooks):
        async with self._open() as app:
            return await asyncio.gather(*(self._post(app, *hook) for hook in hooks))

    async def hear(self, hooks, repo, number):
        async with self._open() as app:
            for hook in hooks:
                await self._post(app, *hook)
            await self._work(app, repo, number)

    async def _post(self, app, body, headers):
        transport = httpx.ASGITransport(self._webhook(app))
        async with httpx.AsyncClient(transport=transport, base_url="http://ghconv") as client:
            return (await client.post(app.settings.webhook_path, content=body, headers=headers)).status_code


class FirstOrders(Orders):
    """Drives the release that wrote store format 0001."""

    def keep_store_in(self, url):
        store = released("store", "Store")
        store.open = lambda _: store.open_shared(url)

    def _open(self):
        return released("app.wiring", "open_app")(load_settings())

    def _webhook(self, app):
        return released("intake.webhook", "Webhook")(app.crew.live, app.store, app.crew.bot, lambda _: None)

    async def _work(self, app, repo, number):
        session = await app.store.sessions.find(released("domain.threads", "ThreadRef")(repo, number))
        await released("app.once", "work_off")(app, released("domain.jobs", "Scope")(session.thread_id))


class LaterOrders(Orders):
    """Drives the releases that wrote store formats 0007 and 0008."""

    def keep_store_in(self, url):
        import_module("ghconv.db.opening").Sqlite = lambda _: released("db.postgres", "Postgres")(url)

    async def decide(self, hooks, repo, number):
        async with self._open() as app:
            for hook in hooks:
                await self._post(app, *hook)
            queue = released("engine.queue", "Queue")(app.database)
            while events := await queue.undecided(await self._thread_id(app, repo, number)):
                with suppress(released("domain.errors", "SupersededError")):  # The event has ended.
                    await app.decider.decide(events[0])

    async def select(self, query):
        with released("db.opening", "open_store")(load_settings()) as store:
            return await store.read(lambda db: list(db.scalars(text(query))))

    def _open(self):
        return released("app", "open_app")(load_settings())

    def _webhook(self, app):
        return app.webhook

    async def _work(self, app, repo, number):
        await app.drain(released("domain.tasks", "Scope")(await self._thread_id(app, repo, number)))

    async def _thread_id(self, app, repo, number):
        place = {"repo": repo, "number": number}
        return await app.database.read(lambda db: db.execute(THREAD_ID, place).scalar_one())


class Compiled(dict):
    """Each order opens the store anew. This keeps its statements, as `shortcuts.py` does."""

    def get(self, key, default=None):
        return super().get(key[1:], default)

    def __setitem__(self, key, compiled):
        super().__setitem__(key[1:], compiled)


def share_compiled(db):
    if db.dialect.name == "sqlite":
        db.execution_options(compiled_cache=compiled)


def forget_threads():
    """A fork has none of its parent's threads, so it must start its own."""
    if offloading := sys.modules.get("ghconv.offloading"):
        for name in ("_threads", "_second_loop"):
            if starter := getattr(offloading, name, None):
                starter.cache_clear()


def obey(name, *arguments):
    print(os.getpid(), flush=True)
    signal.alarm(60)  # If it hangs, the test fails and does not wait for ever.
    log_to_stderr("error")
    result = getattr(orders, name)(*arguments)
    return asyncio.run(result) if asyncio.iscoroutine(result) else result


orders = FirstOrders() if sys.argv[1] == "0001" else LaterOrders()
compiled = Compiled()
faulthandler.register(signal.SIGALRM, chain=True)
gc.set_threshold(500_000)
event.listen(Engine, "engine_connect", share_compiled)
for line in sys.stdin:
    moment, fork, *order = json.loads(line)
    with time_machine.travel(moment):
        if not fork:
            result = obey(*order)
        elif child := os.fork():
            result = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        else:
            try:
                forget_threads()
                obey(*order)
            finally:
                os._exit(1)
    signal.alarm(0)
    print(json.dumps(result), flush=True)
