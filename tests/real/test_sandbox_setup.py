"""`sandbox setup` gets each package manager's tests to run, from a mirror that this machine is set to use.

Each project's source says 42, and its test compares that with a package that only the tests depend on.
"""

import json
import os
import ssl
import tomllib
from pathlib import Path

import pytest

from bench.rig import REAL
from ghconv.ops.sandbox_setup.versions import numbers
from tests.real.programs import certify
from tests.support.registry import Registry
from tests.support.team import committing

pytestmark = [pytest.mark.real, pytest.mark.usefixtures("can_sandbox")]

RUSTUP_HOME = os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup"))
PASSWORD = "hunter2-of-the-mirror"
PYTEST = "import answer, expected\ndef test_it():\n    assert answer.VALUE == expected.VALUE\n"
PYTHON_FILES = {"src/answer/__init__.py": "VALUE = 42\n", "tests/test_it.py": PYTEST}
SETUPTOOLS = '[build-system]\nrequires = ["setuptools"]\nbuild-backend = "setuptools.build_meta"\n'
NODE_FILES = {
    "index.js": "module.exports = 42\n",
    "test.js": "require('assert').equal(require('./index.js'), require('expected'))\n",
}


@pytest.fixture(autouse=True)
def no_settings_of_the_developers(monkeypatch):
    for name in list(os.environ):
        if name.upper().startswith(("PIP_", "UV_", "NPM_", "YARN_", "CARGO_", "GO", "MAVEN_", "M2_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("RUSTUP_HOME", RUSTUP_HOME)


@pytest.fixture
def registry():
    with Registry() as registry:
        yield registry


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def put_on_the_path(folder):
    os.environ["PATH"] = f"{folder.resolve()}:{os.environ['PATH']}"


def serve_python(registry, home, more=""):
    for wheel in (REAL / "wheels").iterdir():
        registry.add_wheel(wheel.name, wheel.read_bytes())
    registry.add_python_module("expected", "VALUE = 42\n")
    url = registry.origin.replace("//", f"//me:{PASSWORD}@")
    write(home / ".config/pip/pip.conf", f"[global]\nindex-url = {url}/simple\n{more}")


def serve_node(registry, home):
    for tarball in (REAL / "tarballs").iterdir():
        registry.add_tarball(tarball.read_bytes())
    write(home / ".npmrc", f"registry={registry.origin}/npm/\n//{registry.host}/:_authToken={PASSWORD}\n")
    return registry.add_node_module("expected", "module.exports = 42\n")


def package_json(**more):
    about = {"name": "answer", "scripts": {"test": "node test.js"}, "devDependencies": {"expected": "1.0.0"}}
    return json.dumps(about | more)


def evidence(team, files, check):
    """Has the agent commit these files in a thread of its own, and returns its reply."""
    thread = team.github.open(team.repo, "alice", "Change it")
    team.do(*committing(files, check=check), thread=thread)
    return team.replies(thread)[-1]


def set_up(team, registry, files):
    """Returns the table that is written for these files."""
    team.repo.git.push("main", files)
    ran = team.cli("sandbox", "setup", "acme/widgets", "--json")
    assert ran.code == 0, ran.err + ran.out.replace("\\n", "\n")
    assert ran.json["result"] == "passed"
    written = (team.folder / "ghconv.toml").read_text()
    table = tomllib.loads(written)["repo"]["acme/widgets"]["sandbox"]
    assert table["hosts"] == [registry.host]
    assert PASSWORD not in written + ran.out + ran.err
    assert not any("authorization" in request.headers for request in registry.asked)
    return table


def prove(team, registry, files, source):
    """Sets the repository up. The agent's check must then fail on broken source, and pass on other source."""
    table = set_up(team, registry, files)
    registry.asked.clear()
    broken = evidence(team, {source: files[source].replace("42", "43")}, table["test"])
    assert "this failed with exit status" in broken
    assert "this passed with exit status 0" in evidence(team, {source: files[source] + "\n"}, table["test"])
    assert registry.asked == []
    return table


def test_pip_with_an_extra_a_group_and_a_version_from_git(team, registry, home):
    serve_python(registry, home)
    registry.add_python_module("grouped", "")
    team.repo.git.tag("v7.0", "main")
    manifest = SETUPTOOLS.replace('"setuptools"', '"setuptools", "setuptools-scm"') + (
        '[project]\nname = "answer"\ndynamic = ["version"]\n'
        'optional-dependencies = { tests = ["expected"], docs = ["absent"] }\n'
        '[dependency-groups]\ntest = ["grouped"]\nlint = ["absent"]\n[tool.setuptools_scm]\n'
    )
    version = "import grouped, importlib.metadata as m\ndef test_it(): assert m.version('answer') > '7'\n"
    files = PYTHON_FILES | {"pyproject.toml": manifest, "tests/test_version.py": version}
    prove(team, registry, files, "src/answer/__init__.py")


def test_pip_with_requirements_from_a_mirror_with_its_own_authority(team, home):
    certify(certificate := home / "ours.pem", key := home / "key.pem")
    (context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)).load_cert_chain(certificate, key)
    (registry := Registry()).secure(context)
    registry.origin = registry.origin.replace("http:", "https:")
    with registry:
        serve_python(registry, home, f"cert = {certificate}\n")
        setup = "import setuptools\nsetuptools.setup(name='answer')\n"
        files = PYTHON_FILES | {"setup.py": setup, "requirements-dev.txt": "expected\n.\n"}
        table = prove(team, registry, files, "src/answer/__init__.py")
    assert [path for path in table["mounts"] if path.startswith(str(home))] == [str(certificate)]


@pytest.mark.parametrize("is_installed", [True, False], ids=["this machine's", "installed by setup"])
def test_uv(team, registry, home, is_installed):
    serve_python(registry, home)
    if is_installed:
        put_on_the_path(REAL / "python-tools/bin")
    manifest = SETUPTOOLS + '[project]\nname = "answer"\nversion = "1"\nrequires-python = ">=3.11"\n'
    manifest += '[dependency-groups]\ntests = ["expected"]\n'
    files = {"pyproject.toml": manifest, "uv.lock": 'version = 1\nrequires-python = ">=3.11"\n'}
    if is_installed:
        table = prove(team, registry, PYTHON_FILES | files, "src/answer/__init__.py")
    else:
        table = set_up(team, registry, PYTHON_FILES | files)
    assert "uv sync" in table["setup"]


def test_poetry(team, registry, home):
    serve_python(registry, home)
    put_on_the_path(REAL / "python-tools/bin")
    manifest = f"""
        [build-system]
        requires = ["poetry-core"]
        build-backend = "poetry.core.masonry.api"
        [tool.poetry]
        name = "answer"
        version = "1"
        dependencies.python = "^3.11"
        source = [{{ name = "ours", url = "{registry.origin}/simple" }}]
        group.test = {{ optional = true, dependencies.expected = "*" }}
    """
    prove(team, registry, PYTHON_FILES | {"pyproject.toml": manifest}, "src/answer/__init__.py")


@pytest.mark.parametrize("manager", ["npm", "pnpm", "yarn", "berry"])
def test_node(team, registry, home, manager):
    dist = serve_node(registry, home)
    url, integrity = dist["tarball"], dist["integrity"]
    root = {"": {"devDependencies": {"expected": "1.0.0"}}}
    packages = root | {"node_modules/expected": {"version": "1.0.0", "integrity": integrity, "dev": True}}
    (berry,) = (REAL / "tarballs").glob("yarnpkg-*")
    locks = {
        "npm": {"package-lock.json": json.dumps({"lockfileVersion": 3, "packages": packages})},
        "pnpm": {
            "pnpm-lock.yaml": "lockfileVersion: '9.0'\n"
            "settings: {autoInstallPeers: true, excludeLinksFromLockfile: false}\n"
            "importers: {.: {devDependencies: {expected: {specifier: 1.0.0, version: 1.0.0}}}}\n"
            f"packages: {{expected@1.0.0: {{resolution: {{integrity: {integrity}}}}}}}\n"
            "snapshots: {expected@1.0.0: {}}\n"
        },
        "yarn": {"yarn.lock": f'expected@1.0.0:\n  version "1.0.0"\n  resolved "{url}"\n'},
        "berry": {"package.json": package_json(packageManager=f"yarn@{berry.stem.rpartition('-')[2]}")},
    }
    table = prove(team, registry, NODE_FILES | {"package.json": package_json()} | locks[manager], "index.js")
    assert table["test"] == f"{manager.replace('berry', 'yarn')} test"


def test_tests_that_need_a_build_get_one_of_their_own(team, registry, home):
    serve_node(registry, home)
    files = {
        "package.json": package_json(scripts={"build": "cp source.js index.js", "test": "node test.js"}),
        "source.js": NODE_FILES["index.js"],
        "test.js": NODE_FILES["test.js"],
    }
    assert prove(team, registry, files, "source.js")["test"] == "npm run build && npm test"


def test_cargo(team, registry, home):
    registry.add_crate("expected", "pub const VALUE: u8 = 42;\n")
    mirror = f'source.ours.registry = "sparse+{registry.origin}/cargo/"\n'
    write(home / ".cargo/config.toml", f'source.crates-io.replace-with = "ours"\n{mirror}')
    write(home / ".cargo/credentials.toml", f'registry.token = "{PASSWORD}"\n')
    files = {
        "Cargo.toml": '[package]\nname = "answer"\nversion = "1.0.0"\n[dev-dependencies]\nexpected = "1"\n',
        "src/lib.rs": "#[test]\nfn it() { assert_eq!(42, expected::VALUE) }\n",
    }
    prove(team, registry, files, "src/lib.rs")


def test_go(team, registry, home):
    put_on_the_path(REAL / "go/bin")
    sums = registry.add_go_module("example.com/expected", "package expected\nconst Value = 42\n")
    write(home / ".config/go/env", f"GOPROXY={registry.origin}/go\nGOSUMDB=off\n")
    files = {
        "go.mod": "module example.com/answer\ngo 1.21\nrequire example.com/expected v1.0.0\n",
        "go.sum": sums,
        "answer.go": "package answer\nconst Value = 42\n",
        "answer_test.go": 'package answer\nimport ("testing"; "example.com/expected")\n'
        "func TestIt(t *testing.T) { if Value != expected.Value { t.Fatal(Value) } }\n",
    }
    prove(team, registry, files, "answer.go")


@pytest.mark.parametrize("maven", [Path("/usr/bin"), REAL / "maven/bin"], ids=["Debian's", "3.9"])
def test_maven(team, registry, home, maven):
    put_on_the_path(maven)
    # The address has no port of its own in the sandbox, so only Java's proxy settings can lead there.
    registry.origin = registry.origin.replace("127.0.0.1", "127.1")
    write(
        home / ".m2/settings.xml",
        f"<settings><servers><server><id>ours</id><password>{PASSWORD}</password></server></servers><mirrors>"
        f"<mirror><id>ours</id><mirrorOf>*</mirrorOf><url>{registry.origin}/maven</url></mirror>"
        "</mirrors></settings>",
    )
    plugins = "".join(
        f"<plugin><artifactId>{folder.name}</artifactId><version>{newest(folder)}</version></plugin>"
        for name in ("resources", "compiler", "surefire")
        for folder in [Path(f"/usr/share/maven-repo/org/apache/maven/plugins/maven-{name}-plugin")]
    )
    files = {
        "pom.xml": f"""<project><modelVersion>4.0.0</modelVersion>
            <groupId>com.example</groupId><artifactId>answer</artifactId><version>1</version>
            <properties><maven.compiler.release>8</maven.compiler.release></properties>
            <dependencies><dependency>
              <groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version><scope>test</scope>
            </dependency></dependencies>
            <build><plugins>{plugins}</plugins></build></project>""",
        "src/main/java/Answer.java": "class Answer { static int value() { return 42; } }\n",
        "src/test/java/AnswerTest.java": "public class AnswerTest { @org.junit.Test public void it() {\n"
        "org.junit.Assert.assertEquals(6 * 7, Answer.value()); } }\n",
    }
    if maven.is_relative_to(REAL):
        prove(team, registry, files, "src/main/java/Answer.java")
    else:  # Debian's differs only in its files and its way to a proxy, and each run of Maven takes seconds.
        set_up(team, registry, files)


def newest(plugin):
    return max((jar.parent.name for jar in plugin.glob("*/*.jar")), key=numbers)


def test_a_repository_that_mixes_python_and_node(team, registry, home):
    serve_python(registry, home)
    serve_node(registry, home)
    web = {f"web app/{name}": text for name, text in (NODE_FILES | {"package.json": package_json()}).items()}
    files = {"requirements.txt": "expected\n", "answer.py": "VALUE = 42\n", "test_it.py": PYTEST}
    table = set_up(team, registry, files | web)
    assert table["test"] == "(cd 'web app' && npm test) && .venv/bin/python -m pytest"
