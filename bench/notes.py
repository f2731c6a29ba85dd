"""Measures how long a turn takes to reach the model with 5,000 notes, against the same with none."""

import asyncio
import random
import time

from bench.rig import Rig, done_after, percentile, settings_of
from bench.services import share
from bench.turns import answered, ask
from ghconv.domain.threads import Repo
from ghconv.features.notes.note import NewNote
from ghconv.features.notes.store import Notes
from ghconv.store import open_store

NOTES, TURNS = 5000, 60
WANTED = "At step three the flamingo linker needs more memory."
# As in real text, a few words are in most notes and most words are in few.
WORDS = "the a is why does this build it at fails step stops".split() + [f"word{n}" for n in range(8000)]  # noqa: SIM905
WEIGHTS = [1 / rank for rank in range(1, len(WORDS) + 1)]


def measure():
    for name, is_shared in (("SQLite", False), ("PostgreSQL", True)):
        none, many, was_found = _compare(is_shared)
        found = f"{many / none:.2f}× ({many:.0f} ms against {none:.0f})"
        if not was_found:
            found += "; the wanted note was missed"
        yield f"A turn's start with {NOTES:,} notes on {name}", found, many <= 1.5 * none and was_found


def _compare(is_shared):
    """Two repositories of one `serve` take turns. The latest notes come from comments, which are checked."""
    chance, arrivals = random.Random(1), []

    def sentence(length):
        return " ".join(chance.choices(WORDS, WEIGHTS, k=length))

    with Rig(done_after(lambda: arrivals.append(time.perf_counter()))) as rig:
        if is_shared:
            share(rig)
        noted = rig.github.add_repo("acme/noted", alice="write", helper="write")
        asyncio.run(_keep(settings_of(rig), noted, [WANTED, *(sentence(18) for _ in range(NOTES - 21))]))
        url, waits = rig.start("serve", "--port", 0).webhook_url(), {rig.repo.name: [], noted.name: []}
        for _ in range(20):
            ask(rig, url, source := [rig.github.open(noted, "alice", "Notes")], f"/remember {sentence(18)}")
            answered(rig, source)
        for repo in [rig.repo, noted] * TURNS:
            thread = rig.github.open(repo, "alice", "The flamingo linker fails", sentence(150))
            began = ask(rig, url, [thread])
            answered(rig, [thread])
            waits[repo.name].append((arrivals[-1] - began) * 1000)
            time.sleep(0.05)
        return *(percentile(each, 0.5) for each in waits.values()), WANTED in rig.model.prompts[-1].text


async def _keep(settings, repo, texts):
    with open_store(settings) as store:
        place = Repo(repo.id, repo.name, repo.private)
        new = (NewNote(key=str(number), text=text, author="alice") for number, text in enumerate(texts))
        await asyncio.gather(*(Notes(store).add(place, note, None) for note in new))
