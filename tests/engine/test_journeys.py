"""The engine with the real agent: what a turn and its model see when something crosses a request."""

import random
import re
import shutil

import pytest

from ghconv.engine.runner import Runner
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.github.server import stored_then
from tests.support.project import SECRET
from tests.support.worker import ALWAYS

pytestmark = pytest.mark.postgres

PASSWORD = "hunter2xyz"
FORBIDDEN = Response(403, {"message": "Resource not accessible by integration"})
FLAGGED = Response(400, {"error": {"message": "flagged", "type": "invalid_request_error"}})


def pass_time(team, later, steps, **span):
    for _ in range(steps):
        later(**span)
        team.work()


def test_a_tools_write_outlasts_an_outage_and_the_model_is_not_asked_again(team, later):
    team.script(call("github_create_issue", title="New"), then="Done.")
    team.github.interfere("POST .*/issues$", Response(502), times=ALWAYS)
    team.ask("alice", "@helper go")
    pass_time(team, later, 4, minutes=18)
    team.github.recover()
    pass_time(team, later, 1, minutes=6)
    told_to_wait, answer = team.replies()
    assert "there is no need to ask again" in told_to_wait
    assert answer == "Done."
    assert len(team.model.prompts) == 2
    assert [thread.title for thread in team.repo.threads][1:] == ["New"]


def test_two_blips_in_a_long_turn_are_not_told_as_an_outage(team, later):
    def slowly():
        later(minutes=4)
        return call("github_get_issue")

    answers = iter([lambda: Response(503), slowly, lambda: Response(503), lambda: "Done."])
    team.model.script = lambda _: next(answers)()
    team.ask("alice", "@helper go")
    pass_time(team, later, 2, seconds=10)
    assert team.replies() == ["Done."]


def test_the_next_turn_is_told_of_a_failed_question_and_of_a_write_left_in_doubt(team, later):
    team.script(then=" ")
    team.ask("alice", "@helper what is a mutex?")
    team.script(call("github_create_issue", title="New"))
    team.github.interfere("POST .*/issues$", Response(502))
    team.ask("alice", "@helper go")
    assert "what is a mutex?" in team.model.prompts[-1].text
    team.ask("alice", "@helper /stop")
    team.script(then="Fine.")
    team.ask("alice", "@helper what happened?")
    assert "It may have been written all the same" in team.model.prompts[-1].text


@pytest.mark.parametrize(
    ("edited", "body", "has_arrived"),
    [
        pytest.param("request", "", True, id="the request is edited"),
        pytest.param("request", PASSWORD, True, id="the write repeats what is removed"),
        pytest.param("request", PASSWORD, False, id="that write has not arrived"),
        pytest.param("opening", "", True, id="the opening is edited"),
    ],
)
def test_a_turn_that_begins_again_is_told_what_became_of_its_unconfirmed_write(
    team, later, edited, body, has_arrived
):
    def file_an_issue_unless_told_of_one(prompt):
        if prompt.results or "/issues/2" in prompt.text:
            return "Filed."
        return call("github_create_issue", title=f"Wording {len(team.model.prompts)}", body=said.pop(0))

    said = [f"It fails. {body}", "It fails."]
    team.configure(guardrails={"github_create_issue": "allow"})
    team.model.script = file_an_issue_unless_told_of_one
    team.github.interfere("POST .*/issues$", stored_then(Response(502)) if has_arrived else Response(502))
    request = team.ask("alice", f"@helper file an issue about {PASSWORD}")
    later(seconds=5)
    if edited == "request":
        team.github.edit(request, "alice", "@helper file an issue")
    else:
        team.github.edit(team.issue, "alice", "It stops.")
    team.hear()
    pass_time(team, later, 1, minutes=2)
    assert [thread.title for thread in team.repo.threads[1:]] == ["Wording 1" if has_arrived else "Wording 2"]
    assert team.replies() == ["Filed."]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("backed_up", ["before the request", "with the reply unsent"])
def test_after_a_restore_nothing_is_answered_twice_or_forgotten(team, later, tmp_path, backed_up):
    team.cli("sweep")
    shutil.copy(team.state / "ghconv.db", tmp_path / "backup")
    team.github.interfere("POST .*/comments$", Response(429, {}, {"Retry-After": "5"}))
    team.say("alice", "@helper one")
    team.cli("sweep")
    if backed_up == "with the reply unsent":
        shutil.copy(team.state / "ghconv.db", tmp_path / "backup")
    later(seconds=10)
    team.say("mallory", "@helper hello")
    team.cli("sweep")
    before = team.replies()

    shutil.copy(tmp_path / "backup", team.state / "ghconv.db")
    assert team.cli("sweep").code == 0
    assert team.replies() == before
    assert len(team.model.prompts) == 1
    assert team.messages()[0]["state"] == "done"
    later(seconds=1)
    team.ask("alice", "@helper two")
    assert team.model.prompts[1].text.count("Re: one") == 1


class Mixture:
    """Requests, edits, commands and faults in a random order."""

    def __init__(self, team, later, seed):
        self.team, self.later, self.dice = team, later, random.Random(seed)
        self.working = team.model.script
        self.done, self.standing, self.removed = [], [], []

    def act(self):
        team, dice = self.team, self.dice
        faults = [Response(502), stored_then(Response(502)), FORBIDDEN]
        acts = {
            **dict.fromkeys(["ask", "ask again", "ask once more"], self.ask),
            "status": lambda: self.ask("@helper /status\n"),
            "edit": lambda: self.take_back(delete=False),
            "delete": lambda: self.take_back(delete=True),
            "stop": lambda: team.say("bob", "@helper /stop"),
            "forget": lambda: team.say("boss", "@helper /forget"),
            "reopen": lambda: team.say("boss", "@helper /reopen"),
            "stranger": lambda: team.say("mallory", "@helper hi"),
            "down": lambda: self.script(lambda _: Response(503)),
            "flag": lambda: self.script(lambda _: FLAGGED),
            "up": lambda: self.script(self.working),
            "502": lambda: team.github.interfere("POST .*/comments$", dice.choice(faults), times=2),
            "read": lambda: team.github.interfere("GET .*/issues/1", Response(502), times=4),
            "poor": lambda: team.configure(budget={"daily_tokens": 1}),
            "rich": lambda: team.configure(budget=None),
            "time": lambda: self.later(minutes=dice.choice([1, 5, 600])),
            "retry": lambda: team.cli("sessions", "retry"),
        }
        name = dice.choice(list(acts))
        acts[name]()
        self.done.append(name)
        self.later(seconds=2)

    def script(self, script):
        self.team.model.script = script

    def ask(self, prefix=""):
        n = len(self.done)
        self.standing.append((n, self.team.say("alice", f"{prefix}@helper q{n}x secret{n}zz")))

    def take_back(self, *, delete):
        if not self.standing:
            return
        n, comment = self.standing.pop(self.dice.randrange(len(self.standing)))
        self.removed.append(f"secret{n}zz")
        if delete:
            self.team.github.delete(comment, "alice")
        else:
            self.team.github.edit(comment, "alice", f"@helper q{n}x")


@pytest.mark.sqlite_only
@pytest.mark.parametrize("seed", range(2))
def test_any_mixture_ends_with_each_request_answered_at_most_once(team, later, seed, monkeypatch):
    async def counted(self, item):
        items.append(item)
        assert len(items) < 150, "a busy loop"
        await advance(self, item)

    advance, items, mixture = Runner.advance, [], Mixture(team, later, seed)
    monkeypatch.setattr(Runner, "advance", counted)
    for _ in range(22):
        mixture.act()
        items.clear()
        hooks = [(hook.body, hook.headers(SECRET)) for hook in team.github.take_hooks()]
        team.post(*hooks, work=mixture.dice.random() < 0.7)
    mixture.script(mixture.working)
    team.github.recover()
    team.configure(budget=None)
    for _ in range(3):
        items.clear()
        later(hours=13)
        team.hear()

    answers = [found for reply in team.replies() for found in re.findall(r"Re:.*?(q\d+x)", reply, re.S)]
    states = {message["key"]: message["state"] for message in team.messages()}
    ended_well = {f"q{n}x" for n, comment in mixture.standing if states[f"comment:{comment.id}"] == "done"}
    assert len(answers) == len(set(answers)), mixture.done
    assert ended_well <= set(answers), mixture.done
    assert set(team.cli("status", "--json").json["queue"]) <= {"failed"}, mixture.done
    assert sum("mallory" in reply for reply in team.replies()) <= 1, mixture.done
    assert [word for word in mixture.removed if word.encode() in team.on_disk()] == [], mixture.done
