"""Tells outside text from what members wrote. Each answer is the reason, or `None` for a member's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ghconv.access.bot import Bot
from ghconv.access.roles import Roles
from ghconv.domain.messages import Comment
from ghconv.domain.people import Person, Role
from ghconv.domain.pulls import PullRequest
from ghconv.domain.sessions import Said
from ghconv.domain.threads import Repo
from ghconv.rules.marker import marker_in
from ghconv.rules.quotes import may_quote, quotes_others
from ghconv.settings import Policy


@dataclass(frozen=True)
class Trust:
    """Members are those of `repo`, wherever the text stands."""

    bot: Bot
    roles: Roles
    repo: Repo
    policy: Policy
    own_markers: Collection[str] = ()
    """Those of this session's posts. What ghconv wrote elsewhere may repeat anyone's words."""

    async def weigh(self, comment: Comment, thread: Sequence[Comment] = (), role: Role | None = None) -> Said:
        """`thread` is all that was said beside it. `role` is its author's, if that is known."""
        if await self.bot.wrote(comment):
            ours = marker_in(comment.body) in self.own_markers
            return Said(comment, None, None if ours else "what ghconv wrote outside this session")
        role = role or (await self.roles.of(comment.author, self.repo, self.policy)).role
        if not role.trusted:
            return Said(comment, role, f"text by {comment.author.login}")
        if may_quote(comment.body):
            sources = [other.body for other in thread if await self._is_inside(other)]
            if quotes_others(comment.body, sources):
                return Said(comment, role, f"a quotation in what {comment.author.login} wrote")
        return Said(comment, role, None)

    async def weigh_code(self, pull: PullRequest) -> str | None:
        return "code from a fork" if pull.from_fork else await self.weigh_author(pull.author)

    async def weigh_author(self, author: Person) -> str | None:
        trusted = (await self.roles.of(author, self.repo, self.policy)).role.trusted
        return None if trusted and not author.is_called(await self.bot.name()) else f"text by {author.login}"

    async def _is_inside(self, comment: Comment) -> bool:
        if await self.bot.wrote(comment):
            return marker_in(comment.body) in self.own_markers
        return (await self.roles.of(comment.author, self.repo, self.policy)).role.trusted
