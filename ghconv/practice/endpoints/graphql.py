"""Serves GraphQL: the fields that a document can begin with, and the quota that it is charged to."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial

from ghconv.domain.clock import stamp
from ghconv.practice.endpoints import graphql_code, graphql_discussions
from ghconv.practice.endpoints.graphql_texts import actor, text_node
from ghconv.practice.endpoints.search import threads
from ghconv.practice.graphql import GraphqlError, connection, parse, points, run
from ghconv.practice.records import Thread, User, Writing
from ghconv.practice.routing import Call, Routes
from ghconv.practice.shapes import Json

route = Routes()


@route("POST", "/graphql")
def graphql(call: Call) -> Json:
    selections = parse(call.request.json["query"], call.request.json["variables"])
    fields: dict[str, Callable[..., object]] = {
        "repository": _repository,
        "organization": _organization,
        "search": _search,
        "nodes": _nodes,
        "node": _node,
        "addReaction": _add_reaction,
        "createDiscussion": _create_discussion,
        **graphql_code.MUTATIONS,
        **graphql_discussions.MUTATIONS,
    }
    root = {name: partial(field, call) for name, field in fields.items()}
    return run(selections, root | {"rateLimit": _charge(call, points(selections))})


def _charge(call: Call, cost: int) -> Json:
    """The quota is counted but not enforced."""
    world, holder = call.world, call.grant.installation or call.user
    reset = world.reset_time("graphql", holder, call.at)
    world.points[holder, reset] += cost
    remaining = max(world.most_points - world.points[holder, reset], 0)
    reset_at = stamp(datetime.fromtimestamp(reset, UTC))
    return {"cost": cost, "limit": world.most_points, "remaining": remaining, "resetAt": reset_at}


def _repository(call: Call, owner: str, name: str) -> Json:
    repo = graphql_code.repo_named(call, f"{owner}/{name}")
    pull_request = partial(graphql_code.pull_request, call, repo)
    return {
        "id": f"R_{repo.id}",
        "pullRequest": pull_request,
        **graphql_discussions.repository_fields(call, repo),
    }


def _organization(call: Call, login: str) -> Json:
    if not call.grant.allows("members", "read"):
        raise graphql_code.forbidden(call)
    return {"teams": connection([], dict)}


def _create_discussion(call: Call, input: Json) -> Json:
    """ghconv sends it only to try its permission, and then with no title."""
    repo = next(repo for repo in call.visible() if f"R_{repo.id}" == input["repositoryId"])
    graphql_code.check_write(call, repo, "discussions")
    assert not input["title"]
    raise GraphqlError("UNPROCESSABLE", "Title can't be blank")


def _search(call: Call, type: str, query: str, **page: object) -> Json:
    if type == "DISCUSSION":
        return connection(graphql_discussions.search(call, query), partial(graphql_discussions.node, call))(
            **page
        )
    return connection(threads(call, query, is_advanced=type == "ISSUE_ADVANCED"), _thread)(**page)


def _nodes(call: Call, ids: list[str]) -> list[Json | None]:
    found = {node["id"]: node for node in _texts(call, ids)}
    return [found.get(node_id) for node_id in ids]


def _node(call: Call, id: str) -> Json:
    for node in _texts(call, [id]):
        return node
    raise GraphqlError("NOT_FOUND", f"Could not resolve to a node with the global id of '{id}'.")


def _texts(call: Call, ids: Sequence[str]) -> Iterator[Json]:
    for thread in (thread for repo in call.visible() for thread in repo.threads):
        if f"I_{thread.id}" in ids:
            yield _thread(thread)
        kinds: dict[tuple[str, str], Sequence[Writing]] = {
            ("IC", "IssueComment"): thread.comments,
            ("PRR", "PullRequestReview"): thread.reviews,
            ("PRRC", "PullRequestReviewComment"): thread.review_comments,
        }
        for (prefix, kind), texts in kinds.items():
            yield from (
                text_node(kind, name, text) for text in texts if (name := f"{prefix}_{text.id}") in ids
            )
    yield from (
        graphql_discussions.node(call, t) for t in graphql_discussions.texts(call) if t.node_id in ids
    )


def _thread(thread: Thread) -> Json:
    def rename(by: User) -> Json:
        return {"types": ["RenamedTitleEvent"], "actor": actor(by)}

    return text_node("PullRequest" if thread.is_pull else "Issue", f"I_{thread.id}", thread) | {
        "updatedAt": stamp(thread.updated_at),
        "repository": {"nameWithOwner": thread.repo.name},
        "timelineItems": connection(thread.renamers, rename),
    }


def _add_reaction(call: Call, input: Json) -> Json:
    reviews = (review for repo in call.visible() for thread in repo.threads for review in thread.reviews)
    review = next((review for review in reviews if f"PRR_{review.id}" == input["subjectId"]), None)
    subject = review or graphql_discussions.to_write_to(call, input["subjectId"])
    subject.reactions.add((call.user.login, input["content"].lower()))
    return {"clientMutationId": None}
