import pytest

from ghconv.access.permits import Permit, denial, may_name, may_read, may_write, reason_to_ask
from ghconv.domain.people import Role
from tests.support.values import a_repo, some_settings

DOCS, FOREIGN = a_repo(id=2, name="acme/docs"), a_repo(id=3, name="other/public")
VAULT = a_repo(id=4, name="acme/vault", private=True)


@pytest.mark.parametrize(
    ("private", "shares", "target", "reads", "writes"),
    [
        (False, [], a_repo(), True, True),
        (False, [], DOCS, True, False),
        (False, [], FOREIGN, False, False),
        (False, ["acme/docs"], DOCS, True, True),
        (False, ["acme/vault"], VAULT, False, True),
        (True, [], VAULT, False, False),
        (True, ["acme/vault"], VAULT, True, True),
        (True, ["acme/*"], DOCS, True, True),
    ],
)
def test_what_a_thread_reads_and_writes(private, shares, target, reads, writes):
    home, settings = a_repo(private=private), some_settings(allowed_repos=["acme/*"], shares=shares)
    assert may_read(target, home, settings) is reads
    assert may_write(target, home, settings) is writes


@pytest.mark.parametrize("may", [may_read, may_write])
def test_a_chat_with_no_thread_reaches_the_allowed_repositories(may):
    settings = some_settings(allowed_repos=["acme/*"])
    assert may(VAULT, None, settings)
    assert not may(FOREIGN, None, settings)


def test_a_name_that_is_neither_allowed_nor_shared_is_not_even_looked_up():
    assert not may_name("other/public", a_repo(), some_settings())


@pytest.mark.parametrize(
    ("permit", "role", "settings", "why"),
    [
        (Permit("look"), Role.MEMBER, {}, None),
        (Permit("look"), Role.VISITOR, {}, "look is for members"),
        (Permit("look", visitors_too=True), Role.VISITOR, {}, None),
        (Permit("look", visitors_too=True), Role.STRANGER, {}, "the asker may no longer start work here"),
        (Permit("post", writes=True, visitors_too=True), Role.VISITOR, {}, "post is for members"),
        (Permit("close", admins_only=True), Role.MEMBER, {}, "close is for admins"),
        (Permit("post", writes=True), Role.ADMIN, {"autonomy": "read"}, 'autonomy is "read"'),
        (Permit("grep"), Role.ADMIN, {"guardrails": {"github_get_file": "deny"}}, "guardrails deny grep"),
        (Permit("grep"), Role.ADMIN, {"guardrails": {"github_get_file": "deny", "grep": "allow"}}, None),
    ],
)
def test_why_a_tool_is_closed(permit, role, settings, why):
    assert denial(permit, role, some_settings(**settings)) == why


@pytest.mark.parametrize(
    ("tool", "settings", "why"),
    [
        ("github_create_issue", {}, None),
        ("github_commit", {}, "the guardrails say so"),
        ("github_commit", {"guardrails": {"github_commit": "allow"}}, None),
        ("github_commit", {"guardrails": {"github_commit": "allow"}, "autonomy": "ask"}, 'autonomy is "ask"'),
    ],
)
def test_why_the_settings_make_a_write_wait(tool, settings, why):
    assert reason_to_ask(tool, some_settings(**settings)) == why
