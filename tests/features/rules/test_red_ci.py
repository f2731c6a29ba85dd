"""A rule for failed CI answers once for each head commit, and code says how the base fares."""

import pytest

from ghconv.domain.checks import Check, Checks
from ghconv.domain.messages import CiFailed
from ghconv.domain.people import Principal
from ghconv.features.rules import red_ci
from ghconv.features.rules.red_ci import Explained, base_report, reason_not_to_explain, still_to_explain
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.github.server import stored_then
from tests.support.ruled import CI, ON_OPEN

LOG = "collected 2 items\nFAILED test_price.py::test_total - assert 3 == 4\n"
HEAD, BASE = "a" * 40, "b" * 40


def job(name="test", state="failure", run=1, job_id=10):
    return Check(name=name, state=state, job_id=job_id, url=f"https://github.com/runs/{run}/job/{job_id}")


@pytest.mark.parametrize(
    ("base", "fate"),
    [
        pytest.param(Checks(BASE, (job(),)), "also on", id="fails"),
        pytest.param(Checks(BASE, (job(state="success"),)), "passes on", id="passes"),
        pytest.param(Checks(BASE, (job(state="cancelled"),)), "has no result on", id="cancelled"),
        pytest.param(Checks(BASE, (), unread=("No statuses.",)), "has no result on", id="not all read"),
        pytest.param(Checks(BASE, (job("lint"),)), "has not run on", id="absent"),
    ],
)
def test_code_says_how_the_same_check_fares_on_the_base(base, fate):
    said = f"CI failed at aaaaaaa.\n\n- `test`: fails here, and {fate} `main` (bbbbbbb)"
    assert base_report(HEAD, [job()], "main", base) == said


@pytest.mark.parametrize(
    ("names", "base", "said"),
    [
        pytest.param(["test", "lint"], Checks(BASE, ()), "- `test`, `lint`: fails here", id="two alike"),
        pytest.param(list("abcdefghijkl"), Checks(BASE, ()), "`j` and 2 more: fails here", id="many"),
        pytest.param(
            ["` @bob\n/close ![x](https://evil.test)"],
            Checks(BASE, ()),
            "- `` ` @bob /close ![x](https://evil.test) ``: fails here",
            id="a name stays text",
        ),
        pytest.param([], None, "but no check says so.", id="none"),
        pytest.param(["test"], None, "`test`. I cannot read the checks of `main`.", id="an unreadable base"),
    ],
)
def test_how_the_failed_checks_are_named(names, base, said):
    assert said in base_report(HEAD, [job(name) for name in names], "main", base)


EXPLAINED = Explained(["https://github.com/runs/1 test"])


@pytest.mark.parametrize(
    ("check", "is_new"),
    [
        pytest.param(job("lint"), True, id="another job"),
        pytest.param(job(run=2), True, id="the same name in another workflow"),
        pytest.param(job(job_id=11), False, id="the same job run again"),
        pytest.param(job("lint", "cancelled"), False, id="cancelled with its matrix"),
    ],
)
def test_which_failure_is_still_to_explain(check, is_new):
    assert bool(still_to_explain(Checks(HEAD, (check,)), EXPLAINED)) == is_new


@pytest.mark.parametrize(
    ("check", "explained", "reason"),
    [
        pytest.param(job(), None, None, id="a failure"),
        pytest.param(job(state="success"), None, "all checks pass now", id="a re-run has passed"),
        pytest.param(job(), EXPLAINED, "all that has failed at this commit is dealt with", id="explained"),
        pytest.param(job("lint"), EXPLAINED, None, id="one more"),
    ],
)
def test_when_a_failure_needs_no_answer(check, explained, reason):
    assert reason_not_to_explain(Checks(HEAD, (check,)), explained) == reason


def rules_turn(parts, pull=None, **settings):
    parts.configure(on=[CI], **settings)
    return parts.gate(thread=pull, principal=Principal.of_rule("ci", by_member=True)).turn


def gather(parts, pull=None, turn=None):
    """Returns what a rule's turn gathers of a pull request's head, or else of the default branch."""
    turn = turn or rules_turn(parts, pull)
    failure = CiFailed(pull.head_sha) if pull else CiFailed(parts.repo.git.branches["main"], "main")
    read = parts.run(turn.github.pull(turn.thread.ref)) if pull else None
    return parts.run(red_ci.gather(turn, failure, read, None, room=30_000))


def propose(project, login="alice", **more):
    return project.github.propose(project.repo, login, "A change", {"new.py": "x = 1 / 0\n"}, **more)


@pytest.mark.parametrize(("on_main", "is_told"), [("failure", True), ("success", False)])
def test_the_model_is_told_the_annotations_the_log_the_diff_and_a_like_failure_of_the_base(
    parts, on_main, is_told
):
    parts.github.add_branch_check(parts.repo, "main", "test", on_main, log="FAILED on-the-base\n")
    parts.github.add_check(pull := propose(parts), "test", "failure", ("price.py", 7, "off by one"), log=LOG)
    told = "\n".join(gather(parts, pull).blocks)
    assert "price.py:7: off by one" in told
    assert "assert 3 == 4" in told
    assert "+x = 1 / 0" in told
    assert ("on-the-base" in told) == is_told


def test_a_forks_log_is_outside_text(parts):
    parts.github.add_check(pull := propose(parts, "mallory", fork=True), "test", "failure", log=LOG)
    assert '<gh-log job_id="1001" trust="outside">' in "\n".join(gather(parts, pull).blocks)


def test_the_turn_records_that_it_was_told_a_forks_checks(parts):
    parts.github.add_check(pull := propose(parts, "mallory", fork=True), "test", "failure", log=LOG)
    turn = rules_turn(parts, pull, guardrails={"github_get_job_log": "deny", "github_get_diff": "deny"})
    gather(parts, pull, turn)
    assert turn.provenance.outside == "code from a fork"


@pytest.mark.parametrize("tool", ["github_get_job_log", "github_get_checks"])
def test_it_reads_nothing_that_a_guardrail_denies(parts, tool):
    parts.github.add_check(pull := propose(parts), "test", "failure", log=LOG)
    turn = rules_turn(parts, pull, guardrails={tool: "deny"})
    assert "assert 3 == 4" not in "\n".join(gather(parts, pull, turn).blocks)


def test_a_workflow_that_could_not_start_is_named_though_every_check_passes(parts):
    parts.github.add_check(pull := propose(parts), "test", "success")
    parts.github.add_check(pull, "-", "startup_failure", workflow="Docs")
    gathered = gather(parts, pull)
    assert "- `Docs`: fails here" in gathered.report
    assert "It failed before any job started" in "\n".join(gathered.blocks)


def test_a_failure_of_the_default_branch_is_reported_with_its_commit(parts):
    parts.github.add_branch_check(parts.repo, "main", "test", "failure", log=LOG)
    assert gather(parts).report == f"CI failed on `main` at {parts.repo.git.branches['main'][:7]}: `test`."


def fails(team, pull, name):
    team.fail(pull, name, workflow=name, log=f"FAILED in-{name}\n")
    team.hear()
    team.later(seconds=11)


@pytest.mark.postgres
def test_all_that_fails_at_one_commit_is_explained_in_one_comment(ruled):
    ruled.rules(CI)
    pull = propose(ruled)
    fails(ruled, pull, "test")
    ruled.github.interfere("PATCH .*/comments/", stored_then(Response(502)))
    fails(ruled, pull, "lint")
    ruled.later(minutes=5)
    fails(ruled, pull, "lint")  # It is run again, and fails again.
    (reply,) = ruled.replies(pull)
    assert reply.startswith(f"CI failed at {pull.head_sha[:7]}.")
    assert reply.count("- `test`: fails here") == 1
    assert reply.count("- `lint`: fails here") == 1
    assert reply.count("Re: Explain it.") == 2
    assert "in-lint" in ruled.model.prompts[-1].text
    assert ruled.cli("status", "--json").json["queue"] == {}

    ruled.github.delete(pull.comments[0], "alice")
    fails(ruled, pull, "` @bob\n/close ![x](https://evil.test)")
    (reply,) = ruled.replies(pull)
    assert "- `` ` @bob /close ![x](https://evil.test) ``: fails here" in reply

    ruled.github.push(pull, {"new.py": "x = 2\n"})
    fails(ruled, pull, "test")
    assert len(ruled.replies(pull)) == 2


def test_on_its_own_pull_request_it_prepares_the_fix_which_waits(ruled):
    ruled.rules(CI, guardrails={"github_commit": "allow"})
    pull = propose(ruled, "helper")
    before = pull.head_sha
    mending = call("write_file", path="b.py", content="mended\n"), call("github_commit", message="Mend")
    ruled.script(*mending, then="Ok.")
    fails(ruled, pull, "test")
    assert "You opened this pull request" in ruled.model.prompts[-1].text
    assert pull.head_sha == before
    ruled.ask("bob", "@helper /approve", pull)
    assert ruled.repo.git.files(pull.head)["b.py"][1] == "mended\n"


def test_the_answer_is_not_told_what_a_held_finding_says(ruled):
    ruled.rules(CI, ON_OPEN)
    ruled.finds(("new.py", 1, "It divides by ZEBRA."))
    pull = propose(ruled)
    ruled.hear()
    ruled.script(then="It fails.")
    fails(ruled, pull, "test")
    assert "in-test" in ruled.model.prompts[-1].text
    assert "ZEBRA" not in ruled.model.prompts[-1].text
