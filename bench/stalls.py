"""Measures how long one thread's text keeps the webhook, and another thread's answer, waiting.

While a real `serve` works on the hard thread, an ignored delivery is sent every 10 ms, and one question after
another is asked in quiet threads. The longest wait of each kind counts. The stand-ins share this process,
so the waits include theirs.
"""

import gc
import sqlite3
import sys
import threading
import time
from contextlib import closing, contextmanager
from itertools import cycle

from bench.rig import SECRET, Rig, wait_for
from bench.turns import open_threads
from ghconv.practice.model import call
from ghconv.practice.records import Hook
from ghconv.text.marker import marker_for

LONGEST = 262_000  # What GitHub holds in one comment.
EMAIL_TAIL = "\n\nOn 1 May 2026 <notifications@github.com> wrote:\nx"
MARKDOWN = {
    "images": lambda size: "![" * (size // 2) + "`",
    "links": lambda size: "[a](" * (size // 4) + "`",
    "quotations": lambda size: ">" * size + "`",
    "a list": lambda size: "- `a`\n" * (size // 6),
    "emphasis": lambda size: "~a*b" * (size // 4) + "`",
    "tags": lambda size: "<a b='`'><!--" * (size // 13),
    "wide tables": lambda size: (
        ("|a" * 1000 + "\n" + "|-" * 1000 + "\n" + "a\n" * 1000 + "\n") * (size // 6000)
    ),
    "hazards in hazards": lambda size: (
        "<i<" * 40 + "<img>" + "!-- -->mg>" * 40 + "\n" + "- `@a` @a\n" * (size // 10)
    ),
}


def measure():
    # Or the waits would mostly be those for this process's own threads, and for its collector.
    sys.setswitchinterval(0.0005)
    gc.disable()
    for name, scene, sizes in (
        ("a thread of {:,} comments with quotations", long_thread, (500, 5000)),
        ("the worst Markdown, of {:,} characters", worst_markdown, (LONGEST // 10, LONGEST)),
    ):
        (_, _, small), (webhook, answer, large) = (_waits(scene, size) for size in sizes)
        beside = f"beside {name.format(sizes[1])}"
        yield f"Longest wait of the webhook {beside}", f"{webhook * 1000:.0f} ms", webhook < 0.25
        yield f"Longest wait of another thread's answer {beside}", f"{answer * 1000:.0f} ms", answer < 1
        found = f"{large / small:.1f}× ({large:.1f} s against {small:.1f} s)"
        yield f"Time for {name.format(sizes[1])}, against a tenth of that", found, large / small < 13
    gc.enable()


def long_thread(rig, size):
    """The sweep finds them all at once. Then it is asked twice, and reads the comments with a tool."""
    (thread,) = open_threads(rig, 1)
    for number in range(size):
        quotation = f"> Remark number {number - 1}.\n\n" if number % 5 == 4 else ""
        rig.github.comment(thread, ("alice", "bob")[number % 2], f"{quotation}Remark number {number}.")
    rig.model.script = lambda p: (
        "Done." if p.results or "sum up" not in p.question else call("github_get_comments")
    )
    for _ in range(2):
        yield thread, "alice", "@helper sum up"


def worst_markdown(rig, size):
    """Uses each kind as a stranger's comment, a member's, a tool's argument and the model's answer."""
    (thread,), texts = (
        open_threads(rig, 1),
        {name: make(size - 700) + EMAIL_TAIL for name, make in MARKDOWN.items()},
    )

    def script(prompt):
        if (text := texts.get(prompt.question.removeprefix("@helper write "))) is None:
            return "Done."
        return text if prompt.results else call("github_create_issue", title="A", body=text)

    rig.model.script = script
    for text in texts.values():
        for login in ("mallory", "bob"):
            rig.github.comment(thread, login, f"@helper /status\n\n{text}")
    for name in texts:
        yield open_threads(rig, 1)[0], "alice", f"@helper write {name}"
    yield thread, "alice", f"@helper and this?\n\n> {texts['a list']}"


def _waits(scene, size):
    """Returns the longest wait of the webhook and of the other answer, and the time of the hard work."""
    limits = {"context_tokens": 10**6, "budget__turn_tokens": 10**8, "max_output_tokens": 10**5}
    with Rig(sweep_interval=3600, **limits) as rig:
        rig.start("sweep").process.wait()
        # The one sweep of `serve` is held back until the scene is set.
        scene_is_set = threading.Event()

        def once_the_scene_is_set(proceed):
            scene_is_set.wait()
            return proceed()

        rig.github.interfere("GET .*/pulls$", once_the_scene_is_set)
        url, quiet = rig.start("serve", "--port", 0).webhook_url(), cycle(open_threads(rig, 50))
        _ask(rig, url, next(quiet), "alice", "@helper warm up")
        with rig.github.lock:
            requests = list(scene(rig, size))
            rig.github.take_hooks()
        began, ping = time.perf_counter(), Hook("star", {"action": "created"})
        with (
            _timing(lambda: ping.deliver(url, SECRET)) as webhook,
            _timing(lambda: _ask(rig, url, next(quiet), "alice", "@helper quick")) as answer,
        ):
            scene_is_set.set()
            wait_for(lambda: _swept(rig), "the sweep")
            for request in requests:
                _ask(rig, url, *request)
            took = time.perf_counter() - began
    return max(webhook), max(answer), took


def _swept(rig):
    with closing(sqlite3.connect(rig.folder / "state" / "ghconv.db")) as db:
        return db.execute("SELECT read_at FROM cursors").fetchone()[0]


def _ask(rig, url, thread, login, text):
    with rig.github.lock:
        asked = rig.github.comment(thread, login, text)
        hook = rig.github.take_hooks()[-1]
    hook.deliver(url, SECRET)
    marker = marker_for(f"reply:comment:{asked.id}")
    wait_for(lambda: any(marker in comment.body for comment in thread.comments[-20:]), "the reply", 600)


@contextmanager
def _timing(act):
    """Does it again and again in the background, and gives the time that each took."""
    waits, stop = [], threading.Event()

    def repeat():
        while not stop.wait(0.01):
            began = time.perf_counter()
            act()
            waits.append(time.perf_counter() - began)

    (thread := threading.Thread(target=repeat)).start()
    try:
        yield waits
    finally:
        stop.set()
        thread.join()
