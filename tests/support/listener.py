"""ghconv's intake on the practice GitHub, for tests of what is heard, moved and erased. No model runs."""

import json
from contextlib import closing
from functools import partial

import pytest
from sqlalchemy import select

from ghconv.agent.history import add_readings, add_turn
from ghconv.app import FEATURES
from ghconv.db.problems import Problems
from ghconv.db.rows import find_events, find_tasks, is_thread
from ghconv.db.tables import tasks, threads
from ghconv.domain.tasks import Scope, Stage, TaskState
from ghconv.engine.outcomes import Done
from ghconv.features import conversation
from ghconv.features.feature import Feature
from ghconv.features.notes.store import Notes
from ghconv.text.marker import marker_in
from tests.support.parts import Parts
from tests.support.project import SECRET
from tests.support.team import run_cli
from tests.support.values import a_repo, a_thread


async def post(webhook, chunks, headers):
    """Sends one request to a webhook, as a server would. Returns the status and the text of its answer."""
    packets = [{"type": "http.request", "body": chunk, "more_body": True} for chunk in chunks]
    packets[-1]["more_body"] = False
    sent = []

    async def receive():
        return packets.pop(0)

    async def send(packet):
        sent.append(packet)

    raw = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
    await webhook({"method": "POST", "path": "/webhooks/github", "headers": raw}, receive, send)
    return sent[0]["status"], sent[1]["body"].decode()


class Listener(Parts):
    """Hears by webhook and by sweep, and gives verdicts. Turns and other serial tasks stay queued."""

    stages = (Stage.DECIDE, Stage.WRITE, Stage.WAKE)

    def __init__(self, github, folder, run, later, capfd):
        super().__init__(github, folder, run)
        self.later, self.capfd = later, capfd

    def deliver(self, hooks=None):
        """Stores webhooks, by default all that are queued. Returns their statuses."""
        hooks = self.github.take_hooks() if hooks is None else hooks
        return [self.run(post(self.app.webhook, [hook.body], hook.headers(SECRET)))[0] for hook in hooks]

    def work(self):
        self.run(self.app.drain(Scope(stages=self.stages)))

    def hear(self, hooks=None):
        statuses = self.deliver(hooks)
        self.work()
        return statuses

    def ask(self, login, text, thread=None):
        comment = self.say(login, text, thread)
        self.hear()
        return comment

    def poll(self, **span):
        """Lets time pass, by default some seconds, and stores what a sweep finds. Returns its report."""
        self.later(**span or {"seconds": 5})
        report = self.run(self.app.sweeper.sweep())
        self.later(seconds=1)
        return report

    def sweep(self, **span):
        report = self.poll(**span)
        self.work()
        return report

    def cli(self, *arguments):
        self.close()
        return run_cli(self.capfd, *arguments)

    def read(self, query):
        return self.run(self.app.database.read(query))

    def events(self, thread=None):
        return self.read(lambda db: find_events(db, _is(thread or self.issue)))

    def tasks(self, thread=None):
        in_thread = tasks.c.thread_id.in_(select(threads.c.id).where(_is(thread or self.issue)))
        return self.read(lambda db: find_tasks(db, in_thread))

    def asked(self, thread=None):
        """Returns the text of each request that has got a turn, in the order in which they are answered."""
        turns = (task for task in self.tasks(thread) if task.work.kind == conversation.KIND)
        return [task.event.message.body for task in turns if task.state is not TaskState.STOPPED]

    def notes(self):
        notes = Notes(self.app.database)
        return [note.text for repo in self.github.repos.values() for note in self.run(notes.of(repo.id))]

    def problems(self):
        """Returns the subject of each problem that `status` shows."""
        return [problem.subject for problem in self.run(Problems(self.app.database).find("")).values()]


def _is(thread):
    return is_thread(a_thread(repo=a_repo(id=thread.repo.id), number=thread.number))


class Echo(Listener):
    """Also answers, with a kind of task that reads and stores a thread as a turn does, and has no agent.

    `script` is given the request and returns the answer. `turns` has all that each turn has read.
    """

    stages = tuple(Stage)

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.script = lambda request: f"Re: {request.replace('@helper', '').strip()}"
        self.turns = []
        self.feature = Feature(tasks={conversation.KIND: self._answer})

    async def _answer(self, services, claim):
        live = await services.reviser.read_for(claim)
        if isinstance(live, Done):
            return live
        read = [text for text in live.texts if not marker_in(text.body)]
        task = await claim.begin(lambda db: add_readings(db, claim.task, read, ()))
        self.turns.append("\n".join(text.text for text in read))
        answer = self.script(task.event.message.body)
        transcript = json.dumps(
            [{"parts": [{"part_kind": "text", "content": f"{self.turns[-1]}\n{answer}"}]}]
        )
        answer, is_absent = await services.reviser.recheck(task, answer)
        save = partial(add_turn, task=task, transcript=transcript, heard=[text.key for text in read])
        return Done(report=task.work.report, answer=answer, save=save, reply_is_absent=is_absent)


@pytest.fixture
def listener(github, tmp_path, run, later, capfd, store_in_postgres):
    with closing(Listener(github, tmp_path, run, later, capfd)) as listener:
        yield listener


@pytest.fixture
def echo(github, tmp_path, run, later, capfd, store_in_postgres, monkeypatch):
    with closing(Echo(github, tmp_path, run, later, capfd)) as echo:
        monkeypatch.setattr("ghconv.app.FEATURES", [*FEATURES, echo.feature])
        yield echo
