"""Lets people and programs act on the practice GitHub. Each act queues the webhooks that GitHub sends."""

import secrets
import threading
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from itertools import count
from typing import Any, ClassVar

from ghconv.domain.clock import now
from ghconv.practice.git import Contents, HostedGit
from ghconv.practice.records import Comment, Grant, Hook, Repo, Review, ReviewComment, Thread, User, Writing
from ghconv.practice.shapes import Json, Shapes


class World:
    repo_class: ClassVar[type[Repo]] = Repo

    def __init__(self, shapes: Shapes) -> None:
        self.shapes = shapes
        self.lock = threading.RLock()
        self.users: dict[str, User] = {}
        self.tokens: dict[str, Grant] = {}
        self.repos: dict[str, Repo] = {}
        """The repositories by their names in lower case. A renamed one stays under its old name too."""
        self._hooks: list[Hook] = []
        self._gits: list[HostedGit] = []
        # Each kind counts from the same number, because on GitHub their ids can collide.
        self._ids: dict[type, count[int]] = defaultdict(lambda: count(1001))

    def user(self, login: str) -> User:
        with self.lock:
            if login.lower() not in self.users:
                self.users[login.lower()] = User(next(self._ids[User]), login)
            return self.users[login.lower()]

    def add_token(self, login: str) -> str:
        token = f"practice-{secrets.token_hex(12)}"
        self.tokens[token] = Grant(self.user(login))
        return token

    def grant_of(self, token: str) -> Grant | None:
        return self.tokens.get(token)

    def add_repo(self, name: str, *, private: bool = False, **permissions: str) -> Repo:
        owner = self.user(name.partition("/")[0])
        repo = self.repo_class(next(self._ids[Repo]), name, owner, private, permissions)
        with self.lock:
            self.repos[name.lower()] = repo
            self._gits.append(repo.git)
        return repo

    def remove_folders(self) -> None:
        """Removes the folder of every repository that it has had."""
        for git in self._gits:
            git.bare.close()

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

    def branch_moved(self, repo: Repo, branch: str, login: str) -> None:
        """Announces that someone has committed to a branch, and so to the open pull requests from it."""
        self._announce_branch(repo, branch, login)
        for pull in repo.threads:
            if pull.is_pull and pull.state == "open" and pull.head == branch and not pull.fork_sha:
                self._announce_push(pull, login)

    def set_status(
        self,
        repo: Repo,
        sha: str,
        context: str,
        state: str,
        login: str = "ci",
        description: str | None = None,
    ) -> None:
        """Gives a commit a status, in place of the one that it had for this context."""
        with self.lock:
            others = [status for status in repo.statuses if status[:2] != (sha, context)]
            repo.statuses = [*others, (sha, context, state)]
            repo.status_descriptions[sha, context] = description
            branches = [{"name": name} for name, head in repo.git.branches.items() if head == sha]
            self._send("status", repo, login, sha=sha, context=context, state=state, branches=branches)

    def label(self, thread: Thread, login: str, name: str) -> None:
        """Adds a label to a thread, and to its repository if that lacks it."""
        with self.lock:
            thread.repo.labels = list(dict.fromkeys([*thread.repo.labels, name]))
            thread.labels, thread.updated_at = list(dict.fromkeys([*thread.labels, name])), this_second()
            self._announce_thread(thread, "labeled", login, label=self.shapes.label(name))

    def assign(self, thread: Thread, login: str, assignee: str) -> None:
        with self.lock:
            if (user := self.user(assignee)) not in thread.assignees:
                thread.assignees, thread.updated_at = [*thread.assignees, user], this_second()
                self._announce_thread(thread, "assigned", login, assignee=self.shapes.user(user) or {})

    def set_state(self, thread: Thread, login: str, state: str, reason: str | None = None) -> None:
        with self.lock:
            if state == thread.state:
                return
            thread.updated_at = this_second()
            if state == "closed":
                thread.closed_at, thread.state_reason = thread.updated_at, reason or "completed"
                self._announce_thread(thread, "closed", login)
            else:
                thread.closed_at, thread.state_reason = None, "reopened"
                self._announce_thread(thread, "reopened", login)

    def mark_ready(self, pull: Thread, login: str) -> None:
        with self.lock:
            if pull.draft:
                pull.draft, pull.updated_at = False, this_second()
                self._announce_thread(pull, "ready_for_review", login)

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

    def change_base(self, pull: Thread, login: str, base: str) -> None:
        with self.lock:
            before = {"ref": {"from": pull.base}, "sha": {"from": pull.repo.git.branches.get(pull.base, "")}}
            pull.base, pull.updated_at = base, this_second()
            self._announce_thread(pull, "edited", login, changes={"base": before})

    def delete(self, text: Comment, login: str) -> None:
        """Deletes a comment or a review comment. GitHub deletes no review."""
        with self.lock:
            text.updated_at = this_second()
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
        login = login_of(review)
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
        login = login_of(review)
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
        """Returns the fields of a text of this kind that someone writes now."""
        times = dict.fromkeys(("created_at", "updated_at"), this_second())
        return {"id": next(self._ids[kind]), "author": self.user(login), "body": body, **times}

    def _announce_branch(self, repo: Repo, branch: str, login: str) -> None:
        self._send(
            "push", repo, login, ref=f"refs/heads/{branch}", after=repo.git.branches[branch], commits=[]
        )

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
        self._send(event, repo, login, action=action, **subjects)

    def _send(self, event: str, repo: Repo, login: str, /, **fields: object) -> None:
        origin = {"repository": self.shapes.repo(repo), "sender": self.shapes.user(self.user(login))}
        self._hooks.append(Hook(event, {**fields, **origin}))


def this_second() -> datetime:
    return now().replace(microsecond=0)


def login_of(text: Writing) -> str:
    return text.author.login if text.author else "ghost"
