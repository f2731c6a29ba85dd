"""This tool runs a command in the sandbox."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ghconv.access.permits import Permit, denial
from ghconv.agent.guidance import meet_files
from ghconv.agent.tags import tag
from ghconv.agent.tool import Classified, tool
from ghconv.agent.turn import Turn
from ghconv.domain.errors import DeniedError
from ghconv.domain.names import is_utf8
from ghconv.domain.people import Role
from ghconv.domain.runs import Run
from ghconv.domain.threads import Repo
from ghconv.event_loop import off_loop
from ghconv.features.coding.committable import without_refused
from ghconv.features.coding.files import FAILED, OpenTree, in_work_tree
from ghconv.features.coding.run_online_effect import TOOL, latest_install
from ghconv.features.lookups.workspace import workspace_of
from ghconv.git.program import GitError
from ghconv.workspace.excerpts import clean_lines, end_of, excerpt, fits
from ghconv.workspace.runs import Sandbox
from ghconv.workspace.sandbox.trial import has_sandbox

_MOST_NAMED = 20
_RAN_BEFORE = "It ran just before a restart. Its changes to the files are kept, but its output is lost."
_UNDONE = "\nWhat it changed is undone. Ignored files and the home folder are as before the first command."
_READ_THE_REST = "\n[Cut: to read the rest, send the output to a file in ~, and use grep or sed on that.]"
_NOT_INSTALLED = re.compile("command not found|No module named|Cannot find (module|package)")
_NO_SETUP = (
    "\nNone of the project's dependencies are installed. If it needs some, say that whoever runs you must "
    "put the command that installs them in the setting sandbox.setup."
)
_NEEDS_THE_NETWORK = re.compile(
    r"Temporary failure in name resolution|Could not resolve|Name or service not known|Network is unreachable"
    r"|EAI_AGAIN|ENOTFOUND|ENETUNREACH|dns error|dial tcp|UnknownHostException|NewConnectionError",
    re.IGNORECASE,
)
_GO_ONLINE = f"\nOnly {TOOL} has a network, and can install other dependencies or update a lock file."


@tool()
@in_work_tree
async def run(here: OpenTree, command: str) -> Classified:
    """Run bash at the top of the work tree, with no network. File changes are kept, but not git's commits.
    At most 10,000 characters of output are shown.
    """
    turn = here.turn
    sandbox, before = await sandbox_for(turn, here.repo), await here.work.tree()
    ran, after = await sandbox.in_work_tree(here.work, command)
    remark = "" if after else _UNDONE
    if after and after != before:
        try:
            trees = await here.trees()
            allowed, remark = await without_refused(trees, before, after, here.settings)
            if allowed != before:
                if_made_again = _RAN_BEFORE if ran.passed and allowed == after else f"{FAILED} {_RAN_BEFORE}"
                await here.work.keep(allowed, {turn.call: if_made_again}, turn.key)
                changes = await trees.changes(before, allowed)
                meet_files(turn, here.repo, filter(is_utf8, (change.path for change in changes)))
                remark = f"\nIt changed: {named(changes)}.{remark}"
        except (DeniedError, GitError) as error:
            remark = f"\nWhat it changed is undone: {error}."
    kept = await here.work.tree()
    await here.work.note_run(replace(ran, output=end_of(ran.output)), has_changed_files=kept != before)
    if not ran.passed and sandbox.settings.sandbox.is_bare and _NOT_INSTALLED.search(ran.output):
        remark += _NO_SETUP
    remark += way_online(turn, ran)
    if here.work.remark:
        remark += f"\n[{here.work.remark}.]"
    told = await run_tag(ran, turn.room // 2, here.work.origin.outside, remark)
    is_silent = not (ran.output.strip() or ran.remark or ran.doubts or here.work.remark)
    # A `sed` that has matched nothing is silent too.
    is_an_edit = is_silent and kept != before
    return Classified(told, has_failed=kept != after or not ran.passed, is_as_asked=is_an_edit)


async def sandbox_for(turn: Turn, repo: Repo) -> Sandbox:
    """Returns a repository's sandbox. Raises unless this turn may run its code, whichever tool asks."""
    await turn.repos.check(run.permit, repo.name)
    if (rule := turn.principal.rule) and not (turn.repos.rule and turn.repos.rule.run):
        raise DeniedError(f"the rule {rule} may not run commands, since it lacks run = true")
    online = await latest_install(turn, repo)
    sandbox = Sandbox(workspace_of(turn), repo, is_for_a_rule=bool(rule), online=online)
    if not (await has_sandbox(turn.settings) and await has_sandbox(sandbox.settings)):
        raise DeniedError("there is no sandbox here")
    return sandbox


def can_go_online(turn: Turn) -> bool:
    """Says whether a turn may ask for `run_online`. Its work tree must still be there once that has run."""
    role = turn.principal.rights or Role.UNKNOWN
    is_denied = any(denial(permit, role, turn.settings) for permit in (run.permit, Permit(TOOL, writes=True)))
    return not is_denied and (turn.task is None or workspace_of(turn).fence is not None)


def way_online(turn: Turn, ran: Run) -> str:
    """Points the model to `run_online`, if a command has lacked the network or the right dependencies."""
    would_help = ran.needs_an_install or (not ran.passed and _NEEDS_THE_NETWORK.search(ran.output))
    return _GO_ONLINE if would_help and can_go_online(turn) else ""


async def run_tag(ran: Run, room: int, outside: str | None, remark: str = "", **facts: str) -> str:
    """Shows the model a command's output, or an excerpt of it, and how the command ended."""
    lines = await off_loop(clean_lines, ran.output)
    output = await off_loop(excerpt, lines, room)
    if not fits(lines, room):
        output += _READ_THE_REST
    # After a pipe the status is that of its last part, so it is not called a pass or a failure.
    ending = f"It {ran.ending}" if ran.stopped else f"Exit status {ran.status}"
    if ran.doubts:
        ending += f". This is not a plain {'pass' if ran.passed else 'failure'}: {'; '.join(ran.doubts)}"
    return tag("run", f"{output}\n[{ending}.]{ran.remark}{remark}".lstrip("\n"), outside=outside, **facts)


def named(changes: Sequence[object]) -> str:
    """Names the first few changes, and counts the rest."""
    names = ", ".join(map(str, changes[:_MOST_NAMED]))
    return f"{names}, and {len(changes) - _MOST_NAMED} more" if len(changes) > _MOST_NAMED else names
