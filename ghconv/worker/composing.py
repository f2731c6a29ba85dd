import asyncio
from collections.abc import Collection, Sequence

from ghconv.domain.effects import Effect
from ghconv.domain.messages import Message, StoredMessage
from ghconv.domain.posts import Post, Purpose, post_key
from ghconv.rules import arguments
from ghconv.rules.marker import MARKER_LENGTH
from ghconv.rules.outgoing import beside, fenced, fit
from ghconv.rules.secrets import conceal
from ghconv.settings import Settings
from ghconv.worker import texts
from ghconv.worker.crew import Crew

_LEAST_TEXT = 30


def compose(
    purpose: Purpose, text: str, message: Message, settings: Settings, people: Collection[str] = ()
) -> Post:
    """Every post is made here: cleaned, and short enough to take its marker."""
    body = fit(text, _room(settings), may_ping={message.author.login, *people}, secrets=settings.secrets())
    return Post(post_key(purpose, message), purpose, body)


def notice_text(message: Message, why: str) -> str:
    return texts.NOTICE.format(asker=texts.address(message.author), why=why)


async def with_approvals(
    crew: Crew, stored: StoredMessage, purpose: Purpose, text: str, people: Collection[str] = ()
) -> tuple[Post, list[str]]:
    """The text, and in code's own words what its turn left waiting. Also the ids that are shown whole."""
    message, waiting = stored.message, await crew.store.effects.waiting(stored.thread_id)
    # Only code names an approval, so the model cannot pass one off as something else.
    text = conceal(text, [effect.id for effect in waiting])
    new = [effect for effect in waiting if effect.key.startswith(f"{message.key}:")]
    settings, name = crew.live.for_repo(message.thread.repo.name), await crew.bot.name()
    # A long text takes a while to parse, and the webhook shares this loop.
    body, shown = await asyncio.to_thread(
        _body, text, settings, {message.author.login, name, *people}, new, name
    )
    return Post(post_key(purpose, message), purpose, body), shown


def _body(
    text: str, settings: Settings, people: Collection[str], approvals: Sequence[Effect], name: str
) -> tuple[str, list[str]]:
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
    body = fit(text, room, may_ping=people, secrets=settings.secrets())
    return beside(body, "\n\n".join(blocks)) if blocks else body, shown


def _room(settings: Settings) -> int:
    return settings.max_comment_length - MARKER_LENGTH
