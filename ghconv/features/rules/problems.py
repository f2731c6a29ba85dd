"""Records for `status` what a rule could not do, and why it cannot reach the thread that it names.

A problem goes when its rule is changed or taken out.
"""

from collections.abc import Sequence
from datetime import timedelta

import structlog
from sqlalchemy import Connection

from ghconv.access.access import Access
from ghconv.db.database import Database
from ghconv.db.problems import Problems, set_problem
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError, UsageError
from ghconv.domain.threads import Thread, ThreadRef
from ghconv.github import GitHub
from ghconv.settings import Settings
from ghconv.settings.rules import Rule
from ghconv.text.marker import digest

log = structlog.get_logger()

_LOOK_AGAIN_AFTER = timedelta(minutes=1)
_PREFIX = "rule:"
_DROPS_SHOW_FOR = timedelta(days=1)
_LOST_WORK_SHOWS_FOR = timedelta(days=7)


def _key(rule: Rule, topic: str = "") -> str:
    return f"{_PREFIX}{digest(rule.model_dump_json(exclude={'repos'}))}:{topic}"


def _subject(rule: Rule) -> str:
    return f"the rule {rule.name}"


def note_dropped(db: Connection, rule: Rule, thread: Thread, why: str) -> None:
    """Records that a limit has dropped an event. Only the latest is kept, since a flood has many."""
    detail = f"It has dropped events, the latest in {thread.ref}, since {why}. A member can still ask there."
    set_problem(db, _key(rule, "limit"), _subject(rule), detail, _DROPS_SHOW_FOR)


def note_passed_over(db: Connection, rule: Rule, thread: Thread) -> None:
    """Records that an event seemed older than the rule.

    A file tells only when it was last saved, so the rule may have been in it when the event came.
    """
    detail = (
        f"It has passed over events, the latest in {thread.ref}, that came before its settings were "
        "last saved. A member can still ask there."
    )
    set_problem(db, _key(rule, "start"), _subject(rule), detail, _DROPS_SHOW_FOR)


def note_undone(db: Connection, rule: Rule, thread: Thread, why: str) -> None:
    detail = f"Its work in {thread.ref} is not done, since {why.rstrip('.')}. A member can still ask there."
    set_problem(db, _key(rule, thread.key), _subject(rule), detail, _LOST_WORK_SHOWS_FOR)


async def drop_those_of_old_rules(database: Database, rules: Sequence[Rule]) -> None:
    await Problems(database).keep_only(_PREFIX, [_key(rule) for rule in rules])


async def find_thread_of(rule: Rule, github: GitHub, settings: Settings) -> Thread:
    """Returns the thread that a rule names, or raises with the remedy.

    It follows a repository that was renamed, but not a transfer, since a rule is for one repository.
    """
    ref = rule.thread_ref
    assert ref
    try:
        repo = await github.repo(ref.repo)
        issue = await github.issue(current := ThreadRef.of_any_kind(repo.name, ref.number))
    except GitHubError as error:
        if error.retryable:
            raise
        remedy = "If it is gone, name another issue as its thread."
        raise UsageError(f"Its thread {ref} cannot be read. {error} {remedy}") from None
    if issue.was_transferred_from(current):
        there = ThreadRef(issue.repo_name, issue.number)
        remedy = f'Write thread = "{there}" to run it for that repository, or name another issue.'
        raise UsageError(f"Its thread {ref} was transferred to {there}. {remedy}")
    if not settings.is_listed(repo.name):
        remedy = f'Put that name in allowed_repos, and write thread = "{current}".'
        raise UsageError(f"{ref.repo} was renamed to {repo.name}. {remedy}")
    if repo.archived:
        raise UsageError(f"{repo.name} is archived. Unarchive it, or take the rule out.")
    return issue.thread(repo)


async def usable_thread(database: Database, access: Access, rule: Rule) -> Thread | None:
    """Returns a rule's thread. If that cannot be used, it records why. An outage is raised as well."""
    problems, key = Problems(database), _key(rule, "thread")
    try:
        thread = await find_thread_of(rule, access.github, access.live.current)
    except (UsageError, GitHubError) as error:
        log.warning("a rule cannot reach its thread", rule=rule.name, error=str(error))
        await problems.set(key, _subject(rule), str(error))
        if isinstance(error, GitHubError):
            raise
        return None
    await problems.clear(key)
    return thread


async def should_look(database: Database, rule: Rule, *, is_needed: bool) -> bool:
    """Says whether to look a rule's thread up. An unusable one is tried each minute, until it is mended."""
    key = _key(rule, "thread")
    problem = (await Problems(database).find(key)).get(key)
    return abs(now() - problem.at) >= _LOOK_AGAIN_AFTER if problem else is_needed
