"""This tool reads a file or a folder: from the work tree if that has changes, and otherwise from GitHub."""

import html
import re
from dataclasses import dataclass, field
from typing import Self

from ghconv.access.masks import LONGEST_LINE, version_of
from ghconv.access.provenance import Provenance
from ghconv.agent.guidance import meet_files
from ghconv.agent.tags import tag
from ghconv.agent.tool import Classified, LineNumber, Ref, RepoName, tool
from ghconv.agent.turn import Earlier, Turn, TurnState
from ghconv.domain.errors import Code, GitHubError, WorkspaceError, if_found
from ghconv.domain.files import LFS_POINTER, File, lines_of
from ghconv.domain.names import folders_of, is_plain, is_utf8, shown_name
from ghconv.domain.threads import Repo
from ghconv.event_loop import off_loop
from ghconv.features.lookups.workspace import workspace_of
from ghconv.git.trees import Trees
from ghconv.github.arguments import file_path
from ghconv.text.redaction import redact_lines
from ghconv.workspace.origins import Origin

_MOST_FOLDERS_TRIED = 8  # Each costs a request.
_FILE_TAG = re.compile(r'<gh-file repo="([^"]*)" path="([^"]*)"(?: version="(\w+)")?')


@dataclass(frozen=True)
class FilesRead(TurnState):
    """Remembers which files a session has been shown, since only one that was seen whole is written whole."""

    versions: dict[tuple[str, str], set[str]] = field(default_factory=dict)
    """The versions that were shown whole, by the repository and path of each file that was read."""

    @classmethod
    def begin(cls, turn: Turn) -> Self:
        read = cls()
        for result in turn.state(Earlier).results:
            read.add_from(result)
        return read

    def add_from(self, result: str) -> None:
        """Records the file that a tool's result shows or says was written, if there is one."""
        if found := _FILE_TAG.match(result):
            self.add(found[1], html.unescape(found[2]), found[3])

    def add(self, repo: str, path: str, version: str | None) -> None:
        """Records that a file was shown. With no `version`, only a part of it was."""
        versions = self.versions.setdefault((repo, path), set())
        if version:
            versions.add(version)


@tool(visitors_too=True)
async def github_get_file(
    turn: Turn,
    path: str = "",
    repo: RepoName = None,
    ref: Ref = None,
    start_line: LineNumber = None,
    end_line: LineNumber = None,
    start_column: LineNumber = None,
) -> Classified:
    """Read lines of a file, or list a folder."""
    place, given = await turn.readable(repo), file_path(path)
    file, origin, remark = await _read(turn, place, given, ref)
    if file is None:
        where = f"at {ref}" if ref else "in the work tree"
        raise GitHubError(Code.NOT_FOUND, f"There is no {given} {where}. Try list_files.")
    version = None
    if file.kind == "folder":
        text = turn.fit(_listing(file), turn.room)
    elif not (text := _why_not_shown(file)):
        first = start_line or 1
        lines = await off_loop(lambda: lines_of(redact_lines(file.text, turn.settings.secrets())))
        text = await off_loop(_numbered, lines, first, end_line, start_column, turn.room)
        has_the_start = first == 1 and start_column in (None, 1)
        has_the_last_line = f"\n{len(lines)}\t" in f"\n{text}"
        if not lines or (has_the_start and has_the_last_line):
            version = version_of(file.text)
    if is_utf8(name := file.path):
        turn.state(FilesRead).add(place.name, name, version)
        meet_files(turn, place, [f"{name}/*" if file.kind == "folder" and name else name])
    else:
        name = shown_name(name)
    ref = ref or origin.branch
    shown = tag("file", text, repo=place.name, path=name, version=version, ref=ref, outside=origin.outside)
    return Classified(f"{shown}\n[{remark}.]" if remark else shown, Provenance(origin.outside))


async def _read(turn: Turn, repo: Repo, path: str, ref: str | None) -> tuple[File | None, Origin, str]:
    """Returns a file, its commit and a remark. Only changes need git, so a plain question fetches nothing."""
    origins, remark = workspace_of(turn).origins(repo), ""
    if ref:
        origin = await origins.find(ref, may_fetch=False)
    else:
        try:
            work = await workspace_of(turn).work_tree(repo)
            if work.has_changes:
                return await (await work.trees()).file(await work.tree(), path), work.origin, work.remark
            origin = work.origin
        except WorkspaceError as error:
            origin, remark = await origins.start(), f"This is without your changes, since {error}"
    file = None
    with if_found():
        file = await turn.github.file(repo.name, path, origin.commit)
    if file and not (file.kind == "text" and file.truncated):
        return file, origin, remark
    if file is None and is_plain(path):
        return await _link_on_the_way(turn, repo, path, origin.commit), origin, remark
    # The API gives no large file, and finds a name only by its very bytes, which a copy of it may not have.
    origin = await origins.find(ref) if ref else origin
    await origins.mirror.require(origin.commit)
    return await Trees(origins.mirror.git).file(origin.commit, path), origin, remark


async def _link_on_the_way(turn: Turn, repo: Repo, path: str, commit: str) -> File | None:
    """Returns the link or submodule that a path leads through, for which GitHub only says "not found"."""
    for folder in folders_of(path)[:_MOST_FOLDERS_TRIED][::-1]:
        with if_found():
            found = await turn.github.file(repo.name, folder, commit)
            return found if found.kind == "link" else None
    return None


def _listing(folder: File) -> str:
    names = [*map(shown_name, folder.entries)]
    if folder.truncated:
        names.insert(0, "[Cut: the folder holds more than these. list_files gives them all.]")
    return "\n".join(names)


def _why_not_shown(file: File) -> str:
    name = shown_name(file.path)
    if file.is_submodule:
        source = file.text or "the repository that .gitmodules names"
        return f"{name} is a submodule, so nothing in it was read or searched. Its files are in {source}"
    if file.kind == "link":
        return f"{name} is a link, which is not followed. It leads to {file.text}"
    if file.kind == "binary":
        return "A binary file, which cannot be shown."
    if file.text.startswith(LFS_POINTER):
        return "The file is stored in Git LFS, so its content cannot be read here."
    return ""


def _numbered(lines: list[str], start: int, end: int | None, column: int | None, room: int) -> str:
    shown: list[str] = []
    for number in range(start, min(end or len(lines), len(lines)) + 1):
        if room < 0:
            shown.append(f"[Cut: the file has {len(lines)} lines. Go on with start_line={number}.]")
            break
        line = lines[number - 1].rstrip("\r")
        if column and number == start:
            part = _part_of(line, number, column - 1, max(room // 2, LONGEST_LINE))
        else:
            part = _part_of(line, number, 0, LONGEST_LINE)
        shown.append(f"{number}\t{part}")
        room -= len(shown[-1]) + 1
    return "\n".join(shown) or f"The file has {len(lines)} lines."


def _part_of(line: str, number: int, start: int, length: int) -> str:
    """Returns a part of a line. A cut's mark is in the line, so that it is noticed if the line is copied."""
    if start and start >= len(line):
        return f"[The line has only {len(line)} characters.]"
    end = start + length
    part = "[…]" + line[start:end] if start else line[:end]
    if len(line) <= end:
        return part
    way_on = f"start_line={number}, start_column={end + 1}"
    return f"{part} [Cut: {len(line) - end} more characters. Go on with {way_on}.]"
