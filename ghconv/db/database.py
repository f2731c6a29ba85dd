"""Runs each store operation as one transaction. Writes that come at once share a commit."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Coroutine, Iterable
from functools import wraps
from itertools import groupby
from typing import Any, Concatenate, ParamSpec, TypeAlias, TypeVar

from sqlalchemy import Connection, CursorResult

from ghconv.domain.errors import StoreError
from ghconv.domain.operations import EffectKinds, Operation

P = ParamSpec("P")
T = TypeVar("T")
Item = TypeVar("Item")
S = TypeVar("S", bound="Queries")
_Queued: TypeAlias = tuple[Callable[[Connection, list[Any]], list[Any]], Any, "asyncio.Future[Any]"]

_LARGEST_BATCH = 200


class Database(ABC):
    def __init__(self) -> None:
        self.secrets: Callable[[], Collection[str]] = tuple
        """Returns the secrets that are taken out of people's texts before those are stored."""
        self.is_read_only = False
        self._queued: list[_Queued] = []
        self._committing: asyncio.Task[None] | None = None

    @abstractmethod
    async def read(self, work: Callable[[Connection], T]) -> T:
        """Runs the work on one snapshot."""

    @abstractmethod
    async def transact(self, work: Callable[[Connection], T]) -> T:
        """Runs the work while nobody else writes, in any process. Returns once it is on disk."""

    @abstractmethod
    async def scrub(self, *, may_block: bool) -> bool:
        """Leaves no deleted text behind. Returns false if the rest of that would hold up writes for long."""

    @abstractmethod
    async def check(self) -> str:
        """Returns the store's name, or raises if it is damaged or short of room."""

    @abstractmethod
    def close(self) -> None: ...

    async def write(self, work: Callable[[Connection], T]) -> T:
        result: T = await self.write_with(_run_each, work)
        return result

    def write_with(
        self, work: Callable[[Connection, list[Item]], list[T]], item: Item
    ) -> "asyncio.Future[T]":
        """Queues an item for work that is quicker on many at once. It gets all that queued up in a row."""
        assert not self.is_read_only, "this store was opened only to be read"
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._queued.append((work, item, result))
        if self._committing is None or self._committing.done():
            self._committing = asyncio.create_task(self._commit_queued())
        return result

    async def _commit_queued(self) -> None:
        while self._queued:
            await self._let_the_batch_fill()
            batch, self._queued = self._queued[:_LARGEST_BATCH], self._queued[_LARGEST_BATCH:]
            for (_, _, result), outcome in zip(batch, await self._commit(batch), strict=True):
                if result.done():  # Its caller was cancelled.
                    continue
                if isinstance(outcome, Exception):
                    result.set_exception(outcome)
                else:
                    result.set_result(outcome)

    async def _let_the_batch_fill(self) -> None:
        """Waits for as long as more writes keep coming at once, since a commit costs as much for one."""
        seen = 0
        while seen < len(self._queued) < _LARGEST_BATCH:
            seen = len(self._queued)
            for _ in range(2):  # A request needs one pass of the loop to be read, and one to get here.
                await asyncio.sleep(0)

    async def _commit(self, batch: list[_Queued]) -> list[Any]:
        """Returns each item's result or error. If one raises, each is committed alone, to spare the rest."""

        def run_all(db: Connection) -> list[Any]:
            runs = groupby(batch, key=lambda queued: queued[0])
            return [outcome for work, run in runs for outcome in work(db, [item for _, item, _ in run])]

        try:
            return await self.transact(run_all)
        except Exception as error:
            if len(batch) == 1 or isinstance(error, StoreError):
                return [error] * len(batch)
            return [outcome for queued in batch for outcome in await self._commit([queued])]


def _run_each(db: Connection, works: list[Callable[[Connection], Any]]) -> list[Any]:
    return [work(db) for work in works]


def effect_kinds(db: Connection) -> Iterable[type[Operation]]:
    """Lists the kinds of effect that this store was opened with. Each of its connections carries them."""
    kinds: EffectKinds = db.get_execution_options()["effect_kinds"]
    return kinds()


def plain_sql(db: Connection, sql: str, values: Any) -> CursorResult[*tuple[Any, ...]]:
    """Runs a statement with `?` for its values, for the webhook, which cannot afford SQLAlchemy's own."""
    return db.exec_driver_sql(sql if db.dialect.paramstyle == "qmark" else sql.replace("?", "%s"), values)


class Queries:
    """The queries of one part of ghconv.

    A method marked `@reads` or `@writes` is written with a connection as its first argument, and is awaited
    without one. Each call is one transaction. These objects hold no state, so they are built where needed.
    """

    def __init__(self, database: Database) -> None:
        self.database = database


def writes(
    method: Callable[Concatenate[S, Connection, P], T],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def run(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.database.write(lambda db: method(self, db, *args, **kwargs))

    return run


def reads(
    method: Callable[Concatenate[S, Connection, P], T],
) -> Callable[Concatenate[S, P], Coroutine[Any, Any, T]]:
    @wraps(method)
    async def run(self: S, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.database.read(lambda db: method(self, db, *args, **kwargs))

    return run
