"""Runs a review: part by part, with each finding stored as it is made and only their count posted."""

from dataclasses import dataclass, replace
from functools import partial

from ghconv.access.trust import Trust
from ghconv.agent import review as prompt
from ghconv.agent.agent import Agent, Task
from ghconv.agent.prompt import thread_tag
from ghconv.agent.tags import said_tag, tag
from ghconv.agent.tools import tools_for
from ghconv.agent.tools.checks import checks_tag
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError, OverBudgetError, PostponedError, if_found
from ghconv.domain.messages import Kind, Message, StoredMessage
from ghconv.domain.people import OPERATOR, Role
from ghconv.domain.posts import Purpose
from ghconv.domain.pulls import PullRequest
from ghconv.domain.reviews import Fate, Review, Unread
from ghconv.outbox.following import Head
from ghconv.rules import findings
from ghconv.rules.reading_plan import plan
from ghconv.settings import Settings
from ghconv.worker import texts
from ghconv.worker.attempts import attempt, while_held
from ghconv.worker.composing import compose
from ghconv.worker.crew import Crew

PART_CHARACTERS = 40_000
REVIEW_CHARACTERS = 300_000


@dataclass(frozen=True)
class Reviewer:
    crew: Crew
    agent: Agent
    settings: Settings

    async def review(self, stored: StoredMessage) -> StoredMessage:
        crew, message, ref = self.crew, stored.message, stored.message.thread.ref
        if done := await crew.outbox.settle_if_replied(stored, await crew.github.comments(ref, message.lane)):
            return done
        pull, review = await crew.github.pull(ref), await crew.store.reviews.under_way(stored)
        if review is None:
            if pull.state != "open":
                return await crew.store.posts.reply(
                    stored, compose(Purpose.REPLY, texts.NOT_REVIEWABLE, message, self.settings)
                )
            await crew.store.reviews.begin(stored, review := await self._plan(message, pull))
        return await attempt(crew, stored, self.settings, partial(self._run, pull, review))

    async def _plan(self, message: Message, pull: PullRequest) -> Review:
        github, ref = self.crew.github, message.thread.ref
        if message.kind not in (Kind.LABELED, Kind.REQUEST, Kind.OPENED):  # So far only the comment has 👀.
            await self.crew.outbox.acknowledge(replace(message, kind=Kind.REQUEST))
        diff = await github.diff(ref, max_files=3000, max_patch_chars=50_000_000)
        # The list of files cannot be asked for by commit, so we check that the head stood still meanwhile.
        if (await github.pull(ref)).head_sha != pull.head_sha:
            raise PostponedError("the pull request was pushed to while it was read", now())
        part_size = min(PART_CHARACTERS, self.agent.room(self.settings))
        return plan(
            pull.head_sha,
            diff,
            part_size=part_size,
            budget=min(REVIEW_CHARACTERS, self.settings.budget.turn_tokens),
        )

    async def _run(self, pull: PullRequest, review: Review, stored: StoredMessage) -> StoredMessage:
        crew, store, message = self.crew, self.crew.store, stored.message
        head = Head(
            crew.github,
            message.thread.repo.name,
            review.sha,
            [file for part in review.parts for file in part],
        )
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
            known=[finding for finding in ledger.findings if finding.state is not Fate.OUTDATED],
        )
        unread = await while_held(store, stored, self._read_parts(turn, stored, pull, review))
        held = len((await store.findings.ledger(stored.thread_id)).held) + await store.reviews.drafts(stored)
        facts = {"sha": review.sha[:7], "thread": message.thread.ref, "count": texts.some(held, "finding")}
        text = (texts.FINDINGS_HELD if held else texts.NO_FINDINGS).format(**facts)
        if unread and not held:  # No published review will name them.
            text += f"\n\n{findings.not_read(unread)}"
        reply = compose(Purpose.REPLY, text, message, self.settings)
        return await store.reviews.finish(stored, unread, reply, crew.github.now())

    async def _read_parts(
        self, turn: prompt.ReviewTurn, stored: StoredMessage, pull: PullRequest, review: Review
    ) -> list[Unread]:
        """Each part starts afresh, so that the last is read as well as the first."""
        reviews = self.crew.store.reviews
        trust = Trust(self.crew.bot, self.crew.roles, stored.message.thread.repo, self.settings)
        outside = await trust.weigh_code(pull)
        common = [
            *await self._background(stored, trust, pull, review, outside),
            *prompt.overview(review, await self._guidance(stored.message), turn.known),
        ]
        for index in range(review.parts_done, len(review.parts)):
            task = Task(
                instructions=prompt.instructions(self.settings.instructions),
                question="\n\n".join(
                    [*common, prompt.part_tag(review, index, outside), tag("request", "Review this part.")]
                ),
                tools=tools_for(Role.MEMBER, self.settings, "a review"),
                unfinished=review.transcript if index == review.parts_done else None,
                checkpoint=partial(reviews.checkpoint, stored, index),
                needs_answer=False,
            )
            try:
                await self.agent.answer(turn, task)
            except OverBudgetError as error:
                if error.resets:
                    raise
                left = dict.fromkeys(file.path for part in review.parts[index:] for file in part)
                return [*review.unread, *(Unread(path, "over budget.turn_tokens") for path in left)]
            await reviews.checkpoint(stored, index + 1, None)
        return list(review.unread)

    async def _background(
        self, stored: StoredMessage, trust: Trust, pull: PullRequest, review: Review, outside: str | None
    ) -> list[str]:
        message = stored.message
        thread = replace(message.thread, title=pull.title, body=pull.body)
        opening = replace(message, kind=Kind.OPENED, author=pull.author, body=pull.body)
        blocks = [thread_tag(thread, await trust.weigh(opening))]
        if message.kind is not Kind.LABELED and message.body:  # It may say what to look at.
            blocks.append(said_tag("comment", await trust.weigh(message, role=stored.role)))
        try:
            checks = await self.crew.github.checks(thread.repo.name, review.sha)
            return [*blocks, checks_tag(checks, outside, self.agent.room(self.settings) // 4)]
        except GitHubError as error:
            if error.passing:
                raise
            return [*blocks, tag("checks", "They cannot be read.")]

    async def _guidance(self, message: Message) -> str:
        """From the default branch: a pull request must not write its own reviewer's orders."""
        github, repo = self.crew.github, message.thread.repo.name
        with if_found():
            return (await github.file(repo, "AGENTS.md")).text
        return ""
