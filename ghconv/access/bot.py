"""Says who the bot is, and which comments are its own."""

from ghconv.domain.messages import Comment
from ghconv.domain.people import Person
from ghconv.github import GitHub
from ghconv.text.marker import marker_in


class Bot:
    def __init__(self, handle: str | None, github: GitHub) -> None:
        self.known_name = handle and handle.removesuffix("[bot]")
        """An App's name is None until it is learnt from GitHub."""
        self._github = github

    async def name(self) -> str:
        """Returns what follows the @. For an App it is the slug, which `slug[bot]` begins with too."""
        self.known_name = self.known_name or (await self._github.me()).login.removesuffix("[bot]")
        return self.known_name

    async def is_own_account(self, person: Person) -> bool:
        """Says whether an account is only the bot's. With a person's token, ghconv has none."""
        me = await self._github.me()
        return person.is_called(me.login) and (me.is_bot or me.is_called(await self.name()))

    async def wrote(self, comment: Comment) -> bool:
        """Says whether a comment is the bot's. If the handle is the token's login, all its comments are.

        Otherwise the account is a person's, and only what carries a marker is ours.
        """
        if not comment.author.is_called(await self.name()) and marker_in(comment.body) is None:
            return False
        return comment.author.is_same(await self._github.me())
