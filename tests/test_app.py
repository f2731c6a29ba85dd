"""The features are known only through their list, and loading them costs no model."""

import ast
import re
import subprocess
import sys
from collections import Counter
from dataclasses import fields

import pytest

from ghconv.app import FEATURES, effect_kinds
from ghconv.features.feature import most_tools
from tests.support import ROOT
from tests.support.values import some_settings

TOOLS = [tool.name for feature in FEATURES for tool in feature.tools]
EFFECT_KINDS = [kind.KIND for feature in FEATURES for kind in feature.effects]
TASK_KINDS = [kind for feature in FEATURES for kind in feature.tasks]
IN_ORDER = """
    github_list_issues github_get_issue github_get_comments github_create_issue github_add_comment
    github_update_issue github_list_labels github_label github_get_pull_request github_get_diff
    github_get_file github_get_checks github_get_job_log github_search read_more grep list_files git_log
    git_blame git_show checkout edit_file write_file move_file delete_file run github_commit
    github_create_pull_request github_update_pull_request github_reply_to_review start_review remember
""".split()  # noqa: SIM905


@pytest.mark.parametrize(
    "names",
    [
        pytest.param(TOOLS, id="tools"),
        pytest.param([kind.KIND for kind in effect_kinds()], id="kinds of effect"),
        pytest.param(TASK_KINDS, id="kinds of task"),
    ],
)
def test_no_name_is_declared_twice(names):
    assert [name for name, count in Counter(names).items() if count > 1] == []


@pytest.mark.parametrize("kind", effect_kinds(), ids=lambda kind: kind.KIND)
def test_a_kind_of_effect_names_only_fields_that_it_has(kind):
    named = {*kind.KEYED, *kind.KEYED_IF_SET, *kind.NOT_MASKED, *kind.NOT_PREVIEWED}
    assert named - {field.name for field in fields(kind)} - set(dir(kind)) == set()


def names_in(source):
    """A name that is also a plain word, such as `run`, counts only as a whole string or in backticks."""
    strings = {node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)}
    compound_words = re.findall(r"\b(?:[a-z]+_\w+|[A-Z][a-z]+[A-Z]\w+)", source)
    return {*strings, *compound_words, *re.findall(r"`(\w+)`", source)}


@pytest.mark.parametrize("folder", ["engine", "agent"])
def test_the_engine_and_the_agent_name_no_features_kinds_or_tools(folder):
    of_features = {*TOOLS, *EFFECT_KINDS, *TASK_KINDS} - {"read_more", "turn"}  # These are the agent's own.
    paths = (ROOT / "ghconv" / folder).rglob("*.py")
    named = {(path.name, name) for path in paths for name in names_in(path.read_text()) & of_features}
    assert named == set()


def test_the_tools_keep_their_order():
    """A change of order loses every session's cached prompt."""
    tools = most_tools(FEATURES, some_settings(sandbox={"enabled": True}))
    assert [tool.name for tool in tools if tool.name in IN_ORDER] == IN_ORDER


def test_the_features_load_without_the_large_libraries():
    """A command that only reads the store loads them too, once it meets a feature's effect."""
    code = "import sys, ghconv.app; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert {"pydantic_ai", "mcp", "temporalio", "markdown_it", "cryptography"} & set(
        loaded.stdout.split()
    ) == set()
