"""Which of a machine's toolchains a project gets, and what is mounted for it."""

import pytest

from ghconv.ops.sandbox_setup.toolchains import MissingToolchainError
from ghconv.ops.sandbox_setup.versions import allows
from tests.support.machines import MANIFESTS


@pytest.mark.parametrize(
    ("wanted", "inside", "outside"),
    [
        (">=3.9,<3.12", "3.11.9", "3.12.0"),
        (">=3.10", "3.10.0", "3.9.18"),
        (">=2.7, !=3.0.*", "3.1.0", "3.0.1"),
        ("~=3.10", "3.13.1", "4.0.0"),
        ("~=3.10.2", "3.10.9", "3.11.0"),
        ("^3.9", "3.12.0", "3.8.0"),
        ("3.12", "3.12.7", "3.1.2"),
        ("^18.18 || >= 22", "22.0.0", "20.1.0"),
        ("18.x", "18.4.0", "19.0.0"),
        ("16 - 18", "18.9.0", "19.0.0"),
    ],
)
def test_ranges(wanted, inside, outside):
    assert allows(wanted, inside)
    assert not allows(wanted, outside)


@pytest.mark.parametrize(
    ("files", "chosen"),
    [
        ({"setup.py": ""}, "Python 3.12.3"),
        ({"pyproject.toml": 'project.requires-python = "<3.12"'}, "Python 3.9.1"),
        ({"setup.py": "", ".python-version": "3.9\r\n"}, "Python 3.9.1"),
        ({"setup.py": "", ".python-version": "3.4\n"}, "Python 3.12.3"),
        ({"package.json": "{}"}, "Node.js 22.1.0"),
        ({"web/package.json": "{}", ".nvmrc": "v18\n"}, "Node.js 18.2.0"),
        ({"package.json": "{}", ".tool-versions": "ruby 3\nnodejs 18.2.0\n"}, "Node.js 18.2.0"),
        ({"Cargo.toml": "", "rust-toolchain.toml": 'toolchain.channel = "nightly"'}, "Rust 1.82.0"),
        ({"Cargo.toml": ""}, "Rust 1.80.0"),
        ({"pom.xml": "", ".java-version": "1.8"}, "Java 8.0_402"),
        ({"pom.xml": "<release>11</release>"}, "Java 17.0.2"),
    ],
)
def test_which_version_a_project_gets(machine, files, chosen):
    machine.install_all()
    machine.python("~/.pyenv/versions/3.9.1", "3.9.1")
    machine.node("~/.nvm/versions/node/v18.2.0", "18.2.0")
    machine.rust("/opt/nightly", "1.82.0-nightly")
    machine.java("~/.jdks/8", "1.8.0_402")
    (recipe,) = machine.recipes(files)[1]
    assert str(recipe.toolchains[0]) == chosen


def test_the_path_comes_before_an_installers_folder(machine):
    machine.node()
    machine.node("/srv/node", "20.0.0")
    machine.variables["PATH"] = str(machine.path("/srv/node/bin"))
    proposal = machine.proposal(MANIFESTS["npm"])
    assert proposal.mounts == (str(machine.path("/srv/node/bin")),)
    assert f":{machine.path('/srv/node/bin')}:/usr/local/bin:" in proposal.env["PATH"]


def test_a_program_in_the_working_directory_is_never_run(machine, monkeypatch):
    machine.node("/clone")
    monkeypatch.chdir(machine.path("/clone"))
    machine.variables["PATH"] = "bin"
    with pytest.raises(MissingToolchainError, match="has none"):
        machine.proposal(MANIFESTS["npm"])


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (
            {"pyproject.toml": 'project.requires-python = ">=3.14"'},
            "Python >=3.14, .* has only 3.12.3. Install it with pyenv or uv.$",
        ),
        ({"go.mod": "go 1.30"}, "Go >=1.30, .* has only 1.22.2"),
        ({"Cargo.toml": "", "rust-toolchain": "nightly"}, "Rust nightly, .* rustup"),
    ],
)
def test_a_version_that_is_missing_is_named_with_those_that_are_there(machine, files, said):
    machine.install_all()
    with pytest.raises(MissingToolchainError, match=said):
        machine.proposal(files)


def test_node_is_tried_even_if_it_is_older_than_the_manifest_advises(machine):
    machine.node()
    files = {"package.json": '{"engines": {"node": ">=99"}}'}
    assert "another version than Node.js 22.1.0" in machine.notes(files)


def test_ubuntus_python_without_its_venv_package_is_explained(machine):
    machine.python("/usr", has_pip=False)
    with pytest.raises(MissingToolchainError, match=r"3.12.3 \(no pip\).*apt install python3-venv"):
        machine.proposal(MANIFESTS["pip"])


def test_an_image_brings_its_own_toolchain(machine):
    machine.install_all()
    proposal = machine.proposal(MANIFESTS["cargo"] | {"go.mod": "", "a_test.go": ""}, has_image=True)
    assert proposal.mounts == ()
    assert proposal.env == {"CARGO_HOME": "/sandbox/home/.cargo", "GOPATH": "/sandbox/home/go"}
