"""A review counts as clean only if the model has said that it is done, and has lost no finding."""

import json

import pytest

from ghconv.agent.calls import ToolCall
from ghconv.features.reviews.prompt import lost_findings, says_done

NIT, CRASH = "`n` is a poor name for the sum.", "With count 0 this raises ZeroDivisionError."


@pytest.mark.parametrize(
    ("words", "is_done"),
    [
        ("Line 5 of a.py divides by zero when count is 0.", False),
        ("I'm sorry, but I can't help with that.", False),
        ("Let me read the file first.", False),
        ("I am not done.", False),
        ('{"name": "github_get_file", "arguments": {"path": "a.py"}}', False),
        ("The guard covers it.\n\n**Done.**", True),
        ("No issues found.", True),
    ],
)
def test_which_answer_ends_a_part(words, is_done):
    assert says_done(words) == is_done


def reported(body, result, tool="report_finding"):
    return ToolCall(tool=tool, arguments=json.dumps({"path": "a.py", "body": body}), result=result)


@pytest.mark.parametrize(
    ("calls", "lost"),
    [
        pytest.param([reported(CRASH, "Invalid")], ["a.py"], id="refused"),
        pytest.param(
            [reported(CRASH, "Invalid"), reported(NIT, "Recorded.")], ["a.py"], id="another follows"
        ),
        pytest.param([reported(CRASH, "Unknown tool", "report_findings")], ["a.py"], id="a misspelt tool"),
        pytest.param([reported(CRASH, "Invalid"), reported(CRASH, "Recorded.")], [], id="reported again"),
        pytest.param([reported(CRASH, "Not recorded: it is known.")], [], id="known already"),
    ],
)
def test_which_findings_are_lost(calls, lost):
    assert lost_findings(calls) == lost
