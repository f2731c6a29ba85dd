"""Says who someone is: the bot itself, or a person with a role. The settings count first, then GitHub."""

from collections.abc import Awaitable, Callable, Collection
from datetime import datetime

from sqlalchemy import Connection, delete, select

from ghconv.db.cache import Cache
from ghconv.db.database import Queries, reads, writes
from ghconv.db.rows import upsert
from ghconv.db.tables import logins
from ghconv.domain.errors import GitHubError
from ghconv.domain.messages import Comment
from ghconv.domain.people import GHOST, OPERATOR, Person, Role, Standing
from ghconv.domain.threads import Repo
from ghconv.github import GitHub
from ghconv.settings import Policy
from ghconv.text.marker import marker_in

_VISITOR = Standing(Role.VISITOR, 'may ask, as allowed_senders has "*"')


class Identities(Queries):
    """Ties each login in the settings to the account that first had it, since a freed name can be taken."""

    @reads
    def pinned_ids(self, db: Connection) -> dict[str, int]:
        return {row.login: row.user_id for row in db.execute(select(logins))}

    @writes
    def pin(self, db: Connection, login: str, user_id: int) -> int:
        """Pins a login to this account unless it is pinned already, and returns the id that holds."""
        db.execute(upsert(db, logins), {"login": login, "user_id": user_id})
        return int(db.execute(select(logins.c.user_id).where(logins.c.login == login)).scalar_one())

    @writes
    def unpin_all_but(self, db: Connection, listed: Collection[str]) -> None:
        db.execute(delete(logins).where(logins.c.login.not_in(listed)))


def by_listing(login: str, policy: Policy) -> Standing | None:
    if login in policy.admins:
        return Standing(Role.ADMIN, "is in admins")
    for member in policy.members:
        if member.github == login:
            role = Role.VIEWER if member.role == "guest" else Role(member.role)
            return Standing(role, f"is in members as {member.role}")
    if login in policy.allowed_senders:
        return Standing(Role.MEMBER, "is in allowed_senders")
    return None


def by_permission(permission: str, *, private: bool) -> Standing:
    roles = {"admin": Role.ADMIN, "maintain": Role.ADMIN, "write": Role.MEMBER, "triage": Role.VIEWER}
    if private:  # Everyone can read a public repository.
        roles["read"] = Role.VIEWER
    if permission in roles:
        return Standing(roles[permission], f"has {permission} permission on the repository")
    return Standing(Role.STRANGER, "has no write permission on the repository")


class Roles:
    def __init__(self, github: GitHub, identities: Identities, cache: Cache) -> None:
        self._github = github
        self._identities = identities
        self._cache = cache

    async def of(self, person: Person, repo: Repo, policy: Policy, since: datetime | None = None) -> Standing:
        """Returns a person's role and its reason. With `since`, GitHub's older answers do not count."""
        if person == OPERATOR:
            return Standing(Role.ADMIN, "is at the terminal")
        if person.is_bot or person == GHOST:
            return Standing(Role.STRANGER, "is not a person")
        for login in await self._listed_logins_of(person, policy):
            if standing := by_listing(login, policy):
                return standing
        standing = await self._unlisted(person, repo, policy, since)
        if person.login.lower() in policy.listed_logins:
            reason = f"is not the account first seen by that name, and {standing.reason}"
            return Standing(standing.role, reason)
        return standing

    async def _listed_logins_of(self, person: Person, policy: Policy) -> list[str]:
        """Returns the logins that are pinned to this account, with its present one first."""
        if not policy.listed_logins:
            return []
        pinned_ids, login = await self._identities.pinned_ids(), person.login.lower()
        if login in policy.listed_logins and login not in pinned_ids:
            pinned_ids[login] = await self._identities.pin(login, person.id)
        names = (name for name in pinned_ids if pinned_ids[name] == person.id)
        return sorted(names, key=lambda name: name != login)

    async def _unlisted(self, person: Person, repo: Repo, policy: Policy, since: datetime | None) -> Standing:
        if policy.allowed_orgs or set(policy.allowed_senders) - {"*"}:
            standing = await self._by_orgs(person, policy.allowed_orgs, since)
        else:
            standing = await self._by_permission(person, repo, since)
        return _VISITOR if "*" in policy.allowed_senders and not standing.role.trusted else standing

    async def _by_orgs(self, person: Person, orgs: tuple[str, ...], since: datetime | None) -> Standing:
        lists = "allowed_senders or allowed_orgs" if orgs else "allowed_senders"
        standing = Standing(Role.STRANGER, f"is not in {lists}")
        for org in orgs:
            in_org = await self._by_org(person, org, since)
            if in_org.role is Role.MEMBER:
                return in_org
            if in_org.role is Role.UNKNOWN:
                standing = in_org
        return standing

    async def _by_org(self, person: Person, org: str, since: datetime | None) -> Standing:
        async def look_up() -> Standing:
            if await self._github.is_in_org(org, person.login):
                return Standing(Role.MEMBER, f"is in the organisation {org}")
            return Standing(Role.STRANGER, f"is not in the organisation {org}")

        return await self._cached(f"org:{org}:{person.id}", look_up, since)

    async def _by_permission(self, person: Person, repo: Repo, since: datetime | None) -> Standing:
        async def look_up() -> Standing:
            return by_permission(await self._github.permission(repo.name, person.login), private=repo.private)

        return await self._cached(f"repo:{repo.id}:{person.id}", look_up, since)

    async def _cached(
        self, question: str, look_up: Callable[[], Awaitable[Standing]], since: datetime | None
    ) -> Standing:
        if known := self._cache.standing(question, since):
            return known
        try:
            standing = await look_up()
        except GitHubError as error:
            standing = Standing(Role.UNKNOWN, f"could not be looked up: {error}")
            if self._cache.standing(question):  # An older answer stays, for checks that can use it.
                return standing
        self._cache.keep_standing(question, standing)
        return standing


class Bot:
    """Knows the bot's name, and which comments are its own."""

    def __init__(self, handle: str | None, github: GitHub) -> None:
        self.known_name = handle.removesuffix("[bot]") if handle else None
        """An App's name is None until it is learnt from GitHub."""
        self._github = github

    async def name(self) -> str:
        """Returns what follows the @. For an App it is the slug, which `slug[bot]` begins with too."""
        if not self.known_name:
            self.known_name = (await self._github.me()).login.removesuffix("[bot]")
        return self.known_name

    async def is_own_account(self, person: Person) -> bool:
        """Says whether an account is only the bot's. With a person's token, ghconv has none."""
        me = await self._github.me()
        return person.is_called(me.login) and (me.is_bot or me.is_called(await self.name()))

    async def wrote(self, comment: Comment) -> bool:
        """Says whether a comment is the bot's. If the handle is the token's login, all its comments are.

        Otherwise the account is a person's, and only what carries a marker is ours.
        """
        if not comment.author.is_called(await self.name()) and marker_in(comment.body) is None:
            return False
        return comment.author.is_same(await self._github.me())
