"""Finds the rules that an event sets off, with a reason for each that it does not."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import Connection

from ghconv.access.access import Access
from ghconv.db.database import Database
from ghconv.domain.clock import now, stamp
from ghconv.domain.errors import GitHubError, NoVerdictYetError, if_found
from ghconv.domain.events import Action, Event, Verdict
from ghconv.domain.messages import (
    KINDS_THAT_SET_OFF_RULES,
    CiFailed,
    Message,
    On,
    Pushed,
    WorkflowFailed,
)
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Thread, ThreadRef
from ghconv.engine.events import Events
from ghconv.features.rules.events import in_a_verdict, is_about
from ghconv.features.rules.firings import set_off
from ghconv.features.rules.occasions import Occasion, Occasions
from ghconv.features.rules.problems import note_passed_over, note_undone, usable_thread
from ghconv.features.rules.red_ci import A_JOB_IS_AT_WORK, is_left_to_a_job
from ghconv.features.rules.schedule import RuleStarts, latest_time
from ghconv.intake.verdicts.decisions import for_rules_alone
from ghconv.intake.verdicts.hooks import Decision, React, Reaction
from ghconv.settings.rules import Rule, is_same_category

PUSHES_SETTLE_IN = timedelta(seconds=10)


def wait_for_pushes(event: Event) -> tuple[str, datetime] | None:
    """Puts off the verdict on a push for a moment, since more may follow it."""
    if not isinstance(event.message.what, Pushed) or event.source == "replay" or not event.is_first_try:
        return None
    until = min(event.stored_at, event.message.created_at) + PUSHES_SETTLE_IN
    return ("more pushes may follow", until) if now() < until else None


def reason_against_event(rule: Rule, message: Message, since: datetime | None) -> str | None:
    """Says why an event does not set a rule off, as far as that needs no lookup.

    `since` is when the rule came, unless that does not matter.
    """
    if not rule.is_for(message.thread.repo.name):
        return f"it is only for {', '.join(rule.repos)}"
    if since and message.created_at < since:
        return f"this came before the rule did, at {stamp(since)}"
    if message.transferred:
        return f"the {message.thread.noun} was opened elsewhere, and transferred here"
    category = message.thread.category or ""
    if rule.categories and not any(is_same_category(category, each) for each in rule.categories):
        return f"it is only for the categories {', '.join(rule.categories)}, and this is in {category}"
    if rule.reviews and not message.thread.is_pull:
        return "only a pull request can be reviewed"
    return None


def reason_against_bots(rule: Rule, occasion: Occasion) -> str | None:
    """Names a bot that is behind an occasion, and that the rule does not list."""
    listed = {login.removesuffix("[bot]") for login in rule.bots}
    for login in occasion.bots:
        if login.lower().removesuffix("[bot]") not in listed:
            return f"{login} is a bot, and is not in its bots"
    return None


def _unless_by_the_wrong_actor(rule: Rule, found: Occasion | str) -> Occasion | str:
    """Returns the occasion that was found, or why it is none for this rule."""
    if isinstance(found, Occasion) and (reason := reason_against_bots(rule, found)):
        return reason
    if isinstance(found, Occasion) and rule.finishes and (found.by_bot or not found.by_member):
        return f"only a member can start a job, and {found.actor.login} is not one"
    return found


def _react(event: Event, prospects: Mapping[Rule, Occasion | str], db: Connection) -> list[Reaction]:
    """Adds the tasks that the limits allow. Each rule comes with its occasion, or why it is not set off."""
    reactions = []
    if prospects and is_left_to_a_job(db, event):
        prospects = dict.fromkeys(prospects, A_JOB_IS_AT_WORK)
    for rule, occasion in prospects.items():
        outcome = set_off(db, event, rule, occasion) if isinstance(occasion, Occasion) else occasion
        if isinstance(outcome, Task):
            reactions.append(Reaction(outcome, f"the rule {rule.name} is set off"))
        else:
            reactions.append(Reaction(None, f"the rule {rule.name} is not set off, since {outcome}", outcome))
    return reactions


@dataclass(frozen=True)
class Triggers:
    """Holds the rules' part in every verdict."""

    database: Database
    access: Access

    async def judge(self, event: Event) -> Decision | None:
        """Decides the events that are heard only for the sake of rules."""
        what = event.message.what
        if isinstance(what, WorkflowFailed):
            return Decision(await self._judge_workflow(event, what))
        if what.IS_ONLY_FOR_RULES:
            return for_rules_alone(in_a_verdict(event.message) or "")
        return None

    async def consider(self, event: Event) -> React:
        """Looks up the rules that an event is about, and returns the step that sets them off."""
        return partial(_react, event, await self._prospects(event))

    async def _prospects(self, event: Event) -> dict[Rule, Occasion | str]:
        """Returns each rule that an event is about, with its occasion or with why it is not set off."""
        settings, message, repo = self.access.live.current, event.message, event.message.thread.repo.name
        if not (settings.on and message.kind in KINDS_THAT_SET_OFF_RULES and settings.is_listed(repo)):
            return {}
        rules = [rule for rule in settings.on if is_about(rule, message)]
        # The rules of other repositories are named only if they are all that could have been meant.
        rules = [rule for rule in rules if rule.is_for(repo)] or rules
        against = {rule: await self._reason_against(rule, event) for rule in rules}
        found = await self._occasion(event, [rule for rule in rules if not against[rule]])
        return {rule: against[rule] or _unless_by_the_wrong_actor(rule, found) for rule in rules}

    async def _occasion(self, event: Event, waiting: Sequence[Rule]) -> Occasion | str:
        """Looks up an event's occasion for the rules that are `waiting` for it, or says why it has none."""
        occasions, thread = Occasions(self.database, self.access), event.message.thread
        try:
            await occasions.note_head(event.message)
            return await occasions.of(event) if waiting else "no rule is for it"
        except GitHubError as error:
            _wait_if_it_will_pass(error)
            why = f"what it needs to know cannot be looked up: {error}"
        for rule in waiting:
            await self.database.write(partial(note_undone, rule=rule, thread=thread, why=why))
        return why

    async def _judge_workflow(self, event: Event, run: WorkflowFailed) -> Verdict:
        """Passes a failed workflow on to the threads that it concerns. Each gets an event of its own."""
        try:
            told = await self._pass_on(event, run)
        except GitHubError as error:
            _wait_if_it_will_pass(error)
            raise
        if told:
            return Verdict(Action.NOTE, f"it is passed on to {', '.join(map(str, told))}")
        return Verdict(
            Action.IGNORE, "its branch has no open pull request, and no rule has a usable thread for it"
        )

    async def _pass_on(self, event: Event, run: WorkflowFailed) -> list[ThreadRef]:
        github, repo = self.access.github, event.message.thread.repo
        places: list[tuple[Thread, CiFailed]] = []
        with if_found():  # Pull requests can be switched off.
            for pull in await github.open_pulls(repo.name, run.head):
                if pull.head == run.head.rpartition(":")[2]:
                    issue = await github.issue(ThreadRef(repo.name, pull.number))
                    places.append((issue.thread(repo), CiFailed(run.sha)))
        rules = [rule for rule in self.access.live.current.rules_for(On.CI_FAILED, repo.name) if rule.thread]
        if rules and run.head == (await github.repo(repo.name)).default_branch:
            for rule in rules:
                if board := await usable_thread(self.database, self.access, rule):
                    places.append((board, CiFailed(run.sha, run.head)))
        heard = event.message
        for thread, failure in places:
            passed_on = failure.message(thread, heard.author, heard.created_at, heard.url)
            await Events(self.database).append(passed_on, event.source)
        return list(dict.fromkeys(thread.ref for thread, _ in places))

    async def _reason_against(self, rule: Rule, event: Event) -> str | None:
        message, since = event.message, None
        if rule.cron and event.source != "replay":
            # The clock has already left out the times before the rule.
            latest = latest_time(rule.cron, now())
            return "a later time has taken its place" if latest and latest > message.created_at else None
        starts = await RuleStarts(self.database).current(self.access.live)
        start = starts.of(rule, self.access.live.names_of(message.thread.repo.name))
        # The operator replays an event in order to have today's rules applied to it.
        if start and event.source != "replay":
            since = start.since + self.access.github.clock_skew()
        reason = reason_against_event(rule, message, since)
        if reason and not reason_against_event(rule, message, None):  # Only its age is against it.
            await self.database.write(partial(note_passed_over, rule=rule, thread=message.thread))
        return reason


def _wait_if_it_will_pass(error: GitHubError) -> None:
    if error.retryable:
        raise NoVerdictYetError(f"what a rule needs to know could not be looked up: {error}") from None
