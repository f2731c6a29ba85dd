"""A command runs on the work tree's files and on no fork's, in a slot, and leaves nothing that acts."""

import asyncio
import os
import time
from contextlib import contextmanager

import pytest

from ghconv.practice.model import call
from tests.support.coding import bash, edit, inside, write
from tests.workspace.processes import running, sleeper


def test_the_files_on_disk_follow_the_file_tools(boxed):
    *_, listed = boxed.do(
        bash("echo 1 > a; echo 1 > b"),
        call("delete_file", path="a"),
        edit("1", "2", "b"),
        bash("echo 3 >> b; ls; cat b"),
    )
    assert listed.startswith("<gh-run>\nREADME.md\nb\n2\n3\n")


def test_a_repositorys_attributes_convert_no_byte_on_the_way_to_disk_or_back(boxed):
    boxed.repo.git.push("main", {"a": b"$Id$\r\n", ".gitattributes": "* text=auto eol=lf ident\n"})
    assert inside(boxed.use("run", command="touch a; wc -c < a")) == ["6", "[Exit status 0.]"]


@pytest.mark.slow
@pytest.mark.ci
def test_a_move_onto_a_file_of_the_same_size_and_age_is_noticed(boxed):
    boxed.repo.git.push("main", {"got": "value 1\n", "got.new": "value 2\n"})
    *_, changes = boxed.do(bash("sleep 1.1"), bash("mv got.new got"), call("git_show"))
    assert "-value 1\n+value 2" in changes


def test_nothing_that_is_left_behind_acts_on_the_host(boxed):
    (target := boxed.folder / "target").mkdir()
    (target / "secret").write_text("CANARY-file")
    ran = target / "ran"
    config = f'[core]\\nfsmonitor = touch {ran}\\nhooksPath = .\\n[filter "x"]\\nclean = touch {ran}\\n'
    boxed.repo.git.push("main", {"folder/secret": "plain\n"})
    results = boxed.do(
        bash(
            f"for d in . sub; do git init -q $d; printf '{config}' >> $d/.git/config;"
            " echo '* filter=x' > $d/.gitattributes; done; git -C sub -c user.name=a -c user.email=a@b commit"
            f" -qm x --allow-empty; rm -r folder; ln -s {target} folder; ln -s {target}/secret link;"
            " mkdir -p shut/in; mkfifo .gitignore sub/.gitignore;"
            " cp /bin/true suid; chmod 4755 suid; chmod 0 shut"
        ),
        bash("ls -a sub; ls -l suid"),
        *(call("github_get_file", path=path) for path in ("link", "folder/secret")),
        call("grep", pattern="CANARY"),
        write("overwritten", "folder/secret"),
        call("checkout", ref="main", discard=True),
        bash("cat folder/secret"),
    )
    assert ".git\n" not in results[1]
    assert "-rwxr-xr-x" in results[1]
    assert "plain" in results[-1]
    assert "CANARY" not in "".join(results)
    assert {path.name: path.read_text() for path in target.iterdir()} == {"secret": "CANARY-file"}


def test_a_command_sees_no_secret_of_ghconvs_and_nothing_of_another_threads(boxed):
    (tools := boxed.folder / "tools").mkdir()
    (tools / "hello").write_text("a mounted file")
    (tools / "token").write_text(token := boxed.settings["token"])
    (tools / "key").write_text("CANARY-key")
    boxed.configure(token=None, token_file=str(tools / "token"), model_key_file=str(tools / "key"))
    boxed.configure(state_dir=str(tools / "state"))
    boxed.sandbox(mounts=[str(tools)])
    other = boxed.github.open(boxed.repo, "bob", "Another")
    assert "CANARY" in boxed.use("run", thread=other, command="echo CANARY | tee a ~/a /tmp/a /dev/shm/a")
    files = f"{tools}/hello {tools}/token {tools}/key {boxed.folder}/ghconv.toml a ~/a /tmp/a /dev/shm/a"
    # The output is reversed, so that no mask can hide a text that was reached.
    seen = boxed.use("run", command=f"(cat {files}; ls {tools}/state) 2>/dev/null | rev")[::-1]
    assert "a mounted file" in seen
    for hidden in ("CANARY", token, "allowed_repos", "ghconv.db"):
        assert hidden not in seen


def test_a_forks_code_runs_only_if_that_is_allowed_and_its_output_is_outside_text(boxed):
    pull = boxed.github.propose(boxed.repo, "bob", "Add", {"a": "theirs\n"}, fork=True)
    assert "sandbox.forks" in boxed.use("run", thread=pull, command="cat a")
    assert "sandbox.forks" in boxed.do(call("checkout", ref=pull.head_sha), bash("cat a"))[1]
    boxed.configure(repo={"acme/*": {"sandbox": {"forks": True}}})
    assert boxed.use("run", thread=pull, command="cat a").startswith('<gh-run trust="outside">\ntheirs')


@pytest.mark.parametrize(
    ("settings", "command", "told"),
    [
        pytest.param({"seconds": 0.3}, "touch new; sleep 100", "stopped, since it took over", id="time"),
        pytest.param(
            {"disk_mb": 5},
            "for f in a b c; do head -c 2M /dev/zero > $f; done",
            "it used over 5 MB of disk",
            id="too much, too quickly to be watched",
        ),
        pytest.param({}, "mkdir -p $(printf '%0200d/' $(seq 30))", "cannot be measured", id="too deep"),
        pytest.param({}, "touch $(seq 501)", "undone: a work tree can change at most 500 files", id="files"),
    ],
)
def test_a_command_that_passes_a_limit_leaves_no_change(boxed, settings, command, told):
    boxed.sandbox(**settings)
    first, second = boxed.do(bash(command), bash("ls"))
    assert told in first
    assert inside(second) == ["README.md", "[Exit status 0.]"]


def test_only_so_many_commands_run_at_once(boxed):
    boxed.sandbox(at_once=1)
    arguments = {"command": "date +%s.%N; sleep 0.2; date +%s.%N"}

    async def at_once(*gates):
        calls = (gate.call(gate.tools["run"], arguments, call_id="1", room=1000) for gate in gates)
        return await asyncio.gather(*calls)

    with boxed.turn() as one, boxed.turn(thread=boxed.github.open(boxed.repo, "alice", "Another")) as other:
        first, second = sorted(inside(told)[:2] for told in boxed.run(at_once(one, other)))
    assert float(first[1]) <= float(second[0])


@pytest.mark.slow
@pytest.mark.parametrize("at_once", [1, 2])
def test_a_member_does_not_wait_for_the_commands_that_strangers_set_off(sandboxed, at_once):
    team, endless = sandboxed, sleeper()
    team.sandbox(at_once=at_once)
    team.configure(on=[{"name": "try", "event": "issue_opened", "do": "Try it.", "run": True}], concurrency=8)
    team.cli("sweep")
    time.sleep(1)  # A rule counts only what comes in a later second.

    def model(prompt):
        command = endless if prompt.question == "Try it." else "echo for a member"
        return prompt.results[0] if prompt.results else bash(command)

    team.model.script = model
    with team.start("sweep", "--loop", "--interval", "0.2") as child:
        for stranger in ("mallory", "trudy"):
            team.github.open(team.repo, stranger, "It hangs", "Try it.")
        child.until(lambda: len(team.model.prompts) == 2 and running(endless), "both rules to call run")
        team.say("alice", "@helper go")
        child.until(team.replies, "the member's answer")
        assert "for a member" in team.replies()[0]
        child.until(lambda: running(endless), "a rule's command to go on")


def test_the_operators_shell_has_the_agents_changes_and_keeps_none_of_its_own(boxed, cli, tmp_path):
    boxed.do(write("the agent's\n"))
    (tmp_path / "typed").write_text("cat a; rm a; exit 3")
    with (tmp_path / "typed").open() as typed, as_standard_input(typed):
        shell = cli("workspace", "shell", "acme/widgets#1")
    assert shell.code == 3
    assert shell.out == "the agent's\n"
    assert "the agent's" in boxed.use("run", command="cat a")


@contextmanager
def as_standard_input(file):
    before = os.dup(0)
    os.dup2(file.fileno(), 0)
    try:
        yield
    finally:
        os.dup2(before, 0)
        os.close(before)


def test_a_file_that_is_changed_again_at_once_and_keeps_its_size_and_time_is_noticed(boxed):
    boxed.do(*(bash(f"echo {number} > a; touch -d 2020-01-01 a") for number in range(4)))
    assert "+3" in boxed.use("git_show")


def test_a_command_sees_no_file_that_is_neither_ignored_nor_in_the_work_tree(boxed):
    boxed.repo.git.push("main", {".gitignore": "*.log\n*.o\n"})
    made = bash("mkdir out; touch out/a.log a.o")
    *_, listed = boxed.do(made, edit("*.log\n", "", ".gitignore"), bash("git status -s; ls"))
    assert inside(listed) == [" M .gitignore", "README.md", "a.o", "[Exit status 0.]"]
