"""Measures a member's first prompt, which every later call of the turn sends again."""

import json

from bench.rig import Rig


def measure():
    """The whole request is counted, with a token for every four characters of it."""
    with Rig(sandbox__enabled=True, sandbox__setup="uv sync", sandbox__test="pytest -q") as rig:
        threads = {
            "an issue": rig.github.open(rig.repo, "alice", "A fault"),
            "a pull request": rig.github.propose(rig.repo, "alice", "A change", {"new.py": "x = 1\n"}),
        }
        assert rig.start("sweep").process.wait() == 0
        for place, thread in threads.items():
            rig.model.prompts.clear()
            rig.github.comment(thread, "alice", "@helper what is this about?")
            assert rig.start("sweep").process.wait() == 0
            (prompt,) = rig.model.prompts
            assert "run" in prompt.tools
            tokens = len(json.dumps(prompt.request.json, separators=(",", ":"), ensure_ascii=False)) // 4
            found = f"{tokens} tokens, with {len(prompt.tools)} tools"
            yield f"A member's first prompt in {place}, with the sandbox", found, tokens < 2200
