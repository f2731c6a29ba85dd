"""`sandbox.setup` installs once for all threads, and alone has a way out."""

import pytest

from ghconv.practice.loopback import LoopbackServer, Response
from ghconv.practice.model import call
from ghconv.workspace.sandbox.proxy import may_reach
from tests.support.team import committing


class Index(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.asked, self.host = [], self.origin.removeprefix("http://")

    def respond(self, request):
        self.asked.append(request.path)
        return Response(200, content=f"package {len(self.asked)}\n".encode())


@pytest.fixture
def index():
    with Index() as index:
        yield index


@pytest.fixture
def team(team, index, can_sandbox):
    team.repo.git.push("main", {"requirements.txt": "one\n", "gone.txt": "x\n"})
    setup = (
        f"mkdir deps && curl -fsS {index.origin}/package > deps/package && cp requirements.txt ~/installed"
    )
    team.sandbox(setup=setup, hosts=[index.host])
    return team


def test_it_runs_once_and_again_only_when_the_default_branchs_manifests_change(team, index):
    pull = team.github.propose(team.repo, "bob", "Add", {"requirements.txt": "theirs\n", "gone.txt": None})
    look = "cat deps/package ~/installed; ls"
    assert "package 1\none\nREADME.md\ndeps\nrequirements.txt\n[" in team.use(
        "run", thread=pull, command=look
    )
    team.repo.git.push("main", {"code.py": "x\n"})
    assert "package 1\none\n" in team.use("run", command=look)
    team.repo.git.push("main", {"requirements.txt": "two\n"})
    assert ("package 2\ntwo\n" in team.use("run", command=look), len(index.asked)) == (True, 2)


def test_a_thread_cannot_alter_it_for_another_or_for_its_own_check(team):
    results = team.do(
        call("run", command="echo spoilt > ~/installed"), *committing({"a": "b"}, check="cat ~/installed")
    )
    assert ("status 0" in results[0], "│ one" in team.replies()[0], "deps" in team.replies()[0]) == (
        True,
        True,
        False,
    )
    team.use("run", command="rm -r deps")
    other = team.github.open(team.repo, "bob", "Another")
    assert "package 1\none\n" in team.use("run", thread=other, command="cat deps/package ~/installed")


def test_only_setup_has_the_way_out(team, index):
    told = team.use(
        "run", command=f"curl -fsS {index.origin}/a || curl -fsS -x 127.0.0.1:3128 {index.origin}/b"
    )
    assert ("status 7" in told, index.asked) == (True, ["/package"])


def test_a_tunnel_works_and_a_direct_connection_does_not(team, index):
    team.sandbox(
        setup=f"curl -fsS -p {index.origin}/tunnel; curl --noproxy '*' {index.origin}/direct; true",
        hosts=["127.0.0.1"],
    )
    assert ("status 0" in team.use("run", command="true"), index.asked) == (True, ["/tunnel"])


@pytest.mark.parametrize("how", ["", "-p"], ids=["plain", "tunnel"])
def test_a_host_that_is_not_listed_is_refused_and_named(team, index, how):
    by_name = index.origin.replace("127.0.0.1", "localhost")
    team.sandbox(setup=f"curl -fsS {how} {by_name} || curl -fsS {how} {index.origin}", hosts=["127.0.0.1:1"])
    told = team.use("run", command="true")
    assert (told.startswith("Failed: sandbox.setup failed"), index.asked) == (True, [])
    assert "localhost is not public, and is not in sandbox.hosts" in told


PUBLIC = "151.101.0.223 2a04:4e42::223 ::ffff:8.8.8.8 64:ff9b::808:808"
OTHERS = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.169.254 100.100.100.200 168.63.129.16
    192.0.0.192 224.0.0.1 255.255.255.255 :: ::1 fe80::1%eth0 fd00:ec2::254 fec0::1 ff02::1
    ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::a9fe:a9fe 64:ff9b:1::1 2002:7f00:1::1 2001::1
"""


def test_the_rule_for_addresses():
    def reached(*listed):
        return [
            address
            for address in f"{PUBLIC} {OTHERS}".split()
            if may_reach("a.example", 443, address, listed)
        ]

    assert reached("b.example", "a.example:8443") == PUBLIC.split()
    assert reached("a.example") == reached("a.example:443") == f"{PUBLIC} {OTHERS}".split()
