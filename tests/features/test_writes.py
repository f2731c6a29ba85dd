"""Each tool's write is made once, whatever fault or kill it meets."""

import pytest

from ghconv.practice.loopback import HANG_UP, Response
from ghconv.practice.model import call
from standins.github.server import stored_then
from standins.model import together
from tests.support.coding import COMMIT, edit
from tests.support.models import in_order

WRITES = {
    "issue": (call("github_create_issue", title="New"), "POST .*/issues$", lambda repo: repo.threads[2:]),
    "comment": (
        call("github_add_comment", number=2, body="Hi"),
        "POST .*/2/comments",
        lambda repo: repo.threads[1].comments,
    ),
    "commit": (
        together(edit("me", "us", "README.md"), COMMIT),
        "POST .*/graphql",
        lambda repo: [*repo.git.history("ghconv/fix")][:-1],
    ),
    "pull": (
        call("github_create_pull_request", head="work", title="New"),
        "POST .*/pulls",
        lambda repo: repo.threads[2:],
    ),
}
"""The calls of each write, the request that makes it, and a function that lists what it has made."""
FAULTS = {
    "after": stored_then(Response(500)),
    "before": Response(502),
    "limit": Response(429, headers={"Retry-After": "1"}),
}


def prepare(project):
    project.configure(guardrails={"github_commit": "allow", "github_create_pull_request": "allow"})
    project.github.open(project.repo, "bob", "Another")
    project.repo.git.push("work", {"a": "b"})


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_write_that_meets_a_fault_is_made_once(worker, write, fault):
    calls, request, made = WRITES[write]
    prepare(worker)
    worker.github.take_hooks()
    worker.github.interfere(request, FAULTS[fault])
    worker.turn(calls)
    worker.wait(seconds=61)
    assert len(made(worker.repo)) == 1
    assert len(worker.replies()) == 1
    assert worker.results[-1].startswith("Done: http")
    assert "Denied" not in "".join(worker.results)


def test_the_model_is_not_asked_again_for_a_write_that_met_a_fault(team, later):
    calls, request, _ = WRITES["issue"]
    team.github.interfere(request, FAULTS["after"])
    in_order(team, calls, "Done.")
    team.ask("alice", "@helper go")
    later(seconds=61)
    team.work()
    assert len(team.model.prompts) == 2
    assert team.model.prompts[-1].results[0].startswith("Done: http")


@pytest.mark.slow
@pytest.mark.parametrize("write", WRITES)
def test_a_write_is_not_repeated_after_a_kill(team, write):
    calls, request, made = WRITES[write]
    prepare(team)
    team.configure(resend_after=0)
    team.cli("sweep")

    def kill_once_it_is_made(proceed):
        proceed()
        child.process.kill()
        return HANG_UP

    team.github.interfere(request, kill_once_it_is_made)
    in_order(team, calls, "Done.")
    team.say("alice", "@helper go")
    with team.start("sweep") as child:
        assert child.process.wait(60) < 0
    assert team.cli("sweep").code == 0
    assert len(made(team.repo)) == 1
    assert len(team.replies()) == 1
    assert len(team.model.prompts) == 2
