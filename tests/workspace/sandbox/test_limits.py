"""Memory counts when it is used, and a command that meets a limit is never said to have failed."""

import shlex
import shutil

import pytest

from ghconv.settings.schema import SandboxSettings
from ghconv.workspace.sandbox.limits import Caps, cap_met


def python(code):
    return shlex.join(["python3", "-c", f"import mmap, os, sys, threading, time\nMB = 2**20\n{code}"])


@pytest.fixture(autouse=True)
def _needs_python():
    if not shutil.which("python3", path="/usr/local/bin:/usr/bin"):
        pytest.skip("the sandbox has no Python")


def test_memory_that_is_only_reserved_meets_no_limit(shell):
    reserve = python("kept = mmap.mmap(-1, 500 * MB, mmap.MAP_PRIVATE); time.sleep(0.1)")
    assert shell(reserve, memory_mb=64).passed


FILL = "for _ in range({}): shared.write(bytes(MB))\n"
USERS_OF_MEMORY = {
    "its own": "kept = b'x' * (150 * MB)",
    "shared": "shared = mmap.mmap(-1, 150 * MB)\n" + FILL.format(150),
    "a file with no name": "shared = open(os.memfd_create('a'), 'wb')\n" + FILL.format(150),
    "partly in folders": (
        "for folder in '/tmp', '/dev/shm': open(folder + '/a', 'wb').write(bytes(24 * MB))\n"
        "kept = b'x' * (60 * MB)"
    ),
    "after its first thread": (
        "def use(): time.sleep(0.2); kept = b'x' * (150 * MB); time.sleep(10)\n"
        "threading.Thread(target=use).start(); import ctypes; ctypes.CDLL(None).pthread_exit(0)"
    ),
}


@pytest.mark.parametrize("code", USERS_OF_MEMORY.values(), ids=USERS_OF_MEMORY)
def test_memory_that_is_used_is_limited(shell, code):
    assert shell(python(f"{code}\ntime.sleep(10)"), memory_mb=100).stopped == "it used over 100 MB of memory"


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        pytest.param("shared = b'x' * (60 * MB)\n", id="inherited"),
        pytest.param("shared = mmap.mmap(-1, 60 * MB)\n" + FILL.format(60), id="mapped"),
        pytest.param(
            "file = os.memfd_create('a'); os.ftruncate(file, 60 * MB); shared = mmap.mmap(file, 0)\n"
            + FILL.format(60),
            id="mapped and open",
        ),
    ],
)
def test_memory_that_four_processes_share_counts_once(shell, code):
    assert shell(python(f"{code}os.fork(); os.fork(); shared[::4096]; time.sleep(1)"), memory_mb=100).passed


@pytest.mark.parametrize(
    ("code", "settings", "why"),
    [
        pytest.param(
            "while True: threading.Thread(target=time.sleep, args=[9], daemon=True).start()",
            {"processes": 8},
            "it started 8 processes and threads",
            id="threads",
        ),
        pytest.param(
            "open('a', 'wb').truncate(6 * MB)", {"disk_mb": 5}, "it used over 5 MB of disk", id="a file"
        ),
        pytest.param(
            "open('/dev/shm/a', 'wb').write(bytes(17 * MB)); sys.exit(1)",
            {"memory_mb": 64},
            "it put over 16 MB into /dev/shm",
            id="/dev/shm",
        ),
    ],
)
def test_a_program_that_gives_up_at_a_limit_at_once_was_stopped(shell, code, settings, why):
    ran = shell(python(code), **settings)
    assert ran.stopped == why
    assert ran.status is None


@pytest.mark.parametrize(
    ("status", "output", "facts", "why"),
    [
        pytest.param(137, "", {"memory_ran_out": True}, "the machine ran out of memory", id="killed"),
        pytest.param(2, "cc1: Killed", {"memory_ran_out": True}, "the machine ran out of memory", id="child"),
        pytest.param(137, "Killed", {}, None, id="killed by a test"),
        pytest.param(1, "1 failed", {"memory_ran_out": True}, None, id="another program was killed"),
        pytest.param(1, "read: Resource temporarily unavailable", {}, None, id="few processes"),
        pytest.param(1, "1 failed", {"started": 5000}, None, id="many processes, one after another"),
        pytest.param(1, "expected 'File too large'", {}, None, id="the project's own words"),
        *(
            pytest.param(1, f"a line\n{said}\n", {}, "the machine refused it memory", id=said)
            for said in (
                "MemoryError",
                "E   numpy._core._exceptions._ArrayMemoryError: Unable to allocate 7.28 TiB",
                "OSError: [Errno 12] Cannot allocate memory",
                "  what():  std::bad_alloc",
                "memory allocation of 5368709120 bytes failed",
                "RangeError: Array buffer allocation failed",
            )
        ),
        pytest.param(
            1, "    except MemoryError:\nFAILED test_MemoryError", {}, None, id="code that is quoted"
        ),
        pytest.param(1, "java.lang.OutOfMemoryError: Java heap space", {}, None, id="its own limit"),
        pytest.param(0, "test of [Errno 27] passed", {}, None, id="a pass"),
    ],
)
def test_which_failures_are_the_kernels_doing(status, output, facts, why):
    caps = Caps(processes=1024, file_size=2**32, folder_size=2**30)
    facts = {"started": 3, "memory_ran_out": False} | facts
    assert cap_met(status, output, SandboxSettings(), caps, **facts) == why
