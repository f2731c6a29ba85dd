"""Tells outside text from what members wrote, by a text's author, its editors and what it quotes.

Each answer is the reason why a text is outside text, or `None` for a member's.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

import structlog
from sqlalchemy import Connection, bindparam, select

from ghconv.access.provenance import OwnWork
from ghconv.access.roles import Bot, Roles
from ghconv.db.database import Database, Queries, reads
from ghconv.db.tables import events, threads
from ghconv.domain.errors import GitHubError
from ghconv.domain.messages import Comment, Kind, Message, text_digest, text_key
from ghconv.domain.people import GHOST, Person, Role
from ghconv.domain.pulls import PullRequest
from ghconv.domain.sessions import ClassifiedText
from ghconv.domain.threads import Repo, Thread
from ghconv.event_loop import off_loop, yielding
from ghconv.github import GitHub
from ghconv.settings import Policy
from ghconv.text.marker import marker_in, markers_in
from ghconv.text.own_words import quote_others, quoted_lines

log = structlog.get_logger()

_TIMEOUT_SECONDS = 5  # Asking for editors takes GraphQL, which must not hold up what REST can do.
_NEWS = (
    select(events.c.github_id, events.c.revision, events.c.author_login)
    .join_from(events, threads)
    .where(threads.c.repo_id == bindparam("repo"), threads.c.number == bindparam("number"))
    .where(events.c.revision.is_not(None))
)
_MOST_LOOKUPS = 200  # Each can cost a request, and a thread can have thousands of strangers.
_OWN_WORDS = "ghconv's own words from other work, which may repeat anyone's"


@dataclass(frozen=True)
class KnownEdit:
    """Holds an edit or a deletion that has arrived as an event."""

    editor: str
    """The editor's login, or GHOST's if nobody is known."""
    digest: str
    retitled: bool


class Editors(Queries):
    """Finds out who has edited a text, since an edit must not gain its editor the author's role."""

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
        return {text.key: editors_of(text, heard.get(text.key, ()), told) for text in texts}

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


def editors_of(text: Message, heard: Sequence[KnownEdit], told: Mapping[str, set[str]]) -> set[str]:
    """Returns a text's editors, from the edits that were `heard` of and those that GitHub has `told`."""
    named = [edit for edit in heard if edit.editor != GHOST.login]
    editors = {edit.editor for edit in named}
    # GitHub keeps no history of a discussion's title, so a change that it cannot explain may be anyone's.
    has_no_title_history = text.kind is Kind.OPENED and not text.thread.kind.keeps_title_history
    is_unexplained = not told.get(text.node_id) or any(edit.retitled for edit in heard)
    if text.node_id in told and not (has_no_title_history and is_unexplained):
        return editors | told[text.node_id]
    # Without GitHub's history, each version that was seen needs a webhook that names its editor.
    current = {text_digest(text.text)} if heard or text.changed_at else set()
    versions = {edit.digest for edit in heard} | current
    editors |= told.get(text.node_id, set())
    if versions - {edit.digest for edit in named}:
        editors.add(GHOST.login)
    return editors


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
    """The markers of this session's posts. What ghconv wrote elsewhere may repeat anyone's words."""
    known_roles: Mapping[str, Role | None] = field(default_factory=dict)
    """Maps the key of a text to the role that its author had when it was heard."""
    _looked_up: dict[Person, Role] = field(default_factory=dict)

    async def classify(self, texts: Sequence[Message], among: Sequence[Message] = ()) -> list[ClassifiedText]:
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

    async def quote_others(self, bodies: Sequence[str], thread: Sequence[Message]) -> list[bool]:
        """Says of each text whether it quotes words that no member has written in the thread."""
        quotations = await off_loop(lambda: [quoted_lines(body) for body in bodies])
        if not any(quotations):
            return [False for _ in bodies]
        sources = [text async for text in yielding(reversed(thread)) if not (await self._author(text))[1]]
        edited = await self._edited_by_others(sources)
        return await off_loop(
            quote_others, quotations, (text.body for text in sources if text.key not in edited)
        )

    async def classify_code(self, pull: PullRequest) -> str | None:
        """Judges a pull request's code by where its branch is, and by who has written to it."""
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

    async def _quoting_others(self, texts: Sequence[Message], thread: Sequence[Message]) -> dict[str, str]:
        by_people = [text for text in texts if not await self.bot.wrote(text)]
        verdicts = await self.quote_others([text.body for text in by_people], thread)
        quoting = (text for text, quotes in zip(by_people, verdicts, strict=True) if quotes)
        return {text.key: f"a quotation in what {text.author.login} wrote" for text in quoting}
