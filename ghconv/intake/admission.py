"""Says which of the messages that arrive are stored, and as what. Webhook, sweep and replay share this."""

from collections.abc import Iterable
from dataclasses import replace

from ghconv.domain.errors import GitHubError, NoVerdictYetError
from ghconv.domain.events import Action, Event, ParsedPayload, Verdict
from ghconv.domain.messages import Hint, LabelAdded, Message, On, ReviewLabelAdded
from ghconv.domain.threads import not_allowed
from ghconv.engine.events import Events
from ghconv.github import GitHub
from ghconv.settings import Settings


def sort_payload(payload: ParsedPayload, settings: Settings) -> tuple[Message | None, str | None]:
    """Returns a payload's message as it is stored, and why it is dropped, if it is."""
    if payload.message is None and payload.topic and payload.repo:
        if not settings.allows(payload.repo):
            return None, not_allowed(payload.repo)
        return None, f"{payload} is only news for work that waits"
    if payload.message is None:
        return None, f"ghconv does not act on {payload}"
    message = as_stored(payload.message, settings)
    return message, reason_to_drop(message, settings)


def as_stored(message: Message, settings: Settings) -> Message:
    """Tells the review label, which counts once for a pull request, from others, which count each time."""
    what = message.what
    if not isinstance(what, ReviewLabelAdded):
        return message
    review_label = settings.for_repo(message.thread.repo.name).review_label
    if message.thread.is_pull and is_same_label(what.label, review_label):
        return message
    return replace(message, kind=LabelAdded.KIND)


def reason_to_drop(message: Message, settings: Settings) -> str | None:
    repo, what = message.thread.repo.name, message.what
    if not settings.allows(repo):
        return not_allowed(repo)
    event: On | None = None
    if what.IS_ONLY_FOR_RULES:
        event = what.ON
    elif isinstance(what, Hint) and not message.thread.number:  # Only CI is heard of with no thread.
        event = On.CI_FAILED
    if event is None:
        return None
    rules = settings.rules_for(event, repo)
    if isinstance(what, LabelAdded) and not any(is_same_label(what.label, rule.label) for rule in rules):
        return f"the label {what.label[:50]} is not review_label on a pull request, or the label of a rule"
    return None if rules else f"no rule for {repo} has the event {event}"


def admitted(messages: Iterable[Message], settings: Settings) -> list[Message]:
    """Returns the messages as they are stored, without those that are dropped."""
    stored = (as_stored(message, settings) for message in messages)
    return [message for message in stored if not reason_to_drop(message, settings)]


def may_address(message: Message, name: str | None, settings: Settings) -> bool:
    """Guesses whether a message is for the bot, which spares the disk most payloads.

    The verdict drops the payloads of the rest that are not.
    """
    if message.revision:  # The payload of an edit holds the text from before it.
        return False
    repo = message.thread.repo.name
    if settings.on and (event := message.rule_event) and settings.rules_for(event, repo):
        return True
    if message.author.is_bot:
        return False
    needs_no_mention = isinstance(message.what, ReviewLabelAdded) or message.lane not in (None, message.id)
    if name is None or needs_no_mention or name.lower() in message.text.lower():
        return True
    return settings.for_repo(repo).respond == "always"


def is_same_label(label: str, other: str | None) -> bool:
    if not other:
        return False
    return label.strip().casefold() == other.casefold()


async def messages_behind(hint: Message, github: GitHub, settings: Settings) -> list[Message]:
    """Returns the messages that a fuller webhook would have brought, but for those that are dropped."""
    return admitted(await github.follow_hint(hint), settings)


async def pass_on(hint: Event, github: GitHub, events: Events, settings: Settings) -> Verdict:
    """Stores what a hint points to. Each message gets an event, and a verdict, of its own."""
    try:
        found = await messages_behind(hint.message, github, settings)
    except GitHubError as error:
        why = f"what the webhook is about could not be looked up: {error}"
        if error.retryable:
            raise NoVerdictYetError(why) from None
        return Verdict(Action.IGNORE, why)
    await events.append_many(found, hint.source)
    named = ", ".join(dict.fromkeys(message.subject for message in found)) or "nothing that ghconv acts on"
    return Verdict(Action.IGNORE, f"the webhook was only a hint, and led to {named}")
