"""Reads Gitea's webhook payloads, and looks up what they only hint at.

Many leave out what has happened: which label was added, who was assigned, which review was submitted, or
whether a comment in a pull request is on a line. Each of those is stored as a hint, and followed later.
"""

import uuid
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Literal

import msgspec

from ghconv.domain.checks import no_thread
from ghconv.domain.clock import now
from ghconv.domain.events import ParsedPayload
from ghconv.domain.messages import Comment, Hint, Kind, Message, Pushed, Revision, edit_of, said_in
from ghconv.domain.people import GHOST
from ghconv.domain.threads import Thread
from ghconv.github import events as github
from ghconv.github.gitea.checks import GiteaChecks
from ghconv.github.gitea.feeds import GiteaFeeds
from ghconv.github.gitea.news import ON_GITEA, TitleChangeJson
from ghconv.github.gitea.payloads import DRAFT_PREFIX, IssueJson, RepoJson, account, writer
from ghconv.github.gitea.reviews import ends_a_draft
from ghconv.github.news import topic_of
from ghconv.github.payloads import Payload, Sha, UserJson

HOOK_EVENTS = (
    *("issues", "issue_assign", "issue_label", "issue_comment"),
    *("pull_request", "pull_request_assign", "pull_request_label", "pull_request_comment"),
    *("pull_request_review", "pull_request_sync"),
)
_LIKE_GITHUBS = ("issues", "issue_comment", "pull_request")
_REVIEWS = ("pull_request_comment", "pull_request_approved", "pull_request_rejected", "pull_request_review")
_TAKES_AT_MOST = timedelta(minutes=1)  # What a hint is about can be this much older than its thread's time.


class _Lookup(msgspec.Struct, omit_defaults=True):
    """Says what is to be looked up. It is stored as a hint's body."""

    about: Literal["comment", "deletion", "reviews", "acts", "statuses"]
    edit: Revision | None = None
    sha: str = ""
    nonce: str = msgspec.field(default_factory=lambda: uuid.uuid4().hex)
    """Two payloads can be the same and still tell of two things, so each hint is a new one."""


class _RunJson(Payload):
    repository: RepoJson
    commit_sha: Sha


class _EventJson(Payload):
    action: str | None = None
    repository: RepoJson | None = None
    sender: UserJson | None = None
    issue: IssueJson | None = None
    pull_request: IssueJson | None = None
    changes: TitleChangeJson | None = None
    sha: Sha = ""
    state: str = ""
    run: _RunJson | None = None


def read_event(name: str, payload: bytes, bot_name: str | None) -> ParsedPayload:
    parsed = _read_message(name, payload, bot_name)
    return parsed._replace(topic=topic_of(ON_GITEA, name, parsed.action, payload))


def _read_message(name: str, payload: bytes, bot_name: str | None) -> ParsedPayload:
    event = github.decode_event(_EventJson, name, payload)
    record = event.run.repository if event.run else event.repository
    if name in _LIKE_GITHUBS:
        parsed = github.read_message(name, payload, bot_name)
    else:
        parsed = ParsedPayload(name, event.action, record.full_name if record else None)
    if record is None:
        return parsed
    if name == "action_run_failure" or (name == "status" and event.state in ("failure", "error")):
        lookup = _Lookup("statuses", sha=event.run.commit_sha if event.run else event.sha)
        return parsed._replace(message=_hint(lookup, no_thread(record.value(), now()), event, now()))
    if (row := event.pull_request or event.issue) is None:
        return parsed
    issue = row.value(is_pull=event.pull_request is not None)
    # Its time can be zero while a thread is being made.
    thread = replace(issue.thread(record.value()), updated_at=max(issue.created_at, issue.updated_at))
    text = parsed.message
    if text:
        text = replace(text, thread=thread, author=account(text.author))
    if name == "pull_request" and text and text.kind is Kind.EDITED:
        return parsed._replace(message=_edit_of_a_pull(event, row, issue.opening(thread.repo), text))
    if name == "pull_request" and event.action == "synchronized" and row.head:
        text = Pushed(row.head.sha).message(thread, writer(event.sender), thread.updated_at, issue.url)
    return parsed._replace(message=_hint_in(thread, name, event, text) or text)


def _hint_in(thread: Thread, name: str, event: _EventJson, text: Message | None) -> Message | None:
    """Returns a hint if the payload leaves something out. `text` is what it would have meant on GitHub."""
    if name in _REVIEWS:
        return _hint(_Lookup("reviews"), thread, event, thread.updated_at)
    if event.action in ("label_updated", "assigned"):
        return _hint(_Lookup("acts"), thread, event, thread.updated_at)
    if name == "issue_comment" and text and thread.is_pull:
        lookup = _Lookup("deletion") if text.kind is Kind.DELETED else _Lookup("comment", text.revision)
        return replace(_hint(lookup, thread, event, text.created_at), id=text.id, url=text.url)
    return None


def _edit_of_a_pull(event: _EventJson, row: IssueJson, opening: Message, news: Message) -> Message | None:
    """Reads an edit, which can end a draft. If only the prefix for drafts has changed, nothing was edited."""
    old_title = event.changes.old_title if event.changes else ""
    adds_mention = bool(news.revision and news.revision.adds_mention)
    is_the_same = DRAFT_PREFIX.sub("", old_title) == opening.thread.title
    edit = None if is_the_same else edit_of(opening, news.author, adds_mention=adds_mention)
    if ends_a_draft(old_title, row.title or ""):
        return _hint(_Lookup("acts", edit.revision if edit else None), news.thread, event, news.created_at)
    return edit


def _hint(lookup: _Lookup, thread: Thread, event: _EventJson, at: datetime) -> Message:
    return Hint(msgspec.json.encode(lookup).decode()).message(thread, writer(event.sender), at)


class GiteaHints(GiteaFeeds, GiteaChecks):
    """Follows hints. It yields the messages that a sweep would find, under the same keys."""

    async def follow_hint(self, hint: Message) -> list[Message]:
        lookup, thread = msgspec.json.decode(hint.body, type=_Lookup), hint.thread
        since = hint.created_at - _TAKES_AT_MOST
        match lookup.about:
            case "statuses":
                runs = await self.failures(thread.repo.name, None, lookup.sha)
                return [run.message(thread.repo) for run in runs]
            case "deletion":  # Nothing tells which it was, but no two comments share an id.
                kinds = (Kind.COMMENT, Kind.REVIEW_COMMENT)
                return [_news(hint, Kind.DELETED, Revision(kind)) for kind in kinds]
            case "reviews":
                texts = [*await self.reviews(thread.ref), *await self.review_comments(thread.ref, None)]
                return _as_said(hint, (t for t in texts if t.author == hint.author and t.created_at >= since))
            case "acts":
                acts = await self.acts(thread.repo.name, await self.issue(thread.ref), since)
                found = (act.message(thread.repo) for act in acts if act.actor == hint.author)
                edits = [_news(hint, Kind.EDITED, lookup.edit)] if lookup.edit else []
                return [*edits, *filter(None, found)]
        if (text := await self._text_of(hint)) is None:
            return []
        if lookup.edit:
            return [replace(_news(hint, Kind.EDITED, replace(lookup.edit, kind=text.kind)), id=text.id)]
        return _as_said(hint, [text])

    async def _text_of(self, hint: Message) -> Comment | None:
        ref = hint.thread.ref
        if comment := await self.main_comment(ref.repo, hint.id):
            return comment
        others = (*await self.review_comments(ref, None), *await self.reviews(ref))
        return next((text for text in others if text.url.endswith(f"#issuecomment-{hint.id}")), None)


def _news(hint: Message, kind: Kind, revision: Revision) -> Message:
    return replace(hint, kind=kind, body="", revision=revision)


def _as_said(hint: Message, comments: Iterable[Comment]) -> list[Message]:
    """Returns the texts as they stand now, each after the news of its edit, so none passes for unedited."""
    texts = [said_in(hint.thread, comment) for comment in comments]
    return [*(edit_of(text, GHOST) for text in texts if text.changed_at), *texts]
