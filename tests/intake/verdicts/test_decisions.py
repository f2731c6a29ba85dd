import json
from dataclasses import replace
from datetime import timedelta

import pytest

from ghconv.domain.messages import Kind
from ghconv.domain.people import GHOST, Person, Role, Standing
from ghconv.domain.tasks import Work
from ghconv.github.events import read_event
from ghconv.intake.admission import sort_payload
from ghconv.intake.deliveries import Deliveries, read_saved
from ghconv.intake.signature import sign
from ghconv.intake.verdicts.decisions import decide, is_unanswered, screen, words_to_read
from ghconv.intake.verdicts.hooks import ReadComment
from ghconv.text.marker import marked, marker_for
from tests.support.listener import post
from tests.support.openapi import SHARED
from tests.support.project import SECRET
from tests.support.values import ALICE, MORNING, a_message, a_thread, an_event, some_settings

HELPER = Person("helper", 9)
MENTION = ReadComment(asks=True, has_commands=False, says_more=False, plan=lambda **_: Work(kind="turn"))
REMARK = replace(MENTION, asks=False, says_more=True)


def screened(message, *, ours=False, allowed=True, lifecycle_as_context=True):
    return screen(message, ours=ours, allowed=allowed, lifecycle_as_context=lifecycle_as_context)


def decided(message, role, parsed, *, unasked=None):
    standing = Standing(role, "has some role")
    return decide(message, standing, parsed, unasked=unasked, edited=False, is_old=message.transferred)


@pytest.mark.parametrize(
    ("message", "facts", "reason"),
    [
        (a_message(author=Person("ci[bot]", 8, is_bot=True)), {}, "written by a bot"),
        (a_message(), {"ours": True}, "written by ghconv itself"),
        (a_message(), {"allowed": False}, "not in allowed_repos"),
        (a_message(author=GHOST), {}, "account was deleted"),
        (a_message("@helper " + "[" * 300_000), {}, "over 262144 characters"),
        (a_message(thread=a_thread(category="Q&A")), {}, "whose number is now a discussion's"),
        (a_message(" ", kind=Kind.REVIEW), {}, "a review with no text"),
        (a_message("", kind=Kind.CLOSED), {"lifecycle_as_context": False}, "lifecycle_as_context is off"),
    ],
)
def test_what_is_ignored_before_any_role_is_looked_up(message, facts, reason):
    verdict = screened(message, **facts)
    assert verdict.action == "ignore"
    assert reason in verdict.reason


@pytest.mark.parametrize(
    ("role", "parsed", "changes", "action"),
    [
        pytest.param(Role.MEMBER, MENTION, {}, "answer", id="a member asks"),
        pytest.param(Role.VISITOR, MENTION, {}, "answer", id="a visitor asks"),
        pytest.param(Role.MEMBER, REMARK, {}, "note", id="a member remarks"),
        pytest.param(Role.MEMBER, REMARK, {"kind": Kind.CLOSED}, "note", id="a member closes"),
        pytest.param(Role.MEMBER, MENTION, {"transferred": True}, "note", id="a member asked elsewhere"),
        pytest.param(Role.STRANGER, MENTION, {}, "refuse", id="a stranger asks"),
        pytest.param(Role.VIEWER, MENTION, {}, "refuse", id="a viewer asks"),
        pytest.param(Role.STRANGER, REMARK, {}, "ignore", id="a stranger remarks"),
        pytest.param(
            Role.STRANGER, MENTION, {"transferred": True}, "ignore", id="a stranger asked elsewhere"
        ),
        pytest.param(Role.UNKNOWN, MENTION, {}, "wait", id="the lookup is down"),
    ],
)
def test_who_gets_an_answer(role, parsed, changes, action):
    decision = decided(a_message(**changes), role, parsed)
    assert decision.verdict.action == action
    assert (decision.work is not None) == (action == "answer")


@pytest.mark.parametrize(("role", "read"), [(Role.MEMBER, 20_000), (Role.STRANGER, 9000)])
def test_only_the_start_of_a_strangers_text_is_read(role, read):
    assert len(words_to_read(a_message("a" * 20_000), role)) == read


@pytest.mark.parametrize(
    ("follower", "addressed", "hours", "needs_an_answer"),
    [
        pytest.param(None, False, 2, True, id="the last remark"),
        pytest.param((ALICE, "More."), False, 2, False, id="an old remark that is not the last"),
        pytest.param((ALICE, "More."), False, 0, True, id="a recent remark"),
        pytest.param((ALICE, "More."), True, 2, True, id="an old request"),
        pytest.param((HELPER, marked("Done.", "elsewhere")), True, 0, False, id="answered where it was"),
        pytest.param((HELPER, marked("Done.", "here")), True, 0, True, id="the answer to something else"),
        pytest.param((ALICE, marked("Done.", "elsewhere")), True, 0, True, id="a person has copied a marker"),
    ],
)
def test_whether_a_text_that_came_with_its_thread_needs_an_answer(
    follower, addressed, hours, needs_an_answer
):
    event = an_event(stored_at=MORNING + timedelta(hours=hours))
    comments = [event.message]
    if follower:
        author, body = follower
        comments.append(a_message(body, author=author, id=event.message.id + 1))
    known = {marker_for("here")}
    assert is_unanswered(event, comments, HELPER, known, addressed=addressed) == needs_an_answer


EXAMPLES = sorted((SHARED / "webhooks").glob("*/*.json"))
EXAMPLE_SETTINGS = some_settings(allowed_repos=["codertocat/*", "octocoders/*"])
REQUESTS = {
    "issues/opened",
    "pull_request/opened",
    "issue_comment/created",
    "pull_request_review_comment/created",
    "discussion_comment/created",
}
# The example of a new discussion is an issue that is being converted.
CONTEXT = {"issues/reopened", "pull_request/closed", "pull_request/reopened", "discussion/created"}


def expected_of(path, payload):
    kind = f"{path.parent.name}/{payload.get('action')}"
    if kind in CONTEXT or (kind in REQUESTS and "transfer" in path.name):
        return "note"
    if kind in REQUESTS:
        return "answer"
    if kind.endswith("/deleted") or (kind.endswith("/edited") and payload.get("changes")):
        return "followed"
    return "ignore" if kind == "pull_request_review/submitted" else "dropped"  # Those reviews have no text.


def outcome_of(event, payload):
    message, dropped = sort_payload(read_event(event, payload, "helper"), EXAMPLE_SETTINGS)
    if dropped:
        return "dropped"
    if message.revision:
        return "followed"
    verdict = screened(message) or decided(message, Role.MEMBER, REMARK, unasked="it always responds").verdict
    return verdict.action


needs_examples = pytest.mark.skipif(not EXAMPLES, reason="GitHub's example payloads in ../shared are absent")


@needs_examples
@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_githubs_example_payloads(path):
    event, payload = path.parent.name, path.read_bytes()
    expected = expected_of(path, json.loads(payload))
    assert outcome_of(event, payload) == expected
    if expected != "dropped":
        assert read_saved(payload.decode()).event == event


@needs_examples
async def test_the_webhook_stores_each_of_githubs_examples_that_is_not_dropped(webhook_with, store):
    webhook = webhook_with(allowed_repos=EXAMPLE_SETTINGS.allowed_repos)
    for number, path in enumerate(path for path in EXAMPLES if path.parent.name != "ping"):
        body = path.read_bytes()
        headers = {
            "Content-Type": "application/json",
            "X-GitHub-Delivery": f"example-{number}",
            "X-GitHub-Event": path.parent.name,
            "X-Hub-Signature-256": sign(SECRET, body),
        }
        await post(webhook, [body], headers)
        _, key = await Deliveries(store).get(f"example-{number}")  # Several examples are of one event.
        assert (key is None) == (expected_of(path, json.loads(body)) == "dropped"), path
