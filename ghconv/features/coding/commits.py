"""This tool asks for a commit of the work tree's changes, once it has judged them and run their check."""

import base64
import re
from collections.abc import Collection, Sequence
from dataclasses import replace

from ghconv.access import commits
from ghconv.access.masks import has_a_mark
from ghconv.access.provenance import OwnWork, Provenance
from ghconv.agent.tool import RepoName, Write, tool
from ghconv.agent.turn import Turn
from ghconv.domain.effects import Effect, EffectState, effect_key
from ghconv.domain.errors import DeniedError
from ghconv.domain.files import LINK, PLAIN, SUBMODULE, as_text
from ghconv.domain.people import PrincipalKind
from ghconv.domain.threads import Repo
from ghconv.event_loop import off_loop
from ghconv.features.coding.commit_effects import TreeCommit, is_commit_to
from ghconv.features.coding.evidence import run_check
from ghconv.features.coding.files import OpenTree
from ghconv.features.coding.runs import named
from ghconv.features.lookups.pulls import own_pull
from ghconv.features.lookups.workspace import workspace_of
from ghconv.git.trees import Change
from ghconv.github.arguments import filled, git_ref
from ghconv.github.forges import Forge
from ghconv.github.keywords import without_closing
from ghconv.text.redaction import redact
from ghconv.text.safe_markdown import clean_plain
from ghconv.workspace.origins import Origin
from ghconv.workspace.worktree import CONFLICT


@tool(writes=True)
async def github_commit(
    turn: Turn, message: str, branch: str = "", check: str = "", repo: RepoName = None
) -> Write:
    """Commit all the work tree's changes to a branch ghconv/…, or by default to this pull request's own.

    `check` is your last run of the tests, in at most 20 lines. It is run on the result, and people see how it
    ended, pass or fail.
    """
    workspace_of(turn).look_again(await turn.repos.writable(repo))
    here = await OpenTree.of(turn, repo)
    asked = await turn.effects.with_key(here.done_before) if here.done_before else None
    if asked and asked.state not in (EffectState.FAILED, EffectState.REPLACED):
        return Write(asked.operation, waits_because=asked.waits_because)
    secrets = turn.settings.secrets()
    commits.check_command(check, secrets)
    words = commits.without_trailers(clean_plain(message, secrets))
    message = filled("message", without_closing(words, own_number(turn, here.repo)))
    branch = await _checked_branch(here, redact(branch, secrets))
    is_ours = branch.startswith(commits.BRANCH_PREFIX)
    commit = await _prepared(here, branch, message)
    ran, evidence = await run_check(here, await here.work.snapshot(), check) if check.strip() else (None, "")
    commit = replace(commit, check=ran.run if ran else None)

    if is_ours and (turn.provenance.outside or not commit.exists):
        await OwnWork(turn.database).note(here.repo, branch, outside=bool(turn.provenance.outside))
    key, waiting = effect_key(turn.key, commit), await waiting_commits(turn, here.repo.name, branch)
    earlier_key = here.work.saved.commit_key
    replaced = tuple(effect.id for effect in waiting if effect.key == earlier_key and effect.key != key)
    await here.work.note_commit(key, {turn.call: key})
    workspace_of(turn).look_again(here.repo)
    remark = f" It changes: {named(commit.files)}."
    if replaced:
        remark += " It takes the place of the commit that waited."
    return Write(commit, remark + evidence, waits_because=_why_it_waits(commit), replaces=replaced)


def _why_it_waits(commit: TreeCommit) -> str | None:
    """Returns the reason why a commit needs approval, whatever the guardrails allow."""
    if not commit.branch.startswith(commits.BRANCH_PREFIX):
        return "the branch is a person's"
    if commit.diff_from:
        return "it brings code from a fork to a branch of this repository"
    return None


async def _prepared(here: OpenTree, branch: str, message: str) -> TreeCommit:
    """Returns the commit without its check, or raises if it may not be made."""
    turn, work, secrets = here.turn, here.work, here.turn.settings.secrets()
    if (head := await work.origins.branch(branch)) and work.has_changes:
        await _move_onto(here, head, branch)
    changes = await _checked_changes(here)
    fork_base = None if head else await _fork_base(here)
    trees, tree, since = await here.trees(), await work.tree(), fork_base or work.origin.commit
    is_signed = turn.github.signs_all_commits() or all(map(_is_plain, changes))
    return TreeCommit(
        repo=here.repo.name,
        branch=branch,
        start=work.origin.commit,
        exists=head is not None,
        message=message,
        co_author=_co_author(turn),
        tree=tree,
        patch=base64.b64encode(work.saved.patch).decode(),
        files=tuple(redact(str(each), secrets) for each in await trees.changes(since, tree, find_moves=True)),
        diff=await off_loop(commits.masked_diff, await trees.diff(since, tree), secrets),
        diff_from=fork_base,
        check=None,
        was_tried=bool(work.saved.trail and work.saved.trail.runs),
        unsigned=turn.forge.commits_modes and not is_signed,
    )


async def waiting_commits(turn: Turn, repo: str, branch: str) -> list[Effect]:
    """Returns the session's commits to a branch that wait, or are on their way."""
    unsettled = await turn.effects.unsettled(turn.session.thread_id)
    return [effect for effect in unsettled if is_commit_to(effect.operation, repo, branch)]


def own_number(turn: Turn, target: Repo) -> int | None:
    """Returns the number that a line such as `Fixes #12` may name. Merging closes no discussion."""
    thread = turn.thread
    if thread and thread.repo.id == target.id and thread.kind.is_closed_by_a_merge:
        return thread.number
    return None


async def _checked_branch(here: OpenTree, asked: str) -> str:
    """Returns the branch that is meant, or raises if nothing may be committed there."""
    pull, _ = await own_pull(here.turn, here.repo) or (None, None)
    branch = asked or (pull.head if pull else "")
    commits.check_branch(git_ref(branch) if branch else "", here.repo.default_branch, pull)
    if await here.work.origins.branch(branch):
        if await here.turn.github.is_protected(here.repo.name, branch):
            raise DeniedError(f"{branch} is protected. Commit to a new branch named {commits.BRANCH_PREFIX}…")
    elif not branch.startswith(commits.BRANCH_PREFIX):
        raise DeniedError(f"{branch} was deleted")
    return branch


async def _move_onto(here: OpenTree, head: Origin, branch: str) -> None:
    """Moves the changes onto the branch, since the diff and the check must be of what it will hold."""
    await here.turn.record(Provenance(head.outside))
    if head.commit != here.work.origin.commit and not await here.work.move_onto(head, branch):
        raise DeniedError(CONFLICT.format(name=branch))


async def _checked_changes(here: OpenTree) -> list[Change]:
    """Returns the changes, or raises. A command can have written what the file tools would refuse."""
    if not here.work.has_changes:
        raise DeniedError("this commit would change nothing. Change the work tree first, with edit_file")
    changes = await here.work.changes()
    _check_paths(changes)
    for change in changes:
        if why := why_refused(change, here.turn.forge, here.turn.settings.secrets()):
            raise DeniedError(why)
    await _check_texts(here, changes)
    return changes


def why_refused(change: Change, forge: Forge, secrets: Collection[str]) -> str | None:
    """Says why a change cannot be committed, going by its name and its kind of file."""
    if change.new and redact(change.path, secrets) != change.path:
        return f"the name {change.path} holds a secret, or what looks like one. Move that file"
    if why := change.why_not_committable:
        return f"{why}. Undo that change with run"
    if any(entry and entry.mode == SUBMODULE for entry in (change.old, change.new)):
        return f"{change.old_path} is a submodule, which cannot be changed"
    if _sets_a_mode(change) and not forge.commits_modes:
        return (
            f"{change.path} is a link, a new executable or has a new mode, and {forge.name} "
            "takes no such commit. Undo that, or write it as a plain file and say so in your answer"
        )
    return None


async def _check_texts(here: OpenTree, changes: Sequence[Change]) -> None:
    """Raises if a file gains a secret or a mask. Text can move, so a mask may stand for another file's."""
    trees, secrets = await here.trees(), here.turn.settings.secrets()
    contents = await trees.contents(entry for c in changes if c.new for entry in (c.old, c.new))
    texts = {entry: as_text(content) for entry, content in contents.items()}
    before = []
    if await off_loop(lambda: any(has_a_mark(texts[c.new]) for c in changes if c.new)):
        before = [*map(as_text, (await trees.contents(change.old for change in changes)).values())]
    for change in changes:
        if change.new:
            old = texts[change.old] if change.old else ""
            await off_loop(commits.check_text, change.path, old, texts[change.new], secrets, before)


def _check_paths(changes: Sequence[Change]) -> None:
    for change in changes:
        commits.check_path(change.old_path)
        commits.check_path(change.path)


async def _fork_base(here: OpenTree) -> str | None:
    """Returns the commit from which all must be shown, if the work tree's own is on no branch here."""
    origins, start = here.work.origins, here.work.origin.commit
    if start == (default := await origins.default_branch()).commit:
        return None
    if origins.mirror.is_shallow and here.work.origin.branch:
        return None  # Without the history, it is enough that the work tree began on a branch.
    await origins.mirror.fetch_branches()
    if await origins.mirror.is_in(start, "--branches"):
        return None
    found = await own_pull(here.turn, here.repo)
    target = await origins.branch(found[0].base) if found else None
    base = await origins.mirror.merge_base((target or default).commit, start)
    try:
        _check_paths(await (await here.trees()).changes(base, await here.work.tree()))
    except DeniedError as error:
        raise DeniedError(f"this would bring the fork's changes along, and {error}") from None
    return base


def _sets_a_mode(change: Change) -> bool:
    before = change.old.mode if change.old else PLAIN
    return change.new is not None and (change.new.mode != before or before == LINK)


def _is_plain(change: Change) -> bool:
    return change.new is None or all(entry.mode == PLAIN for entry in (change.old, change.new) if entry)


def _co_author(turn: Turn) -> str | None:
    asker = turn.principal.account
    if turn.principal.kind is not PrincipalKind.PERSON:
        return None
    name, email = asker.login, turn.forge.hidden_address(asker)
    if member := next((each for each in turn.settings.members if asker.is_called(each.github)), None):
        name, email = member.name or name, member.email or email
    name = re.sub(r"[<>\s]+", " ", name)
    return f"{name} <{email}>"
