"""Says what to do with a message, and why. Every function here is pure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ghconv.domain.events import Action, Verdict
from ghconv.domain.messages import Kind, Message
from ghconv.domain.people import GHOST, Role, Standing
from ghconv.domain.tasks import Work
from ghconv.domain.threads import not_allowed
from ghconv.features import reviews
from ghconv.features.commands.parsing import MOST_COMMANDS, ParsedComment, parse_comment
from ghconv.features.commands.planning import Orders
from ghconv.features.rules.events import in_a_verdict
from ghconv.text.own_words import mentions

LONGEST_COMMENT = 262_144
_READ_OF_A_STRANGER = 9000


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    role: Role | None = None
    work: Work | None = None


FOR_RULES_ALONE = Decision(Verdict(Action.IGNORE, "no rule is for it"))


def with_rules(verdict: Verdict, message: Message, reasons: Sequence[str], *, any_set_off: bool) -> Verdict:
    """Adds what came of each rule to the verdict on what a person may have asked."""
    if verdict is FOR_RULES_ALONE.verdict:
        parts = [in_a_verdict(message), *(reasons or [verdict.reason])]
    elif any_set_off and verdict.action in (Action.IGNORE, Action.NOTE):
        parts = [*reasons, f"it is no request ({verdict.reason})"]
    else:
        parts = [verdict.reason, *reasons]
    action = Action.ANSWER if any_set_off and verdict.action is not Action.REFUSE else verdict.action
    return Verdict(action, "; ".join(filter(None, parts)))


def screen(message: Message, *, ours: bool, allowed: bool, lifecycle_as_context: bool) -> Verdict | None:
    """Makes the checks that need no lookup of a role, in order. `None` passes the message on."""
    if message.author.is_bot:
        return Verdict(Action.IGNORE, f"written by a bot, {message.author.login}")
    if ours:
        return Verdict(Action.IGNORE, "written by ghconv itself")
    if not allowed:
        return Verdict(Action.IGNORE, not_allowed(message.thread.repo.name))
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


def decide_label(
    message: Message, label: str, standing: Standing | None, *, labelled_before: bool
) -> Decision:
    """The review label needs no role where labelling takes triage rights. There, `standing` is `None`."""
    if standing and not standing.role.trusted:
        action = Action.WAIT if standing.role is Role.UNKNOWN else Action.IGNORE
        return Decision(Verdict(action, f"{message.author.login} added the label, and {standing.reason}"))
    if labelled_before:
        why = "the label starts one review of a pull request, and it has; use /review"
        return Decision(Verdict(Action.IGNORE, why))
    why = f"{message.author.login} added the label {label}"
    return Decision(Verdict(Action.ANSWER, why), work=Work(kind=reviews.KIND))


def read_message(message: Message, name: str, role: Role) -> ParsedComment:
    """Of a stranger's text only the beginning is read, since all that hangs on it is a refusal."""
    parsed = parse_comment(message.body if role.may_ask else message.body[:_READ_OF_A_STRANGER], name)
    in_title = message.kind is Kind.OPENED and mentions(message.thread.title, name)
    return replace(parsed, asks=True) if in_title else parsed


def decide(
    message: Message,
    standing: Standing,
    parsed: ParsedComment,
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
    if parsed.addressed:
        question = parsed.asks or bool(unasked and parsed.says_more)
        orders = Orders(() if edited else parsed.commands[:MOST_COMMANDS], question)
        why, report = "the bot was addressed", _left_undone(parsed, question=question, edited=edited)
    elif unasked:
        orders, why, report = Orders((), question=True), unasked, ""
    else:
        why = "the bot is not mentioned outside code, quotations and hidden text"
        return Decision(Verdict(Action.NOTE, why), role)
    work = orders.as_work(report, role, is_pull=message.thread.is_pull)
    return Decision(Verdict(Action.ANSWER, f"{why}, and {who}"), role, work)


def _left_undone(parsed: ParsedComment, *, question: bool, edited: bool) -> str:
    """Returns what the reply must say, so that no part of a comment is dropped without a word."""
    if edited and parsed.commands:
        return "This comment was edited, and an edit runs no command. Write the command in a new comment."
    if len(parsed.commands) > MOST_COMMANDS:
        return f"I ran only the first {MOST_COMMANDS} commands. Write the others in a new comment."
    # A review is told the whole comment, which may say what to look at.
    if parsed.says_more and not question and "review" not in (c.name for c in parsed.commands):
        return "The other lines of your comment do not mention me, so I did not act on them."
    return ""
