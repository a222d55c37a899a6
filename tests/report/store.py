"""A store of real choices on the CPU. $HONE_BUILD names the build folder."""

import json
import os
import sqlite3
import struct
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path

BIN = Path(os.environ.get("HONE_BUILD", Path(__file__).parents[2] / "build")).resolve() / "bin"


class Store:
    def __init__(self, folder):
        self.folder = folder
        self.database = folder / "hone.db"
        self._daemon = ["--local", "--db", self.database]

    def run(self, *words):
        command = [BIN / "hone", *self._daemon, *words]
        return subprocess.run(command, capture_output=True, text=True, timeout=120, cwd=self.folder)

    def ask(self, *words):
        """The objects that a verb prints for the CPU."""
        done = self.run("--json", *words, "--device", "cpu")
        assert done.returncode == 0, done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    @contextmanager
    def planted(self, **environment):
        """Meanwhile, commands go to a daemon that has faulty kernels among its own."""
        address = f"unix:{self.folder}/honed.sock"
        command = [BIN / "honed-planted", "--db", self.database, "--listen", address]
        with subprocess.Popen(
            [*command, "--metrics=none", "--devices=cpu", "--log-level=error"],
            stdout=subprocess.PIPE,
            env=os.environ | environment,
        ) as daemon:
            local, self._daemon = self._daemon, ["--server", address]
            try:
                assert any(line.endswith(b"ready\n") for line in daemon.stdout)
                yield
            finally:
                self._daemon = local
                daemon.terminate()

    def copy(self, folder):
        copy = Store(folder)
        assert self.run("backup", copy.database).returncode == 0
        return copy

    @contextmanager
    def sql(self):
        with closing(sqlite3.connect(self.database)) as connection, connection:
            yield connection

    def amend(self, problem, fields):
        """Sets fields of a problem's choice that tuning on a CPU cannot be made to set."""
        with self.sql() as sql:
            choice_id, message = sql.execute(
                "SELECT c.id, c.message FROM choices c JOIN problems p ON p.id = problem_id "
                "WHERE text = ? ORDER BY c.id DESC",
                [problem],
            ).fetchone()
            sql.execute(
                "UPDATE choices SET message = ? WHERE id = ?", [message + fields, choice_id]
            )


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)


def field(number, value):
    """A Protobuf field. Appended to a stored message, it overrides or merges with the old one."""
    if isinstance(value, bytes):
        return varint(number * 8 + 2) + varint(len(value)) + value
    if isinstance(value, float):
        return varint(number * 8 + 1) + struct.pack("<d", value)
    return varint(number * 8) + varint(value)
