"""A sweep lists workflow runs from where it last could, but from at most two days back."""

from datetime import timedelta

import pytest

from ghconv.intake.cursors import Cursor
from ghconv.intake.feeds import RunGaps
from tests.support.values import MORNING, a_thread

pytestmark = pytest.mark.postgres
HOUR = timedelta(hours=1)


def checked_after(hours):
    at = MORNING + hours * HOUR
    return Cursor(repo=a_thread().repo, started_at=MORNING, checked_at=at, rechecked_at=at)


async def test_a_gap_lasts_from_the_first_refusal_until_the_runs_are_read(store):
    gaps = RunGaps(store)
    for hours in (0, 1):
        await gaps.begin(checked_after(hours))
    assert await gaps.last_read_at(checked_after(5)) == MORNING
    assert await gaps.last_read_at(checked_after(50)) == MORNING + 2 * HOUR
    await gaps.end(checked_after(5))
    assert await gaps.last_read_at(checked_after(6)) == MORNING + 6 * HOUR
