"""Defines what a tool is handed: the way to GitHub, and the record of what its session has read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self, TypeVar, cast

from sqlalchemy import Connection

from ghconv.access.access import Access, RepoAccess
from ghconv.access.provenance import FROM_MEMBERS, PRIVATE_FROM_ELSEWHERE, Provenance, add_provenance
from ghconv.access.trust import Trust
from ghconv.agent.history import Readings
from ghconv.agent.pages import Remainders
from ghconv.db.database import Database
from ghconv.domain.clock import now
from ghconv.domain.messages import Comment, Message, said_in
from ghconv.domain.people import GHOST, Principal
from ghconv.domain.sessions import ClassifiedText
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Repo, Thread
from ghconv.engine.effects import Effects
from ghconv.github import GitHub
from ghconv.github.forges import Forge, forge_at
from ghconv.settings import Settings
from ghconv.text.redaction import redact


class TurnState:
    """Holds what a toolset keeps for the length of a turn. A subclass overrides the hooks that it needs."""

    @classmethod
    def begin(cls, turn: "Turn") -> Self:
        """Makes the state, when `Turn.state` is first asked for it."""
        return cls()

    async def after_failure(self, error: Exception) -> str:
        """Deals with an error that a tool has ended with. Returns advice for the model, or nothing."""
        return ""

    async def after_answer(self, turn: "Turn") -> str:
        """Runs once the model has answered. Returns a remark for the reply, or nothing."""
        return ""

    async def close(self) -> None:
        """Lets go of what it holds, however the agent has ended. The agent may be run again afterwards."""


_State = TypeVar("_State", bound=TurnState)


@dataclass(frozen=True)
class Earlier(TurnState):
    """Holds what the model was told before its first call, from which another state can begin."""

    results: Sequence[str] = ()
    """All that tools have returned, even if it has been cleared or summarised since."""
    shown: Sequence[str] = ()
    """The prompts and results that the model still sees."""


@dataclass
class TurnSession:
    """Holds what a turn's session has read and posted so far."""

    thread_id: int | None = None
    """The thread whose session the turn becomes part of. Without one, no provenance is stored."""
    provenance: Provenance = FROM_MEMBERS
    own_markers: frozenset[str] = frozenset()
    name: str = ""
    """Names a session beside the thread's own, with a history and work trees of its own, such as a job's."""

    def store(self, db: Connection, read: Provenance) -> None:
        assert self.thread_id
        add_provenance(db, self.thread_id, read)


@dataclass(frozen=True, kw_only=True)
class Turn:
    """The gate hands each tool call a copy with its own `call` and `room`. All copies share the rest."""

    repos: RepoAccess
    """Says for whom the turn runs and in which thread, and so what it may touch."""
    database: Database
    task: Task | None = None
    """A chat has no task."""
    key: str = ""
    """The key under which this turn's effects and spend are filed."""
    session: TurnSession = field(default_factory=TurnSession)
    remainders: Remainders = field(default_factory=Remainders)
    states: dict[type[TurnState], TurnState] = field(default_factory=dict)
    call: str = ""
    """The id of the tool call that is under way. It is the same if the call is made again after a crash."""
    room: int = 20_000
    """The number of characters that a tool's result should stay within."""

    @property
    def access(self) -> Access:
        return self.repos.access

    @property
    def principal(self) -> Principal:
        return self.repos.principal

    @property
    def thread(self) -> Thread | None:
        return self.repos.thread

    @property
    def settings(self) -> Settings:
        return self.repos.settings

    @property
    def github(self) -> GitHub:
        return self.access.github

    @property
    def forge(self) -> Forge:
        return forge_at(self.settings.api_url)

    @property
    def effects(self) -> Effects:
        return Effects(self.database)

    @property
    def provenance(self) -> Provenance:
        return self.session.provenance

    def state(self, kind: type[_State]) -> _State:
        """Returns the turn's one state of this class."""
        if kind not in self.states:
            self.keep(kind.begin(self))
        return cast(_State, self.states[kind])

    def keep(self, state: TurnState) -> None:
        """Gives the turn a state that cannot begin by itself."""
        self.states[type(state)] = state

    async def record(self, read: Provenance) -> None:
        """Adds to the session's provenance, and stores it. That must come before the model sees the text.

        The gate does this for what a tool returns. A tool does it itself before anything that could put the
        text into an error or a write, and so does code that builds a prompt.
        """
        if self.provenance | read == self.provenance:
            return
        if self.session.thread_id:
            await self.database.write(lambda db: self.session.store(db, read))
        self.session.provenance |= read

    async def readable(self, name: str | None) -> Repo:
        """Returns the repository of that name, or the thread's own. Raises if it may not be read."""
        repo = await self.repos.readable(name)
        if repo.private and repo != await self.repos.home():
            await self.record(PRIVATE_FROM_ELSEWHERE)
        return repo

    async def classify(self, repo: Repo, comment: Comment) -> ClassifiedText:
        """Tells whether a text is outside text, and records that it was read."""
        return (await self.classify_all(repo, [comment], among=()))[0]

    async def classify_all(
        self, repo: Repo, comments: Sequence[Comment], among: Sequence[Comment]
    ) -> list[ClassifiedText]:
        """Does as `classify` for several texts of one thread. `among` is all that was said there."""
        texts = [_in_its_thread(repo, comment) for comment in comments]
        classified = await self.trust(repo).classify(texts, [_in_its_thread(repo, each) for each in among])
        for said in classified:
            await self.record(Provenance(said.outside))
        if self.task:
            await Readings(self.database).add(self.task, texts)
        return classified

    def trust(self, read_in: Repo) -> Trust:
        """Returns the judge of a repository's texts. In a thread, the members of its repository count."""
        return self.access.trust_in(self.thread.repo if self.thread else read_in, self.session.own_markers)

    def fit(self, text: str, room: int) -> str:
        """Cuts a text to size and keeps the rest. Secrets go first, since the cut could leave half of one."""
        return self.remainders.cut(redact(text, self.settings.secrets()), room)


def _in_its_thread(repo: Repo, comment: Comment) -> Message:
    """Gives a comment its thread, which it names only in its address."""
    if isinstance(comment, Message):
        return comment
    found = re.search(r"/(\d{1,9})#", comment.url)
    return said_in(Thread(repo, int(found[1]) if found else 0, False, "", "", GHOST, now()), comment)
