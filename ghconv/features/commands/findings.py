"""Runs `/findings`, `/dismiss` and `/publish`. In an inbox, they act on the pull request."""

from dataclasses import dataclass
from datetime import timedelta

from ghconv.access.access import Access
from ghconv.db.database import Database
from ghconv.domain.tasks import Task
from ghconv.engine.effects import Effects
from ghconv.features.commands.parsing import Command, ids_of, says_all
from ghconv.features.commands.report import Report, order_write
from ghconv.features.reviews.findings import Finding, FindingState, Ledger
from ghconv.features.reviews.inbox.issues import Subject
from ghconv.features.reviews.publishing import Publication
from ghconv.features.reviews.showing import held_findings, how_to_decide
from ghconv.features.reviews.store import Findings
from ghconv.features.reviews.texts import gaps, some, tally
from ghconv.github.forges import forge_at
from ghconv.offloading import off_loop

_REPEATS_STAY = (
    "Findings that may repeat an earlier one stay held. To publish them, name them: `/publish {ids}`."
)
_NOT_IN_PUBLIC = (
    "This repository is public, so I do not show held findings here. A member can read them {where}."
)


@dataclass(frozen=True)
class FindingCommands:
    database: Database
    access: Access
    task: Task
    subject: Subject
    report: Report

    async def show(self) -> None:
        ledger, settings = await self._ledger(), self.access.live.for_repo(self.task.thread.repo.name)
        if not self.subject.thread.is_pull:
            self.report.lines.append("Only a pull request has findings.")
        elif not (await self.access.github.repo(self.task.thread.repo.name)).private:
            has_inbox = bool(self.access.live.current.inbox_for(ledger.thread.repo))
            where = "in the review inbox, or " * has_inbox + f"with `ghconv reviews show {ledger.thread.ref}`"
            self.report.lines.append(_NOT_IN_PUBLIC.format(where=where))
        elif not ledger.held:
            self.report.lines.append(f"No findings are held. {tally(ledger)}".rstrip())
        else:
            site, room = forge_at(settings.api_url).site, settings.max_comment_length // 2 - 50
            self.report.findings = await off_loop(held_findings, ledger, site, room, settings.secrets())
            self.report.lines.append(how_to_decide(ledger, await self.access.bot.name()))
        if unread := gaps(ledger):
            self.report.lines.append(unread)

    async def dismiss(self, command: Command) -> list[Finding]:
        """Returns the findings that it has dismissed."""
        ledger, login = await self._ledger(), self.task.principal.account.login

        def is_ours(finding: Finding) -> bool:
            """When the command runs again, it has dismissed them already."""
            is_since = finding.decided_at is not None and finding.decided_at >= self.task.stored_at
            return finding.state is FindingState.DISMISSED and finding.decided_by == login and is_since

        open_to_it = {f.id for f in ledger.findings if is_ours(f)} | {f.id for f in await self._held(ledger)}
        chosen = open_to_it if says_all(command) else set(map(int, ids_of(command)))
        if missing := chosen - open_to_it:
            self.report.refuse(command, f"{_why_not_held(min(missing), ledger)}, so nothing was dismissed.")
        elif chosen:
            await Findings(self.database).dismiss(ledger.thread_id, chosen, login)
            left = len((await self._ledger()).held)
            still = f"I am still holding {some(left, 'finding')}." if left else "Nothing is held now."
            self.report.lines.append(f"Dismissed {_listed(chosen)}. {still}")
            return [finding for finding in ledger.findings if finding.id in chosen]
        elif open_to_it:
            self.report.refuse(
                command, f"Name them, as in `/dismiss {min(open_to_it)}`, or write `/dismiss all`."
            )
        else:
            self.report.lines.append("There were no held findings to dismiss when you asked.")
        return []

    async def publish(self, command: Command) -> None:
        ledger, ref = await self._ledger(), self.subject.thread.ref
        # When the command runs again, what it chose the first time may be out, and must be chosen again.
        earlier = (effect.operation for effect in await Effects(self.database).asked_by(self.task))
        ours = {number for each in earlier if isinstance(each, Publication) for number in each.findings}
        seen = await self._held(ledger)
        held = [finding for finding in ledger.findings if finding.id in ours or finding in seen]
        named = set(map(int, ids_of(command)))
        chosen = named or {finding.id for finding in held if not finding.repeats}
        if missing := chosen - {finding.id for finding in held}:
            what_is = f" I am holding {_listed({finding.id for finding in seen})}." * bool(seen)
            self.report.lines.append(
                f"Finding {min(missing)} is not held, so nothing was published.{what_is}"
            )
        elif chosen:
            publication = Publication(repo=ref.repo, number=ref.number, findings=tuple(sorted(chosen)))
            effect = await order_write(self.database, self.task, command, publication, self.subject.thread_id)
            self.report.writes.append(effect)
        elif not held:
            self.report.lines.append("There were no held findings to publish when you asked.")
        if not named and (repeats := [str(finding.id) for finding in held if finding.repeats]):
            self.report.lines.append(_REPEATS_STAY.format(ids=" ".join(repeats)))

    async def _ledger(self) -> Ledger:
        return await Findings(self.database).ledger(self.subject.thread_id)

    async def _held(self, ledger: Ledger) -> list[Finding]:
        """Nobody has chosen what was found only after they wrote. GitHub's times count whole seconds."""
        assert self.task.event
        asked_at = self.task.event.message.created_at + timedelta(seconds=1)
        seen = await Findings(self.database).found_before(ledger.thread_id, asked_at)
        return [finding for finding in ledger.held if finding.id in seen]


def _why_not_held(number: int, ledger: Ledger) -> str:
    state = next((finding.state for finding in ledger.findings if finding.id == number), None)
    if state is None:
        return f"There is no finding {number}"
    return f"Finding {number} " + (
        "came after your comment" if state is FindingState.HELD else f"is {state} already"
    )


def _listed(numbers: set[int]) -> str:
    return f"finding{'s' * (len(numbers) > 1)} {', '.join(map(str, sorted(numbers)))}"
