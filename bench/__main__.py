"""Measures ghconv beside its peers, in one run. Name some parts to run only those."""

import os
import platform
import sys

from bench import cluster, commands, growth, intake, jobs, notes, prompt, stalls, sweeping, turns, workspace

PARTS = {
    "intake": intake.measure,
    "latency": turns.latency,
    "burst": turns.burst,
    "flood": turns.flood,
    "notes": notes.measure,
    "stalls": stalls.measure,
    "memory": turns.memory,
    "growth": growth.measure,
    "commands": commands.measure,
    "sweep": sweeping.measure,
    "jobs": jobs.measure,
    "workspace": workspace.measure,
    "prompt": prompt.measure,
    "takeover": cluster.takeover,
    "scaling": cluster.scaling,
}

print(f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
for part in sys.argv[1:] or PARTS:
    for measure, found, met in PARTS[part]():
        print(f"{'met   ' if met else 'MISSED'}  {measure}: {found}", flush=True)
