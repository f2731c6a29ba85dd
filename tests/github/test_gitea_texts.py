"""How Gitea's and Forgejo's payloads, and queries for them, are read. `tests/real` has the real server."""

import asyncio
import json
from contextlib import closing

import pytest

from ghconv.app import App
from ghconv.db.cache import Cache
from ghconv.domain.errors import GitHubError, UsageError
from ghconv.domain.messages import Kind
from ghconv.domain.people import GHOST
from ghconv.domain.threads import ThreadRef
from ghconv.github import TokenProvider, connect
from ghconv.github.closing import harmless_change
from ghconv.github.forges import forge_at
from ghconv.github.gitea.search import read_query
from ghconv.github.rest.token import GitHubTokenProvider
from ghconv.intake.admission import sort_payload
from ghconv.ops.setup import site_and_repo
from ghconv.settings import Settings, load_settings
from ghconv.store import open_store

API = "https://example.test/forge/api/v1"
REPO = {"id": 1, "full_name": "acme/widgets", "owner": {"visibility": "private"}}
ALICE = {"id": 2, "login": "alice"}
AT = "2026-05-01T12:00:00+02:00"
THREAD = {"number": 3, "title": "One", "user": ALICE, "created_at": AT, "updated_at": "1970-01-01T00:00:00Z"}


def read(name, **payload):
    return forge_at(API).read_event(name, json.dumps(payload).encode(), "helper")


def comment_by(user):
    comment = {"id": 9, "body": "Hello", "user": user, "created_at": AT}
    return read("issue_comment", action="created", repository=REPO, issue=THREAD, comment=comment).message


def test_a_comment_in_an_issue_is_heard_as_it_is():
    message = comment_by(ALICE)
    assert (message.key, message.body, message.thread.repo.private) == ("comment:9", "Hello", True)


def test_giteas_own_accounts_are_no_people():
    assert comment_by({"id": -1, "login": "Ghost"}).author == GHOST
    assert comment_by({"id": -2, "login": "gitea-actions"}).author.is_bot


def test_two_reviews_with_the_same_payload_are_both_looked_up():
    payload = {"action": "reviewed", "repository": REPO, "sender": ALICE, "pull_request": THREAD}
    first, second = (read("pull_request_approved", **payload).message for _ in range(2))
    assert (first.kind, first.created_at.year, first.key == second.key) == (Kind.HINT, 2026, False)


@pytest.mark.parametrize(
    ("name", "payload", "is_heard"),
    [
        pytest.param(
            "status", {"repository": REPO, "sha": "abc", "state": "failure"}, True, id="Gitea fails"
        ),
        pytest.param(
            "status", {"repository": REPO, "sha": "abc", "state": "success"}, False, id="Gitea passes"
        ),
        pytest.param(
            "action_run_failure", {"run": {"repository": REPO, "commit_sha": "abc"}}, True, id="Forgejo fails"
        ),
        pytest.param(
            "action_run_recover",
            {"run": {"repository": REPO, "commit_sha": "abc"}},
            False,
            id="Forgejo passes",
        ),
    ],
)
def test_only_a_failure_of_ci_is_looked_up(name, payload, is_heard):
    parsed = read(name, **payload)
    assert (parsed.repo, bool(parsed.message and '"sha":"abc"' in parsed.message.body)) == (
        "acme/widgets",
        is_heard,
    )


def test_a_payload_of_the_wrong_shape_is_refused():
    with pytest.raises(UsageError, match="not that of the event issues"):
        read("issues", action="opened", repository=REPO, issue={"number": "three"})


def test_a_query_is_parted_into_words_and_qualifiers():
    query = read_query('(repo:Acme/widgets) KeyError: error:42 label:"good one" in:title is:merged "x y"')
    assert (query.terms, query.places) == (["KeyError:", "error:42", "x y"], ["acme/widgets"])
    assert (query.qualifiers["label"], query.state) == (["good one"], "merged")


@pytest.mark.parametrize("qualifier", ["created:>2026-01-01", "-label:bug", "no:assignee"])
def test_a_qualifier_that_gitea_lacks_is_refused_and_not_ignored(qualifier):
    with pytest.raises(GitHubError, match=r"cannot search by .* Use words, and repo:"):
        read_query(f"crash {qualifier}")


@pytest.mark.parametrize(
    ("text", "harmless"),
    [
        ("Fixes #3", "Fixes #3"),
        ("It reopens #3", "It reopens issue #3"),
        ("closes acme/other!4", "closes issue acme/other!4"),
        ("Fix: https://example.test/a/b/pulls/4", "Fix: issue https://example.test/a/b/pulls/4"),
    ],
)
def test_a_change_acts_on_no_thread_in_a_way_that_only_gitea_has(text, harmless):
    assert harmless_change(text) == harmless


def test_a_server_under_a_path_has_links_that_work_both_ways():
    link = forge_at(API).pull_url(ref := ThreadRef("acme/widgets", 3))
    assert (link, ThreadRef.parse(link)) == ("https://example.test/forge/acme/widgets/pulls/3", ref)


def test_a_packages_own_token_provider_gets_giteas_ways():
    provider = TokenProvider(API, lambda: "s3cret", id="vault")
    assert (provider.id, type(provider).__name__) == ("vault", "GiteaProvider")


@pytest.mark.parametrize("api_url", ["https://gitea.example.test", None])
def test_the_provider_gitea_needs_its_api(team, api_url):
    team.configure(provider="gitea", api_url=api_url)
    refused = team.cli("issues", "get", "acme/widgets#1")
    assert (refused.code, "needs the address of its API" in refused.err) == (2, True)


def test_a_provider_with_only_the_released_methods_still_hears_a_pull_requests_comment(team):
    """The practice GitHub's payload stands in for Gitea's, which is alike."""
    pull = team.github.propose(team.repo, "alice", "Change", {"a": "b"})
    team.github.take_hooks()
    team.say("alice", "@helper hello", pull)
    (hook,) = team.github.take_hooks()
    team.configure(api_url=API, token=None)

    async def heard(provider):
        async with connect() as github:
            github.register_provider(provider)
            with (
                open_store(settings := load_settings()) as database,
                closing(Cache(team.folder / "cache")) as cache,
            ):
                forge = App(settings, github, database, cache, with_model=False).webhook.forge
        return forge.read_event(hook.event, hook.body, "helper").message.kind

    providers = GitHubTokenProvider(API, lambda: "x", id="own"), TokenProvider(API, lambda: "x", id="own")
    assert [asyncio.run(heard(provider)) for provider in providers] == [Kind.COMMENT, Kind.HINT]


def test_news_of_ci_is_dropped_unless_a_rule_wants_it():
    failed = read("status", repository=REPO, sha="abc", state="failure")
    rule = {"event": "ci_failed", "do": "Explain."}
    reasons = [sort_payload(failed, Settings(allowed_repos=["acme/*"], on=on))[1] for on in ([], [rule])]
    assert reasons == ["no rule for acme/widgets has the event ci_failed", None]


@pytest.mark.parametrize(
    ("before", "after", "kind", "is_an_edit"),
    [
        ("WIP: One", "One", Kind.HINT, False),
        ("WIP: One", "Two", Kind.HINT, True),
        ("One", "[WIP] One", None, False),
        ("WIP: One", "WIP: Two", Kind.EDITED, True),
    ],
)
def test_a_drafts_prefix_is_no_part_of_its_title(before, after, kind, is_an_edit):
    changed = {"pull_request": THREAD | {"title": after}, "changes": {"title": {"from": before}}}
    news = read("pull_request", action="edited", repository=REPO, sender=ALICE, **changed).message
    assert (news and news.kind, bool(news and (news.revision or '"edit"' in news.body))) == (kind, is_an_edit)
    assert news is None or news.thread.title == after.removeprefix("WIP: ")


def test_githubs_token_is_never_sent_to_gitea(team):
    team.configure(api_url=f"{team.github.origin}/api/v1", token="ghp_" + "a" * 36)
    refused = team.cli("issues", "get", "acme/widgets#1")
    assert ("Unset GITHUB_TOKEN" in refused.err, team.requests()) == (True, [])


@pytest.mark.parametrize(
    "tail", ["", "/", ".git", "/issues", "/pulls/4/files", "/src/branch/main/src/a.py", "?tab=readme", "#top"]
)
@pytest.mark.parametrize("site", ["https://example.test", "http://example.test:3000/forge"])
def test_init_takes_the_url_of_any_of_a_repositorys_pages(site, tail):
    assert site_and_repo(f"{site}/acme/widgets{tail}") == (site, "acme/widgets")
