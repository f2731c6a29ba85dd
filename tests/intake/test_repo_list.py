import pytest

pytestmark = pytest.mark.postgres


@pytest.fixture
def polled(listener):
    """It has listed the repositories of acme once."""
    listener.configure(allowed_repos=["acme/*"])
    listener.poll()
    return listener


@pytest.mark.parametrize("owner", ["acme", "alice"])
def test_an_owners_repositories_are_all_swept_private_ones_too(listener, owner):
    listener.configure(allowed_repos=[f"{owner}/*"])
    public = listener.github.add_repo(f"{owner}/public", **listener.people)
    private = listener.github.add_repo(f"{owner}/private", private=True, **listener.people)
    other = listener.github.add_repo("other/public", **listener.people)
    listener.poll()
    issues = [listener.github.open(repo, "alice", "Hi", "@helper hi") for repo in (public, private, other)]
    listener.poll()
    assert [len(listener.events(issue)) for issue in issues] == [1, 1, 0]


@pytest.mark.parametrize("minutes", [0, 600])
def test_a_mention_in_a_repository_made_since_the_last_listing_is_heard(polled, minutes):
    repo = polled.github.add_repo("acme/new", **polled.people)
    repo.has_discussions = True
    issue = polled.github.open(repo, "alice", "First", "@helper one")
    discussion = polled.github.discuss(repo, "alice", "Second", "@helper two")
    polled.sweep(minutes=minutes, seconds=5)
    assert polled.asked(issue) == ["@helper one"]
    assert polled.asked(discussion) == ["@helper two"]


def test_a_repository_that_comes_to_an_owner_brings_no_backlog(polled):
    repo = polled.github.add_repo("other/old", **polled.people)
    old = polled.github.open(repo, "alice", "Old", "@helper one")
    polled.poll(minutes=10)
    polled.github.rename(repo, "acme/old")
    new = polled.github.open(repo, "alice", "New", "@helper two")
    polled.sweep()
    assert polled.asked(old) == []
    assert polled.asked(new) == ["@helper two"]


def test_an_owner_that_is_allowed_again_brings_no_backlog(polled):
    polled.configure(allowed_repos=["acme/widgets"])
    polled.poll()
    repo = polled.github.add_repo("acme/new", **polled.people)
    issue = polled.github.open(repo, "alice", "A", "@helper one")
    polled.configure(allowed_repos=["acme/*"])
    polled.poll(minutes=10)
    polled.poll()
    assert polled.events(issue) == []


def test_a_renamed_repository_is_followed_under_its_old_rules(listener, capfd):
    listener.configure(repo={"acme/widgets": {"allowed_senders": ["alice"]}}, refusals="silent")
    listener.poll()
    listener.github.rename(listener.repo, "acme/gadgets")
    listener.say("alice", "@helper hello")
    listener.say("bob", "@helper me too")
    listener.sweep()
    assert "update allowed_repos" in capfd.readouterr().err
    assert listener.asked() == ["@helper hello"]
