"""These tools change the work tree. Nothing reaches GitHub until it is committed."""

from sqlalchemy import Connection

from ghconv.access import commits, masks
from ghconv.access.provenance import Provenance
from ghconv.agent.tags import tag
from ghconv.agent.tool import Classified, tool
from ghconv.domain.errors import DeniedError
from ghconv.domain.files import EXECUTABLE, PLAIN, as_text
from ghconv.engine.posts import tell_thread
from ghconv.features.coding.open_tree import OpenTree, in_work_tree
from ghconv.features.lookups.files import FilesRead
from ghconv.features.lookups.workspace import workspace_of
from ghconv.offloading import off_loop
from ghconv.text.redaction import redact_lines
from ghconv.workspace import editing

_DROPPED = "I have dropped the changes to {files} that I had not committed, to start again."


@tool(edits=True)
@in_work_tree
async def checkout(here: OpenTree, ref: str, discard: bool = False) -> Classified:
    """Start the work tree from another branch. `discard` drops uncommitted changes."""
    would_lose_work = here.work.has_changes and not here.work.is_all_in(here.work.waiting)
    if would_lose_work and not discard:
        raise DeniedError("the work tree has changes. Commit them first, or set `discard`")
    origin = await here.work.origins.find(ref)
    await here.turn.record(Provenance(origin.outside))
    told, dropped = f"The work tree is now {ref}, at {origin.commit[:10]}.", ""
    if would_lose_work:
        dropped = await _changes_as_shown(here)
        await _tell_of_dropping(here)
    await here.work.start_from(origin, {here.turn.call: told})
    return Classified(told + dropped)


async def _changes_as_shown(here: OpenTree) -> str:
    """After a conflict most of the changes are still wanted, and the model may no longer remember them."""
    diff = await (await here.trees()).diff(here.work.origin.commit, await here.work.tree())
    masked = await off_loop(redact_lines, diff, here.turn.settings.secrets())
    shown = tag("diff", here.turn.remainders.cut(masked, here.turn.room), outside=here.work.origin.outside)
    return f" These changes are dropped. Make again those that are still wanted:\n{shown}"


async def _tell_of_dropping(here: OpenTree) -> None:
    """The notice is stored first, so it is posted even if the turn then fails, or the model says nothing."""
    thread_id, fence = workspace_of(here.turn).thread_id, workspace_of(here.turn).fence
    if not (thread_id and fence):
        return  # This work tree is a copy that ends with the turn.
    count = len(await here.work.changes())
    text = _DROPPED.format(files="1 file" if count == 1 else f"{count} files")
    if here.work.remark:
        text += " Their branch had changed in the same places."

    def tell(db: Connection) -> None:
        fence(db)
        tell_thread(db, thread_id, text, cause=here.turn.call)

    await here.turn.database.write(tell)


@tool(edits=True)
@in_work_tree
async def edit_file(here: OpenTree, path: str, old: str, new: str) -> Classified:
    """Replace `old`, which must occur exactly once in the file."""
    turn, path = here.turn, await here.writable(path)
    if (entry := await here.entry(path)) is None:
        raise DeniedError(f"there is no {path}. Make it with write_file")
    content = await here.content(path, entry)
    try:
        edited, line = await off_loop(editing.replaced, content, old, new)
    except DeniedError as error:
        mark = masks.mark_added(as_text(content), old, turn.settings.secrets())
        advice = f". It has {mark}, so choose text beside that" if mark else ""
        raise DeniedError(f"{error}{advice}") from None
    if edited == content:
        raise DeniedError("this edit would change nothing")
    is_known = masks.version_of(as_text(content)) in turn.state(FilesRead).versions.get(
        (here.repo.name, path), ()
    )
    return await here.write(path, content, edited, entry.mode, f"Edited at line {line}.", is_known=is_known)


@tool(edits=True)
@in_work_tree
async def write_file(here: OpenTree, path: str, content: str, executable: bool | None = None) -> Classified:
    """Write a whole file."""
    turn, path = here.turn, await here.writable(path)
    old, mode = b"", PLAIN
    if entry := await here.entry(path):
        old, mode = await here.content(path, entry), entry.mode
        seen = turn.state(FilesRead).versions.get((here.repo.name, path))
        await off_loop(commits.check_rewrite, path, as_text(old), seen, turn.room, turn.settings.secrets())
    else:
        await here.check_free(path)
    if (
        (old or turn.state(FilesRead).versions)
        and masks.is_numbered(content)
        and not masks.is_numbered(as_text(old))
    ):
        raise DeniedError(f"{path} would gain the line numbers that reading adds. Leave them out")
    mode = mode if executable is None else EXECUTABLE if executable else PLAIN
    new = await off_loop(editing.rewritten, old, content)
    return await here.write(path, old, new, mode, "Written.", is_known=True)


@tool(edits=True)
@in_work_tree
async def move_file(here: OpenTree, path: str, to: str) -> Classified:
    """Move a file or folder."""
    path, to = await here.writable(path), await here.writable(to)
    files = await here.files_at(path)
    await here.check_free(to)
    moved = {to + name.removeprefix(path): entry for name, entry in files.items()}
    return await here.change({**dict.fromkeys(files), **moved}, f"Moved to {to}.")


@tool(edits=True)
@in_work_tree
async def delete_file(here: OpenTree, path: str) -> Classified:
    """Delete a file or folder."""
    path = await here.writable(path)
    return await here.change(dict.fromkeys(await here.files_at(path)), f"Deleted {path}.")
