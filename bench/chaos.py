"""Sends requests to real processes while everything around them fails. Exits 1 if one is lost or doubled."""

import argparse
import resource
import shutil
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from http.client import HTTPException
from random import Random

from bench.rig import SECRET, Rig, free_port, wait_for
from bench.services import share
from bench.traffic import KINDS, Traffic, next_step
from ghconv.practice.loopback import HANG_UP, Response
from ghconv.practice.serving import GHCONV
from standins import vendor_errors

WRITE = "(POST|PATCH) .*/(comments|issues|refs|reviews|labels|(comments|issues)/[0-9]+)$"
MODEL_IS_DOWN = [
    Response(429),
    *(e["anthropic"] for e in (vendor_errors.OVERLOADED, vendor_errors.WRONG_KEY, vendor_errors.NO_CREDIT)),
]
# How many of each there are for 100 requests.
FAULTS = {
    "fails before a write": 4,
    "fails after a write": 4,
    "hangs up after a write": 3,
    "fails a read": 4,
    "rate-limits": 1,
    "tokens expire": 1,
    "model stalls": 3,
    "model fails": 2,
    "cache is deleted": 1,
    "fails a fetch": 1,
    "store cannot be written": 1,
}


def schedule(seed, requests, kills):
    """For each request: its kind, and what goes wrong just after it is made."""
    random = Random(seed)
    kinds = random.choices(list(KINDS), list(KINDS.values()), k=requests)
    faults = [[] for _ in kinds]
    for name, rate in FAULTS.items():
        for at in random.sample(range(requests * 9 // 10), max(requests * rate // 100, 1)):
            faults[at].append(name)
    faults[requests // 5].append("the model is down")
    faults[requests * 3 // 5].append("writes are refused")
    for at in [*random.sample(range(requests - 1), kills - 1), requests - 1] if kills else []:
        faults[at].append("kill")
    return list(zip(kinds, faults, strict=True))


def after(response):
    return lambda proceed: proceed() and response


class Chaos:
    def __init__(self, rig, seed, command, outage_seconds):
        self.rig, self.random, self.command = rig, Random(seed), command
        self.workers, self.ports = [None, None], [free_port(), free_port()]
        self.late, self.happened = [], Counter()
        self.model_faults, self.down_until = [], {"model": 0, "writes": 0}
        self.outage_seconds = outage_seconds
        rig.model.script = self.model
        for index in range(2):
            self.start(index)
            wait_for(lambda index=index: self.is_up(index), "a worker")

    def start(self, index):
        self.workers[index] = self.rig.start(
            "serve", "--port", self.ports[index], command=self.command, **self.own_settings(index)
        )

    def own_settings(self, index):
        return {}

    def is_up(self, index):
        worker = self.workers[index]
        assert worker.process.poll() is None, f"a worker ended by itself:\n{worker.output[-3000:]}"
        return '"listening"' in worker.output

    def both_up(self):
        wait_for(lambda: self.is_up(0) and self.is_up(1), "both workers")

    def model(self, prompt):
        self.rig.model.prompts.clear()
        if self.is_down("model"):
            return self.random.choice(MODEL_IS_DOWN)
        with suppress(IndexError):
            if self.model_faults.pop() == "model stalls":
                time.sleep(2)
            else:
                return Response(500)
        return next_step(prompt)

    def is_down(self, what):
        return time.monotonic() < self.down_until[what]

    def deliver(self):
        """Of the webhooks, a tenth are dropped, a tenth come twice, and a fifth come late."""
        hooks, self.late = self.rig.github.take_hooks() + self.late, []
        for hook in hooks:
            fate = self.random.choices(["dropped", "repeated", "late", "sent"], [1, 1, 2, 6])[0]
            self.happened[f"webhook {fate}"] += 1
            self.late += [hook] if fate in ("late", "repeated") else []
            if fate in ("sent", "repeated"):
                with suppress(OSError, HTTPException):
                    hook.deliver(f"http://127.0.0.1:{self.random.choice(self.ports)}/webhooks/github", SECRET)

    def strike(self, fault):
        github = self.rig.github
        self.happened[fault] += 1
        match fault:
            case "kill":
                self.kill()
            case "the model is down":
                self.down_until["model"] = time.monotonic() + self.outage_seconds
            case "writes are refused":
                self.refuse_writes()
            case "fails before a write":
                github.interfere(WRITE, Response(502))
            case "fails after a write":
                github.interfere(WRITE, after(Response(500)))
            case "hangs up after a write":
                github.interfere(WRITE, after(HANG_UP))
            case "fails a read":
                github.interfere(
                    "GET .*/(comments|issues/[0-9]+|contents/.*|git/.*|branches/.*)$", Response(503), times=2
                )
            case "fails a fetch":
                github.interfere("git-upload-pack$", Response(502), times=2)
            case "rate-limits":
                github.interfere(
                    "POST", Response(403, {"message": "secondary rate limit"}, {"Retry-After": "1"})
                )
            case "tokens expire":
                github.tokens.clear()
            case "cache is deleted":
                for cache in self.rig.folder.glob("state*/cache"):
                    shutil.rmtree(cache, ignore_errors=True)
            case "store cannot be written":
                self.break_store()
            case _:
                self.model_faults.append(fault)

    def refuse_writes(self):
        """Reads go on working, and so do new tokens. The other faults of GitHub wait until this is over."""
        github, respond = self.rig.github, self.rig.github.respond
        self.down_until["writes"] = time.monotonic() + self.outage_seconds

        def unless_down(request):
            is_write = request.method != "GET" and "/repos/" in request.path
            return Response(503) if is_write and self.is_down("writes") else respond(request)

        github.respond = unless_down

    def kill(self):
        """The one that has been up longest, which is the one that does the work."""
        index = (self.happened["kill"] - 1) % 2
        wait_for(lambda: self.is_up(index), "a worker")
        time.sleep(self.random.uniform(0.2, 0.8))
        self.workers[index].process.kill()
        self.workers[index].process.wait()
        self.start(index)

    def cut_power(self):
        """Both at once, just after a sweep, so that neither can make up for the other."""
        self.deliver()
        time.sleep(4)
        for worker in self.workers:
            worker.process.kill()
            worker.process.wait()
        for index in range(2):
            self.start(index)

    def break_store(self):
        """As on a full disk: for a second, every write to a file fails."""
        processes = [self.workers[index].process for index in range(2) if self.is_up(index)]

        def limit(size):
            for process in processes:
                with suppress(ProcessLookupError):
                    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        limit(0)
        threading.Timer(1, limit, [resource.RLIM_INFINITY]).start()


class ClusterChaos(Chaos):
    """Each worker is a machine of its own."""

    def __init__(self, postgres, *arguments):
        self.postgres = postgres
        super().__init__(*arguments)

    def own_settings(self, index):
        return {"state_dir": self.rig.folder / f"state-{index}"}

    def break_store(self):
        def read_only(setting):
            hang_up = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'store0'"
            self.postgres.execute(
                f"ALTER DATABASE store0 SET default_transaction_read_only = {setting}", hang_up
            )

        # A worker that starts without its store exits, as it should, so none may be starting.
        self.both_up()
        read_only("on")
        time.sleep(1)
        read_only("off")


def run(rig, options):
    chaos_class = partial(ClusterChaos, share(rig)) if options.cluster else Chaos
    rig.become_an_app()
    # A failed lookup lets later requests pass, by design, so the members are listed.
    rig.settings |= {"admins": "alice,bob", "sweep_interval": 2, "resend_after": 3, "sandbox__enabled": True}
    traffic = Traffic(rig, Random(options.seed), options.requests)
    command = [sys.executable, "-m", "bench.broken", options.without] if options.without else GHCONV
    assert rig.start("sweep").process.wait() == 0
    chaos = chaos_class(rig, options.seed, command, options.outage)
    for number, (kind, faults) in enumerate(schedule(options.seed, options.requests, options.kills)):
        traffic.ask(number, kind)
        traffic.follow_up()
        chaos.deliver()
        for fault in faults:
            chaos.strike(fault)
        time.sleep(0.15)

    if options.power_cut:
        chaos.both_up()
        for number in range(options.requests, options.requests + 5):
            traffic.ask(number, "question")
        chaos.cut_power()

    # Until nothing is missing, or nothing has come for a long while. Then a little more, for a late double.
    missing, changed_at = None, time.monotonic()
    while (lost := traffic.verdict()["lost"]) and time.monotonic() - changed_at < options.patience:
        if lost != missing or chaos.is_down("model") or chaos.is_down("writes"):
            missing, changed_at = lost, time.monotonic()
        traffic.follow_up()
        chaos.deliver()
        time.sleep(1)
    time.sleep(6)
    verdict = traffic.verdict()
    print("requests:", dict(Counter(request.kind for request in traffic.requests)))
    print("faults:", dict(sorted(chaos.happened.items())))
    print(
        "told of an outage:",
        sum("no need to ask again" in traffic.said(t) for t in traffic.threads),
        "threads",
    )
    print("scheduled turns:", traffic.said(traffic.clock).count("Tick"))
    for name, found in verdict.items():
        print(f"{name}: {len(found)}", *found[:10])
    if any(verdict.values()) and options.keep:
        shutil.copytree(rig.folder, options.keep)
    return any(verdict.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--requests", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument(
        "--outage", type=float, default=200, help="seconds for which the model is down, and later writes"
    )
    parser.add_argument("--cluster", action="store_true", help="on PostgreSQL and Temporal")
    parser.add_argument("--power-cut", action="store_true", help="end by killing both workers at once")
    parser.add_argument("--without", choices=["marker-check", "store-first"], help="take out a safeguard")
    parser.add_argument(
        "--patience", type=float, default=200, help="seconds without progress before giving up"
    )
    parser.add_argument("--keep", metavar="FOLDER", help="where to copy the store and logs of a failed run")
    options = parser.parse_args()
    with Rig() as rig:
        return run(rig, options)


if __name__ == "__main__":
    sys.exit(main())
