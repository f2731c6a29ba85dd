"""Assembles GitHub's provider from the groups of endpoints, and adds repositories, roles and hooks."""

from collections.abc import Iterable

import msgspec

from ghconv.domain.errors import Code, GitHubError, if_found
from ghconv.domain.github_setup import HookSetup
from ghconv.domain.threads import Repo
from ghconv.github.payloads import Id, Payload, RepoJson
from ghconv.github.provider import (
    JoinsDiscussions,
    KnowsEdits,
    RerunsJobs,
    ShowsImages,
    TendsThreads,
    WorksOnCode,
)
from ghconv.github.rest.checks import CheckEndpoints
from ghconv.github.rest.client import Client, parse, path, repo_path
from ghconv.github.rest.commits import CommitEndpoints
from ghconv.github.rest.discussions import DiscussionEndpoints
from ghconv.github.rest.feeds import FeedEndpoints
from ghconv.github.rest.files import ContentEndpoints, ImageEndpoints
from ghconv.github.rest.issues import EditEndpoints, IssueEndpoints
from ghconv.github.rest.pulls import LaneEndpoints, PullEndpoints
from ghconv.github.rest.search import SearchEndpoints


class HookConfigJson(Payload):
    url: str = ""
    content_type: str = "form"


class HookJson(Payload):
    id: Id = 0
    active: bool = True
    events: tuple[str, ...] = ()
    config: HookConfigJson = msgspec.field(default_factory=HookConfigJson)


class _DeliveryJson(Payload):
    status_code: int


async def hook_setup(client: Client, hook: HookJson, endpoint: str) -> HookSetup:
    deliveries = await client.first_rows(_DeliveryJson, f"{endpoint}/deliveries", {"per_page": 20})
    statuses = tuple(delivery.status_code for delivery in deliveries)
    url, form = hook.config.url, hook.config.content_type
    return HookSetup(url=url, active=hook.active, content_type=form, events=hook.events, statuses=statuses)


class RightsJson(RepoJson):
    """Holds a repository, with what the token's account may do in it."""

    permissions: dict[str, bool] | None = None


class PermissionJson(Payload):
    permission: str
    role_name: str | None = None


class RestProvider(
    IssueEndpoints,
    EditEndpoints,
    PullEndpoints,
    CheckEndpoints,
    CommitEndpoints,
    ContentEndpoints,
    ImageEndpoints,
    LaneEndpoints,
    SearchEndpoints,
    FeedEndpoints,
    DiscussionEndpoints,
    # By these, mypy holds each optional method to its declaration.
    KnowsEdits,
    WorksOnCode,
    RerunsJobs,
    TendsThreads,
    ShowsImages,
    JoinsDiscussions,
):
    """Implements all that is the same for a token and for an App."""

    members_remedy: str
    """Tells the operator how to let this kind of credential see an organisation's members."""

    async def repo(self, name: str) -> Repo:
        client = await self.client(name)
        page = await client.read(client.url(repo_path(name)), remember=True)
        return parse(RepoJson, page.content).value()

    async def permission(self, repo: str, login: str) -> str:
        client = await self.client(repo)
        with if_found():
            granted = await client.get(PermissionJson, repo_path(repo, "collaborators", login, "permission"))
            # `permission` shows maintain as write and triage as read. `role_name` can be a custom role.
            return granted.role_name if granted.role_name in ("maintain", "triage") else granted.permission
        await self.repo(repo)  # The same 404 comes when we cannot see the repository.
        return "none"

    def cannot_see_members(self, org: str) -> GitHubError:
        """Returns an error in place of a "no", which would turn private members into strangers."""
        message = f"The credential cannot see who is in {org}. {self.members_remedy}"
        return GitHubError(Code.AUTH, message, status=403)

    async def is_in_org(self, org: str, login: str) -> bool:
        client = await self.client(org)
        try:
            await client.request("GET", path("orgs", org, "members", login), follow=False)
        except GitHubError as error:
            if error.status == 302:  # It leads to the public list, where private members are missing.
                raise self.cannot_see_members(org) from None
            if error.code is not Code.NOT_FOUND:
                raise
            return False
        return True


def in_use(rights: Iterable[str], repo: RepoJson) -> list[str]:
    """Leaves out the permissions for what the repository has switched off."""
    features = {"issues": repo.has_issues, "pull_requests": repo.has_pull_requests}
    return [right for right in rights if features.get(right.partition(":")[0], True)]
