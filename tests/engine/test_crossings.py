"""Requests whose lives are crossed by something else: a redelivery, an edit, a retry or new settings."""

import json
import random
import re

import pytest

from ghconv.engine.runner import Runner
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.engine.test_outages import ALWAYS, COMMIT, break_model, pass_time
from tests.support.team import SECRET, stored_then

pytestmark = pytest.mark.postgres

PASSWORD = "hunter2xyz"
FORBIDDEN = Response(403, {"message": "Resource not accessible by integration"})


def store_only(team, hooks=None):
    hooks = team.github.take_hooks() if hooks is None else hooks
    team.post(*((hook.body, hook.headers(SECRET)) for hook in hooks), work=False)


def saved(team, hook):
    path = team.folder / "saved.json"
    path.write_text(json.dumps(hook.payload))
    return path


def rejection(words):
    return Response(400, {"error": {"message": words, "type": "invalid_request_error"}})


def old_delivery_in_another_thread(team, later):
    other = team.github.open(team.repo, "alice", "Other", "Text.")
    team.say("alice", "just a remark", other)
    hooks = team.github.take_hooks()
    hooks = [(hook.body, hook.headers(SECRET)) for hook in hooks]
    team.post(*hooks)
    later(minutes=1)
    return hooks[-1]


def test_a_redelivery_does_not_bring_back_an_old_name(team, later):
    team.configure(allowed_repos=["acme/*"])
    old = old_delivery_in_another_thread(team, later)
    team.github.rename(team.repo, "acme/gadgets")
    team.ask("alice", "@helper one")
    team.post(old)
    assert team.cli("sessions", "show", "acme/gadgets#1", "--json").code == 0


def test_a_redelivery_does_not_make_a_private_repository_public(team, later):
    team.issue = team.github.open(team.repo, "mallory", "Outside", "Outside words.")
    team.hear()
    old = old_delivery_in_another_thread(team, later)
    team.repo.private = True
    team.model.script = lambda _: "See [this](https://elsewhere.example/x)."
    team.say("alice", "@helper one")
    store_only(team)
    team.post(old)
    assert "](https://elsewhere.example/x)" not in team.replies()[0].replace("`", " "), team.replies()


@pytest.mark.sqlite_only
def test_text_that_was_in_the_opening_for_a_moment_leaves_the_payloads(team, later):
    team.ask("alice", "@helper hello")
    later(seconds=5)
    team.github.edit(team.issue, "alice", f"It stops at step three. {PASSWORD}")
    later(seconds=5)
    team.say("bob", "@helper /status")
    later(seconds=5)
    team.github.edit(team.issue, "alice", "It stops at step three.")
    team.hear()
    team.ask("alice", "@helper and now?")
    assert PASSWORD.encode() not in team.on_disk()


@pytest.mark.sqlite_only
def test_text_whose_adding_was_not_heard_leaves_the_payloads(team, later):
    team.ask("alice", "@helper hello")
    later(seconds=5)
    team.github.edit(team.issue, "alice", f"It stops at step three. {PASSWORD}")
    team.github.take_hooks()
    later(seconds=5)
    team.ask("bob", "@helper /status")
    later(seconds=5)
    team.github.edit(team.issue, "alice", "It stops at step three.")
    team.hear()
    assert PASSWORD.encode() not in team.on_disk()


@pytest.mark.parametrize("then", ["deleted", "retried and deleted", "edited"])
def test_an_error_that_quotes_the_request_is_erased(team, later, then):
    mend = break_model(team, rejection(f"bad: {PASSWORD} is wrong"))
    asked = team.ask("alice", f"@helper why does {PASSWORD} fail?")
    pass_time(team, later, 3, minutes=1)
    assert team.messages()[0]["state"] == "failed"
    mend()
    if "retried" in then:
        team.cli("sessions", "retry")
    if then == "edited":
        team.github.edit(asked, "alice", "@helper why does it fail?")
    else:
        team.github.delete(asked, "alice")
    team.hear()
    assert PASSWORD not in json.dumps(team.messages())


def test_who_was_told_not_to_ask_again_hears_of_the_end(team, later):
    break_model(team, rejection("flagged"))
    team.ask("alice", "@helper one")
    break_model(team, Response(503))
    team.cli("sessions", "retry")
    pass_time(team, later, 4, hours=9)
    assert team.messages()[0]["state"] == "failed"
    assert "no need to ask again" not in team.replies()[-1]


def test_a_refusal_that_failed_is_not_sent_after_the_answer(team, later):
    team.github.interfere("POST .*/comments$", FORBIDDEN)
    team.say("mallory", "@helper one")
    (hook,) = team.github.take_hooks()
    team.hear([hook])
    team.configure(members=[{"github": "mallory"}])
    team.cli("replay", saved(team, hook), "--post", "--yes")
    assert team.replies() == ["Re: one"]
    queue = team.cli("status", "--json").json["queue"]
    team.cli("sessions", "retry")
    assert (queue, team.replies()) == ({}, ["Re: one"])


def test_a_stranger_whose_refusal_was_withdrawn_is_told_next_time(team, later):
    team.github.interfere("POST .*/comments$", Response(502))
    team.say("mallory", "@helper one")
    (hook,) = team.github.take_hooks()
    team.hear([hook])
    team.github.delete(team.issue.comments[0], "mallory")
    team.hear()
    team.ask("mallory", "@helper two")
    pass_time(team, later, 2, minutes=2)
    assert len(team.replies()) == 1


@pytest.mark.parametrize("state", ["failed", "reply refused", "deferred", "outage"])
def test_a_request_that_grew_while_it_waited_is_answered_as_it_stands(team, later, state):
    working = team.model.script
    if state == "deferred":
        team.configure(budget={"daily_tokens": 1})
    elif state == "reply refused":
        team.github.interfere("POST .*/comments$", FORBIDDEN)
    else:
        break_model(team, rejection("flagged") if state == "failed" else Response(503))
    asked = team.ask("alice", "@helper one")
    team.github.edit(asked, "alice", "@helper one and two")
    team.hear()
    team.model.script = working
    team.configure(budget=None)
    team.cli("sessions", "retry")
    pass_time(team, later, 1, hours=25)
    assert team.replies()[-1] == "Re: one and two"


@pytest.mark.parametrize(("edited", "body"), [("request", ""), ("request", PASSWORD), ("opening", "")])
@pytest.mark.parametrize("has_arrived", [True, False])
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
    pass_time(team, later, 2, minutes=1)
    titles = [thread.title for thread in team.repo.threads[1:]]
    assert (titles, team.replies()) == (["Wording 1" if has_arrived else "Wording 2"], ["Filed."])


def test_an_edit_that_is_refused_shows_the_refusal(team, later):
    team.configure(members=[{"github": "mallory"}], budget={"daily_tokens": 1})
    asked = team.ask("mallory", "@helper one")
    team.configure(members=None)
    team.github.edit(asked, "mallory", "@helper two")
    team.hear()
    assert (team.messages()[0]["verdict"], team.messages()[0]["state"]) == ("refuse", "done")


def test_a_bug_in_adding_eyes_does_not_end_the_worker(team, later, monkeypatch):
    monkeypatch.setattr("ghconv.github.runtime.GitHub.add_eyes", lambda *_: 1 / 0)
    team.ask("alice", "@helper one")
    assert team.replies() == ["Re: one"]


def test_an_approved_write_is_not_sent_to_a_repository_that_was_taken_out(team, later):
    team.do(*COMMIT)
    team.github.interfere("POST .*/git/", Response(503), times=ALWAYS)
    team.ask("bob", f"@helper /approve {team.approvals()[0]['id']}")
    team.configure(allowed_repos=["acme/other"])
    team.github.recover()
    before = len(team.writes())
    pass_time(team, later, 2, minutes=5)
    assert team.writes()[before:] == []


def test_forget_does_not_wait_out_an_outage(team, later):
    break_model(team, Response(503))
    team.ask("alice", f"@helper {PASSWORD}")
    team.ask("boss", "@helper /forget")
    pass_time(team, later, 3, hours=1)
    assert any("erased" in reply for reply in team.replies()), team.replies()


@pytest.mark.sqlite_only
@pytest.mark.parametrize("seed", range(2))
def test_any_mixture_ends_with_each_request_answered_at_most_once(team, later, seed, monkeypatch):
    advance, jobs = Runner.advance, []

    async def counted(self, job):
        jobs.append(job)
        assert len(jobs) < 150, "a busy loop"
        await advance(self, job)

    monkeypatch.setattr(Runner, "advance", counted)
    dice, asked, done, gone = random.Random(seed), [], [], []
    working = team.model.script

    def ask(prefix=""):
        n = len(done)
        asked.append((n, team.say("alice", f"{prefix}@helper q{n}x secret{n}zz")))

    def change(delete):
        if asked:
            n, comment = asked.pop(dice.randrange(len(asked)))
            gone.append(f"secret{n}zz")
            team.github.delete(comment, "alice") if delete else team.github.edit(
                comment, "alice", f"@helper q{n}x"
            )

    def budget(value):
        team.configure(budget=value)

    acts = {
        **dict.fromkeys(["ask", "ask again", "ask once more"], ask),
        "status": lambda: ask("@helper /status\n"),
        "edit": lambda: change(False),
        "delete": lambda: change(True),
        "stop": lambda: team.say("bob", "@helper /stop"),
        "forget": lambda: team.say("boss", "@helper /forget"),
        "reopen": lambda: team.say("boss", "@helper /reopen"),
        "stranger": lambda: team.say("mallory", "@helper hi"),
        "down": lambda: break_model(team, Response(503)),
        "flag": lambda: break_model(team, rejection("flagged")),
        "up": lambda: setattr(team.model, "script", working),
        "502": lambda: team.github.interfere(
            "POST .*/comments$", dice.choice([Response(502), stored_then(Response(502)), FORBIDDEN]), times=2
        ),
        "read": lambda: team.github.interfere("GET .*/issues/1", Response(502), times=4),
        "poor": lambda: budget({"daily_tokens": 1}),
        "rich": lambda: budget(None),
        "time": lambda: later(minutes=dice.choice([1, 5, 600])),
        "retry": lambda: team.cli("sessions", "retry"),
    }
    for _ in range(22):
        name = dice.choice(list(acts))
        acts[name]()
        done.append(name)
        later(seconds=2)
        jobs.clear()
        team.hear() if dice.random() < 0.7 else store_only(team)
    team.model.script = working
    team.github.recover()
    budget(None)
    for _ in range(3):
        jobs.clear()
        later(hours=13)
        team.hear()
    answers = [m for reply in team.replies() for m in re.findall(r"Re:.*?(q\d+x)", reply, re.S)]
    assert len(answers) == len(set(answers)), done
    assert set(team.cli("status", "--json").json["queue"]) <= {"failed"}, done
    assert sum("mallory" in reply for reply in team.replies()) <= 1, done
    messages = {m["key"]: m for m in team.messages()}
    for n, comment in asked:
        state = messages[f"comment:{comment.id}"]["state"]
        assert (state == "done") <= (f"q{n}x" in answers), (n, done)
    assert [word for word in gone if word.encode() in team.on_disk()] == [], done
