"""Finds out who has edited a text, since an edit must not gain its editor the author's role."""

import asyncio
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import structlog
from sqlalchemy import Connection, bindparam, select

from ghconv.db.database import Database, Queries, reads
from ghconv.db.tables import events, threads
from ghconv.domain.errors import GitHubError
from ghconv.domain.messages import Kind, Message, text_digest, text_key
from ghconv.domain.people import GHOST
from ghconv.domain.threads import Thread
from ghconv.github import GitHub

log = structlog.get_logger()

_TIMEOUT_SECONDS = 5  # It takes GraphQL, which must not hold up what REST can do.
_NEWS = (
    select(events.c.github_id, events.c.revision, events.c.author_login)
    .join_from(events, threads)
    .where(threads.c.repo_id == bindparam("repo"), threads.c.number == bindparam("number"))
    .where(events.c.revision.is_not(None))
)


@dataclass(frozen=True)
class KnownEdit:
    editor: str
    """It is a login, which is GHOST's if nobody is known."""
    digest: str
    retitled: bool


class Editors(Queries):
    def __init__(self, database: Database, github: GitHub) -> None:
        super().__init__(database)
        self._github = github

    async def of(self, texts: Sequence[Message]) -> dict[str, set[str]]:
        """Returns the editors of one thread's texts, by key. GHOST's login stands for an unknown one."""
        if not texts:
            return {}
        thread = texts[0].thread
        told: Mapping[str, set[str]] = {}
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                told = await self._github.editors(thread.repo.name, [t.node_id for t in texts if t.node_id])
        except (GitHubError, TimeoutError) as error:
            log.debug("GitHub does not tell who edited", error=str(error))
        heard = await self.known_edits(thread)
        return {text.key: _editors(text, heard.get(text.key, ()), told) for text in texts}

    @reads
    def known_edits(self, db: Connection, thread: Thread) -> dict[str, list[KnownEdit]]:
        """Returns the edits and deletions that have arrived as events, by the key of their text."""
        found = defaultdict(list)
        for row in db.execute(_NEWS, {"repo": thread.repo.id, "number": thread.number}):
            key = text_key(row.revision["kind"], row.github_id, thread)
            found[key].append(
                KnownEdit(row.author_login, row.revision["digest"], row.revision.get("retitled", False))
            )
        return dict(found)


def other_editor(text: Message, editors: set[str]) -> str | None:
    """Names an editor other than the text's author, in words that fit a reason."""
    other = min((login for login in editors if not text.author.is_called(login)), default=None)
    return "someone unknown" if other == GHOST.login else other


def _editors(text: Message, heard: Sequence[KnownEdit], told: Mapping[str, set[str]]) -> set[str]:
    named = [edit for edit in heard if edit.editor != GHOST.login]
    editors = {edit.editor for edit in named}
    # GitHub keeps no history of a discussion's title, so a change that it cannot explain may be anyone's.
    may_be_retitled = text.kind is Kind.OPENED and text.thread.is_discussion
    may_be_retitled &= not told.get(text.node_id) or any(edit.retitled for edit in heard)
    if text.node_id in told and not may_be_retitled:
        return editors | told[text.node_id]
    # Without GitHub's history, each version that was seen needs a webhook that names its editor.
    current = {text_digest(text.text)} if heard or text.changed_at else set()
    versions = {edit.digest for edit in heard} | current
    editors |= told.get(text.node_id, set())
    return editors | ({GHOST.login} if versions - {edit.digest for edit in named} else set())
