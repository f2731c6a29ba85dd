"""Finds the thread that a rule names. While it cannot be used, `status` says why."""

from datetime import timedelta

import structlog

from ghconv.access.access import Access
from ghconv.db.database import Database
from ghconv.db.problems import Problems
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError, UsageError
from ghconv.domain.threads import Thread, ThreadRef
from ghconv.features.rules.problems import problem_key, subject_of
from ghconv.github import GitHub
from ghconv.settings import Settings
from ghconv.settings.rules import Rule

log = structlog.get_logger()

_LOOK_AGAIN_AFTER = timedelta(minutes=1)


async def find_thread_of(rule: Rule, github: GitHub, settings: Settings) -> Thread:
    """Follows a repository that was renamed, but not a transfer, since a rule is for one repository."""
    ref = rule.thread_ref
    assert ref
    try:
        repo = await github.repo(ref.repo)
        issue = await github.issue(current := ThreadRef(repo.name, ref.number, is_discussion=None))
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
    """Returns `None` and records why, if the settings or GitHub need mending. An outage is raised."""
    problems, key = Problems(database), problem_key(rule, "thread")
    try:
        thread = await find_thread_of(rule, access.github, access.live.current)
    except (UsageError, GitHubError) as error:
        log.warning("a rule cannot reach its thread", rule=rule.name, error=str(error))
        await problems.set(key, subject_of(rule), str(error))
        if isinstance(error, GitHubError):
            raise
        return None
    await problems.clear(key)
    return thread


async def should_look(database: Database, rule: Rule, *, is_needed: bool) -> bool:
    """An unusable thread is looked at each minute, so that its problem goes once it is mended."""
    key = problem_key(rule, "thread")
    problem = (await Problems(database).find(key)).get(key)
    return abs(now() - problem.at) >= _LOOK_AGAIN_AFTER if problem else is_needed
