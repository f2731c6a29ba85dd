"""Finds out who may write to a repository.

Gitea tells a person's permission only to a repository's admins, and even then leaves out what a team grants.
But it lists those who can be assigned. They are the writers, and the members of some lesser teams.
"""

from ghconv.domain.errors import Code, GitHubError, if_found
from ghconv.domain.github_setup import TO_TELL_ROLES
from ghconv.domain.threads import owner_of
from ghconv.github.gitea.client import GiteaEndpoints
from ghconv.github.payloads import Id, Payload, UserJson
from ghconv.github.rest.checks import if_allowed
from ghconv.github.rest.client import path, repo_path

_WRITES = ("write", "admin", "owner")
_NOT_AN_ORGANISATION = 405


class _PermissionJson(Payload):
    permission: str


class _TeamJson(Payload):
    id: Id
    name: str
    permission: str = "none"
    units_map: dict[str, str] | None = None

    @property
    def writes(self) -> bool:
        return self.permission in _WRITES or (self.units_map or {}).get("repo.code") in _WRITES

    @property
    def can_be_assigned(self) -> bool:
        units = self.units_map or {}
        return units.get("repo.pulls", "none") != "none" or any(level in _WRITES for level in units.values())


class RoleEndpoints(GiteaEndpoints):
    async def permission(self, repo: str, login: str) -> str:
        stated = await self._stated_permission(repo, login)
        if stated in _WRITES or login.lower() == owner_of(repo):
            return "write" if stated == "write" else "admin"
        if not await self._is_listed(repo_path(repo, "assignees"), login):
            return stated or "none"
        if (teams := await self._teams_to_ask(repo)) is None:
            return "write"
        answers = {t.name: await if_allowed(self._is_listed(_members_of(t), login)) for t in teams}
        if any(answers.values()):
            return "write"
        if lacking := _lacking(bool(stated), [name for name, answer in answers.items() if answer is None]):
            problem = f"Gitea does not say whether {login} may write to {repo}."
            remedy = f"The token lacks {', '.join(lacking)}. Grant that, or name people in allowed_senders."
            raise GitHubError(Code.AUTH, f"{problem} {remedy}", status=403)
        return "read"

    async def lacking_for_roles(self, repo: str, *, is_admin: bool) -> list[str]:
        """Names what the token's account needs before it can tell every writer from every reader."""
        if (teams := await self._teams_to_ask(repo)) is None:
            return []
        unseen = [
            t.name for t in teams if await if_allowed(self._client.request("GET", _members_of(t))) is None
        ]
        return _lacking(is_admin, unseen)

    async def is_in_org(self, org: str, login: str) -> bool:
        try:
            with if_found():
                await self._client.request("GET", path("orgs", org, "members", login), follow=False)
                return True
        except GitHubError as error:
            if error.status != 303:  # It leads to the public list, where private members are missing.
                raise
            message = f"The token cannot see who is in {org}. Add its account to the organisation."
            raise GitHubError(Code.AUTH, message, status=403) from None
        return False

    async def _stated_permission(self, repo: str, login: str) -> str | None:
        """Returns `None` if Gitea does not tell."""
        endpoint = repo_path(repo, "collaborators", login, "permission")
        stated = await if_allowed(self._client.get(_PermissionJson, endpoint))
        return stated.permission if stated else None

    async def _teams_to_ask(self, repo: str) -> list[_TeamJson] | None:
        """Returns the teams whose writers Gitea does not state, or `None` if all assignees are writers."""
        try:
            teams = await self._client.first_rows(_TeamJson, repo_path(repo, "teams"))
        except GitHubError as error:
            if error.status != _NOT_AN_ORGANISATION:
                raise
            return None
        # A team that cannot be read may be a lesser one, whose members can be assigned too.
        if not teams.odd and all(team.writes for team in teams if team.can_be_assigned):
            return None
        return [team for team in teams if team.writes and team.permission not in _WRITES]

    async def _is_listed(self, endpoint: str, login: str) -> bool:
        users = await self._client.all(UserJson, endpoint)
        if any(user.login.lower() == login.lower() for user in users):
            return True
        users.require_readable(f"the account {login}", holding=login)
        return False


def _members_of(team: _TeamJson) -> str:
    return path("teams", team.id, "members")


def _lacking(is_admin: bool, unseen_teams: list[str]) -> list[str]:
    rights = ["admin access for its account"] * (not is_admin)
    rights += [f"a place in the team {name}, with the scope read:organization" for name in unseen_teams]
    return [f"{right} {TO_TELL_ROLES}" for right in rights]
