"""A real nginx on loopback, and certificates for it."""

import os
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from bench.rig import REAL
from ghconv.practice.serving import ChildProcess


def certify(certificate_path, key_path):
    """A self-signed certificate for 127.0.0.1."""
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
