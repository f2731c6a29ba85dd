"""The fixtures for tests of one part, each in its plainest use."""

from ghconv.domain.people import Role
from ghconv.engine.events import Events
from ghconv.practice.model import call
from tests.support.values import a_message, a_pull, a_task, some_settings


async def test_the_store_alone(store):
    assert await Events(store).append(a_message(), "webhook")
    assert not await Events(store).append(a_message(), "sweep")


async def test_the_runtime(runtime):
    issue = await runtime.issue("acme/widgets#1")
    assert issue.title == "The build fails"


async def test_access(parts, access):
    repo = await access.github.repo("acme/widgets")
    standing = await access.roles.of(parts.person("mallory"), repo, access.live.current)
    assert standing.role is Role.STRANGER


def test_a_tool_writes_through_the_gate(parts):
    assert parts.use("github_label", add=["bug"]).startswith("Done")
    assert parts.issue.labels == ["bug"]


def test_new_settings_hold_for_the_next_turn(parts):
    assert parts.use("github_list_labels").startswith("bug")
    parts.configure(guardrails={"github_list_labels": "deny"})
    assert parts.use("github_list_labels").startswith("Unknown tool name")


def test_the_calls_of_one_turn_share_a_work_tree(parts):
    _, read = parts.do(
        call("write_file", path="a.txt", content="new\n"), call("github_get_file", path="a.txt")
    )
    assert "new" in read


def test_a_value_differs_from_the_usual_only_as_told():
    assert a_task(attempts=2).attempts == 2
    assert a_pull(draft=True).draft
    assert some_settings(concurrency=3).concurrency == 3
