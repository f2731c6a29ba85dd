"""Why a comment, review, issue or pull request was answered or was not. Nothing is written."""

from dataclasses import dataclass, replace

from ghconv.db.opening import has_store, open_store
from ghconv.domain.errors import GhconvError, UsageError
from ghconv.domain.messages import Kind, Message, comment_at
from ghconv.domain.sessions import Exchange
from ghconv.domain.threads import ThreadRef
from ghconv.edits.reviser import read_thread
from ghconv.github import connect
from ghconv.intake.cursors import Cursor, Cursors
from ghconv.ops.advice import SystemState, advice, verdict_advice, why_unheard
from ghconv.ops.replay import rehearse, take_up
from ghconv.ops.sessions import Sessions
from ghconv.ops.status import Overview, workers
from ghconv.settings import Settings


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
    around = SystemState(None, await workers(settings), settings.handle or "the-bot")
    heard: list[Exchange] = []
    cursors: list[Cursor] = []
    if has_store(settings):
        with open_store(settings) as database:
            around, sessions = replace(around, status=await Overview(database).status()), Sessions(database)
            cursors = await Cursors(database).all()
            if session := await sessions.find(ref):
                heard = await sessions.exchanges(session.thread_id)
            elif renamed := await sessions.exchange(
                f"{kind}:{number}"
            ):  # Its repository may have a new name.
                heard = [renamed]
    exchange = next((e for e in heard if (e.entry.kind, e.entry.github_id) == (kind, number)), None)
    others = tuple(other for other in heard if other is not exchange) if kind is Kind.OPENED else ()
    if exchange:
        return Explanation(exchange, None, advice(exchange.entry, around), others)

    message = await _fetch(settings, ref, kind, number)
    async with rehearse(settings, message, with_model=False) as app:
        _, rehearsed = await take_up(app, message)
    cursor = next((each for each in cursors if each.repo.id == message.thread.repo.id), None)
    cause, remedy = why_unheard(message, cursor, around)
    if not settings.allows(message.thread.repo.name):
        cause = "its repository is not in allowed_repos"
    return Explanation(rehearsed, cause, verdict_advice(rehearsed.entry, around.name) or remedy, others)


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
