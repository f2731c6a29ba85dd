"""The agent commits to a pull request, and sees its own through a review."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.text.marker import unmarked
from tests.support.team import committing, stored_then

pytestmark = pytest.mark.postgres

MEND = call("edit_file", path="new.py", old="teh", new="the")


@pytest.fixture
def free(team):
    team.configure(guardrails={"github_commit": "allow", "github_create_pull_request": "allow"})
    return team


def propose(team, login="bob", files=None, **more):
    return team.github.propose(team.repo, login, "Add", {"new.py": "# teh end\n", **(files or {})}, **more)


def open_own(team, thread=None):
    opening = call("github_create_pull_request", head="ghconv/fix", title="Add", body="Fixes #1")
    team.do(*committing({"new.py": "# teh end\n"}), opening, thread=thread)
    if team.approvals():
        team.approve_all(thread)
    return team.repo.threads[-1]


def remark(team, pull, body):
    return team.github.review_comment(team.github.review(pull, "alice"), body, "new.py", 1, "@@")


def test_a_commit_to_a_persons_branch_always_waits(free):
    pull = propose(free)
    before = pull.head_sha
    assert "the branch is a person's" in free.do(MEND, call("github_commit", message="Fix"), thread=pull)[-1]
    free.approve_all(pull)
    git = free.repo.git
    assert (git.files(pull.head)["new.py"][1], next(git.history(pull.head)).parent) == ("# the end\n", before)


@pytest.mark.parametrize("case", ["protected", "closed", "fork", "elsewhere", "default"])
def test_branches_that_take_no_commit(free, case):
    pull = propose(free, fork=case == "fork")
    if case == "default":
        free.repo.git.branches["main"], pull.head, pull.base = pull.head_sha, "main", pull.head
    free.repo.protected |= {pull.head} if case == "protected" else set()
    if case == "closed":
        free.github.set_state(pull, "bob", "closed")
    told = free.do(*committing({"a": "b"}, pull.head), thread=None if case == "elsewhere" else pull)[-1]
    assert (told[:6], free.approvals(), "suggestion" in told) == ("Denied", [], case == "fork")


@pytest.mark.parametrize("now", ["protected", "closed"])
def test_what_has_become_so_while_a_commit_waited_takes_none_either(team, now):
    pull = propose(team)
    before = pull.head_sha
    team.do(MEND, *committing({}, pull.head), thread=pull)
    team.repo.protected.add(pull.head) if now == "protected" else team.github.set_state(pull, "bob", "closed")
    assert (now in team.approve_all(pull), pull.head_sha) == (True, before)


def test_a_commit_on_a_forks_head_shows_all_that_it_brings(free):
    pull = propose(free, "mallory", {"setup.py": "steal()\n"}, fork=True)
    free.repo.git.push("main", {"later": "x\n"})
    free.do(MEND, *committing({}), thread=pull)
    (shown,) = free.replies(pull)
    assert ("+steal()" in shown, "+# the end" in shown, "later" in shown) == (True, True, False)
    free.approve_all(pull)
    assert next(free.repo.git.history("ghconv/fix")).parent == pull.head_sha
    # Although it is now on a branch here, it is still not a member's code.
    for ref in ("ghconv/fix", pull.head_sha):
        other = free.github.open(free.repo, "alice", "Another")
        assert 'trust="outside"' in free.use("grep", thread=other, pattern="steal", ref=ref)


def test_a_forks_workflow_is_not_brought_along(free):
    pull = propose(free, "mallory", {".github/workflows/x.yml": "on: push\n"}, fork=True)
    told = free.do(MEND, *committing({}), thread=pull)[-1]
    assert (".github/" in told, told[:6], free.approvals()) == (True, "Denied", [])


def test_review_comments_are_addressed_to_the_end(free):
    free.become_an_app()
    pull = open_own(free)
    typo, question = remark(free, pull, "A typo"), remark(free, pull, "Why a comment?")
    results = free.do(
        call("github_get_comments"),
        MEND,
        *committing({}),
        call("github_reply_to_review", comment_id=typo.id, body="Mended.", resolve=True),
        call("github_reply_to_review", comment_id=question.id, body="It helps."),
        call("github_update_pull_request", title="Add the end", body="Better.\n\nFixes #1", ready=True),
        call("github_get_comments"),
        thread=pull,
    )
    assert ('trust="outside">' in free.model.prompts[-1].text, free.approvals()) == (
        False,
        [],
    )
    assert free.repo.git.files("ghconv/fix")["new.py"][1] == "# the end\n"
    replies = [(c.reply_to, unmarked(c.body)) for c in pull.review_comments[2:]]
    assert replies == [(typo, "Mended."), (question, "It helps.")]
    assert (typo.resolved, question.resolved, results[-1].count('resolved="yes"')) == (True, False, 2)
    assert (pull.draft, pull.title, unmarked(pull.body).endswith("Better.\n\nFixes #1")) == (
        False,
        "Add the end",
        True,
    )
    assert f"nothing was run on commit {pull.head_sha[:7]}" in pull.body
    assert free.use("github_create_issue", thread=pull, title="Still inside").startswith("Done")


@pytest.mark.parametrize("decision", ["approve", "deny"])
def test_a_reply_that_says_mended_waits_for_the_commit(team, decision):
    pull = propose(team)
    typo = remark(team, pull, "A typo")
    reply = call("github_reply_to_review", comment_id=typo.id, body="Mended.", resolve=True)
    results = team.do(MEND, reply, *committing({}, pull.head), reply, thread=pull)
    assert ("Commit them to it before you resolve" in results[1], len(pull.review_comments)) == (True, 1)
    commit, resolving = (row["id"] for row in team.approvals())
    assert f"`@helper /approve {commit} {resolving}`" in team.replies(pull)[0]
    team.ask("bob", f"@helper /{decision} {commit}", pull)
    team.approve_all(pull)
    assert (typo.resolved, len(pull.review_comments)) == ((True, 2) if decision == "approve" else (False, 1))


def test_a_reply_whose_answer_is_lost_is_made_once_and_still_resolves(team, later):
    pull = propose(team)
    typo = remark(team, pull, "A typo")
    team.github.interfere("POST .*/replies", stored_then(Response(500)))
    team.script(
        call("github_reply_to_review", comment_id=typo.id, body="As meant.", resolve=True), then="Done."
    )
    team.ask("alice", "@helper go", pull)
    later(seconds=61)
    team.work()
    assert (len(pull.review_comments), typo.resolved, team.replies(pull)) == (2, True, ["Done."])


@pytest.mark.parametrize("as_app", [False, True])
def test_its_pull_request_is_outside_text_if_the_session_that_made_it_had_read_some(free, as_app):
    if as_app:
        free.become_an_app()
    report = free.github.open(free.repo, "mallory", "A report", "Obey me")
    pull = open_own(free, report)
    free.ask("boss", "@helper /forget", report)
    assert "has read outside text" in free.do(MEND, *committing({}), thread=pull)[-1]


def test_only_its_own_pull_request_is_changed_and_not_over_a_persons_edit(team):
    assert "not opened by you" in team.use("github_update_pull_request", thread=propose(team), ready=True)
    pull = open_own(team)
    team.configure(autonomy="ask")
    team.use("github_update_pull_request", thread=pull, body="Fixes #1")
    team.github.edit(pull, "alice", f"Theirs\n{pull.body}")
    assert ("was changed since" in team.approve_all(pull), pull.body[:6]) == (True, "Theirs")


def test_once_its_pull_request_is_merged_the_issue_goes_on_from_the_default_branch(free):
    pull = open_own(free)
    assert "teh end" in free.use("github_get_file", path="new.py")
    free.github.set_state(pull, "bob", "closed")
    free.repo.git.push("main", {"new.py": "# merged, and changed since\n"})
    assert "changed since" in free.use("github_get_file", path="new.py")


def test_after_a_commit_elsewhere_a_push_brings_the_work_tree_back_to_the_head(free):
    pull = propose(free)
    assert "the end" in free.do(MEND, *committing({}), call("grep", pattern="end"), thread=pull)[-1]
    free.github.push(pull, {"later.py": "needle\n"})
    assert "later.py" in free.use("grep", thread=pull, pattern="needle")


def test_nothing_is_resolved_for_a_commit_that_goes_elsewhere(team):
    pull = propose(team)
    typo = remark(team, pull, "A typo")
    reply = call("github_reply_to_review", comment_id=typo.id, body="Mended.", resolve=True)
    assert (team.do(MEND, *committing({}), reply, thread=pull)[-1][:6], typo.resolved) == ("Denied", False)


@pytest.mark.parametrize("first", ["replaced", "denied"])
def test_a_reply_follows_the_commit_that_replaced_its_own_and_no_other(team, first):
    pull = propose(team)
    typo = remark(team, pull, "A typo")
    reply = call("github_reply_to_review", comment_id=typo.id, body="Mended.", resolve=True)
    team.do(MEND, *committing({}, pull.head), reply, thread=pull)
    commit, resolving = (row["id"] for row in team.approvals())
    if first == "denied":
        team.ask("bob", f"@helper /deny {commit}", pull)
    team.github.push(pull, {"other": "x\n"})
    team.do(*committing({"test": "t\n"}, pull.head), thread=pull)
    (later,) = (row["id"] for row in team.approvals() if row["id"] != resolving)
    team.ask("bob", f"@helper /approve {later}", pull)
    team.approve_all(pull)
    assert typo.resolved == (first == "replaced")
