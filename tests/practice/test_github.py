"""The demo can run on a user's own model, so its GitHub must serve whichever tool that model calls."""

import re
from contextlib import closing

from ghconv.practice.github import PracticeGitHub
from ghconv.practice.model import call
from tests.support.parts import Parts

WAIT_BY_DEFAULT = ("github_commit", "github_create_pull_request", "github_update_pull_request")
SEARCHES = ("issues", "pull-requests", "discussions", "repositories", "code")


def calls_in(pull):
    lane = pull.review_comments[0].id
    return [
        call("github_list_issues"),
        call("github_get_issue", number=1),
        call("github_get_issue", number=99),
        call("github_get_comments"),
        call("github_list_labels"),
        call("github_get_pull_request"),
        call("github_get_diff"),
        call("github_get_file", path="README.md"),
        call("github_get_checks"),
        call("github_get_job_log", job_id=1),
        call("github_create_issue", title="Another", labels=["bug"]),
        call("github_add_comment", number=1, body="A remark"),
        call("github_label", add=["bug"]),
        call("github_update_issue", remove_labels=["bug"], add_assignees=["bob"]),
        call("github_update_issue", number=1, title="Mended", state="closed"),
        call("github_reply_to_review", comment_id=lane, body="Because.", resolve=True),
        call("write_file", path="run.sh", content="true\n", executable=True),
        call("github_commit", branch="ghconv/run", message="Add a script"),
        call("github_create_pull_request", head="ghconv/run", title="Add a script"),
        call("github_update_pull_request", number=4, title="A better title", ready=True),
        *(call("github_search", kind=kind, query="read") for kind in SEARCHES),
    ]


def told_on(github, folder, run):
    """Returns what the model is told of each call."""
    folder.mkdir()
    with closing(Parts(github, folder, run)) as parts:
        parts.configure(pace_writes=False, guardrails=dict.fromkeys(WAIT_BY_DEFAULT, "allow"))
        pull = github.propose(parts.repo, "boss", "A change", {"new.py": "x = 1\n"}, draft=True)
        github.review_comment(github.review(pull, "bob"), "Why?", "new.py", 1, "@@ -0,0 +1 @@")
        told = parts.do(*calls_in(pull), login="boss", thread=pull)
    assert not [text for text in told if text.startswith(("Denied", "Not done", "Unknown"))]
    # A time, and with it a commit's id, differs from run to run.
    return [re.sub(r' at="[^"]*"|(?<=/commit/)\w+', "", text.replace(github.origin, "")) for text in told]


def test_every_tool_is_told_the_same_as_by_the_stand_in(github, tmp_path, run):
    with PracticeGitHub() as practice:
        practice.orgs = {}  # A project names its organisation's members, which the demo never asks for.
        assert told_on(practice, tmp_path / "demo", run) == told_on(github, tmp_path / "tests", run)
