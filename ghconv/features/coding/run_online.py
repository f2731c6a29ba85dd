"""This tool asks to run a command with a network. Afterwards, a turn takes in what the command has left."""

import base64
from dataclasses import asdict, dataclass, replace

from sqlalchemy import Connection

from ghconv.access import commits
from ghconv.access.provenance import Provenance
from ghconv.agent.tags import tag
from ghconv.agent.tool import RepoName, Write, tool
from ghconv.agent.turn import Turn, TurnState
from ghconv.db.rows import update_row
from ghconv.db.tables import effects
from ghconv.domain.effects import Effect, EffectState, effect_key
from ghconv.domain.errors import DeniedError, WorkspaceError
from ghconv.domain.runs import Trail
from ghconv.event_loop import off_loop
from ghconv.features.coding.files import OpenTree
from ghconv.features.coding.run_online_effect import TOOL, Left, RunOnline, online_runs_of
from ghconv.features.coding.runs import sandbox_for
from ghconv.features.lookups.workspace import workspace_of
from ghconv.git.trees import clashes
from ghconv.text.redaction import redact
from ghconv.workspace.approved import last_seen_commit
from ghconv.workspace.store import SavedTree
from ghconv.workspace.worktree import WorkTree

_CARRIES_PRIVATE_TEXT = "it could carry private text out to the network"
_TAKEN = f"What {TOOL} changed is in your work tree."
_DROPPED = f"What {TOOL} changed is dropped, since {{why}}. Ask for it again if you still need it."


@dataclass
class _Asked(TurnState):
    may_have_run: bool = False
    """Says that the latest call has asked for a command, which may have needed no approval."""


async def _advice(turn: Turn) -> str:
    """Takes in what a command has left that ran within this turn, before the next call can see the files."""
    if not turn.state(_Asked).may_have_run:
        return ""
    turn.state(_Asked).may_have_run = False
    news = await take_what_was_left(turn)
    return tag("event", " ".join(news)) if news else ""


@tool(writes=True, advice=_advice)
async def run_online(turn: Turn, command: str, repo: RepoName = None) -> Write:
    """As `run`, but with a network, and a person must approve it. Edit the manifests first, and do all in one
    command. It runs on a clean copy of the work tree: nothing that earlier commands installed is there, but
    the project's usual dependencies are. After a change of a manifest or lock file, they are installed anew.
    Its file changes are kept, and `run` and `check` then use what is installed, so test with those.
    """
    here = await OpenTree.of(turn, repo)
    (await sandbox_for(turn, here.repo)).check(here.work.origin, command)
    commits.check_command(command, turn.settings.secrets(), "this command")
    asked = await _as_it_would_run(here, command)
    await here.work.keep_folder()
    if turn.task is None:
        workspace_of(turn).keep(asked.folder)
    turn.state(_Asked).may_have_run = True
    earlier = [effect for effect, other in await online_runs_of(turn) if other.repo_id == asked.repo_id]
    waiting = [effect for effect in earlier if effect.state is EffectState.WAITING]
    return Write(
        asked,
        waits_because=_CARRIES_PRIVATE_TEXT if turn.provenance.private else None,
        # Each run begins on a clean copy, so only the latest could be of use.
        replaces=tuple(effect.id for effect in waiting if effect.key != effect_key(turn.key, asked)),
    )


async def _as_it_would_run(here: OpenTree, command: str) -> RunOnline:
    """Binds a command to the work tree's files, and works out which of them no person has seen."""
    turn, work, secrets = here.turn, here.work, here.settings.secrets()
    trees, tree, merge = await here.trees(), await work.tree(), work.saved.merge
    seen = await last_seen_commit(workspace_of(turn), here.repo, work.own_origin)
    # `setup` may later run on the commits alone, so they are shown apart from changes that could hide them.
    steps, merged_default = [(seen, work.origin.commit), (work.origin.commit, tree)], None
    default = (await work.origins.default_branch()).commit
    if merge and await work.origins.mirror.is_in(merge.commit, default):
        steps[1], merged_default = (await work.ground(), tree), merge.commit
    changes = [change for old, new in steps for change in await trees.changes(old, new, find_moves=True)]
    diff = "".join([await trees.diff(old, new) for old, new in steps])
    return RunOnline(
        repo=here.repo.name,
        command=command,
        call=turn.call,
        repo_id=here.repo.id,
        session=turn.session.name,
        folder=work.saved.folder,
        start=work.origin.commit,
        merge=merge,
        patch=base64.b64encode(work.saved.patch).decode(),
        tree=tree,
        may_be_a_forks=work.origin.may_be_a_forks,
        seen=seen,
        merged_default=merged_default,
        files=tuple(sorted({redact(str(change), secrets) for change in changes})),
        diff=await off_loop(commits.masked_diff, diff, secrets),
    )


async def take_what_was_left(turn: Turn) -> list[str]:
    """Brings what each command has left into its work tree. Returns the news of the latest."""
    news, runs = [], await online_runs_of(turn)
    for count, (effect, asked) in enumerate(runs, 1):
        if asked.left is None:
            continue
        if asked.left.taken_in is None:
            try:
                is_last = not any(_may_install(*later, asked.repo_id) for later in runs[count:])
                news.append(await _take(turn, effect, asked, asked.left, is_last=is_last))
            except (DeniedError, WorkspaceError) as error:
                news.append(f"What {TOOL} has left is not in your work tree yet: {error}.")
        elif asked.left.taken_in == turn.key:  # The turn may have been killed before it was told.
            news.append(asked.left.news)
    return list(filter(None, news[-1:]))


def _may_install(effect: Effect, asked: RunOnline, repo_id: int) -> bool:
    return asked.repo_id == repo_id and (asked.left is not None or not effect.state.settled)


async def _take(turn: Turn, effect: Effect, asked: RunOnline, left: Left, *, is_last: bool) -> str:
    workspace, outside = workspace_of(turn), f"a result of {TOOL}"
    await turn.record(Provenance(outside))
    here = await OpenTree.of(turn, asked.repo)
    saved, news = here.work.saved, ""
    if left.patch:
        try:
            saved, news = await _with_its_files(here.work, asked, left, outside, turn.key), _TAKEN
        except DeniedError as error:
            news = _DROPPED.format(why=error)
    taken = replace(asked, left=replace(left, patch="", taken_in=turn.key, news=news))

    def store(db: Connection) -> None:
        if workspace.fence:
            workspace.fence(db)
        update_row(db, effects, effect.id, arguments=asdict(taken))
        workspace.store_in(db, here.repo, saved)

    await turn.database.write(store)
    if is_last:  # Otherwise a later command's install could be among the others.
        await off_loop(left.install.remove_others_in, here.work.folder)
    return news


async def _with_its_files(
    work: WorkTree, asked: RunOnline, left: Left, outside: str, turn_key: str
) -> SavedTree:
    """Takes all of a command's changes, or raises. A lock file that was merged is none that a tool wrote."""
    if left.folder != work.saved.folder:
        raise DeniedError("the work tree was made anew meanwhile")
    trees, now = await work.trees(), await work.tree()
    before = await asked.files_in(trees, work.origins.mirror)
    changes = await trees.changes(before, await trees.patched(before, base64.b64decode(left.patch)))
    others = {change.path for change in await trees.changes(before, now)}
    if clashes([change.path for change in changes], others):
        raise DeniedError("some of the same files were changed meanwhile")
    tree = await trees.with_entries(now, {change.path: change.new for change in changes})
    trail = Trail(turn_key).after(left.run, has_changed_files=True)
    return await work.with_outside_files(tree, outside, trail)
