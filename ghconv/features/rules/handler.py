"""Does a rule's work, which is a review or a turn. A rule with nothing to say posts nothing."""

import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from sqlalchemy import Connection

from ghconv.access.access import Access
from ghconv.agent.turn import Turn
from ghconv.db.database import Database
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState, Purpose
from ghconv.domain.errors import GitHubError
from ghconv.domain.issues import Issue, Label
from ghconv.domain.messages import CiFailed, Kind, Message, Pushed
from ghconv.domain.people import Role
from ghconv.domain.pulls import PullRequest
from ghconv.domain.sessions import LiveThread
from ghconv.domain.tasks import Task
from ghconv.engine.claim import Claim
from ghconv.engine.effects import Effects
from ghconv.engine.outcomes import Done
from ghconv.engine.posts import find_ours
from ghconv.engine.tasks import Tasks
from ghconv.features.conversation.handler import Answerer, Framing
from ghconv.features.forgetting.reviser import Reviser
from ghconv.features.reviews.handler import Reviewer
from ghconv.features.rules import prompt, red_ci
from ghconv.features.rules.events import (
    focus_of,
    is_still_about,
    is_told_in_the_rules_thread,
    shares_a_review,
)
from ghconv.features.rules.firings import keys_of_twins
from ghconv.features.rules.occasions import OVERTAKEN, Occasions, pass_on_to_head
from ghconv.features.rules.problems import note_undone
from ghconv.features.rules.red_ci import Explained, explained_before, note_explained, still_to_explain
from ghconv.settings.rules import Rule

_TOO_LATE_AFTER = timedelta(days=2)
_ONLY_APPROVALS = "I have prepared this for a member to decide on."


@dataclass(frozen=True)
class RuleWorker:
    database: Database
    access: Access
    reviser: Reviser
    answerer: Answerer
    reviewer: Reviewer

    async def handle(self, claim: Claim) -> Done:
        task = claim.task
        assert task.event
        message = task.event.message
        settings, repo = self.access.live.current, task.thread.repo.name
        rule = settings.rule_named(task.principal.rule)
        if rule is None or not (rule.is_for(repo) and is_still_about(rule, message)):
            return _nothing(task, "has been taken out of the settings, or is no longer for this")
        if rule.reviews:
            is_shared = shares_a_review(rule)
            focus = focus_of(settings.rules_for(rule.event, repo) if is_shared else [rule])
            return await self.reviewer.handle(claim, focus=focus, only_what_is_new=is_shared)
        if isinstance(live := await self.reviser.read_for(claim), Done):
            return live
        if url := await self._reply_to_a_twin(rule, message, live):
            return Done(report="", detail=f"the reply was already there: {url}")
        github, ref = self.access.github, task.thread.ref
        issue = await github.issue(ref)
        pull = await github.pull(ref) if issue.is_pull and not is_told_in_the_rules_thread(message) else None
        if now() - task.stored_at > _TOO_LATE_AFTER:
            return _undone(task, rule, f"it has waited for over {_TOO_LATE_AFTER.days} days")
        explained = None
        if isinstance(message.what, CiFailed):
            explained = await self.database.read(partial(explained_before, task=task))
        if why := await self._too_late(task, message, issue, pull, explained):
            return _nothing(task, f"has nothing to do, since {why}")
        failure = red_ci.RedCi()

        async def preface(turn: Turn, room: int) -> dict[str, str]:
            nonlocal failure
            if isinstance(message.what, CiFailed):
                is_ours = pull is not None and await Occasions(self.database, self.access).is_our_pull(pull)
                sha, branch = message.what.sha, message.what.branch
                failure = await red_ci.gather(turn, sha, branch, pull, explained, is_ours=is_ours, room=room)
            told = prompt.rule_tag(message, issue, await self._labels(rule, ref.repo))
            return {task.key: "\n\n".join([told, *failure.blocks])}

        account, at = task.principal.account, github.now()
        request = replace(message, kind=Kind.INSTRUCTION, author=account, body=rule.do, created_at=at)
        framing = Framing(
            request=request,
            role=Role.MEMBER,
            arrival=sys.maxsize,
            toolsets=self.answerer.toolsets,
            preface=preface,
        )
        done = await self.answerer.take_turn(claim, live, framing)
        done = await self._what_to_post(claim.task, rule, done, failure.report)
        if isinstance(message.what, CiFailed):
            done = _also_saving(done, partial(note_explained, task=task, checks=failure.failed))
        return replace(done, adds_to=explained.reply_key) if explained else done

    async def _reply_to_a_twin(self, rule: Rule, message: Message, live: LiveThread) -> str | None:
        """A store that was restored can lack the event as the other transport brought it."""
        for key in keys_of_twins(rule, message):
            url = await find_ours(self.access.github, Purpose.REPLY.key(key), live.comments)
            if url and not await Tasks(self.database).with_key(key):
                return url
        return None

    async def _what_to_post(self, task: Task, rule: Rule, done: Done, report: str) -> Done:
        if done.answer:
            return replace(done, report="\n\n".join(filter(None, [report, done.report])))
        asked = await Effects(self.database).asked_by(task)
        if any(effect.state is EffectState.WAITING for effect in asked):
            return replace(done, report=report, answer=_ONLY_APPROVALS)
        silence = (
            _undone(task, rule, f"it {done.detail}") if done.detail else _nothing(task, "had nothing to say")
        )
        return _also_saving(silence, done.save)

    async def _too_late(
        self,
        task: Task,
        message: Message,
        issue: Issue,
        pull: PullRequest | None,
        explained: Explained | None,
    ) -> str | None:
        """A task can have waited for the budget or the model, and the thread has gone on meanwhile."""
        if task.attempts and await Effects(self.database).asked_by(task):
            return None  # What it has asked for must still be shown.
        is_replayed = task.event is not None and task.event.source == "replay"
        if issue.state != "open" and not (is_told_in_the_rules_thread(message) or is_replayed):
            return "the thread is closed"
        if pull and isinstance(message.what, Pushed | CiFailed) and pull.head_sha != message.what.sha:
            if isinstance(message.what, Pushed):
                await pass_on_to_head(self.database, self.access, message, pull)
            return OVERTAKEN
        if isinstance(message.what, CiFailed):
            with suppress(GitHubError):  # The turn reads them too, and deals with that.
                checks = await self.access.github.checks(task.thread.repo.name, message.what.sha)
                if checks.state == "success":
                    return "all checks pass now"
                if explained and not still_to_explain(checks, explained):
                    return "all that has failed at this commit is dealt with"
        return None

    async def _labels(self, rule: Rule, repo: str) -> list[Label]:
        try:
            existing = await self.access.github.labels(repo) if rule.labels else ()
        except GitHubError as error:
            if error.retryable:
                raise
            return []
        return [label for label in existing if rule.lists(label.name)]


def _nothing(task: Task, why: str) -> Done:
    return Done(report="", detail=f"the rule {task.principal.rule} {why}, so nothing is posted")


def _undone(task: Task, rule: Rule, why: str) -> Done:
    """Ends work that was wanted and is not done. Nobody waits for a rule, so only `status` tells of it."""
    note = partial(note_undone, rule=rule, thread=task.thread, why=why)
    return replace(_nothing(task, f"has given up, since {why}"), save=note)


def _also_saving(done: Done, more: Callable[[Connection], None] | None) -> Done:
    def save(db: Connection) -> None:
        for step in filter(None, (done.save, more)):
            step(db)

    return replace(done, save=save)
