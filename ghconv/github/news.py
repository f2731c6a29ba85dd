"""Reads from a webhook that a check has ended or a branch has moved, which wakes the tasks that wait for it.

What comes from a fork is no news, nor is a workflow that anyone can start. Looks use up the quota, so a
stranger should not be able to cause them.
"""

from collections.abc import Mapping
from typing import TypeAlias

import msgspec

from ghconv.domain import topics
from ghconv.github.payloads import IdJson, Payload, Sha, SideJson, decode, storable

_BRANCHES = "refs/heads/"
_SET_OFF_BY_ANYONE = (
    *("issues", "issue_comment", "discussion", "discussion_comment", "fork", "watch"),
    *("pull_request_review", "pull_request_review_comment", "workflow_run"),
)


class NewsJson(Payload):
    def topic(self) -> str | None:
        raise NotImplementedError


NewsShapes: TypeAlias = Mapping[tuple[str, str | None], type[NewsJson]]
"""The shape of each payload that can be news, by its event and its action."""


class _RunJson(Payload):
    head_sha: Sha
    event: str = ""
    head_repository: IdJson | None = None


class _RunEnded(NewsJson):
    repository: IdJson
    workflow_run: _RunJson

    def topic(self) -> str | None:
        run = self.workflow_run
        if run.head_repository != self.repository or run.event in _SET_OFF_BY_ANYONE:
            return None
        return topics.of_commit(self.repository.id, run.head_sha)


class _AppJson(Payload):
    slug: str | None = None


class _SuiteJson(Payload):
    head_sha: Sha
    head_branch: str | None = None  # It is null for a fork's commit.
    app: _AppJson | None = None


class _SuiteEnded(NewsJson):
    repository: IdJson
    check_suite: _SuiteJson

    def topic(self) -> str | None:
        suite = self.check_suite
        # A workflow's own event tells of its end too, and only that says what has started it.
        if not suite.head_branch or (suite.app and suite.app.slug == "github-actions"):
            return None
        return topics.of_commit(self.repository.id, suite.head_sha)


class _Status(NewsJson):
    repository: IdJson
    sha: Sha
    state: str
    branches: list[Payload] | None = None  # Those that hold the commit, so a fork's has none. Gitea omits it.

    def topic(self) -> str | None:
        if self.state == "pending" or self.branches == []:
            return None
        return topics.of_commit(self.repository.id, self.sha)


class _Push(NewsJson):
    repository: IdJson
    ref: str

    def topic(self) -> str | None:
        if not self.ref.startswith(_BRANCHES):
            return None
        return topics.of_branch(self.repository.id, self.ref.removeprefix(_BRANCHES))


class _PullJson(Payload):
    head: SideJson


class _PullChanged(NewsJson):
    repository: IdJson
    pull_request: _PullJson

    def topic(self) -> str | None:
        head = self.pull_request.head
        return topics.of_branch(self.repository.id, head.ref) if head.repo == self.repository else None


ON_EVERY_FORGE: NewsShapes = {
    ("workflow_run", "completed"): _RunEnded,
    ("status", None): _Status,
    ("push", None): _Push,
}
ON_GITHUB: NewsShapes = {
    **ON_EVERY_FORGE,
    ("check_suite", "completed"): _SuiteEnded,
    ("pull_request", "synchronize"): _PullChanged,
    ("pull_request", "closed"): _PullChanged,
    ("pull_request", "ready_for_review"): _PullChanged,
}


def topic_of(shapes: NewsShapes, event: str, action: str | None, payload: bytes) -> str | None:
    """Returns the topic of which a webhook is news. An odd payload is none, since news only saves time."""
    if (shape := shapes.get((event, action))) is None:
        return None
    try:
        return storable(decode(shape, payload).topic()) or None
    except msgspec.DecodeError:
        return None
