"""A machine that cannot start a sandbox is told the remedy, and all else works there."""

import pytest

from ghconv.practice.model import call
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.sandbox.trial import why_no_sandbox
from tests.support.coding import bash
from tests.support.team import committing


@pytest.mark.parametrize(
    ("how", "remedy"), [("not installed", "apt install bubblewrap"), ("refused", "AppArmor")]
)
async def test_the_remedy_is_named(can_sandbox, break_bubblewrap, how, remedy):
    break_bubblewrap(how)
    assert remedy in await why_no_sandbox(SandboxSettings())


def test_without_a_sandbox_all_else_works(boxed, break_bubblewrap):
    break_bubblewrap("refused")
    ran, found, _, asked = boxed.do(
        bash("true"), call("grep", pattern="Read"), *committing({"a": "b"}, check="true")
    )
    assert ran.startswith("Unknown tool")
    assert "1: # Read me" in found
    assert "check was not run" in asked
    assert "nothing was run" in boxed.shown()


@pytest.mark.parametrize(
    ("works", "code", "told"), [(True, 0, "a command ran in it"), (False, 1, "apt install bubblewrap")]
)
def test_doctor_tries_the_sandbox(can_sandbox, break_bubblewrap, team, works, code, told):
    team.sandbox()
    team.script(call("report_ready"))
    if not works:
        break_bubblewrap("not installed")
    result = team.cli("doctor")
    assert result.code == code
    assert told in result.out
    assert "can fetch acme/widgets" in result.out
