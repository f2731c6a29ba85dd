"""Counts signed deliveries a second, from 32 connections. Each is a new comment, in one of 1,000 threads."""

import asyncio
import hmac
import json
import math
import shutil
import sqlite3
import time
import uuid
from collections import Counter
from contextlib import closing
from itertools import count
from statistics import median

import uvloop

from bench.rig import REAL, SECRET, Rig, free_port, percentile, wait_for
from ghconv.practice.loopback import Response

SECONDS, ROUNDS, CONNECTIONS = 5, 3, 32


def deliveries(rig, text):
    """Only a body's end changes, so signing it costs the sender little."""
    templates = []
    for _ in range(1000):
        rig.github.comment(rig.github.open(rig.repo, "alice", "A thread", "word " * 350), "alice", text)
        payload = rig.github.take_hooks()[-1].payload
        comment = payload.pop("comment")
        del comment["id"]
        start = json.dumps(payload | {"comment": comment}, separators=(",", ":"))[:-2].encode()
        templates.append((start, hmac.new(SECRET.encode(), start, "sha256")))
    # The practice GitHub has none of these comments, and the worker would erase each one as deleted.
    rig.github.interfere(r"GET .*/issues/comments/\d+$", Response(200, comment | {"id": 1}), times=math.inf)
    for number in count(10**9):
        start, signing = templates[number % 1000]
        end, signing = b',"id":%d}}' % number, signing.copy()
        signing.update(end)
        head = (
            "POST /webhooks/github HTTP/1.1\r\nHost: x\r\nContent-Type: application/json\r\n"
            f"X-GitHub-Event: issue_comment\r\nX-GitHub-Delivery: {uuid.uuid1()}\r\n"
            f"X-Hub-Signature-256: sha256={signing.hexdigest()}\r\nContent-Length: "
            f"{len(start) + len(end)}\r\n\r\n"
        )
        yield head.encode() + start + end


async def load(port, requests, seconds):
    waits, statuses, deadline = [], Counter(), time.perf_counter() + seconds

    async def connection():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while (sent := time.perf_counter()) < deadline:
            writer.write(next(requests))
            head = await reader.readuntil(b"\r\n\r\n")
            if b"content-length: 0" not in head:
                await reader.readuntil(b"0\r\n\r\n" if b"chunked" in head else b"\n")
            waits.append(time.perf_counter() - sent)
            statuses[int(head[9:12])] += 1
        writer.close()

    await asyncio.gather(*(connection() for _ in range(CONNECTIONS)))
    assert statuses.keys() <= {200, 202}, statuses
    return len(waits), percentile(waits, 0.99) * 1000


def measure():
    for kind, text, target in (
        ("that mention nobody", "word " * 40, 1.0),
        ("that mention the bot, kept whole", "@helper " + "word " * 40, 0.8),
    ):
        with Rig() as rig:
            requests, ports, runs = deliveries(rig, text), (free_port(), free_port()), ([], [])
            script = shutil.copy(REAL.parent / "bench/probot.mjs", REAL / "probot")
            peers = (
                rig.start("serve", "--port", ports[0]),
                rig.start(script, ports[1], SECRET, command=["node"]),
            )
            wait_for(lambda peers=peers: all("listening" in peer.output for peer in peers), "both servers")
            for _ in range(ROUNDS + 1):  # The first only warms them up.
                for port, results in zip(ports, runs, strict=True):
                    # ghconv's worker runs during its rounds, but must not take a core from Probot's.
                    assert rig.start("resume" if port == ports[0] else "pause").process.wait() == 0
                    time.sleep(1)
                    results.append(uvloop.run(load(port, requests, SECONDS)))
            peers[0].process.kill()
            with closing(sqlite3.connect(rig.folder / "state/ghconv.db")) as db:
                assert db.execute("SELECT count(*) FROM events").fetchone()[0] == sum(n for n, _ in runs[0])
        (ours, p99), (theirs, their_p99) = (
            (median(n for n, _ in r[1:]) / SECONDS, median(p for _, p in r[1:])) for r in runs
        )
        found = f"{ours / theirs:.2f}× Probot ({ours:.0f}/s against {theirs:.0f}/s)"
        found += f", p99 {p99:.0f} ms against {their_p99:.0f}"
        is_met = ours >= target * theirs and p99 < 50
        yield f"Deliveries of {len(next(requests)) / 1000:.1f} KB {kind}", found, is_met
