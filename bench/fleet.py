#!/usr/bin/env python3
"""Measures a fleet on one host. Its GPUs are fakes: waiting stands in for all device time."""

import argparse
import os
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from driver import PROGRAMS, Hone, Row, private_daemon

TRIALS = 8
TRIAL_MS = 20  # About what verifying and timing a config takes on an H100.
RACE_MS = 1440  # So that a job takes the 1.6 s that it does there.
MESSAGES = "hone_fleet_messages_total"


@dataclass(frozen=True)
class Node:
    hone: Hone

    def metric(self, prefix: str) -> float:
        with build_opener(ProxyHandler({})).open(f"http://{self.hone.metrics}/metrics") as reply:
            page = reply.read().decode()
        return sum(map(float, re.findall(rf"^{re.escape(prefix)}\S* (\S+)$", page, re.M)))


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 300
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit("The fleet is stuck.")
        time.sleep(0.05)


@contextmanager
def cluster() -> Iterator[str]:
    """Three NATS servers. Gives their URLs."""
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(6)]
        ports = [probe.getsockname()[1] for probe in probes]
    urls = [f"nats://127.0.0.1:{port}" for port in ports]
    program = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin") or "nats-server"
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        for i in range(3):
            flags = f"""--jetstream --addr=127.0.0.1 --port={ports[i]} --name={i} --store_dir={i}
                --cluster_name=bench --cluster={urls[3 + i]} --routes={",".join(urls[3:])}"""
            server = subprocess.Popen([program, *flags.split(), f"--log={i}.log"], cwd=folder)
            stack.enter_context(server)
            stack.callback(server.kill)
        yield ",".join(urls[:3])


def start(stack: ExitStack, programs: Path, *flags: str) -> Node:
    flags += ("--devices=0", "--compile-workers=1", "--idle-timeout=5m", "--metrics=127.0.0.1:0")
    hone = stack.enter_context(private_daemon(programs, None, flags, "fake_gpu/honed"))
    (hone.folder / "trial_ms").write_text(str(TRIAL_MS))
    (hone.folder / "race_ms").write_text(str(RACE_MS))
    return Node(hone)


def seconds_to_tune(node: Node, first_m: int, count: int) -> float:
    rows: list[Row] = [
        {"m": str(m), "n": "64", "k": "64", "dtype": "f32"} for m in range(first_m, first_m + count)
    ]
    began = time.monotonic()
    node.hone.on_all("tune", rows, f"--trials={TRIALS}")
    return time.monotonic() - began


def await_choices(nodes: list[Node], count: int) -> None:
    waiting = list(nodes)

    def all_serve() -> bool:
        while waiting and waiting[-1].metric("hone_choices") == count:
            waiting.pop()
        return not waiting

    wait_until(all_serve)


def messages(nodes: list[Node]) -> list[float]:
    time.sleep(1)  # The metric follows half a second behind.
    return [node.metric(MESSAGES) for node in nodes]


def report_spread(nodes: list[Node], known: int) -> None:
    """Of single choices, from when they are made until the last node serves them."""
    delays = []
    for m in range(known + 1, known + 11):
        [choice] = nodes[0].hone("tune", f"{m}x64x64", "--dtype=f32", f"--trials={TRIALS}")
        await_choices(nodes, m)
        delays.append(time.time() - int(choice["unix_ms"]) / 1e3)
    print(f"a choice reaches every idle node in {min(delays):.2f} to {max(delays):.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--programs", type=Path, default=PROGRAMS, help="hone's folder")
    parser.add_argument("--nodes", type=int, default=16)
    parser.add_argument("--problems", type=int, default=256)
    arguments = parser.parse_args()
    count = arguments.problems
    print(__doc__)

    with cluster() as urls, ExitStack() as stack:
        nodes = [
            start(stack, arguments.programs, f"--fleet={urls}", f"--fleet-name={i}")
            for i in range(arguments.nodes)
        ]
        wait_until(lambda: all(node.metric("hone_fleet_connected") for node in nodes))
        time.sleep(5)
        idle_from = sum(messages(nodes))
        time.sleep(29)
        before = sum(messages(nodes))
        idle_rate = (before - idle_from) / 30
        print(f"an idle node sends and receives {idle_rate / len(nodes):.2f} messages a second")
        began = time.monotonic()
        fleet_s = seconds_to_tune(nodes[0], 1, count)
        await_choices(nodes, count)
        all_s = time.monotonic() - began
        print(
            f"{len(nodes)} nodes tune {count} in {fleet_s:.1f} s; all serve them at {all_s:.1f} s"
        )
        each = (sum(messages(nodes)) - before) / count
        received = sum(node.metric('hone_fleet_records_total{event="received"}') for node in nodes)
        print(
            f"{each:.1f} messages a job; each node got {received / count / len(nodes):.2f} records"
        )
        report_spread(nodes, count)

    with ExitStack() as stack:
        alone_s = seconds_to_tune(start(stack, arguments.programs), 1, count)
    print(f"a lone node takes {alone_s:.1f} s, {alone_s / fleet_s:.1f} times as long")


if __name__ == "__main__":
    main()
