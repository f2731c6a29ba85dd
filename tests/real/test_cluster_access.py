"""Reaching PostgreSQL and Temporal as they are really set up, and as they are set up by mistake."""

import psycopg
import pytest

from bench.rig import free_port
from tests.real.programs import certify, nginx

pytestmark = pytest.mark.real

KEY = "the-temporal-key"
GATE = """
server {{
    listen 127.0.0.1:{port} ssl http2;
    ssl_certificate {folder}/server.pem;
    ssl_certificate_key {folder}/server.key;
    ssl_client_certificate {folder}/client.pem;
    ssl_verify_client on;
    location / {{
        if ($http_authorization != "Bearer {key}") {{ return 401; }}
        grpc_pass grpc://{temporal};
    }}
}}
"""


@pytest.fixture
def gated(team, postgres, temporal, tmp_path):
    """Temporal behind a proxy that wants a client certificate and a key."""
    for name in ("server", "client"):
        certify(tmp_path / f"{name}.pem", tmp_path / f"{name}.key")
    port = free_port()
    team.configure(
        database_url=postgres.new_database(),
        temporal_address=f"127.0.0.1:{port}",
        temporal_api_key=KEY,
        temporal_tls_ca="server.pem",
        temporal_tls_cert="client.pem",
        temporal_tls_key="client.key",
    )
    with nginx(tmp_path, GATE.format(port=port, folder=tmp_path, key=KEY, temporal=temporal.address)):
        yield


def test_a_request_is_answered_over_mutual_tls_with_a_key(team, gated):
    team.ask("alice", "@helper hello")
    assert team.replies() == ["Re: hello"]


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"temporal_api_key": "another-temporal-key"}, "401"),
        ({"temporal_tls_ca": "client.pem"}, "UnknownIssuer"),
        ({"temporal_tls_cert": None, "temporal_tls_key": None}, "400"),
        ({"temporal_tls_key": None}, "temporal_tls_key"),
        ({"temporal_tls_cert": None}, "temporal_tls_cert"),
        ({"temporal_tls_ca": "absent.pem"}, "absent.pem"),
        ({"temporal_namespace": "absent"}, "absent"),
    ],
    ids=str,
)
def test_doctor_names_what_temporal_refuses(team, gated, wrong, said):
    team.configure(**wrong)
    (row,) = (line for line in team.cli("doctor").out.splitlines() if line.startswith("temporal"))
    assert "\tfailure\t" in row, row
    assert said in row
    assert "temporal-key" not in row


def test_a_wrong_password_is_named_and_not_shown(team, postgres, temporal):
    url = postgres.new_database().replace("a-password", "another-password")
    team.configure(database_url=url, temporal_address=temporal.address)
    result = team.cli("status")
    assert result.code == 1
    assert "password authentication failed" in result.err
    assert "another-password" not in result.err


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_cannot_hold_every_comment_is_refused(team, postgres, temporal, encoding):
    postgres.execute(f"CREATE DATABASE {encoding} ENCODING '{encoding}' TEMPLATE template0")
    team.configure(database_url=postgres.url(encoding.lower()), temporal_address=temporal.address)
    result = team.cli("status")
    assert result.code == 2
    assert f"is a {encoding} database" in result.err


@pytest.mark.parametrize(("table", "code"), [("messages", 2), ("alembic_version", 2), ("spatial_ref_sys", 0)])
def test_another_programs_table_is_in_the_way_only_if_it_has_one_of_our_names(team, postgres, table, code):
    team.ask("alice", "@helper hello")
    with psycopg.connect(url := postgres.new_database()) as db:
        db.execute(f"CREATE TABLE {table} (version_num text)")
    result = team.cli("store", "copy", url)
    assert result.code == code
    assert (f"another program's table {table}" in result.err) == bool(code)


def test_a_user_without_rights_is_told_which_to_get(team, postgres, temporal):
    postgres.execute("CREATE USER guest PASSWORD 'a-password'")
    url = postgres.new_database().replace("//ghconv:", "//guest:")
    team.configure(database_url=url, temporal_address=temporal.address)
    assert "Make its user the owner" in team.cli("status").err


def test_of_several_hosts_the_one_that_answers_is_used(team, postgres, temporal):
    url = postgres.new_database().replace("@", f"@127.0.0.1:{free_port()},")
    team.configure(database_url=url, temporal_address=temporal.address)
    team.ask("alice", "@helper hello")
    assert team.replies() == ["Re: hello"]
