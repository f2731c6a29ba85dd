"""Builds tiny images from this machine's files, and serves one as a registry does."""

import base64
import hashlib
import io
import json
import re
import subprocess
import tarfile
import threading
from pathlib import Path

from bench.rig import REAL
from ghconv.practice.loopback import LoopbackServer, Response

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_APPLETS = ("sh", "cat", "id", "ls", "touch", "wget", "whoami", "grep", "env", "sleep", "mkdir")


def busybox():
    """The files of an image with no bash, no libc, no Python and no /etc. A Path stands for a link."""
    links = {f"usr/bin/{name}": Path("/usr/bin/busybox") for name in _APPLETS}
    return {"usr/bin/busybox": (REAL / "busybox/busybox").read_bytes(), "bin": Path("usr/bin")} | links


def program(path):
    """One of this machine's programs, with its libraries."""
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", path], text=True))
    return {each.lstrip("/"): Path(each).read_bytes() for each in (path, *libraries)}


def build(folder, files, variables=()):
    """Writes an image whose files are all root's alone, and returns its name."""
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            if isinstance(content, Path):
                entry.type, entry.linkname, content = tarfile.SYMTYPE, str(content), b""
            entry.size, entry.mode = len(content), 0o4700
            tar.addfile(entry, io.BytesIO(content))

    def blob(kind, content):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        digest = hashlib.sha256(content).hexdigest()
        (folder / "blobs/sha256" / digest).write_bytes(content)
        return {"mediaType": kind, "digest": f"sha256:{digest}", "size": len(content)}

    (folder / "blobs/sha256").mkdir(parents=True, exist_ok=True)
    layers = [blob("application/vnd.oci.image.layer.v1.tar", layer.getvalue())]
    root = {"type": "layers", "diff_ids": [layers[0]["digest"]]}
    how = {"Env": list(variables), "User": "unknown"}
    facts = {"os": "linux", "architecture": "amd64", "config": how, "rootfs": root}
    configuration = blob("application/vnd.oci.image.config.v1+json", facts)
    manifest = blob(MANIFEST, {"schemaVersion": 2, "config": configuration, "layers": layers})
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [manifest]}))
    (folder / "oci-layout").write_text('{"imageLayoutVersion": "1.0.0"}')
    return f"oci:{folder}"


class Registry(LoopbackServer):
    """Serves the image in a folder to those who have logged in."""

    LOGIN = base64.b64encode(b"robot:CANARY").decode()

    def __init__(self, folder):
        super().__init__()
        self.folder, self.host = folder, self.origin.removeprefix("http://")
        self.name = f"docker://{self.host}/tests:latest"
        self.layers_asked, self.sends_layers = 0, threading.Event()
        self.sends_layers.set()

    def respond(self, request):
        if {name.lower(): value for name, value in request.headers.items()}.get(
            "authorization"
        ) != f"Basic {self.LOGIN}":
            errors = {"errors": [{"code": "UNAUTHORIZED", "message": "authentication required"}]}
            return Response(401, errors, {"WWW-Authenticate": 'Basic realm="tests"'})
        if "/manifests/" in request.path:
            digest = json.loads((self.folder / "index.json").read_text())["manifests"][0]["digest"]
            return Response(200, headers={"Content-Type": MANIFEST}, content=self._blob(digest))
        if len(content := self._blob(request.path)) > 10_000:
            self.layers_asked += 1
            self.sends_layers.wait(60)
        return Response(200, content=content)

    def _blob(self, name):
        return (self.folder / "blobs/sha256" / name.rpartition(":")[2]).read_bytes()
