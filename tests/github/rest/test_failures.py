"""A refusal becomes an error that says what can be done."""

import httpx
import pytest

from ghconv.github import Code, GitHubError
from ghconv.github.rest.failures import failure


def error_for(status, body=None):
    return failure(httpx.Response(status, json=body, request=httpx.Request("GET", "https://example.test/x")))


@pytest.mark.parametrize(
    ("status", "body", "code", "may_pass"),
    [
        (401, None, Code.AUTH, True),
        (403, {"message": "Must have push access"}, Code.AUTH, False),
        (404, None, Code.NOT_FOUND, False),
        (410, None, Code.NOT_FOUND, False),
        (422, {"message": "No", "errors": [{"code": "x"}]}, Code.VALIDATION, False),
        (422, {"message": "The label 'rate limit' is invalid"}, Code.VALIDATION, False),
        (502, None, Code.UNAVAILABLE, True),
    ],
)
def test_a_failure_is_typed_by_what_can_be_done(status, body, code, may_pass):
    error = error_for(status, body)
    assert error.code is code
    assert error.retryable is may_pass


@pytest.mark.parametrize(
    ("status", "body"),
    [
        (403, {"message": "A secondary rate limit"}),
        (403, {"message": "was submitted too quickly"}),
        (422, {"message": "Unprocessable Entity", "errors": ["Was submitted too quickly"]}),
        (422, {"message": "You have exceeded a secondary rate limit"}),
        (422, {"message": "Validation Failed", "errors": [{"field": "base", "code": "abuse"}]}),
    ],
)
def test_a_limit_is_known_by_its_words(status, body):
    error = error_for(status, body)
    assert error.code is Code.RATE_LIMITED
    assert error.retryable


def test_an_answer_that_was_submitted_too_quickly_is_sent_later(team, later):
    team.github.too_quick = 1
    team.ask("alice", "@helper hello")
    assert team.replies() == []
    later(minutes=3)
    team.work()
    assert team.replies() == ["Re: hello"]
    assert len(team.model.prompts) == 1


def locked_for_an_app(parts):
    parts.become_an_app()
    parts.issue.locked = True


@pytest.mark.parametrize(
    ("harm", "remedy"),
    [
        (lambda parts: setattr(parts.repo, "archived", True), "Unarchive the repository"),
        (lambda parts: setattr(parts.repo, "has_issues", False), "Switch issues on"),
        (locked_for_an_app, "Unlock the thread"),
    ],
)
def test_a_refusal_that_no_permission_would_mend_has_its_own_remedy(parts, api, harm, remedy):
    harm(parts)
    with pytest.raises(GitHubError, match=remedy) as raised:
        api.add_comment("acme/widgets#1", "Hello")
    assert "permission" not in str(raised.value)


def test_a_pending_review_makes_github_refuse_a_reply_and_a_review_with_the_remedy(parts, api, pull):
    first = parts.github.review_comment(parts.github.review(pull, "bob"), "Why?", "a.py", 1, "@@")
    parts.github.start_review(pull, "helper")
    said = r"GITHUB_VALIDATION.*one pending review.*submit or discard"
    with pytest.raises(GitHubError, match=said):
        api.add_comment("acme/widgets#2", "Because", first.id)
    with pytest.raises(GitHubError, match=said):
        api.create_review("acme/widgets#2", sha=pull.head_sha, body="Fine")
