"""A throwaway PostgreSQL on loopback, from the installed binaries. Root runs it as the postgres user."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg

from tests.support.machines import free_port
from tests.support.needs import need

PASSWORD = "throwaway-s3cret"


def program(name):
    debian = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda p: float(p.parts[-3]))
    return str(debian[-1]) if debian else need(name)


class Postgres:
    def __init__(self, folder, settings):
        self.folder, self.port, self.process = folder, free_port(), None
        self._as = {"cwd": folder, "env": {"HOME": str(folder)}}
        self._settings = {"listen_addresses": "127.0.0.1", "port": self.port, "unix_socket_directories": ""}
        self._settings |= settings
        initdb = [program("initdb"), "data", "-U", "relay", "--pwfile=password", "-A", "scram-sha-256"]
        (folder / "password").write_text(PASSWORD)
        if os.geteuid() == 0:
            self._as["user"] = "postgres"
            for path in (folder, folder / "password"):
                shutil.chown(path, "postgres")
        if settings.get("ssl"):
            self._certify()
        subprocess.run([*initdb, "-E", "UTF8", "--no-sync"], check=True, capture_output=True, **self._as)

    def _certify(self):
        """Its own CA, good for the name localhost."""
        self.certificate, key = self.folder / "server.crt", self.folder / "server.key"
        request = [need("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=localhost"]
        subprocess.run(
            [*request, "-out", self.certificate, "-keyout", key], check=True, capture_output=True, **self._as
        )
        self._settings |= {"ssl_cert_file": self.certificate, "ssl_key_file": key}

    def url(self, database="postgres"):
        return f"postgresql://relay:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options=""):
        name = f"d{secrets.token_hex(4)}"
        sql(self.url(), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def start(self):
        command = [program("postgres"), "-D", "data", *(f"--{k}={v}" for k, v in self._settings.items())]
        with open(self.folder / "log", "a") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, **self._as)
        self._await(self.process, self.url())

    def _await(self, process, url):
        deadline = time.monotonic() + 60
        while process.poll() is None and time.monotonic() < deadline:
            with suppress(psycopg.OperationalError):
                return sql(url, "SELECT 1")
            time.sleep(0.05)
        raise RuntimeError((self.folder / "log").read_text())

    def crash(self):
        """Its processes quit at once, and what they had not written is lost."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    @contextmanager
    def pooled(self, mode):
        """The URL of a pgbouncer in front of it."""
        port = free_port()
        (self.folder / "users").write_text(f'"relay" "{PASSWORD}"')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\n"
            f"pool_mode = {mode}\n"
        )
        command = [need("pgbouncer"), "pgbouncer.ini"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as) as pooler:
            try:
                url = self.url().replace(f":{self.port}/", f":{port}/")
                self._await(pooler, url)
                yield url
            finally:
                pooler.kill()

    def processes(self):
        server = psutil.Process(self.process.pid)
        return [server, *server.children()]


def sql(url, statement, *values):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else []


@contextmanager
def postgres(**settings):
    # Not under pytest's folder, which the postgres user cannot enter.
    with tempfile.TemporaryDirectory(prefix="tieline-postgres-") as folder:
        server = Postgres(Path(folder), settings)
        try:
            server.start()
            yield server
        finally:
            if server.process:
                server.crash()
