"""Checks each inbox, and has those of its issues written that are behind or gone."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial

from ghconv.db.database import Database
from ghconv.db.problems import Problems
from ghconv.domain.errors import GitHubError, UsageError
from ghconv.domain.threads import Repo
from ghconv.features.reviews.inbox.issues import InboxIssues
from ghconv.features.reviews.inbox.sender import has_left_its_owner, latest_issues, show_in_inbox
from ghconv.github import GitHub
from ghconv.settings import Settings

_PROBLEM = "inbox:"


async def find_inbox(name: str, github: GitHub, settings: Settings) -> Repo:
    """Raises, with the remedy, if an inbox cannot be used."""
    try:
        inbox = await github.repo(name)
    except GitHubError as error:
        if error.retryable:
            raise
        raise UsageError(f"{name} cannot be read. {error} Or name another in review_inbox.") from None
    if has_left_its_owner(inbox, name, settings):
        raise UsageError(f"{name} was transferred to {inbox.name}. Put that or another in review_inbox.")
    if not inbox.private:
        raise UsageError(
            f"{name} is public, so it gets no findings, and anyone can read those that its issues show or "
            "have shown. Make it private, or delete those issues and name another in review_inbox."
        )
    if not inbox.has_issues:
        raise UsageError(f"{name} has its issues switched off. Switch them on in its settings.")
    if inbox.archived:
        raise UsageError(f"{name} is archived. Unarchive it, or name another in review_inbox.")
    return inbox


async def catch_up(database: Database, github: GitHub, settings: Settings) -> None:
    """An issue is behind if its inbox is new or could not be used. `status` shows one that still cannot."""
    keys = {name: f"{_PROBLEM}{name}:" for name in settings.inboxes}
    await Problems(database).keep_only(_PROBLEM, keys.values())
    for name, key in keys.items():
        with suppress(GitHubError):  # The next round looks again.
            await _catch_up_in(name, key, database, github, settings)


async def _catch_up_in(name: str, key: str, database: Database, github: GitHub, settings: Settings) -> None:
    problems, issues = Problems(database), InboxIssues(database)
    try:
        inbox = await find_inbox(name, github, settings)
    except UsageError as error:
        await problems.set(key, "the review inbox", str(error))
        return
    if is_mended := bool(await problems.find(key)):
        await problems.clear(key)
    behind = await issues.behind(settings, name, even_if_just_failed=is_mended)
    showing = await issues.showing_findings(inbox)
    gone = [showing[number] for number in await _gone(github, inbox, showing.keys())]
    for thread_id in dict.fromkeys([*behind, *gone]):
        await database.write(partial(show_in_inbox, thread_id=thread_id))


async def _gone(github: GitHub, inbox: Repo, numbers: Collection[int]) -> list[int]:
    """Returns those that were deleted or transferred. An old one is missed until its findings change."""
    if not numbers:
        return []
    latest = await latest_issues(github, inbox)
    listed = {issue.number for issue in latest.items}
    oldest = min(listed, default=0) if latest.truncated else 0
    return [number for number in numbers if number > oldest and number not in listed]
