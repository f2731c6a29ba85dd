"""Fetches a Rust project's crates, those of its tests too. Nothing is built before the tests are."""

import re

from ghconv.ops.sandbox_setup.machine import Machine
from ghconv.ops.sandbox_setup.mirrors import Address, address, cargo_settings
from ghconv.ops.sandbox_setup.project import Fields, Folder
from ghconv.ops.sandbox_setup.recipe import Language, Recipe
from ghconv.ops.sandbox_setup.toolchains import Need, Toolchains
from ghconv.workspace.sandbox.folders import HOME


def _recipe(folder: Folder, toolchains: Toolchains) -> Recipe:
    recipe, manifest = Recipe("cargo"), folder.toml("Cargo.toml")
    least = manifest["package"]["rust-version"].text or manifest["workspace"]["package"]["rust-version"].text
    channel = _channel(folder) or _channel(Folder(folder.files))
    need = Need(
        "Rust",
        versions=f">={least}" if least else "",
        pinned=channel if channel[:1].isdigit() else folder.pinned("rust"),
        flavour="nightly" if channel.startswith("nightly") else None,
    )
    recipe.use(toolchains.require(need))
    if toolchains.has_image:  # An image may name a folder of its own, which cannot be written to.
        recipe.env["CARGO_HOME"] = f"{HOME}/.cargo"
    _use_mirrors(recipe, toolchains.machine)
    recipe.steps.append("cargo fetch")
    return recipe


def _channel(folder: Folder) -> str:
    text = folder.text("rust-toolchain") or folder.text("rust-toolchain.toml")
    return Fields.of_toml(text)["toolchain"]["channel"].text or text.strip()


def _use_mirrors(recipe: Recipe, machine: Machine) -> None:
    settings, lines = cargo_settings(machine), []

    def index_of(source: Fields) -> str | None:
        url = source["registry"].text or source["index"].text
        found: Address | None = address(url.removeprefix("sparse+"))
        if not found:
            return None
        recipe.registries.append(found)
        return f"sparse+{found.url}" if url.startswith("sparse+") else found.url

    # Cargo has no variable for a mirror, so it gets a file.
    mirror = settings["source"]["crates-io"]["replace-with"].text
    if index := index_of(settings["source"][mirror] or settings["registries"][mirror]):
        lines += ['source.crates-io.replace-with = "mirror"', f'source.mirror.registry = "{index}"']
    for name in settings["registries"].names:
        if re.fullmatch(r"[\w-]+", name, re.ASCII) and (index := index_of(settings["registries"][name])):
            lines.append(f'registries.{name}.index = "{index}"')
    if lines:
        recipe.write(".cargo/config.toml", lines)
    authorities = [machine.variables.get("CARGO_HTTP_CAINFO", ""), settings["http"]["cainfo"].text]
    recipe.trust(machine, authorities, "CARGO_HTTP_CAINFO")


RUST = Language(
    name="Rust",
    manifests=("Cargo.toml",),
    includes=lambda outer, inner: True,
    tests=lambda folder: ["cargo test --offline --workspace"],
    recipe=_recipe,
)
