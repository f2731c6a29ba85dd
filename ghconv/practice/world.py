"""Lets people and programs act on the practice GitHub. Each act queues the webhooks that GitHub sends."""

import secrets
import threading
import uuid
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from itertools import count
from typing import Any

from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from ghconv.domain.clock import now
from ghconv.practice.git import Contents, Git
from ghconv.practice.hooks import Hook
from ghconv.practice.records import (
    App,
    CheckRun,
    Comment,
    Event,
    Grant,
    Installation,
    Repo,
    Review,
    ReviewComment,
    Thread,
    User,
)
from ghconv.practice.shapes import Json, Shapes


class World:
    def __init__(self, shapes: Shapes) -> None:
        self.shapes = shapes
        self.lock = threading.RLock()
        self.users: dict[str, User] = {}
        self.tokens: dict[str, Grant] = {}
        self.apps: dict[str, App] = {}
        self.installations: list[Installation] = []
        self.orgs: dict[str, set[str]] = {}
        self.repos: dict[str, Repo] = {}
        """They are kept by lower-case name. A renamed repository stays under its old name too."""
        self.uploads: dict[str, bytes] = {}
        """They are kept by the path of their address."""
        self.too_quick = 0
        """This many of the next comments, reviews, issues and pull requests are "submitted too quickly"."""
        self.search_times_out = False
        """While it is set, a search finds nothing, and says only that its results are incomplete."""
        self.most_points = 5000
        self.points: Counter[tuple[object, int]] = Counter()
        """It counts GraphQL's points by account and time of reset."""
        self._resets: dict[tuple[str, object], int] = {}
        self._hooks: list[Hook] = []
        self._gits: list[Git] = []
        # Each kind counts from the same number, because on GitHub their ids can collide.
        self._ids: dict[type, count[int]] = defaultdict(lambda: count(1001))

    def reset_time(self, quota: str, account: object, at: datetime) -> int:
        """Returns when an account's quota is reset, which is an hour after the request that first uses it."""
        if self._resets.get((quota, account), 0) <= at.timestamp():
            self._resets[quota, account] = int(at.timestamp()) + 3600
        return self._resets[quota, account]

    def user(self, login: str) -> User:
        with self.lock:
            if login.lower() not in self.users:
                self.users[login.lower()] = User(next(self._ids[User]), login)
            return self.users[login.lower()]

    def upload(self, content: bytes) -> str:
        """Returns the address that GitHub writes into a text when a file is dropped on it."""
        self.uploads[path := f"/user-attachments/assets/{uuid.uuid4()}"] = content
        return self.shapes.site + path

    def add_token(self, login: str) -> str:
        token = f"practice-{secrets.token_hex(12)}"
        self.tokens[token] = Grant(self.user(login))
        return token

    def add_fine_grained_token(self, login: str, **permissions: str) -> str:
        """It has only the permissions that are named, as in `issues="write"`. Checks is not to be had."""
        assert "checks" not in permissions
        token = f"github_pat_{secrets.token_hex(11)}_{secrets.token_hex(30)[:59]}"
        self.tokens[token] = Grant(self.user(login), permissions=permissions)
        return token

    def grant_of(self, token: str, at: datetime) -> Grant | None:
        """Returns what a token stands for, unless it is unknown or has expired."""
        grant = self.tokens.get(token)
        return None if grant and grant.expires_at and grant.expires_at <= at else grant

    def add_app(self, slug: str) -> App:
        rights = {"contents": "write", "issues": "write", "pull_requests": "write", "discussions": "write"}
        rights |= dict.fromkeys(("actions", "checks", "members", "metadata", "statuses"), "read")
        app = App(next(self._ids[App]), slug, _key(len(self.apps)), self.user(f"{slug}[bot]"), rights)
        self.apps[str(app.id)] = app
        return app

    def install(self, app: App, owner: str) -> Installation:
        installation = Installation(next(self._ids[Installation]), app, self.user(owner))
        self.installations.append(installation)
        return installation

    def add_repo(self, name: str, *, private: bool = False, **permissions: str) -> Repo:
        repo = Repo(next(self._ids[Repo]), name, self.user(name.partition("/")[0]), private, permissions)
        with self.lock:
            self.repos[name.lower()] = repo
            self._gits.append(repo.git)
        return repo

    def remove_folders(self) -> None:
        """Removes the folder of every repository that it has had."""
        for git in self._gits:
            git.bare.close()

    def rename(self, repo: Repo, name: str) -> None:
        """Renames a repository, or with another owner in the name transfers it there."""
        with self.lock:
            repo.name, self.repos[name.lower()] = name, repo
            repo.owner = self.user(name.partition("/")[0])

    def take_hooks(self) -> list[Hook]:
        """Returns the webhooks queued since the last call."""
        with self.lock:
            taken, self._hooks = self._hooks, []
        return taken

    def open(
        self,
        repo: Repo,
        login: str,
        title: str,
        body: str | None = None,
        *,
        pull: bool = False,
        labels: Sequence[str] = (),
        **branches: Any,
    ) -> Thread:
        with self.lock:
            number = repo.next_number()
            written = self._written(Thread, login, body)
            thread = Thread(
                **written, repo=repo, number=number, title=title, is_pull=pull, labels=[*labels], **branches
            )
            repo.threads.append(thread)
            self._announce_thread(thread, "opened", login)
            for label in labels:
                self.label(thread, login, label)
        return thread

    def propose(
        self,
        repo: Repo,
        login: str,
        title: str,
        files: Contents,
        *,
        fork: bool = False,
        **rest: Any,
    ) -> Thread:
        """Opens a pull request with one commit, on a new branch or in a fork."""
        with self.lock:
            head, sha = f"change-{len(repo.threads) + 1}", repo.git.write(repo.git.branches["main"], files)
            if not fork:
                repo.git.branches[head] = sha
            return self.open(repo, login, title, pull=True, head=head, fork_sha=sha if fork else None, **rest)

    def push(self, pull: Thread, files: Contents, login: str | None = None) -> None:
        """By default, the pull request's author pushes."""
        with self.lock:
            if pull.fork_sha:
                pull.fork_sha = pull.repo.git.write(pull.fork_sha, files)
            else:
                pull.repo.git.push(pull.head, files)
            self._announce_push(pull, login or (pull.author.login if pull.author else "ghost"))

    def branch_moved(self, repo: Repo, branch: str, login: str) -> None:
        """Tells the open pull requests from a branch that someone has committed to it."""
        for pull in repo.threads:
            if pull.is_pull and pull.state == "open" and pull.head == branch and not pull.fork_sha:
                self._announce_push(pull, login)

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
        return self._add_job(pull.repo, pull.head_sha, *job, pull.head, bool(pull.fork_sha), actor)

    def add_branch_check(
        self,
        repo: Repo,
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

    def finish_workflow(self, repo: Repo, job: CheckRun) -> None:
        """Announces the end of the run that a job belongs to."""
        with self.lock:
            run = self.shapes.workflow_run(repo, next(jobs for jobs in repo.workflow_runs() if job in jobs))
            self._announce("workflow_run", "completed", repo, job.actor.login, workflow_run=run)

    def label(self, thread: Thread, login: str, name: str) -> None:
        """A label that the repository lacks is made."""
        with self.lock:
            thread.repo.labels = list(dict.fromkeys([*thread.repo.labels, name]))
            thread.labels, thread.updated_at = list(dict.fromkeys([*thread.labels, name])), this_second()
            self.add_event(thread, login, "labeled", name)
            self._announce_thread(thread, "labeled", login, label=self.shapes.label(name))

    def assign(self, thread: Thread, login: str, assignee: str) -> None:
        with self.lock:
            if (user := self.user(assignee)) not in thread.assignees:
                thread.assignees, thread.updated_at = [*thread.assignees, user], this_second()
                self.add_event(thread, login, "assigned").assignee = user
                self._announce_thread(thread, "assigned", login, assignee=self.shapes.user(user) or {})

    def set_state(self, thread: Thread, login: str, state: str, reason: str | None = None) -> None:
        with self.lock:
            if state == thread.state:
                return
            action = "closed" if state == "closed" else "reopened"
            thread.updated_at = at = this_second()
            thread.closed_at = at if state == "closed" else None
            thread.state_reason = (reason or "completed") if state == "closed" else "reopened"
            self.add_event(thread, login, action)
            self._announce_thread(thread, action, login)

    def mark_ready(self, pull: Thread, login: str) -> None:
        with self.lock:
            if pull.draft:
                pull.draft, pull.updated_at = False, this_second()
                self.add_event(pull, login, "ready_for_review")
                self._announce_thread(pull, "ready_for_review", login)

    def add_event(self, thread: Thread, login: str, name: str, label: str | None = None) -> Event:
        with self.lock:
            event = Event(next(self._ids[Event]), name, thread, self.user(login), this_second(), label)
            thread.repo.events.append(event)
        return event

    def comment(self, thread: Thread, login: str, body: str) -> Comment:
        with self.lock:
            comment = Comment(**self._written(Comment, login, body), thread=thread)
            thread.comments.append(comment)
            self._announce_comment(comment, "created", login)
        return comment

    def edit(self, text: Comment | Thread, login: str, body: str) -> None:
        with self.lock:
            changes = {"body": {"from": text.body}}
            text.body, text.updated_at = body, this_second()
            text.editors.append(self.user(login))
            if isinstance(text, Thread):
                self._announce_thread(text, "edited", login, changes=changes)
            else:
                self._announce_comment(text, "edited", login, changes=changes)

    def retitle(self, thread: Thread, login: str, title: str) -> None:
        with self.lock:
            changes = {"title": {"from": thread.title}}
            thread.title, thread.updated_at = title, this_second()
            thread.renamers.append(self.user(login))
            self._announce_thread(thread, "edited", login, changes=changes)

    def delete(self, text: Comment | Thread, login: str) -> None:
        """Deletes an issue, a comment or a review comment. GitHub deletes no pull request or review."""
        with self.lock:
            text.updated_at = this_second()
            if isinstance(text, Thread):
                text.repo.threads.remove(text)
                text.repo.deleted.add(text.number)
                self._announce_thread(text, "deleted", login)
                return
            if isinstance(text, ReviewComment):
                text.thread.review_comments.remove(text)
            else:
                text.thread.comments.remove(text)
            self._announce_comment(text, "deleted", login)

    def review(self, thread: Thread, login: str, body: str | None = None) -> Review:
        with self.lock:
            self.submit_review(review := self.start_review(thread, login), body)
        return review

    def start_review(self, thread: Thread, login: str) -> Review:
        """Leaves a pending review. What `review_comment` adds to it is a draft, which only they can see."""
        with self.lock:
            written = self._written(Review, login, None)
            review = Review(**written, thread=thread, sha=thread.head_sha, pending=True)
            thread.reviews.append(review)
        return review

    def submit_review(self, review: Review, body: str | None = None) -> None:
        """Submits a review. Its drafts become comments, and keep the times at which they were drafted."""
        login = review.author.login if review.author else "ghost"
        with self.lock:
            review.pending, review.body = False, body
            review.created_at = review.updated_at = this_second()
            self._announce_comment(review, "submitted", login)
            for comment in review.thread.review_comments:
                if comment.review is review:
                    self._announce_comment(comment, "created", login)
            review.thread.updated_at = review.updated_at

    def review_comment(
        self,
        review: Review,
        body: str,
        path: str,
        line: int,
        hunk: str,
        *,
        reply_to: ReviewComment | None = None,
    ) -> ReviewComment:
        login = review.author.login if review.author else "ghost"
        with self.lock:
            place: Json = {"path": path, "line": line, "hunk": hunk, "reply_to": reply_to}
            written = self._written(ReviewComment, login, body)
            comment = ReviewComment(**written, thread=review.thread, review=review, **place)
            review.thread.review_comments.append(comment)
            self._announce_comment(comment, "created", login)
        return comment

    def reply(self, to: ReviewComment, login: str, body: str) -> ReviewComment:
        """Adds a reply, wrapped as on GitHub in a review of its own with no body."""
        with self.lock:
            review = self.review(to.thread, login)
            return self.review_comment(review, body, to.path, to.line, to.hunk, reply_to=to.reply_to or to)

    def _written(self, kind: type, login: str, body: str | None) -> dict[str, Any]:
        times = dict.fromkeys(("created_at", "updated_at"), this_second())
        return {"id": next(self._ids[kind]), "author": self.user(login), "body": body, **times}

    def _add_job(self, repo: Repo, *facts: Any) -> CheckRun:
        with self.lock:
            repo.check_runs.append(job := CheckRun(next(self._ids[CheckRun]), *facts))
        return job

    def _announce_push(self, pull: Thread, login: str) -> None:
        pull.repo.authors[pull.head_sha], pull.updated_at = self.user(login), this_second()
        self._announce_thread(pull, "synchronize", login)

    def _announce_thread(self, thread: Thread, action: str, login: str, **more: Json) -> None:
        if thread.is_pull:
            pull = self.shapes.pull(thread)
            self._announce("pull_request", action, thread.repo, login, pull_request=pull, **more)
        else:
            self._announce("issues", action, thread.repo, login, issue=self.shapes.issue(thread), **more)

    def _announce_comment(self, comment: Comment, action: str, login: str, **more: Json) -> None:
        if isinstance(comment, ReviewComment) and comment.review.pending:
            return
        thread, shapes = comment.thread, self.shapes
        thread.updated_at = comment.updated_at
        if isinstance(comment, ReviewComment):
            subjects = {"comment": shapes.review_comment(comment), "pull_request": shapes.pull(thread)}
            self._announce("pull_request_review_comment", action, thread.repo, login, **subjects, **more)
        elif isinstance(comment, Review):
            review = shapes.review(comment) | {"body": comment.body, "state": "commented"}
            subjects = {"review": review, "pull_request": shapes.pull(thread)}
            self._announce("pull_request_review", action, thread.repo, login, **subjects, **more)
        else:
            subjects = {"comment": shapes.comment(comment), "issue": shapes.issue(thread)}
            self._announce("issue_comment", action, thread.repo, login, **subjects, **more)

    def _announce(self, event: str, action: str, repo: Repo, login: str, /, **subjects: Json) -> None:
        origin = {"repository": self.shapes.repo(repo), "sender": self.shapes.user(self.user(login))}
        self._hooks.append(Hook(event, {"action": action, **subjects, **origin}))


def this_second() -> datetime:
    return now().replace(microsecond=0)


@cache
def _key(number: int) -> str:
    """Returns the key of every practice GitHub's nth App. They share it, since a key is slow to make."""
    key = rsa.generate_private_key(public_exponent=65537, key_size=2048)
    return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()
