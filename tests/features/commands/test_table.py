import pytest

from ghconv.features.commands.table import CommandTable, SlashCommand
from ghconv.settings import Settings
from tests.support.values import COMMANDS

HELP = """\
Mention me to ask a question or to have something done. I also take these commands, each in a line of its own:

| Command | Does |
|---|---|
| `@helper /status` | Shows what I am doing here, and what waits for a person |
| `@helper /review` | Reviews this pull request, and holds the findings for a person |
| `@helper /findings` | Shows the held findings, in a private repository |
| `@helper /dismiss ID because …` | Drops a held finding. A reason is kept for later reviews |
| `@helper /publish`, `/publish ID` | Posts the held findings, or that one, as a review |
| `@helper /approve`, `/deny` | Decides on the writes that wait, or with an id on that one |
| `@helper /remember TEXT`, `/notes` | Keeps a note for every later thread in this repository; lists them |
| `@helper /stop` | Stops what I am working on here |
| `@helper /close`, `/reopen` | Closes or reopens this thread (admins) |
| `@helper /forget` | Erases what I remember of this thread (admins) |"""


def test_the_help_has_each_row_in_its_place():
    """It may have more, so that a new command needs no change here."""
    rows = HELP.split("\n")
    assert [row for row in COMMANDS.help("helper", Settings()).split("\n") if row in rows] == rows


@pytest.mark.parametrize(
    ("names", "complaint"),
    [(["pin", "pin"], "Two features declare /pin"), (["re-run"], "2 to 12 small letters")],
)
def test_a_command_that_could_never_run_is_refused(names, complaint):
    with pytest.raises(ValueError, match=complaint):
        CommandTable(SlashCommand(name=name, run=None, does="") for name in names)
