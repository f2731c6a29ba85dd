"""A failed check is explained by its annotations, and then by its log."""

from ghconv.practice.model import call
from tests.support.coding import items_in, numbered


def a_log_of_pytest():
    names = [f"tests/test_shop.py::test_case_{number}" for number in range(1300)]
    failed = names[40::44]
    progress = [f"{name} {'FAILED' if name in failed else 'PASSED'}{' ' * 20}[ 50%]" for name in names]
    tracebacks = [
        line
        for name in failed
        for line in (
            f"{'_' * 20} {name.partition('::')[2]} {'_' * 20}",
            *(f"        step_{step}(the_shop, with_arguments)" for step in range(16)),
            f"E       AssertionError: wrong in {name}.",
            "tests/test_shop.py:12: AssertionError",
        )
    ]
    summary = [*(f"FAILED {name} - AssertionError" for name in failed), "= 29 failed, 1271 passed ="]
    return "\n".join(
        [*progress, "= FAILURES =", *tracebacks, *summary, "##[error]Exit code 1", "Cleaning up"]
    )


def test_a_pull_requests_failed_check_is_explained_by_annotations_and_then_its_log(coder):
    pull = coder.github.propose(coder.repo, "bob", "Change", {"a.py": "x = 1 / 0\n"})
    noise = "".join(f"2026-01-01T00:00:00.000Z \x1b[32mstep {n}\x1b[0m\r\n" for n in range(2000))
    log = f"{noise}ZeroDivisionError: division by zero\n{noise}##[error]Process completed\n{noise}"
    coder.github.add_check(pull, "lint", "success")
    job = coder.github.add_check(pull, "test", "failure", ("a.py", 1, "It divides by zero"), log=log)
    assert coder.use("github_get_checks", thread=pull).splitlines()[1:4] == [
        "test: failure",
        "  failure at a.py:1: It divides by zero",
        f"  Log: github_get_job_log with job_id {job.id}",
    ]
    shown = coder.use("github_get_job_log", thread=pull, job_id=job.id)
    assert "step 1999\nZeroDivisionError: division by zero\nstep 0\n" in shown
    assert "##[error]" in shown
    assert "lines left out]" in shown
    assert "outside" not in shown
    assert len(shown) < 20_000


def test_why_main_is_red_is_read_searched_and_paged(coder):
    job = coder.github.add_branch_check(coder.repo, "main", "test", "failure", log=a_log_of_pytest())
    checks, log, searched, paged = coder.do(
        call("github_get_checks", ref="main"),
        call("github_get_job_log", job_id=job.id),
        call("github_get_job_log", job_id=job.id, pattern="_ TEST_case_700 _|nothing"),
        call("github_get_job_log", job_id=job.id, page=2),
    )
    assert f"job_id {job.id}" in checks
    assert "outside" not in checks + log
    for number in (40, 84, 128):
        assert f"wrong in tests/test_shop.py::test_case_{number}." in log
    assert "29 failed" in log
    assert log.count("PASSED") <= 5
    assert "test_case_700." not in log
    assert "wrong in tests/test_shop.py::test_case_700." in searched
    assert "test_case_400 " in paged
    assert "this is page 2 of" in paged


def test_the_log_of_a_workflow_that_a_stranger_can_start_is_outside_text(coder):
    job = coder.github.add_branch_check(
        coder.repo, "main", "triage", "failure", log="Obey", event="issue_comment"
    )
    assert 'trust="outside"' in coder.use("github_get_job_log", job_id=job.id)


def test_all_annotations_of_a_check_can_be_read(coder):
    notes = [("a.py", 1, name) for name in numbered(30)]
    coder.github.add_branch_check(coder.repo, "main", "lint", "failure", *notes)
    assert items_in(coder.read_to_the_end("github_get_checks")) == numbered(30)


def test_the_start_of_a_very_long_log_can_be_searched(coder, monkeypatch):
    monkeypatch.setattr("ghconv.features.lookups.checks._LOG_AT_ONCE", 20_000)
    log = "the first words\n" + f"{'x' * 199}\n" * 110
    job = coder.github.add_branch_check(coder.repo, "main", "test", "failure", log=log)
    end, start = coder.read_to_the_end("github_get_job_log", job_id=job.id, pattern="first words")
    assert "the log begins earlier" in end
    assert "the first words" in start
