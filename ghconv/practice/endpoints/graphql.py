"""Serves the GraphQL for 👀 on a review, for edits, and for searches whose aliases are their variables."""

import re
from collections.abc import Iterator, Sequence

from ghconv.domain.clock import stamp
from ghconv.practice.endpoints.graphql_code import FIELDS, GraphqlError
from ghconv.practice.endpoints.search import threads
from ghconv.practice.records import Thread, User, Writing
from ghconv.practice.routing import Call, Routes, first_or_404
from ghconv.practice.shapes import Json

route = Routes()


@route("POST", "/graphql")
def graphql(call: Call) -> Json:
    variables = call.request.json["variables"]
    if (field := re.findall(r"\{\s*(\w+)", call.request.json["query"])[0]) in FIELDS:
        try:
            return {"data": {field: FIELDS[field](call, variables)}}
        except GraphqlError as error:
            return {"data": {field: None}, "errors": [error.json]}
    if "addReaction" in call.request.json["query"]:
        reviews = (review for repo in call.world.repos.values() for t in repo.threads for review in t.reviews)
        review = first_or_404(review for review in reviews if f"PRR_{review.id}" == variables["id"])
        review.reactions.add((call.user.login, "eyes"))
        return {"data": {"addReaction": {"clientMutationId": None}}}
    if "userContentEdits" in call.request.json["query"]:
        return {"data": {"nodes": _edit_histories(call, variables["ids"])}}
    return {"data": {alias: _search(call, query) for alias, query in variables.items()}}


def _search(call: Call, query: str) -> Json:
    hits = threads(call, query)[:100]
    nodes = [{"updatedAt": stamp(t.updated_at), "repository": {"nameWithOwner": t.repo.name}} for t in hits]
    return {"nodes": nodes}


def _edit_histories(call: Call, node_ids: list[str]) -> list[Json | None]:
    """Returns the answer to GraphQL's `nodes`, with each text's edits and each thread's changes of title."""
    texts = dict(_nodes(call))
    return [_history(node_id, texts[node_id]) if node_id in texts else None for node_id in node_ids]


def _nodes(call: Call) -> Iterator[tuple[str, Writing]]:
    for thread in (thread for repo in call.visible() for thread in repo.threads):
        yield f"I_{thread.id}", thread
        by_prefix: dict[str, Sequence[Writing]] = {
            "IC": thread.comments,
            "PRR": thread.reviews,
            "PRRC": thread.review_comments,
        }
        for prefix, texts in by_prefix.items():
            yield from ((f"{prefix}_{text.id}", text) for text in texts)


def _history(node_id: str, text: Writing) -> Json:
    # Once a text is edited, GitHub lists its first writing among the edits.
    editors = [text.author, *text.editors] if text.editors else []
    edits = {"totalCount": len(editors), "nodes": [_change(editor) for editor in editors[-100:]]}
    renames = {"timelineItems": {"nodes": [*map(_change, text.renamers)]}} if isinstance(text, Thread) else {}
    return {"id": node_id, "userContentEdits": edits, **renames}


def _change(editor: User | None) -> Json:
    if editor is None:
        return {"editor": None}
    kind = "Bot" if editor.login.endswith("[bot]") else "User"
    return {"editor": {"__typename": kind, "login": editor.login.removesuffix("[bot]")}}
