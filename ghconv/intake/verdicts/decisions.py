"""Says what to do with a message, and why. Every function here is pure."""

from collections.abc import Sequence, Set
from datetime import timedelta

from ghconv.domain.events import Action, Event, Ground, Verdict
from ghconv.domain.messages import Comment, Kind, Message
from ghconv.domain.people import GHOST, Person, Role, Standing
from ghconv.intake.verdicts.hooks import Decision, Reaction, ReadComment
from ghconv.text.marker import marker_in

LONGEST_COMMENT = 262_144
_READ_OF_A_STRANGER = 9000
_RECENT = timedelta(minutes=15)


def for_rules_alone(happening: str) -> Decision:
    """Decides an event in which nobody asks for anything, so that only a rule can act on it."""
    return Decision(Verdict(Action.IGNORE, "no rule is for it"), happening=happening)


def with_reactions(decision: Decision, reactions: Sequence[Reaction]) -> Verdict:
    """Adds what the event has set off to the verdict on what a person may have asked."""
    verdict, reasons = decision.verdict, [reaction.reason for reaction in reactions]
    any_set_off = any(reaction.task for reaction in reactions)
    if decision.happening is not None:
        parts = [decision.happening, *(reasons or [verdict.reason])]
    elif any_set_off and verdict.action in (Action.IGNORE, Action.NOTE):
        parts = [*reasons, f"it is no request ({verdict.reason})"]
    else:
        parts = [verdict.reason, *reasons]
    action = Action.ANSWER if any_set_off and verdict.action is not Action.REFUSE else verdict.action
    return Verdict(
        action,
        "; ".join(filter(None, parts)),
        verdict.ground,
        was_declined=bool(reactions) and not any_set_off,
    )


def screen(message: Message, *, ours: bool, allowed: bool, lifecycle_as_context: bool) -> Verdict | None:
    """Makes the checks that need no lookup of a role, in order. `None` passes the message on."""
    if message.author.is_bot:
        return Verdict(Action.IGNORE, f"written by a bot, {message.author.login}")
    if ours:
        return Verdict(Action.IGNORE, "written by ghconv itself", Ground.OWN_TEXT)
    if not allowed:
        return Verdict.repo_not_allowed(message.thread.repo.name)
    if message.author == GHOST:
        return Verdict(Action.IGNORE, "its author's account was deleted")
    if len(message.body) > LONGEST_COMMENT:
        return Verdict(Action.IGNORE, f"over {LONGEST_COMMENT} characters, which is more than GitHub holds")
    if message.thread.is_discussion and message.kind not in (Kind.OPENED, Kind.DISCUSSION_COMMENT):
        return Verdict(Action.IGNORE, "it is in an issue whose number is now a discussion's")
    if message.kind is Kind.REVIEW and not message.body.strip():
        return Verdict(Action.IGNORE, "a review with no text of its own")
    if message.kind.is_lifecycle and not lifecycle_as_context:
        return Verdict(Action.IGNORE, "lifecycle_as_context is off")
    return None


def words_to_read(message: Message, role: Role) -> str:
    """Returns the part of a text that is parsed. Of a stranger's it is the start: only a refusal follows."""
    return message.body if role.may_ask else message.body[:_READ_OF_A_STRANGER]


def decide(
    message: Message,
    standing: Standing,
    parsed: ReadComment,
    *,
    unasked: str | None,
    edited: bool,
    is_old: bool,
) -> Decision:
    """Decides by the author's role. `unasked` is why it would be answered with no mention, if it would.

    `is_old` says that it came here with its thread, and was dealt with before that.
    """
    role, who = standing.role, f"{message.author.login} {standing.reason}"
    if role is Role.UNKNOWN:
        # An outage must neither tell a member that they are a stranger, nor let a stranger in.
        return Decision(Verdict(Action.WAIT, who))
    if not role.may_ask:
        action = Action.REFUSE if parsed.addressed and not message.transferred else Action.IGNORE
        return Decision(Verdict(action, f"a {role}: {who}"), role)
    if message.kind.is_lifecycle:
        return Decision(Verdict(Action.NOTE, f"{message.kind} is context only"), role)
    if is_old:
        return Decision(
            Verdict(Action.NOTE, f"written before the {message.thread.noun} was transferred here"), role
        )
    if not (parsed.addressed or unasked):
        why = "the bot is not mentioned outside code, quotations and hidden text"
        return Decision(Verdict(Action.NOTE, why), role)
    is_only_commands = parsed.has_commands and not parsed.says_more
    question = parsed.asks or (unasked is not None and not is_only_commands)
    work = parsed.plan(role=role, question=question, edited=edited)
    cause = "the bot was addressed" if parsed.addressed else unasked
    return Decision(Verdict(Action.ANSWER, f"{cause}, and {who}"), role, work)


def is_unanswered(
    event: Event, comments: Sequence[Comment], me: Person, known_markers: Set[str], *, addressed: bool
) -> bool:
    """Says whether a text that came here with its thread still needs an answer.

    It was never heard before, so any later post of ours that the session does not know counts as its answer.
    A text that does not address the bot counts only if it is recent or the last, or else each remark in a
    long thread would get an answer.
    """
    request = event.message
    later = [comment for comment in comments if _follows(comment, request)]
    if later and not addressed and event.stored_at - request.created_at > _RECENT:
        return False
    markers = {marker_in(comment.body) for comment in later if comment.author.is_same(me)} - {None}
    return markers <= known_markers


def _follows(comment: Comment, request: Message) -> bool:
    return request.kind is Kind.OPENED or (comment.created_at, comment.id) > (request.created_at, request.id)
