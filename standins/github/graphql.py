"""Serves the practice GitHub's GraphQL together with discussions and searches, and charges it to a quota."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import partial

from ghconv.domain.clock import stamp
from ghconv.practice.endpoints import graphql as practice
from ghconv.practice.endpoints.search import threads
from ghconv.practice.graphql import QueryField, connection, parse, run
from ghconv.practice.routes import Routes
from ghconv.practice.shapes import Json
from standins.github import discussions
from standins.github.records import full
from standins.github.routes import FullCall

route = Routes[FullCall]()


@route("POST", "/graphql")
def graphql(call: FullCall) -> Json:
    selections = parse(call.request.json["query"], call.request.json["variables"])
    root = {name: partial(field, call) for name, field in _FIELDS.items()}
    return run(selections, root | {"rateLimit": _charge(call, points(selections))})


def points(selections: Sequence[QueryField]) -> int:
    """Counts the lists that a query could open if each were full. A hundred of them make a point.

    https://docs.github.com/graphql/overview/rate-limits-and-query-limits-for-the-graphql-api
    """

    def lists(each: QueryField) -> int:
        size, inner = each.arguments.get("first") or each.arguments.get("last"), sum(map(lists, each.inner))
        return 1 + int(size) * inner if size else len(each.arguments.get("ids", [""])) * inner

    return max(round(sum(map(lists, selections)) / 100), 1)


def _charge(call: FullCall, cost: int) -> Json:
    """Counts the points, and returns the field `rateLimit`. The quota is not enforced."""
    world, account = call.world, call.account
    reset = world.reset_time("graphql", account, call.at)
    world.points[account, reset] += cost
    remaining = max(world.most_points - world.points[account, reset], 0)
    reset_at = stamp(datetime.fromtimestamp(reset, UTC))
    return {"cost": cost, "limit": world.most_points, "remaining": remaining, "resetAt": reset_at}


def _repository(call: FullCall, owner: str, name: str) -> Json:
    repo = full(practice.repo_named(call, f"{owner}/{name}"))
    return practice.repository(call, owner, name) | discussions.repository_fields(call, repo)


def _organization(call: FullCall, login: str) -> Json:
    if not call.grant.allows("members", "read"):
        raise practice.forbidden(call)
    return {"teams": connection([], dict)}


def _search(call: FullCall, type: str, query: str, **page: object) -> Json:
    if type == "DISCUSSION":
        return connection(discussions.search(call, query), partial(discussions.node, call))(**page)
    found = threads(call, query, is_advanced=type == "ISSUE_ADVANCED")
    return connection(found, practice.thread_node)(**page)


def _nodes(call: FullCall, ids: list[str]) -> list[Json | None]:
    found = dict(zip(ids, practice.nodes(call, ids), strict=True))
    if missing := {node_id for node_id, node in found.items() if node is None}:
        for text in discussions.texts(call):
            if text.node_id in missing:
                found[text.node_id] = discussions.node(call, text)
    return [found[node_id] for node_id in ids]


def _node(call: FullCall, id: str) -> Json:
    if (node := _nodes(call, [id])[0]) is None:
        raise practice.no_such_node(id)
    return node


def _add_reaction(call: FullCall, input: Json) -> Json:
    if input["subjectId"].startswith("PRR_"):
        return practice.react_to_review(call, input)
    return practice.react(call, discussions.to_write_to(call, input["subjectId"]), input)


_FIELDS: dict[str, Callable[..., object]] = {
    **practice.FIELDS,
    **discussions.MUTATIONS,
    "repository": _repository,
    "organization": _organization,
    "search": _search,
    "nodes": _nodes,
    "node": _node,
    "addReaction": _add_reaction,
}
