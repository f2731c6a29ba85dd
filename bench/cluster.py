"""Measures two workers on PostgreSQL and Temporal."""

import signal
import threading
import time
from functools import partial

from bench.rig import Rig, done_after, wait_for
from bench.services import share
from bench.turns import answered, ask, open_threads


def worker(rig, number):
    child = rig.start("serve", "--port", 0, state_dir=rig.folder / f"state-{number}")
    child.until(lambda: child.logged("working for Temporal"), "the worker")
    return child


def takeover():
    for name, how in (("killed", signal.SIGKILL), ("frozen", signal.SIGSTOP)):
        release = threading.Event()
        with Rig(done_after(partial(release.wait, 120))) as rig:
            share(rig)
            first = worker(rig, 1)
            ask(rig, first.webhook_url(), threads := open_threads(rig, 4))
            wait_for(lambda rig=rig: len(rig.model.prompts) == 4, "the turns")
            worker(rig, 2)
            first.process.send_signal(how)
            began = time.perf_counter()
            release.set()
            answered(rig, threads)
            seconds = time.perf_counter() - began
        yield f"Takeover from a {name} worker", f"{seconds:.1f} s", seconds <= 45


def scaling():
    with Rig(done_after(lambda: time.sleep(5)), concurrency=2) as rig:
        share(rig)
        seconds = []
        for number in (1, 2):
            url = worker(rig, number).webhook_url()
            began = ask(rig, url, threads := open_threads(rig, 16))
            answered(rig, threads)
            seconds.append(time.perf_counter() - began)
    ratio = seconds[0] / seconds[1]
    yield "Two workers against one, with a 5 s model", f"{ratio:.2f}× the turns", ratio >= 1.8
