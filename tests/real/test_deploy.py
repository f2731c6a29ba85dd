"""The proxies' files and the systemd unit are taken from docs/deploy.md, and given to the real programs."""

import re
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from bench.rig import REAL, free_port
from ghconv.practice.model import call
from tests.real.programs import INSTALLED, caddy, certify, is_up, nginx
from tests.real.systemd import booted, cgroups
from tests.support.project import SECRET

pytestmark = pytest.mark.real


def documented(language, changes=None):
    """Returns the page's block in this language. Each change replaces a text that must be in it."""
    block = re.search(rf"```{language}\n(.*?)```", (REAL.parent / "docs/deploy.md").read_text(), re.DOTALL)[1]
    if not changes:
        return block
    assert [old for old in changes if old not in block] == []
    return re.sub("|".join(map(re.escape, changes)), lambda found: changes[found[0]], block)


def documented_nginx(folder, outer, inner):
    local = {"443": f"127.0.0.1:{outer}", "8080": str(inner), "/etc/ssl/ghconv": str(folder)}
    return nginx(folder, documented("nginx", local))


def documented_caddy(folder, outer, inner):
    site = f"https://127.0.0.1:{outer} {{\ntls {folder}/fullchain.pem {folder}/privkey.pem"
    return caddy(folder, documented("caddyfile", {"bot.example.com {": site, "8080": str(inner)}))


@pytest.mark.parametrize("proxy", [documented_nginx, documented_caddy], ids=["nginx", "Caddy"])
def test_a_proxy_passes_on_a_large_delivery_and_nothing_else(team, tmp_path, proxy):
    certify(tmp_path / "fullchain.pem", tmp_path / "privkey.pem")
    trust = ssl.create_default_context(cafile=tmp_path / "fullchain.pem")
    trust.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN

    outer, inner = free_port(), free_port()
    with proxy(tmp_path, outer, inner), team.start("serve", "--port", str(inner), command=INSTALLED) as serve:
        serve.webhook_url()
        team.say("alice", "@helper café 🎉")
        (hook,) = team.github.take_hooks()
        hook.payload["padding"] = "x" * 5_000_000  # Over nginx's own limit of 1 MB.
        with httpx.Client(base_url=f"https://127.0.0.1:{outer}", verify=trust, timeout=30) as client:
            delivered = client.post("/webhooks/github", content=hook.body, headers=hook.headers(SECRET))
            assert delivered.status_code == 202
            assert client.get("/healthz").status_code == 404
        assert serve.until(team.replies, "the reply") == ["Re: café 🎉"]


def test_systemd_finds_nothing_to_say_about_the_unit(tmp_path):
    unit = tmp_path / "ghconv.service"
    unit.write_text(documented("ini", {"/opt/ghconv/bin/ghconv": INSTALLED[0]}))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    # A misspelt option is only a warning, and leaves the exit status at 0.
    assert done.returncode == 0
    assert done.stdout + done.stderr == ""


@pytest.fixture
def team_under_systemd(sandboxed):
    if not cgroups():
        pytest.skip("starting a systemd takes root, and a control group of version 2 that can be written to")
    sandboxed.sandbox(setup="echo installed > ~/dependency")
    sandboxed.configure(state_dir="/var/lib/ghconv")
    return sandboxed


@contextmanager
def asked_to_run(team, command, unit):
    """Starts the unit, and delivers a request for which the agent runs this command."""
    team.script(call("run", command=command), then="Done.")
    port, settings = free_port(), (team.folder / "ghconv.toml").read_text()
    with booted(team.folder / "machine", unit, settings, port) as machine:
        machine.until(lambda: is_up(f"http://127.0.0.1:{port}/healthz"), "ghconv to start")
        team.say("alice", "@helper go")
        (hook,) = team.github.take_hooks()
        hook.deliver(f"http://127.0.0.1:{port}/webhooks/github", SECRET)
        yield machine


def test_under_the_unit_ghconv_answers_and_its_sandbox_runs_setup_and_a_command(team_under_systemd):
    team = team_under_systemd
    with asked_to_run(team, "cat ~/dependency", documented("ini")) as machine:
        machine.until(team.replies, "the reply")
        assert "installed\n[Exit status 0.]" in team.model.prompts[-1].results[0]
        # Linux refuses the sandbox a /proc while a part of the service's own is covered. Under systemd 252
        # the sandbox starts all the same, so the mounts themselves are looked at.
        assert [mount for mount in machine.mounts_of_the_service() if Path("/proc") in mount.parents] == []


def test_stopping_the_unit_lets_a_running_command_finish(team_under_systemd):
    team = team_under_systemd
    with asked_to_run(team, "sleep 3; echo finished", documented("ini")) as machine:
        machine.until(lambda: machine.service_runs("sleep"), "the command")
        machine.stop_the_service()
    assert "finished\n[Exit status 0.]" in team.model.prompts[-1].results[0]


def test_a_unit_that_is_closed_further_stops_the_sandbox(team_under_systemd):
    """This shows that the unit's limits are in force in the tests above."""
    team = team_under_systemd
    with asked_to_run(team, "true", documented("ini", {" AF_NETLINK\n": "\n"})) as machine:
        machine.until(team.replies, "the reply")
        assert "Failed to create NETLINK_ROUTE socket" in machine.log + "".join(
            team.model.prompts[-1].results
        )
