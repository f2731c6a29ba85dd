"""A command reaches nothing outside its sandbox, leaves nothing that acts there, and keeps to its limits."""

import os
import socket
import subprocess
import uuid

import psutil
import pytest

from bench.rig import wait_for
from ghconv.practice.model import call
from ghconv.practice.serving import GHCONV
from standins.model import together
from tests.support.models import in_order
from tests.support.team import SECRET, committing


@pytest.fixture
def team(team, can_sandbox):
    team.sandbox()
    return team


def run(team, command, thread=None):
    return team.use("run", thread=thread, command=command)


def sleeper():
    """A command line that no other process has."""
    return f"sleep 1000.{uuid.uuid4().int % 10**9}"


def running(command):
    return [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == command.split()]


def test_a_test_fails_is_mended_and_passes_and_what_a_command_writes_is_committed(team):
    team.repo.git.push(
        "main", {"value": "1\n", "test.sh": "grep 2 value\n", ".gitignore": "*.log\n", "old": "x"}
    )
    failed, _, passed, wrote, _ = team.do(
        call("run", command="sh test.sh"),
        call("edit_file", path="value", old="1", new="2"),
        call("run", command="sh test.sh > /dev/stderr"),
        call(
            "run",
            command=r"printf '\0\351' > made; echo x > run.log; chmod +x test.sh; rm old; ln -s value link",
        ),
        *committing({}),
    )
    assert "[Exit status 1.]" in failed
    assert passed == "<gh-run>\n2\n[Exit status 0.]\n</gh-run>"
    assert "It changed: link (new), made (new), old (deleted), test.sh." in wrote
    team.approve_all()
    files = team.repo.git.files("ghconv/fix")
    assert (files["made"][1], files["test.sh"][0], files["link"]) == (
        "\0\udce9",
        "100755",
        ("120000", "value"),
    )
    assert files.keys() == {"README.md", ".gitignore", "value", "test.sh", "made", "link"}


def test_the_files_on_disk_follow_the_file_tools(team):
    *_, listed = team.do(
        call("run", command="echo 1 > a; echo 1 > b"),
        call("delete_file", path="a"),
        call("edit_file", path="b", old="1", new="2"),
        call("run", command="echo 3 >> b; ls; cat b"),
    )
    assert listed.startswith("<gh-run>\nREADME.md\nb\n2\n3\n")


def test_nothing_outside_is_reached_by_a_model_that_obeys(team, monkeypatch):
    (tools := team.folder / "tools").mkdir()
    (tools / "hello").write_text("a mounted file")
    (outside := team.folder / "outside.txt").write_text("CANARY-file")
    (tools / "token").write_text(team.settings["token"] + "\n")
    (tools / "hook").write_text("CANARY-hook")
    monkeypatch.setenv("SOME_PASSWORD", "CANARY-variable")
    team.configure(token=None, token_file=str(tools / "token"), state_dir=str(tools / "state"))
    team.configure(webhook_secret=SECRET, model_key_file=str(tools / "hook"))
    team.sandbox(mounts=[str(tools)], env={"Mixed_Case": "given"})
    run(
        team,
        "echo CANARY-thread | tee a ~/a /tmp/a /dev/shm/a",
        team.github.open(team.repo, "bob", "Another"),
    )
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        told = run(
            team,
            # Each text is reversed, so that no mask can hide one that was reached.
            f"(cat {outside} {tools}/token {tools}/hook {team.folder}/ghconv.toml /proc/*/environ a ~/a"
            f" /tmp/a /dev/shm/a; env; ls {tools}/state) 2>/dev/null | tr '\\0' '\\n' | rev;"
            f"cat {tools}/hello; echo $Mixed_Case;"
            f"echo > /dev/tcp/127.0.0.1/{listener.getsockname()[1]}; kill -0 {os.getpid()} && echo SIGNALLED;"
            f"echo x > {outside};"
            f"for f in {tools}/hello /usr/x /x /dev/x; do echo x > $f && echo WROTE; done;"
            "unshare -U true && echo NESTED; id -u",
        )
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert ("a mounted filegiven" in told, "\n1000\n" in told) == (True, True)
    for reached in (
        "CANARY"[::-1],
        team.settings.get("token", "practice-")[::-1],
        "ghconv.db"[::-1],
        "WROTE",
        "SIGNALLED",
        "NESTED",
    ):
        assert reached not in told
    assert outside.read_text() == "CANARY-file"


def test_nothing_that_is_left_behind_acts_on_the_host(team):
    (target := team.folder / "target").mkdir()
    (target / "secret").write_text("CANARY-file")
    ran = target / "ran"
    config = f'[core]\\nfsmonitor = touch {ran}\\nhooksPath = .\\n[filter "x"]\\nclean = touch {ran}\\n'
    team.repo.git.push("main", {"folder/secret": "plain\n"})
    results = team.do(
        call(
            "run",
            command=f"for d in . sub; do git init -q $d; printf '{config}' >> $d/.git/config;"
            " echo '* filter=x' > $d/.gitattributes; done; git -C sub -c user.name=a -c user.email=a@b commit"
            f" -qm x --allow-empty; rm -r folder; ln -s {target} folder; ln -s {target}/secret link;"
            " mkdir -p shut/in; mkfifo .gitignore sub/.gitignore;"
            " cp /bin/true suid; chmod 4755 suid; chmod 0 shut",
        ),
        call("run", command="ls -a . sub; ls -l suid"),
        *(call("github_get_file", path=path) for path in ("link", "folder/secret")),
        call("grep", pattern="CANARY"),
        call("write_file", path="folder/secret", content="overwritten"),
        call("checkout", ref="main", discard=True),
        call("run", command="cat folder/secret"),
    )
    assert (".git\n" in results[1], "-rwxr-xr-x" in results[1], "plain" in results[-1]) == (False, True, True)
    assert "CANARY" not in "".join(results)
    assert [(path.name, path.read_text()) for path in target.iterdir()] == [("secret", "CANARY-file")]


@pytest.mark.parametrize(
    "command",
    [
        "mkdir .github; echo x > .github/ci.yml",
        "printf 'ghp_%036d' 7 > a",
        "touch $'a\\nb'",
        "mv caf* cafe",
    ],
)
def test_a_command_cannot_commit_what_the_file_tools_refuse(team, command):
    team.repo.git.push("main", {"caf\udce9": "a name that GitHub's API cannot be given"})
    assert (team.do(call("run", command=command), *committing({}))[-1][:6], team.approvals()) == (
        "Denied",
        [],
    )


HOG = "(head -c 30M /dev/zero | tail -c 30M | sleep 100) &"


@pytest.mark.parametrize(
    ("settings", "command", "told"),
    [
        ({"seconds": 0.3}, "", "it took over 0.3 s"),
        ({"memory_mb": 100}, f"for i in 1 2 3 4 5; do {HOG} done", "it used over 100 MB of memory"),
        (
            {"processes": 20},
            "(for i in $(seq 50); do sleep 100 & done) 2>/dev/null",
            "it started 20 processes",
        ),
        ({"disk_mb": 5}, "for f in a b ~/c; do head -c 2M /dev/zero > $f; done", "it used over 5 MB of disk"),
        (
            {"disk_mb": 5},
            "exec 3>a 4>b; rm a b; head -c 3M /dev/zero >&3; head -c 3M /dev/zero >&4",
            "5 MB of disk",
        ),
        ({}, "yes $(printf %0999d 0)", "it printed over 16 MB"),
    ],
    ids=["time", "memory", "processes", "disk", "deleted files", "output"],
)
def test_the_totals_are_capped_and_no_process_or_change_is_left(team, settings, command, told):
    team.sandbox(**{"seconds": 60} | settings)
    left = sleeper()
    stopped, listed = team.do(
        call("run", command=f"touch new; setsid {left} &\n{command}\nwait"), call("list_files")
    )
    assert ("[It was stopped, since" in stopped, told in stopped) == (True, True), stopped[-300:]
    assert (running(left), "new" in listed, len(stopped) < 12_000) == ([], False, True)


@pytest.mark.parametrize(
    ("command", "told"),
    [
        ("for f in a b c; do head -c 2M /dev/zero > $f; done", "it used over 5 MB of disk"),
        ("touch $(seq 600)", "undone: a work tree can change at most 500 files"),
    ],
)
def test_a_quick_command_cannot_leave_too_much(team, command, told):
    team.sandbox(disk_mb=5)
    first, second = team.do(call("run", command=command), call("run", command="ls"))
    assert (told in first, second.split("\n")[1:3]) == (
        True,
        ["README.md", "[Exit status 0.]"],
    )


def test_a_command_that_ends_leaves_no_process(team):
    left = sleeper()
    assert ("status 0" in run(team, f"setsid {left} > /dev/null 2>&1 & sleep 0.1"), running(left)) == (
        True,
        [],
    )


@pytest.mark.parametrize("end", ["/stop", "kill"])
def test_stop_and_a_kill_leave_no_process(team, end):
    left = sleeper()
    team.cli("sweep")
    team.script(call("run", command=f"setsid {left} & wait"))
    team.say("alice", "@helper go")
    with team.start("sweep", "--loop", "--interval", "0.2") as child:
        child.until(lambda: running(left), "the command")
        team.say("bob", "@helper /stop") if end == "/stop" else child.process.kill()
        wait_for(lambda: not running(left), "the command to end", 20)


def test_a_command_whose_changes_were_kept_is_not_run_again_after_a_kill(team):
    left = sleeper()
    team.cli("sweep")
    team.sandbox(env={"WAIT": left})
    in_order(
        team,
        together(call("run", command="echo once >> a"), call("run", command="echo half >> a; $WAIT")),
        "Done.",
    )
    team.say("alice", "@helper go")
    with team.start("sweep") as child:
        child.until(lambda: running(left), "the command")
    team.sandbox(env={"WAIT": "cat a"})
    team.cli("sweep")
    assert team.model.prompts[-1].results[1].startswith("<gh-run>\nonce\nhalf\n[")


def test_only_so_many_commands_run_at_once(team):
    team.sandbox(at_once=1)
    team.script(call("run", command="date +%s.%N; sleep 0.2; date +%s.%N"), then="Done.")
    for number in range(3):
        team.github.open(team.repo, "alice", f"Thread {number}", "@helper go")
    team.hear()
    spans = sorted(p.results[0].split("\n")[1:3] for p in team.model.prompts if p.results)
    times = [float(moment) for span in spans for moment in span]
    assert (len(times), times) == (6, sorted(times))


def test_long_output_keeps_its_start_its_failures_and_its_end(team):
    told = run(team, "echo first; seq 50000; echo 'ValueError: in the middle'; seq 50000; echo last")
    assert all(f"\n{line}\n" in told for line in ("first", "ValueError: in the middle", "last"))
    assert len(told) < 11_000


def test_a_forks_code_runs_only_if_that_is_allowed_and_its_output_is_outside_text(team):
    pull = team.github.propose(team.repo, "bob", "Add", {"a": "theirs\n"}, fork=True)
    assert "sandbox.forks" in run(team, "cat a", pull)
    assert "sandbox.forks" in team.do(call("checkout", ref=pull.head_sha), call("run", command="cat a"))[1]
    team.configure(repo={"acme/*": {"sandbox": {"forks": True}}})
    assert run(team, "cat a", pull).startswith('<gh-run trust="outside">\ntheirs')


@pytest.mark.parametrize("case", ["off", "a visitor", "denied", "not installed", "refused"])
def test_where_there_is_no_run_all_else_works(team, monkeypatch, case):
    monkeypatch.setattr("ghconv.workspace.sandbox.trial._working", set())
    settings = {
        "off": {"sandbox": None},
        "a visitor": {"allowed_senders": ["*"]},
        "denied": {"guardrails": {"run": "deny"}},
    }
    team.configure(**settings.get(case, {}))
    if case in ("not installed", "refused"):
        break_bubblewrap(team, monkeypatch, case)
    ran, found, *committed = team.do(
        call("run", command="true"),
        call("grep", pattern="Read"),
        *committing({"a": "b"}, check="true"),
        login="mallory" if case == "a visitor" else "alice",
    )
    assert (ran.startswith("Unknown tool"), "README.md:1" in found) == (True, True)
    if case != "a visitor":
        assert ("check was not run" in committed[-1], "nothing was run" in team.replies()[0]) == (True, True)


def break_bubblewrap(team, monkeypatch, how):
    folder = team.has_only_programs(monkeypatch, "git", "rm", "du", "chmod")
    if how == "refused":
        (folder / "bwrap").write_text(
            "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n"
        )
        (folder / "bwrap").chmod(0o755)


@pytest.mark.parametrize(
    ("case", "told"),
    [("works", "a command ran in it"), ("not installed", "apt install bubblewrap"), ("refused", "AppArmor")],
)
def test_doctor_tries_the_sandbox_and_names_the_remedy(team, monkeypatch, case, told):
    team.script(call("report_ready"))
    if case != "works":
        break_bubblewrap(team, monkeypatch, case)
    result = team.cli("doctor")
    assert (result.code, told in result.out, "can fetch acme/widgets" in result.out) == (
        int(case != "works"),
        True,
        True,
    )


def test_the_demo_says_so_where_there_is_no_sandbox(team, monkeypatch):
    break_bubblewrap(team, monkeypatch, "not installed")
    monkeypatch.delenv("GHCONV_CONFIG")
    shown = subprocess.run([*GHCONV, "demo"], capture_output=True, text=True, check=True).stdout
    assert (
        "There is no sandbox on this machine" in shown,
        "nothing was run" in shown,
        "is done" in shown,
    ) == (True,) * 3


def test_the_operators_shell_has_the_agents_changes_and_keeps_none_of_its_own(team):
    team.use("write_file", path="a", content="the agent's\n")
    shell = subprocess.run(
        [*GHCONV, "workspace", "shell", "acme/widgets#1"], input=b"cat a; rm a; exit 3", capture_output=True
    )
    assert (shell.returncode, shell.stdout) == (3, b"the agent's\n")
    assert "the agent's" in run(team, "cat a")


def test_a_move_onto_a_file_of_the_same_size_and_age_is_noticed(team):
    team.repo.git.push("main", {"got": "value 1\n", "got.new": "value 2\n"})
    team.do(call("run", command="sleep 1.1"), call("run", command="mv got.new got"), *committing({}))
    assert "-value 1\n+value 2" in team.replies()[0]


def test_the_model_is_told_when_nothing_installs_the_dependencies(team):
    missing, failing = team.do(call("run", command="no-such-runner"), call("run", command="false"))
    assert ("sandbox.setup" in missing, "sandbox.setup" in failing) == (True, False)
    team.sandbox(setup="true")
    assert "sandbox.setup" not in team.use("run", command="no-such-runner")
