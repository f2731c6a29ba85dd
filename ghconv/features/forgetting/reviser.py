"""Follows edits and deletions, so that ghconv keeps of a text only what stands on GitHub."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from ghconv.access.access import Access
from ghconv.access.trust import other_editor
from ghconv.agent.history import Readings
from ghconv.db.database import Database
from ghconv.domain.effects import Purpose
from ghconv.domain.errors import (
    GONE,
    GitHubError,
    NoSuchThreadError,
    PostponedError,
    SupersededError,
    if_found,
)
from ghconv.domain.events import Action, Event, EventState, Verdict
from ghconv.domain.issues import Issue
from ghconv.domain.messages import Deleted, Edited, Message, comment_with_key, edit_of, said_in
from ghconv.domain.people import GHOST, Person
from ghconv.domain.sessions import LiveThread
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Thread, ThreadRef
from ghconv.engine.claim import Claim
from ghconv.engine.events import Events
from ghconv.engine.outcomes import Done
from ghconv.engine.posts import find_ours, find_post
from ghconv.engine.tasks import Tasks
from ghconv.engine.upkeep import progress_key, remove_unknown_progress
from ghconv.event_loop import off_loop, yielding
from ghconv.features.forgetting.copies import Copies
from ghconv.features.forgetting.removal import Copy, outdated, removed_from
from ghconv.features.forgetting.revisions import Revisions
from ghconv.features.forgetting.sessions import Forgetting
from ghconv.github import GitHub
from ghconv.intake.moves import Moves
from ghconv.intake.verdicts.hooks import Decision
from ghconv.text.own_words import may_mention
from ghconv.text.redaction import redact


async def read_thread(github: GitHub, thread: Thread, lane: int | None = None) -> LiveThread:
    """Reads a whole thread from GitHub, which also has what came before ghconv and what ghconv missed."""
    issue = await github.issue(thread.ref)
    opening = _opening(issue, thread)
    comments = list(await github.comments(thread.ref))
    if thread.is_pull:
        try:
            comments += [*await github.review_comments(thread.ref), *await github.reviews(thread.ref)]
        except GitHubError as error:
            # A token without access to pull requests, or a server without these lists, can still answer in
            # the main comments.
            if lane is not None or error.retryable:
                raise
    said = tuple([said_in(opening.thread, comment) async for comment in yielding(comments)])
    return LiveThread(opening, said, issue.suggests_a_move(thread))


def _opening(issue: Issue, thread: Thread) -> Message:
    if issue.number != thread.number:  # It was transferred, and GitHub has followed it to another repository.
        issue = replace(issue, number=thread.number, title=thread.title, body=thread.body, node_id="")
    return issue.opening(thread.repo)


def _without_removed_text(answer: str, copies: Sequence[Copy], live: LiveThread) -> str:
    standing = {text.key: text.text for text in live.texts}
    for copy in copies:
        if (text := standing.get(copy.key, "")) != copy.text:
            answer = removed_from(copy.text, text).masked(answer)
    return answer


class Reviser:
    def __init__(
        self,
        database: Database,
        access: Access,
        moves: Moves,
        forgetting: Forgetting,
        edited_notes: Callable[[Message], Awaitable[Mapping[str, str]]],
    ) -> None:
        """`edited_notes` takes an edited comment, and maps each of its notes that stays to its new text."""
        self._edited_notes = edited_notes
        self._github, self._access, self._forgetting = access.github, access, forgetting
        self._events, self._readings = Events(database), Readings(database)
        self._moves = moves
        self._copies, self._revisions = Copies(database), Revisions(database)
        self._database, self._tasks, self._secrets = database, Tasks(database), database.secrets

    async def read_for(self, claim: Claim) -> LiveThread | Done:
        """Reads a task's thread as it stands, and brings the store in line with it.

        Returns `Done` if the reply is there already, which a store that was restored does not know.
        """
        task = claim.task
        try:
            live = await self._read_own_thread(task)
        except GitHubError as error:
            if error.status != GONE:
                raise
            await self._erase_session(task.thread_id, None)
            # That has stopped the task too, so there is nothing left to record.
            raise SupersededError(f"{task.thread.ref} was deleted.") from None
        if await find_post(self._github, progress_key(task.key), live.comments):
            await self._database.write(lambda db: remove_unknown_progress(db, task))
        if url := await find_ours(self._github, Purpose.REPLY.key(task.key), live.comments):
            return Done(report="", detail=f"the reply was already there: {url}")
        if await self.catch_up(task.thread_id, live, task.id):
            await claim.reload()
        return live

    async def recheck(self, task: Task, answer: str) -> tuple[str, bool]:
        """Follows the edits made while a task ran. Returns its answer, and whether its reply is absent."""
        try:
            live = await self._read_own_thread(task)
            try:
                await self._compare(live, None)
            except PostponedError:  # The turn has begun again too often, so its answer goes out masked.
                copies = await self._copies.of(live.opening.thread)
                answer = await off_loop(_without_removed_text, answer, copies, live)
            return answer, not await find_ours(self._github, Purpose.REPLY.key(task.key), live.comments)
        except GitHubError:  # An answer is not thrown away because GitHub is down.
            return answer, False

    async def _read_own_thread(self, task: Task) -> LiveThread:
        try:
            live = await read_thread(self._github, task.thread, task.lane)
        except GitHubError as error:
            if error.status in (404, GONE):
                await self._go_along_if_moved(task.thread)
            raise
        if live.may_have_moved:
            await self._go_along_if_moved(task.thread)
        return live

    async def _go_along_if_moved(self, thread: Thread) -> None:
        """Raises if a thread has moved. What was being done is then handed out again in the new thread."""
        if await self._moves.follow(thread):
            raise SupersededError(f"{thread.ref} has moved.")

    async def catch_up(self, thread_id: int, live: LiveThread, running: int | None) -> bool:
        """Applies all that no webhook told of, here and in the threads that the session has read.

        `running` is the id of the task that asks, if one does. Returns whether anything had changed.
        """
        changes, home = [await self._compare(live, running)], live.opening.thread
        for repo, number in await self._readings.threads_read(thread_id):
            if (repo.id, number) != (home.repo.id, home.number):
                changes.append(await self._compare_other(replace(home, repo=repo, number=number), running))
        return any(changes)

    async def follow_deletions(self, texts: Sequence[Message], running: int | None) -> bool:
        """Erases those of one repository's texts that were deleted. Returns whether any were."""
        standing: Collection[str] = ()
        if node_ids := [text.node_id for text in texts if text.node_id]:
            with suppress(GitHubError):  # One request tells of them all. Without it, each is asked for.
                standing = await self._github.editors(texts[0].thread.repo.name, node_ids)
        doubtful = [text for text in texts if text.node_id not in standing]
        deleted = [text for text in doubtful if await self._is_deleted(text)]
        for event in await self._events.with_keys([text.key for text in deleted]):
            if await self._is_gone(event.message.thread):
                await self._erase_session(event.thread_id, None)
            else:
                await self._revise(event.message.thread, event.key, None, running)
        return bool(deleted)

    async def judge(self, event: Event) -> Decision | None:
        """Decides the news of an edit or a deletion. Any other text is brought up to date first."""
        message, repo = event.message, event.message.thread.repo.name
        if isinstance(message.what, Edited | Deleted):  # Whoever made the edit, what it removed must go.
            if not self._access.live.current.allows(repo):
                return Decision(Verdict.repo_not_allowed(repo))
            return Decision(await self._follow(event, message.what))
        if await self._was_edited_on_the_way(event) and await self._refresh(message):
            # Its row has changed, so the scheduler hands it out again if it is still due.
            raise SupersededError(f"{event.key} was edited or deleted before it arrived.")
        return None

    async def _was_edited_on_the_way(self, event: Event) -> bool:
        """Says whether the news of a text's edit was here before it. Webhooks come out of order."""
        message = event.message
        is_new_by_webhook = event.is_first_try and event.source == "webhook"
        if not (is_new_by_webhook and message.kind.is_text) or message.author.is_bot:
            return False
        return message.key in await self._access.editors.known_edits(message.thread)

    async def _follow(self, event: Event, what: Edited | Deleted) -> Verdict:
        """Acts on the news of an edit or a deletion. The verdict says what came of it."""
        news, thread, key = event.message, event.message.thread, what.text_key
        if isinstance(what, Deleted) and what.is_the_thread:
            if await self._moves.has_only_moved(news):
                return Verdict(Action.IGNORE, "its thread has only moved, so nothing is erased")
            await self._erase_session(event.thread_id, event)
            return Verdict(Action.IGNORE, f"the {thread.noun} was deleted, so its session is erased")
        adds_mention = isinstance(what, Edited) and what.adds_mention
        if not (adds_mention or await self._copies.holds(thread, key)):
            await self._revisions.scrub_discarded(key)
            return Verdict(Action.IGNORE, f"nothing of {key} was kept")
        current = None
        if isinstance(what, Edited):
            current = await self._fetch(thread, key)
            if current is None:
                await self._go_along_if_moved(thread)
        erased = await self._revise(thread, key, current, None)
        outcome = "what it lost is erased" if erased else "it lost no text"
        if current:
            outcome += await self._answer_if_now_addressed(current, news.author, added=adds_mention)
        by = " by someone whom GitHub did not name" if news.author == GHOST else ""
        return Verdict(Action.IGNORE, f"{key} was {news.kind}{by}: {outcome}")

    async def _refresh(self, text: Message) -> bool:
        """Updates a text that arrived after the news of its edit or deletion. Returns whether it changed."""
        current = await self._fetch(text.thread, text.key)
        body = redact(current.body, self._secrets()) if current else None
        if body is not None and body.split() == text.body.split():
            return False
        await self._revise(text.thread, text.key, current, None)
        return True

    async def _erase_session(self, thread_id: int, news: Event | None) -> None:
        await self._forgetting.erase(thread_id, news)
        await self._clear_the_disk()

    async def _clear_the_disk(self) -> None:
        await self._revisions.scrub()
        await self._forgetting.remove_work_trees()

    async def _compare_other(self, thread: Thread, running: int | None) -> bool:
        """Compares the copies of another thread with GitHub. Returns whether any had changed.

        A thread that can no longer be read stays as it was read, unless GitHub says that it was deleted.
        """
        issue = None
        try:
            issue = await self._github.issue(ThreadRef.of_any_kind(thread.repo.name, thread.number))
            if issue.number != thread.number:
                return False
            return await self._compare(await read_thread(self._github, issue.thread(thread.repo)), running)
        except GitHubError as error:
            if error.retryable and not (issue and issue.kind.has_its_own_outages):
                raise
            if error.status != GONE and not isinstance(error, NoSuchThreadError):
                return False
            keys = {copy.key for copy in await self._copies.of(thread)}
            return any([await self._revise(thread, key, None, running) for key in keys])

    async def _compare(self, live: LiveThread, running: int | None) -> bool:
        """Revises each copy that differs from the thread as it stands. Returns whether any did."""
        thread = live.opening.thread
        if live.may_have_moved and await self._moves.destination(thread):
            return False  # Its comments have new ids there, and would all pass for deleted.
        copies, standing = await self._copies.of(thread), {text.key: text for text in live.texts}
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
        edited = await off_loop(outdated, copies, texts, self._secrets())
        # Recorded first, so that the new text is never taken for unedited.
        await self._events.append_many([edit_of(standing[key], GHOST) for key in edited], "turn")
        for key in (*deleted, *edited):
            await self._revise_copies(thread, key, standing.get(key), running)
        if deleted or edited:
            await self._clear_the_disk()
        return bool(deleted or edited)

    async def _revise(self, thread: Thread, key: str, current: Message | None, running: int | None) -> bool:
        erased = await self._revise_copies(thread, key, current, running)
        await self._clear_the_disk()
        return erased

    async def _revise_copies(
        self, thread: Thread, key: str, current: Message | None, running: int | None
    ) -> bool:
        notes = await self._edited_notes(current) if current else {}
        return await self._revisions.revise(thread, key, current, notes, self._github.now(), running)

    async def _is_deleted(self, text: Message) -> bool:
        """Says whether a text was deleted. It is not found either if its thread has moved or is hidden."""
        try:
            with if_found():
                if await self._fetch(text.thread, text.key):
                    return False
            return await self._moves.destination(text.thread) is None
        except GitHubError as error:
            if error.retryable and not text.thread.kind.has_its_own_outages:
                raise
            return False

    async def _is_gone(self, thread: Thread) -> bool:
        try:
            await self._github.issue(thread.ref)
        except GitHubError as error:
            return error.status == GONE
        return False

    async def _fetch(self, thread: Thread, key: str) -> Message | None:
        if (wanted := comment_with_key(key)) is None:
            return _opening(await self._github.issue(thread.ref), thread)
        comment = await self._github.comment(thread.ref, wanted.kind, wanted.id)
        return said_in(thread, comment) if comment else None

    async def _answer_if_now_addressed(self, current: Message, editor: Person, *, added: bool) -> str:
        """Has a text decided anew if its author has added a mention. Returns the end of the reason."""
        name = await self._access.bot.name()
        event = next(iter(await self._events.with_keys([current.key])), None)
        state = event.state if event else None
        if event and await self._tasks.are_all_automatic(
            event
        ):  # What a rule said was no answer to a mention.
            state = EventState.NOTED if event.role and event.role.may_ask else EventState.IGNORED
        is_unanswered = state is EventState.NOTED or (added and state in (None, EventState.IGNORED))
        if not (is_unanswered and may_mention(current.text, name)):
            return ""
        if not (added and editor.is_same(current.author)):
            editors = (await self._access.editors.of([current]))[current.key]
            # An edit by someone unknown is answered as outside text, as if a sweep had first seen it edited.
            if other := other_editor(current, editors - {GHOST.login}):
                return f"; it starts no turn, since {other} edited it"
        if event:
            await self._events.reconsider(event, current, "its author edited it, and it names the bot")
        else:
            await self._events.append(current, "webhook")
        return "; it may address the bot now, and is decided anew"
