"""Does a rule's work: a review, a turn or the start of a job. A rule with nothing to say posts nothing."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial

from sqlalchemy import Connection

from ghconv.agent.assignment import Goal
from ghconv.agent.tags import tag
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState, Purpose
from ghconv.domain.errors import GitHubError, if_allowed
from ghconv.domain.events import Event
from ghconv.domain.issues import Issue, Label
from ghconv.domain.messages import CiFailed, Message, Opened, Pushed
from ghconv.domain.people import Principal, PrincipalKind, Role
from ghconv.domain.pulls import PullRequest
from ghconv.domain.sessions import LiveThread
from ghconv.domain.tasks import Task
from ghconv.engine.claim import Claim
from ghconv.engine.effects import Effects
from ghconv.engine.outcomes import Done
from ghconv.engine.posts import find_ours
from ghconv.engine.tasks import Tasks
from ghconv.features.conversation.briefing import TurnRequest
from ghconv.features.conversation.prompt import NOTHING
from ghconv.features.conversation.turns import ThreadTurn
from ghconv.features.feature import Services
from ghconv.features.issues.labels import label_lines
from ghconv.features.jobs.job import Order
from ghconv.features.jobs.orders import asks_for_a_plan, start_job
from ghconv.features.reviews.handler import review_pull
from ghconv.features.rules import red_ci
from ghconv.features.rules.events import (
    focus_of,
    for_the_model,
    is_still_about,
    is_told_in_the_rules_thread,
    shares_a_review,
)
from ghconv.features.rules.firings import keys_of_twins
from ghconv.features.rules.occasions import OVERTAKEN, pass_on_to_head
from ghconv.features.rules.problems import note_undone
from ghconv.features.rules.red_ci import Explained, explained_before, note_explained
from ghconv.settings.rules import Rule

_TOO_LATE_AFTER = timedelta(days=2)
_ONLY_APPROVALS = "I have prepared this for a member to decide on."
_UNASKED = f"""\
Nobody has asked you. {{what}} That has set off a rule of the maintainers', which is the request below. This \
thread is {{url}}, and {{labels}}.

Whoever is in this thread will see your answer, so write only what helps them, and speak to \
them and not about the rule. You cannot speak for the maintainers, so promise nothing. If you have nothing \
to add, answer with the one word {NOTHING}, and no comment is posted.

A write waits for a member, so ask for one only if the rule calls for it. {{rights}}"""
_LABELS = "github_label adds these labels to this thread at once, even if you post nothing, and no others:"
_TRIAGE = """\
To look for duplicates, search the issues, open and closed, with two or three key words at a time, and try \
more than one wording. Read an issue before you call it a duplicate, and name it as #N. Also grep the \
changelog, since it may be mended or built already. An answer to the reporter's question is welcome. Ask \
them only for what a maintainer would need and the issue does not give."""
_ANSWERING = """\
Before you answer a question, grep the documentation and the code, and search the discussions and the issues \
with two or three key words at a time. Say where your answer comes from. Do not guess."""


async def do_rule(services: Services, claim: Claim) -> Done:
    """Does the work of the rule that is the task's principal, as the settings have that rule now."""
    task, settings = claim.task, services.live.current
    assert task.event
    rule, repo = settings.rule_named(task.principal.rule), task.thread.repo.name
    if rule is None or not (rule.is_for(repo) and is_still_about(rule, task.event.message)):
        return _nothing(task, "has been taken out of the settings, or is no longer for this")
    if rule.reviews:
        is_shared = shares_a_review(rule)
        focus = focus_of(settings.rules_for(rule.event, repo) if is_shared else [rule])
        return await review_pull(services, claim, focus=focus, only_what_is_new=is_shared)
    if rule.finishes:
        return await _start_job(services, claim, rule, task.event)
    return await _RuleTurn(services, claim, rule, task.event).run()


async def _start_job(services: Services, claim: Claim, rule: Rule, event: Event) -> Done:
    """Starts a job that runs for the member who has set the rule off, and not for the rule."""
    if isinstance(live := await services.reviser.read_for(claim), Done):
        return live
    task, actor = claim.task, Principal(PrincipalKind.PERSON, event.message.author, None)
    role = await services.access.repos_for(actor, task.thread).role(since=now())
    if not role.trusted:
        return _nothing(task, f"starts no job, since {actor.account.login} is not a member")
    order = Order(has_words=bool(rule.words), rule_words=rule.words, wants_a_plan=asks_for_a_plan(rule.words))
    why_not = await start_job(services, task, replace(actor, role=role), live, order)
    return Done(report=why_not or "", detail="" if why_not else f"a job has begun for {actor.account.login}")


@dataclass(frozen=True)
class _RuleTurn:
    """Runs the turn whose request is a rule's `do`, unless its event has ceased to matter."""

    services: Services
    claim: Claim
    rule: Rule
    event: Event

    async def run(self) -> Done:
        services, task, message = self.services, self.claim.task, self.event.message
        if isinstance(live := await services.reviser.read_for(self.claim), Done):
            return live
        if url := await self._reply_to_a_twin(live):
            return Done(report="", detail=f"the reply was already there: {url}")
        issue, pull = await services.github.issue(task.thread.ref), None
        if issue.is_pull and not is_told_in_the_rules_thread(message):
            pull = await services.github.pull(task.thread.ref)
        if now() - task.stored_at > _TOO_LATE_AFTER:
            return _undone(task, self.rule, f"it has waited for over {_TOO_LATE_AFTER.days} days")
        explained = None
        if isinstance(message.what, CiFailed):
            explained = await services.database.read(partial(explained_before, task=task))
        if why := await self._too_late(issue, pull, explained):
            return _nothing(task, f"has nothing to do, since {why}")

        request = TurnRequest(
            text=self.rule.do, author=task.principal.account, role=Role.MEMBER, at=services.github.now()
        )
        begun = await ThreadTurn.begin(services, self.claim, live, request)
        if not isinstance(message.what, CiFailed):
            return await self._answer(begun, issue)
        failure = await red_ci.gather(begun.turn, message.what, pull, explained, room=begun.preface_room)
        done = await self._answer(begun, issue, failure.blocks, failure.report)
        done = _also_saving(done, partial(note_explained, task=task, checks=failure.failed))
        return replace(done, adds_to=explained.reply_key) if explained else done

    async def _answer(
        self, begun: ThreadTurn, issue: Issue, blocks: Sequence[str] = (), report: str = ""
    ) -> Done:
        """Runs the turn. The model is also told `blocks`, and a reply begins with `report`."""
        task = self.claim.task
        told = rule_tag(self.event.message, issue, await self._labels())
        preface = {task.key: "\n\n".join([told, *blocks])}
        done = await begun.run(self.services.toolsets, goal=Goal(may_be_silent=True), preface=preface)
        if done.answer:
            return replace(done, report="\n\n".join(filter(None, [report, done.report])))
        if any(effect.state is EffectState.WAITING for effect in await begun.turn.effects.asked_by(task)):
            return replace(done, report=report, answer=_ONLY_APPROVALS)
        if done.detail:
            return _also_saving(_undone(task, self.rule, f"it {done.detail}"), done.save)
        return replace(_nothing(task, "had nothing to say"), save=done.save)

    async def _reply_to_a_twin(self, live: LiveThread) -> str | None:
        """Finds the reply to this event as the other transport brought it. A restored store lacks it."""
        for key in keys_of_twins(self.rule, self.event.message):
            url = await find_ours(self.services.github, Purpose.REPLY.key(key), live.comments)
            if url and not await Tasks(self.services.database).with_key(key):
                return url
        return None

    async def _too_late(
        self, issue: Issue, pull: PullRequest | None, explained: Explained | None
    ) -> str | None:
        """Says why the work is stale. The task may have waited long for the budget or the model."""
        services, task, message = self.services, self.claim.task, self.event.message
        if task.attempts and await Effects(services.database).asked_by(task):
            return None  # What it has asked for must still be shown.
        if await services.database.read(partial(red_ci.is_left_to_a_job, event=self.event)):
            return red_ci.A_JOB_IS_AT_WORK
        why = reason_too_late(self.event, issue, pull)
        if why == OVERTAKEN and pull and isinstance(message.what, Pushed):
            await pass_on_to_head(services.database, services.access, message, pull)
        if why is None and isinstance(message.what, CiFailed):
            with suppress(GitHubError):  # The turn reads them too, and deals with that.
                checks = await services.github.checks(task.thread.repo.name, message.what.sha)
                why = red_ci.reason_not_to_explain(checks, explained)
        return why

    async def _labels(self) -> list[Label]:
        """Returns the labels that the rule lists and the repository has."""
        if not self.rule.labels:
            return []
        existing = await if_allowed(self.services.github.labels(self.claim.task.thread.repo.name))
        return [label for label in existing or () if self.rule.lists(label.name)]


def reason_too_late(event: Event, issue: Issue, pull: PullRequest | None) -> str | None:
    """Says why an event no longer matters, by its thread as that stands now."""
    message = event.message
    if issue.state != "open" and not (is_told_in_the_rules_thread(message) or event.source == "replay"):
        return "the thread is closed"
    if pull and isinstance(message.what, Pushed | CiFailed) and pull.head_sha != message.what.sha:
        return OVERTAKEN
    return None


def rule_tag(message: Message, issue: Issue, labels: Sequence[Label]) -> str:
    """Tells the model what has set the rule off. `labels` are those that it may add."""
    has = f"has the labels {', '.join(issue.labels)}" if issue.labels else "has no labels"
    rights = f"{_LABELS}\n{label_lines(labels)}" if labels else "You may add no label."
    text = _UNASKED.format(what=for_the_model(message), url=issue.url, labels=has, rights=rights)
    if isinstance(message.what, Opened) and not issue.is_pull:
        text += f"\n\n{_ANSWERING if issue.is_discussion else _TRIAGE}"
    return tag("event", text)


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
