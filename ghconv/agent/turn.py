"""What a tool is handed: the way to GitHub, the gates, and the record of what the session has read."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ghconv.access import gates
from ghconv.access.bot import Bot
from ghconv.access.repos import RepoAccess
from ghconv.access.trust import Trust
from ghconv.agent.tags import cut
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState, Request, effect_key
from ghconv.domain.errors import DeniedError, PostponedError
from ghconv.domain.listings import Listing
from ghconv.domain.messages import Comment, Message, StoredMessage, said_in
from ghconv.domain.operations import Operation
from ghconv.domain.people import GHOST, Person
from ghconv.domain.pulls import FileDiff, PullRequest
from ghconv.domain.sessions import Said
from ghconv.domain.spend import Account
from ghconv.domain.threads import Repo, Thread, ThreadRef
from ghconv.github import GitHub
from ghconv.github.manifest import site_of
from ghconv.outbox.outbox import Outbox
from ghconv.redaction import redact
from ghconv.settings import Settings
from ghconv.store import Store


@dataclass(kw_only=True)
class Turn:
    reach: RepoAccess
    bot: Bot
    store: Store
    outbox: Outbox
    origin: str
    stored: StoredMessage | None
    """The request. A chat has none."""
    outside: str | None = None
    confidential: bool = False
    own_markers: frozenset[str] = frozenset()
    asked: list[Effect] = field(default_factory=list)
    trusted_jobs: set[int] = field(default_factory=set)
    files_read: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    """For each file that was read, by repository and path: the versions that were shown whole."""
    permit: gates.Permit = field(default_factory=lambda: gates.Permit(""))
    """That of the tool which is running."""
    room: int = 20_000
    """The characters that a tool's result should stay within. The agent sets it from the model's window."""

    @property
    def github(self) -> GitHub:
        return self.reach.github

    @property
    def settings(self) -> Settings:
        return self.reach.settings

    @property
    def session(self) -> int | None:
        """The thread whose session this turn becomes part of."""
        return self.stored.thread_id if self.stored else None

    @property
    def account(self) -> Account:
        thread, person = self.reach.thread, self.stored.message.author if self.stored else self.reach.asker
        place = (thread.repo.name, str(thread.ref)) if thread else (None, None)
        return Account(turn=self.origin, person=person.login.lower(), repo=place[0], thread=place[1])

    def default_ref(self, repo: Repo) -> str | None:
        return None

    async def diff(self, ref: ThreadRef, path: str, max_files: int, room: int) -> Listing[FileDiff]:
        return await self.github.diff(ref, path=path, max_files=max_files, max_patch_chars=room)

    async def readable(self, name: str | None) -> Repo:
        repo, home = await self.reach.readable(name), await self.reach.home()
        if repo.private and repo != home and not self.confidential:
            if self.session:
                await self.store.turns.mark_confidential(self.session)
            self.confidential = True
        return repo

    async def pull(self, repo: Repo, number: int | None) -> tuple[ThreadRef, PullRequest]:
        ref = ThreadRef(repo.name, (await self.reach.issue(repo, number)).number)
        return ref, await self.github.pull(ref)

    async def mark_outside(self, outside: str | None) -> str | None:
        """Records outside text before the model sees it, so that a crash cannot lose the record."""
        if outside and not self.outside:
            if self.session:
                await self.store.turns.mark_outside(self.session, outside)
            self.outside = outside
        return outside

    async def classify(self, repo: Repo, comment: Comment, thread: Sequence[Comment] = ()) -> Said:
        """Records a text before the model sees it. `thread` is all that was said beside it."""
        return (await self.classify_all(repo, [comment], thread))[0]

    async def classify_all(
        self, repo: Repo, comments: Sequence[Comment], thread: Sequence[Comment]
    ) -> list[Said]:
        texts = [_placed(repo, comment) for comment in comments]
        weighed = await self._trust(repo).weigh(texts, thread)
        await self.mark_outside(next((said.outside for said in weighed if said.outside), None))
        if self.stored:
            await self.store.readings.add(self.stored, texts)
        return weighed

    async def classify_title(self, repo: Repo, author: Person) -> str:
        """The byline for a title in a list."""
        outside = await self.mark_outside(await self._trust(repo).weigh_author(author))
        return f"by {author.login}" + (' (trust="outside")' if outside else "")

    async def note_titles(self, titles: Iterable[tuple[Repo, int, str]]) -> None:
        """Records a list's titles, each with its repository and number, before the model sees them."""
        if self.stored:
            threads = (Thread(repo, number, False, title, "", GHOST, now()) for repo, number, title in titles)
            await self.store.readings.add_titles(self.stored, list(threads))

    def note_file(self, file: tuple[str, str], version: str | None) -> None:
        """With no `version`, only a part of it was shown."""
        self.files_read.setdefault(file, set()).update([version] if version else [])

    def fit(self, text: str, room: int) -> str:
        """Secrets go before the cut, which could leave half of one."""
        return cut(redact(text, self.settings.secrets()), room)

    @property
    def only_host(self) -> str | None:
        """The one host that what this turn writes may link to, if a link could carry private text away."""
        thread = self.reach.thread
        if not (self.outside and thread):
            return None
        private = thread.repo.private or self.confidential
        return urlsplit(site_of(self.settings.api_url)).netloc if private else None

    async def code_is_outside(self, repo: Repo, pull: PullRequest) -> str | None:
        return await self._trust(repo).weigh_code(pull)

    async def has_asked(self, operation: Operation) -> bool:
        return await self.store.effects.exists(effect_key(self.origin, operation))

    async def write(self, target: Repo, operation: Operation) -> str:
        """Store it, and perform it unless it must wait for a person. Returns what the model is told."""
        await self.reach.check(self.permit, target.name)
        if target.archived:
            raise DeniedError(f"{target.name} is archived, and takes no writes")
        home, thread = await self.reach.home(), self.reach.thread
        discloses = not target.private and (self.confidential or bool(home and home.private))
        reasons = (
            gates.reason_to_ask(self.permit.tool, policy, outside=self.outside, discloses=discloses)
            for policy in (self.settings, self.reach.live.for_repo(target.name))
        )
        request = Request(
            origin=self.origin,
            thread=str(thread.ref) if thread else None,
            asker=self.reach.asker.login,
            tool=self.permit.tool,
            at_home=home is None or home.id == target.id,
            admins_only=self.permit.admins_only,
            operation=operation,
            waits_because=next(filter(None, reasons), None),
        )
        effect = await self.store.effects.ask(request, self.stored)
        self.asked.append(effect)
        if not effect.waits_because and effect.due_at and effect.due_at <= now():
            effect = await self.outbox.perform(effect)
        if not effect.waits_because and effect.due_at:
            # Told of a failure, the model would ask again in other words, and the write could be doubled.
            raise PostponedError(effect.outcome or f"{effect.tool} is not confirmed yet", effect.due_at)
        if effect.state is EffectState.WAITING:
            return f"Not done yet: it is waiting for a person's approval, because {effect.waits_because}."
        return f"{effect.state.capitalize()}: {effect.outcome or effect.tool}"

    def _trust(self, read_in: Repo) -> Trust:
        repo = self.reach.thread.repo if self.reach.thread else read_in
        return Trust(
            bot=self.bot,
            roles=self.reach.roles,
            github=self.github,
            store=self.store,
            repo=repo,
            policy=self.reach.live.for_repo(repo.name),
            own_markers=self.own_markers,
        )


def _placed(repo: Repo, comment: Comment) -> Message:
    """A comment names its thread only in its address."""
    if isinstance(comment, Message):
        return comment
    found = re.search(r"/(\d{1,9})#", comment.url)
    return said_in(Thread(repo, int(found[1]) if found else 0, False, "", "", GHOST, now()), comment)
