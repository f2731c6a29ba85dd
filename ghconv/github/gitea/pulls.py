"""Reads and writes Gitea's pull requests. Its list of files has no patches, so the whole diff is split."""

import asyncio
import codecs
import re
from collections.abc import AsyncIterator
from dataclasses import replace

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.files import as_text
from ghconv.domain.listings import Listing
from ghconv.domain.people import GHOST
from ghconv.domain.pulls import FileDiff, PullRequest
from ghconv.domain.threads import ThreadRef, owner_of
from ghconv.event_loop import off_loop
from ghconv.github.gitea.client import GiteaEndpoints, cannot
from ghconv.github.gitea.payloads import IssueJson, PullJson, titled
from ghconv.github.keywords import harmless_change
from ghconv.github.payloads import Payload
from ghconv.github.rest.branches import ShaJson
from ghconv.github.rest.client import Params, repo_path
from ghconv.github.rest.pulls import is_at_or_below

_LARGEST_DIFF = 50_000_000
_SECONDS_TO_CATCH_UP = 10
_OPEN: Params = {"state": "open", "sort": "recentupdate"}
_LATELY_CLOSED: Params = {"state": "closed", "sort": "recentupdate", "limit": 50}
_FILE = re.compile(rb"^diff --git ", re.MULTILINE)
_STATUSES = {b"new file mode": "added", b"deleted file mode": "removed", b"rename from": "renamed"}


class _RefJson(Payload):
    object: ShaJson


class GiteaPulls(GiteaEndpoints):
    async def pull(self, ref: ThreadRef) -> PullRequest:
        """Reads it as an issue too, which alone tells if it was migrated. Then its code can be anyone's."""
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

    async def change_base(self, ref: ThreadRef, base: str) -> PullRequest:
        endpoint = repo_path(ref.repo, "pulls", ref.number)
        return (await self._client.send(PullJson, "PATCH", endpoint, {"base": base})).pull()

    async def diff(self, ref: ThreadRef, path: str, max_files: int) -> Listing[FileDiff]:
        await self._wait_for_the_head(ref)
        endpoint = repo_path(ref.repo, "pulls", f"{ref.number}.diff")
        whole = await self._client.download_start(endpoint, _LARGEST_DIFF)
        files, is_cut = await off_loop(files_in, whole), len(whole) == _LARGEST_DIFF
        if is_cut:
            files[-1] = replace(files[-1], patch="", truncated=True)
        return Listing(tuple(file for file in files if is_at_or_below(file.path, path)), is_cut)

    async def _wait_for_the_head(self, ref: ThreadRef) -> None:
        """Waits out the seconds after a push in which Gitea names the new head but gives the old diff."""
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
    if owner.lower() in ("", owner_of(repo)) and row.full_head == branch:
        return True
    return row.full_head == f"{owner.lower()}:{branch}"


def files_in(diff: bytes) -> list[FileDiff]:
    return [_file(section) for section in _FILE.split(diff)[1:]]


def _file(section: bytes) -> FileDiff:
    header, first_hunk, rest = section.partition(b"\n@@ ")
    names, *lines = header.split(b"\n")
    patch = (first_hunk + rest).removesuffix(b"\n")

    def stated(key: bytes) -> bytes | None:
        return next((line[len(key) + 1 :] for line in lines if line.startswith(key + b" ")), None)

    old, new = stated(b"rename from"), stated(b"rename to") or stated(b"copy to")
    return FileDiff(
        # Unless the file was moved, its first line has the same name twice, as in `a/x y b/x y`.
        path=_unquoted(new) if new else _unquoted(names[len(names) // 2 + 1 :]).removeprefix("b/"),
        previous_path=_unquoted(old) if old else None,
        status=next((status for key, status in _STATUSES.items() if stated(key)), "modified"),
        additions=patch.count(b"\n+"),
        deletions=patch.count(b"\n-"),
        patch=as_text(patch[1:]).replace("\0", "\ufffd"),
    )


def _unquoted(name: bytes) -> str:
    """Decodes a file's name. Git writes one with unusual characters as C writes a string."""
    return as_text(codecs.escape_decode(name[1:-1])[0] if name.startswith(b'"') else name)
