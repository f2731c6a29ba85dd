"""Reads and resolves review threads, which only GraphQL knows."""

from collections.abc import AsyncIterator

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.threads import ThreadRef
from ghconv.github.payloads import Payload
from ghconv.github.rest.client import Client, convert
from ghconv.github.rest.endpoints import Endpoints

_REVIEW_THREADS = """query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } }
    }
  } }
}"""
_RESOLVE = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { clientMutationId } }"


class _CommentJson(Payload, rename="camel"):
    full_database_id: int | None


class _CommentsJson(Payload):
    nodes: list[_CommentJson | None]


class _ThreadJson(Payload, rename="camel"):
    id: str
    is_resolved: bool
    comments: _CommentsJson

    @property
    def lane(self) -> int | None:
        return next((comment.full_database_id for comment in self.comments.nodes if comment), None)


class _PageInfoJson(Payload, rename="camel"):
    has_next_page: bool
    end_cursor: str | None


class _ThreadsJson(Payload, rename="camel"):
    page_info: _PageInfoJson
    nodes: list[_ThreadJson | None]


class LaneEndpoints(Endpoints):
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
        raise GitHubError(Code.NOT_FOUND, f"{ref} has no review thread that begins with comment {lane}.")


async def _review_threads(client: Client, ref: ThreadRef) -> AsyncIterator[_ThreadJson]:
    (owner, name), after = ref.repo.split("/"), None
    while True:
        variables = {"owner": owner, "name": name, "number": ref.number, "after": after}
        data = await client.graphql(_REVIEW_THREADS, variables)
        if (pull := (data.get("repository") or {}).get("pullRequest")) is None:
            raise GitHubError(Code.NOT_FOUND, f"{ref} is not a pull request that the credential can see.")
        page = convert(_ThreadsJson, pull.get("reviewThreads"))
        for thread in filter(None, page.nodes):
            yield thread
        if not page.page_info.has_next_page:
            return
        after = page.page_info.end_cursor
