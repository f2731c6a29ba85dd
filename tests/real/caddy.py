"""A real Caddy on loopback."""

import os
from contextlib import contextmanager

from bench.rig import REAL
from ghconv.practice.serving import ChildProcess

# With automatic HTTPS off, Caddy asks no authority for a certificate and does not listen on port 80.
_OPTIONS = "{\nadmin off\nauto_https off\nocsp_stapling off\npersist_config off\ndefault_bind 127.0.0.1\n}\n"


@contextmanager
def caddy(folder, site):
    (folder / "Caddyfile").write_text(_OPTIONS + site)
    command = [str(REAL / "caddy/bin/caddy"), "run", "--config", str(folder / "Caddyfile")]
    with ChildProcess(command, os.environ, folder / "caddy.log") as child:
        child.until(lambda: "serving initial configuration" in child.output, "Caddy")
        yield
