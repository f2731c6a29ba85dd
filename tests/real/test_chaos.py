"""A short seeded chaos run, and the proof that it can fail."""

import re
import subprocess
import sys

import pytest

from tests.support import ROOT

pytestmark = pytest.mark.real


SHORT = ["--requests", "100", "--kills", "5", "--outage", "8", "--power-cut"]
JUST_THE_JOBS = ["--requests", "15", "--kills", "0", "--outage", "0"]


def chaos(*flags):
    command = [sys.executable, "-m", "bench.chaos", *flags]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=900)


@pytest.mark.parametrize(
    "mode",
    [pytest.param([], id="one machine", marks=pytest.mark.ci), pytest.param(["--cluster"], id="cluster")],
)
def test_nothing_is_lost_or_doubled(mode):
    done = chaos(*SHORT, *mode)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "lost: 0\ndoubled: 0\nout of order: 0" in done.stdout
    assert "\njobs: 5\n" in done.stdout
    assert "lost in jobs: 0\ntoo much in jobs: 0" in done.stdout


@pytest.mark.parametrize(("safeguard", "harm"), [("marker-check", "doubled"), ("store-first", "lost")])
def test_without_a_safeguard_it_fails(safeguard, harm):
    done = chaos(*SHORT, "--without", safeguard, "--patience", "15")
    assert done.returncode == 1, done.stdout + done.stderr
    assert re.search(f"^{harm}: [1-9]", done.stdout, re.MULTILINE), done.stdout + done.stderr


@pytest.mark.parametrize(
    ("safeguard", "harm"),
    [
        pytest.param("round-check", r"too much in jobs: .*round: pushed", id="a round is repeated"),
        pytest.param("job-timer", r"lost in jobs: \d+ \[J1: .*round: pushed", id="a round is lost"),
    ],
)
def test_without_a_safeguard_of_jobs_it_fails(safeguard, harm):
    """J0 hears by webhook and must come to its end, so that mere impatience cannot pass for a loss."""
    done = chaos(*JUST_THE_JOBS, "--without", safeguard, "--patience", "60")
    assert done.returncode == 1, done.stdout + done.stderr
    assert re.search(f"^{harm}", done.stdout, re.MULTILINE), done.stdout + done.stderr
