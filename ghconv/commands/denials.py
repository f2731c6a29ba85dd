"""A member's `/deny` counts as soon as it is on GitHub.

Its webhook may be late or lost, or this store may be from a backup that was made before it.
"""

from ghconv.access.access import Access
from ghconv.approvals.deciding import Approvals
from ghconv.commands.parsing import ids_of, parse_comment
from ghconv.db.database import Database
from ghconv.domain.effects import EffectState
from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.people import Role
from ghconv.domain.sessions import LiveThread
from ghconv.engine.effects import Effects
from ghconv.offloading import off_loop, yielding


async def honour_denials(database: Database, access: Access, thread_id: int, live: LiveThread) -> None:
    name, trust = await access.bot.name(), access.trust_in(live.opening.thread.repo)
    waiting = {effect.id for effect in await Effects(database).waiting(thread_id)}
    async for comment in yielding(live.comments if waiting else ()):
        lowered = comment.body.lower()
        if "/deny" in lowered and any(each in lowered for each in waiting):
            role = (await trust.by_author(comment)).role
            if role is Role.UNKNOWN:
                raise GitHubError(
                    Code.UNAVAILABLE, f"The role of {comment.author.login} cannot be looked up."
                )
            if role and role.trusted:
                commands = (await off_loop(parse_comment, comment.body, name)).commands
                denied = {each for command in commands if command.name == "deny" for each in ids_of(command)}
                await Approvals(database).close(
                    denied & waiting, EffectState.DENIED, comment.author.login, ""
                )
