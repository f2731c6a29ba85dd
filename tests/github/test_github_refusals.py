"""What is switched off, locked, unfinished or too quick."""

import os

import pytest

from ghconv.github import GitHubError
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.github.test_runtime import on


@pytest.fixture
def sweep(team, later):
    def sweep():
        later(seconds=5)
        return team.cli("sweep")

    sweep()
    return sweep


@pytest.fixture
def pull(team):
    return team.github.propose(team.repo, "bob", "Change", {"a.py": "x = 1\n"})


def test_issues_are_heard_where_pull_requests_are_switched_off(team, sweep):
    team.repo.has_pulls = False
    team.say("alice", "@helper hello")
    assert (sweep().code, team.replies()) == (0, ["Re: hello"])


def test_pull_requests_are_heard_where_issues_are_switched_off(team, sweep, pull):
    team.repo.has_issues = False
    team.say("alice", "@helper hello", pull)
    assert (sweep().code, team.replies(pull)) == (0, ["Re: hello"])


@pytest.mark.parametrize("feature", ["has_pulls", "has_issues"])
def test_init_and_doctor_pass_where_one_is_switched_off(team, tmp_path, feature):
    setattr(team.repo, feature, False)
    team.model.script = lambda _: call("report_ready")
    os.environ["GITHUB_TOKEN"] = team.settings["token"]
    flags = ["--api-url", team.github.origin, "--repo", "acme/widgets", "--handle", "helper"]
    flags += ["--model", "local", "--model-url", team.model.url, "--config", tmp_path / "new/ghconv.toml"]
    assert team.cli("init", *flags).code == 0
    result = team.cli("doctor")
    assert (result.code, "are switched off" in result.out) == (0, True)


def test_an_idle_sweep_stays_free_and_notices_when_pull_requests_come_back(team, sweep):
    team.repo.has_pulls = False
    sweep()
    team.github.log.clear()
    sweep()
    assert {response.status for _, response in team.github.log} == {304}
    team.repo.has_pulls = True
    pull = team.github.propose(team.repo, "bob", "Change", {"a.py": "x = 1\n"})
    team.github.review(pull, "alice", "@helper hello")
    sweep()
    assert team.replies(pull) == ["Re: hello"]


def test_a_passing_404_does_not_switch_pull_requests_off(team, sweep, pull):
    team.github.review(pull, "alice", "@helper hello")
    team.github.interfere("/pulls$", Response(404))
    sweep()
    sweep()
    assert team.replies(pull) == ["Re: hello"]


@pytest.mark.parametrize("has_pulls", [True, False])
def test_a_repository_that_can_no_longer_be_seen_still_fails(team, sweep, has_pulls):
    team.repo.has_pulls = has_pulls
    sweep()
    team.repo.private = True
    del team.repo.permissions["helper"]
    result = sweep()
    assert (result.code, "GITHUB_NOT_FOUND" in result.err) == (1, True)


def test_an_answer_that_was_submitted_too_quickly_is_sent_later(team, later):
    team.github.too_quick = 1
    team.ask("alice", "@helper hello")
    assert team.replies() == []
    later(minutes=3)
    team.work()
    assert (team.replies(), len(team.model.prompts)) == (["Re: hello"], 1)


@pytest.mark.parametrize(
    ("status", "body", "code"),
    [
        (403, {"message": "was submitted too quickly"}, "GITHUB_RATE_LIMITED"),
        (
            422,
            {"message": "Unprocessable Entity", "errors": ["Was submitted too quickly"]},
            "GITHUB_RATE_LIMITED",
        ),
        (422, {"message": "You have exceeded a secondary rate limit"}, "GITHUB_RATE_LIMITED"),
        (
            422,
            {"message": "Validation Failed", "errors": [{"field": "base", "code": "abuse"}]},
            "GITHUB_RATE_LIMITED",
        ),
        (422, {"message": "The label 'rate limit' is invalid"}, "GITHUB_VALIDATION"),
    ],
)
def test_a_limit_is_known_by_its_words(team, status, body, code):
    team.github.interfere("POST", Response(status, body))
    assert code in team.cli("issues", "comment", "acme/widgets#1", "--body", "Hello").err


@pytest.mark.parametrize(
    ("harm", "remedy"),
    [
        (lambda t: setattr(t.repo, "archived", True), "Unarchive the repository"),
        (lambda t: setattr(t.repo, "has_issues", False), "Switch issues on"),
        (lambda t: t.become_an_app() and setattr(t.issue, "locked", True), "Unlock the thread"),
    ],
)
def test_a_refusal_that_no_permission_would_mend_has_its_own_remedy(team, harm, remedy):
    harm(team)
    result = team.cli("issues", "comment", "acme/widgets#1", "--body", "Hello")
    assert (result.code, remedy in result.err, "permission" in result.err) == (1, True, False)


def test_a_persons_drafts_are_neither_heard_nor_read_until_they_submit_them(team, sweep, pull):
    team.configure(token=team.github.add_token("alice"))
    team.github.review_comment(team.github.review(pull, "alice"), "Said aloud", "a.py", 1, "@@")
    review = team.github.start_review(pull, "alice")
    team.github.review_comment(review, "@helper half a thought", "a.py", 1, "@@")
    team.script(call("github_get_comments"), then="Done.")
    team.say("bob", "@helper what was said?", pull)
    sweep()
    told = "".join(prompt.text for prompt in team.model.prompts)
    assert ("Said aloud" in told, "half a thought" in told) == (True, False)
    assert "half a thought" not in team.cli("sessions", "export", "acme/widgets#2").out
    team.github.submit_review(review)
    sweep()
    assert [comment.body.split("\n")[0] for comment in pull.review_comments[2:]] == ["Done."]


def test_a_pending_review_makes_github_refuse_a_reply_and_a_review_with_the_remedy(team, pull):
    first = team.github.review_comment(team.github.review(pull, "bob"), "Why?", "a.py", 1, "@@")
    team.github.start_review(pull, "helper")
    for write in (
        lambda github: github.add_comment("acme/widgets#2", "Because", first.id),
        lambda github: github.create_review("acme/widgets#2", sha=pull.head_sha, body="Fine"),
    ):
        with pytest.raises(GitHubError, match=r"GITHUB_VALIDATION.*one pending review.*submit or discard"):
            on(write)
