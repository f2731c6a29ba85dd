"""The whole bot changes, runs and commits code for a person."""

import pytest

from ghconv.domain.files import EXECUTABLE, LINK
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.text.marker import unmarked
from tests.support.coding import COMMIT, MEND, OPEN, bash, committed, edit, remark, write
from tests.support.team import committing

pytestmark = pytest.mark.postgres


def test_a_test_fails_is_mended_and_passes_and_what_a_command_writes_is_committed(sandboxed):
    team, git = sandboxed, sandboxed.repo.git
    git.push("main", {"value": "1\n", "test.sh": "grep 2 value\n", ".gitignore": "*.log\n", "old": "x"})
    failed, _, passed, wrote, *_ = team.do(
        bash("sh test.sh"),
        edit("1", "2", "value"),
        bash("sh test.sh > /dev/stderr"),
        bash(r"printf '\0\351' > made; echo x > run.log; chmod +x test.sh; rm old; ln -s value link"),
        *committing({}, check="./test.sh"),
        OPEN,
    )
    assert "[Exit status 1.]" in failed
    assert passed == "<gh-run>\n2\n[Exit status 0.]\n</gh-run>"
    assert "It changed: link (new), made (new), old (deleted), test.sh." in wrote
    commit, pull = (row["id"] for row in team.approvals())
    evidence = "this passed with exit status 0.\n\n```text\n$ ./test.sh\n│ 2\n```"
    assert evidence in team.replies()[0]
    assert f"`@helper /approve {commit} {pull}`" in team.replies()[0]
    assert "this passed with exit status 0.\n$ ./test.sh" in team.cli("approvals", "show", commit).out
    assert "is done" in team.approve_all()
    files = git.files("ghconv/fix")
    assert files.keys() == {"README.md", ".gitignore", "value", "test.sh", "made", "link"}
    assert files["made"][1] == "\0\udce9"
    assert files["test.sh"][0] == EXECUTABLE
    assert files["link"] == (LINK, "value")
    assert evidence in team.repo.threads[-1].body


def test_review_comments_are_addressed_to_the_end(team):
    team.configure(guardrails={"github_commit": "allow", "github_create_pull_request": "allow"})
    team.become_an_app()
    opening = call("github_create_pull_request", head="ghconv/fix", title="Add", body="Fixes #1")
    team.do(write("# teh end\n", "new.py"), COMMIT, opening)
    pull = team.repo.threads[-1]
    typo, question = remark(team, pull, "A typo"), remark(team, pull, "Why a comment?")
    *_, comments = team.do(
        MEND,
        COMMIT,
        call("github_reply_to_review", comment_id=typo.id, body="Mended.", resolve=True),
        call("github_reply_to_review", comment_id=question.id, body="It helps."),
        call("github_update_pull_request", title="Add the end", body="Better.\n\nFixes #1", ready=True),
        call("github_get_comments"),
        thread=pull,
    )
    assert 'trust="outside">' not in team.model.prompts[-1].text
    assert committed(team) == {"new.py": b"# the end\n"}
    replies = [(each.reply_to, unmarked(each.body)) for each in pull.review_comments[2:]]
    assert replies == [(typo, "Mended."), (question, "It helps.")]
    assert typo.resolved
    assert not question.resolved
    assert comments.count('resolved="yes"') == 2
    assert not pull.draft
    assert pull.title == "Add the end"
    assert unmarked(pull.body).endswith("Better.\n\nFixes #1")
    assert f"nothing was run on commit {pull.head_sha[:7]}" in pull.body
    assert team.use("github_create_issue", thread=pull, title="Still inside").startswith("Done")


def test_a_claim_stands_below_the_fact_that_nothing_was_run_even_after_an_outage(team, later):
    answers = iter([write("x\n"), Response(503), "All 12 tests passed."])
    team.model.script = lambda prompt: next(answers)
    team.ask("alice", "@helper go")
    later(minutes=2)
    team.work()
    assert team.replies()[-1] == (
        "> [!IMPORTANT]\n> **Evidence from ghconv:** nothing was run on the files since they were last "
        "changed.\n\nAll 12 tests passed."
    )


def test_a_chat_commits_and_says_that_nothing_was_run_on_a_later_change(team):
    team.configure(guardrails={"github_commit": "allow"})
    there = {"repo": "acme/widgets"}
    team.script(
        write("x\n", **there), *committing({}, **there), write("y\n", "b", **there), then="It passed."
    )
    assert "nothing was run on the files" in team.cli("chat", "-m", "go").out
    assert committed(team) == {"a": b"x\n"}


def test_an_edit_a_commit_and_a_pull_request_take_24_requests(team):
    """Counts all that GitHub gets from the mention to the reply, git's requests too, with nothing cached."""
    team.configure(guardrails={"github_commit": "allow", "github_create_pull_request": "allow"})
    team.repo.git.push("main", {"a": "one\n"})
    team.do(edit("one", "two"), COMMIT, OPEN)
    assert team.repo.threads[-1].head == "ghconv/fix"
    assert committed(team) == {"a": b"two\n"}
    assert len(team.requests()) <= 24, team.requests()
    assert len(team.requests("/alice/permission")) == 3  # At the mention, and again before each write.
