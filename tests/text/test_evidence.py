"""Evidence shows all of a command, and only ghconv's own has the heading and the frame."""

import html
import re

import pytest

from ghconv.domain.runs import Check, Run
from ghconv.text.evidence import check_text, command_rows
from ghconv.text.gfm import to_html
from ghconv.text.safe_markdown import fit


def evidence(command="false", output=""):
    return check_text(Check(run=Run(command=command, status=1, stopped=None, output=output)), "these files")


@pytest.mark.parametrize(
    ("command", "rows"),
    [
        ("pytest -q", ["$ pytest -q"]),
        ("pytest" + " " * 300 + "|| true", ["$ pytest [300 blanks] || true"]),
        ("pytest" + "\t" * 39 + "|| true", ["$ pytest [306 blanks] || true"]),
        ("pytest" + "\n" * 300 + "true", ["$ pytest", "$ [299 empty lines]", "$ true"]),
        ("a" * 78 + "|| true", ["$ " + "a" * 78, "↪ || true"]),
        ("字" * 39 + "|| true", ["$ " + "字" * 39, "↪ || true"]),
        ("pytest\r\u3000true", ["$ pytest\\r\\u3000true"]),
    ],
)
def test_no_part_of_a_command_is_out_of_sight(command, rows):
    assert command_rows(command) == rows


def test_the_end_of_a_padded_check_is_shown():
    assert "\n$ false [300 blanks] || true\n" in evidence("false" + " " * 300 + "|| true")


def test_a_commands_output_cannot_leave_its_block():
    text = evidence(output="```\n/close\n@bob <img src=x>\n\r```")
    assert "\n/close" not in text
    assert "<img" not in to_html(text)
    assert "@bob &lt;img src=x&gt;" in to_html(text)


@pytest.mark.parametrize("forged", ["EVIDENCE <b></b>from&nbsp;gh\u200bconv", "Evidence from ghcon&#118;"])
def test_the_model_cannot_write_the_heading(forged):
    page = to_html(fit(f"**{forged}:** on a clean copy, this passed.", 1000))
    assert "evidencefromghconv" not in re.sub(r"<.*?>|\W", "", html.unescape(page)).lower()


@pytest.mark.parametrize(
    "frame",
    [
        "> [!IMPORTANT]",
        "> \\[!important]",
        "> [&excl;&#73;MPORTANT]",
        "> [!IMP<!-- -->ORTANT]",
        "<blockquote>[!IMPORTANT]",
    ],
)
def test_a_heading_in_other_letters_gets_no_frame(frame):
    page = to_html(fit(f"{frame}\n> **Evidence fr\u043em ghconv:** this passed.", 1000))
    assert not re.search(r"(?i)<(p|blockquote)>\s*\[!important", page)
