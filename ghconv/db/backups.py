"""Makes, checks and restores whole copies of a SQLite store.

A restore carries people's decisions from the store that it replaces into the backup. Both have the present
format by then, so whole rows are copied, by the tables' own description.
"""

import os
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from sqlalchemy import Connection, RowMapping, Table, func, select

from ghconv.db import migrations
from ghconv.db.database import effect_kinds
from ghconv.db.facts import PAUSED, get_fact, set_fact
from ghconv.db.rows import IS_REPLY, Condition, update_rows
from ghconv.db.tables import effects, events, findings, notes, readings, repos, reviews, tasks, threads
from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState, in_doubt
from ghconv.domain.errors import StoreError, UsageError
from ghconv.domain.tasks import TaskState


def copy_store(source: Path, target: Path) -> None:
    """Copies one moment of a store while others write. The target is private, and whole or unchanged."""
    try:
        with NamedTemporaryFile(dir=target.parent, prefix=f".{target.name}.") as partial:
            with closing(sqlite3.connect(source, timeout=30)) as db:
                db.execute("VACUUM INTO ?", [partial.name])
            os.fsync(partial)
            Path(partial.name).replace(target)
            Path(partial.name).touch()  # For the cleaning up to find.
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or error
        remedy = "Check the folder, its rights and the free space."
        raise StoreError(f"Cannot copy {source} to {target}: {cause}. {remedy}") from None


def stage_backup(backup: Path, store: Path) -> Path:
    """Checks a backup, and returns a copy of it beside the store."""
    _check(backup)
    copy_store(backup, incoming := store.with_name(f"{store.name}.incoming"))
    return incoming


def swap_in(incoming: Path, store: Path) -> Path | None:
    """Replaces a store that nothing has open. Returns where the old one is kept."""
    kept = store.with_name(f"{store.name}.replaced-{now():%Y%m%dT%H%M%S.%f}.bak")
    had_one = store.exists()
    for ending in ("-wal", "-shm", ""):  # Its log may hold commits, so that goes with it.
        with suppress(FileNotFoundError):
            Path(f"{store}{ending}").replace(f"{kept}{ending}")
    incoming.replace(store)
    return kept if had_one else None


def _check(backup: Path) -> None:
    try:
        with closing(sqlite3.connect(f"{backup.absolute().as_uri()}?mode=ro", uri=True)) as db:
            (revision,) = db.execute("SELECT max(version_num) FROM alembic_version").fetchone()
            db.execute("SELECT number FROM threads LIMIT 1")
            if (verdict := db.execute("PRAGMA integrity_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(verdict)
    except sqlite3.Error as error:
        problem = f"{backup} is not a whole backup of ghconv ({error})"
        raise UsageError(f"{problem}, so nothing was changed.") from None
    migrations.known(revision)


_SAME_ROW = {
    repos: ("id",),
    threads: ("repo_id", "number"),
    events: ("key",),
    tasks: ("key",),
    effects: ("key",),
    notes: ("key",),
    reviews: ("task_id",),
    findings: ("thread_id", "key"),
    readings: ("task_id", "key", "text"),
}
"""The columns by which a row is known in both stores, whose ids can differ."""
_LEFT_BEHIND: dict[Table, dict[str, Any]] = {
    threads: {"summary": None, "summary_to": 0, "moved_to": None, "traced": None},
    tasks: {"report": None},
}
"""What makes sense only together with rows that are not carried."""


@dataclass(frozen=True)
class Carrier:
    """Carries rows from the store that is replaced, `old`, into the backup, `new`."""

    old: Connection
    new: Connection

    def rows(self, table: Table, *where: Condition) -> list[RowMapping]:
        return list(self.old.execute(select(table).where(*where).order_by(*table.primary_key)).mappings())

    def update(self, table: Table, row: RowMapping, columns: tuple[str, ...], *only_if: Condition) -> None:
        """Gives these columns the old store's values, if the backup has the row."""
        update_rows(
            self.new, table, *self._same(table, row), *only_if, **{name: row[name] for name in columns}
        )

    def copy(self, table: Table, row: Mapping[Any, Any]) -> RowMapping:
        """Adds a row that the backup lacks, with all that it refers to. Returns it as the backup has it."""
        same = select(table).where(*self._same(table, row))
        if self.new.execute(same).first() is None:
            values = {name: self._in_backup(table, name, value) for name, value in row.items()}
            if self.new.execute(same).first() is None:  # What it refers to can have brought it along.
                self._insert(table, values | _LEFT_BEHIND.get(table, {}))
                self._copy_dependants(table, row)
        return self.new.execute(same).mappings().all()[0]

    def _same(self, table: Table, row: Mapping[Any, Any]) -> list[Condition]:
        return [table.c[name] == self._in_backup(table, name, row[name]) for name in _SAME_ROW[table]]

    def _in_backup(self, table: Table, name: str, value: Any) -> Any:
        """Returns a column's value as the backup must have it, which differs if it refers to a row."""
        for reference in table.c[name].foreign_keys if value is not None else ():
            target = reference.column
            return self.copy(target.table, self.rows(target.table, target == value)[0])[target.name]
        return value

    def _insert(self, table: Table, values: dict[str, Any]) -> None:
        """A row keeps its number if that is free, since people have seen those of notes and findings."""
        is_taken = (column == values[column.name] for column in table.primary_key)
        if self.new.execute(select(table).where(*is_taken)).first():
            *_, number = table.primary_key
            values[number.name] = self.new.execute(select(func.max(number))).scalar_one() + 1
        self.new.execute(table.insert(), values)

    def _copy_dependants(self, table: Table, row: Mapping[Any, Any]) -> None:
        """Copies what must come with a row, such as an event's tasks: a known event is not heard again."""
        dependants: list[tuple[Table, Condition]] = []
        if table is events:
            dependants.append((tasks, tasks.c.event_id == row["id"]))
        if table is tasks:
            dependants.append((readings, readings.c.task_id == row["id"]))
            if row["state"] == TaskState.READY:
                dependants.append((effects, (effects.c.task_id == row["id"]) & IS_REPLY))
        for other, belongs in dependants:
            for each in self.rows(other, belongs):
                self.copy(other, each)


def _carry_pause(stores: Carrier) -> None:
    if paused := get_fact(stores.old, PAUSED):
        set_fact(stores.new, PAUSED, paused)


def _carry_writes(stores: Carrier) -> None:
    is_open = effects.c.state.in_([EffectState.WAITING, EffectState.READY])
    ending = ("state", "decided_by", "outcome", "in_doubt", "due_at")
    for denied in stores.rows(effects, effects.c.state == EffectState.DENIED):
        stores.update(effects, denied, ending, is_open)
    # Where nobody can look for a write, only the store keeps it from being sent again.
    sent_once = [kind.KIND for kind in effect_kinds(stores.old) if not kind.IS_SAFE_TO_RESEND]
    given_up = {
        "state": EffectState.FAILED,
        "outcome": in_doubt("It was sent before a restore"),
        "in_doubt": True,
    }
    unlinked = dict.fromkeys(("task_id", "thread_id", "decided_in", "due_at", "result", "waits_because"))
    for sent in stores.rows(effects, effects.c.kind.in_(sent_once), effects.c.sent_at.is_not(None)):
        stores.update(effects, sent, (*ending, "result", "sent_at", "queued"), is_open)
        stores.copy(effects, {**sent, **given_up, **unlinked})


def _carry_findings(stores: Carrier) -> None:
    """Carries each settled finding, which a review would hold again, with its pull request's others."""
    settled = select(findings.c.thread_id).where(findings.c.state.in_(["dismissed", "published"]))
    for finding in stores.rows(findings, findings.c.thread_id.in_(settled), findings.c.state != "draft"):
        stores.copy(findings, finding)
        if finding["state"] in ("dismissed", "published"):
            is_open = findings.c.state.in_(["draft", "held"])
            stores.update(findings, finding, ("state", "decided_by", "decided_at", "url"), is_open)


def _carry_notes(stores: Carrier) -> None:
    """Carries removed notes too, or they would be kept anew when their comments are heard again."""
    for note in stores.rows(notes):
        stores.copy(notes, note)
        stores.update(notes, note, ("private",) if note["text"] else ("text", "about"))


def _carry_forgetting(stores: Carrier) -> None:
    """Carries the keys of forgotten comments, which keep a sweep from bringing those back from GitHub."""
    for thread in stores.rows(threads, threads.c.forgotten_at.is_not(None)):
        stores.copy(threads, thread)
        stores.update(threads, thread, ("forgotten_at",))
        is_old = events.c.forgotten | (events.c.created_at <= thread["forgotten_at"])
        for event in stores.rows(events, events.c.thread_id == thread["id"], is_old):
            stores.copy(events, event)


CARRIED: dict[str, Callable[[Carrier], None]] = {
    "a pause": _carry_pause,
    "denied writes and sent MCP writes": _carry_writes,
    "the keys of forgotten comments": _carry_forgetting,
    "dismissed and published findings": _carry_findings,
    "notes": _carry_notes,
}
"""Each step has the name by which the operator is told that it has failed."""
