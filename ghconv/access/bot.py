"""Who the bot is, and which comments are its own."""

from ghconv.domain.messages import Comment
from ghconv.github.api import GitHub
from ghconv.rules.marker import marker_in


class Bot:
    def __init__(self, handle: str, github: GitHub) -> None:
        self.handle = handle
        self._github = github

    @property
    def names(self) -> tuple[str, ...]:
        return (self.handle,)

    async def wrote(self, comment: Comment) -> bool:
        """If the handle is the token's login, all that the account writes is ours.

        Otherwise the account is a person's, and only what carries a marker is ours.
        """
        if not comment.author.is_called(self.handle) and marker_in(comment.body) is None:
            return False
        return comment.author.is_same(await self._github.me())
