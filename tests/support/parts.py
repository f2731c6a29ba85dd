"""ghconv's real parts on the practice GitHub, for tests that need no webhook, scheduler or model."""

import json
from contextlib import AsyncExitStack
from itertools import count

from ghconv.agent.assignment import Assignment
from ghconv.agent.gate import Gate
from ghconv.app import open_app
from ghconv.cli.logs import log_to_stderr
from ghconv.domain.people import Person, Principal, PrincipalKind
from ghconv.domain.tasks import Work
from ghconv.domain.threads import ThreadRef
from ghconv.engine.tasks import Tasks
from ghconv.features import conversation
from ghconv.features.conversation.briefing import Briefer
from ghconv.settings import load_settings
from tests.support.project import Project


class Parts(Project):
    """A project whose `app` holds the objects that `ghconv serve` would wire, but for the agent."""

    def __init__(self, github, folder, run):
        self.run = run
        self._app = None
        self._opened = AsyncExitStack()
        self._numbers = count(1)
        super().__init__(github, folder)

    @property
    def app(self):
        """Is opened at its first use, which must not be inside a coroutine."""
        if self._app is None:
            log_to_stderr("info")
            opening = open_app(load_settings(), with_model=False)
            self._app = self.run(self._opened.enter_async_context(opening))
        return self._app

    def configure(self, **changes):
        """Closes the app too, so that its next use opens it with these settings."""
        super().configure(**changes)
        self.close()

    def close(self):
        if self._app is not None:
            self._app = None
            self.run(self._opened.aclose())

    def person(self, login):
        user = self.github.user(login)
        return Person(user.login, user.id, is_bot=login.endswith("[bot]"))

    def thread(self, thread=None):
        """Returns a thread of the practice GitHub as ghconv reads it."""
        thread, runtime = thread or self.issue, self.app.github
        issue = self.run(runtime.issue(ThreadRef(thread.repo.name, thread.number, is_discussion=None)))
        return issue.thread(self.run(runtime.repo(thread.repo.name)))

    def task(self, login="alice", thread=None, *, work=None, principal=None):
        """Stores a task that has begun. By default it is a turn for a person, in the role that they have."""
        app, thread = self.app, self.thread(thread)
        if principal is None:
            person = self.person(login)
            standing = self.run(app.access.roles.of(person, thread.repo, app.live.for_repo(thread.repo.name)))
            principal = Principal(PrincipalKind.PERSON, person, standing.role)
        tasks, key = Tasks(app.database), f"test:{next(self._numbers)}"
        task = self.run(
            tasks.request(key, work or Work(kind=conversation.KIND), thread, principal, "terminal")
        )
        return self.run(tasks.begin(task, None))

    def gate(self, login="alice", thread=None, *, toolsets=None, principal=None):
        """Opens the gate of a new turn, by default with a conversation's tools. The thread is not read."""
        return self.run(self.open_gate(self.task(login, thread, principal=principal), toolsets))

    async def open_gate(self, task, toolsets=None):
        app = self.app
        briefer = await Briefer.of(app.database, app.access, task.thread_id, task.thread)
        turn = briefer.new_turn(task.principal, task.key, task)
        assignment = Assignment(instructions="", question="", toolsets=toolsets or app.services.toolsets)
        return await Gate.open(turn, app.services.outbox, assignment)

    def through(self, gate, tool, /, **arguments):
        """Returns what the model would be told of one more call in the gate's turn."""
        gate.begin_response()
        if tool not in gate.tools:
            return gate.refuse_unknown(tool)
        call_id = f"call-{next(self._numbers)}"
        return self.run(gate.call(gate.tools[tool], arguments, call_id=call_id, room=gate.turn.room))

    def use(self, tool, /, login="alice", thread=None, **arguments):
        """Returns what the model would be told of one call on someone's behalf, in a turn of its own."""
        return self.through(self.gate(login, thread), tool, **arguments)

    def do(self, *calls, login="alice", thread=None):
        """Returns what the model would be told of each of these calls, made one by one in one turn."""
        gate = self.gate(login, thread)
        functions = [each["function"] for answer in calls for each in answer["tool_calls"]]
        return [self.through(gate, each["name"], **json.loads(each["arguments"])) for each in functions]
