"""Describes Gitea's JSON objects, where they differ from GitHub's."""

import re
from dataclasses import replace
from datetime import datetime

from ghconv.domain.issues import Issue
from ghconv.domain.messages import Comment
from ghconv.domain.people import GHOST, Person
from ghconv.domain.pulls import PullRequest
from ghconv.domain.threads import Repo
from ghconv.github import payloads as github
from ghconv.github.keywords import harmless_change
from ghconv.github.payloads import Id, Payload, UserJson, person
from ghconv.github.rest import pulls as github_pulls

DRAFT_PREFIX = re.compile(r"\A(?:WIP:|\[WIP\])\s*", re.IGNORECASE)
"""A pull request is a draft while its title begins with one of these, unless the server has chosen others."""

_DELETED_ACCOUNT = -1


def account(named: Person) -> Person:
    """Tells deleted accounts and bots by their negative ids, since Gitea marks no account as a bot."""
    if named.id == _DELETED_ACCOUNT:
        return GHOST
    return replace(named, is_bot=True) if named.id < 0 else named


def writer(user: UserJson | None, original_author: str | None = None) -> Person:
    """Returns a text's author, or GHOST if it was migrated: it can bear the account of whoever did that."""
    return GHOST if original_author else account(person(user))


class _OwnerJson(Payload):
    visibility: str = "public"


class RepoJson(github.RepoJson):
    owner: _OwnerJson | None = None
    description: str | None = None
    html_url: str | None = None

    def value(self) -> Repo:
        """Returns the repository. One that is called public is no more visible than its owner."""
        visibility = self.owner.visibility if self.owner else "public"
        private = self.private or visibility == "private"
        return replace(super().value(), private=private, needs_sign_in=visibility == "limited")


class LabelJson(github.LabelJson):
    id: Id
    description: str | None = None


class IssueJson(github.IssueJson, kw_only=True):
    original_author: str | None = None

    def value(self, *, is_pull: bool = False) -> Issue:
        """Leaves a draft's prefix out of the title, or ending the draft would pass for removing a word."""
        issue = super().value(is_pull=is_pull)
        title = DRAFT_PREFIX.sub("", issue.title) if issue.is_pull else issue.title
        return replace(issue, title=title, author=writer(self.user, self.original_author))


class _NamedRepoJson(github.IdJson):
    full_name: str = ""


class HeadJson(github.SideJson):
    label: str = ""
    repo: _NamedRepoJson | None = None


class PullJson(github_pulls.PullJson, kw_only=True):
    head: HeadJson
    base: HeadJson

    def pull(self) -> PullRequest:
        """Returns the pull request. One with no branch counts as a fork's, as any reader can push such."""
        pull = super().pull()
        return replace(
            pull,
            author=writer(self.user),
            title=DRAFT_PREFIX.sub("", pull.title) if pull.draft else pull.title,
            head=self.head.label or self.head.ref,  # Only the label outlasts the branch.
            from_fork=pull.from_fork or not self.head.label,
        )

    @property
    def full_head(self) -> str:
        """Returns its branch, written `owner:branch` if that is not one of this repository's."""
        pull, source = self.pull(), self.head.repo.full_name if self.head.repo else ""
        return f"{source.partition('/')[0].lower()}:{pull.head}" if pull.from_fork else pull.head

    @property
    def changed_at(self) -> datetime:
        return self.updated_at or self.created_at


class CommentJson(github.CommentJson, kw_only=True):
    original_author: str | None = None
    pull_request_url: str | None = None

    def value(self) -> Comment:
        return replace(super().value(), author=writer(self.user, self.original_author))

    @property
    def thread_url(self) -> str:
        return self.issue_url or self.pull_request_url or ""


def titled(title: str, draft: bool) -> str:
    """Returns the title that a pull request is given."""
    return harmless_change(f"WIP: {title}" if draft and not DRAFT_PREFIX.match(title) else title)
