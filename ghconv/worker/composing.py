from collections.abc import Collection, Sequence

from ghconv.domain.effects import Effect
from ghconv.domain.messages import Message
from ghconv.domain.posts import Post, Purpose, post_key
from ghconv.rules import arguments
from ghconv.rules.marker import MARKER_LENGTH
from ghconv.rules.outgoing import beside, fenced, fit
from ghconv.settings import Settings
from ghconv.worker import texts

_LEAST_TEXT = 30


def compose(
    purpose: Purpose, text: str, message: Message, settings: Settings, people: Collection[str] = ()
) -> Post:
    """Every post is made here: cleaned, and short enough to take its marker."""
    body = fit(text, _room(settings), may_ping={message.author.login, *people}, secrets=settings.secrets())
    return Post(post_key(purpose, message), purpose, body)


def compose_notice(message: Message, why: str, settings: Settings) -> Post:
    return compose(
        Purpose.NOTICE, texts.NOTICE.format(login=message.author.login, why=why), message, settings
    )


def compose_reply(
    text: str,
    message: Message,
    settings: Settings,
    people: Collection[str],
    approvals: Sequence[Effect],
    name: str,
) -> tuple[Post, list[str]]:
    """The model's text, with what waits for approval in code's own words.

    Also the ids that are shown whole.
    """
    room, blocks, shown = _room(settings), [], []
    for effect in approvals:
        facts = {"tool": effect.tool, "id": effect.id, "why": effect.waits_because, "name": name}
        block = texts.APPROVAL.format(**facts, arguments=fenced(arguments.shown(effect.operation)))
        if len(block) < room - _room(settings) // 10:
            shown.append(effect.id)
        else:
            block = texts.APPROVAL_TOO_LONG.format(**facts)
        if len(block) + _LEAST_TEXT < room:
            blocks.append(block)
            room -= len(block) + 10
    body = fit(text, room, may_ping={message.author.login, name, *people}, secrets=settings.secrets())
    body = beside(body, "\n\n".join(blocks)) if blocks else body
    return Post(post_key(Purpose.REPLY, message), Purpose.REPLY, body), shown


def _room(settings: Settings) -> int:
    return settings.max_comment_length - MARKER_LENGTH
