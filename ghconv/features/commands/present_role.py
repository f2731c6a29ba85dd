"""Looks up the role of a command's author when the command runs, since it may have changed."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from ghconv.access.access import Access
from ghconv.db.database import Database
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError
from ghconv.domain.tasks import Task
from ghconv.engine.effects import Effects
from ghconv.features.commands.parsing import COMMANDS, FOR_ANYONE
from ghconv.features.commands.planning import Orders
from ghconv.features.reviews.inbox.issues import InboxIssues

_STOP_WAITS_SECONDS = 3


async def with_present_role(database: Database, access: Access, task: Task, orders: Orders) -> Task:
    """Returns the task with the role that its author has now, if a command that is due needs one.

    One that runs again while it waits for its writes keeps its role, so that it can tell how they ended.
    """
    acting = {command.name for command in orders.due if command.name in COMMANDS} - {*FOR_ANYONE}
    if not acting or (not task.work.serial and await Effects(database).set_off_by(task)):
        return task
    if acting != {"stop"}:
        return await _looked_up(database, access, task)
    # `/stop` must not wait for a GitHub that may be down, so then the role that is known will do.
    with suppress(GitHubError, TimeoutError):
        async with asyncio.timeout(_STOP_WAITS_SECONDS):
            return await _looked_up(database, access, task)
    return task


async def _looked_up(database: Database, access: Access, task: Task) -> Task:
    # In an inbox, people are judged by the pull request's repository.
    subject = await InboxIssues(database).subject_of(task.thread, access.live.current, access.github)
    repos = access.repos_for(task.principal, subject.thread if subject else task.thread)
    return replace(task, principal=replace(task.principal, role=await repos.role(since=now())))
