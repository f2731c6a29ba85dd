"""ghconv as a GitHub App: its key, its installations and their tokens."""

from datetime import timedelta

import pytest

from ghconv.github import Code, GitHubError
from tests.support.git import git

REPO = "acme/widgets"


@pytest.fixture
def installed(parts):
    return parts.become_an_app()


def test_it_answers_to_both_names_as_the_app_and_not_to_itself(team):
    team.become_an_app()
    team.model.script = lambda _: "Ask @helper again"
    asked = [team.say("alice", f"{name} hello") for name in ("@helper", "@Helper[bot]")]
    team.hear()
    team.hear()
    assert [comment.author.login for comment in team.issue.comments[2:]] == ["helper[bot]"] * 2
    assert [comment.reactions for comment in asked] == [{("helper[bot]", "eyes")}] * 2


def test_a_removed_installation_makes_nobody_a_stranger(team, later):
    app = team.become_an_app()
    team.github.installations.clear()
    team.ask("alice", "@helper hello")
    assert team.verdicts() == ["wait"]
    team.github.install(app, "acme")
    later(minutes=2)
    team.work()
    assert team.replies() == ["Re: hello"]


def test_an_installation_that_is_added_later_is_found_and_has_its_own_token(parts, api, installed):
    parts.github.open(parts.github.add_repo("umbrella/labs", private=True), "carol", "Another")
    with pytest.raises(GitHubError, match="not installed on umbrella"):
        api.repos_of("umbrella")
    parts.github.install(installed, "umbrella")
    assert [repo.name for repo in api.repos_of("umbrella")] == ["umbrella/labs"]
    for thread in ("acme/widgets#1", "umbrella/labs#1") * 2:
        api.add_comment(thread, "Hello")
    assert len(parts.requests("access_tokens")) == 2


@pytest.mark.slow
def test_a_running_sweep_serves_two_installations_of_which_one_is_added(team):
    app = team.become_an_app("acme")
    other = team.github.add_repo("umbrella/labs", private=True, carol="write")
    thread = team.github.open(other, "carol", "Another")
    team.configure(allowed_repos=["acme/*", "umbrella/*"])
    with team.start("sweep", "--loop", "--interval", "0.05") as loop:
        miss = loop.until(lambda: loop.logged("could not sweep"), "a miss")[0]
        assert "not installed on umbrella" in miss["error"]
        team.github.install(app, "umbrella")
        loop.until(lambda: loop.output.count("first sweep") == 2, "the new installation")
        team.say("alice", "@helper one")
        team.say("carol", "@helper two", thread)
        loop.until(lambda: team.replies() and team.replies(thread), "both replies")
    for request, _ in team.github.log:
        grant = team.github.tokens.get(request.headers["authorization"].removeprefix("Bearer "))
        if grant and not request.path.endswith(("repositories", "graphql")):
            assert f"/{grant.installation.owner.login}/" in request.path
    assert len(team.requests("access_tokens")) == 2


@pytest.mark.parametrize("newline", ["\\n", "\r\n"])
def test_the_key_is_read_as_variables_carry_it(parts, api, installed, monkeypatch, newline):
    parts.configure(app_id=None, app_private_key=None)
    monkeypatch.setenv("GITHUB_APP_ID", str(installed.id))
    monkeypatch.setenv("GITHUB_APP_PRIVATE_KEY", installed.pem.replace("\n", newline))
    assert api.repo(REPO).name == REPO


def test_a_bad_key_fails_at_start_and_is_not_printed(parts, cli, installed):
    parts.configure(app_private_key=installed.pem[:200] + installed.pem[300:])
    result = cli("sweep")
    assert result.code == 2
    assert "app_private_key" in result.err
    assert installed.pem[40:90] not in result.err


def refusals(parts):
    return [response for _, response in parts.github.log if response.status == 401]


def test_a_token_is_minted_again_before_it_expires(parts, api, installed, later):
    api.repo(REPO)
    later(minutes=61)
    api.add_comment("acme/widgets#1", "Done.")
    assert len(parts.requests("access_tokens")) == 2
    assert refusals(parts) == []


def test_a_token_that_is_revoked_is_replaced_within_the_call(parts, api, installed):
    api.repo(REPO)
    parts.github.tokens.clear()
    api.add_comment("acme/widgets#1", "Done.")
    assert parts.replies() == ["Done."]
    assert len(refusals(parts)) == 1


def test_a_suspended_installation_is_not_taken_for_a_missing_thing(parts, api, installed):
    parts.github.installations[0].suspended = True
    with pytest.raises(GitHubError, match="unsuspend it") as raised:
        api.repo(REPO)
    assert raised.value.code is Code.AUTH


@pytest.mark.parametrize(("ahead", "tries"), [(30, 1), (-30, 1), (900, 2), (-900, 2)])
def test_the_jwt_is_accepted_when_our_clock_is_off(parts, api, installed, ahead, tries):
    parts.github.clock_offset = timedelta(seconds=-ahead)
    api.repo(REPO)
    assert len(parts.requests("widgets/installation")) == tries


def test_an_installation_from_the_future_is_looked_up_again(parts, api, installed, later):
    api.repo(REPO)
    later(hours=-1)
    api.repo(REPO)
    assert len(parts.requests("widgets/installation")) == 2


def test_an_app_goes_on_when_only_our_clock_is_set_back(parts, api, installed, later):
    api.repo(REPO)
    later(minutes=-50)  # The practice GitHub ends new tokens an hour from now by our clock.
    parts.github.clock_offset = timedelta(minutes=50)
    parts.github.tokens.clear()
    assert api.repo(REPO).name == REPO


@pytest.mark.parametrize("ending", ["", "/api/v3/"])
def test_every_call_has_the_enterprise_prefix_once(parts, api, installed, ending):
    parts.configure(api_url=parts.github.origin + ending)
    api.editors(REPO, [api.add_comment("acme/widgets#1", "Hello").node_id])
    *rest, graphql = (request.path for request, _ in parts.github.log)
    assert {path.count("/api/v3") for path in rest} == {1}
    assert graphql == "/api/graphql"


def test_an_app_clones_a_private_repository_with_its_installations_token(parts, api, installed, tmp_path):
    parts.repo.private = True
    remote = api.git_remote(REPO)
    assert git(tmp_path, "clone", remote.url, token=remote.token) == ""
