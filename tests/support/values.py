"""Builds plain values for tables. Each has usual fields, and a case names only those that matter to it."""

from dataclasses import replace
from datetime import UTC, datetime

from ghconv.app import FEATURES
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.events import Event, EventState, Tries
from ghconv.domain.issues import Issue
from ghconv.domain.messages import Kind, Message
from ghconv.domain.people import Person, Principal, PrincipalKind, Role
from ghconv.domain.pulls import PullRequest
from ghconv.domain.tasks import Task, TaskState, Work
from ghconv.domain.threads import Repo
from ghconv.features.commands.table import CommandTable
from ghconv.settings.load import settings_from
from ghconv.settings.sources import SettingsSource

MORNING = datetime(2026, 11, 4, 6, 10, 5, tzinfo=UTC)
"""The time at which a test that moves the clock begins."""
COMMANDS = CommandTable(command for feature in FEATURES for command in feature.commands)
ALICE, BOB, MALLORY = Person("alice", 1), Person("bob", 2), Person("mallory", 3)
KEY = "ghp_" + "a1B2" * 9
PEM = "-----BEGIN PRIVATE KEY-----\n" + ("MIIEvQ1x" * 8 + "\n") * 4 + "-----END PRIVATE KEY-----\n"
"""`KEY` and `PEM` have the shapes of real secrets."""


def some_settings(**values):
    """Takes the values as a settings file would have them."""
    usual = {"handle": "helper", "allowed_repos": ["acme/widgets"]}
    return settings_from([SettingsSource("the test", usual | values)])


def a_repo(**changes):
    return replace(Repo(id=1001, name="acme/widgets", private=False, default_branch="main"), **changes)


def a_thread(**changes):
    return replace(an_issue().thread(a_repo()), **changes)


def an_issue(**changes):
    usual = Issue(
        number=1,
        title="The build fails",
        body="It stops at step three.",
        author=ALICE,
        is_pull=False,
        state="open",
        state_reason=None,
        labels=(),
        assignees=(),
        url="https://github.com/acme/widgets/issues/1",
        created_at=MORNING,
        updated_at=MORNING,
        closed_at=None,
    )
    return replace(usual, **changes)


def a_pull(**changes):
    usual = PullRequest(
        number=2,
        title="A change",
        body="",
        author=ALICE,
        state="open",
        draft=False,
        head="change",
        head_sha="a" * 40,
        base="main",
        from_fork=False,
        labels=(),
        changed_files=1,
        url="https://github.com/acme/widgets/pull/2",
        created_at=MORNING,
    )
    return replace(usual, **changes)


def a_message(body="@helper why?", **changes):
    usual = Message(
        kind=Kind.COMMENT, id=2001, author=ALICE, body=body, created_at=MORNING, thread=a_thread()
    )
    return replace(usual, **changes)


def an_event(**changes):
    usual = Event(
        id=1,
        thread_id=1,
        message=a_message(),
        source="webhook",
        stored_at=MORNING,
        state=EventState.STORED,
        verdict=None,
        role=None,
        version=0,
        tries=Tries(),
        error=None,
        due_at=MORNING,
    )
    return replace(usual, **changes)


def a_principal(role=Role.MEMBER, account=ALICE):
    return Principal(PrincipalKind.PERSON, account, role)


def a_task(**changes):
    event = an_event(state=EventState.DECIDED, role=Role.MEMBER, due_at=None)
    usual = Task(
        id=1,
        key=event.key,
        work=Work(kind="turn"),
        thread_id=1,
        thread=a_thread(),
        lane=None,
        principal=a_principal(),
        event=event,
        source=None,
        stored_at=MORNING,
        state=TaskState.QUEUED,
        version=0,
        attempts=0,
        crashes=0,
        tries=Tries(),
        error=None,
        due_at=MORNING,
        reply_key=None,
    )
    return replace(usual, **changes)


def an_effect(operation, **changes):
    usual = Effect(
        id="0123abcd",
        key="comment:2001:write",
        thread="acme/widgets#1",
        thread_id=1,
        asker="alice",
        tool="a_tool",
        operation=operation,
        shown=False,
        state=EffectState.READY,
        version=0,
        tries=Tries(),
        created_at=MORNING,
        sent_at=None,
        due_at=MORNING,
        decided_by=None,
        outcome=None,
    )
    return replace(usual, **changes)
