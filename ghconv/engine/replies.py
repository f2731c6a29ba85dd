"""Writes the comments that a task posts in its asker's lane: cleaned, and short enough to take a marker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import structlog

from ghconv.access.provenance import link_host
from ghconv.access.roles import Bot
from ghconv.domain.effects import Effect, EffectState, NewEffect, Purpose
from ghconv.domain.errors import StoreError
from ghconv.domain.people import PrincipalKind
from ghconv.domain.tasks import Task
from ghconv.engine.effects import Effects
from ghconv.engine.outcomes import Done
from ghconv.engine.posts import Reply, address_of
from ghconv.engine.tasks import FinalComment
from ghconv.event_loop import off_loop
from ghconv.github.forges import forge_at
from ghconv.settings import LiveSettings
from ghconv.text.evidence import within
from ghconv.text.marker import MARKER_LENGTH
from ghconv.text.redaction import conceal
from ghconv.text.safe_markdown import fit, join_intact

log = structlog.get_logger()

_APOLOGIES = {
    Purpose.NOTICE: "Sorry, {asker}, I could not answer this: {why}. You can ask me again.",
    Purpose.DELAY: "Sorry, {asker}, this is over {why}.",
    Purpose.OUTAGE: "Sorry, {asker}, this must wait: {why}. I keep trying, so there is no need to ask again.",
}
_STILL_ON_ITS_WAY = "`{tool}` is still on its way, and can yet be done. Do not ask for that again."


@dataclass(frozen=True)
class Composer:
    live: LiveSettings
    bot: Bot
    effects: Effects
    show_approvals: Callable[[Sequence[Effect], str, int], tuple[str, list[str]]]
    """Takes approvals, the bot's name and the room. Returns their text, and the ids of those shown whole."""

    async def reply(self, task: Task, done: Done) -> FinalComment | None:
        """Puts the answer between code's own words: the report, and what waits for approval."""
        report = task.work.report if done.report is None else done.report
        if done.then or not (report or done.answer):
            return None
        waiting, name = await self.effects.waiting(task.thread_id), await self.bot.name()
        settings = self.live.for_repo(task.thread.repo.name)

        def write() -> FinalComment:
            # Only code names an approval, so the model cannot pass one off as something else.
            answer = conceal(done.answer, [effect.id for effect in waiting])
            text = "\n\n".join(filter(None, [report, answer]))
            own = [effect for effect in waiting if effect.key.startswith(f"{task.key}:")]
            room = settings.max_comment_length - MARKER_LENGTH
            evidence = within(done.evidence, room // 2)
            if evidence:
                room -= len(evidence) + 2
            approvals, shown = self.show_approvals(own, name, room)
            body = fit(
                text,
                room - (len(approvals) + 10 if approvals else 0),
                may_ping={task.principal.account.login, name, *done.may_ping},
                secrets=settings.secrets(),
                only_host=link_host(done.provenance, task.thread, forge_at(settings.api_url).site),
            )
            whole = join_intact(body, approvals) if approvals else body
            whole = f"{evidence}\n\n{whole}" if evidence else whole
            # Evidence must open its comment, and people must be notified of an approval.
            adds_to = None if evidence or approvals else done.adds_to
            is_private = bool(done.provenance.private) or task.work.report_is_private
            reply = _comment(task, done.purpose, whole, only_if_private=is_private, adds_to=adds_to)
            return FinalComment(reply, shown)

        return await off_loop(write)

    async def notice(self, task: Task, why: str) -> FinalComment:
        """Says that a task has failed, and names what it did first, so that nobody asks for that again."""
        set_off = await self.effects.set_off_by(task)
        asked = {effect.id: effect for effect in (*await self.effects.asked_by(task), *set_off)}.values()
        done = [effect for effect in asked if effect.state is EffectState.DONE]
        lines = [_apology(task, Purpose.NOTICE, why)]
        lines += (f"Before that, `{effect.tool}` was done: {effect.outcome}" for effect in done)
        lines += (
            _STILL_ON_ITS_WAY.format(tool=effect.tool) for effect in set_off if not effect.state.settled
        )
        lines += filter(None, map(_doubt_about, asked))
        try:
            draft = await self.reply(task, Done(answer="\n\n".join(lines), purpose=Purpose.NOTICE))
        except StoreError:
            raise
        except Exception:  # The fault can be in this very code, so the plain apology must do.
            log.exception("unexpected error")
            draft = None
        return draft or FinalComment(apology(task, Purpose.NOTICE, why))


def report_on(effect: Effect) -> str | None:
    """Returns what the asker must know of a turn's write, whatever the model says of it."""
    return effect.operation.report(effect) or _doubt_about(effect)


def _doubt_about(effect: Effect) -> str | None:
    """Tells of a write that may have been made, and that only a person can look for."""
    if effect.must_not_be_resent and effect.is_in_doubt:
        return f"I do not know whether `{effect.tool}` ran, and I have not repeated it. Check on its server."
    return None


def apology(task: Task, purpose: Purpose, why: str) -> NewEffect:
    """Returns a comment whose words are all ghconv's own, and so need no cleaning."""
    return _comment(task, purpose, _apology(task, purpose, why))


def _apology(task: Task, purpose: Purpose, why: str) -> str:
    # Someone on GitHub may have the login that stands for the terminal.
    at = "" if task.principal.kind is PrincipalKind.OPERATOR else "@"
    return _APOLOGIES[purpose].format(asker=f"{at}{task.principal.account.login}", why=why)


def _comment(
    task: Task, purpose: Purpose, body: str, *, only_if_private: bool = False, adds_to: str | None = None
) -> NewEffect:
    ref, url = task.thread.ref, task.event.message.url if task.event else ""
    reply = Reply(
        **address_of(ref),
        lane=task.lane,
        body=body,
        asked_at_url=url,
        only_if_private=only_if_private,
        adds_to=adds_to,
    )
    asker = task.principal.account.login
    return NewEffect(key=purpose.key(task.key), thread=str(ref), asker=asker, tool=purpose, operation=reply)
