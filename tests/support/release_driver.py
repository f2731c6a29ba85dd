"""Runs under an earlier release's code, so the names that it imports are that release's and never change.

Each line of input is an order. It answers with the id of the process that works, and then with the result.
Every release obeys `command`. The other orders are for the release that wrote store format 0001.
"""

# ruff: noqa: I001

import asyncio
import gc
import io
import json
import os
import signal
import sys
from contextlib import redirect_stderr, redirect_stdout

import httpx
import time_machine
from sqlalchemy import Engine, event

from ghconv.cli.logs import log_to_stderr
from ghconv.cli.main import main

if sys.argv[1] == "0001":
    from ghconv.app.once import work_off
    from ghconv.app.wiring import open_app
    from ghconv.domain.jobs import Scope
    from ghconv.domain.threads import ThreadRef
    from ghconv.intake.webhook import Webhook
    from ghconv.settings import load_settings
    from ghconv.store import Store


def command(words):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            main(words)
        except SystemExit as ending:
            return ending.code, out.getvalue(), err.getvalue()


async def deliver(app, body, headers):
    transport = httpx.ASGITransport(Webhook(app.crew.live, app.store, app.crew.bot, lambda _: None))
    async with httpx.AsyncClient(transport=transport, base_url="http://ghconv") as client:
        return (await client.post(app.settings.webhook_path, content=body, headers=headers)).status_code


async def hear(hooks, repo, number):
    async with open_app(load_settings()) as app:
        for hook in hooks:
            await deliver(app, *hook)
        session = await app.store.sessions.find(ThreadRef(repo, number))
        await work_off(app, Scope(session.thread_id))


async def burst(hooks):
    async with open_app(load_settings()) as app:
        return await asyncio.gather(*(deliver(app, *hook) for hook in hooks))


def keep_store_in(url):
    Store.open = lambda _: Store.open_shared(url)


class Compiled(dict):
    """Each order opens the store anew. This keeps its statements, as `shortcuts.py` does."""

    def get(self, key, default=None):
        return super().get(key[1:], default)

    def __setitem__(self, key, compiled):
        super().__setitem__(key[1:], compiled)


def share_compiled(db):
    if db.dialect.name == "sqlite":
        db.execution_options(compiled_cache=compiled)


def obey(name, *arguments):
    print(os.getpid(), flush=True)
    signal.alarm(120)  # If it hangs, the test fails and does not wait for ever.
    log_to_stderr("error")
    result = globals()[name](*arguments)
    return asyncio.run(result) if asyncio.iscoroutine(result) else result


compiled = Compiled()
gc.disable()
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
                obey(*order)
            finally:
                os._exit(1)
    signal.alarm(0)
    print(json.dumps(result), flush=True)
