"""What a team can be in the middle of when it upgrades.

Each story has the release bring a thread of its own into some state, and yields. All share one store. It is
then opened by the current code, which does what is due, and each story goes on to check what people see.
"""

import math
from dataclasses import replace
from datetime import datetime, timedelta

from ghconv.domain.clock import next_day, now
from ghconv.practice.loopback import HANG_UP, Response
from ghconv.practice.model import call
from standins.model import ended
from tests.support.team import stored_then

DOWN = Response(503, {"message": "Service Unavailable"})
LIMITED = Response(429, {"message": "You have exceeded a secondary rate limit"}, {"Retry-After": "120"})
NO_KEY = Response(401, {"error": {"message": "Wrong key"}})
CODE = "".join(f"value_{number} = {number} / 0\n" for number in range(1, 41))
STORIES = []


class Upgrade:
    def __init__(self, team, released, later):
        self.team, self.old, self.later = team, released, later
        self.plans = {}
        """By question, or by title in a review, what the model answers after each of its tools' results."""
        self._stories = [story(self, team) for story in STORIES]

    def begin(self):
        """Has the release write its store."""
        self.later(seconds=(next_day(now()) + timedelta(hours=1) - now()).total_seconds())  # Midnight is far.
        self.team.model.script = self.answer
        self.team.configure(allowed_repos=["acme/*"], pace_writes=False)
        self.old("sweep")
        for story in self._stories:
            next(story)

    def compare(self):
        """Checks that the current code shows all that the release showed."""
        threads = [row["thread"] for row in self.old("sessions", "--json").json]
        asked = self.team.repo.threads[1].comments[1]
        commands = [
            *("status", "approvals", "reviews", "sessions", "deliveries list --limit 999"),
            *(f"usage --by {by}" for by in ("day", "thread", "person")),
            *(f"sessions show {thread}" for thread in threads),
            *(f"reviews show {row['thread']}" for row in self.old("reviews", "--json").json),
            f"why {self.team.github.origin}/acme/widgets/issues/2#issuecomment-{asked.id}",
        ]
        before = {command: self.old(*command.split(), "--json").json for command in commands}
        for command, shown in before.items():
            was, current = (
                dict(facts(each, command)) for each in (shown, self.team.cli(*command.split(), "--json").json)
            )
            changed = {
                path: (was[path], current.get(path, "lost"))
                for path in was
                if was[path] != current.get(path, "lost")
            }
            assert {path: pair for path, pair in changed.items() if not may_differ(path, *pair)} == {}

    def finish(self):
        """Has the current code go on. Only then does it sweep, since that would find what was lost."""
        self.team.github.recover()
        self.team.github.take_hooks()
        self.later(minutes=3)
        self.team.work()
        for story in self._stories:
            next(story, None)
        written = self.written()
        assert (self.team.cli("sweep").code, self.written()) == (0, written)

    def written(self):
        """Returns how much stands in each thread on GitHub."""
        return [(len(t.comments), len(t.reviews), len(t.review_comments)) for t in self.team.repo.threads]

    def answer(self, prompt):
        if "keep the notes" in prompt.text:
            return "NOTES"
        asked = prompt.question.removeprefix("@helper ").partition("\n")[0]
        if "report_finding" in prompt.tools:
            asked = next(title for title in self.plans if f"Pull {title}" in prompt.text)
        step = self.plans.get(asked, [f"Re: {asked}"])[len(prompt.results)]
        return step() if callable(step) else step

    def issue(self):
        return self.team.github.open(self.team.repo, "alice", "An issue", "Its text")

    def pull(self, title, *lines):
        """Returns a pull request in which a review finds a fault at each of these lines."""
        facts = {"path": "a.py", "severity": "high"}
        self.plans[title] = [
            *(call("report_finding", line=n, body=f"Fault {n}", **facts) for n in lines),
            "DONE",
        ]
        return self.team.github.propose(self.team.repo, "bob", f"Pull {title}", {"a.py": CODE})

    def ask(self, text, thread=None, login="alice", **how):
        """Asks the release, by default in a new thread. Returns the thread."""
        self.team.say(login, f"@helper {text}", thread := thread or self.issue())
        self.old.hear(thread, **how)
        return thread

    def block(self, thread, interference):
        """Stands in the way of the comments in a thread, until the upgrade."""
        self.team.github.interfere(f"POST .*/issues/{thread.number}/comments", interference, times=math.inf)
        return thread

    def kill_once(self, then):
        """Returns a step at which the release is killed, and the current code gets an answer."""
        steps = iter([lambda: self.old.kill() or HANG_UP])
        return lambda: next(steps, lambda: then)()

    def prompts(self, question):
        return [prompt for prompt in self.team.model.prompts if prompt.question == f"@helper {question}"]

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


def may_differ(path, was, current):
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
        # The default has been raised.
        or path == "status budget turn_tokens"
        # The words that asked for a review are shown once, with their comment.
        or (" request:" in path and last == "body")
    )


def name(thread):
    return f"{thread.repo.name}#{thread.number}"


def story(function):
    STORIES.append(function)
    return function


@story
def the_payload_of_a_late_duplicate_is_not_kept_for_ever(up, team):
    """It comes first, since it moves the clock."""
    team.say("alice", "@helper long ago")
    (hook,) = team.github.take_hooks()
    up.old.burst([hook])
    up.later(days=8)
    up.old("sweep")
    assert up.old.burst([replace(hook, id="late")]) == [204]
    assert "long ago" in up.old("deliveries", "show", "late", "--json").out
    yield
    assert team.cli("deliveries", "show", "late", "--json").json["payload"] is None


@story
def a_commit_that_waits_is_still_made(up, team):
    team.repo.git.push("main", {"old.txt": "one\r\ntwo\r\n", "gone.txt": "x"})
    changes = [
        {"path": "old.txt", "old": "one\ntwo", "content": "1\n2"},
        {"path": "new.txt", "content": "new"},
        {"path": "gone.txt", "delete": True},
    ]
    commit = call("github_commit", branch="ghconv/old", message="Mend", changes=changes)
    up.plans["mend"] = [
        commit,
        call("github_create_pull_request", head="ghconv/old", title="Mended"),
        "Asked.",
    ]
    thread = up.ask("mend")
    yield
    ids = [row["id"] for row in team.approvals() if row["thread"] == name(thread)]
    team.ask("bob", f"@helper /approve {' '.join(ids)}", thread)
    files = team.repo.git.files("ghconv/old")
    assert (files["old.txt"][1], files["new.txt"][1], "gone.txt" in files) == ("1\r\n2\r\n", "new", False)
    assert up.opened("Mended") == 1


@story
def finished_turns_are_remembered_and_their_text_can_be_taken_back(up, team):
    thread, other = up.issue(), up.issue()
    note, elsewhere = team.say("bob", "The word is xylophone", thread), team.say("bob", "A kumquat", other)
    up.old.hear(other)
    up.plans["first"] = [call("github_get_comments", number=other.number), "Read it."]
    up.ask("second", up.ask("first", thread))
    up.ask("/status", thread)
    yield
    team.ask("alice", "@helper third", thread)
    told = up.prompts("third")[0].text
    assert [told.count(word) for word in ("xylophone", "kumquat", "Read it.", "Re: second")] == [1, 1, 1, 1]
    team.ask("alice", "@helper /status", thread)
    assert team.replies(thread) == ["Read it.", "Re: second", "- Answered: 2", "Re: third", "- Answered: 3"]
    for comment in (elsewhere, note):
        team.github.delete(comment, "bob")
    team.ask("alice", "@helper fourth", thread)
    assert not any(word in up.prompts("fourth")[0].text for word in ("xylophone", "kumquat"))


@story
def a_summary_goes_on_standing_for_its_turns(up, team):
    team.configure(context_tokens=8000)
    thread = up.issue()
    while "NOTES" not in team.model.prompts[-1].text:
        up.ask("long\n" + "word " * 1500, thread)
    team.configure(context_tokens=None)
    yield
    team.ask("alice", "@helper in short", thread)
    told = up.prompts("in short")[0].text
    assert ("NOTES" in told, told.count("@helper long")) == (True, 1)


@story
def a_turn_cut_short_resumes_and_does_not_repeat_its_write(up, team):
    up.plans["cut"] = [call("github_create_issue", title="Once"), up.kill_once("Resumed.")]
    thread = up.ask("cut", doomed=True)
    yield
    _, cut_short, resumed = up.prompts("cut")
    assert resumed.messages[1:] == cut_short.messages[1:]
    assert (team.replies(thread), up.opened("Once")) == (["Resumed."], 1)


@story
def a_tools_write_that_was_not_confirmed_is_found(up, team):
    up.plans["unsure"] = [call("github_create_issue", title="Unsure", labels=["bug"]), "Opened."]
    team.github.interfere("POST .*/issues$", lambda proceed: proceed() and (up.old.kill() or HANG_UP))
    thread = up.ask("unsure", doomed=True)
    yield
    assert (team.replies(thread), up.opened("Unsure")) == (["Opened."], 1)


@story
def replies_on_their_way_are_posted_once(up, team):
    unconfirmed = up.ask("reply", up.block(up.issue(), stored_then(DOWN)))
    unsent = up.ask("reply", up.block(up.issue(), LIMITED))
    up.ask("behind", unsent)
    killed = up.block(up.issue(), lambda proceed: proceed() and (up.old.kill() or HANG_UP))
    up.ask("reply", killed, doomed=True)
    assert [len(team.replies(thread)) for thread in (unconfirmed, unsent, killed)] == [1, 0, 1]
    yield
    assert team.replies(unconfirmed) == team.replies(killed) == ["Re: reply"]
    assert (team.replies(unsent), len(up.prompts("reply"))) == (["Re: reply", "Re: behind"], 3)


@story
def a_stranger_is_told_once(up, team):
    threads = [up.issue(), up.block(up.issue(), LIMITED), up.block(up.issue(), stored_then(DOWN))]
    for thread in threads:
        team.say("mallory", "@helper let me", thread)
        up.ask("let me in", thread, "mallory")
    yield
    for thread in threads:
        team.say("mallory", "@helper please", thread)
    team.hear()
    assert [["only take requests" in reply for reply in team.replies(t)] for t in threads] == [[True]] * 3


@story
def what_failed_has_one_notice_and_can_be_retried(up, team):
    up.plans["fails"] = [ended("content_filter")]
    told, untold = up.ask("fails"), up.ask("fails", up.block(up.issue(), LIMITED))
    refused = up.issue()
    team.github.interfere(f"POST .*/{refused.number}/comments", Response(422, {"message": "Invalid"}))
    up.ask("refused", refused)
    del up.plans["fails"]
    yield
    threads = (told, untold, refused)
    assert [["could not answer" in reply for reply in team.replies(t)] for t in threads] == [[True]] * 3
    assert team.cli("sessions", "retry").code == 0
    assert [team.replies(thread)[1:] for thread in threads] == [["Re: fails"], ["Re: fails"], ["Re: refused"]]
    assert len(up.prompts("refused")) == 1


@story
def a_turn_that_stumbled_is_tried_again(up, team):
    up.plans["stumbles"] = [NO_KEY]
    thread = up.ask("stumbles")
    del up.plans["stumbles"]
    yield
    assert team.replies(thread) == ["Re: stumbles"]


@story
def a_request_whose_role_could_not_be_looked_up_is_answered(up, team):
    team.github.interfere("collaborators/carol", DOWN, times=math.inf)
    team.repo.permissions["carol"] = "write"
    thread = up.ask("who am I", login="carol")
    assert not team.replies(thread)
    yield
    assert team.replies(thread) == ["Re: who am I"]


@story
def an_approval_waits_on_and_runs_once(up, team):
    team.configure(autonomy="ask")
    threads = {}
    for title in ("Waits", "Under way", "Denied"):
        up.plans[title] = [call("github_create_issue", title=title), "Asked."]
        threads[title] = up.ask(title)
    team.configure(autonomy=None)
    ids = {each["arguments"].get("title"): each["id"] for each in up.old("approvals", "list", "--json").json}
    up.ask(f"/deny {ids['Denied']}", threads["Denied"], "bob")
    team.github.interfere("POST .*/issues$", stored_then(DOWN))
    up.ask(f"/approve {ids['Under way']}", threads["Under way"], "bob")
    assert len(team.replies(threads["Under way"])) == 1
    yield
    _, report = team.replies(threads["Under way"])
    assert ("is done" in report, [each["id"] for each in team.approvals()]) == (True, [ids["Waits"]])
    for title in ("Waits", "Waits", "Denied"):
        team.ask("bob", f"@helper /approve {ids[title]}", threads[title])
    assert [up.opened(title) for title in threads] == [1, 1, 0]


@story
def findings_stay_held_dismissed_or_published(up, team):
    pull = up.pull("labelled", 5, 15, 25)
    team.github.label(pull, "vera", "ai-review")
    up.old.hear(pull)
    up.old("reviews", "dismiss", name(pull), 2)
    up.ask("/publish 1", pull)
    yield
    assert up.findings(pull) == [(5, "published"), (15, "dismissed"), (25, "held")]
    team.github.label(pull, "bob", "ai-review")
    team.ask("alice", "@helper /publish", pull)
    assert [comment.line for comment in pull.review_comments] == [5, 25]
    team.ask("alice", "@helper /review", pull)
    assert (len(team.replies(pull)), [state for _, state in up.findings(pull)].count("held")) == (4, 0)


@story
def reviews_that_were_requested_are_finished(up, team):
    up.plans["look"] = [call("start_review"), "It starts next."]
    by_tool, cut_short, queued = up.pull("tool", 5), up.pull("killed", 5, 15), up.pull("queued", 5)
    up.ask("look", by_tool)
    up.plans["killed"][1] = up.kill_once(up.plans["killed"][1])
    up.ask("look", cut_short, doomed=True)
    up.ask("look", up.block(queued, LIMITED))
    by_operator, unsent = up.pull("terminal", 5), up.block(up.pull("unsent", 5), LIMITED)
    up.old("reviews", "run", name(by_operator))
    up.ask("/review", unsent)
    yield
    assert up.findings(cut_short) == [(5, "held"), (15, "held")]
    assert [up.findings(pull) for pull in (by_tool, queued, by_operator, unsent)] == [[(5, "held")]] * 4
    pulls = (by_tool, cut_short, queued, by_operator, unsent)
    assert [len(team.replies(pull)) for pull in pulls] == [2, 2, 2, 1, 1]
    assert all("holding" in team.replies(pull)[-1] for pull in pulls)


@story
def what_was_forgotten_or_stopped_stays_so(up, team):
    forgotten = up.ask("the marzipan plan")
    up.ask("never sent", up.block(forgotten, LIMITED))
    up.old("sessions", "forget", name(forgotten), "--yes")
    by_command = up.ask("/forget", up.ask("the marzipan recipe"), "boss")
    team.configure(budget={"daily_tokens": 1})
    stopped = up.ask("/stop", up.ask("too dear"))
    team.configure(budget=None)
    yield
    for thread in (forgotten, by_command, stopped):
        team.say("alice", "@helper afresh", thread)
    team.hear()
    assert not any("marzipan" in prompt.text for prompt in up.prompts("afresh"))
    assert team.replies(forgotten) == ["Re: the marzipan plan", "Re: afresh"]
    assert team.replies(stopped)[1:] == ["Stopped 1 request.", "Re: afresh"]


@story
def what_waits_for_the_budget_is_told_once_and_answered(up, team):
    team.configure(budget={"daily_tokens": 1})
    told, unconfirmed = up.ask("dear"), up.ask("dear", up.block(up.issue(), stored_then(DOWN)))
    untold = up.ask("dear", up.block(up.issue(), LIMITED))
    team.configure(budget=None)
    yield
    assert len(team.replies(told)) == 1
    up.later(days=1)
    team.work()
    assert team.replies(told)[1:] == team.replies(unconfirmed)[1:] == ["Re: dear"]
    assert team.replies(untold) == ["Re: dear"]  # The budget was raised before its delay could be told.


@story
def deliveries_in_the_spool_are_answered_once(up, team):
    """It comes last, since the release empties the spool before any work."""
    known, pull = up.issue(), up.pull("with a hunk")
    team.say("alice", "@helper earlier", known)
    answered = team.github.take_hooks()
    up.old.burst(answered)
    up.old.hear(known)
    for number in range(6):
        team.say("bob", f"Note {number}", known)
    team.say("alice", "@helper spooled", known)
    fresh = team.github.open(team.github.add_repo("acme/gadgets", **team.people), "bob", "New", "@helper new")
    review = team.github.review(pull, "alice")
    team.github.review_comment(review, "@helper this line", "a.py", 3, "@@ -0,0 +1,3 @@\n+the hunk")
    hooks = team.github.take_hooks()
    again = [hooks[-1], replace(hooks[-1], id="another"), replace(answered[-1], id="a-third")]
    assert up.old.burst([*hooks, *again])[-4:] == [202, 204, 204, 204]
    assert "spooled" not in up.old("sessions", "show", name(known), "--json").out
    yield
    assert (team.replies(known), team.replies(fresh)) == (["Re: earlier", "Re: spooled"], ["Re: new"])
    assert "Note 5" in up.prompts("spooled")[0].text
    assert (len(pull.review_comments), "+the hunk" in up.prompts("this line")[0].text) == (2, True)
    assert "seen before" in team.cli("deliveries", "show", "another", "--json").out
    assert team.cli("replay", hooks[-1].id, "--no-model").code == 0
