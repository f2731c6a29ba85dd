"""Tests what a job makes of its pull request's head: when it waits, mends, concludes or gives up."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.jobs import build, commit

pytestmark = pytest.mark.postgres


def status(team, name, state, sha=None):
    team.github.set_status(team.repo, sha or team.pull.head_sha, name, state)
    team.settle()


def test_a_round_waits_until_all_checks_have_ended(team):
    team.finish()
    calls = len(team.model.prompts)
    status(team, "slow", "pending")
    status(team, "quick", "failure")

    assert len(team.model.prompts) == calls

    team.will(*commit({"fix.py": "two\n"}))
    status(team, "slow", "failure")

    assert "the failure of `quick`, `slow`" in team.status_comment()
    assert "reproduce the failure" in team.last_prompt()
    assert len(team.commits()) == 2


def test_a_check_that_the_base_has_is_waited_for_a_little(team, later):
    team.finish()
    status(team, "test", "success", team.repo.git.branches["main"])
    status(team, "licence", "success")

    assert team.pull.draft

    later(minutes=4)
    team.work()

    assert not team.pull.draft


@pytest.mark.parametrize("conclusion", [None, "skipped"])
def test_a_head_on_which_nothing_has_run_is_said_to_be_so_once_and_stays_a_draft(team, later, conclusion):
    team.finish()
    if conclusion:
        team.ci(conclusion)
    for _ in range(2):
        later(minutes=10)
        team.work()

    _, told = team.replies()
    assert "no checks" in told
    assert "green" not in told
    assert team.pull.draft

    team.ci("success", name="late")

    assert not team.pull.draft


def test_a_failure_that_the_base_has_too_is_reported_and_left_alone_until_the_base_is_mended(team, later):
    team.finish()
    calls = len(team.model.prompts)
    team.github.add_branch_check(team.repo, "main", "test", "failure")
    team.ci("failure")

    assert "`test` to be mended on `main`" in team.replies()[-1]
    assert len(team.model.prompts) == calls
    assert team.pull.draft

    team.will(call("git_merge", ref="main"), call("github_commit", message="Merge main"))
    team.github.push_to(team.repo, "main", {"other.py": "mended\n"})
    team.settle()

    assert len(team.model.prompts) == calls, "the base's new head has no result yet"

    team.github.add_branch_check(team.repo, "main", "test", "success")
    later(minutes=10)
    team.work()

    assert "the base failed in this way too" in team.last_prompt()
    assert "Merge main" in team.commits()


def test_checks_that_cannot_be_read_are_not_called_green(team):
    team.finish()
    team.github.interfere("GET .*/status$", Response(403, {"message": "No"}), times=100)
    team.ci("success")

    assert "Commit statuses could not be read" in team.replies()[-1]
    assert team.pull.draft


@pytest.mark.parametrize(
    ("logs", "stops"),
    [
        pytest.param(
            ["FAILED test_a in 0.31s", "FAILED test_a in 0.52s", "FAILED test_a in 1.10s"], True, id="same"
        ),
        pytest.param(["3 FAILED", "2 FAILED", "1 FAILED"], False, id="fewer"),
        pytest.param(["FAILED test_a", "FAILED test_a", "FAILED test_b"], False, id="another"),
    ],
)
def test_it_stops_when_two_rounds_change_nothing_about_the_failures(team, logs, stops):
    team.finish()
    for number, log in enumerate(logs):
        team.will(*commit({f"try{number}.py": "x\n"}))
        team.ci("failure", log=log)

    assert ("two rounds in a row have changed nothing" in team.replies()[-1]) is stops
    assert len(team.commits()) == (3 if stops else 4)


def test_a_model_that_only_says_it_is_green_is_not_believed(team):
    team.finish()
    team.will(then="All checks pass now.")
    team.ci("failure", log="FAILED test_a")

    assert "two rounds in a row have changed nothing" in team.replies()[-1]
    assert team.pull.draft


def test_a_fluke_is_run_again_and_needs_no_commit(team):
    team.finish()
    failed = team.github.add_check(team.pull, "test", "failure", log="Connection reset")
    team.will(call("github_rerun", job_id=failed.id))
    team.github.finish_workflow(team.repo, failed)
    team.settle()

    (again,) = team.repo.check_runs
    assert again.id != failed.id
    assert "waiting for the checks" in team.status_comment()

    again.conclusion = "success"
    team.github.finish_workflow(team.repo, again)
    team.settle()

    assert not team.pull.draft


def test_a_persons_push_is_built_on(team):
    team.finish()
    team.github.push(team.pull, {"theirs.py": "kept\n"}, "bob")
    team.will(*commit({"fix.py": "two\n"}))
    team.ci("failure", log="FAILED")

    assert team.commits() == ["Mend step three", "Change", "Mend it"]
    assert "theirs.py" in team.repo.git.files(team.pull.head)


def test_the_last_word_names_each_test_that_a_round_has_changed_or_deleted(team):
    team.repo.git.push("main", {"tests/test_a.py": "a\n", "src/b.spec.ts": "b\n", "latest.py": "c\n"})
    team.finish()
    edits = (
        call("edit_file", path=path, old=old, new="x")
        for path, old in [("src/b.spec.ts", "b"), ("latest.py", "c")]
    )
    team.will(call("delete_file", path="tests/test_a.py"), *edits, call("github_commit", message="Weaken"))
    team.ci("failure", log="FAILED")
    team.ci("success")

    listed = team.replies()[-1].partition("Test files")[2]
    assert "`tests/test_a.py (deleted)`" in listed
    assert "`src/b.spec.ts`" in listed
    assert "latest.py" not in listed


def test_a_draft_is_left_to_a_person_if_the_operator_has_said_so(team):
    team.configure(guardrails={"github_update_pull_request": "ask"})
    team.finish()
    team.ci("success")

    assert "It is still a draft, since my settings leave that to a person" in team.replies()[-1]
    assert team.pull.draft


def test_a_head_with_hundreds_of_checks_can_be_green(team):
    team.finish()
    for number in range(320):
        team.github.set_status(team.repo, team.pull.head_sha, f"shard {number}", "success")
    team.github.take_hooks()
    team.ci("success")

    assert not team.pull.draft


def test_a_round_is_told_a_long_patch_of_a_lock_file_by_its_name_alone(team):
    team.finish(*build({"uv.lock": "sha256:0123\n" * 300, "go.sum": "one hash\n", "fix.py": "one\n"}))
    team.will(call("github_get_diff", path="uv.lock"))
    calls = len(team.model.prompts)
    team.ci("failure")

    first, second = team.model.prompts[calls : calls + 2]
    assert "=== uv.lock (added, +300 -0)\n[A lock file." in first.text
    assert "+one hash" in first.text
    assert "+sha256:0123" not in first.text
    assert "+sha256:0123" in second.results[0]


def test_an_outage_while_it_waits_brings_no_apology(team, later):
    team.finish()
    team.github.interfere("GET .*/pulls/2$", Response(502), times=1000)
    for _ in range(3):
        later(minutes=10)
        team.work()

    assert len(team.replies()) == 1
    assert team.job.state == "waiting"


def test_a_workflow_that_waits_for_approval_is_neither_green_nor_the_models_to_mend(team):
    team.finish()
    calls = len(team.model.prompts)
    run = {"id": 1, "name": "CI", "event": "push", "status": "completed", "conclusion": "action_required"}
    run |= {"repository": {"id": 1}, "head_repository": {"id": 1}}
    team.github.interfere("/actions/runs$", Response(200, {"workflow_runs": [run]}), times=100)
    team.github.interfere("/jobs$", Response(200, {"jobs": []}), times=100)
    status(team, "licence", "success")

    assert "waiting for a person to see to `CI`" in team.replies()[-1]
    assert len(team.model.prompts) == calls
    assert team.pull.draft


def test_a_pull_request_that_a_person_has_made_a_draft_again_stays_one(team):
    team.finish()
    team.ci("success")
    team.pull.draft = True
    team.github.push(team.pull, {"theirs.py": "half\n"}, "bob")
    team.github.add_check(team.pull, "e2e", "skipped")
    team.ci("success")

    assert team.pull.draft
    assert "It is still a draft, since it was made one again" in team.replies()[-1]
    assert "`test` passed. Skipped: `e2e`." in team.replies()[-1]
