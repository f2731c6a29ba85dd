"""Says whether a webhook's payload is kept or dropped. Serving and replaying share this."""

from ghconv.domain.events import ParsedPayload
from ghconv.domain.messages import Kind, Message
from ghconv.domain.threads import not_allowed
from ghconv.settings import Settings


def reason_to_drop(payload: ParsedPayload, settings: Settings) -> str | None:
    if (message := payload.message) is None:
        return f"ghconv does not act on {payload}"
    if not settings.allows(repo := message.thread.repo.name):
        return not_allowed(repo)
    is_label = message.kind is Kind.LABELED
    if is_label and not is_review_label(message.body, settings.for_repo(repo).review_label):
        return f"the label {message.body[:50]} is not review_label"
    return None


def may_address(message: Message, name: str | None, settings: Settings) -> bool:
    """Takes a quick look, which spares the disk most payloads. The verdict drops the rest that do not."""
    if message.author.is_bot or message.revision:  # The payload of an edit holds the text from before it.
        return False
    said = f"{message.thread.title if message.kind is Kind.OPENED else ''} {message.body}".lower()
    unmentioned = message.kind is Kind.LABELED or message.lane not in (None, message.id)
    if name is None or name.lower() in said or unmentioned:
        return True
    return settings.for_repo(message.thread.repo.name).respond == "always"


def is_review_label(label: str, review_label: str) -> bool:
    return bool(review_label) and label.strip().casefold() == review_label.casefold()
