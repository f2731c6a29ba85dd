"""A job upgrades a dependency: its command waits, and the job goes on in the same work tree."""

import pytest

from ghconv.practice.model import call
from tests.support.coding import bash, committed, propose
from tests.support.jobs import BRANCH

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
