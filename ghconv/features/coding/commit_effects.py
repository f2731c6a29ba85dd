"""Defines the effects that make commits. One goes on top of a later push, if that left its files alone."""

import base64
import json
import re
from collections.abc import Iterable, Sequence
from contextlib import aclosing
from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection, Text, cast

from ghconv.access.commits import BRANCH_PREFIX
from ghconv.db.database import Queries, reads
from ghconv.db.rows import find_effects
from ghconv.db.tables import effects
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import Code, DeniedError, GitHubError, WorkspaceError, if_found
from ghconv.domain.files import Commit, File, FileChange
from ghconv.domain.names import folders_of
from ghconv.domain.operations import Keyed, Mask, Operation, Preview
from ghconv.domain.runs import Check, Run
from ghconv.domain.threads import Repo
from ghconv.engine.effects import effect_with_key
from ghconv.engine.kinds import Sendable, SendContext
from ghconv.git.program import GitError
from ghconv.git.trees import NOT_SHOWN, Trees
from ghconv.github import GitHub
from ghconv.text.evidence import check_text
from ghconv.text.marker import digest
from ghconv.workspace.workspace import Workspace

_CHANGED = (
    "{path} was changed on {branch} since this was asked for, and this commit could undo that change. "
    "Ask for it again"
)
_FROM_A_FORK = "start is on no branch here, so the diff shows all that this brings in since {base}"
_UNSIGNED = (
    "GitHub signs a token's commit only if it has no script or link. A rule on signatures will block it"
)


@dataclass(frozen=True, kw_only=True)
class BranchCommit(Sendable):
    """Holds what both kinds of commit have in common."""

    NOUN = "commit"
    branch: str
    start: str
    """The branch's head when this was asked for, or the commit at which it begins if it is new."""
    exists: bool
    message: str
    co_author: str | None

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        if await context.github.branch_head(self.repo, self.branch):
            for commit in await context.github.commits(self.repo, self.branch):
                if trailer_of(effect) in commit.message:
                    return self._outcome(commit)
        return None

    def _about(self) -> list[tuple[str, object]]:
        return [
            ("repo", self.repo),
            ("branch", f"{self.branch} ({'which exists, and keeps its commits' if self.exists else 'new'})"),
            ("start", self.start),
            ("message", self.message),
            ("co_author", self.co_author),
        ]

    async def _parent(self, github: GitHub) -> str:
        head = await github.branch_head(self.repo, self.branch)
        if head is None and self.exists:
            raise DeniedError(f"{self.branch} was deleted since this was asked for. Ask for it again")
        return head or self.start

    async def _commit(
        self, effect: Effect, github: GitHub, parent: str, changes: Sequence[FileChange]
    ) -> str:
        message = f"{self.message}\n\n{trailer_of(effect)}"
        if self.co_author:
            message += f"\nCo-authored-by: {self.co_author}"
        made = await github.commit(
            self.repo, branch=self.branch, parent=parent, message=message, changes=changes
        )
        return self._outcome(made)

    def _outcome(self, made: Commit) -> str:
        return made.url or made.sha


@dataclass(frozen=True, kw_only=True)
class TreeCommit(BranchCommit):
    """Commits a work tree's changes."""

    KIND, KEYED = "TreeCommit", ("repo", "branch", "message", "co_author", "start", "tree", "check_command")
    NOT_MASKED = ("branch", "start", "co_author", "tree", "diff_from")
    # A commit that took another's place was asked for after the pull request or the reply that needs it.
    GOES_FIRST = True
    tree: str
    """Git's id for all the files as they are to be. The approval and the check are bound to it."""
    patch: str
    """The exact changes that make this tree of `start`, in base64."""
    files: tuple[str, ...]
    diff: str
    """The changes as a person is shown them, along with `files`."""
    diff_from: str | None
    """If `start` is on no branch, the diff begins at this earlier commit, which is."""
    check: Run | None
    unsigned: bool
    was_tried: bool = False
    """Says that the agent has run something on these files in its own copy, which is no check."""

    @property
    def check_command(self) -> str | None:
        return self.check.command if self.check else None

    def evidence(self, what: str) -> str:
        """Says what was run on its files. `what` names them, as in "this commit"."""
        return check_text(Check(run=self.check) if self.check else None, what, was_tried=self.was_tried)

    def preview(self) -> Preview:
        fields = [
            *self._about(),
            ("files", ", ".join(self.files)),
            ("binary files, whose content is not shown", self.diff.split("\n").count(NOT_SHOWN) or None),
            ("fork", _FROM_A_FORK.format(base=self.diff_from[:7]) if self.diff_from else None),
            ("unsigned", _UNSIGNED if self.unsigned else None),
        ]
        return Preview(fields, self.diff, self.evidence("these files"))

    def as_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "patch"}

    @classmethod
    def masked(cls, arguments: dict[str, Any], mask: Mask) -> dict[str, Any]:
        texts = {name: value for name, value in arguments.items() if name not in ("patch", "diff")}
        patch = mask.patch(base64.b64decode(arguments["patch"]).decode(errors="surrogateescape"))
        patches = {
            "patch": base64.b64encode(patch.encode(errors="surrogateescape")).decode(),
            "diff": mask.patch(arguments["diff"]),
        }
        return arguments | super().masked(texts, mask) | patches

    async def send(self, effect: Effect, context: SendContext) -> str:
        github = context.github
        repo, parent = await github.repo(self.repo), await self._parent(github)
        await self._check_branch(github, repo, parent)
        workspace = Workspace(live=context.live, github=github, database=context.database)
        async with aclosing(workspace):
            try:
                changes = await self._changes(workspace, repo, parent)
            except (WorkspaceError, OSError) as error:
                if isinstance(error, GitError):
                    await workspace.recover_from(error)
                raise GitHubError(Code.UNAVAILABLE, f"The commit cannot be made ready: {error}.") from None
        return await self._commit(effect, github, parent, changes)

    async def _check_branch(self, github: GitHub, repo: Repo, parent: str) -> None:
        """Raises if the branch is no longer what the approval took it for."""
        if not self.exists and parent != self.start:
            raise DeniedError(
                f"{self.branch} was made by other work since this was asked for. Ask for it again"
            )
        if self.branch == repo.default_branch or await github.is_protected(self.repo, self.branch):
            raise DeniedError(f"{self.branch} has become protected, or the default branch")
        if not self.branch.startswith(BRANCH_PREFIX):
            pull = await github.pull_from(self.repo, self.branch)
            if pull and pull.state != "open":
                raise DeniedError(f"the pull request was {pull.state} since this was asked for")

    async def _changes(self, workspace: Workspace, repo: Repo, parent: str) -> list[FileChange]:
        mirror = workspace.origins(repo).mirror
        await mirror.require(self.start)
        await mirror.require(parent)
        async with workspace.disk.scratch() as folder:
            trees = Trees(mirror.git, folder)
            if await trees.patched(self.start, base64.b64decode(self.patch)) != self.tree:
                raise DeniedError("its changes no longer give the files that were shown. Ask for it again")
            ours, theirs = await trees.changes(self.start, self.tree), await trees.changes(self.start, parent)
            if path := first_clash([change.path for change in ours], {change.path for change in theirs}):
                raise DeniedError(_CHANGED.format(path=path, branch=self.branch))
            contents = await trees.contents(change.new for change in ours)
        written = [FileChange(c.path, _text_if_possible(contents[c.new]), c.new.mode) for c in ours if c.new]
        return written + [FileChange(change.path, None) for change in ours if not change.new]

    def _outcome(self, made: Commit) -> str:
        remarks = []
        if self.check and made.tree not in ("", self.tree):
            remarks.append("it is on top of a later push, which its check did not see")
        if not (made.signed or self.unsigned):
            remarks.append("it is not signed")
        address = super()._outcome(made)
        return f"{address} ({'; '.join(remarks)})" if remarks else address


def first_clash(ours: Iterable[str], theirs: set[str]) -> str | None:
    """Returns one of our paths that they changed, or where one side has a file and the other a folder."""
    taken = theirs.union(*map(folders_of, theirs))
    return next((path for path in ours if path in taken or theirs.intersection(folders_of(path))), None)


def _text_if_possible(content: bytes) -> str | bytes:
    """Returns a file as text if it is any. Text goes with its tree, while other bytes take a request each."""
    text = content.decode(errors="replace")
    return text if text.encode() == content and "\0" not in text else content


@dataclass(frozen=True, kw_only=True)
class Edit(Keyed):
    """Holds one change in a `NewCommit`.

    `content` is the whole file, or with `old` what takes that text's place. With neither, it is deleted.
    """

    KIND, KEYED = "Edit", ("path", "old", "content")
    path: str
    old: str | None = None
    content: str | None = None

    def previewed(self) -> list[tuple[str, object]]:
        if self.old is not None:
            return [("edit", self.path), ("  old", self.old), ("  new", self.content or "")]
        return [("delete" if self.content is None else "write", self.path), ("  content", self.content)]

    def applied_to(self, text: str) -> str | None:
        if self.old is None:
            return self.content
        old, new = self.old, self.content or ""
        if "\r\n" in text and old not in text:
            old, new = (re.sub(r"\r?\n", "\r\n", each) for each in (old, new))
        if text.count(old) != 1:
            raise DeniedError(
                f"the text that it replaces does not occur once in {self.path}. Ask for it again"
            )
        return text.replace(old, new)


@dataclass(frozen=True, kw_only=True)
class NewCommit(BranchCommit):
    """Commits a list of edits. No tool asks for one, but the store of an earlier release can hold it."""

    # `start` and `exists` are left out, since the branch can move while a turn is resumed.
    KIND, KEYED = "NewCommit", ("repo", "branch", "message", "co_author", "changes")
    NOT_MASKED = ("branch", "start", "co_author")
    changes: tuple[Edit, ...]

    def preview(self) -> Preview:
        return Preview([*self._about(), *(field for edit in self.changes for field in edit.previewed())])

    async def send(self, effect: Effect, context: SendContext) -> str:
        github = context.github
        parent, files = await self._parent(github), await self._files_at(self.start, github)
        if parent != self.start:
            for path, file in (await self._files_at(parent, github)).items():
                # A file that cannot be read as text cannot be shown to be the same.
                if file != files[path] or (file and (file.kind != "text" or file.truncated)):
                    raise DeniedError(_CHANGED.format(path=path, branch=self.branch))
        texts = {path: file.text if file else None for path, file in files.items()}
        for edit in self.changes:
            texts[edit.path] = edit.applied_to(texts[edit.path] or "")
        return await self._commit(effect, github, parent, [FileChange(*each) for each in texts.items()])

    async def _files_at(self, sha: str, github: GitHub) -> dict[str, File | None]:
        files: dict[str, File | None] = dict.fromkeys(edit.path for edit in self.changes)
        for path in files:
            with if_found():
                files[path] = await github.file(self.repo, path, sha)
        return files


def is_commit_to(operation: Operation, repo: str, branch: str) -> bool:
    return isinstance(operation, BranchCommit) and (operation.repo, operation.branch) == (repo, branch)


def trailer_of(effect: Effect) -> str:
    """Returns the line in a commit's message by which it is known as this effect's."""
    return f"Ghconv-Effect: {digest(effect.key)}"


class StoredCommits(Queries):
    @reads
    def to_branch(self, db: Connection, repo: str, branch: str) -> list[Effect]:
        """Returns the commits that were asked for on a branch, in any thread, oldest first."""
        return _commits_to(db, repo, branch)

    @reads
    def is_made(self, db: Connection, key: str) -> bool:
        """Says whether a commit was made, or else the one that took its place."""
        first = effect_with_key(db, key)
        if first is None or not isinstance(first.operation, TreeCommit):
            return False
        asked = _commits_to(db, first.operation.repo, first.operation.branch)
        for effect in asked[asked.index(first) :]:
            if effect.thread_id == first.thread_id and effect.state is not EffectState.REPLACED:
                return effect.state is EffectState.DONE
        return False


def _commits_to(db: Connection, repo: str, branch: str) -> list[Effect]:
    # PostgreSQL reads no field of JSON that has a NUL anywhere, as a diff can. So the text is searched.
    stored = cast(effects.c.arguments, Text)
    has_names = [stored.contains(json.dumps(name), autoescape=True) for name in (repo, branch)]
    found = find_effects(db, effects.c.kind == TreeCommit.KIND, *has_names)
    return [effect for effect in found if is_commit_to(effect.operation, repo, branch)]
