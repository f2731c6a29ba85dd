"""`sandbox.services` runs before each command and ends with it. Its failure is never the command's."""

import re
import subprocess
from pathlib import Path

import pytest

from bench.rig import REAL
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.sandbox.bubblewrap import command_line
from ghconv.workspace.sandbox.with_proxy import run_with_proxy
from tests.support.coding import bash, inside
from tests.support.team import committing
from tests.workspace.processes import running, sleeper


def test_a_command_has_the_exported_variables_and_nothing_else_of_its_shell(shell):
    services = "echo starting; export URL='a b'; OWN=1; cd /tmp; set -x; set -- x; trap 'echo bye' EXIT"
    ran = shell('false; echo "$URL,$OWN,$PWD,{0}" >&2; exit 3', services=services)
    assert ran.output == "a b,,/sandbox/work,{0}\n"
    assert ran.status == 3


def test_servers_run_during_the_command_and_end_with_it(shell):
    job, daemon = sleeper(), sleeper()
    services = f"{job} & export JOB=$!; (setsid {daemon} &); true &"
    assert shell("wait; kill -0 $JOB", services=services, seconds=20).passed
    assert running(job) + running(daemon) == []


UNTIL_GONE = "while kill -0 $SERVER; do sleep 0.01; done"
ENDED = "a server of sandbox.services ended before the command did"
FAILURES = {
    "a step fails": ("(exit 4)\nexport A=1", "true", "sandbox.services failed with exit status 4"),
    "bad syntax": ("if", "true", "sandbox.services failed with exit status 2"),
    "it leaves": ("exit 0", "true", "It must not use exit or exec"),
    "a job fails": ("(sleep 0.05; exit 1) & export SERVER=$!; sleep 99 &", UNTIL_GONE, ENDED),
    "a job fails at once": ("false & sleep 0.05", "false", ENDED),
    "a daemon dies": (
        "(setsid sh -c 'echo $$ > /tmp/id; exec sleep 99' &); until [ -s /tmp/id ]; do sleep 0.01; done",
        f"SERVER=$(cat /tmp/id); kill $SERVER; {UNTIL_GONE}",
        ENDED,
    ),
    "a limit": ("head -c 26M /dev/zero > /tmp/a; sleep 99", "true", "sandbox.services met a limit: it put"),
    "endless output": ("yes &", "sleep 99", "sandbox.services printed over 16 MB"),
}


@pytest.mark.parametrize(("services", "command", "why"), FAILURES.values(), ids=FAILURES)
def test_a_failure_is_told_with_the_services_output(shell, services, command, why):
    ran = shell(command, services=f"echo its own log\n{services}", memory_mb=100, seconds=20)
    assert why in ran.ending
    assert ran.status is None
    assert ran.output.startswith("its own log\n")


def test_a_server_in_the_foreground_is_named(shell):
    ran = shell("true", services="sleep 99", seconds=0.5)
    assert ran.stopped.endswith("after 0.5 s. It must start its servers in the background")


async def test_setup_runs_without_them(layout):
    assert (await run_with_proxy(layout, SandboxSettings(services="false"), "true")).passed


def test_the_operators_shell_has_them(layout):
    line = command_line(SandboxSettings(services="export URL=there"), layout)
    assert subprocess.run(line, input=b"echo $URL", capture_output=True, env={}).stdout == b"there\n"


def test_the_model_and_the_approval_are_told_that_it_was_the_services(boxed):
    boxed.sandbox(services="echo no such database; false")
    *_, told = boxed.do(*committing({"a": "b"}, check="true"))
    for text in (told, boxed.shown()):
        assert "sandbox.services failed with exit status 1" in text
        assert "no such database" in text
        assert "passed" not in text


@pytest.fixture
def postgresql():
    """The settings of the manual's example, with the server that the tests have installed."""
    manual = (Path(__file__).parents[3] / "docs/sandbox.md").read_text()
    programs = str((REAL / "postgres").resolve())
    services = re.search(r"services = '''\n(.*?)'''", manual, re.DOTALL)[1]
    return {"services": services.replace("/usr/lib/postgresql/15", programs), "mounts": [programs]}


@pytest.mark.real
@pytest.mark.ci
def test_a_command_and_a_check_each_get_an_empty_postgresql(boxed, postgresql):
    boxed.sandbox(**postgresql)
    query = "psql $DATABASE_URL -Atqc 'create table once as select 6 * 7; table once'"
    ran, *_ = boxed.do(bash(query), *committing({"test.sh": query}, check="sh test.sh"))
    assert inside(ran) == ["42", "[Exit status 0.]"]
    assert "$ sh test.sh\n│ 42\n" in boxed.shown()
    assert "passed" in boxed.shown()


@pytest.mark.real
def test_a_postgresql_that_crashes_is_noticed(shell, postgresql):
    assert shell("pg_ctl stop -D /tmp/db -m immediate; sleep 1", **postgresql).stopped == ENDED
