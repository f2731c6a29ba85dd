import asyncio

import httpx
import pytest
import respx

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.issues import IssueEdit
from ghconv.domain.threads import ThreadRef
from ghconv.github.connection import connect
from ghconv.practice.loopback import Request, Response
from ghconv.settings import Settings
from tests.support import openapi

API = "https://git.acme.example/api/v3"
USER = {"login": "helper", "id": 1}


def call(operation, api_url=API, **options):
    async def run():
        async with connect(Settings(api_url=api_url, token="the-token"), **options) as github:
            return await operation(github)

    return asyncio.run(run())


def failure(operation, **options):
    with pytest.raises(GitHubError) as raised:
        call(operation, **options)
    return raised.value


@respx.mock
@pytest.mark.parametrize("api_url", ["https://git.acme.example", f"{API}/"])
def test_enterprise_server_has_its_prefix_once(api_url):
    route = respx.get(f"{API}/user").respond(json=USER)
    assert call(lambda github: github.me(), api_url).login == "helper"
    assert route.calls.last.request.headers["authorization"] == "Bearer the-token"


@respx.mock
@pytest.mark.parametrize(
    "elsewhere", ["https://evil.example/x", "http://git.acme.example/x", "https://git.acme.example:8/x"]
)
@pytest.mark.parametrize("status", [200, 301])
def test_the_token_never_follows_a_redirect_or_link_to_another_host(elsewhere, status):
    headers = {"Location": elsewhere, "Link": f'<{elsewhere}>; rel="next"'}
    respx.get(url__startswith=API).respond(status, json=[], headers=headers)
    assert "not given the token" in str(failure(lambda github: github.comments(ThreadRef("a/b", 1))))
    assert len(respx.calls) == 1


@respx.mock
@pytest.mark.parametrize(
    ("answer", "code", "passing"),
    [
        (httpx.Response(401), Code.AUTH, True),
        (httpx.Response(403, json={"message": "Must have push access"}), Code.AUTH, False),
        (httpx.Response(403, json={"message": "A secondary rate limit"}), Code.RATE_LIMITED, True),
        (httpx.Response(404), Code.NOT_FOUND, False),
        (httpx.Response(410), Code.NOT_FOUND, False),
        (httpx.Response(422, json={"message": "No", "errors": [{"code": "x"}]}), Code.VALIDATION, False),
        (httpx.Response(502, html="<h1>Bad gateway"), Code.UNAVAILABLE, True),
        (httpx.Response(200, html="<h1>Sign in"), Code.UNAVAILABLE, True),
        (httpx.Response(301, headers={"Location": f"{API}/user"}), Code.UNAVAILABLE, True),
        (httpx.ReadTimeout("slow"), Code.UNAVAILABLE, True),
        (httpx.LocalProtocolError("Illegal header value b'Bearer the-token'"), Code.UNAVAILABLE, True),
    ],
)
def test_failures_are_typed_by_what_can_be_done(answer, code, passing):
    respx.get(f"{API}/user").mock(side_effect=[answer] * 5)
    error = failure(lambda github: github.me())
    assert (error.code, error.retryable) == (code, passing)
    assert "the-token" not in str(error)


@respx.mock
def test_a_server_that_never_answers_is_given_up_on(monkeypatch):
    monkeypatch.setattr("ghconv.github.rest.transport._DEADLINE_SECONDS", 0.01)

    async def never(_):
        await asyncio.Event().wait()

    respx.get(f"{API}/user").mock(side_effect=never)
    assert failure(lambda github: github.me()).code is Code.UNAVAILABLE


@respx.mock
def test_no_request_goes_out_while_a_rate_limit_is_in_force():
    respx.get(f"{API}/user").respond(429, headers={"Retry-After": "30"})

    async def twice(github):
        with pytest.raises(GitHubError) as raised:
            await github.me()
        assert raised.value.retry_after_ms == 30_000
        await github.me()

    assert failure(twice).code is Code.RATE_LIMITED
    assert len(respx.calls) == 1


@respx.mock
def test_a_command_waits_out_a_short_rate_limit():
    limited = httpx.Response(429, headers={"Retry-After": "1"})
    respx.get(f"{API}/user").mock(side_effect=[limited, httpx.Response(200, json=USER)])
    assert call(lambda github: github.me(), patience=5).login == "helper"


@respx.mock
@pytest.mark.parametrize(("label", "segment"), [("a/b?c#d", "a%2Fb%3Fc%23d"), ("..", "%2E%2E")])
def test_a_name_cannot_leave_its_place_in_a_url(label, segment):
    respx.route().respond(500)
    failure(lambda github: github.update_issue(ThreadRef("a/b", 1), IssueEdit(remove_labels=(label,))))
    assert respx.calls.last.request.url.raw_path.decode() == f"/api/v3/repos/a/b/issues/1/labels/{segment}"


@pytest.mark.skipif(not openapi.DESCRIPTION.exists(), reason=openapi.ABSENT)
@pytest.mark.parametrize(
    ("method", "path", "query", "body", "response", "problem"),
    [
        ("GET", "/repos/a/b/issuez", {}, None, None, "no such operation"),
        ("GET", "/repos/a/b/pulls", {"since": "x"}, None, None, "no parameter since"),
        ("GET", "/repos/a/b/issues", {"state": "any"}, None, None, "'any' is not one of"),
        ("POST", "/repos/a/b/issues/1/comments", {}, {"text": "x"}, None, "'body' is a required"),
        ("GET", "/repos/a/b/issues/1", {}, None, Response(200, {"id": 1}), "'title' is a required"),
        ("POST", "/repos/a/b/issues", {}, {"title": "x"}, Response(200), "never answers 200"),
        ("GET", "/repos/a/b/pulls", {}, None, Response(403, {"message": "No"}), "never answers 403"),
        ("GET", "/repos/a/b/pulls", {}, {"title": "x"}, None, "takes no body"),
        ("POST", "/repos/a/b/issues", {}, None, None, "the body is missing"),
    ],
)
def test_the_check_against_githubs_description_can_fail(method, path, query, body, response, problem):
    assert problem in str(openapi.problems(Request(method, f"/api/v3{path}", query, {}, body), response))
