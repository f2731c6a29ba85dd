"""The proxy reaches public addresses and listed hosts. These addresses are only judged, never called."""

import asyncio
import socket

import httpx
import pytest

from ghconv.workspace.sandbox.proxy import Proxy, may_reach
from tests.support.registry import Registry

PUBLIC = ["151.101.0.223", "2a04:4e42::223", "::ffff:8.8.8.8", "64:ff9b::808:808"]
OTHERS = [
    "127.0.0.1",
    "0.0.0.0",
    "10.1.2.3",
    "172.16.0.1",
    "192.168.1.1",
    "169.254.169.254",
    "100.100.100.200",
    "168.63.129.16",
    "192.0.0.192",
    "224.0.0.1",
    "255.255.255.255",
    "::",
    "::1",
    "fe80::1%eth0",
    "fd00:ec2::254",
    "fec0::1",
    "ff02::1",
    "::ffff:127.0.0.1",
    "::127.0.0.1",
    "64:ff9b::a9fe:a9fe",
    "64:ff9b:1::1",
    "2002:7f00:1::1",
    "2001::1",
]


@pytest.mark.parametrize(
    ("listed", "reached"),
    [
        pytest.param("b.example", PUBLIC, id="another host"),
        pytest.param("a.example:8443", PUBLIC, id="another port"),
        pytest.param("a.example", PUBLIC + OTHERS, id="the host"),
        pytest.param("a.example:443", PUBLIC + OTHERS, id="the host and its port"),
    ],
)
def test_the_addresses_that_a_host_may_resolve_to(listed, reached):
    assert [each for each in PUBLIC + OTHERS if may_reach("a.example", 443, each, [listed])] == reached


async def test_a_client_is_told_not_to_use_a_connection_again_that_has_served_plain_http():
    with Registry() as registry, socket.create_server(("127.0.0.1", 0)) as listener:
        registry.files["/a"] = b"content"
        serving = asyncio.create_task(Proxy([registry.host]).serve(listener))
        async with httpx.AsyncClient(proxy=f"http://127.0.0.1:{listener.getsockname()[1]}") as client:
            answer = await client.get(f"{registry.origin}/a")
        serving.cancel()
        await asyncio.wait([serving])
    assert answer.content == b"content"
    assert answer.headers["connection"] == "close"
