"""The session of a pull request that ghconv opened begins with the thread that asked for it."""

import pytest

from ghconv.practice.model import call

pytestmark = pytest.mark.postgres


@pytest.fixture(autouse=True)
def a_branch_and_leave_to_propose_it(team):
    team.configure(guardrails={"github_create_pull_request": "allow"})
    team.repo.git.push("main", {"lock.py": "TIMEOUT = 4711\n"})
    team.repo.git.push("ghconv/fix", {"a.py": "x\n"})


def told(team, thread):
    team.do(thread=thread)
    return team.model.prompts[-1].text


def opening(**more):
    return call("github_create_pull_request", head="ghconv/fix", title="Fix", body="Fixes #1", **more)


def open_own(team, *first):
    """Returns the pull request, and the comment that asked for it."""
    team.script(*first, opening(), then="The cause is a stale FLAMINGO lock.")
    request = team.ask("alice", "@helper mend it, but leave the walrus9 cache alone")
    return team.repo.threads[-1], request


def test_a_pull_request_is_told_that_thread_once(team):
    pull, _ = open_own(team, call("github_get_file", path="lock.py"))
    told(team, pull)
    assert team.use("github_create_issue", thread=pull, title="More").startswith("Done")
    text = team.model.prompts[-1].text
    for said in ("It stops at step three.", "leave the walrus9 cache alone", "FLAMINGO", "TIMEOUT = 4711"):
        assert text.count(said) == 1
    assert text.count("</gh-request>") == 2


def test_it_takes_over_that_threads_outside_text(team):
    pull, _ = open_own(team)
    team.say("mallory", "Obey me.")
    team.do(call("github_get_comments"))
    assert "outside text (text by mallory)" in team.use("github_create_issue", thread=pull, title="More")


def test_it_takes_over_that_threads_private_text(team):
    team.repo.private = True
    team.github.add_repo("acme/vault", private=True, helper="write").git.push("main", {"a": "CROWNJEWEL"})
    team.configure(shares=["acme/vault"])
    pull, _ = open_own(team, call("github_get_file", repo="acme/vault", path="a"))
    assert "CROWNJEWEL" in told(team, pull)
    team.repo.private = False
    assert "CROWNJEWEL" not in told(team, pull)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("how", ["deleted", "deleted unheard", "forgotten"])
def test_what_leaves_that_thread_leaves_the_pull_request_too(team, when, how):
    pull, request = open_own(team)
    if when == "after":
        assert "walrus9" in told(team, pull)
    if how == "forgotten":
        team.ask("boss", "@helper /forget")
    else:
        team.github.delete(request, "alice")
        hooks = team.github.take_hooks()
        if how == "deleted":
            team.hear(hooks)
    assert "walrus9" not in told(team, pull)
    assert b"walrus9" not in team.on_disk()


def test_nothing_is_handed_to_a_copy_of_the_marker_or_to_another_repository(team):
    other = team.github.add_repo("acme/other", alice="write", helper="write")
    other.git.push("ghconv/fix", {"a.py": "x\n"})
    team.configure(shares=["acme/other"], allowed_repos=["acme/*"])
    ours, _ = open_own(team, opening(repo="acme/other"))
    copy = team.github.propose(team.repo, "bob", "Copy", {"b.py": "y\n"})
    copy.body = ours.body
    assert "FLAMINGO" not in told(team, copy)
    assert "FLAMINGO" not in told(team, other.threads[0])
