"""What a webhook's payload comes to. Serving and replaying share this."""

from ghconv.domain.deliveries import Event
from ghconv.rules.verdict import not_allowed
from ghconv.settings import Settings


def reason_to_drop(event: Event, settings: Settings) -> str | None:
    if event.message is None:
        return f"ghconv does not act on {event}"
    if not settings.allows(repo := event.message.thread.repo.name):
        return not_allowed(repo)
    return None
