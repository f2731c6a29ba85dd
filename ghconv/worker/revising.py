"""Follows edits and deletions, so that ghconv keeps of a text only what stands on GitHub."""

from contextlib import suppress
from dataclasses import dataclass, replace

from ghconv.access.editors import editors_of, other_editor
from ghconv.domain.errors import GitHubError, PostponedError
from ghconv.domain.messages import (
    Action,
    Kind,
    Message,
    State,
    StoredMessage,
    Verdict,
    edit_of,
    said_in,
)
from ghconv.domain.people import GHOST
from ghconv.domain.sessions import LiveThread
from ghconv.domain.threads import Thread
from ghconv.edits.removal import outdated
from ghconv.github import GitHub
from ghconv.markdown.mention import may_mention
from ghconv.offloading import off_loop, yielding
from ghconv.redaction import redact
from ghconv.worker.crew import Crew

GONE = 410
"""GitHub's status for an issue that was deleted."""


async def read_thread(github: GitHub, thread: Thread, lane: int | None = None) -> LiveThread:
    """It has what came before ghconv, and what ghconv missed."""
    opening = await _opening(github, thread)
    comments = list(await github.comments(thread.ref))
    if thread.is_pull:
        try:
            comments += [*await github.review_comments(thread.ref), *await github.reviews(thread.ref)]
        except GitHubError as error:
            # A token without access to pull requests, or a server without these lists, can still answer in
            # the main comments.
            if lane is not None or error.retryable:
                raise
    return LiveThread(opening, tuple([said_in(opening.thread, c) async for c in yielding(comments)]))


async def _opening(github: GitHub, thread: Thread) -> Message:
    issue = await github.issue(thread.ref)
    if issue.number != thread.number:  # It was transferred, and GitHub has followed it to another repository.
        issue = replace(issue, number=thread.number, title=thread.title, body=thread.body, node_id="")
    return issue.opening(thread.repo)


@dataclass(frozen=True)
class Reviser:
    crew: Crew

    async def hear(self, stored: StoredMessage) -> Verdict:
        """Acts on the news of an edit or a deletion. The verdict says what came of it."""
        store, news = self.crew.store, stored.message
        assert news.revision
        if news.kind is Kind.DELETED and news.revision.kind is Kind.OPENED:
            await self.erase_thread(stored)
            return Verdict(Action.IGNORE, "the issue was deleted, so its session is erased")
        if not (news.revision.adds_mention or await store.copies.holds(news)):
            return Verdict(Action.IGNORE, f"nothing of {news.subject} was kept")
        current = None if news.kind is Kind.DELETED else await self._fetch(news.thread, news.subject)
        erased = await self._revise(news.thread, news.subject, current, None)
        outcome = "what it lost is erased" if erased else "it lost no text"
        if current:
            outcome += await self._answer_if_now_addressed(news, current)
        by = " by someone whom GitHub did not name" if news.author == GHOST else ""
        return Verdict(Action.IGNORE, f"{news.subject} was {news.kind}{by}: {outcome}")

    async def refresh(self, text: Message) -> bool:
        """For a text that arrives after the news of its edit or deletion. Returns whether it changed."""
        current = await self._fetch(text.thread, text.key)
        body = redact(current.body, self.crew.live.current.secrets()) if current else None
        if changed := body is None or body.split() != text.body.split():
            await self._revise(text.thread, text.key, current, None)
        return changed

    async def erase_thread(self, stored: StoredMessage) -> None:
        spared = stored if stored.message.revision else None
        await self.crew.store.forgetting.erase(stored.thread_id, stored.message.thread, spared)
        await self.crew.store.revisions.scrub()

    async def catch_up(self, thread_id: int, live: LiveThread, turn: int | None) -> bool:
        """Applies all that no webhook told of, here and in the threads that the session has read.

        `turn` is the message that is about to be answered. Returns whether anything had changed.
        """
        changed, home = await self._compare(live, turn), live.opening.thread
        for repo, number in await self.crew.store.readings.threads_read(thread_id):
            if (repo.id, number) != (home.repo.id, home.number):
                changed |= await self._compare_other(replace(home, repo=repo, number=number), turn)
        return changed

    async def look_again(self, turn: StoredMessage) -> None:
        """Before a reply is stored: if text was removed while the model ran, the turn loses its hold."""
        # An answer is not thrown away because GitHub is down, or because the turn has begun again too often.
        with suppress(GitHubError, PostponedError):
            await self._compare(
                await read_thread(self.crew.github, turn.message.thread, turn.message.lane), None
            )

    async def _compare_other(self, thread: Thread, turn: int | None) -> bool:
        """One that can no longer be read stays as it was read, unless GitHub says that it was deleted."""
        try:
            issue = await self.crew.github.issue(thread.ref)
            if issue.number != thread.number:
                return False
            return await self._compare(await read_thread(self.crew.github, issue.thread(thread.repo)), turn)
        except GitHubError as error:
            if error.retryable:
                raise
            if error.status != GONE:
                return False
            keys = {copy.key for copy in await self.crew.store.copies.of(thread)}
            return any([await self._revise(thread, key, None, turn) for key in keys])

    async def _compare(self, live: LiveThread, turn: int | None) -> bool:
        store, thread = self.crew.store, live.opening.thread
        copies, standing = await store.copies.of(thread), {text.key: text for text in live.texts}
        # A list can lag, or skip a comment while its pages are turned, so each that it lacks is asked for.
        deleted = []
        for key in {copy.key for copy in copies} - standing.keys():
            try:
                if current := await self._fetch(thread, key):
                    standing[key] = current
                else:
                    deleted.append(key)
            except GitHubError as error:
                if error.retryable:
                    raise
        texts = {key: text.text for key, text in standing.items()}
        edited = await off_loop(outdated, copies, texts, self.crew.live.current.secrets())
        # Recorded first, so that the new text is never taken for unedited.
        await store.inbox.admit_many([edit_of(standing[key], GHOST) for key in edited], "turn")
        for key in (*deleted, *edited):
            await store.revisions.revise(thread, key, standing.get(key), self.crew.github.now(), turn)
        if deleted or edited:
            await store.revisions.scrub()
        return bool(deleted or edited)

    async def _revise(self, thread: Thread, key: str, current: Message | None, turn: int | None) -> bool:
        revisions = self.crew.store.revisions
        erased = await revisions.revise(thread, key, current, self.crew.github.now(), turn)
        await revisions.scrub()
        return erased

    async def _fetch(self, thread: Thread, key: str) -> Message | None:
        kind, _, number = key.partition(":")
        if kind == Kind.OPENED:
            return await _opening(self.crew.github, thread)
        comment = await self.crew.github.comment(thread.ref, Kind(kind), int(number))
        return said_in(thread, comment) if comment else None

    async def _answer_if_now_addressed(self, news: Message, current: Message) -> str:
        """A mention that its author adds by an edit is a request. Returns the end of the verdict's reason."""
        crew, name = self.crew, await self.crew.bot.name()
        added = bool(news.revision and news.revision.adds_mention)
        stored = next(iter(await crew.store.sessions.with_keys([current.key])), None)
        state = stored and stored.state
        is_unanswered = state is State.NOTED or (added and state in (None, State.IGNORED))
        if not (is_unanswered and may_mention(current.text, name)):
            return ""
        if not (added and news.author.is_same(current.author)):
            editors = (await editors_of(crew.github, crew.store, [current]))[current.key]
            if other := other_editor(current, editors):
                return f"; it starts no turn, since {other} edited it"
        if stored:
            await crew.store.revisions.reopen(stored, current)
        else:
            await crew.store.inbox.admit(current, "webhook")
        return "; it may address the bot now, and is decided anew"
