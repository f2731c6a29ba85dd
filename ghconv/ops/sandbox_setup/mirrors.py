"""Finds the package mirrors that this machine's tools are set to use. Only their addresses are taken."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

from ghconv.ops.sandbox_setup.machine import Machine
from ghconv.ops.sandbox_setup.project import Fields

_HOST = re.compile(r"([a-z0-9._-]+|\[[0-9a-f:]+\])(:[0-9]{1,5})?")
_PLAIN_SEGMENT = re.compile(r"[A-Za-z0-9_.~@%+-]*")
# Some registries take their token as a part of the path.
_LIKE_A_TOKEN = re.compile(
    r"""(?=[A-Za-z0-9]*[0-9]) [A-Za-z0-9]{16,}     # a long word with a digit
        | [A-Za-z0-9]{24,}                         # a longer one without
        | ^(?=.*[a-z]) (?=(?:[^A-Z]*[A-Z]){4}) .{16,}  # many capitals among small letters
        | [0-9a-f-]{36}                            # a UUID""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Address:
    """Holds a registry's address, without anything that could be a credential."""

    url: str
    was_cut: bool = False

    @property
    def name(self) -> str:
        return urlsplit(self.url).hostname or ""

    @property
    def host(self) -> str:
        """Returns it as `sandbox.hosts` lists it."""
        return urlsplit(self.url).netloc


def address(text: str) -> Address | None:
    """Returns a URL without its user, password, query or token, or nothing if it is no web address.

    A mirror that needs them then refuses `setup`. Leaving it out would be worse: a public registry would
    be asked for its private packages' names, under which anyone can publish.
    """
    if not (url := re.fullmatch(r"(https?)://(.*)", text.strip().strip("\"'"), re.IGNORECASE)):
        return None
    # A password may hold any character, so all up to the last @ goes, unless that begins a scope.
    rest = re.sub(r"^.*(?<!/)@", "", url[2])
    host, *segments = re.split(r"[?#]", rest)[0].split("/")
    if not _HOST.fullmatch(host.lower()):
        return None
    kept = [host]
    for segment in segments:
        if not _PLAIN_SEGMENT.fullmatch(segment) or _LIKE_A_TOKEN.search(segment):
            break
        kept.append(segment)
    was_cut = "/".join(kept) != url[2]
    return Address(f"{url[1].lower()}://" + "/".join([host.lower(), *kept[1:]]), was_cut)


def addresses(texts: Sequence[str]) -> list[Address]:
    return [found for text in texts if (found := address(text))]


def authority_file(machine: Machine, named: Sequence[str]) -> Path | None:
    """Returns the first file of certificates that a tool's settings name, or else the general variables."""
    general = (machine.variables.get(name, "") for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE"))
    for name in filter(None, (*named, *general)):
        file = machine.place("", name) if name.startswith("~/") else Path(name)
        if file.is_absolute() and machine.read(file):
            return file
    return None


def pip_settings(machine: Machine) -> dict[str, str]:
    """Returns pip's settings by their names in its files. A later source outranks an earlier one."""
    files = (
        *(machine.root / name for name in ("etc/xdg/pip/pip.conf", "etc/pip.conf")),
        machine.home / ".pip/pip.conf",
        machine.place("XDG_CONFIG_HOME", "~/.config") / "pip/pip.conf",
        machine.place("PIP_CONFIG_FILE", "/dev/null"),
    )
    parsed = [Fields.of_ini(machine.read(file)) for file in files]
    settings: dict[str, str] = {}
    for section in (each[name] for name in ("global", "install") for each in parsed):
        settings |= {name.replace("_", "-"): section[name].text for name in section.names}
    return settings | _from_variables(machine, "pip_")


def uv_indexes(machine: Machine) -> tuple[str, list[str]]:
    """Returns the index that uv uses in place of the usual one, and those that it asks before that."""
    files = (machine.place("XDG_CONFIG_HOME", "~/.config") / "uv/uv.toml", machine.root / "etc/uv/uv.toml")
    given = _from_variables(machine, "uv_")
    main = [given.get("default-index", ""), given.get("index-url", "")]
    others = f"{given.get('index', '')} {given.get('extra-index-url', '')}".split()
    for settings in (Fields.of_toml(machine.read(file)) for file in files):
        for index in settings["index"].items:
            if not index["explicit"].value:
                (main if index["default"].value else others).append(index["url"].text)
        main.append(settings["index-url"].text)
        others += [each.text for each in settings["extra-index-url"].items]
    first, *others = (re.sub(r"^[\w-]+=", "", url) for url in (next(filter(None, main), ""), *others))
    return first, others


def npm_settings(machine: Machine, node: Path) -> dict[str, str]:
    """Returns the settings of npm, and below them those of yarn, by npm's names."""
    settings = {}
    for name, key in ((".yarnrc", "registry"), (".yarnrc.yml", "npmRegistryServer:")):
        for url in re.findall(rf'^"?{key}"?[ \t]+(\S+)', machine.read(machine.home / name), re.MULTILINE):
            settings["registry"] = url
    files = [machine.root / "etc/npmrc", machine.root / node.parent.parent / "etc/npmrc"]
    given = _from_variables(machine, "npm_config_")
    for file in (*files, Path(given.get("userconfig") or machine.home / ".npmrc")):
        rows = re.findall(r"^[ \t]*([^\s;#=]+)[ \t]*=[ \t]*(\S+)", machine.read(file), re.MULTILINE)
        settings |= {name: value.strip("\"'") for name, value in rows}
    for name in ("YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER"):
        if url := machine.variables.get(name):
            settings["registry"] = url
    return settings | given


def cargo_settings(machine: Machine) -> Fields:
    folder = machine.place("CARGO_HOME", "~/.cargo")
    return Fields.of_toml(machine.read(folder / "config") or machine.read(folder / "config.toml"))


def maven_mirrors(machine: Machine, maven: Path) -> list[tuple[str, str]]:
    """Returns what each of Maven's mirrors stands for, and its URL. The user's come first."""
    mirrors = []
    for file in (machine.home / ".m2/settings.xml", machine.root / maven.parent.parent / "conf/settings.xml"):
        with suppress(ElementTree.ParseError):
            for mirror in ElementTree.fromstring(machine.read(file).strip()).iterfind("{*}mirrors/{*}mirror"):
                if mirror.findtext("{*}blocked", "").strip() != "true":
                    mirrors.append(
                        (mirror.findtext("{*}mirrorOf", "").strip(), mirror.findtext("{*}url", ""))
                    )
    return mirrors


def _from_variables(machine: Machine, prefix: str) -> dict[str, str]:
    ours = {name.lower(): value for name, value in machine.variables.items() if value.strip()}
    return {
        name.removeprefix(prefix).replace("_", "-"): value.strip()
        for name, value in ours.items()
        if name.startswith(prefix)
    }
