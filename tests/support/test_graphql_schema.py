"""The check of every test's GraphQL can fail, and the practice GitHub prices a query as GitHub does."""

from types import SimpleNamespace

import pytest

from ghconv.practice.graphql import parse
from ghconv.practice.loopback import Response
from standins.github.graphql import points
from tests.support import graphql_schema

QUERY = """query($number: Int!) { repository(owner: "a", name: "b") { discussion(number: $number) {
  number createdAt stateReason author { __typename ... on Bot { databaseId } }
  labels(first: 1) { nodes { name } }
} } }"""
GOOD = {
    "number": 1,
    "createdAt": "2020-01-01T00:00:00Z",
    "stateReason": None,
    "author": {"__typename": "Bot", "databaseId": 7},
    "labels": {"nodes": [{"name": "bug"}]},
}
needs_the_schema = pytest.mark.skipif(not graphql_schema.SCHEMA.exists(), reason=graphql_schema.ABSENT)


def problems(query=QUERY, variables=None, discussion=GOOD):
    request = SimpleNamespace(
        path="/api/graphql", json={"query": query, "variables": variables or {"number": 1}}
    )
    answer = Response(200, {"data": {"repository": {"discussion": discussion}}})
    return "\n".join(graphql_schema.problems(request, answer))


@needs_the_schema
def test_a_sound_exchange_passes():
    assert problems() == ""


@needs_the_schema
@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ({"query": QUERY[:-1]}, "Syntax Error"),
        ({"query": QUERY.replace("stateReason", "state")}, "Cannot query field 'state'"),
        ({"query": QUERY.replace("Int!", "String!")}, "used in position expecting type 'Int!'"),
        ({"variables": {"number": "1"}}, "Int cannot represent"),
        ({"variables": {"number": 1, "more": 2}}, "$more is not declared"),
        ({"discussion": GOOD | {"number": "1"}}, "number is '1', but its type is Int"),
        ({"discussion": GOOD | {"number": None}}, "number is null"),
        ({"discussion": GOOD | {"createdAt": "today"}}, "its type is DateTime"),
        ({"discussion": GOOD | {"stateReason": "resolved"}}, "its type is DiscussionStateReason"),
        ({"discussion": GOOD | {"title": "A"}}, "title was not asked for"),
        ({"discussion": GOOD | {"author": {"__typename": "Bot"}}}, "databaseId is missing"),
        ({"discussion": GOOD | {"author": {"__typename": "User", "databaseId": 7}}}, "was not asked for"),
        ({"discussion": GOOD | {"author": {"__typename": "Issue"}}}, "no type that Actor can be"),
        ({"discussion": GOOD | {"labels": {"nodes": {"name": "bug"}}}}, "its type is [Label]"),
    ],
)
def test_a_fault_on_either_side_is_found(fault, said):
    assert said in problems(**fault)


def test_three_nested_lists_cost_what_githubs_formula_gives():
    query = "{ viewer { repositories(first: 100) { issues(first: 50) { labels(first: 60) { id } } } } }"
    assert points(parse(query, {})) == 51  # That is 1 + 100 + 100 * 50 lists.
