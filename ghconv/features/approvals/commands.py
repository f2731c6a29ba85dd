"""Runs `/approve` and `/deny`, and works out which approvals such a command means."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from ghconv.domain.effects import Effect, EffectState, in_sending_order
from ghconv.domain.errors import Code, DeniedError, GitHubError
from ghconv.domain.people import Role
from ghconv.domain.sessions import LiveThread
from ghconv.engine.effects import Effects
from ghconv.event_loop import off_loop, yielding
from ghconv.features.approvals.decisions import (
    Approvals,
    check_role_where_asked,
    check_still_shown,
    shown_together,
)
from ghconv.features.commands.invocation import Invocation
from ghconv.features.commands.parser import parse_comment
from ghconv.features.commands.table import NEGATION, Command, SlashCommand, Syntax
from ghconv.features.feature import Services

_ASSENT = re.compile(
    r"(?:\W|\+1|\b(?:yes|ok|okay|lgtm|looks good|great|please|thanks|thank you|sent from my \w+)\b)*+",
    re.IGNORECASE,
)
_NOTHING_WAITS = "Nothing waits for approval here."
_NAME_THEM = (
    "With no id, `/{name}` is for what one unedited comment of mine showed before you wrote, and that is not "
    "all that waits here. Name what you mean:"
)


async def _approve(call: Invocation) -> None:
    assert call.live
    await honour_denials(call.services, call.task.thread_id, call.live)
    await _decide(call, call.live, approve=True)
    if not call.report.writes:
        for held in await call.held():
            call.say(held.advice)


async def _deny(call: Invocation) -> None:
    assert call.live
    await _decide(call, call.live, approve=False)


async def _decide(call: Invocation, live: LiveThread, *, approve: bool) -> None:
    task, command, database, access = call.task, call.command, call.services.database, call.services.access
    waiting = await Effects(database).waiting(task.thread_id)
    if _is_bare(command):
        ids = await _meant_by_a_bare_command(call, waiting, live, approve=approve)
    else:
        ids = _completed_ids(command, await Effects(database).approvals_of(task.thread_id))
    if not ids:
        call.refuse(_how_to_name(command, waiting))
    by_id = {effect.id: effect for effect in waiting}
    order = [effect.id for effect in in_sending_order(waiting)]
    for effect_id in sorted(ids, key=lambda each: order.index(each) if each in order else -1):
        try:
            if approve and (effect := by_id.get(effect_id)):
                await check_role_where_asked(effect, task, access)
                if effect.shown:
                    await check_still_shown(effect, live, access)
            settings = access.live.current
            decided = await Approvals(database).decide(settings, effect_id, approve=approve, command=task)
            call.report.writes.append(decided)
        except DeniedError as error:
            call.refuse(f"Cannot {command.name}: {error}.")


async def _meant_by_a_bare_command(
    call: Invocation, waiting: Sequence[Effect], live: LiveThread, *, approve: bool
) -> list[str]:
    """Returns the ids of all that waits, if one comment showed it all before the command was written."""
    # When the command runs again, what it has decided waits no longer, and more may have come since.
    decided = await Effects(call.services.database).decided_in(call.task)
    denied = [effect for effect in decided if effect.state is EffectState.DENIED]
    ours = [effect for effect in decided if effect not in denied] if approve else denied
    if ours:
        waiting = [effect for effect in waiting if effect.created_at <= call.task.stored_at]
    if await shown_together(waiting, live, call.services.access, before=call.comment):
        ours += waiting
    return [effect.id for effect in ours]


def _completed_ids(command: Command, approvals: Sequence[Effect]) -> list[str]:
    """Completes each id of which only the start was typed, if it is the start of just one."""
    completed = []
    for typed in command.ids:
        matching = [effect.id for effect in approvals if effect.id.startswith(typed)]
        completed.append(matching[0] if len(matching) == 1 else typed)
    return list(dict.fromkeys(completed))


def _named_among(command: Command, waiting: Sequence[Effect]) -> set[str]:
    return set(_completed_ids(command, waiting)) & {effect.id for effect in waiting}


def _asked_for_by(moment: datetime, waiting: Sequence[Effect]) -> list[Effect]:
    """Returns those that were asked for by one of GitHub's times, which count whole seconds."""
    return [effect for effect in waiting if effect.created_at.replace(microsecond=0) <= moment]


def _is_bare(command: Command) -> bool:
    return not (command.ids or command.has_extra_words)


def _how_to_name(command: Command, waiting: Sequence[Effect]) -> str:
    if not waiting:
        return _NOTHING_WAITS
    if not _is_bare(command):
        return f"Name it, as in `/{command.name} {waiting[0].id}`."
    choices = (f"- `/{command.name} {effect.id}` for `{effect.tool}`" for effect in waiting)
    return "\n".join([_NAME_THEM.format(name=command.name), "", *choices])


def _find_objection(command: Command, lines: Sequence[str]) -> str | None:
    """Returns a line that may take back some of an `/approve`.

    No list has all the ways to say "hold on", so beside a bare `/approve` only a plain yes may stand.
    """
    starts = [each[:4] for each in command.ids]
    for line in lines:
        if not starts and not _ASSENT.fullmatch(line):
            return line
        if any(start in line.lower() for start in starts) and NEGATION.search(line):
            return line
    return None


async def honour_denials(services: Services, thread_id: int, live: LiveThread) -> None:
    """Applies each member's `/deny` that is on GitHub, since it counts as soon as it is there.

    Its webhook may be late or lost, or this store may be from a backup that was made before it.
    """
    database, access = services.database, services.access
    if not (waiting := await Effects(database).waiting(thread_id)):
        return
    name, trust = await access.bot.name(), access.trust_in(live.opening.thread.repo)
    async for comment in yielding(live.comments):
        if "/deny" not in comment.body.lower() or comment.author.is_bot:
            continue
        denied = set[str]()
        for command in (await off_loop(parse_comment, comment.body, name, services.commands)).commands:
            if command.name == "deny" and _is_bare(command):
                earlier = _asked_for_by(comment.created_at, waiting)
                if await shown_together(earlier, live, access, before=comment):
                    denied |= {effect.id for effect in earlier}
            elif command.name == "deny":
                denied |= _named_among(command, waiting)
        if not denied:
            continue
        login, role = comment.author.login, (await trust.by_author(comment)).role
        if role is Role.UNKNOWN:
            raise GitHubError(Code.UNAVAILABLE, f"The role of {login} cannot be looked up.")
        if role and role.trusted:
            await Approvals(database).close(denied, EffectState.DENIED, login, "")


async def _restore_decision(call: Invocation) -> None:
    """Closes what an answered command decided, since this store is from a backup that was made before it."""
    command, database = call.command, call.services.database
    waiting = await Effects(database).waiting(call.task.thread_id)
    if _is_bare(command):
        ids = {effect.id for effect in _asked_for_by(call.comment.created_at, waiting)}
    else:
        ids = _named_among(command, waiting)
    state = EffectState.DENIED if command.name == "deny" else EffectState.EXPIRED
    await Approvals(database).close(ids, state, call.login, "it was decided before the store was restored")


_TAKES_IDS = Syntax(
    id=r"[0-9a-f]{4,8}(?![\w-])",  # The start of an id is enough.
    lookalike=r"\b[0-9a-f]{8}(?![\w-])",
)
COMMANDS = [
    SlashCommand(
        name="approve",
        run=_approve,
        does="Decides on the writes that wait, or with an id on that one",
        usage=["/approve", "/deny"],
        syntax=replace(
            _TAKES_IDS, form="alone or with only the ids to approve. Findings are posted with `/publish`"
        ),
        restore=_restore_decision,
        find_objection=_find_objection,
    ),
    SlashCommand(
        name="deny",
        run=_deny,
        does="",
        syntax=_TAKES_IDS,
        restore=_restore_decision,
        is_safe=True,
        objects=True,
    ),
]
