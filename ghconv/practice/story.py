"""Holds all that is made up in the demo: its project, what people write, and the scripted model's lines."""

from ghconv.practice.ci import PYTHON
from ghconv.practice.model import Json, Prompt, call

_TOO_LONG = "a customer would wait"
_DB = """\
import sqlite3


def connect(wait=1):
    return sqlite3.connect(":memory:", timeout=wait)


def wait_of(db):
    return db.execute("PRAGMA busy_timeout").fetchone()[0] // 1000
"""
_USES_THE_DB = "import db\n\n\ndef begin():\n    return db.connect()\n"
_TEST_OF_THE_CHECKOUT = f"""\
import checkout, db

wait = db.wait_of(checkout.begin())
assert wait <= 2, f"{_TOO_LONG} {{wait}} s at the checkout"
"""
_TEST_OF_THE_EXPORT = "import db, export\nassert db.wait_of(export.begin()) >= 10\n"

PROJECT = {
    "db.py": _DB,
    "export.py": _USES_THE_DB,
    "checkout.py": _USES_THE_DB,
    "test_checkout.py": _TEST_OF_THE_CHECKOUT,
}
BUG = ("The nightly export fails", "It stops with `database is locked`. It should wait longer for the lock.")
STRANGERS_BUG = ("Export crashes", "The export crashed last night. It said something about a lock.")
REPORT = (
    "def average(orders):\n    total = sum(order.price for order in orders)\n    return total / len(orders)\n"
)


def script(prompt: Prompt) -> str | Json:
    """Tells each kind of turn by its tools and its facts, so that no prompt's wording matters."""
    if "report_finding" in prompt.tools:
        steps = _review()
    elif 'author="rule:triage"' in prompt.text:
        steps = _triage()
    elif f"AssertionError: {_TOO_LONG}" in prompt.text:
        steps = _round(can_run="run" in prompt.tools)
    elif "say_plan" in prompt.tools:
        steps = _build()
    else:
        return "*(scripted)* I have no lines for this."
    calls_made = sum(message["role"] == "tool" for message in prompt.messages)
    return steps[min(calls_made, len(steps) - 1)]


def _build() -> list[str | Json]:
    """Makes the obvious change and runs only its own test, so it misses that the checkout waits too."""
    branch, title, test = "ghconv/wait-longer", "Wait longer for the lock", "test_export.py"
    return [
        call("say_plan", plan="*(scripted)* I will raise the wait in `db.py` to 30 s, and add a test."),
        call("edit_file", path="db.py", old="wait=1)", new="wait=30)"),
        call("write_file", path=test, content=_TEST_OF_THE_EXPORT),
        call("github_commit", branch=branch, message=title, check=f"{PYTHON} {test}", tests=[test]),
        call("github_create_pull_request", head=branch, title=title, body="Fixes #1"),
        "*(scripted)* The export now waits 30 s for the lock.",
    ]


def _round(*, can_run: bool) -> list[str | Json]:
    both_tests = f"{PYTHON} test_checkout.py && {PYTHON} test_export.py"
    reproduce = [call("run", command=both_tests)] if can_run else []
    return [
        *reproduce,
        call("edit_file", path="db.py", old="wait=30)", new="wait=1)"),
        call("edit_file", path="export.py", old="connect()", new="connect(wait=30)"),
        call("github_commit", message="Let only the export wait longer", check=both_tests),
        "*(scripted)* The checkout shares that default, so now only the export waits longer.",
    ]


def _review() -> list[str | Json]:
    empty = "*(scripted)* With no orders this divides by zero, and the report stops."
    mend = "    return total / len(orders) if orders else 0"
    return [
        call("report_finding", path="report.py", line=3, severity="medium", body=empty, suggestion=mend),
        "Done.",
    ]


def _triage() -> list[str | Json]:
    return [
        call("github_search", kind="issues", query="export lock"),
        call("github_label", add=["bug"]),
        "*(scripted)* This looks like #1. Does your log say `database is locked`?",
    ]
