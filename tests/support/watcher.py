"""A worker with one more kind of task, which only waits."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta

from ghconv import app
from ghconv.domain.clock import now
from ghconv.domain.tasks import Work
from ghconv.engine.outcomes import Done, Wait
from ghconv.engine.tasks import Tasks
from ghconv.engine.waking import News
from ghconv.features.feature import Feature
from tests.support.listener import post
from tests.support.project import SECRET
from tests.support.values import a_principal
from tests.support.worker import Worker

WATCH = Work(kind="watch", serial=False)


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


@asynccontextmanager
async def scheduling(app):
    running = asyncio.create_task(app.scheduler.run())
    try:
        yield
    finally:
        running.cancel()
        await app.scheduler.stop()


class Watcher(Worker):
    """Whoever asks it to watch gets a task that waits for `topics`, an hour at a time."""

    def __init__(self, github, folder, run, later, monkeypatch):
        super().__init__(github, folder, run, later, monkeypatch)
        monkeypatch.setattr(app, "FEATURES", [*app.FEATURES, Feature(tasks={WATCH.kind: self._look})])
        self.topics = ["weather"]
        self.looks = []
        """The id of the task of each look."""
        self.while_looking = None
        """If it is set, each look awaits it. What it returns is the outcome, in place of a wait."""

    async def _take_turn(self, services, claim):
        if "watch" in claim.task.event.message.body:
            return Done(then=WATCH)
        return await super()._take_turn(services, claim)

    async def _look(self, services, claim):
        self.looks.append(claim.task.id)
        if self.while_looking and (outcome := await self.while_looking()):
            return outcome
        return Wait(until=now() + timedelta(hours=1), why="waits for the weather", topics=self.topics)

    def watch(self, text="@helper watch"):
        """Returns the request, once its task sleeps."""
        request = self.ask("alice", text)
        self.looks.clear()
        return request

    def watch_elsewhere(self, count):
        """Puts a task to sleep in each of so many other threads."""
        tasks, here = Tasks(self.app.database), self.thread()
        for number in range(100, 100 + count):
            there = replace(here, number=number)
            self.run(tasks.request(f"watch:{number}", WATCH, there, a_principal(), "terminal"))
        self.work()
        self.looks.clear()

    async def announce(self, topic="weather"):
        await News(self.app.database).announce(topic)

    def looks_after(self, topic):
        """Announces a topic, and returns how many looks that causes."""
        self.looks.clear()
        self.run(self.announce(topic))
        self.work()
        return len(self.looks)

    def ask_while_looks_hang(self, login, text, thread):
        """Runs the scheduler, asks once each place for looks is taken, and waits for the reply."""
        self.while_looking, running = asyncio.Event().wait, self.app

        async def ask():
            async with scheduling(running):
                await until(lambda: len(self.looks) >= 4)
                self.say(login, text, thread)
                for hook in self.github.take_hooks():
                    await post(running.webhook, [hook.body], hook.headers(SECRET))
                await until(lambda: self.replies(thread))

        self.run(ask())
