"""The check of exchanges against GitHub's description notices what is wrong."""

import pytest

from ghconv.practice.loopback import Request, Response
from tests.support import openapi


@pytest.mark.skipif(not openapi.DESCRIPTION.exists(), reason=openapi.ABSENT)
@pytest.mark.parametrize(
    ("method", "path", "query", "body", "response", "problem"),
    [
        ("GET", "/repos/a/b/issuez", {}, None, None, "no such operation"),
        ("GET", "/repos/a/b/pulls", {"since": "x"}, None, None, "no parameter since"),
        ("GET", "/repos/a/b/issues", {"state": "any"}, None, None, "'any' is not one of"),
        ("POST", "/repos/a/b/issues/1/comments", {}, {"text": "x"}, None, "'body' is a required"),
        ("GET", "/repos/a/b/issues/1", {}, None, Response(200, {"id": 1}), "'title' is a required"),
        ("GET", "/repos/a/b/issues/1", {}, None, Response(200, {"id": "1"}), "$.id: '1' is not of type"),
        ("POST", "/repos/a/b/issues/1/comments", {}, {"body": 7}, None, "$.body: 7 is not of type"),
        ("POST", "/repos/a/b/issues", {}, {"title": "x"}, Response(200), "never answers 200"),
        ("GET", "/repos/a/b/pulls", {}, None, Response(403, {"message": "No"}), "never answers 403"),
        ("GET", "/repos/a/b/pulls", {}, {"title": "x"}, None, "takes no body"),
        ("POST", "/repos/a/b/issues", {}, None, None, "the body is missing"),
    ],
)
def test_the_check_against_githubs_description_can_fail(method, path, query, body, response, problem):
    request = Request(method, f"/api/v3{path}", query, {}, body)
    for _ in range(2):  # What has passed is remembered, and a fault must not be.
        assert problem in "\n".join(openapi.problems(request, response))
