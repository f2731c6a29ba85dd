"""Declares the tools for code and their effects, and says which of the tools a turn is offered."""

from functools import cache

from ghconv.agent.tool import Tool
from ghconv.agent.turn import Turn
from ghconv.features.coding.checkouts import checkout
from ghconv.features.coding.commits import github_commit
from ghconv.features.coding.files import delete_file, edit_file, move_file, write_file
from ghconv.features.coding.merges import git_cherry_pick, git_merge
from ghconv.features.coding.pulls import (
    NewPull,
    PullUpdate,
    ReviewReply,
    github_create_pull_request,
    github_reply_to_review,
    github_update_pull_request,
)
from ghconv.features.coding.reruns import Rerun, can_rerun, github_rerun
from ghconv.features.coding.run_online import run_online
from ghconv.features.coding.run_online_effect import RunOnline
from ghconv.features.coding.runs import can_go_online, run
from ghconv.features.coding.search import git_blame, git_log, git_show, grep, list_files
from ghconv.features.coding.series import Series
from ghconv.features.feature import Feature, Services, TurnHooks
from ghconv.settings import Settings
from ghconv.workspace.sandbox.trial import has_sandbox

_SEARCHING = [grep, list_files, git_log, git_blame, git_show]
_EDITING = [checkout, edit_file, write_file, move_file, delete_file, git_merge, git_cherry_pick]
_PUBLISHING = [github_commit, github_create_pull_request, github_update_pull_request]
_PUBLISHING_WITHOUT_A_CHECK = [each.without("check").without("tests") for each in _PUBLISHING]

SMALLEST_WINDOW = 6000
"""In a window of fewer tokens, the descriptions of these tools would leave no room for a conversation."""

_HINTS = {
    "checkout": "to work on another branch",
    "git_merge": "also in place of a rebase, and then say so",
    "run_online": "to install or lock dependencies",
    "github_reply_to_review": "after any commit, and resolve only what you mended",
}


def coding_tools_for(
    settings: Settings, *, can_run: bool, in_a_pull: bool, may_rerun: bool = False
) -> list[Tool]:
    """Chooses the tools. Those that edit are left out where a change could be neither committed nor run."""
    if settings.context_tokens and settings.context_tokens < SMALLEST_WINDOW:
        return []
    tools = [*_SEARCHING]
    if can_run or settings.autonomy != "read":
        tools += _EDITING
    tools += [run, run_online, *_PUBLISHING] if can_run else _PUBLISHING_WITHOUT_A_CHECK
    if in_a_pull:
        tools.append(github_reply_to_review)
    if may_rerun:
        tools.append(github_rerun)
    usual = {"grep", "edit_file", "github_commit", "run" if can_run else "write_file"}
    if not in_a_pull:
        usual.add("github_create_pull_request")
    return [each if each.name in usual else _only_named(each) for each in tools]


@cache  # Each copy of a tool builds its schema anew.
def _only_named(tool: Tool) -> Tool:
    return tool.only_named(_HINTS.get(tool.name, ""))


async def _offer(services: Services, turn: Turn) -> list[Tool]:
    in_a_pull = bool(turn.thread and turn.thread.is_pull)
    can_run, may_rerun = await has_sandbox(turn.settings), await can_rerun(turn)
    tools = coding_tools_for(turn.settings, can_run=can_run, in_a_pull=in_a_pull, may_rerun=may_rerun)
    return [each for each in tools if each.name != run_online.name or can_go_online(turn)]


def _most_tools(settings: Settings) -> list[Tool]:
    return coding_tools_for(settings, can_run=settings.sandbox.enabled, in_a_pull=True, may_rerun=True)


CODING = Feature(
    tools=[*_SEARCHING, *_EDITING, run, run_online, *_PUBLISHING, github_reply_to_review, github_rerun],
    effects=[Series, RunOnline, NewPull, PullUpdate, ReviewReply, Rerun],
    turn_hooks=TurnHooks(offer=_offer, most_offered=_most_tools),
)
