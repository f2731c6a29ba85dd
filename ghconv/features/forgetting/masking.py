"""Takes removed text out of what a session has made since it read that text.

Each function yields a sentence for the thread about what a person has lost. None repeats the text.
"""

import base64
import json
from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Column, Connection, select

from ghconv.db.rows import IS_A_NOTE, AnyRow, Condition, to_effect, update_row, update_rows
from ghconv.db.tables import effects, findings, notes, readings, steps, tasks, threads, work_trees
from ghconv.domain.effects import EffectState
from ghconv.domain.names import shown_name
from ghconv.domain.operations import McpCall, Reply, TreeCommit
from ghconv.features.forgetting.patches import IsNew, masked_patch
from ghconv.features.forgetting.removal import Removed
from ghconv.features.forgetting.sources import Reading, added_since, is_uncommitted, work_trees_of
from ghconv.text.code import code_span
from ghconv.text.redaction import REDACTED
from ghconv.workspace.store import additions_of

_MOST_NAMED = 20
_IN_FILES = (
    f"It is gone from my uncommitted changes to {{files}}. In a text file, `{REDACTED}` stands in its place. "
    "A binary file that held it is as it was before I changed it."
)
_WITHDRAWN = "`{tool}` is withdrawn, since {why}. Ask me for it again, and approve it anew."
_NOT_PROSE = frozenset(
    {"repo", "branch", "head", "base", "start", "tree", "diff_from", "co_author", "asked_at_url"}
    | {"server", "tool", "arguments", "patch", "diff", "after_commit", "task_key", "text_was", "title_was"}
)
"""The arguments that code finds things by, or that have a form of their own. Any other is masked as text."""


def mask_work(db: Connection, thread_id: int, removed: Removed, reading: Reading) -> list[str]:
    later = select(tasks.c.id).where(tasks.c.thread_id == thread_id, tasks.c.id >= reading.task_id)
    # An error can quote a prompt, and a turn can have been told a reply of ours that quotes the text.
    _mask_column(db, steps.c.detail, steps.c.task_id.in_(later), removed)
    _mask_column(db, tasks.c.error, tasks.c.id.in_(later.correlate(None)), removed)
    is_ours = readings.c.text.contains("<!-- ghconv:")
    _mask_column(db, readings.c.text, readings.c.task_id.in_(later) & is_ours, removed)
    trees = work_trees_of(db, thread_id)
    additions = {key: at for tree in trees for key, at in (tree.additions or {}).items()}
    is_new = added_since(reading.at, additions)
    return [
        *_mask_files(db, trees, removed, is_new),
        *_mask_writes(db, thread_id, removed, reading, is_new),
        *_mask_notes(db, thread_id, removed, reading),
        *_mask_findings(db, findings.c.task_id.in_(later), removed),
    ]


def _mask_files(db: Connection, trees: Sequence[AnyRow], removed: Removed, is_new: IsNew) -> Iterator[str]:
    for tree in trees:
        patch, names = _masked_bytes(tree.patch, removed, is_new)
        if not names:
            continue
        changes = {"patch": patch, "additions": additions_of(patch, tree.additions)}
        update_rows(db, work_trees, work_trees.c.folder == tree.folder, **changes)
        if not is_uncommitted(db, tree.patch, tree.commit_key):
            continue  # All of it is on GitHub, and the work tree goes on from there.
        # Its repository may have been made public, and a name can come from a private one.
        may_name = not db.scalar(select(threads.c.confidential).where(threads.c.id == tree.thread_id))
        named = ", ".join(code_span(shown_name(name)) for name in names[:_MOST_NAMED])
        if not may_name or len(names) > _MOST_NAMED:
            named = f"{len(names)} of the files"
        yield _IN_FILES.format(files=named)


def _mask_writes(
    db: Connection, thread_id: int, removed: Removed, reading: Reading, is_new: IsNew
) -> Iterator[str]:
    by_the_model = select(tasks.c.id).where(tasks.c.thread_id == thread_id, tasks.c.attempts > 0)
    since = select(effects).where(effects.c.task_id.in_(by_the_model), effects.c.created_at >= reading.at)
    withdrawn = set[str]()
    for row in db.execute(since.order_by(effects.c.position)).all():
        clean = {k: v if k in _NOT_PROSE else _masked(v, removed) for k, v in row.arguments.items()}
        if row.kind == TreeCommit.KIND:
            patch, _ = _masked_bytes(base64.b64decode(clean["patch"]), removed, is_new)
            clean["patch"] = base64.b64encode(patch).decode()
            clean["diff"], _ = masked_patch(clean["diff"], removed, is_new)
        elif row.kind == McpCall.KIND:
            given = json.loads(clean["arguments"])
            if (masked := _masked(given, removed)) != given:
                clean["arguments"] = json.dumps(masked, ensure_ascii=False)
        update_row(db, effects, row.id, arguments=clean, result=_masked(row.result, removed))
        # A reply goes out masked. Any other write would no longer be what was asked for.
        effect, follows_one = to_effect(row), row.arguments.get("after_commit") in withdrawn
        if (follows_one or clean != row.arguments) and row.kind != Reply.KIND and not effect.state.settled:
            why = "its commit is withdrawn" if follows_one else "it repeated text that was removed"
            ending = {"state": EffectState.FAILED, "outcome": effect.with_doubt(why), "due_at": None}
            update_row(db, effects, row.id, **ending, version=row.version + 1)
            withdrawn.add(row.key)
            if row.waits_because:  # Any other belongs to a turn, which begins again and is told of it.
                yield effect.with_doubt(_WITHDRAWN.format(tool=row.tool, why=why))


def _mask_notes(db: Connection, thread_id: int, removed: Removed, reading: Reading) -> Iterator[str]:
    own = select(tasks.c.id).where(tasks.c.thread_id == thread_id)
    since = select(notes).where(notes.c.task_id.in_(own), notes.c.created_at >= reading.at, IS_A_NOTE)
    for note in db.execute(since).all():
        text, about = removed.masked(note.text) if note.by_model else note.text, removed.masked(note.about)
        if (text, about) != (note.text, note.about):
            update_row(db, notes, note.id, text=text, about=about)
            yield f"Note {note.id} has `{REDACTED}` in its place."


def _mask_findings(db: Connection, which: Condition, removed: Removed) -> Iterator[str]:
    for row in db.execute(select(findings).where(which)).all():
        stored = {"body": row.body, "suggestion": row.suggestion, "proof": row.proof}
        clean: dict[str, Any] = {"body": removed.masked(row.body)}
        # One click would commit the mask in a suggestion, and evidence that was altered is none.
        for name in ("suggestion", "proof"):
            clean[name] = stored[name] if _masked(stored[name], removed) == stored[name] else None
        if clean != stored:
            update_rows(db, findings, findings.c.thread_id == row.thread_id, findings.c.id == row.id, **clean)
            if row.state == "held":
                yield f"Finding {row.id} has lost the part that repeated it."


def _masked_bytes(patch: bytes, removed: Removed, is_new: IsNew) -> tuple[bytes, list[str]]:
    text, names = masked_patch(patch.decode(errors="surrogateescape"), removed, is_new)
    return text.encode(errors="surrogateescape"), names


def _mask_column(db: Connection, column: Column[Any], where: Condition, removed: Removed) -> None:
    for text in db.scalars(select(column).where(where, column.is_not(None)).distinct()).all():
        if (clean := removed.masked(text)) != text:
            update_rows(db, column.table, where, column == text, **{column.name: clean})


def _masked(value: Any, removed: Removed) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item, removed) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item, removed) for item in value]
    return removed.masked(value) if isinstance(value, str) else value
