"""One repository on the practice GitHub or on a real Gitea, with the same ways for people to act in it.

alice and helper, who is the bot, can write. A thread is known by its number.
"""

import asyncio
import base64
import subprocess
import uuid
from contextlib import suppress
from http.client import HTTPException

from ghconv.github import connect
from ghconv.settings import Settings
from ghconv.text.marker import unmarked
from tests.support.project import SECRET

LABELS = ("bug", "question", "ai-review")


class PracticeSite:
    def __init__(self, github):
        self.github, self.repo, self._hook = github, "acme/widgets", None
        self.record = github.add_repo(self.repo, alice="write", helper="write")
        self.api_url, self.token = github.api_url, github.add_token("helper")

    def add_hook(self, url):
        self._hook = url

    def deliver(self):
        for hook in self.github.take_hooks() if self._hook else ():
            with suppress(OSError, HTTPException):
                hook.deliver(self._hook, SECRET)

    def commit(self, files, new_branch=None):
        self.github.push_to(self.record, new_branch or "main", files)
        return self.record.git.branches[new_branch or "main"]

    def history(self, branch):
        """Returns each commit's subject and how many parents it has, newest first."""
        commits = self.record.git.history(branch)
        return [(commit.message.partition("\n")[0], len(commit.parents)) for commit in commits]

    def head_of(self, branch):
        return self.record.git.branches[branch]

    def can_be_merged(self, number):
        return self.record.git.at("main") in self.record.git.history(self._thread(number).head)

    def open_issue(self, login, title, body=""):
        return self.github.open(self.record, login, title, body).number

    def propose(self, title, files):
        return self.github.propose(self.record, "alice", title, files).number

    def push(self, number, files):
        self.github.push(self._thread(number), files)

    def fail_ci(self, number, name):
        self.github.finish_workflow(self.record, self.github.add_check(self._thread(number), name, "failure"))

    def set_status(self, number, name, state):
        self.github.set_status(self.record, self._thread(number).head_sha, name, state)

    def review(self, login, number, body, *comments):
        """Each comment is a path, a line and a text."""
        review = self.github.start_review(self._thread(number), login)
        for path, line, text in comments:
            self.github.review_comment(review, text, path, line, "@@")
        self.github.submit_review(review, body or None)

    def label(self, number, name):
        self.github.label(self._thread(number), "alice", name)

    def say(self, login, number, text):
        """Returns the comment's address."""
        return self.github.shapes.comment(self.github.comment(self._thread(number), login, text))["html_url"]

    def reply_on_a_line(self, number, text):
        """alice replies to the first review comment. Returns the reply's address."""
        reply = self.github.reply(self._thread(number).review_comments[0], "alice", text)
        return self.github.shapes.review_comment(reply)["html_url"]

    def replies(self, number):
        return [unmarked(c.body) for c in self._thread(number).comments if c.author.login == "helper"]

    def line_comments(self, number):
        comments = self._thread(number).review_comments
        return [(c.author.login, c.path, c.line, unmarked(c.body)) for c in comments]

    def reactions(self, number):
        """Returns those to the thread's first comment."""
        return sorted(self._thread(number).comments[0].reactions)

    def labels(self, number):
        return self._thread(number).labels

    def pulls(self):
        threads = (thread for thread in self.record.threads if thread.is_pull)
        return [
            {"number": t.number, "head": t.head, "base": t.base, "draft": t.draft, "body": t.body}
            for t in threads
        ]

    def file(self, branch, path):
        return subprocess.check_output(["git", "-C", self.record.git.bare.path, "show", f"{branch}:{path}"])

    def _thread(self, number):
        return next(thread for thread in self.record.threads if thread.number == number)


class GiteaSite:
    def __init__(self, gitea, org=None):
        self.gitea, self.repo = gitea, f"{org or 'boss'}/w{uuid.uuid4().hex[:8]}"
        self.api_url, self.token = gitea.api_url, gitea.tokens["helper"]
        made = {"name": self.repo.split("/")[1], "auto_init": True, "default_branch": "main"}
        gitea.call("boss", "POST", f"/orgs/{org}/repos" if org else "/user/repos", **made)
        for login in () if org else ("alice", "helper"):
            self.call("boss", "PUT", f"collaborators/{login}", permission="write")
        for name in LABELS:
            self.call("boss", "POST", "labels", name=name, color="#ffffff")

    def call(self, login, method, path, /, **body):
        return self.gitea.call(login, method, f"/repos/{self.repo}/{path}".rstrip("/"), **body)

    def add_hook(self, url, events=("issues", "issue_comment", "pull_request", "status", "push")):
        config = {"url": url, "content_type": "json", "secret": SECRET}
        self.call("boss", "POST", "hooks", type="gitea", active=True, events=events, config=config)

    def deliver(self):
        """Gitea does that by itself."""

    def commit(self, files, branch="main", **more):
        written = [
            {"operation": "upload", "path": path, "content": base64.b64encode(text.encode()).decode()}
            for path, text in files.items()
        ]
        return self.call("alice", "POST", "contents", branch=branch, files=written, **more)["commit"]["sha"]

    def history(self, branch):
        commits = self.call("boss", "GET", f"commits?sha={branch}&stat=false&files=false")
        return [(each["commit"]["message"].partition("\n")[0], len(each["parents"])) for each in commits]

    def head_of(self, branch):
        return self.call("boss", "GET", f"commits?sha={branch}&stat=false&files=false")[0]["sha"]

    def can_be_merged(self, number):
        return self.call("boss", "GET", f"pulls/{number}")["mergeable"]

    def open_issue(self, login, title, body=""):
        return self.call(login, "POST", "issues", title=title, body=body)["number"]

    def propose(self, title, files):
        self.commit(files, new_branch=(head := f"change-{uuid.uuid4().hex[:6]}"))
        return self.call("alice", "POST", "pulls", title=title, head=head, base="main")["number"]

    def push(self, number, files):
        self.commit(files, self.head(number)["ref"])

    def head(self, number):
        return self.call("alice", "GET", f"pulls/{number}")["head"]

    def fail_ci(self, number, name):
        self.set_status(number, name, "failure")

    def set_status(self, number, name, state):
        self.call("boss", "POST", f"statuses/{self.head(number)['sha']}", state=state, context=name)

    def label(self, number, name):
        self.call("alice", "POST", f"issues/{number}/labels", labels=[name])

    def say(self, login, number, text):
        return self.call(login, "POST", f"issues/{number}/comments", body=text)["html_url"]

    def review(self, login, number, body, *comments, event="COMMENT"):
        """Each comment is a path, a line and a text."""
        placed = [{"path": path, "new_position": line, "body": text} for path, line, text in comments]
        return self.call(login, "POST", f"pulls/{number}/reviews", event=event, body=body, comments=placed)

    def reply_on_a_line(self, number, text):
        """Only the page has a true reply. It joins the first comment's review, and has its own webhook."""
        first = self._line_comments(number)[0]
        place = {"path": first["path"], "line": first["position"], "side": "proposed", "origin": "timeline"}
        reply = {"reply": first["pull_request_review_id"], "single_review": "true", "content": text}
        form = f"/{self.repo}/pulls/{number}/files/reviews/comments"
        self.gitea.submit_form("alice", form, latest_commit_id=self.head(number)["sha"], **place, **reply)
        return next(c["html_url"] for c in self._line_comments(number) if c["body"] == text)

    def replies(self, number):
        comments = self.call("boss", "GET", f"issues/{number}/comments")
        return [unmarked(c["body"]) for c in comments if c["user"]["login"] == "helper"]

    def line_comments(self, number):
        comments = self._line_comments(number)
        return [(c["user"]["login"], c["path"], c["position"], unmarked(c["body"])) for c in comments]

    def reactions(self, number):
        first = self.call("boss", "GET", f"issues/{number}/comments")[0]["id"]
        given = self.call("boss", "GET", f"issues/comments/{first}/reactions") or []
        return [(reaction["user"]["login"], reaction["content"]) for reaction in given]

    def labels(self, number):
        return [label["name"] for label in self.call("boss", "GET", f"issues/{number}/labels")]

    def pulls(self):
        pulls = self.call("boss", "GET", "pulls?limit=50")
        return [
            {key: p[key] for key in ("number", "draft", "body")}
            | {side: p[side]["ref"] for side in ("head", "base")}
            for p in pulls
        ]

    def file(self, branch, path):
        return base64.b64decode(self.call("boss", "GET", f"contents/{path}?ref={branch}")["content"] or "")

    def _line_comments(self, number):
        reviews = [
            r for r in self.call("boss", "GET", f"pulls/{number}/reviews?limit=50") if r["state"] != "PENDING"
        ]
        lists = (self.call("boss", "GET", f"pulls/{number}/reviews/{r['id']}/comments") for r in reviews)
        return sorted((comment for comments in lists for comment in comments), key=lambda c: c["id"])


def on(site, ask, token=None):
    """Returns what a function gets from the runtime on a site, by default with the bot's token."""

    async def run():
        async with connect(Settings(api_url=site.api_url, token=token or site.token)) as github:
            return await ask(github)

    return asyncio.run(run())
