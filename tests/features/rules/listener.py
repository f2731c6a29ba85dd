"""A project whose events get their verdicts, for tests of what sets a rule off. No task is run."""

from ghconv.db.problems import Problems
from ghconv.db.rows import find_events, find_tasks
from ghconv.db.tables import events, tasks
from ghconv.domain.people import PrincipalKind
from ghconv.domain.tasks import Scope, Stage, TaskState
from ghconv.engine.tasks import Tasks
from ghconv.features.rules.problems import drop_those_of_old_rules
from ghconv.features.rules.schedule import RuleStarts, follow_schedules
from tests.support.parts import Parts
from tests.support.project import SECRET
from tests.support.team import post_to

HOURLY = {"name": "hourly", "event": "schedule", "cron": "0 * * * *", "thread": "acme/widgets#1", "do": "Go."}


def rule(event, **more):
    return {"event": event, "do": "Say hello.", **more}


class Listener(Parts):
    """`transport` is "webhook", "sweep" or "both"."""

    def __init__(self, github, folder, run, later):
        super().__init__(github, folder, run)
        self.later, self.transport = later, "webhook"

    def rules(self, *rules, **settings):
        """Writes the rules, lets a worker see them, and moves on to a later second."""
        self.configure(on=list(rules), **settings)
        if self.transport != "webhook":
            self.run(self.app.sweeper.sweep())
        self.run(RuleStarts(self.app.database).follow(self.app.live))
        self.run(drop_those_of_old_rules(self.app.database, self.app.settings.on))
        self.later(seconds=3)

    def rules_unheard(self, *rules):
        """Writes the rules some time after a worker has last seen the settings."""
        self.later(seconds=5)
        # A file's time ignores the test's clock, so this look stands for the file's last saving.
        self.run(RuleStarts(self.app.database).follow(self.app.live))
        self.configure(on=list(rules))

    def deliver(self, hooks=None):
        """Delivers webhooks, by default all that are queued, and gives the verdicts that are due."""
        hooks = self.github.take_hooks() if hooks is None else hooks
        self.run(post_to(self.app, [(hook.body, hook.headers(SECRET)) for hook in hooks], work=False))
        self.decide()

    def sweep(self):
        report = self.run(self.app.sweeper.sweep())
        self.decide()
        return report

    def decide(self):
        self.run(self.app.drain(Scope(stages=(Stage.DECIDE,))))

    def notice(self, *, finish=True):
        """Hears all that has happened, in the way that is under test. Each task then counts as done."""
        hooks = self.github.take_hooks()
        if self.transport != "sweep":
            self.deliver(hooks)
        self.later(seconds=11)
        if self.transport != "webhook":
            self.sweep()
            self.later(seconds=11)
        self.decide()
        if finish:
            self.finish_tasks()

    def hours_pass(self, hours):
        self.later(hours=hours)
        self.run(follow_schedules(self.app.database, self.app.access))
        self.decide()
        self.finish_tasks()

    def finish_tasks(self):
        stored = Tasks(self.app.database)
        for task in self.tasks(tasks.c.due_at.is_not(None)):
            self.run(stored.end(self.run(stored.begin(task, None)), TaskState.DONE, ""))

    def report(self, login="mallory"):
        issue = self.github.open(self.repo, login, "It crashes", "When I click.")
        self.notice()
        return issue

    def propose(self, login="alice", **more):
        pull = self.github.propose(self.repo, login, "A change", {"new.py": "x = 1 / 0\n"}, **more)
        self.notice()
        return pull

    def push(self, pull, text, login=None):
        self.github.push(pull, {"a.py": f"{text}\n"}, login)
        self.notice()

    def fail(self, pull, name="test", conclusion="failure", **more):
        job = self.github.add_check(pull, name, conclusion, **more)
        self.github.finish_workflow(self.repo, job)
        return job

    def fail_on_main(self, **more):
        job = self.github.add_branch_check(self.repo, "main", "test", "failure", **more)
        self.github.finish_workflow(self.repo, job)

    def tasks(self, *conditions):
        return self.run(self.app.database.read(lambda db: find_tasks(db, *conditions)))

    def times_set_off(self, thread=None):
        """Counts the tasks of rules, in one thread or in all."""
        found = self.tasks(tasks.c.principal == PrincipalKind.RULE)
        return len([task for task in found if thread is None or _is_same(task.thread, thread)])

    def reasons(self, thread):
        """Returns the reasons of a thread's verdicts, as one text."""
        found = self.run(self.app.database.read(lambda db: find_events(db, events.c.reason.is_not(None))))
        return "\n".join(event.verdict.reason for event in found if _is_same(event.message.thread, thread))

    def problems(self):
        found = self.run(Problems(self.app.database).find("rule:"))
        return [f"{problem.subject}: {problem.detail}" for problem in found.values()]


def _is_same(ours, on_github):
    return (ours.repo.id, ours.number) == (on_github.repo.id, on_github.number)
