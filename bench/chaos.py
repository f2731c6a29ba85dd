"""Sends requests to real processes while everything around them fails. Exits 1 if one is lost or doubled."""

import argparse
import json
import resource
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import partial
from http.client import HTTPException
from itertools import cycle
from random import Random

from bench.job_traffic import HOOKED, POLLED, Jobs, JobsJudge
from bench.rig import SECRET, Rig, free_port, wait_for
from bench.services import share
from bench.traffic import IN_DOUBT, KINDS, OPENERS, Judge, Traffic, next_step
from ghconv.practice.loopback import HANG_UP, Response
from ghconv.practice.processes import GHCONV
from standins import vendor_errors
from standins.github.server import stored_then

REQUESTS_APART = 0.15  # Seconds.
SAFEGUARDS = ["marker-check", "store-first", "round-check", "job-timer"]
WRITE = "(POST|PATCH) .*/(comments|issues|refs|git-receive-pack|reviews|labels|(comments|issues)/[0-9]+)$"
# The other traffic would draw most faults, so these are aimed at each write of a job in turn.
WRITES_OF_A_JOB = [
    *(
        {"request": f"POST .*({HOOKED}|{POLLED}).*/{end}$"}
        for end in ("pulls", "git-receive-pack", "replies")
    ),
    {"request": "graphql", "mutation": "markPullRequestReadyForReview"},
    {"request": f"(POST|PATCH) .*({HOOKED}|{POLLED})/issues/.*comments"},
]
MODEL_IS_DOWN = [
    Response(429),
    *(e["anthropic"] for e in (vendor_errors.OVERLOADED, vendor_errors.WRONG_KEY, vendor_errors.NO_CREDIT)),
]
# How many of each there are for 100 requests.
FAULTS = {
    "fails before a write": 4,
    "fails after a write": 4,
    "hangs up after a write": 3,
    "fails before a write to a discussion": 1,
    "fails after a write to a discussion": 1,
    "fails after a job's write": 5,
    "MCP server hangs up after a call": 1,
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
    """Returns for each request its kind, and what goes wrong just after it is made."""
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


def is_write(request):
    if request.path.endswith("/graphql"):
        return request.json["query"].startswith("mutation")
    return request.method != "GET" and ("/repos/" in request.path or request.path.endswith("receive-pack"))


class Chaos:
    """Keeps two workers running, delivers their webhooks, and strikes with each fault."""

    def __init__(self, rig, tickets, jobs, seed, command, outage_seconds):
        self.rig, self.tickets, self.random, self.command = rig, tickets, Random(seed), command
        self.jobs, self.writes_of_a_job = jobs, cycle(WRITES_OF_A_JOB)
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
        return self.jobs.next_step(prompt) or next_step(prompt)

    def is_down(self, what):
        return time.monotonic() < self.down_until[what]

    def deliver(self):
        """Of the webhooks, a tenth are dropped, a tenth come twice, and a fifth come late."""
        hooks, self.late = self.rig.github.take_hooks() + self.late, []
        for hook in hooks:
            if hook.payload["repository"]["full_name"] == POLLED:
                continue
            fate = self.random.choices(["dropped", "repeated", "late", "sent"], [1, 1, 2, 6])[0]
            self.happened[f"webhook {fate}"] += 1
            if fate in ("late", "repeated"):
                self.late.append(hook)
            if fate in ("sent", "repeated"):
                with suppress(OSError, HTTPException):
                    hook.deliver(f"http://127.0.0.1:{self.random.choice(self.ports)}/webhooks/github", SECRET)

    def follow_jobs(self):
        """Jobs can outlast the schedule, so once that has had a kill, every third round gets one too."""
        self.jobs.follow_up()
        if self.happened["kill"] and self.happened["kill in a round"] < len(self.jobs.rounds_begun) // 3:
            self.strike("kill in a round")

    def strike(self, fault):
        github = self.rig.github
        self.happened[fault] += 1
        match fault:
            case "kill" | "kill in a round":
                self.kill()
            case "the model is down":
                self.down_until["model"] = time.monotonic() + self.outage_seconds
            case "writes are refused":
                self.refuse_writes()
            case "fails before a write":
                github.interfere(WRITE, Response(502))
            case "fails after a write":
                github.interfere(WRITE, stored_then(Response(500)))
            case "hangs up after a write":
                github.interfere(WRITE, stored_then(HANG_UP))
            case "fails before a write to a discussion":
                github.interfere("graphql", Response(502), mutation="addDiscussionComment")
            case "fails after a write to a discussion":
                github.interfere("graphql", stored_then(Response(502)), mutation="addDiscussionComment")
            case "fails after a job's write":
                github.interfere(interference=stored_then(Response(502)), **next(self.writes_of_a_job))
            case "MCP server hangs up after a call":
                self.tickets.faults.append(lambda: HANG_UP)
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
        """Refuses all writes for a while. Reads and new tokens still work, and GitHub's other faults wait."""
        github, respond = self.rig.github, self.rig.github.respond
        self.down_until["writes"] = time.monotonic() + self.outage_seconds

        def unless_down(request):
            return Response(503) if self.is_down("writes") and is_write(request) else respond(request)

        github.respond = unless_down

    def kill(self):
        """Kills the worker that has been up longest, which is the one that does the work."""
        index = (self.happened["kill"] + self.happened["kill in a round"] - 1) % 2
        wait_for(lambda: self.is_up(index), "a worker")
        time.sleep(self.random.uniform(0.2, 0.8))
        self.workers[index].process.kill()
        self.workers[index].process.wait()
        self.start(index)

    def cut_power(self):
        """Kills both workers at once, just after a sweep, so that neither can make up for the other."""
        self.deliver()
        time.sleep(4)
        for worker in self.workers:
            worker.process.kill()
            worker.process.wait()
        for index in range(2):
            self.start(index)

    def break_store(self):
        """Makes every write to a file fail for a second, as on a full disk."""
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
    """Returns whether anything was lost, doubled or out of order."""
    chaos_class = partial(ClusterChaos, share(rig)) if options.cluster else Chaos
    rig.become_an_app()
    # Hours of traffic come in minutes here. On GraphQL's real quota, polling would pause until the next hour.
    rig.github.most_points = rig.github.quota
    # A failed lookup lets later requests pass, by design, so the members are listed.
    rig.settings["admins"] = ",".join(["alice", "bob", *OPENERS])
    rig.settings |= {"sweep_interval": 2, "resend_after": 3, "sandbox__enabled": True}
    traffic = Traffic(rig, Random(options.seed), options.requests)
    jobs = Jobs(rig)
    module = ["bench.broken", options.without] if options.without else ["bench.hurried"]
    assert rig.start("sweep").process.wait() == 0
    command = [sys.executable, "-m", *module]
    chaos = chaos_class(rig, traffic.tickets, jobs, options.seed, command, options.outage)
    judge, jobs_judge = Judge(traffic), JobsJudge(jobs)
    began = time.monotonic()
    make_requests(traffic, chaos, options)
    asked = time.monotonic()
    wait_for_the_rest(traffic, chaos, [judge, jobs_judge], options.patience)
    print(f"seconds: {asked - began:.0f} of requests, then {time.monotonic() - asked:.0f} for the rest")
    verdict = judge.verdict(listed_notes(rig, traffic.repos)) | jobs_judge.verdict()
    report(traffic, chaos, verdict)
    if any(verdict.values()) and options.keep:
        shutil.copytree(rig.folder, options.keep)
    return any(verdict.values())


def make_requests(traffic, chaos, options):
    for number, (kind, faults) in enumerate(schedule(options.seed, options.requests, options.kills)):
        traffic.ask(number, kind)
        chaos.jobs.order_if_due(number)
        traffic.follow_up()
        chaos.follow_jobs()
        chaos.deliver()
        for fault in faults:
            chaos.strike(fault)
        time.sleep(REQUESTS_APART)
        if (number + 1) % 200 == 0:
            print(f"{number + 1} requests are made", file=sys.stderr, flush=True)
    if options.power_cut:
        chaos.both_up()
        for number in range(options.requests, options.requests + 5):
            traffic.ask(number, "question")
        chaos.cut_power()


def wait_for_the_rest(traffic, chaos, judges, patience):
    """Waits until nothing is missing, or nothing has come for a long while. Then a late double could come."""
    before, changed_at = None, time.monotonic()
    while any(missing := [judge.missing() for judge in judges]) and time.monotonic() - changed_at < patience:
        if missing != before or chaos.is_down("model") or chaos.is_down("writes"):
            before, changed_at = missing, time.monotonic()
        traffic.follow_up()
        chaos.follow_jobs()
        chaos.deliver()
        time.sleep(0.5)
    time.sleep(6)


def listed_notes(rig, repos):
    """Returns the text of every note. Only ghconv can tell them, since they are not kept on GitHub."""
    commands = ([*GHCONV, "notes", "list", repo.name, "--json"] for repo in repos)
    listings = [subprocess.check_output(command, env=rig.environment()) for command in commands]
    return [note["text"] for listing in listings for note in json.loads(listing)]


def report(traffic, chaos, verdict):
    print("requests:", dict(Counter(request.kind for request in traffic.requests)))
    print("faults:", dict(sorted(chaos.happened.items())))
    told = [thread for thread in traffic.threads if "no need to ask again" in traffic.said(thread)]
    print(f"told of an outage: {len(told)} threads")
    print(
        "MCP writes told as in doubt:", sum(traffic.said(t).count(IN_DOUBT) for t in traffic.ticket_threads)
    )
    print("scheduled turns:", traffic.said(traffic.clock).count("Tick"))
    print("jobs:", len(chaos.jobs.jobs))
    print("comments that reached a round under way:", len(chaos.jobs.told_in_mid_round))
    for name, found in verdict.items():
        print(f"{name}: {len(found)}", *found[:10])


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
    parser.add_argument("--without", choices=SAFEGUARDS, help="take out a safeguard")
    parser.add_argument(
        "--patience", type=float, default=200, help="seconds without progress before giving up"
    )
    parser.add_argument("--keep", metavar="FOLDER", help="where to copy the store and logs of a failed run")
    options = parser.parse_args()
    with Rig() as rig:
        return run(rig, options)


if __name__ == "__main__":
    sys.exit(main())
