"""Runs a comment's slash commands. Each can be run again after a crash, with the same result."""

from dataclasses import dataclass
from datetime import timedelta

from ghconv.access.access import Access
from ghconv.access.provenance import PRIVATE_AT_HOME
from ghconv.agent.history import History
from ghconv.db.database import Database
from ghconv.domain.clock import now
from ghconv.domain.discussions import ONLY_LABELS
from ghconv.domain.effects import Effect
from ghconv.domain.errors import PostponedError
from ghconv.domain.sessions import LiveThread
from ghconv.domain.tasks import Task, TaskState
from ghconv.engine.claim import Claim
from ghconv.engine.effects import Effects
from ghconv.engine.outcomes import Done, RetryAt
from ghconv.features.commands import approving
from ghconv.features.commands.findings import FindingCommands
from ghconv.features.commands.notes import NoteCommands
from ghconv.features.commands.parsing import (
    FOR_ANYONE,
    Command,
    extra_words,
    is_a_release,
    is_for_everything,
    note_in,
)
from ghconv.features.commands.planning import Orders, reason_not_to_run
from ghconv.features.commands.present_role import with_present_role
from ghconv.features.commands.report import Report, order_write
from ghconv.features.commands.requests import Requests
from ghconv.features.forgetting.reviser import Reviser
from ghconv.features.forgetting.sessions import Forgetting
from ghconv.features.issues.effects import IssueUpdate
from ghconv.features.notes.telling import Notebook
from ghconv.features.reviews.inbox.issues import InboxIssues, Subject, venue_of
from ghconv.features.reviews.store import Findings, request_review
from ghconv.features.reviews.texts import NOT_REVIEWABLE, some

_FORGOTTEN = (
    "I have erased what I remembered of this thread. The comments on GitHub are unchanged. Any notes from "
    "here, writes that waited for approval and changes that I had not committed are gone too."
)
_FINDINGS_ALONE = (
    "I did not run `/findings`. Write it in a comment that asks for no turn, review or `/forget`."
)
_WOULD_TAKE_TOO_MUCH = "I did not run `/{name}` either, since it could take in what you meant to drop."
_HELP = """\
Mention me to ask a question or to have something done. I also take these commands, each in a line of its own:

| Command | Does |
|---|---|
| `@{name} /status` | Shows what I am doing here, and what waits for a person |
| `@{name} /review` | Reviews this pull request, and holds the findings for a person |
| `@{name} /findings` | Shows the held findings, in a private repository |
| `@{name} /dismiss ID because …` | Drops a held finding. A reason is kept for later reviews |
| `@{name} /publish`, `/publish ID` | Posts the held findings, or that one, as a review |
| `@{name} /approve`, `/deny` | Decides on the writes that wait, or with an id on that one |
| `@{name} /remember TEXT`, `/notes` | Keeps a note for every later thread in this repository; lists them |
| `@{name} /stop` | Stops what I am working on here |
| `@{name} /close`, `/reopen` | Closes or reopens this thread (admins) |
| `@{name} /forget` | Erases what I remember of this thread (admins) |"""


_FOR_THE_PULL_REQUEST = ("review", "findings", "dismiss", "publish", "remember", "notes")
"""In an inbox's issue, these act on the pull request that it stands for."""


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
        task, report = await with_present_role(self.database, self.access, claim.task, orders), Report()
        rest = Orders(tuple(c for c in orders.commands if c not in orders.due), orders.question)
        goes_on = bool(rest.commands or rest.question)
        for command in orders.due:
            # A report that is handed on reaches the model, which must not see held findings.
            alone = _FINDINGS_ALONE if command.name == "findings" and goes_on else None
            why_not = reason_not_to_run(command, task.principal.role) or alone
            if not why_not and command.name in _FOR_THE_PULL_REQUEST:
                why_not = (await self._subject(task)).why_not_here
            if why_not:
                report.refuse(command, why_not)
            elif report.has_failed_objection and is_for_everything(command):
                report.lines.append(_WOULD_TAKE_TOO_MUCH.format(name=command.name))
            else:
                await self._run(task, command, live, report)
                if extra_words(command) and not orders.question:
                    report.lines.append(f"I did not act on the words after `/{command.name}`.")
        if pending := [effect for effect in report.writes if not effect.state.settled]:
            return _wait_for(pending[0])
        # What ran earlier is told first, and a remark on the comment as a whole last.
        parts = (task.work.report, report.text) if task.work.serial else (report.text, task.work.report)
        text = "\n\n".join(filter(None, parts))
        if goes_on:
            venue = await venue_of(self.database, self.access, task.thread)
            work = rest.as_work(text, task.principal.role, task.thread, venue)
            return Done(then=work, detail="its commands have run")
        provenance = PRIVATE_AT_HOME if report.findings else report.provenance
        return Done(
            report=text, evidence=report.findings, provenance=provenance, detail="a reply with no model"
        )

    async def _run(self, task: Task, command: Command, live: LiveThread | None, report: Report) -> None:
        match command.name:
            case "help":
                report.lines.append(_HELP.format(name=await self.access.bot.name()))
            case "status":
                report.lines.append(await self._status(task))
            case "approve" | "deny":
                assert live
                await approving.decide(self.database, self.access, task, command, live, report)
                if command.name == "approve" and not report.writes and await self._count_held(task):
                    report.lines.append("To post the held findings, write `/publish`.")
            case "stop":
                count = await Requests(self.database).stop_before(task)
                stopped = f"Stopped {some(count, 'request')}."
                report.lines.append(stopped if count else "I am not working on anything here.")
            case "close" | "reopen" if task.thread.is_discussion:
                report.lines.append(ONLY_LABELS)
            case "close" | "reopen":
                ref, state = task.thread.ref, "closed" if command.name == "close" else "open"
                update = IssueUpdate(repo=ref.repo, number=ref.number, state=state)
                report.writes.append(await order_write(self.database, task, command, update, task.thread_id))
            case "review":
                pull = (await self._subject(task)).thread
                if pull.is_pull:
                    await request_review(self.database, task, pull)
                report.lines.append("The review starts next." if pull.is_pull else NOT_REVIEWABLE)
            case "findings":
                await (await self._findings(task, report)).show()
            case "dismiss":
                dismissed = await (await self._findings(task, report)).dismiss(command)
                if dismissed and (reason := note_in(command)):
                    await (await self._notes(task, report)).keep_reason(reason, dismissed)
            case "remember":
                await (await self._notes(task, report)).remember(note_in(command))
            case "notes":
                notes = await self._notes(task, report)
                await (notes.release() if is_a_release(command) else notes.show())
            case "publish":
                await (await self._findings(task, report)).publish(command)
            case "forget":
                await self.forgetting.forget(task.thread_id, task)
                report.lines.append(_FORGOTTEN)

    async def _subject(self, task: Task) -> Subject:
        """Returns the pull request if the comment is in its inbox, and otherwise the comment's own thread."""
        settings, github = self.access.live.current, self.access.github
        pull = await InboxIssues(self.database).subject_of(task.thread, settings, github)
        return pull or Subject(task.thread_id, task.thread)

    async def _findings(self, task: Task, report: Report) -> FindingCommands:
        return FindingCommands(self.database, self.access, task, await self._subject(task), report)

    async def _notes(self, task: Task, report: Report) -> NoteCommands:
        notebook = Notebook(self.database, self.access.github, self.reviser)
        subject = await self._subject(task)
        return NoteCommands(self.database, self.access, notebook, task, subject.thread, report)

    async def _count_held(self, task: Task) -> int:
        return len((await Findings(self.database).ledger((await self._subject(task)).thread_id)).held)

    async def _status(self, task: Task) -> str:
        requests = await Requests(self.database).count(task.thread_id)
        counts = {
            "Answered": requests.get(TaskState.DONE, 0),
            "Under way or queued": sum(count for state, count in requests.items() if not state.ended),
            "Failed": requests.get(TaskState.FAILED, 0),
            "Findings held": await self._count_held(task),
        }
        facts = [f"{name}: {count}" for name, count in counts.items() if count or name == "Answered"]
        for effect in await Effects(self.database).waiting(task.thread_id):
            facts.append(f"Waiting for approval: `{effect.tool}` ({effect.id})")
        if outside := (await History(self.database).memory(task.thread_id)).provenance.outside:
            facts.append(f"Every write needs approval, since I have read outside text ({outside})")
        return "\n".join(f"- {fact}" for fact in facts)

    async def _restore_decisions(self, task: Task, orders: Orders) -> None:
        """Redoes what an answered comment decided, since this store is from a backup made before it."""
        permitted = [each for each in orders.commands if not reason_not_to_run(each, task.principal.role)]
        for command in sorted(permitted, key=lambda each: (each.name != "deny", each.name == "forget")):
            if command.name in ("deny", "approve"):
                await approving.restore_decision(self.database, task, command)
            elif command.name in ("dismiss", "remember", "forget"):
                await self._run(task, command, None, Report())


def _wait_for(write: Effect) -> RetryAt:
    """Waits for a write. It wakes the task when it ends, so the due time here is only a safety net."""
    soon = now() + timedelta(minutes=1)
    if write.tries.outage_since:
        why = write.outcome or f"{write.tool} is not confirmed yet"
        raise PostponedError(why, soon, write.tries.outage_since)
    return RetryAt(soon, "waits for its writes")
