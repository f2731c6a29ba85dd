"""Runs a comment's slash commands. Each can be run again after a crash, with the same result."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from ghconv.domain.clock import now
from ghconv.domain.effects import Effect
from ghconv.domain.errors import GitHubError, PostponedError
from ghconv.domain.tasks import Task
from ghconv.engine.claim import Claim
from ghconv.engine.effects import Effects
from ghconv.engine.outcomes import Done, RetryAt, Wait
from ghconv.features.commands.invocation import (
    Invocation,
    Report,
    command_hooks,
    subject_of,
    usual_question_kind,
)
from ghconv.features.commands.orders import Orders, reason_not_to_run
from ghconv.features.commands.table import Audience, Command
from ghconv.features.feature import Services

_WOULD_TAKE_TOO_MUCH = "I did not run `/{name}` either, since it could take in what you meant to drop."
_SECONDS_FOR_AN_OPTIONAL_LOOKUP = 3


async def run_commands(services: Services, claim: Claim) -> Done | RetryAt | Wait:
    """Runs the commands that are due. Then it replies, or hands the rest of the comment on."""
    orders, live = Orders.in_work(claim.task.work, services.commands), None
    if any(command.spec.reads_thread for command in orders.due):
        found = await services.reviser.read_for(claim)
        if isinstance(found, Done):
            await _restore_decisions(services, claim.task, orders)
            return found
        live = found
    task, report = await _with_present_role(services, claim.task, orders.due), Report()
    for command in orders.due:
        await _run(Invocation(services, task, command, report, live), orders)
    if pending := [effect for effect in report.writes if not effect.state.settled]:
        return _wait_for(task, pending[0])
    # What ran earlier is told first, and a remark on the comment as a whole last.
    parts = (task.work.report, report.text) if task.work.serial else (report.text, task.work.report)
    text = "\n\n".join(filter(None, parts))
    rest = orders.rest
    if rest and (rest.commands or not await _is_question_taken(services, task)):
        question_kind = (await subject_of(services, task)).question_kind or usual_question_kind(services)
        work = rest.as_work(text, task.principal.role, task.thread, question_kind)
        if report.provenance.private or task.work.report_is_private:
            work = work.with_private_report()
        return Done(then=work, detail="its commands have run")
    return Done(
        report=text,
        evidence=report.evidence,
        provenance=report.provenance,
        detail="a reply with no model",
    )


async def _is_question_taken(services: Services, task: Task) -> bool:
    for hooks in command_hooks(services):
        if hooks.take_question and await hooks.take_question(services, task):
            return True
    return False


async def _run(call: Invocation, orders: Orders) -> None:
    command, spec = call.command, call.command.spec
    if why_not := reason_not_to_run(command, call.task.principal.role):
        call.refuse(why_not)
    elif spec.why_only_alone and orders.rest:
        call.refuse(spec.why_only_alone)
    elif spec.follows_subject and (why_not := (await call.subject()).why_not_here):
        call.refuse(why_not)
    elif call.report.has_failed_objection and command.is_for_everything:
        call.say(_WOULD_TAKE_TOO_MUCH.format(name=command.name))
    else:
        await spec.run(call)
        if command.has_extra_words and not orders.question:
            call.say(f"I did not act on the words after `/{command.name}`.")


async def _restore_decisions(services: Services, task: Task, orders: Orders) -> None:
    """Redoes what an answered comment decided, since this store is from a backup that was made before it.

    The commands keep the order of their first run, so that each note gets the id that the reply has named.
    """
    for command in sorted(orders.commands, key=lambda each: (not each.spec.objects, each.spec.serial)):
        if command.spec.restore and not reason_not_to_run(command, task.principal.role):
            await command.spec.restore(Invocation(services, task, command, Report()))


def _wait_for(task: Task, write: Effect) -> RetryAt | Wait:
    """Waits for a write. It wakes the task when it ends, so the due time here is only a safety net."""
    soon = now() + timedelta(minutes=1)
    if write.tries.outage_since:
        why = write.outcome or f"{write.tool} is not confirmed yet"
        raise PostponedError(why, soon, write.tries.outage_since)
    why = "waits for its writes"
    return RetryAt(soon, why) if task.work.serial else Wait(until=soon, why=why, is_owed=True)


async def _with_present_role(services: Services, task: Task, due: Sequence[Command]) -> Task:
    """Returns the task with the role that its author has now, if a command that is due needs one.

    A task that runs again while it waits for its writes keeps its role, so that it can tell how they ended.
    """
    restricted = [command.spec for command in due if command.spec.audience is not Audience.ANYONE]
    if not restricted or (not task.work.serial and await Effects(services.database).set_off_by(task)):
        return task
    if any(spec.reads_thread for spec in restricted):
        return await _look_up_role(services, task)
    # These commands must not wait for a GitHub that may be down, so then the role that is known will do.
    with suppress(GitHubError, TimeoutError):
        async with asyncio.timeout(_SECONDS_FOR_AN_OPTIONAL_LOOKUP):
            return await _look_up_role(services, task)
    return task


async def _look_up_role(services: Services, task: Task) -> Task:
    """Returns the task with its author's role in the subject's repository, which may not be the thread's."""
    repos = services.access.repos_for(task.principal, (await subject_of(services, task)).thread)
    return replace(task, principal=replace(task.principal, role=await repos.role(since=now())))
