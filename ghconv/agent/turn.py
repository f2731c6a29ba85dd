"""What a tool is handed: the way to GitHub, and the record of what the session has read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from urllib.parse import urlsplit

from ghconv.access.access import Access, RepoAccess
from ghconv.access.trust import Trust
from ghconv.agent.guidance import Guidance
from ghconv.agent.history import History, Readings
from ghconv.agent.remainders import Remainders
from ghconv.db.database import Database
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, effect_key
from ghconv.domain.errors import DeniedError
from ghconv.domain.listings import Listing
from ghconv.domain.messages import Comment, Message, said_in
from ghconv.domain.operations import Operation
from ghconv.domain.people import GHOST, Person, Principal
from ghconv.domain.pulls import FileDiff, PullRequest
from ghconv.domain.sessions import ClassifiedText
from ghconv.domain.spend import Account
from ghconv.domain.tasks import Task
from ghconv.domain.threads import Repo, Thread, ThreadRef
from ghconv.engine.effects import Effects
from ghconv.engine.transitions import check_version
from ghconv.github import GitHub
from ghconv.github.forge import Forge
from ghconv.github.forges import forge_at
from ghconv.settings import Settings
from ghconv.settings.rules import Rule
from ghconv.text.redaction import redact
from ghconv.workspace.workspace import Workspace


@dataclass(kw_only=True)
class Turn:
    access: Access
    database: Database
    principal: Principal
    thread: Thread | None
    """A chat may have none."""
    task: Task | None
    """A chat has none."""
    key: str
    """That of its task, or a name for one message in a chat. Its effects and its spend are filed under it."""
    outside: str | None = None
    """The first outside text that its session has read."""
    confidential: bool = False
    """Its session has read another private repository, or an MCP server that is not public."""
    has_private_notes: bool = False
    """Its session was told notes that are held back if the repository is public."""
    has_untrusted_tools: bool = False
    """It is offered tools whose descriptions come from an MCP server that is not trusted."""
    missing_tools: dict[str, str] = field(default_factory=dict)
    """The MCP tools that the settings list and this turn goes without, each with why, in words of ours."""
    about_findings: bool = False
    """It reads no other private repository, since a finding can be published when this one is public."""
    own_markers: frozenset[str] = frozenset()
    asked: list[Effect] = field(default_factory=list)
    trusted_jobs: set[int] = field(default_factory=set)
    files_read: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    """For each file that was read, by repository and path: the versions that were shown whole."""
    paths_met: list[str] = field(default_factory=list)
    """The thread's own files that a tool has just shown or changed. The gate adds their folders' guidance."""
    templates_shown: set[int] = field(default_factory=set)
    """The ids of the repositories whose template for pull requests came with a change, if they have one."""
    templates_insisted_on: set[int] = field(default_factory=set)
    """The ids of those for which a pull request's text was turned back."""
    call: str = ""
    """It names the tool call that is under way, and is the same if that is made again after a crash."""
    thread_id: int | None = None
    """The thread whose work trees it begins with. Without one, its changes last only as long as it does."""
    remainders: Remainders = field(default_factory=Remainders)
    room: int = 20_000
    """The characters that a tool's result should stay within. The agent sets it from the model's window."""

    @cached_property
    def repos(self) -> RepoAccess:
        return self.access.repos_for(self.principal, self.thread)

    @cached_property
    def workspace(self) -> Workspace:
        """Only a turn that becomes part of a session stores its changes."""
        task = self.task
        return Workspace(
            live=self.access.live,
            github=self.github,
            database=self.database,
            read_pull=self.own_pull,
            judge_branch=lambda repo, pull: self._trust(repo).classify_branch(pull),
            thread_id=self.thread_id,
            fence=(lambda db: check_version(db, task)) if task and self.session and self.thread_id else None,
        )

    @cached_property
    def guidance(self) -> Guidance:
        assert self.thread
        return Guidance(self.github, self.thread.repo.name, self.settings.secrets())

    def guidance_in(self, repo: Repo) -> Guidance:
        if self.is_in(repo):
            return self.guidance
        return Guidance(self.github, repo.name, self.settings.secrets())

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
    def settings(self) -> Settings:
        return self.repos.settings

    @property
    def rule(self) -> Rule | None:
        """The rule for which it runs, as the settings have that now."""
        return self.settings.rule_named(self.principal.rule)

    @property
    def session(self) -> int | None:
        """The thread whose session this turn becomes part of."""
        return self.task.thread_id if self.task else None

    @property
    def account(self) -> Account:
        repo, thread = (self.thread.repo.name, str(self.thread.ref)) if self.thread else (None, None)
        return Account(turn=self.key, person=self.principal.account.login.lower(), repo=repo, thread=thread)

    @property
    def has_private_text(self) -> bool:
        """Says whether it has read what must not come out even if its own repository is made public."""
        return self.confidential or self.has_private_notes

    @property
    def only_host(self) -> str | None:
        """The one host that what this turn writes may link to, if a link could carry private text away."""
        if self.outside and self.thread and (self.thread.repo.private or self.confidential):
            return urlsplit(self.forge.site).netloc
        return None

    # Reading GitHub. A review overrides these, to stay at the commit that it reviews.

    async def readable(self, name: str | None) -> Repo:
        repo, home = await self.repos.readable(name), await self.repos.home()
        if repo.private and repo != home and self.about_findings:
            raise DeniedError("a review reads no other private repository")
        if repo.private and repo != home:
            await self.mark_confidential()
        return repo

    async def pull(self, repo: Repo, number: int | None) -> tuple[ThreadRef, PullRequest]:
        ref = ThreadRef(repo.name, (await self.repos.issue(repo, number)).number)
        return ref, await self.github.pull(ref)

    def is_in(self, repo: Repo) -> bool:
        return bool(self.thread and self.thread.repo.id == repo.id)

    def is_in_a_pull_of(self, repo: Repo) -> bool:
        return bool(self.thread and self.thread.is_pull) and self.is_in(repo)

    async def own_pull(self, repo: Repo) -> tuple[PullRequest, str | None] | None:
        """Returns the thread's pull request if it is in this repository, and why its code is outside text."""
        if not self.is_in_a_pull_of(repo):
            return None
        _, pull = await self.pull(repo, None)
        return pull, await self.code_is_outside(repo, pull)

    async def diff(self, ref: ThreadRef, path: str, max_files: int, room: int) -> Listing[FileDiff]:
        return await self.github.diff(ref, path=path, max_files=max_files, max_patch_chars=room)

    # Recording what the model is about to see. That comes first, so that a crash cannot lose the record.

    async def mark_outside(self, why: str | None) -> str | None:
        """Records that the session reads outside text, if there is a reason `why`. Returns that reason."""
        if why and not self.outside:
            if self.session:
                await History(self.database).mark_outside(self.session, why)
            self.outside = why
        return why

    async def mark_confidential(self) -> None:
        """Records that the session reads private text from beyond its own repository."""
        if self.session and not self.confidential:
            await History(self.database).mark_confidential(self.session)
        self.confidential = True

    async def classify(self, repo: Repo, comment: Comment) -> ClassifiedText:
        return (await self.classify_all(repo, [comment], ()))[0]

    async def classify_all(
        self, repo: Repo, comments: Sequence[Comment], thread: Sequence[Comment]
    ) -> list[ClassifiedText]:
        """Tells members' texts from outside text, and records them. `thread` is all said beside them."""
        texts = [_placed(repo, comment) for comment in comments]
        weighed = await self._trust(repo).classify(texts, thread)
        await self.mark_outside(next((said.outside for said in weighed if said.outside), None))
        if self.task:
            await Readings(self.database).add(self.task, texts)
        return weighed

    async def classify_title(self, repo: Repo, author: Person) -> str:
        """Returns the byline for a title in a list."""
        outside = await self.mark_outside(await self._trust(repo).classify_author(author))
        return f"by {author.login}" + (' (trust="outside")' if outside else "")

    async def code_is_outside(self, repo: Repo, pull: PullRequest) -> str | None:
        return await self._trust(repo).classify_code(pull)

    async def note_titles(self, titles: Iterable[tuple[Repo, int, str]]) -> None:
        """Records a list's titles, each with its repository and number."""
        if self.task:
            threads = [Thread(repo, number, False, title, "", GHOST, now()) for repo, number, title in titles]
            await Readings(self.database).add_titles(self.task, threads)

    def note_file(self, file: tuple[str, str], version: str | None) -> None:
        """Records that a file was shown. With no `version`, only a part of it was."""
        self.files_read.setdefault(file, set()).update([version] if version else [])

    def meet(self, repo: Repo, paths: Iterable[str]) -> None:
        """Records that a tool shows or changes these files. Only the thread's own repository guides it."""
        if self.is_in(repo):
            self.paths_met += paths

    def fit(self, text: str, room: int) -> str:
        """Cuts a text to size, with a way on. Secrets go first, since the cut could leave half of one."""
        return self.remainders.cut(redact(text, self.settings.secrets()), room)

    async def has_asked(self, operation: Operation) -> bool:
        return await self.effects.exists(effect_key(self.key, operation))

    def _trust(self, read_in: Repo) -> Trust:
        return self.access.trust_in(self.thread.repo if self.thread else read_in, self.own_markers)


def _placed(repo: Repo, comment: Comment) -> Message:
    """Gives a comment its thread, which it names only in its address."""
    if isinstance(comment, Message):
        return comment
    found = re.search(r"/(\d{1,9})#", comment.url)
    return said_in(Thread(repo, int(found[1]) if found else 0, False, "", "", GHOST, now()), comment)
