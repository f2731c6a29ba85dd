"""Finds the projects in a repository, and joins what each needs into one proposal for its table."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ghconv.domain.errors import UsageError
from ghconv.ops.sandbox_setup.languages.go import GO
from ghconv.ops.sandbox_setup.languages.java import JAVA
from ghconv.ops.sandbox_setup.languages.node import NODE
from ghconv.ops.sandbox_setup.languages.python import PYTHON
from ghconv.ops.sandbox_setup.languages.rust import RUST
from ghconv.ops.sandbox_setup.project import DEEPEST_FOLDER, Folder, is_plain
from ghconv.ops.sandbox_setup.recipe import Language, Recipe
from ghconv.workspace.sandbox.bubblewrap import DEFAULT_PATH, is_always_mounted

# Python is last, since building one of its packages may need any of the others.
LANGUAGES = (RUST, GO, JAVA, NODE, PYTHON)
_NOT_THE_PRODUCT = re.compile(
    r"""(?:^|/)(?: docs? | documentation | website | site | examples? | samples? | demos? | templates?
        | tests? | testing | testdata | e2e | fixtures? | __\w+__ | fuzz | bench(?:es|marks?)?
        | vendor | third[-_]?party | node_modules | scripts | tools | contrib )(?:/|$)""",
    re.VERBOSE | re.IGNORECASE,
)


@dataclass(frozen=True)
class Project:
    """Names one folder that one language's tools install and test."""

    language: Language
    folder: Folder

    @property
    def tests(self) -> list[str]:
        return self.language.tests(self.folder)

    @property
    def skip_word(self) -> str:
        return shlex.quote(self.folder.path) if self.folder.path else self.language.name.lower()

    def is_called(self, name: str) -> bool:
        """Says whether a word of `--skip` is its language, its folder or a folder above that."""
        language, name = self.language.name.lower(), name.strip().removeprefix("./").rstrip("/")
        is_its_folder = f"{self.folder.path or '.'}/".startswith(f"{name}/")
        return is_its_folder or name.lower() in (language, language.removesuffix(".js"))

    def __str__(self) -> str:
        return f"{self.language.name} project" + (f" in {self.folder.path}/" if self.folder.path else "")


def find_projects(root: Folder) -> list[Project]:
    """Returns the projects at the root, and those below it that no other takes care of."""
    ways = (path.split("/")[:-1] for path in root.files)
    below = {"/".join(way[:depth]) for way in ways for depth in range(1, DEEPEST_FOLDER + 1)}
    paths = sorted(path for path in below if is_plain(path) and not _NOT_THE_PRODUCT.search(path))
    projects = []
    for language in LANGUAGES:
        found: list[Folder] = []
        for folder in (root, *map(root.below, paths)):
            above = (each for each in found if not each.path or folder.path.startswith(f"{each.path}/"))
            if folder.has(*language.manifests) and not any(language.includes(each, folder) for each in above):
                found.append(folder)
        projects += [Project(language, folder) for folder in found]
    if not projects and PYTHON.tests(root):  # A few scripts with tests need no manifest.
        return [Project(PYTHON, root)]
    return projects


def worth_installing(projects: Sequence[Project], skipped: Sequence[str]) -> list[Project]:
    """Leaves out those that are skipped, and if some have tests those that have none."""
    for name in skipped:
        if not any(project.is_called(name) for project in projects):
            found = ", ".join(f"the {project}" for project in projects) or "none"
            raise UsageError(f"--skip {name} names no project's language or folder. It has found {found}.")
    wanted = [project for project in projects if not any(map(project.is_called, skipped))]
    return [project for project in wanted if project.tests] or wanted


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """Holds the values that were worked out, before they meet those that are in the settings."""

    setup: str = ""
    tests: tuple[str, ...] = ()
    """The commands to try, in this order."""
    mounts: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    hosts: tuple[str, ...] = ()


def propose(
    projects: Sequence[Project],
    recipes: Sequence[Recipe],
    is_private: Callable[[str], bool],
    *,
    has_image: bool,
) -> Proposal:
    steps = [_within(project, recipe.steps) for project, recipe in zip(projects, recipes, strict=True)]
    tested = [project for project in projects if project.tests]
    tests = (" && ".join(_within(each, [each.tests[which]]) for each in tested) for which in (0, -1))
    paths = [path for recipe in recipes for each in recipe.toolchains for path in each.mounts]
    paths += [file for recipe in recipes for path in recipe.files for file in (path, path.resolve())]
    env = {name: value for recipe in recipes for name, value in recipe.env.items()}
    if path := _search_path(folder for recipe in recipes for folder in recipe.on_path):
        env["PATH"] = path
    registries = [each for recipe in recipes for each in recipe.registries]
    return Proposal(
        setup=" &&\n".join(steps),
        tests=tuple(dict.fromkeys(filter(None, tests))),
        mounts=fewest_mounts(path for path in paths if has_image or not is_always_mounted(path)),
        env=env,
        hosts=tuple(dict.fromkeys(each.host for each in registries if is_private(each.name))),
    )


def fewest_mounts(paths: Iterable[Path]) -> tuple[str, ...]:
    """Leaves out each path that lies in another."""
    wanted = dict.fromkeys(paths)
    return tuple(str(path) for path in wanted if not any(folder in wanted for folder in path.parents))


def _within(project: Project, commands: Sequence[str]) -> str:
    if not project.folder.path:
        return " &&\n".join(commands)
    joint = " &&\n  " if len(commands) > 1 else " && "
    return "(" + joint.join([f"cd {shlex.quote(project.folder.path)}", *commands]) + ")"


def _search_path(folders: Iterable[Path]) -> str | None:
    """Returns a PATH with these folders before the system's, unless the usual one has them all."""
    usual = DEFAULT_PATH.split(":")
    if not (added := [str(folder) for folder in dict.fromkeys(folders) if str(folder) not in usual]):
        return None
    own = [folder for folder in usual if folder.startswith("/sandbox/")]
    return ":".join([*own, *added, *(folder for folder in usual if folder not in own)])
