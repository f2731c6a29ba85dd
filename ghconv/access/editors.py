"""Finds out who has edited a text, since an edit must not gain its editor the author's role."""

import asyncio
from collections.abc import Mapping, Sequence

import structlog

from ghconv.domain.errors import GitHubError
from ghconv.domain.messages import Message, text_digest
from ghconv.domain.people import GHOST
from ghconv.domain.revisions import KnownEdit
from ghconv.github import GitHub
from ghconv.store import Store

log = structlog.get_logger()

_PATIENCE_SECONDS = 5  # It takes GraphQL, which must not hold up what REST can do.


async def editors_of(github: GitHub, store: Store, texts: Sequence[Message]) -> dict[str, set[str]]:
    """For texts of one thread, by their keys. GHOST's login stands for an editor who is not known."""
    if not texts:
        return {}
    thread, told = texts[0].thread, dict[str, set[str]]()
    try:
        async with asyncio.timeout(_PATIENCE_SECONDS):
            told = await github.editors(thread.repo.name, [text.node_id for text in texts if text.node_id])
    except (GitHubError, TimeoutError) as error:
        log.debug("GitHub does not tell who edited", error=str(error))
    heard = await store.copies.edits(thread)
    return {text.key: _editors(text, heard.get(text.key, ()), told) for text in texts}


def other_editor(text: Message, editors: set[str]) -> str | None:
    """Someone besides its author, in words for a reason."""
    other = min((login for login in editors if not text.author.is_called(login)), default=None)
    return "someone unknown" if other == GHOST.login else other


def _editors(text: Message, heard: Sequence[KnownEdit], told: Mapping[str, set[str]]) -> set[str]:
    named = [edit for edit in heard if edit.editor != GHOST.login]
    editors = {edit.editor for edit in named}
    if text.node_id in told:
        return editors | told[text.node_id]
    # Without GitHub's history, each version that was seen needs a webhook that names its editor.
    versions = {edit.digest for edit in heard} | (
        {text_digest(text.text)} if heard or text.changed_at else set()
    )
    return editors | ({GHOST.login} if versions - {edit.digest for edit in named} else set())
