"""The practice GitHub sends no field that ghconv relies on and GitHub leaves out.

The same tour is made twice. The second time, each answer loses every field that no recording of its operation
has. If ghconv then reads anything else, it relies on a field that only the practice GitHub sends.
"""

import asyncio
import math
from collections import defaultdict
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial

import pytest
import time_machine

from ghconv.domain.feeds import Feed
from ghconv.domain.files import EXECUTABLE
from ghconv.domain.issues import IssueEdit
from ghconv.domain.messages import Kind
from ghconv.domain.pulls import InlineComment
from ghconv.github import FileChange, connect, manifest
from ghconv.github.events import read_event
from ghconv.settings import Settings
from standins.github.records import HookSetup
from standins.github.server import StandInGitHub
from tests.support import openapi, recordings

pytestmark = pytest.mark.skipif(
    not (recordings.FOLDER.exists() and openapi.DESCRIPTION.exists()), reason=recordings.ABSENT
)

REPO = "acme/widgets"
ISSUE, PULL = f"{REPO}#1", f"{REPO}#2"
START = datetime(2026, 1, 1, tzinfo=UTC)
# GitHub's description or its examples have each of these. Beside it stands why no recording has.
NOT_RECORDED = {
    "pulls/create-review": {("submitted_at",)},  # The review stayed pending.
    "issues/get": {("pull_request",)},  # None was a pull request.
    "issue_comment": {("issue", "pull_request")},  # None was in a pull request.
    "issues": {("assignee",)},  # None tells of an assignment.
    "pull_request_review_comment": {("comment", "in_reply_to_id")},  # None is a reply.
    "pull_request_review": {("review", "node_id")},  # It is older than the field.
    "workflow_run": {("workflow_run", "actor")},  # They are older than the field.
    # That App was not granted them.
    "apps/get-repo-installation": {("permissions", name) for name in ("issues", "statuses", "actions")},
}
SEARCHES = {"issues": "build", "pull-requests": "build", "repositories": "widgets", "code": "read"}
INLINE = InlineComment(path="src/a.py", line=1, start_line=None, body="Here")


def operation_id(method, path):
    """A later page names its repository or organisation by an id."""
    path = path.removeprefix("/api/v3").replace("/repositories/", "/repos/owner/", 1)
    found = openapi.operation_of(method.lower(), path.replace("/organizations/", "/orgs/", 1))
    return found and found[0]["operationId"]


def fields_of(value, above=()):
    """Yields the way to each field. The rows of a list share theirs."""
    if isinstance(value, list):
        for row in value:
            yield from fields_of(row, above)
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield (*above, name)
            yield from fields_of(inner, (*above, name))


@cache
def recorded_fields():
    """Maps each operation, and each event of a webhook, to all the fields that were seen in it."""
    fields = defaultdict(set)
    for recording in recordings.exchanges():
        if recording.status < 300 and recording.body:
            fields[operation_id(recording.method, recording.path)].update(fields_of(recording.body))
    for hook in recordings.webhooks():
        fields[hook["event"]].update(fields_of(hook["body"]))
    return {name: seen | NOT_RECORDED.get(name, set()) for name, seen in fields.items()}


def pruned(value, seen, above=()):
    """Keeps the fields that were seen. An object of which no field was ever seen stays whole."""
    if isinstance(value, list):
        return [pruned(row, seen, above) for row in value]
    if not isinstance(value, dict) or not any(way[:-1] == above for way in seen):
        return value
    return {
        name: pruned(inner, seen, (*above, name)) for name, inner in value.items() if (*above, name) in seen
    }


def prune_answer(practice, proceed):
    request, response = practice.log[-1].request, proceed()
    seen = recorded_fields().get(operation_id(request.method, request.path))
    return replace(response, json=pruned(response.json, seen)) if seen and response.status < 300 else response


def populate(practice):
    repo = practice.add_repo(REPO, private=True, helper="admin", alice="maintain", bob="write")
    practice.orgs["acme"] = {"helper", "alice"}
    repo.hooks.append(HookSetup("https://ghconv.example/webhook", ["issues"]))
    issue = practice.open(repo, "alice", "The build fails", "At step three.", labels=["bug"])
    practice.assign(issue, "alice", "bob")
    practice.edit(practice.comment(issue, "bob", "Here too."), "bob", "And here.")
    pull = practice.propose(repo, "bob", "Mend the build", {"src/a.py": "x = 1\n", "large": "x" * 1_100_000})
    first = practice.review_comment(
        practice.review(pull, "alice", "Hm."), "Why?", "src/a.py", 1, "@@ -0,0 +1 @@"
    )
    practice.reply(first, "bob", "Because.")
    practice.comment(pull, "alice", "Nearly there.")
    practice.finish_workflow(
        repo, practice.add_check(pull, "test", "failure", ("src/a.py", 1, "No."), log="No.")
    )
    return pull


async def as_a_token(github, pull):
    sha, lane, review = pull.head_sha, pull.review_comments[0].id, pull.reviews[0].id
    commit = partial(github.commit, REPO, branch="new", message="New")
    return [
        await github.me(),
        vars(await github.repo(REPO)),
        await github.repos_of("acme"),
        await github.repos_of("alice"),
        await github.permission(REPO, "alice"),
        await github.missing_rights(REPO),
        await github.hooks(REPO),
        await github.labels(REPO),
        await github.issue(ISSUE),
        await github.issue(PULL),
        await github.issues(REPO),
        await github.comments(ISSUE),
        await github.pull(PULL),
        await github.open_pulls(REPO),
        await github.reviews(PULL),
        await github.review_comments(PULL),
        await github.review_comments(PULL, review),
        await github.comment(PULL, Kind.REVIEW_COMMENT, lane),
        await github.checks(REPO, sha),
        await github.file(REPO, "src", sha),
        await github.file(REPO, "src/a.py", sha),
        await github.file(REPO, "large", sha, max_chars=9),
        await github.is_protected(REPO, "main"),
        await github.commits(REPO, pull.head),
        *[await github.search(kind, query) for kind, query in SEARCHES.items()],
        *[replace(await github.changes(REPO, feed, START), version=None) for feed in Feed],
        await github.create_issue(REPO, title="New", body="Text", labels=["bug"], assignees=["bob"]),
        await github.update_issue(ISSUE, IssueEdit(state="closed", state_reason="not_planned")),
        await github.add_comment(ISSUE, "New"),
        await github.add_comment(PULL, "New", lane),
        await github.create_review(PULL, sha=sha, body="New", comments=[INLINE]),
        await github.update_pull(PULL, title="New"),
        made := await commit(parent=sha, changes=[FileChange("src/run", b"\xff", EXECUTABLE)]),
        await commit(parent=made.sha, changes=[FileChange("src/run", "true\n")]),
        await github.create_pull(REPO, head="new", base="main", title="New", draft=True),
    ]


async def as_an_app(github, pull):
    """It may not read check runs, and so reads the jobs."""
    return [
        await github.me(),
        await github.repos_of("acme"),
        await github.missing_rights(REPO),
        await github.is_in_org("acme", "alice"),
        await github.checks(REPO, pull.head_sha),
        await github.commit(
            REPO, branch="app", parent=pull.head_sha, message="New", changes=[FileChange("a", "")]
        ),
    ]


async def tour(practice, *, prune):
    """Returns all that ghconv reads, as text."""
    pull, app = populate(practice), practice.add_app("helper")
    practice.install(app, "acme")
    del app.permissions["checks"]
    read = []
    for hook in practice.take_hooks():
        payload = pruned(hook.payload, recorded_fields()[hook.event]) if prune else hook.payload
        read.append(read_event(hook.event, replace(hook, payload=payload).body))
    if prune:
        practice.interfere("", partial(prune_answer, practice), times=math.inf)
    async with connect(Settings(api_url=practice.api_url, token=practice.add_token("helper"))) as github:
        read += await as_a_token(github, pull)
    async with connect(
        Settings(api_url=practice.api_url, app_id=str(app.id), app_private_key=app.pem)
    ) as github:
        read += await as_an_app(github, pull)
    read.append(await manifest.is_organisation(practice.api_url, "acme"))
    return [repr(value).replace(practice.origin, "") for value in read]


def test_ghconv_reads_the_same_without_the_fields_that_github_never_sent():
    with time_machine.travel(START, tick=False), StandInGitHub() as whole, StandInGitHub() as cut:
        assert asyncio.run(tour(cut, prune=True)) == asyncio.run(tour(whole, prune=False))
    toured = {operation_id(request.method, request.path) for request, _ in cut.log}
    assert {name for name in recorded_fields() if "/" in name} - toured == {
        "pulls/list-comments-for-review",  # It has no lines, so ghconv does not ask for it.
        "apps/create-from-manifest",  # It takes a browser. Its recording has each field that is read.
        # Files and refs reach GitHub by a push.
        *("git/create-blob", "git/create-tree", "git/get-tree", "git/create-ref", "git/update-ref"),
    }
