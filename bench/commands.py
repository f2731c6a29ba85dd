"""Times the installed command beside gh. Each figure is the median of 21 alternating runs."""

import subprocess
import time
from statistics import median

from bench.rig import REAL, SECRET, Rig
from ghconv.intake.signature import sign

GHCONV, GH = REAL / "ghconv/bin/ghconv", REAL / "peers/bin/gh"


def measure():
    with Rig() as rig:
        rig.github.open(rig.repo, "alice", "A thread", "Its text")
        (body := rig.folder / "body.json").write_bytes(b"{}")
        quiet = {
            "GH_CONFIG_DIR": str(rig.folder),
            "GH_NO_UPDATE_NOTIFIER": "1",
            "GH_TELEMETRY": "0",
            "DO_NOT_TRACK": "1",
        }
        environment = rig.environment() | quiet | {"GH_TOKEN": rig.settings["token"]}
        header = f"Authorization: Bearer {rig.settings['token']}"
        api = ["api", "--header", header, f"{rig.github.api_url}/repos/acme/widgets/issues/1"]

        def seconds(*command):
            began = time.perf_counter()
            subprocess.run(command, env=environment, check=True, capture_output=True)
            return time.perf_counter() - began

        for ours, theirs, limit in (
            (["--version"], ["--version"], 2),
            (["verify-signature", body, "--signature", sign(SECRET, b"{}")], ["--version"], 2),
            (["issues", "get", "acme/widgets#1"], api, 6),
        ):
            mine, gh = map(
                median, zip(*((seconds(GHCONV, *ours), seconds(GH, *theirs)) for _ in range(21)), strict=True)
            )
            found = f"{mine / gh:.1f}× `gh {theirs[0]}` ({mine * 1000:.0f} ms against {gh * 1000:.0f})"
            yield f"`ghconv {ours[0]}`", found, mine / gh <= limit
