"""Holds the client's GraphQL, and the practice GitHub's answers to it, to GitHub's own schema."""

import re
from functools import cache, lru_cache

import graphql
from graphql.execution.values import get_variable_values

from tests.support.openapi import SHARED

SCHEMA = SHARED / "schema.graphql"
ABSENT = "../shared/data/schema.graphql is absent, so no GraphQL was checked against GitHub's schema"
_FORMS = {
    "DateTime": r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ",
    "BigInt": r"-?\d+",
    "GitObjectID": "[0-9a-f]{40}",
    "URI": r"\w+://\S+",
}

_have_fitted = set()
"""The names of the types that an answer has had. They are tried first, since a Node can be of hundreds."""


@cache
def _schema():
    """Builds the schema without its descriptions, which are most of the text that would be parsed."""
    definitions = "".join(SCHEMA.read_text().split('"""')[::2])
    return graphql.build_schema(definitions, assume_valid=True, no_location=True)


@lru_cache(maxsize=256)
def _parsed(query):
    """Returns a document's operation, and what is wrong with the document."""
    try:
        document = graphql.parse(query, no_location=True)
    except graphql.GraphQLSyntaxError as error:
        return None, [error.message]
    return document.definitions[0], [error.message for error in graphql.validate(_schema(), document)]


def problems(request, response):
    """Returns what is wrong with one exchange, on either side."""
    if request.path != "/api/graphql":
        return []
    operation, wrong = _parsed(request.json["query"])
    wrong = wrong or _variable_problems(operation, request.json["variables"])
    if not wrong and response is not None and response.status == 200:
        wrong = _answer_problems(operation, response.json)
    return [f"GraphQL {' '.join(request.json['query'].split())[:80]}: {problem}" for problem in wrong]


def _variable_problems(operation, given):
    definitions = operation.variable_definitions or ()
    coerced = get_variable_values(_schema(), definitions, given)
    undeclared = given.keys() - {each.variable.name.value for each in definitions}
    refused = [error.message for error in coerced] if isinstance(coerced, list) else []
    return refused + [f"${name} is not declared" for name in undeclared]


def _answer_problems(operation, answer):
    wrong = [f"no key {name}" for name in answer.keys() - {"data", "errors"}]
    wrong += ["an error has no message" for error in answer.get("errors", ()) if "message" not in error]
    if answer.get("data") is None:
        return wrong if answer.get("errors") else [*wrong, "neither data nor errors"]
    root = _schema().get_root_type(operation.operation)
    return wrong + _problems(root, operation.selection_set.selections, answer["data"], "data")


def _problems(kind, selections, value, path):
    if value is None:
        return [f"{path} is null, but its type is {kind}"] if graphql.is_non_null_type(kind) else []
    kind = graphql.get_nullable_type(kind)
    if graphql.is_list_type(kind) and isinstance(value, list):
        items = enumerate(value)
        return [
            p for index, item in items for p in _problems(kind.of_type, selections, item, f"{path}.{index}")
        ]
    if graphql.is_composite_type(kind) and isinstance(value, dict):
        fewest = None
        for each in _candidates(kind, value):
            if not (found := _object_problems(each, selections, value, path)):
                _have_fitted.add(each.name)
                return []
            fewest = min(fewest or found, found, key=len)
        return fewest or [f"{path} is of no type that {kind} can be"]
    return [] if _is_leaf_of(kind, value) else [f"{path} is {value!r}, but its type is {kind}"]


def _candidates(kind, value):
    """An answer need not say which of an interface's types it has, so then any one that fits will do."""
    kinds = _schema().get_possible_types(kind) if graphql.is_abstract_type(kind) else [kind]
    possible = [each for each in kinds if value.get("__typename", each.name) == each.name]
    return sorted(possible, key=lambda each: each.name not in _have_fitted)


def _object_problems(kind, selections, value, path):
    asked = {}
    for field in _fields(kind, selections):
        _, inner = asked.setdefault((field.alias or field.name).value, (field.name.value, []))
        inner += field.selection_set.selections if field.selection_set else ()
    wrong = [f"{path}.{key} is missing" for key in asked.keys() - value.keys()]
    wrong += [f"{path}.{key} was not asked for" for key in value.keys() - asked.keys()]
    for key, (name, inner) in asked.items():
        if key in value and name != "__typename":
            wrong += _problems(kind.fields[name].type, inner, value[key], f"{path}.{key}")
    return wrong


def _fields(kind, selections):
    for each in selections:
        if isinstance(each, graphql.FieldNode):
            yield each
        elif graphql.is_type_sub_type_of(_schema(), kind, _schema().get_type(each.type_condition.name.value)):
            yield from _fields(kind, each.selection_set.selections)


def _is_leaf_of(kind, value):
    if graphql.is_enum_type(kind):
        return isinstance(value, str) and value in kind.values
    if not graphql.is_scalar_type(kind):
        return False
    if kind.name == "Int":
        return type(value) is int and -(2**31) <= value < 2**31
    if kind.name in ("Boolean", "Float"):
        return type(value) in ((bool,) if kind.name == "Boolean" else (int, float))
    return isinstance(value, str) and bool(re.fullmatch(_FORMS.get(kind.name, "(?s).*"), value))
