"""Reaches GitHub as an App, and each repository with its own installation's token."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Annotated

from msgspec import Meta

from ghconv.domain.clock import now
from ghconv.domain.errors import Code, GitHubError, if_found
from ghconv.domain.github_setup import APP_PERMISSIONS, HookSetup
from ghconv.domain.people import Person
from ghconv.domain.threads import Repo
from ghconv.github.payloads import Id, Payload, RepoJson, Time, app_login
from ghconv.github.rest.client import Client, Stopwatch, path, repo_path
from ghconv.github.rest.provider import HookConfigJson, HookJson, RestProvider, hook_setup, in_use
from ghconv.github.rest.rows import Rows
from ghconv.github.rest.signing import AppSigning
from ghconv.github.rest.transport import HttpTransport
from ghconv.settings import Secret
from ghconv.settings.credentials import private_key

_RENEW_BEFORE = timedelta(minutes=5)
_INSTALLATION_SECONDS = 3600  # A repository can move to another installation.


class _AppJson(Payload):
    slug: str
    events: tuple[str, ...] = ()


class _AccountJson(Payload):
    login: str = ""


class _InstallationJson(Payload):
    id: Id
    account: _AccountJson | None = None
    suspended_at: str | None = None
    permissions: dict[str, str] | None = None


class _TokenJson(Payload):
    token: Annotated[str, Meta(pattern=r"\A[!-~]+\Z")]
    expires_at: Time
    permissions: dict[str, str] | None = None


class AppProvider(AppSigning, RestProvider):
    id = "app"
    members_remedy = (
        "In the App's settings, grant the organisation permission Members (read), and have an owner of the "
        "organisation approve the change."
    )

    def __init__(self, http: HttpTransport, app_id: str | None, key: Secret | None) -> None:
        super().__init__(http)
        self._has_key = bool(app_id and key)
        self.app = Client(self.http, _Jwt(self.http, app_id or "", key.reveal if key else str), "app")
        self._clients: dict[int, Client] = {}
        self._tokens: dict[int, _InstallationToken] = {}
        self._installations: dict[str, tuple[int, Stopwatch]] = {}
        self._me: Person | None = None

    def available(self) -> bool:
        return self._has_key

    async def me(self) -> Person:
        if self._me is None:
            app = await self.app.get(_AppJson, "/app")
            # Nobody else can have a login that ends in [bot], so its id is not needed.
            self._me = Person(app_login(app.slug), -1, is_bot=True)
        return self._me

    async def repos_of(self, owner: str) -> list[Repo]:
        installation = await self._installation(owner)
        client = self._client_of(installation)
        rows = await client.all(RepoJson, "/installation/repositories", key="repositories", remember=True)
        found = [repo.value() for repo in rows if not repo.archived]
        self._installations |= {repo.name.lower(): (installation, Stopwatch()) for repo in found}
        return found

    async def missing_rights(self, repo: str) -> list[str]:
        granted = (await self.app.get(_InstallationJson, repo_path(repo, "installation"))).permissions or {}
        lacking = (
            f"{name}: {level}"
            for name, asked in APP_PERMISSIONS.items()
            for level in dict.fromkeys(("read", asked))
            if granted.get(name) not in (level, "write")
        )
        return in_use(lacking, await (await self.client(repo)).get(RepoJson, repo_path(repo)))

    async def is_in_org(self, org: str, login: str) -> bool:
        installation = await self._look_up(org.lower())
        sees_members = "members" in (installation.permissions or {})
        if sees_members and (token := self._tokens.get(installation.id)):
            token.renew_if_without("members")
        found = await super().is_in_org(org, login)
        if not (found or sees_members):
            raise self.cannot_see_members(org)
        return found

    async def may_discuss(self, repo: str) -> bool:
        """Says whether the App may write to discussions. Reading public ones is no use without that."""
        return await self._may_write(repo, "discussions")

    async def may_rerun(self, repo: str) -> bool:
        return await self._may_write(repo, "actions")

    async def _may_write(self, repo: str, permission: str) -> bool:
        """Reads the permission from the installation's token, which costs no request of its own."""
        installation = await self._installation(repo)
        await self._client_of(installation).token()
        return self._tokens[installation].may_write(permission)

    async def hooks(self, repo: str) -> list[HookSetup]:
        with if_found():
            config = await self.app.get(HookConfigJson, "/app/hook/config")
            app = await self.app.get(_AppJson, "/app")
            return [await hook_setup(self.app, HookJson(events=app.events, config=config), "/app/hook")]
        return []

    async def client(self, where: str | None) -> Client:
        return self._client_of(await self._installation(where or ""))

    def _client_of(self, installation: int) -> Client:
        if installation not in self._clients:
            token = _InstallationToken(self.http, self.app, installation, partial(self._forget, installation))
            self._tokens[installation] = token
            self._clients[installation] = Client(self.http, token, str(installation))
        return self._clients[installation]

    def _forget(self, installation: int) -> None:
        self._installations = {
            where: place for where, place in self._installations.items() if place[0] != installation
        }

    async def _installation(self, where: str) -> int:
        """Finds an installation. A miss is never remembered, so a new one is found while we run."""
        where = where.lower()
        if where not in self._installations or self._installations[where][1].seconds > _INSTALLATION_SECONDS:
            await self._look_up(where)
        return self._installations[where][0]

    async def _look_up(self, where: str) -> _InstallationJson:
        found = await (self._of_repo(where) if "/" in where else self._of_owner(where))
        if found is None:
            problem = f"The App is not installed on {where or 'any account'}."
            remedy = "Check the name, and install it there from the App's settings page."
            raise GitHubError(Code.NOT_FOUND, f"{problem} {remedy}")
        self._installations[where] = found.id, Stopwatch()
        return found

    async def _of_repo(self, repo: str) -> _InstallationJson | None:
        with if_found():
            return await self.app.get(_InstallationJson, repo_path(repo, "installation"))
        return None

    async def _of_owner(self, owner: str) -> _InstallationJson | None:
        """Finds an owner's installation, even a suspended one, or with no owner any that is not suspended."""
        passed = Rows[_InstallationJson]()
        async for page in self.app.row_pages(_InstallationJson, "/app/installations"):
            for row in page:
                is_the_owners = row.account is not None and row.account.login.lower() == owner
                if is_the_owners or not (owner or row.suspended_at):
                    return row
            passed.odd += page.odd
        passed.require_readable("the App's installation", holding=owner)
        return None


class _Jwt:
    """Supplies the App's own credential, and signs it anew for each request."""

    def __init__(self, http: HttpTransport, app_id: str, key: Callable[[], str]) -> None:
        self._http, self._app_id, self._key = http, app_id, key
        self._skew_used = timedelta()

    async def token(self) -> str:
        import jwt  # Slow to import, and a token's user never needs it.

        # GitHub refuses one that begins in its future or lasts over 10 minutes, so both ends keep a margin.
        self._skew_used = self._http.clock_skew
        at = int((now() + self._skew_used).timestamp())
        try:
            key = private_key(self._key())
        except ValueError as error:
            raise GitHubError(Code.AUTH, f"app_private_key: {error}.") from None
        return jwt.encode({"iat": at - 60, "exp": at + 480, "iss": self._app_id}, key, "RS256")

    def renew(self, refused: str) -> bool:
        """Says whether to sign again, which helps if the refusal showed GitHub's clock to be elsewhere."""
        return abs(self._http.clock_skew - self._skew_used) > timedelta(seconds=30)


class _InstallationToken:
    """Supplies one installation's credential, and mints it again shortly before it expires."""

    def __init__(
        self, http: HttpTransport, app: Client, installation: int, on_gone: Callable[[], None]
    ) -> None:
        self._http, self._app, self._on_gone = http, app, on_gone
        self._endpoint = path("app", "installations", installation, "access_tokens")
        self._minted: _TokenJson | None = None
        self._minting = asyncio.Lock()

    async def token(self) -> str:
        async with self._minting:
            renew_by = now() + self._http.clock_skew + _RENEW_BEFORE
            if self._minted is None or self._minted.expires_at < renew_by:
                self._minted = await self._mint()
            return self._minted.token

    def renew(self, refused: str) -> bool:
        if self._minted and self._minted.token == refused:
            self._minted = None
        return True

    def renew_if_without(self, permission: str) -> None:
        """Drops a token that lacks the permission, since it never gains one that is granted later."""
        if self._minted and permission not in (self._minted.permissions or {}):
            self._minted = None

    def may_write(self, permission: str) -> bool:
        granted = self._minted.permissions if self._minted else None
        return granted is None or granted.get(permission) == "write"

    async def _mint(self) -> _TokenJson:
        try:
            return await self._app.send(_TokenJson, "POST", self._endpoint)
        except GitHubError as error:
            if error.retryable:
                raise
            # Not a 404 to the caller, who would take it for the answer to their own question.
            self._on_gone()
            why = "The App's installation was removed or suspended. Install it again, or unsuspend it."
            raise GitHubError(Code.AUTH, why) from error
