"""Waits for the decision on a turn's write, and then runs the next turn, for the same asker and lane."""

from dataclasses import replace
from datetime import timedelta

from ghconv.domain import topics
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.people import Role
from ghconv.domain.tasks import Task
from ghconv.engine.claim import Claim
from ghconv.engine.effects import Effects
from ghconv.engine.outcomes import Done, Wait
from ghconv.features.conversation.briefing import TurnRequest
from ghconv.features.conversation.turns import ThreadTurn
from ghconv.features.feature import Services

_LOOKS_EVERY = timedelta(minutes=10)


async def continue_turn(services: Services, claim: Claim) -> Done | Wait:
    """While it waits the task is not serial, so that the thread's other requests pass it."""
    task = claim.task
    effect = await Effects(services.database).with_key(task.work.continues_after or "")
    if effect is None:
        return Done(detail="the write that it waited for is gone")
    if not effect.state.settled:
        return _wait_for(effect, task)
    if not effect.continues_its_turn:
        return Done(detail=f"{effect.tool} is {effect.state} with no decision, so the turn does not go on")
    if not task.work.serial:
        return Done(then=replace(task.work, serial=True), detail=f"{effect.tool} is {effect.state}")
    return await _next_turn(services, claim, effect)


def _wait_for(effect: Effect, task: Task) -> Wait:
    """The write's end wakes the task. The time is a safety net, and notices an approval that has expired."""
    why = f"waits for {effect.tool} ({effect.id})"
    until = now() + _LOOKS_EVERY
    if effect.state is EffectState.WAITING:
        until = min(until, effect.expires_at)
    return Wait(until=until, why=why, topics=[topics.of_task(task.work.arguments["asked_in"])])


async def _next_turn(services: Services, claim: Claim, effect: Effect) -> Done:
    principal = claim.task.principal
    role = await services.access.repos_for(principal, claim.task.thread).role(since=now())
    if not role.trusted:
        return Done(
            detail=f"{principal.account.login} may no longer ask for this, so the turn does not go on"
        )
    if isinstance(live := await services.reviser.read_for(claim), Done):
        return live
    request = TurnRequest(
        text=request_to_go_on(effect),
        author=principal.account,
        role=Role.MEMBER if principal.rule else role,
        at=services.github.now(),
    )
    begun = await ThreadTurn.begin(services, claim, live, request)
    return await begun.run(services.toolsets)


def request_to_go_on(decided: Effect) -> str:
    """Writes the request of the turn that goes on. The model is told the write's result before it."""
    if decided.state is EffectState.DENIED:
        return (
            f"Your {decided.tool} was denied, so do not ask for it again unless someone tells you to. "
            "Do what you can of the request for which you wanted it, and say what is left."
        )
    return f"Your {decided.tool} has ended. Go on with the request for which you wanted it."
