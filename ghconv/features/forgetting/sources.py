"""Works out what a session has from elsewhere than a removed text, and so may keep.

Otherwise anyone could destroy work, by pasting it into a comment and deleting that.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, select

from ghconv.agent.calls import stored_parts
from ghconv.db.rows import AnyRow, update_rows
from ghconv.db.tables import effects, events, findings, readings, tasks, turns, work_trees
from ghconv.domain.events import Action
from ghconv.features.forgetting.patches import IsNew, lines_in
from ghconv.features.forgetting.removal import Removed, names_in
from ghconv.text.marker import marker_in
from ghconv.workspace.store import line_key

_CODE_TAGS = ("<gh-file", "<gh-diff", "<gh-grep", "<gh-run")


class Reading(NamedTuple):
    """Says which task was given a text, and when."""

    task_id: int
    at: datetime


class CodeRead(NamedTuple):
    """Holds code that a tool has shown."""

    text: str
    at: datetime
    after_calls: list[str]
    """The arguments of the calls that the model has made since it was last shown code."""


def text_in(value: Any) -> str:
    """Returns all the text in a value that was read from JSON."""
    if isinstance(value, dict | list):
        return "\n".join(map(text_in, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


def text_of_part(part: Mapping[str, Any]) -> str:
    # A call's arguments can be JSON, in which an escape would join two words.
    return text_in(part.get("content")) or re.sub(r"\\[nrt]", " ", text_in(part.get("args")))


def code_read(db: Connection, thread_id: int) -> list[CodeRead]:
    """Returns all the code that tools have shown to a session, in order."""
    found, calls = [], list[str]()
    in_order = select(turns.c.transcript).where(turns.c.thread_id == thread_id).order_by(turns.c.task_id)
    for part in (part for transcript in db.scalars(in_order) for part in stored_parts(transcript)):
        text = text_of_part(part)
        if part["part_kind"] == "tool-call":
            calls.append(text)
        elif part["part_kind"] == "tool-return" and text.startswith(_CODE_TAGS):
            found.append(CodeRead(text, datetime.fromisoformat(part["timestamp"]), calls))
            calls = []
    return found


def work_trees_of(db: Connection, thread_id: int) -> Sequence[AnyRow]:
    return db.execute(select(work_trees).where(work_trees.c.thread_id == thread_id)).all()


def added_since(at: datetime, additions: Mapping[str, float] | None) -> IsNew:
    """Returns a test for a patch's lines. One of unknown age, from an earlier release, counts as new."""
    known, since = additions or {}, at.timestamp()
    return lambda line: known.get(line_key(line), since) >= since


def protect_copied_code(db: Connection, thread_id: int, code: Sequence[CodeRead]) -> None:
    """Dates back the lines that were copied from code, before the turns that show this are dropped."""
    for tree in work_trees_of(db, thread_id):
        if not (additions := dict(tree.additions or {})):
            continue
        for shown in code:
            keys = (line_key(re.sub(r"^\d+\t", "", line)) for line in shown.text.split("\n"))
            additions |= {key: 0 for key in keys if additions.get(key, 0) > shown.at.timestamp()}
        update_rows(db, work_trees, work_trees.c.folder == tree.folder, additions=additions)


def from_elsewhere(
    db: Connection, thread_id: int, removed: Removed, reading: Reading, code: Sequence[CodeRead]
) -> Removed:
    """Returns the part of a removed text that the session had before it read that, or has from code."""
    trees = work_trees_of(db, thread_id)
    of_the_repository = (line for tree in trees for line in lines_in(tree.patch) if not line.startswith("+"))
    had = [*_texts_had(db, thread_id, reading), *of_the_repository, _added_before(reading.at, trees)]
    found = removed.found_in("\n".join(had))
    if removed.secrets:
        names = names_in("\n".join(line for tree in trees for line in lines_in(tree.patch)))
        found |= Removed(frozenset(each for each in removed.secrets if each.rpartition(".")[2] in names))
    written = Removed()
    for shown in code:
        written |= removed.found_in("\n".join(shown.after_calls))
        if in_code := removed.found_in(shown.text) - written:
            # The agent also reads the files that it has changed, perhaps in a turn that is gone.
            found |= in_code - in_code.found_in(_added_before(shown.at, trees))
    return found


def _added_before(at: datetime, trees: Sequence[AnyRow]) -> str:
    lines = list[str]()
    for tree in trees:
        is_new = added_since(at, tree.additions)
        lines += (line for line in lines_in(tree.patch) if line.startswith("+") and not is_new(line))
    return "\n".join(lines)


def _texts_had(db: Connection, thread_id: int, reading: Reading) -> Iterator[str]:
    """Yields the session's requests, what it had read and written by then, and the code of its findings."""
    asked = (events.c.thread_id == thread_id, events.c.action == Action.ANSWER)
    yield from db.scalars(select(events.c.body).where(*asked))
    so_far = (tasks.c.thread_id == thread_id, tasks.c.id <= reading.task_id)
    read = db.scalars(select(readings.c.text).join(tasks).where(*so_far).distinct())
    yield from (text for text in read if not marker_in(text))  # A post of ours can repeat the removed text.
    earlier_turns = (turns.c.thread_id == thread_id, turns.c.task_id < reading.task_id)
    for transcript in db.scalars(select(turns.c.transcript).where(*earlier_turns)):
        yield from map(text_of_part, stored_parts(transcript))
    earlier_writes = (effects.c.thread_id == thread_id, effects.c.created_at < reading.at)
    yield from map(text_in, db.scalars(select(effects.c.arguments).where(*earlier_writes)))
    for anchor in db.scalars(select(findings.c.anchor).where(findings.c.thread_id == thread_id)):
        yield text_in([anchor["before"], anchor["code"], anchor["after"]])
