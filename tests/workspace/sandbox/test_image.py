"""`sandbox.image` is fetched once, and is then all that a command sees of a system."""

import asyncio
import json
import shutil
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import pytest
from pydantic import ValidationError

from bench.rig import wait_for
from ghconv.domain.errors import WorkspaceError
from ghconv.practice.model import call
from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.disk import Disk
from ghconv.workspace.sandbox.image import Image
from ghconv.workspace.sandbox.image_cache import ImageCache
from ghconv.workspace.sandbox.image_fetch import fetch, last_words
from ghconv.workspace.sandbox.process import run_in
from tests.support.coding import bash
from tests.support.team import committing
from tests.workspace.sandbox.images import Registry, build, busybox, program
from tests.workspace.sandbox.test_setup import Index
from tests.workspace.test_runs import as_standard_input

real = pytest.mark.real


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        (" Docker://python:3.12 ", "docker://python:3.12"),
        ("docker://example.com:5000/a/b@sha256:" + "0" * 64, None),
        ("oci:/srv/my images/a:1", None),
        ("docker-archive:~/a.tar", "docker-archive:/home/me/a.tar"),
        ("containers-storage:localhost/a", None),
        ("", None),
    ],
)
def test_a_name_that_is_taken(monkeypatch, typed, name):
    monkeypatch.setenv("HOME", "/home/me")
    assert SandboxSettings(image=typed).image == (name or typed)


@pytest.mark.parametrize(
    ("typed", "remedy"),
    [
        ("python:3.12", "such as docker://python:3.12"),
        ("ubuntu", "as skopeo does"),
        ("--debug", "as skopeo does"),
        ("docker://", "as skopeo does"),
        ("oci:images/a", "whole path"),
        ("docker://me:CANARY@example.com/a", "skopeo login"),
    ],
)
def test_a_name_that_is_refused(typed, remedy):
    with pytest.raises(ValidationError) as refusal:
        SandboxSettings(image=typed)
    assert remedy in refusal.value.errors()[0]["msg"]
    assert "CANARY" not in refusal.value.errors()[0]["msg"]


@pytest.mark.parametrize(
    ("link", "place"),
    [
        ("var/opt", "/var/opt/node"),
        ("/usr", "/usr/node"),
        ("../../../usr", "/usr/node"),
        *((link, None) for link in ("opt", "/sandbox/work", "/usr/../tmp", "/proc/self/root")),
    ],
)
def test_a_link_leads_to_a_place_in_the_image_or_nowhere(tmp_path, link, place):
    (tmp_path / "opt").symlink_to(link)
    image = Image("1", tmp_path, {})
    if place:
        assert image.place_of(Path("/opt/node")) == Path(place)
    else:
        with pytest.raises(WorkspaceError, match="no place of the image's own"):
            image.place_of(Path("/opt/node"))


def test_a_complaint_is_passed_on_without_the_secrets_of_its_urls():
    said = r'time="now" level=fatal msg="Get \"https://me:CANARY@example.com/a?Signature=CANARY\": EOF"'
    assert last_words(f"a warning\n{said}\n") == 'Get "https://example.com/a": EOF'


async def test_a_missing_program_is_named_with_the_remedy(team, images, monkeypatch):
    team.has_only_programs(monkeypatch, "rm", "du")
    with pytest.raises(WorkspaceError, match="apt install skopeo umoci"):
        await images.get("oci:/srv/image")


@pytest.fixture
def images(tmp_path):
    disk = Disk(tmp_path)
    with ExitStack() as using:
        yield ImageCache(disk, partial(disk.use, until=using), max_mb=100)


@pytest.fixture
def inside(images, layout, run, tmp_path):
    """Runs a command in an image of these files."""

    def inside(command, files, variables=(), **settings):
        image = run(images.get(build(tmp_path / "image", files, variables)))
        return run(run_in(replace(layout, image=image), SandboxSettings(**settings), command))

    return inside


@pytest.fixture
def registry(tmp_path, monkeypatch):
    build(tmp_path / "image", busybox() | {"version": b"one"})
    with Registry(tmp_path / "image") as registry:
        (settings := tmp_path / "user/.config/containers").mkdir(parents=True)
        (settings / "registries.conf").write_text(f'[[registry]]\nlocation="{registry.host}"\ninsecure=true')
        (settings / "auth.json").write_text(json.dumps({"auths": {registry.host: {"auth": registry.LOGIN}}}))
        monkeypatch.setenv("HOME", str(tmp_path / "user"))
        monkeypatch.setenv("REGISTRY_AUTH_FILE", str(settings / "auth.json"))
        yield registry
        registry.sends_layers.set()


def an_hour_passes(state_dir):
    for record in state_dir.glob("workspace/image-name-*/*.json"):
        facts = json.loads(record.read_text())
        record.write_text(json.dumps(facts | {"at": facts["at"] - 3601}))


def worker(state_dir, name):
    """Starts another process that needs the image, and prints its version."""
    code = f"""
import asyncio, contextlib, functools, pathlib
from ghconv.workspace.sandbox.image_cache import Disk, ImageCache
disk = Disk(pathlib.Path({str(state_dir)!r}))
images = ImageCache(disk, functools.partial(disk.use, until=contextlib.ExitStack()), 100)
print((asyncio.run(images.get({name!r})).root / "version").read_text())
"""
    return subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True)


@real
def test_a_bare_image_gives_its_files_and_variables_and_takes_no_write(inside):
    variables = ["PATH=/tools:/bin", "A=the image's", "B=the image's", "HOME=/root"]
    command = (
        "whoami; echo $A, $B, $HOME, $PATH; hello; ls /; touch /usr/a /a /etc/a 2>&1 | grep -c Read-only"
    )
    files = busybox() | {"tools/hello": b"#!/bin/sh\necho hello $STARTED", "tmp/old": b""}
    ran = inside(command, files, variables, env={"B": "ours"}, services="export STARTED=yes; sleep 9 &")
    user, values, hello, *top, refused = ran.output.splitlines()
    assert user == "sandbox"
    assert values.startswith("the image's, ours, /sandbox/home, /sandbox/work/.venv/bin:")
    assert values.endswith(":/tools:/bin")
    assert hello == "hello yes"
    assert top == ["bin", "dev", "etc", "proc", "sandbox", "tmp", "tools", "usr"]
    assert refused == "3"


@real
def test_the_limits_hold_there(inside):
    assert inside("while :; do sleep 9 & done", busybox(), processes=8).stopped.startswith("it started 8")
    assert inside("cat /dev/zero > a", busybox(), disk_mb=2).stopped == "it used over 2 MB of disk"


@real
def test_bash_is_used_if_the_image_has_it(inside):
    assert inside("[[ $BASH_VERSION ]]", program("/bin/bash") | {"bin/sh": Path("bash")}).passed


@real
def test_no_link_of_an_image_reaches_the_machine(inside, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "passwd").write_text("CANARY")
    links = {
        "top": outside,
        "etc/passwd": outside / "passwd",
        "etc/hosts": Path("/../..", *outside.parts[1:]),
    }
    ran = inside("cat /top/passwd /etc/passwd; whoami", busybox() | links)
    assert "CANARY" not in ran.output
    assert ran.output.endswith("\nsandbox\n")
    assert [(each.name, each.read_text()) for each in outside.iterdir()] == [("passwd", "CANARY")]


@real
def test_a_mount_gets_a_place_beside_the_images_own_files(inside):
    here = Path(__file__).resolve()
    top, *below = here.parts[1:-1]
    if top == "tmp":
        pytest.skip("the sandbox has its own /tmp")
    files = busybox() | {top: Path("/var/moved"), "var/moved/own": b"own\n"}
    ran = inside(f"cat /{top}/own; ls {here}", files, mounts=[Path("/", top, *below)])
    assert ran.output == f"own\n{here}\n"


@real
def test_an_image_with_no_shell_is_refused(inside):
    with pytest.raises(WorkspaceError, match="Use an image for this machine's processor that has /bin/sh"):
        inside("true", {"server": b""})


@real
async def test_an_image_over_the_limit_leaves_nothing(images, tmp_path):
    with pytest.raises(WorkspaceError, match=r"Raise workspace\.max_total_mb"):
        await replace(images, max_mb=1).get(build(tmp_path / "image", busybox()))
    assert not list(tmp_path.glob("workspace/*/*/"))


@real
@pytest.mark.parametrize("kind", ["docker-archive", "oci-archive", "dir", "oci --dest-compress-format=zstd"])
def test_each_format_gives_the_same_image(images, run, tmp_path, kind):
    kind, *options = kind.split()
    source, name = build(tmp_path / "image", busybox(), ["A=b"]), f"{kind}:{tmp_path}/copy"
    subprocess.run(["skopeo", "copy", "-q", *options, source, name], check=True)
    image = run(images.get(name))
    assert (image.root / "usr/bin/busybox").read_bytes() == busybox()["usr/bin/busybox"]
    assert image == run(images.get(source))


DAMAGE = {
    "cut short": lambda whole: whole[:500_000],
    "partly zeroed": lambda whole: whole[:500_000] + bytes(512) + whole[500_512:],
}


@real
@pytest.mark.parametrize("kind", ["docker-archive", "oci-archive"])
@pytest.mark.parametrize("damage", DAMAGE.values(), ids=DAMAGE)
def test_a_broken_archive_is_refused_until_it_is_mended(images, run, tmp_path, kind, damage):
    archive, name = tmp_path / "image.tar", f"{kind}:{tmp_path}/image.tar"
    subprocess.run(["skopeo", "copy", "-q", build(tmp_path / "image", busybox()), name], check=True)
    whole = archive.read_bytes()
    archive.write_bytes(damage(whole))
    with pytest.raises(WorkspaceError, match=r"damaged.*Build, save or push it again"):
        run(images.get(name))
    assert not list(tmp_path.glob("workspace/*/*/"))
    archive.write_bytes(whole)
    assert (run(images.get(name, look_now=True)).root / "bin/sh").is_symlink()


@real
async def test_it_is_fetched_once_and_a_tag_is_followed_after_an_hour(images, registry, tmp_path):
    async def version():
        return ((await images.get(registry.name)).root / "version").read_text()

    assert await asyncio.gather(version(), version()) == ["one", "one"]
    an_hour_passes(tmp_path)
    assert await version() == "one"
    assert registry.layers_asked == 1
    build(registry.folder, busybox() | {"version": b"two"})
    assert await version() == "one"
    an_hour_passes(tmp_path)
    assert await version() == "two"
    registry.LOGIN = "withdrawn"
    an_hour_passes(tmp_path)
    assert await version() == "two"


@real
async def test_a_refused_login_is_told_without_the_password_and_tried_again_later(images, registry, tmp_path):
    login, registry.LOGIN = registry.LOGIN, "withdrawn"
    with pytest.raises(WorkspaceError, match="run skopeo login") as refusal:
        await images.get(registry.name)
    assert "CANARY" not in str(refusal.value)
    assert login not in str(refusal.value)
    registry.LOGIN = login
    with pytest.raises(WorkspaceError, match="run skopeo login"):
        await images.get(registry.name)
    an_hour_passes(tmp_path)
    assert ((await images.get(registry.name)).root / "version").read_text() == "one"


@real
async def test_a_tag_that_moves_during_the_fetch_is_not_kept_as_what_it_was(images, registry, monkeypatch):
    def move_and_fetch(*arguments):
        build(registry.folder, busybox() | {"version": b"two"})
        return fetch(*arguments)

    monkeypatch.setattr("ghconv.workspace.sandbox.image_cache.fetch", move_and_fetch)
    with pytest.raises(WorkspaceError, match="replaced while it was fetched"):
        await images.get(registry.name)


@real
@pytest.mark.ci
def test_after_a_kill_during_the_fetch_two_workers_fetch_it_once(registry, tmp_path):
    registry.sends_layers.clear()
    with worker(tmp_path, registry.name) as killed:
        try:
            wait_for(lambda: registry.layers_asked, "the layer to be asked for", 60)
            others = [worker(tmp_path, registry.name) for _ in range(2)]
        finally:
            killed.kill()
    # The layer is still held back, so this shows that the first skopeo has ended with its worker.
    wait_for(lambda: registry.layers_asked == 2, "another worker to take over", 50)
    registry.sends_layers.set()
    assert [other.communicate()[0].split()[-1] for other in others] == ["one", "one"]
    assert registry.layers_asked == 2
    assert [each.name for each in tmp_path.glob("workspace/image-*/*/")] == ["root"]


@real
def test_the_model_is_told_of_an_image_that_cannot_be_had_and_nothing_runs(boxed, registry):
    registry.LOGIN = "withdrawn"
    boxed.sandbox(image=registry.name)
    ran, *_, committed = boxed.do(bash("echo on the machine"), *committing({"a": "b"}, check="true"))
    for told in (ran, committed):
        assert "run skopeo login" in told
        assert Registry.LOGIN not in told
        assert "passed" not in told


@real
@pytest.mark.ci
def test_setup_a_command_and_a_check_run_in_it(boxed, registry, tmp_path):
    with Index() as index:
        setup = f"wget -qO ~/package {index.origin}/a && cat /version >> ~/package"
        boxed.sandbox(image=registry.name, setup=setup, hosts=[index.host], mounts=[str(tmp_path / "user")])
        look = f"cat ~/package {tmp_path}/user/.config/containers/auth.json /proc/*/environ"
        told = boxed.use("run", command=look)
        assert "package 1\none" in told
        assert registry.LOGIN not in told
        assert "REGISTRY_AUTH_FILE" not in told
        build(registry.folder, busybox() | {"version": b"two"})
        shutil.rmtree(next(tmp_path.rglob("image-name-*")))  # As trimming does.
        boxed.do(*committing({"a": "b"}, check="cat ~/package"))
        assert "│ package 2\n│ two" in boxed.shown()
        assert "passed" in boxed.shown()


@real
def test_the_operators_shell_is_in_it(boxed, cli, tmp_path):
    boxed.sandbox(image=build(tmp_path / "image", busybox() | {"version": b"one"}))
    (tmp_path / "typed").write_text("cat /version")
    with (tmp_path / "typed").open() as typed, as_standard_input(typed):
        assert cli("workspace", "shell", "acme/widgets#1").out == "one"


@real
@pytest.mark.parametrize(
    ("folder", "code", "told"), [("image", 0, "ran in it, on the image oci:"), ("typo", 1, "Check the name")]
)
def test_doctor_tries_it(can_sandbox, team, tmp_path, folder, code, told):
    build(tmp_path / "image", busybox())
    team.sandbox(image=f"oci:{tmp_path / folder}")
    team.script(call("report_ready"))
    result = team.cli("doctor")
    assert result.code == code
    assert told in result.out
