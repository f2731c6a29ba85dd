"""The fixtures that all tests share. From cheap to dear they are `store`, `parts`, `worker` and `team`."""

import asyncio
import gc
import inspect
import os
import shutil
import time
from contextlib import ExitStack, closing, nullcontext
from datetime import timedelta

import pytest
import time_machine
from hypothesis import settings

from bench.services import PostgresServer
from ghconv.db.postgres import Postgres
from ghconv.db.sqlite import Sqlite
from ghconv.db.stores import open_file
from ghconv.domain.clock import next_day, now
from ghconv.settings.schema import SandboxSettings
from ghconv.store import effect_kinds
from ghconv.workspace.sandbox.trial import why_no_sandbox
from standins.github.server import StandInGitHub
from standins.model import StandInModel
from tests.support import graphql_schema, openapi, shortcuts
from tests.support.coding import Coder
from tests.support.parts import Parts
from tests.support.release import Release
from tests.support.ruled import RuledTeam
from tests.support.serving import ServingTeam
from tests.support.team import Team, run_cli
from tests.support.values import MORNING
from tests.support.watcher import Watcher
from tests.support.worker import Worker

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=300)
settings.load_profile("seeded")

LONGEST_TEST = timedelta(seconds=30)


def pytest_configure(config):
    shortcuts.keep_temporary_files_in_memory()
    shortcuts.take_all()
    gc.set_threshold(50_000)
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    if worker and config.getoption("--one-core-each"):
        shortcuts.keep_to_one_core(int(worker.removeprefix("gw")))


def pytest_xdist_auto_num_workers(config):
    """Workers that may use any core are one more than the cores, since they often wait for a server."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = cores if config.getoption("--one-core-each") else cores + 1
    return int(os.environ.get("PYTEST_XDIST_AUTO_NUM_WORKERS", workers))


def pytest_collection_finish():
    gc.freeze()  # What is imported by now stays for good, and need not be walked in each collection.


def pytest_sessionfinish():
    gc.freeze()  # pytest ends with five collections, which would walk all that the tests have imported.


def pytest_itemcollected(item):
    if inspect.iscoroutinefunction(item.obj) and "run" not in item.fixturenames:
        item.fixturenames.append("run")
    if {"team", "ruled", "serving"} & set(item.fixturenames):
        item.add_marker("journey")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Runs an `async def` test in the loop of `run`, which its fixtures share."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    names = inspect.signature(pyfuncitem.obj).parameters
    pyfuncitem.funcargs["run"](pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
    return True


@pytest.fixture
def run():
    """Runs a coroutine and returns its result. All of a test's calls share one event loop."""
    with asyncio.Runner() as runner:
        yield runner.run


@pytest.fixture(scope="session")
def one_authority(tmp_path_factory):
    return shortcuts.write_one_authority(tmp_path_factory.mktemp("trusted") / "authority.pem")


@pytest.fixture(autouse=True)
def home(request, tmp_path, monkeypatch, one_authority):
    """No test sees the developer's settings, tokens or keys, or leaves a variable behind."""
    before = dict(os.environ)
    for name in before:
        if name.startswith(("GHCONV_", "GITHUB_", "GH_", "XDG_")) or name.endswith(("_API_KEY", "_BASE_URL")):
            del os.environ[name]
    if not request.node.get_closest_marker("real"):
        os.environ["SSL_CERT_FILE"] = str(one_authority)
    os.environ["HOME"] = str(tmp_path / "home")
    (tmp_path / "home").mkdir()
    yield tmp_path / "home"
    monkeypatch.undo()
    after = dict(os.environ)
    for name in after.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before.items() - after.items())


@pytest.fixture(scope="session")
def has_description():
    """Without GitHub's description the tests still run, and one skip at the end says what was left out."""
    yield openapi.DESCRIPTION.exists()
    if not openapi.DESCRIPTION.exists():
        pytest.skip(openapi.ABSENT)


@pytest.fixture(scope="session")
def has_schema():
    """The same goes for GitHub's GraphQL schema."""
    yield graphql_schema.SCHEMA.exists()
    if not graphql_schema.SCHEMA.exists():
        pytest.skip(graphql_schema.ABSENT)


@pytest.fixture
def github(has_description, has_schema):
    """Every exchange with it, in every test, is checked against GitHub's description or its schema."""
    with StandInGitHub() as github:
        yield github
    problems = set()
    for request, response in github.log:
        if has_description:
            problems.update(openapi.problems(request, response))
        if has_schema:
            problems.update(graphql_schema.problems(request, response))
    assert not problems, "\n".join(problems)


@pytest.fixture
def model():
    with StandInModel(lambda prompt: f"Re: {prompt.question.replace('@helper', '').strip()}") as model:
        yield model


@pytest.fixture
def team(github, model, tmp_path, capfd):
    return Team(github, model, tmp_path, capfd)


@pytest.fixture
def cli(capfd):
    """Runs a command in this process, for a test that needs no team."""
    return lambda *arguments: run_cli(capfd, *arguments)


@pytest.fixture
def store(tmp_path, store_in_postgres):
    """An empty store, with nothing else."""
    with open_file(tmp_path / "state", effect_kinds) as database:
        yield database


@pytest.fixture
def parts(github, tmp_path, run, store_in_postgres):
    with closing(Parts(github, tmp_path, run)) as parts:
        yield parts


@pytest.fixture
def worker(github, tmp_path, run, later, monkeypatch, store_in_postgres):
    """The webhook, the engine and the commands, with a script in place of the agent."""
    with closing(Worker(github, tmp_path, run, later, monkeypatch)) as worker:
        yield worker


@pytest.fixture
def watcher(github, tmp_path, run, later, monkeypatch, store_in_postgres):
    """A worker whose tasks can wait."""
    with closing(Watcher(github, tmp_path, run, later, monkeypatch)) as watcher:
        yield watcher


@pytest.fixture
def app(parts):
    """The wired objects of `parts`, opened before the test begins, as an `async def` test needs them."""
    return parts.app


@pytest.fixture
def runtime(app):
    return app.github


@pytest.fixture
def access(app):
    return app.access


@pytest.fixture(scope="session")
def can_sandbox():
    if why := asyncio.run(why_no_sandbox(SandboxSettings())):
        # On a build machine a skip would hide that none of this was tested.
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"there is no sandbox: {why}")


@pytest.fixture
def coder(github, tmp_path, run, store_in_postgres):
    """The parts, with ways to approve a commit and to see its evidence."""
    with closing(Coder(github, tmp_path, run)) as coder:
        yield coder


@pytest.fixture
def boxed(coder, can_sandbox):
    """A coder whose tools can run commands."""
    coder.sandbox()
    return coder


@pytest.fixture
def sandboxed(team, can_sandbox):
    """A team whose agent can run commands. `sandboxed.sandbox(...)` changes the settings of that."""
    team.sandbox()
    return team


@pytest.fixture(autouse=True)
def clock(request):
    """Keeps the time of day from deciding a test, since budgets, limits and schedules follow the calendar.

    A test that moves the clock begins at one fixed time. Any other runs on the machine's clock, which its
    processes and files share, and never across midnight.
    """
    moves_it = "later" in request.fixturenames
    is_pinned = moves_it and not request.node.get_closest_marker("machine_clock")
    if not is_pinned and (left := next_day(now()) - now()) < LONGEST_TEST:
        time.sleep(left.total_seconds())
    with time_machine.travel(MORNING if is_pinned else now()) if moves_it else nullcontext() as clock:
        yield clock


@pytest.fixture
def later(clock):
    """Moves the clock on, for ghconv and the practice GitHub alike."""
    return lambda **span: clock.shift(timedelta(**span))


@pytest.fixture
def really_later(later, monkeypatch):
    """Lets time pass on the monotonic clock as well as on the wall."""

    def wait(*, seconds):
        before = time.monotonic
        monkeypatch.setattr(time, "monotonic", lambda: before() + seconds)
        later(seconds=seconds)

    return wait


@pytest.fixture
def ruled(github, model, tmp_path, capfd, later):
    """A team with rules, which hears by webhook."""
    return RuledTeam(github, model, tmp_path, capfd, later, "webhook")


@pytest.fixture
def serving(github, model, tmp_path, capfd, later, run, store_in_postgres):
    """The same as `ruled`, with a ghconv that stays open between steps."""
    with closing(ServingTeam(github, model, tmp_path, capfd, later, run)) as serving:
        yield serving


def pytest_addoption(parser):
    parser.addoption(
        "--one-core-each", action="store_true", help="start a worker for each core, and keep it there"
    )
    parser.addoption("--postgres", action="store_true", help="keep each team's store in a real PostgreSQL")


@pytest.fixture(scope="session")
def postgres():
    with PostgresServer(syncs=False) as server:
        yield server


@pytest.fixture(scope="session")
def migrated_database(postgres):
    """The name of a database that holds an empty store. Copying it is quicker than migrating."""
    url = postgres.new_database()
    Postgres(url, effect_kinds).close()
    return url.rpartition("/")[2]


@pytest.fixture(autouse=True)
def store_in_postgres(request, tmp_path, monkeypatch):
    """With `--postgres`, leads each opening of the test's store to PostgreSQL, and gives its URL."""
    if not request.config.getoption("--postgres"):
        yield None
        return
    server = request.getfixturevalue("postgres")
    if "start_release" in request.fixturenames:  # A release makes its own tables.
        url = server.new_database()
    else:
        url = server.new_database(request.getfixturevalue("migrated_database"))

    def open_store(path, effect_kinds):
        if path.parent != tmp_path / "state":
            return Sqlite(path, effect_kinds)
        path.parent.mkdir(exist_ok=True)
        path.touch()  # Commands that only read take the file as the sign that there is a store.
        return Postgres(url, effect_kinds)

    monkeypatch.setattr("ghconv.db.stores.Sqlite", open_store)
    yield url
    server.drop_database(url)


@pytest.fixture
def start_release(team, store_in_postgres):
    """Starts the release that wrote a store format, on the team's settings and store."""
    with ExitStack() as stack:
        yield lambda store_format: stack.enter_context(
            closing(Release(team, store_format, store_in_postgres))
        )


@pytest.fixture
def released(start_release):
    """The first release."""
    return start_release("0001")


@pytest.fixture
def break_bubblewrap(tmp_path, monkeypatch):
    monkeypatch.setattr("ghconv.workspace.sandbox.trial._working", set())

    def break_bubblewrap(how):
        (folder := tmp_path / "bin").mkdir()
        for name in ("git", "rm", "du", "chmod"):
            (folder / name).symlink_to(shutil.which(name))
        monkeypatch.setenv("PATH", str(folder))
        if how == "refused":
            refusal = "bwrap: No permissions to create new namespace"
            (folder / "bwrap").write_text(f"#!/bin/sh\necho '{refusal}' >&2\nexit 1\n")
            (folder / "bwrap").chmod(0o755)

    return break_bubblewrap
