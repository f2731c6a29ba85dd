"""These tools search the code, and read its history."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ghconv.access.provenance import Provenance
from ghconv.agent.pages import page_of
from ghconv.agent.tags import tag
from ghconv.agent.tool import Classified, LineNumber, Page, Ref, RepoName, Skip, tool
from ghconv.agent.turn import Turn
from ghconv.domain.files import LINK, SUBMODULE
from ghconv.domain.threads import Repo
from ghconv.event_loop import off_loop
from ghconv.features.coding import listings
from ghconv.features.lookups.workspace import workspace_of
from ghconv.git.trees import GitEntry, Trees
from ghconv.github.arguments import file_path, filled, invalid
from ghconv.workspace.excerpts import shortened
from ghconv.workspace.origins import Origin
from ghconv.workspace.reader import Selection, TreeReader

_MOST_CONTEXT = 500  # Lines. A result is cut before that, and then says so.
_MOST_COMMITS = 30
_NO_HISTORY = "[The history was not fetched, since the repository is over workspace.max_repo_mb.]"
_SUBMODULES = "a submodule's files are in another repository, which .gitmodules names"
_LINKS = "a symbolic link is not followed, but github_get_file says where it leads"


@dataclass(frozen=True)
class _Code:
    """Holds the code that one call reads: the work tree, or the commit that a ref names."""

    turn: Turn
    repo: Repo
    origin: Origin
    reader: TreeReader
    remark: str
    """The reason why the work tree is behind its branch, if it is."""

    async def select(self, path: str) -> Selection:
        return await self.reader.select(file_path(path))

    async def select_at_any_depth(self, path: str) -> Selection:
        """Selects a path, and looks in every folder for a bare name that selects nothing at the top."""
        selection = await self.select(path)
        if path and "/" not in path and not await self.reader.files(selection):
            return await self.select(f"**/{path}")
        return selection

    async def unseen(self, selection: Selection) -> list[str]:
        """Names the places that the selection reaches, and into which git cannot look."""
        submodules = listings.not_searched(_SUBMODULES, await self.reader.submodules(selection))
        return submodules + listings.not_searched(_LINKS, [selection.link] if selection.link else [])

    async def result(self, name: str, *parts: str, of_history: bool = False) -> Classified:
        is_shallow = workspace_of(self.turn).origins(self.repo).mirror.is_shallow
        text = "\n".join([_NO_HISTORY, *parts] if of_history and is_shallow else parts)
        outside = self.origin.outside
        where = {"ref": self.origin.branch, "commit": self.origin.commit[:10]}
        shown = tag(name, text, **where, outside=outside)
        return Classified(f"{shown}\n[{self.remark}.]" if self.remark else shown, Provenance(outside))


async def _code_at(turn: Turn, repo: str | None, ref: str | None) -> _Code:
    place, secrets = await turn.readable(repo), turn.settings.secrets()
    origins = workspace_of(turn).origins(place)
    work = None if ref else await workspace_of(turn).work_tree(place)
    origin = work.origin if work else await origins.find(ref or "")
    if work and work.has_changes:
        trees, tree = await work.trees(), await work.tree()
    else:
        await origins.mirror.require(origin.commit)
        trees, tree = Trees(origins.mirror.git), origin.commit
    reader = TreeReader(trees, origin.commit, tree, secrets)
    return _Code(turn, place, origin, reader, work.remark if work else "")


@tool(visitors_too=True)
async def grep(
    turn: Turn,
    pattern: str,
    path: str = "",
    ref: Ref = None,
    repo: RepoName = None,
    literal: bool = False,
    ignore_case: bool = False,
    context: int = 0,
    after: int = 0,
) -> Classified:
    """Search by Perl regex. `path` is a file, folder or glob. To spare a read, ask for lines of `context`, or
    only for those `after` a match.
    """
    code = await _code_at(turn, repo, ref)
    selection = await code.select_at_any_depth(path)
    before, after = (min(max(lines, 0), _MOST_CONTEXT) for lines in (context, after or context))
    found = await code.reader.grep(
        filled("pattern", pattern),
        selection,
        literal=literal,
        ignore_case=ignore_case,
        before=before,
        after=after,
    )
    if found.lines or found.binaries or not found.is_whole:
        rows = await off_loop(listings.matches, found, turn.room // 2, turn.remainders)
        return await code.result("grep", *rows, *await code.unseen(selection))
    files = await code.reader.files(selection)
    unseen = await code.unseen(selection) + await _files_not_searched(code.reader, pattern, selection, files)
    if "\n" in pattern or (not literal and re.search(r"\\[nR]", pattern)):
        return await code.result("grep", "No single line matches, and a match cannot span lines.", *unseen)
    if unseen:
        return await code.result("grep", "No file that was searched has a match.", *unseen)
    if path and not files:
        return await code.result("grep", f"There is no file that matches {path}.{_glob_help(path)}")
    return await code.result("grep", "Nothing matches.")


@tool(visitors_too=True)
async def list_files(turn: Turn, glob: str = "", ref: Ref = None, repo: RepoName = None) -> Classified:
    """List the files in a folder, or those that match a glob."""
    code = await _code_at(turn, repo, ref)
    selection, room = await code.select_at_any_depth(glob), turn.room // 2
    listing = await off_loop(listings.files, await code.reader.files(selection), room)
    unseen = await code.unseen(selection)
    nothing = "No file that was searched matches." if unseen else f"No file matches.{_glob_help(glob)}"
    return await code.result("files", turn.fit(listing, room) or nothing, *unseen)


@tool(visitors_too=True)
async def git_log(
    turn: Turn, path: str = "", ref: Ref = None, text: str = "", skip: Skip = 0, repo: RepoName = None
) -> Classified:
    """List the latest commits, or those that add or remove `text`. `ref` can be A..B."""
    start, dots, end = _parts_of_range(ref or "")
    code = await _code_at(turn, repo, end)
    since = ""
    if dots:
        other = (await _code_at(turn, repo, start)).origin
        since = other.commit + dots
        if dots == "...":  # The other side's commits are listed too.
            code = replace(code, origin=replace(code.origin, outside=code.origin.outside or other.outside))
    selection = await code.select(path)
    commits = await code.reader.log(selection, text, since, skip, _MOST_COMMITS + 1)
    rows = [shortened(commit, listings.LONGEST_LINE) for commit in commits[:_MOST_COMMITS]]
    nothing = "No older commit matches." if skip else "No commit matches."
    shown = [turn.fit("\n".join(rows), turn.room) or nothing]
    if len(commits) > _MOST_COMMITS:
        # Going on from the next commit would lose the commits of a branch that was merged beside it.
        same = f"ref={ref}, " if ref else ""
        shown.append(f"[Cut: go on with {same}skip={skip + _MOST_COMMITS} and the rest as before.]")
    unseen = await code.unseen(selection) if path or text else []
    if path and not (commits or unseen or await code.reader.files(selection)):
        shown.append(f"There is no file that matches {path} either.{_glob_help(path)}")
    return await code.result("log", *shown, *unseen, of_history=True)


@tool(visitors_too=True)
async def git_blame(
    turn: Turn,
    path: str,
    start_line: LineNumber = None,
    end_line: LineNumber = None,
    ref: Ref = None,
    repo: RepoName = None,
) -> Classified:
    """Name the commit that last changed each line."""
    code = await _code_at(turn, repo, ref)
    selection = await code.select(path)
    nearest, entry = await code.reader.trees.nearest(code.reader.commit, selection.glob)
    if entry.mode in (LINK, SUBMODULE):
        return await code.result("blame", *await code.unseen(selection))
    if nearest != selection.glob or not entry.is_file:
        raise invalid(f"There is no file {path} in the commit {code.origin.commit[:10]}.")
    blamed = await code.reader.blame(nearest, start_line or 1, end_line)
    lines = [shortened(line, listings.LONGEST_LINE) for line in blamed]
    if lines != blamed:
        lines.insert(0, "[Long lines are cut. github_get_file gives them whole.]")
    if code.reader.tree != code.reader.commit:
        lines.insert(0, "[The lines are those of the commit, without your changes.]")
    return await code.result("blame", turn.remainders.cut("\n".join(lines), turn.room), of_history=True)


@tool(visitors_too=True)
async def git_show(
    turn: Turn, ref: Ref = None, path: str = "", page: Page = 1, repo: RepoName = None
) -> Classified:
    """Show a commit's message and diff, or with no `ref` your uncommitted changes."""
    if ref and ".." in ref:
        raise invalid("git_show takes one commit. git_log lists those of a range.")
    code, size = await _code_at(turn, repo, ref), turn.room // 2
    selection = await code.select(path)
    whole = await (code.reader.show if ref else code.reader.changes)(selection)
    shown = [page_of(whole, page, size).removesuffix("\n") or _why_no_diff(whole, ref, path)]
    if len(whole) > page * size:
        shown.append(f"[Cut: go on with page={page + 1}, or ask for one file with `path`.]")
    unseen = await code.unseen(selection) if path else []
    return await code.result("diff", *shown, *unseen, of_history=bool(ref))


async def _files_not_searched(
    reader: TreeReader, pattern: str, selection: Selection, files: Mapping[str, GitEntry]
) -> list[str]:
    """Names the files that a search cannot look into. That reads them all, so it is only for an empty one."""
    links = [path for path, entry in files.items() if entry.mode == LINK and path != selection.link]
    other_encodings = [] if pattern.isascii() else await reader.not_in_utf8(selection)
    return [
        *listings.not_searched(_LINKS, links),
        *listings.not_searched("content in Git LFS is not fetched", await reader.stored_in_lfs(selection)),
        *listings.not_searched("text in UTF-16 is taken for binary", await reader.in_utf16(selection)),
        *listings.not_searched("in text that is not UTF-8 only ASCII can be found", other_encodings),
    ]


def _parts_of_range(ref: str) -> tuple[str, str, str]:
    """Returns a range's start, its dots and its end. A ref that is no range has only an end."""
    return ref.rpartition("..." if "..." in ref else "..")


def _glob_help(glob: str) -> str:
    if re.search(r"[^\w./-]", glob):
        return " Give one glob, which can have *, **, ?, [a-z] and {a,b}, and can begin with !."
    return ""


def _why_no_diff(whole: str, ref: str | None, path: str) -> str:
    if whole:
        return "The diff has no such page."
    if ref:
        return "This commit changes nothing there."
    return "You have changed nothing there." if path else "You have changed nothing."
