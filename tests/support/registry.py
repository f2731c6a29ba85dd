"""A package registry on loopback, for every package manager that `sandbox setup` knows."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile
from pathlib import Path
from urllib.parse import unquote

from ghconv.practice.loopback import LoopbackServer, Response

DEBIANS_MAVEN_REPOSITORY = Path("/usr/share/maven-repo")


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def tarred(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            (entry := tarfile.TarInfo(name)).size = len(text.encode())
            archive.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def go_hash(files):
    rows = (f"{hashlib.sha256(files[name].encode()).hexdigest()}  {name}\n" for name in sorted(files))
    return "h1:" + base64.b64encode(hashlib.sha256("".join(rows).encode()).digest()).decode()


class Registry(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.files, self.asked = {}, []

    @property
    def host(self):
        return self.origin.partition("//")[2]

    def respond(self, request):
        self.asked.append(request)
        path = unquote(request.path)
        if path.startswith("/maven/") and ".." not in path:
            file = DEBIANS_MAVEN_REPOSITORY / path.removeprefix("/maven/")
            return Response(200, content=file.read_bytes()) if file.is_file() else Response(404)
        if path not in self.files:
            return Response(404)
        headers = {"Content-Type": "text/html"} if path.startswith("/simple/") else {}
        return Response(200, headers=headers, content=self.files[path])

    def add_wheel(self, file_name, content):
        link = f"/wheels/{file_name}#sha256={hashlib.sha256(content).hexdigest()}"
        name = file_name.partition("-")[0].replace("_", "-")
        self.files[f"/wheels/{file_name}"] = content
        # Without the metadata beside the wheel, uv would ask with HEAD, which this server does not answer.
        with zipfile.ZipFile(io.BytesIO(content)) as wheel:
            about = min((path for path in wheel.namelist() if path.endswith("/METADATA")), key=len)
            self.files[f"/wheels/{file_name}.metadata"] = wheel.read(about)
        page = f'<!DOCTYPE html><a href="{link}" data-core-metadata="true">{file_name}</a>'
        self.files[f"/simple/{name}/"] = page.encode()

    def add_python_module(self, name, code):
        about = f"{name}-1.0.dist-info"
        files = {
            f"{name}.py": code,
            f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
            f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        }
        record = "".join(f"{path},,\n" for path in (*files, f"{about}/RECORD"))
        self.add_wheel(f"{name}-1.0-py3-none-any.whl", zipped(files | {f"{about}/RECORD": record}))

    def add_tarball(self, content):
        """Returns the package's `dist`, which lock files repeat."""
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            manifest = min((name for name in archive.getnames() if name.endswith("/package.json")), key=len)
            about = json.load(archive.extractfile(manifest))
        name, version = about["name"], about["version"]
        path = f"/npm/{name}/-/{name.rpartition('/')[2]}-{version}.tgz"
        integrity = "sha512-" + base64.b64encode(hashlib.sha512(content).digest()).decode()
        about["dist"] = {"tarball": self.origin + path, "integrity": integrity}
        index = {"name": name, "dist-tags": {"latest": version}, "versions": {version: about}}
        index["time"] = {version: "2020-01-01T00:00:00.000Z"}
        self.files |= {path: content, f"/npm/{name}": json.dumps(index).encode()}
        return about["dist"]

    def add_node_module(self, name, code):
        manifest = json.dumps({"name": name, "version": "1.0.0"})
        return self.add_tarball(tarred({"package/package.json": manifest, "package/index.js": code}))

    def add_crate(self, name, code):
        manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\n'
        crate = tarred({f"{name}-1.0.0/Cargo.toml": manifest, f"{name}-1.0.0/src/lib.rs": code})
        checksum = hashlib.sha256(crate).hexdigest()
        row = {"name": name, "vers": "1.0.0", "deps": [], "cksum": checksum, "features": {}, "yanked": False}
        self.files["/cargo/config.json"] = json.dumps({"dl": f"{self.origin}/crates"}).encode()
        self.files[f"/cargo/{name[:2]}/{name[2:4]}/{name}"] = json.dumps(row).encode()
        self.files[f"/crates/{name}/1.0.0/download"] = crate

    def add_go_module(self, name, code):
        """Returns its lines for go.sum."""
        manifest = f"module {name}\n"
        files = {f"{name}@v1.0.0/go.mod": manifest, f"{name}@v1.0.0/code.go": code}
        at = f"/go/{name}/@v/v1.0.0"
        self.files[f"{at}.info"] = b'{"Version": "v1.0.0"}'
        self.files |= {f"{at}.mod": manifest.encode(), f"{at}.zip": zipped(files)}
        return f"{name} v1.0.0 {go_hash(files)}\n{name} v1.0.0/go.mod {go_hash({'go.mod': manifest})}\n"
