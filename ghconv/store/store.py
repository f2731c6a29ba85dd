from collections.abc import Callable, Collection
from contextlib import closing
from pathlib import Path
from typing import Self

from ghconv.domain.clock import now, stamp
from ghconv.domain.errors import UsageError
from ghconv.domain.messages import Message
from ghconv.reviews.store import Reviews
from ghconv.store.copies import Copies
from ghconv.store.copying import copy_session
from ghconv.store.cursors import Cursors
from ghconv.store.database import Database
from ghconv.store.deliveries import Deliveries
from ghconv.store.effects import Effects
from ghconv.store.facts import Facts
from ghconv.store.findings import Findings
from ghconv.store.forgetting import Forgetting
from ghconv.store.identities import Identities
from ghconv.store.inbox import Inbox
from ghconv.store.moving import copy_all
from ghconv.store.overview import Overview
from ghconv.store.pace import Pace
from ghconv.store.postgres import Postgres
from ghconv.store.posts import Posts
from ghconv.store.queue import Queue
from ghconv.store.readings import Readings
from ghconv.store.revisions import Revisions
from ghconv.store.sessions import Sessions
from ghconv.store.spend import Spend
from ghconv.store.sqlite import Sqlite
from ghconv.store.turns import Turns
from ghconv.store.verdicts import Verdicts

FILE_NAME = "ghconv.db"


class Store:
    def __init__(self, database: Database) -> None:
        self._database = database
        # In the order of a message's life.
        self.inbox = Inbox(database)
        self.queue = Queue(database)
        self.verdicts = Verdicts(database)
        self.turns = Turns(database)
        self.reviews = Reviews(database)
        self.spend = Spend(database)
        self.effects = Effects(database)
        self.pace = Pace(database)
        self.posts = Posts(database)

        self.sessions = Sessions(database)
        self.readings = Readings(database)
        self.copies = Copies(database)
        self.revisions = Revisions(database)
        self.findings = Findings(database)
        self.forgetting = Forgetting(database)
        self.deliveries = Deliveries(database)
        self.cursors = Cursors(database)
        self.facts = Facts(database)
        self.overview = Overview(database)
        self.identities = Identities(database)

    @classmethod
    def open(cls, state_dir: Path) -> Self:
        make_private(state_dir)
        return cls(Sqlite(state_dir / FILE_NAME))

    @classmethod
    def open_shared(cls, url: str) -> Self:
        return cls(Postgres(url))

    def keep_out(self, secrets: Callable[[], Collection[str]]) -> None:
        """From now on, these are taken out of people's texts too, besides all that has a secret's shape."""
        self._database.secrets = secrets

    async def copy_to(self, url: str) -> dict[str, int]:
        with closing(Postgres(url)) as target:
            return await copy_all(self._database, target)

    async def copy_session(self, into: "Store", *, before: Message) -> None:
        await copy_session(self._database, into._database, before)

    async def check(self) -> str:
        """Raises if it is damaged or cannot be written. Returns where it is."""
        await self.facts.set("checked", stamp(now()))
        return await self._database.check()

    def close(self) -> None:
        self._database.close()


def make_private(folder: Path) -> None:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A folder that holds other things, such as /tmp, is not ours to close. Our files in it are private.
        if folder.stat().st_mode & 0o077 and not any(folder.iterdir()):
            folder.chmod(0o700)
    except OSError as error:
        raise UsageError(
            f"Cannot use {folder} as the state folder: {error.strerror}. Set another state_dir."
        ) from None
