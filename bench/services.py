"""Real PostgreSQL and Temporal on loopback, from the folder that scripts/install-real.sh fills."""

import os
import pwd
import shutil
import signal
import subprocess
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from bench.rig import REAL, free_port, wait_for


class PostgresServer(ExitStack):
    def __init__(self, *, syncs=True):
        """Without `syncs` it does not wait for the disk, which only a measurement needs."""
        super().__init__()
        self._syncs = syncs
        self._folder = folder = Path(self.enter_context(TemporaryDirectory(prefix="ghconv-postgres-")))
        self._port, self._names, self._bin, self._as = free_port(), count(), REAL / "postgres/bin", {}
        if os.geteuid() == 0:
            # It refuses to run as root, and another user may not be able to reach the checkout.
            nobody = pwd.getpwnam("nobody")
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
            self._bin = shutil.copytree(REAL / "postgres", folder / "program", symlinks=True) / "bin"
            self._as = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "cwd": folder}
        (folder / "password").write_text("a-password")
        flags = "--no-sync --locale=C -E UTF8 -U ghconv -A scram-sha-256"
        setup = [self._bin / "initdb", *flags.split(), "--pwfile", folder / "password", folder / "data"]
        subprocess.run(setup, check=True, stdout=subprocess.DEVNULL, **self._as)
        self.start()
        self.callback(self.stop)

    def start(self):
        flags = ["-D", self._folder / "data", "-p", str(self._port), "-h", "127.0.0.1", "-k", ""]
        flags += ["-c", f"fsync={self._syncs}"]
        command = [self._bin / "postgres", *flags]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as)
        wait_for(self._is_up, "PostgreSQL", 60)

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait(30)

    def url(self, name):
        return f"postgresql://ghconv:a-password@127.0.0.1:{self._port}/{name}"

    def execute(self, *statements):
        with psycopg.connect(self.url("postgres"), autocommit=True) as db:
            for statement in statements:
                db.execute(statement)

    def new_database(self, template=None):
        """Returns the URL of a new database, which is empty or a copy of the one with this name."""
        name = f"store{next(self._names)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template or 'template1'}")
        return self.url(name)

    def drop_database(self, url):
        self.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")

    def _is_up(self):
        try:
            self.execute()
        except psycopg.OperationalError:
            return False
        return True


class Temporal(ExitStack):
    def __init__(self):
        super().__init__()
        self._folder = Path(self.enter_context(TemporaryDirectory(prefix="ghconv-temporal-")))
        self._port = free_port()
        self.address = f"127.0.0.1:{self._port}"
        self._environment = {"HOME": str(self._folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
        self.start()
        self.callback(self.stop)

    def start(self):
        flags = f"server start-dev --headless --ip 127.0.0.1 --port {self._port}"
        command = [REAL / "temporal/bin/temporal", *flags.split(), "--db-filename", self._folder / "db"]
        self._process = subprocess.Popen(
            command, env=self._environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        wait_for(lambda: self.cli("operator", "namespace", "describe", "-n", "default"), "Temporal", 60)

    def stop(self):
        self._process.kill()
        self._process.wait()

    def cli(self, *words):
        command = [REAL / "temporal/bin/temporal", *words, "--address", self.address]
        return subprocess.run(
            command, env=self._environment, capture_output=True, text=True, timeout=60
        ).stdout


def share(rig):
    """Starts PostgreSQL and Temporal for a rig's ghconv. Returns the PostgreSQL server."""
    postgres, temporal = rig.enter_context(PostgresServer()), rig.enter_context(Temporal())
    rig.settings |= {"database_url": postgres.new_database(), "temporal_address": temporal.address}
    return postgres
