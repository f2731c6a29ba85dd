"""Adds the acts that only tests and benchmarks need. Each queues the webhooks that GitHub sends."""

import secrets
import uuid
from collections import Counter
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from ghconv.practice.git import Contents
from ghconv.practice.records import Comment, Grant, Repo, Thread, Writing
from ghconv.practice.shapes import Json
from ghconv.practice.world import World, login_of, this_second
from standins.github.records import (
    CheckRun,
    Discussion,
    DiscussionComment,
    FullRepo,
    GitHubApp,
    Installation,
    IssueEvent,
    full,
)
from standins.github.shapes import FullShapes

_LISTED_ACTS = ("labeled", "assigned", "closed", "reopened", "ready_for_review")
"""What is done to a thread in these ways is listed among the repository's events too."""


class FullWorld(World):
    repo_class = FullRepo
    shapes: FullShapes

    def __init__(self, shapes: FullShapes) -> None:
        super().__init__(shapes)
        self.apps: dict[str, GitHubApp] = {}
        self.installations: list[Installation] = []
        self.orgs: dict[str, set[str]] = {}
        """The logins of each organisation's members."""
        self.uploads: dict[str, bytes] = {}
        """The uploaded files, by the path of their address."""
        self.too_quick = 0
        """This many of the next comments, reviews, issues and pull requests are "submitted too quickly"."""
        self.most_points = 5000
        self.points: Counter[tuple[object, int]] = Counter()
        """GraphQL's points that were spent, by account and time of reset."""
        self._resets: dict[tuple[str, object], int] = {}

    # Credentials and quotas.

    def reset_time(self, quota: str, account: object, at: datetime) -> int:
        """Returns when an account's quota is reset, which is an hour after the request that first uses it."""
        if self._resets.get((quota, account), 0) <= at.timestamp():
            self._resets[quota, account] = int(at.timestamp()) + 3600
        return self._resets[quota, account]

    def add_fine_grained_token(self, login: str, **permissions: str) -> str:
        """Returns a token with only these permissions, as in `issues="write"`. There is none for checks."""
        assert "checks" not in permissions
        token = f"github_pat_{secrets.token_hex(11)}_{secrets.token_hex(30)[:59]}"
        self.tokens[token] = Grant(self.user(login), permissions=permissions)
        return token

    def add_app(self, slug: str) -> GitHubApp:
        rights = {"contents": "write", "issues": "write", "pull_requests": "write", "discussions": "write"}
        rights |= dict.fromkeys(("actions", "checks", "members", "metadata", "statuses"), "read")
        app = GitHubApp(
            next(self._ids[GitHubApp]), slug, _key(len(self.apps)), self.user(f"{slug}[bot]"), rights
        )
        self.apps[str(app.id)] = app
        return app

    def install(self, app: GitHubApp, owner: str) -> Installation:
        installation = Installation(next(self._ids[Installation]), app, self.user(owner))
        self.installations.append(installation)
        return installation

    # Repositories and threads.

    def rename(self, repo: Repo, name: str) -> None:
        """Renames a repository, or with another owner in the name transfers it there."""
        with self.lock:
            repo.name, self.repos[name.lower()] = name, repo
            repo.owner = self.user(name.partition("/")[0])

    def upload(self, content: bytes) -> str:
        """Returns the address that GitHub writes into a text when a file is dropped on it."""
        self.uploads[path := f"/user-attachments/assets/{uuid.uuid4()}"] = content
        return self.shapes.site + path

    def push(self, pull: Thread, files: Contents, login: str | None = None) -> None:
        """Adds a commit to a pull request, by default as its author."""
        with self.lock:
            if pull.fork_sha:
                pull.fork_sha = pull.repo.git.write(pull.fork_sha, files)
            else:
                pull.repo.git.push(pull.head, files)
                self._announce_branch(pull.repo, pull.head, login or login_of(pull))
            self._announce_push(pull, login or login_of(pull))

    def push_to(self, repo: Repo, branch: str, files: Contents, login: str = "alice") -> None:
        """Adds a commit to a branch."""
        with self.lock:
            repo.git.push(branch, files)
            self.branch_moved(repo, branch, login)

    def add_event(self, thread: Thread, login: str, name: str, label: str | None = None) -> IssueEvent:
        with self.lock:
            event = IssueEvent(
                next(self._ids[IssueEvent]), name, thread, self.user(login), this_second(), label
            )
            full(thread.repo).events.append(event)
        return event

    def delete(self, text: Comment | Thread, login: str) -> None:
        """Deletes an issue too. GitHub deletes no pull request."""
        if isinstance(text, Comment):
            super().delete(text, login)
            return
        with self.lock:
            text.updated_at = this_second()
            text.repo.threads.remove(text)
            full(text.repo).deleted.add(text.number)
            self._announce_thread(text, "deleted", login)

    def _announce_thread(self, thread: Thread, action: str, login: str, **more: Json) -> None:
        if action in _LISTED_ACTS:
            event = self.add_event(thread, login, action, more.get("label", {}).get("name"))
            if "assignee" in more:
                event.assignee = self.user(more["assignee"]["login"])
        super()._announce_thread(thread, action, login, **more)

    # CI.

    def add_check(
        self,
        pull: Thread,
        name: str,
        conclusion: str,
        *annotations: tuple[str, int, str],
        log: str = "",
        workflow: str | None = "CI",
    ) -> CheckRun:
        """Adds a job of an Actions workflow, or with no workflow, another App's check run."""
        actor = pull.repo.authors.get(pull.head_sha) or pull.author or self.user("ghost")
        job = name, conclusion, annotations, log, workflow, "pull_request"
        return self._add_job(full(pull.repo), pull.head_sha, *job, pull.head, bool(pull.fork_sha), actor)

    def add_branch_check(
        self,
        repo: FullRepo,
        branch: str,
        name: str,
        conclusion: str,
        *annotations: tuple[str, int, str],
        log: str = "",
        event: str = "push",
        login: str = "alice",
    ) -> CheckRun:
        """Adds a job of an Actions workflow at a branch's head, with no pull request."""
        job = name, conclusion, annotations, log, "CI", event
        return self._add_job(repo, repo.git.branches[branch], *job, branch, False, self.user(login))

    def run_again(self, repo: FullRepo, job: CheckRun) -> CheckRun:
        """Puts a queued job with a new id in a job's place. A test ends it by setting its `conclusion`."""
        with self.lock:
            again = replace(job, id=next(self._ids[CheckRun]), conclusion="queued", annotations=(), log="")
            repo.check_runs[repo.check_runs.index(job)] = again
            repo.jobs_run_again.append(job)
        return again

    def finish_workflow(self, repo: FullRepo, job: CheckRun) -> None:
        """Announces the end of the run that a job belongs to."""
        with self.lock:
            run = self.shapes.workflow_run(repo, next(jobs for jobs in repo.workflow_runs() if job in jobs))
            self._announce("workflow_run", "completed", repo, job.actor.login, workflow_run=run)

    def _add_job(self, repo: FullRepo, *facts: Any) -> CheckRun:
        with self.lock:
            repo.check_runs.append(job := CheckRun(next(self._ids[CheckRun]), *facts))
        return job

    # Discussions.

    def discuss(
        self, repo: FullRepo, login: str, title: str, body: str = "", category: str = "Q&A"
    ) -> Discussion:
        with self.lock:
            facts: Json = {"repo": repo, "number": repo.next_number(), "title": title, "category": category}
            discussion = Discussion(**self._written(Discussion, login, body), **facts)
            repo.discussions.append(discussion)
            self._announce_text(discussion, "created", login)
        return discussion

    def answer(self, to: Discussion | DiscussionComment, login: str, body: str) -> DiscussionComment:
        """Adds a top-level comment to a discussion, or a reply in a comment's lane.

        Nothing says that a reply moves the `updatedAt` of its discussion, so here it does not.
        """
        with self.lock:
            if isinstance(to, Discussion):
                discussion, parent = to, None
            else:
                discussion, parent = to.discussion, to.parent or to
            written = self._written(DiscussionComment, login, body)
            comment = DiscussionComment(**written, discussion=discussion, parent=parent)
            discussion.comments.append(comment)
            if parent is None:
                discussion.updated_at = comment.created_at
            self._announce_text(comment, "created", login)
        return comment

    def reword(self, text: Discussion | DiscussionComment, login: str, body: str) -> None:
        """Edits a discussion or a comment. A comment's edit does not move its discussion's `updatedAt`."""
        with self.lock:
            changes = {"body": {"from": text.body}}
            text.body = body
            text.updated_at = text.edited_at = this_second()
            text.editors.append(self.user(login))
            self._announce_text(text, "edited", login, changes=changes)

    def withdraw(self, text: Discussion | DiscussionComment, login: str) -> None:
        """Deletes a discussion or a comment. A comment that has replies leaves an empty one in its place."""
        with self.lock:
            self._announce_text(text, "deleted", login)
            if isinstance(text, Discussion):
                text.repo.discussions.remove(text)
                text.repo.deleted_discussions.add(text.number)
            elif text.replies:
                text.body, text.author, text.deleted_at = "", None, this_second()
            else:
                text.discussion.comments.remove(text)

    def address_of(self, text: Discussion | DiscussionComment) -> str:
        return self.shapes.address_of(text)

    def _announce_text(
        self, text: Discussion | DiscussionComment, action: str, login: str, **more: Json
    ) -> None:
        discussion = text if isinstance(text, Discussion) else text.discussion
        more["discussion"] = self.shapes.discussion(discussion)
        if isinstance(text, DiscussionComment):
            more["comment"] = self.shapes.discussion_comment(text)
        event = "discussion" if text is discussion else "discussion_comment"
        self._announce(event, action, discussion.repo, login, **more)

    # Transfers and conversions. The texts get new ids, and keep their times.

    def transfer(self, issue: Thread, to: FullRepo, login: str, *, keep_ids: bool = False) -> Thread:
        """Moves an issue, and returns its copy. GitHub does not promise new ids, so they can be kept."""
        with self.lock:
            moved = replace(issue, id=next(self._ids[Thread]), repo=to, number=to.next_number(), comments=[])
            moved.updated_at = this_second()
            for comment in issue.comments:
                new_id = comment.id if keep_ids else next(self._ids[Comment])
                moved.comments.append(replace(comment, id=new_id, thread=moved))
            left = full(issue.repo)
            left.threads.remove(issue)
            left.events = [event for event in left.events if event.thread is not issue]
            left.transferred[issue.number] = moved
            to.threads.append(moved)
            self.add_event(moved, login, "transferred")
            shapes = self.shapes
            leaving = {"new_issue": shapes.issue(moved), "new_repository": shapes.repo(to)}
            self._announce_thread(issue, "transferred", login, changes=leaving)
            arriving = {"old_issue": shapes.issue(issue), "old_repository": shapes.repo(issue.repo)}
            self._announce_thread(moved, "opened", login, changes=arriving)
        return moved

    def transfer_discussion(self, discussion: Discussion, to: FullRepo, login: str) -> Discussion:
        """Moves a discussion, and returns its copy. GraphQL does not follow it from its old number."""
        with self.lock:
            moved = self._add_discussion(discussion, to, to.next_number(), discussion.category)
            copies: dict[DiscussionComment | None, DiscussionComment] = {}
            for comment in discussion.comments:
                copies[comment] = self._add_copy(comment, moved, copies.get(comment.parent))
            discussion.repo.discussions.remove(discussion)
            discussion.repo.deleted_discussions.add(discussion.number)
            self._announce_text(discussion, "transferred", login)
            self._announce_arrival(moved, "transferring", login)
        return moved

    def convert(
        self, issue: Thread, login: str, *, same_number: bool = False, issue_stays: bool = True
    ) -> Discussion:
        """Converts an issue to a discussion. The issue stays, closed and locked.

        In the past GitHub has given the issue's number to the discussion, and has deleted the issue.
        """
        with self.lock:
            repo = full(issue.repo)
            number = issue.number if same_number else repo.next_number()
            discussion = self._add_discussion(issue, repo, number, "Q&A")
            for comment in issue.comments:
                self._add_copy(comment, discussion, None)
            issue.locked = True
            issue.closed_at = issue.updated_at = this_second()
            if issue_stays:
                self.add_event(issue, login, "converted_to_discussion")
            else:
                repo.threads.remove(issue)
                repo.deleted.add(issue.number)
            self._announce_arrival(discussion, "converting", login)
        return discussion

    def _add_discussion(
        self, of: Thread | Discussion, repo: FullRepo, number: int, category: str
    ) -> Discussion:
        written = self._copied(Discussion, of)
        discussion = Discussion(**written, repo=repo, number=number, title=of.title, category=category)
        discussion.updated_at = this_second()
        repo.discussions.append(discussion)
        return discussion

    def _add_copy(self, of: Writing, to: Discussion, parent: DiscussionComment | None) -> DiscussionComment:
        comment = DiscussionComment(**self._copied(DiscussionComment, of), discussion=to, parent=parent)
        to.comments.append(comment)
        return comment

    def _copied(self, kind: type, text: Writing) -> dict[str, Any]:
        kept = {name: getattr(text, name) for name in ("author", "body", "created_at", "updated_at")}
        return kept | {"id": next(self._ids[kind]), "editors": [*text.editors]}

    def _announce_arrival(self, discussion: Discussion, state: str, login: str) -> None:
        payload = self.shapes.discussion(discussion) | {"state": state}
        self._announce("discussion", "created", discussion.repo, login, discussion=payload)


@cache
def _key(number: int) -> str:
    """Returns the key of every practice GitHub's nth App. They share it, since a key is slow to make."""
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()
