"""These tools read pull requests and their diffs."""

from collections.abc import Sequence
from typing import Annotated, TypeAlias

from pydantic import Field

from ghconv.agent.pages import page_of
from ghconv.agent.tags import said_tag, tag
from ghconv.agent.tool import Classified, Number, RepoName, tool
from ghconv.agent.turn import Turn
from ghconv.domain.names import folders_of, meant_path, shown_name
from ghconv.domain.pulls import FileDiff
from ghconv.domain.threads import Repo, ThreadRef
from ghconv.github.arguments import file_path
from ghconv.offloading import off_loop
from ghconv.text.marker import unmarked
from ghconv.text.redaction import redact_lines
from ghconv.workspace import globs

_MOST_FILES, _MOST_CHARACTERS = 3000, 50_000_000  # GitHub lists no more files.
LineNumber: TypeAlias = Annotated[int | None, Field(ge=1)]
Ref: TypeAlias = str | None
Page: TypeAlias = Annotated[int, Field(ge=1)]
Skip: TypeAlias = Annotated[int, Field(ge=0)]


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
    turn: Turn, place: Repo, number: int | None, room: int, path: str = "", page: int | None = None
) -> str:
    """With no `page`, it gives the start for a prompt, whose room is not that of the tool's pages."""
    ref, pull = await turn.pull(place, number)
    diff, path = await turn.diff(ref, "", _MOST_FILES, _MOST_CHARACTERS), file_path(path)
    files = await off_loop(_files_at, path, diff.items)
    end, whole, met = (page or 1) * room, "", []
    for file in files:
        if len(whole) > end:
            break
        # Secrets go before the text is cut into pages, which could leave half of one on each.
        whole += await off_loop(redact_lines, _file_diff(file), turn.settings.secrets()) + "\n"
        if len(whole) > end - room:
            met.append(file.path)
    turn.meet(place, met)
    is_incomplete = diff.truncated and len(diff.items) != pull.changed_files
    text = page_of(whole, page or 1, room) or _why_empty(whole, is_incomplete)
    outside = await turn.mark_outside(await turn.code_is_outside(place, pull))
    shown = tag("diff", text, name=ref, author=pull.author.login, outside=outside)
    if len(whole) > end and page:
        shown += f"\n[Cut: go on with page={page + 1}, or ask for one file or folder with `path`.]"
    elif len(whole) > end:
        shown += "\n[Cut: github_get_diff gives it all.]"
    elif is_incomplete:
        shown += "\n[Cut: GitHub does not list all the files. Read the commits with git_log and git_show.]"
    return shown


def _files_at(given: str, files: Sequence[FileDiff]) -> list[FileDiff]:
    """Returns the files that a path or glob selects, by their new names or their old ones."""
    paths = [path for file in files for path in (file.path, file.previous_path) if path]
    known = {*paths, *(folder for path in paths for folder in folders_of(path))}
    if (meant := meant_path(given, known)) in known:
        selected = {path for path in paths if f"{path}/".startswith(f"{meant}/")}
    else:
        selected = globs.selects(meant, paths)
    return [file for file in files if file.path in selected or file.previous_path in selected]


def _why_empty(whole: str, is_incomplete: bool) -> str:
    if whole:
        return "The diff has no such page."
    if is_incomplete:
        return "GitHub lists nothing there, but its list is not whole."
    return "Nothing is changed there."


def _file_diff(file: FileDiff) -> str:
    name = " → ".join(shown_name(path) for path in (file.previous_path, file.path) if path)
    rows = [f"=== {name} ({file.status}, +{file.additions} -{file.deletions})", file.patch]
    if file.truncated:
        rows.append("[Cut: GitHub does not show this patch. Use github_get_file, or git_log and git_show.]")
    elif not file.patch and not file.previous_path:
        rows.append(
            "[GitHub shows no patch: the file is binary, empty or too large, or only its mode changes.]"
        )
    return "\n".join(filter(None, rows))
