"""The GraphQL known here: 👀 on a review, edits, and searches whose aliases are their variables."""

from ghconv.domain.clock import stamp
from ghconv.practice.endpoints.edits import edit_histories
from ghconv.practice.endpoints.search import threads
from ghconv.practice.loopback import Response
from ghconv.practice.routing import Call, Routes, the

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
