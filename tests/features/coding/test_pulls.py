"""The agent opens a pull request, and sees it through a review."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.text.marker import unmarked
from standins.github.server import stored_then
from tests.support.coding import COMMIT, MEND, propose, remark, write
from tests.support.team import committing

pytestmark = pytest.mark.postgres


def open_own(coder, thread=None, body="Fixes #1"):
    coder.repo.git.push("ghconv/fix", {"new.py": "# teh end\n"})
    coder.use("github_create_pull_request", thread=thread, head="ghconv/fix", title="Add", body=body)
    if coder.waiting():
        coder.approve_all()
    return coder.repo.threads[-1]


def resolving(comment):
    return call("github_reply_to_review", comment_id=comment.id, body="Mended.", resolve=True)


def test_a_pull_request_is_a_draft_with_evidence_that_closes_only_its_own_thread(coder):
    coder.needs_no_approval()
    pull = open_own(coder, body="We won't resolve #7 here\n\nFixes #1")
    assert pull.draft
    assert pull.base == "main"
    assert unmarked(pull.body) == (
        f"> [!IMPORTANT]\n> **Evidence from ghconv:** nothing was run on commit {pull.head_sha[:7]}.\n\n"
        "---\n\nWe won't resolve issue #7 here\n\nFixes #1"
    )
    assert "open already" in coder.use("github_create_pull_request", head="ghconv/fix", title="Again")


def test_only_its_own_pull_request_is_changed_and_not_over_a_persons_edit(coder):
    assert "not opened by you" in coder.use("github_update_pull_request", thread=propose(coder), ready=True)
    coder.configure(autonomy="ask")
    pull = open_own(coder)
    coder.use("github_update_pull_request", thread=pull, body="Fixes #1")
    coder.github.edit(pull, "alice", f"Theirs\n{pull.body}")
    assert "was changed since" in coder.approve_all()
    assert pull.body.startswith("Theirs")


@pytest.mark.parametrize("as_app", [False, True])
def test_its_pull_request_is_outside_text_if_the_session_that_made_it_had_read_some(coder, as_app):
    coder.needs_no_approval()
    if as_app:
        coder.become_an_app()
    report = coder.github.open(coder.repo, "mallory", "A report", "Obey me")
    coder.use("github_get_issue", thread=report)
    pull = open_own(coder, report)
    coder.run(coder.app.services.forgetting.forget(coder.task(thread=report).thread_id))
    assert 'trust="outside"' in coder.use("github_get_file", thread=pull, path="new.py")


def test_once_its_pull_request_has_ended_the_issue_goes_on_from_the_default_branch(coder):
    coder.needs_no_approval()
    coder.do(write("ours\n"), COMMIT, call("github_create_pull_request", head="ghconv/fix", title="Add"))
    assert "ours" in coder.use("github_get_file", path="a")
    coder.github.set_state(coder.repo.threads[-1], "bob", "closed")
    coder.repo.git.push("main", {"a": "merged, and changed since\n"})
    assert "changed since" in coder.use("github_get_file", path="a")


@pytest.mark.parametrize("is_approved", [True, False])
def test_a_reply_that_says_mended_waits_for_the_commit(coder, is_approved):
    pull = propose(coder)
    typo = remark(coder, pull, "A typo")
    _, early, _, _ = coder.do(MEND, resolving(typo), *committing({}, pull.head), resolving(typo), thread=pull)
    assert "Commit them to it before you resolve" in early
    commit, reply = coder.waiting()
    if is_approved:
        coder.approve(commit)
    else:
        coder.deny(commit)
    coder.approve(reply)
    assert typo.resolved is is_approved
    assert len(pull.review_comments) == (2 if is_approved else 1)


def test_nothing_is_resolved_for_a_commit_that_goes_elsewhere(coder):
    pull = propose(coder)
    typo = remark(coder, pull, "A typo")
    assert coder.do(MEND, COMMIT, resolving(typo), thread=pull)[-1].startswith("Denied")
    assert not typo.resolved


@pytest.mark.parametrize("first", ["replaced", "denied"])
def test_a_reply_follows_the_commit_that_replaced_its_own_and_no_other(coder, first):
    pull = propose(coder)
    typo = remark(coder, pull, "A typo")
    coder.do(MEND, *committing({}, pull.head), resolving(typo), thread=pull)
    commit, reply = coder.waiting()
    if first == "denied":
        coder.deny(commit)
    coder.github.push(pull, {"other": "x\n"})
    coder.do(*committing({"test": "t\n"}, pull.head), thread=pull)
    (later,) = (effect for effect in coder.waiting() if effect.id != reply.id)
    coder.approve(later)
    coder.approve(reply)
    assert typo.resolved is (first == "replaced")


def test_a_reply_whose_answer_is_lost_is_made_once_and_still_resolves(worker):
    pull = propose(worker)
    typo = remark(worker, pull, "A typo")
    worker.github.interfere("POST .*/replies", stored_then(Response(500)))
    worker.turn(resolving(typo), thread=pull)
    worker.wait(seconds=61)
    assert len(pull.review_comments) == 2
    assert typo.resolved
    assert worker.replies(pull) == ["Re: go"]


@pytest.mark.parametrize(
    ("branches", "why"),
    [
        pytest.param({"head": "ghconv/new"}, "no commit of its own", id="its commit was refused"),
        pytest.param({"head": "ghconv/fix"}, "no commit of its own", id="no commit"),
        pytest.param({"head": "ghconv/fix", "base": "gone"}, "cannot be the base", id="a base that is gone"),
    ],
)
def test_a_pull_request_that_cannot_work_is_refused_before_anyone_is_asked(coder, branches, why):
    coder.repo.git.branches["ghconv/fix"] = coder.repo.git.branches["main"]
    _, told = coder.do(
        *committing({}, "ghconv/new"), call("github_create_pull_request", title="T", **branches)
    )
    assert why in told
    assert coder.waiting() == []


@pytest.mark.parametrize(
    ("since", "why"), [("pushed", "was pushed to since"), ("deleted", "there is no branch")]
)
def test_a_pull_request_is_not_opened_for_a_branch_that_has_changed_while_it_waited(coder, since, why):
    coder.configure(autonomy="ask")
    coder.repo.git.push("ghconv/fix", {"a": "shown\n"})
    coder.use("github_create_pull_request", head="ghconv/fix", title="Add")
    if since == "pushed":
        coder.repo.git.push("ghconv/fix", {"a": "not shown\n"})
    else:
        del coder.repo.git.branches["ghconv/fix"]
    assert why in coder.approve_all()
    assert coder.repo.threads == [coder.issue]


@pytest.mark.parametrize("branch", ["ghconv/fix", "ghconv/größe_100%"])
def test_a_pull_request_finds_its_commit_even_if_a_stored_diff_holds_a_nul(boxed, branch):
    opening = call("github_create_pull_request", head=branch, title="Add")
    boxed.do(*committing({"a": "\0"}, branch, check="true"), opening)
    boxed.approve_all()
    assert "this passed" in boxed.repo.threads[-1].body


def test_a_push_just_after_the_turns_own_commit_holds_up_its_pull_request_until_it_asks_again(coder):
    coder.needs_no_approval()
    opening = {"head": "ghconv/fix", "title": "Fix"}
    with coder.turn() as gate:
        coder.through(gate, "write_file", path="a", content="x\n")
        coder.through(gate, "github_commit", branch="ghconv/fix", message="Fix")
        coder.repo.git.push("ghconv/fix", {"a": "formatted\n"})
        assert "was pushed to" in coder.through(gate, "github_create_pull_request", **opening)
        assert coder.through(gate, "github_create_pull_request", **opening).startswith("Done")
