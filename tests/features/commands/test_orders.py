"""Who may run a command, in which order a comment's commands run, and what kind of task they become."""

import pytest

from ghconv.domain.people import Role
from ghconv.features.commands.orders import Orders, plan_work, reason_not_to_run
from tests.support.commands import parse
from tests.support.values import COMMANDS, a_thread


def work_for(text, *, role=Role.ADMIN, is_pull=True, edited=False):
    parsed = parse(f"@helper {text}")
    return plan_work(
        parsed, a_thread(is_pull=is_pull), "turn", role=role, question=parsed.asks, edited=edited
    )


@pytest.mark.parametrize(
    ("text", "role", "refusal"),
    [
        ("/help", Role.VISITOR, None),
        ("/status", Role.VISITOR, None),
        ("/findings", Role.VISITOR, "`/findings` is for members."),
        ("/review", Role.VISITOR, "`/review` is for members."),
        ("/remember This", Role.VISITOR, "`/remember` is for members."),
        ("/notes", Role.VISITOR, "`/notes` is for members."),
        ("/publish", Role.VIEWER, "`/publish` is for members."),
        ("/stop", Role.UNKNOWN, "`/stop` is for members."),
        ("/stop", None, "`/stop` is for members."),
        ("/notes", Role.MEMBER, None),
        ("/close", Role.MEMBER, "`/close` is for admins. The setting `admins` can name more of them."),
        ("/forget", Role.MEMBER, "`/forget` is for admins. The setting `admins` can name more of them."),
        (
            "/notes release",
            Role.MEMBER,
            "`/notes release` is for admins. The setting `admins` can name more of them.",
        ),
        ("/notes release", Role.ADMIN, None),
        ("/clsoe", Role.VISITOR, "I do not know `/clsoe`. Did you mean `/close`?"),
    ],
)
def test_who_may_run_what(text, role, refusal):
    (command,) = parse(f"@helper {text}").commands
    assert reason_not_to_run(command, role) == refusal


@pytest.mark.parametrize(
    ("names", "rounds"),
    [
        pytest.param("publish dismiss", ["dismiss publish"], id="an objection goes first"),
        pytest.param("approve denny", ["denny approve"], id="even if it is misspelt"),
        pytest.param("close reopen close", ["reopen close"], id="a repeat counts at its last place"),
        pytest.param("forget close", ["close", "forget"], id="a serial command waits"),
        pytest.param("close forget", ["close", "forget"], id="wherever it is written"),
        pytest.param("review forget stop", ["stop", "forget review"], id="forgetting spares the review"),
    ],
)
def test_the_order_in_which_commands_run(names, rounds):
    orders, ran = Orders(tuple(map(COMMANDS.command, names.split())), question=False), []
    while orders:
        ran.append(" ".join(command.name for command in orders.due))
        orders = orders.rest
    assert ran == rounds


@pytest.mark.parametrize(
    ("text", "facts", "kind"),
    [
        pytest.param("why?", {}, "turn", id="a question"),
        pytest.param("/review", {}, "review", id="a review"),
        pytest.param("/review", {"is_pull": False}, "commands", id="a review of an issue"),
        pytest.param("/review", {"role": Role.VISITOR}, "commands", id="a visitor's review"),
        pytest.param("/review\n\n@helper why?", {}, "commands", id="a review and a question"),
        pytest.param("/review\n@helper /status", {}, "commands", id="a review and another command"),
        pytest.param("/close\n\n@helper why?", {"edited": True}, "turn", id="an edit runs no command"),
    ],
)
def test_the_kind_of_task(text, facts, kind):
    assert work_for(text, **facts).kind == kind


@pytest.mark.parametrize(
    ("text", "role", "serial", "urgent"),
    [
        ("/status", Role.ADMIN, False, False),
        ("/forget", Role.ADMIN, True, True),
        ("/forget", Role.MEMBER, True, False),
        ("/stop\n@helper /forget", Role.ADMIN, False, True),
    ],
)
def test_how_a_task_is_queued(text, role, serial, urgent):
    work = work_for(text, role=role)
    assert work.serial == serial
    assert work.urgent == urgent


@pytest.mark.parametrize(
    ("text", "edited", "said"),
    [
        ("/status", False, ""),
        ("/status\n\nAnd hello", False, "The other lines of your comment do not mention me"),
        ("/review\n\nLook at locking", False, ""),
        ("/close", True, "This comment was edited, and an edit runs no command"),
    ],
)
def test_the_reply_says_what_is_left_undone(text, edited, said):
    assert work_for(text, edited=edited).report.partition(".")[0].partition(", so")[0] == said


def test_commands_past_the_limit_are_named_and_not_run():
    work = work_for("/status\n@helper " * 25 + "/close")
    assert work.report.startswith("I ran only the first 20 commands")
    assert work.arguments["commands"] == [["status", ""]] * 20
