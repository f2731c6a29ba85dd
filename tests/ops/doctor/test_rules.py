"""`doctor` checks what each rule needs of GitHub."""

import pytest

from ghconv.domain.github_setup import EVENTS
from ghconv.github import connect
from ghconv.ops.doctor.github import check_github
from ghconv.ops.doctor.rules import check_rules
from ghconv.settings import load_settings
from standins.github.records import HookSetup
from tests.support.ruled import CI, TRIAGE

ASSIGNED = {"event": "assigned", "do": "Say hello."}
WEEKLY = {"event": "schedule", "cron": "0 9 * * 1", "do": "Say hello."}


async def diagnoses(check, **more):
    settings = load_settings()
    async with connect(settings, patience=5) as github:
        return {each.check: each async for each in check(github, settings, **more)}


@pytest.mark.parametrize(
    ("rule", "settings", "result", "words"),
    [
        (TRIAGE, {}, "ok", "up to 50 a day"),
        (TRIAGE | {"labels": ["typo"]}, {}, "warning", "has no label typo"),
        (TRIAGE, {"autonomy": "read"}, "warning", "can apply no label"),
        (TRIAGE | {"run": True}, {}, "warning", "sandbox.enabled"),
        (ASSIGNED, {"handle": "other-name"}, "failure", "a person's account"),
        (WEEKLY | {"thread": 99}, {}, "failure", "acme/widgets#99 cannot be read"),
    ],
)
async def test_each_rule_is_checked(parts, rule, settings, result, words):
    parts.configure(on=[rule | {"name": "it"}], **settings)
    found = (await diagnoses(check_rules))["rule it"]
    assert found.result == result
    assert words in found.detail


async def test_an_app_cannot_be_assigned(parts):
    parts.become_an_app()
    parts.configure(on=[ASSIGNED])
    assert "GitHub cannot assign an App" in (await diagnoses(check_rules))["rule assigned"].detail


async def test_a_rule_for_ci_needs_an_event_and_a_permission(parts):
    parts.repo.private = True
    app = parts.become_an_app()
    app.hook = HookSetup(
        "https://bot.test/webhooks/github", [each for each in EVENTS if each != "workflow_run"]
    )
    del app.permissions["actions"]
    parts.configure(guardrails={"github_get_checks": "deny", "github_get_job_log": "deny"})
    found = await diagnoses(check_github, hooks=True)
    assert found["acme/widgets"].result == "ok"
    assert found["hook of acme/widgets"].result == "ok"
    parts.configure(on=[CI])
    found = await diagnoses(check_github, hooks=True)
    assert "lacks the events workflow_run" in found["hook of acme/widgets"].detail
    assert "Actions (read)" in found["acme/widgets"].detail


async def test_a_private_repository_that_does_not_use_the_inbox_is_pointed_out(parts):
    parts.repo.private = True
    parts.github.add_repo("acme/inbox", private=True, **parts.people)
    parts.configure(review_inbox="acme/inbox")
    details = [each.detail for each in (await diagnoses(check_rules)).values()]
    assert "acme/widgets does not use it, since that is private too" in "\n".join(details)
