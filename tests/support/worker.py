"""The real webhook, engine, gate and commands in one open app, with a script in place of the agent."""

import json
from dataclasses import replace

import httpx

from ghconv import app
from ghconv.agent.history import add_readings
from ghconv.domain.tasks import Scope
from ghconv.engine.effects import Effects
from ghconv.engine.outcomes import Done
from ghconv.engine.replies import report_on
from ghconv.engine.tasks import Tasks
from ghconv.features import conversation
from ghconv.ops.recovery import retry_failed
from tests.support.parts import Parts
from tests.support.project import SECRET

ALWAYS = float("inf")


class Worker(Parts):
    """Each turn reads its thread, makes the `calls`, and answers "Re:" with the request.

    It has no session, so a turn is told nothing of earlier ones, and its thread is no outside text.
    """

    def __init__(self, github, folder, run, later, monkeypatch):
        super().__init__(github, folder, run)
        self.later = later
        self.calls = []
        """The tool calls of each turn. Those in one `together` count as one response of the model."""
        self.results = []
        """What the model would have been told of the latest turn's calls."""
        self.questions = []
        """The request of each attempt that got as far as where the model would be paid."""
        self.error = None
        """If it is set, each attempt raises it there."""
        self.meanwhile = None
        """If it is set, it is awaited there, with the claim."""
        features = [
            replace(each, tasks={**each.tasks, conversation.KIND: self._take_turn})
            if conversation.KIND in each.tasks
            else each
            for each in app.FEATURES
        ]
        monkeypatch.setattr(app, "FEATURES", features)

    async def _take_turn(self, services, claim):
        if isinstance(read := await services.reviser.read_for(claim), Done):
            return read
        request = claim.task.event.message
        task = await claim.begin(lambda db: add_readings(db, claim.task, [request], ()))
        self.questions.append(question := request.body.replace("@helper", "").strip())
        if self.error:
            raise self.error
        if self.meanwhile:
            await self.meanwhile(claim)
        remarks = await self._use_tools(task) if self.calls else []
        made = await Effects(services.database).asked_by(task)
        told = [task.work.report, *remarks, *map(report_on, made)]
        return Done(report="\n\n".join(filter(None, told)), answer=f"Re: {question}")

    async def _use_tools(self, task):
        """Returns what the toolsets have to say in the reply."""
        gate, self.results = await self.open_gate(task), []
        try:
            for response in self.calls:
                gate.begin_response()
                for each in response["tool_calls"]:
                    self.results.append(await self._call(gate, **each["function"]))
            return [await state.after_answer(gate.turn) for state in gate.turn.states.values()]
        finally:
            for state in gate.turn.states.values():
                await state.close()

    async def _call(self, gate, name, arguments):
        if name not in gate.tools:
            return gate.refuse_unknown(name)
        call_id = f"{gate.turn.key}/{len(self.results)}"
        return await gate.call(gate.tools[name], json.loads(arguments), call_id=call_id, room=gate.turn.room)

    def ask(self, login, text, thread=None):
        """Says it, delivers the webhook, and does all that is due."""
        comment = self.say(login, text, thread)
        self.hear()
        return comment

    def turn(self, *calls, login="alice", thread=None):
        """Asks for a turn that makes these calls, and returns their results."""
        self.calls = calls
        self.ask(login, "@helper go", thread)
        return self.results

    def hear(self, hooks=None, *, work=True):
        """Delivers webhooks, by default all that are queued."""
        running = self.app

        async def deliver():
            async with httpx.AsyncClient(transport=httpx.ASGITransport(running.webhook)) as client:
                url = f"http://ghconv{running.settings.webhook_path}"
                for hook in self.github.take_hooks() if hooks is None else hooks:
                    await client.post(url, content=hook.body, headers=hook.headers(SECRET))

        self.run(deliver())
        if work:
            self.work()

    def work(self):
        self.run(self.app.drain(Scope()))

    def wait(self, steps=1, **span):
        """Moves the clock on by a span, so many times, and each time does what has become due."""
        for _ in range(steps):
            self.later(**span)
            self.work()

    def retry(self):
        """Does what `ghconv sessions retry` does."""
        self.run(retry_failed(self.app.settings, None))
        self.work()

    def task_of(self, comment):
        return self.run(Tasks(self.app.database).with_key(f"comment:{comment.id}"))

    def approvals(self):
        """Returns the ids of the writes that wait."""
        return [effect.id for effect in self.run(Effects(self.app.database).waiting())]

    def approve_all(self, thread=None):
        """Returns the reply."""
        self.ask("bob", f"@helper /approve {' '.join(self.approvals())}", thread)
        return self.replies(thread)[-1]

    def opened(self):
        """Returns the titles of the threads that were opened after the first."""
        return [thread.title for thread in self.repo.threads[1:]]
