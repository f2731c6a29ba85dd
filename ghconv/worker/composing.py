from collections.abc import Collection, Sequence

from ghconv.approvals import showing as arguments
from ghconv.domain.effects import Effect
from ghconv.domain.messages import Message, StoredMessage
from ghconv.domain.posts import Post, Purpose, post_key
from ghconv.markdown.cleaning import beside, fenced, fit
from ghconv.markdown.marker import MARKER_LENGTH
from ghconv.offloading import off_loop
from ghconv.redaction import conceal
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
    crew: Crew,
    stored: StoredMessage,
    purpose: Purpose,
    text: str,
    people: Collection[str] = (),
    only_host: str | None = None,
) -> tuple[Post, list[str]]:
    """The text, between code's own words: what its commands did, and what its turn left waiting.

    Also returns the ids of the approvals that are shown whole.
    """
    message, waiting = stored.message, await crew.store.effects.waiting(stored.thread_id)
    new = [effect for effect in waiting if effect.key.startswith(f"{message.key}:")]
    settings, name = crew.live.for_repo(message.thread.repo.name), await crew.bot.name()

    def write() -> tuple[str, list[str]]:
        # Only code names an approval, so the model cannot pass one off as something else.
        whole = after_report(stored, conceal(text, [effect.id for effect in waiting]))
        return _body(whole, settings, {message.author.login, name, *people}, only_host, new, name)

    body, shown = await off_loop(write)
    return Post(post_key(purpose, message), purpose, body), shown


def after_report(stored: StoredMessage, text: str) -> str:
    return "\n\n".join(filter(None, [stored.report, text]))


def _body(
    text: str,
    settings: Settings,
    people: Collection[str],
    only_host: str | None,
    approvals: Sequence[Effect],
    name: str,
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
    body = fit(text, room, may_ping=people, secrets=settings.secrets(), only_host=only_host)
    return beside(body, "\n\n".join(blocks)) if blocks else body, shown


def _room(settings: Settings) -> int:
    return settings.max_comment_length - MARKER_LENGTH
