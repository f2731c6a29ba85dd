"""Runs a comment's slash commands. Each can be run again after a crash, with the same result."""

from dataclasses import dataclass, field
from datetime import timedelta

from sqlalchemy import Connection, func, select

from ghconv.access.access import Access
from ghconv.agent.history import History
from ghconv.approvals.deciding import Approvals, check_still_shown
from ghconv.commands.parsing import FOR_ANYONE, Command, extra_words, ids_of, parse_comment
from ghconv.commands.planning import Orders, reason_not_to_run
from ghconv.db.database import Database, Queries, reads, writes
from ghconv.db.rows import find_tasks
from ghconv.db.tables import events, steps, tasks
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState, NewEffect, effect_key
from ghconv.domain.errors import Code, DeniedError, GitHubError, PostponedError
from ghconv.domain.operations import IssueUpdate, Operation, Publication
from ghconv.domain.people import Role
from ghconv.domain.sessions import LiveThread
from ghconv.domain.tasks import Task, TaskState
from ghconv.edits.erasing import Forgetting
from ghconv.edits.reviser import Reviser
from ghconv.engine.claim import Claim
from ghconv.engine.effects import Effects
from ghconv.engine.outcomes import Done, RetryAt
from ghconv.engine.tasks import stop_task
from ghconv.engine.transitions import check_version
from ghconv.offloading import off_loop, yielding
from ghconv.reviews.store import Findings, request_review
from ghconv.reviews.texts import NOT_REVIEWABLE, some

_FORGOTTEN = "I have erased what I remembered of this thread. The comments on GitHub are unchanged."
_NOTHING_WAITS = "Nothing waits for approval here."
_REPEATS_STAY = (
    "Findings that may repeat an earlier one stay held. To publish them, name them: `/publish {ids}`."
)
_HELP = """\
Mention me to ask a question or to have something done. I also take these commands, each in a line of its own:

| Command | Does |
|---|---|
| `@{name} /status` | Shows what I am doing here, and what waits for a person |
| `@{name} /review` | Reviews this pull request, and holds the findings for a person |
| `@{name} /publish` | Posts the held findings as one review |
| `@{name} /approve ID`, `/deny ID` | Decides on a write that waits |
| `@{name} /stop` | Stops what I am working on here |
| `@{name} /close`, `/reopen` | Closes or reopens this thread (admins) |
| `@{name} /forget` | Erases what I remember of this thread (admins) |"""


@dataclass
class _Report:
    """What the reply is going to say."""

    lines: list[str] = field(default_factory=list)
    writes: list[Effect] = field(default_factory=list)
    """The effects whose outcomes it tells, once all of them have one."""


@dataclass(frozen=True)
class Commands:
    database: Database
    access: Access
    reviser: Reviser
    forgetting: Forgetting

    async def handle(self, claim: Claim) -> Done | RetryAt:
        """Runs the commands that are due. Then it replies, or hands the rest of the comment on."""
        orders, live = Orders.in_work(claim.task.work), None
        # `/stop` must not wait for a GitHub that may be down, so the thread is read only for other commands.
        if any(command.name not in (*FOR_ANYONE, "stop") for command in orders.due):
            if isinstance(found := await self.reviser.read_for(claim), Done):
                await self._restore_decisions(claim.task, orders)
                return found
            live = found

        task, report = claim.task, _Report()
        for command in orders.due:
            if why_not := reason_not_to_run(command, task.principal.role):
                report.lines.append(why_not)
                continue
            await self._run(task, command, live, report)
            if extra_words(command) and not orders.question:
                report.lines.append(f"I did not act on the words after `/{command.name}`.")
        if pending := [effect for effect in report.writes if not effect.state.settled]:
            return _wait_for(pending[0])

        said = "\n\n".join([*map(_outcome, report.writes), *report.lines])
        # What ran earlier is told first, and a remark on the comment as a whole last.
        parts = (task.work.report, said) if task.work.serial else (said, task.work.report)
        text = "\n\n".join(filter(None, parts))
        rest = Orders(tuple(c for c in orders.commands if c not in orders.due), orders.question)
        if rest.commands or rest.question:
            work = rest.as_work(text, task.principal.role, is_pull=task.thread.is_pull)
            return Done(then=work, detail="its commands have run")
        return Done(report=text, detail="a reply with no model")

    async def _run(self, task: Task, command: Command, live: LiveThread | None, report: _Report) -> None:
        match command.name:
            case "help":
                report.lines.append(_HELP.format(name=await self.access.bot.name()))
            case "status":
                report.lines.append(await self._status(task.thread_id))
            case "approve" | "deny":
                await self._decide(task, command, live, report)
            case "stop":
                count = await Requests(self.database).stop_before(task)
                stopped = f"Stopped {some(count, 'request')}."
                report.lines.append(stopped if count else "I am not working on anything here.")
            case "close" | "reopen":
                ref, state = task.thread.ref, "closed" if command.name == "close" else "open"
                update = IssueUpdate(repo=ref.repo, number=ref.number, state=state)
                report.writes.append(await self._enqueue(task, command, update))
            case "review" if task.thread.is_pull:
                await request_review(self.database, task)
                report.lines.append("The review starts next.")
            case "review":
                report.lines.append(NOT_REVIEWABLE)
            case "publish":
                await self._publish(task, command, report)
            case "forget":
                await self.forgetting.forget(task.thread_id, task)
                report.lines.append(_FORGOTTEN)

    async def _decide(self, task: Task, command: Command, live: LiveThread | None, report: _Report) -> None:
        assert live
        ids, approve = ids_of(command), command.name == "approve"
        if approve:
            await honour_denials(self.database, self.access, task.thread_id, live)
        waiting = {effect.id: effect for effect in await Effects(self.database).waiting(task.thread_id)}
        order = list(waiting)
        if not ids:
            hint = f"Name it, as in `/{command.name} {order[0]}`." if order else _NOTHING_WAITS
            report.lines.append(hint)
        for effect_id in sorted(ids, key=lambda each: order.index(each) if each in order else -1):
            try:
                if approve and effect_id in waiting and waiting[effect_id].shown:
                    await check_still_shown(waiting[effect_id], live, self.access)
                approvals, settings = Approvals(self.database), self.access.live.current
                decided = await approvals.decide(settings, effect_id, approve=approve, command=task)
                report.writes.append(decided)
            except DeniedError as error:
                report.lines.append(f"Cannot {command.name}: {error}.")

    async def _publish(self, task: Task, command: Command, report: _Report) -> None:
        assert task.event
        findings, ref = Findings(self.database), task.thread.ref
        # Nobody has chosen what was found only after they wrote this. GitHub's times count whole seconds.
        asked_at = task.event.message.created_at + timedelta(seconds=1)
        seen = await findings.found_before(task.thread_id, asked_at)
        # When the command runs again, what it chose the first time may be out, and must be chosen again.
        earlier = (effect.operation for effect in await Effects(self.database).asked_by(task))
        ours = {number for each in earlier if isinstance(each, Publication) for number in each.findings}
        ledger = await findings.ledger(task.thread_id)
        held = [f for f in ledger.findings if f.id in ours or (f.id in seen and f in ledger.held)]
        named = set(map(int, ids_of(command)))
        chosen = named or {finding.id for finding in held if not finding.repeats}
        if missing := chosen - {finding.id for finding in held}:
            report.lines.append(f"Finding {min(missing)} is not held, so nothing was published.")
        elif chosen:
            publication = Publication(repo=ref.repo, number=ref.number, findings=tuple(sorted(chosen)))
            report.writes.append(await self._enqueue(task, command, publication))
        elif not held:
            report.lines.append("There were no held findings to publish when you asked.")
        if not named and (repeats := [str(finding.id) for finding in held if finding.repeats]):
            report.lines.append(_REPEATS_STAY.format(ids=" ".join(repeats)))

    async def _enqueue(self, task: Task, command: Command, operation: Operation) -> Effect:
        key, tool = effect_key(task.key, operation), f"/{command.name}"
        asker = task.principal.account.login
        new = NewEffect(key=key, thread=str(task.thread.ref), asker=asker, tool=tool, operation=operation)
        return await Effects(self.database).enqueue(new, task.thread_id, task)

    async def _status(self, thread_id: int) -> str:
        requests = await Requests(self.database).count(thread_id)
        counts = {
            "Answered": requests.get(TaskState.DONE, 0),
            "Under way or queued": sum(count for state, count in requests.items() if not state.ended),
            "Failed": requests.get(TaskState.FAILED, 0),
            "Findings held": len((await Findings(self.database).ledger(thread_id)).held),
        }
        facts = [f"{name}: {count}" for name, count in counts.items() if count or name == "Answered"]
        for effect in await Effects(self.database).waiting(thread_id):
            facts.append(f"Waiting for approval: `{effect.tool}` ({effect.id})")
        if outside := (await History(self.database).memory(thread_id)).outside:
            facts.append(f"Every write needs approval, since I have read outside text ({outside})")
        return "\n".join(f"- {fact}" for fact in facts)

    async def _restore_decisions(self, task: Task, orders: Orders) -> None:
        """Redoes what an answered comment decided, since this store is from a backup made before it."""
        waiting = {effect.id for effect in await Effects(self.database).waiting(task.thread_id)}
        permitted = [each for each in orders.commands if not reason_not_to_run(each, task.principal.role)]
        decisions = [each for each in permitted if each.name in ("deny", "approve")]
        for command in sorted(decisions, key=lambda each: each.name != "deny"):
            state = EffectState.DENIED if command.name == "deny" else EffectState.EXPIRED
            by, why = task.principal.account.login, "it was decided before the store was restored"
            await Approvals(self.database).close(waiting & set(ids_of(command)), state, by, why)
        if any(command.name == "forget" for command in permitted):
            await self.forgetting.forget(task.thread_id, task)


def _wait_for(write: Effect) -> RetryAt:
    """Waits for a write. It wakes the task when it ends, so the due time here is only a safety net."""
    soon = now() + timedelta(minutes=1)
    if write.tries.outage_since:
        why = write.outcome or f"{write.tool} is not confirmed yet"
        raise PostponedError(why, soon, write.tries.outage_since)
    return RetryAt(soon, "waits for its writes")


def _outcome(effect: Effect) -> str:
    name = f"`{effect.tool}`" + (f" ({effect.id})" if effect.waits_because else "")
    if effect.state is EffectState.DENIED:
        return f"{name} is denied, and will not run."
    return f"{name} {'is done' if effect.state is EffectState.DONE else 'failed'}: {effect.outcome}"


async def honour_denials(database: Database, access: Access, thread_id: int, live: LiveThread) -> None:
    """Applies each member's `/deny` that is on GitHub, since it counts as soon as it is there.

    Its webhook may be late or lost, or this store may be from a backup that was made before it.
    """
    name, trust = await access.bot.name(), access.trust_in(live.opening.thread.repo)
    waiting = {effect.id for effect in await Effects(database).waiting(thread_id)}
    async for comment in yielding(live.comments if waiting else ()):
        lowered, login = comment.body.lower(), comment.author.login
        if "/deny" in lowered and any(each in lowered for each in waiting):
            role = (await trust.by_author(comment)).role
            if role is Role.UNKNOWN:
                raise GitHubError(Code.UNAVAILABLE, f"The role of {login} cannot be looked up.")
            if role and role.trusted:
                commands = (await off_loop(parse_comment, comment.body, name)).commands
                denied = {each for command in commands if command.name == "deny" for each in ids_of(command)}
                await Approvals(database).close(denied & waiting, EffectState.DENIED, login, "")


class Requests(Queries):
    """Holds the queries of `/stop` and `/status`."""

    @writes
    def stop_before(self, db: Connection, command: Task) -> int:
        """Ends the unanswered requests before a `/stop`, with their approvals. Returns how many."""
        check_version(db, command)
        assert command.event
        stop = command.event.message
        why = f"stopped by {stop.author.login} in {stop.key}"
        # GitHub's times count whole seconds, but its ids rise.
        written_before = select(events.c.id).where(
            events.c.thread_id == command.thread_id,
            events.c.created_at <= stop.created_at,
            (events.c.kind != stop.kind) | (events.c.github_id < stop.id),
        )
        from_the_terminal = tasks.c.event_id.is_(None) & (tasks.c.asked_at <= stop.created_at)
        asked_before = tasks.c.event_id.in_(written_before) | from_the_terminal
        earlier = (tasks.c.thread_id == command.thread_id, asked_before)
        for task in find_tasks(db, *earlier, tasks.c.due_at.is_not(None), tasks.c.state != TaskState.READY):
            if task.work.serial or Orders.in_work(task.work).question:
                stop_task(db, task, why, by=stop.author.login)
        # They are counted by their steps, so that the count is the same if this runs again after a crash.
        stopped = select(func.count()).select_from(steps.join(tasks)).where(*earlier, steps.c.detail == why)
        return db.execute(stopped).scalar_one()

    @reads
    def count(self, db: Connection, thread_id: int) -> dict[TaskState, int]:
        """Returns how many of a thread's turns and reviews are in each state."""
        asked = (tasks.c.thread_id == thread_id, tasks.c.serial, ~tasks.c.forgotten)
        counts = select(tasks.c.state, func.count()).where(*asked).group_by(tasks.c.state)
        return {TaskState(state): count for state, count in db.execute(counts)}
