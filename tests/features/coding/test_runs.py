"""The model is told how a command ended and what it changed."""

import pytest

from ghconv.features.coding.runs import named
from standins.model import together
from tests.support.coding import bash
from tests.support.models import in_order
from tests.workspace.processes import running, sleeper


def test_long_output_keeps_its_start_its_failures_and_its_end(boxed):
    (told,) = boxed.do(bash("echo first; seq 5000; echo 'ValueError: in the middle'; seq 5000; echo last"))
    assert {"first", "ValueError: in the middle", "last"} <= set(told.split("\n"))
    assert len(told) < 11_000


def test_the_model_is_told_when_nothing_installs_the_dependencies(boxed, tmp_path_factory):
    missing, failing = boxed.do(bash("no-such-runner"), bash("false"))
    assert "sandbox.setup" in missing
    assert "sandbox.setup" not in failing
    for bringing in ({"setup": "true"}, {"mounts": [str(tmp_path_factory.mktemp("tools"))]}):
        boxed.sandbox(**bringing)
        assert "sandbox.setup" not in boxed.use("run", command="no-such-runner")


@pytest.mark.parametrize(("count", "ending"), [(20, "18, 19"), (23, "18, 19, and 3 more")])
def test_only_so_many_changes_are_named(count, ending):
    assert named(range(count)).endswith(ending)


@pytest.mark.slow
def test_a_command_whose_changes_were_kept_is_not_run_again_after_a_kill(sandboxed):
    team, left = sandboxed, sleeper()
    team.cli("sweep")
    team.sandbox(env={"WAIT": left})
    in_order(team, together(bash("echo once >> a"), bash("echo half >> a; $WAIT")), "Done.")
    team.say("alice", "@helper go")
    with team.start("sweep") as child:
        child.until(lambda: running(left), "the command")
    team.sandbox(env={"WAIT": "cat a"})
    team.cli("sweep")
    assert team.model.prompts[-1].results[1].startswith("<gh-run>\nonce\nhalf\n[")
