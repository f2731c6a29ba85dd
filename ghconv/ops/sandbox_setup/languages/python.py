"""Installs a Python project in place, with what its tests need, by uv, poetry or pip."""

import re
import shlex
from collections.abc import Iterable

from ghconv.ops.sandbox_setup.machine import Machine
from ghconv.ops.sandbox_setup.mirrors import addresses, pip_settings, uv_indexes
from ghconv.ops.sandbox_setup.project import Folder
from ghconv.ops.sandbox_setup.recipe import Language, Recipe
from ghconv.ops.sandbox_setup.toolchains import Need, Toolchain, Toolchains

_FOR_TESTS = re.compile(r"(?:unit[-_]?)?test(?:s|ing)?", re.ASCII | re.IGNORECASE)
_FOR_DEVELOPERS = re.compile(r"dev(?:el|elop|elopment)?", re.ASCII | re.IGNORECASE)
_REQUIREMENTS = r"(?a)(?:tests?/)?(?:\w+[-_.])?requirements(?:[-_./]\w+)?\.txt"
_TEST_FILE = r"(?:.*/)?(?:test_[^/]*|[^/]*_test|tests?)\.py"
_PLAIN_REQUIREMENT = re.compile(r"[A-Za-z][\w-]*(?:\[[\w,-]+\])?(?: *[<>=!~]=? *[\w.*]+,?)*", re.ASCII)
_HATCH_KEYS = ("dependencies", "extra-dependencies")
_PIP = ".venv/bin/pip install --quiet --no-cache-dir"
_USUAL_INDEX = (
    "from pip._internal.models.index import PyPI; print(PyPI.url, 'https://' + PyPI.file_storage_domain)"
)


def _tests(folder: Folder) -> list[str]:
    has_settings = folder.has("pytest.ini") or folder.toml("pyproject.toml")["tool"]["pytest"]
    if not has_settings and not folder.matching(_TEST_FILE):
        return []
    if folder.has("manage.py") and not has_settings and not folder.has("conftest.py"):
        return [".venv/bin/python manage.py test"]
    return [".venv/bin/python -m pytest"]


def _includes(outer: Folder, inner: Folder) -> bool:
    return _is_a_package(outer) or outer.has("uv.lock", "poetry.lock") or not inner.has("pyproject.toml")


def _recipe(folder: Folder, toolchains: Toolchains) -> Recipe:
    manifest = folder.toml("pyproject.toml")
    if folder.has("uv.lock"):
        recipe = Recipe("uv")
        manager = toolchains.find(Need("uv", manifest["tool"]["uv"]["required-version"].text))
    elif folder.has("poetry.lock") or manifest["tool"]["poetry"]:
        recipe = Recipe("poetry")
        needs_version_2 = manifest["project"] or 'lock-version = "2.1"' in folder.text("poetry.lock")
        manager = toolchains.find(Need("poetry", ">=2" if needs_version_2 else ">=1.2"))
    else:
        recipe, manager = Recipe("pip"), None
    versions = (
        manifest["project"]["requires-python"].text
        or manifest["tool"]["poetry"]["dependencies"]["python"].text
        or folder.ini("setup.cfg")["options"]["python_requires"].text
        or "".join(re.findall(r"""python_requires *= *['"]([^'"]*)""", folder.text("setup.py"))[:1])
    )
    needs_pip = recipe.manager != "uv" or not manager
    pinned = folder.pinned("python", ".python-version")
    python = toolchains.require(Need("Python", versions, pinned, "" if needs_pip else None))
    recipe.toolchains.append(python)
    _use_mirrors(recipe, toolchains.machine, python)
    program = shlex.quote(str(python.program))
    if manager:
        recipe.link(manager)
    elif recipe.manager != "pip":
        name = recipe.manager
        recipe.steps += [
            f"{program} -m venv ~/.{name}",
            f"~/.{name}/bin/pip install --quiet --no-cache-dir {name}",
            f"mkdir -p ~/.local/bin && ln -sf ~/.{name}/bin/{name} ~/.local/bin/",
        ]
    install = {"uv": _with_uv, "poetry": _with_poetry, "pip": _with_pip}[recipe.manager]
    recipe.steps += install(folder, program)
    return recipe


def _with_uv(folder: Folder, python: str) -> list[str]:
    manifest = folder.toml("pyproject.toml")
    extras, groups = _for_tests(_extras(folder), manifest["dependency-groups"].names)
    # Without --frozen, a dependency that the lock file lacks is not passed over, and a mirror is used.
    options = [*(f"--extra {name}" for name in extras), *(f"--group {name}" for name in groups)]
    if manifest["tool"]["uv"]["workspace"]:
        options.append("--all-packages")
    return [
        " ".join([f"uv sync --quiet --python {python}", *options]),
        "{ test -e .venv/bin/pytest || uv pip install --quiet pytest; }",
        "uv cache clean --quiet",
    ]


def _with_poetry(folder: Folder, python: str) -> list[str]:
    manifest = folder.toml("pyproject.toml")
    poetry = manifest["tool"]["poetry"]
    all_groups = [*poetry["group"].names, *manifest["dependency-groups"].names]
    extras, groups = _for_tests([*_extras(folder), *poetry["extras"].names], all_groups)
    options = [*(f"--extras {name}" for name in extras), *(f"--with {name}" for name in groups)]
    return [
        f"{python} -m venv .venv",
        " ".join(['VIRTUAL_ENV="$PWD/.venv" poetry install --no-interaction --no-cache', *options]),
        f"{{ test -e .venv/bin/pytest || {_PIP} pytest; }}",
    ]


def _with_pip(folder: Folder, python: str) -> list[str]:
    extras, groups = _for_tests(_extras(folder), folder.toml("pyproject.toml")["dependency-groups"].names)
    base, for_tests = _requirements_files(folder, has_others=bool(extras or groups))
    steps = [f"{python} -m venv .venv"]
    if groups:
        steps.append(f"{_PIP} 'pip>=25.1'")  # An earlier one knows no groups.
    # Each file has its own step, since one with hashes allows nothing beside it. The project comes last, so
    # that it replaces any copy of itself that those have installed.
    steps += [f"{_PIP} -r {shlex.quote(name)}" for name in (*base, *for_tests)]
    wanted = [part for name in groups for part in ("--group", name)]
    if _is_a_package(folder):
        if (base or for_tests) and not folder.matching("build/.*"):
            steps.append("rm -rf build")  # A file that names the project has left a copy of its source there.
        wanted += ["-e", f".[{','.join(extras)}]" if extras else "."]
    if not (extras or groups or for_tests):
        wanted += _named_for_runners(folder)
    return [*steps, f"{_PIP} {shlex.join([*wanted, 'pytest'])}"]


def _is_a_package(folder: Folder) -> bool:
    manifest = folder.toml("pyproject.toml")
    return folder.has("setup.py") or bool(manifest["project"] or manifest["build-system"])


def _extras(folder: Folder) -> list[str]:
    """Names the project's extras. setup.py cannot be run here, so any key of a dictionary in it counts."""
    in_setup_py = folder.text("setup.py").partition("extras")[2]
    return [
        *folder.toml("pyproject.toml")["project"]["optional-dependencies"].names,
        *folder.ini("setup.cfg")["options.extras_require"].names,
        *re.findall(r"""['"](\w+)['"] *(?::|\] *=)""", in_setup_py),
    ]


def _for_tests(extras: Iterable[str], groups: Iterable[str]) -> tuple[list[str], list[str]]:
    """Picks the extras and groups that are named for tests, or if there are none those for developers."""
    extras, groups = dict.fromkeys(extras), dict.fromkeys(groups)
    is_for_tests = any(map(_FOR_TESTS.fullmatch, [*extras, *groups]))
    is_wanted = (_FOR_TESTS if is_for_tests else _FOR_DEVELOPERS).fullmatch
    return list(filter(is_wanted, extras)), list(filter(is_wanted, groups))


def _requirements_files(folder: Folder, *, has_others: bool) -> tuple[list[str], list[str]]:
    """Returns the files of the project's own requirements, and those of its tests."""
    words = {name: re.split(r"[-_./]", name) for name in folder.matching(_REQUIREMENTS)}
    base = [name for name in words if name in ("requirements.txt", "requirements/base.txt")]
    for_tests = [name for name in words if any(map(_FOR_TESTS.fullmatch, words[name]))]
    if not for_tests and not has_others:
        for_tests = [name for name in words if any(map(_FOR_DEVELOPERS.fullmatch, words[name]))]
    return base, for_tests


def _named_for_runners(folder: Folder) -> list[str]:
    """Returns the packages that tox or hatch would install for the tests, as far as they are plain names."""
    hatch = folder.toml("pyproject.toml")["tool"]["hatch"]["envs"]
    lists = (hatch[env][key] for env in ("default", "test", "hatch-test") for key in _HATCH_KEYS)
    named = [item.text for each in lists for item in each.items]
    named += folder.ini("tox.ini")["testenv"]["deps"].text.splitlines()
    plain = (name for name in named if len(name) < 100 and _PLAIN_REQUIREMENT.fullmatch(name))
    return [name for name in dict.fromkeys(plain) if name != "pytest"]


def _use_mirrors(recipe: Recipe, machine: Machine, python: Toolchain) -> None:
    pip, (uv_main, uv_others) = pip_settings(machine), uv_indexes(machine)
    named = (
        [uv_main, pip.get("index-url", "")] if recipe.manager == "uv" else [pip.get("index-url", ""), uv_main]
    )
    main = addresses(named)[:1]
    others = addresses([*pip.get("extra-index-url", "").split(), *uv_others])
    recipe.registries += [*main, *others]
    if not main and not python.is_in_an_image:
        recipe.registries += addresses(machine.ask(python.program, "-I", "-c", _USUAL_INDEX).split())
    # pip trusts plain HTTP only from the hosts that it is told to.
    trusted = pip.get("trusted-host", "").lower().split()
    hosts = [each.host for each in recipe.registries if each.host in trusted or each.name in trusted]
    variables = {
        "PIP_INDEX_URL": [each.url for each in main],
        "PIP_EXTRA_INDEX_URL": [each.url for each in others],
        "PIP_TRUSTED_HOST": hosts,
    }
    if recipe.manager == "uv":
        variables["UV_DEFAULT_INDEX"] = variables["PIP_INDEX_URL"]
        variables["UV_INDEX"] = variables["PIP_EXTRA_INDEX_URL"]
    recipe.env |= {name: " ".join(dict.fromkeys(values)) for name, values in variables.items() if values}
    if recipe.manager == "poetry" and main:
        recipe.notes.append(
            "poetry takes packages only from the sources in pyproject.toml, not from pip's mirror."
        )
    authorities = [pip.get("cert", ""), machine.variables.get("REQUESTS_CA_BUNDLE", "")]
    recipe.trust(machine, authorities, "REQUESTS_CA_BUNDLE", "SSL_CERT_FILE")


PYTHON = Language(
    name="Python",
    manifests=("pyproject.toml", "setup.py", "requirements.txt", "requirements/base.txt", "pytest.ini"),
    includes=_includes,
    tests=_tests,
    recipe=_recipe,
)
