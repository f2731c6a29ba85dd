"""Proxies, private certificate authorities, and how many requests go out at once."""

import asyncio
import os
import ssl
import threading
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from httpx import URL

from ghconv.github import connect
from ghconv.github.rest.transport import proxy_for
from ghconv.practice.loopback import LoopbackServer, Response
from standins.github.server import StandInGitHub


class Proxy(LoopbackServer):
    def respond(self, request):
        return Response(502, {"message": "Seen by the proxy"})


@pytest.fixture(autouse=True)
def no_network_settings(home):
    for name in [name for name in os.environ if name.upper().endswith("_PROXY") or name.startswith("SSL_")]:
        del os.environ[name]


@pytest.fixture
def get_issue(parts, cli):
    return lambda: cli("issues", "get", "acme/widgets#1")


@pytest.mark.parametrize(
    ("no_proxy", "direct"),
    [
        ("localhost,fd00:1:2::/64", False),
        ("localhost,fd00:1:2::/64,127.0.0.1", True),
        (" [::1]:80 , 127.0.0.0/8 ,,", True),
        ("10.0.0.0/8,*.example.test,<local>,a:b:c,[,münchen.test,10.*", False),
    ],
)
def test_no_proxy_decides_the_way_and_never_breaks_a_command(get_issue, no_proxy, direct):
    with Proxy() as proxy:
        os.environ |= {"HTTP_PROXY": proxy.origin, "NO_PROXY": no_proxy}
        result = get_issue()
    assert result.code == (0 if direct else 1)
    assert ("Seen by the proxy" in result.err) is not direct


@pytest.mark.parametrize(
    ("no_proxy", "url", "direct"),
    [
        ("*", "https://git.acme.test", True),
        ("a.test, *", "https://[fd00::1]", True),
        ("ACME.test", "https://git.acme.test", True),
        (".acme.test", "https://acme.test", True),
        ("*.acme.test", "https://git.acme.test", True),
        ("a.test acme.test", "https://git.acme.test", True),
        ("acme.test", "https://notacme.test", False),
        (".", "https://acme.test", False),
        ("acme.test:443", "https://acme.test", True),
        ("acme.test:8443", "https://acme.test", False),
        ("https://acme.test/", "https://acme.test", True),
        ("http://acme.test", "https://acme.test", False),
        ("fd00:1:2::/64", "https://[fd00:1:2::7]:8443", True),
        ("[fd00:1:2::]/64", "https://[fd00:1:2::7]", True),
        ("fd00:1:2::/64", "https://[fd00:1:3::7]", False),
        ("[fd00::1]:8443", "https://[fd00::1]:8443", True),
        ("fd00::1", "https://[fd00:0::1]", True),
        ("192.0.2.9/24", "https://192.0.2.1", True),
        ("192.0.2.0/24", "https://198.51.100.1", False),
    ],
)
def test_each_form_of_no_proxy(no_proxy, url, direct):
    assert proxy_for(URL(url), {"https": "proxy.test:3128", "no": no_proxy}) == (
        None if direct else "http://proxy.test:3128"
    )


@pytest.mark.parametrize("proxy", ["http://me:hunter2@127.0.0.1:port", "gopher://me:hunter2@127.0.0.1"])
def test_a_malformed_proxy_is_named_and_its_password_is_not(get_issue, proxy):
    os.environ["HTTP_PROXY"] = proxy
    result = get_issue()
    assert result.code == 1
    assert "HTTP_PROXY" in result.err
    assert "hunter2" not in result.err


@pytest.fixture
def certificate(parts, tmp_path):
    """Points the settings at a GitHub whose certificate no public authority has signed, and returns that."""
    key, today = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=Acme"), timedelta(days=1)
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, today - day, today + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (tmp_path / "ca.pem").write_bytes(signed.public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    github = StandInGitHub()
    github.secure(context)
    github.open(github.add_repo("acme/widgets"), "alice", "Over TLS")
    parts.configure(api_url=github.api_url.replace("http:", "https:"), token=github.add_token("helper"))
    with github:
        yield tmp_path / "ca.pem"


def test_an_untrusted_certificate_names_the_variable_that_mends_it(get_issue, certificate):
    refused = get_issue()
    assert refused.code == 1
    assert "set SSL_CERT_FILE" in refused.err
    os.environ["SSL_CERT_FILE"] = str(certificate)
    assert "Over TLS" in get_issue().out


def test_the_variable_works_from_dotenv_too(parts, get_issue, certificate):
    (parts.folder / ".env").write_text(f"SSL_CERT_FILE={certificate}\n")
    assert "Over TLS" in get_issue().out


@pytest.mark.parametrize("name", ["missing.pem", "ghconv.toml"])
def test_a_file_without_certificates_is_named(parts, get_issue, name):
    os.environ["SSL_CERT_FILE"] = str(parts.folder / name)
    result = get_issue()
    assert result.code == 1
    assert "Make SSL_CERT_FILE name a PEM file" in result.err


@pytest.mark.parametrize(("concurrency", "at_once"), [(2, 8), (20, 20), (200, 32)])
def test_requests_at_once_follow_concurrency_and_stay_well_under_githubs_limit(parts, concurrency, at_once):
    parts.configure(concurrency=concurrency)
    arrived, released = [], threading.Event()

    def held(proceed):
        arrived.append(True)
        released.wait(30)
        return proceed()

    async def count_those_that_go_out():
        async with connect() as github, asyncio.timeout(30):
            reading = asyncio.gather(*(github.issue("acme/widgets#1") for _ in range(40)))
            while len(arrived) < at_once:
                await asyncio.sleep(0.01)
            await asyncio.sleep(0.1)
            count = len(arrived)
            released.set()
            await reading
        return count

    parts.github.interfere("GET .*/issues/1$", held, times=40)
    assert asyncio.run(count_those_that_go_out()) == at_once
    assert len(arrived) == 40
