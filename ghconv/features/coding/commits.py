"""This tool adds the work tree's changes to its series as a commit, and asks for that series to be pushed."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from functools import partial

from sqlalchemy import Connection

from ghconv.access import commits
from ghconv.access.provenance import OwnWork, Provenance
from ghconv.agent.mandate import Mandate
from ghconv.agent.tool import Classified, RepoName, Write, tool
from ghconv.agent.turn import Turn
from ghconv.domain.clock import now
from ghconv.domain.effects import Effect, EffectState, effect_key
from ghconv.domain.errors import DeniedError, PostponedError
from ghconv.domain.files import MEGABYTE
from ghconv.domain.people import PrincipalKind
from ghconv.domain.series import MOST_COMMITS, OWN_PREFIX, merge_in
from ghconv.domain.threads import Repo
from ghconv.engine.effects import effect_with_key
from ghconv.features.coding.bases import began_on
from ghconv.features.coding.committable import check_resolved
from ghconv.features.coding.files import OpenTree
from ghconv.features.coding.planned import PlannedCommit
from ghconv.features.coding.planning import Plan, Wish
from ghconv.features.coding.runs import named
from ghconv.features.coding.series import Series, StoredSeries, is_series_to
from ghconv.features.lookups.pulls import own_pull
from ghconv.features.lookups.workspace import workspace_of
from ghconv.github.arguments import filled, git_ref
from ghconv.github.keywords import without_closing
from ghconv.text.counts import first_few
from ghconv.text.redaction import redact
from ghconv.text.safe_markdown import clean_plain
from ghconv.workspace.origins import Origin
from ghconv.workspace.worktree import CONFLICT

_LARGEST_SERIES = 30 * MEGABYTE
_IN_A_LATER_SERIES = "It was asked for just before a restart, and a later call has added to it."


@tool(writes=True)
async def github_commit(
    turn: Turn,
    message: str,
    branch: str = "",
    amend: bool = False,
    check: str = "",
    tests: Sequence[str] = (),
    repo: RepoName = None,
) -> Write | Classified:
    """Commit your changes, by default to your last branch or this pull request's. `amend` replaces the last
    commit that waits. `check` is a test command, which spares you a `run`. It also runs on the parent, with
    only `tests`, your test files.
    """
    workspace_of(turn).look_again(await turn.repos.writable(repo))
    here = await OpenTree.of(turn, repo)
    asked = await turn.effects.with_key(here.done_before) if here.done_before else None
    if asked and asked.state is EffectState.REPLACED:
        return Classified(_IN_A_LATER_SERIES)
    if asked and asked.state is not EffectState.FAILED:
        assert isinstance(asked.operation, Series)
        return _as_write(
            asked.operation, "", asked.waits_because, wants_a_check=bool(check.strip()), has_news=True
        )
    secrets = turn.settings.secrets()
    commits.check_command(check, secrets)
    if tests and not check.strip():
        raise DeniedError("`tests` needs a `check` that runs them")
    words, dropped = commits.without_claims(clean_plain(message, secrets))
    message = filled("message", without_closing(words, own_number(turn, here.repo)))
    branch, head = await _checked_branch(here, redact(branch, secrets))
    waiting = await _waiting_series(here)
    kept = _kept_commits(waiting, branch, amend=amend)

    here = replace(here, work=here.work.draft())  # A refusal must change nothing.
    work = here.work
    await check_resolved(await here.trees(), await work.ground(), await work.tree(), work.saved.conflicts)
    plan = await _plan_on(here, head, branch, waiting, kept)
    wish = Wish(
        tree=await work.tree(),
        merge=None if merge_in(kept) else work.saved.merge,
        message=message,
        co_author=_co_author(turn),
        check=check,
        tests=tests,
        was_tried=bool(work.saved.trail and work.saved.trail.runs),
    )
    await plan.add(wish)
    series = await _series_of(plan, exists=head is not None)

    remark = _remark(series, amend=amend, dropped=dropped) + plan.told
    why = await _why_it_waits(plan, series, waiting if kept else None)
    write = _as_write(series, remark, why, wants_a_check=bool(check.strip()), has_news=bool(dropped))
    if head is None:
        write = replace(write, before_waiting=partial(_check_rulesets, here, branch))
    return await _stored_with_the_work_tree(here, write, series, in_place_of=waiting)


def _as_write(series: Series, remark: str, why: str | None, *, wants_a_check: bool, has_news: bool) -> Write:
    """A check that has not passed stops the response's later writes, whose words may say that it has."""
    check = series.commits[-1].check
    if check and not check.is_as_hoped:
        remark += "\nIf this commit waits for approval, `amend` can replace it."
    return Write(
        series,
        remark,
        waits_because=why,
        has_failed=wants_a_check and not (check and check.run.passed),
        has_news=has_news or bool(check and not check.is_as_hoped),
    )


async def _waiting_series(here: OpenTree) -> Effect | None:
    """Returns the work tree's series if it waits for approval. While it is being pushed, the turn waits."""
    key = here.work.saved.commit_key
    effect = await here.turn.effects.with_key(key) if key and here.work.waiting else None
    if effect and effect.state is not EffectState.WAITING:
        raise _held_up(effect)
    return effect


def _held_up(effect: Effect) -> PostponedError:
    soon = now() + timedelta(seconds=2)
    why = "the commits before this one were decided on just now"
    return PostponedError(why, max(effect.due_at or soon, soon), effect.tries.outage_since)


def _kept_commits(waiting: Effect | None, branch: str, *, amend: bool) -> Sequence[PlannedCommit]:
    """Returns the commits that wait, and that the new one is to follow."""
    if waiting is None:
        if amend:
            raise DeniedError("no commit waits, and one that is pushed is never rewritten. Leave out `amend`")
        return ()
    series = waiting.operation
    assert isinstance(series, Series)
    kept = series.commits[:-1] if amend else series.commits
    if branch != series.branch and (not amend or merge_in(kept)):
        raise DeniedError(
            f"your commits to {series.branch} wait, and this one would follow them. Leave out `branch` to "
            "add it there. Work for another branch begins with checkout"
        )
    if len(kept) >= MOST_COMMITS or sum(len(each.patch) + len(each.diff) for each in kept) > _LARGEST_SERIES:
        raise DeniedError("the series that waits can take no more commits. Use `amend`, or wait for approval")
    return kept


async def _plan_on(
    here: OpenTree, head: Origin | None, branch: str, waiting: Effect | None, kept: Sequence[PlannedCommit]
) -> Plan:
    """Begins a series at its branch's head, since each diff and check must be of what that will hold."""
    work, start = here.work, here.work.origin.commit
    if head:
        await here.turn.record(Provenance(head.outside))
    if head is None or head.commit == start:
        diff_from = waiting.operation.diff_from if waiting and isinstance(waiting.operation, Series) else None
        return Plan(here, branch, list(kept), diff_from if kept else None)
    trees = [await work.tree_after(kept[:count]) for count in range(1, len(kept) + 1)]
    if obstacle := await work.move_onto(head, branch):
        raise DeniedError(obstacle.format(name=branch))
    plan = Plan(here, branch)
    for commit, tree in zip(kept, trees, strict=True):
        moved = await (await here.trees()).carried_over(start, tree, head.commit)
        if moved is None or (commit.merge and not work.saved.merge):
            raise DeniedError(CONFLICT.format(name=branch))
        await plan.add(Wish.again(commit, moved))
    return plan


async def _series_of(plan: Plan, *, exists: bool) -> Series:
    return Series(
        repo=plan.here.repo.name,
        branch=plan.branch,
        start=plan.here.work.origin.commit,
        exists=exists,
        commits=tuple(plan.commits),
        diff_from=plan.diff_from,
        unsigned=await plan.is_left_unsigned(),
        base=None if exists else await began_on(plan.here),
        brings_outside_code=plan.here.work.saved.brought is not None,
        begins_on_outside_code=not exists and plan.here.work.own_origin.outside is not None,
        follows_outside_text=plan.here.turn.provenance.outside is not None,
    )


def _remark(series: Series, *, amend: bool, dropped: Sequence[str]) -> str:
    remark = ""
    if files := series.commits[-1].files:
        remark += f" It changes: {named(files)}."
    if amend:
        remark += " It takes the place of the last commit that waited."
    if len(series.commits) > 1:
        remark += f" It is commit {len(series.commits)} of a series, which one approval covers."
    if dropped:
        remark += (
            f" Only ghconv says who had a part in a commit, so it has dropped {first_few(dropped)}. Say so."
        )
    return remark


async def _why_it_waits(plan: Plan, series: Series, earlier: Effect | None) -> str | None:
    """Returns the reason why a series needs approval, whatever the guardrails allow."""
    brought = plan.here.work.saved.brought
    if await _is_a_persons(plan.here, series):
        return "the branch is a person's"
    if plan.diff_from or (brought and brought.may_be_a_forks):
        return "it brings code from a fork to a branch of this repository"
    if plan.changes_a_workflow:
        return "it changes a workflow"
    return earlier.waits_because if earlier else None


async def _is_a_persons(here: OpenTree, series: Series) -> bool:
    """People may use the operator's own prefix too, so there a branch is ours only if we have made it."""
    if here.turn.state(Mandate).has_branch(series.repo, series.branch):
        return False
    if not series.branch.startswith(here.settings.branch_prefix):
        return True
    if series.branch.startswith(OWN_PREFIX) or not series.exists:
        return False
    return await StoredSeries(here.turn.database).base_of(series.repo, series.branch) is None


async def _stored_with_the_work_tree(
    here: OpenTree, write: Write, series: Series, *, in_place_of: Effect | None
) -> Write:
    """Lets the work tree take note of a series in the transaction that stores that, and not before."""
    turn, workspace = here.turn, workspace_of(here.turn)
    is_ours = series.branch.startswith(here.settings.branch_prefix)
    if is_ours and (turn.provenance.outside or not series.exists):
        await OwnWork(turn.database).note(here.repo, series.branch, outside=bool(turn.provenance.outside))
    key = effect_key(turn.key, series)
    saved = await here.work.after_asking(key, {turn.call: key})
    replaced = in_place_of if in_place_of and in_place_of.key != key else None

    def store(db: Connection) -> None:
        earlier = effect_with_key(db, replaced.key) if replaced else None
        if earlier and earlier.state is not EffectState.REPLACED:
            raise _held_up(earlier)
        workspace.store_in(db, here.repo, saved)

    workspace.look_again(here.repo)
    return replace(write, replaces=(replaced.id,) if replaced else (), along_with=store)


async def waiting_commits(turn: Turn, repo: str, branch: str) -> list[Effect]:
    """Returns the session's series to a branch that wait, or are on their way."""
    unsettled = await turn.effects.unsettled(turn.session.thread_id)
    return [effect for effect in unsettled if is_series_to(effect.operation, repo, branch)]


def own_number(turn: Turn, target: Repo) -> int | None:
    """Returns the number that a line such as `Fixes #12` may name. Merging closes no discussion."""
    thread = turn.thread
    if thread and thread.repo.id == target.id and thread.kind.is_closed_by_a_merge:
        return thread.number
    return None


async def _checked_branch(here: OpenTree, asked: str) -> tuple[str, Origin | None]:
    """Returns the branch that is meant and its head, or raises if nothing may be committed there."""
    pull, _ = await own_pull(here.turn, here.repo) or (None, None)
    prefix = here.settings.branch_prefix
    branch = asked or _own_branch(here) or (pull.head if pull else "")
    commits.check_branch(git_ref(branch) if branch else "", here.repo.default_branch, pull, prefix)
    if head := await here.work.origins.branch(branch):
        if await here.turn.github.is_protected(here.repo.name, branch):
            raise DeniedError(f"{branch} is protected. Commit to a new branch named {prefix}…")
    elif not branch.startswith(prefix):
        raise DeniedError(f"{branch} was deleted")
    return branch, head


async def _check_rulesets(here: OpenTree, branch: str) -> None:
    if objection := await here.turn.github.rule_against_making(here.repo.name, branch):
        raise DeniedError(
            f"{branch} cannot be made, since a ruleset {objection}. If it allows no name that begins with "
            f"{here.settings.branch_prefix}, the operator must set branch_prefix to a start that it allows"
        )


def _own_branch(here: OpenTree) -> str | None:
    """Returns the branch to which the work tree's commits have gone so far."""
    if here.work.waiting:
        return here.work.waiting.branch
    branch = here.work.origin.branch
    return branch if branch and branch.startswith(here.settings.branch_prefix) else None


def _co_author(turn: Turn) -> str | None:
    asker = turn.principal.account
    if turn.principal.kind is not PrincipalKind.PERSON:
        return None
    name, email = asker.login, turn.forge.hidden_address(asker)
    if member := next((each for each in turn.settings.members if asker.is_called(each.github)), None):
        name, email = member.name or name, member.email or email
    name = re.sub(r"[<>\s]+", " ", name)
    return f"{name} <{email}>"
