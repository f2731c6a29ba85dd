"""Finds our own posts on GitHub by their markers."""

from collections.abc import Iterable
from typing import TypeVar

from ghconv.domain.effects import Effect
from ghconv.domain.issues import Issue
from ghconv.domain.messages import Comment
from ghconv.domain.operations import Upkeep
from ghconv.domain.threads import ThreadRef
from ghconv.github import GitHub
from ghconv.text.marker import marked, marker_for, marker_in

Post = TypeVar("Post", bound=Comment | Issue)


class UpkeepSender:
    """Is the base of the senders that keep a post current."""

    async def look(self, effect: Effect, asked: Upkeep) -> None:
        """`write` looks for the post itself, and is safe to repeat."""


async def find_post(github: GitHub, key: str, candidates: Iterable[Post]) -> Post | None:
    """Returns what carries an effect's marker. Anyone can copy one, so its author counts."""
    marker = marker_for(key)
    for candidate in candidates:
        if marker_in(candidate.body) == marker and candidate.author.is_same(await github.me()):
            return candidate
    return None


async def find_ours(github: GitHub, key: str, candidates: Iterable[Comment | Issue]) -> str | None:
    """Returns the address of what carries an effect's marker."""
    post = await find_post(github, key, candidates)
    return (post.url or "(no address)") if post else None


async def keep_comment(github: GitHub, ref: ThreadRef, key: str, text: str) -> str:
    """Makes the one comment with this key say this text, and returns its address."""
    body, comment = marked(text, key), await find_post(github, key, await github.comments(ref))
    if comment is None:
        return (await github.add_comment(ref, body)).url
    if comment.body.split() != body.split():
        await github.edit_comment(ref.repo, comment.id, body)
    return comment.url
