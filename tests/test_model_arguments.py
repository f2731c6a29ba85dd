"""Arguments are read as the model meant them."""

import json

import pytest

from ghconv.practice.model import call
from tests.models import in_order


@pytest.mark.parametrize(
    ("sent", "labels"),
    [
        ('["bug"]', ["bug"]),
        ("['bug', 'ui']", ["bug", "ui"]),
        ("bug", ["bug"]),
        (["bug", 2024], ["bug", "2024"]),
        ("null", []),
        ("", []),
        (None, []),
    ],
)
def test_a_list_in_another_form_is_understood(team, sent, labels):
    assert team.use("github_create_issue", title="New", labels=sent).startswith("Done")
    assert sorted(team.cli("issues", "get", "acme/widgets#2", "--json").json["labels"]) == sorted(labels)


def test_a_broken_list_does_not_become_a_label(team):
    assert "GITHUB_VALIDATION: labels" in team.use("github_create_issue", title="New", labels='["bug", ')


def test_null_and_numbers_may_be_strings(team):
    assert "It stops at step three." in team.use("github_get_issue", repo="null", number="1")
    assert "It stops at step three." in team.use("github_get_issue", repo=None, number="None")


def test_text_that_looks_like_json_stays_text(team):
    team.use("github_create_issue", title="null", body='["a"]')
    issue = team.cli("issues", "get", "acme/widgets#2", "--json").json
    assert (issue["title"], issue["body"].startswith('["a"]')) == ("null", True)


CHANGE = {"path": "a.json", "content": "null"}


@pytest.mark.parametrize(
    "changes",
    [json.dumps([CHANGE]), [json.dumps(CHANGE)], CHANGE, [CHANGE | {"delete": "false", "old": None}]],
)
def test_objects_in_a_list_may_be_strings(team, changes):
    team.use("github_commit", branch="ghconv/a", message="Add", changes=changes)
    assert "write: a.json\n  content: null" in team.replies()[0]


def test_arguments_that_are_encoded_twice_are_understood(team):
    twice = call("github_get_issue", number=1)
    function = twice["tool_calls"][0]["function"]
    function["arguments"] = json.dumps(function["arguments"])
    in_order(team, twice, "Done.")
    team.ask("alice", "@helper go")
    assert "It stops at step three." in team.model.prompts[-1].results[0]
