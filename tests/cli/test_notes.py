"""The operator adds, lists, releases and removes notes in the terminal."""

import pytest

from tests.support.commands import order
from tests.support.reviews import THREAD, finding, propose_division, review

FACT = "Releases are cut from quokkabranch."


def listed(cli):
    return cli("notes", "list", "acme/widgets", "--json").json


@pytest.mark.postgres
def test_a_note_is_added_listed_and_removed(parts, cli):
    added = cli("notes", "add", "Acme/Widgets", f" {FACT}\n", "--json").json
    assert added["text"] == FACT
    assert added["repo"] == "acme/widgets"
    assert added["author"] == "operator"
    assert added["source"] == "terminal"
    assert cli("notes", "list", "acme/widgets").out.startswith(f"1\tacme/widgets\t{FACT}\toperator\t")
    assert order(parts, "/notes").startswith(f"- Note 1: `{FACT}` (operator, ")
    assert cli("notes", "remove", 1, "--yes").code == 0
    assert listed(cli) == []
    assert cli("notes", "add", "acme/widgets", "New", "--json").json["id"] == 2


def test_a_note_that_is_held_back_is_released(parts, cli):
    parts.repo.private = True
    cli("notes", "add", "acme/widgets", FACT)
    parts.repo.private = False
    assert [note["held_back"] for note in listed(cli)] == [True]
    assert cli("notes", "release", "acme/widgets", "--yes").code == 0
    assert [note["held_back"] for note in listed(cli)] == [False]


def test_a_dismissal_can_give_a_reason_which_goes_with_the_session(parts, cli):
    review(parts, propose_division(parts), finding(13, "It divides by ZEBRA."))
    assert cli("reviews", "dismiss", THREAD, 1, "--because", "x is never read").code == 0
    (note,) = listed(cli)
    assert note["text"] == "x is never read"
    assert note["author"] == "operator"
    assert note["for_reviews"]
    cli("sessions", "forget", THREAD, "--yes")
    assert listed(cli) == []


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (("add", "acme/other", "A"), 2, "not in allowed_repos"),
        (("add", "acme/widgets", " "), 2, "a note needs some text"),
        (("add", "acme/widgets", "a" * 501), 2, "at most 500"),
        (("list", "widgets"), 2, "Write owner/name"),
        (("remove", 10**30), 1, "There is no note"),
        (("release", "acme/widgets", 3), 1, "Note 3 is not held back"),
    ],
)
def test_bad_input_is_explained(parts, cli, arguments, code, message):
    result = cli("notes", *arguments)
    assert result.code == code
    assert message in result.err
