from datetime import timedelta

import pytest

from ghconv.domain.github_setup import EVENTS, TO_TELL_ROLES, WRITE_ACCESS
from ghconv.github import connect
from ghconv.ops.doctor.github import check_github, lacking_rights
from ghconv.practice.loopback import Response
from ghconv.settings import load_settings
from standins.github.records import HookSetup, InstallationGrant
from tests.support.credentials import with_token
from tests.support.values import some_settings

REPO, HOOK, ORG = "acme/widgets", "hook of acme/widgets", "organisation acme"
NO_CI = {"github_get_checks": "deny", "github_get_job_log": "deny"}


@pytest.fixture
def parts(parts):
    parts.repo.permissions["helper"] = "admin"
    parts.repo.hooks.append(HookSetup("https://bot.example.test/webhooks/github", list(EVENTS)))
    parts.configure(allowed_orgs=["acme"])
    return parts


async def problems():
    """Returns each diagnosis that is not ok, by the name of its check."""
    settings = load_settings()
    async with connect(settings, patience=5) as github:
        diagnoses = check_github(github, settings, hooks=True)
        return {each.check: each async for each in diagnoses if each.result != "ok"}


def lacking_contents(parts):
    parts.become_an_app().permissions["contents"] = "read"


def suspended(parts):
    parts.become_an_app()
    parts.github.installations[0].suspended = True


def suspended_for_a_whole_owner(parts):
    suspended(parts)
    parts.configure(allowed_repos=["acme/*"])


def with_an_installations_token(parts):
    installation = parts.github.install(parts.github.add_app("ci"), "acme")
    grant = InstallationGrant(parts.github.user("helper"), installation=installation)
    parts.github.tokens[parts.settings["token"]] = grant


def with_two_permissions(parts):
    parts.repo.private = True
    parts.configure(
        token=parts.github.add_fine_grained_token("helper", issues="write", pull_requests="write")
    )


def without_scopes(parts):
    def interference(proceed):
        response = proceed()
        return Response(response.status, response.json, {"X-OAuth-Scopes": "gist, read:org"})

    parts.github.interfere("GET /api/v3/user$", interference)


def an_app_that_hears_nothing(parts):
    parts.become_an_app()
    parts.configure(sweep_interval=0)


@pytest.mark.parametrize(
    ("harm", "check", "remedy"),
    [
        (lambda p: p.github.tokens.clear(), "credential", "set a new one"),
        (lambda p: p.configure(handle=None), "credential", 'handle = "helper"'),
        (with_an_installations_token, "credential", "Use a personal access token"),
        (lambda p: setattr(p.github, "clock_offset", timedelta(minutes=5)), "clock", "NTP"),
        (lambda p: p.configure(allowed_repos=["acme/typo"]), "acme/typo", "Check the name"),
        (lambda p: p.github.rename(p.repo, "acme/gadgets"), "acme/gadgets", "renamed to acme/gadgets"),
        (lambda p: p.repo.permissions.pop("helper"), REPO, "write access"),
        (lacking_contents, REPO, "contents: write"),
        (with_two_permissions, REPO, "Contents (read and write), Commit statuses (read), Actions (read)"),
        (without_scopes, REPO, "the scope repo"),
        (lambda p: setattr(p.repo, "archived", True), REPO, "Unarchive it"),
        (lambda p: vars(p.repo).update(has_issues=False, has_pulls=False), REPO, "Switch one on"),
        (suspended, REPO, "unsuspend it"),
        (suspended_for_a_whole_owner, "acme/*", "unsuspend it"),
        (lambda p: p.configure(allowed_orgs=None, allowed_senders=["Helper"]), REPO, "another handle"),
        (lambda p: p.become_an_app().permissions.pop("members"), ORG, "Members (read)"),
        (lambda p: p.configure(token=p.github.add_fine_grained_token("helper")), ORG, "read on Members"),
        (lambda p: p.github.orgs["acme"].remove("helper"), ORG, "Add its account"),
        (an_app_that_hears_nothing, HOOK, "no webhook"),
        (lambda p: setattr(p.repo.hooks[0], "content_type", "form"), HOOK, "application/json"),
        (lambda p: p.repo.hooks[0].events.remove("issue_comment"), HOOK, "issue_comment"),
        (lambda p: p.repo.hooks[0].statuses.append(403), HOOK, "webhook_secret again"),
        (lambda p: p.configure(webhook_secret=None, sweep_interval=0), HOOK, "nothing is heard"),
    ],
)
async def test_each_failure_comes_with_its_remedy(parts, harm, check, remedy):
    harm(parts)
    diagnosis = (await problems())[check]
    assert diagnosis.result == "failure"
    assert remedy in diagnosis.detail


@pytest.mark.parametrize(
    ("settings", "missing", "lacking"),
    [
        pytest.param({}, "contents: write", {"contents": "write"}, id="a commit needs it"),
        pytest.param({"autonomy": "read"}, "contents: write", {}, id="nothing is committed"),
        pytest.param({"autonomy": "read"}, "contents: read", {"contents": "read"}, id="code is always read"),
        pytest.param({"allowed_repos": ["acme/other"]}, "contents: read", {}, id="only an inbox"),
        pytest.param(
            {"repo": {"acme/*": {"guardrails": {"github_commit": "deny"}}}},
            "contents: write",
            {},
            id="the repository denies commits",
        ),
        pytest.param({}, "issues: read", {"issues": "write"}, id="the level that is needed is named"),
        pytest.param({"guardrails": NO_CI}, "statuses: read", {}, id="no statuses are read"),
        pytest.param({"guardrails": NO_CI}, "actions: read", {}, id="no logs are read"),
    ],
)
def test_a_permission_is_needed_only_if_the_settings_use_it(settings, missing, lacking):
    permissions, _ = lacking_rights([missing], REPO, some_settings(**settings).for_repo(REPO))
    assert permissions == lacking


@pytest.mark.parametrize(
    ("settings", "right", "is_needed"),
    [
        pytest.param({"autonomy": "read"}, WRITE_ACCESS, True, id="roles are looked up with it"),
        pytest.param({"allowed_senders": ["alice"]}, WRITE_ACCESS, True, id="tools write"),
        pytest.param({"allowed_senders": ["alice"], "autonomy": "read"}, WRITE_ACCESS, False, id="neither"),
        pytest.param({}, f"admin {TO_TELL_ROLES}", True, id="roles are looked up"),
        pytest.param({"allowed_orgs": ["acme"]}, f"admin {TO_TELL_ROLES}", False, id="askers are named"),
    ],
)
def test_another_right_is_needed_only_if_the_settings_use_it(settings, right, is_needed):
    _, others = lacking_rights([right], REPO, some_settings(**settings))
    assert (right in others) == is_needed


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        pytest.param("AGENTS.md", "Use tabs.".encode("utf-16"), "UTF-16", id="UTF-16"),
        pytest.param("CLAUDE.md", "Déjà vu.".encode("cp1252"), "not UTF-8", id="Windows"),
        pytest.param(
            ".github/pull_request_template.md", "## Why".encode("utf-16-le"), "UTF-16", id="no mark"
        ),
        pytest.param(
            "docs/PULL_REQUEST_TEMPLATE.md", "## 理由".encode("shift-jis"), "not UTF-8", id="Shift-JIS"
        ),
        pytest.param("AGENTS.md", "日本語".encode("utf-16"), "UTF-16", id="UTF-16 with no zero"),
        pytest.param("src/lib/AGENTS.md", "Use tabs.".encode("utf-16"), "UTF-16", id="a folder's"),
        pytest.param("AGENTS.md", b"Use tabs. " * 2100, "is cut after 20,000 characters", id="long"),
    ],
)
async def test_guidance_that_cannot_be_read_is_named(parts, path, content, cause):
    parts.repo.git.push("main", {path: content})
    detail = (await problems())["guidance of acme/widgets"].detail
    assert detail.startswith(path)
    assert cause in detail


async def test_guidance_with_a_byte_order_mark_is_no_problem(parts):
    parts.repo.git.push("main", {"AGENTS.md": "\ufeffDéjà vu.\r\n"})
    assert await problems() == {}


@pytest.mark.parametrize(
    ("settings", "check"),
    [
        ({"repo": {"acme/wigets": {"autonomy": "read"}}}, '[repo."acme/wigets"]'),
        ({"shares": ["acme/wigets"]}, "shares"),
    ],
)
async def test_a_misspelt_name_under_a_whole_owner_is_found(parts, settings, check):
    parts.configure(allowed_repos=["acme/*"], **settings)
    assert "Did you mean acme/widgets?" in (await problems())[check].detail


async def test_a_table_for_a_repository_that_exists_is_no_problem(parts):
    parts.configure(allowed_repos=["acme/*"], repo={"Acme/Widgets": {"autonomy": "read"}})
    assert await problems() == {}


async def test_a_token_that_may_only_read_discussions_gets_a_warning(parts):
    parts.repo.private = parts.repo.has_discussions = True
    with_token(parts, discussions="read")
    assert (await problems())["discussions of acme/widgets"].result == "warning"


async def test_an_owner_of_whom_the_credential_sees_no_repository_fails(parts):
    parts.github.orgs["empty"] = set()
    parts.configure(allowed_repos=["empty/*"])
    assert "sees no repository in empty/*" in (await problems())["empty/*"].detail


async def test_a_misspelt_repository_of_an_mcp_server_is_found(parts):
    parts.configure(allowed_repos=["acme/*"], mcp={"docs": {"command": ["docs"], "repos": ["acme/widgts"]}})
    assert "Did you mean acme/widgets?" in (await problems())["mcp.docs.repos"].detail
