"""Dependencies and caches are told from what `setup` has built from the project's source."""

import pytest

from ghconv.workspace.built import built_output

SITE = "files/.venv/lib/python3.12/site-packages"
VENV = {
    "files/.venv/pyvenv.cfg": "",
    "files/.venv/bin/python": "",
    f"{SITE}/dep/__init__.py": "",
    f"{SITE}/dep-1.dist-info/RECORD": "dep/__init__.py,,\n",
}
LAUNCHER = {"files/.venv/bin/app": "from app import main\nsys.exit(main())\n"}


def own_package(*files, editable):
    address = f'{{"url": "file:///sandbox/work", "dir_info": {{"editable": {str(editable).lower()}}}}}'
    about = ["app-1.dist-info/RECORD", "app-1.dist-info/direct_url.json"]
    record = "".join(f"{path},,\n" for path in (*files, *about, "../../../bin/app"))
    contents = {f"{SITE}/{about[0]}": record, f"{SITE}/{about[1]}": address}
    return VENV | LAUNCHER | {f"{SITE}/{path}": "" for path in files} | contents


def empty(*paths):
    return dict.fromkeys(paths, "")


@pytest.mark.parametrize(
    ("left", "built"),
    [
        pytest.param(
            own_package("__editable__.app.pth", "__editable___app_finder.py", editable=True), [], id="-e"
        ),
        pytest.param(
            own_package("app/__init__.py", editable=False),
            ["files/.venv/bin/app", f"{SITE}/app", f"{SITE}/app-1.dist-info"],
            id="not editable",
        ),
        pytest.param(VENV | empty(f"{SITE}/app.egg/a.py"), [f"{SITE}/app.egg"], id="in no record"),
        pytest.param(
            VENV | empty("files/.venv/bin/helper", "files/.venv/bin/activate.fish", "files/.venv/.lock"),
            ["files/.venv/bin/helper"],
            id="a program in no record",
        ),
        pytest.param(
            empty("files/src/_version.py", "files/src/app.egg-info/PKG-INFO"), [], id="setuptools-scm"
        ),
        pytest.param(
            empty("files/src/fast.so", "files/src/__pycache__/a.pyc"), ["files/src/fast.so"], id="C"
        ),
        pytest.param(empty("files/node_modules/a/dist/a.js", "files/node_modules/.bin/a"), [], id="packages"),
        pytest.param(
            empty("files/node_modules/a/a.js", "files/node_modules/.prisma/client/a.js"),
            ["files/node_modules/.prisma"],
            id="generated among packages",
        ),
        pytest.param(
            empty("files/target/debug/app", "files/target/debug/deps/libdep.rlib", "files/Cargo.lock"),
            ["files/target/debug/app"],
            id="cargo",
        ),
        pytest.param(
            empty("home/.cargo/registry/a", "home/.cargo/bin/app"), ["home/.cargo/bin"], id="cargo install"
        ),
        pytest.param(
            empty(
                "home/.m2/r/dep/1/a.jar", "home/.m2/r/app/1/a.jar", "home/.m2/r/app/maven-metadata-local.xml"
            ),
            ["home/.m2/r/app"],
            id="mvn install",
        ),
        pytest.param(
            {f"{SITE}/a.dist-info/RECORD": '\0"\n', f"{SITE}/a.dist-info/direct_url.json": "[]"},
            [],
            id="junk",
        ),
    ],
)
def test_what_counts_as_built(left, built):
    tracked = {"files/src/a.py", "files/Cargo.toml"}
    found = built_output(dict.fromkeys(left, 1.0), tracked, lambda path: left.get(path, "").encode())
    assert sorted(found) == built
