"""`sandbox.setup` installs once for all threads, and alone has a way out."""

import pytest

from ghconv.git.trees import GitEntry
from ghconv.practice.loopback import LoopbackServer, Response
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.manifests import setup_key
from ghconv.workspace.sandbox.with_proxy import refused_hosts, run_with_proxy
from tests.support.coding import bash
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
def installing(boxed, index):
    boxed.repo.git.push("main", {"requirements.txt": "one\n", "gone.txt": "x\n"})
    download = f"mkdir deps && curl -fsS {index.origin}/package > deps/package"
    boxed.sandbox(setup=f"{download} && cp requirements.txt ~/installed", hosts=[index.host])
    return boxed


@pytest.mark.parametrize(
    ("changed", "runs_again"),
    [("requirements.txt", True), ("web/package-lock.json", True), ("install.sh", True), ("code.py", False)],
)
def test_it_runs_again_for_a_manifest_or_a_file_that_it_names(changed, runs_again):
    settings = SandboxSettings(setup="sh ./install.sh")
    before, after = (setup_key(settings, {changed: GitEntry("100644", each)}) for each in "12")
    assert (before != after) is runs_again


def test_it_runs_once_and_again_only_when_the_default_branchs_manifests_change(installing, index):
    coder, look = installing, "cat deps/package ~/installed; ls"
    pull = coder.github.propose(coder.repo, "bob", "Add", {"gone.txt": None})
    told = coder.use("run", thread=pull, command=look)
    assert "package 1\none\nREADME.md\ndeps\nrequirements.txt\n[" in told
    coder.repo.git.push("main", {"code.py": "x\n"})
    assert "package 1\none\n" in coder.use("run", command=look)
    coder.repo.git.push("main", {"requirements.txt": "two\n"})
    assert "package 2\ntwo\n" in coder.use("run", command=look)
    assert len(index.asked) == 2


def test_a_thread_cannot_alter_it_for_another_or_for_its_own_check(installing):
    coder = installing
    spoilt, *_ = coder.do(
        bash("echo spoilt > ~/installed"),
        *committing({"a": "b"}, check="cat ~/installed"),
        bash("rm -r deps"),
    )
    assert "status 0" in spoilt
    assert "│ one" in coder.shown()
    assert "deps" not in coder.shown()
    other = coder.github.open(coder.repo, "bob", "Another")
    assert "package 1\none\n" in coder.use("run", thread=other, command="cat deps/package ~/installed")


def test_only_setup_has_the_way_out(installing, index):
    command = f"curl -fsS {index.origin}/a || curl -fsS -x 127.0.0.1:3128 {index.origin}/b"
    assert "status 7" in installing.use("run", command=command)
    assert index.asked == ["/package"]


async def test_a_tunnel_works_and_a_direct_connection_does_not(layout, index):
    setup = f"curl -fsS -p {index.origin}/tunnel; curl --noproxy '*' {index.origin}/direct"
    await run_with_proxy(layout, SandboxSettings(hosts=["127.0.0.1"]), setup)
    assert index.asked == ["/tunnel"]


async def test_a_listed_port_of_the_loopback_is_reached_without_the_proxy_too(layout, index):
    with Index() as unlisted:
        setup = f"curl --noproxy '*' {unlisted.origin}/other; curl -fsS --noproxy '*' {index.origin}/direct"
        ran = await run_with_proxy(layout, SandboxSettings(hosts=[index.host]), setup)
    assert ran.output.endswith("package 1\n")
    assert unlisted.asked == []


@pytest.mark.parametrize("how", ["", "-p"], ids=["plain", "tunnel"])
async def test_a_host_that_is_not_listed_is_refused_and_named(layout, index, how):
    by_name = index.origin.replace("127.0.0.1", "localhost")
    setup = f"curl -fsS {how} {by_name} || curl -fsS {how} {index.origin}"
    ran = await run_with_proxy(layout, SandboxSettings(hosts=["127.0.0.1:1"]), setup)
    assert not ran.passed
    assert f"{index.host} is not public, and is not in sandbox.hosts" in ran.output
    assert refused_hosts(ran.output) == [index.host, by_name.removeprefix("http://")]
    assert index.asked == []


def test_after_a_setup_that_fails_nothing_is_run(boxed):
    boxed.sandbox(setup="echo no such package; false")
    told = boxed.use("run", command="true")
    assert told.startswith("Failed: sandbox.setup failed")
    assert "no such package" in told
