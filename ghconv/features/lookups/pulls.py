"""These tools read pull requests and their diffs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ghconv.access.access import Access
from ghconv.access.provenance import Provenance
from ghconv.agent.guidance import meet_files
from ghconv.agent.pages import page_of
from ghconv.agent.tags import said_tag, tag
from ghconv.agent.tool import Classified, Number, Page, RepoName, tool
from ghconv.agent.turn import Turn, TurnState
from ghconv.domain.files import is_lock_file
from ghconv.domain.listings import Listing
from ghconv.domain.names import folders_of, meant_path, shown_name
from ghconv.domain.pulls import FileDiff, PullRequest
from ghconv.domain.threads import Repo, ThreadRef
from ghconv.event_loop import off_loop
from ghconv.github.arguments import file_path
from ghconv.text.marker import marker_in, unmarked
from ghconv.text.redaction import redact_lines
from ghconv.workspace import globs

_MOST_FILES, _MOST_CHARACTERS = 3000, 50_000_000  # GitHub lists no more files.
_LONGEST_LOCK_PATCH_IN_A_PROMPT = 2000  # Characters.


@dataclass(frozen=True)
class PinnedPull(TurnState):
    """Keeps a turn's tools at one commit of a pull request, whatever is pushed meanwhile."""

    ref: ThreadRef | None = None
    sha: str = ""
    files: tuple[FileDiff, ...] = ()
    """The diff at that commit."""
    without_patch: tuple[str, ...] = ()
    """The paths of the changed files that this diff lacks."""

    def is_for(self, ref: ThreadRef) -> bool:
        if self.ref is None:
            return False
        return self.ref.repo.lower() == ref.repo.lower() and self.ref.number == ref.number


@tool(visitors_too=True)
async def github_get_pull_request(turn: Turn, repo: RepoName = None, number: Number = None) -> Classified:
    """Read a pull request's title, state, branches, head commit and text."""
    place = await turn.readable(repo)
    issue = await turn.repos.issue(place, number)
    ref = ThreadRef(place.name, issue.number)
    pull = await turn.github.pull(ref)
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
    return await diff_tag(turn, await turn.readable(repo), number, turn.room, path, page)


async def diff_tag(
    turn: Turn, place: Repo, number: int | None, room: int, path: str = "", page: int | None = None
) -> Classified:
    """Shows a page of a diff. With no `page` it shows the start, for a prompt, which has another room."""
    ref, pull = await pull_of(turn, place, number)
    diff, path = await _diff_of(turn, ref), file_path(path)
    files = await off_loop(_files_at, path, diff.items)
    if page is None:
        files = [_without_a_long_lock_patch(file) for file in files]
    end, whole, met = (page or 1) * room, "", []
    for file in files:
        if len(whole) > end:
            break
        # Secrets go before the text is cut into pages, which could leave half of one on each.
        whole += await off_loop(redact_lines, _file_diff(file), turn.settings.secrets()) + "\n"
        if len(whole) > end - room:
            met.append(file.path)
    meet_files(turn, place, met)
    is_incomplete = diff.truncated and len(diff.items) != pull.changed_files
    text = page_of(whole, page or 1, room) or _why_empty(whole, is_incomplete)
    outside = await turn.trust(place).classify_code(pull)
    shown = tag("diff", text, name=ref, author=pull.author.login, outside=outside)
    if len(whole) > end and page:
        shown += f"\n[Cut: go on with page={page + 1}, or ask for one file or folder with `path`.]"
    elif len(whole) > end:
        shown += "\n[Cut: github_get_diff gives it all.]"
    elif is_incomplete:
        shown += "\n[Cut: GitHub does not list all the files. Read the commits with git_log and git_show.]"
    return Classified(shown, Provenance(outside))


async def pull_of(turn: Turn, repo: Repo, number: int | None) -> tuple[ThreadRef, PullRequest]:
    """Reads a pull request, by default the thread's own."""
    ref = ThreadRef(repo.name, (await turn.repos.issue(repo, number)).number)
    pull, pinned = await turn.github.pull(ref), turn.state(PinnedPull)
    return ref, replace(pull, head_sha=pinned.sha) if pinned.is_for(ref) else pull


async def own_pull(turn: Turn, repo: Repo) -> tuple[PullRequest, str | None] | None:
    """Returns the thread's pull request if it is in this repository, and why its code is outside text."""
    if not turn.repos.is_in_a_pull_of(repo):
        return None
    _, pull = await pull_of(turn, repo, None)
    return pull, await turn.trust(repo).classify_code(pull)


async def is_our_pull(access: Access, pull: PullRequest) -> bool:
    """Says whether ghconv opened a pull request. With a person's token, only the marker tells."""
    if not pull.author.is_same(await access.github.me()):
        return False
    return marker_in(pull.body) is not None or await access.bot.is_own_account(pull.author)


async def _diff_of(turn: Turn, ref: ThreadRef) -> Listing[FileDiff]:
    pinned = turn.state(PinnedPull)
    if pinned.is_for(ref) and not pinned.without_patch:
        return Listing(pinned.files)
    latest = await turn.github.diff(ref, max_files=_MOST_FILES, max_patch_chars=_MOST_CHARACTERS)
    if not pinned.is_for(ref) or (await turn.github.pull(ref)).head_sha == pinned.sha:
        return latest
    # GitHub has patches only for the latest commit.
    stubs = (
        FileDiff(path=path, status="changed", additions=0, deletions=0, patch="", truncated=True)
        for path in pinned.without_patch
    )
    return Listing((*pinned.files, *stubs), truncated=True)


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


def _without_a_long_lock_patch(file: FileDiff) -> FileDiff:
    """Spares each model call the hashes of an upgrade, which could also crowd out the code."""
    if is_lock_file(file.path) and len(file.patch) > _LONGEST_LOCK_PATCH_IN_A_PROMPT:
        return replace(file, patch="[A lock file. Its patch is in github_get_diff, with this `path`.]")
    return file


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
