"""Installs a Node.js project with npm, pnpm or yarn, in the version that its files ask for."""

import re
from dataclasses import dataclass

from ghconv.ops.sandbox_setup.machine import Machine
from ghconv.ops.sandbox_setup.mirrors import Address, address, addresses, npm_settings
from ghconv.ops.sandbox_setup.project import Folder
from ghconv.ops.sandbox_setup.recipe import Language, Recipe
from ghconv.ops.sandbox_setup.toolchains import Need, Toolchain, Toolchains
from ghconv.ops.sandbox_setup.versions import allows

_NPM_LOCKS = ("package-lock.json", "npm-shrinkwrap.json")
_PNPM_FOR_LOCK = {"5": "7", "6": "8"}
_YARN_FOR_LOCK = {"4": "2", "5": "3", "6": "3"}


@dataclass(frozen=True)
class _Manager:
    name: str
    version: str = ""
    """A whole version or its first number. Only digits and dots come from the repository."""

    @property
    def is_berry(self) -> bool:
        """Says that it is yarn 2 or later, which is another program than yarn 1."""
        return self.name == "yarn" and self.version.partition(".")[0] != "1"


def _manager(folder: Folder) -> _Manager:
    named = folder.json("package.json")["packageManager"].text
    if pinned := re.match(r"(npm|pnpm|yarn)@([0-9]{1,4}(?:\.[0-9]{1,4}){2})", named):
        return _Manager(pinned[1], pinned[2])
    if folder.has("pnpm-lock.yaml", "pnpm-workspace.yaml"):
        lock = re.search(r"^lockfileVersion: '?(\d+)", folder.text("pnpm-lock.yaml"), re.MULTILINE)
        return _Manager("pnpm", _PNPM_FOR_LOCK.get(lock[1] if lock else "", "10"))
    if lock := re.search(r"^__metadata:\n +version: (\d+)", folder.text("yarn.lock"), re.MULTILINE):
        return _Manager("yarn", _YARN_FOR_LOCK.get(lock[1], "4"))
    if folder.has("yarn.lock") and not folder.has(*_NPM_LOCKS):
        return _Manager("yarn", "1")
    return _Manager("npm")


def _is_a_workspace(folder: Folder) -> bool:
    return folder.has("pnpm-workspace.yaml") or bool(folder.json("package.json")["workspaces"])


def _has_tests(folder: Folder) -> bool:
    script = folder.json("package.json")["scripts"]["test"].text
    return bool(script) and "no test specified" not in script  # `npm init` writes that.


def _tests(folder: Folder) -> list[str]:
    manager = _manager(folder)
    members = (name.removesuffix("/package.json") for name in folder.matching(r".+/package\.json"))
    if _has_tests(folder):
        test = f"{manager.name} test"
    elif not _is_a_workspace(folder) or not any(_has_tests(folder.below(name)) for name in members):
        return []
    elif manager.name == "pnpm":
        test = "pnpm --recursive test"
    elif manager.is_berry:
        test = "yarn workspaces foreach --all run test"
    else:
        test = "npm test --workspaces --if-present"  # yarn 1 would fail at a member that has no tests.
    # What is built belongs to the test and not to `setup`, or the tests would see another tree's output.
    if folder.json("package.json")["scripts"]["build"].text:
        return [test, f"{manager.name} run build && {test}"]
    return [test]


def _recipe(folder: Folder, toolchains: Toolchains) -> Recipe:
    manager = _manager(folder)
    recipe = Recipe(manager.name)
    versions = folder.json("package.json")["engines"]["node"].text
    pinned = folder.pinned("node(?:js)?", ".nvmrc", ".node-version")
    # To npm that range is only advice, so without such a version the tests decide whether another will do.
    node = toolchains.find(Need("Node.js", versions, pinned)) or toolchains.require(
        Need("Node.js", "", pinned)
    )
    if not node.is_in_an_image and not allows(versions, node.version):
        recipe.notes.append(f"package.json asks for another version than {node}, and this machine has none.")
    recipe.use(node)
    npm = node.program.with_name("npm")
    if not node.is_in_an_image and not (npm.exists() and _comes_along(node)):
        recipe.link(own_npm := toolchains.require(Need("npm")))
        npm = own_npm.program
    if not _use_mirrors(recipe, toolchains.machine, node, manager) and not node.is_in_an_image:
        usual = toolchains.machine.ask(npm, "config", "get", "registry", beside=node.program)
        recipe.registries += addresses([usual])
        if manager.name == "yarn":  # Its own usual registry is another name for npm's.
            recipe.env |= _registry_variables(manager, addresses([usual]))
    if manager.name != "npm":
        _provide(recipe, folder, manager, toolchains)
    recipe.steps += [_install(folder, manager), "rm -rf ~/.npm ~/.cache/yarn"]
    return recipe


def _comes_along(node: Toolchain) -> bool:
    """Says whether the programs beside `node` are mounted with it."""
    return node.program.parent in node.mounts


def _provide(recipe: Recipe, folder: Folder, manager: _Manager, toolchains: Toolchains) -> None:
    package = f"{manager.name}@{manager.version}"
    versions = manager.version
    if manager.is_berry and re.search(r"^yarnPath:", folder.text(".yarnrc.yml"), re.MULTILINE):
        package, versions = "yarn@1", ""  # Any yarn starts the one that the repository holds.
    elif manager.is_berry:
        package = f"@yarnpkg/cli-dist@{manager.version}"
    if found := toolchains.find(Need(manager.name, versions)):
        recipe.link(found)
    else:
        recipe.steps.append(f"npm install --global --prefix ~/.local --no-audit --no-fund {package}")


def _install(folder: Folder, manager: _Manager) -> str:
    if manager.name == "npm":
        command = "npm ci" if folder.has(*_NPM_LOCKS) else "npm install --no-package-lock"
        return f"{command} --no-audit --no-fund"
    if not folder.has("pnpm-lock.yaml" if manager.name == "pnpm" else "yarn.lock"):
        return f"{manager.name} install --no-immutable" if manager.is_berry else f"{manager.name} install"
    return "yarn install --immutable" if manager.is_berry else f"{manager.name} install --frozen-lockfile"


def _use_mirrors(recipe: Recipe, machine: Machine, node: Toolchain, manager: _Manager) -> bool:
    """Carries over this machine's registries and certificates. Returns whether it names a main registry."""
    settings = npm_settings(machine, node.program)
    main = addresses([settings.get("registry", "")])
    recipe.registries += main
    if main:
        recipe.env |= {"NPM_CONFIG_REGISTRY": main[0].url} | _registry_variables(manager, main)
    scopes = {
        name: found
        for name, url in settings.items()
        if re.fullmatch(r"@[\w.-]+:registry", name) and (found := address(url))
    }
    recipe.registries += scopes.values()
    if scopes:
        recipe.write(".npmrc", [f"{name}={found.url}" for name, found in scopes.items()])
    authorities = [settings.get("cafile", ""), machine.variables.get("NODE_EXTRA_CA_CERTS", "")]
    recipe.trust(machine, authorities, "NODE_EXTRA_CA_CERTS")
    return bool(main)


def _registry_variables(manager: _Manager, registries: list[Address]) -> dict[str, str]:
    """Names a registry for pnpm or yarn. yarn 2 and later refuse to start with a variable of yarn 1's."""
    variables = {}
    for registry in registries:
        if manager.is_berry:
            variables["YARN_NPM_REGISTRY_SERVER"] = registry.url.rstrip("/")
            if registry.url.startswith("http:"):
                variables["YARN_UNSAFE_HTTP_WHITELIST"] = registry.name
        elif manager.name != "npm":
            variables["YARN_REGISTRY" if manager.name == "yarn" else "PNPM_CONFIG_REGISTRY"] = registry.url
    return variables


NODE = Language(
    name="Node.js",
    manifests=("package.json",),
    includes=lambda outer, inner: _is_a_workspace(outer),
    tests=_tests,
    recipe=_recipe,
)
