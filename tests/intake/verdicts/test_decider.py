import math
from dataclasses import replace

import pytest

from ghconv.domain.messages import Hint, Kind, happening
from ghconv.engine.events import Events
from ghconv.github.forges import Forge
from ghconv.practice.loopback import Response

pytestmark = pytest.mark.postgres


def test_a_reply_in_a_lane_where_the_bot_has_answered_needs_no_mention(echo):
    github = echo.github
    pull = github.open(echo.repo, "bob", "A change", pull=True)
    answered, refused = (
        github.review_comment(github.review(pull, login), "@helper why?", "a.py", 1, "@@")
        for login in ("alice", "mallory")
    )
    echo.hear()
    echo.later(seconds=1)
    github.reply(answered, "bob", "And then?")
    github.reply(refused, "bob", "A refusal is no answer.")
    echo.hear()
    assert echo.asked(pull) == ["@helper why?", "And then?"]


def test_a_verdict_waits_while_a_role_cannot_be_looked_up(listener):
    listener.github.interfere("collaborators", Response(502), times=math.inf)
    listener.ask("alice", "@helper one")
    assert listener.events()[0].state == "waiting"
    listener.github.recover()
    listener.later(minutes=5)
    listener.work()
    assert listener.asked() == ["@helper one"]


def test_what_a_provider_finds_behind_a_hint_is_stored_and_decided(listener, monkeypatch):
    async def follow_hint(provider, hint):
        """It knows only the stored form of a message, as a provider of someone else's does."""
        label = happening(Kind.LABELED, hint.thread, hint.author, hint.created_at, "for no rule")
        return [replace(hint, kind=Kind.COMMENT, id=77, body=f"@helper {hint.body}"), label]

    monkeypatch.setattr(Forge.token_provider, "follow_hint", follow_hint, raising=False)
    app = listener.app
    hint = Hint("look here").message(listener.thread(), listener.person("alice"), app.github.now())
    listener.run(Events(app.database).append(hint, "webhook"))
    listener.work()
    assert listener.asked() == ["@helper look here"]
    assert listener.events()[0].verdict.reason == "the webhook was only a hint, and led to comment:77"


def test_a_stored_event_sets_no_rule_off_once_its_repository_is_not_allowed(listener):
    rules = [{"event": "label_added", "label": "bug", "do": "Say hello."}]
    listener.configure(on=rules)
    listener.github.label(listener.issue, "alice", "bug")
    listener.deliver()
    listener.configure(allowed_repos=["acme/other"])
    listener.work()
    assert listener.events()[0].verdict.reason == "acme/widgets is not in allowed_repos"
    assert listener.tasks() == []
