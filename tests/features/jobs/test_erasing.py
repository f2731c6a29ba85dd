"""What was removed, forgotten or private does not live on in a job."""

import pytest

from ghconv.practice.model import call
from tests.support.jobs import BRANCH, build, commit

SECRET = "Zq7xK2pW9vLm"
TEXT = f"The password is {SECRET}"


def job_that_repeats_it(team):
    """Runs two rounds, whose model repeats the text in its plan, its answers and a file."""
    stray = call("write_file", path="notes.txt", content=TEXT)
    team.will(call("say_plan", plan=TEXT), *build()[1:], stray, then=TEXT)
    team.ask("alice", "@helper /finish")
    team.will(*commit({"fix.py": "two\n"}), stray, then=TEXT)
    team.ci("failure", log="Error")
    assert SECRET in team.last_prompt()
    assert SECRET in team.status_comment()


def edits(team, comment):
    team.github.edit(comment, "bob", "Never mind.")


def deletes(team, comment):
    team.github.delete(comment, "bob")


def deletes_after_the_job_was_taken_up_again(team, comment):
    team.ask("alice", "@helper /stop")
    team.will()
    team.ask("alice", "@helper /finish")
    deletes(team, comment)


def deletes_after_a_transfer(team, comment):
    other = team.github.add_repo("acme/other", **team.people)
    team.configure(allowed_repos=["acme/widgets", "acme/other"])
    team.issue = team.github.transfer(team.issue, other, "boss")
    team.settle()
    deletes(team, team.issue.comments[0])


def forgets(team, comment):
    team.say("boss", "@helper /forget")


@pytest.mark.parametrize(
    "removes", [edits, deletes, deletes_after_the_job_was_taken_up_again, deletes_after_a_transfer, forgets]
)
def test_removed_text_leaves_the_store_and_the_jobs_comment(team, removes):
    comment = team.say("bob", TEXT)
    job_that_repeats_it(team)
    removes(team, comment)
    team.settle()

    assert SECRET not in "".join(team.replies())
    assert SECRET.encode() not in team.on_disk()


def test_a_job_that_has_read_private_text_is_erased_when_its_repository_is_made_public(team):
    team.repo.private = True
    team.github.add_repo("acme/vault", private=True, **team.people).git.push("main", {"key.txt": TEXT})
    team.configure(shares=["acme/vault"])
    reads = call("github_get_file", repo="acme/vault", path="key.txt")
    team.finish(reads, call("say_plan", plan=TEXT), *build()[1:])
    team.repo.private = False
    calls = len(team.model.prompts)
    team.ci("failure")

    assert len(team.model.prompts) == calls
    assert "this repository is public now" in team.status_comment()
    assert SECRET not in "".join(team.replies())
    assert SECRET.encode() not in team.on_disk()

    team.finish(*commit({"fix.py": "two\n"}, "Go on"), thread=team.pull)

    assert SECRET not in team.last_prompt()
    assert team.commits(BRANCH)[-1] == "Go on"


def test_a_round_does_not_follow_its_issue_into_a_private_repository(team):
    team.finish()
    team.ask("alice", "@helper /stop")
    team.ask("alice", "@helper /finish", team.pull)
    vault = team.github.add_repo("acme/vault", private=True, **team.people)
    team.say("bob", TEXT, team.github.transfer(team.issue, vault, "boss"))
    team.will(*commit({"fix.py": "two\n"}, "Go on"))
    team.ci("failure")

    assert SECRET not in team.last_prompt()
    assert team.commits()[-1] == "Go on"
