"""A short seeded chaos run, and the proof that it can fail."""

import subprocess
import sys

import pytest

from bench.chaos import schedule
from bench.rig import REAL

pytestmark = pytest.mark.real


def chaos(*flags):
    short = ["--requests", "100", "--kills", "5", "--outage", "8", "--power-cut"]
    command = [sys.executable, "-m", "bench.chaos", *short, *flags]
    return subprocess.run(command, cwd=REAL.parent, capture_output=True, text=True, timeout=900)


@pytest.mark.parametrize("mode", [[], ["--cluster"]], ids=["one machine", "cluster"])
def test_nothing_is_lost_or_doubled(mode):
    done = chaos(*mode)
    assert (done.returncode, "lost: 0\ndoubled: 0\nout of order: 0" in done.stdout) == (0, True), (
        done.stdout + done.stderr
    )


@pytest.mark.parametrize(("safeguard", "harm"), [("marker-check", "doubled"), ("store-first", "lost")])
def test_without_a_safeguard_it_fails(safeguard, harm):
    done = chaos("--without", safeguard, "--patience", "15")
    assert (done.returncode, f"\n{harm}: " in done.stdout, f"{harm}: 0" in done.stdout) == (1, True, False), (
        done.stdout + done.stderr
    )


def test_a_seed_gives_the_same_schedule():
    assert schedule(3, 200, 10) == schedule(3, 200, 10) != schedule(4, 200, 10)
