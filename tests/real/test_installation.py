"""The installed product, with the programs that the docs put around it."""

import os
import pty
import re
import select
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from bench.rig import REAL
from ghconv.practice.model import call
from tests.real.programs import INSTALLED

pytestmark = pytest.mark.real

ROOT, TOOLS = REAL.parent, REAL / "terminal/bin"
PIP = dict(os.environ)  # Before each test is given an empty home.


def test_the_demo_from_a_built_wheel_and_from_a_git_url(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    source = f"git+{ROOT.as_uri()}"
    subprocess.run(
        [tmp_path / "venv/bin/pip", "install", "--quiet", "-c", ROOT / "constraints.txt", source],
        env=PIP,
        check=True,
    )
    for command in (INSTALLED[0], tmp_path / "venv/bin/ghconv"):
        assert "204 → 0 new comments" in subprocess.check_output([command, "demo"], cwd=tmp_path, text=True)
    assert (tmp_path / "venv/share/man/man1/ghconv-why.1").exists()


def test_the_apps_page_in_chromium(team, tmp_path):
    team.model.script = lambda _: call("report_ready")
    flags = [
        "--api-url",
        team.github.origin,
        "--repo",
        "acme/widgets",
        "--model",
        "local",
        "--model-url",
        team.model.url,
    ]
    flags += ["--app", "--org", "acme", "--config", str(tmp_path / "new/ghconv.toml")]
    with team.start("init", *flags, command=INSTALLED) as init, sync_playwright() as playwright:
        url = init.until(lambda: re.search(r"browser: (\S+)", init.output), "the address")[1]
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        page = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[only_loopback]
        ).new_page()
        page.goto(url)
        assert "private, has no webhook" in page.inner_text("body")
        for label in ("Continue to GitHub", "Create GitHub App", "Install it on your repositories"):
            page.get_by_text(label).click()
        page.get_by_role("button", name="Install").click()
        assert init.process.wait(60) == 0, init.output
    assert "@acme-ghconv what" in init.output


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        (["bash", "--norc", "-i"], "source {}/ghconv.bash"),
        ([TOOLS / "zsh", "-f", "-i"], "fpath=({} $fpath); autoload compinit; compinit -u"),
        ([TOOLS / "fish", "--no-config", "-i"], "source {}/ghconv.fish"),
    ],
    ids=["bash", "zsh", "fish"],
)
def test_a_shell_completes_commands_and_threads(team, shell, setup):
    team.ask("alice", "@helper hello")
    ours, theirs = pty.openpty()
    environment = os.environ | {"PATH": f"{Path(INSTALLED[0]).parent}:{os.environ['PATH']}", "TERM": "dumb"}
    process = subprocess.Popen(
        ["setsid", "--ctty", *shell], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    )
    try:
        for typed, expected in (
            (setup.format(ROOT / "completions") + "; echo rea''dy\n", "ready"),
            ("ghconv sess\t", "ions"),
            ("show ac\t", "widgets"),
            ("\n", "Re: hello"),
        ):
            os.write(ours, typed.encode())
            shown = ""
            while expected not in shown:
                assert select.select([ours], [], [], 30)[0], shown
                shown += os.read(ours, 4096).decode(errors="replace")
    finally:
        process.kill()
