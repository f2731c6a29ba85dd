"""Looks up what is needed to decide an event, and records its verdict together with its tasks."""

from collections.abc import Sequence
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
from ghconv.domain.errors import GitHubError, NoVerdictYetError
from ghconv.domain.events import Action, Event, EventState, Verdict
from ghconv.domain.messages import Hint, Kind, Message, said_in
from ghconv.domain.people import Principal, PrincipalKind, Role, Standing
from ghconv.domain.tasks import Task, Work
from ghconv.domain.threads import Repo, Thread
from ghconv.engine.effects import Effects
from ghconv.engine.events import Events, heard_the_other_way, record_verdict
from ghconv.engine.tasks import add_task_for
from ghconv.event_loop import off_loop
from ghconv.intake import admission
from ghconv.intake.cursors import heard_since
from ghconv.intake.moves import Moves
from ghconv.intake.verdicts import refusals
from ghconv.intake.verdicts.decisions import decide, is_unanswered, screen, with_reactions, words_to_read
from ghconv.intake.verdicts.hooks import Decision, React, ReadComment, Venue, VerdictHooks, looking_up
from ghconv.settings import Settings
from ghconv.text.marker import marker_for, marker_in
from ghconv.text.own_words import may_mention, mentions


class Decider(Queries):
    """Gives each event its verdict. The features take part through their hooks."""

    def __init__(
        self,
        database: Database,
        access: Access,
        repo_names: RepoNames,
        moves: Moves,
        hooks: Sequence[VerdictHooks],
    ) -> None:
        super().__init__(database)
        self._github, self._access, self._hooks = access.github, access, hooks
        self._repo_names, self._moves = repo_names, moves
        (self._read_comment,) = (each.read_comment for each in hooks if each.read_comment)

    async def decide(self, event: Event) -> tuple[Event, Task | None]:
        """Returns the event with its verdict, and the first task that it has led to."""
        for hooks in self._hooks:
            if hooks.put_off and (delay := hooks.put_off(event)):
                return await Events(self.database).put_off(event, *delay), None
        thread, live = event.message.thread, self._access.live
        with looking_up("a repository in the settings"):
            await self._repo_names.follow(thread.repo)
        with looking_up("where its thread came from"):
            await self._moves.trace(event)
        venue = await self._venue_of(thread)
        settings = live.for_repo(_home(thread, venue).name)
        decision = await self._judge(event, venue, settings)
        if decision.verdict.action is Action.WAIT:
            raise NoVerdictYetError(decision.verdict.reason)
        reacting = [] if venue else [await each.consider(event) for each in self._hooks if each.consider]
        decided, task = await self.record(event, decision, reacting, settings)
        for hooks in self._hooks:
            if hooks.follow_up:
                await hooks.follow_up(decided)
        return decided, task

    @writes
    def record(
        self, db: Connection, event: Event, decision: Decision, reacting: Sequence[React], settings: Settings
    ) -> tuple[Event, Task | None]:
        """Stores a verdict with its tasks. Returns the event, and the first task that it has led to."""
        for hooks in self._hooks:
            if hooks.take_over:
                decision = hooks.take_over(db, event, decision)
        work, key = decision.work, event.key
        if not event.is_first_try:
            # A request that was decided before its thread moved keeps its task, and so its reply's marker.
            key = db.scalar(select(tasks.c.key).where(is_request_in(event.id))) or key
        if decision.verdict.action is Action.REFUSE:
            if silence := refusals.reason_for_silence(db, event.message, settings):
                decision = replace(
                    decision, verdict=Verdict(Action.REFUSE, f"{decision.verdict.reason}; {silence}")
                )
            else:
                work, key = Work(kind=refusals.KIND, serial=False), refusals.refusal_key(event.message)
        reactions = [reaction for react in reacting for reaction in react(db)]
        set_off = [reaction.task for reaction in reactions if reaction.task]
        verdict = with_reactions(decision, reactions)
        event = record_verdict(db, event, verdict, decision.role, has_task=bool(work or set_off))
        if work is None:
            return event, next(iter(set_off), None)
        principal = Principal(PrincipalKind.PERSON, event.message.author, decision.role)
        return event, add_task_for(db, event, key, work, principal)

    async def _venue_of(self, thread: Thread) -> Venue | None:
        for hooks in self._hooks:
            if hooks.claim_thread and (venue := await hooks.claim_thread(thread)):
                return venue
        return None

    async def _judge(self, event: Event, venue: Venue | None, settings: Settings) -> Decision:
        message = event.message
        if isinstance(message.what, Hint):
            events = Events(self.database)
            return Decision(await admission.pass_on(event, self._github, events, self._access.live.current))
        if venue and venue.why_closed and not message.revision:
            return Decision(Verdict(Action.IGNORE, venue.why_closed))
        home = _home(message.thread, venue)
        allowed = settings.is_listed(home.name)
        if message.what.IS_ONLY_FOR_RULES and not allowed:
            return Decision(Verdict.repo_not_allowed(home.name))
        for hooks in self._hooks:
            if hooks.judge and (decision := await hooks.judge(event)):
                return decision
        with looking_up("the bot's own account"):
            ours = not message.author.is_bot and await self._access.bot.wrote(message)
        as_context = settings.lifecycle_as_context
        if early := screen(message, ours=ours, allowed=allowed, lifecycle_as_context=as_context):
            return Decision(early)
        if message.kind.is_lifecycle and await self._has_twin(event):
            return Decision(Verdict(Action.IGNORE, "already heard the other way, by webhook or by sweep"))
        return await self._judge_text(event, venue, settings)

    async def _judge_text(self, event: Event, venue: Venue | None, settings: Settings) -> Decision:
        message, home = event.message, _home(event.message.thread, venue)
        standing = await self._standing(event, home, settings)
        if standing.role is Role.VISITOR and home != message.thread.repo:
            standing = Standing(Role.STRANGER, f"is not a member of {home.name}")
        parsed = await off_loop(self._read, message, await self._access.bot.name(), standing.role, venue)
        unasked = 'respond is "always"' if settings.respond == "always" else None
        may_be_a_reply = not parsed.asks and (parsed.says_more or not parsed.addressed)
        if may_be_a_reply and standing.role.trusted and await self._replies_to_us(message):
            unasked = f"it is a reply in the bot's {message.thread.kind.lane_noun}"
        edited = parsed.has_commands and standing.role.may_ask and await self._was_edited(event)
        is_old = message.transferred
        if is_old and standing.role.may_ask and (parsed.addressed or unasked):
            is_old = not await self._was_left_unanswered(event, addressed=parsed.addressed)
        return decide(message, standing, parsed, unasked=unasked, edited=edited, is_old=is_old)

    def _read(self, message: Message, name: str, role: Role, venue: Venue | None) -> ReadComment:
        comment = self._read_comment(words_to_read(message, role), name, message.thread, venue)
        in_title = message.kind is Kind.OPENED and mentions(message.thread.title, name)
        return replace(comment, asks=True) if in_title else comment

    async def _standing(self, event: Event, home: Repo, settings: Settings) -> Standing:
        """Looks up the author's role. The cache turns nobody away, as access may have been granted since."""
        message, roles = event.message, self._access.roles
        is_retried = event.state is EventState.STORED and not event.is_first_try
        standing = await roles.of(message.author, home, settings, since=now() if is_retried else None)
        if standing.role.trusted:
            return standing
        if settings.respond == "always" or may_mention(message.text, await self._access.bot.name()):
            return await roles.of(message.author, home, settings, since=event.stored_at)
        return standing

    async def _was_edited(self, event: Event) -> bool:
        """Says whether a comment was edited. A webhook brings it as written, and a list as it stands."""
        editors, message = self._access.editors, event.message
        if event.source == "webhook" and message.key not in await editors.known_edits(message.thread):
            return False
        return bool((await editors.of([message]))[message.key])

    async def _replies_to_us(self, message: Message) -> bool:
        """Says whether a message is in a lane that the bot began or has answered in."""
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
        for comment in lane:
            is_earlier = (comment.created_at, comment.id) < (message.created_at, message.id)
            if (
                is_earlier
                and marker_in(comment.body) not in no_answers
                and await self._access.bot.wrote(comment)
            ):
                return True
        return False

    async def _was_left_unanswered(self, event: Event, *, addressed: bool) -> bool:
        """Says whether a request that came here with its thread got no answer where it was written."""
        thread = event.message.thread
        started_at = await heard_since(self.database, thread)
        if started_at is None or event.message.created_at < started_at:
            return False
        try:
            me, comments = await self._github.me(), await self._github.comments(thread.ref)
        except GitHubError as error:
            raise NoVerdictYetError(f"its thread could not be read: {error}") from None
        known = await Effects(self.database).markers(event.thread_id)
        return is_unanswered(event, comments, me, known, addressed=addressed)

    @reads
    def _has_twin(self, db: Connection, event: Event) -> bool:
        """Says whether the other transport has stored this closing, which has no id to be known by."""
        twins = heard_the_other_way(event, within=timedelta(seconds=2))
        return has_row(db, events, *twins, events.c.state == EventState.NOTED)


def _home(thread: Thread, venue: Venue | None) -> Repo:
    """Returns the repository whose settings apply in a thread, and by which people are judged there."""
    return venue.home if venue else thread.repo
