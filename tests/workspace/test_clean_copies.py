"""Evidence says what it stood on, and is never a pass that a fresh clone would not give."""

import subprocess

import pytest

from ghconv.practice.model import call
from tests.support.coding import OPEN, bash, inside, write
from tests.workspace.mounts import mounted_state
from tests.workspace.sandbox.test_setup import index

__all__ = ["index"]

PASSED, NOT_PLAIN, FAILED = "this passed with exit status 0.", "is not a plain pass", "this failed with exit"


def checked(project, files, check, **more):
    """Commits these files in a thread of their own. Returns what people are shown and the model is told."""
    thread = project.github.open(project.repo, "alice", "Another")
    writes = [
        bash(f"mkdir -p $(dirname {path}); printf %s '{text}' > {path}") for path, text in files.items()
    ]
    commit = call("github_commit", branch=f"ghconv/{thread.number}", message="Fix", check=check, **more)
    *_, told = project.do(*writes, commit, thread=thread)
    shown = project.shown()
    for effect in project.waiting():
        project.deny(effect)
    return shown, told


SPOIL = (
    "rm -r lib/dep gone; echo spoilt | tee -a code/a lib/other ~/installed new ~/new; chmod 700 code . ~;"
    " mv code moved; ln -s moved code; ln lib/other linked; mkfifo lib/pipe; mkdir -p x/y; chmod 0 x"
)
DESCRIBE = "find . ~ -name .git -prune -o -printf '%p %y %m %n\\n' -type f -exec md5sum {} + | sort | md5sum"


@pytest.mark.slow
@pytest.mark.parametrize("is_installed", [True, False], ids=["with setup", "without"])
def test_no_check_finds_what_an_earlier_one_or_another_thread_has_left(boxed, is_installed):
    boxed.repo.git.push("main", {"code/a": "a\n", "gone/b": "b\n"})
    fill = "mkdir -p lib/dep; echo 1 | tee lib/dep/a lib/other ~/installed"
    boxed.sandbox(setup=fill if is_installed else "")
    first, _ = checked(boxed, {"code/a": "mine"}, DESCRIBE)
    spoilt, _ = checked(boxed, {"code/a": "CANARY", "more/c": "CANARY"}, f"{fill}; {SPOIL}")
    again, _ = checked(boxed, {"code/a": "mine"}, DESCRIBE)
    assert PASSED in spoilt
    assert first.partition("Evidence")[2] == again.partition("Evidence")[2]
    (spare,) = boxed.state.glob("workspace/spare-*")
    assert subprocess.run(["grep", "-r", "CANARY\\|mine\\|more/c", spare]).returncode == 1


def test_other_manifests_than_those_installed_give_no_plain_pass(boxed):
    boxed.repo.git.push("main", {"package.json": '{"etag": "^1.8.1"}'})
    boxed.sandbox(setup="mkdir node_modules; cp package.json node_modules/etag")
    shown, told = checked(boxed, {"package.json": '{"etag": "^99.0.0"}'}, "test -e node_modules/etag")
    assert "passed" not in shown
    for text in (shown, told):
        assert NOT_PLAIN in text
        assert "installed for another version of `package.json`" in text


def test_only_the_checkers_settings_in_a_pyproject_can_change_under_a_plain_pass(boxed):
    project = '[project]\ndependencies = ["attrs"]\n'
    boxed.repo.git.push("main", {"pyproject.toml": f"{project}[tool.mypy]\nstrict = true\n"})
    boxed.sandbox(setup="touch ~/installed")
    for text, evidence in [
        (f"{project}[tool.ruff]\nline-length = 100\n", PASSED),
        (f'{project}[tool.uv]\noverride-dependencies = ["attrs==1"]\n', NOT_PLAIN),
        (project.replace("attrs", "click"), NOT_PLAIN),
        (f"{project}[tool.mypy\n", NOT_PLAIN),
    ]:
        assert evidence in checked(boxed, {"pyproject.toml": text}, "test -e ~/installed")[0], text


@pytest.fixture
def building(boxed):
    boxed.repo.git.push("main", {"src/a.js": "good", "notes": "x", "tests/a.js": "x", ".gitignore": "dist\n"})
    return boxed


BUILD, TEST = "mkdir dist && cp src/* dist", "! grep -r broken dist && test -e dist/a.js"


@pytest.mark.parametrize(
    ("files", "ending"),
    [
        pytest.param({"src/a.js": "broken"}, FAILED, id="broken"),
        pytest.param({"src/new.js": "broken"}, FAILED, id="a new file"),
        pytest.param({"src/a.js": "better"}, PASSED, id="sound"),
    ],
)
def test_what_setup_built_from_other_source_is_built_again(building, files, ending):
    building.sandbox(setup=BUILD)
    shown, _ = checked(building, files, TEST)
    assert ending in shown
    assert "ran again offline on these files" in shown
    assert ("It passes on the parent." in shown) is (ending is FAILED)


def test_if_that_needs_the_network_it_is_no_plain_pass_and_the_network_is_not_given(building, index):
    building.sandbox(setup=f"curl -fsS {index.origin} && {BUILD}; true", hosts=[index.host])
    shown, _ = checked(building, {"src/a.js": "broken"}, TEST)
    assert NOT_PLAIN in shown
    assert "`setup` built `dist` from other source" in shown
    assert len(index.asked) == 1


@pytest.mark.slow
def test_a_change_to_what_setup_never_read_is_a_plain_pass_even_after_the_source_has_moved(building, index):
    building.sandbox(setup=f"git status && curl -fsS {index.origin} && {BUILD}", hosts=[index.host])
    shown, _ = checked(building, {"notes": "y", "tests/new.js": "x"}, TEST)
    assert PASSED in shown
    assert f"Its dependencies come from `setup` on commit {building.repo.git.at('main').sha[:7]}." in shown
    building.repo.git.push("main", {"src/a.js": "newer"})
    assert PASSED in checked(building, {"notes": "y"}, "grep newer dist/a.js")[0]


@pytest.mark.parametrize(
    ("change", "ending"),
    [
        pytest.param("echo etag==99 > lists/any.name", NOT_PLAIN, id="a list that it has read"),
        pytest.param("rm README.md", NOT_PLAIN, id="a text that it needs"),
        pytest.param("echo more | tee -a README.md version.py", PASSED, id="a text and code"),
    ],
)
def test_other_files_that_setup_has_read_count_even_if_it_builds_nothing(boxed, index, change, ending):
    files = {
        "requirements.txt": "lists/any.name README.md version.py",
        "lists/any.name": "a",
        "version.py": "1",
    }
    boxed.repo.git.push("main", files)
    boxed.sandbox(setup=f"cat $(cat requirements.txt) && curl -fsS {index.origin}", hosts=[index.host])
    boxed.do(bash(change), call("github_commit", branch="ghconv/a", message="Fix", check="true"))
    assert ending in boxed.shown()


@pytest.fixture
def without_access_times(tmp_path):
    with mounted_state(tmp_path, "noatime"):
        yield


@pytest.mark.slow
def test_on_a_disk_that_records_no_reading_every_file_counts_as_source(without_access_times, building):
    building.sandbox(setup=BUILD)
    assert FAILED in checked(building, {"src/a.js": "broken"}, TEST)[0]


def test_a_copy_of_the_source_among_the_dependencies_is_built_output_too(building):
    building.sandbox(setup="mkdir -p node_modules/own node_modules/other; cp src/* node_modules/own")
    assert FAILED in checked(building, {"src/a.js": "broken"}, "grep good node_modules/own/a.js")[0]


@pytest.mark.slow
def test_a_proof_on_other_manifests_reproduces_nothing(sandboxed):
    sandboxed.sandbox(setup="touch ~/old", forks=True)
    files = {"requirements.txt": "new\n", "new.py": "import new\n"}
    pull = sandboxed.github.propose(sandboxed.repo, "bob", "Add", files, fork=True)
    finding = {"path": "new.py", "line": 1, "severity": "high", "body": "Wrong."}
    sandboxed.script(
        call("report_finding", **finding, proof="test ! -e new.py || test -e ~/new"), then="Done."
    )
    sandboxed.ask("alice", "@helper /review", pull)
    (told,) = sandboxed.model.prompts[-1].results
    assert "It is not reproduced" in told
    assert "another version of `requirements.txt`" in told


MENDS = "It fails without this change, and passes with it."
NEW_TEST = {"code": "mended", "t/new": "grep mended code"}


@pytest.mark.parametrize(
    ("files", "tests", "verdict"),
    [
        pytest.param(NEW_TEST, ["./t/"], MENDS, id="a folder"),
        pytest.param(NEW_TEST, ["t/new::test_it"], MENDS, id="a test as pytest names it"),
        pytest.param({"code": "mended"}, ["t/new"], MENDS, id="a test that was there"),
        pytest.param(
            {"code": "x", "t/new": "true"}, ["t/new"], "It passes without this change too", id="weak"
        ),
        pytest.param(NEW_TEST | {"code": "other"}, ["t"], "It fails on the parent too.", id="not mended"),
        pytest.param({"code": "other"}, [], "It fails on the parent too.", id="was broken"),
    ],
)
def test_a_check_is_compared_with_its_parent(boxed, files, tests, verdict):
    boxed.repo.git.push(
        "main", {"code": "faulty", "t/new": "true" if "t/new" in files else NEW_TEST["t/new"]}
    )
    shown, told = checked(boxed, files, "sh t/new", tests=tests)
    assert verdict in shown
    assert verdict in told


def test_the_pull_request_says_so_too_and_shows_both_runs(boxed):
    boxed.repo.git.push("main", {"code": "faulty\n"})
    check = {"check": "sh t", "tests": ["t"]}
    commit = call("github_commit", branch="ghconv/fix", message="Fix", **check)
    boxed.do(write("mended\n", "code"), write("cat code; grep -q mended code\n", "t"), commit, OPEN)
    boxed.approve_all()
    body = boxed.repo.threads[-1].body
    assert MENDS in body
    assert "$ sh t\n│ mended\n" in body
    assert "with only `t` laid over it, it failed with exit status 1.\n\n```text\n│ faulty\n" in body


@pytest.mark.slow
def test_a_limit_on_the_parent_proves_nothing(boxed):
    boxed.repo.git.push("main", {"code": "faulty"})
    files = {"code": "mended", "t": "grep mended code || yes"}
    shown, _ = checked(boxed, files, "sh t", tests=["t"])
    assert "Its run on the parent shows nothing." in shown
    assert "it was stopped, since it printed over 16 MB" in shown


@pytest.mark.parametrize("path", ["t/other", ".", "../t", "/t", ""])
def test_tests_that_the_commit_does_not_have_are_refused(boxed, path):
    commit = call("github_commit", branch="ghconv/a", message="Fix", check="true", tests=[path])
    _, told = boxed.do(write("x", "t/new"), commit)
    assert f"and {path!r} is none. It changes: t/new (new)" in told
    assert not boxed.waiting()


INSTALL = "mkdir -p node_modules; for name in $(cat $(cat lists)); do touch node_modules/$name; done"


@pytest.mark.slow
@pytest.mark.parametrize("then", ["true", BUILD], ids=["alone", "before a build"])
@pytest.mark.parametrize("name", ["dev.txt", "any.name", "scripts/install.js"])
def test_a_package_that_setup_would_no_longer_install_is_gone(building, name, then):
    building.repo.git.push("main", {"lists": name, name: "etag vary"})
    building.sandbox(setup=f"{INSTALL}; {then}")
    shown, _ = checked(building, {name: "vary"}, "test -e node_modules/etag")
    assert FAILED in shown
    assert "It passes on the parent." in shown


@pytest.mark.slow
def test_setup_runs_again_once_the_branch_itself_has_changed_its_orders(boxed, index):
    boxed.repo.git.push("main", {"lists": "dev.txt", "dev.txt": "etag"})
    boxed.sandbox(setup=f"curl -fsS {index.origin} && {{ {INSTALL}; }}", hosts=[index.host])
    boxed.use("run", command="true")
    for files in ({"dev.txt": "vary"}, {"notes": "x"}):
        boxed.repo.git.push("main", files)
        assert inside(boxed.use("run", command="ls node_modules")) == ["vary", "[Exit status 0.]"]
    assert PASSED in checked(boxed, {"notes": "y"}, "test -e node_modules/vary")[0]
    assert len(index.asked) == 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "check"),
    [
        pytest.param({"src/a.js": "broken"}, "grep good made.js", id="its source"),
        pytest.param({"made.js": "by hand"}, "grep hand made.js", id="the file itself"),
    ],
)
def test_a_committed_file_that_setup_writes_is_written_again(building, files, check):
    building.repo.git.push("main", {"made.js": "good"})
    building.sandbox(setup="cat src/* > $(echo mad*)")
    assert FAILED in checked(building, files, check)[0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "is_plain"),
    [
        pytest.param("test -e target/app", False, id="it needs the output"),
        pytest.param("true", False, id="it never builds"),
        pytest.param("mkdir target; touch target/app", True, id="it builds by itself"),
    ],
)
def test_a_build_tools_output_that_nothing_has_made_again_is_a_doubt(building, index, check, is_plain):
    building.repo.git.push("main", {"pom.xml": ""})
    build = f"curl -fsS {index.origin} && mkdir target && cp src/a.js target/app"
    building.sandbox(setup=build, hosts=[index.host])
    shown, _ = checked(building, {"src/a.js": "other"}, check)
    assert ("A fresh clone may end otherwise: `setup` built `target`" not in shown) is is_plain


@pytest.mark.slow
@pytest.mark.parametrize("change", ["rm app/*.py", "echo 1/0 > app/__init__.py"])
def test_python_finds_no_compiled_file_of_other_source(boxed, change):
    boxed.repo.git.push("main", {"app/__init__.py": "1/1\n"})
    boxed.sandbox(setup="python3 -m compileall --invalidation-mode unchecked-hash app")
    check = "python3 -c 'import app'"
    boxed.do(bash(change), call("github_commit", branch="ghconv/a", message="Fix", check=check))
    assert FAILED in boxed.shown()


@pytest.mark.slow
def test_an_empty_file_is_source_although_copying_it_reads_nothing(building):
    building.repo.git.push("main", {"src/empty.js": ""})
    building.sandbox(setup="mkdir dist; find src -type f -size +0 -exec cp -t dist {} +")
    assert FAILED in checked(building, {"src/empty.js": "broken"}, TEST)[0]


@pytest.mark.slow
def test_so_is_a_file_that_setup_takes_from_git(building):
    building.sandbox(setup="mkdir dist; git archive HEAD:src | tar -xC dist")
    assert FAILED in checked(building, {"src/a.js": "broken"}, TEST)[0]
