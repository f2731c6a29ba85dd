"""Gives each thread and each repository its row, when it is first heard of."""

from collections.abc import Collection
from typing import Any, NamedTuple

from sqlalchemy import Connection, select, update

from ghconv.db.database import plain_sql
from ghconv.db.rows import upsert
from ghconv.db.tables import repo_names, repos, threads
from ghconv.domain.clock import now
from ghconv.domain.threads import Repo, Thread
from ghconv.text.redaction import redact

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
    """Adds the threads that are new, and returns the rows of all, by repository id and number.

    A thread that is known keeps its title and text. Those change only when an edit is followed, which needs
    the old text to tell what was removed.
    """
    views = {(thread.repo.id, thread.number): thread for thread in seen}
    repo_ids, numbers = {repo_id for repo_id, _ in views}, {number for _, number in views}
    query = _KNOWN.format(", ".join("?" * len(repo_ids)), ", ".join("?" * len(numbers)))
    known, named = {}, {}
    for repo_id, number, thread_id, *repo, has_lost_text in plain_sql(db, query, (*repo_ids, *numbers)).all():
        known[repo_id, number], named[repo_id] = KnownThread(thread_id, bool(has_lost_text)), repo
    changed = [view for view in seen if named.get(view.repo.id) != [view.repo.name, view.repo.private]]
    for view in {view.repo: view for view in sorted(changed, key=lambda view: view.updated_at)}.values():
        _follow_repo(db, view)
    for place in [place for place in views if place not in known]:
        row = thread_row(views[place], secrets) | {"active_at": now()}
        known[place] = KnownThread(db.execute(_ADD, row).scalar_one(), has_lost_text=False)
    # GitHub has given a converted issue's number to its discussion in the past. The session then goes along.
    for place, category in {(v.repo.id, v.number): v.category for v in seen if v.is_discussion}.items():
        was_an_issue = (threads.c.id == known[place].id, threads.c.category.is_(None))
        db.execute(update(threads).where(*was_an_issue).values(category=category, is_pull=False, traced=None))
    return known


def _follow_repo(db: Connection, view: Thread) -> None:
    """Takes over a repository's name and visibility, unless a later view of it is stored.

    Even an older view can make it private, since to be wrong in that way leaks nothing.
    """
    stored = db.execute(select(repos).where(repos.c.id == view.repo.id)).first()
    if stored is None or stored.named_at.replace(microsecond=0) <= view.updated_at:
        name_repos(db, [view.repo])
    elif view.repo.private:
        db.execute(update(repos).where(repos.c.id == view.repo.id).values(private=True))


def session_ids(db: Connection, thread_id: int) -> list[int]:
    """Returns the ids of all the threads that a session has been in, through transfers and conversions."""
    present = db.scalar(select(threads.c.moved_to).where(threads.c.id == thread_id)) or thread_id
    return [present, *db.scalars(select(threads.c.id).where(threads.c.moved_to == present))]


def name_repos(db: Connection, named: Collection[Repo]) -> None:
    rows = [
        {"id": r.id, "name": r.name, "lower_name": r.name.lower(), "private": r.private, "named_at": now()}
        for r in named
    ]
    if rows:
        db.execute(upsert(db, repos, "name", "lower_name", "private", "named_at"), rows)
        add_repo_names(db, [(repo.id, repo.name) for repo in named])


def add_repo_names(db: Connection, seen: Collection[tuple[int, str]]) -> None:
    """Records names that repositories have, or have had. Each comes after its repository's id."""
    rows = [{"repo_id": repo_id, "lower_name": name.lower(), "seen_at": now()} for repo_id, name in seen]
    db.execute(upsert(db, repo_names), rows)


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
        "category": thread.category,
        "opened_at": thread.opened_at,
    }
