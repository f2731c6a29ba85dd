"""Who someone is: the bot itself, or a person with a role."""

from math import inf

import pytest

from ghconv.access.roles import by_permission
from ghconv.domain.people import Role
from ghconv.practice.loopback import Response
from ghconv.text.marker import marked
from tests.support.values import a_message


def standing_of(parts, login):
    repo = parts.run(parts.app.github.repo("acme/widgets"))
    return parts.run(parts.app.access.roles.of(parts.person(login), repo, parts.app.live.for_repo(repo.name)))


def role_of(parts, login):
    return standing_of(parts, login).role


@pytest.mark.parametrize(
    ("permission", "private", "role"),
    [
        ("admin", False, Role.ADMIN),
        ("maintain", False, Role.ADMIN),
        ("write", False, Role.MEMBER),
        ("triage", False, Role.VIEWER),
        ("read", True, Role.VIEWER),
        ("read", False, Role.STRANGER),
        ("none", True, Role.STRANGER),
    ],
)
def test_the_role_that_a_permission_gives(permission, private, role):
    assert by_permission(permission, private=private).role is role


def test_by_default_the_repositorys_permissions_decide(parts):
    parts.repo.private = True
    parts.repo.permissions |= {"max": "maintain", "rita": "read"}
    roles = {
        "boss": "admin",
        "max": "admin",
        "bob": "member",
        "vera": "viewer",
        "rita": "viewer",
        "mallory": "stranger",
    }
    assert {login: role_of(parts, login) for login in roles} == roles


@pytest.mark.parametrize(
    ("settings", "roles"),
    [
        ({"admins": ["github:user:Mallory"]}, {"mallory": "admin", "bob": "member"}),
        ({"members": [{"name": "M", "github": "MALLORY", "role": "member"}]}, {"mallory": "member"}),
        ({"members": [{"name": "B", "github": "boss", "role": "guest"}]}, {"boss": "viewer"}),
        ({"allowed_senders": ["Mallory"]}, {"mallory": "member", "boss": "stranger"}),
        ({"allowed_orgs": ["acme"]}, {"alice": "member", "bob": "stranger"}),
        (
            {"allowed_orgs": ["acme"], "allowed_senders": ["mallory"]},
            {"alice": "member", "mallory": "member"},
        ),
        ({"allowed_orgs": ["closed", "acme"]}, {"alice": "member"}),
        ({"allowed_senders": ["*"]}, {"mallory": "visitor", "boss": "admin"}),
        ({"allowed_senders": ["*", "alice"]}, {"boss": "visitor"}),
        ({"allowed_senders": ["*", "ci[bot]"]}, {"ci[bot]": "stranger"}),
        ({"repo": {"acme/*": {"allowed_senders": ["mallory"]}}}, {"mallory": "member"}),
        (
            {"allowed_repos": ["acme/*", "other/*"], "repo": {"other/*": {"allowed_senders": ["mallory"]}}},
            {"mallory": "stranger"},
        ),
    ],
)
def test_the_settings_give_roles(parts, settings, roles):
    parts.github.orgs["closed"] = set()
    parts.configure(**settings)
    assert {login: role_of(parts, login) for login in roles} == roles


def test_with_only_senders_listed_nothing_is_looked_up(parts):
    parts.configure(allowed_senders=["alice"])
    role_of(parts, "mallory")
    assert parts.requests("/orgs/") + parts.requests("/collaborators/") == []


@pytest.mark.postgres
def test_a_freed_login_does_not_pass_its_role_on(parts):
    parts.configure(admins=["dana"])
    assert role_of(parts, "dana") is Role.ADMIN
    dana = parts.github.users["dana-renamed"] = parts.github.users.pop("dana")
    dana.login = "dana-renamed"
    assert role_of(parts, "dana") is Role.STRANGER
    assert role_of(parts, "dana-renamed") is Role.ADMIN


def test_a_login_that_was_taken_off_the_list_can_be_tied_anew(team):
    team.configure(admins=["dana"])
    team.ask("dana", "@helper one")
    del team.github.users["dana"]
    team.configure(admins=[])
    team.cli("sweep")
    team.configure(admins=["dana"])
    team.ask("dana", "@helper two")
    assert team.replies() == ["Re: one", "Re: two"]


def test_a_definite_role_is_cached_for_30_minutes(parts, later):
    role_of(parts, "bob")
    del parts.repo.permissions["bob"]
    later(minutes=29)
    assert role_of(parts, "bob") is Role.MEMBER
    later(minutes=2)
    assert role_of(parts, "bob") is Role.STRANGER


@pytest.mark.parametrize("status", [500, 403, 401])
def test_a_failed_lookup_gives_no_role_and_is_made_again_after_a_minute(parts, later, status):
    parts.github.interfere("collaborators/bob", Response(status))
    assert role_of(parts, "bob") is Role.UNKNOWN
    later(seconds=50)
    assert role_of(parts, "bob") is Role.UNKNOWN
    later(seconds=20)
    assert role_of(parts, "bob") is Role.MEMBER


def test_a_token_that_cannot_see_does_not_make_members_strangers(parts):
    repo = parts.run(parts.app.github.repo("acme/widgets"))
    parts.repo.private = True
    del parts.repo.permissions["helper"]
    standing = parts.run(parts.app.access.roles.of(parts.person("alice"), repo, parts.app.settings))
    assert standing.role is Role.UNKNOWN


def test_a_token_outside_the_organisation_does_not_make_members_strangers(parts):
    parts.configure(allowed_orgs=["acme"])
    parts.github.orgs["acme"].remove("helper")
    standing = standing_of(parts, "alice")
    assert standing.role is Role.UNKNOWN
    assert "Add its account to the organisation" in standing.reason


def test_a_request_waits_for_a_role_and_holds_up_nobody_and_after_a_day_fails_and_can_be_retried(team, later):
    team.github.interfere("collaborators/bob", Response(500), times=inf)
    asked = team.ask("bob", "@helper one")
    team.ask("alice", "@helper two")
    assert team.verdicts()[0] == "wait"
    assert asked.reactions == set()
    assert team.replies() == ["Re: two"]
    later(hours=25)
    team.work()
    assert team.cli("sessions", "--json").json[0]["status"] == "failed"
    team.github.recover()
    later(minutes=2)
    assert team.cli("sessions", "retry", "acme/widgets#1").code == 0
    assert team.replies() == ["Re: two", "Re: one"]


def test_a_request_is_answered_once_its_authors_role_can_be_looked_up(worker):
    worker.github.interfere("collaborators/bob", Response(500))
    worker.ask("bob", "@helper one")
    assert worker.replies() == []
    worker.wait(seconds=70)
    assert worker.replies() == ["Re: one"]


OURS = marked("Ask @helper again", "reply:comment:1")
QUOTED = "\n".join(f"> {line}" for line in OURS.splitlines()) + "\n\n@helper why?"


@pytest.mark.parametrize(
    ("account", "author", "body", "is_ours"),
    [
        pytest.param("helper", "helper", "Typed by hand.", True, id="anything on its own account"),
        pytest.param("helper", "mallory", OURS, False, id="a copied marker"),
        pytest.param("alice", "alice", OURS, True, id="a marker on a person's account"),
        pytest.param("alice", "alice", "@helper hello", False, id="that person's own words"),
        pytest.param("alice", "alice", QUOTED, False, id="that person's quotation of a reply"),
        pytest.param("alice", "bob", OURS, False, id="another's copy of a reply"),
    ],
)
def test_which_comments_are_the_bots(parts, account, author, body, is_ours):
    parts.configure(token=parts.github.add_token(account))
    assert parts.run(parts.app.access.bot.wrote(a_message(body, author=parts.person(author)))) is is_ours


@pytest.mark.parametrize("account", ["helper", "alice"])
def test_our_own_reply_starts_nothing(team, account):
    team.configure(token=team.github.add_token(account))
    team.model.script = lambda _: "Ask @helper again"
    team.ask("alice", "@helper hello")
    team.hear()
    assert team.verdicts() == ["answer", "ignore"]
    assert len(team.model.prompts) == 1
