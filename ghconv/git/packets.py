"""Writes and reads the packets of git's wire protocol: https://git-scm.com/docs/gitprotocol-pack."""

from dataclasses import dataclass

FLUSH = b"0000"
NO_COMMIT = "0" * 40
"""Stands for the old value of a ref that is made, and for the new value of one that is deleted."""
DATA, REMARK = b"\1", b"\2"
"""With the capability side-band-64k, one of these begins each packet of an answer."""


@dataclass(frozen=True)
class PushReport:
    """Holds a server's answer to a push of one ref."""

    refusal: str | None
    """Why the ref was not moved, in a few words."""
    remarks: str
    """What the server wrote for a person, such as the rule that was broken."""


def packet(content: bytes) -> bytes:
    return b"%04x%b" % (len(content) + 4, content)


def read_packets(stream: bytes) -> tuple[list[bytes], bytes]:
    """Returns the packets up to the first flush, and what follows that. Raises `ValueError` without one."""
    packets, at = [], 0
    while size := int(stream[at : at + 4], 16):
        if size < 4 or at + size > len(stream):
            raise ValueError("a packet is cut off")
        packets.append(stream[at + 4 : at + size])
        at += size
    return packets, stream[at + 4 :]


def push_request(ref: str, old: str | None, new: str, pack: bytes) -> bytes:
    """Asks a server to store a pack and move a ref, which it does only if the ref is at `old`."""
    command = f"{old or NO_COMMIT} {new} {ref}\0 report-status side-band-64k quiet"
    return packet(command.encode()) + FLUSH + pack


def read_push_report(answer: bytes) -> PushReport:
    """Raises `ValueError` if the answer does not say what became of the ref."""
    packets, _ = read_packets(answer)
    remarks = b"".join(each[1:] for each in packets if not each.startswith(DATA)).decode(errors="replace")
    lines, _ = read_packets(b"".join(each[1:] for each in packets if each.startswith(DATA)))
    unpacked, moved = (line.decode(errors="replace").strip() for line in lines)
    if unpacked != "unpack ok":
        return PushReport(unpacked, remarks)
    if moved.startswith("ok "):
        return PushReport(None, remarks)
    _, _, reason = moved.split(" ", 2)
    return PushReport(reason, remarks)
