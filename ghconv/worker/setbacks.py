"""What becomes of a message when a step of its work fails. A request never fails without a word."""

from collections.abc import Awaitable

import structlog

from ghconv.domain.clock import now
from ghconv.domain.effects import EffectState
from ghconv.domain.errors import Code, GitHubError, PostponedError, StoreError, SupersededError, unexpected
from ghconv.domain.messages import State, StoredMessage
from ghconv.domain.posts import Post, Purpose, post_key
from ghconv.engine.policy import MAX_FAILURES, next_try, next_turn
from ghconv.worker.composing import notice_text, with_approvals
from ghconv.worker.crew import Crew

log = structlog.get_logger()

_REFUSALS = {
    Code.AUTH: "GitHub does not give me a permission that this needs, which `ghconv doctor` can name",
    Code.NOT_FOUND: "GitHub does not show me something that this needs, which `ghconv doctor` can name",
}


async def or_set_back(crew: Crew, stored: StoredMessage, step: Awaitable[StoredMessage]) -> StoredMessage:
    """`stored` is the message as the step holds it, so a failure never touches what another took over."""
    # Before its verdict, the author may be a stranger, who must not be able to cause a notice.
    queue, is_owed_a_word = crew.store.queue, stored.state in (State.DECIDED, State.RUNNING)
    try:
        return await step
    except (StoreError, SupersededError):
        raise
    except PostponedError as error:
        return await queue.postpone(stored, str(error), error.until)
    except GitHubError as error:
        if error.retryable:
            return await queue.postpone(stored, str(error), next_try(stored.stored_at, now(), error))
        if not is_owed_a_word:
            return await queue.settle(stored, State.FAILED, str(error))
        return await give_up(crew, stored, _REFUSALS.get(error.code, "GitHub refused a request"), str(error))
    except Exception as error:  # A fault of ours in one message must neither lose it nor stop the others.
        log.exception("unexpected error")
        if not is_owed_a_word:
            return await queue.postpone(stored, unexpected(error), next_try(stored.stored_at, now()))
        if stored.failures + 1 >= MAX_FAILURES:
            return await give_up(crew, stored, "I ran into a fault in my own code", unexpected(error))
        return await crew.store.turns.stumble(
            stored, unexpected(error), next_turn(stored.failures + 1, now(), 0)
        )


async def give_up(crew: Crew, stored: StoredMessage, summary: str, why: str) -> StoredMessage:
    """Ends a request with a notice, which names what was done first, so that nobody asks for that again."""
    text = notice_text(stored.message, summary)
    done = [e for e in await crew.store.effects.asked_in(stored) if e.state is EffectState.DONE]
    whole = "\n\n".join([text, *(f"Before that, `{e.tool}` was done: {e.outcome}" for e in done)])
    try:
        notice, shown = await with_approvals(crew, stored, Purpose.NOTICE, whole)
    except (StoreError, SupersededError):
        raise
    except Exception:  # The fault can be in the very code that writes posts. These words are all our own.
        log.exception("unexpected error")
        notice, shown = Post(post_key(Purpose.NOTICE, stored.message), Purpose.NOTICE, text), []
    return await crew.store.turns.give_up(stored, why, notice, shown)
