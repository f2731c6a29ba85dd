"""A repository's lists of recent activity, where one is switched off or holds a draft."""

from datetime import UTC, datetime

import pytest

from ghconv.domain.feeds import Feed
from ghconv.github import GitHubError
from ghconv.practice.loopback import Response

REPO = "acme/widgets"
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize("feature", ["has_pulls", "has_issues"])
def test_a_sweep_hears_the_other_kind_where_one_is_switched_off(parts, pull, later, feature):
    parts.run(parts.app.sweeper.sweep())
    later(seconds=5)
    setattr(parts.repo, feature, False)
    parts.say("alice", "@helper hello", parts.issue if feature == "has_pulls" else pull)
    report = parts.run(parts.app.sweeper.sweep())
    assert not report.failures
    assert b"@helper hello" in parts.on_disk()


def test_a_list_that_is_switched_off_is_free_to_read_until_it_comes_back(parts, api, pull):
    parts.repo.has_pulls = False
    off = api.changes(REPO, Feed.PULLS, LONG_AGO)
    assert off.switched_off
    parts.github.log.clear()
    assert api.changes(REPO, Feed.PULLS, LONG_AGO, off.version).switched_off
    assert {response.status for _, response in parts.github.log} == {304}
    parts.repo.has_pulls = True
    assert [each.number for each in api.changes(REPO, Feed.PULLS, LONG_AGO, off.version).issues] == [2]


def test_an_idle_sweep_stays_free_where_pull_requests_are_switched_off(parts, later):
    parts.repo.has_pulls = False
    for _ in range(3):
        parts.github.log.clear()
        parts.run(parts.app.sweeper.sweep())
        later(seconds=5)
    assert {response.status for _, response in parts.github.log} == {304}


def test_a_passing_404_does_not_switch_a_list_off(parts, api, pull):
    parts.github.interfere("/pulls$", Response(404))
    missed = api.changes(REPO, Feed.PULLS, LONG_AGO)
    assert [each.number for each in api.changes(REPO, Feed.PULLS, LONG_AGO, missed.version).issues] == [2]


@pytest.mark.parametrize("has_pulls", [True, False])
def test_a_repository_that_can_no_longer_be_seen_still_fails(parts, api, has_pulls):
    parts.repo.has_pulls = has_pulls
    version = api.changes(REPO, Feed.PULLS, LONG_AGO).version
    parts.repo.private = True
    del parts.repo.permissions["helper"]
    with pytest.raises(GitHubError, match="GITHUB_NOT_FOUND"):
        api.changes(REPO, Feed.PULLS, LONG_AGO, version)


def test_a_persons_drafts_are_not_read_with_their_own_token(parts, api, pull):
    parts.configure(token=parts.github.add_token("alice"))
    parts.github.review_comment(parts.github.review(pull, "alice"), "Said aloud", "a.py", 1, "@@")
    parts.github.review_comment(parts.github.start_review(pull, "alice"), "Half a thought", "a.py", 1, "@@")
    polled = api.changes(REPO, Feed.REVIEW_COMMENTS, LONG_AGO)
    assert [comment.body for _, comment in polled.comments] == ["Said aloud"]
    assert [comment.body for comment in api.review_comments("acme/widgets#2")] == ["Said aloud"]


def test_a_persons_draft_is_heard_once_they_submit_it(team, later):
    pull = team.github.propose(team.repo, "bob", "Change", {"a.py": "x = 1\n"})
    team.configure(token=team.github.add_token("alice"))
    team.cli("sweep")
    later(seconds=5)
    review = team.github.start_review(pull, "alice")
    team.github.review_comment(review, "@helper half a thought", "a.py", 1, "@@")
    team.cli("sweep")
    assert b"half a thought" not in team.on_disk()
    team.github.submit_review(review)
    later(seconds=5)
    team.cli("sweep")
    assert pull.review_comments[-1].body.startswith("Re: half a thought")


def test_a_failed_run_is_listed_and_the_next_read_is_free(parts, api, pull):
    parts.github.finish_workflow(parts.repo, parts.github.add_check(pull, "test", "failure"))
    first = api.changes(REPO, Feed.FAILED_RUNS, LONG_AGO)
    assert [run.sha for run in first.runs] == [pull.head_sha]
    assert api.changes(REPO, Feed.FAILED_RUNS, LONG_AGO, first.version).runs == ()
    assert parts.github.log[-1].response.status == 304
