"""Why a comment, review, issue or pull request was answered or was not. Nothing is written."""

from dataclasses import dataclass, replace

from ghconv.app import state
from ghconv.app.replaying import replay_message
from ghconv.domain.cursors import Cursor
from ghconv.domain.deliveries import Event
from ghconv.domain.errors import GhconvError, UsageError
from ghconv.domain.messages import Kind, Message, comment_at
from ghconv.domain.sessions import Exchange
from ghconv.domain.threads import ThreadRef
from ghconv.github import connect
from ghconv.ops.advice import Surroundings, advice, verdict_advice, why_unheard
from ghconv.settings import Settings
from ghconv.worker.revising import read_thread


@dataclass(frozen=True)
class Explanation:
    exchange: Exchange
    """For one that was not heard, what would have happened."""
    unheard_because: str | None
    advice: str
    others: tuple[Exchange, ...] = ()
    """For a whole thread, all else that was heard in it."""


async def explain(settings: Settings, ref: ThreadRef, url: str) -> Explanation:
    kind, number = _target(url, ref)
    around = Surroundings(None, await state.workers(settings), settings.handle or "the-bot")
    heard: list[Exchange] = []
    cursors: list[Cursor] = []
    if state.has_store(settings):
        with state.open_store(settings) as store:
            around, cursors = replace(around, status=await store.overview.status()), await store.cursors.all()
            if session := await store.sessions.find(ref):
                heard = await store.sessions.exchanges(session.thread_id)
            elif kind is not Kind.OPENED:  # Its repository may have been renamed since.
                heard = await store.sessions.exchanges_of(f"{kind}:{number}")
    exchange = next(
        (e for e in heard if (e.stored.message.kind, e.stored.message.id) == (kind, number)), None
    )
    others = tuple(other for other in heard if other is not exchange) if kind is Kind.OPENED else ()
    if exchange:
        return Explanation(exchange, None, advice(exchange.stored, around), others)

    message = await _fetch(settings, ref, kind, number)
    rehearsal = await replay_message(settings, Event("why"), message, post=False, with_model=False)
    assert rehearsal.exchange
    cursor = next((each for each in cursors if each.repo.id == message.thread.repo.id), None)
    cause, remedy = why_unheard(message, cursor, around)
    if not settings.allows(message.thread.repo.name):
        cause = "its repository is not in allowed_repos"
    return Explanation(
        rehearsal.exchange, cause, verdict_advice(rehearsal.exchange.stored, around.name) or remedy, others
    )


def _target(url: str, ref: ThreadRef) -> tuple[Kind, int]:
    fragment = url.strip().partition("#")[2] if "://" in url else ""
    if not fragment or fragment.startswith("issue-"):
        return Kind.OPENED, ref.number
    if comment := comment_at(url.strip()):
        return comment
    raise UsageError(f'#{fragment} is no comment or review. Use "Copy link" in the comment\'s menu.')


async def _fetch(settings: Settings, ref: ThreadRef, kind: Kind, number: int) -> Message:
    async with connect(settings, patience=5) as github:
        repo, issue = await github.repo(ref.repo), await github.issue(ref)
        if kind is Kind.OPENED:
            return issue.opening(repo)
        for comment in (await read_thread(github, issue.thread(repo))).comments:
            if (comment.kind, comment.id) == (kind, number):
                return comment
    raise GhconvError(
        f"ghconv never heard it, and {ref} does not have it now. It was deleted, or is still a draft."
    )
