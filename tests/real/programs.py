"""Runs the real programs that scripts/install-real.sh installs: ghconv's wheel, servers and proxies."""

import os
import subprocess
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import httpx
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from bench.rig import REAL
from ghconv.practice.processes import ChildProcess

INSTALLED = [str(REAL / "ghconv" / "bin" / "ghconv")]
# With automatic HTTPS off, Caddy asks no authority for a certificate and does not listen on port 80.
_CADDY_OPTIONS = (
    "{\nadmin off\nauto_https off\nocsp_stapling off\npersist_config off\ndefault_bind 127.0.0.1\n}\n"
)


@contextmanager
def running(command, health_url, log, **options):
    """Runs a server, and yields once its health check passes."""
    with log.open("wb") as file, subprocess.Popen(command, stdout=file, stderr=file, **options) as process:
        try:
            deadline = time.monotonic() + 120
            while not is_up(health_url):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield process
        finally:
            process.kill()


def is_up(url):
    with suppress(httpx.HTTPError):
        return httpx.get(url).is_success


def certify(certificate_path, key_path):
    """Writes a self-signed certificate for 127.0.0.1."""
    key, at = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={certificate_path.stem}")
    unsigned = x509.CertificateBuilder(
        name, name, key.public_key(), 1, at - timedelta(days=1), at + timedelta(days=1)
    ).add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
    certificate_path.write_bytes(unsigned.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM))
    key_path.write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))


@contextmanager
def nginx(folder, server):
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    folders = "".join(f"{kind}_temp_path {folder};" for kind in kinds)
    user = "user root;" if os.geteuid() == 0 else ""
    (folder / "nginx.conf").write_text(
        f"{user} daemon off; master_process off; pid {folder}/pid; events {{}}"
        f" http {{ access_log off; {folders} {server} }}"
    )
    command = [str(REAL / "terminal/bin/nginx"), "-e", "stderr", "-c", str(folder / "nginx.conf")]
    with ChildProcess(command, os.environ, folder / "nginx.log") as child:
        child.until((folder / "pid").exists, "nginx")
        yield


@contextmanager
def caddy(folder, site):
    (folder / "Caddyfile").write_text(_CADDY_OPTIONS + site)
    command = [str(REAL / "caddy/bin/caddy"), "run", "--config", str(folder / "Caddyfile")]
    with ChildProcess(command, os.environ, folder / "caddy.log") as child:
        child.until(lambda: "serving initial configuration" in child.output, "Caddy")
        yield
