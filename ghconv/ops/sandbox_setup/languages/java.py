"""Fetches all that Maven needs to test a project offline."""

import re
from pathlib import Path
from xml.sax.saxutils import escape

from ghconv.ops.sandbox_setup.mirrors import address, maven_mirrors
from ghconv.ops.sandbox_setup.project import Folder
from ghconv.ops.sandbox_setup.recipe import Language, Recipe
from ghconv.ops.sandbox_setup.toolchains import Need, Toolchains

_RELEASE = re.compile(r"<(?:maven\.compiler\.)?(?:release|source|java\.version)>\s*(?:1\.)?([0-9]{1,3})\s*<")
# Surefire fetches the provider for a test framework only once it has found test classes, which
# dependency:go-offline never gets to. So the tests are started, with a filter that no method passes.
_FETCH = (
    "mvn --batch-mode --quiet test '-Dtest=*#noMethodHasThisName' -Dmaven.test.failure.ignore "
    "-DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false"
)
# Classes that were left would let a check pass on a tree that has deleted their source.
_CLEAN = "find . -name pom.xml -printf '%h/target\\0' | xargs -0 rm -rf"


def _tests(folder: Folder) -> list[str]:
    has_tests = folder.matching(r"(?:.*/)?(?:src/test/.*|[^/]*Tests?\.java)")
    return ["mvn --batch-mode --offline test"] if has_tests else []


def _recipe(folder: Folder, toolchains: Toolchains) -> Recipe:
    recipe = Recipe("Maven")
    # Profiles for later versions of Java name those too, so only the earliest is sure to be needed.
    releases = [int(number) for number in _RELEASE.findall(folder.text("pom.xml"))]
    pinned = folder.pinned("java", ".java-version").removeprefix("1.").partition(".")[0]
    java = toolchains.require(Need("Java", f">={min(releases)}" if releases else "", pinned))
    recipe.use(java)
    if not java.is_in_an_image:
        recipe.env["JAVA_HOME"] = str(java.program.parent.parent)
    maven = toolchains.require(Need("Maven"))
    recipe.use(maven)
    _use_mirrors(recipe, toolchains, maven.program)
    recipe.steps += [_FETCH, _CLEAN]
    return recipe


def _use_mirrors(recipe: Recipe, toolchains: Toolchains, maven: Path) -> None:
    lines: list[str] = []
    for stands_for, url in maven_mirrors(toolchains.machine, maven):
        if found := address(url):
            recipe.registries.append(found)
            fields = (
                f"<id>mirror-{len(lines)}</id><mirrorOf>{escape(stands_for)}</mirrorOf><url>{found.url}</url>"
            )
            lines.append(f"<mirror>{fields}</mirror>")
    if lines:
        recipe.write(".m2/settings.xml", ["<settings><mirrors>", *lines, "</mirrors></settings>"])


JAVA = Language(
    name="Java", manifests=("pom.xml",), includes=lambda outer, inner: True, tests=_tests, recipe=_recipe
)
