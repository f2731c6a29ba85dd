"""Starts a review: for the review label, for a command, or for the tool `start_review`."""

from sqlalchemy import Connection, select

from ghconv.access.access import Access
from ghconv.agent.tool import Classified, Tool, tool
from ghconv.agent.turn import Turn
from ghconv.db.database import Database
from ghconv.db.rows import has_row
from ghconv.db.tables import events, tasks
from ghconv.domain.events import Action, Event, Verdict
from ghconv.domain.messages import Kind, Message, ReviewLabelAdded
from ghconv.domain.people import PrincipalKind, Role, Standing
from ghconv.domain.tasks import Task, Work
from ghconv.domain.threads import Thread
from ghconv.engine.events import Events
from ghconv.engine.tasks import Tasks
from ghconv.features.issues.labels import is_own_label
from ghconv.features.reviews import KIND
from ghconv.github.forges import forge_at
from ghconv.intake.verdicts.decisions import screen
from ghconv.intake.verdicts.hooks import Decision, looking_up

_ASKED_IN_THE_INBOX = "asked_in_the_inbox"
"""This argument of a review's task is the key of the comment there, whose text can be edited or erased."""


async def request_review(database: Database, parent: Task, pull: Thread) -> None:
    """Queues a review that a tool or a command has asked for, in the pull request or in its inbox."""
    key = f"request:{parent.key}"
    if pull.key == parent.thread.key:
        await Tasks(database).request(key, Work(kind=KIND), pull, parent.principal, "tool", parent)
    else:
        work = Work(kind=KIND, arguments={_ASKED_IN_THE_INBOX: parent.event.key if parent.event else None})
        await Tasks(database).request(key, work, pull, parent.principal, "tool")


async def request_of(database: Database, task: Task) -> Message | None:
    """Returns what has asked for a review, in the pull request or in its inbox."""
    if key := task.work.arguments.get(_ASKED_IN_THE_INBOX):
        found = await Events(database).with_keys([key])
        return found[0].message if found else None
    return task.event.message if task.event else None


@tool()
async def start_review(turn: Turn) -> Classified:
    """Start a full review of this pull request, when a member asks for one. You will not see its findings."""
    assert turn.task and turn.thread
    await request_review(turn.database, turn.task, turn.thread)
    return Classified("The review will start after your answer. Its findings will be held for a person.")


START_REVIEW = start_review.only_named("if asked")


async def in_a_pull_request(turn: Turn) -> list[Tool]:
    """Returns the tools that reviews add to a conversation. A rule reviews only if its settings say so."""
    if turn.task and turn.thread and turn.thread.is_pull and not turn.principal.rule:
        return [START_REVIEW]
    return []


async def judge_label(database: Database, access: Access, event: Event) -> Decision | None:
    """Decides the adding of the review label, and leaves every other event to others."""
    message = event.message
    if not isinstance(message.what, ReviewLabelAdded):
        return None
    repo, label = message.thread.repo, message.what.label
    settings = access.live.for_repo(repo.name)
    with looking_up("the bot's own account"):
        ours = not message.author.is_bot and await is_own_label(database, access, message, label)
    allowed, as_context = settings.is_listed(repo.name), settings.lifecycle_as_context
    if early := screen(message, ours=ours, allowed=allowed, lifecycle_as_context=as_context):
        return Decision(early)
    is_vetted = forge_at(settings.api_url).labels_take_rights
    standing = None if is_vetted else await access.roles.of(message.author, repo, settings)
    labelled_before = await database.read(lambda db: _was_labelled(db, event))
    return decide_label(message, label, standing, labelled_before=labelled_before)


def decide_label(
    message: Message, label: str, standing: Standing | None, *, labelled_before: bool
) -> Decision:
    """Decides by who has added the label. `standing` is `None` where labelling takes triage rights."""
    if standing and not standing.role.trusted:
        action = Action.WAIT if standing.role is Role.UNKNOWN else Action.IGNORE
        return Decision(Verdict(action, f"{message.author.login} added the label, and {standing.reason}"))
    if labelled_before:
        why = "the label starts one review of a pull request, and it has; use /review"
        return Decision(Verdict(Action.IGNORE, why))
    why = f"{message.author.login} added the label {label}"
    return Decision(Verdict(Action.ANSWER, why), work=Work(kind=KIND))


def _was_labelled(db: Connection, event: Event) -> bool:
    labels = select(events.c.id).where(events.c.thread_id == event.thread_id, events.c.kind == Kind.LABELED)
    is_a_persons = tasks.c.principal == PrincipalKind.PERSON
    return has_row(db, tasks, tasks.c.event_id.in_(labels.where(events.c.id != event.id)), is_a_persons)
