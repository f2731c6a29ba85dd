"""Reads what has become of a comment since it was written."""

from collections.abc import Sequence
from typing import Any

from ghconv.domain.messages import Comment, Kind
from ghconv.domain.people import GHOST
from ghconv.domain.threads import ThreadRef
from ghconv.github.payloads import CommentJson, ReviewCommentJson, ReviewJson
from ghconv.github.rest.client import repo_path
from ghconv.github.rest.endpoints import Endpoints

_NODES_AT_ONCE = 100
_RENAMES = (
    "timelineItems(itemTypes: [RENAMED_TITLE_EVENT], last: 100)"
    " { nodes { ... on RenamedTitleEvent { editor: actor { __typename login } } } }"
)
# REST does not say who edited a text. Every edit counts, since a later one keeps an earlier one's words.
EDITORS = f"""query($ids: [ID!]!) {{ nodes(ids: $ids) {{
  id
  ... on Comment {{ userContentEdits(last: 100) {{ totalCount nodes {{ editor {{ __typename login }} }} }} }}
  ... on Issue {{ {_RENAMES} }}
  ... on PullRequest {{ {_RENAMES} }}
}} }}"""


class EditEndpoints(Endpoints):
    async def comment(self, ref: ThreadRef, kind: Kind, comment_id: int) -> Comment | None:
        client = await self.client(ref.repo)
        if kind is Kind.REVIEW:
            endpoint = repo_path(ref.repo, "pulls", ref.number, "reviews", comment_id)
            return (await client.get(ReviewJson, endpoint)).value()
        if kind is Kind.COMMENT:
            endpoint = repo_path(ref.repo, "issues", "comments", comment_id)
            return (await client.get(CommentJson, endpoint)).value()
        row = await client.get(ReviewCommentJson, repo_path(ref.repo, "pulls", "comments", comment_id))
        return row.value() if await self.without_drafts(ref.repo, [row]) else None

    async def editors(self, repo: str, node_ids: Sequence[str]) -> dict[str, set[str]]:
        client, found = await self.client(repo), dict[str, set[str]]()
        for start in range(0, len(node_ids), _NODES_AT_ONCE):
            data = await client.graphql(EDITORS, {"ids": node_ids[start : start + _NODES_AT_ONCE]})
            nodes = (node for node in data.get("nodes") or () if node and node.get("userContentEdits"))
            found |= {node["id"]: _editors(node) for node in nodes}
        return found


def _editors(node: dict[str, Any]) -> set[str]:
    edits = node["userContentEdits"]["nodes"] or []
    unlisted = [None] if node["userContentEdits"]["totalCount"] > len(edits) else []
    renames = node.get("timelineItems", {}).get("nodes") or []
    return {_login(change and change.get("editor")) for change in (*edits, *unlisted, *renames)}


def _login(actor: dict[str, str] | None) -> str:
    if actor is None:
        return GHOST.login
    # GraphQL leaves out the ending that REST gives an App's login.
    return actor["login"] + ("[bot]" if actor["__typename"] == "Bot" else "")
