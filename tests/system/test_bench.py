"""That `tpcd bench` reports on the right work. Nothing here judges a time."""

import contextlib
import json
import os
import re
import select
import signal
from pathlib import Path

import pytest

from harness import PATIENCE_S, wait_for
from messages import pack, unpack


def test_json_has_each_thread_count_asked_for_and_recos_counts(tpcd, all_digits, expected):
    flags = ["--backend", "cpu", "--threads", 2, "--repeat", 1, "--json"]
    report = json.loads(tpcd("bench", "-", *flags, "--no-live", input=pack(all_digits)).stdout)
    clusters, tracks = unpack(expected)[:2]
    assert (report["clusters"], report["tracks"]) == (clusters["count"], tracks["count"])
    assert {run["threads"] for run in report["runs"]} == {2}
    assert report["runs"][-1]["lanes"] == 1
    for run in report["runs"]:
        assert run["digits_per_second"] * run["seconds"] == pytest.approx(report["digits"])
        assert run["stages"]["clusters"]["least_bytes"] == (
            8 * report["digits"] + 27 * report["clusters"]
        )
        assert 0 < run["serial_share"] < 1
        assert run["latency_seconds"] is None
        assert run["sustained_digits_per_second"] is None


def test_the_table_has_the_latency_of_a_live_node_on_a_simulated_frame(tpcd):
    flags = ["--backend", "cpu", "--threads", 1, "--lanes", 1, "--repeat", 1, "--bins", 5]
    table = tpcd("bench", *flags).stdout.decode()
    assert "1 thread, 1 lane" in table
    assert "latency through a live node" in table


def test_a_killed_bench_leaves_no_node_running(tpcd, spawn, frame, tmp_path):
    path = tmp_path / "empty.tpc"
    path.write_bytes(pack([{**m, "data": b""} for m in frame]))
    flags = ["--backend", "cpu", "--threads", 1, "--repeat", 99]
    bench = spawn(tpcd.command("bench", path, *flags))

    def node():
        for child in Path(f"/proc/{bench.pid}/task/{bench.pid}/children").read_text().split():
            with contextlib.suppress(OSError):
                if b"serve" in Path(f"/proc/{child}/cmdline").read_bytes():
                    return os.pidfd_open(int(child))
        return None

    handle = wait_for(node)
    bench.kill()
    ended, _, _ = select.select([handle], [], [], PATIENCE_S)
    if not ended:
        signal.pidfd_send_signal(handle, signal.SIGKILL)
    os.close(handle)
    assert ended


def test_a_device_gets_the_digits_once_and_returns_the_columns(tpcd_strict, frame):
    flags = ["--backend", "cuda", "--repeat", 1, "--no-live", "--json", "--threads", 2]
    report = json.loads(tpcd_strict("bench", "-", *flags, input=pack(frame)).stdout)
    (run,) = report["runs"]
    assert (run["lanes"], run["threads"], run["host_threads"]) == (None, None, 2)
    assert 0 <= run["uploaded_bytes"] - 8 * report["digits"] < 4096
    assert run["downloaded_bytes"] > 31 * report["clusters"]


def test_the_sustained_rate_keeps_all_of_a_devices_streams_busy(tpcd_strict, frame):
    flags = ["--backend", "cuda", "--repeat", 1, "--no-live", "--sustained"]
    table = tpcd_strict("bench", "-", *flags, input=pack(frame)).stdout.decode()
    streams, seconds = re.search(
        r"sustained, (\d+) at a time: a frame every (\S+) s", table
    ).groups()
    assert int(streams) > 1
    assert float(seconds) > 0


def test_a_file_without_digits_is_named(tpcd, expected):
    assert "-: no `digits` message" in tpcd("bench", "-", input=expected, status=1).stderr
