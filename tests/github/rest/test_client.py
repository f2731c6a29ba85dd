"""Requests under one credential: where its token goes, and how it keeps to rate limits."""

import asyncio

import httpx
import pytest
import respx

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.issues import IssueEdit
from ghconv.domain.threads import ThreadRef
from ghconv.github.connection import connect
from ghconv.practice.loopback import Response
from ghconv.settings import Settings

API = "https://git.acme.example/api/v3"
REPO = "acme/widgets"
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
    "answer",
    [
        pytest.param(httpx.Response(502, html="<h1>Bad gateway"), id="a proxy's error"),
        pytest.param(httpx.Response(200, html="<h1>Sign in"), id="a proxy's page"),
        pytest.param(httpx.Response(301, headers={"Location": f"{API}/user"}), id="a circle"),
        pytest.param(httpx.ReadTimeout("slow"), id="a timeout"),
        pytest.param(httpx.LocalProtocolError("Illegal header value b'Bearer the-token'"), id="a bad header"),
    ],
)
def test_no_usable_answer_is_an_outage_and_never_shows_the_token(answer):
    respx.get(f"{API}/user").mock(side_effect=[answer] * 5)
    error = failure(lambda github: github.me())
    assert error.code is Code.UNAVAILABLE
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
def test_a_command_waits_out_a_short_rate_limit(monkeypatch, really_later):
    async def sleep(seconds):
        really_later(seconds=seconds)

    monkeypatch.setattr("ghconv.github.rest.client.asyncio.sleep", sleep)
    limited = httpx.Response(429, headers={"Retry-After": "1"})
    respx.get(f"{API}/user").mock(side_effect=[limited, httpx.Response(200, json=USER)])
    assert call(lambda github: github.me(), patience=5).login == "helper"


@respx.mock
@pytest.mark.parametrize(("label", "segment"), [("a/b?c#d", "a%2Fb%3Fc%23d"), ("..", "%2E%2E")])
def test_a_name_cannot_leave_its_place_in_a_url(label, segment):
    respx.route().respond(500)
    failure(lambda github: github.update_issue(ThreadRef("a/b", 1), IssueEdit(remove_labels=(label,))))
    assert respx.calls.last.request.url.raw_path.decode() == f"/api/v3/repos/a/b/issues/1/labels/{segment}"


def run_into_a_limit(parts, api, *, minutes):
    parts.github.interfere("GET .*/widgets$", Response(429, {}, {"Retry-After": str(minutes * 60)}))
    with pytest.raises(GitHubError, match="RATE_LIMITED"):
        api.repo(REPO)


def test_a_rate_limit_from_the_future_is_over_for_good(parts, api, later):
    run_into_a_limit(parts, api, minutes=1)
    later(hours=-1)
    assert api.repo(REPO).name == REPO
    later(hours=1)
    assert api.repo(REPO).name == REPO


def test_a_long_rate_limit_ends_on_time_though_the_clock_is_set_back(parts, api, later, really_later):
    run_into_a_limit(parts, api, minutes=90)
    really_later(seconds=70 * 60)
    later(hours=-1)
    with pytest.raises(GitHubError) as raised:
        api.repo(REPO)
    assert raised.value.retry_after_ms <= 20 * 60_000


def test_a_quota_from_the_future_does_not_hold_back_the_sweep(api, later):
    api.repo(REPO)
    assert api.quota(REPO) is not None
    later(hours=-1)
    assert api.quota(REPO) is None
