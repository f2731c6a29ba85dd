"""These tools search the code, and read its history."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from ghconv.access.provenance import Provenance
from ghconv.agent.pages import page_of
from ghconv.agent.tags import tag
from ghconv.agent.tool import Classified, RepoName, tool
from ghconv.agent.turn import Turn
from ghconv.domain.files import LINK, SUBMODULE
from ghconv.domain.threads import Repo
from ghconv.features.coding import listings
from ghconv.features.lookups.pulls import LineNumber, Page, Ref, Skip
from ghconv.features.lookups.workspace import workspace_of
from ghconv.github.arguments import file_path, filled, invalid
from ghconv.offloading import off_loop
from ghconv.workspace.excerpts import shortened
from ghconv.workspace.origins import Origin
from ghconv.workspace.reader import Reader, Scope
from ghconv.workspace.trees import Entry, Trees

_MOST_COMMITS = 30
_NO_HISTORY = "[The history was not fetched, since the repository is over workspace.max_repo_mb.]"
_SUBMODULES = "a submodule's files are in another repository, which .gitmodules names"
_LINKS = "a symbolic link is not followed, but github_get_file says where it leads"


@dataclass(frozen=True)
class _Code:
    turn: Turn
    repo: Repo
    origin: Origin
    reader: Reader
    remark: str
    """It says why the work tree is behind its branch, if it is."""

    async def scope(self, path: str) -> Scope:
        return await self.reader.scope(file_path(path))

    async def scope_at_any_depth(self, path: str) -> Scope:
        """A bare name that selects nothing at the top is looked for in every folder."""
        scope = await self.scope(path)
        if path and "/" not in path and not await self.reader.files(scope):
            return await self.scope(f"**/{path}")
        return scope

    async def unseen(self, scope: Scope) -> list[str]:
        """Names the places that the scope reaches, and into which git cannot look."""
        submodules = listings.not_searched(_SUBMODULES, await self.reader.submodules(scope))
        return submodules + listings.not_searched(_LINKS, [scope.link] if scope.link else [])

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
    return _Code(
        turn, place, origin, Reader(trees, origin.commit, tree, secrets), work.remark if work else ""
    )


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
) -> Classified:
    """Search the code with a Perl regular expression. `path` is a file, folder or glob."""
    code = await _code_at(turn, repo, ref)
    scope, context = await code.scope_at_any_depth(path), min(max(context, 0), 50)
    found = await code.reader.grep(
        filled("pattern", pattern), scope, literal=literal, ignore_case=ignore_case, context=context
    )
    if found.lines or found.binaries or not found.is_whole:
        rows = await off_loop(listings.matches, found, turn.room // 2, turn.remainders)
        return await code.result("grep", *rows, *await code.unseen(scope))
    files = await code.reader.files(scope)
    unseen = await code.unseen(scope) + await _files_not_searched(code.reader, pattern, scope, files)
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
    scope, room = await code.scope_at_any_depth(glob), turn.room // 2
    listing = await off_loop(listings.files, await code.reader.files(scope), room)
    unseen = await code.unseen(scope)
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
    scope = await code.scope(path)
    commits = await code.reader.log(scope, text, since, skip, _MOST_COMMITS + 1)
    rows = [shortened(commit, listings.LONGEST_LINE) for commit in commits[:_MOST_COMMITS]]
    nothing = "No older commit matches." if skip else "No commit matches."
    shown = [turn.fit("\n".join(rows), turn.room) or nothing]
    if len(commits) > _MOST_COMMITS:
        # Going on from the next commit would lose the commits of a branch that was merged beside it.
        same = f"ref={ref}, " if ref else ""
        shown.append(f"[Cut: go on with {same}skip={skip + _MOST_COMMITS} and the rest as before.]")
    unseen = await code.unseen(scope) if path or text else []
    if path and not (commits or unseen or await code.reader.files(scope)):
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
    scope = await code.scope(path)
    nearest, entry = await code.reader.trees.nearest(code.reader.commit, scope.glob)
    if entry.mode in (LINK, SUBMODULE):
        return await code.result("blame", *await code.unseen(scope))
    if nearest != scope.glob or not entry.is_file:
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
    scope = await code.scope(path)
    whole = await (code.reader.show if ref else code.reader.changes)(scope)
    shown = [page_of(whole, page, size).removesuffix("\n") or _why_no_diff(whole, ref, path)]
    if len(whole) > page * size:
        shown.append(f"[Cut: go on with page={page + 1}, or ask for one file with `path`.]")
    unseen = await code.unseen(scope) if path else []
    return await code.result("diff", *shown, *unseen, of_history=bool(ref))


async def _files_not_searched(
    reader: Reader, pattern: str, scope: Scope, files: Mapping[str, Entry]
) -> list[str]:
    """It reads all the files again, so it is only for a search that has found nothing."""
    links = [path for path, entry in files.items() if entry.mode == LINK and path != scope.link]
    other_encodings = [] if pattern.isascii() else await reader.not_in_utf8(scope)
    return [
        *listings.not_searched(_LINKS, links),
        *listings.not_searched("content in Git LFS is not fetched", await reader.stored_in_lfs(scope)),
        *listings.not_searched("text in UTF-16 is taken for binary", await reader.in_utf16(scope)),
        *listings.not_searched("in text that is not UTF-8 only ASCII can be found", other_encodings),
    ]


def _parts_of_range(ref: str) -> tuple[str, str, str]:
    """A ref that is no range has only an end."""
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
