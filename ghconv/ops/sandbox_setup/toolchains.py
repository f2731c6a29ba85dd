"""Finds the real programs behind shims and links, and the least that must be mounted for each to run.

A toolchain's folder can hold settings with a password, such as `pip.conf`, `etc/npmrc` or
`conf/settings.xml`. So only the parts that hold code are named.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ghconv.domain.errors import GhconvError
from ghconv.ops.sandbox_setup.machine import Machine
from ghconv.ops.sandbox_setup.project import Folder
from ghconv.ops.sandbox_setup.versions import allows, numbers

_NO_PIP = "no pip"
_ABOUT_PYTHON = (
    "import importlib.util, sys; "
    "print('%d.%d.%d' % sys.version_info[:3], bool(importlib.util.find_spec('ensurepip')), "
    "getattr(sys, '_base_executable', sys.executable), sep='\\n')"
)


class MissingToolchainError(GhconvError):
    """This machine lacks a program that a project needs."""


@dataclass(frozen=True)
class Toolchain:
    name: str
    version: str
    program: Path
    """The real program, or in an image only its name."""
    mounts: tuple[Path, ...] = ()
    flavour: str = ""
    """Rust's channel, or `no pip` for a Python that cannot put pip into a virtual environment."""

    @property
    def is_in_an_image(self) -> bool:
        return not self.program.is_absolute()

    def __str__(self) -> str:
        return f"the image's {self.name}" if self.is_in_an_image else f"{self.name} {self.version}"


@dataclass(frozen=True)
class Need:
    """Says which toolchain a project asks for."""

    name: str
    """A key of `_KINDS`."""
    versions: str = ""
    """The range that it must be in."""
    pinned: str = ""
    """The version that is taken if this machine has it."""
    flavour: str | None = None


def choose(need: Need, found: Iterable[Toolchain]) -> Toolchain:
    """Returns the first toolchain that has the pinned version, or else the first that will do."""
    seen, suitable = [], []
    for toolchain in found:
        seen.append(toolchain)
        if allows(need.versions, toolchain.version) and need.flavour in (None, toolchain.flavour):
            if allows(need.pinned, toolchain.version):
                return toolchain
            suitable.append(toolchain)
    if suitable:
        return suitable[0]
    wanted = " ".join(filter(None, [need.name, need.flavour, " ".join(need.versions.split())[:40]]))
    names = dict.fromkeys(
        f"{each.version} ({each.flavour})" if each.flavour else each.version for each in seen
    )
    has, kind = f"has only {', '.join(names)}" if seen else "has none", _KINDS[need.name]
    remedy = kind.remedy
    # The distribution's package is likely to be the very version that will not do.
    if not seen or any(allows(need.versions, each.version) and each.flavour == _NO_PIP for each in seen):
        remedy += f" On Debian or Ubuntu: apt install {kind.packages}"
    raise MissingToolchainError(f"needs {wanted}, and this machine {has}. {remedy}")


@dataclass(frozen=True)
class Toolchains:
    """Finds this machine's toolchains. With `sandbox.image`, the image's are taken on trust."""

    machine: Machine
    has_image: bool = False

    def require(self, need: Need) -> Toolchain:
        if self.has_image:
            return Toolchain(need.name, "", Path(_KINDS[need.name].programs[0]))
        return choose(need, self.installed(need.name))

    def find(self, need: Need) -> Toolchain | None:
        """Looks for a toolchain that a project can do without."""
        try:
            return None if self.has_image else choose(need, self.installed(need.name))
        except MissingToolchainError:
            return None

    def installed(self, name: str) -> Iterator[Toolchain]:
        kind = _KINDS[name]
        for program in self.machine.programs(*kind.programs):
            if toolchain := kind.inspect(self.machine, program):
                yield toolchain


def _python(machine: Machine, program: Path) -> Toolchain | None:
    match machine.ask(program, "-I", "-S", "-c", _ABOUT_PYTHON).splitlines():
        case [version, has_pip, executable]:
            real = Path(executable).resolve()
            mounts = _python_parts(machine, real, version)
            return Toolchain("Python", version, real, mounts, "" if has_pip == "True" else _NO_PIP)
    return None


def _python_parts(machine: Machine, program: Path, version: str) -> tuple[Path, ...]:
    name = "python" + ".".join(version.split(".")[:2])
    own = ("lib", "lib64", f"include/{name}*", "ssl/cert.pem", "share/zoneinfo")
    shared = (f"lib/{name}", f"lib/lib{name}*", f"include/{name}*")
    return (program, *_parts(machine, program.parent.parent, own, shared))


def _node(machine: Machine, program: Path) -> Toolchain | None:
    match machine.ask(program, "-p", "process.versions.node + '\\n' + process.execPath").splitlines():
        case [version, executable]:
            real, code = Path(executable).resolve(), ("lib/node_modules/npm", "lib/libnode*", "include/node")
            mounts = _parts(machine, real.parent.parent, ("bin", *code), code)
            return Toolchain("Node.js", version, real, (real, *mounts))
    return None


def _rust(machine: Machine, program: Path) -> Toolchain | None:
    root = Path(machine.ask(program, "--print", "sysroot"))
    if not root.is_absolute() or not (root / "bin/cargo").is_file():
        return None
    if not (version := re.match(r"rustc ([\d.]+)(-nightly)?", machine.ask(root / "bin/rustc", "--version"))):
        return None
    shared = ("bin/cargo*", "bin/rust*", "lib/rustlib", "lib/librustc*", "lib/libstd*", "lib/libLLVM*")
    mounts = _parts(machine, root, ("bin", "lib", "libexec"), shared)
    return Toolchain("Rust", version[1], root / "bin/cargo", mounts, "nightly" if version[2] else "")


def _go(machine: Machine, program: Path) -> Toolchain | None:
    match machine.ask(program, "env", "GOVERSION", "GOROOT").splitlines():
        case [version, root] if Path(root, "bin/go").is_file() and not machine.is_shared(Path(root)):
            real = Path(root).resolve()
            # A distribution's Go has links to some of its parts.
            mounts = _parts(machine, real, ("", "bin/go", "bin/gofmt", "api", "lib", "pkg", "src"), ())
            return Toolchain("Go", ".".join(map(str, numbers(version))), real / "bin/go", mounts)
    return None


def _java(machine: Machine, program: Path) -> Toolchain | None:
    said = machine.ask(program, "-J-XshowSettings:properties", "-J-version")
    facts = dict(re.findall(r"^\s*java\.(home|version) = (.*)", said, re.MULTILINE))
    if len(facts) < 2:
        return None
    home = Path(facts["home"].removesuffix("/jre")).resolve()  # Java 8 names the folder inside its own.
    # A distribution's JDK has links to its settings and certificates in /etc.
    parts = ("", "conf/*.properties", "conf/security/*", "lib/security/*", "lib/*.cfg")
    version = facts["version"].removeprefix("1.")
    return Toolchain("Java", version, home / "bin/java", _parts(machine, home, parts, ()))


def _maven(machine: Machine, program: Path) -> Toolchain | None:
    home = program.resolve().parent.parent
    for library in home.glob("lib/maven-core-*.jar"):
        version = ".".join(map(str, numbers(library.resolve().name)))
        mounts = _parts(machine, home, ("bin", "bin/m2.conf", "boot", "lib", "conf/logging"), ())
        return Toolchain("Maven", version, home / "bin/mvn", mounts)
    return None


def _uv(machine: Machine, program: Path) -> Toolchain | None:
    real = program.resolve()
    with real.open("rb") as file:
        is_a_shim = real.name != "uv" or file.read(2) == b"#!"
    if is_a_shim or not (said := machine.ask(real, "--version")):
        return None
    return Toolchain("uv", ".".join(map(str, numbers(said))), real, (real,))


def _poetry(machine: Machine, program: Path) -> Toolchain | None:
    """Takes a poetry in a virtual environment of its own, where pipx and its installer both put it."""
    real = program.resolve()
    folder, link = real.parent.parent, real.with_name("python")
    about = [*folder.glob("lib/python*/site-packages/poetry-[0-9]*.dist-info")]
    if not about or not (folder / "pyvenv.cfg").exists() or not (python := _python(machine, link)):
        return None
    mounts = [*_parts(machine, folder, ("bin", "lib", "pyvenv.cfg"), ()), *python.mounts]
    while link.is_symlink():  # Each link on the way to its Python must be there too.
        link = link.parent / link.readlink()
        if not link.is_relative_to(folder):
            mounts += _python_parts(machine, link, python.version)
    return Toolchain("poetry", ".".join(map(str, numbers(about[0].name))), real, tuple(mounts))


def _node_package(machine: Machine, program: Path) -> Toolchain | None:
    """Takes a package manager that is a package of Node's. corepack's shims would download at each start."""
    real = program.resolve()
    folder = real.parent.parent
    about = Folder({"package.json": machine.read(folder / "package.json")}).json("package.json")
    if about["name"].text not in (program.name, f"@{program.name}pkg/cli-dist") or machine.is_shared(folder):
        return None
    return Toolchain(program.name, about["version"].text, real, (folder,))


def _parts(machine: Machine, prefix: Path, own: Sequence[str], shared: Sequence[str]) -> tuple[Path, ...]:
    """Returns the parts of a prefix that exist, and where those that are links lead.

    `shared` names the parts if the prefix is a place such as ~/.local. An empty name is the prefix itself.
    """
    found: list[Path] = []
    for pattern in shared if machine.is_shared(prefix) else own:
        found += sorted(prefix.glob(pattern)) if pattern else [prefix]
    # conda's programs load their libraries from the environment that they are in.
    environments = [folder for folder in (prefix, *prefix.parents) if (folder / "conda-meta").is_dir()]
    found += [folder / "lib" for folder in environments[:1] if not machine.is_shared(folder)]
    return tuple(each for path in found if path.exists() for each in (path, path.resolve()))


@dataclass(frozen=True)
class _Kind:
    programs: tuple[str, ...]
    inspect: Callable[[Machine, Path], Toolchain | None]
    remedy: str = ""
    packages: str = ""
    """Debian's."""


_PYTHONS = ("python3", "python3.[0-9][0-9]", "python3.[0-9]")
_KINDS = {
    "Python": _Kind(_PYTHONS, _python, "Install it with pyenv or uv.", "python3-venv"),
    "Node.js": _Kind(("node",), _node, "Install it with nvm.", "nodejs npm"),
    "Rust": _Kind(("rustc",), _rust, "Install it with rustup.", "cargo"),
    "Go": _Kind(("go",), _go, "Unpack it in /usr/local/go.", "golang"),
    "Java": _Kind(("javac",), _java, "Install a JDK with sdkman.", "default-jdk"),
    "Maven": _Kind(("mvn",), _maven, "Install it with sdkman.", "maven"),
    "npm": _Kind(("npm",), _node_package, "Install it with nvm.", "npm"),
    # `setup` installs these for itself if they are missing.
    "pnpm": _Kind(("pnpm",), _node_package),
    "yarn": _Kind(("yarn",), _node_package),
    "uv": _Kind(("uv",), _uv),
    "poetry": _Kind(("poetry",), _poetry),
}
