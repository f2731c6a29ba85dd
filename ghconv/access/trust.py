"""Tells outside text from what members wrote. Each answer is the reason, or `None` for a member's."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ghconv.access.bot import Bot
from ghconv.access.editors import Editors, other_editor
from ghconv.access.own_work import OwnWork
from ghconv.access.roles import Roles
from ghconv.domain.messages import Comment, Kind, Message
from ghconv.domain.people import Person, Role
from ghconv.domain.pulls import PullRequest
from ghconv.domain.sessions import ClassifiedText
from ghconv.domain.threads import Repo
from ghconv.github import GitHub
from ghconv.offloading import off_loop, yielding
from ghconv.settings import Policy
from ghconv.text.marker import marker_in, markers_in
from ghconv.text.own_words import quote_others, quoted_lines

_MOST_LOOKUPS = 200  # Each can cost a request, and a thread can have thousands of strangers.
_OWN_WORDS = "ghconv's own words from other work, which may repeat anyone's"


@dataclass(frozen=True, kw_only=True)
class Trust:
    """Classifies texts as inside or outside. Members are those of `repo`, wherever the text stands."""

    bot: Bot
    roles: Roles
    github: GitHub
    editors: Editors
    own_work: OwnWork
    repo: Repo
    policy: Policy
    own_markers: Collection[str] = ()
    """They mark this session's posts. What ghconv wrote elsewhere may repeat anyone's words."""
    known_roles: Mapping[str, Role | None] = field(default_factory=dict)
    """It maps the key of a text to the role that its author had when it was heard."""
    _looked_up: dict[Person, Role] = field(default_factory=dict)

    async def classify(self, texts: Sequence[Message], among: Sequence[Comment] = ()) -> list[ClassifiedText]:
        """Classifies one thread's texts by author, editors and quotations. `among` is all said in it."""
        weighed = [await self.by_author(text) async for text in yielding(texts)]
        inside = [text for text, said in zip(texts, weighed, strict=True) if not said.outside]
        inside = [text for text in inside if text.kind.is_text]
        doubts = await self._quoting_others(inside, among) | await self._edited_by_others(inside)
        return [replace(said, outside=said.outside or doubts.get(said.comment.key)) for said in weighed]

    async def by_author(self, text: Message) -> ClassifiedText:
        """Classifies a text by its author alone, without reading it."""
        return ClassifiedText(text, *await self._author(text))

    async def _author(self, text: Comment) -> tuple[Role | None, str | None]:
        if await self.bot.wrote(text):
            is_inside = marker_in(text.body) in self.own_markers or await self._is_from_members_text(text)
            return (None, None if is_inside else _OWN_WORDS)
        role = self.known_roles.get(text.key) or await self._role(text.author)
        return (role, None if role.trusted else f"text by {text.author.login}")

    async def _is_from_members_text(self, ours: Comment) -> bool:
        """Says whether ghconv wrote a pull request, or all of a review, before it read outside text."""
        markers = markers_in(ours.body)
        for marker in markers:
            if not await self.own_work.is_inside(self.repo, marker):
                return False
        return bool(markers)

    async def classify_code(self, pull: PullRequest) -> str | None:
        if pull.from_fork:
            return "code from a fork"
        if outside := await self.own_work.why_outside(self.repo, pull.head):
            return outside
        is_inside = await self.own_work.is_inside(self.repo, pull.head)
        if is_inside and pull.author.is_same(await self.github.me()):
            return None
        return await self.classify_author(pull.author)

    async def classify_author(self, author: Person) -> str | None:
        if author.login.removesuffix("[bot]").lower() == (await self.bot.name()).lower():
            return _OWN_WORDS
        return None if (await self._role(author)).trusted else f"text by {author.login}"

    async def classify_branch(self, pull: PullRequest) -> str | None:
        """Judges a branch of this repository by who has opened a pull request from it.

        GitHub does not say who pushed, and someone who can push need not be a member.
        """
        if pull.author.is_same(await self.github.me()) or (await self._role(pull.author)).trusted:
            return None
        return f"code by {pull.author.login}"

    async def _role(self, person: Person) -> Role:
        if person not in self._looked_up and len(self._looked_up) < _MOST_LOOKUPS:
            self._looked_up[person] = (await self.roles.of(person, self.repo, self.policy)).role
        return self._looked_up.get(person, Role.UNKNOWN)

    async def _edited_by_others(self, texts: Sequence[Message]) -> dict[str, str]:
        editors, reasons = await self.editors.of(texts), {}
        for text in texts:
            if text.kind is Kind.OPENED and editors[text.key]:  # A tool of ours can change a title.
                editors[text.key].discard((await self.github.me()).login)
            if other := other_editor(text, editors[text.key]):
                reasons[text.key] = f"text by {text.author.login} that {other} edited"
        return reasons

    async def _quoting_others(self, texts: Sequence[Message], thread: Sequence[Comment]) -> dict[str, str]:
        by_people = [text for text in texts if not await self.bot.wrote(text)]
        quotations = await off_loop(lambda: [quoted_lines(text.body) for text in by_people])
        if not any(quotations):
            return {}
        sources = [text async for text in yielding(reversed(thread)) if not (await self._author(text))[1]]
        verdicts = await off_loop(quote_others, quotations, (text.body for text in sources))
        quoting = (text for text, quotes in zip(by_people, verdicts, strict=True) if quotes)
        return {text.key: f"a quotation in what {text.author.login} wrote" for text in quoting}
