"""These tools read pull requests, diffs and files."""

from dataclasses import replace
from typing import Annotated, TypeAlias

from pydantic import Field

from ghconv.access.masks import LONGEST_LINE, version_of
from ghconv.agent.tags import cut, said_tag, tag
from ghconv.agent.tools.tool import Classified, Number, RepoName, tool
from ghconv.agent.turn import Turn
from ghconv.domain.errors import Code, GitHubError, WorkspaceError, if_found
from ghconv.domain.files import File, lines_of
from ghconv.domain.pulls import FileDiff
from ghconv.domain.threads import Repo, ThreadRef
from ghconv.github.arguments import file_path
from ghconv.markdown.marker import unmarked
from ghconv.offloading import off_loop
from ghconv.redaction import redact_lines
from ghconv.workspace.origins import Origin

_MOST_FILES = 100
LineNumber: TypeAlias = Annotated[int | None, Field(ge=1)]
Ref: TypeAlias = str | None
Page: TypeAlias = Annotated[int, Field(ge=1, le=100)]


@tool(visitors_too=True)
async def github_get_pull_request(turn: Turn, repo: RepoName = None, number: Number = None) -> Classified:
    """Read a pull request's title, state, branches, head commit and text."""
    place = await turn.readable(repo)
    issue = await turn.repos.issue(place, number)
    pull = await turn.github.pull(ref := ThreadRef(place.name, issue.number))
    opening = await turn.classify(place, issue.opening(place))
    facts = {
        "name": ref,
        "state": pull.state + (" draft" if pull.draft else ""),
        "head": pull.head + (" (in a fork)" if pull.from_fork else ""),
        "head_commit": pull.head_sha,
        "base": pull.base,
        "files": pull.changed_files,
        "labels": ", ".join(pull.labels) or None,
    }
    text = f"Title: {pull.title}\n\n{turn.fit(unmarked(pull.body), turn.room)}"
    return Classified(said_tag("pull-request", opening, text, **facts))


@tool(visitors_too=True)
async def github_get_diff(
    turn: Turn,
    repo: RepoName = None,
    number: Number = None,
    path: str = "",
    page: Page = 1,
) -> Classified:
    """Read what a pull request changes: all of it, or one file or folder."""
    return Classified(await diff_tag(turn, await turn.readable(repo), number, turn.room, path, page))


async def diff_tag(
    turn: Turn, place: Repo, number: int | None, room: int, path: str = "", page: int = 1
) -> str:
    ref, pull = await turn.pull(place, number)
    diff = await turn.diff(ref, path, _MOST_FILES, (page + 1) * room + 5000)
    turn.meet(place, (file.path for file in diff.items))
    # Secrets go before the text is cut into pages, which could leave half of one on each.
    whole = "\n".join(map(_file_diff, diff.items))
    whole = await off_loop(redact_lines, whole, turn.settings.secrets())
    text = whole[(page - 1) * room : page * room] or _why_empty(whole, diff.truncated)
    outside = await turn.mark_outside(await turn.code_is_outside(place, pull))
    shown = tag("diff", text, name=ref, author=pull.author.login, outside=outside)
    if len(whole) > page * room:
        shown += f"\n[Cut: go on with page={page + 1}, or ask for one file or folder with `path`.]"
    elif diff.truncated:
        shown += "\n[Cut: there are more files, or GitHub does not show a patch.]"
    return shown


@tool(visitors_too=True)
async def github_get_file(
    turn: Turn,
    path: str = "",
    repo: RepoName = None,
    ref: Ref = None,
    start_line: LineNumber = None,
    end_line: LineNumber = None,
) -> Classified:
    """Read a file with line numbers, or list a folder."""
    place, path = await turn.readable(repo), file_path(path)
    file, origin, remark = await _read(turn, place, path, ref)
    secrets, first, room = turn.settings.secrets(), start_line or 1, turn.room
    masked = replace(file, text=await off_loop(redact_lines, file.text, secrets))
    text = await off_loop(_file, masked, first, end_line, room)
    is_whole = not file.text or (first == 1 and f"\n{len(lines_of(file.text))}\t" in f"\n{text}")
    version = version_of(file.text) if is_whole and file.kind == "text" else None
    turn.note_file((place.name, file.path), version)
    turn.meet(place, [f"{path}/*" if file.kind == "folder" and path else path])
    outside, ref = await turn.mark_outside(origin.outside), ref or origin.branch
    shown = tag("file", text, repo=place.name, path=file.path, version=version, ref=ref, outside=outside)
    return Classified(f"{shown}\n[{remark}.]" if remark else shown)


async def _read(turn: Turn, repo: Repo, path: str, ref: str | None) -> tuple[File, Origin, str]:
    """Only the work tree's changes need git, so a plain question fetches nothing. Also gives a remark."""
    origins, remark = turn.workspace.origins(repo), ""
    if ref:
        origin = await origins.find(ref, may_fetch=False)
    else:
        try:
            work = await turn.workspace.work_tree(repo)
            if work.has_changes:
                return await (await work.trees()).file(await work.tree(), path), work.origin, work.remark
            origin = work.origin
        except WorkspaceError as error:
            origin, remark = await origins.start(), f"This is without your changes, since {error}"
    with if_found():
        return await turn.github.file(repo.name, path, origin.commit), origin, remark
    raise GitHubError(
        Code.NOT_FOUND, f"There is no {path} at {ref or origin.branch or 'the head'}. Try list_files."
    )


def _file(file: File, start: int, end: int | None, room: int) -> str:
    if file.kind == "folder":
        return cut("\n".join([*file.entries, *["[Cut: the folder holds more.]"] * file.truncated]), room)
    if file.kind != "text":
        return f"A link to {file.text}" if file.kind == "link" else "A binary file, which cannot be shown."
    if file.truncated and not file.text:
        return "[Cut: the file is too large to read.]"
    lines = lines_of(file.text)
    shown: list[str] = []
    for number in range(start, min(end or len(lines), len(lines)) + 1):
        if room < 0:
            shown.append(f"[Cut: the file has {len(lines)} lines. Go on with start_line={number}.]")
            break
        # The mark of a cut stays in its line, so that it goes along if the line is copied, and is noticed.
        line = cut(lines[number - 1].rstrip("\r"), LONGEST_LINE).replace("\n", " ")
        shown.append(f"{number}\t{line}")
        room -= len(shown[-1]) + 1
    return "\n".join(shown) or f"The file has {len(lines)} lines."


def _why_empty(whole: str, truncated: bool) -> str:
    if whole:
        return "The diff has no such page."
    if truncated:
        return "GitHub lists nothing there, but its list is not whole."
    return "Nothing is changed there."


def _file_diff(file: FileDiff) -> str:
    name = f"{file.previous_path} → {file.path}" if file.previous_path else file.path
    heading = f"=== {name} ({file.status}, +{file.additions} -{file.deletions})"
    return "\n".join(filter(None, [heading + (" [Cut]" if file.truncated else ""), file.patch]))
