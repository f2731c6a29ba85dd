"""These tools search the code, and read its history."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from ghconv.agent.tags import cut, tag
from ghconv.agent.tools.code import LineNumber, Page, Ref
from ghconv.agent.tools.tool import Classified, RepoName, tool
from ghconv.agent.turn import Turn
from ghconv.domain.threads import Repo
from ghconv.github.arguments import file_path, filled, invalid
from ghconv.offloading import off_loop
from ghconv.workspace.excerpts import shortened
from ghconv.workspace.origins import Origin
from ghconv.workspace.reading import Line, Reader

_LONGEST_LINE = 300
_MOST_COMMITS = 30
_NO_HISTORY = "[The history was not fetched, since the repository is over workspace.max_repo_mb.]"


@dataclass(frozen=True)
class _Code:
    turn: Turn
    repo: Repo
    origin: Origin
    reader: Reader

    async def result(self, name: str, text: str, *, of_history: bool = False) -> Classified:
        is_shallow = self.turn.workspace.origins(self.repo).mirror.is_shallow
        text = cut(f"{_NO_HISTORY}\n{text}" if of_history and is_shallow else text, self.turn.room)
        outside = await self.turn.mark_outside(self.origin.outside)
        where = {"ref": self.origin.branch, "commit": self.origin.commit[:10]}
        return Classified(tag(name, text, **where, outside=outside))


async def _code_at(turn: Turn, repo: str | None, ref: str | None) -> _Code:
    place, secrets = await turn.readable(repo), turn.settings.secrets()
    origins = turn.workspace.origins(place)
    work = None if ref else await turn.workspace.work_tree(place)
    origin = work.origin if work else await origins.find(ref or "")
    await origins.mirror.require(origin.commit)
    git, tree = origins.mirror.git, origin.commit
    if work and work.has_changes:
        git, tree = (await work.trees()).git, await work.tree()
    return _Code(turn, place, origin, Reader(git, origin.commit, tree, secrets))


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
    options = ["-F" if literal else "-P", *["-i"] * ignore_case, f"--context={min(max(context, 0), 50)}"]
    code = await _code_at(turn, repo, ref)
    lines, is_whole = await code.reader.grep(filled("pattern", pattern), file_path(path), options)
    if not lines and path and not await code.reader.files(file_path(path)):
        return await code.result("grep", f"There is no file that matches {path}.")
    return await code.result("grep", await off_loop(_matches, lines, is_whole, turn.room // 2))


@tool(visitors_too=True)
async def list_files(turn: Turn, glob: str = "", ref: Ref = None, repo: RepoName = None) -> Classified:
    """List the files in a folder, or those that match a glob."""
    code = await _code_at(turn, repo, ref)
    paths = [*map(_on_one_line, await code.reader.files(file_path(glob)))]
    return await code.result("files", await off_loop(_listing, paths, turn.room // 2))


@tool(visitors_too=True)
async def git_log(
    turn: Turn, path: str = "", ref: Ref = None, text: str = "", repo: RepoName = None
) -> Classified:
    """List the latest commits, or those that add or remove `text`. `ref` can be A..B."""
    since, _, until = (ref or "").rpartition("..")
    code = await _code_at(turn, repo, until)
    excluded = since and (await _code_at(turn, repo, since.rstrip("."))).origin.commit
    commits = await code.reader.log(file_path(path), text, excluded, _MOST_COMMITS + 1)
    older = [f"[Cut: go on with ref={line.split()[0]}.]" for line in commits[_MOST_COMMITS:]]
    shown = "\n".join([*map(_shortened, commits[:_MOST_COMMITS]), *older])
    return await code.result("log", shown or "No commit matches.", of_history=True)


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
    if (path := file_path(path)) not in await code.reader.files(path):
        raise invalid(f"There is no file {path}.")
    lines = [*map(_shortened, await code.reader.blame(path, start_line or 1, end_line))]
    if code.reader.tree != code.reader.commit:
        lines.insert(0, "[The lines are those of the commit, without your changes.]")
    return await code.result("blame", "\n".join(lines), of_history=True)


@tool(visitors_too=True)
async def git_show(
    turn: Turn, ref: Ref = None, path: str = "", page: Page = 1, repo: RepoName = None
) -> Classified:
    """Show a commit's message and diff, or with no `ref` your uncommitted changes."""
    code, size = await _code_at(turn, repo, ref), turn.room // 2
    whole = await (code.reader.show if ref else code.reader.changes)(file_path(path))
    nothing = "There is nothing there." if ref or whole else "You have changed nothing."
    shown = whole[(page - 1) * size : page * size] or nothing
    if len(whole) > page * size:
        shown += f"\n[Cut: go on with page={page + 1}, or ask for one file with `path`.]"
    return await code.result("diff", shown, of_history=bool(ref))


def _matches(lines: Sequence[Line], is_whole: bool, room: int) -> str:
    """Gives as many lines as fit, and then counts the other matches by file."""
    shown: list[str] = []
    has_context = not all(line.matches for line in lines)
    for before, line in zip([None, *lines], lines, strict=False):
        mark, text = ":" if line.matches else "-", line.text.rstrip("\r")
        row = f"{_on_one_line(line.path)}{mark}{line.number}{mark} {_shortened(text)}"
        if has_context and before and (before.path, before.number + 1) != (line.path, line.number):
            row = f"--\n{row}"
        if (room := room - len(row) - 1) < 0:
            break
        shown.append(row)
    others = Counter(_on_one_line(line.path) for line in lines[len(shown) :] if line.matches)
    if others or not is_whole:
        where = ", ".join(f"{path} ({count})" for path, count in others.most_common(20))
        count = f"{others.total()}{'' if is_whole else ' or'} more matches"
        shown.append(f"[Cut: {count}, most in {where or 'other files'}. Narrow the pattern or the path.]")
    return "\n".join(shown) or "Nothing matches."


def _listing(paths: Sequence[str], room: int) -> str:
    """If the paths do not fit, the deepest folders are given only by how many files they hold."""
    text = ""
    for depth in range(max((path.count("/") for path in paths), default=0) + 1, 0, -1):
        counts = Counter(
            "/".join(path.split("/")[:depth]) + "/" * (path.count("/") >= depth) for path in paths
        )
        text = "\n".join(f"{name} ({n} files)" if name.endswith("/") else name for name, n in counts.items())
        if len(text) <= room:
            break
    return cut(text, room) or "No file matches."


def _shortened(line: str) -> str:
    return shortened(line, _LONGEST_LINE)


def _on_one_line(path: str) -> str:
    """A name that holds a line break could otherwise pass for another file's."""
    return path if path.isprintable() else repr(path)[1:-1]
