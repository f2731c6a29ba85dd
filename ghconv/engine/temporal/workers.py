"""Tells Temporal when this machine has a place for another job."""

import asyncio
from contextlib import suppress

from temporalio.worker import (
    CustomSlotSupplier,
    FixedSizeSlotSupplier,
    SlotMarkUsedContext,
    SlotPermit,
    SlotReleaseContext,
    SlotReserveContext,
    WorkerTuner,
)

from ghconv.engine.scheduler import Alarm
from ghconv.places import Places

_OTHER_SLOTS = FixedSizeSlotSupplier(100)  # This is Temporal's default, for all but the activities.


class JobSlots(CustomSlotSupplier):
    """Takes a job only when it can start at once, so that the other jobs go to other machines."""

    def __init__(self, count: int) -> None:
        self._alarm = Alarm()
        self.places = Places(count, self._alarm.ring)
        self._loop = asyncio.get_running_loop()
        self._permits: set[SlotPermit] = set()

    def tuner(self) -> WorkerTuner:
        return WorkerTuner.create_composite(
            activity_supplier=self,
            workflow_supplier=_OTHER_SLOTS,
            local_activity_supplier=_OTHER_SLOTS,
            nexus_supplier=_OTHER_SLOTS,
        )

    async def reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit:
        while (permit := self.try_reserve_slot(ctx)) is None:
            await self._alarm.rest()
        return permit

    def try_reserve_slot(self, ctx: SlotReserveContext) -> SlotPermit | None:
        if not self.places.has_room_beside(len(self._permits)):
            return None
        self._permits.add(permit := SlotPermit())
        return permit

    def mark_slot_used(self, ctx: SlotMarkUsedContext) -> None:
        """A slot counts from when it is reserved, so there is nothing to record."""

    def release_slot(self, ctx: SlotReleaseContext) -> None:
        self._permits.discard(ctx.permit)
        # Temporal calls this from a thread of its own, and can do so after the loop has closed.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._alarm.ring)
