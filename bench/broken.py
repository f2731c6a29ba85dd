"""ghconv with one safeguard taken out, to show that the chaos run can fail.

Usage: python -m bench.broken marker-check|store-first COMMAND...
"""

import asyncio
import sys

from ghconv.cli.main import main
from ghconv.engine import senders
from ghconv.engine.events import Events
from ghconv.features.forgetting import reviser

safeguard, *command = sys.argv[1:]
unstored = set()


async def never_found(*_):
    return None


def acknowledged_first(store):
    """The webhook answers, or the sweep marks it as seen, and it is stored a little later."""

    async def soon(*arguments):
        await asyncio.sleep(10)
        await store(*arguments)

    async def at_once(*arguments):
        unstored.add(asyncio.create_task(soon(*arguments)))
        return 1

    return at_once


if safeguard == "marker-check":
    senders.find_ours = reviser.find_ours = never_found
else:
    Events.append, Events.append_many = (
        acknowledged_first(Events.append),
        acknowledged_first(Events.append_many),
    )
main(command)
