"""`run_online` runs what was shown, with a network, and its work tree then has the files and the install."""

import shutil

import pytest

from ghconv.features.approvals.decisions import Approvals
from ghconv.features.coding.situation import situation_of
from ghconv.practice.model import call
from tests.support.coding import bash, commit, committed, edit, propose, write
from tests.support.registry import Registry

pytestmark = pytest.mark.postgres

FILES = {
    "requirements.txt": "1\n",
    "deps.lock": "1\n",
    "test.sh": "grep new .venv/lib\n",
    ".gitignore": "*.log\n",
}
LOCK = "cp requirements.txt deps.lock"
UPGRADE = edit("1", "2", "requirements.txt")


def online(command):
    return call("run_online", command=command)


@pytest.fixture
def index():
    with Registry() as index:
        index.files |= {"/1": b"old\n", "/2": b"new\n"}
        yield index


@pytest.fixture
def project(boxed, index):
    """Its `setup` downloads the version that its lock file names."""
    boxed.repo.git.push("main", FILES)
    boxed.setup = f"mkdir -p .venv && curl -fsS {index.origin}/$(cat deps.lock) > .venv/lib"
    boxed.sandbox(setup=boxed.setup, hosts=[index.host])
    return boxed


def next_turn(project, thread=None):
    """Begins a turn, and returns what it is told of its work tree."""
    with project.turn(thread=thread) as gate:
        return project.run(situation_of(gate.turn))


def upgraded(project, command=LOCK):
    project.do(UPGRADE, online(command))
    project.approve_all()
    return next_turn(project)


def lose_the_cache(project):
    shutil.rmtree(project.state / "workspace")


def test_it_waits_and_shows_the_command_and_the_changes(project, index):
    _, told = project.do(UPGRADE, online(LOCK))
    assert "waiting for a person's approval, because the guardrails say so. End your turn now" in told
    assert f"command: {LOCK}" in project.shown()
    assert "changes that nobody has seen: requirements.txt" in project.shown()
    assert "-1\n+2" in project.shown()
    assert not index.asked


def test_a_command_that_only_locks_is_tested_with_what_the_new_lock_installs(project):
    assert "What run_online changed is in your work tree." in upgraded(project)
    ran, checked = project.do(bash("sh test.sh"), commit("Upgrade", check="sh test.sh", tests=["test.sh"]))
    assert "new\n[Exit status 0.]\n</gh-run>" in ran
    assert "It fails without this change, and passes with it." in checked
    assert "this passed with exit status 0." in project.shown()
    assert "Its dependencies come from `run_online`, for this work tree alone." in project.shown()
    assert f"This is what `run_online` ran.\n\n```text\n$ {LOCK}\n" in project.shown()
    project.approve_all()
    assert committed(project)["deps.lock"] == b"2\n"
    assert "Exit status 0" in project.use("run", command="sh test.sh")


def test_without_a_setup_the_command_is_the_install(boxed, index):
    boxed.repo.git.push("main", FILES)
    boxed.sandbox(hosts=[index.host])
    upgraded(boxed, f"mkdir .venv; curl -fsS {index.origin}/2 > .venv/lib")
    boxed.do(commit("Upgrade", check="sh test.sh"))
    assert "this passed with exit status 0." in boxed.shown()
    lose_the_cache(boxed)
    boxed.do(write("x\n"), commit("More", check="true"))
    assert (
        "not a plain pass. A fresh clone may end otherwise: what `run_online` had installed" in boxed.shown()
    )


def test_it_runs_on_the_bytes_that_were_shown_and_on_nothing_left_over(project):
    left_over = bash("echo x > ~/.bashrc; echo x > run.log; echo x > .venv/planted")
    project.do(
        left_over, write("shown\n"), online("cat a > saw; ls -A ~ run.log .venv >> saw 2>/dev/null; true")
    )
    project.do(edit("shown", "later"))
    project.approve_all()
    next_turn(project)
    assert "\nshown\n.venv:\nlib\n\n/sandbox/home:\nlater\n" in project.use("run", command="cat saw a")


def test_another_work_tree_gets_nothing_of_it(project):
    upgraded(project)
    other = project.github.open(project.repo, "alice", "Other")
    next_turn(project, other)
    *_, ran = project.do(UPGRADE, edit("1", "2", "deps.lock"), bash("cat .venv/lib"), thread=other)
    assert "old\n" in ran
    assert "Only run_online has a network" in ran


def test_a_lost_install_is_said_and_gives_no_plain_pass(project):
    upgraded(project)
    lose_the_cache(project)
    ran, _ = project.do(bash("cat deps.lock .venv/lib"), commit("Upgrade", check="true"))
    assert "2\nold\n" in ran
    assert "Note: what `run_online` had installed is not there any more." in ran
    assert "Only run_online has a network" in ran
    assert "not a plain pass" in project.shown()
    assert "what `run_online` had installed is not there any more" in project.shown()


@pytest.mark.parametrize(
    ("calls", "doubt"),
    [
        pytest.param(
            [online("echo new > .venv/lib")],
            "`run_online` has installed something that no manifest records",
            id="in no manifest",
        ),
        pytest.param(
            [online("rm .venv/lib")],
            "`run_online` has installed something that no manifest records",
            id="removed, though a manifest has it",
        ),
        pytest.param(
            [online("echo 3 > deps.lock")],
            "with these manifests, `setup` failed",
            id="setup fails afterwards",
        ),
    ],
)
def test_an_install_that_a_fresh_clone_would_lack_gives_no_plain_pass(project, calls, doubt):
    project.do(*calls)
    project.approve_all()
    next_turn(project)
    project.do(write("x\n"), commit("Change", check="true"))
    assert f"not a plain pass. A fresh clone may end otherwise: {doubt}" in project.shown()


@pytest.mark.parametrize(
    "calls",
    [
        pytest.param([online("echo 2 > deps.lock; echo x > .venv/extra")], id="changed by the command"),
        pytest.param(
            [edit("1", "2", "deps.lock"), online("echo newest > .venv/lib; echo x > .venv/extra")],
            id="changed before it",
        ),
    ],
)
def test_other_manifests_get_what_they_name_and_nothing_else_that_was_installed(project, calls):
    project.configure(guardrails={"run_online": "allow"})
    *_, told, ran = project.do(*calls, bash("ls .venv; cat .venv/lib"))
    assert "\nlib\nnew\n[Exit" in ran
    assert "Whatever else the command had installed is gone." in told


def test_what_setup_has_built_is_built_again_if_the_command_changes_its_source(boxed):
    boxed.repo.git.push("main", {"code.c": "good\n", ".gitignore": "out\n"})
    boxed.sandbox(setup="cat *.c > out")
    boxed.do(online("echo bad > code.c"))
    boxed.approve_all()
    next_turn(boxed)
    _, checked = boxed.do(write("x\n"), commit("Break", check="grep good out"))
    assert "Exit status 1" in checked


def test_of_two_that_end_before_the_next_turn_the_later_install_is_used(project):
    project.do(online("echo first > .venv/which"))
    (first,) = project.waiting()
    app = project.app
    approved = project.run(Approvals(app.database).decide(app.settings, first.id, approve=True))
    project.do(online("echo second > .venv/which"))
    project.run(app.services.outbox.send(approved))
    project.approve_all()
    next_turn(project)
    assert "\nsecond\n[Exit" in project.use("run", command="cat .venv/which")
    assert len(list(project.state.glob("workspace/*/online-*"))) == 1


def test_a_manifest_that_changes_afterwards_gives_no_plain_pass(project):
    upgraded(project)
    _, checked = project.do(edit("2", "3", "requirements.txt"), commit("Upgrade", check="sh test.sh"))
    assert "not a plain pass: the dependencies were installed for another version of `requirements" in checked
    assert "Only run_online has a network" in checked


def test_what_is_built_from_source_that_has_changed_since_gives_no_plain_pass(boxed):
    boxed.repo.git.push("main", {"code.c": "good\n", ".gitignore": "out\n"})
    boxed.do(online("cat code.c > out"))
    boxed.approve_all()
    next_turn(boxed)
    boxed.do(edit("good", "bad", "code.c"), commit("Break", check="grep good out"))
    assert "may end otherwise: `run_online` built `out` from other source" in boxed.shown()


def test_its_changes_are_dropped_whole_if_one_of_its_files_was_changed_meanwhile(project):
    project.do(UPGRADE, online(f"{LOCK}; echo x > more"))
    project.do(edit("1", "mine", "deps.lock"))
    project.approve_all()
    assert "is dropped, since some of the same files were changed meanwhile" in next_turn(project)
    assert "mine\ncat: more: No such file" in project.use("run", command="cat deps.lock more")
    assert "run_online" not in next_turn(project)


def test_changes_that_run_could_not_make_are_undone(project):
    project.do(online("mkdir .github; echo x > .github/ci.yml; echo x > fine"))
    (asked,) = project.waiting()
    assert project.approve(asked) == "done: it ended with exit status 0, and changed 1 file"
    next_turn(project)
    assert "\n?? fine\n[" in project.use("run", command="git status --short; ls .github 2>/dev/null")


def test_what_setup_changes_or_leaves_is_no_change_of_the_agents(project):
    project.sandbox(setup="echo more >> test.sh; mkdir -p made; echo x > made/file")
    upgraded(project)
    assert "\n M deps.lock\n M requirements.txt\nx\n" in project.use(
        "run", command="git status --short; cat made/file"
    )


def test_a_command_that_meets_a_limit_leaves_nothing(project):
    project.sandbox(seconds=0.3)
    project.do(online("echo x > made; sleep 5"))
    assert project.approve_all() == "failed: it was stopped, since it took over 0.3 s. Nothing of it is kept"
    assert "uncommitted" not in next_turn(project)
    assert not list(project.state.glob("workspace/*/online-*"))


def test_it_reaches_no_host_that_setup_could_not(boxed, index):
    boxed.configure(guardrails={"run_online": "allow"})
    told = boxed.use("run_online", command=f"curl -fsS {index.origin}/1")
    assert f"{index.host} is not public, and is not in sandbox.hosts." in told
    assert not index.asked


def test_with_no_approval_needed_it_runs_within_the_turn_and_is_outside_text(project):
    project.configure(guardrails={"run_online": "allow", "github_commit": "allow"})
    _, told, ran, committing = project.do(
        UPGRADE, online(f"{LOCK}; echo hi"), bash("sh test.sh"), commit("Up")
    )
    assert told.startswith("Done: it ended with exit status 0, and changed 1 file")
    assert "It printed:\nhi" in told
    assert 'trust="outside"' in ran
    assert "Exit status 0" in ran
    assert "this session has read outside text (a result of run_online)" in committing


def test_after_private_text_it_waits_whatever_the_guardrails_say(boxed):
    boxed.repo.private = True
    boxed.github.add_repo("acme/secrets", **boxed.people).private = True
    boxed.configure(guardrails={"run_online": "allow"}, shares=["acme/secrets"])
    _, told = boxed.do(call("github_get_file", repo="acme/secrets", path="README.md"), online("true"))
    assert "because it could carry private text out to the network" in told


def test_a_call_that_is_made_again_after_a_crash_does_not_run_again(project, index):
    project.configure(guardrails={"run_online": "allow"})
    task, arguments = (
        project.task("alice", None),
        {"command": f"curl -s {index.origin}/2; echo x >> a; false"},
    )
    for _ in range(2):
        with project.turn(task=task) as gate:
            told = project.run(gate.call(gate.tools["run_online"], arguments, call_id="one", room=5000))
        assert told.startswith("Failed: it ended with exit status 1, and changed 1 file")
    assert [request.path for request in index.asked].count("/2") == 1


def test_a_turn_that_runs_meanwhile_keeps_its_changes_and_loses_none_of_the_commands(project):
    project.do(UPGRADE, online(LOCK))
    with project.turn() as gate:
        project.through(gate, "write_file", path="a", content="before\n")
        project.approve_all()
        project.through(gate, "write_file", path="b", content="after\n")
    next_turn(project)
    assert "\nbefore\nafter\n2\n" in project.use("run", command="cat a b deps.lock")


def test_a_later_one_takes_the_place_of_one_that_waits(project):
    project.do(online("echo first"))
    project.do(online("echo second"))
    assert [effect.operation.command for effect in project.waiting()] == ["echo second"]


def test_commits_that_a_guardrail_let_through_are_shown_and_approved_ones_are_not(project):
    project.do(write("approved\n", "one"), commit("One"))
    project.approve_all()
    project.needs_no_approval()
    project.do(write("pushed unseen\n", "two"), commit("Two"), write("x\n", "three"), online("true"))
    assert "changes that nobody has seen: three (new), two (new)\n" in project.shown()
    assert "+pushed unseen" in project.shown()


def test_a_commit_that_was_pushed_unseen_is_shown_even_where_the_work_tree_undoes_it(project):
    project.needs_no_approval()
    project.do(edit("1", "3", "deps.lock"), commit("Three"), edit("3", "1", "deps.lock"), online("true"))
    assert "-1\n+3" in project.shown()
    assert "-3\n+1" in project.shown()


@pytest.mark.parametrize(("is_approved", "installed"), [(True, "new"), (False, "old")])
def test_setup_runs_on_a_commit_that_an_approved_command_has_shown(project, is_approved, installed):
    project.needs_no_approval()
    project.do(edit("1", "2", "deps.lock"), commit("Two"), online("true"))
    if is_approved:
        project.approve_all()
    other = project.github.open(project.repo, "alice", "Other")
    _, ran = project.do(call("checkout", ref="ghconv/fix"), bash("cat .venv/lib"), thread=other)
    assert f"\n{installed}\n[Exit" in ran


def test_a_merge_of_the_default_branch_is_left_out_of_what_is_shown(project):
    pull = propose(project, "alice")
    project.repo.git.push("main", {"theirs": "x\n"})
    project.do(call("git_merge", ref="main"), online("cat theirs"), thread=pull)
    assert "changes that nobody has seen: none" in project.shown()
    assert project.approve_all().startswith("done")


def test_a_forks_code_runs_only_where_that_is_allowed_and_is_shown_whole(project):
    pull = propose(project, "mallory", fork=True)
    assert "sandbox.forks does not let" in project.use("run_online", thread=pull, command="true")
    project.sandbox(forks=True)
    project.do(online("true"), thread=pull)
    assert "changes that nobody has seen: new.py (new)" in project.shown()
    project.sandbox(forks=False)
    assert "failed: this code is on no branch here, and sandbox.forks" in project.approve_all()


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"sandbox": {"enabled": False}}, "there is no sandbox here"),
        ({"guardrails": {"run": "deny"}}, "deny run"),
    ],
)
def test_the_settings_at_the_time_of_the_run_count(project, index, settings, why):
    project.do(online("true"))
    project.configure(**settings)
    assert why in project.approve_all()
    assert not index.asked


@pytest.mark.parametrize(
    ("command", "why"),
    [(" ", "a command must have 1 to"), ("true\n" * 30, "must fit in 20 short lines")],
    ids=["blank", "long"],
)
def test_a_command_that_cannot_be_shown_or_run_is_refused_at_once(project, command, why):
    assert why in project.use("run_online", command=command)


def test_run_points_to_it_when_the_network_is_missing_unless_it_is_denied(boxed):
    lacking = "echo 'curl: (6) Could not resolve host: x'; false"
    assert "Only run_online has a network" in boxed.use("run", command=lacking)
    boxed.configure(guardrails={"run_online": "deny"})
    assert "run_online" not in boxed.use("run", command=lacking)
