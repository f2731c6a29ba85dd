"""Drives a job as its team and its CI would."""

import asyncio

from ghconv.app import open_app
from ghconv.db.tables import jobs
from ghconv.features.jobs.store import find_jobs
from ghconv.practice.model import call
from ghconv.settings import load_settings
from standins.model import together
from tests.support.team import Team

BRANCH = "ghconv/fix"


def commit(files, message="Mend it", **more):
    """Returns the calls that write these files and commit them."""
    writes = (call("write_file", path=path, content=text) for path, text in files.items())
    return [*writes, call("github_commit", message=message, **more)]


def build(files=None):
    """Returns the calls of a job's first turn in an issue."""
    return [
        call("say_plan", plan="I will mend step three."),
        *commit(files or {"fix.py": "one\n"}, "Mend step three", branch=BRANCH),
        call("github_create_pull_request", head=BRANCH, title="Mend step three", body="Fixes #1"),
    ]


class JobTeam(Team):
    def will(self, *calls, then="Done."):
        """The model makes these calls in the first response of each turn, and then answers."""

        def answer(prompt):
            has_just_answered = (
                prompt.messages[-2]["role"] == "assistant"
                and "whole answer" in prompt.messages[-1]["content"]
            )
            return together(*calls) if calls and not (prompt.results or has_just_answered) else then

        self.model.script = answer

    def finish(self, *calls, thread=None, login="alice", words=""):
        """Starts a job whose first turn makes these calls, or else builds."""
        self.will(*calls or build())
        return self.ask(login, f"@helper /finish {words}".strip(), thread)

    @property
    def pull(self):
        return [thread for thread in self.repo.threads if thread.is_pull][-1]

    @property
    def job(self):
        """The latest job, as the store has it."""

        async def read():
            async with open_app(load_settings(), with_model=False) as app:
                return await app.database.read(lambda db: find_jobs(db, jobs.c.id > 0)[-1])

        return asyncio.run(read())

    def ci(self, conclusion, log="", name="test"):
        """Ends a workflow at the pull request's head, and lets ghconv hear of it."""
        check = self.github.add_check(self.pull, name, conclusion, log=log)
        self.github.finish_workflow(self.repo, check)
        self.settle()
        return check

    def settle(self):
        """Delivers webhooks until ghconv's own writes cause no more."""
        self.hear()
        while hooks := self.github.take_hooks():
            self.hear(hooks)

    def ask(self, login, text, thread=None):
        comment = self.say(login, text, thread)
        self.settle()
        return comment

    def commits(self, branch=BRANCH):
        """Returns the first line of each commit on a branch that the default branch lacks, oldest first."""
        git = self.repo.git
        if branch not in git.branches:
            return []
        of_main = {each.sha for each in git.history("main")}
        own = [each for each in git.history(branch) if each.sha not in of_main]
        return [each.message.partition("\n")[0] for each in reversed(own)]

    def status_comment(self, thread=None):
        return [reply for reply in self.replies(thread) if reply.startswith("**The job**")][-1]

    def last_prompt(self):
        return self.model.prompts[-1].text
