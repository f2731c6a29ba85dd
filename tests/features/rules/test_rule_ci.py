"""A rule for failed CI answers once for each head commit, and code says how the base fares."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.ruled import CI
from tests.support.team import committing

pytestmark = pytest.mark.postgres
LOG = "collected 2 items\nFAILED test_price.py::test_total - assert 3 == 4\n"


def test_each_head_commit_gets_one_answer_from_annotations_and_logs(either_way):
    team = either_way
    team.rules(CI)
    pull = team.propose()
    team.fail(pull, "test", ("price.py", 7, "off by one"), log=LOG)
    team.notice()
    (prompt,) = team.model.prompts
    assert ("price.py:7: off by one" in prompt.text, "assert 3 == 4" in prompt.text) == (True, True)
    assert "+x = 1 / 0" in prompt.text
    team.push(pull, {"new.py": "x = 2\n"})
    team.fail(pull)
    team.notice()
    assert [reply.endswith("Re: Explain it.") for reply in team.replies(pull)] == [True, True]


def test_a_forks_failure_finds_its_pull_request_and_is_outside_text(either_way):
    either_way.rules(CI)
    pull = either_way.propose(login="mallory", fork=True)
    either_way.fail(pull, log=LOG)
    either_way.notice()
    assert len(either_way.replies(pull)) == 1
    assert '<gh-log job_id="1001" trust="outside">' in either_way.model.prompts[0].text


@pytest.mark.parametrize(
    ("on_main", "said"),
    [
        ("failure", "- `test`: fails here, and also on `main`"),
        ("success", "- `test`: fails here, and passes on `main`"),
        ("cancelled", "- `test`: fails here, and has no result on `main`"),
        (None, "- `test`: fails here, and has not run on `main`"),
    ],
)
def test_code_says_how_the_same_check_fares_on_the_base(ruled, on_main, said):
    ruled.rules(CI)
    if on_main:
        ruled.github.add_branch_check(ruled.repo, "main", "test", on_main, log="FAILED on-the-base\n")
    ruled.fail(pull := ruled.propose(), log=LOG)
    ruled.notice()
    (reply,) = ruled.replies(pull)
    assert reply.startswith(f"CI failed at {pull.head_sha[:7]}.\n\n{said} (")
    assert ("on-the-base" in ruled.model.prompts[0].text) == (on_main == "failure")


def test_a_checks_name_stays_text(ruled):
    ruled.rules(CI)
    ruled.fail(pull := ruled.propose(login="mallory", fork=True), "` @bob\n/close ![x](https://evil.test)")
    ruled.notice()
    assert "- `` ` @bob /close ![x](https://evil.test) ``: fails here" in ruled.replies(pull)[0]


@pytest.mark.parametrize("since", ["a push", "a re-run passed", "it was closed", "it was cancelled"])
def test_a_failure_that_no_longer_matters_gets_no_answer(either_way, since):
    team = either_way
    team.rules(CI)
    pull = team.propose()
    job = team.github.add_check(pull, "test", "cancelled" if since == "it was cancelled" else "failure")
    team.github.finish_workflow(team.repo, job)
    if since == "a push":
        team.github.push(pull, {"new.py": "x = 2\n"})
    elif since == "a re-run passed":
        job.conclusion = "success"
    elif since == "it was closed":
        team.github.set_state(pull, "alice", "closed")
    team.notice()
    assert team.model.prompts == []


@pytest.mark.parametrize("thread", [1, None])
def test_the_default_branchs_failure_is_told_in_the_rules_thread(either_way, thread):
    team = either_way
    team.rules(CI | ({"thread": thread} if thread else {}))
    team.github.finish_workflow(
        team.repo, team.github.add_branch_check(team.repo, "main", "test", "failure", log=LOG)
    )
    team.notice()
    told = f"CI failed on `main` at {team.repo.git.branches['main'][:7]}: `test`.\n\nRe: Explain it."
    assert team.replies() == ([told] if thread else [])


def test_a_forks_branch_that_is_called_main_is_not_the_default_branch(either_way):
    either_way.rules(CI | {"thread": 1})
    pull = either_way.propose(login="mallory", fork=True)
    pull.head = "main"
    either_way.fail(pull)
    either_way.notice()
    assert (either_way.replies(), len(either_way.replies(pull))) == ([], 1)


def test_on_its_own_pull_request_it_prepares_the_fix_which_waits(either_way):
    team = either_way
    team.rules(CI, guardrails={"github_commit": "allow", "github_create_pull_request": "allow"})
    team.do(
        *committing({"a.py": "broken\n"}), call("github_create_pull_request", head="ghconv/fix", title="Fix")
    )
    pull, before = team.repo.threads[-1], team.repo.git.branches["ghconv/fix"]
    team.script(
        call("write_file", path="b.py", content="mended\n"), call("github_commit", message="Mend"), then="Ok."
    )
    team.fail(pull, log=LOG)
    team.notice()
    assert (pull.head_sha, "You opened this pull request" in team.model.prompts[-1].text) == (before, True)
    team.say("bob", "@helper /approve", pull)
    team.notice()
    assert team.repo.git.files("ghconv/fix")["b.py"][1] == "mended\n"


def test_its_own_failing_commits_start_only_a_bounded_chain_if_no_member_speaks(ruled):
    ruled.rules(CI, guardrails={"github_commit": "allow", "github_create_pull_request": "allow"})
    ruled.do(
        *committing({"a.py": "broken\n"}), call("github_create_pull_request", head="ghconv/fix", title="Fix")
    )
    pull = ruled.repo.threads[-1]
    for number in range(5):
        edit = call("write_file", path=f"{number}.py", content="try\n")
        ruled.script(edit, call("github_commit", message="Mend"), then="Ok.")
        ruled.fail(pull)
        ruled.notice()
        for approval in ruled.approvals():
            ruled.cli("approvals", "approve", approval["id"], "--yes")
    assert len(ruled.replies(pull)) == 3


def test_it_reads_no_log_that_a_guardrail_denies(ruled):
    ruled.rules(CI, guardrails={"github_get_job_log": "deny"})
    ruled.fail(ruled.propose(), log=LOG)
    ruled.notice()
    assert "assert 3 == 4" not in ruled.model.prompts[0].text


def test_a_workflow_that_timed_out_is_answered(either_way):
    team = either_way
    team.rules(CI)
    pull = team.propose()
    team.github.finish_workflow(team.repo, team.github.add_check(pull, "test", "timed_out"))
    team.notice()
    assert len(team.replies(pull)) == 1


def test_an_outage_of_actions_delays_no_request_and_loses_no_failure(ruled):
    ruled.transport = "sweep"
    ruled.rules(CI)
    pull = ruled.propose()
    ruled.fail(pull)
    ruled.say("alice", "@helper hello")
    ruled.github.interfere("/actions/runs$", Response(503), times=1000)
    for _ in range(3):
        ruled.later(hours=1)
        assert ruled.cli("sweep").code != 0
    assert (ruled.replies(), ruled.replies(pull)) == (["Re: hello"], [])
    ruled.github.recover()
    ruled.notice()
    assert len(ruled.replies(pull)) == 1


def test_a_failure_that_passed_on_a_rerun_does_not_use_up_the_commits_answer(ruled):
    ruled.rules(CI)
    pull = ruled.propose()
    flaky = ruled.github.add_check(pull, "test", "failure")
    ruled.github.finish_workflow(ruled.repo, flaky)
    flaky.conclusion = "success"
    ruled.notice()
    assert ruled.replies(pull) == []
    for name in ("e2e", "lint"):
        ruled.fail(pull, name, workflow=name)
        ruled.notice()
    assert ["`e2e`" in reply for reply in ruled.replies(pull)] == [True]


def test_a_merge_queue_need_not_be_listed_and_is_no_chain_of_bots(ruled):
    ruled.rules(CI | {"thread": 1})
    for number in range(4):
        ruled.repo.git.push("main", {"a.py": f"{number}\n"})
        job = ruled.github.add_branch_check(ruled.repo, "main", "test", "failure")
        job.actor = ruled.github.user("github-merge-queue[bot]")
        ruled.github.finish_workflow(ruled.repo, job)
        ruled.notice()
    assert len(ruled.replies()) == 4


def test_a_workflow_that_could_not_start_is_answered_though_every_check_passes(either_way):
    team = either_way
    team.rules(CI)
    pull = team.propose()
    team.github.add_check(pull, "test", "success")
    team.github.finish_workflow(
        team.repo, team.github.add_check(pull, "-", "startup_failure", workflow="Docs")
    )
    team.notice()
    (reply,) = team.replies(pull)
    assert "- `Docs`: fails here" in reply
    assert "It failed before any job started" in team.model.prompts[0].text
