"""Times the way from a webhook to 👀 and to the reply: singly, many at once, and for a long while."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from bench.rig import SECRET, Rig, done_after, percentile, wait_for

_senders = ThreadPoolExecutor(32)


def ask(rig, url, threads, words="why does this fail?"):
    """Asks in each of the threads, and returns the time at which the first webhook was sent."""
    for thread in threads:
        rig.github.comment(thread, "alice", f"@helper {words}")
    hooks, began = rig.github.take_hooks()[-len(threads) :], time.perf_counter()
    assert set(_senders.map(lambda hook: hook.deliver(url, SECRET), hooks)) == {202}
    return began


def answered(rig, threads):
    return wait_for(
        lambda: all(thread.comments[-1].author.login == "helper" for thread in threads), "the replies"
    )


def open_threads(rig, count):
    return [
        rig.github.open(rig.repo, "alice", "The build fails", "It stops at step three.") for _ in range(count)
    ]


def latency():
    arrived, both = {}, threading.Barrier(3)

    def timed(name):
        def interference(proceed):
            response, arrived[name] = proceed(), time.perf_counter()
            threading.Thread(target=both.wait).start()
            return response

        return interference

    # The model answers at once, and the millisecond that it takes is counted as ours.
    with Rig() as rig:
        url, waits = rig.start("serve", "--port", 0).webhook_url(), {"👀": [], "reply": []}
        rig.github.interfere("POST .*/reactions", timed("👀"), times=float("inf"))
        rig.github.interfere("POST .*/comments", timed("reply"), times=float("inf"))
        for thread in open_threads(rig, 40) * 5:
            began = ask(rig, url, [thread])
            both.wait(30)
            for name, at in arrived.items():
                waits[name].append((at - began) * 1000)
            time.sleep(0.05)
    for name, limit in (("👀", 100), ("reply", 250)):
        p95 = percentile(waits[name], 0.95)
        yield (
            f"Webhook to {name}",
            f"p95 {p95:.0f} ms, median {percentile(waits[name], 0.5):.0f} ms",
            p95 < limit,
        )


def burst():
    with Rig(done_after(lambda: time.sleep(2)), concurrency=200) as rig:
        url = rig.start("serve", "--port", 0).webhook_url()
        ask(rig, url, first := open_threads(rig, 1))
        answered(rig, first)
        began = ask(rig, url, threads := open_threads(rig, 200))
        answered(rig, threads)
        ratio = (time.perf_counter() - began) / 2
    yield "200 threads at once, with a 2 s model", f"{ratio:.1f}× the model's time", ratio <= 4


def flood():
    """A member asks as soon as 500 issues by 100 strangers have been delivered, and once more."""
    rule = json.dumps([{"event": "issue_opened", "do": "Triage it.", "labels": ["bug"], "daily_limit": 100}])
    with Rig(done_after(lambda: time.sleep(2)), on=rule, pace_writes=True) as rig:
        threads = open_threads(rig, 3)
        url = rig.start("serve", "--port", 0).webhook_url()

        def time_an_answer(thread):
            began = ask(rig, url, [thread])
            answered(rig, [thread])
            return time.perf_counter() - began

        time_an_answer(threads[0])
        quiet = time_an_answer(threads[0])
        rig.github.take_hooks()
        issues = [rig.github.open(rig.repo, f"stranger{number % 100}", "Spam") for number in range(500)]
        assert set(_senders.map(lambda hook: hook.deliver(url, SECRET), rig.github.take_hooks())) == {202}
        waits = [time_an_answer(thread) for thread in threads[1:]]
        wait_for(lambda: sum(len(issue.comments) for issue in issues) >= 50, "the rule's replies")
        time.sleep(5)
        replies = sum(len(issue.comments) for issue in issues)
    found = f"{max(waits) / quiet:.1f}× the time without them ({quiet:.1f} s); the rule answered {replies}"
    yield (
        "A member's answer amid 500 issues by 100 strangers",
        found,
        max(waits) <= 2 * quiet and replies == 50,
    )


def memory():
    with Rig() as rig:
        serve, sizes = rig.start("serve", "--port", 0), []
        url = serve.webhook_url()
        for _ in range(100):
            threads = open_threads(rig, 20)
            for _ in range(5):
                ask(rig, url, threads)
                answered(rig, threads)
            sizes.append(psutil.Process(serve.process.pid).memory_info().rss / 1e6)
            rig.model.prompts.clear()
            del rig.repo.threads[:-1]
    found = f"{sizes[9]:.0f} MB after 1,000 turns, {sizes[49]:.0f} after 5,000, {sizes[-1]:.0f} after 10,000"
    yield "Memory of serve", found, max(sizes) < 200 and sizes[-1] < 1.05 * sizes[9]
