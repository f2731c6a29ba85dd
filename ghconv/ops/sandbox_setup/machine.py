"""Looks at this machine: where its programs are, what they say of themselves, and its tools' settings."""

import os
import socket
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ghconv.ops.sandbox_setup.versions import numbers
from ghconv.workspace.sandbox.proxy import is_public

# Each installer's folder, as the variable that moves it and its usual place, and where its programs are.
_INSTALLERS = (
    ("PYENV_ROOT", "~/.pyenv", "versions/*/bin"),
    ("UV_PYTHON_INSTALL_DIR", "~/.local/share/uv/python", "*/bin"),
    ("NVM_DIR", "~/.nvm", "versions/node/*/bin"),
    ("FNM_DIR", "~/.local/share/fnm", "node-versions/*/installation/bin"),
    ("VOLTA_HOME", "~/.volta", "tools/image/node/*/bin"),
    ("RUSTUP_HOME", "~/.rustup", "toolchains/*/bin"),
    ("SDKMAN_DIR", "~/.sdkman", "candidates/*/*/bin"),
    *(("ASDF_DATA_DIR", "~/.asdf", f"installs/*/*/{bin}") for bin in ("bin", "*/bin")),
    *(("MISE_DATA_DIR", "~/.local/share/mise", f"installs/*/*/{bin}") for bin in ("bin", "*/bin", "*")),
    *(("", "~", f"*{name}*/{bin}") for name in ("conda", "forge", "mamba") for bin in ("bin", "envs/*/bin")),
    *(("", "~", bin) for bin in (".local/bin", ".local/*/bin", "sdk/go*/bin", ".jdks/*/bin")),
    *(("", "/opt", bin) for bin in ("*/bin", "*/*/bin", "*/envs/*/bin")),
    *(("", "/usr", bin) for bin in ("local/bin", "bin", "local/go/bin", "lib/go-*/bin", "lib/jvm/*/bin")),
)
_HOMES = ("JAVA_HOME", "MAVEN_HOME", "M2_HOME", "GOROOT", "CONDA_PREFIX")
# A version manager's shim would otherwise download what it lacks.
_NO_DOWNLOADS = {
    "RUSTUP_AUTO_INSTALL": "0",
    "GOTOOLCHAIN": "local",
    "COREPACK_ENABLE_NETWORK": "0",
    "MISE_AUTO_INSTALL": "false",
    "MISE_NOT_FOUND_AUTO_INSTALL": "false",
    "npm_config_update_notifier": "false",
}


@dataclass(frozen=True)
class Machine:
    """Reads and runs only what is installed here. It is never given anything of a repository's."""

    variables: Mapping[str, str]
    root: Path = Path("/")
    """The folder below which `/etc`, `/opt` and `/usr` are looked for."""

    @property
    def home(self) -> Path:
        return Path(self.variables.get("HOME") or Path.home())

    def place(self, variable: str, usual: str) -> Path:
        """Returns the path that a variable names, or else the usual one, which may begin with `~`."""
        if (named := Path(self.variables.get(variable, "").strip())).is_absolute():
            return named
        return self.home / usual[2:] if usual.startswith("~") else self.root / usual[1:]

    def programs(self, *patterns: str) -> Iterator[Path]:
        """Finds programs by name: first those that a shell would run, then each installer's, newest first."""
        folders = [Path(self.variables[name], "bin") for name in _HOMES if name in self.variables]
        folders += map(Path, self.variables.get("PATH", "").split(os.pathsep))
        for variable, usual, pattern in _INSTALLERS:
            with suppress(OSError):
                found = self.place(variable, usual).glob(pattern)
                folders += sorted(
                    found, key=lambda path: [numbers(part) for part in path.parts], reverse=True
                )
        # A relative folder would be the working directory, which may be a clone of the repository.
        for folder in filter(Path.is_absolute, dict.fromkeys(folders)):
            for pattern in patterns:
                with suppress(OSError):
                    found = (path for path in folder.glob(pattern) if path.is_file())
                    yield from sorted((path for path in found if os.access(path, os.X_OK)), reverse=True)

    def ask(self, program: Path, *arguments: str, beside: Path | None = None) -> str:
        """Returns what a program prints, or nothing if it fails. It finds the program `beside` first.

        It runs in the root folder, since shims and package managers obey the files of the folder they are in.
        """
        path = [str(beside.parent)] if beside else []
        path += filter(os.path.isabs, self.variables.get("PATH", os.defpath).split(os.pathsep))
        variables = {**self.variables, **_NO_DOWNLOADS, "PATH": os.pathsep.join(path)}
        with suppress(OSError, subprocess.SubprocessError):
            done = subprocess.run(
                [program, *arguments],
                env=variables,
                cwd="/",
                input=b"",
                capture_output=True,
                timeout=30,
                check=True,
            )
            return os.fsdecode(done.stdout or done.stderr).strip()
        return ""

    def read(self, path: Path) -> str:
        with suppress(OSError):
            if path.is_file():
                return path.read_text(encoding="utf-8-sig", errors="replace")
        return ""

    def is_private(self, host: str) -> bool:
        """Says whether the proxy would refuse a host that is not listed."""
        with suppress(OSError, ValueError):
            found = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
            return not any(is_public(str(place[0])) for *_, place in found)
        return False

    def is_shared(self, folder: Path) -> bool:
        """Says whether a folder holds more than one toolchain's files, and so may hold credentials."""
        shared = (self.home, self.home / ".local", self.place("CARGO_HOME", "~/.cargo"), self.root / "opt")
        return any(each.resolve().is_relative_to(folder.resolve()) for each in shared)
