"""Reads and writes pull requests, their reviews and their review threads."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Literal

from ghconv.domain.clock import now
from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.listings import Listing
from ghconv.domain.messages import Comment, Kind
from ghconv.domain.pulls import FileDiff, InlineComment, PullRequest
from ghconv.domain.threads import ThreadRef
from ghconv.github.payloads import IssueJson, Payload, ReviewCommentJson, ReviewJson, SideJson
from ghconv.github.rest.client import Client, convert, repo_path
from ghconv.github.rest.endpoints import Endpoints
from ghconv.github.rest.graphql import Node, NodePage, repo_variables
from ghconv.github.rest.rows import marked_posts, unreadable

_MOST_FILES = 3000  # GitHub lists no more.
_MARK_READY = """mutation($id: ID!) {
  markPullRequestReadyForReview(input: {pullRequestId: $id}) { clientMutationId }
}"""
_REVIEW_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } }
    }
  } }
}"""
_RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }"


class PullJson(IssueJson, kw_only=True):
    head: SideJson
    base: SideJson
    draft: bool = False
    merged: bool = False
    merged_at: str | None = None
    changed_files: int | None = None
    mergeable: bool | None = None
    mergeable_state: str | None = None

    def pull(self) -> PullRequest:
        issue = self.value(is_pull=True)
        state: Literal["open", "closed"] = "open" if self.state == "open" else "closed"
        return PullRequest(
            number=issue.number,
            title=issue.title,
            body=issue.body,
            author=issue.author,
            state="merged" if self.merged or self.merged_at else state,
            draft=self.draft,
            head=self.head.ref,
            head_sha=self.head.sha,
            base=self.base.ref,
            from_fork=self.head.repo is None or self.head.repo != self.base.repo,
            labels=issue.labels,
            changed_files=self.changed_files,
            url=issue.url,
            created_at=issue.created_at,
            # Gitea gives no state, and calls no draft mergeable.
            has_conflicts=self.mergeable_state == "dirty" or (self.mergeable is False and not self.draft),
        )


class _FileJson(Payload):
    filename: str
    previous_filename: str | None = None
    status: str = "modified"
    additions: int = 0
    deletions: int = 0
    patch: str | None = None

    def value(self) -> FileDiff:
        return FileDiff(
            path=self.filename,
            previous_path=self.previous_filename or None,
            status=self.status,
            additions=self.additions,
            deletions=self.deletions,
            patch=self.patch or "",
            truncated=not self.patch and self.additions + self.deletions > 0,
        )


class PullEndpoints(Endpoints):
    async def pull(self, ref: ThreadRef) -> PullRequest:
        client = await self.client(ref.repo)
        return (await client.get(PullJson, repo_path(ref.repo, "pulls", ref.number))).pull()

    async def open_pull(self, repo: str, head: str, base: str) -> PullRequest | None:
        params = {"state": "open", "head": _with_owner(repo, head), "base": base}
        async for row in (await self.client(repo)).each(PullJson, repo_path(repo, "pulls"), params):
            if (row.head.ref, row.base.ref) == (head.rpartition(":")[2], base):
                return row.pull()
        return None

    async def open_pulls(self, repo: str, head: str | None) -> list[PullRequest]:
        params = {"state": "open", **({"head": _with_owner(repo, head)} if head else {})}
        rows = (await self.client(repo)).each(PullJson, repo_path(repo, "pulls"), params)
        return [row.pull() async for row in rows]

    async def pull_from(self, repo: str, branch: str) -> PullRequest | None:
        params = {"state": "all", "head": _with_owner(repo, branch)}
        rows = await (await self.client(repo)).first_rows(PullJson, repo_path(repo, "pulls"), params)
        if rows.begins_oddly:
            raise unreadable(f"the pull request from {branch}")
        pulls = (row.pull() for row in rows)
        return next((pull for pull in pulls if pull.head == branch and not pull.from_fork), None)

    async def create_pull(
        self, repo: str, head: str, base: str, title: str, body: str, draft: bool
    ) -> PullRequest:
        given = {"head": head, "base": base, "title": title, "body": body, "draft": draft}
        client = await self.client(repo)
        return (await client.send(PullJson, "POST", repo_path(repo, "pulls"), given)).pull()

    async def update_pull(
        self, ref: ThreadRef, title: str | None, body: str | None, ready: bool
    ) -> PullRequest:
        client, endpoint = await self.client(ref.repo), repo_path(ref.repo, "pulls", ref.number)
        given = {name: text for name, text in (("title", title), ("body", body)) if text is not None}
        if given:
            row = await client.send(PullJson, "PATCH", endpoint, given)
        else:
            row = await client.get(PullJson, endpoint)
        if not (ready and row.draft):
            return row.pull()
        await client.graphql(_MARK_READY, {"id": row.node_id})  # REST cannot end a draft.
        return replace(row.pull(), draft=False)

    async def change_base(self, ref: ThreadRef, base: str) -> PullRequest:
        client, endpoint = await self.client(ref.repo), repo_path(ref.repo, "pulls", ref.number)
        return (await client.send(PullJson, "PATCH", endpoint, {"base": base})).pull()

    async def diff(self, ref: ThreadRef, path: str, max_files: int) -> Listing[FileDiff]:
        """Builds the diff from the list of files, since GitHub refuses a large pull request's whole diff."""
        client, listed, has_gaps = await self.client(ref.repo), 0, False
        files: list[FileDiff] = []
        async for page in client.row_pages(_FileJson, repo_path(ref.repo, "pulls", ref.number, "files")):
            listed += len(page)
            has_gaps |= bool(page.odd)
            files += (row.value() for row in page if is_at_or_below(row.filename, path))
            if len(files) > max_files:
                return Listing(tuple(files[:max_files]), truncated=True)
        return Listing(tuple(files), truncated=has_gaps or listed >= _MOST_FILES)

    async def review_comments(self, ref: ThreadRef, review_id: int | None) -> list[Comment]:
        """Lists review comments. One review's are picked from all, since its own list gives no lines."""
        endpoint = repo_path(ref.repo, "pulls", ref.number, "comments")
        rows = await (await self.client(ref.repo)).all(ReviewCommentJson, endpoint)
        wanted = [row for row in rows if review_id in (None, row.pull_request_review_id)]
        comments = [row.value() for row in await self.without_drafts(ref.repo, wanted)]
        return comments if review_id else comments + marked_posts(rows.odd, Kind.REVIEW_COMMENT)

    async def reviews(self, ref: ThreadRef) -> list[Comment]:
        client = await self.client(ref.repo)
        rows = await client.all(ReviewJson, repo_path(ref.repo, "pulls", ref.number, "reviews"))
        return [*filter(None, (row.value() for row in rows)), *marked_posts(rows.odd, Kind.REVIEW)]

    async def create_review(
        self, ref: ThreadRef, sha: str, body: str, comments: Sequence[InlineComment]
    ) -> Comment:
        placed = [
            {"path": comment.path, "line": comment.line, "side": "RIGHT", "body": comment.body}
            | ({"start_line": comment.start_line, "start_side": "RIGHT"} if comment.start_line else {})
            for comment in comments
        ]
        given = {"commit_id": sha, "event": "COMMENT", "body": body, "comments": placed}
        client, endpoint = await self.client(ref.repo), repo_path(ref.repo, "pulls", ref.number, "reviews")
        review = await client.send(ReviewJson, "POST", endpoint, given)
        return review.submitted(review.submitted_at or now())


def _with_owner(repo: str, head: str) -> str:
    """Writes a branch as `owner:branch`, since GitHub ignores a head that lacks its owner."""
    owner, _, branch = head.rpartition(":")
    return f"{owner or repo.partition('/')[0]}:{branch}"


class _FirstCommentNode(Node):
    full_database_id: int | None


class _ReviewThreadNode(Node):
    id: str
    is_resolved: bool
    comments: NodePage

    @property
    def lane(self) -> int | None:
        listed = self.comments.items
        return convert(_FirstCommentNode, listed[0]).full_database_id if listed else None


class LaneEndpoints(Endpoints):
    """Reads and resolves review threads, which only GraphQL knows."""

    async def resolved_lanes(self, ref: ThreadRef) -> frozenset[int]:
        threads = _review_threads(await self.client(ref.repo), ref)
        try:
            return frozenset([thread.lane async for thread in threads if thread.is_resolved and thread.lane])
        except GitHubError as error:
            if error.status != 404:  # Only a server or a proxy without GraphQL answers with this.
                raise
            return frozenset()

    async def resolve_lane(self, ref: ThreadRef, lane: int) -> None:
        client = await self.client(ref.repo)
        async for thread in _review_threads(client, ref):
            if thread.lane == lane:
                if not thread.is_resolved:
                    await client.graphql(_RESOLVE, {"id": thread.id})
                return
        raise no_such_lane(ref, lane)


async def _review_threads(client: Client, ref: ThreadRef) -> AsyncIterator[_ReviewThreadNode]:
    after = None
    while True:
        variables = {**repo_variables(ref.repo), "number": ref.number, "after": after}
        data = await client.graphql(_REVIEW_THREADS, variables)
        if (pull := (data.get("repository") or {}).get("pullRequest")) is None:
            raise GitHubError(Code.NOT_FOUND, f"{ref} is not a pull request that the credential can see.")
        page = convert(NodePage, pull.get("reviewThreads"))
        for node in page.items:
            yield convert(_ReviewThreadNode, node)
        after = page.next_page
        if not after:
            return


def no_such_lane(ref: ThreadRef, lane: int) -> GitHubError:
    return GitHubError(Code.NOT_FOUND, f"{ref} has no review thread that begins with comment {lane}.")


def is_at_or_below(file: str, path: str) -> bool:
    """Says whether a file is at a path or in that folder. An empty path means the whole repository."""
    return not path or f"{file}/".startswith(f"{path}/")
