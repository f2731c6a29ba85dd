"""Gives each thread and each repository its row, when it is first heard of."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, update

from ghconv.db.database import plain_sql
from ghconv.db.tables import repos, threads
from ghconv.db.upsert import upsert
from ghconv.domain.clock import now
from ghconv.domain.threads import Repo, Thread
from ghconv.redaction import redact

_KNOWN = (
    "SELECT repo_id, number, threads.id, name, private, blank OR removed_at IS NOT NULL"
    " FROM threads JOIN repos ON repos.id = repo_id WHERE repo_id IN ({}) AND number IN ({})"
)
_ADD = threads.insert().returning(threads.c.id)


class KnownThread(NamedTuple):
    id: int
    has_lost_text: bool


def register_threads(
    db: Connection, seen: Collection[Thread], secrets: Collection[str]
) -> dict[tuple[int, int], KnownThread]:
    """Returns their rows, by repository id and number.

    A thread that is known keeps its title and text. Those change only when an edit is followed, which needs
    the old text to tell what was removed.
    """
    views = {(thread.repo.id, thread.number): thread for thread in seen}
    repo_ids, numbers = {repo_id for repo_id, _ in views}, {number for _, number in views}
    query = _KNOWN.format(", ".join("?" * len(repo_ids)), ", ".join("?" * len(numbers)))
    known = {}
    for repo_id, number, thread_id, name, private, has_lost_text in plain_sql(
        db, query, (*repo_ids, *numbers)
    ).all():
        known[repo_id, number] = KnownThread(thread_id, bool(has_lost_text))
        view = views.get((repo_id, number))
        if view and (view.repo.name, view.repo.private) != (name, private):
            _follow_repo(db, thread_id, view)
    if fresh := [view for place, view in views.items() if place not in known]:
        name_repos(db, {thread.repo for thread in fresh})
    for thread in fresh:
        thread_id = db.execute(_ADD, thread_row(thread, secrets) | {"active_at": now()}).scalar_one()
        known[thread.repo.id, thread.number] = KnownThread(thread_id, has_lost_text=False)
    return known


def _follow_repo(db: Connection, thread_id: int, view: Thread) -> None:
    """Takes over a repository's new name or visibility, unless this view is older than the stored one."""
    is_older = (threads.c.id == thread_id, threads.c.updated_at <= view.updated_at)
    if db.execute(update(threads).where(*is_older).values(updated_at=view.updated_at)).rowcount:
        name_repos(db, [view.repo])


def name_repos(db: Connection, named: Collection[Repo]) -> None:
    rows = [
        {"id": r.id, "name": r.name, "lower_name": r.name.lower(), "private": r.private, "named_at": now()}
        for r in named
    ]
    if rows:
        db.execute(upsert(db, repos, "name", "lower_name", "private", "named_at"), rows)


def thread_row(thread: Thread, secrets: Collection[str]) -> dict[str, Any]:
    return {
        "repo_id": thread.repo.id,
        "number": thread.number,
        "is_pull": thread.is_pull,
        "title": redact(thread.title, secrets),
        "opening": redact(thread.body, secrets),
        "opener_login": thread.author.login,
        "opener_id": thread.author.id,
        "opener_is_bot": thread.author.is_bot,
        "updated_at": thread.updated_at,
    }
