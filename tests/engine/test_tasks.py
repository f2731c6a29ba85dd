import pytest

from ghconv.domain.tasks import Work
from ghconv.engine.tasks import Tasks
from tests.support.values import a_principal, a_thread

pytestmark = pytest.mark.postgres


async def test_a_task_that_is_requested_twice_is_added_once(store):
    request = ("the key", Work(kind="turn"), a_thread(), a_principal(), "terminal")
    first = await Tasks(store).request(*request)
    assert await Tasks(store).request(*request) == first
