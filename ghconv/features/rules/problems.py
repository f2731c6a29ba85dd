"""Records for `status` what a rule could not do. A problem goes when its rule is changed or taken out."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Connection

from ghconv.db.database import Database
from ghconv.db.problems import Problems, set_problem
from ghconv.domain.threads import Thread
from ghconv.settings.rules import Rule
from ghconv.text.marker import digest

_PREFIX = "rule:"
_DROPS_SHOW_FOR = timedelta(days=1)
_LOST_WORK_SHOWS_FOR = timedelta(days=7)


def problem_key(rule: Rule, topic: str = "") -> str:
    return f"{_PREFIX}{digest(rule.model_dump_json(exclude={'repos'}))}:{topic}"


def subject_of(rule: Rule) -> str:
    return f"the rule {rule.name}"


def note_dropped(db: Connection, rule: Rule, thread: Thread, why: str) -> None:
    """Keeps only the latest event that a limit has dropped, since a flood has many."""
    detail = f"It has dropped events, the latest in {thread.ref}, since {why}. A member can still ask there."
    set_problem(db, problem_key(rule, "limit"), subject_of(rule), detail, _DROPS_SHOW_FOR)


def note_passed_over(db: Connection, rule: Rule, thread: Thread) -> None:
    """A file tells only when it was last saved, so the rule may have been in it when this event came."""
    detail = (
        f"It has passed over events, the latest in {thread.ref}, that came before its settings were "
        "last saved. A member can still ask there."
    )
    set_problem(db, problem_key(rule, "start"), subject_of(rule), detail, _DROPS_SHOW_FOR)


def note_undone(db: Connection, rule: Rule, thread: Thread, why: str) -> None:
    detail = f"Its work in {thread.ref} is not done, since {why.rstrip('.')}. A member can still ask there."
    set_problem(db, problem_key(rule, thread.key), subject_of(rule), detail, _LOST_WORK_SHOWS_FOR)


async def drop_those_of_old_rules(database: Database, rules: Sequence[Rule]) -> None:
    await Problems(database).keep_only(_PREFIX, [problem_key(rule) for rule in rules])
