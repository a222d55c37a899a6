"""The daemon that the plug-in starts for itself, and its store."""

import os
import signal
import socket
import sqlite3
import struct
import time
from contextlib import closing
from pathlib import Path


def _state():
    return Path(os.environ["XDG_STATE_HOME"], "hone")


def own_daemon():
    with socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex(str(_state() / "honed.sock")) != 0:
            return None
        peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return struct.unpack("3i", peer)[0]


def stop_own_daemon(how=signal.SIGTERM):
    if pid := own_daemon():
        os.kill(pid, how)
    while own_daemon():
        time.sleep(0.02)


def stored_rows():
    with closing(sqlite3.connect(f"file:{_state()}/hone.db?mode=ro", uri=True)) as store:
        tables = ("choices", "trials", "builds")
        return [store.execute(f"SELECT count(*) FROM {each}").fetchone()[0] for each in tables]
