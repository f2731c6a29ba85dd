"""Lists the rules with what they have done today, and tries them on a real thread without writing."""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection

from ghconv.db.stores import has_store
from ghconv.domain.errors import UsageError
from ghconv.domain.events import Action, Verdict
from ghconv.domain.messages import CiFailed, Message
from ghconv.domain.spend import Usage
from ghconv.domain.tasks import Scope
from ghconv.domain.threads import ThreadRef
from ghconv.engine.events import Events
from ghconv.features.reviews.findings import Ledger
from ghconv.features.reviews.store import Findings
from ghconv.features.rules.events import focus_of, for_a_trial, in_a_verdict, shares_a_review
from ghconv.features.rules.firings import Firings
from ghconv.features.rules.schedule import RuleStarts
from ghconv.features.rules.triggers import Triggers
from ghconv.github import connect
from ghconv.intake.verdicts.decisions import for_rules_alone
from ghconv.intake.verdicts.hooks import Reaction
from ghconv.ops.replay import rehearse
from ghconv.ops.reports import Exchange
from ghconv.ops.sessions import Sessions
from ghconv.preflight import require_allowed
from ghconv.settings import Settings
from ghconv.settings.rules import Rule
from ghconv.store import open_store


@dataclass(frozen=True)
class RuleToday:
    rule: Rule
    since: datetime | None
    """When a worker first saw the rule, if one has."""
    set_off: int
    usage: Usage


@dataclass(frozen=True)
class Trial:
    """Holds what one rule did in a rehearsal."""

    rule: Rule
    verdict: Verdict
    exchange: Exchange | None = None
    ledger: Ledger | None = None
    """The findings, if the rule ran a review."""
    shares_with: Rule | None = None
    """Another rule, whose review covers this one too."""
    why_not: str | None = None
    """Why the rule declined its event, if it was asked and did."""

    @property
    def fires(self) -> bool:
        return self.verdict.action is Action.ANSWER

    @property
    def starts_a_job(self) -> bool:
        """Whether it has come as far as a job or, if the trial ended at the verdict, is meant to."""
        return self.exchange.has_started_a_job if self.exchange else self.fires and self.rule.finishes


async def rules_today(settings: Settings) -> list[RuleToday]:
    if not has_store(settings):
        return [RuleToday(rule, None, 0, Usage(rule.name, 0, 0, None, 0)) for rule in settings.on]
    with open_store(settings) as database:
        starts = await RuleStarts(database).stored()
        return [RuleToday(r, starts.first_of(r), *await Firings(database).today(r)) for r in settings.on]


async def try_rules(settings: Settings, ref: ThreadRef, name: str | None, *, with_model: bool) -> list[Trial]:
    """Runs each rule as if its event had just happened in this thread, with a session that is still empty."""
    require_allowed(settings, ref)
    rules = [rule for rule in settings.on if name is None or rule.name == name.strip().lower()]
    if not settings.on:
        raise UsageError("There are no rules. See docs/rules.md.")
    if not rules:
        known = ", ".join(rule.name for rule in settings.on)
        raise UsageError(f"There is no rule {name}. The rules are {known}.")
    async with connect(settings, patience=5) as github:
        repo, issue = await github.repo(ref.repo), await github.issue(ref)
        events = [await for_a_trial(github, rule, repo, issue, is_named=name is not None) for rule in rules]
    sharing = [rule for rule in rules if shares_a_review(rule) and rule.is_for(repo.name)]
    trials: list[Trial] = []
    for rule, event in zip(rules, events, strict=True):
        if isinstance(event, str):
            trials.append(Trial(rule, Verdict(Action.IGNORE, event)))
        elif rule not in sharing:
            trials.append(await _try(settings, rule, event, with_model=with_model))
        elif first := next((trial for trial in trials if trial.rule in sharing and trial.exchange), None):
            trial = await _try(settings, rule, event, with_model=False)
            trials.append(
                replace(trial, ledger=first.ledger, shares_with=first.rule) if trial.fires else trial
            )
        else:
            for_all = rule.model_copy(update={"do": f"/review {focus_of(sharing)}"})
            trials.append(replace(await _try(settings, for_all, event, with_model=with_model), rule=rule))
    return trials


async def _try(settings: Settings, rule: Rule, message: Message, *, with_model: bool) -> Trial:
    alone = settings.model_copy(update={"on": (rule,)})
    async with rehearse(alone, message, with_model, with_session=False) as app:
        if isinstance(message.what, CiFailed) and rule.is_for(message.thread.repo.name):
            checks = await app.github.checks(message.thread.repo.name, message.what.sha)
            if checks.state != "failure":
                return Trial(rule, Verdict(Action.IGNORE, f"no check has failed at {checks.sha[:7]}"))
        await Events(app.database).append(message, "replay")
        (event,) = await Events(app.database).with_keys([message.key])
        # Only the rule is asked, so that a mention in the thread's opening is not answered too.
        react = await Triggers(app.database, app.access).consider(event)
        reactions: list[Reaction] = []

        def react_and_note(db: Connection) -> list[Reaction]:
            reactions[:] = react(db)
            return reactions

        event, task = await app.decider.record(
            event, for_rules_alone(in_a_verdict(message) or ""), [react_and_note], app.settings
        )
        assert event.verdict
        if not (task and with_model):
            return Trial(rule, event.verdict, why_not=reactions[0].why_not if reactions else None)
        await app.drain(Scope(event.thread_id))
        exchange = await Sessions(app.database).exchange(message.key)
        ledger = await Findings(app.database).ledger(event.thread_id) if rule.reviews else None
        return Trial(rule, event.verdict, exchange, ledger)
