from dataclasses import dataclass

from ghconv.access.bot import Bot
from ghconv.access.repos import RepoAccess
from ghconv.access.roles import Roles
from ghconv.access.trust import Trust
from ghconv.domain.people import Person
from ghconv.domain.threads import Repo, Thread
from ghconv.github import GitHub
from ghconv.outbox.outbox import Outbox
from ghconv.settings import LiveSettings
from ghconv.store import Store


@dataclass(frozen=True)
class Crew:
    """What every part of the worker works with."""

    live: LiveSettings
    github: GitHub
    store: Store
    bot: Bot
    roles: Roles
    outbox: Outbox

    def reach(self, thread: Thread | None, asker: Person) -> RepoAccess:
        return RepoAccess(self.live, self.github, self.roles, thread, asker)

    def trust(self, repo: Repo) -> Trust:
        policy = self.live.for_repo(repo.name)
        return Trust(
            bot=self.bot, roles=self.roles, github=self.github, store=self.store, repo=repo, policy=policy
        )
