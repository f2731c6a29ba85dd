"""ghconv as a GitHub App."""

import os
from datetime import timedelta

import pytest

from ghconv.practice.model import call


@pytest.fixture
def app(team):
    return team.become_an_app()


@pytest.mark.parametrize("name", ["@helper", "@Helper[bot]"])
def test_it_answers_to_both_names_as_the_app_and_not_to_itself(team, app, name):
    team.model.script = lambda _: "Ask @helper again"
    asked = team.ask("alice", f"{name} hello")
    team.hear()
    assert [comment.author.login for comment in team.issue.comments] == ["alice", "helper[bot]"]
    assert asked.reactions == {("helper[bot]", "eyes")}


def test_two_installations_side_by_side_and_one_added_while_running(team):
    app = team.become_an_app("acme")
    other = team.github.add_repo("umbrella/labs", private=True, carol="write")
    thread = team.github.open(other, "carol", "Another")
    team.configure(allowed_repos=["acme/*", "umbrella/*"])
    with team.start("sweep", "--loop", "--interval", "0.05") as loop:
        assert (
            "not installed on umbrella"
            in loop.until(lambda: loop.logged("could not sweep"), "a miss")[0]["error"]
        )
        team.github.install(app, "umbrella")
        loop.until(lambda: loop.output.count("first sweep") == 2, "the new installation")
        team.say("alice", "@helper one")
        team.say("carol", "@helper two", thread)
        loop.until(lambda: team.replies() and team.replies(thread), "both replies")
    for request, _ in team.github.log:
        if grant := team.github.tokens.get(request.headers["authorization"].removeprefix("Bearer ")):
            names_no_owner = request.path.endswith(("repositories", "graphql"))
            assert names_no_owner or f"/{grant.installation.owner.login}/" in request.path
    assert len(team.requests("access_tokens")) == 2


@pytest.mark.parametrize(
    "spell", [lambda pem: pem.replace("\n", "\\n"), lambda pem: pem.replace("\n", "\r\n")]
)
def test_the_key_as_variables_carry_it(team, app, spell):
    team.configure(app_id=None, app_private_key=None)
    os.environ |= {"GITHUB_APP_ID": str(app.id), "GITHUB_APP_PRIVATE_KEY": spell(app.pem)}
    assert team.cli("issues", "get", "acme/widgets#1").code == 0


def test_a_bad_key_fails_at_start_and_is_not_printed(team, app):
    team.configure(app_private_key=app.pem[:200] + app.pem[300:])
    result = team.cli("sweep")
    assert (result.code, "app_private_key" in result.err, app.pem[40:90] in result.err) == (2, True, False)


@pytest.mark.parametrize("how", ["expires", "is revoked"])
def test_the_token_ends_during_a_turn(team, app, later, how):
    def answer(_):
        later(minutes=61) if how == "expires" else team.github.tokens.clear()
        return "Done."

    team.model.script = answer
    team.ask("alice", "@helper hello")
    refused = [response for _, response in team.github.log if response.status == 401]
    assert (team.replies(), len(team.model.prompts), len(team.requests("access_tokens"))) == (["Done."], 1, 2)
    assert len(refused) == (0 if how == "expires" else 1)


@pytest.mark.parametrize(("ahead", "tries"), [(30, 1), (-30, 1), (900, 2), (-900, 2)])
def test_the_jwt_is_accepted_when_our_clock_is_off(team, app, ahead, tries):
    team.github.clock_offset = timedelta(seconds=-ahead)
    assert (team.cli("issues", "get", "acme/widgets#1").code, len(team.requests("/installation")) - 1) == (
        0,
        tries,
    )


@pytest.mark.parametrize("ending", ["", "/api/v3/"])
def test_every_call_has_the_enterprise_prefix_once(team, app, ending):
    team.configure(api_url=team.github.origin + ending)
    team.ask("alice", "@helper hello")
    paths = {request.path for request, _ in team.github.log} - {"/api/graphql"}
    assert {path.count("/api/v3") for path in paths} == {1}
    assert team.replies() == ["Re: hello"]


def test_a_token_beside_an_app_is_ambiguous_until_one_is_chosen(team, app):
    os.environ["GH_TOKEN"] = team.github.add_token("alice")
    assert (team.cli("sweep").code, "GITHUB_PROVIDER_AMBIGUOUS" in team.cli("sweep").err) == (2, True)
    team.configure(provider="app")
    team.script(call("github_create_issue", title="New"))
    team.ask("alice", "@helper file it")
    assert team.repo.threads[-1].author.login == "helper[bot]"


def test_a_removed_installation_makes_nobody_a_stranger(team, app, later):
    team.github.installations.clear()
    team.ask("alice", "@helper hello")
    assert team.verdicts() == ["wait"]
    team.github.install(app, "acme")
    later(minutes=2)
    team.work()
    assert team.replies() == ["Re: hello"]
