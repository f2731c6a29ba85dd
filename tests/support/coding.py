"""Drives the tools for code and their approvals, with no engine and no model."""

import json
import re
from contextlib import contextmanager

from ghconv.engine.effects import Effects
from ghconv.features.approvals.decisions import Approvals
from ghconv.features.approvals.previews import as_markdown
from ghconv.features.coding.evidence import evidence_of
from ghconv.features.coding.planned import PlannedCommit
from ghconv.features.coding.series import Series
from ghconv.practice.model import call
from tests.support.parts import Parts

COMMIT = call("github_commit", branch="ghconv/fix", message="Fix")
OPEN = call("github_create_pull_request", head="ghconv/fix", title="Fix", body="It is fine.")
MEND = call("edit_file", path="new.py", old="teh", new="the")
"""Mends the file of the pull request that `propose` opens."""


class Coder(Parts):
    """Each turn lets go of its workspace when it ends, as the agent's does."""

    evidence = ""
    """What ghconv would say above the reply of the latest `do`."""

    @contextmanager
    def turn(self, login="alice", thread=None, *, task=None):
        """Opens a gate for the block. With a `task` it is another attempt at that task's turn."""
        gate = self.run(self.open_gate(task or self.task(login, thread)))
        try:
            yield gate
        finally:
            for state in gate.turn.states.values():
                self.run(state.close())

    def use(self, tool, /, login="alice", thread=None, **arguments):
        with self.turn(login, thread) as gate:
            return self.through(gate, tool, **arguments)

    def do(self, *calls, login="alice", thread=None):
        functions = [each["function"] for answer in calls for each in answer["tool_calls"]]
        with self.turn(login, thread) as gate:
            told = [self.through(gate, each["name"], **json.loads(each["arguments"])) for each in functions]
            made = self.run(gate.turn.effects.asked_by(gate.turn.task))
            self.evidence = self.run(evidence_of(gate.turn, made))
        return told

    def read_to_the_end(self, tool, thread=None, **arguments):
        """Makes one call, then does as each cut says, and returns all results."""
        with self.turn(thread=thread) as gate:
            results = [self.through(gate, tool, **arguments)]
            while len(results) < 50:
                if more := re.search(r'read_more\(id="(\w+)"\)', results[-1]):
                    results.append(self.through(gate, "read_more", id=more[1]))
                elif hint := re.search(r"\[Cut:.* with (\w+=.*)\]", results[-1]):
                    way_on = dict(re.findall(r"(\w+)=([^\s,]*\w)", hint[1]))
                    results.append(self.through(gate, tool, **arguments | way_on))
                else:
                    return results
        raise AssertionError("the cuts lead to no end")

    def needs_no_approval(self):
        self.configure(guardrails={"github_commit": "allow", "github_create_pull_request": "allow"})

    def waiting(self):
        return self.run(Effects(self.app.database).waiting())

    def shown(self):
        """Returns the writes that wait, as a comment shows them."""
        return "\n\n".join(as_markdown(effect.operation) for effect in self.waiting())

    def approve(self, effect):
        """Approves and sends a write, and returns its state and its outcome."""
        approved = self.run(Approvals(self.app.database).decide(self.app.settings, effect.id, approve=True))
        sent = self.run(self.app.services.outbox.send(approved))
        return f"{sent.state}: {sent.outcome}"

    def approve_all(self):
        waiting = self.waiting()
        assert waiting
        return "\n".join(map(self.approve, waiting))

    def deny(self, effect):
        self.run(Approvals(self.app.database).decide(self.app.settings, effect.id, approve=False))


def edit(old, new, path="a"):
    return call("edit_file", path=path, old=old, new=new)


def write(content, path="a", **more):
    return call("write_file", path=path, content=content, **more)


def bash(command):
    return call("run", command=command)


def commit(message, **more):
    return call("github_commit", branch="ghconv/fix", message=message, **more)


THREE = [write("1\n"), commit("One"), write("2\n", "b"), commit("Two"), edit("1", "3"), commit("Three")]


def inside(result):
    """Returns the lines between a result's tags."""
    return result.split("\n")[1:-1]


def committed(project, branch="ghconv/fix"):
    """Returns the bytes of each file on a branch, but for the one that every repository begins with."""
    files = project.repo.git.files(branch).items()
    return {path: text.encode(errors="surrogateescape") for path, (_, text) in files if path != "README.md"}


def propose(project, login="bob", files=None, **more):
    files = {"new.py": "# teh end\n", **(files or {})}
    return project.github.propose(project.repo, login, "Add", files, **more)


def remark(project, pull, body):
    return project.github.review_comment(project.github.review(pull, "alice"), body, "new.py", 1, "@@")


def numbered(count):
    return [f"item-{number:04}-{'x' * 30}" for number in range(count)]


def items_in(results):
    """Returns those of the `numbered` items that the results have shown."""
    return sorted(set(re.findall(r"item-\d{4}-x{30}", "\n".join(results))))


def a_commit(**fields):
    usual = {"message": "Fix", "co_author": None, "tree": "", "patch": "", "files": (), "diff": ""}
    return PlannedCommit(**usual | fields)


def a_series(*commits, **fields):
    usual = {"repo": "acme/widgets", "branch": "fix", "start": "abc", "exists": False}
    return Series(**usual | fields, commits=commits)


def subjects(project, branch="ghconv/fix"):
    """Returns the first line of each commit on a branch since the repository began, oldest first."""
    git, found = project.repo.git, []
    commit = git.at(branch)
    while commit.parent:
        found.insert(0, commit.message.partition("\n")[0])
        commit = git.at(commit.parent)
    return found
