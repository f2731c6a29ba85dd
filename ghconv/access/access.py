"""Answers in one place who someone is, whose text can be trusted, and what a turn may touch."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

from ghconv.access import permits
from ghconv.access.provenance import OwnWork, Provenance, why_write_waits
from ghconv.access.roles import Bot, Roles
from ghconv.access.trust import Editors, Trust
from ghconv.domain.errors import Code, DeniedError, GitHubError, NoSuchThreadError, if_found
from ghconv.domain.issues import Issue
from ghconv.domain.operations import Operation
from ghconv.domain.people import Principal, PrincipalKind, Role
from ghconv.domain.threads import Repo, Thread, ThreadRef
from ghconv.github import GitHub, arguments
from ghconv.settings import LiveSettings, Settings
from ghconv.settings.rules import Rule


@dataclass(frozen=True)
class Access:
    """Holds what is needed to answer those questions, for the life of the process."""

    live: LiveSettings
    github: GitHub
    bot: Bot
    roles: Roles
    editors: Editors
    own_work: OwnWork

    def repos_for(
        self, principal: Principal, thread: Thread | None, *, about_findings: bool = False
    ) -> "RepoAccess":
        return RepoAccess(self, principal, thread, about_findings)

    def trust_in(self, repo: Repo, own_markers: frozenset[str] = frozenset()) -> Trust:
        return Trust(
            bot=self.bot,
            roles=self.roles,
            github=self.github,
            editors=self.editors,
            own_work=self.own_work,
            repo=repo,
            policy=self.live.for_repo(repo.name),
            own_markers=own_markers,
        )


@dataclass(frozen=True)
class RepoAccess:
    """Says which repositories one turn may touch, by the settings and the role as they are at each check."""

    access: Access
    principal: Principal
    thread: Thread | None
    """A chat may have no thread."""
    about_findings: bool
    """Closes every other private repository, since a finding can be published when this one is public."""
    _repos: dict[str, Repo] = field(default_factory=dict)

    @property
    def settings(self) -> Settings:
        settings = (
            self.access.live.for_repo(self.thread.repo.name) if self.thread else self.access.live.current
        )
        return permits.settings_for(self.principal, settings)

    @property
    def rule(self) -> Rule | None:
        """Returns the rule for which the turn runs, as the settings have it at present."""
        return self.settings.rule_named(self.principal.rule)

    def is_home(self, repo: Repo) -> bool:
        return self.thread is not None and self.thread.repo.id == repo.id

    def is_in_a_pull_of(self, repo: Repo) -> bool:
        return self.thread is not None and self.thread.is_pull and self.is_home(repo)

    async def role(self, since: datetime | None = None) -> Role:
        """Returns the principal's role now. With `since`, a lookup from before that moment does not count."""
        if self.thread and not self.settings.allows(self.thread.repo.name):
            return Role.STRANGER
        if (name := self.principal.rule) and not self.settings.rule_named(name):
            return Role.STRANGER  # It has been taken out of the settings.
        if self.thread is None or self.principal.kind is not PrincipalKind.PERSON:
            return self.principal.rights or Role.STRANGER
        standing = await self.access.roles.of(self.principal.account, self.thread.repo, self.settings, since)
        if standing.role is Role.UNKNOWN:
            raise GitHubError(Code.UNAVAILABLE, f"{self.principal.account.login} {standing.reason}")
        return standing.role

    async def check(
        self, permit: permits.Permit, target: str | None = None, *, since: datetime | None = None
    ) -> None:
        """Raises unless both this repository's rules and those of the target allow the tool."""
        role, policies = await self.role(since), [self.settings]
        if target:
            policies.append(self.access.live.for_repo(target))
        for policy in policies:
            if why := permits.denial(permit, role, policy):
                raise DeniedError(why)

    async def reason_to_wait(self, write: Operation, target: Repo, read: Provenance) -> str | None:
        """Says why a write must wait whatever the settings allow. `read` is the session's provenance."""
        home = await self.home()
        if read.private:  # The target may have been made public since this turn first read it.
            target = await self.access.github.repo(target.name)
        if home and home.id == target.id and permits.applies_listed_labels(write, self.rule, self.thread):
            # The operator has chosen these labels for text by anyone, so outside text does not hold them up.
            read = replace(read, outside=None)
        elif self.principal.rule:
            return f"the rule {self.principal.rule} asked for it, and no person did"
        return why_write_waits(read, target, home)

    def reason_to_ask(self, tool: str, target: Repo, *, is_ordered: bool = False) -> str | None:
        """Says why the settings of this repository, or those of the target, make a write wait."""
        for policy in (self.settings, self.access.live.for_repo(target.name)):
            if why := permits.reason_to_ask(tool, policy, is_ordered=is_ordered):
                return why
        return None

    async def home(self) -> Repo | None:
        """Reads the thread's repository afresh, since it may have been made public after the message."""
        return await self._repo(self.thread.repo.name) if self.thread else None

    async def readable(self, name: str | None) -> Repo:
        repo = await self._permitted(name, permits.may_read, "read")
        if self.about_findings and repo.private and repo != await self.home():
            raise DeniedError("a review reads no other private repository")
        return repo

    async def writable(self, name: str | None) -> Repo:
        return await self._permitted(name, permits.may_write, "written")

    async def issue(self, repo: Repo, number: int | None) -> Issue:
        """Reads a thread, and refuses a transferred one, which would lead to another repository."""
        if number is None:
            if self.thread is None or not self.is_home(repo):
                raise arguments.invalid("Give the number of an issue or pull request.")
            number = self.thread.number
        ref = ThreadRef.of_any_kind(repo.name, number)
        if self.thread and (self.thread.repo.id, self.thread.number) == (repo.id, number):
            ref = replace(self.thread.ref, repo=repo.name)
        try:
            issue = await self.access.github.issue(ref)
        except GitHubError as error:
            if error.status != 404 or isinstance(error, NoSuchThreadError):
                raise
            # The repository has just been read, so the credential is hardly the cause.
            raise GitHubError(
                Code.NOT_FOUND, f"{repo.name} has no issue or pull request {number}.", status=404
            ) from None
        if issue.was_transferred_from(ref):
            raise DeniedError(f"{repo.name}#{number} was transferred to another repository")
        return issue

    async def _permitted(
        self, name: str | None, may: Callable[[Repo, Repo | None, Settings], bool], verb: str
    ) -> Repo:
        name, home = self._named(name), await self.home()
        if permits.may_name(name, home, self.settings):
            with if_found():
                if may(target := await self._repo(name), home, self.settings):
                    return target
        raise DeniedError(f"{name} does not exist, or cannot be {verb} from here")

    def _named(self, name: str | None) -> str:
        if name:
            return arguments.repo(name)
        if self.thread is None:
            raise arguments.invalid("Give repo, as owner/name.")
        return self.thread.repo.name

    async def _repo(self, name: str) -> Repo:
        if name.lower() not in self._repos:
            self._repos[name.lower()] = await self.access.github.repo(name)
        self.access.live.learn(
            self._repos[name.lower()]
        )  # It may have been renamed since it was last heard from.
        return self._repos[name.lower()]
