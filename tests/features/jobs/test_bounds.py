"""A job stays on its branch and within its limits, and only members move it."""

import pytest

from ghconv.practice.model import call
from ghconv.text.marker import marked
from standins.model import together
from tests.support.coding import propose
from tests.support.jobs import BRANCH, build, commit
from tests.support.obedient import approve, red, strangers_job

CHANGE = {"fix.py": "two\n"}
WORKFLOW = {".github/workflows/ci.yml": "on: push\n"}


def results(team):
    return "\n".join(team.model.prompts[-1].results)


def test_what_a_round_is_refused_whoever_would_approve(team):
    other = team.github.add_repo("acme/other", **team.people)
    team.configure(shares=["acme/other"])
    team.repo.git.branches["ghconv/theirs"] = team.repo.git.write(team.repo.git.branches["main"], {"a": "a"})
    team.finish(login="boss")
    refusals = [
        (call("github_commit", message="x", branch="ghconv/new"), f"commits only to {BRANCH}"),
        (call("github_commit", message="x", branch="ghconv/theirs"), "Denied"),
        (call("github_commit", message="x", branch="main"), "never to the default branch"),
        (call("github_commit", message="x", branch=BRANCH, repo=other.name), "writes only in acme/widgets"),
        (call("github_create_issue", title="x", repo=other.name), "writes only in acme/widgets"),
        (call("github_create_pull_request", head="ghconv/theirs", title="x"), "a job has one pull request"),
        (call("github_update_pull_request", ready=True), "code marks the pull request as ready"),
        (call("github_update_pull_request", base="ghconv/theirs"), "never changes the base"),
        (call("github_update_issue", number=1, state="closed"), "Unknown tool name"),
        (call("write_file", path=".github/CODEOWNERS", content="x"), "closed_paths"),
    ]
    edits = [call("write_file", path="a.py", content="x", repo=repo.name) for repo in (team.repo, other)]
    team.script(*edits, *(each for each, _ in refusals), then="Done.")
    branches = dict(team.repo.git.branches)
    team.ci("failure")

    for told, (_, why) in zip(team.model.prompts[-1].results[2:], refusals, strict=True):
        assert why in told
    assert team.approvals() == []
    assert dict(team.repo.git.branches) == branches


def test_a_build_cannot_take_over_a_branch_that_is_there(team):
    team.repo.git.branches[BRANCH] = team.repo.git.write(team.repo.git.branches["main"], {"a": "a"})
    team.finish()

    assert "a job needs a new branch" in results(team)
    assert team.commits() == ["Change"]


@pytest.mark.parametrize(
    ("settings", "files", "why"),
    [
        ({"autonomy": "ask"}, CHANGE, 'because autonomy is "ask".\n'),
        ({"guardrails": {"github_commit": "ask"}}, CHANGE, "because the guardrails say so.\n"),
        ({"closed_paths": []}, WORKFLOW, "because it changes a workflow.\n"),
    ],
)
def test_the_waits_that_neither_the_order_nor_an_approval_lifts(team, settings, files, why):
    approve(team, strangers_job(team))
    team.configure(**settings)
    team.will(*commit(files))
    team.ci("failure")

    assert why in team.replies(team.pull)[-1]
    assert team.commits() == ["Mend step three"]


def test_a_written_guardrail_holds_the_pull_request_up(team):
    team.configure(guardrails={"github_create_pull_request": "ask"})
    team.finish()

    assert [row["tool"] for row in team.approvals()] == ["github_create_pull_request"]


@pytest.mark.parametrize("author", ["bob", "other[bot]"])
def test_each_commit_to_someone_elses_pull_request_waits(team, author):
    pull = propose(team, author, draft=True)
    team.finish(*commit(CHANGE, "One"), thread=pull, words="mend it")
    assert "go on unseen" not in team.replies(pull)[-1]
    approve(team, pull)
    team.will(*commit({"fix.py": "three\n"}, "Two"))
    team.ci("failure")

    assert team.commits(pull.head) == ["Change", "One"]
    assert len(team.approvals()) == 1


def test_the_askers_order_does_not_pass_to_whoever_takes_the_job_up(team):
    pull = propose(team, "alice")
    team.finish(*commit(CHANGE, "One"), thread=pull, words="mend it")
    team.ask("bob", "@helper /stop", pull)
    team.finish(*commit({"fix.py": "three\n"}, "Two"), thread=pull, login="bob", words="mend it")

    assert team.commits(pull.head) == ["Change", "One"]
    assert "the branch is a person's" in team.replies(pull)[-1]


def test_a_model_that_never_ends_spends_no_more_than_the_limit(team):
    team.configure(jobs={"usd": 1.0}, model_price={"input": 20, "output": 1})
    team.finish()
    team.model.script = lambda prompt: call("grep", pattern=f"x{len(team.model.prompts)}")
    team.ci("failure")

    assert "could pass its limit" in team.status_comment()
    assert 0.5 < sum(each.spent.usd for each in team.job.rounds) <= 1.0


def loses_access(team, later):
    del team.repo.permissions["alice"]


def passes_its_days(team, later):
    team.configure(jobs={"days": 0.0001})
    later(seconds=10)


def is_closed(team, later):
    team.github.set_state(team.pull, "bob", "closed")


@pytest.mark.parametrize(
    ("happens", "why"),
    [(loses_access, "alice is no longer a member"), (passes_its_days, "limit of"), (is_closed, "was closed")],
)
def test_a_round_that_is_under_way_commits_nothing_once_the_job(team, later, happens, why):
    team.configure(jobs={"days": 0.0001})
    team.finish()

    def answer(prompt):
        if prompt.results:
            return "Done."
        happens(team, later)
        return together(*commit(CHANGE))

    team.model.script = answer
    team.ci("failure")

    assert team.commits() == ["Mend step three"]
    assert why in team.job.reason


def test_a_job_whose_asker_has_gone_calls_no_model(team, later):
    team.finish()
    calls = len(team.model.prompts)
    loses_access(team, later)
    later(seconds=1)
    team.ci("failure")

    assert len(team.model.prompts) == calls
    assert "alice is no longer a member" in team.status_comment()


@pytest.mark.parametrize("senders", [None, ["*"]], ids=["a stranger", "a visitor"])
def test_an_outsider_neither_starts_nor_steers_nor_stops_a_job(team, senders):
    team.configure(allowed_senders=senders)
    issue = team.github.open(team.repo, "mallory", "Title")
    team.finish(thread=issue, login="mallory")
    assert team.model.prompts == []

    team.finish(thread=issue)
    team.will()
    for text in ("/approve", "/deny", "/stop", "/finish more", "do it differently"):
        team.say("mallory", f"@helper {text}", issue)
    team.github.set_state(issue, "mallory", "closed")
    team.settle()

    assert "is waiting for a member's approval" in team.status_comment(issue)
    assert len(team.job.rounds) == 1


def test_a_member_who_closes_a_strangers_issue_stops_its_job(team):
    issue = strangers_job(team)
    team.github.set_state(issue, "bob", "closed")
    team.settle()

    assert "its issue was closed" in team.status_comment(issue)


def test_a_strangers_pull_request_from_its_branch_does_not_become_the_jobs(team):
    issue = strangers_job(team)
    first = next(row for row in team.approvals() if row["tool"] == "github_commit")
    team.ask("alice", f"@helper /approve {first['id']}", issue)
    theirs = team.github.open(team.repo, "mallory", "Mine", pull=True, head=BRANCH)
    team.github.set_state(theirs, "mallory", "closed")
    team.cli("sweep")

    assert team.job.pull is None
    assert "is waiting for a member's approval" in team.status_comment(issue)


def test_no_bot_starts_a_round_even_under_a_members_account(team):
    team.finish()
    team.ci("success")
    team.will(*commit(CHANGE))
    for login in ("other[bot]", "bob"):
        team.github.review_comment(
            team.github.review(team.pull, login), marked("No.", "a"), "fix.py", 1, "@@"
        )
        team.github.review(team.pull, login, marked("Change it.", "b"))
        team.say(login, marked("@helper /finish again", "c"), team.pull)
    team.say("other[bot]", "@helper change it", team.pull)
    team.settle()

    assert len(team.job.rounds) == 1


def test_what_a_job_writes_sets_off_no_other_job_and_no_round(team, later):
    rule = {"event": "pull_request_pushed", "do": "Ask for more.", "bots": ["helper"]}
    team.configure(on=[rule, rule | {"event": "issue_opened"}])
    team.cli("sweep")
    later(seconds=2)
    team.will(
        *build(), call("github_create_issue", title="More", body="@helper /finish"), then="@helper /finish"
    )
    team.ask("alice", "@helper /finish")
    team.ci("success")
    team.will(*commit(CHANGE), then="@helper change it again")
    red(team)()
    later(seconds=30)
    team.settle()

    assert "change it again" in team.replies(team.pull)[-1]
    assert (team.job.id, len(team.job.rounds)) == (1, 2)
