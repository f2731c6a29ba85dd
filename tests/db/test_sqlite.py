"""What only a store in a SQLite file has to deal with."""

import asyncio


async def test_scrubs_that_run_at_once_all_succeed(store):
    for _ in range(10):
        assert all(await asyncio.gather(*(store.scrub(may_block=True) for _ in range(4))))
