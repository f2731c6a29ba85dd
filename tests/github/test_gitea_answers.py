"""Answers and timings that a real Gitea does not give on demand, and Forgejo's wording."""

import asyncio
import threading

import pytest

from ghconv.practice.loopback import LoopbackServer, Response
from tests.github.test_runtime import on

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
def forge(team):
    with Forge() as forge:
        team.configure(api_url=f"{forge.origin}/api/v1")
        yield forge


@pytest.mark.parametrize(
    "words",
    [
        pytest.param("required scope(s), required=[write:{}], token scope=read:issue", id="Gitea"),
        pytest.param("required scope(s): [write:{}]", id="Forgejo"),
    ],
)
def test_doctor_fails_a_token_that_can_only_read(team, forge, words):
    def refuse(request):
        scope = "issue" if request.path.endswith("/issues") else "repository"
        return Response(403, {"message": f"token does not have at least one of {words.format(scope)}"})

    forge.write = refuse
    (row,) = (row for row in team.cli("doctor", "--json").json if row["check"] == "acme/widgets")
    assert row["result"] == "failure"
    assert "lacks the scope write:issue, the scope write:repository" in row["detail"]


def test_reviews_of_two_pull_requests_do_not_wait_for_each_other(forge):
    both_arrived = threading.Barrier(2, timeout=20)

    def submit(request):
        both_arrived.wait()
        review = {"id": 1, "user": HELPER, "state": "COMMENT", "submitted_at": "2026-01-01T00:00:00Z"}
        return Response(200, review | {"body": request.json["body"]})

    async def review_both(github):
        asked = (github.create_review(f"acme/widgets#{n}", sha="abc", body=f"Of {n}") for n in (1, 2))
        return await asyncio.gather(*asked)

    forge.write = submit
    assert [review.body for review in on(review_both)] == ["Of 1", "Of 2"]
