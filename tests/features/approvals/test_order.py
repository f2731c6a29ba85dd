"""A write that rests on another goes out only after that one, and everyone is told how it went."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.model import together
from tests.support.team import committing

pytestmark = pytest.mark.postgres

OPEN = call("github_create_pull_request", head="ghconv/fix", title="Fix")
MEND = call("edit_file", path="new.py", old="teh", new="the")
TO_MAIN = call("github_commit", message="Fix", branch="main")


def reviewed_pull(project):
    """Returns a pull request, and the call that answers its one review thread."""
    github = project.github
    pull = github.propose(project.repo, "bob", "Add", {"new.py": "# teh end\n"})
    remark = github.review_comment(github.review(pull, "alice"), "A typo", "new.py", 1, "@@")
    github.take_hooks()
    return pull, call("github_reply_to_review", comment_id=remark.id, body="Fixed")


@pytest.mark.parametrize(
    ("settings", "first"),
    [
        pytest.param({}, [MEND, TO_MAIN], id="a wrong branch"),
        pytest.param({}, [MEND, call("github_commit")], id="a wrong argument"),
        pytest.param({"guardrails": {"github_commit": "deny"}}, [MEND, *committing({})], id="a guardrail"),
        pytest.param({}, [call("edit_file", path="new.py", old="absent", new="x")], id="a refused edit"),
    ],
)
def test_fixed_is_not_posted_after_a_refusal_in_the_same_response(worker, settings, first):
    worker.configure(**settings)
    pull, reply = reviewed_pull(worker)
    assert "did not go through" in worker.turn(together(*first, reply), thread=pull)[-1]
    assert len(pull.review_comments) == 1


def test_fixed_is_not_posted_while_the_change_is_in_no_commit(worker):
    pull, reply = reviewed_pull(worker)
    worker.turn(MEND, reply, TO_MAIN, reply, thread=pull)
    assert len(pull.review_comments) == 1


def test_a_commit_does_not_follow_a_command_whose_changes_were_undone(worker, can_sandbox):
    worker.sandbox()
    writing, commit = committing({"a": "b"})
    stopped = call("run", command="echo fix > b; yes")
    assert "run did not go through" in worker.turn(together(writing, stopped, commit))[-1]


def test_a_failure_holds_up_no_write_of_a_later_response(worker):
    told = worker.turn(call("github_get_file", path="absent"), call("github_create_issue", title="New"))
    assert told[-1].startswith("Done")


def test_a_pull_request_is_not_opened_on_a_head_that_nobody_was_shown(worker):
    worker.repo.git.push("ghconv/fix", {"a": "b"})
    worker.turn(OPEN)
    assert f"head_at: {worker.repo.git.branches['ghconv/fix']}" in worker.replies()[0]
    worker.repo.git.push("ghconv/fix", {"a": "unseen"})
    assert "ghconv/fix was pushed to since this was asked for" in worker.approve_all()
    assert worker.opened() == []


def test_a_pull_request_needs_its_commit_and_is_not_opened_after_a_push_on_top_of_that(worker):
    worker.turn(*committing({"a": "b"}), OPEN)
    commit, pull = worker.approvals()
    worker.ask("bob", f"@helper /approve {pull}")
    assert f"needs the commit {commit}" in worker.replies()[-1]
    assert list(worker.repo.git.branches) == ["main"]
    worker.ask("bob", f"@helper /approve {commit}")
    worker.repo.git.push("ghconv/fix", {"a": "unseen"})
    assert "was pushed to since" in worker.approve_all()


def test_a_pull_request_is_not_opened_without_its_commit_on_a_branch_that_exists(worker):
    worker.repo.git.push("ghconv/fix", {"earlier": "x"})
    worker.turn(*committing({"a": "b"}), OPEN)
    worker.ask("bob", f"@helper /deny {worker.approvals()[0]}")
    assert "the commit that it was to follow was not made" in worker.approve_all()


def test_a_pull_request_waits_for_the_commit_that_took_the_place_of_its_own(worker):
    worker.turn(*committing({"a": "b"}), OPEN)
    worker.turn(*committing({"c": "d"}))
    untold = worker.run(worker.app.services.outbox.effects.untold(1))
    assert [effect.state for effect in untold] == ["replaced"]
    worker.github.interfere("git-receive-pack", Response(503))
    worker.approve_all()
    worker.wait(minutes=2)
    assert worker.replies()[-1].count("is done") == 2


def test_a_pull_request_from_a_discussion_does_not_promise_to_close_it(parts):
    parts.repo.has_discussions = True
    parts.repo.git.push("ghconv/fix", {"a": "b"})
    discussion = parts.github.discuss(parts.repo, "alice", "An idea", "Text")
    body = f"Fixes #{discussion.number}"
    parts.use("github_create_pull_request", thread=discussion, head="ghconv/fix", title="Fix", body=body)
    (waiting,) = parts.run(parts.app.services.outbox.effects.waiting())
    assert body not in waiting.operation.body
