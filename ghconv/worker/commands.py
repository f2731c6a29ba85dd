"""Answers slash commands, with no model. Each can be run again after a crash with the same result."""

from dataclasses import dataclass, field, replace
from datetime import timedelta

from ghconv.commands.parsing import extra_words, hint, ids_of
from ghconv.domain.commands import COMMANDS, FOR_ADMINS, FOR_ANYONE, REVIEW, Command
from ghconv.domain.effects import Effect, EffectState, Request
from ghconv.domain.errors import DeniedError
from ghconv.domain.jobs import Stage
from ghconv.domain.messages import State, StoredMessage, review_request
from ghconv.domain.operations import IssueUpdate, Operation, Publication
from ghconv.domain.people import Role
from ghconv.domain.posts import Purpose
from ghconv.domain.sessions import LiveThread
from ghconv.settings import Settings
from ghconv.store.arrows import UNSETTLED
from ghconv.worker import approvals, texts
from ghconv.worker.composing import compose
from ghconv.worker.crew import Crew


def refusal(command: Command, role: Role | None) -> str | None:
    if command.name in FOR_ADMINS and role is not Role.ADMIN:
        return f"`/{command.name}` is for admins."
    if command.name in COMMANDS and command.name not in FOR_ANYONE and not (role and role.trusted):
        return f"`/{command.name}` is for members."
    return hint(command)


def needs_the_model(stored: StoredMessage) -> bool:
    """Whether all that is left of it is a question, or is a review."""
    assert stored.verdict
    if not stored.commands:
        return stored.verdict.question
    permitted = stored.message.kind.starts_review or not any(refusal(c, stored.role) for c in stored.commands)
    only_review = {command.name for command in stored.commands} == {
        REVIEW.name
    } and not stored.verdict.question
    return only_review and permitted and stored.message.thread.is_pull


def needs_the_thread(stored: StoredMessage) -> bool:
    """`/stop` must not wait for a GitHub that may be down."""
    return needs_the_model(stored) or any(c.name not in (*FOR_ANYONE, "stop") for c in _due(stored))


def _due(stored: StoredMessage) -> list[Command]:
    """Those that wait for no turn go first, and among them the denials. `/forget` goes before `/review`."""
    at_once = [command for command in stored.commands if not command.takes_its_turn]
    each_once = reversed(dict.fromkeys(reversed(at_once or stored.commands)))  # Of repeats, the last counts.
    return sorted(each_once, key=lambda c: c.name not in ("deny", "forget"))


@dataclass
class Commands:
    """Those of one message."""

    crew: Crew
    stored: StoredMessage
    settings: Settings
    lines: list[str] = field(default_factory=list)
    awaited: list[str] = field(default_factory=list)
    """The effects whose outcomes the reply reports."""

    async def answer(self, live: LiveThread | None) -> StoredMessage:
        """Runs those that are due. Then it replies, or hands the rest of the comment on with a report."""
        store, stored, due = self.crew.store, self.stored, _due(self.stored)
        assert stored.verdict
        for command in due:
            if why_not := refusal(command, stored.role):
                self.lines.append(why_not)
                continue
            await self._run(command, live)
            if extra_words(command) and not stored.verdict.question:
                self.lines.append(f"I did not act on the words after `/{command.name}`.")
        outcomes = await store.effects.await_outcomes(stored, self.awaited) if self.awaited else []
        if isinstance(outcomes, StoredMessage):
            return outcomes
        said = "\n\n".join([*map(_outcome, outcomes), *self.lines])
        # What ran earlier is told first, and a remark on the comment as a whole last.
        parts = (stored.report, said) if stored.stage is Stage.ANSWER else (said, stored.report)
        text, left = "\n\n".join(filter(None, parts)), tuple(c for c in stored.commands if c not in due)
        if left or stored.verdict.question:
            return await store.verdicts.hand_on(stored, replace(stored.verdict, commands=left, report=text))
        return await store.posts.reply(stored, compose(Purpose.REPLY, text, stored.message, self.settings))

    async def restore_decisions(self) -> None:
        """They were answered, but this store is from an earlier backup and does not know what they did."""
        store, stored = self.crew.store, self.stored
        waiting = {effect.id for effect in await store.effects.waiting(stored.thread_id)}
        for command in (command for command in _due(stored) if not refusal(command, stored.role)):
            if command.name in ("deny", "approve"):
                state = EffectState.DENIED if command.name == "deny" else EffectState.EXPIRED
                by, why = stored.message.author.login, "it was decided before the store was restored"
                await store.effects.close(waiting & set(ids_of(command)), state, by, why)
        if any(command.name == "forget" and not refusal(command, stored.role) for command in stored.commands):
            await store.forgetting.forget(stored.thread_id, stored.message.thread, stored)

    async def _run(self, command: Command, live: LiveThread | None) -> None:
        store, stored = self.crew.store, self.stored
        match command.name:
            case "help":
                self.lines.append(texts.HELP.format(name=await self.crew.bot.name()))
            case "status":
                self.lines.append(await self._status())
            case "approve" | "deny":
                await self._decide(command, live)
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
            case "review" if (asked := stored.message).thread.is_pull:
                await store.inbox.admit(
                    review_request(asked.thread, asked.author, asked.key, asked.body), "tool"
                )
                self.lines.append("The review starts next.")
            case "review":
                self.lines.append(texts.NOT_REVIEWABLE)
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
        begun = [e for e in await store.effects.asked_in(stored) if e.id not in self.awaited]
        if earlier := next((e for e in begun if isinstance(e.operation, Publication)), None):
            self.awaited.append(earlier.id)  # The command is run again, and its findings may be out by now.
            return
        # Nobody has chosen what was found only after they wrote this. GitHub's times count whole seconds.
        seen = await store.findings.found_before(
            stored.thread_id, stored.message.created_at + timedelta(seconds=1)
        )
        held = [f for f in (await store.findings.ledger(stored.thread_id)).held if f.id in seen]
        named = set(map(int, ids_of(command)))
        chosen = named or {finding.id for finding in held if not finding.repeats}
        if missing := chosen - {finding.id for finding in held}:
            self.lines.append(f"Finding {min(missing)} is not held, so nothing was published.")
        elif chosen:
            await self._enqueue(
                command, Publication(repo=ref.repo, number=ref.number, findings=tuple(sorted(chosen)))
            )
        elif not held:
            self.lines.append("There were no held findings to publish when you asked.")
        if not named and (repeats := [str(finding.id) for finding in held if finding.repeats]):
            self.lines.append(texts.REPEATS_STAY.format(ids=" ".join(repeats)))

    async def _decide(self, command: Command, live: LiveThread | None) -> None:
        store, approve = self.crew.store, command.name == "approve"
        ids = ids_of(command)
        if approve and live:
            await approvals.honour_denials(self.crew, self.stored.thread_id, live)
        waiting = [effect.id for effect in await store.effects.waiting(self.stored.thread_id)]
        if not ids:
            self.lines.append(
                f"Name it, as in `/{command.name} {waiting[0]}`."
                if waiting
                else "Nothing waits for approval here."
            )
        for effect_id in sorted(ids, key=lambda each: waiting.index(each) if each in waiting else -1):
            try:
                if approve and live and effect_id in waiting:
                    await approvals.check_shown(self.crew, effect_id, live)
                effect = await approvals.decide(
                    store, self.crew.live.current, effect_id, approve=approve, command=self.stored
                )
                self.awaited.append(effect.id)
            except DeniedError as error:
                self.lines.append(f"Cannot {command.name}: {error}.")

    async def _status(self) -> str:
        store, thread_id = self.crew.store, self.stored.thread_id
        requests = await store.sessions.requests(thread_id)
        counts = {
            "Answered": requests.get(State.DONE, 0),
            "Under way or queued": sum(count for state, count in requests.items() if state in UNSETTLED),
            "Failed": requests.get(State.FAILED, 0),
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
    if effect.state is EffectState.DENIED:
        return f"{name} is denied, and will not run."
    return f"{name} {'is done' if effect.state is EffectState.DONE else 'failed'}: {effect.outcome}"
