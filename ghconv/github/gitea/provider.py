"""Reaches Gitea with an account's token."""

from collections.abc import Sequence

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.github_setup import SCOPE, WRITE_ACCESS, HookSetup
from ghconv.domain.messages import Comment, Kind, Lane
from ghconv.domain.people import Person
from ghconv.domain.threads import Repo, ThreadRef
from ghconv.github.gitea.hints import HintEndpoints
from ghconv.github.gitea.payloads import RepoJson, writer
from ghconv.github.gitea.roles import RoleEndpoints
from ghconv.github.gitea.search import SearchEndpoints
from ghconv.github.payloads import UserJson
from ghconv.github.rest.client import path, repo_path
from ghconv.github.rest.files import ContentEndpoints
from ghconv.github.rest.provider import HookJson

_GITHUBS_TOKENS = ("ghp_", "gho_", "ghu_", "ghs_", "github_pat_")
# An empty request to each can never succeed, and Gitea checks the scope before it reads the body.
_TRIAL_WRITES = {"write:issue": "issues", "write:repository": "branches"}
# Forgejo's names for the events that Gitea calls otherwise.
_EVENT_NAMES = {"action_run_failure": "status", "pull_request_review_comment": "pull_request_review"}


class _RightsJson(RepoJson):
    permissions: dict[str, bool] | None = None


class GiteaProvider(HintEndpoints, RoleEndpoints, SearchEndpoints, ContentEndpoints):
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
        granted = (await self._client.get(_RightsJson, repo_path(repo))).permissions or {}
        return [
            *([] if granted.get("push") else [WRITE_ACCESS]),
            *[f"{SCOPE}{scope}" for scope in _TRIAL_WRITES if await self._lacks_scope(repo, scope)],
            *await self.lacking_for_roles(repo, is_admin=bool(granted.get("admin"))),
        ]

    async def hooks(self, repo: str) -> list[HookSetup]:
        """Gitea's API does not list deliveries."""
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
        """Only Gitea's webhook tells who has edited a text."""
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
