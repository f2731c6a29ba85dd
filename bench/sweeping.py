"""Sweeps an App's 1,000 repositories for 75 minutes, on a clock that skips the waits.

Its token is renewed on the way.
"""

import asyncio
import re
from bisect import bisect_left
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from random import Random
from types import SimpleNamespace
from unittest.mock import patch

import time_machine

from bench.rig import Rig, settings_of
from ghconv.app import open_app
from ghconv.domain.clock import now
from ghconv.engine.events import Events
from ghconv.practice.loopback import Response

MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)


async def keep_sweeping(rig, repos, clock):
    random, end, asked, stored = Random(1), now() + 75 * MINUTE, 0, 0
    async with open_app(settings_of(rig), with_model=False) as app:
        while (began := now()) < end:
            report = await app.sweeper.sweep()
            assert not report.failures
            stored += report.stored
            if now() < end - 16 * MINUTE:
                rig.github.open(random.choice(repos), "alice", "A thread", "@helper hello")
                asked += 1
            clock.shift(max(began + MINUTE - now(), timedelta()))
    assert stored == asked


async def keep_hearing_discussions(rig, lanes, clock):
    """Returns the longest wait of a reply, which moves nothing in any of GitHub's lists."""
    random, end, asked = Random(1), now() + 75 * MINUTE, {}
    async with open_app(settings_of(rig), with_model=False) as app:
        while (began := now()) < end:
            assert not (await app.sweeper.sweep()).failures
            if now() < end - 30 * MINUTE:
                reply = rig.github.answer(random.choice(lanes), "alice", "@helper hello")
                asked[f"discussion_comment:{reply.id}"] = reply.created_at
            clock.shift(max(began + MINUTE - now(), timedelta()))
        heard = await Events(app.database).with_keys(asked)
    assert len(heard) == len(asked)
    return max(event.stored_at - asked[event.key] for event in heard)


def measure_discussions():
    """Every repository has Discussions, and some that were updated this week, with three lanes each."""
    for recent in (1, 10):
        start = datetime.now(UTC).replace(minute=0, second=0)
        with Rig(sweep_interval=60) as rig, time_machine.travel(start - HOUR) as clock:

            async def skip(_, clock=clock):
                clock.shift(0.25)

            rig.become_an_app()
            github, lanes = rig.github, []
            github.quota = 12_500  # The points stay at 5,000, which is the least that GitHub gives.
            for repo in [rig.repo, *(github.add_repo(f"acme/r{number}") for number in range(999))]:
                repo.has_discussions = True
                for discussion in [github.discuss(repo, "alice", "A question") for _ in range(recent)]:
                    lanes += [github.answer(discussion, "alice", "A remark.") for _ in range(3)]
                github.take_hooks()
            clock.shift(HOUR)
            with patch("ghconv.intake.sweep_limits.asyncio", SimpleNamespace(sleep=skip)):
                wait = asyncio.run(keep_hearing_discussions(rig, lanes, clock)) / MINUTE
            points = max(github.points.values())
        found = f"{points} of 5,000 GraphQL points an hour, a reply heard within {wait:.1f} min"
        yield f"1,000 repositories with {recent * 1000:,} recent discussions", found, points <= 2500


def busiest(times, window):
    return max(bisect_left(times, at + window) - index for index, at in enumerate(times))


def measure():
    yield from measure_discussions()
    for search in ("works", "fails"):
        start = datetime.now(UTC).replace(minute=0, second=0)
        with Rig(sweep_interval=60) as rig, time_machine.travel(start) as clock:

            async def skip(_, clock=clock):
                clock.shift(0.25)

            rig.become_an_app()
            rig.github.quota, rig.github.log = 12_500, []  # What GitHub gives an installation of this size.
            rig.github.interfere("graphql", Response(502), times=float("inf") if search == "fails" else 0)
            repos = [rig.repo, *(rig.github.add_repo(f"acme/r{number}") for number in range(999))]
            with patch("ghconv.intake.sweep_limits.asyncio", SimpleNamespace(sleep=skip)):
                asyncio.run(keep_sweeping(rig, repos, clock))
            log, reads = (
                sorted(rig.github.log, key=lambda exchange: exchange.at),
                defaultdict(lambda start=start: [start]),
            )
            for exchange in log:
                if repo := re.search(r"/repos/(.*)/issues$", exchange.request.path):
                    reads[repo[1]].append(exchange.at)
            gap = max(b - a for repo in repos for a, b in pairwise([*reads[repo.name], now()])) / MINUTE
        a_minute = busiest([exchange.at for exchange in log], MINUTE)
        charged = busiest([e.at for e in log if e.response and e.response.status != 304], HOUR)
        found = f"{a_minute} requests a minute, {charged} of 12,500 an hour, read within {gap:.1f} min"
        yield (
            f"1,000 repositories, when search {search}",
            found,
            a_minute <= 300 and charged <= 6250 and gap <= 15,
        )
