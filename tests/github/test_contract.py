"""ghconv reads each of GitHub's recorded answers rightly.

Each kind of recording has a reader of its name. It makes the call that leads to the recorded request, and
holds what ghconv returns against the recording's own JSON.
"""

import asyncio
import base64
import json
from contextlib import closing
from datetime import UTC, datetime

import pytest

from ghconv.domain.feeds import Feed
from ghconv.domain.files import LocalCommit
from ghconv.domain.issues import IssueEdit, IssueFilter
from ghconv.domain.messages import Kind
from ghconv.git.program import Git
from ghconv.github import Code, GitHubError, connect, manifest
from ghconv.github.events import read_event
from ghconv.practice.git import HostedGit
from ghconv.settings import Settings
from standins.github.server import StandInGitHub
from tests.support import recordings
from tests.support.recordings import Playback

pytestmark = pytest.mark.skipif(not recordings.FOLDER.exists(), reason=recordings.ABSENT)

LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
SHA = "a" * 40
READERS = {}
AS_AN_APP = ("access_token", "app", "installation", "installations", "installation_repos", "create_commit")
# Files and refs reach GitHub by a push, so ghconv makes none of these requests.
UNUSED = ("tree", "create_object", "ref")
EXCHANGES = [recording for recording in recordings.exchanges() if recording.kind not in UNUSED]
# Any other answer, a redirect or a 404 too, is for its reader to check.
REFUSALS = {
    ("app", 401): (Code.AUTH, "Issued at"),
    ("user", 401): (Code.AUTH, "Bad credentials"),
    ("permission", 403): (Code.AUTH, "Must have push access"),
    ("member", 302): (Code.AUTH, "cannot see who is in"),
    ("contents", 404): (Code.NOT_FOUND, "Check the name"),
    ("repo", 404): (Code.NOT_FOUND, "Check the name"),
    ("create_pull", 422): (Code.VALIDATION, "A pull request already exists"),
    ("pull", 422): (Code.VALIDATION, "was not found"),
}


def reader(function):
    READERS[function.__name__] = function
    return function


@pytest.fixture(scope="module")
def app_key():
    with StandInGitHub() as practice:
        return practice.add_app("helper").pem


@pytest.mark.parametrize("recording", EXCHANGES, ids=str)
def test_an_exchange_is_read_rightly(recording, app_key):
    credential = (
        {"app_id": "1", "app_private_key": app_key} if recording.kind in AS_AN_APP else {"token": "t" * 20}
    )

    async def read():
        async with connect(Settings(api_url=server.api_url, **credential)) as github:
            await READERS[recording.kind](github, recording, server)

    with Playback(recording) as server:
        server.also("GET /user$", {"login": "helper", "id": 1})
        server.also("GET /repos/[^/]+/[^/]+$", {"id": 1, "full_name": recording.repo})
        server.also("POST .*/access_tokens$", {"token": "minted", "expires_at": "2999-01-01T00:00:00Z"})
        server.also("GET .*/installation$", {"id": 1})
        if refusal := REFUSALS.get((recording.kind, recording.status)):
            with pytest.raises(GitHubError, match=refusal[1]) as raised:
                asyncio.run(read())
            assert raised.value.code is refusal[0]
        else:
            asyncio.run(read())
    assert server.was_played


def test_every_reader_has_a_recording():
    assert READERS.keys() == {recording.kind for recording in EXCHANGES}


# What the recordings share


def moment(text):
    return text and datetime.fromisoformat(text)


def check_person(person, user):
    user = user or {"login": "ghost", "type": "User"}
    assert person.login == user["login"]
    assert person.id == (0 if user["login"] == "ghost" else user["id"])
    assert person.is_bot == (user["type"] == "Bot")


def check_each(check, values, rows):
    for value, row in zip(values, rows, strict=True):
        check(value, row)


def check_text(text, row):
    assert text.body == (row["body"] or "")
    assert text.url == row["html_url"]
    check_person(text.author, row["user"])


def check_thread(thread, row):
    check_text(thread, row)
    assert thread.number == row["number"]
    assert thread.title == row["title"]
    assert thread.labels == tuple(label["name"] for label in row["labels"])
    assert thread.created_at == moment(row["created_at"])


def check_issue(issue, row):
    check_thread(issue, row)
    assert issue.node_id == row["node_id"]
    assert issue.is_pull == ("pull_request" in row)
    assert issue.state == row["state"]
    assert issue.state_reason == row.get("state_reason")
    assert issue.locked == row["locked"]
    assert issue.assignees == tuple(user["login"] for user in row["assignees"])
    assert issue.updated_at == moment(row["updated_at"])
    assert issue.closed_at == moment(row["closed_at"])
    assert row["repository_url"].endswith(f"/repos/{issue.repo_name}")


def check_pull(pull, row):
    check_thread(pull, row)
    assert pull.state == ("merged" if row["merged_at"] else row["state"])
    assert pull.draft == row.get("draft", False)
    assert pull.head == row["head"]["ref"]
    assert pull.head_sha == row["head"]["sha"]
    assert pull.base == row["base"]["ref"]
    assert pull.from_fork == (
        (row["head"]["repo"] or {}).get("full_name") != row["base"]["repo"]["full_name"]
    )
    assert pull.changed_files == row.get("changed_files")


def check_comment(comment, row):
    check_text(comment, row)
    assert comment.id == row["id"]
    assert comment.node_id == row["node_id"]
    assert comment.created_at == moment(row["created_at"])
    assert (comment.changed_at or comment.created_at) == moment(row["updated_at"])


def check_review_comment(comment, row):
    check_comment(comment, row)
    assert comment.lane == row.get("in_reply_to_id", row["id"])
    assert comment.hunk.path == row["path"]
    assert comment.hunk.diff == row["diff_hunk"]
    assert comment.hunk.line == (row.get("line") or row.get("original_line"))


def check_review(review, row):
    check_text(review, row)
    assert review.id == row["id"]
    assert review.created_at == moment(row["submitted_at"])
    assert review.is_approval == (row["state"].upper() == "APPROVED")


def check_repo(repo, row):
    assert repo.id == row["id"]
    assert repo.name == row["full_name"]
    assert repo.private == row["private"]
    assert repo.default_branch == row["default_branch"]
    assert repo.archived == row.get("archived", False)
    assert repo.has_issues == row["has_issues"]
    assert repo.has_discussions == row.get("has_discussions", False)
    assert repo.size_kb == row["size"]


def check_job(check, row):
    assert check.name == row["name"]
    assert check.state == row["conclusion"]
    assert check.job_id == row["id"]
    assert check.url == row["html_url"]


def check_content(file, row):
    content = base64.b64decode(row["content"])
    assert file.kind == ("binary" if b"\0" in content else "text")
    assert file.text == ("" if b"\0" in content else content.decode())


# Accounts and Apps


@reader
async def user(github, recording, server):
    check_person(await github.me(), recording.body)


@reader
async def owner(github, recording, server):
    is_organisation = await manifest.is_organisation(server.api_url, recording.segments[1])
    assert is_organisation is (recording.body["type"] == "Organization")


@reader
async def member(github, recording, server):
    _, org, _, login = recording.segments
    assert await github.is_in_org(org, login) is (recording.status == 204)


@reader
async def permission(github, recording, server):
    granted = await github.permission(recording.repo, recording.segments[4])
    assert granted == (recording.body.get("role_name") or recording.body["permission"])


@reader
async def conversion(github, recording, server):
    made, row = await manifest.convert(server.api_url, recording.segments[1]), recording.body
    assert list(vars(made).values()) == [
        row[name] for name in ("id", "slug", "html_url", "pem", "webhook_secret")
    ]


@reader
async def app(github, recording, server):
    server.also("GET /app/hook/config", {"url": server.api_url})
    server.also("GET /app/hook/deliveries", [])
    assert (await github.me()).login == f"{recording.body['slug']}[bot]"
    assert [hook.events for hook in await github.hooks(recording.repo)] == [tuple(recording.body["events"])]


@reader
async def access_token(github, recording, server):
    server.also("GET .*/installation$", {"id": int(recording.segments[2])})
    assert (await github.git_remote(recording.repo)).token == recording.body["token"]
    with pytest.raises(GitHubError, match="may not write to discussions"):  # None has that permission.
        await github.discussion_categories(recording.repo)


@reader
async def installation(github, recording, server):
    missing, granted = await github.missing_rights(recording.repo), recording.body["permissions"]
    for name in ("issues", "pull_requests", "contents"):
        assert (f"{name}: read" in missing) == (name not in granted)
        assert (f"{name}: write" in missing) == (granted.get(name) != "write")


@reader
async def installations(github, recording, server):
    (row,) = recording.body
    server.also("GET /installation/repositories", {"repositories": []})
    await github.repos_of(row["account"]["login"])
    assert server.sent("access_tokens").path == f"/app/installations/{row['id']}/access_tokens"


@reader
async def installation_repos(github, recording, server):
    server.also("GET /app/installations$", [{"id": 1, "account": {"login": "acme"}}])
    check_each(check_repo, await github.repos_of("acme"), recording.body["repositories"])


# Repositories


@reader
async def repo(github, recording, server):
    if recording.status == 301:
        server.also(
            f"GET {recording.body['url'].partition('.com')[2]}$", {"id": 7, "full_name": "acme/renamed"}
        )
        assert (await github.repo(recording.repo)).name == "acme/renamed"
        return
    check_repo(await github.repo(recording.repo), recording.body)
    if remaining := recording.headers.get("x-ratelimit-remaining"):
        assert (await github.quota(recording.repo)).remaining == int(remaining)


@reader
async def repos(github, recording, server):
    login = recording.body[0]["owner"]["login"]
    if recording.path == "/user/repos":
        server.also(f"GET /users/{login}/repos", [])
    else:
        server.lead_here_from(f"/orgs/{login}/repos")
    rows = [row for row in recording.body if row["owner"]["login"] == login and not row["archived"]]
    check_each(check_repo, await github.repos_of(login), rows)


@reader
async def hooks(github, recording, server):
    assert list(await github.hooks(recording.repo)) == recording.body


@reader
async def labels(github, recording, server):
    found = [(label.name, label.description) for label in await github.labels(recording.repo)]
    assert found == [(row["name"], row["description"] or "") for row in recording.body]


# Issues


@reader
async def issue(github, recording, server):
    if recording.method == "GET":
        check_issue(await github.issue(recording.thread), recording.body)
    else:
        check_issue(await github.update_issue(recording.thread, IssueEdit(title="New")), recording.body)


@reader
async def create_issue(github, recording, server):
    check_issue(await github.create_issue(recording.repo, title="New"), recording.body)


@reader
async def issues(github, recording, server):
    server.lead_here_from(f"/repos/{recording.repo}/issues")
    listing = await github.issues(recording.repo, IssueFilter(state="all"))
    check_each(check_issue, listing.items, [row for row in recording.body if "pull_request" not in row])
    assert not listing.truncated
    polled = await github.changes(recording.repo, Feed.ISSUES, LONG_AGO)
    check_each(check_issue, polled.issues, recording.body)


@reader
async def event_feed(github, recording, server):
    server.lead_here_from(f"/repos/{recording.repo}/issues/events")
    polled = await github.changes(recording.repo, Feed.EVENTS, LONG_AGO)
    for event, row in zip(polled.events, recording.body, strict=True):
        assert event.name == row["event"]
        assert event.created_at == moment(row["created_at"])
        assert event.subject == row.get("label", {}).get("name", row.get("assignee", {}).get("login", ""))
        check_person(event.actor, row.get("assigner", row["actor"]))
        check_issue(event.issue, row["issue"])


@reader
async def comments(github, recording, server):
    check_each(check_comment, await github.comments(recording.thread), recording.body)


@reader
async def add_comment(github, recording, server):
    check_comment(await github.add_comment(recording.thread, "New"), recording.body)


# Pull requests


@reader
async def pull(github, recording, server):
    if recording.method == "GET":
        check_pull(await github.pull(recording.thread), recording.body)
    else:
        check_pull(await github.update_pull(recording.thread, title="New"), recording.body)


@reader
async def pulls(github, recording, server):
    check_each(check_pull, await github.open_pulls(recording.repo), recording.body)
    polled = await github.changes(recording.repo, Feed.PULLS, LONG_AGO)
    assert [each.head_sha for each in polled.issues] == [row["head"]["sha"] for row in recording.body]


@reader
async def create_pull(github, recording, server):
    server.also("GET .*/pulls$", [])
    opened = await github.create_pull(recording.repo, head="new", base="main", title="New")
    check_pull(opened.pull, recording.body)


@reader
async def reviews(github, recording, server):
    submitted = [row for row in recording.body if row["state"] != "PENDING"]
    check_each(check_review, await github.reviews(recording.thread), submitted)


@reader
async def create_review(github, recording, server):
    review = await github.create_review(recording.thread, sha=SHA, body="New")
    check_text(review, recording.body)
    assert review.id == recording.body["id"]


@reader
async def review_comments(github, recording, server):
    if "reviews" in recording.segments:
        # A review's own list has no lines, so ghconv never asks for it. Its rows can be read all the same.
        assert not any("line" in row for row in recording.body)
        server.lead_here_from(f"/repos/{recording.repo}/pulls/{recording.segments[4]}/comments")
    check_each(check_review_comment, await github.review_comments(recording.thread), recording.body)
    for review_id in {row["pull_request_review_id"] for row in recording.body}:
        rows = [row for row in recording.body if row["pull_request_review_id"] == review_id]
        check_each(check_review_comment, await github.review_comments(recording.thread, review_id), rows)


@reader
async def review_comment(github, recording, server):
    comment = await github.comment(f"{recording.repo}#1", Kind.REVIEW_COMMENT, recording.body["id"])
    check_review_comment(comment, recording.body)


@reader
async def reply(github, recording, server):
    lane = int(recording.segments[6])
    check_review_comment(await github.add_comment(recording.thread, "New", lane), recording.body)


# Checks


@reader
async def check_runs(github, recording, server):
    checks = await github.checks(recording.repo, recording.segments[4])
    check_each(check_job, checks.items, recording.body["check_runs"])


@reader
async def runs(github, recording, server):
    """With no check runs and no jobs to be had, the latest run of each workflow stands for itself."""
    server.also("GET .*/jobs$", {"jobs": []})
    rows = recording.body["workflow_runs"]
    oldest_first = sorted(rows, key=lambda row: row["id"])
    latest = {(row["workflow_id"], row["head_branch"]): row for row in oldest_first}.values()
    checks = (await github.checks(recording.repo, SHA)).items
    states = {row["html_url"]: row["conclusion"] or row["status"] for row in latest}
    assert {check.url: check.state for check in checks} == states
    assert {check.run.event for check in checks} == {row["event"] for row in rows}


@reader
async def jobs(github, recording, server):
    run = {"id": int(recording.segments[5]), "conclusion": "success"}
    server.also("GET .*/actions/runs$", {"workflow_runs": [run]})
    check_each(check_job, (await github.checks(recording.repo, SHA)).items, recording.body["jobs"])


@reader
async def job_log(github, recording, server):
    server.also("GET /(?!repos/)", "The log")
    assert "The log" in (await github.job_log(recording.repo, int(recording.segments[5]))).text
    assert server.requests[-1].path in recording.headers["location"]
    assert "authorization" not in server.requests[-1].headers


# Code


@reader
async def contents(github, recording, server):
    file, body = await github.file(recording.repo, "/".join(recording.segments[4:])), recording.body
    if isinstance(body, list):
        assert file.entries == tuple(
            f"{row['name']}/" if row["type"] == "dir" else row["name"] for row in body
        )
    elif body["type"] == "symlink":
        assert file.kind == "link"
        assert file.text == body["target"]
    else:
        check_content(file, body)


@reader
async def blob(github, recording, server):
    server.also("GET .*/contents/large", {"type": "file", "size": 2_000_000, "sha": recording.body["sha"]})
    check_content(await github.file(recording.repo, "large"), recording.body)


@reader
async def branch(github, recording, server):
    name = recording.segments[4]
    assert await github.branch_head(recording.repo, name) == recording.body["commit"]["sha"]
    assert await github.is_protected(recording.repo, name) is recording.body["protection"]["enabled"]


@reader
async def commits(github, recording, server):
    """ghconv reads only the first page, so a later one is reached as if the repository had been renamed."""
    server.also("GET .*/commits$", None, 301, Location=server.api_url + recording.path)
    for found, row in zip(await github.commits(recording.repo, "main"), recording.body, strict=True):
        assert found.sha == row["sha"]
        assert found.url == row["html_url"]
        assert found.message == row["commit"]["message"]
        assert found.tree == row["commit"]["tree"]["sha"]
        assert found.signed == row["commit"]["verification"]["verified"]
        login = found.author.login if found.author else None
        assert login == (row["author"] or {}).get("login")


@reader
async def create_commit(github, recording, server):
    server.take_pushes()
    server.also("GET /app$", {"slug": "helper"})
    with closing((hosted := HostedGit()).bare):
        start = hosted.at("main")
        place = {"branch": "new", "parent": start.sha, "exists": False, "source": Git(hosted.path)}
        made = await github.push(recording.repo, commits=[LocalCommit("New", start.tree)], **place)
    assert made.sha == recording.body["sha"]
    assert made.url == recording.body["html_url"]
    assert made.tree == recording.body["tree"]["sha"]
    assert made.signed == recording.body["verification"]["verified"]


# Search


async def search(github, recording, kind):
    """Returns each hit with its row. A recording that was trimmed has fewer rows than its total."""
    found, body = await github.search(kind, "words"), recording.body
    assert found.truncated == (body["incomplete_results"] or body["total_count"] > len(body["items"]))
    assert [hit.url for hit in found.items] == [row["html_url"] for row in body["items"]]
    return zip(found.items, body["items"], strict=True)


@reader
async def search_issues(github, recording, server):
    for hit, row in await search(github, recording, "issues"):
        assert row["repository_url"].endswith(f"/repos/{hit.repo}")
        assert hit.number == row["number"]
        assert hit.title == row["title"]
        assert hit.state == ("merged" if row.get("pull_request", {}).get("merged_at") else row["state"])
        check_person(hit.author, row["user"])


@reader
async def search_repos(github, recording, server):
    for hit, row in await search(github, recording, "repositories"):
        assert hit.repo == row["full_name"]
        assert hit.title == (row["description"] or "")


@reader
async def search_code(github, recording, server):
    for hit, row in await search(github, recording, "code"):
        assert hit.repo == row["repository"]["full_name"]
        assert hit.title == row["path"]


# Webhooks


def kind_of_message(event, body):
    """Says what a webhook is heard as, if it is heard at all."""
    if body["action"] == "edited":
        return Kind.EDITED if body["changes"].keys() & {"title", "body"} else None
    if event == "workflow_run":
        return Kind.WORKFLOW_FAILED if body[event]["conclusion"] == "failure" else None
    return {
        ("issues", "opened"): Kind.OPENED,
        ("issues", "labeled"): Kind.LABELED,
        ("issue_comment", "created"): Kind.COMMENT,
        ("pull_request", "opened"): Kind.OPENED,
        ("pull_request", "labeled"): Kind.LABELED,
        ("pull_request_review", "submitted"): Kind.REVIEW,
        ("pull_request_review_comment", "created"): Kind.REVIEW_COMMENT,
        ("discussion", "created"): Kind.OPENED,
        ("discussion_comment", "created"): Kind.DISCUSSION_COMMENT,
    }.get((event, body["action"]))


@pytest.mark.parametrize("hook", recordings.webhooks(), ids=lambda hook: hook["event"])
def test_a_webhook_is_read_rightly(hook):
    event, body = hook["event"], hook["body"]
    message = read_event(event, json.dumps(body).encode()).message
    if message is None:
        assert kind_of_message(event, body) is None
        return
    assert message.kind is kind_of_message(event, body)
    thread = body.get("issue") or body.get("pull_request") or body["discussion"]
    check_repo(message.thread.repo, body["repository"])
    assert message.thread.number == thread["number"]
    assert message.thread.title == thread["title"]
    if message.kind.is_text:
        check_text(message, body.get("comment") or body.get("review") or thread)
    else:
        check_person(message.author, body["sender"])
    if message.kind is Kind.LABELED:
        assert message.body == body["label"]["name"]
