"""Declares the command that forgets a thread."""

from ghconv.features.commands.invocation import Invocation
from ghconv.features.commands.table import Audience, SlashCommand
from ghconv.features.feature import Feature
from ghconv.intake.verdicts.hooks import VerdictHooks

_FORGOTTEN = (
    "I have erased what I remembered of this thread. The comments on GitHub are unchanged. Any notes from "
    "here, writes that waited for approval and changes that I had not committed are gone too."
)


async def _forget(call: Invocation) -> None:
    await call.services.forgetting.forget(call.task.thread_id, call.task)
    call.say(_FORGOTTEN)


_FORGET = SlashCommand(
    name="forget",
    run=_forget,
    does="Erases what I remember of this thread",
    audience=Audience.ADMINS,
    serial=True,
    urgent=True,
    restore=_forget,
)

FORGETTING = Feature(
    commands=[_FORGET], verdict_hooks=lambda services: VerdictHooks(judge=services.reviser.judge)
)
