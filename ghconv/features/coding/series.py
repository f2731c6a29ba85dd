"""Defines the effect that pushes a series of commits. It goes on top of a push that left its files alone."""

import json
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import asdict, dataclass, replace
from typing import Any

from sqlalchemy import Connection, Text, cast

from ghconv.access.commits import with_trailers
from ghconv.access.provenance import OwnWork
from ghconv.db.database import Queries, reads
from ghconv.db.rows import find_effects
from ghconv.db.tables import effects
from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import Code, DeniedError, GitHubError, WorkspaceError
from ghconv.domain.files import PLAIN, Commit, LocalCommit
from ghconv.domain.names import shown_name
from ghconv.domain.operations import Mask, Operation, Preview
from ghconv.domain.series import OWN_PREFIX, merge_in
from ghconv.domain.threads import Repo
from ghconv.engine.effects import effect_with_key
from ghconv.engine.kinds import Sendable, SendContext
from ghconv.features.coding.planned import (
    Edit,
    PlannedCommit,
    masked_stored_patch,
    tree_as_shown,
    unshown_files,
)
from ghconv.git.program import GitError
from ghconv.git.trees import Trees, clashes
from ghconv.github import GitHub
from ghconv.text.marker import trailers_for
from ghconv.workspace.mirror import Mirror
from ghconv.workspace.workspace import Workspace

_CHANGED = (
    "{path} was changed on {branch} since this was asked for, and this commit could undo that change. "
    "Ask for it again"
)
_FROM_A_FORK = "start is on no branch here, so the diff shows all that this brings in since {base}"
_UNSIGNED = (
    "the forge signs a token's commits only if each writes plain files, and no script or link. A rule on "
    "signatures will block it"
)
_UNSIGNED_MERGE = "the forge signs no merge that a token makes. A rule on signatures will block it"
_TEXTS = ("message", "files", "check", "conflicts", "edits")
"""The fields of a commit, besides its patch and its diff, that can repeat what someone wrote."""


@dataclass(frozen=True, kw_only=True)
class Series(Sendable):
    """Pushes one or more commits to a branch."""

    KIND, KEYED = "Series", ("repo", "branch", "start", "commits")
    NOUN = "commit"
    # A series that took another's place was asked for after the pull request or the reply that needs it.
    GOES_FIRST = True
    branch: str
    start: str
    """The branch's head when this was asked for, or the commit at which it begins if it is new."""
    exists: bool
    commits: tuple[PlannedCommit, ...]
    diff_from: str | None = None
    """If `start` is on no branch, the first diff begins at this other commit, which is."""
    unsigned: bool = False
    base: str | None = None
    """The branch from which the work began, if this makes a new one."""
    brings_outside_code: bool = False
    """Says that it merges or picks code that is outside text."""
    begins_on_outside_code: bool = False
    """Says that it makes a new branch from code that is outside text."""
    follows_outside_text: bool = False
    """Says that its session had read outside text."""

    # How it is shown and stored

    @property
    def shows_every_byte(self) -> bool:
        """Whether its preview has all the outside text that it brings. A merge also brings its history."""
        if (
            self.diff_from
            or self.begins_on_outside_code
            or (self.brings_outside_code and merge_in(self.commits))
        ):
            return False
        return not any(count for each in self.commits for _, count in unshown_files(each.diff))

    def preview(self) -> Preview:
        place = [
            ("repo", self.repo),
            ("branch", f"{self.branch} ({'which exists, and keeps its commits' if self.exists else 'new'})"),
            ("start", f"{self.start} (from {self.base})" if self.base and not self.diff_from else self.start),
        ]
        why_unsigned = _UNSIGNED_MERGE if merge_in(self.commits) else _UNSIGNED
        warnings = [
            ("fork", _FROM_A_FORK.format(base=self.diff_from[:7]) if self.diff_from else None),
            ("unsigned", why_unsigned if self.unsigned else None),
        ]
        parts = [commit.preview() for commit in self.commits]
        if len(parts) == 1:
            return replace(parts[0], fields=[*place, *parts[0].fields, *warnings])
        numbered = [
            replace(part, fields=[("commit", f"{number} of {len(parts)}"), *part.fields])
            for number, part in enumerate(parts, 1)
        ]
        return Preview([*place, ("commits", len(parts)), *warnings], parts=numbered)

    def as_json(self) -> dict[str, Any]:
        """Returns its fields and its last commit's. `files` and `diff` are those of all its commits."""
        commits = [_as_json(commit) for commit in self.commits]
        files = list(dict.fromkeys(file for commit in self.commits for file in commit.files))
        whole = {"commits": commits, "files": files, "diff": "".join(each.diff for each in self.commits)}
        return asdict(self) | commits[-1] | whole

    @classmethod
    def masked(cls, arguments: dict[str, Any], mask: Mask) -> dict[str, Any]:
        commits, has_lost_text = [], False
        for commit in arguments["commits"]:
            clean = _masked(commit, mask)
            if has_lost_text:  # Its diff can repeat an earlier commit's lines, among those it does not add.
                clean["diff"] = ""
            has_lost_text |= clean["patch"] != commit["patch"]
            commits.append(clean)
        return arguments | {"commits": commits}

    def trailers(self, effect: Effect) -> list[str]:
        return trailers_for(effect.key, len(self.commits))

    # How it is sent

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        if effect.sent_at:
            await context.github.remove_uploads(self.repo, self.branch)
        for commit in await context.once(_latest_commits, context.github, self.repo, self.branch):
            if self.trailers(effect)[-1] in commit.message:
                return self._outcome(commit)
        return None

    async def send(self, effect: Effect, context: SendContext) -> str:
        github = context.github
        # The head and the count come from one list, so a commit that arrives late is in both or in neither.
        latest = await context.once(_latest_commits, github, self.repo, self.branch)
        head, made = latest[0].sha if latest else None, self._count_made(effect, latest)
        repo = context.repo_as_read
        if repo is None or head:  # A branch that exists may have become the default one.
            repo = await github.repo(self.repo)
        workspace = Workspace(live=context.live, github=github, database=context.database)
        try:
            await self._check_branch(context, repo, head, made)
            await self._note_in(OwnWork(context.database), effect, repo)
            async with aclosing(workspace):
                return self._outcome(await self._push(effect, workspace, repo, head, made))
        except DeniedError as error:
            if not made:
                raise
            raise self._made_in_part(made, error) from None
        except GitHubError as error:
            if error.retryable or len(self.commits) == 1:
                raise
            if made := self._count_made(effect, await _latest_commits(github, self.repo, self.branch)):
                raise self._made_in_part(made, error) from None
            raise

    async def _note_in(self, own_work: OwnWork, effect: Effect, repo: Repo) -> None:
        """Records what the branch is about to get, since forgetting its thread deletes this effect."""
        if self.brings_outside_code:
            await own_work.note(repo, self.branch, outside=True)
        if self.follows_outside_text and not (effect.shown and self.shows_every_byte):
            await own_work.note_unshown(repo, self.branch)
        if not (effect.decided_by or self.branch.startswith(OWN_PREFIX)):
            await own_work.note_unseen_push(repo, self.branch)

    def _count_made(self, effect: Effect, latest: Sequence[Commit]) -> int:
        """Counts the commits that were made without the last. A forge that signs may take one at a time."""
        messages = "\n".join(commit.message for commit in latest)
        return sum(trailer in messages for trailer in self.trailers(effect)[:-1])

    def _made_in_part(self, made: int, error: Exception) -> DeniedError:
        return DeniedError(f"only {made} of its {len(self.commits)} commits were made: {error}")

    async def _check_branch(self, context: SendContext, repo: Repo, head: str | None, made: int) -> None:
        """Raises if the branch is no longer what the approval took it for."""
        github = context.github
        if head is None and self.exists:
            raise DeniedError(f"{self.branch} was deleted since this was asked for. Ask for it again")
        if not (self.exists or made) and head not in (None, self.start):
            raise DeniedError(
                f"{self.branch} was made by other work since this was asked for. Ask for it again"
            )
        if self.branch == repo.default_branch or (head and await github.is_protected(self.repo, self.branch)):
            raise DeniedError(f"{self.branch} has become protected, or the default branch")
        if not self.branch.startswith(context.live.for_repo(repo.name).branch_prefix):
            pull = await github.pull_from(self.repo, self.branch)
            if pull and pull.state != "open":
                raise DeniedError(f"the pull request was {pull.state} since this was asked for")

    async def _push(
        self, effect: Effect, workspace: Workspace, repo: Repo, head: str | None, made: int
    ) -> Commit:
        mirror, parent = workspace.origins(repo).mirror, head or self.start
        try:
            async with workspace.disk.scratch() as folder:
                await self._fetch(mirror, parent)
                if effect.waits_because:  # Any other has only just been judged.
                    await self._check_merge(workspace.github, mirror)
                    if head is None:
                        await self._check_start(workspace.github, mirror)
                trees = Trees(mirror.git, folder)
                planned = [self.start, *await self._trees(trees)]
                placed = await self._on_top(trees, parent, planned[made], planned[made + 1 :])
                rest = zip(self.commits[made:], self.trailers(effect)[made:], placed, strict=True)
                commits = [_to_push(commit, trailer, tree) for commit, trailer, tree in rest]
                return await workspace.github.push(
                    self.repo,
                    branch=self.branch,
                    parent=parent,
                    exists=head is not None,
                    commits=commits,
                    source=trees.git,
                )
        except (WorkspaceError, OSError) as error:
            if isinstance(error, GitError):
                await workspace.recover_from(error)
            raise GitHubError(Code.UNAVAILABLE, f"The commit cannot be made ready: {error}.") from None

    async def _fetch(self, mirror: Mirror, parent: str) -> None:
        await mirror.require(self.start)
        await mirror.require(parent)
        if merge := merge_in(self.commits):
            await mirror.require(merge.commit)
            await mirror.require(merge.fork_point)
            if parent != self.start and not await mirror.is_in(self.start, parent):
                raise DeniedError(
                    f"{self.branch} was force-pushed since this merge was made. Ask for it again"
                )

    async def _check_start(self, github: GitHub, mirror: Mirror) -> None:
        """Raises if a new branch would bring back commits that were purged since it was asked for."""
        if self.diff_from or mirror.is_shallow:
            return
        if self.base and await github.branch_head(self.repo, self.base) == self.start:
            return
        await mirror.fetch_branches()
        if not await mirror.is_in(self.start, "--branches", "--tags"):
            raise DeniedError("the commit at which it begins is on no branch now. Ask for it again")

    async def _check_merge(self, github: GitHub, mirror: Mirror) -> None:
        """Raises if what the approval left out, as being the base's, is not the base's any more."""
        for commit in self.commits:
            if commit.merge and commit.merged_base:
                pull = await github.pull_from(self.repo, self.branch)
                base = pull.base if pull and pull.state == "open" else commit.merged_base
                await mirror.fetch_branches()
                if not await mirror.is_in(commit.merge.commit, f"refs/heads/{base}"):
                    raise DeniedError(f"its base, {base}, does not have what it merges now. Ask for it again")

    async def _trees(self, trees: Trees) -> list[str]:
        """Makes each commit's files again from what is stored, and makes sure that they were those shown."""
        found = []
        for count, commit in enumerate(self.commits, 1):
            if commit.edits:
                found.append(await _edited(trees, self.start, commit.edits))
            else:
                merge = merge_in(self.commits[:count])
                found.append(await tree_as_shown(trees, self.start, merge, commit.patch, commit.tree))
        return found

    async def _on_top(self, trees: Trees, parent: str, since: str, planned: Sequence[str]) -> Sequence[str]:
        """Adds to each tree what others have pushed, or raises if that has touched one of our files."""
        theirs = {change.path: change.new for change in await trees.changes(since, parent)}
        if not theirs:
            return planned
        for tree in planned:
            if paths := clashes([change.path for change in await trees.changes(since, tree)], set(theirs)):
                raise DeniedError(_CHANGED.format(path=shown_name(paths[0]), branch=self.branch))
        return [await trees.with_entries(tree, theirs) for tree in planned]

    def _outcome(self, made: Commit) -> str:
        remarks = [f"the last of {len(self.commits)} commits"] if len(self.commits) > 1 else []
        if any(commit.check for commit in self.commits) and made.tree not in ("", self.commits[-1].tree):
            remarks.append("it is on top of a later push, which its check did not see")
        if not (made.signed or self.unsigned):
            remarks.append("it is not signed")
        address = made.url or made.sha
        return f"{address} ({'; '.join(remarks)})" if remarks else address


async def _latest_commits(github: GitHub, repo: str, branch: str) -> Sequence[Commit]:
    """Lists a branch's commits from its head on, or none if there is no such branch."""
    if await github.branch_head(repo, branch) is None:  # The list would take a tag of that name as well.
        return ()
    return await github.commits(repo, branch)


def _to_push(commit: PlannedCommit, trailer: str, tree: str) -> LocalCommit:
    trailers = [trailer, f"Co-authored-by: {commit.co_author}"] if commit.co_author else [trailer]
    return LocalCommit(with_trailers(commit.message, trailers), tree, commit.merged)


async def _edited(trees: Trees, tree: str, edits: Sequence[Edit]) -> str:
    for edit in edits:
        old = (await trees.entries(tree, edit.path)).get(edit.path)
        if old and not old.is_file:
            raise DeniedError(f"{shown_name(edit.path)} is not a file. Ask for it again")
        content = (await trees.contents([old]))[old] if old else b""
        text = edit.applied_to(content.decode(errors="surrogateescape"))
        new = None
        if text is not None:
            new = await trees.add(text.encode(errors="surrogateescape"), old.mode if old else PLAIN)
        tree = await trees.with_entries(tree, {edit.path: new})
    return tree


def _as_json(commit: PlannedCommit) -> dict[str, Any]:
    """Returns a commit as `--json` prints it. `check` has the fields of its run on the commit itself."""
    fields = {name: value for name, value in asdict(commit).items() if name not in ("patch", "edits")}
    if check := fields["check"]:
        fields["check"] = check.pop("run") | check
    return fields | {"changes": [asdict(edit) for edit in commit.edits]} if commit.edits else fields


def _masked(commit: dict[str, Any], mask: Mask) -> dict[str, Any]:
    texts = {name: mask.value(commit[name]) for name in _TEXTS if name in commit}
    patches = {"patch": masked_stored_patch(commit["patch"], mask), "diff": mask.patch(commit["diff"])}
    return commit | texts | patches


def is_series_to(operation: Operation, repo: str, branch: str) -> bool:
    return isinstance(operation, Series) and (operation.repo, operation.branch) == (repo, branch)


class StoredSeries(Queries):
    @reads
    def to_branch(self, db: Connection, repo: str, branch: str) -> list[Effect]:
        """Returns the series that were asked for on a branch, in any thread, oldest first."""
        return _series_to(db, repo, branch)

    @reads
    def base_of(self, db: Connection, repo: str, branch: str) -> str | None:
        """Returns the branch from which ghconv last made this one, or is about to."""
        for effect in reversed(_series_to(db, repo, branch)):
            series, counts = effect.operation, effect.state is EffectState.DONE or not effect.state.settled
            if counts and isinstance(series, Series) and not series.exists:
                return series.base
        return None

    @reads
    def is_made(self, db: Connection, key: str) -> bool:
        """Says whether a series was made, or else the one that took its place."""
        first = effect_with_key(db, key)
        if first is None or not isinstance(first.operation, Series):
            return False
        asked = _series_to(db, first.operation.repo, first.operation.branch)
        for effect in asked[asked.index(first) :]:
            if effect.thread_id == first.thread_id and effect.state is not EffectState.REPLACED:
                return effect.state is EffectState.DONE
        return False


def _series_to(db: Connection, repo: str, branch: str) -> list[Effect]:
    # PostgreSQL reads no field of JSON that has a NUL anywhere, as a diff can. So the text is searched.
    stored = cast(effects.c.arguments, Text)
    has_names = [stored.contains(json.dumps(name), autoescape=True) for name in (repo, branch)]
    found = find_effects(db, effects.c.kind == Series.KIND, *has_names)
    return [effect for effect in found if is_series_to(effect.operation, repo, branch)]
