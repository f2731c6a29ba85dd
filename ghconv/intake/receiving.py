"""Says whether what has arrived is kept or dropped. Serving, sweeping and replaying share this."""

from dataclasses import replace

from ghconv.domain.events import ParsedPayload
from ghconv.domain.messages import Kind, Message
from ghconv.domain.threads import Thread, not_allowed
from ghconv.settings import Settings
from ghconv.settings.rules import On

_RULE_EVENTS = {
    Kind.READY: On.PULL_REQUEST_OPENED,
    Kind.PUSHED: On.PULL_REQUEST_PUSHED,
    Kind.LABELED: On.LABEL_ADDED,
    Kind.LABEL_ADDED: On.LABEL_ADDED,
    Kind.ASSIGNED: On.ASSIGNED,
    Kind.WORKFLOW_FAILED: On.CI_FAILED,
    Kind.CI_FAILED: On.CI_FAILED,
    Kind.SCHEDULED: On.SCHEDULE,
}


def sort_payload(payload: ParsedPayload, settings: Settings) -> tuple[Message | None, str | None]:
    """Returns a payload's message as it is stored, and why it is dropped, if it is."""
    if payload.message is None:
        return None, f"ghconv does not act on {payload}"
    message = as_stored(payload.message, settings)
    return message, reason_to_drop(message, settings)


def as_stored(message: Message, settings: Settings) -> Message:
    """The review label counts once for each pull request, and any other each time that it is added."""
    if message.kind is not Kind.LABELED:
        return message
    review_label = settings.for_repo(message.thread.repo.name).review_label
    starts_a_review = message.thread.is_pull and is_same_label(message.body, review_label)
    return message if starts_a_review else replace(message, kind=Kind.LABEL_ADDED)


def reason_to_drop(message: Message, settings: Settings) -> str | None:
    if not settings.allows(repo := message.thread.repo.name):
        return not_allowed(repo)
    is_about_ci = message.kind is Kind.HINT and not message.thread.number
    if not (message.kind.is_for_rules or is_about_ci):
        return None
    event = On.CI_FAILED if is_about_ci else rule_event(message)
    rules = settings.rules_for(event, repo) if event else []
    if message.kind is Kind.LABEL_ADDED and not any(
        is_same_label(message.body, rule.label) for rule in rules
    ):
        return f"the label {message.body[:50]} is not review_label on a pull request, or the label of a rule"
    return None if rules else f"no rule for {repo} has the event {event}"


def rule_event(message: Message) -> On | None:
    """Returns the event of the rules that a message can set off."""
    if message.kind is Kind.OPENED:
        return opening_event(message.thread)
    return _RULE_EVENTS.get(message.kind)


def opening_event(thread: Thread) -> On:
    if thread.is_discussion:
        return On.DISCUSSION_OPENED
    return On.PULL_REQUEST_OPENED if thread.is_pull else On.ISSUE_OPENED


def may_address(message: Message, name: str | None, settings: Settings) -> bool:
    """Takes a quick look, which spares the disk most payloads. The verdict drops the rest that do not."""
    if message.revision:  # The payload of an edit holds the text from before it.
        return False
    if settings.on and (event := rule_event(message)) and settings.rules_for(event, message.thread.repo.name):
        return True
    if message.author.is_bot:
        return False
    said = f"{message.thread.title if message.kind is Kind.OPENED else ''} {message.body}".lower()
    unmentioned = message.kind is Kind.LABELED or message.lane not in (None, message.id)
    if name is None or name.lower() in said or unmentioned:
        return True
    return settings.for_repo(message.thread.repo.name).respond == "always"


def is_same_label(label: str, other: str | None) -> bool:
    return bool(other) and label.strip().casefold() == (other or "").casefold()
