"""Tells the model at the start of a turn what code knows of its work tree and its sandbox.

That spares it the calls to find out. All of it comes from the settings, the store and one reading of a pull
request, so a plain question still fetches no code and starts no `setup`. Only if `run_online` has ended
since the last turn is the work tree opened, to take in what that has left.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ghconv.agent.gate import permitted
from ghconv.agent.tags import cut, tag
from ghconv.agent.turn import Turn
from ghconv.domain.errors import GitHubError
from ghconv.domain.names import shown_name
from ghconv.domain.people import Role
from ghconv.domain.pulls import PullRequest
from ghconv.domain.series import merge_in
from ghconv.domain.threads import Thread
from ghconv.event_loop import off_loop
from ghconv.features.coding.feature import coding_tools_for
from ghconv.features.coding.run_online import take_what_was_left
from ghconv.features.lookups.workspace import workspace_of
from ghconv.settings.schema import SandboxSettings
from ghconv.text.counts import first_few, some
from ghconv.workspace.sandbox.trial import has_sandbox
from ghconv.workspace.store import AskedSeries, SavedTree

_INSTALLER = re.compile(r"\b(?:uv|pip|poetry|npm|pnpm|yarn|cargo|go|mvn|gradle|bundle|composer)(?=3? )")
_PLAIN_PROGRAM = re.compile(r"(?!activate)[a-z][a-z0-9_+-]*")  # A name with a dot is mostly another's alias.
_MOST_PROGRAMS = 15
_LONGEST_TEST = 500


async def situation_of(turn: Turn) -> str:
    """Returns the tag that says how things stand."""
    settings, facts = turn.settings, []
    offered = coding_tools_for(settings, can_run=await has_sandbox(settings), in_a_pull=False)
    usable = {tool.name for tool in permitted(offered, turn.principal.rights or Role.UNKNOWN, settings)}
    if pull := await _pull_of(turn):
        facts.append(about_the_pull(pull))
    if "edit_file" in usable:
        facts += await take_what_was_left(turn)
    if turn.thread and "edit_file" in usable:
        workspace = workspace_of(turn)
        saved = await workspace.saved(turn.thread.repo)
        facts += about_the_work(saved, await workspace.series_of(saved), turn.thread)
    # A job with a pull request can commit to no other branch.
    if "github_commit" in usable and not (pull and turn.session.name):
        facts.append(f"Name a new branch {settings.branch_prefix}….")
    if "run" in usable and pull and pull.from_fork and not settings.sandbox.forks:
        facts.append("A fork's code cannot be run here.")
    elif "run" in usable:
        facts += about_the_sandbox(settings.sandbox, await off_loop(mounted_programs, settings.sandbox))
    return tag("event", " ".join(facts)) if facts else ""


async def _pull_of(turn: Turn) -> PullRequest | None:
    if turn.thread and turn.thread.is_pull:
        with suppress(GitHubError):  # A token without access to pull requests can still answer in one.
            return await turn.github.pull(turn.thread.ref)
    return None


def about_the_pull(pull: PullRequest) -> str:
    # Anyone can name a fork's branch, so that name would be outside text.
    head = "a fork" if pull.from_fork else _quoted(pull.head)
    told = f"This pull request is from {head} into {_quoted(pull.base)}"
    if pull.state != "open":
        return f"{told}, and is {pull.state}."
    return f"{told}, and conflicts with it." if pull.has_conflicts else f"{told}."


def about_the_work(saved: SavedTree, series: AskedSeries | None, thread: Thread) -> list[str]:
    """Says what earlier turns have left. `series` is the one that the work tree has asked for, if it has."""
    ref = series.branch if series and series.is_made else saved.ref
    if ref:
        facts = [f"Your work tree was last on {_quoted(ref)}."]
    else:
        start = "the pull request's head" if thread.is_pull else "the default branch"
        facts = [f"Your work tree is on {start}."]
    commits = series.commits if series and (series.is_made or series.is_waiting) else ()
    if series and series.is_waiting:
        subjects = first_few([repr(commit.message.partition("\n")[0]) for commit in commits])
        facts.append(
            f"It has {some(len(commits), 'commit')} for {_quoted(series.branch)}, not pushed yet: {subjects}."
        )
    if saved.merge and not merge_in(commits):
        facts.append(f"It has an uncommitted merge of {_quoted(saved.merge.name)}.")
    elif not saved.is_all_in(commits):
        facts.append("It has uncommitted changes.")
    return facts


def about_the_sandbox(sandbox: SandboxSettings, programs: Sequence[str]) -> list[str]:
    """Names only the installers in `setup` and the variables in `env`, since the rest can hold a password."""
    facts = []
    if sandbox.setup:
        installers = ", ".join(dict.fromkeys(_INSTALLER.findall(sandbox.setup)))
        how = f" with {installers}" if installers else ""
        facts.append(f"For `run`, the project's dependencies are installed{how}, and on PATH.")
    elif sandbox.is_bare:
        facts.append("`run` has only the system's programs, and none of the project's dependencies.")
    if programs:
        more = ", …" if len(programs) > _MOST_PROGRAMS else "."
        facts.append(f"PATH has {', '.join(programs[:_MOST_PROGRAMS])}{more}")
    if variables := [name for name in sandbox.env if name != "PATH" and name.endswith("PATH")]:
        facts.append(f"Already set: {', '.join(variables)}.")
    if sandbox.services:
        facts.append("The services that tests need are started for each command.")
    if sandbox.test:
        facts.append(f"The test command is: {cut(sandbox.test.strip(), _LONGEST_TEST)}")
    return facts


def mounted_programs(sandbox: SandboxSettings) -> list[str]:
    """Lists the programs that the operator has both mounted and put on the sandbox's PATH."""
    names: list[str] = []
    for folder in map(Path, sandbox.env.get("PATH", "").split(":")):
        if any(folder.is_relative_to(mount) for mount in sandbox.mounts):
            with suppress(OSError):
                names += sorted(each.name for each in folder.iterdir() if _PLAIN_PROGRAM.fullmatch(each.name))
    return list(dict.fromkeys(names))


def _quoted(ref: str) -> str:
    return "`" + shown_name(ref).replace("`", "\\x60") + "`"
