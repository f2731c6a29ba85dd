"""Arguments are read as the model meant them."""

import json

import pytest
from pydantic import BaseModel

from ghconv.agent.tool import tool
from ghconv.app import FEATURES
from ghconv.features.feature import Feature
from ghconv.practice.model import call
from tests.support.models import in_order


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


class Row(BaseModel):
    path: str
    content: str
    delete: bool = False
    old: str | None = None


@tool()
async def take_rows(turn, rows: list[Row]):
    return repr(rows)


ROW = {"path": "a.json", "content": "null"}


@pytest.mark.parametrize(
    "rows", [json.dumps([ROW]), [json.dumps(ROW)], ROW, [ROW | {"delete": "false", "old": None}]]
)
def test_objects_in_a_list_may_be_strings(team, monkeypatch, rows):
    monkeypatch.setattr("ghconv.app.FEATURES", [*FEATURES, Feature(tools=[take_rows])])
    assert repr([Row(**ROW)]) in team.use("take_rows", rows=rows)


def test_the_word_null_can_be_written_to_a_file(team):
    assert "1\tnull" in team.do(call("write_file", **ROW), call("github_get_file", path="a.json"))[1]


def test_arguments_that_are_encoded_twice_are_understood(team):
    twice = call("github_get_issue", number=1)
    function = twice["tool_calls"][0]["function"]
    function["arguments"] = json.dumps(function["arguments"])
    in_order(team, twice, "Done.")
    team.ask("alice", "@helper go")
    assert "It stops at step three." in team.model.prompts[-1].results[0]
