"""What the runtime offers for work on a clone and on a pull request."""

import asyncio

import pytest

from ghconv.domain.errors import DeniedError
from ghconv.github import Code, FileChange, GitHub, GitHubError, TokenProvider, WorksOnCode
from ghconv.github.fence import fenced, only_reading
from ghconv.practice.loopback import Response
from tests.github.test_runtime import Generous, on
from tests.support.git import git

PULL = "acme/widgets#2"


@pytest.fixture
def pull(team):
    return team.github.propose(team.repo, "bob", "Draft", {"a.py": "x\n"}, body="Before", draft=True)


def lanes(team, pull, count):
    review = team.github.review(pull, "alice")
    return [team.github.review_comment(review, "Why?", "a.py", 1, "") for _ in range(count)]


@pytest.mark.parametrize(
    ("api_url", "site"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://api.example.test/api/v3", "https://api.example.test"),
        ("http://example.test:3000/forge/api/v1", "http://example.test:3000/forge"),
    ],
)
def test_the_clone_url_comes_from_the_settings_alone(api_url, site):
    github = GitHub()
    github.register_provider(provider := TokenProvider(api_url, lambda: "s3cret"))
    remote = asyncio.run(github.git_remote("acme/widgets"))
    assert (remote.url, remote.token, "s3cret" in repr(remote)) == (
        f"{site}/acme/widgets.git",
        "s3cret",
        False,
    )
    assert (isinstance(provider, WorksOnCode), github.signs_all_commits()) == (True, False)


def test_an_app_clones_a_private_repository_with_its_installations_token(team, tmp_path):
    team.repo.private = True
    team.become_an_app()

    async def ask(github):
        return await github.git_remote("acme/widgets"), github.signs_all_commits()

    remote, signs = on(ask)
    assert (git(tmp_path, "clone", remote.url, token=remote.token), signs) == ("", True)


def test_a_repositorys_size_is_read(team):
    team.repo.size_kb = 404_000
    assert on(lambda github: github.repo("acme/widgets")).size_kb == 404_000


def test_each_stray_byte_of_a_text_file_is_one_character(team):
    team.repo.git.push("main", {"latin": "é".encode() + b"\xe2\x82 \xff"})
    file = on(lambda github: github.file("acme/widgets", "latin"))
    assert (file.kind, file.text) == ("text", "é\ufffd\ufffd \ufffd")


@pytest.mark.parametrize(("branch", "protected"), [("release/1", True), ("main", False), ("absent", False)])
def test_whether_a_branch_is_protected(team, branch, protected):
    team.repo.git.push("release/1", {})
    team.repo.protected.add("release/1")
    assert on(lambda github: github.is_protected("acme/widgets", branch)) is protected


def test_a_repository_that_cannot_be_seen_does_not_pass_for_unprotected(team):
    with pytest.raises(GitHubError, match="NOT_FOUND"):
        on(lambda github: github.is_protected("acme/absent", "main"))


def test_the_events_that_started_the_runs_at_a_commit(team, pull):
    team.github.add_check(pull, "test", "success")
    team.github.add_branch_check(team.repo, pull.head, "test", "success")
    team.github.add_branch_check(team.repo, "main", "nightly", "success", event="schedule")
    assert on(lambda github: github.workflow_events("acme/widgets", pull.head_sha)) == {
        "pull_request",
        "push",
    }


def test_a_lane_on_a_later_page_is_resolved_once(team, pull):
    first, *_, last = lanes(team, pull, 101)
    first.resolved = True
    for _ in range(2):
        on(lambda github: github.resolve_lane(PULL, last.id))
    assert (on(lambda github: github.resolved_lanes(PULL)), len(team.writes())) == ({first.id, last.id}, 1)


@pytest.mark.parametrize("thread", [PULL, "acme/widgets#1"])
def test_only_a_review_threads_first_comment_names_a_lane(team, pull, thread):
    reply = team.github.reply(lanes(team, pull, 1)[0], "bob", "Because.")
    with pytest.raises(GitHubError, match="NOT_FOUND"):
        on(lambda github: github.resolve_lane(thread, reply.id))


def test_no_graphql_means_no_resolved_lanes_but_an_outage_does_not(team, pull):
    lanes(team, pull, 1)[0].resolved = True
    team.github.interfere("graphql", Response(404))
    assert on(lambda github: github.resolved_lanes(PULL)) == frozenset()
    team.github.interfere("graphql", Response(502))
    with pytest.raises(GitHubError, match="UNAVAILABLE"):
        on(lambda github: github.resolved_lanes(PULL))


def test_a_pull_request_is_edited_and_then_made_ready_once(team, pull):
    edited = on(lambda github: github.update_pull(PULL, body=""))
    assert (edited.title, edited.body, edited.draft) == ("Draft", "", True)
    ready = on(lambda github: github.update_pull(PULL, title="Done", ready=True))
    assert (ready.title, ready.draft, pull.draft) == ("Done", False, False)
    assert [user.login for user in (*pull.editors, *pull.renamers)] == ["helper", "helper"]
    assert (on(lambda github: github.update_pull(PULL, ready=True)), len(team.writes())) == (ready, 3)


WRITES = {
    "resolve": lambda github, pull: github.resolve_lane(PULL, pull.review_comments[0].id),
    "ready": lambda github, pull: github.update_pull(PULL, ready=True),
    "commit": lambda github, pull: github.commit(
        "acme/widgets", branch=pull.head, parent=pull.head_sha, message="M", changes=[FileChange("a", "b")]
    ),
}


@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("guard", ["fence", "only reading"])
def test_a_mutation_is_stopped_like_any_write(team, pull, write, guard):
    lanes(team, pull, 1)
    queries = [None] * (write == "resolve")

    async def refuse():
        """Lets through the query that finds the review thread, since that is a POST too."""
        if not queries:
            raise DeniedError("superseded")
        queries.pop()

    with fenced(refuse) if guard == "fence" else only_reading(), pytest.raises(DeniedError):
        on(lambda github: WRITES[write](github, pull))
    assert team.writes() == []


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("git_remote", ["a/b"]),
        ("is_protected", ["a/b", "main"]),
        ("workflow_events", ["a/b", "abc"]),
        ("resolve_lane", ["a/b#1", 1]),
        ("update_pull", ["a/b#1"]),
    ],
)
def test_an_older_provider_is_told_what_it_lacks(method, arguments):
    github = GitHub()
    github.register_provider(Generous())
    with pytest.raises(GitHubError, match=f"generous has no method {method}") as raised:
        asyncio.run(getattr(github, method)(*arguments))
    assert raised.value.code is Code.VALIDATION
    assert asyncio.run(github.resolved_lanes("a/b#1")) == frozenset()
