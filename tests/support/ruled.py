"""A team that has rules, and the rules that most tests begin with."""

import re

from ghconv.practice.model import call
from tests.support.team import Team

TRIAGE = {"name": "triage", "event": "issue_opened", "do": "Triage it.", "labels": ["bug", "question"]}
ON_OPEN = {"name": "review", "event": "pull_request_opened", "do": "/review"}
ON_PUSH = {"name": "pushes", "event": "pull_request_pushed", "do": "/review"}
CI = {"name": "ci", "event": "ci_failed", "do": "Explain it."}


class RuledTeam(Team):
    def __init__(self, github, model, folder, capfd, later, transport):
        super().__init__(github, model, folder, capfd)
        self.later, self.transport = later, transport

    def rules(self, *rules, **settings):
        """Writes the rules, lets a worker see them, and moves on to a later second."""
        self.configure(on=list(rules), **settings)
        self.sweep()
        self.later(seconds=3)

    def sweep(self):
        result = self.cli("sweep")
        assert result.code == 0, result.err

    def notice(self):
        """Hears all that has happened, in the way that is under test, and then what ghconv did about it."""
        for _ in range(2):
            hooks = self.github.take_hooks()
            if self.transport != "sweep":
                self.hear(hooks)
            self.later(seconds=11)
            if self.transport == "webhook":
                self.work()
                assert not re.findall('.*"level": "error".*', self.capfd.readouterr().err)
            else:
                self.sweep()

    def report(self, login="mallory", title="It crashes", body="When I click."):
        issue = self.github.open(self.repo, login, title, body)
        self.notice()
        return issue

    def propose(self, files=None, login="alice", **more):
        pull = self.github.propose(self.repo, login, "A change", files or {"new.py": "x = 1 / 0\n"}, **more)
        self.notice()
        return pull

    def push(self, pull, files, login=None):
        self.github.push(pull, files, login)
        self.notice()

    def fail(self, pull, name="test", *annotations, **more):
        job = self.github.add_check(pull, name, "failure", *annotations, **more)
        self.github.finish_workflow(self.repo, job)

    def finds(self, *faults):
        """Each review reports these faults, given as path, line and words."""
        calls = [
            call("report_finding", path=p, line=n, severity="high", body=words) for p, n, words in faults
        ]
        self.script(*calls, then="Done.")

    def findings(self, pull):
        shown = self.cli("reviews", "show", f"{pull.repo.name}#{pull.number}", "--json").json
        return {finding["id"]: finding["state"] for finding in shown["findings"]}

    def why(self, thread):
        result = self.cli("why", f"{thread.repo.name}#{thread.number}")
        assert result.code == 0, result.err
        return result.out

    def problems(self):
        """Returns what `status` lists as not done, other than requests."""
        listed = self.cli("status", "--json").json["problems"]
        return [f"{problem['subject']}: {problem['detail']}" for problem in listed]
