"""Runs a review: part by part, with each finding stored as it is made and only their count posted."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import structlog

from ghconv.access.provenance import Provenance
from ghconv.agent.assignment import Assignment, Journal
from ghconv.agent.calls import tool_calls
from ghconv.agent.guidance import Guidance
from ghconv.agent.history import add_readings
from ghconv.agent.tags import said_tag, tag
from ghconv.agent.turn import Turn
from ghconv.domain.attachments import Attachment
from ghconv.domain.errors import ModelError, OverBudgetError, if_allowed
from ghconv.domain.messages import Kind, Message
from ghconv.domain.pulls import PullRequest
from ghconv.domain.sessions import LiveThread
from ghconv.domain.tasks import Task
from ghconv.engine.claim import Claim
from ghconv.engine.outcomes import Done
from ghconv.features.conversation.prompt import thread_tag
from ghconv.features.feature import Services
from ghconv.features.lookups.check_trust import classify_failures
from ghconv.features.lookups.checks import checks_tag
from ghconv.features.lookups.pulls import PinnedPull
from ghconv.features.notes.notebook import Notebook, attachment_of
from ghconv.features.reviews import prompt, texts
from ghconv.features.reviews.anchors import Head
from ghconv.features.reviews.findings import MOST_FINDINGS, FindingState, Review, Unread
from ghconv.features.reviews.plan import plan_review
from ghconv.features.reviews.prompt import ReviewInProgress
from ghconv.features.reviews.requests import request_of
from ghconv.features.reviews.store import Findings, Reviews, finish_review
from ghconv.features.reviews.tools import in_a_review, may_run_code
from ghconv.text.own_words import mention_of

log = structlog.get_logger()

_AT_THE_LIMIT = f"the review reached its limit of {MOST_FINDINGS} findings"


async def review_pull(
    services: Services, claim: Claim, *, focus: str = "", only_what_is_new: bool = False
) -> Done:
    """Reviews a task's pull request. A rule may say what to look at, and may ask for only what is new."""
    if isinstance(live := await services.reviser.read_for(claim), Done):
        return live
    task, database, github = claim.task, services.database, services.github
    reviews, findings, is_by_a_rule = Reviews(database), Findings(database), bool(task.principal.rule)
    settings = services.access.repos_for(task.principal, task.thread).settings
    pull, review = await github.pull(task.thread.ref), await reviews.under_way(task)
    if review is None and pull.state != "open":
        answer = "" if is_by_a_rule else texts.NOT_REVIEWABLE
        return Done(answer=answer, detail=f"the pull request is {pull.state}")
    last = (await findings.ledger(task.thread_id)).review if only_what_is_new else None
    if review is None and last and last.read and last.sha == pull.head_sha:
        return Done(detail=f"{last.sha[:7]} has been reviewed already")

    request = await request_of(database, task)
    given = [live.opening, request] if request else [live.opening]
    task = await claim.begin(lambda db: add_readings(db, claim.task, given, settings.secrets()))
    if review is None:
        if not is_by_a_rule and (task.was_requested or given[-1].kind not in (Kind.LABELED, Kind.OPENED)):
            await services.outbox.acknowledge(live.opening)  # So far at most the comment has 👀.
        room = services.agent.room(settings)
        review = await plan_review(github, task.thread.ref, pull.head_sha, settings, room=room, last=last)
        await reviews.save_plan(task, review)
    turn = await open_review_turn(services, task, review, pull)
    unread = await _Reader(services, claim, turn, review, live).read_all(request, focus)

    answer = ""  # A rule's review is told in the pull request's one notice, which finishing it rewrites.
    if not is_by_a_rule:
        held = len((await findings.ledger(task.thread_id)).held) + await reviews.count_drafts(task)
        where = texts.where_to_read(task.thread, settings)
        answer = texts.review_report(replace(review, unread=tuple(unread)), held, where)
    has_inbox = bool(settings.inbox_for(task.thread.repo))
    save = partial(finish_review, task=task, at=github.now(), has_inbox=has_inbox)
    return Done(answer=answer, save=save, detail="the review is finished")


async def open_review_turn(services: Services, task: Task, review: Review, pull: PullRequest) -> Turn:
    """Moves the held findings to the commit under review, and returns the turn that reads it."""
    # A review only reads, and whoever added the label needs no role. They still pay for it.
    repos = services.access.repos_for(task.principal.as_sponsor(), task.thread, about_findings=True)
    findings, secrets = Findings(services.database), repos.settings.secrets()
    head = Head(services.github, task.thread.repo.name, review.sha, review.changed, secrets)
    held = (await findings.ledger(task.thread_id)).held
    await findings.relocate(task.thread_id, await head.relocate(held))
    ledger = await findings.ledger(task.thread_id)

    # It becomes no part of the session, so that no posted answer can repeat a held finding.
    turn = Turn(repos=repos, database=services.database, task=task, key=task.key)
    skipped = tuple(each.path for each in review.unread)
    turn.keep(PinnedPull(task.thread.ref, review.sha, tuple(head.changed), skipped))
    known = [finding for finding in ledger.findings if finding.state is not FindingState.OUTDATED]
    state = ReviewInProgress(head=head, known=known)
    if review.since and ledger.held:
        state.pushed_to = frozenset(file.path for part in review.parts for file in part)
    turn.keep(state)
    state.outside = await turn.trust(task.thread.repo).classify_code(pull)
    await turn.record(Provenance(state.outside))
    state.can_run = await may_run_code(turn, pull)
    return turn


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
class _Reader:
    """Has the model read a review's parts. Each starts afresh, so the last is read as well as the first."""

    services: Services
    claim: Claim
    turn: Turn
    review: Review
    live: LiveThread

    async def read_all(self, request: Message | None, focus: str) -> list[Unread]:
        """Reads the parts that are left, and returns what the review has not read."""
        review, state, room = self.review, self.turn.state(ReviewInProgress), self._room
        common = [*await self._thread_tags(request), await self._checks_tag()]
        guidance = await self.turn.state(Guidance).at_the_top(room // 3)
        common += prompt.overview(review, state.known, room)
        common += prompt.since_tags(review, may_find_mended=bool(state.pushed_to))
        unread = list(review.unread)
        for index in range(review.parts_done, len(review.parts)):
            named = {each.path for each in unread}
            paths = [path for path in dict.fromkeys(f.path for f in review.parts[index]) if path not in named]
            if await self._is_at_the_limit():
                unread += [Unread(path, _AT_THE_LIMIT, "broken off") for path in paths]
            else:
                unread += await self._read(await self._assignment(index, common, guidance, focus), paths)
            await Reviews(self.services.database).end_part(self.claim.task, index + 1, unread)
        return unread

    async def _assignment(
        self, index: int, common: Sequence[str], guidance: Sequence[Attachment], focus: str
    ) -> Assignment:
        turn, review, state = self.turn, self.review, self.turn.state(ReviewInProgress)
        files = review.parts[index]
        folders = await turn.state(Guidance).beside((file.path for file in files), self._room // 4)
        question = [
            *common,
            *(each.text for each in folders.values()),
            prompt.part_tag(review, index, state.outside),
            tag("request", f"Review this part. {focus}"),
        ]
        notes = await Notebook(self.services).for_a_review(
            self.live.opening.thread, files, self._room, self.claim.task
        )
        self.claim.note_doing(f"I am reading part {index + 1} of {len(review.parts)} of the diff.")
        return Assignment(
            instructions=prompt.instructions(turn.settings.instructions, can_run=state.can_run),
            question="\n\n".join(question),
            attachments=[*guidance, *map(attachment_of, notes)],
            guided=folders.keys(),
            toolsets=[in_a_review],
            goal=prompt.GOAL,
            journal=_PartJournal(
                unfinished=review.transcript if index == review.parts_done else None,
                reviews=Reviews(self.services.database),
                claim=self.claim,
            ),
        )

    async def _read(self, assignment: Assignment, paths: Sequence[str]) -> list[Unread]:
        """Has the model read one part. Returns what keeps its files from counting as read and clean."""
        lost: list[str] = []
        try:
            answer = await self.services.agent.answer(self.turn, assignment)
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
        if lost and not why and await self._is_at_the_limit():
            why = _AT_THE_LIMIT  # Once it is refused, the model reports no more in any file.
        if why:
            return [Unread(path, why, "broken off") for path in paths]
        # The model's own text must not be posted, and a path that it made up is its own text.
        known = {file.path for file in self.review.changed}
        where = dict.fromkeys(path if path in known else "…" for path in lost)
        return [Unread(path, "a finding there could not be recorded", "lost finding") for path in where]

    async def _thread_tags(self, request: Message | None) -> list[str]:
        """Returns the pull request's text, and a comment that has asked, which may say what to look at."""
        task, live, room = self.claim.task, self.live, self._room // 4
        comments = []
        if request and request.kind.is_text and request.kind is not Kind.OPENED and request.body:
            comments.append(request)
        roles = {comment.key: task.principal.role for comment in comments}
        trust = replace(self.services.access.trust_in(task.thread.repo), known_roles=roles)
        (opening,) = await trust.classify([live.opening], live.texts)
        await self.turn.record(Provenance(opening.outside))
        tags = [thread_tag(opening, room)]
        for said in await trust.classify(comments, live.texts):  # It can be in another thread: the inbox's.
            await self.turn.record(Provenance(said.outside))
            tags.append(said_tag("comment", said, self.turn.fit(await self._words_of(said.comment), room)))
        return tags

    async def _words_of(self, request: Message) -> str:
        """Returns what a review is told of its request. From an inbox, that is what addresses the bot."""
        if request.thread.key == self.claim.task.thread.key:
            return request.body
        mention = mention_of(await self.services.access.bot.name())
        paragraphs = re.split(r"\n\s*\n", request.body)
        return "\n\n".join(filter(mention.search, paragraphs))

    async def _checks_tag(self) -> str:
        repo = self.claim.task.thread.repo
        checks = await if_allowed(self.services.github.checks(repo.name, self.review.sha))
        if checks is None:
            return tag("checks", "They cannot be read.")
        outside = self.turn.state(ReviewInProgress).outside
        outside = outside or await classify_failures(self.turn, repo, checks.items)
        await self.turn.record(Provenance(outside))
        return checks_tag(checks, outside, self._room // 4)

    async def _is_at_the_limit(self) -> bool:
        return await Reviews(self.services.database).count_drafts(self.claim.task) >= MOST_FINDINGS

    @cached_property
    def _room(self) -> int:
        return self.services.agent.room(self.turn.settings)
