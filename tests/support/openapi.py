"""Holds the client and the practice GitHub to GitHub's own description of its API."""

import json
import re
from functools import cache

from jsonschema.validators import extend
from openapi_schema_validator import OAS30Validator

from tests.support import ROOT

SHARED = ROOT.parent / "shared" / "data"
DESCRIPTION = SHARED / "rest-openapi.json"
# GitHub sends these from any endpoint, but its description lists them on only some.
ANYWHERE = {301, 304, 307, 401, 404}
# These are known from GitHub's guides and its users' reports. Only these very words excuse such a status.
UNDESCRIBED = {
    403: "Resource not accessible by|Repository was archived|issue is locked",
    410: "Issues are disabled",
    422: "one pending review|was submitted too quickly",
}
LEFT_OUT = re.compile(r"/repos/[^/]+/[^/]+/rulesets/\d+")
"""Matches the paths that GitHub describes, and that the excerpt of its description lacks."""
ABSENT = "../shared/data/rest-openapi.json is absent, so no exchange was checked against GitHub's description"

_passed = set()
"""Each schema and value that have passed together, and need not be checked again."""


@cache
def _description():
    return json.loads(DESCRIPTION.read_text(), object_hook=_allow_null)


def _allow_null(node):
    """GitHub writes `nullable` beside an `enum` or `allOf` that rules null out. It means what it says."""
    node.pop("discriminator", None)  # The validator would take it to rule out a folder's list.
    if node.get("nullable") is True and node.keys() & {"enum", "allOf"}:
        return {"anyOf": [node, {"type": "string", "nullable": True, "enum": [None]}]}
    return node


@cache
def _templates():
    """Returns each path with its pattern. Literal ones come first, or issues/comments would be an issue."""
    paths = sorted(_description()["paths"], key=lambda path: (-path.count("/"), path.count("{")))
    return [(path, re.compile(re.sub(r"\{([\w-]+)\}", _placeholder, path))) for path in paths]


def _placeholder(match):
    return f"(?P<{match[1]}>{'.*' if match[1] in ('path', 'ref', 'branch') else '[^/]+'})"


def _resolve(node):
    while "$ref" in node:
        _, _, section, name = node["$ref"].split("/")
        node = _description()["components"][section][name]
    return node


def _follow_reference(validator, reference, value, _):
    """The same people and repositories come in answer after answer. What passed once would pass again."""
    if (key := (reference, repr(value))) not in _passed:
        errors = list(validator.descend(value, _resolve({"$ref": reference})))
        if not errors:
            _passed.add(key)
        yield from errors


def _check_properties(validator, schemas, value, _):
    """An answer that is new has few new fields, such as its times and addresses. Only those are checked."""
    if not isinstance(value, dict):
        return
    for name in value.keys() & schemas.keys():
        if (key := (id(schemas[name]), repr(value[name]))) not in _passed:
            errors = list(validator.descend(value[name], schemas[name], path=name, schema_path=name))
            if not errors:
                _passed.add(key)
            yield from errors


_Validator = extend(OAS30Validator, {"$ref": _follow_reference, "properties": _check_properties})


def _errors(schema, value):
    if (key := (id(schema), repr(value))) in _passed:
        return []
    errors = [f"{error.json_path}: {error.message[-200:]}" for error in _Validator(schema).iter_errors(value)]
    if not errors:
        _passed.add(key)
    return errors


@cache
def operation_of(method, path):
    matches = ((template, pattern.fullmatch(path)) for template, pattern in _templates())
    items = ((_description()["paths"][template], match) for template, match in matches if match)
    return next(((item[method], match) for item, match in items if method in item), None)


def _typed(text, schema):
    return int(text) if _resolve(schema).get("type") == "integer" and text.isdecimal() else text


def problems(request, response):
    """Returns what is wrong with one exchange, on either side."""
    path, method = request.path.removeprefix("/api/v3"), request.method.lower()
    if not request.path.startswith("/api/v3/"):
        return []
    if (found := operation_of(method, path)) is None:
        return [] if LEFT_OUT.fullmatch(path) else [f"{request.method} {path}: no such operation"]
    operation, match = found
    wrong = _request_problems(operation, request, match.groupdict())
    if response is not None:
        wrong += _response_problems(operation, response)
    return [f"{operation['operationId']}: {problem}" for problem in wrong]


def _request_problems(operation, request, in_path):
    wrong = []
    parameters = {p["name"]: p for p in map(_resolve, operation.get("parameters", []))}
    for name, text in (in_path | request.query).items():
        if name in parameters:
            wrong += _errors(parameters[name]["schema"], _typed(text, parameters[name]["schema"]))
        else:
            wrong.append(f"no parameter {name}")
    wrong += [
        f"{n} is missing"
        for n, p in parameters.items()
        if p.get("required") and n not in in_path | request.query
    ]
    if "requestBody" not in operation:
        if request.json is not None:
            wrong.append("takes no body")
    elif request.json is None:
        if operation["requestBody"].get("required"):
            wrong.append("the body is missing")
    else:
        schema = operation["requestBody"]["content"]["application/json"]["schema"]
        wrong += _errors(schema, request.json)
        if "properties" in schema:
            wrong += [f"no field {name}" for name in request.json.keys() - schema["properties"].keys()]
    return wrong


def _response_problems(operation, response):
    described = operation["responses"].get(str(response.status))
    if described is None:
        words = UNDESCRIBED.get(response.status)
        known = response.status in ANYWHERE or (words and re.search(words, json.dumps(response.json)))
        return [] if known else [f"never answers {response.status}"]
    schema = _resolve(described).get("content", {}).get("application/json", {}).get("schema")
    if schema is None:
        return []
    # Of a long list, the ends are enough.
    value = response.json
    return _errors(schema, [*value[:2], *value[2:][-1:]] if isinstance(value, list) else value)
