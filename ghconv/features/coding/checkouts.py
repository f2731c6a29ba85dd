"""This tool starts the work tree from another commit, and says what is dropped for that."""

from contextlib import suppress

from sqlalchemy import Connection

from ghconv.access.provenance import Provenance
from ghconv.agent.tags import tag
from ghconv.agent.tool import Classified, RepoName, tool
from ghconv.agent.turn import Turn
from ghconv.domain.errors import DeniedError
from ghconv.engine.posts import tell_thread
from ghconv.event_loop import off_loop
from ghconv.features.lookups.workspace import workspace_of
from ghconv.git.diffs import readable_patch
from ghconv.git.program import GitError
from ghconv.text.code import code_span
from ghconv.text.counts import some
from ghconv.text.redaction import redact_lines
from ghconv.workspace.worktree import WorkTree


@tool(edits=True)
async def checkout(turn: Turn, ref: str, discard: bool = False, repo: RepoName = None) -> Classified:
    """Start the work tree from another branch. `discard` drops uncommitted changes."""
    await turn.readable(repo)
    target = await turn.repos.writable(repo)
    work = await workspace_of(turn).stored_work_tree(target)
    with suppress(GitError, DeniedError):  # This is the way out of a work tree that can no longer be opened.
        work = await workspace_of(turn).work_tree(target)
    if done_before := work.saved.calls.get(turn.call):
        return Classified(done_before)
    would_lose_work = not work.is_all_in(work.waiting)
    if would_lose_work and not discard:
        raise DeniedError("the work tree has changes. Commit them first, or set `discard`")
    origin = await work.origins.find(ref)
    await turn.record(Provenance(origin.outside))
    told, dropped = f"The work tree is now {ref}, at {origin.commit[:10]}.", ""
    if would_lose_work:
        await turn.record(Provenance(work.origin.outside))
        files = await off_loop(readable_patch, work.saved.patch)
        dropped = await _as_shown(turn, "".join(files), work.origin.outside)
        await _tell_thread(turn, _notice(work, len(files)))
    await work.start_from(origin, {turn.call: told})
    return Classified(told + dropped)


async def _as_shown(turn: Turn, diff: str, outside: str | None) -> str:
    """Shows the model the changes that are dropped. After a conflict, most of them are still wanted."""
    masked = await off_loop(redact_lines, diff, turn.settings.secrets())
    shown = tag("diff", turn.remainders.cut(masked, turn.room), outside=outside)
    return f" These changes are dropped. Make again those that are still wanted:\n{shown}"


def _notice(work: WorkTree, files: int) -> str:
    what = f"the changes to {some(files, 'file')}"
    if merge := work.open_merge:
        what = f"the merge of {code_span(merge.commit[:7])}"
    notice = f"I have dropped {what} that I had not committed, to start again."
    return f"{notice} Their branch had changed, so that they no longer fitted." if work.remark else notice


async def _tell_thread(turn: Turn, notice: str) -> None:
    """Stores a notice for the thread, which is posted even if the turn fails or the model says nothing."""
    owner, fence = workspace_of(turn).owner, workspace_of(turn).fence
    if not (owner and fence):
        return  # This work tree is a copy that ends with the turn.

    def tell(db: Connection) -> None:
        fence(db)
        tell_thread(db, owner.thread_id, notice, cause=turn.call)

    await turn.database.write(tell)
