"""What a credential is found to lack, and who is found to be in an organisation."""

import pytest

from ghconv.domain.github_setup import WRITE_ACCESS
from ghconv.github import Code, GitHubError
from ghconv.practice.loopback import Response
from tests.support.credentials import with_app, with_token

REPO = "acme/widgets"


@pytest.fixture
def parts(parts):
    parts.repo.private = True
    return parts


def test_a_rotated_token_file_takes_effect_at_once(parts, api, tmp_path):
    (tmp_path / "token").write_text(parts.github.add_token("alice"))
    parts.configure(token=None, token_file="token")
    assert api.me().login == "alice"
    (tmp_path / "token").write_text(parts.github.add_token("bob") + "\n")
    assert api.me().login == "bob"


def test_a_repositorys_size_is_read(parts, api):
    parts.repo.size_kb = 404_000
    assert api.repo(REPO).size_kb == 404_000


def test_a_tokens_writes_are_tried_and_change_nothing(parts, api):
    with_token(parts)
    assert api.missing_rights(REPO) == ()
    assert [response.status for request, response in parts.github.log if request.json] == [422] * 3
    assert parts.repo.threads == [parts.issue]
    assert list(parts.repo.git.branches) == ["main"]


@pytest.mark.parametrize("credential", [with_token, with_app])
@pytest.mark.parametrize(
    ("changes", "missing"),
    [
        ({"issues": "read"}, {"issues: write"}),
        ({"issues": None}, {"issues: read", "issues: write"}),
        ({"pull_requests": "read"}, {"pull_requests: write"}),
        ({"contents": "read"}, {"contents: write"}),
        ({"contents": None}, {"contents: read", "contents: write"}),
        ({"statuses": None, "actions": None}, {"statuses: read", "actions: read"}),
    ],
)
def test_exactly_the_missing_permissions_are_named(parts, api, credential, changes, missing):
    credential(parts, **changes)
    assert set(api.missing_rights(REPO)) == missing


def test_a_token_that_can_only_read_a_public_repository_lacks_every_write(parts, api):
    parts.repo.private = False
    parts.configure(token=parts.github.add_fine_grained_token("helper"))
    assert api.missing_rights(REPO) == ("issues: write", "pull_requests: write", "contents: write")


def test_an_account_that_cannot_push_lacks_write_access(parts, api):
    parts.repo.permissions["helper"] = "read"
    assert api.missing_rights(REPO) == (WRITE_ACCESS,)


@pytest.mark.parametrize("credential", [with_token, with_app])
def test_no_permission_is_needed_for_what_is_switched_off(parts, api, credential):
    parts.repo.has_pulls = False
    credential(parts, pull_requests=None)
    assert api.missing_rights(REPO) == ()


def test_another_refusal_is_not_taken_for_a_missing_permission(parts, api):
    parts.github.interfere(
        "/actions/runs", Response(403, {"message": "user should be the owner of the repo"})
    )
    assert api.missing_rights(REPO) == ()
    assert parts.writes() == []


def test_a_refusal_names_the_permission(parts, api):
    with_token(parts, contents=None)
    with pytest.raises(GitHubError, match=r"the permission Contents \(read\)\."):
        api.file(REPO, "README.md")


def test_a_token_that_may_write_to_discussions_is_told_their_categories(parts, api):
    parts.repo.has_discussions = True
    with_token(parts, discussions="write")
    assert "Q&A" in api.discussion_categories(REPO)
    assert parts.repo.discussions == []


def test_a_token_that_may_only_read_discussions_is_found_out(parts, api):
    parts.repo.has_discussions = True
    with_token(parts, discussions="read")
    with pytest.raises(GitHubError, match="may not write to discussions"):
        api.discussion_categories(REPO)


@pytest.mark.parametrize("credential", [with_token, with_app])
def test_with_the_permission_members_and_strangers_are_told_apart(parts, api, credential):
    credential(parts, members="read")
    assert api.is_in_org("acme", "alice")
    assert not api.is_in_org("acme", "bob")


@pytest.mark.parametrize(
    ("credential", "is_public_member", "remedy"),
    [
        pytest.param(with_app, False, r"Members \(read\)", id="an App"),
        pytest.param(with_token, False, "read on Members", id="a token"),
        pytest.param(with_token, True, "read on Members", id="a token whose account is a public member"),
    ],
)
def test_without_the_permission_a_member_is_not_called_a_stranger(
    parts, api, credential, is_public_member, remedy
):
    parts.github.user("helper").is_public_member = is_public_member
    credential(parts, members=None)
    with pytest.raises(GitHubError, match=remedy) as raised:
        api.is_in_org("acme", "alice")
    assert raised.value.code is Code.AUTH


def test_a_token_that_was_minted_before_the_permission_was_granted_turns_no_member_away(parts, api):
    app = with_app(parts, members=None)
    api.repo(REPO)
    app.permissions["members"] = "read"
    assert api.is_in_org("acme", "alice")


def test_a_member_waits_and_is_not_refused_until_the_app_may_see_members(team, later):
    app = with_app(team, members=None)
    team.configure(allowed_orgs=["acme"])
    team.ask("alice", "@helper hello")
    assert team.verdicts() == ["wait"]
    assert team.replies() == []
    app.permissions["members"] = "read"
    later(minutes=2)
    team.work()
    assert team.replies() == ["Re: hello"]
