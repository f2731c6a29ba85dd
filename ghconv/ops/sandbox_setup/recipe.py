"""Holds what one project in a repository needs of the sandbox."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ghconv.ops.sandbox_setup.machine import Machine
from ghconv.ops.sandbox_setup.mirrors import Address, authority_file
from ghconv.ops.sandbox_setup.project import Folder
from ghconv.ops.sandbox_setup.toolchains import Toolchain, Toolchains


@dataclass
class Recipe:
    """Is filled by a language's module. Its commands run in the project's own folder."""

    manager: str
    steps: list[str] = field(default_factory=list)
    toolchains: list[Toolchain] = field(default_factory=list)
    on_path: list[Path] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    """What must be mounted besides the toolchains."""
    env: dict[str, str] = field(default_factory=dict)
    registries: list[Address] = field(default_factory=list)
    """Where this machine's tools get packages. No address from the repository is ever among them."""
    notes: list[str] = field(default_factory=list)

    def all_notes(self) -> list[str]:
        cut = (
            f"The address of {each.host} holds what may be a credential, which is left out. If that registry "
            "needs it, put a proxy that adds it in front, and name the proxy in your tool's settings."
            for each in self.registries
            if each.was_cut
        )
        return [*self.notes, *cut]

    def use(self, toolchain: Toolchain) -> None:
        """Mounts a toolchain, and puts its programs on the PATH."""
        self.toolchains.append(toolchain)
        if not toolchain.is_in_an_image:
            self.on_path.append(toolchain.program.parent)

    def link(self, tool: Toolchain) -> None:
        """Mounts a tool, and puts it on the PATH without the programs beside it."""
        self.toolchains.append(tool)
        program = shlex.quote(str(tool.program))
        self.steps.append(f"mkdir -p ~/.local/bin && ln -sf {program} ~/.local/bin/{tool.name}")

    def write(self, name: str, lines: Sequence[str]) -> None:
        """Adds a step that writes a file in the sandbox's home folder."""
        if folder := name.rpartition("/")[0]:
            self.steps.append(f"mkdir -p ~/{folder}")
        self.steps.append(f"printf '%s\\n' {shlex.join(lines)} > ~/{name}")

    def trust(self, machine: Machine, named: Sequence[str], *variables: str) -> None:
        """Names in these variables the certificates that this machine's tool trusts, if it was given any."""
        if file := authority_file(machine, named):
            if "PRIVATE KEY" in machine.read(file):
                self.notes.append(f"{file} holds a private key, so its certificates are not mounted.")
            else:
                self.files.append(file)
                self.env |= dict.fromkeys(variables, str(file))


@dataclass(frozen=True, kw_only=True)
class Language:
    name: str
    manifests: tuple[str, ...]
    """A folder with one of these files is a project."""
    includes: Callable[[Folder, Folder], bool]
    """Says whether a project takes care of another in a folder below it, as a workspace does."""
    tests: Callable[[Folder], list[str]]
    """Returns the commands that may run a project's tests, the quickest first."""
    recipe: Callable[[Folder, Toolchains], Recipe]
