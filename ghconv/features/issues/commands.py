"""Runs `/close` and `/reopen`."""

from functools import partial

from ghconv.domain.discussions import ONLY_LABELS
from ghconv.features.commands.invocation import Invocation
from ghconv.features.commands.table import Audience, SlashCommand
from ghconv.features.issues.effects import IssueUpdate


async def _set_state(state: str, call: Invocation) -> None:
    thread = call.task.thread
    if thread.is_discussion:
        call.say(ONLY_LABELS)
    else:
        await call.write(IssueUpdate(repo=thread.ref.repo, number=thread.number, state=state))


COMMANDS = [
    SlashCommand(
        name="close",
        run=partial(_set_state, "closed"),
        does="Closes or reopens this thread",
        usage=["/close", "/reopen"],
        audience=Audience.ADMINS,
    ),
    SlashCommand(name="reopen", run=partial(_set_state, "open"), does="", audience=Audience.ADMINS),
]
