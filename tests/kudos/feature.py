"""Declares a tool that writes, its kind of effect, a slash command and a kind of task."""

from dataclasses import dataclass

from ghconv.agent.tool import Write, tool
from ghconv.agent.turn import Turn
from ghconv.agent.write_fields import as_body
from ghconv.domain.effects import Effect
from ghconv.domain.tasks import Work
from ghconv.engine.claim import Claim
from ghconv.engine.kinds import SendContext
from ghconv.engine.outcomes import Done, Failed
from ghconv.engine.posts import ThreadWrite, address_of, find_ours
from ghconv.engine.tasks import Tasks
from ghconv.features.commands.invocation import Invocation
from ghconv.features.commands.table import SlashCommand
from ghconv.features.feature import Feature, Services
from ghconv.text.marker import marked

ROLL_CALL = "roll_call"
_OPENING = "Kudos: "


@dataclass(frozen=True, kw_only=True)
class Kudos(ThreadWrite):
    """A comment that thanks somebody."""

    KIND, KEYED = "Kudos", ("repo", "number", "praise")
    number: int
    in_discussion: bool
    praise: str

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        comments = await context.github.comments(self.ref)
        return await find_ours(context.github, effect.key, comments)

    async def send(self, effect: Effect, context: SendContext) -> str:
        await self.refuse_if_moved_away(effect, context)
        body = marked(_OPENING + self.praise, effect.key)
        return (await context.github.add_comment(self.ref, body)).url


@tool(writes=True)
async def give_kudos(turn: Turn, praise: str) -> Write:
    """Thank somebody in this thread for what they have done."""
    repo = await turn.repos.writable(None)  # `None` means the turn's own repository.
    issue = await turn.repos.issue(repo, None)  # Here it means the turn's own thread.
    praise = await as_body(turn, praise, leaving=len(_OPENING))
    return Write(Kudos(**address_of(issue.ref_in(repo.name)), praise=praise))


async def _thank_everyone(call: Invocation) -> None:
    task, tasks = call.task, Tasks(call.services.database)
    key = f"{ROLL_CALL}:{task.key}"  # A command that runs again asks for the same task.
    await tasks.request(key, Work(kind=ROLL_CALL), task.thread, task.principal, "tool", task)
    call.say("I will see who has helped.")


async def _call_the_roll(services: Services, claim: Claim) -> Done | Failed:
    task = claim.task
    comments = await services.github.comments(task.thread.ref)
    asker, bot = task.principal.account.login, await services.access.bot.name()
    others = {comment.author.login for comment in comments} - {asker, bot}
    if not others:
        return Failed("there is nobody to thank", "only the asker has commented")
    return Done(answer=f"Thanks to {', '.join(sorted(others))} and @everyone.")


KUDOS = Feature(
    tools=[give_kudos],
    effects=[Kudos],
    commands=[SlashCommand(name="thanks", run=_thank_everyone, does="Thanks those who have commented here")],
    tasks={ROLL_CALL: _call_the_roll},
)
