"""A real systemd, as process 1 of a small machine that is made of namespaces and ends with the test.

Its root is an unused user of the host, so it can change none of the host's files or kernel settings. It
shares only the network, so that a service can reach the practice GitHub.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from bench.rig import REAL, wait_for
from ghconv.practice.processes import ChildProcess

_FIRST_ID = 2_000_000  # The host's id for the machine's root.
_PROGRAMS = (sys.base_prefix, sys.prefix, str(REAL.parent / "ghconv"))
_ETC = {
    "passwd": "root:x:0:0::/root:/bin/sh\nghconv:x:900:900::/var/lib/ghconv:/usr/sbin/nologin\n",
    "group": "root:x:0:\nghconv:x:900:\n",
    "machine-id": "0123456789abcdef0123456789abcdef\n",
    # Only these units are known to it, so none of the host's services starts.
    "units/sysinit.target": "[Unit]\n",
    # The service's output would go to the journal, and the checkout may be in a folder that the unit hides.
    "units/ghconv.service.d/test.conf": (
        f"[Service]\nStandardOutput=append:/var/log/ghconv.log\nBindReadOnlyPaths={' '.join(_PROGRAMS)}\n"
    ),
}
_ROOT = "/tmp/root"
_SERVICE = "system.slice/ghconv.service"
# The host's /proc has to go. While one whole /proc is mounted, even out of sight, the kernel lets bubblewrap
# mount another, and the options that cover parts of /proc would seem harmless.
_BOOT = f"""
mount --rbind {_ROOT} {_ROOT}
cd {_ROOT}
mount -t proc proc proc
mount -t tmpfs -o mode=755 tmpfs run
mount -t cgroup2 cgroup2 sys/fs/cgroup
/sbin/pivot_root . .
umount --lazy .
exec env -i -C / container=test SYSTEMD_UNIT_PATH=/etc/units \\
    /lib/systemd/systemd --system --unit=ghconv.service --log-target=console --show-status=no
"""


def cgroups():
    """Returns the folder of this process's control group, or None if no group can be made in it."""
    root = next(
        (each.mountpoint for each in psutil.disk_partitions(all=True) if each.fstype == "cgroup2"), None
    )
    own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    return Path(root + own) if root and os.geteuid() == 0 and os.access(root + own, os.W_OK) else None


class Machine:
    """Lets a test see and stop the service of a machine that has booted."""

    def __init__(self, folder, init, cgroup):
        self.folder, self.init, self._cgroup = folder, init, cgroup

    @property
    def log(self):
        path = self.folder / "var/log/ghconv.log"
        return path.read_text() if path.exists() else ""

    def mounts_of_the_service(self):
        mounts = Path("/proc", str(self._processes(_SERVICE)[0].pid), "mounts")  # psutil lists only ours.
        return [Path(line.split()[1]) for line in mounts.read_text().splitlines()]

    def service_runs(self, program):
        with suppress(psutil.NoSuchProcess):  # One of its processes has ended meanwhile.
            return program in [each.name() for each in self._processes(_SERVICE)]

    def stop_the_service(self):
        (init,) = (each for each in self._processes("init.scope") if each.name() == "systemd")
        inside = ["nsenter", "--target", str(init.pid), "--user", "--mount", "--pid"]
        subprocess.run([*inside, "/usr/bin/systemctl", "stop", "ghconv"], check=True)

    def _processes(self, group):
        return [
            psutil.Process(int(pid)) for pid in (self._cgroup / group / "cgroup.procs").read_text().split()
        ]

    def until(self, found, what):
        try:
            return self.init.until(found, what)
        except Exception as error:
            error.add_note(self.log)
            raise


@contextmanager
def booted(folder, unit, settings, port):
    """Boots a machine whose one service is this unit, with ghconv and its settings where the docs say."""
    files = {f"etc/{name}": text for name, text in _ETC.items()}
    files |= {"etc/units/ghconv.service": unit, "etc/ghconv/ghconv.toml": settings}
    # The checkout stands in for an installation, and a free port for 8080.
    files["opt/ghconv/bin/ghconv"] = f'#!/bin/sh\nexec {sys.executable} -P -m ghconv "$@" --port {port}\n'
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for name in ("var/log", "var/lib", "var/tmp", "tmp", "run", "home", "proc"):
        (folder / name).mkdir(parents=True)
    for name in ("bin", "sbin", "lib", "lib64"):
        (folder / name).symlink_to(f"usr/{name}")
    for path in (folder, *folder.rglob("*")):
        os.lchown(path, _FIRST_ID, _FIRST_ID)
        if not path.is_symlink():
            path.chmod(0o755 if path.is_dir() or path.parent.name == "bin" else 0o644)

    with ExitStack() as stack:
        cgroup, users = stack.enter_context(_own_cgroup()), stack.enter_context(_own_users())
        shared = ("/usr", "/sys", "/etc/alternatives", "/etc/ssl/certs", "/etc/ld.so.cache", *_PROGRAMS)
        command = [
            *("sh", "-c", f'echo $$ >{cgroup}/cgroup.procs && exec "$@"', "sh"),
            *("bwrap", "--die-with-parent", "--dev-bind", "/", "/", "--tmpfs", "/tmp"),
            *("--bind", folder, _ROOT, "--dev", f"{_ROOT}/dev"),
            *(part for path in shared for part in _read_only(path)),
            *("nsenter", f"--user={users}", "unshare", "--pid", "--kill-child", "--mount", "--ipc", "--uts"),
            *("--cgroup", "sh", "-ec", _BOOT),
        ]
        with ChildProcess(command, os.environ, folder.with_suffix(".log")) as init:
            yield Machine(folder, init, cgroup)


def _read_only(path):
    """The folders above it are made first, since bubblewrap would close them to other users."""
    return "--dir", f"{_ROOT}{Path(path).parent}", "--ro-bind", path, f"{_ROOT}{path}"


@contextmanager
def _own_users():
    """Yields the path of a new user namespace. A process that waits for its input keeps it in being."""
    holding = ["unshare", "--user", "sh", "-c", "echo; exec cat"]
    with subprocess.Popen(holding, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        for name in ("uid_map", "gid_map"):
            Path(f"/proc/{holder.pid}/{name}").write_text(f"0 {_FIRST_ID} 65536")
        yield f"/proc/{holder.pid}/ns/user"


@contextmanager
def _own_cgroup():
    """Yields a new control group, and afterwards ends the processes that were started in it."""
    cgroup = Path(tempfile.mkdtemp(prefix="ghconv-test-", dir=cgroups()))
    try:
        cgroup.chmod(0o755)
        for name in (".", "cgroup.procs", "cgroup.subtree_control", "cgroup.threads"):
            os.chown(cgroup / name, _FIRST_ID, _FIRST_ID)
        yield cgroup
    finally:
        (cgroup / "cgroup.kill").write_text("1")
        wait_for(lambda: "populated 0" in (cgroup / "cgroup.events").read_text(), "systemd to end")
        for path, _, _ in os.walk(cgroup, topdown=False):
            Path(path).rmdir()
