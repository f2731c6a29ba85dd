"""Declares the tools for issues, their writes, and the commands `/close` and `/reopen`."""

from functools import partial

from ghconv.domain.discussions import ONLY_LABELS
from ghconv.features.commands.invocation import Invocation
from ghconv.features.commands.table import Audience, SlashCommand
from ghconv.features.feature import Feature
from ghconv.features.issues import labels, tools
from ghconv.features.issues.effects import IssueUpdate, NewComment, NewIssue


async def _set_state(state: str, call: Invocation) -> None:
    thread = call.task.thread
    if thread.kind.takes_only_labels:
        call.say(ONLY_LABELS)
    else:
        await call.write(IssueUpdate(repo=thread.ref.repo, number=thread.number, state=state))


_COMMANDS = [
    SlashCommand(
        name="close",
        run=partial(_set_state, "closed"),
        does="Closes or reopens this thread",
        usage=["/close", "/reopen"],
        audience=Audience.ADMINS,
    ),
    SlashCommand(name="reopen", run=partial(_set_state, "open"), does="", audience=Audience.ADMINS),
]

ISSUES = Feature(
    tools=[
        tools.github_list_issues.only_named(),
        tools.github_get_issue.only_named(),
        tools.github_get_comments.only_named(),
        tools.github_create_issue.only_named(),
        tools.github_add_comment.only_named("in another thread"),
        tools.github_update_issue.only_named(),
        labels.github_list_labels.only_named(),
        labels.github_label.only_named(),
    ],
    effects=[NewIssue, NewComment, IssueUpdate],
    commands=_COMMANDS,
)
