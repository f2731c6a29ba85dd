"""The whole bot pushes an approved series exactly once, or says why the forge will not take it."""

import signal

import pytest

from ghconv.practice.loopback import HANG_UP, Response
from standins.github.server import stored_then
from tests.support.coding import COMMIT, THREE, committed, edit, subjects, write
from tests.support.team import committing

WORKFLOW, PUSH, MUTATION = ".github/workflows/ci.yml", "git-receive-pack$", "createCommitOnBranch"


def let_pass(team, count, request, mutation=""):
    team.github.interfere(request, lambda proceed: proceed(), times=count, mutation=mutation)


def check_that_all_three_arrived_once_and_signed(team):
    git = team.repo.git
    assert subjects(team) == ["One", "Two", "Three"]
    assert committed(team) == {"a": b"3\n", "b": b"2\n"}
    assert {commit.sha for commit in git.history("ghconv/fix") if commit.parent} <= git.signed
    assert sorted(git.bare.ref_names()) == ["refs/heads/ghconv/fix", "refs/heads/main"]
    assert team.replies()[-1].count("the last of 3 commits") == 1


@pytest.mark.parametrize(
    ("before", "fault"),
    [
        pytest.param(0, stored_then(HANG_UP), id="the first answer is lost", marks=pytest.mark.slow),
        pytest.param(1, stored_then(HANG_UP), id="the second answer is lost"),
        pytest.param(2, stored_then(HANG_UP), id="the last answer is lost", marks=pytest.mark.slow),
        pytest.param(1, Response(502), id="the second does not arrive", marks=pytest.mark.slow),
        pytest.param(
            1, Response(429, headers={"Retry-After": "60"}), id="a rate limit", marks=pytest.mark.slow
        ),
    ],
)
def test_a_tokens_series_that_breaks_off_is_finished(team, later, before, fault):
    team.do(*THREE)
    let_pass(team, before, "graphql", MUTATION)
    team.github.interfere("graphql", fault, mutation=MUTATION)
    team.approve_all()
    assert "the last of 3 commits" not in team.replies()[-1]
    later(minutes=5)
    team.work()
    check_that_all_three_arrived_once_and_signed(team)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("as_app", "before", "request_line", "mutation"),
    [
        pytest.param(False, 0, PUSH, "", id="a token has made the branch"),
        pytest.param(False, 0, "graphql", MUTATION, id="a token has made the first commit"),
        pytest.param(False, 2, "graphql", MUTATION, id="a token has made the last commit"),
        pytest.param(True, 0, PUSH, "", id="an App has uploaded"),
        pytest.param(True, 0, "POST .*/git/commits", "", id="an App has made the first commit"),
        pytest.param(True, 1, PUSH, "", id="an App has moved the branch"),
    ],
)
def test_after_a_kill_a_series_is_finished_and_leaves_no_temporary_ref(
    team, as_app, before, request_line, mutation
):
    def kill(proceed):
        proceed()
        child.process.kill()
        return HANG_UP

    if as_app:
        team.become_an_app()
    team.configure(resend_after=0)
    team.cli("sweep")
    team.do(*THREE)
    let_pass(team, before, request_line, mutation)
    team.github.interfere(request_line, kill, mutation=mutation)
    team.say("bob", f"@helper /approve {team.approvals()[0]['id']}")
    with team.start("sweep") as child:
        assert child.process.wait(60) == -signal.SIGKILL, child.output
    assert team.cli("sweep").code == 0
    check_that_all_three_arrived_once_and_signed(team)


@pytest.mark.slow
def test_the_rest_of_a_series_goes_on_top_of_a_push_that_came_between(team, later):
    team.do(*THREE)
    team.github.interfere("graphql", stored_then(HANG_UP), mutation=MUTATION)
    team.approve_all()
    team.repo.git.push("ghconv/fix", {"c": "theirs\n"}, message="Theirs")
    later(minutes=5)
    team.work()
    assert subjects(team) == ["One", "Theirs", "Two", "Three"]
    assert committed(team) == {"a": b"3\n", "b": b"2\n", "c": b"theirs\n"}


@pytest.mark.slow
def test_a_series_whose_rest_is_refused_says_how_much_of_it_was_made(team, later):
    team.do(*THREE)
    team.github.interfere("graphql", stored_then(HANG_UP), mutation=MUTATION)
    team.approve_all()
    team.github.interfere("graphql", Response(403), mutation=MUTATION)
    team.github.interfere(PUSH, Response(403))
    later(minutes=5)
    team.work()
    assert "only 1 of its 3 commits were made" in team.replies()[-1]
    assert subjects(team) == ["One"]


@pytest.mark.slow
def test_where_commits_must_be_signed_a_series_waits_for_graphql_to_come_back(team, later):
    team.repo.rules["*"] = ["required_signatures"]
    team.do(*THREE)
    team.github.interfere("graphql", Response(502), mutation=MUTATION)
    team.approve_all()
    later(minutes=5)
    team.work()
    check_that_all_three_arrived_once_and_signed(team)


@pytest.mark.parametrize("as_app", [pytest.param(False, marks=pytest.mark.slow), True], ids=["token", "App"])
def test_a_workflow_that_changed_while_a_commit_waited_is_named_and_asking_again_helps(team, as_app):
    git = team.repo.git
    git.push("main", {WORKFLOW: "first", "a": "one\n"})
    if as_app:
        team.become_an_app()
    else:
        rights = dict.fromkeys(["contents", "issues", "pull_requests"], "write")
        team.configure(token=team.github.add_fine_grained_token("helper", **rights))
    team.do(edit("one", "two"), COMMIT)
    git.push("main", {WORKFLOW: "second"})
    told = team.approve_all()
    assert "These commits change no workflow, but one has changed in the repository" in told
    assert "Ask for it again" in told
    assert "grant" not in told
    assert git.bare.ref_names() == ["refs/heads/main"]
    team.do(COMMIT)
    assert "is done" in team.approve_all()
    assert git.at("ghconv/fix").parent == git.branches["main"]
    assert committed(team) == {WORKFLOW: b"second", "a": b"two\n"}


def test_a_ruleset_for_names_is_named_before_approval_and_branch_prefix_mends_that(team):
    team.repo.rules["ghconv/*"] = ["creation"]
    told = team.do(write("x\n"), COMMIT)[-1]
    assert "a ruleset restricts who may make a branch of that name" in told
    assert "branch_prefix" in told
    assert team.approvals() == []
    team.configure(branch_prefix="bot/")
    team.do(*committing({}, "bot/fix"))
    assert "is done" in team.approve_all()
    assert committed(team, "bot/fix") == {"a": b"x\n"}


def test_a_ruleset_that_the_bot_may_bypass_holds_up_nothing(coder):
    coder.repo.rules["ghconv/*"] = ["creation"]
    coder.repo.bypassing.add("helper")
    coder.do(write("x\n"), COMMIT)
    assert coder.approve_all().startswith("done")


def test_a_ruleset_for_names_does_not_hold_up_a_branch_that_exists(coder):
    coder.repo.git.branches["ghconv/fix"] = coder.repo.git.branches["main"]
    coder.repo.rules["ghconv/*"] = ["creation"]
    coder.do(write("x\n"), COMMIT)
    assert coder.approve_all().startswith("done")


def test_a_ruleset_that_was_made_while_a_commit_waited_is_named_afterwards(coder):
    coder.do(write("x\n"), COMMIT)
    coder.repo.rules["ghconv/*"] = ["branch_name_pattern"]
    assert "Set branch_prefix" in coder.approve_all()


def test_a_commit_that_needs_no_approval_learns_of_a_ruleset_from_its_push(coder):
    coder.needs_no_approval()
    coder.repo.rules["ghconv/*"] = ["creation"]
    assert "Set branch_prefix" in coder.do(write("x\n"), COMMIT)[-1]
