"""Looks up what a webhook only hinted at. It yields the messages that a sweep finds, under the same keys."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta

import msgspec

from ghconv.domain.messages import Comment, Kind, Message, Revision, edit_of, said_in
from ghconv.domain.people import GHOST
from ghconv.github.gitea.checks import CheckEndpoints
from ghconv.github.gitea.events import Lookup
from ghconv.github.gitea.feeds import FeedEndpoints

_TAKES_AT_MOST = timedelta(minutes=1)
"""What a hint is about can be older than its thread's time by this much."""


class HintEndpoints(FeedEndpoints, CheckEndpoints):
    async def follow_hint(self, hint: Message) -> list[Message]:
        lookup, thread = msgspec.json.decode(hint.body, type=Lookup), hint.thread
        since = hint.created_at - _TAKES_AT_MOST
        match lookup.about:
            case "statuses":
                runs = await self.failures(thread.repo.name, None, lookup.sha)
                return [run.message(thread.repo) for run in runs]
            case "deletion":  # Nothing tells which it was, but no two comments share an id.
                return [
                    _news(hint, Kind.DELETED, Revision(kind)) for kind in (Kind.COMMENT, Kind.REVIEW_COMMENT)
                ]
            case "reviews":
                texts = [*await self.reviews(thread.ref), *await self.review_comments(thread.ref, None)]
                return _as_said(hint, (t for t in texts if t.author == hint.author and t.created_at >= since))
            case "acts":
                acts = await self.acts(thread.repo.name, await self.issue(thread.ref), since)
                found = (act.message(thread.repo) for act in acts if act.actor == hint.author)
                return [
                    *([_news(hint, Kind.EDITED, lookup.edit)] if lookup.edit else []),
                    *filter(None, found),
                ]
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
    """They stand as they are now. So an edit goes first, and its text is never taken for unedited."""
    texts = [said_in(hint.thread, comment) for comment in comments]
    return [*(edit_of(text, GHOST) for text in texts if text.changed_at), *texts]
