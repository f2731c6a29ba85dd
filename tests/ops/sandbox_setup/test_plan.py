"""Which projects a repository's files show, and the commands that install and test them."""

import json

import pytest

from ghconv.domain.errors import UsageError
from ghconv.ops.sandbox_setup.plan import find_projects, worth_installing
from ghconv.ops.sandbox_setup.project import Folder, is_worth_reading
from tests.support.machines import MANIFESTS

PACKAGE = '[project]\nname = "x"\n'
TESTED = json.dumps({"scripts": {"test": "mocha"}})
WORKSPACE = json.dumps({"workspaces": ["packages/*"]})
PYTEST = ".venv/bin/python -m pytest"


def case(name, *values):
    return pytest.param(*values, id=name)


@pytest.fixture
def proposal(machine):
    """Works out a proposal from what would be read of these files, with an image's toolchains."""

    def work_out(files):
        read = {path: text if is_worth_reading(path) else "" for path, text in files.items()}
        return machine.proposal(read, has_image=True)

    return work_out


@pytest.mark.parametrize(
    ("files", "step"),
    [
        case("pip", {"pyproject.toml": PACKAGE}, "-e . pytest"),
        case("requirements", {"requirements.txt": ""}, "-r requirements.txt"),
        case("those of tests", {"setup.py": "", "requirements/test.txt": ""}, "-r requirements/test.txt"),
        case("an extra", {"pyproject.toml": PACKAGE + "optional-dependencies.tests = []"}, "-e '.[tests]'"),
        case("a dev extra", {"pyproject.toml": PACKAGE + "optional-dependencies.dev = []"}, "-e '.[dev]'"),
        case("setup.py", {"setup.py": "setup(extras_require={'testing': []})"}, "-e '.[testing]'"),
        case("setup.cfg", {"setup.py": "", "setup.cfg": "[options.extras_require]\ntest = a"}, "'.[test]'"),
        case("a group", {"pyproject.toml": PACKAGE + "[dependency-groups]\ntest = []"}, "--group test"),
        case("tox", {"setup.py": "", "tox.ini": "[testenv]\ndeps =\n  mock>=4\n  -rx"}, ". 'mock>=4' pytest"),
        case(
            "a BOM and CRLF",
            {"pyproject.toml": "\ufeff[project]\r\noptional-dependencies.test = []\r\n"},
            "-e '.[test]'",
        ),
        case("uv", MANIFESTS["uv"], "uv sync"),
        case("uv's workspace", {"pyproject.toml": "[tool.uv.workspace]", "uv.lock": ""}, "--all-packages"),
        case("poetry's lock", {"pyproject.toml": PACKAGE, "poetry.lock": ""}, "poetry install"),
        case("poetry's group", {"pyproject.toml": "[tool.poetry.group.test]"}, "--with test"),
        case("npm", MANIFESTS["npm"], "npm install --no-package-lock"),
        case("npm's lock", {"package.json": "{}", "package-lock.json": ""}, "npm ci"),
        case("two locks", {"package.json": "{}", "package-lock.json": "", "yarn.lock": ""}, "npm ci"),
        case("pnpm", MANIFESTS["pnpm"], "pnpm install --frozen-lockfile"),
        case("an old pnpm", {"package.json": "{}", "pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "pnpm@8 "),
        case("a named pnpm", {"package.json": '{"packageManager": "pnpm@9.1.0+sha1.ab"}'}, "pnpm@9.1.0 "),
        case("yarn 1", MANIFESTS["yarn"], "yarn install --frozen-lockfile"),
        case("yarn 3", {"package.json": "{}", "yarn.lock": "__metadata:\r\n  version: 6"}, "cli-dist@3 "),
        case("its own yarn", MANIFESTS["berry"] | {".yarnrc.yml": "yarnPath: y.cjs"}, " yarn@1 "),
        case("cargo", MANIFESTS["cargo"], "cargo fetch"),
        case("Go", MANIFESTS["go"], "go mod download"),
        case("Maven", MANIFESTS["maven"], "mvn --batch-mode"),
        case("a folder", {"my app/Cargo.toml": ""}, "(cd 'my app' && cargo fetch)"),
    ],
)
def test_how_it_installs(proposal, files, step):
    assert step in proposal(files).setup


def test_what_tests_need_is_installed_without_what_only_developers_need(proposal):
    manifest = PACKAGE + "optional-dependencies = {test = [], dev = [], docs = []}"
    setup = proposal({"pyproject.toml": manifest, "requirements-dev.txt": ""}).setup
    assert "'.[test]'" in setup
    assert "dev" not in setup


@pytest.mark.parametrize(
    ("files", "tests"),
    [
        case("pytest", {"setup.py": "", "tests/test_a.py": ""}, [PYTEST]),
        case("scripts with no manifest", {"test_a.py": ""}, [PYTEST]),
        case(
            "Django",
            {"requirements.txt": "", "manage.py": "", "a/tests.py": ""},
            [".venv/bin/python manage.py test"],
        ),
        case("Python with none", {"setup.py": ""}, []),
        case("npm", {"package.json": TESTED}, ["npm test"]),
        case("npm init's", {"package.json": '{"scripts": {"test": "echo no test specified"}}'}, []),
        case(
            "a build",
            {"package.json": '{"scripts": {"test": "t", "build": "b"}}', "yarn.lock": ""},
            ["yarn test", "yarn run build && yarn test"],
        ),
        case(
            "a workspace",
            {"package.json": WORKSPACE, "packages/a/package.json": TESTED},
            ["npm test --workspaces --if-present"],
        ),
        case("cargo", MANIFESTS["cargo"], ["cargo test --offline --workspace"]),
        case("Go", {"go.mod": "", "a/a_test.go": ""}, ["go test ./..."]),
        case("Maven", {"pom.xml": "", "src/test/java/A.java": ""}, ["mvn --batch-mode --offline test"]),
        case(
            "two languages",
            {"setup.py": "", "test_a.py": "", "web/package.json": TESTED},
            [f"(cd web && npm test) && {PYTEST}"],
        ),
    ],
)
def test_which_tests_it_tries(proposal, files, tests):
    assert list(proposal(files).tests) == tests


@pytest.mark.parametrize(
    ("paths", "projects"),
    [
        case("none", ["README.md"], []),
        case("side by side", ["api/go.mod", "web/package.json"], ["Go in api/", "Node.js in web/"]),
        case("a crate's members", ["Cargo.toml", "crates/a/Cargo.toml"], ["Rust"]),
        case("Go's modules", ["go.mod", "v2/go.mod"], ["Go", "Go in v2/"]),
        case("Go's workspace", ["go.work", "a/go.mod"], ["Go"]),
        case("not the product", ["docs/requirements.txt", "examples/a/package.json"], []),
        case("too deep", ["a/b/c/go.mod"], []),
        case("names that a shell would act on", ["$(id)/go.mod", "-rf/go.mod", "a\nb/go.mod"], []),
    ],
)
def test_which_projects_it_finds(paths, projects):
    found = find_projects(Folder(dict.fromkeys(paths, "")))
    assert [str(project).replace(" project", "") for project in found] == projects


@pytest.mark.parametrize(
    ("skipped", "left"),
    [([], ["Rust", "Node.js"]), (["node"], ["Rust"]), (["./web/"], ["Rust"]), (["RUST", "web"], ["Python"])],
)
def test_it_leaves_out_what_is_skipped_or_has_no_tests(skipped, left):
    found = find_projects(Folder({"Cargo.toml": "", "web/package.json": TESTED, "requirements.txt": ""}))
    assert [project.language.name for project in worth_installing(found, skipped)] == left


def test_skipping_what_is_not_there_names_what_is():
    with pytest.raises(UsageError, match=r"--skip ruby .* the Rust project"):
        worth_installing(find_projects(Folder(MANIFESTS["cargo"])), ["ruby"])


@pytest.mark.parametrize(
    "text", ["{", "[1]", "null", "project = 1\ntool = []", "[" * 5000, "\0"], ids=range(6)
)
def test_a_broken_manifest_is_left_for_its_tool_to_explain(proposal, text):
    names = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml", "go.mod", "pom.xml")
    assert proposal(dict.fromkeys(names, text)).setup


@pytest.mark.parametrize(
    "files",
    [
        {"package.json": '{"packageManager": "pnpm@9.0.0;oops"}'},
        {"pyproject.toml": '[dependency-groups]\n"test;oops" = []', "uv.lock": ""},
        {"setup.py": "", "tox.ini": "[testenv]\ndeps = --index-url=oops"},
        {"setup.py": "", "requirements-test;oops.txt": ""},
    ],
)
def test_a_manifest_puts_no_words_of_its_own_into_a_command(proposal, files):
    assert "oops" not in proposal(files).setup
