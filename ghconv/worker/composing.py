from collections.abc import Collection

from ghconv.domain.effects import Effect, Purpose, effect_key
from ghconv.domain.messages import Message
from ghconv.rules.marker import MARKER_LENGTH
from ghconv.rules.outgoing import fit
from ghconv.settings import Settings


def compose(
    purpose: Purpose, text: str, message: Message, settings: Settings, people: Collection[str] = ()
) -> Effect:
    """Every post is made here: cleaned, and short enough to take its marker."""
    body = fit(
        text,
        settings.max_comment_length - MARKER_LENGTH,
        may_ping={message.author.login, *people},
        secrets=settings.secrets(),
    )
    return Effect(effect_key(purpose, message), purpose, body)
