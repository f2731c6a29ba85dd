"""Checks and records a person's decision on a write that waits, in a thread or in the terminal."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from ghconv.access import permits
from ghconv.access.access import Access
from ghconv.db.database import Queries, writes
from ghconv.db.rows import find_effects, has_row, update_row, update_rows
from ghconv.db.tables import effects
from ghconv.domain.clock import now
from ghconv.domain.effects import APPROVALS_LAST, Effect, EffectState
from ghconv.domain.errors import DeniedError
from ghconv.domain.messages import Message
from ghconv.domain.people import AT_THE_TERMINAL, Role
from ghconv.domain.sessions import LiveThread
from ghconv.domain.tasks import Task
from ghconv.domain.threads import ThreadRef
from ghconv.engine.effects import IS_WAITING, Effects, announce_end
from ghconv.engine.transitions import check_version
from ghconv.features.approvals.previews import as_markdown
from ghconv.settings import Settings

_NOT_HERE = "it can be approved only in the terminal"


class Approvals(Queries):
    async def decide(
        self,
        settings: Settings,
        effect_id: str,
        *,
        approve: bool,
        command: Task | None = None,
        was_shown: bool = False,
    ) -> Effect:
        """Approves or denies in the name of a command's author, or with no command in the operator's.

        `settings` are those of all repositories. Raises `DeniedError` with the reason if it cannot be done.
        `was_shown` says that the terminal has just printed the whole write.
        """
        stored, principal = Effects(self.database), command.principal if command else AT_THE_TERMINAL
        effect = await stored.get(effect_id)
        if effect is None or not effect.waits_because or (command and effect.thread_id != command.thread_id):
            raise DeniedError(f"there is no approval {effect_id}" + (" in this thread" if command else ""))
        if approve and effect.state is EffectState.WAITING:
            check_may_approve(effect, settings, principal.role or Role.UNKNOWN)
            if command and not effect.shown:
                raise DeniedError(f"{effect.id} was not shown here whole, so {_NOT_HERE}")
            _check_order(effect, await stored.waiting(effect.thread_id))
        has_decided = await self._record(effect, approve, principal.account.login, command, was_shown)
        effect = await stored.get(effect_id) or effect
        if not has_decided:
            raise DeniedError(_decided_already(effect))
        return effect

    @writes
    def close(self, db: Connection, ids: Collection[str], state: EffectState, by: str, why: str) -> None:
        """Ends approvals that were decided on GitHub without this store knowing of it."""
        ending = {"state": state, "decided_by": by, "outcome": why, "version": effects.c.version + 1}
        for effect in find_effects(db, effects.c.id.in_(ids), IS_WAITING):
            announce_end(db, effect)
            update_row(db, effects, effect.id, **ending)

    @writes
    def _record(
        self, db: Connection, effect: Effect, approve: bool, by: str, command: Task | None, was_shown: bool
    ) -> bool:
        """Records a decision, and returns whether it is the one that holds. Of two at once, one does."""
        if command:
            check_version(db, command)
        decision: dict[str, Any] = {"decided_by": by, "decided_in": command.id if command else None}
        still_open = IS_WAITING & (effects.c.created_at > now() - APPROVALS_LAST)
        is_it = effects.c.id == effect.id
        if approve:
            decision |= {"state": EffectState.READY, "queued": True, "due_at": now(), "moved_at": now()}
            if was_shown:
                decision["shown"] = True
        else:
            decision |= {"state": EffectState.DENIED, "due_at": None, "outcome": None}
            # Until it is sent, a denial outranks an approval.
            still_open |= effects.c.state == EffectState.READY
            if effect.state in (EffectState.WAITING, EffectState.READY):
                announce_end(db, effect)
        if update_rows(db, effects, is_it, still_open, version=effects.c.version + 1, **decision):
            return True
        if command is None:
            return False
        # A command is run again after a crash, and while it waits for the write.
        is_denied = effects.c.state == EffectState.DENIED
        ours = (effects.c.decided_in == command.id, ~is_denied if approve else is_denied)
        return has_row(db, effects, is_it, *ours)


async def check_still_shown(effect: Effect, live: LiveThread, access: Access) -> None:
    """Raises if the comment that showed a write has changed, since anyone with write access can edit it."""
    if not await shown_together([effect], live, access):
        raise DeniedError(f"the comment that showed {effect.id} was edited or deleted, so {_NOT_HERE}")


async def check_role_where_asked(effect: Effect, command: Task, access: Access) -> None:
    """Raises if a write came along with a transferred thread, and its approver has no rights back there."""
    home = ThreadRef.parse(effect.thread).repo if effect.thread else command.thread.repo.name
    if home.lower() == command.thread.repo.name.lower():
        return
    repo = await access.github.repo(home)
    try:
        there = access.repos_for(command.principal, replace(command.thread, repo=repo))
        await there.check(_permit_of(effect), since=now())
    except DeniedError:
        raise DeniedError(
            f"{effect.id} was asked for in {repo.name}, where you could not ask for it"
        ) from None


async def shown_together(
    approvals: Sequence[Effect], live: LiveThread, access: Access, *, before: Message | None = None
) -> bool:
    """Says whether one unedited comment of ours shows all of these whole, and came before a command."""
    if not approvals:
        return False
    blocks = [" ".join(as_markdown(effect.operation).split()) for effect in approvals]
    naming = (comment for comment in live.comments if all(effect.id in comment.body for effect in approvals))
    for comment in naming:
        text = " ".join(comment.body.split())
        shows_them = all(block in text for block in blocks) and await access.bot.wrote(comment)
        is_earlier = before is None or _came_before(comment, before)
        if shows_them and is_earlier and not (await access.editors.of([comment]))[comment.key]:
            return True
    return False


def _came_before(comment: Message, command: Message) -> bool:
    """Orders two comments. GitHub's times count whole seconds, and its ids rise only within one kind."""
    if comment.created_at == command.created_at:
        return comment.kind is command.kind and comment.id < command.id
    return comment.created_at < command.created_at


def _decided_already(effect: Effect) -> str:
    told = f"{effect.id} is {effect.state if effect.state.settled else 'approved'} already"
    return f"{told}: {effect.outcome}" if effect.outcome and effect.state is not EffectState.DONE else told


def _permit_of(effect: Effect) -> permits.Permit:
    return permits.Permit(effect.tool, not effect.operation.only_reads, effect.admins_only)


def check_may_approve(effect: Effect, settings: Settings, role: Role) -> None:
    """Raises unless this role could ask for the write itself, under the settings as they are by now."""
    target = effect.operation.repo
    home = ThreadRef.parse(effect.thread).repo if effect.thread else target
    for repo in (home, target):
        if why := permits.denial(_permit_of(effect), role, settings.for_repo(repo)):
            raise DeniedError(why)
    is_in_reach = effect.at_home or permits.is_shared(target, settings.for_repo(home))
    if not (settings.allows(home) and is_in_reach):
        raise DeniedError(f"the settings no longer allow a write to {target}")


def _check_order(effect: Effect, waiting: list[Effect]) -> None:
    for other in waiting:
        if effect.operation.needs(other.operation):
            raise DeniedError(
                f"{effect.id} needs the {other.operation.NOUN} {other.id}, so decide on that first"
            )
