"""A job upgrades a dependency: its command waits, and the job goes on in the same work tree."""

import pytest

from ghconv.practice.model import call
from tests.support.coding import bash, committed, propose
from tests.support.jobs import BRANCH, build, commit
from tests.workspace.processes import running, sleeper

ONLINE = call("run_online", command="echo 2 > deps.lock; mkdir .venv; echo new > .venv/lib")


@pytest.fixture
def team(team, can_sandbox):
    team.sandbox()
    return team


def test_the_order_does_not_cover_it_and_the_job_goes_on_once_it_has_run(team):
    team.finish(call("say_plan", plan="Upgrade."), ONLINE)
    assert [row["tool"] for row in team.approvals()] == ["run_online"]

    team.will(
        call("github_commit", message="Upgrade", branch=BRANCH, check="grep new .venv/lib"),
        call("github_create_pull_request", head=BRANCH, title="Upgrade", body="Fixes #1"),
    )
    team.ask("alice", "@helper /approve")
    assert "What run_online changed is in your work tree." in team.last_prompt()
    assert "this passed with exit status 0." in team.replies()[-1]
    assert "outside text (a result of run_online)" in team.replies()[-1]

    team.will()
    team.ask("alice", "@helper /approve")
    assert committed(team) == {"deps.lock": b"2\n"}
    assert "No such file" in team.do(bash("cat .venv/lib"), thread=team.issue)[0]


def test_what_the_job_has_pushed_to_its_askers_branch_is_shown(team):
    pull = propose(team, "alice")
    change = [call("write_file", path="unseen", content="x\n"), call("github_commit", message="Unseen")]
    team.finish(*change, ONLINE, thread=pull, words="and upgrade it")
    assert "Unseen" in team.commits(pull.head)
    assert "changes that nobody has seen: unseen (new)\n" in "".join(team.replies(pull))


def test_stop_denies_it(team):
    team.finish(ONLINE)
    team.ask("alice", "@helper /stop")
    assert not team.approvals()


@pytest.mark.parametrize("is_in_a_later_round", [False, True], ids=["in the build", "after unseen commits"])
def test_once_an_upgrade_is_approved_later_rounds_have_it_and_ask_nobody(team, is_in_a_later_round):
    team.repo.git.push("main", {"deps.lock": "1\n"})
    team.sandbox(setup="mkdir -p .venv; cp deps.lock .venv/lib")
    lock, check = call("run_online", command="echo 2 > deps.lock"), "grep 2 .venv/lib"
    upgrade = [call("github_commit", message="Upgrade", branch=BRANCH, check=check)]
    if is_in_a_later_round:
        team.finish()
        team.will(lock)
        team.ci("failure", log="too old")
        thread = team.pull
    else:
        team.finish(lock)
        upgrade.append(call("github_create_pull_request", head=BRANCH, title="Upgrade", body="Fixes #1"))
        thread = team.issue
    for calls in (upgrade, []):
        team.will(*calls)
        team.ask("alice", "@helper /approve", thread)

    for name in ("one", "two"):
        team.will(*commit({f"{name}.py": "x\n"}, name, check=check))
        team.ci("failure", log=f"{name} is missing")
        assert team.commits()[-1] == name
        assert "2\n[Exit status 0.]" in team.model.prompts[-1].results[-1]
    team.ci("success")
    assert not team.pull.draft


@pytest.mark.parametrize(
    ("decision", "told"), [("deny", "is now denied"), ("approve", "it ended with exit status 1")]
)
def test_the_job_goes_on_once_after_a_denial_or_a_failure(team, decision, told):
    team.finish(call("run_online", command="false"))
    team.will(*build())
    team.ask("alice", f"@helper /{decision}")
    assert told in team.last_prompt()
    assert len(team.job.rounds) == 2
    if decision == "approve":
        team.ask("alice", "@helper /approve")
    team.ci("success")
    assert not team.pull.draft


@pytest.mark.slow
@pytest.mark.machine_clock
def test_stop_ends_the_command_and_finish_takes_the_job_up_again(team):
    sleep = sleeper()
    team.finish(call("run_online", command=f"echo x > made; {sleep}"))
    with team.start("serve", "--port", "0") as serve:
        team.say("alice", "@helper /approve")
        team.deliver(serve)
        serve.until(lambda: running(sleep), "the command")
        team.say("alice", "@helper /stop")
        team.deliver(serve)
        serve.until(lambda: "nothing that it had changed is kept" in "".join(team.replies()), "the reply")
        serve.until(lambda: not running(sleep), "the command's end")
    assert len(team.job.rounds) == 1
    team.finish()
    assert "it was stopped, and nothing that it had changed is kept" in team.last_prompt()
    assert committed(team) == {"fix.py": b"one\n"}
