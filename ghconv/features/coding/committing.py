"""Writes a commit to GitHub: on top of what was pushed meanwhile, if that left its files alone."""

import base64
import re
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from ghconv.access.commits import BRANCH_PREFIX
from ghconv.db.database import Database
from ghconv.domain.effects import Effect
from ghconv.domain.errors import Code, DeniedError, GitHubError, WorkspaceError, if_found
from ghconv.domain.files import Commit, File, FileChange
from ghconv.domain.operations import BranchCommit, Edit, NewCommit, TreeCommit
from ghconv.domain.threads import Repo
from ghconv.github import GitHub
from ghconv.settings import LiveSettings
from ghconv.text.marker import digest
from ghconv.workspace.git import GitError
from ghconv.workspace.trees import Trees
from ghconv.workspace.workspace import Workspace

_CHANGED = (
    "{path} was changed on {branch} since this was asked for, and this commit could undo that change. "
    "Ask for it again"
)


@dataclass(frozen=True)
class _CommitSender:
    github: GitHub

    async def look(self, effect: Effect, asked: BranchCommit) -> str | None:
        exists = await self.github.branch_head(asked.repo, asked.branch)
        commits = await self.github.commits(asked.repo, asked.branch) if exists else ()
        return next(
            (_outcome(commit, asked) for commit in commits if trailer_of(effect) in commit.message), None
        )

    async def _parent(self, asked: BranchCommit) -> str:
        head = await self.github.branch_head(asked.repo, asked.branch)
        if head is None and asked.exists:
            raise DeniedError(f"{asked.branch} was deleted since this was asked for. Ask for it again")
        return head or asked.start

    async def _commit(
        self, effect: Effect, asked: BranchCommit, parent: str, changes: Sequence[FileChange]
    ) -> str:
        trailers = [trailer_of(effect), *([f"Co-authored-by: {asked.co_author}"] if asked.co_author else [])]
        message = "\n".join([asked.message, "", *trailers])
        made = await self.github.commit(
            asked.repo, branch=asked.branch, parent=parent, message=message, changes=changes
        )
        return _outcome(made, asked)


@dataclass(frozen=True)
class TreeCommitSender(_CommitSender):
    live: LiveSettings
    database: Database

    async def write(self, effect: Effect, asked: TreeCommit) -> str:
        repo, parent = await self.github.repo(asked.repo), await self._parent(asked)
        await self._check_branch(asked, repo, parent)
        workspace = Workspace(live=self.live, github=self.github, database=self.database)
        async with aclosing(workspace):
            try:
                changes = await _changes(workspace, repo, asked, parent)
            except (WorkspaceError, OSError) as error:
                if isinstance(error, GitError):
                    await workspace.recover_from(error)
                raise GitHubError(Code.UNAVAILABLE, f"The commit cannot be made ready: {error}.") from None
        return await self._commit(effect, asked, parent, changes)

    async def _check_branch(self, asked: TreeCommit, repo: Repo, parent: str) -> None:
        """Raises if the branch is no longer what the approval took it for."""
        if not asked.exists and parent != asked.start:
            raise DeniedError(
                f"{asked.branch} was made by other work since this was asked for. Ask for it again"
            )
        if asked.branch == repo.default_branch or await self.github.is_protected(asked.repo, asked.branch):
            raise DeniedError(f"{asked.branch} has become protected, or the default branch")
        if not asked.branch.startswith(BRANCH_PREFIX):
            pull = await self.github.pull_from(asked.repo, asked.branch)
            if pull and pull.state != "open":
                raise DeniedError(f"the pull request was {pull.state} since this was asked for")


async def _changes(workspace: Workspace, repo: Repo, asked: TreeCommit, parent: str) -> list[FileChange]:
    mirror = workspace.origins(repo).mirror
    await mirror.require(asked.start)
    await mirror.require(parent)
    async with workspace.disk.scratch() as folder:
        trees = Trees(mirror.git, folder)
        if await trees.patched(asked.start, base64.b64decode(asked.patch)) != asked.tree:
            raise DeniedError("its changes no longer give the files that were shown. Ask for it again")
        ours, theirs = await trees.changes(asked.start, asked.tree), await trees.changes(asked.start, parent)
        if path := _touched([change.path for change in ours], {change.path for change in theirs}):
            raise DeniedError(_CHANGED.format(path=path, branch=asked.branch))
        contents = await trees.contents(change.new for change in ours)
    written = [FileChange(c.path, _text_if_possible(contents[c.new]), c.new.mode) for c in ours if c.new]
    return written + [FileChange(change.path, None) for change in ours if not change.new]


def _touched(ours: Iterable[str], theirs: set[str]) -> str | None:
    """Returns one of our paths that they changed, or where one side has a file and the other a folder."""

    def folders(path: str) -> set[str]:
        return {path[: slash.start()] for slash in re.finditer("/", path)}

    taken = theirs.union(*map(folders, theirs))
    return next((path for path in ours if path in taken or folders(path) & theirs), None)


def _text_if_possible(content: bytes) -> str | bytes:
    """Text goes to GitHub with its tree, while each file of other bytes takes a request of its own."""
    text = content.decode(errors="replace")
    return text if text.encode() == content and "\0" not in text else content


class EditCommitSender(_CommitSender):
    """Sends the commits that a store holds from before there were work trees."""

    async def write(self, effect: Effect, asked: NewCommit) -> str:
        parent, files = await self._parent(asked), await self._read(asked, asked.start)
        if parent != asked.start:
            for path, file in (await self._read(asked, parent)).items():
                # A file that cannot be read as text cannot be shown to be the same.
                if file != files[path] or (file and (file.kind != "text" or file.truncated)):
                    raise DeniedError(_CHANGED.format(path=path, branch=asked.branch))
        texts = {path: file.text if file else None for path, file in files.items()}
        for edit in asked.changes:
            texts[edit.path] = _edited(texts[edit.path] or "", edit)
        return await self._commit(effect, asked, parent, [FileChange(*each) for each in texts.items()])

    async def _read(self, asked: NewCommit, sha: str) -> dict[str, File | None]:
        files: dict[str, File | None] = dict.fromkeys(edit.path for edit in asked.changes)
        for path in files:
            with if_found():
                files[path] = await self.github.file(asked.repo, path, sha)
        return files


def _edited(text: str, edit: Edit) -> str | None:
    if edit.old is None:
        return edit.content
    old, new = edit.old, edit.content or ""
    if "\r\n" in text and old not in text:
        old, new = (re.sub(r"\r?\n", "\r\n", each) for each in (old, new))
    if text.count(old) != 1:
        raise DeniedError(f"the text that it replaces does not occur once in {edit.path}. Ask for it again")
    return text.replace(old, new)


def trailer_of(effect: Effect) -> str:
    """Returns the line in a commit's message by which it is known as this effect's."""
    return f"Ghconv-Effect: {digest(effect.key)}"


def _outcome(commit: Commit, asked: BranchCommit) -> str:
    remarks = []
    if isinstance(asked, TreeCommit) and asked.check and commit.tree not in ("", asked.tree):
        remarks.append("it is on top of a later push, which its check did not see")
    if isinstance(asked, TreeCommit) and not (commit.signed or asked.unsigned):
        remarks.append("it is not signed")
    return (commit.url or commit.sha) + (f" ({'; '.join(remarks)})" if remarks else "")
