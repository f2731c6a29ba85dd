"""What to do with a message, and why."""

from dataclasses import replace

from ghconv.commands.parsing import MOST_COMMANDS, Reading, read_comment
from ghconv.domain.commands import REVIEW
from ghconv.domain.messages import Action, Kind, Message, Verdict
from ghconv.domain.people import GHOST, Role, Standing
from ghconv.markdown.mention import mentions

LONGEST_COMMENT = 262_144
_READ_OF_A_STRANGER = 9000


def screen(message: Message, *, ours: bool, allowed: bool, lifecycle_as_context: bool) -> Verdict | None:
    """The gates that need no lookup of a role, in order. `None` passes the message on."""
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
    if message.kind is Kind.REVIEW and not message.body.strip():
        return Verdict(Action.IGNORE, "a review with no text of its own")
    if message.kind.is_lifecycle and not lifecycle_as_context:
        return Verdict(Action.IGNORE, "lifecycle_as_context is off")
    return None


def not_allowed(repo: str) -> str:
    return f"{repo} is not in allowed_repos"


def is_review_label(label: str, review_label: str) -> bool:
    return bool(review_label) and label.strip().casefold() == review_label.casefold()


def decide_review(message: Message, *, labelled_before: bool) -> Verdict:
    """Neither needs a role: labelling takes triage rights, and a request was checked at its origin."""
    if message.kind is Kind.REQUEST:
        return Verdict(Action.ANSWER, f"{message.author.login} asked for a review", (REVIEW,), question=False)
    if labelled_before:
        return Verdict(
            Action.IGNORE, "the label starts one review of a pull request, and it has; use /review"
        )
    return Verdict(
        Action.ANSWER, f"{message.author.login} added the label {message.body}", (REVIEW,), question=False
    )


def read_message(message: Message, name: str, role: Role) -> Reading:
    """Of a stranger's text only the beginning is read, since all that hangs on it is a refusal."""
    reading = read_comment(message.body if role.may_ask else message.body[:_READ_OF_A_STRANGER], name)
    in_title = message.kind is Kind.OPENED and mentions(message.thread.title, name)
    return replace(reading, asks=True) if in_title else reading


def decide(
    message: Message,
    standing: Standing,
    reading: Reading,
    *,
    unasked: str | None,
    edited: bool,
) -> Verdict:
    """`unasked` is why it would be answered with no mention, if it would."""
    addressed = reading.addressed
    who = f"{message.author.login} {standing.reason}"
    if standing.role is Role.UNKNOWN:
        # An outage must neither tell a member that they are a stranger, nor let a stranger in.
        return Verdict(Action.WAIT, who)
    if not standing.role.may_ask:
        refuse = addressed and not message.transferred
        return Verdict(Action.REFUSE if refuse else Action.IGNORE, f"a {standing.role}: {who}")
    if message.kind.is_lifecycle:
        return Verdict(Action.NOTE, f"{message.kind} is context only")
    if message.transferred:
        return Verdict(Action.NOTE, "written before the issue was transferred here")
    if addressed:
        question = reading.asks or bool(unasked and reading.says_more)
        commands = () if edited else reading.commands[:MOST_COMMANDS]
        report = _left_undone(reading, question=question, edited=edited)
        return Verdict(Action.ANSWER, f"the bot was addressed, and {who}", commands, question, report)
    if unasked:
        return Verdict(Action.ANSWER, f"{unasked}, and {who}")
    return Verdict(Action.NOTE, "the bot is not mentioned outside code, quotations and hidden text")


def _left_undone(reading: Reading, *, question: bool, edited: bool) -> str:
    """What the reply must say, so that no part of a comment is dropped without a word."""
    if edited and reading.commands:
        return "This comment was edited, and an edit runs no command. Write the command in a new comment."
    if len(reading.commands) > MOST_COMMANDS:
        return f"I ran only the first {MOST_COMMANDS} commands. Write the others in a new comment."
    # A review is told the whole comment, which may say what to look at.
    if reading.says_more and not question and REVIEW.name not in (c.name for c in reading.commands):
        return "The other lines of your comment do not mention me, so I did not act on them."
    return ""
