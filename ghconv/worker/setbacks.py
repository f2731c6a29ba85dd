"""What becomes of a message when a step of its work fails."""

from collections.abc import Awaitable

import structlog

from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError, PostponedError, StoreError, SupersededError, unexpected
from ghconv.domain.messages import State, StoredMessage
from ghconv.rules.patience import next_try
from ghconv.store import Store

log = structlog.get_logger()


async def or_set_back(store: Store, stored: StoredMessage, step: Awaitable[StoredMessage]) -> StoredMessage:
    """`stored` is the message as the step holds it, so a failure never touches what another took over."""
    try:
        return await step
    except (StoreError, SupersededError):
        raise
    except PostponedError as error:
        return await store.queue.postpone(stored, str(error), error.until)
    except GitHubError as error:
        if not error.passing:
            return await store.queue.settle(stored, State.FAILED, str(error))
        return await store.queue.postpone(stored, str(error), next_try(stored.stored_at, now(), error))
    except Exception as error:  # A fault of ours in one message must neither lose it nor stop the others.
        log.exception("unexpected error")
        return await store.queue.postpone(stored, unexpected(error), next_try(stored.stored_at, now()))
