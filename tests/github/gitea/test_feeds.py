"""In Gitea's feeds, one odd row or one broken pull request costs only itself."""

import asyncio
from datetime import UTC, datetime

import pytest
import respx

from ghconv.domain.feeds import Feed
from ghconv.github import connect
from ghconv.settings import Settings

API = "https://gitea.example.test/api/v1"
REPO = f"{API}/repos/acme/widgets"
SINCE = datetime(2026, 5, 1, tzinfo=UTC)


def row(number, **more):
    at = f"2026-05-0{number}T12:00:00Z"
    times = {"created_at": at, "updated_at": at}
    return {"id": number, "number": number, "user": {"id": 2, "login": "alice"}, **times, **more}


def pull(number):
    side = {"ref": "main", "sha": "abc", "label": "main"}
    return row(number, title="A change", state="open", head=side, base=side)


def changes(feed):
    async def read():
        async with connect(Settings(api_url=API, token="a-token-of-giteas")) as github:
            return await github.changes("acme/widgets", feed, SINCE)

    return asyncio.run(read())


@respx.mock
@pytest.mark.parametrize(
    ("status", "answer"), [(500, {"message": "no such branch"}), (200, {"id": 2, "head": None})]
)
def test_a_pull_request_that_cannot_be_read_is_named_and_tried_again(status, answer):
    respx.get(f"{REPO}/issues").respond(json=[pull(2), pull(3)])
    respx.get(f"{REPO}/pulls/2").respond(status, json=answer)
    respx.get(f"{REPO}/pulls/3").respond(json=pull(3))
    found = changes(Feed.PULLS)
    assert [issue.number for issue in found.issues] == [3]
    assert found.broken == (2,)
    assert found.newest.day == 2


@respx.mock
def test_an_odd_comment_is_named_and_the_others_are_heard():
    on_an_issue = {"issue_url": f"{REPO}/issues/1", "body": "Hello"}
    respx.get(f"{REPO}/issues/comments").respond(json=[row(2, created_at=None), row(3, **on_an_issue)])
    found = changes(Feed.COMMENTS)
    assert [comment.id for _, comment in found.comments] == [3]
    assert found.unread == (2,)
