"""A turn is offered only the tools for code that it can use."""

import pytest

from ghconv.features.coding.feature import coding_tools_for
from tests.support.team import committing
from tests.support.values import some_settings

SEARCHING = {"grep", "list_files", "git_log", "git_blame", "git_show"}


def offered(*, can_run=False, in_a_pull=False, **settings):
    tools = coding_tools_for(some_settings(**settings), can_run=can_run, in_a_pull=in_a_pull)
    return {tool.name: tool for tool in tools}


@pytest.mark.parametrize(
    ("situation", "tool", "is_offered"),
    [
        pytest.param({"can_run": True}, "run", True, id="a sandbox"),
        pytest.param({}, "run", False, id="no sandbox"),
        pytest.param({}, "edit_file", True, id="an edit can be committed"),
        pytest.param({"autonomy": "read", "can_run": True}, "edit_file", True, id="an edit can be run"),
        pytest.param({"autonomy": "read"}, "edit_file", False, id="an edit is of no use"),
        pytest.param({"in_a_pull": True}, "github_reply_to_review", True, id="a pull request"),
        pytest.param({}, "github_reply_to_review", False, id="an issue"),
        pytest.param({"context_tokens": 5000}, "grep", False, id="a small window"),
    ],
)
def test_which_tools_are_offered(situation, tool, is_offered):
    assert (tool in offered(**situation)) is is_offered


@pytest.mark.parametrize("can_run", [True, False])
def test_a_commit_takes_a_check_only_if_that_can_be_run(can_run):
    assert ("check" in offered(can_run=can_run)["github_commit"].schema["properties"]) is can_run


def test_a_guardrail_against_reading_files_covers_the_mirror_too(coder):
    coder.configure(guardrails={"github_get_file": "deny", "git_log": "allow"})
    assert SEARCHING & coder.gate().tools.keys() == {"git_log"}


def test_a_visitor_can_search_and_cannot_run(boxed):
    boxed.configure(allowed_senders=["*"])
    tools = boxed.gate("mallory").tools
    assert tools.keys() >= SEARCHING
    assert "run" not in tools


@pytest.mark.parametrize(
    "settings", [{"sandbox": None}, {"guardrails": {"run": "deny"}}], ids=["off", "denied"]
)
def test_where_there_is_no_run_no_check_is_run_either(boxed, settings):
    boxed.configure(**settings)
    assert "run" not in boxed.gate().tools
    assert "check was not run" in boxed.do(*committing({"a": "b"}, check="true"))[-1]
    assert "nothing was run" in boxed.shown()
