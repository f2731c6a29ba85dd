"""Leads a team through an upgrade, and gives the stories their means."""

import json
import math
import re
from datetime import datetime, timedelta

from ghconv.domain.clock import next_day, now
from ghconv.practice.loopback import HANG_UP, Response
from ghconv.practice.model import call

DOWN = Response(503, {"message": "Service Unavailable"})
LIMITED = Response(429, {"message": "You have exceeded a secondary rate limit"}, {"Retry-After": "120"})
CODE = "".join(f"value_{number} = {number} / 0\n" for number in range(1, 41))


class Upgrade:
    def __init__(self, team, release, later, stories):
        self.team, self.old, self.later = team, release, later
        self.plans = {}
        """By question, or by title in a review, what the model answers after each of its tools' results."""
        self._asked_at = []
        self._stories = [story(self, team) for story in stories]

    def begin(self):
        """Has the release write its store."""
        self.later(seconds=(next_day(now()) + timedelta(hours=1) - now()).total_seconds())  # Midnight is far.
        self.team.model.script = self.answer
        self.team.configure(allowed_repos=["acme/*"], pace_writes=False)
        self.old("sweep")
        self.later(seconds=3)
        for story in self._stories:
            next(story)

    def compare(self):
        """Checks that the current code shows all that the release showed."""
        before = {command: self._facts(self.old, command) for command in self._commands()}
        changed, rekeyed = [], self._rekeyed_deliveries()
        for command, shown in before.items():
            current = self._facts(self.team.cli, command)
            for path, was in shown.items():
                value = current.get(path, "lost")
                if was == value or rekeyed & set(path.split()):
                    continue
                if not may_differ(self.old.store_format, path, was, value):
                    changed.append(f"{path}: {was!r} has become {value!r}")
        assert not changed, "\n".join(changed)

    def _facts(self, cli, command):
        shown = cli(*command.split(), "--json").out
        if self.old.store_format == "0007":  # Since then, the digest in this key also covers the run.
            shown = re.sub(r'("ci_failed:[^"]*):\w{6}"', r'\1"', shown)
        return dict(facts(json.loads(shown), command))

    def _rekeyed_deliveries(self):
        """The key of a failed workflow changed after 0007, so its old deliveries are listed without it."""
        if self.old.store_format != "0007":
            return set()
        return self.old.stored("SELECT delivery_id FROM events WHERE kind = 'workflow_failed'")

    def _commands(self):
        yield from ("status", "approvals", "reviews", "sessions", "deliveries list --limit 999")
        yield from (f"usage --by {by}" for by in ("day", "thread", "person"))
        yield from (f"reviews show {row['thread']}" for row in self.old("reviews", "--json").json)
        threads = [row["thread"] for row in self.old("sessions", "--limit", 999, "--json").json]
        yield from (f"sessions show {thread}" for thread in threads)
        yield from (f"why {url}" for url in self._asked_at)
        if self.old.store_format != "0001":
            yield from (f"notes list {repo.name}" for repo in set(self.team.github.repos.values()))

    def finish(self):
        """Has the current code go on. Only then does it sweep, since that would find what was lost."""
        self.team.github.recover()
        self.team.github.take_hooks()
        self.later(minutes=3)
        self.team.work()
        failures = []
        for story in self._stories:
            try:
                next(story, None)
            except Exception as failure:
                failure.add_note(f"in {story.__name__}")
                failures.append(failure)
        if failures:
            raise ExceptionGroup("These stories do not go on.", failures)
        written = self.written()
        assert self.team.cli("sweep").code == 0
        assert self.written() == written

    def written(self):
        """Returns how much stands in each thread on GitHub."""
        threads = (thread for repo in self.team.github.repos.values() for thread in repo.threads)
        return {name(t): (len(t.comments), len(t.reviews), len(t.review_comments)) for t in threads}

    def answer(self, prompt):
        if "keep the notes" in prompt.text:
            return "NOTES"
        asked = prompt.question.removeprefix("@helper ").partition("\n")[0]
        if "report_finding" in prompt.tools:
            asked = next(title for title in self.plans if f"Pull {title}" in prompt.text)
        step = self.plans.get(asked, [f"Re: {asked}"])[len(prompt.results)]
        return step() if callable(step) else step

    def add_repo(self, name, **settings):
        """Adds a repository for one story, with these settings of its own."""
        self.team.configure(repo=self.team.settings.get("repo", {}) | {name: settings})
        return self.team.github.add_repo(name, **self.team.people)

    def issue(self, repo=None, login="alice"):
        return self.team.github.open(repo or self.team.repo, login, "An issue", "Its text")

    def pull(self, title, *lines, repo=None, **more):
        """Returns a pull request in which a review finds a fault at each of these lines."""
        facts = {"path": "a.py", "severity": "high"}
        self.plans[title] = [
            *(call("report_finding", line=n, body=f"Fault {n}", **facts) for n in lines),
            "DONE",
        ]
        return self.team.github.propose(
            repo or self.team.repo, "bob", f"Pull {title}", {"a.py": CODE}, **more
        )

    def ask(self, text, thread=None, login="alice", **how):
        """Asks the release, by default in a new thread. Returns the thread."""
        thread = thread or self.issue()
        comment = self.team.say(login, f"@helper {text}", thread)
        self._asked_at.append(self.team.github.shapes.comment(comment)["html_url"])
        self.old.hear(thread, **how)
        return thread

    def block(self, thread, interference):
        """Stands in the way of the comments in a thread, until the upgrade."""
        self.team.github.interfere(
            f"POST .*/{thread.repo.name}/issues/{thread.number}/comments", interference, times=math.inf
        )
        return thread

    def stored_then_killed(self, proceed):
        """An interference at which GitHub does what the release asks, and the release is killed."""
        proceed()
        return self.killed()

    def killed(self):
        self.old.kill()
        return HANG_UP

    def kill_once(self, then):
        """Returns a step at which the release is killed, and the current code gets an answer."""
        steps = iter([self.killed])
        return lambda: next(steps, lambda: then)()

    def waiting(self, thread, cli=None):
        """Returns the ids of a thread's approvals, by default as the current code lists them."""
        listed = (cli or self.team.cli)("approvals", "list", "--json").json
        return [row["id"] for row in listed if row["thread"] == name(thread)]

    def approve_all(self, thread):
        self.team.ask("boss", f"@helper /approve {' '.join(self.waiting(thread))}", thread)

    def approve_in_the_release(self, thread, **how):
        self.ask(f"/approve {' '.join(self.waiting(thread, self.old))}", thread, "boss", **how)

    def only_reply(self, thread):
        (reply,) = self.team.replies(thread)
        return reply

    def prompts(self, question):
        return [prompt for prompt in self.team.model.prompts if prompt.question == f"@helper {question}"]

    def told(self):
        """Returns all that the model was last told."""
        return self.team.model.prompts[-1].text

    def notes(self, repo):
        return [note["text"] for note in self.team.cli("notes", "list", repo.name, "--json").json]

    def opened(self, title):
        return [thread.title for thread in self.team.repo.threads].count(title)

    def findings(self, pull):
        shown = self.team.cli("reviews", "show", name(pull), "--json").json
        return [(finding["line"], finding["state"]) for finding in shown["findings"]]


def facts(shown, path):
    """Yields each value in some JSON with its path. An item of a list goes by its name, if it has one."""
    if isinstance(shown, dict):
        for key, value in shown.items():
            yield from facts(value, f"{path} {key}")
    elif isinstance(shown, list):
        for place, item in enumerate(shown):
            names = [item[key] for key in ("key", "id", "thread") if isinstance(item, dict) and key in item]
            yield from facts(item, f"{path} {[*names, place][0]}")
    else:
        yield path, shown


def may_differ(store_format, path, was, current):
    """Says whether a later release has changed this fact on purpose."""
    if store_format == "0008" or current == "lost":
        return False
    last = path.rpartition(" ")[2]
    return (
        # The release did not count what was in its spool.
        path.startswith(("status queue", "status last_delivery"))
        or (was, current) == ("idle", "pending")
        or (last == "pending" and was < current)
        # A request waits for the budget even before that is told.
        or (was in ("ready", "sending") and current == "deferred")
        # A delivery has the time of its event, which was stored a moment later.
        or last == "received_at"
        # A reply's step "sending" has the time that was stored with the reply, a moment before.
        or (
            last == "at"
            and timedelta()
            < datetime.fromisoformat(was) - datetime.fromisoformat(current)
            <= timedelta(seconds=1)
        )
        # The advice has been reworded.
        or (store_format == "0001" and last == "advice")
        # The default has been raised.
        or path == "status budget turn_tokens"
        # The words that asked for a review are shown once, with their comment.
        or (" request:" in path and last == "body")
    )


def name(thread):
    return f"{thread.repo.name}#{thread.number}"
