"""Writes a session into a store as turns would, for tests of what moving and erasing do to it."""

import json
from functools import partial
from itertools import count

from ghconv.agent.history import History, add_readings, add_turn
from ghconv.db.rows import find_effects
from ghconv.db.tables import effects
from ghconv.domain.clock import now
from ghconv.domain.tasks import Work
from ghconv.engine.outcomes import Done
from ghconv.engine.tasks import Tasks
from ghconv.features.forgetting.revisions import Revisions
from ghconv.workspace.store import Owner, SavedTree, WorkTrees
from tests.support.values import a_principal, a_thread


def new_file(path, text):
    """Returns the part of a patch that adds a text file."""
    lines = text.splitlines()
    header = f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n"
    return f"{header}@@ -0,0 +1,{len(lines)} @@\n" + "".join(f"+{line}\n" for line in lines)


def code_shown(text):
    """Returns the part of a transcript in which a tool has just shown code."""
    return {
        "part_kind": "tool-return",
        "content": f"<gh-file>\n{text}\n</gh-file>",
        "timestamp": now().isoformat(),
    }


def call_made(text):
    return {"part_kind": "tool-call", "args": json.dumps({"content": text})}


class StoredSession:
    def __init__(self, store, thread=None):
        self.store, self.thread = store, thread or a_thread()
        self.thread_id = None
        self._files, self._numbers = {}, count(1)

    async def begin(self, *read):
        """Begins a turn that has been given these messages."""
        tasks, key = Tasks(self.store), f"{self.thread.key}:{next(self._numbers)}"
        task = await tasks.request(key, Work(kind="turn"), self.thread, a_principal(), "terminal")
        self.thread_id = task.thread_id
        return await tasks.begin(task, lambda db: add_readings(db, task, read, ()))

    async def finish(self, task, *parts):
        transcript = json.dumps([{"parts": parts}])
        await Tasks(self.store).finish(
            task, Done(save=partial(add_turn, task=task, transcript=transcript, heard=())), None
        )

    async def turn(self, *read, says="", writes=None):
        task = await self.begin(*read)
        if writes:
            await self.write(writes)
        await self.finish(
            task, {"part_kind": "text", "content": says}, *map(call_made, (writes or {}).values())
        )

    async def write(self, files, commit_key=None):
        self._files |= files
        patch = "".join(new_file(path, text) for path, text in self._files.items())
        tree = SavedTree(patch=patch.encode(), commit_key=commit_key)
        await WorkTrees(self.store).save(Owner(self.thread_id), self.thread.repo.id, tree, lambda db: None)

    async def revise(self, message, current=None):
        """Follows the deletion of a message, or its edit into `current`."""
        return await Revisions(self.store).revise(message.thread, message.key, current, {}, now(), None)

    async def patch(self):
        tree = await WorkTrees(self.store).get(Owner(self.thread_id), self.thread.repo.id)
        return tree.patch.decode()

    async def memory(self):
        return await History(self.store).memory(self.thread_id)

    async def notices(self):
        found = await self.store.read(lambda db: find_effects(db, effects.c.tool == "dropped"))
        return [effect.operation.body for effect in found]
