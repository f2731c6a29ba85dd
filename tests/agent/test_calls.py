"""Arguments are read as the model meant them."""

import json

import pytest
from pydantic import BaseModel

from ghconv.agent.calls import ToolCall, coerce_arguments, parse_arguments, tool_calls
from ghconv.agent.tool import tool
from ghconv.features.coding.files import write_file
from ghconv.features.issues.tools import github_create_issue, github_get_issue

ROW = {"path": "a.json", "content": "null"}


class Row(BaseModel):
    path: str
    content: str
    delete: bool = False
    old: str | None = None


@tool()
async def take_rows(turn, rows: list[Row]):
    return rows


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        pytest.param('{"number": 1}', {"number": 1}, id="text"),
        pytest.param(json.dumps('{"number": 1}'), {"number": 1}, id="encoded twice"),
        pytest.param(" ", {}, id="blank"),
        pytest.param(None, {}, id="none"),
        pytest.param('{"number": ', None, id="cut off"),
        pytest.param("[1]", None, id="no object"),
    ],
)
def test_arguments_are_one_whole_object(sent, meant):
    assert parse_arguments(sent) == meant


@pytest.mark.parametrize(
    ("sent", "labels"),
    [
        ('["bug"]', ["bug"]),
        ("['bug', 'ui']", ["bug", "ui"]),
        ("bug", ["bug"]),
        (["bug", 2024], ["bug", "2024"]),
        ("null", None),
        ("", None),
        (None, None),
    ],
)
def test_a_list_in_another_form_is_understood(sent, labels):
    arguments = coerce_arguments({"title": "New", "labels": sent}, github_create_issue.schema)
    assert arguments.get("labels") == labels


@pytest.mark.parametrize(
    ("called", "sent"),
    [(github_create_issue, {"title": "null", "body": '["a"]'}), (write_file, ROW)],
    ids=["an issue", "a file"],
)
def test_text_that_looks_like_json_stays_text(called, sent):
    assert coerce_arguments(sent, called.schema) == sent


@pytest.mark.parametrize(
    "rows", [json.dumps([ROW]), [json.dumps(ROW)], ROW, [ROW | {"delete": "false", "old": None}]]
)
async def test_objects_in_a_list_may_be_strings(rows):
    assert await take_rows.run(None, coerce_arguments({"rows": rows}, take_rows.schema)) == [Row(**ROW)]


def test_the_word_none_leaves_an_optional_number_out():
    assert coerce_arguments({"repo": None, "number": "None"}, github_get_issue.schema) == {}


def test_the_gate_understands_null_and_numbers_in_strings_but_takes_no_broken_list_for_a_label(parts):
    assert "It stops at step three." in parts.use("github_get_issue", repo="null", number="1")
    assert "GITHUB_VALIDATION: labels" in parts.use("github_create_issue", title="New", labels='["bug", ')


@pytest.mark.parametrize(
    "schema",
    [
        pytest.param({"type": ["string", "null"]}, id="several types"),
        pytest.param({"$ref": "#/$defs/list"}, id="a list of itself"),
        pytest.param(True, id="anything"),
    ],
)
def test_a_schema_that_is_not_understood_leaves_the_value_alone(schema):
    definitions = {"list": {"type": "array", "items": {"$ref": "#/$defs/list"}}}
    whole = {"type": "object", "properties": {"a": schema}, "$defs": definitions}
    assert coerce_arguments({"a": "text"}, whole) == {"a": "text"}


def test_each_stored_call_is_read_with_its_own_result():
    parts = [
        {"part_kind": "tool-call", "tool_call_id": "1", "tool_name": "grep", "args": {"pattern": "é"}},
        {"part_kind": "tool-call", "tool_call_id": "2", "tool_name": "run", "args": None},
        {"part_kind": "tool-return", "tool_call_id": "1", "content": "Found."},
    ]
    assert tool_calls(json.dumps([{"parts": parts}])) == [
        ToolCall("grep", '{"pattern": "é"}', "Found."),
        ToolCall("run", "{}", None),
    ]
