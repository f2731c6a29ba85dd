import asyncio
from collections.abc import AsyncIterator
from dataclasses import replace

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.listings import Listing
from ghconv.domain.people import GHOST
from ghconv.domain.pulls import FileDiff, PullRequest
from ghconv.domain.threads import ThreadRef, owner_of
from ghconv.github.gitea.client import GiteaEndpoints, cannot
from ghconv.github.gitea.diffs import files_in
from ghconv.github.gitea.payloads import IssueJson, PullJson, titled
from ghconv.github.gitea.references import harmless_change
from ghconv.github.payloads import Payload
from ghconv.github.rest.client import Params, repo_path
from ghconv.github.rest.files import ShaJson
from ghconv.offloading import off_loop

_LARGEST_DIFF = 50_000_000
_SECONDS_TO_CATCH_UP = 10
_OPEN: Params = {"state": "open", "sort": "recentupdate"}
_LATELY_CLOSED: Params = {"state": "closed", "sort": "recentupdate", "limit": 50}


class _RefJson(Payload):
    object: ShaJson


class PullEndpoints(GiteaEndpoints):
    async def pull(self, ref: ThreadRef) -> PullRequest:
        """Only its record as an issue tells that it was migrated. Then its code can be anyone's."""
        pull = (await self.pull_row(ref)).pull()
        issue = await self._client.get(IssueJson, repo_path(ref.repo, "issues", ref.number))
        return replace(pull, author=GHOST, from_fork=True) if issue.original_author else pull

    async def pull_row(self, ref: ThreadRef) -> PullJson:
        return await self._client.get(PullJson, repo_path(ref.repo, "pulls", ref.number))

    def open_rows(self, repo: str) -> AsyncIterator[PullJson]:
        """Lists the open pull requests, those that changed last first. Gitea cannot list them by head."""
        return self._client.each(PullJson, repo_path(repo, "pulls"), _OPEN)

    async def open_pulls(self, repo: str, head: str | None) -> list[PullRequest]:
        return [row.pull() async for row in self.open_rows(repo) if not head or _is_from(row, repo, head)]

    async def open_pull(self, repo: str, head: str, base: str) -> PullRequest | None:
        return next((pull for pull in await self.open_pulls(repo, head) if pull.base == base), None)

    async def pull_from(self, repo: str, branch: str) -> PullRequest | None:
        """Looks among the open ones, and then among those that were closed last."""
        endpoint = repo_path(repo, "pulls")
        rows = await self._client.all(PullJson, endpoint, _OPEN)
        if not any(row.full_head == branch for row in rows):
            rows.add_page(await self._client.first_rows(PullJson, endpoint, _LATELY_CLOSED))
        found = next((row.pull() for row in rows if row.full_head == branch), None)
        if found is None:
            rows.require_readable(f"the pull request from {branch}", holding=branch)
        return found

    async def create_pull(
        self, repo: str, head: str, base: str, title: str, body: str, draft: bool
    ) -> PullRequest:
        given = {"head": head, "base": base, "title": titled(title, draft), "body": harmless_change(body)}
        return (await self._client.send(PullJson, "POST", repo_path(repo, "pulls"), given)).pull()

    async def update_pull(
        self, ref: ThreadRef, title: str | None, body: str | None, ready: bool
    ) -> PullRequest:
        pull, given = await self.pull(ref), {} if body is None else {"body": harmless_change(body)}
        if title or (ready and pull.draft):
            given["title"] = titled(title or pull.title, pull.draft and not ready)
        endpoint = repo_path(ref.repo, "pulls", ref.number)
        pull = (await self._client.send(PullJson, "PATCH", endpoint, given)).pull() if given else pull
        if ready and pull.draft:
            raise cannot("end this draft", "Take the prefix for drafts out of its title.")
        return pull

    async def diff(self, ref: ThreadRef, path: str, max_files: int) -> Listing[FileDiff]:
        await self._wait_for_the_head(ref)
        endpoint = repo_path(ref.repo, "pulls", f"{ref.number}.diff")
        files = await off_loop(files_in, whole := await self._client.download_start(endpoint, _LARGEST_DIFF))
        if is_cut := len(whole) == _LARGEST_DIFF:
            files[-1] = replace(files[-1], patch="", truncated=True)
        return Listing(tuple(f for f in files if not path or f"{f.path}/".startswith(f"{path}/")), is_cut)

    async def _wait_for_the_head(self, ref: ThreadRef) -> None:
        """For some seconds after a push, Gitea names the new head but still gives the diff of the old one."""
        for _ in range(2 * _SECONDS_TO_CATCH_UP):
            pull = (await self.pull_row(ref)).pull()
            endpoint = repo_path(ref.repo, "git", "refs", "pull", ref.number, "head")
            copied = await self._client.first_rows(_RefJson, endpoint)
            if pull.state != "open" or pull.head_sha in ("", *(each.object.sha for each in copied)):
                return
            await asyncio.sleep(0.5)
        raise GitHubError(Code.UNAVAILABLE, f"Gitea is still at work on a push to {ref}. Try again later.")


def _is_from(row: PullJson, repo: str, head: str) -> bool:
    owner, _, branch = head.rpartition(":")
    return row.full_head in (
        f"{owner.lower()}:{branch}",
        branch if owner.lower() in ("", owner_of(repo)) else "",
    )
