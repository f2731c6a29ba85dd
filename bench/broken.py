"""ghconv with one safeguard taken out, to show that the chaos run can fail.

Usage: python -m bench.broken marker-check|store-first|round-check|job-timer COMMAND...
"""

import asyncio
import sys
from datetime import timedelta

import ghconv.app  # noqa: F401  # This loads each module that looks for a marker.
from bench.hurried import hurry
from ghconv.cli.main import main
from ghconv.engine import posts
from ghconv.engine.events import Events
from ghconv.features.jobs import handler, pacing

safeguard, *command = sys.argv[1:]
unstored = set()


async def never_found(*_):
    return None


def acknowledged_first(store):
    """Lets the webhook answer, or the sweep mark an event as seen, a little before it is stored."""

    async def soon(*arguments):
        await asyncio.sleep(10)
        await store(*arguments)

    async def at_once(*arguments):
        unstored.add(asyncio.create_task(soon(*arguments)))
        return 1

    return at_once


def heedless_of_its_round(step_from_rounds):
    """Lets a job judge its head while the round that answers that head is still under way."""

    def step(job, *arguments):
        return None if job.pull and job.running else step_from_rounds(job, *arguments)

    return step


hurry()
if safeguard == "marker-check":
    find_ours = posts.find_ours
    for name, module in list(sys.modules.items()):
        if name.startswith("ghconv.") and vars(module).get("find_ours") is find_ours:
            module.find_ours = never_found
elif safeguard == "round-check":
    handler.step_from_rounds = heedless_of_its_round(handler.step_from_rounds)
elif safeguard == "job-timer":  # Only a webhook then tells a job of its checks.
    pacing.pace_of = lambda *_: pacing.Pace(timedelta(days=1), follows_everything=False)
else:
    Events.append = acknowledged_first(Events.append)
    Events.append_many = acknowledged_first(Events.append_many)
main(command)
