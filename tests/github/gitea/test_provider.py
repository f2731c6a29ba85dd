"""Answers and timings that a real Gitea does not give on demand, and Forgejo's wording."""

import asyncio
import threading

import pytest

from ghconv.github import GitHubError
from ghconv.ops.doctor.github import check_github
from ghconv.practice.loopback import LoopbackServer, Response
from ghconv.settings import load_settings

HELPER = {"login": "helper", "id": 1}
REPO = {"id": 1, "full_name": "acme/widgets", "permissions": {"push": True}}


class Forge(LoopbackServer):
    """It has one repository with nothing in it, and leaves every write to `write`."""

    def respond(self, request):
        if request.method != "GET":
            return self.write(request)
        if request.path.endswith("/teams"):
            return Response(405)
        known = {"/api/v1/user": HELPER, "/api/v1/repos/acme/widgets": REPO}
        return Response(200, known.get(request.path, []))


@pytest.fixture
def forge(parts):
    with Forge() as forge:
        parts.configure(api_url=f"{forge.origin}/api/v1")
        yield forge


@pytest.mark.parametrize(
    "words",
    [
        pytest.param("required scope(s), required=[write:{}], token scope=read:issue", id="Gitea"),
        pytest.param("required scope(s): [write:{}]", id="Forgejo"),
    ],
)
def test_doctor_fails_a_token_that_can_only_read(forge, api, run, words):
    def refuse(request):
        scope = "issue" if request.path.endswith("/issues") else "repository"
        return Response(403, {"message": f"token does not have at least one of {words.format(scope)}"})

    async def diagnoses(github):
        return {each.check: each async for each in check_github(github, load_settings(), hooks=False)}

    forge.write = refuse
    diagnosis = run(diagnoses(api.runtime))["acme/widgets"]
    assert diagnosis.result == "failure"
    assert "lacks the scope write:issue, the scope write:repository" in diagnosis.detail


def test_reviews_of_two_pull_requests_do_not_wait_for_each_other(forge, api, run):
    both_arrived = threading.Barrier(2, timeout=20)

    def submit(request):
        both_arrived.wait()
        review = {"id": 1, "user": HELPER, "state": "COMMENT", "submitted_at": "2026-01-01T00:00:00Z"}
        return Response(200, review | {"body": request.json["body"]})

    async def review_both(github):
        asked = (github.create_review(f"acme/widgets#{n}", sha="abc", body=f"Of {n}") for n in (1, 2))
        return await asyncio.gather(*asked)

    forge.write = submit
    assert [review.body for review in run(review_both(api.runtime))] == ["Of 1", "Of 2"]


def test_githubs_token_is_never_sent_to_gitea(parts, api):
    parts.configure(api_url=f"{parts.github.origin}/api/v1", token="ghp_" + "a" * 36)
    with pytest.raises(GitHubError, match="Unset GITHUB_TOKEN"):
        api.issue("acme/widgets#1")
    assert parts.requests() == []
