import json
from contextlib import suppress

import msgspec
import pytest

from ghconv.domain.errors import GhconvError, UsageError
from ghconv.github.events import read_event
from ghconv.intake.deliveries import Deliveries, read_saved

pytestmark = pytest.mark.postgres

PAYLOAD = {"issue": {}, "comment": {}}


def prune(listener, **span):
    listener.later(**span)
    listener.run(Deliveries(listener.app.database).prune())


@pytest.mark.sqlite_only
def test_what_is_dropped_has_a_reason_and_no_text_is_kept(listener):
    github = listener.github
    github.open(github.add_repo("other/repo", alice="write"), "alice", "@helper private words")
    github.edit(listener.say("coverage[bot]", "hello"), "coverage[bot]", "@helper private words")
    assert listener.hear() == [204, 202, 204]
    edit, _, elsewhere = listener.cli("deliveries", "--json").json
    assert edit["reason"] == "ghconv does not act on issue_comment.edited"
    assert elsewhere["reason"] == "other/repo is not in allowed_repos"
    assert b"private words" not in listener.on_disk()


@pytest.mark.parametrize(
    ("login", "text", "is_kept"),
    [
        ("alice", "@helper hello", True),
        ("mallory", "@helper hello", True),
        ("alice", "`@helper`", False),
        ("alice", "Hi", False),
    ],
)
def test_only_a_delivery_that_addresses_the_bot_is_kept_whole(listener, login, text, is_kept):
    listener.say(login, text)
    (hook,) = listener.github.take_hooks()
    listener.hear([hook])
    delivery, key = listener.run(Deliveries(listener.app.database).get(hook.id))
    assert bool(delivery.payload) == is_kept
    assert key == listener.events()[0].key


def test_payloads_are_kept_a_week_and_reasons_a_month(team, later):
    team.ask("alice", "@helper hello")
    row = team.cli("deliveries", "list", "--json").json[-1]
    assert row["reason"]
    assert team.cli("deliveries", "show", row["id"], "--json").json["payload"]
    later(days=8)
    team.cli("sweep")
    assert team.cli("deliveries", "show", row["id"], "--json").json == row | {"payload": None}
    assert "over 7 days old" in team.cli("replay", row["id"]).err
    later(days=23)
    team.cli("sweep")
    assert team.cli("deliveries", "list", "--json").json == []
    assert team.messages()[0]["reply"] == "Re: hello"


def test_after_a_month_an_ignored_message_keeps_only_its_key(listener):
    listener.say("mallory", "Hi")
    hooks = listener.github.take_hooks()
    listener.hear(hooks)
    prune(listener, days=29)
    assert "mallory" in listener.events()[0].verdict.reason
    prune(listener, days=2)
    assert listener.hear(hooks) == [204]
    (ignored,) = listener.cli("sessions", "show", "acme/widgets#1", "--json").json["messages"]
    assert "mallory" not in ignored["reason"]
    assert len(ignored["steps"]) == 1


@pytest.mark.parametrize(
    ("saved", "named", "event"),
    [
        pytest.param(PAYLOAD, None, "issue_comment", id="a bare payload"),
        pytest.param(PAYLOAD, " Issues ", "issues", id="a bare payload whose event is named"),
        pytest.param({"event": "issues", "payload": PAYLOAD}, None, "issues", id="ours"),
        pytest.param({"event": "issues", "request": {"payload": PAYLOAD}}, None, "issues", id="GitHub's"),
    ],
)
def test_each_shape_of_a_saved_delivery(saved, named, event):
    read = read_saved(json.dumps(saved), named)
    assert read.event == event
    assert json.loads(read.payload) == PAYLOAD


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("{", "not JSON"),
        ("[]", "not a JSON object"),
        ('{"event": "issues", "payload": null}', "without its payload"),
        ('{"event": "issues", "payload": null, "request": "POST"}', "without its payload"),
        ("{}", "Cannot tell which event"),
    ],
)
def test_what_is_no_saved_delivery(content, problem):
    with pytest.raises(UsageError, match=problem):
        read_saved(content)


ODD_VALUES = (None, True, -1, 2**64, "", "é\0", [], [{}], {}, {"id": "a"})


def with_odd_values(place):
    """Puts each odd value in turn into each field of a payload, and yields how deep that field is."""
    for name, value in place.items():
        for odd in ODD_VALUES if "_url" not in name else ():
            place[name] = odd
            yield 0
        place[name] = value
        if isinstance(value, dict):
            yield from (depth + 1 for depth in with_odd_values(value))


def test_a_payload_with_any_value_anywhere_is_read_or_refused(parts):
    pull = parts.github.propose(parts.repo, "bob", "A", {}, labels=["ai-review"])
    parts.github.review_comment(parts.github.review(pull, "bob", "Text"), "Text", "a", 1, "@@")
    parts.say("bob", "Text")
    for hook in parts.github.take_hooks():
        payload = json.loads(hook.body)
        for depth in with_odd_values(payload):
            body = msgspec.json.encode(payload)
            with suppress(GhconvError):
                if depth == 0:  # A saved delivery is known by its outermost fields.
                    body = read_saved(body.decode(), hook.event).payload
                assert read_event(hook.event, body).event == hook.event
