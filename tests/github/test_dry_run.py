"""A replay reads GitHub as it stood when a message arrived, and never writes to it."""

from dataclasses import replace

import pytest

from ghconv.domain.effects import Purpose
from ghconv.domain.issues import IssueEdit
from ghconv.domain.messages import said_in
from ghconv.github import GitHubError
from ghconv.github.dry_run import DryRunGitHub
from ghconv.text.marker import marked

REPO, ISSUE = "acme/widgets", "acme/widgets#1"


@pytest.fixture
def message(parts, api):
    parts.say("alice", "@helper why?")
    return said_in(api.issue(ISSUE).thread(api.repo(REPO)), api.comments(ISSUE)[0])


@pytest.fixture
def replay(api, message):
    return DryRunGitHub(api.runtime, message)


async def test_it_shows_the_saved_text_and_not_the_reply_to_it(parts, replay, message):
    parts.issue.comments[0].body = "Edited since."
    parts.say("helper", marked("Because.", Purpose.REPLY.key(message.key)))
    parts.say("helper", marked("To someone else.", "another key"))
    first, second = await replay.comments(ISSUE)
    assert first.body == "@helper why?"
    assert second.body.startswith("To someone else.")


async def test_only_the_saved_thread_stands_in_for_one_that_cannot_be_read(api, message):
    replay = DryRunGitHub(api.runtime, replace(message, thread=replace(message.thread, number=7)))
    assert (await replay.issue("acme/widgets#7")).title == "The build fails"
    assert await replay.comments("acme/widgets#7") == ()
    with pytest.raises(GitHubError, match="NOT_FOUND"):
        await replay.issue("acme/widgets#8")


async def test_a_comment_and_a_label_are_only_pretended(parts, replay):
    assert (await replay.add_comment(ISSUE, "Hello.")).body == "Hello."
    assert (await replay.update_issue(ISSUE, IssueEdit(add_labels=("bug",)))).labels == ("bug",)
    assert parts.writes() == []


@pytest.mark.parametrize(
    "write",
    [
        pytest.param(lambda github: github.update_issue(ISSUE, IssueEdit(state="closed")), id="closing"),
        pytest.param(lambda github: github.create_issue(REPO, title="New"), id="a method of the runtime"),
        pytest.param(lambda github: github.delete_comment(REPO, 1), id="a method that it inherits"),
    ],
)
async def test_any_other_write_is_refused(parts, replay, write):
    with pytest.raises(GitHubError, match="Nothing is written in a replay"):
        await write(replay)
    assert parts.writes() == []
