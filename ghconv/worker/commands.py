"""Answers slash commands, with no model. Each can be run again after a crash with the same result."""

import re
from dataclasses import dataclass, field
from datetime import timedelta

from ghconv.domain.commands import COMMANDS, FOR_ADMINS, FOR_ANYONE, REVIEW, Command
from ghconv.domain.effects import Effect, Progress, Request
from ghconv.domain.errors import DeniedError
from ghconv.domain.jobs import Stage
from ghconv.domain.messages import State, StoredMessage
from ghconv.domain.operations import IssueUpdate, Operation, Publication
from ghconv.domain.people import Role
from ghconv.domain.posts import Purpose
from ghconv.rules.mention import nearest_command
from ghconv.settings import Settings
from ghconv.worker import approvals, texts
from ghconv.worker.composing import compose
from ghconv.worker.crew import Crew

_ONLY_IDS = re.compile(r"[\d\s,]*|(?:all|please)[.!]?", re.IGNORECASE)  # Not `all but the second`.


def refusal(command: Command, role: Role | None) -> str | None:
    if command.name not in COMMANDS:
        return f"I do not know `/{command.name}`. Did you mean `/{nearest_command(command.name)}`?"
    if command.name in FOR_ADMINS and role is not Role.ADMIN:
        return f"`/{command.name}` is for admins."
    if command.name not in FOR_ANYONE and not (role and role.trusted):
        return f"`/{command.name}` is for members."
    return None


def starts_review(stored: StoredMessage) -> bool:
    """This one needs the model, so the reviewer answers it."""
    permitted = stored.message.kind.starts_review or not refusal(REVIEW, stored.role)
    return (
        {command.name for command in stored.commands} == {REVIEW.name}
        and permitted
        and stored.message.thread.is_pull
    )


@dataclass
class Commands:
    """Those of one message."""

    crew: Crew
    stored: StoredMessage
    settings: Settings
    lines: list[str] = field(default_factory=list)
    awaited: list[str] = field(default_factory=list)
    """The effects whose outcomes the reply reports."""

    async def answer(self) -> StoredMessage:
        store, stored, message = self.crew.store, self.stored, self.stored.message
        # These do not look for an earlier reply: `/stop` must not wait for a GitHub that may be down.
        if any(command.name not in (*FOR_ANYONE, "stop") for command in stored.commands):
            lane = await self.crew.github.comments(message.thread.ref, message.lane)
            if done := await self.crew.outbox.settle_if_replied(stored, lane):
                return done
        for command in stored.commands:
            if why_not := refusal(command, stored.role):
                self.lines.append(why_not)
            else:
                await self._run(command)
        outcomes = await store.effects.await_outcomes(stored, self.awaited) if self.awaited else []
        if isinstance(outcomes, StoredMessage):
            return outcomes
        text = "\n\n".join([*map(_outcome, outcomes), *self.lines])
        return await store.posts.reply(stored, compose(Purpose.REPLY, text, message, self.settings))

    async def _run(self, command: Command) -> None:
        store, stored = self.crew.store, self.stored
        match command.name:
            case "help":
                self.lines.append(texts.HELP.format(name=await self.crew.bot.name()))
            case "status":
                self.lines.append(await self._status())
            case "approve" | "deny":
                await self._decide(command)
            case "stop":
                count = await store.queue.stop(stored)
                self.lines.append(
                    f"Stopped {texts.some(count, 'request')}."
                    if count
                    else "I am not working on anything here."
                )
            case "close" | "reopen":
                ref, state = stored.message.thread.ref, "closed" if command.name == "close" else "open"
                await self._enqueue(command, IssueUpdate(repo=ref.repo, number=ref.number, state=state))
            case "review":
                self.lines.append(
                    "Write `/review` in a comment of its own."
                    if stored.message.thread.is_pull
                    else texts.NOT_REVIEWABLE
                )
            case "publish":
                await self._publish(command)
            case "forget":
                await store.forgetting.forget(stored.thread_id, stored.message.thread, stored)
                self.lines.append(
                    "I have erased what I remembered of this thread. The comments on GitHub are unchanged."
                )

    async def _enqueue(self, command: Command, operation: Operation) -> None:
        stored, message = self.stored, self.stored.message
        request = Request(
            origin=message.key,
            thread=str(message.thread.ref),
            asker=message.author.login,
            tool=f"/{command.name}",
            operation=operation,
        )
        self.awaited.append((await self.crew.store.effects.enqueue(request, stored.thread_id, stored)).id)

    async def _publish(self, command: Command) -> None:
        store, stored, ref = self.crew.store, self.stored, self.stored.message.thread.ref
        if begun := [
            e.id for e in await store.effects.asked_in(stored) if isinstance(e.operation, Publication)
        ]:
            self.awaited += begun
            return
        if not _ONLY_IDS.fullmatch(command.words):
            self.lines.append(
                "Write `/publish` alone, or with only the ids to publish, as in `/publish 1 3`."
            )
            return
        # Nobody has chosen what was found only after they wrote this. GitHub's times count whole seconds.
        seen = await store.findings.found_before(
            stored.thread_id, stored.message.created_at + timedelta(seconds=1)
        )
        held = {finding.id for finding in (await store.findings.ledger(stored.thread_id)).held} & seen
        chosen = {int(number[:9]) for number in re.findall(r"\d+", command.words)} or held
        if chosen - held:
            self.lines.append(f"Finding {min(chosen - held)} is not held, so nothing was published.")
        elif chosen:
            await self._enqueue(
                command, Publication(repo=ref.repo, number=ref.number, findings=tuple(sorted(chosen)))
            )
        else:
            self.lines.append("There were no held findings to publish when you asked.")

    async def _decide(self, command: Command) -> None:
        store, approve = self.crew.store, command.name == "approve"
        ids = list(dict.fromkeys(re.findall(r"\b[0-9a-f]{8}\b", command.words.lower())))
        waiting = [effect.id for effect in await store.effects.waiting(self.stored.thread_id)]
        if not ids:
            hint = (
                f"Name it, as in `/{command.name} {waiting[0]}`."
                if waiting
                else "Nothing waits for approval here."
            )
            self.lines.append(hint)
        for effect_id in sorted(ids, key=lambda each: waiting.index(each) if each in waiting else -1):
            try:
                effect = await approvals.decide(
                    store, self.crew.live.current, effect_id, approve=approve, command=self.stored
                )
                self.awaited.append(effect.id)
            except DeniedError as error:
                self.lines.append(f"Cannot {command.name}: {error}.")

    async def _status(self) -> str:
        store, thread_id = self.crew.store, self.stored.thread_id
        requests = [
            s
            for s in await store.sessions.context(thread_id)
            if s.stage is Stage.ANSWER or s.state is State.DEFERRED
        ]
        counts = {
            "Answered": sum(stored.state is State.DONE for stored in requests),
            "Under way or queued": sum(stored.due_at is not None for stored in requests),
            "Failed": sum(stored.state is State.FAILED for stored in requests),
            "Findings held": len((await store.findings.ledger(thread_id)).held),
        }
        facts = [f"{name}: {count}" for name, count in counts.items() if count or name == "Answered"]
        facts += [
            f"Waiting for approval: `{e.tool}` ({e.id})" for e in await store.effects.waiting(thread_id)
        ]
        if outside := (await store.turns.memory(thread_id)).outside:
            facts.append(f"Every write needs approval, since I have read outside text ({outside})")
        return "\n".join(f"- {fact}" for fact in facts)


def _outcome(effect: Effect) -> str:
    name = f"`{effect.tool}`" + (f" ({effect.id})" if effect.waits_because else "")
    if effect.state is Progress.DENIED:
        return f"{name} is denied, and will not run."
    return f"{name} {'is done' if effect.state is Progress.DONE else 'failed'}: {effect.outcome}"
