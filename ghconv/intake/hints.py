"""Follows a webhook that only hints at what has happened, once it is safely stored."""

from ghconv.domain.errors import GitHubError, NoVerdictYetError
from ghconv.domain.events import Action, Event, Verdict
from ghconv.domain.messages import Message
from ghconv.engine.events import Events
from ghconv.github import GitHub
from ghconv.intake.receiving import as_stored, reason_to_drop
from ghconv.settings import Settings


async def messages_behind(hint: Message, github: GitHub, settings: Settings) -> list[Message]:
    """Returns the messages that a fuller webhook would have brought, but for those that are dropped."""
    found = (as_stored(message, settings) for message in await github.follow_hint(hint))
    return [message for message in found if not reason_to_drop(message, settings)]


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
