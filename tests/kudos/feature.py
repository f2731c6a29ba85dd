"""Declares a tool that writes, its kind of effect, a slash command and a kind of task."""

from dataclasses import dataclass

from ghconv.agent.tool import Write, tool
from ghconv.agent.turn import Turn
from ghconv.domain.effects import Effect
from ghconv.domain.errors import DeniedError
from ghconv.domain.tasks import Work
from ghconv.domain.threads import ThreadRef
from ghconv.engine.claim import Claim
from ghconv.engine.kinds import Sendable, SendContext
from ghconv.engine.outcomes import Done, Failed
from ghconv.engine.posts import find_ours
from ghconv.engine.tasks import Tasks
from ghconv.features.commands.invocation import Invocation
from ghconv.features.commands.table import SlashCommand
from ghconv.features.feature import Feature, Services
from ghconv.text.cleaning import clean
from ghconv.text.marker import marked

ROLL_CALL = "roll_call"


@dataclass(frozen=True, kw_only=True)
class Kudos(Sendable):
    """A comment that thanks somebody."""

    KIND, KEYED = "Kudos", ("repo", "number", "praise")
    number: int
    praise: str

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        comments = await context.github.comments(ThreadRef(self.repo, self.number))
        return await find_ours(context.github, effect.key, comments)

    async def send(self, effect: Effect, context: SendContext) -> str:
        body = marked(f"Kudos: {self.praise}", effect.key)
        return (await context.github.add_comment(ThreadRef(self.repo, self.number), body)).url


@tool(writes=True)
async def give_kudos(turn: Turn, praise: str) -> Write:
    """Thank somebody in this thread for what they have done."""
    if turn.thread is None:
        raise DeniedError("it takes a thread")
    repo = await turn.repos.writable(None)
    praise = clean(praise, secrets=turn.settings.secrets())
    return Write(Kudos(repo=repo.name, number=turn.thread.number, praise=praise))


async def _thank_everyone(call: Invocation) -> None:
    task, tasks = call.task, Tasks(call.services.database)
    await tasks.request(
        f"{ROLL_CALL}:{task.key}", Work(kind=ROLL_CALL), task.thread, task.principal, "tool", task
    )
    call.say("I will see who has helped.")


async def _call_the_roll(services: Services, claim: Claim) -> Done | Failed:
    task = claim.task
    comments = await services.github.comments(task.thread.ref)
    others = {each.author.login for each in comments} - {
        task.principal.account.login,
        await services.access.bot.name(),
    }
    if not others:
        return Failed("there is nobody to thank", "only the asker has commented")
    return Done(answer=f"Thanks to {', '.join(sorted(others))} and @everyone.")


KUDOS = Feature(
    tools=[give_kudos],
    effects=[Kudos],
    commands=[SlashCommand(name="thanks", run=_thank_everyone, does="Thanks those who have commented here")],
    tasks={ROLL_CALL: _call_the_roll},
)
