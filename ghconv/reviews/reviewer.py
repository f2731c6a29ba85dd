"""Runs a review: part by part, with each finding stored as it is made and only their count posted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import structlog

from ghconv.access.trust import Trust
from ghconv.agent.agent import Agent, Task
from ghconv.agent.calls import tool_calls
from ghconv.agent.prompt import thread_tag
from ghconv.agent.tags import said_tag, tag
from ghconv.agent.tools import tools_for
from ghconv.agent.tools.checks import checks_tag
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError, ModelError, OverBudgetError, PostponedError, if_found
from ghconv.domain.messages import Kind, Message, StoredMessage
from ghconv.domain.people import OPERATOR, Role
from ghconv.domain.posts import Post, Purpose
from ghconv.domain.pulls import PullRequest
from ghconv.domain.sessions import LiveThread
from ghconv.offloading import off_loop
from ghconv.redaction import redact
from ghconv.reviews import prompt
from ghconv.reviews.findings import FindingState, Review, Unread
from ghconv.reviews.reading_plan import plan
from ghconv.reviews.relocating import Head
from ghconv.settings import Settings
from ghconv.worker import texts
from ghconv.worker.attempts import attempt, while_held
from ghconv.worker.composing import after_report, compose
from ghconv.worker.crew import Crew

log = structlog.get_logger()

PART_CHARACTERS = 40_000
REVIEW_CHARACTERS = 300_000


@dataclass(frozen=True)
class Reviewer:
    crew: Crew
    agent: Agent
    settings: Settings

    async def review(self, stored: StoredMessage, live: LiveThread) -> StoredMessage:
        crew, message, ref = self.crew, stored.message, stored.message.thread.ref
        pull, review = await crew.github.pull(ref), await crew.store.reviews.under_way(stored)
        if review is None:
            if pull.state != "open":
                return await crew.store.posts.reply(stored, await self._reply(stored, texts.NOT_REVIEWABLE))
            await crew.store.reviews.begin(stored, review := await self._plan(message, pull))
        work = partial(self._run, pull, review, live)
        return await attempt(crew, stored, self.settings, work, [live.opening, message])

    async def _reply(self, stored: StoredMessage, text: str) -> Post:
        whole = after_report(stored, text)
        return await off_loop(compose, Purpose.REPLY, whole, stored.message, self.settings)

    async def _plan(self, message: Message, pull: PullRequest) -> Review:
        github, ref = self.crew.github, message.thread.ref
        if message.kind not in (Kind.LABELED, Kind.REQUEST, Kind.OPENED):  # So far only the comment has 👀.
            await self.crew.outbox.acknowledge(replace(message, kind=Kind.REQUEST))
        diff = await github.diff(ref, max_files=3000, max_patch_chars=50_000_000)
        # The list of files cannot be asked for by commit, so we check that the head stood still meanwhile.
        if (await github.pull(ref)).head_sha != pull.head_sha:
            raise PostponedError("the pull request was pushed to while it was read", now())
        part_size = min(PART_CHARACTERS, self.agent.room(self.settings))
        budget = min(REVIEW_CHARACTERS, self.settings.budget.turn_tokens)
        secrets = self.settings.secrets()
        return await off_loop(plan, pull.head_sha, diff, part_size=part_size, budget=budget, secrets=secrets)

    async def _run(
        self, pull: PullRequest, review: Review, live: LiveThread, stored: StoredMessage
    ) -> StoredMessage:
        crew, store, message = self.crew, self.crew.store, stored.message
        planned = [file for part in review.parts for file in part]
        head = Head(crew.github, message.thread.repo.name, review.sha, planned, self.settings.secrets())
        await store.findings.relocate(
            stored.thread_id, await head.follow((await store.findings.ledger(stored.thread_id)).held)
        )
        ledger = await store.findings.ledger(stored.thread_id)
        turn = prompt.ReviewTurn(
            # It only reads, and the one who labelled needs no role.
            reach=crew.reach(message.thread, OPERATOR),
            bot=crew.bot,
            store=store,
            outbox=crew.outbox,
            origin=message.key,
            stored=stored,
            ref=message.thread.ref,
            head=head,
            unread=review.unread,
            known=[finding for finding in ledger.findings if finding.state is not FindingState.OUTDATED],
        )
        unread = await while_held(store, stored, self._read_parts(turn, stored, pull, review, live))
        read = {file.path for file in planned} - {each.path for each in unread if each.kind != "lost finding"}
        held = len(ledger.held) + await store.reviews.drafts(stored)
        text = texts.review_report(message.thread.ref, review.sha, len(read), unread, held)
        return await store.reviews.finish(stored, unread, await self._reply(stored, text), crew.github.now())

    async def _read_parts(
        self,
        turn: prompt.ReviewTurn,
        stored: StoredMessage,
        pull: PullRequest,
        review: Review,
        live: LiveThread,
    ) -> list[Unread]:
        """Returns what was not read. Each part starts afresh, so the last is read as well as the first."""
        reviews, unread = self.crew.store.reviews, list(review.unread)
        trust = self.crew.trust(stored.message.thread.repo)
        outside, room = await turn.mark_outside(await trust.weigh_code(pull)), self.agent.room(self.settings)
        common = [
            *await self._background(turn, trust, live, outside),
            *prompt.overview(review, await self._guidance(stored.message), turn.known, room),
        ]
        for index in range(review.parts_done, len(review.parts)):
            task = Task(
                instructions=prompt.instructions(self.settings.instructions),
                question="\n\n".join(
                    [*common, prompt.part_tag(review, index, outside), tag("request", "Review this part.")]
                ),
                tools=tools_for(Role.MEMBER, self.settings, "a review"),
                unfinished=review.transcript if index == review.parts_done else None,
                checkpoint=partial(reviews.checkpoint, stored),
                needs_answer=False,
            )
            named = {each.path for each in unread}
            paths = [path for path in dict.fromkeys(f.path for f in review.parts[index]) if path not in named]
            unread += await self._read_part(turn, task, paths)
            await reviews.end_part(stored, index + 1, unread)
        return unread

    async def _read_part(self, turn: prompt.ReviewTurn, task: Task, paths: Sequence[str]) -> list[Unread]:
        """Returns what keeps these files from counting as read and clean."""
        lost: list[str] = []
        try:
            answer = await self.agent.answer(turn, task)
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
        if why:
            return [Unread(path, why, "broken off") for path in paths]
        # The model's own text must not be posted, and a path that it made up is its own text.
        known = {file.path for file in turn.head.changed}
        where = dict.fromkeys(path if path in known else "…" for path in lost)
        return [Unread(path, "a finding there could not be recorded", "lost finding") for path in where]

    async def _background(
        self, turn: prompt.ReviewTurn, trust: Trust, live: LiveThread, outside: str | None
    ) -> list[str]:
        assert turn.stored
        message, room = turn.stored.message, self.agent.room(self.settings) // 4
        # A comment that asks for the review may also say what to look at.
        says_more = message.kind not in (Kind.LABELED, Kind.OPENED) and message.body
        trust = replace(trust, known_roles={message.key: turn.stored.role})
        opening, *asked = await trust.weigh([live.opening, *([message] if says_more else [])], live.texts)
        await turn.mark_outside(next((said.outside for said in (opening, *asked) if said.outside), None))
        blocks = [
            thread_tag(opening, room),
            *(said_tag("comment", said, turn.fit(message.body, room)) for said in asked),
        ]
        try:
            checks = await self.crew.github.checks(message.thread.repo.name, turn.head.sha)
            return [*blocks, checks_tag(checks, outside, room)]
        except GitHubError as error:
            if error.retryable:
                raise
            return [*blocks, tag("checks", "They cannot be read.")]

    async def _guidance(self, message: Message) -> str:
        """From the default branch: a pull request must not write its own reviewer's orders."""
        github, repo = self.crew.github, message.thread.repo.name
        with if_found():
            return redact(
                (await github.file(repo, "AGENTS.md", max_chars=100_000)).text, self.settings.secrets()
            )
        return ""
