"""Opens ports on a sandbox's loopback from outside, so that the sandbox needs no program for that."""

import socket
import subprocess
import sys
from collections.abc import Sequence

from ghconv.domain.errors import WorkspaceError
from ghconv.domain.files import as_text
from ghconv.event_loop import off_loop

# A socket belongs to the network in which it was made. Only a process with one thread can go there, by way of
# the user namespace that owns the network, which 0xB701 (NS_GET_USERNS) asks for. It keeps our own files.
_LISTEN = """\
import ctypes, fcntl, os, socket, sys
first, *ports = map(int, sys.argv[1:])
network = os.open(f"/proc/{first}/ns/net", os.O_RDONLY)
for namespace in (fcntl.ioctl(network, 0xB701), network):
    if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
        sys.exit(os.strerror(ctypes.get_errno()))
listeners = [socket.socket() for port in ports]
for listener, port in zip(listeners, ports):
    listener.bind(("127.0.0.1", port))
    listener.listen()
socket.send_fds(socket.socket(fileno=0), [b"."], [each.fileno() for each in listeners])
"""


async def listen_inside(first: int, ports: Sequence[int]) -> list[socket.socket]:
    """Returns a listening socket for each port, in the sandbox whose first process has this id."""
    return await off_loop(_listen_inside, first, ports)


def _listen_inside(first: int, ports: Sequence[int]) -> list[socket.socket]:
    ours, theirs = socket.socketpair()
    with ours, theirs:
        command = [sys.executable, "-I", "-S", "-c", _LISTEN, str(first), *map(str, ports)]
        ended = subprocess.run(command, stdin=theirs.fileno(), capture_output=True)
        if ended.returncode:
            cause = as_text(ended.stderr).strip().rpartition("\n")[2]
            raise WorkspaceError(f"the proxy for sandbox.setup cannot listen in the sandbox: {cause}")
        _, descriptors, _, _ = socket.recv_fds(ours, 1, len(ports), socket.MSG_CMSG_CLOEXEC)
    return [socket.socket(fileno=descriptor) for descriptor in descriptors]
