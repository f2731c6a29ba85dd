"""Runs `/approve` and `/deny`, and works out which approvals such a command means."""

from collections.abc import Sequence
from datetime import datetime

from ghconv.access.access import Access
from ghconv.db.database import Database
from ghconv.domain.effects import Effect, EffectState, in_sending_order
from ghconv.domain.errors import Code, DeniedError, GitHubError
from ghconv.domain.people import Role
from ghconv.domain.sessions import LiveThread
from ghconv.domain.tasks import Task
from ghconv.engine.effects import Effects
from ghconv.features.approvals.deciding import (
    Approvals,
    check_role_where_asked,
    check_still_shown,
    shown_together,
)
from ghconv.features.commands.parsing import Command, extra_words, ids_of, parse_comment
from ghconv.features.commands.report import Report
from ghconv.offloading import off_loop, yielding

_NOTHING_WAITS = "Nothing waits for approval here."
_NAME_THEM = (
    "With no id, `/{name}` is for what one unedited comment of mine showed before you wrote, and that is not "
    "all that waits here. Name what you mean:"
)


async def decide(
    database: Database, access: Access, task: Task, command: Command, live: LiveThread, report: Report
) -> None:
    assert task.event
    approve, effects = command.name == "approve", Effects(database)
    if approve:
        await honour_denials(database, access, task.thread_id, live)
    waiting = await effects.waiting(task.thread_id)
    if _is_bare(command):
        # When the command runs again, what it has decided waits no longer, and more may have come since.
        ours = [e for e in await effects.decided_in(task) if (e.state is EffectState.DENIED) != approve]
        later = [effect for effect in waiting if ours and effect.created_at > task.stored_at]
        meant = [effect for effect in waiting if effect not in later]
        is_clear = await shown_together(meant, live, access, before=task.event.message)
        ids = [effect.id for effect in (*ours, *(meant if is_clear else ()))]
    else:
        ids = meant_by(command, await effects.approvals_of(task.thread_id))
    if not ids:
        report.refuse(command, _how_to_name(command, waiting))
    by_id = {effect.id: effect for effect in waiting}
    order = [effect.id for effect in in_sending_order(waiting)]
    for effect_id in sorted(ids, key=lambda each: order.index(each) if each in order else -1):
        try:
            if approve and (effect := by_id.get(effect_id)):
                await check_role_where_asked(effect, task, access)
                if effect.shown:
                    await check_still_shown(effect, live, access)
            settings = access.live.current
            report.writes.append(
                await Approvals(database).decide(settings, effect_id, approve=approve, command=task)
            )
        except DeniedError as error:
            report.refuse(command, f"Cannot {command.name}: {error}.")


def meant_by(command: Command, approvals: Sequence[Effect]) -> list[str]:
    """Completes each id of which only the start was typed, if it is the start of just one."""
    completed = []
    for typed in ids_of(command):
        matching = [effect.id for effect in approvals if effect.id.startswith(typed)]
        completed.append(matching[0] if len(matching) == 1 else typed)
    return list(dict.fromkeys(completed))


def _named_among(command: Command, waiting: Sequence[Effect]) -> set[str]:
    return set(meant_by(command, waiting)) & {effect.id for effect in waiting}


def _asked_for_by(moment: datetime, waiting: Sequence[Effect]) -> list[Effect]:
    """The moment is one of GitHub's, which count whole seconds."""
    return [effect for effect in waiting if effect.created_at.replace(microsecond=0) <= moment]


def _is_bare(command: Command) -> bool:
    return not (ids_of(command) or extra_words(command))


def _how_to_name(command: Command, waiting: Sequence[Effect]) -> str:
    if not waiting:
        return _NOTHING_WAITS
    if not _is_bare(command):
        return f"Name it, as in `/{command.name} {waiting[0].id}`."
    choices = (f"- `/{command.name} {effect.id}` for `{effect.tool}`" for effect in waiting)
    return "\n".join([_NAME_THEM.format(name=command.name), "", *choices])


async def honour_denials(database: Database, access: Access, thread_id: int, live: LiveThread) -> None:
    """Applies each member's `/deny` that is on GitHub, since it counts as soon as it is there.

    Its webhook may be late or lost, or this store may be from a backup that was made before it.
    """
    name, trust = await access.bot.name(), access.trust_in(live.opening.thread.repo)
    waiting = await Effects(database).waiting(thread_id)
    async for comment in yielding(live.comments if waiting else ()):
        lowered, login = comment.body.lower(), comment.author.login
        if "/deny" not in lowered or comment.author.is_bot:
            continue
        denied = set[str]()
        for command in (await off_loop(parse_comment, comment.body, name)).commands:
            if command.name == "deny" and _is_bare(command):
                earlier = _asked_for_by(comment.created_at, waiting)
                is_clear = await shown_together(earlier, live, access, before=comment)
                denied |= {effect.id for effect in earlier if is_clear}
            elif command.name == "deny":
                denied |= _named_among(command, waiting)
        role = (await trust.by_author(comment)).role if denied else None
        if role is Role.UNKNOWN:
            raise GitHubError(Code.UNAVAILABLE, f"The role of {login} cannot be looked up.")
        if role and role.trusted:
            await Approvals(database).close(denied, EffectState.DENIED, login, "")


async def restore_decision(database: Database, task: Task, command: Command) -> None:
    """Closes what an answered command decided, since this store is from a backup that was made before it."""
    assert task.event
    waiting, asked_at = await Effects(database).waiting(task.thread_id), task.event.message.created_at
    earlier = {effect.id for effect in _asked_for_by(asked_at, waiting)}
    ids = earlier if _is_bare(command) else _named_among(command, waiting)
    state = EffectState.DENIED if command.name == "deny" else EffectState.EXPIRED
    by, why = task.principal.account.login, "it was decided before the store was restored"
    await Approvals(database).close(ids, state, by, why)
