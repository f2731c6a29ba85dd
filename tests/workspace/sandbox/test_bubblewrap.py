"""A command reaches nothing outside its sandbox."""

import os
import socket
from dataclasses import replace

import pytest

from ghconv.domain.errors import WorkspaceError
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.sandbox.bubblewrap import command_line


@pytest.fixture
def tools(tmp_path):
    (tools := tmp_path / "tools").mkdir()
    (tools / "hello").write_text("a mounted file")
    return tools


def test_a_command_has_its_mounts_its_variables_and_a_user_of_its_own(shell, tools):
    ran = shell(f"cat {tools}/hello; echo , $Mixed_Case; id -u", mounts=[tools], env={"Mixed_Case": "given"})
    assert ran.output == "a mounted file, given\n1000\n"


def test_a_file_outside_is_neither_read_nor_written(shell, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("CANARY")
    outside.chmod(0o666)
    assert "CANARY" not in shell(f"cat {outside}; echo x > {outside}").output
    assert outside.read_text() == "CANARY"


def test_no_variable_of_ghconvs_is_seen_in_any_process(shell, monkeypatch):
    monkeypatch.setenv("SOME_PASSWORD", "CANARY")
    assert shell("(env; cat /proc/*/environ) | grep -ac CANARY").output == "0\n"


def test_no_port_of_the_machine_is_reached(shell):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        assert not shell(f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}").passed
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(
    "command",
    [
        "kill -0 {pid}",
        "unshare -U true",
        *(f"echo x > {f}" for f in ("{tools}/hello", "/usr/x", "/x", "/dev/x")),
    ],
)
def test_what_a_command_cannot_do(shell, tools, command):
    (tools / "hello").chmod(0o666)
    assert not shell(command.format(pid=os.getpid(), tools=tools), mounts=[tools]).passed


@pytest.mark.parametrize(
    ("mount", "told"), [("absent", "does not exist"), ("tools/hello", "is among ghconv's own files")]
)
def test_a_mount_that_is_refused(layout, tools, mount, told):
    with pytest.raises(WorkspaceError, match=told):
        command_line(SandboxSettings(mounts=[tools.parent / mount]), replace(layout, private=[tools]))
