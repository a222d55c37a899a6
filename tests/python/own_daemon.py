"""The daemon that a user's programs start for themselves, and its store."""

import os
import signal
import socket
import sqlite3
import struct
import time
from contextlib import closing
from pathlib import Path


class OwnDaemon:
    def __init__(self, state=None):
        self.state = state or Path(os.environ["XDG_STATE_HOME"], "hone")

    def daemon(self):
        with socket.socket(socket.AF_UNIX) as connection:
            if connection.connect_ex(str(self.state / "honed.sock")) != 0:
                return None
            peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            return struct.unpack("3i", peer)[0]

    def stop_daemon(self, how=signal.SIGTERM):
        if pid := self.daemon():
            os.kill(pid, how)
        while self.daemon():
            time.sleep(0.02)

    def _column(self, query):
        with closing(sqlite3.connect(f"file:{self.state}/hone.db?mode=ro", uri=True)) as store:
            return [each for (each,) in store.execute(query)]

    def rows(self):
        tables = ("choices", "trials", "builds")
        return [self._column(f"SELECT count(*) FROM {each}")[0] for each in tables]

    def problems(self):
        return self._column("SELECT text FROM problems")
