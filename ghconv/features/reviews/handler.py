"""Runs a review: part by part, with each finding stored as it is made and only their count posted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import structlog

from ghconv.access.provenance import Provenance
from ghconv.agent.assignment import Assignment, Journal
from ghconv.agent.calls import tool_calls
from ghconv.agent.guidance import Guidance
from ghconv.agent.history import add_readings
from ghconv.agent.tags import said_tag, tag
from ghconv.agent.turn import Turn
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError, ModelError, OverBudgetError, PostponedError
from ghconv.domain.messages import Kind, Message
from ghconv.domain.pulls import FileDiff, PullRequest
from ghconv.domain.sessions import LiveThread
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Thread
from ghconv.engine.claim import Claim
from ghconv.engine.events import Events
from ghconv.engine.outcomes import Done
from ghconv.features.conversation.prompt import thread_tag
from ghconv.features.feature import Services
from ghconv.features.lookups.checks import checks_tag
from ghconv.features.lookups.pulls import PinnedPull
from ghconv.features.notes.note import Note
from ghconv.features.notes.store import Notes
from ghconv.features.notes.telling import Notebook, attachment_of
from ghconv.features.reviews import prompt, texts
from ghconv.features.reviews.findings import MOST_FINDINGS, FindingState, Review, Unread
from ghconv.features.reviews.increments import changed_since, with_what_was_read
from ghconv.features.reviews.prompt import ReviewInProgress
from ghconv.features.reviews.proofs import can_run
from ghconv.features.reviews.reading_plan import plan
from ghconv.features.reviews.relocating import Head
from ghconv.features.reviews.store import ASKED_IN_THE_INBOX, Findings, Reviews, finish_review
from ghconv.features.reviews.tools import in_a_review
from ghconv.offloading import off_loop
from ghconv.settings import Settings
from ghconv.text.own_words import mention_of

log = structlog.get_logger()

PART_CHARACTERS = 40_000
REVIEW_CHARACTERS = 300_000
_AT_THE_LIMIT = f"the review reached its limit of {MOST_FINDINGS} findings"


@dataclass(kw_only=True)
class _PartJournal(Journal):
    """Stores how far the reading of one part has got. A part has no history."""

    reviews: Reviews
    claim: Claim

    async def checkpoint(self, transcript: str) -> None:
        await self.reviews.checkpoint(self.claim.task, transcript)

    def note_response(self) -> None:
        self.claim.note_progress()


@dataclass(frozen=True)
class Reviewer:
    services: Services

    async def handle(self, claim: Claim, *, focus: str = "", only_what_is_new: bool = False) -> Done:
        """A rule may say in `focus` what to look at, and may ask for only what is new."""
        if isinstance(live := await self.services.reviser.read_for(claim), Done):
            return live
        task, reviews, findings = (
            claim.task,
            Reviews(self.services.database),
            Findings(self.services.database),
        )
        settings, by_rule = (
            self.services.access.repos_for(task.principal, task.thread).settings,
            task.principal.rule,
        )
        pull, review = await self.services.github.pull(task.thread.ref), await reviews.under_way(task)
        if review is None and pull.state != "open":
            return Done(
                detail=f"the pull request is {pull.state}", answer="" if by_rule else texts.NOT_REVIEWABLE
            )
        last = (await findings.ledger(task.thread_id)).review if only_what_is_new else None
        if review is None and last and last.read and last.sha == pull.head_sha:
            return Done(detail=f"{last.sha[:7]} has been reviewed already")
        request = await self._request_of(task)
        given = [live.opening, *filter(None, [request])]
        task = await claim.begin(lambda db: add_readings(db, claim.task, given, settings.secrets()))
        if review is None:
            if not by_rule and (task.was_requested or given[-1].kind not in (Kind.LABELED, Kind.OPENED)):
                await self.services.outbox.acknowledge(live.opening)  # So far at most the comment has 👀.
            await reviews.save_plan(task, review := await self._plan(task, pull, settings, last))
        turn = await self._prepare(task, review, settings)
        unread = await self._read_parts(turn, claim, pull, review, live, request, focus)
        held = len((await findings.ledger(task.thread_id)).held) + await reviews.count_drafts(task)
        where = texts.where_to_read(task.thread, settings)
        has_inbox = bool(settings.inbox_for(task.thread.repo))
        return Done(
            # A rule's review is told in the pull request's one notice, which finishing it brings up to date.
            answer="" if by_rule else texts.review_report(replace(review, unread=tuple(unread)), held, where),
            save=partial(finish_review, task=task, at=self.services.github.now(), has_inbox=has_inbox),
            detail="the review is finished",
        )

    async def _request_of(self, task: Task) -> Message | None:
        """Returns what has asked for the review, in the pull request or in its inbox."""
        if key := task.work.arguments.get(ASKED_IN_THE_INBOX):
            return next(
                (event.message for event in await Events(self.services.database).with_keys([key])), None
            )
        return task.event.message if task.event else None

    async def _words_for_the_review(self, task: Task, request: Message) -> str:
        """Of a comment in the inbox, only the paragraphs that address the bot are told."""
        if request.thread.key == task.thread.key:
            return request.body
        mention = mention_of(await self.services.access.bot.name())
        paragraphs = re.split(r"\n\s*\n", request.body)
        return "\n\n".join(filter(mention.search, paragraphs))

    async def _plan(self, task: Task, pull: PullRequest, settings: Settings, last: Review | None) -> Review:
        """With `last`, what that review has read is not read again unless it has changed."""
        whole = left = await self.services.github.diff(
            task.thread.ref, max_files=3000, max_patch_chars=50_000_000
        )
        # The list of files cannot be asked for by commit, so we check that the head stood still meanwhile.
        if (await self.services.github.pull(task.thread.ref)).head_sha != pull.head_sha:
            raise PostponedError("the pull request was pushed to while it was read", now())
        if last and last.read:
            left = await changed_since(
                self.services.github, task.thread.repo.name, whole, last.read, (last.sha, pull.head_sha)
            )
        part_size = min(PART_CHARACTERS, self.services.agent.room(settings))
        budget, secrets = min(REVIEW_CHARACTERS, settings.budget.turn_tokens), settings.secrets()
        review = await off_loop(
            plan, pull.head_sha, left, part_size=part_size, budget=budget, secrets=secrets
        )
        return await off_loop(with_what_was_read, review, whole, last, REVIEW_CHARACTERS, secrets)

    async def _prepare(self, task: Task, review: Review, settings: Settings) -> Turn:
        """Moves the earlier findings to this commit, and returns the turn."""
        findings = Findings(self.services.database)
        head = Head(
            self.services.github, task.thread.repo.name, review.sha, review.changed, settings.secrets()
        )
        held = (await findings.ledger(task.thread_id)).held
        await findings.relocate(task.thread_id, await head.follow(held))
        ledger = await findings.ledger(task.thread_id)
        planned = (file.path for part in review.parts for file in part)
        # A review only reads, and whoever added the label needs no role. They still pay for it.
        principal = task.principal.as_sponsor()
        repos = self.services.access.repos_for(principal, task.thread, about_findings=True)
        # It becomes no part of the session, so that no posted answer can repeat a held finding.
        turn = Turn(repos=repos, database=self.services.database, task=task, key=task.key)
        skipped = tuple(each.path for each in review.unread)
        turn.keep(PinnedPull(task.thread.ref, review.sha, tuple(head.changed), skipped))
        known = [finding for finding in ledger.findings if finding.state is not FindingState.OUTDATED]
        pushed_to = frozenset(planned if review.since and ledger.held else ())
        turn.keep(ReviewInProgress(head=head, known=known, pushed_to=pushed_to))
        return turn

    async def _read_parts(
        self,
        turn: Turn,
        claim: Claim,
        pull: PullRequest,
        review: Review,
        live: LiveThread,
        request: Message | None,
        focus: str,
    ) -> list[Unread]:
        """Returns what was not read. Each part starts afresh, so the last is read as well as the first."""
        task, reviews, unread = claim.task, Reviews(self.services.database), list(review.unread)
        state = turn.state(ReviewInProgress)
        outside = await turn.trust(task.thread.repo).classify_code(pull)
        await turn.record(Provenance(outside))
        state.can_run = await can_run(turn, pull)
        common = await self._background(turn, task, live, request, outside)
        room = self.services.agent.room(turn.settings)
        guidance = await turn.state(Guidance).at_the_top(room // 3)
        common += prompt.overview(review, state.known, room)
        common += prompt.since_tags(review, may_find_mended=bool(state.pushed_to))
        order = tag("request", f"Review this part. {focus}")
        for index in range(review.parts_done, len(review.parts)):
            named = {each.path for each in unread}
            paths = [path for path in dict.fromkeys(f.path for f in review.parts[index]) if path not in named]
            if await reviews.count_drafts(task) >= MOST_FINDINGS:
                unread += [Unread(path, _AT_THE_LIMIT, "broken off") for path in paths]
                await reviews.end_part(task, index + 1, unread)
                continue
            folders = await turn.state(Guidance).beside(
                (file.path for file in review.parts[index]), room // 4
            )
            part = [
                *(each.text for each in folders.values()),
                prompt.part_tag(review, index, outside),
                order,
            ]
            notes = await self._notes(task, live.opening.thread, review.parts[index], room)
            claim.note_doing(f"I am reading part {index + 1} of {len(review.parts)} of the diff.")
            assignment = Assignment(
                instructions=prompt.instructions(turn.settings.instructions, can_run=state.can_run),
                question="\n\n".join([*common, *part]),
                attachments=[*guidance, *map(attachment_of, notes)],
                guided=folders.keys(),
                toolsets=[in_a_review],
                goal=prompt.GOAL,
                journal=_PartJournal(
                    unfinished=review.transcript if index == review.parts_done else None,
                    reviews=reviews,
                    claim=claim,
                ),
            )
            unread += await self._read_part(turn, assignment, paths)
            await reviews.end_part(task, index + 1, unread)
        return unread

    async def _notes(self, task: Task, pull: Thread, part: Sequence[FileDiff], room: int) -> list[Note]:
        """Returns the notes for one part, which are found by its paths and by the lines that it adds."""
        added = (line for file in part for line in file.patch.split("\n") if line.startswith("+"))
        about = "\n".join([*(file.path for file in part), *added])
        notebook = Notebook(self.services.database, self.services.github, self.services.reviser)
        if notes := await notebook.for_a_review(pull, about, room, task):
            await Notes(self.services.database).mark_read(task, notes)
        return notes

    async def _read_part(self, turn: Turn, assignment: Assignment, paths: list[str]) -> list[Unread]:
        """Returns what keeps these files from counting as read and clean."""
        lost: list[str] = []
        try:
            answer = await self.services.agent.answer(turn, assignment)
            why, lost = answer.broken_off, prompt.lost_findings(tool_calls(answer.transcript))
        except OverBudgetError as error:
            if error.resets:
                raise
            why = "over budget.turn_tokens"
        except ModelError as error:
            if not error.final:
                raise
            log.warning("a part is not reviewed", error=str(error))
            why = error.summary
        assert turn.task
        if lost and await Reviews(self.services.database).count_drafts(turn.task) >= MOST_FINDINGS:
            why = why or _AT_THE_LIMIT  # Once it is refused, the model reports no more in any file.
        if why:
            return [Unread(path, why, "broken off") for path in paths]
        # The model's own text must not be posted, and a path that it made up is its own text.
        known = {file.path for file in turn.state(ReviewInProgress).head.changed}
        where = dict.fromkeys(path if path in known else "…" for path in lost)
        return [Unread(path, "a finding there could not be recorded", "lost finding") for path in where]

    async def _background(
        self, turn: Turn, task: Task, live: LiveThread, request: Message | None, outside: str | None
    ) -> list[str]:
        """Returns the pull request's text, the comment that asked for the review, and the checks."""
        room = self.services.agent.room(turn.settings) // 4
        # A comment that asks for the review may also say what to look at.
        is_comment = request and request.kind.is_text and request.kind is not Kind.OPENED
        requests = [request] if request and is_comment and request.body else []
        roles = {each.key: task.principal.role for each in requests}
        trust = replace(self.services.access.trust_in(task.thread.repo), known_roles=roles)
        (opening,) = await trust.classify([live.opening], live.texts)
        asked = await trust.classify(requests, live.texts)  # It can be in another thread: the inbox's.
        for said in (opening, *asked):
            await turn.record(Provenance(said.outside))
        blocks = [thread_tag(opening, room)]
        for said in asked:
            words = await self._words_for_the_review(task, said.comment)
            blocks.append(said_tag("comment", said, turn.fit(words, room)))
        try:
            checks = await self.services.github.checks(
                task.thread.repo.name, turn.state(ReviewInProgress).head.sha
            )
            return [*blocks, checks_tag(checks, outside, room)]
        except GitHubError as error:
            if error.retryable:
                raise
            return [*blocks, tag("checks", "They cannot be read.")]
