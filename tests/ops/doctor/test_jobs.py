"""`doctor` says what `/finish` can do with the credential, and how to give it the rest."""

import pytest

from ghconv.github import connect
from ghconv.ops.doctor.github import check_github
from ghconv.settings import load_settings
from tests.support.credentials import with_app, with_token


async def about_jobs():
    settings = load_settings()
    async with connect(settings, patience=5) as github:
        diagnoses = {each.check: each async for each in check_github(github, settings, hooks=False)}
    return diagnoses.get("jobs in acme/widgets")


@pytest.mark.parametrize("credential", [with_app, with_token])
@pytest.mark.parametrize(
    ("changes", "result", "said"),
    [
        ({"actions": "write"}, "ok", "It can run a failed job again"),
        ({}, "ok", "optional: grant Actions (read and write)"),
        ({"contents": "read"}, "warning", "push or mark a draft ready: grant Contents (read and write)"),
        ({"pull_requests": "read"}, "warning", "open a pull request or mark a draft ready: grant Pull"),
        ({"statuses": None}, "warning", "cannot read checks: grant Commit statuses (read)"),
        ({"actions": None}, "warning", "cannot read checks or read logs: grant Actions (read)"),
    ],
)
async def test_each_permission_that_a_job_can_use(parts, credential, changes, result, said):
    parts.repo.private = True
    credential(parts, **changes)
    diagnosis = await about_jobs()
    assert diagnosis.result == result
    assert said in diagnosis.detail


async def test_an_account_that_may_only_read_cannot_push(parts):
    parts.repo.permissions["helper"] = "read"
    assert "give the token's account write access" in (await about_jobs()).detail


@pytest.mark.parametrize(
    ("settings", "result", "said"),
    [
        ({"autonomy": "read"}, "ok", "can change nothing"),
        ({"guardrails": {"github_rerun": "deny"}}, "ok", "guardrails keep it from running"),
        ({"guardrails": {"github_get_checks": "deny"}}, "warning", "allow github_get_checks"),
    ],
)
async def test_what_the_settings_take_from_a_job(parts, settings, result, said):
    parts.configure(**settings)
    diagnosis = await about_jobs()
    assert diagnosis.result == result
    assert said in diagnosis.detail


async def test_nothing_is_said_where_jobs_are_off(parts):
    parts.configure(jobs={"enabled": False})
    assert await about_jobs() is None
