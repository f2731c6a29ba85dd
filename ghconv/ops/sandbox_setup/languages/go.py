"""Downloads a Go project's modules, those of its tests too."""

import re

from ghconv.ops.sandbox_setup.machine import Machine
from ghconv.ops.sandbox_setup.mirrors import address
from ghconv.ops.sandbox_setup.project import Folder
from ghconv.ops.sandbox_setup.recipe import Language, Recipe
from ghconv.ops.sandbox_setup.toolchains import Need, Toolchain, Toolchains
from ghconv.ops.sandbox_setup.versions import allows
from ghconv.workspace.sandbox.folders import HOME

_PATTERNS = re.compile(r"[\w.*?,/~-]+")


def _packages(folder: Folder) -> str:
    # In a workspace, ./... leaves out the modules in the folders below.
    return "$(go list -m -f '{{.Path}}/...')" if folder.has("go.work") else "./..."


def _tests(folder: Folder) -> list[str]:
    return [f"go test {_packages(folder)}"] if folder.matching(r".*_test\.go") else []


def _recipe(folder: Folder, toolchains: Toolchains) -> Recipe:
    recipe = Recipe("go")
    named = re.search(r"^go +([0-9.]+)", folder.text("go.work") or folder.text("go.mod"), re.MULTILINE)
    least = f">={named[1]}" if named else ""
    # Before Go 1.21 that line was only advice.
    is_binding = named and allows(">=1.21", named[1])
    go = toolchains.require(Need("Go", least) if is_binding else Need("Go", pinned=least))
    recipe.use(go)
    if go.is_in_an_image:  # An image may name a folder of its own, which cannot be written to.
        recipe.env["GOPATH"] = f"{HOME}/go"
    else:
        _use_mirrors(recipe, toolchains.machine, go)
    recipe.trust(toolchains.machine, [], "SSL_CERT_FILE")
    if not folder.has("vendor/modules.txt"):
        recipe.steps.append("go mod download -modcacherw")
    # Go's cache goes by content, so no tree is given another's build. With it, a check takes seconds.
    recipe.steps.append(f"{{ go test -modcacherw -exec true {_packages(folder)} > /dev/null || true; }}")
    return recipe


def _use_mirrors(recipe: Recipe, machine: Machine, go: Toolchain) -> None:
    names = ("GOPROXY", "GOSUMDB", "GONOPROXY", "GONOSUMDB")
    said = dict(zip(names, machine.ask(go.program, "env", *names).split("\n"), strict=False))
    proxies = []
    for part in re.split(r"([,|])", said.get("GOPROXY", "")):
        if part in (",", "|", "direct", "off"):
            proxies.append(part)
        elif found := address(part if "://" in part else f"https://{part}"):
            proxies.append(found.url)
            recipe.registries.append(found)
    if recipe.registries:
        recipe.env["GOPROXY"] = "".join(proxies).strip(",|")
    if said.get("GOSUMDB") == "off":
        recipe.env["GOSUMDB"] = "off"
    recipe.env |= {name: said[name] for name in names[2:] if _PATTERNS.fullmatch(said.get(name, ""))}


GO = Language(
    name="Go",
    manifests=("go.mod", "go.work"),
    includes=lambda outer, inner: outer.has("go.work"),
    tests=_tests,
    recipe=_recipe,
)
