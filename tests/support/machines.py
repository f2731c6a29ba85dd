"""A machine in a folder, whose toolchains are scripts that only say where and what they are."""

import shlex
from pathlib import Path

from ghconv.ops.sandbox_setup.machine import Machine
from ghconv.ops.sandbox_setup.plan import find_projects, propose, worth_installing
from ghconv.ops.sandbox_setup.project import Folder
from ghconv.ops.sandbox_setup.toolchains import Toolchains

MANIFESTS = {
    "pip": {"requirements.txt": ""},
    "uv": {"pyproject.toml": "[project]", "uv.lock": ""},
    "npm": {"package.json": "{}"},
    "pnpm": {"package.json": "{}", "pnpm-lock.yaml": ""},
    "yarn": {"package.json": "{}", "yarn.lock": ""},
    "berry": {"package.json": '{"packageManager": "yarn@4.1.0"}'},
    "cargo": {"Cargo.toml": ""},
    "go": {"go.mod": ""},
    "maven": {"pom.xml": ""},
}
"""The least that makes a repository one of each package manager."""


class MadeUpMachine:
    """Its paths are given from its root, or from `~`. Hosts that end in `.internal` are private."""

    def __init__(self, root):
        self.root, self.variables = root, {"HOME": str(root / "home"), "PATH": ""}

    def path(self, name):
        return self.root / name.replace("~", "home", 1).removeprefix("/")

    def write(self, name, text=""):
        (path := self.path(name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        return path

    def script(self, name, body):
        self.write(name, f"#!/bin/sh\n{body}\n").chmod(0o755)

    def says(self, name, *lines):
        self.script(name, f"printf '%s\\n' {shlex.join(map(str, lines))}")

    def python(self, prefix="~/.pyenv/versions/3.12.3", version="3.12.3", *, has_pip=True):
        self.write(f"{prefix}/lib/python{version.rpartition('.')[0]}/os.py")
        program = self.path(f"{prefix}/bin/python3")
        self.script(f"{prefix}/bin/python3", f"[ $2 = -S ] && printf '%s\\n' {version} {has_pip} '{program}'")

    def node(self, prefix="~/.nvm/versions/node/v22.1.0", version="22.1.0"):
        self.says(f"{prefix}/bin/node", version, self.path(f"{prefix}/bin/node"))
        self.says(f"{prefix}/bin/npm", "https://usual.test/")

    def rust(self, prefix="~/.rustup/toolchains/stable", version="1.80.0"):
        self.script(
            f"{prefix}/bin/rustc", f"[ $1 = --print ] && echo '{self.path(prefix)}' || echo rustc {version}"
        )
        self.says(f"{prefix}/bin/cargo")

    def go(self, prefix="~/sdk/go1.22.2", version="1.22.2"):
        settings = '"$GOPROXY" "$GOSUMDB" "$GONOPROXY" "$GONOSUMDB"'
        about = f"go{version} '{self.path(prefix)}'"
        self.script(
            f"{prefix}/bin/go", f"[ $2 = GOVERSION ] && printf '%s\\n' {about} || printf '%s\\n' {settings}"
        )

    def java(self, prefix="~/.jdks/17", version="17.0.2"):
        self.says(f"{prefix}/bin/javac", f"  java.home = {self.path(prefix)}", f"  java.version = {version}")

    def maven(self, prefix="/opt/maven"):
        self.says(f"{prefix}/bin/mvn")
        self.write(f"{prefix}/lib/maven-core-3.9.6.jar")

    def install_all(self):
        for install in (self.python, self.node, self.rust, self.go, self.java, self.maven):
            install()

    def recipes(self, files, *, has_image=False):
        toolchains = Toolchains(Machine(self.variables, self.root), has_image)
        projects = worth_installing(find_projects(Folder(files)), [])
        return projects, [project.language.recipe(project.folder, toolchains) for project in projects]

    def proposal(self, files, *, has_image=False):
        projects, recipes = self.recipes(files, has_image=has_image)
        return propose(projects, recipes, lambda host: host.endswith(".internal"), has_image=has_image)

    def notes(self, files):
        return " ".join(note for recipe in self.recipes(files)[1] for note in recipe.all_notes())

    def shows(self, proposal):
        """Returns the text of every file that a proposal's mounts let the sandbox read."""
        paths = (path for mount in map(Path, proposal.mounts) for path in (mount, *mount.rglob("*")))
        return "".join(path.read_text() for path in paths if path.is_file())
