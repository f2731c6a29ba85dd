"""Takes pushes, as git-receive-pack does: https://git-scm.com/docs/gitprotocol-pack."""

from subprocess import CalledProcessError

from ghconv.git.packets import DATA, FLUSH, NO_COMMIT, REMARK, packet, read_packets
from ghconv.practice.records import Grant, Repo
from ghconv.practice.rules import Objection, objection_to
from ghconv.practice.world import World

_CAPABILITIES = "report-status delete-refs side-band-64k quiet ofs-delta"


def advertised_refs(repo: Repo) -> bytes:
    bare = repo.git.bare
    lines = [f"{bare.ref(name)} {name}" for name in sorted(bare.ref_names())]
    lines = lines or [f"{NO_COMMIT} capabilities^{{}}"]
    lines[0] += f"\0{_CAPABILITIES}"
    return packet(b"# service=git-receive-pack\n") + FLUSH + _packets(lines)


def receive(world: World, repo: Repo, grant: Grant, request: bytes) -> bytes:
    """Stores a pack, moves each ref that may move, and returns the report."""
    packets, pack = read_packets(request)
    commands = [each.partition(b"\0")[0].decode().split() for each in packets]
    if not commands:  # Before a large push, git tries its credential with an empty one.
        return b""
    if pack:
        repo.git.bare.add_pack(pack)
    report, remarks = ["unpack ok"], b""
    for old, new, ref in (command for command in commands if command[0] != "shallow"):
        objection = _move(world, repo, grant, ref, old, None if new == NO_COMMIT else new)
        report.append(f"ng {ref} {objection.reason}" if objection else f"ok {ref}")
        if objection and objection.details:
            remarks += packet(REMARK + f"error: {objection.details}\n".encode())
    return remarks + packet(DATA + _packets(report)) + FLUSH


def _move(world: World, repo: Repo, grant: Grant, ref: str, old: str, new: str | None) -> Objection | None:
    bare = repo.git.bare
    if new:
        try:
            bare.take_in(new)
        except CalledProcessError:
            return Objection("missing necessary objects")
    if objection := objection_to(repo, grant, ref, new):
        return objection
    current = bare.ref(ref) if ref in bare.ref_names() else NO_COMMIT
    if current != old:
        return Objection(f"cannot lock ref '{ref}': is at {current} but expected {old}")
    bare.set_ref(ref, new)
    if new and ref.startswith("refs/heads/"):
        world.branch_moved(repo, ref.removeprefix("refs/heads/"), grant.user.login)
    return None


def _packets(lines: list[str]) -> bytes:
    return b"".join(packet(f"{line}\n".encode()) for line in lines) + FLUSH
