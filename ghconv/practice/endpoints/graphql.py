"""The GraphQL known here: 👀 on a review, edits, and searches whose aliases are their variables."""

from collections.abc import Iterator

from ghconv.domain.clock import stamp
from ghconv.practice.endpoints.search import threads
from ghconv.practice.loopback import Response
from ghconv.practice.records import Thread, User, Writing
from ghconv.practice.routing import REPO, Call, Routes, the
from ghconv.practice.shapes import Json

route = Routes()


@route("POST", "/graphql")
def graphql(call: Call) -> Response:
    variables = call.request.json["variables"]
    if "addReaction" in call.request.json["query"]:
        reviews = (review for repo in call.world.repos.values() for t in repo.threads for review in t.reviews)
        the(review for review in reviews if f"PRR_{review.id}" == variables["id"]).reactions.add(
            (call.user.login, "eyes")
        )
        return Response(200, {"data": {"addReaction": {"clientMutationId": None}}})
    if "userContentEdits" in call.request.json["query"]:
        return Response(200, {"data": {"nodes": edit_histories(call, variables["ids"])}})
    found = {alias: threads(call, query)[:100] for alias, query in variables.items()}
    nodes = {
        alias: {
            "nodes": [
                {"updatedAt": stamp(t.updated_at), "repository": {"nameWithOwner": t.repo.name}} for t in hits
            ]
        }
        for alias, hits in found.items()
    }
    return Response(200, {"data": nodes})


@route("GET", REPO + "/issues/comments/{id}")
def get_comment(call: Call) -> Response:
    comment = the(c for thread in call.repo.threads for c in thread.comments if c.id == call.number("id"))
    return Response(200, call.world.shapes.comment(comment))


@route("GET", REPO + "/pulls/comments/{id}")
def get_review_comment(call: Call) -> Response:
    comments = (comment for thread in call.repo.threads for comment in thread.review_comments)
    return Response(
        200, call.world.shapes.review_comment(the(c for c in comments if c.id == call.number("id")))
    )


@route("GET", REPO + "/pulls/{number}/reviews/{id}")
def get_review(call: Call) -> Response:
    review = the(review for review in call.thread.reviews if review.id == call.number("id"))
    return Response(200, call.world.shapes.review(review))


def edit_histories(call: Call, node_ids: list[str]) -> list[Json | None]:
    """The answer to GraphQL's `nodes`, with each text's edits and each thread's changes of title."""
    texts = dict(_nodes(call))
    return [_history(node_id, texts[node_id]) if node_id in texts else None for node_id in node_ids]


def _nodes(call: Call) -> Iterator[tuple[str, Writing]]:
    for thread in (thread for repo in call.visible() for thread in repo.threads):
        yield f"I_{thread.id}", thread
        for prefix, texts in (
            ("IC", thread.comments),
            ("PRR", thread.reviews),
            ("PRRC", thread.review_comments),
        ):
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
