"""Declares the command that forgets a thread, and the hooks that follow edits and deletions."""

from ghconv.features.commands.invocation import Invocation
from ghconv.features.commands.table import Audience, SlashCommand
from ghconv.features.feature import Feature, Services
from ghconv.features.forgetting.revisions import Revisions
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


def _verdict_hooks(services: Services) -> VerdictHooks:
    return VerdictHooks(
        judge=services.reviser.judge, follow_up=Revisions(services.database).scrub_after_verdict
    )


FORGETTING = Feature(commands=[_FORGET], verdict_hooks=_verdict_hooks)
