"""Between rows and the domain's values."""

import asyncio
from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from functools import cache, partial
from typing import Any, TypeAlias, TypeVar, get_args

import msgspec
from sqlalchemy import ColumnElement, Connection, Integer, Row, Select, bindparam, select

from ghconv.domain.clock import now
from ghconv.domain.commands import Command
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.jobs import Stage
from ghconv.domain.messages import Action, Hunk, Kind, Message, Revision, State, StoredMessage, Verdict
from ghconv.domain.operations import Operation
from ghconv.domain.people import Person, Role
from ghconv.domain.posts import Post, Purpose
from ghconv.domain.threads import Repo, Thread
from ghconv.store.database import Database
from ghconv.store.tables import effects, messages, repos, threads

T = TypeVar("T")
AnyRow: TypeAlias = Row[*tuple[Any, ...]]
AnyQuery: TypeAlias = Select[*tuple[Any, ...]]
THREAD = bindparam("thread", type_=Integer)
"""For the queries of every turn, which are built once: building one costs more than running it."""

MOST_ROWS = 2**31 - 1
_PAGE = 100
THREAD_COLUMNS = (*(column for column in threads.c if column.name != "id"), repos.c.name, repos.c.private)
_OPERATIONS = {kind.__name__: kind for kind in get_args(Operation)}
MESSAGES = select(messages, *THREAD_COLUMNS).select_from(messages.join(threads).join(repos))
# GitHub's times count whole seconds, but its ids rise.
AS_WRITTEN = (
    messages.c.created_at,
    messages.c.kind.in_([Kind.CLOSED, Kind.REOPENED]),
    messages.c.github_id,
    messages.c.id,
)


def messages_where(*conditions: ColumnElement[bool]) -> AnyQuery:
    return MESSAGES.where(*conditions).order_by(*AS_WRITTEN)


def find_messages(db: Connection, *conditions: ColumnElement[bool]) -> list[StoredMessage]:
    return [to_stored(row) for row in db.execute(messages_where(*conditions))]


async def in_pages(database: Database, query: AnyQuery, values: Mapping[str, Any]) -> list[AnyRow]:
    """Reads rows a few at a time, so that other work goes on. The first column must be their id."""
    rows: list[AnyRow] = []
    while True:
        page = await database.read(partial(_page, query, {**values, "after": rows[-1][0] if rows else 0}))
        rows += page
        if len(page) < _PAGE:
            return rows
        await asyncio.sleep(0)


def _page(query: AnyQuery, values: Mapping[str, Any], db: Connection) -> list[AnyRow]:
    return list(db.execute(_paged(query), values))


@cache  # So the query must be a constant.
def _paged(query: AnyQuery) -> AnyQuery:
    row_id = query.selected_columns[0]
    return query.where(row_id > bindparam("after")).order_by(row_id).limit(_PAGE)


def to_thread(row: AnyRow) -> Thread:
    return Thread(
        repo=Repo(row.repo_id, row.name, row.private),
        number=row.number,
        is_pull=row.is_pull,
        title=row.title,
        body=row.opening,
        author=Person(row.opener_login, row.opener_id, row.opener_is_bot),
        updated_at=row.updated_at,
    )


def find_thread(db: Connection, thread_id: int) -> Thread:
    query = select(*THREAD_COLUMNS).join_from(threads, repos).where(threads.c.id == thread_id)
    return to_thread(db.execute(query).one())


def from_thread(thread: Thread) -> dict[str, Any]:
    return {
        "repo_id": thread.repo.id,
        "number": thread.number,
        "is_pull": thread.is_pull,
        "title": thread.title,
        "opening": thread.body,
        "opener_login": thread.author.login,
        "opener_id": thread.author.id,
        "opener_is_bot": thread.author.is_bot,
        "updated_at": thread.updated_at,
    }


def to_stored(row: AnyRow) -> StoredMessage:
    message = Message(
        thread=to_thread(row),
        kind=Kind(row.kind),
        id=row.github_id,
        node_id=row.node_id,
        url=row.url,
        author=Person(row.author_login, row.author_id, row.author_is_bot),
        body=row.body,
        lane=row.lane,
        hunk=row.hunk and Hunk(**row.hunk),
        transferred=row.transferred,
        revision=row.revision and to_value(Revision, row.revision),
        created_at=row.created_at,
    )
    return StoredMessage(
        id=row.id,
        thread_id=row.thread_id,
        message=message,
        source=row.source,
        stored_at=row.stored_at,
        state=State(row.state),
        verdict=row.action and _to_verdict(row),
        role=row.role and Role(row.role),
        stage=Stage(row.stage),
        version=row.version,
        attempts=row.attempts,
        crashes=row.crashes,
        failures=row.failures,
        error=row.error,
        due_at=row.due_at,
    )


def _to_verdict(row: AnyRow) -> Verdict:
    commands = tuple(Command(**command) for command in row.commands or ())
    question = not commands if row.question is None else row.question
    return Verdict(Action(row.action), row.reason, commands, question, row.report or "")


def from_message(message: Message) -> dict[str, Any]:
    return {
        "key": message.key,
        "kind": message.kind,
        "github_id": message.id,
        "node_id": message.node_id,
        "url": message.url,
        "author_login": message.author.login,
        "author_id": message.author.id,
        "author_is_bot": message.author.is_bot,
        "body": message.body,
        "lane": message.lane,
        "hunk": message.hunk and asdict(message.hunk),
        "transferred": message.transferred,
        "revision": message.revision and asdict(message.revision),
        "created_at": message.created_at,
    }


def to_post(row: AnyRow) -> Post:
    return Post(row.key, Purpose(row.purpose), row.body, State(row.state), row.url, row.until)


def effects_where(*conditions: ColumnElement[bool]) -> AnyQuery:
    """In the order they were asked for."""
    return select(effects).where(*conditions).order_by(effects.c.position)


def find_effects(db: Connection, *conditions: ColumnElement[bool]) -> list[Effect]:
    return [to_effect(row) for row in db.execute(effects_where(*conditions))]


def to_effect(row: AnyRow) -> Effect:
    # msgspec cannot tell the kinds of operation apart by itself.
    plain: dict[str, Any] = {field.name: getattr(row, field.name, None) for field in fields(Effect)}
    plain |= {"state": EffectState(row.state), "operation": to_value(_OPERATIONS[row.kind], row.arguments)}
    effect = Effect(**plain)
    expired = effect.state is EffectState.WAITING and effect.expires_at <= now()
    return replace(effect, state=EffectState.EXPIRED) if expired else effect


def to_value(kind: type[T], columns: Mapping[Any, Any]) -> T:
    """For a value whose fields are named as its columns are."""
    return msgspec.convert({str(name): value for name, value in columns.items()}, kind)
