"""Looks up what is needed to decide an event, and records its verdict together with its tasks."""

from dataclasses import replace
from datetime import timedelta

from sqlalchemy import Connection, select

from ghconv.access.access import Access
from ghconv.access.repo_names import RepoNames
from ghconv.db.database import Database, Queries, reads, writes
from ghconv.db.rows import has_row, is_request_in
from ghconv.db.tables import events, tasks
from ghconv.domain.clock import now
from ghconv.domain.effects import Purpose
from ghconv.domain.errors import GitHubError, NoVerdictYetError, SupersededError
from ghconv.domain.events import Action, Event, EventState, Verdict
from ghconv.domain.messages import (
    Deleted,
    Edited,
    Hint,
    Kind,
    Message,
    ReviewLabelAdded,
    WorkflowFailed,
    said_in,
)
from ghconv.domain.people import Principal, PrincipalKind, Role, Standing
from ghconv.domain.tasks import Task, Work
from ghconv.domain.threads import Repo, not_allowed
from ghconv.engine.events import Events, heard_the_other_way, record_verdict
from ghconv.engine.tasks import add_task_for
from ghconv.features.forgetting.reviser import Reviser
from ghconv.features.reviews.inbox.issues import InboxIssues
from ghconv.features.rules.occasions import Occasions
from ghconv.features.rules.triggers import Prospects, Triggers, settles_at
from ghconv.github import GitHub
from ghconv.github.forges import forge_at
from ghconv.intake import hints
from ghconv.intake.moves import Moves
from ghconv.offloading import off_loop
from ghconv.settings import Settings
from ghconv.text.marker import marker_for, marker_in
from ghconv.text.own_words import may_mention
from ghconv.verdicts import refusals
from ghconv.verdicts.arrivals import was_left_unanswered
from ghconv.verdicts.deciding import (
    FOR_RULES_ALONE,
    Decision,
    decide,
    decide_label,
    read_message,
    screen,
    with_rules,
)


class Decider(Queries):
    def __init__(self, database: Database, github: GitHub, access: Access, reviser: Reviser) -> None:
        super().__init__(database)
        self._github, self._access, self._reviser = github, access, reviser
        self._triggers, self._moves = Triggers(database, access), Moves(database, github, access.live)

    async def decide(self, event: Event) -> tuple[Event, Task | None]:
        if until := settles_at(event):
            return await Events(self.database).put_off(event, "more pushes may follow", until), None
        thread, live = event.message.thread, self._access.live
        try:
            await RepoNames(self.database, self._github, live).follow(thread.repo)
        except GitHubError as error:
            raise NoVerdictYetError(f"a repository in the settings could not be looked up: {error}") from None
        try:
            await self._moves.trace(event)
        except GitHubError as error:
            raise NoVerdictYetError(f"where its thread came from could not be looked up: {error}") from None
        try:
            subject = await InboxIssues(self.database).subject_of(thread, live.current, self._github)
            is_exposed = subject is not None and not (await self._github.repo(thread.repo.name)).private
        except GitHubError as error:
            raise NoVerdictYetError(f"the inbox could not be looked up: {error}") from None
        # In an inbox, people are judged by the pull request's repository.
        home = subject.thread.repo if subject else thread.repo
        settings = live.for_repo(home.name)
        if isinstance(event.message.what, Hint):
            decision = Decision(await hints.pass_on(event, self._github, Events(self.database), live.current))
        elif is_exposed and not event.message.revision:
            decision = Decision(Verdict(Action.IGNORE, "the inbox is public, so it gets nothing"))
        else:
            decision = await self._judge(event, home, settings)
        if decision.verdict.action is Action.WAIT:
            raise NoVerdictYetError(decision.verdict.reason)
        prospects = Prospects() if subject else await self._triggers.consider(event)
        return await self.record(event, decision, prospects, settings)

    @writes
    def record(
        self, db: Connection, event: Event, decision: Decision, prospects: Prospects, settings: Settings
    ) -> tuple[Event, Task | None]:
        verdict, work, key = decision.verdict, decision.work, event.key
        if not event.is_first_try:
            # A request that was decided before its thread moved keeps its task, and so its reply's marker.
            key = db.scalar(select(tasks.c.key).where(is_request_in(event.id))) or key
        if verdict.action is Action.REFUSE:
            if silence := refusals.reason_for_silence(db, event.message, settings):
                verdict = replace(verdict, reason=f"{verdict.reason}; {silence}")
            else:
                work, key = Work(kind=refusals.KIND, serial=False), refusals.refusal_key(event.message)
        of_rules, reasons = prospects.set_off(db, event)
        verdict = with_rules(verdict, event.message, reasons, any_set_off=bool(of_rules))
        event = record_verdict(db, event, verdict, decision.role, has_task=bool(work or of_rules))
        if work is None:
            return event, next(iter(of_rules), None)
        principal = Principal(PrincipalKind.PERSON, event.message.author, decision.role)
        return event, add_task_for(db, event, key, work, principal)

    async def _judge(self, event: Event, home: Repo, settings: Settings) -> Decision:
        message, what = event.message, event.message.what
        if isinstance(what, Edited | Deleted):  # Whoever made the edit, what it removed must go.
            if not settings.allows(message.thread.repo.name):
                return Decision(Verdict(Action.IGNORE, not_allowed(message.thread.repo.name)))
            return Decision(await self._reviser.follow(event, what))
        if not (allowed := settings.is_listed(home.name)) and what.IS_ONLY_FOR_RULES:
            return Decision(Verdict(Action.IGNORE, not_allowed(home.name)))
        if isinstance(what, WorkflowFailed):
            return Decision(await self._triggers.pass_on(event, what))
        if what.IS_ONLY_FOR_RULES:
            return FOR_RULES_ALONE
        if await self._update_if_edited_on_the_way(event):
            # Its row has changed, so the scheduler hands it out again if it is still due.
            raise SupersededError(f"{event.key} was edited or deleted before it arrived.")
        try:
            ours = not message.author.is_bot and await self._is_ours(message)
        except GitHubError as error:
            raise NoVerdictYetError(f"the bot's own account could not be looked up: {error}") from None
        as_context = settings.lifecycle_as_context
        if early := screen(message, ours=ours, allowed=allowed, lifecycle_as_context=as_context):
            return Decision(early)
        if message.kind.is_lifecycle and await self._has_twin(event):
            return Decision(Verdict(Action.IGNORE, "already heard the other way, by webhook or by sweep"))
        if isinstance(what, ReviewLabelAdded):
            is_vetted = forge_at(settings.api_url).labels_take_rights
            standing = None if is_vetted else await self._access.roles.of(message.author, home, settings)
            return decide_label(
                message, what.label, standing, labelled_before=await self._was_labelled(event)
            )
        return await self._judge_text(event, home, settings)

    async def _is_ours(self, message: Message) -> bool:
        if isinstance(message.what, ReviewLabelAdded):
            return await Occasions(self.database, self._access).is_own_label(message, message.what.label)
        return await self._access.bot.wrote(message)

    async def _judge_text(self, event: Event, home: Repo, settings: Settings) -> Decision:
        message = event.message
        standing = await self._standing(event, home, settings)
        if standing.role is Role.VISITOR and home != message.thread.repo:
            standing = Standing(Role.STRANGER, f"is not a member of {home.name}")
        parsed = await off_loop(read_message, message, await self._access.bot.name(), standing.role)
        unasked = 'respond is "always"' if settings.respond == "always" else None
        may_be_a_reply = not parsed.asks and (parsed.says_more or not parsed.addressed)
        if may_be_a_reply and standing.role.trusted and await self._replies_to_us(message):
            unasked = (
                f"it is a reply in the bot's {'comment' if message.thread.is_discussion else 'review'} thread"
            )
        edited = bool(parsed.commands) and standing.role.may_ask and await self._was_edited(event)
        is_old = message.transferred
        if is_old and standing.role.may_ask and (parsed.addressed or unasked):
            is_old = not await was_left_unanswered(
                self.database, self._github, event, addressed=parsed.addressed
            )
        return decide(message, standing, parsed, unasked=unasked, edited=edited, is_old=is_old)

    async def _standing(self, event: Event, home: Repo, settings: Settings) -> Standing:
        """Nobody is turned away by a role from the cache, since access may have been granted since."""
        message, roles = event.message, self._access.roles
        is_retried = event.state is EventState.STORED and not event.is_first_try
        standing = await roles.of(message.author, home, settings, since=now() if is_retried else None)
        if standing.role.trusted:
            return standing
        if settings.respond == "always" or may_mention(message.text, await self._access.bot.name()):
            return await roles.of(message.author, home, settings, since=event.stored_at)
        return standing

    async def _update_if_edited_on_the_way(self, event: Event) -> bool:
        """Webhooks come out of order, so an edit can be here before its text. Returns whether one was."""
        message = event.message
        if not event.is_first_try or event.source != "webhook" or message.author.is_bot:
            return False
        has_news = message.key in await self._access.editors.known_edits(message.thread)
        return has_news and await self._reviser.refresh(message)

    async def _was_edited(self, event: Event) -> bool:
        """Returns whether a comment was edited. A webhook brings it as written, and a list as it stands."""
        editors, message = self._access.editors, event.message
        if event.source == "webhook" and message.key not in await editors.known_edits(message.thread):
            return False
        return bool((await editors.of([message]))[message.key])

    async def _replies_to_us(self, message: Message) -> bool:
        """Returns whether it is in a lane that the bot began or has answered in."""
        if message.lane in (None, message.id):
            return False
        try:
            lane = await self._github.comments(message.thread.ref, message.lane)
        except GitHubError as error:
            if error.retryable:
                raise NoVerdictYetError(f"its lane could not be read: {error}") from None
            return False
        keys = (refusals.refusal_key(said_in(message.thread, comment)) for comment in lane)
        no_answers = {marker_for(Purpose.REFUSAL.key(key)) for key in keys}
        earlier = (c for c in lane if (c.created_at, c.id) < (message.created_at, message.id))
        return any([marker_in(c.body) not in no_answers and await self._access.bot.wrote(c) for c in earlier])

    @reads
    def _was_labelled(self, db: Connection, event: Event) -> bool:
        labels = select(events.c.id).where(
            events.c.thread_id == event.thread_id, events.c.kind == Kind.LABELED
        )
        is_a_persons = tasks.c.principal == PrincipalKind.PERSON
        return has_row(db, tasks, tasks.c.event_id.in_(labels.where(events.c.id != event.id)), is_a_persons)

    @reads
    def _has_twin(self, db: Connection, event: Event) -> bool:
        """Returns whether the other transport has stored this closing, which has no id to be known by."""
        twins = heard_the_other_way(event, within=timedelta(seconds=2))
        return has_row(db, events, *twins, events.c.state == EventState.NOTED)
