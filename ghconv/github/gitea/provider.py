"""Assembles Gitea's provider from the groups of endpoints, and adds repositories, roles and hooks."""

from collections.abc import Sequence

from ghconv.domain.errors import Code, GitHubError, if_allowed, if_found
from ghconv.domain.github_setup import SCOPE, TO_TELL_ROLES, WRITE_ACCESS, HookSetup
from ghconv.domain.messages import Comment, Kind, Lane
from ghconv.domain.people import Person
from ghconv.domain.threads import Repo, ThreadRef, owner_of
from ghconv.github.gitea.client import GiteaEndpoints
from ghconv.github.gitea.events import GiteaHints
from ghconv.github.gitea.payloads import RepoJson, writer
from ghconv.github.gitea.search import GiteaSearch
from ghconv.github.payloads import Id, Payload, UserJson
from ghconv.github.provider import FollowsHints, KnowsEdits, TendsThreads, WorksOnCode
from ghconv.github.rest.client import path, repo_path
from ghconv.github.rest.files import ContentEndpoints
from ghconv.github.rest.provider import HookJson, PermissionJson, RightsJson

_WRITES = ("write", "admin", "owner")
_NOT_AN_ORGANISATION = 405
_GITHUBS_TOKENS = ("ghp_", "gho_", "ghu_", "ghs_", "github_pat_")
# An empty request to each can never succeed, and Gitea checks the scope before it reads the body.
_TRIAL_WRITES = {"write:issue": "issues", "write:repository": "branches"}
# These are Forgejo's names for the events that Gitea calls otherwise.
_EVENT_NAMES = {"action_run_failure": "status", "pull_request_review_comment": "pull_request_review"}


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


class GiteaRoles(GiteaEndpoints):
    """Finds out who may write to a repository.

    Gitea tells a person's permission only to a repository's admins, and even then leaves out what a team
    grants. But it lists those who can be assigned. They are the writers, and those in some lesser teams.
    """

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
        unseen = [name for name, answer in answers.items() if answer is None]
        if lacking := _lacking(is_admin=bool(stated), unseen_teams=unseen):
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
        """Returns the permission that Gitea states, or `None` if it does not tell."""
        endpoint = repo_path(repo, "collaborators", login, "permission")
        stated = await if_allowed(self._client.get(PermissionJson, endpoint))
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
    rights = [] if is_admin else ["admin access for its account"]
    rights += [f"a place in the team {name}, with the scope read:organization" for name in unseen_teams]
    return [f"{right} {TO_TELL_ROLES}" for right in rights]


class GiteaProvider(
    GiteaHints, GiteaRoles, GiteaSearch, ContentEndpoints, KnowsEdits, WorksOnCode, TendsThreads, FollowsHints
):
    id = "gitea"

    async def token(self) -> str:
        if (token := await super().token()).startswith(_GITHUBS_TOKENS):
            remedy = "Unset GITHUB_TOKEN and GH_TOKEN, and use a token of Gitea's."
            raise GitHubError(Code.AUTH, f"The token is GitHub's, so it is not sent to Gitea. {remedy}")
        return token

    async def repo(self, name: str) -> Repo:
        return (await self._client.get(RepoJson, repo_path(name))).value()

    async def repos_of(self, owner: str) -> list[Repo]:
        rows = await self._client.all(RepoJson, path("users", owner, "repos"))  # It serves organisations too.
        return list({row.id: row.value() for row in rows if not row.archived}.values())

    async def missing_rights(self, repo: str) -> list[str]:
        granted = (await self._client.get(RightsJson, repo_path(repo))).permissions or {}
        lacking = [] if granted.get("push") else [WRITE_ACCESS]
        lacking += [f"{SCOPE}{scope}" for scope in _TRIAL_WRITES if await self._lacks_scope(repo, scope)]
        return lacking + await self.lacking_for_roles(repo, is_admin=bool(granted.get("admin")))

    async def hooks(self, repo: str) -> list[HookSetup]:
        """Lists the hooks without any statuses, since Gitea's API does not list deliveries."""
        return [
            HookSetup(
                url=hook.config.url,
                active=hook.active,
                content_type=hook.config.content_type,
                events=tuple(_EVENT_NAMES.get(event, event) for event in hook.events),
                statuses=(),
            )
            for hook in await self._client.all(HookJson, repo_path(repo, "hooks"))
        ]

    async def comment(self, ref: ThreadRef, kind: Kind, comment_id: int) -> Comment | None:
        if kind is Kind.COMMENT:
            return await self.main_comment(ref.repo, comment_id)
        listed = await (self.reviews(ref) if kind is Kind.REVIEW else self.review_comments(ref, None))
        found = next((comment for comment in listed if comment.id == comment_id), None)
        if found is None:
            listed.require_readable(f"a review in {ref}")
        return found

    async def editors(self, repo: str, node_ids: Sequence[str]) -> dict[str, set[str]]:
        """Returns nothing, since only Gitea's webhook tells who has edited a text."""
        return {}

    async def add_comment(self, ref: ThreadRef, body: str, lane: Lane) -> Comment:
        return await (self.reply_in_lane(ref, body, lane) if lane else self.add_main_comment(ref, body))

    async def _account(self) -> Person:
        return writer(await self._client.get(UserJson, "/user"))

    async def _lacks_scope(self, repo: str, scope: str) -> bool:
        try:
            await self._client.request("POST", repo_path(repo, _TRIAL_WRITES[scope]), {})
        except GitHubError as error:
            if error.retryable:
                raise
            return error.needs_another_token
        return False
