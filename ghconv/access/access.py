"""Answers in one place who someone is, whose text can be trusted, and what a turn may touch."""

from dataclasses import dataclass

from ghconv.access.bot import Bot
from ghconv.access.editors import Editors
from ghconv.access.repos import RepoAccess
from ghconv.access.roles import Roles
from ghconv.access.trust import Trust
from ghconv.domain.people import Principal
from ghconv.domain.threads import Repo, Thread
from ghconv.github import GitHub
from ghconv.settings import LiveSettings


@dataclass(frozen=True)
class Access:
    live: LiveSettings
    github: GitHub
    bot: Bot
    roles: Roles
    editors: Editors

    def repos_for(self, principal: Principal, thread: Thread | None) -> RepoAccess:
        return RepoAccess(self.live, self.github, self.roles, thread, principal)

    def trust_in(self, repo: Repo, own_markers: frozenset[str] = frozenset()) -> Trust:
        return Trust(
            bot=self.bot,
            roles=self.roles,
            github=self.github,
            editors=self.editors,
            repo=repo,
            policy=self.live.for_repo(repo.name),
            own_markers=own_markers,
        )
